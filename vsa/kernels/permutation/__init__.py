"""A fixed pseudo-random permutation and its powers."""

from functools import lru_cache

import numpy as np

from vsa.arrays import constant
from vsa.backends import Array, HostArray, backend_of
from vsa.random.draws import fixed_words
from vsa.runtime.dispatch import cpu_kernels


@lru_cache(maxsize=8)
def _cycle(dim: int) -> HostArray:
    return np.argsort(fixed_words("permutation", 1, dim)[0], kind="stable")


@lru_cache(maxsize=64)
def _cached_sources(dim: int, steps: int) -> HostArray:
    cycle = _cycle(dim)
    sources = np.empty_like(cycle)
    sources[np.roll(cycle, -steps)] = cycle
    return sources


def _sources(dim: int, steps: int) -> HostArray:
    return _cached_sources(dim, steps)  # torch.compile would look inside a bare cache.


def scramble(x: Array, dim: int, steps: int) -> Array:
    """Move each element `steps` places along one pseudo-random cycle through all positions."""
    backend = backend_of(x)
    views = backend.host_views(x)
    if views and views[0].itemsize <= 8 and (cpu := cpu_kernels("kernels.permutation.cpu")):
        return backend.from_host(cpu.permute(views[0], _sources(dim, steps % dim)), x)
    return backend.take(x, constant(_sources, dim, steps % dim, like=x), -1)
