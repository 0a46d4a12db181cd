"""The product of two float32 matrices, on the register tiles that search uses.

Torch's BLAS leaves AVX-512 unused on AMD's processors, and any BLAS has threads of its own that
spin against ours. Elsewhere the libraries do as well, and keep the work.
"""

import numpy as np

from vsa.arrays import ceil_div
from vsa.backends import HostArray
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.compiler import VECTOR_BYTES, In, Out, helper, kernel
from vsa.runtime.cpu.layout import aligned_scratch, flat
from vsa.runtime.cpu.tiles import PANEL, tile_product
from vsa.runtime.threads import get_num_threads, run_ranges

_ROWS = 6
# A panel of this depth stays in L2 while the rows pass over it.
_DEPTH = 1024
# A task has at least this many rows, over which the packing of its panel is spread.
_TASK_ROWS = 256

_multiply = tile_product(lambda v, total, b, a: v.multiply_add(b[0], a[0], total), _ROWS)


@helper
def _pack(b: HostArray, down: int, across: int, depth: int, width: int, panel: HostArray) -> None:
    if across == 1:
        for k in range(depth):
            for j in range(np.uintp(width)):
                panel[np.uintp(k * PANEL) + j] = b[np.uintp(k * down) + j]
        return
    for top in range(0, depth, 16):
        for j in range(width):
            for k in range(np.uintp(top), np.uintp(min(top + 16, depth))):
                panel[k * np.uintp(PANEL) + np.uintp(j)] = b[np.uintp(j * across) + k]


@kernel
def _multiply_tiles(
    first: int,
    last: int,
    a: In[np.float32],
    b: In[np.float32],
    is_transposed: bool,
    out: Out[np.float32],
    n: int,
    parts: int,
) -> None:
    m, k = out.size // n, b.size // n
    down, across = (1, k) if is_transposed else (n, 1)
    panel, sums = aligned_scratch(min(k, _DEPTH) * PANEL, out), aligned_scratch(_ROWS * PANEL, out)
    panel[:] = 0
    for task in range(first, last):
        part, left = task % parts, task // parts * PANEL
        width, bottom = min(PANEL, n - left), m * (part + 1) // parts
        for top in range(0, k, _DEPTH):
            depth = min(_DEPTH, k - top)
            _pack(b[top * down + left * across :], down, across, depth, width, panel)
            for row in range(m * part // parts, bottom, _ROWS):
                count = min(_ROWS, bottom - row)
                _multiply(panel, 0, a, row * k + top, k, depth, count, sums)
                for i in range(count):
                    line, to = np.uintp(i * PANEL), np.uintp((row + i) * n + left)
                    for j in range(np.uintp(width)):
                        out[to + j] = sums[line + j] + out[to + j] if top else sums[line + j]


def matmul(a: HostArray, b: HostArray) -> HostArray | None:
    if VECTOR_BYTES < 64 or a.ndim != 2 or b.ndim != 2:
        return None
    (m, k), n, is_transposed = a.shape, b.shape[1], not b.flags.c_contiguous
    out, panels = aligned_empty((m, n), a.dtype), ceil_div(n, PANEL)
    parts = max(1, min(ceil_div(4 * get_num_threads(), panels), m // _TASK_ROWS))
    arguments = flat(a), flat(b.T if is_transposed else b), is_transposed, out.ravel(), n, parts
    run_ranges(_multiply_tiles[()], panels * parts, m * k * n // 2, *arguments)
    return out
