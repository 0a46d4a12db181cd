"""The tuned kernel of `unfold`, which needs no temporaries. vsa imports it on first use."""

import numpy as np

import vsa
from vsa.runtime.cpu import In, Out, T, U, kernel, row_at, run_ranges


@kernel
def _unfold_rows(first: int, last: int, halves: In[T], out: Out[U], dim: int) -> None:
    for row in range(first, last):
        half, result = row_at(halves, row, dim // 2 + 1), row_at(out, row, dim)
        for i in range(half.size):
            result[i] = half[i].real - half[i].imag
        for i in range(half.size, dim):
            result[i] = half[dim - i].real + half[dim - i].imag


def unfold(half: vsa.Array, dim: int) -> vsa.Array | None:
    if half.shape[-1] != dim // 2 + 1:
        return None
    out = np.empty((*half.shape[:-1], dim), half.real.dtype)
    unfold_rows = _unfold_rows[half.dtype, out.dtype]
    run_ranges(unfold_rows, out.size // dim, 2 * out.nbytes, half.ravel(), out.ravel(), dim)
    return out
