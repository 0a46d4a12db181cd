"""Circular convolution, with each pair of vectors held in cache from start to end.

A vector of length n is seen as n / lanes rows. The transform runs down the rows, a whole register
at a time, and then across the lanes.
"""

from functools import lru_cache

import numpy as np

from vsa.backends import HostArray
from vsa.backends.base import aligned_empty
from vsa.kernels.fourier.radix import RADICES, backward_pass, forward_pass, multiply_spectra
from vsa.runtime.cpu.broadcast import plan_rows, rows_of
from vsa.runtime.cpu.compiler import VECTOR_BYTES, In, Out, T, helper, kernel
from vsa.runtime.cpu.layout import aligned_scratch, flat
from vsa.runtime.threads import run_ranges

# Longer vectors outgrow the caches, where the libraries' own transforms do as well.
_MAX_DIM = 1 << 18


@lru_cache(maxsize=16)
def _tables(dim: int, code: str) -> tuple[HostArray, HostArray, HostArray] | None:
    """The passes as (radix, stride, place of its roots), their roots, and the rows' roots."""
    lanes = VECTOR_BYTES // np.dtype(code).itemsize
    if dim % lanes or dim > _MAX_DIM:
        return None
    passes, roots, frequencies = [], np.empty(0, complex), np.zeros(1, int)
    span = dim // lanes
    for radix in RADICES:
        while span % radix == 0:
            turns = np.outer(np.arange(span // radix), np.arange(radix)) / span
            span //= radix
            passes += [radix, span, 2 * roots.size]
            roots = np.append(roots, np.exp(-2j * np.pi * turns))
            frequencies = np.add.outer(frequencies, frequencies.size * np.arange(radix)).ravel()
    if span > 1:
        return None
    by_row = np.exp(-2j * np.pi * np.outer(frequencies, np.arange(lanes)) / dim)
    row_roots = np.stack([by_row.real, by_row.imag], axis=1).astype(code).ravel()
    return np.array(passes, np.int64), roots.view(float).astype(code), row_roots


@helper
def _down_the_rows(
    source: HostArray, at: int, rows: HostArray, passes: HostArray, roots: HostArray
) -> None:
    lanes = np.uintp(VECTOR_BYTES // rows.itemsize)
    count = rows.size // np.intp(2 * lanes)
    for row in range(count):
        read, write = np.uintp(at + row * np.intp(lanes)), np.uintp(2 * row) * lanes
        for lane in range(lanes):
            rows[write + lane] = source[read + lane]
        for lane in range(lanes):
            rows[write + lanes + lane] = 0
    for i in range(0, passes.size, 3):
        forward_pass(rows, count, passes[i + 1], passes[i], roots[passes[i + 2] :])


@kernel
def _convolve_rows(
    first: int,
    last: int,
    x: In[T],
    y: In[T],
    plan: In[np.int64],
    out: Out[T],
    dim: int,
    sign: T,
    passes: In[np.int64],
    roots: In[T],
    row_roots: In[T],
) -> None:
    lanes, scale = VECTOR_BYTES // out.itemsize, out.dtype.type(1 / dim)
    scratch, count = aligned_scratch(4 * dim, out), dim // lanes
    xs, ys = scratch[: 2 * dim], scratch[2 * dim :]
    y_held = -1
    for row in range(first, last):
        x_row, y_row = rows_of(plan, row)
        _down_the_rows(x, x_row * dim, xs, passes, roots)
        if y_row != y_held:
            _down_the_rows(y, y_row * dim, ys, passes, roots)
        y_held = y_row
        multiply_spectra(xs, ys, xs, count, row_roots, sign)
        for i in range(passes.size - 3, -1, -3):
            backward_pass(xs, count, passes[i + 1], passes[i], roots[passes[i + 2] :])
        for line in range(count):
            read, write = np.uintp(2 * line * lanes), np.uintp(row * dim + line * lanes)
            for lane in range(np.uintp(lanes)):
                out[write + lane] = xs[read + lane] * scale


def circular_convolve(x: HostArray, y: HostArray, sign: float = 1.0) -> HostArray | None:
    """`None` unless the length is a whole number of registers, and has no factor above 5."""
    dim, code = x.shape[-1], x.dtype.char
    tables = _tables(dim, code)
    if tables is None:
        return None
    batch, rows, plan = plan_rows(x.shape[:-1], y.shape[:-1])
    out = aligned_empty((*batch, dim), x.dtype)
    arguments = flat(x), flat(y), plan, out.ravel(), dim, sign, *tables
    run_ranges(_convolve_rows[code], rows, 16 * out.nbytes, *arguments)
    return out


def circular_correlate(x: HostArray, y: HostArray) -> HostArray | None:
    return circular_convolve(x, y, -1.0)
