"""Where secrets come from."""

import os

import numpy as np

from vsa.backends import HostArray
from vsa.operands import whole_number
from vsa.random.draws import Draws, stream_sources


class _SystemDraws(Draws):
    """Draws whose every bit is the operating system's, so that no generator's state links them."""

    def __init__(self, rows: int, dtype: str) -> None:
        super().__init__(np.empty((rows, 0), np.uint64), dtype)
        self._rows = rows

    def words(self, size: int) -> HostArray:
        entropy = bytearray(os.urandom(4 * self._rows * size))
        return np.frombuffer(entropy, np.uint32).reshape(self._rows, size)


def secret_draws(rows: int, dtype: str, seed: int | None) -> Draws:
    """The random numbers for `rows` keys. They can be repeated only if there is a seed."""
    if seed is None:
        return _SystemDraws(rows, dtype)
    sources = stream_sources(whole_number(seed, "seed", 0), "csps secrets", np.arange(rows))
    return Draws(sources, dtype)
