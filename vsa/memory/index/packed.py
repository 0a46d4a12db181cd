"""A table of ±1 vectors at one bit an element."""

from typing import Self

from vsa.backends import Array, HostArray
from vsa.kernels.bits import unpack_signs
from vsa.memory.index.dense import DenseTable
from vsa.memory.index.ranking import Ranking, positions_among, top_k_by_blocks
from vsa.memory.index.table import LinearTable, RowTable
from vsa.runtime.primitive import primitive


class PackedTable(RowTable):
    """Packed items, searched with packed queries."""

    working = "float32"

    def __init__(self, octets: Array, dim: int) -> None:
        super().__init__(octets)
        self.dim = dim

    def linear(self) -> LinearTable:
        return DenseTable(self.signs(self.stored))

    def best(self, queries: Array, k: int, among: HostArray | None = None) -> Ranking:
        return _nearest(self, queries, k=k, among=among)

    def signs(self, octets: Array) -> Array:
        return self._backend.astype(unpack_signs(octets, self.dim), self.working)

    def _made_of(self, *arrays: Array) -> Self:
        return type(self)(arrays[0], self.dim)


@primitive(
    "(s,n),(m,n)->(m,k),(m,k)",
    cpu="vsa.memory.index.cpu.packed:nearest",
    dtypes=["uint8"],
    in_numpy=True,
)
def _nearest(table: PackedTable, queries: Array, *, k: int, among: HostArray | None) -> Ranking:
    def score(signs: Array, start: int, stop: int) -> Array:
        return table._backend.matmul(signs, table.signs(table.block(start, stop, among)).mT)

    size = table.size if among is None else len(among)
    dots, places = top_k_by_blocks(score, table.signs(queries), size, k)
    return dots / table.dim, positions_among(among, places)
