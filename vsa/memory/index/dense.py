"""Exact cosine search in vectors that are stored as they are."""

from functools import cached_property
from typing import Self

from vsa.arrays import SAFE_LENGTH, beside, block_elements, nonzero_or_one, surely
from vsa.backends import Array, HostArray
from vsa.backends.base import COMPLEX
from vsa.kernels.matrices import matmul
from vsa.kernels.similarity import length, rescale
from vsa.memory.index.ranking import Ranking, exactly_scaled, positions_among, top_k_by_blocks
from vsa.memory.index.table import LinearTable, RowTable, scoring_dtype
from vsa.runtime.primitive import primitive

_BLOCK_ELEMENTS = 1 << 20


class DenseTable(RowTable, LinearTable):
    def __init__(self, stored: Array) -> None:
        super().__init__(stored)
        self.working = scoring_dtype(self._backend.dtype_names.get(stored.dtype, "bfloat16"))

    @cached_property
    def lengths(self) -> Array:
        backend, size = self._backend, self.size
        elements = block_elements(_BLOCK_ELEMENTS, self.stored)
        step = max(1, elements // self.shape[1])
        with backend.untraced():
            blocks = (self.stored[i : min(i + step, size), :] for i in range(0, size, step))
            parts = [length(backend.astype(x, self.working)) for x in blocks]
            return backend.xp.concat(parts or [length(backend.astype(self.stored, self.working))])

    @cached_property
    def _factors(self) -> Array | None:
        """The lengths' reciprocals, unless some item is too long or short to be multiplied."""
        with self._backend.untraced():
            lengths = nonzero_or_one(self.lengths)
            is_extreme = self._backend.xp.any((lengths < SAFE_LENGTH) | (lengths > 1 / SAFE_LENGTH))
            return None if surely(is_extreme) else 1 / lengths

    def linear(self) -> LinearTable:
        wide = self._backend.astype(self.stored, self.working)
        return self if wide is self.stored else DenseTable(wide)

    def dots(self, queries: Array) -> Array:
        return self._dots(queries, self.stored)

    def mix(self, weights: Array) -> Array:
        if self.working in COMPLEX and self._backend.is_host:  # The weights are real.
            parts = self._backend.real_parts(self.stored)
            return matmul(weights.astype(parts.dtype, copy=False), parts).view(self.working)
        return matmul(self._backend.astype(weights, self.working), self.stored)

    def best(self, queries: Array, k: int, among: HostArray | None = None) -> Ranking:
        return _nearest(self, queries, k=k, among=among)

    def _made_of(self, *arrays: Array) -> Self:
        return type(self)(*arrays)

    def _dots(self, queries: Array, rows: Array) -> Array:
        backend, rows = self._backend, self._backend.astype(rows, self.working)
        if self.working in COMPLEX:  # Only the real part is wanted, which is half the work.
            queries, rows = backend.real_parts(queries), backend.real_parts(rows)
        return matmul(queries, rows.mT)


@primitive(
    "(s,n),(m,n)->(m,k),(m,k)", cpu="vsa.memory.index.cpu.dense:nearest", dtypes=None, in_numpy=True
)
def _nearest(table: DenseTable, queries: Array, *, k: int, among: HostArray | None) -> Ranking:
    backend, factors = table._backend, table._factors
    if among is not None and factors is not None:
        factors = backend.take(factors, beside(among, factors), 0)

    def score(queries: Array, start: int, stop: int) -> Array:
        items = table.block(start, stop, among)
        if factors is None:
            return table._dots(queries, rescale(backend.astype(items, table.working), 1.0))
        return table._dots(queries, items) * factors[start:stop]

    queries, to_cosines = exactly_scaled(queries)
    size = table.size if among is None else len(among)
    is_direct = backend.dtype_name(table.stored) == table.working and not backend.on_cpu(queries)
    copies = among is not None or factors is None or not is_direct
    scores, places = top_k_by_blocks(score, queries, size, k, copies=copies)
    return scores * to_cosines, positions_among(among, places)
