"""Tables of vectors, and exact cosine search in one that is stored as it is."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

from vsa.arrays import beside, length, nonzero_or_one, rescale
from vsa.backends import Array, HostArray, backend_of
from vsa.backends.base import COMPLEX, WIDE
from vsa.memory.index.ranking import Ranking, top_k_by_blocks
from vsa.runtime.dispatch import cpu_kernels, tuned_kernels_enabled
from vsa.runtime.rows import Rows

_BLOCK_ELEMENTS = 1 << 20


class Table(ABC):
    """Items that will not change, however they are stored."""

    #: An array of the table's library and device.
    stored: Array
    #: The number of items.
    size: int
    #: The dtype that scores are computed in.
    working: str

    @abstractmethod
    def rows(self, positions: HostArray) -> Array | Rows:
        """The items at the given positions, or zeros for −1."""

    @abstractmethod
    def best(self, queries: Array, k: int) -> Ranking:
        """The k largest cosines with each of m queries, and their positions: (m, k)."""

    @abstractmethod
    def linear(self) -> "LinearTable":
        """The items as a matrix to multiply by."""

    @abstractmethod
    def to_numpy(self) -> "Table":
        """The same table in NumPy."""

    @cached_property
    def _twin(self) -> "Table":
        return self.to_numpy()

    def for_host(self, *operands: Array) -> "Table | None":
        """A NumPy view of another library's table, if it and the operands are plain CPU arrays.

        Work of many small steps is best done there whole: NumPy has the least overhead, compiles
        nothing, and leaves no threads spinning between the steps.
        """
        backend = backend_of(self.stored)
        if backend.name == "numpy" or not backend.host_views(self.stored, *operands, any_size=True):
            return None
        return self._twin if tuned_kernels_enabled() else None


class LinearTable(Table):
    #: The length of each item: (size,).
    lengths: Array

    @abstractmethod
    def dots(self, queries: Array) -> Array:
        """The dot product of each query with each item: (m, d) to (m, size)."""

    @abstractmethod
    def mix(self, weights: Array) -> Array:
        """Weighted sums of the items: (m, size) to (m, d)."""

    def linear(self) -> "LinearTable":
        return self


def scoring_dtype(dtype: str) -> str:
    return dtype if dtype in WIDE or dtype in COMPLEX else "float32"


class DenseTable(LinearTable):
    """A contiguous matrix with an item in each row."""

    def __init__(self, vectors: Array) -> None:
        self.stored, self.size = vectors, vectors.shape[0]
        self._backend = backend = backend_of(vectors)
        self.working = scoring_dtype(backend.dtype_name(vectors))
        count, dim = vectors.shape
        step = max(1, _BLOCK_ELEMENTS // dim)
        blocks = [vectors[i : min(i + step, count), :] for i in range(0, count, step)] or [vectors]
        lengths = [length(backend.astype(x, self.working)) for x in blocks]
        self.lengths = backend.xp.concat(lengths)
        self._factors = 1.0 / nonzero_or_one(self.lengths)
        self._screen: Any = None

    def rows(self, positions: HostArray) -> Rows:
        return Rows(self.stored, beside(positions, self.stored))

    def linear(self) -> LinearTable:
        wide = self._backend.astype(self.stored, self.working)
        return self if wide is self.stored else DenseTable(wide)

    def to_numpy(self) -> Table:
        return DenseTable(self._backend.to_numpy(self.stored))

    def dots(self, queries: Array) -> Array:
        return self._dots(queries, self.stored)

    def mix(self, weights: Array) -> Array:
        if self.working in COMPLEX and self._backend.name == "numpy":  # The weights are real.
            parts = self._backend.real_parts(self.stored)
            return (weights.astype(parts.dtype, copy=False) @ parts).view(self.working)
        return self._backend.matmul(self._backend.astype(weights, self.working), self.stored)

    def best(self, queries: Array, k: int) -> Ranking:
        """The k largest cosines with each of the unit vectors, and their rows."""
        queries = rescale(queries, 1.0)
        ranking = self._screened(queries, k) if self._backend.name == "numpy" else None
        return ranking or top_k_by_blocks(self._cosines, queries, self.size, k)

    def _dots(self, queries: Array, rows: Array) -> Array:
        backend, rows = self._backend, self._backend.astype(rows, self.working)
        if self.working in COMPLEX:  # Only the real part is wanted, which is half the work.
            queries, rows = backend.real_parts(queries), backend.real_parts(rows)
        return backend.matmul(queries, rows.mT)

    def _cosines(self, queries: Array, start: int, stop: int) -> Array:
        return self._dots(queries, self.stored[start:stop, :]) * self._factors[start:stop]

    def _screened(self, units: HostArray, k: int) -> Ranking | None:
        vectors, factors = self.stored, self._factors
        if vectors.dtype.kind == "c":  # The real part of a complex dot product is a real one.
            units, vectors = self._backend.real_parts(units), self._backend.real_parts(vectors)
        cpu = cpu_kernels("memory.index.cpu.screening") if vectors.dtype.char in "fdbi" else None
        if cpu is None or not cpu.can_screen(*vectors.shape, k):
            return None
        if self._screen is None:
            self._screen = cpu.Screen(vectors, factors)
        ranking: Ranking | None = self._screen.search(units, k)
        return ranking
