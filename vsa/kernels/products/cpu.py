"""Products with one trip to memory, and their sums, each held in L1 until it is complete."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from vsa.arrays import ceil_div
from vsa.backends import HostArray
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.compiler import In, Out, T, U, helper, kernel
from vsa.runtime.cpu.layout import has_rows, pair_up, row_at, starts
from vsa.runtime.rows import Rows, stored
from vsa.runtime.threads import run_ranges

_TILE_BYTES = 16384
# With few sums, narrower tiles are what the threads share.
_NARROW_TILE_BYTES = 2048
_FEW_SUMS = 8
# Larger operands that are not in rows are left to the definition, which works in blocks.
_LARGEST_COPY_BYTES = 4 << 20
_NOT_GATHERED = np.empty(0, np.int64)


@helper
def _times(a: Any, b: Any) -> Any:
    """NumPy's product. Numba's own repairs complex infinities, and so does not vectorise."""
    if isinstance(a, (np.complex64, np.complex128)):
        return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)
    return a * b


@kernel
def _multiply_rows(
    first: int,
    last: int,
    xs: In[T],
    ys: In[T],
    plan: In[np.int64],
    out: Out[T],
    dim: int,
    conjugate: bool,
) -> None:
    for row in range(first, last):
        x_at, y_at = starts(plan, row)
        x, y, result = xs[x_at:], ys[y_at:], row_at(out, row, dim)
        if conjugate:
            for i in range(dim):
                result[i] = _times(x[i], y[i].conjugate())
        else:
            for i in range(dim):
                result[i] = _times(x[i], y[i])


def multiply(x: HostArray, y: HostArray, conjugate: bool = False) -> HostArray | None:
    """Declines what would need a copy, since the library follows any order in memory."""
    if x.shape[-1] != y.shape[-1] or not (has_rows(x) and has_rows(y)):
        return None
    batch, *operands = pair_up(x, y)
    out = aligned_empty((*batch, x.shape[-1]), x.dtype)
    arguments = *operands, out.ravel(), x.shape[-1], conjugate
    run_ranges(_multiply_rows[x.dtype], prod(batch), 2 * out.nbytes, *arguments)
    return out


times_conjugate = partial(multiply, conjugate=True)


@helper
def _start(indices: HostArray, place: int, dim: int) -> int:
    """Where a vector begins, which is negative for the index −1."""
    return int(indices[place]) * dim if indices.size else place


@kernel
def _sum_tiles(
    first: int,
    last: int,
    x: In[T],
    y: In[T],
    plan: In[np.int64],
    x_indices: In[np.int64],
    y_indices: In[np.int64],
    out: Out[U],
    dim: int,
    tile: int,
) -> None:
    rows, count, wide = out.size // dim, plan[0], out.dtype.type
    xs, ys = np.empty(4, np.int64), np.empty(4, np.int64)
    for task in range(first, last):
        # Rows vary fastest, so that one tile of a shared operand stays in cache.
        column, row = divmod(task, rows)
        left = column * tile
        x_place, y_place = starts(plan, row * count)
        sums = row_at(out, row, dim)[left : left + tile]
        for i in range(sums.size):
            sums[i] = 0
        waiting = 0
        for pair in range(count):
            xs[waiting] = _start(x_indices, x_place + pair * plan[1], dim) + left
            ys[waiting] = _start(y_indices, y_place + pair * plan[2], dim) + left
            waiting += xs[waiting] >= 0 and ys[waiting] >= 0
            if waiting == 4:
                waiting = 0
                a, b, c, d = x[xs[0] :], y[ys[0] :], x[xs[1] :], y[ys[1] :]
                e, f, g, h = x[xs[2] :], y[ys[2] :], x[xs[3] :], y[ys[3] :]
                for i in range(sums.size):
                    half = _times(a[i], b[i]) + _times(c[i], d[i])
                    sums[i] += wide(half + _times(e[i], f[i]) + _times(g[i], h[i]))
        for rest in range(waiting):
            a, b = x[xs[rest] :], y[ys[rest] :]
            for i in range(sums.size):
                sums[i] += wide(_times(a[i], b[i]))


def _indices(x: HostArray | Rows) -> HostArray:
    if not isinstance(x, Rows):
        return _NOT_GATHERED
    if x.indices.max() >= len(x.table):
        raise IndexError(f"index {x.indices.max()} is beyond a table of {len(x.table)} rows")
    indices: HostArray = x.indices.astype(np.int64, copy=False).ravel()
    return indices


def sum_of_products(
    x: HostArray | Rows, y: HostArray | Rows, out: HostArray | None = None
) -> HostArray | None:
    dim, dtype = x.shape[-1], x.dtype
    if dim != y.shape[-1]:
        return None
    if any(v.nbytes > _LARGEST_COPY_BYTES and not has_rows(v) for v in (stored(x), stored(y))):
        return None
    (*batch, count), *operands = pair_up(x, y)
    if out is None:
        out = aligned_empty((*batch, dim), np.dtype(np.int32) if dtype == np.int8 else dtype)
    rows = out.size // dim
    tile = (_NARROW_TILE_BYTES if rows < _FEW_SUMS else _TILE_BYTES) // out.itemsize
    arguments = *operands, _indices(x), _indices(y), out.ravel(), dim, tile
    nbytes = out.size * count * dtype.itemsize
    run_ranges(_sum_tiles[dtype, out.dtype], rows * ceil_div(dim, tile), nbytes, *arguments)
    return out
