"""The domain, if a model has one, in which binding is an elementwise product."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from vsa.arrays import irfft, rfft
from vsa.backends import HostArray
from vsa.elementwise import ElementwiseModel
from vsa.model import Model
from vsa.random.draws import Draws, stream_sources


class Domain(NamedTuple):
    into: Callable[[HostArray], HostArray]
    back: Callable[[HostArray], HostArray]


@lru_cache(32)
def domain_of(model: Model) -> Domain | None:
    """The model's own, or else the Fourier transform of each part, as for block codes."""
    if isinstance(model, ElementwiseModel):
        return Domain(model.transform, model.inverse_transform)
    x, y = model.sample(Draws(stream_sources(0, "domain", np.arange(2)), "float64"))
    if np.iscomplexobj(x):
        return None
    into = partial(_into_parts, model.part_size)
    if not np.allclose(into(model.bind(x, y)), into(x) * into(y), rtol=1e-4, atol=1e-6):
        return None
    return Domain(into, partial(_from_parts, model.part_size))


def _into_parts(size: int, x: HostArray) -> HostArray:
    return np.reshape(rfft(x.reshape(-1, size)), (*x.shape[:-1], -1))


def _from_parts(size: int, spectra: HostArray) -> HostArray:
    return np.reshape(irfft(spectra.reshape(-1, size // 2 + 1), size), (*spectra.shape[:-1], -1))
