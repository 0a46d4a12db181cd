"""Gather, multiply and accumulate, with each sum held in L1 until it is complete."""

import numpy as np

from vsa.backends import HostArray
from vsa.backends.base import aligned_empty
from vsa.runtime.cpu.broadcast import plan_rows, row_at, rows_of
from vsa.runtime.cpu.compiler import In, Out, T, U, helper, kernel
from vsa.runtime.cpu.layout import flat
from vsa.runtime.rows import Rows, stored
from vsa.runtime.threads import run_ranges

_TILE_BYTES = 16384
# With few sums, narrower tiles are what the threads share.
_NARROW_TILE_BYTES = 2048
_FEW_SUMS = 8
_NOT_GATHERED = np.empty(0, np.int64)


@helper
def _pick(indices: HostArray, place: int) -> int:
    return int(indices[place]) if indices.size else place


@helper
def _part(values: HostArray, row: int, dim: int, start: int, stop: int) -> HostArray:
    return values[row * dim + start : row * dim + stop]


@kernel
def _accumulate_tiles(
    first: int,
    last: int,
    x: In[T],
    x_indices: In[np.int64],
    x_count: int,
    y: In[T],
    y_indices: In[np.int64],
    y_count: int,
    plan: In[np.int64],
    out: Out[U],
    count: int,
    dim: int,
    tile: int,
) -> None:
    rows, wide = out.size // dim, out.dtype.type
    pending = np.empty((4, 2), np.int64)
    for task in range(first, last):
        # Rows vary fastest, so that one tile of a shared operand stays in cache.
        column, row = divmod(task, rows)
        start, stop = column * tile, min((column + 1) * tile, dim)
        x_row, y_row = rows_of(plan, row)
        sums = row_at(out, row, dim)[start:stop]
        for i in range(sums.size):
            sums[i] = 0
        waiting = 0
        for pair in range(count):
            pending[waiting, 0] = _pick(x_indices, x_row * x_count + min(pair, x_count - 1))
            pending[waiting, 1] = _pick(y_indices, y_row * y_count + min(pair, y_count - 1))
            waiting += pending[waiting, 0] >= 0 and pending[waiting, 1] >= 0
            if waiting == 4:
                waiting = 0
                a, b = (
                    _part(x, pending[0, 0], dim, start, stop),
                    _part(y, pending[0, 1], dim, start, stop),
                )
                c, d = (
                    _part(x, pending[1, 0], dim, start, stop),
                    _part(y, pending[1, 1], dim, start, stop),
                )
                e, f = (
                    _part(x, pending[2, 0], dim, start, stop),
                    _part(y, pending[2, 1], dim, start, stop),
                )
                g, h = (
                    _part(x, pending[3, 0], dim, start, stop),
                    _part(y, pending[3, 1], dim, start, stop),
                )
                for i in range(sums.size):
                    sums[i] += wide(a[i] * b[i] + c[i] * d[i] + e[i] * f[i] + g[i] * h[i])
        for left in range(waiting):
            a = _part(x, pending[left, 0], dim, start, stop)
            b = _part(y, pending[left, 1], dim, start, stop)
            for i in range(sums.size):
                sums[i] += wide(a[i] * b[i])


def _operand(x: HostArray | Rows) -> tuple[HostArray, HostArray, int]:
    """An operand's values, its indices, and how many vectors it has for each sum."""
    if isinstance(x, Rows):
        return x.table.ravel(), x.indices.astype(np.int64, copy=False).ravel(), x.shape[-2]
    return flat(x), _NOT_GATHERED, x.shape[-2]


def multiply_accumulate(x: HostArray | Rows, y: HostArray | Rows) -> HostArray:
    """The indices of `Rows` must be in range: nothing here checks them."""
    dtype, x_shape, y_shape = stored(x).dtype, x.shape, y.shape
    dim, count = x_shape[-1], y_shape[-2] if x_shape[-2] == 1 else x_shape[-2]
    batch, rows, plan = plan_rows(x_shape[:-2], y_shape[:-2])
    out = aligned_empty((*batch, dim), np.dtype(np.int32) if dtype.char == "b" else dtype)
    nbytes = rows * count * dim * dtype.itemsize
    tile = (_NARROW_TILE_BYTES if rows < _FEW_SUMS else _TILE_BYTES) // out.itemsize
    arguments = *_operand(x), *_operand(y), plan, out.ravel(), count, dim, tile
    accumulate = _accumulate_tiles[dtype, out.dtype]
    run_ranges(accumulate, rows * -(-dim // tile), nbytes, *arguments)
    return out
