"""Permutations of the elements, among them a fixed pseudo-random one and its powers."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from vsa.arrays import constant
from vsa.backends import Array, HostArray, backend_of
from vsa.random.draws import fixed_words
from vsa.runtime.primitive import primitive


@lru_cache(maxsize=8)
def _cycle(dim: int) -> HostArray:
    return np.argsort(fixed_words("permutation", 1, dim)[0], kind="stable")


@lru_cache(maxsize=64)
def _cached_sources(dim: int, steps: int) -> HostArray:
    cycle = _cycle(dim)
    sources = np.empty_like(cycle)
    sources[np.roll(cycle, -steps)] = cycle
    return sources


def _sources(count: int, steps: int, size: int) -> HostArray:
    sources = _cached_sources(count, steps)  # torch.compile would look inside a bare cache.
    return sources if size == 1 else (size * sources[:, None] + np.arange(size)).ravel()


def scramble(x: Array, dim: int, steps: int, size: int = 1) -> Array:
    """Move each run of `size` elements `steps` places along one pseudo-random cycle of them all."""
    return reorder(x, sources=_sources, arguments=(dim // size, steps % (dim // size), size))


@primitive("(n)->(n)", cpu="reorder", dtypes=None)
def reorder(x: Array, *, sources: Callable[..., HostArray], arguments: tuple[Any, ...]) -> Array:
    """`x[..., sources(*arguments)]`, for a pure function that gives a permutation."""
    return backend_of(x).take(x, constant(sources, *arguments, like=x), -1)
