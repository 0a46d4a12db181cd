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
from vsa.runtime.cpu.layout import aligned_scratch, flat
from vsa.runtime.threads import MIN_SHARED_BYTES, get_num_threads, run_ranges

# A chunk and its source fit in L1 together.
_CHUNK_BYTES = 8192
# Short rows go through all of their steps together, about this many elements at a time.
_ROWS_ELEMENTS = 4096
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
def _times_signs(x: HostArray, signs: HostArray, out: HostArray) -> None:
    for start in range(0, out.size, signs.size):
        for i in range(np.uintp(signs.size)):
            out[np.uintp(start) + i] = x[np.uintp(start) + i] * signs[i]


@helper
def _transform_chunk(
    x: HostArray,
    out: HostArray,
    n: int,
    scale: float,
    transposed: bool,
    signs: HostArray,
    orders: HostArray,
    codes: HostArray,
    scratch: HostArray,
) -> None:
    """A few rows of any length, with any signs. `x` may be `out`."""
    power = n
    for order in orders:
        power //= order
    if signs.size and not transposed:
        _times_signs(x, signs, out)
        x = out
    butterflies(x, 0, out, out.size, power, 1, out.dtype.type(scale))
    if orders.size:
        apply_matrices(out, power, orders, codes, scratch)
    if signs.size and transposed:
        _times_signs(out, signs, out)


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
    scratch, step = aligned_scratch(room_for(orders, out), out), max(1, _ROWS_ELEMENTS // n) * n
    for start in range(first * n, last * n, step):
        target = out[start : min(start + step, last * n)]
        _transform_chunk(x[start:], target, n, scale, transposed, signs, orders, codes, scratch)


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
    scratch, step = aligned_scratch(room_for(orders, signs), signs), max(1, _ROWS_ELEMENTS // n) * n
    room = aligned_scratch(step, signs)
    for start in range(first * n, last * n, step):
        wide = room[: last * n - start]
        widen(x[start:], wide, is_bfloat16)
        _transform_chunk(wide, wide, n, scale, transposed, signs, orders, codes, scratch)
        narrow(wide, out[start:], is_bfloat16)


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
    target, spans, nbytes = out.ravel(), out.size // (n * inner), 2 * out.nbytes
    transform_spans = _transform_spans[out.dtype]
    if nbytes < MIN_SHARED_BYTES:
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
    work = x.size // n, x.size * max(x.itemsize, 4) * (2 + sum(orders) // 6)
    if is_half:
        bits = source.view(np.uint16), target.view(np.uint16)
        run_ranges(_transform_half_rows[()], *work, *bits, *settings, *tables, x.dtype.kind == "V")
    else:
        run_ranges(_transform_rows[x.dtype], *work, source, target, *settings, *tables)
    return out
