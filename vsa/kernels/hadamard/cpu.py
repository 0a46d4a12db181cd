"""The fast Hadamard transform, and the convolution that it diagonalises."""

import numpy as np

from vsa.backends import HostArray
from vsa.backends.base import aligned_empty
from vsa.kernels.hadamard.butterfly import FIRST_STAGES, STAGES, first_pass, strided_pass
from vsa.runtime.cpu.broadcast import plan_rows, row_at, rows_of
from vsa.runtime.cpu.compiler import VECTOR_BYTES, In, Out, T, helper, kernel
from vsa.runtime.cpu.layout import aligned_scratch, flat
from vsa.runtime.threads import get_num_threads, run_ranges

# A chunk and its source fit in L1 together.
_CHUNK_BYTES = 8192
# Above this size a few long transforms are split between threads too.
_SPLIT_BYTES = 2 << 20


@helper
def _stages(stride: int, span: int, most: int) -> int:
    """How many doublings take `stride` to `span`, up to `most`."""
    count = 0
    while count < most and stride << count < span:
        count += 1
    return count


@helper
def transform(
    source: HostArray, at: int, target: HostArray, size: int, n: int, inner: int, scale: T
) -> None:
    """Fill `target[:size]` from `source[at:]`, seen as (-1, n, inner), transformed along n.

    It goes depth first: each pass runs as soon as the chunks that it spans are done, while they
    are still in the nearest cache that holds them.
    """
    span = n * inner
    lanes = VECTOR_BYTES // target.itemsize
    in_registers = inner == 1 and n >= lanes
    first_stages = _stages(lanes, n, FIRST_STAGES)
    first_span = lanes << first_stages if in_registers else inner
    chunk = first_span
    while 2 * chunk * target.itemsize <= _CHUNK_BYTES:
        chunk *= 2
    for start in range(0, size, chunk):
        stop = min(start + chunk, size)
        if in_registers:
            first_pass(source, at + start, target, start, stop - start, first_stages, scale)
        else:
            for i in range(np.uintp(start), np.uintp(stop)):
                target[i] = source[np.uintp(at) + i] * scale
        stride = first_span
        while stride < span:
            stages = _stages(stride, span, STAGES)
            group = stride << stages
            if group > chunk and stop % group:
                break
            for base in range(min(start, stop - group), stop, group):
                strided_pass(target, base, stride, stride, stages)
            stride = group


@kernel
def _transform_spans(
    first: int, last: int, source: In[T], target: Out[T], n: int, inner: int, scale: T
) -> None:
    start, stop = first * n * inner, last * n * inner
    transform(source, start, target[start:stop], stop - start, n, inner, scale)


@kernel
def _last_pass(first: int, last: int, data: Out[T], stride: int) -> None:
    """Apply the last stages to a range of columns, counted in sixteens to keep alignment."""
    start, stop = 16 * first, min(16 * last, stride)
    for base in range(0, data.size, stride << STAGES):
        strided_pass(data, base + start, stop - start, stride, STAGES)


def fwht(x: HostArray, n: int, inner: int, scale: float, out: HostArray | None) -> HostArray:
    """Transform `x`, seen as (-1, n, inner), along n. `out` is contiguous, and may be `x`."""
    dtype, nbytes = x.dtype, x.nbytes
    if out is None and 0 < nbytes <= _CHUNK_BYTES:  # Every step of Python shows at this size.
        out, source = np.empty(x.shape, dtype), x.ravel()
        spans = len(source) // (n * inner)
        _transform_spans[dtype](0, spans, source, out.ravel(), n, inner, scale)
        return out
    source = flat(x)
    if out is None:  # A copy is transformed where it lies.
        out = aligned_empty(x.shape, dtype) if x.flags.c_contiguous else source.reshape(x.shape)
    if not nbytes:
        return out
    target, spans = out.ravel(), x.size // (n * inner)
    transform_spans = _transform_spans[dtype]
    if nbytes < _SPLIT_BYTES:
        transform_spans(0, spans, source, target, n, inner, scale)
    elif spans >= 2 * get_num_threads() or n < 1 << STAGES:
        run_ranges(transform_spans, spans, nbytes, source, target, n, inner, scale)
    else:
        n >>= STAGES
        run_ranges(transform_spans, spans << STAGES, nbytes, source, target, n, inner, scale)
        run_ranges(_last_pass[dtype], -(-n * inner // 16), nbytes, target, n * inner)
    return out


@kernel
def _convolve_rows(
    first: int, last: int, x: In[T], y: In[T], plan: In[np.int64], out: Out[T], dim: int, one: T
) -> None:
    spectra = aligned_scratch(2 * dim, out)
    x_spectrum, y_spectrum = spectra[:dim], spectra[dim:]
    x_held = y_held = -1
    for row in range(first, last):
        x_row, y_row = rows_of(plan, row)
        if x_row != x_held:
            transform(x, x_row * dim, x_spectrum, dim, dim, 1, one)
        if y_row != y_held:
            transform(y, y_row * dim, y_spectrum, dim, dim, 1, one)
        x_held, y_held = x_row, y_row
        result = row_at(out, row, dim)
        for i in range(dim):
            result[i] = x_spectrum[i] * y_spectrum[i]
        transform(result, 0, result, dim, dim, 1, one / dim)


def dyadic_convolve(x: HostArray, y: HostArray) -> HostArray:
    dim = x.shape[-1]
    batch, rows, plan = plan_rows(x.shape[:-1], y.shape[:-1])
    out = aligned_empty((*batch, dim), x.dtype)
    arguments = flat(x), flat(y), plan, out.ravel(), dim, 1.0
    run_ranges(_convolve_rows[x.dtype], rows, 3 * out.nbytes, *arguments)
    return out
