"""A table of ±1 vectors at one bit an element."""

from typing import Any

from vsa.arrays import beside
from vsa.backends import Array, HostArray, backend_of
from vsa.kernels.bits import unpack_signs
from vsa.memory.index.ranking import MAX_TUNED_K, Ranking, top_k_by_blocks
from vsa.memory.index.table import DenseTable, LinearTable, Table
from vsa.runtime.dispatch import cpu_kernels
from vsa.runtime.rows import Rows


class BitTable(Table):
    """Packed items, searched with packed queries."""

    working = "float32"

    def __init__(self, octets: Array, dim: int) -> None:
        self.stored, self.size, self._dim = octets, octets.shape[0], dim
        self._backend = backend_of(octets)
        self._panels: Any = None

    def rows(self, positions: HostArray) -> Rows:
        return Rows(self.stored, beside(positions, self.stored))

    def linear(self) -> LinearTable:
        return DenseTable(self._signs(self.stored))

    def to_numpy(self) -> Table:
        return BitTable(self._backend.to_numpy(self.stored), self._dim)

    def best(self, queries: Array, k: int) -> Ranking:
        if (
            self._backend.name == "numpy"
            and k <= MAX_TUNED_K
            and (cpu := cpu_kernels("memory.index.cpu.hamming"))
        ):
            if self._panels is None:
                self._panels = cpu.Panels(self.stored)
            nearness, places = self._panels.search(queries, k)
            dots = (self._dim + 2 * nearness).astype(self.working)
        else:
            dots, places = top_k_by_blocks(self._dots, self._signs(queries), self.size, k)
        return dots / self._dim, places

    def _signs(self, octets: Array) -> Array:
        return self._backend.astype(unpack_signs(octets, self._dim), self.working)

    def _dots(self, signs: Array, start: int, stop: int) -> Array:
        return self._backend.matmul(signs, self._signs(self.stored[start:stop, :]).mT)
