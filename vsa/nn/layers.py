"""Layers that hold vectors of a space."""

from collections.abc import Iterable
from math import sqrt
from typing import Any

import numpy as np
import torch

from vsa.arrays import moved
from vsa.backends import Array, get_backend, to_numpy
from vsa.backends.base import INTEGER, precision_of
from vsa.encoders import Encoder
from vsa.encoders.structures import vectors_at
from vsa.memory.base import BaseCodebook
from vsa.memory.codebook import Codebook
from vsa.operands import positive, working_dtype
from vsa.random.draws import Name
from vsa.space import Space

_TORCH = get_backend("torch")


class _Layer(torch.nn.Module):
    """Vectors of a space in `weight`, which is a parameter if `learned`, and otherwise a buffer."""

    weight: torch.Tensor

    def __init__(self, space: Space, vectors: Array, learned: bool) -> None:
        super().__init__()
        self.space, self._is_complex = space, space.operands.is_complex
        weight = _own_tensor(space, vectors)
        # `Module.to(dtype)` would drop the imaginary parts of a complex tensor.
        weight = torch.view_as_real(weight) if self._is_complex else weight
        if learned:
            self.weight = torch.nn.Parameter(weight)
        else:
            self.register_buffer("weight", weight)

    @property
    def vectors(self) -> torch.Tensor:
        """`weight` as vectors. In a complex space, it has a last axis for the two parts."""
        return self._as_vectors(self.weight)

    def extra_repr(self) -> str:
        learned = isinstance(self.weight, torch.nn.Parameter)
        return f"{self.space.name!r}, {tuple(self.vectors.shape)}, learned={learned}"

    def _as_vectors(self, weight: torch.Tensor) -> torch.Tensor:
        if not self._is_complex:
            return weight
        # Torch can do little with complex numbers of half precision.
        wide = _TORCH.astype(weight, working_dtype(_TORCH.dtype_name(weight)))
        return torch.view_as_complex(wide)


class _Symbols(_Layer):
    def __init__(self, space: Space, symbols: Any, learned: bool) -> None:
        check_space(space)
        if getattr(symbols, "ndim", 0) == 2:
            symbols = Codebook(space, vectors=symbols)
        elif not isinstance(symbols, BaseCodebook):
            symbols = Codebook(space, symbols)
        elif symbols.space.model != space.model:
            raise ValueError(f"the symbols belong to {symbols.space!r}, not to {space!r}")
        super().__init__(space, vectors_at(symbols, np.arange(len(symbols))), learned)
        #: The symbols' labels, in the order that indices and scores count them in.
        self.labels = symbols.labels

    def codebook(self) -> Codebook:
        """A copy of the vectors as they now stand, in Torch, to search, decode against or save.

        Returns
        -------
        Codebook

        Examples
        --------
        >>> vsa.nn.Embedding(vsa.Space("hlb", 64), ["cat", "dog"]).codebook().labels
        ['cat', 'dog']
        """
        return Codebook(self.space, self.labels, self.vectors.detach())


class Embedding(_Symbols):
    """The vectors of symbols, by their indices: (...) to (..., d).

    Parameters
    ----------
    space : Space
        Of any backend. Vectors of integers become float32.
    symbols : int, iterable of labels, Codebook, or array of shape (n, d)
        A number of fresh vectors, the labels of `space[labels]`, or the vectors to copy.
    learned : bool
        Whether the vectors are a parameter.

    Examples
    --------
    >>> import torch
    >>> vsa.nn.Embedding(vsa.Space("hlb", 64), ["cat", "dog"])(torch.tensor([1, 1, 0])).shape
    torch.Size([3, 64])
    """

    def __init__(
        self,
        space: Space,
        symbols: int | Iterable[Name] | BaseCodebook | Array,
        *,
        learned: bool = False,
    ) -> None:
        super().__init__(space, symbols, learned)

    def forward(self, indices: torch.Tensor) -> torch.Tensor:
        rows = torch.nn.functional.embedding(indices, self.weight.flatten(1))
        return self._as_vectors(rows.view(*indices.shape, *self.weight.shape[1:]))


class Cleanup(_Symbols):
    """The cosine with each symbol, times `scale`, as logits: (..., d) to (..., n).

    Parameters
    ----------
    space, symbols, learned
        As for `Embedding`.
    scale : float, optional
        By default √d, which gives unrelated vectors logits of about unit variance.

    Examples
    --------
    >>> space = vsa.Space("hlb", 64, backend="torch", seed=0)
    >>> int(vsa.nn.Cleanup(space, ["cat", "dog"])(space["dog"]).argmax())
    1
    """

    def __init__(
        self,
        space: Space,
        symbols: int | Iterable[Name] | BaseCodebook | Array,
        *,
        learned: bool = False,
        scale: float | None = None,
    ) -> None:
        super().__init__(space, symbols, learned)
        self.scale = sqrt(space.dim) if scale is None else positive(scale, "scale")

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        _, x = self.space.operands.one(x)
        cosines = self.space.similarity(x.reshape(-1, 1, self.space.dim), self.vectors)
        return cosines.reshape(*x.shape[:-1], len(self.labels)) * self.scale


class Bind(_Layer):
    """`space.bind(x, key)`: (..., d) to (..., d).

    Parameters
    ----------
    space : Space
    key : name, list of n names, or array of shape (..., d)
        `space[key]`, or the vectors to copy. Several keys broadcast against the input.
    learned : bool
        Whether the key is a parameter.

    Examples
    --------
    >>> space = vsa.Space("hlb", 64, backend="torch", seed=0)
    >>> vsa.nn.Bind(space, "pet")(space["cat"]).equal(space.bind(space["cat"], space["pet"]))
    True
    """

    def __init__(
        self, space: Space, key: Name | Iterable[Name] | Array, *, learned: bool = False
    ) -> None:
        check_space(space)
        super().__init__(space, key if getattr(key, "ndim", 0) else space[key], learned)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.space.bind(x, self.vectors)


class Unbind(Bind):
    """`space.unbind(x, key)`: (..., d) to (..., d).

    Parameters
    ----------
    space, key, learned
        As for `Bind`.

    Examples
    --------
    >>> space = vsa.Space("hlb", 64, backend="torch", seed=0)
    >>> vsa.nn.Unbind(space, "pet")(space.bind(space["cat"], space["pet"])).allclose(space["cat"])
    True
    """

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.space.unbind(x, self.vectors)


class Encode(torch.nn.Module):
    """An encoder as a layer, for `torch.nn.Sequential`. It has nothing to learn.

    Parameters
    ----------
    encoder : Encoder
        Of any backend. In a Torch space, gradients reach the data where the encoder has them.

    Examples
    --------
    >>> import torch
    >>> layer = vsa.nn.Encode(vsa.encoders.Record(vsa.Space("hlb", 64), 3))
    >>> torch.nn.Sequential(layer, torch.nn.Linear(64, 2))(torch.rand(5, 3)).shape
    torch.Size([5, 2])
    """

    #: It is empty, and follows `to()`, which the encoder's own arrays cannot.
    _like: torch.Tensor

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        if not isinstance(encoder, Encoder):
            raise TypeError(f"Encode takes a vsa.encoders.Encoder, not {encoder!r}")
        self.encoder, space = encoder, encoder.space
        device = space.device if space.operands.backend is _TORCH else None
        real = _TORCH.dtype(precision_of(space.operands.dtype))
        self.register_buffer("_like", torch.empty(0, dtype=real, device=device), persistent=False)

    def forward(self, data: Any) -> torch.Tensor:
        vectors: torch.Tensor = moved(self.encoder(data), self._like)
        return vectors if vectors.is_complex() else vectors.to(self._like.dtype)

    def extra_repr(self) -> str:
        return repr(self.encoder)


def check_space(space: Space) -> None:
    if not isinstance(space, Space):
        raise TypeError(f"a layer's first argument is a vsa.Space, not {space!r}")


def _own_tensor(space: Space, vectors: Array) -> Array:
    backend, vectors = space.operands.one(vectors)
    dtype = space.operands.common_dtype(backend, vectors)
    tensor = vectors if backend is _TORCH else _TORCH.from_numpy(to_numpy(vectors))
    return _TORCH.snapshot(_TORCH.astype(tensor, "float32" if dtype in INTEGER else dtype))
