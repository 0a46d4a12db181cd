"""The sign with local ties, in a few passes over bytes that stay in cache."""

import numpy as np

from vsa.backends import HostArray
from vsa.kernels.signs import tie_signs
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.compiler import In, Out, T, helper, kernel
from vsa.runtime.cpu.layout import flat, row_at
from vsa.runtime.threads import run_ranges


@helper
def _fill(own: HostArray, earlier: HostArray, out: HostArray) -> bool:
    """Replace zeros by `earlier`, and say whether any are left."""
    left = np.int8(0)
    for i in range(out.size):
        sign, other = own[i], earlier[i]
        sign = sign if sign else other
        out[i] = sign
        left = np.int8(left | np.int8(sign == 0))
    return bool(left)


@kernel
def _majority_rows(first: int, last: int, xs: In[T], ties: In[np.int8], out: Out[T]) -> None:
    dim = ties.size
    signs, spare = np.empty(dim, np.int8), np.empty(dim, np.int8)
    for row in range(first, last):
        x, result = row_at(xs, row, dim), row_at(out, row, dim)
        for i in range(dim):
            signs[i] = np.int8(x[i] > 0) - np.int8(x[i] < 0)
        # Each pass doubles how far back the zeros have looked.
        step, has_zeros = 1, True
        while has_zeros and step < dim:
            has_zeros = _fill(signs, signs[dim - step :], spare[:step])
            has_zeros |= _fill(signs[step:], signs, spare[step:])
            signs, spare, step = spare, signs, 2 * step
        for i in range(dim):
            value, sign, tie = x[i], np.int8(signs[i] | 1), ties[i]
            settled = out.dtype.type(np.int8(sign * tie) if value == 0 else sign)
            result[i] = settled if value == value else value


def majority(x: HostArray, dim: int) -> HostArray:
    out = aligned_empty(x.shape, x.dtype)
    arguments = flat(x), tie_signs(dim), out.ravel()
    run_ranges(_majority_rows[x.dtype], x.size // dim, 2 * out.nbytes, *arguments)
    return out
