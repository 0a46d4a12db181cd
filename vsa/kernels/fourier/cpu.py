"""Circular convolution, with each pair of vectors held in cache from start to end.

A vector of length n is seen as n / lanes rows. The transform runs down the rows, a whole register
at a time, and then across the lanes. The vectors are real, so nearly half of the first pass's
branches are conjugates of the others, and are left out.
"""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from vsa.backends import HostArray
from vsa.kernels.fourier.radix import (
    RADICES,
    across_lanes,
    back_across_lanes,
    backward_pass,
    first_pass,
    forward_pass,
    last_pass,
    multiply_spectra,
)
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.compiler import VECTOR_BYTES, In, Out, T, helper, kernel
from vsa.runtime.cpu.layout import aligned_scratch, flat, row_at, starts
from vsa.runtime.cpu.spectra import bind_spectra
from vsa.runtime.threads import run_ranges

# Longer vectors outgrow the caches, where the libraries' own transforms do as well.
_MAX_DIM = 1 << 18


@lru_cache(maxsize=16)
def _tables(dim: int, dtype: np.dtype[Any]) -> tuple[HostArray, HostArray, HostArray] | None:
    """The passes as (radix, stride, place of its roots), their roots, and the rows' roots.

    The rows' roots are those of the way there, and then those of the way back.
    """
    lanes = VECTOR_BYTES // dtype.itemsize
    if dim % lanes or not lanes < dim <= _MAX_DIM:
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
    radix, stride = passes[:2]
    kept = frequencies[: (radix // 2 + 1) * stride]
    there = np.exp(-2j * np.pi * np.outer(kept, np.arange(lanes)) / dim)
    # A branch also stands for its conjugate, unless it is its own.
    back = there.conj() * np.where(2 * kept % radix, 2, 1)[:, None] / dim
    by_row = np.concatenate([there, back])
    row_roots = np.stack([by_row.real, by_row.imag], axis=1).astype(dtype).ravel()
    return np.array(passes, np.int64), roots.view(float).astype(dtype), row_roots


@helper
def _transform(
    x: HostArray, spectrum: HostArray, passes: HostArray, roots: HostArray, row_roots: HostArray
) -> None:
    count = (passes[0] // 2 + 1) * passes[1]
    first_pass(x, spectrum, passes[1], passes[1], passes[0], roots)
    for i in range(3, passes.size, 3):
        forward_pass(spectrum, spectrum, count, passes[i + 1], passes[i], roots[passes[i + 2] :])
    across_lanes(spectrum, count, row_roots)


@helper
def _transform_back(
    spectrum: HostArray, out: HostArray, passes: HostArray, roots: HostArray, row_roots: HostArray
) -> None:
    count = (passes[0] // 2 + 1) * passes[1]
    back_across_lanes(spectrum, count, row_roots[row_roots.size // 2 :])
    for i in range(passes.size - 3, 0, -3):
        backward_pass(spectrum, spectrum, count, passes[i + 1], passes[i], roots[passes[i + 2] :])
    last_pass(spectrum, out, passes[1], passes[1], passes[0], roots)


@kernel
def _transform_rows(
    first: int,
    last: int,
    x: In[T],
    out: Out[T],
    dim: int,
    passes: In[np.int64],
    roots: In[T],
    row_roots: In[T],
) -> None:
    for row in range(first, last):
        spectrum = row_at(out, row, row_roots.size // 2)
        _transform(row_at(x, row, dim), spectrum, passes, roots, row_roots)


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
    sign: T,
    passes: In[np.int64],
    roots: In[T],
    row_roots: In[T],
) -> None:
    size, rows = row_roots.size // 2, (passes[0] // 2 + 1) * passes[1]
    scratch = aligned_scratch(3 * size, out)
    total, x_own, y_own = scratch[:size], scratch[size : 2 * size], scratch[2 * size :]
    for task in range(first, last):
        row, part = divmod(task, parts)
        for pair in range(part, count, parts):
            x_at, y_at = starts(plan, row * count + pair)
            if not x_done:
                _transform(x[x_at:], x_own, passes, roots, row_roots)
            if not y_done:
                _transform(y[y_at:], y_own, passes, roots, row_roots)
            a, b = x[x_at:] if x_done else x_own, y[y_at:] if y_done else y_own
            multiply_spectra(a, b, total, rows, sign, pair > part)
        _transform_back(total, row_at(out, task, dim), passes, roots, row_roots)


def _spectra(tables: tuple[HostArray, ...], x: HostArray) -> HostArray:
    dim = x.shape[-1]
    out = aligned_empty((*x.shape[:-1], tables[-1].size // 2), x.dtype)
    arguments = flat(x), out.ravel(), dim, *tables
    run_ranges(_transform_rows[x.dtype], x.size // dim, 4 * x.nbytes, *arguments)
    return out


def convolve(
    x: HostArray, y: HostArray, conjugate: bool, out: HostArray | None = None, sums: bool = False
) -> HostArray | None:
    """Declines unless the length is several whole registers, and has no factor above 5."""
    tables = _tables(x.shape[-1], x.dtype)
    if tables is None:
        return None
    sign, spectra = -1.0 if conjugate else 1.0, partial(_spectra, tables)
    return bind_spectra(_convolve_rows[x.dtype], spectra, x, y, sums, out, sign, *tables)


convolve_and_sum = partial(convolve, sums=True)
