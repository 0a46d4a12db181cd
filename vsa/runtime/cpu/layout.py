"""Operands as the flat runs of rows that kernels read."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from vsa.backends import HostArray
from vsa.backends.base import aligned_empty
from vsa.runtime.cpu.compiler import In, Out, T, helper, kernel
from vsa.runtime.threads import run_ranges

# NumPy's own copy is as quick while the matrix fits in L2.
_TRANSPOSED_BYTES = 1 << 18
_TILE = 32


@kernel
def _transpose_tiles(
    first: int, last: int, columns: In[T], step: int, out: Out[T], count: int, dim: int
) -> None:
    across = -(-dim // _TILE)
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
    out, tiles = aligned_empty((x.size,), x.dtype), -(-count // _TILE) * -(-dim // _TILE)
    arguments = columns, step, out.view(bits), count, dim
    run_ranges(_transpose_tiles[bits], tiles, 2 * x.nbytes, *arguments)
    return out


def _is_column_major(x: HostArray) -> bool:
    size = x.itemsize
    if x.ndim != 2 or size > 8:
        return False
    return x.strides[0] == size < x.strides[1] and x.strides[1] % size == 0


@helper
def aligned_scratch(size: int, like: HostArray) -> HostArray:
    raw = np.empty(size + 64 // like.itemsize, like.dtype)
    skip = np.intp(-raw.ctypes.data % 64) // like.itemsize
    return raw[skip : skip + size]
