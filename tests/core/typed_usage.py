"""What a type checker knows of results. `.ci/run` has mypy read this; it is never run."""

from typing import Any, assert_type

import numpy as np
import torch
from numpy.typing import NDArray

import vsa
from vsa.memory.results import Matches


def results(space: vsa.Space, x: NDArray[np.float32], t: torch.Tensor) -> None:
    assert_type(space.bind(t, t), torch.Tensor)
    assert_type(space.unbind(x, [1.0, 2.0]), NDArray[np.float32])
    assert_type(space.bundle(space.bind_bundle(t, t)), torch.Tensor)
    assert_type(space.similarity(space.normalize(t), space.permute(t), rho=3), torch.Tensor)
    assert_type(vsa.fwht(x), NDArray[np.float32])
    assert_type(vsa.Rotation(4).inverse(t), torch.Tensor)
    assert_type(vsa.kernels.cosine(t, t), torch.Tensor)
    space.bind([1.0], [1.0]).tolist()
    space.bind("cat", None)  # type: ignore[arg-type]
    space.bind(t, t).nonsense()  # type: ignore[attr-defined]


def memory(book: vsa.Codebook, t: torch.Tensor) -> None:
    assert_type(book.labels, list[str | int])
    assert_type(book.search(t), Matches[torch.Tensor])
    assert_type(book.search(t).scores, torch.Tensor)
    assert_type(book.search(t).labels, list[Any])
    assert_type(vsa.load("file", vsa.Codebook), vsa.Codebook)


def modules_that_load_on_first_use(space: vsa.Space) -> None:
    assert_type(vsa.encoders.Level(space).space, vsa.Space)
    assert_type(vsa.nn.Attention(space).heads, int)
    vsa.nonsense  # type: ignore[attr-defined]  # noqa: B018
    vsa.csps.nonsense  # type: ignore[attr-defined]  # noqa: B018
    vsa.multilabel.nonsense  # type: ignore[attr-defined]  # noqa: B018
