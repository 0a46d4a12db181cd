"""What every table of items can do, however it stores them."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np

from vsa.arrays import beside
from vsa.backends import Array, DType, HostArray, backend_of
from vsa.backends.base import COMPLEX, WIDE, Composite
from vsa.memory.index.ranking import Ranking
from vsa.runtime.buffers import with_room
from vsa.runtime.rows import Rows, gathered


class Table(Composite, ABC):
    """Items that will not change. A change to a codebook makes a new table."""

    #: An array of the table's library and device.
    stored: Array
    #: The number of items.
    size: int
    #: The dtype that scores are computed in.
    working: str

    @property
    def shape(self) -> tuple[int, int]:
        """The number of items, and the length of a query."""
        return self.size, self.stored.shape[1]

    @property
    def dtype(self) -> DType:
        return self.stored.dtype

    @property
    def arrays(self) -> tuple[Array, ...]:
        return (self.stored,)

    def on_host(self, *views: HostArray) -> Any:
        """The same table in NumPy, which is made once, since kernels keep their indexes in it."""
        if "_twin" not in vars(self):
            self._twin = self._made_of(*views)
        return self._twin

    @abstractmethod
    def _made_of(self, *arrays: Array) -> "Table":
        """The same table with other `arrays`."""

    @abstractmethod
    def rows(self, positions: HostArray) -> Array | Rows:
        """The items at the given positions, or zeros for −1."""

    @abstractmethod
    def best(self, queries: Array, k: int, among: HostArray | None = None) -> Ranking:
        """The k largest cosines with each of m queries, and their positions: (m, k) twice.

        Equal scores are in order of position, and a query that is not finite has NaN for scores.
        `among` has at least k positions to choose from, in ascending order.
        """

    @abstractmethod
    def linear(self) -> "LinearTable":
        """The items as a matrix to multiply by."""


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


class RowTable(Table):
    """A contiguous matrix with an item in each row, which can grow in place."""

    def __init__(self, stored: Array) -> None:
        self.stored, self.size = stored, stored.shape[0]
        #: What the search kernel has prepared. Longer versions of the table share it.
        self.indexes: dict[str, Any] = {}
        self._backend, self._buffer = backend_of(stored), stored

    @abstractmethod
    def _made_of(self, *arrays: Array) -> Self: ...

    def rows(self, positions: HostArray) -> Rows:
        return Rows(self.stored, beside(positions, self.stored))

    def block(self, start: int, stop: int, among: HostArray | None) -> Array:
        """A run of the items, or of those at the positions `among`."""
        if among is None:
            return self.stored[start:stop, :]
        return self._backend.take(self.stored, beside(among[start:stop], self.stored), 0)

    def extended(self, items: Array) -> Self:
        """A table with more items, of the same dtype. Only the latest version may be extended."""
        backend, size = self._backend, self.size + items.shape[0]
        views = None if backend.is_host else backend.host_views(self.stored, items, any_size=True)
        if views and views[0].dtype.kind != "V":
            twin = self.on_host(views[0]).extended(views[1])
            longer = self._made_of(backend.from_host(twin.stored, self.stored))
            longer._twin = twin
            return longer
        if not backend.mutable:
            return self._made_of(backend.xp.concat([self.stored, items]))
        buffer = with_room(self._buffer, self.size, size)
        buffer[self.size : size, :] = items
        longer = self._made_of(buffer[:size, :])
        longer._buffer, longer.indexes = buffer, self.indexes
        return longer


class WithGaps(Table):
    """A table without the rows `gaps`, in ascending order, which are still in its memory."""

    def __init__(self, whole: RowTable, gaps: HostArray) -> None:
        self._whole, self._gaps = whole, gaps
        self.stored, self.size, self.working = whole.stored, whole.size - len(gaps), whole.working

    @cached_property
    def _kept(self) -> HostArray:
        return np.delete(np.arange(self._whole.size), self._gaps)

    @cached_property
    def _linear(self) -> LinearTable:
        return self.closed().linear()

    def closed(self) -> RowTable:
        """A copy of the items that are left."""
        return self._whole._made_of(gathered(self._whole.rows(self._kept)))

    def rows(self, positions: HostArray) -> Rows:
        return self._whole.rows(past_gaps(self._gaps, positions))

    def best(self, queries: Array, k: int, among: HostArray | None = None) -> Ranking:
        among = self._kept if among is None else past_gaps(self._gaps, among)
        scores, rows = self._whole.best(queries, k, among)
        return scores, rows - backend_of(rows).xp.searchsorted(beside(self._gaps, rows), rows)

    def linear(self) -> LinearTable:
        with backend_of(self.stored).untraced():
            return self._linear

    def _made_of(self, *arrays: Array) -> Table:
        return WithGaps(self._whole.on_host(*arrays), self._gaps)


def past_gaps(gaps: HostArray, positions: HostArray) -> HostArray:
    """The rows of positions that do not count the gaps. −1 stays −1."""
    return np.asarray(positions + np.searchsorted(gaps - np.arange(len(gaps)), positions, "right"))


def scoring_dtype(dtype: str) -> str:
    return dtype if dtype in WIDE or dtype in COMPLEX else "float32"
