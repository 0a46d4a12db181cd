"""Dyadic convolution, with each pair of vectors held in cache from start to end."""

from functools import partial

import numpy as np

from vsa.backends import HostArray
from vsa.kernels.hadamard.cpu import butterflies, transform
from vsa.runtime.cpu.compiler import In, Out, T, kernel
from vsa.runtime.cpu.layout import aligned_scratch, row_at, starts
from vsa.runtime.cpu.spectra import bind_spectra


@kernel
def _convolve_rows(
    first: int,
    last: int,
    x: In[T],
    y: In[T],
    plan: In[np.int64],
    x_done: bool,
    y_done: bool,
    out: Out[T],
    parts: int,
    count: int,
    dim: int,
) -> None:
    scratch, one = aligned_scratch(2 * dim, out), out.dtype.type(1)
    x_own, y_own = scratch[:dim], scratch[dim:]
    for task in range(first, last):
        (row, part), total = divmod(task, parts), row_at(out, task, dim)
        for pair in range(part, count, parts):
            x_at, y_at = starts(plan, row * count + pair)
            if not x_done:
                butterflies(x, x_at, x_own, dim, dim, 1, one)
            if not y_done:
                butterflies(y, y_at, y_own, dim, dim, 1, one)
            a, b = x[x_at:] if x_done else x_own, y[y_at:] if y_done else y_own
            if pair == part:
                for i in range(dim):
                    total[i] = a[i] * b[i]
            else:
                for i in range(dim):
                    total[i] += a[i] * b[i]
        butterflies(total, 0, total, dim, dim, 1, out.dtype.type(1 / dim))


def _spectra(x: HostArray) -> HostArray:
    return np.ascontiguousarray(transform(x))


def convolve(
    x: HostArray, y: HostArray, out: HostArray | None = None, sums: bool = False
) -> HostArray | None:
    if x.shape[-1].bit_count() > 1:
        return None
    return bind_spectra(_convolve_rows[x.dtype], _spectra, x, y, sums, out)


convolve_and_sum = partial(convolve, sums=True)
