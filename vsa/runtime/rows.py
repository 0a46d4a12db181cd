"""Vectors picked from a table, left ungathered so that kernels can read them in place."""

from math import prod
from typing import Self

from vsa.backends import Array, DType, HostArray, backend_of
from vsa.backends.base import Composite


class Rows(Composite):
    """`table[indices]`, of shape (*indices.shape, d). An index of −1 stands for a zero vector."""

    def __init__(self, table: Array, indices: Array) -> None:
        self.table, self.indices = table, indices

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.indices.shape, self.table.shape[-1])

    @property
    def dtype(self) -> DType:
        return self.table.dtype

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.table, self.indices

    def on_host(self, *views: HostArray) -> Self:
        return type(self)(*views)


def gathered(x: Array | Rows) -> Array:
    """`x` as an array."""
    if not isinstance(x, Rows):
        return x
    backend = backend_of(x.table)
    xp = backend.xp
    indices = xp.reshape(x.indices, (prod(x.indices.shape),))
    absent = indices < 0
    rows = backend.take(x.table, xp.where(absent, 0, indices), 0)
    # Looking saves a pass on the CPU, but would make a GPU wait.
    if not backend.host_views(absent, any_size=True) or xp.any(absent):
        rows = xp.where(absent[:, None], 0, rows)
    return xp.reshape(rows, x.shape)


def stored(x: Array | Rows) -> Array:
    """The array that holds the values of `x`."""
    return x.table if isinstance(x, Rows) else x
