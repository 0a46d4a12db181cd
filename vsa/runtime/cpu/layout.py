"""Operands as the flat runs of rows that kernels read."""

from functools import lru_cache
from math import prod

import numpy as np
from numpy.lib.stride_tricks import as_strided

from vsa.arrays import ceil_div
from vsa.backends import HostArray
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.compiler import In, Out, T, helper, kernel
from vsa.runtime.rows import Rows
from vsa.runtime.shapes import Shape
from vsa.runtime.threads import run_ranges

# NumPy's own copy is as quick while the matrix fits in L2.
_TRANSPOSED_BYTES = 1 << 18
_TILE = 32


@kernel
def _transpose_tiles(
    first: int, last: int, columns: In[T], step: int, out: Out[T], count: int, dim: int
) -> None:
    across = (dim + _TILE - 1) // _TILE
    for tile in range(first, last):
        top, left = tile // across * _TILE, tile % across * _TILE
        for row in range(top, min(top + _TILE, count)):
            values = columns[left * step + row :]
            result = out[row * dim + left : row * dim + min(left + _TILE, dim)]
            for i in range(result.size):
                result[i] = values[np.uint64(i * step)]  # Unsigned, so not tested for wrapping.


def flat(x: HostArray) -> HostArray:
    """`x.ravel()`, with a column-major matrix, such as a data frame's, copied in tiles."""
    if x.nbytes < _TRANSPOSED_BYTES or not _is_column_major(x):
        return x.ravel()
    (count, dim), step, bits = x.shape, x.strides[1] // x.itemsize, np.dtype(f"i{x.itemsize}")
    columns = as_strided(x, [(dim - 1) * step + count], [x.itemsize]).view(bits)
    out, tiles = aligned_empty((x.size,), x.dtype), ceil_div(count, _TILE) * ceil_div(dim, _TILE)
    arguments = columns, step, out.view(bits), count, dim
    run_ranges(_transpose_tiles[bits], tiles, 2 * x.nbytes, *arguments)
    return out


def _is_column_major(x: HostArray) -> bool:
    size = x.itemsize
    if x.ndim != 2 or size > 8 or x.dtype.kind == "V":
        return False
    return x.strides[0] == size < x.strides[1] and x.strides[1] % size == 0


@helper
def aligned_scratch(size: int, like: HostArray) -> HostArray:
    raw = np.empty(size + 64 // like.itemsize, like.dtype)
    skip = np.intp(-raw.ctypes.data % 64) // like.itemsize
    return raw[skip : skip + size]


@helper
def row_at(values: HostArray, row: int, dim: int) -> HostArray:
    return values[row * dim : (row + 1) * dim]


def pair_up(
    x: HostArray | Rows, y: HostArray | Rows
) -> tuple[Shape, HostArray, HostArray, HostArray]:
    """Two batches of vectors as a kernel reads them: their common batch, both flat, and a plan.

    `starts(plan, i)` then says where the i-th pair begins in each, or for `Rows` where its index
    is. Slices and transposes are read in place, so long as each vector is contiguous.
    """
    (x_flat, x_steps), (y_flat, y_steps) = _with_steps(x), _with_steps(y)
    batch, plan = _plan(x.shape, x_steps, y.shape, y_steps)
    return batch, x_flat, y_flat, plan


@helper
def starts(plan: HostArray, pair: int) -> tuple[int, int]:
    x_start = y_start = 0
    for axis in range(0, plan.size - 3, 3):
        outer = pair // plan[axis]
        place = pair - outer * plan[axis]
        x_start += place * plan[axis + 1]
        y_start += place * plan[axis + 2]
        pair = outer
    return x_start + pair * plan[-2], y_start + pair * plan[-1]


def has_rows(x: HostArray) -> bool:
    """Whether `pair_up` reads `x` without a copy."""
    size = x.itemsize
    return x.strides[-1] == size and all(step >= 0 and step % size == 0 for step in x.strides)


def _with_steps(x: HostArray | Rows) -> tuple[HostArray, Shape | int]:
    """Flat values, and the step along each batch axis, or else between adjacent vectors."""
    if isinstance(x, Rows):
        return x.table.ravel(), 1
    if x.flags.c_contiguous:
        return x.ravel(), x.shape[-1]
    if not has_rows(x):
        return flat(x), x.shape[-1]
    steps = tuple(step // x.itemsize for step in x.strides)
    span = 1 + sum((extent - 1) * step for extent, step in zip(x.shape, steps, strict=True))
    return as_strided(x, [span], [x.itemsize]), steps


@lru_cache(maxsize=256)
def _plan(
    x: Shape, x_steps: Shape | int, y: Shape, y_steps: Shape | int
) -> tuple[Shape, HostArray]:
    """For each batch axis from the last, the plan has its extent and each operand's step."""
    batch, plan = np.broadcast_shapes(x[:-1], y[:-1]), []
    for axis in range(-2, -2 - max(len(batch), 1), -1):
        plan.append(batch[axis + 1] if batch else 1)
        for shape, steps in ((x, x_steps), (y, y_steps)):
            if len(shape) < -axis or shape[axis] == 1:
                plan.append(0)
            elif isinstance(steps, int):
                plan.append(prod(shape[axis + 1 : -1]) * steps)
            else:
                plan.append(steps[axis])
    return batch, np.array(plan, np.int64)
