"""The fast Hadamard transform."""

from math import prod

import numpy as np

from vsa.arrays import ceil_div
from vsa.backends import HostArray
from vsa.kernels.hadamard import named_signs
from vsa.kernels.hadamard.butterfly import FIRST_STAGES, STAGES, first_pass, strided_pass
from vsa.kernels.hadamard.matrices import paley_orders
from vsa.kernels.hadamard.paley import apply_matrices, matrix_codes, room_for
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.compiler import VECTOR_BYTES, In, Out, T, helper, kernel
from vsa.runtime.cpu.halves import HAS_FLOAT16, narrow, widen
from vsa.runtime.cpu.layout import aligned_scratch, flat, row_at
from vsa.runtime.threads import get_num_threads, run_ranges

# A chunk and its source fit in L1 together.
_CHUNK_BYTES = 8192
# Above this size a few long transforms are split between threads too.
_SPLIT_BYTES = 2 << 20
_NO_SIGNS = np.empty(0, np.float32)


@helper
def _stages(stride: int, span: int, most: int) -> int:
    """How many doublings take `stride` to `span`, up to `most`."""
    count = 0
    while count < most and stride << count < span:
        count += 1
    return count


@helper
def butterflies(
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
    butterflies(source, start, target[start:stop], stop - start, n, inner, scale)


@kernel
def _last_pass(first: int, last: int, data: Out[T], stride: int) -> None:
    """Apply the last stages to a range of columns, counted in sixteens to keep alignment."""
    start, stop = 16 * first, min(16 * last, stride)
    for base in range(0, data.size, stride << STAGES):
        strided_pass(data, base + start, stop - start, stride, STAGES)


@helper
def _transform_row(
    x: HostArray,
    row: HostArray,
    scale: float,
    transposed: bool,
    signs: HostArray,
    orders: HostArray,
    codes: HostArray,
    scratch: HostArray,
) -> None:
    """Any length, with any signs. `x` may be `row`."""
    n = power = row.size
    for order in orders:
        power //= order
    if signs.size and not transposed:
        for i in range(n):
            row[i] = x[i] * signs[i]
        x = row
    butterflies(x, 0, row, n, power, 1, row.dtype.type(scale))
    if orders.size:
        apply_matrices(row, power, orders, codes, scratch)
    if signs.size and transposed:
        for i in range(n):
            row[i] *= signs[i]


@kernel
def _transform_rows(
    first: int,
    last: int,
    x: In[T],
    out: Out[T],
    n: int,
    scale: float,
    transposed: bool,
    signs: In[np.float32],
    orders: In[np.int64],
    codes: In[np.uint16],
) -> None:
    scratch = aligned_scratch(room_for(orders, out), out)
    for row in range(first, last):
        source, target = row_at(x, row, n), row_at(out, row, n)
        _transform_row(source, target, scale, transposed, signs, orders, codes, scratch)


@kernel
def _transform_half_rows(
    first: int,
    last: int,
    x: In[np.uint16],
    out: Out[np.uint16],
    n: int,
    scale: float,
    transposed: bool,
    signs: In[np.float32],
    orders: In[np.int64],
    codes: In[np.uint16],
    is_bfloat16: bool,
) -> None:
    wide, scratch = aligned_scratch(n, signs), aligned_scratch(room_for(orders, signs), signs)
    for row in range(first, last):
        widen(row_at(x, row, n), wide, is_bfloat16)
        _transform_row(wide, wide, scale, transposed, signs, orders, codes, scratch)
        narrow(wide, row_at(out, row, n), is_bfloat16)


def transform(
    x: HostArray,
    exponent: float = 0.0,
    transposed: bool = False,
    signs: str = "",
    out: HostArray | None = None,
) -> HostArray | None:
    """`out` is contiguous, and may be `x`."""
    shape, dtype, n = x.shape, x.dtype, x.shape[-1]
    scale = n**-exponent if exponent else 1.0
    if signs or n & (n - 1) or dtype.itemsize < 4:
        return _any_rows(x, scale, transposed, signs, out)
    if out is None and x.nbytes <= _CHUNK_BYTES:  # Every step of Python shows at this size.
        out = np.empty(shape, dtype)
        _transform_spans[dtype](0, x.size // n, x.ravel(), out.ravel(), n, 1, scale)
        return out
    if x.flags.c_contiguous:
        return _by_spans(
            x.ravel(), aligned_empty(shape, dtype) if out is None else out, n, 1, scale
        )
    for axis in range(x.ndim - 1 if out is None else 0):
        # A view with some other axis moved to the end is transformed along that axis.
        if (original := np.moveaxis(x, -1, axis)).flags.c_contiguous:
            out, inner = aligned_empty(original.shape, dtype), prod(original.shape[axis + 1 :])
            return np.moveaxis(_by_spans(original.ravel(), out, n, inner, scale), axis, -1)
    copy = flat(x)
    return _by_spans(copy, copy.reshape(shape) if out is None else out, n, 1, scale)


def transform_into(
    x: HostArray, out: HostArray, exponent: float, transposed: bool
) -> HostArray | None:
    if not out.flags.carray or out.shape != x.shape:
        return None
    if np.may_share_memory(x, out) and not (
        x.flags.c_contiguous and x.ctypes.data == out.ctypes.data
    ):
        return None
    return transform(x, exponent, transposed, out=out)


def _by_spans(source: HostArray, out: HostArray, n: int, inner: int, scale: float) -> HostArray:
    """Transform `source`, seen as (-1, n, inner), along n."""
    target, spans, nbytes = out.ravel(), out.size // (n * inner), out.nbytes
    transform_spans = _transform_spans[out.dtype]
    if nbytes < _SPLIT_BYTES:
        transform_spans(0, spans, source, target, n, inner, scale)
    elif spans >= 2 * get_num_threads() or n < 1 << STAGES:
        run_ranges(transform_spans, spans, nbytes, source, target, n, inner, scale)
    else:
        n >>= STAGES
        run_ranges(transform_spans, spans << STAGES, nbytes, source, target, n, inner, scale)
        run_ranges(_last_pass[out.dtype], ceil_div(n * inner, 16), nbytes, target, n * inner)
    return out


def _any_rows(
    x: HostArray, scale: float, transposed: bool, signs: str, out: HostArray | None
) -> HostArray | None:
    if x.dtype == np.float16 and not HAS_FLOAT16:
        return None
    n, is_half = x.shape[-1], x.itemsize < 4
    orders = paley_orders(n)
    out = aligned_empty(x.shape, x.dtype) if out is None else out
    source, target = flat(x), out.ravel()
    settings = n, scale, transposed, named_signs(signs, n) if signs else _NO_SIGNS
    tables = matrix_codes(orders, transposed)
    work = x.size // n, x.size * max(x.itemsize, 4) * (1 + sum(orders) // 12)
    if is_half:
        bits = source.view(np.uint16), target.view(np.uint16)
        run_ranges(_transform_half_rows[()], *work, *bits, *settings, *tables, x.dtype.kind == "V")
    else:
        run_ranges(_transform_rows[x.dtype], *work, source, target, *settings, *tables)
    return out
