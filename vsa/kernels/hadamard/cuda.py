"""The Hadamard transform and binding, with each row read and written once."""

from math import prod
from typing import Any

import triton
import triton.language as tl
from triton.runtime.errors import OutOfResources

from vsa.arrays import broadcast_shape, ceil_div
from vsa.backends import Array, backend_of

DTYPES = ("float32", "float16", "bfloat16")
#: The most elements that one program's registers hold.
MAX_ELEMENTS = 1 << 15

_WARP_ELEMENTS, _MAX_WARPS = 1024, 16


@triton.jit
def _butterflies(x: tl.tensor, ROWS: tl.constexpr, BITS: tl.constexpr) -> tl.tensor:
    # Each stage pairs neighbours and rotates the index by a bit, so all stages are alike. The
    # rotation only renames registers, until Triton has to exchange some through shared memory.
    for _ in tl.static_range(BITS):
        even, odd = tl.split(tl.reshape(x, [ROWS, 1 << (BITS - 1), 2]))
        x = tl.reshape(tl.permute(tl.join(even + odd, even - odd), 0, 2, 1), [ROWS, 1 << BITS])
    return x


@triton.jit
def _rows(ROWS: tl.constexpr) -> tl.tensor:
    return tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]


@triton.jit
def _at(start: tl.tensor, rows: tl.tensor, BITS: tl.constexpr) -> tl.tensor:
    return start + (rows << BITS) + tl.arange(0, 1 << BITS)[None, :]


@triton.jit
def transform_rows(
    x: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    scale: tl.tensor,
    ROWS: tl.constexpr,
    BITS: tl.constexpr,
) -> None:
    rows = _rows(ROWS)
    values = tl.load(_at(x, rows, BITS), rows < count, 0.0).to(tl.float32)
    tl.store(_at(out, rows, BITS), _butterflies(values, ROWS, BITS) * scale, rows < count)


@triton.jit
def convolve_rows(
    x: tl.tensor,
    y: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    x_count: tl.tensor,
    y_count: tl.tensor,
    ROWS: tl.constexpr,
    BITS: tl.constexpr,
) -> None:
    rows = _rows(ROWS)
    first = _butterflies(tl.load(_at(x, rows % x_count, BITS)).to(tl.float32), ROWS, BITS)
    second = _butterflies(tl.load(_at(y, rows % y_count, BITS)).to(tl.float32), ROWS, BITS)
    result = _butterflies(first * second, ROWS, BITS) * (1.0 / (1 << BITS))
    tl.store(_at(out, rows, BITS), result, rows < count)


def settings(n: int) -> dict[str, int]:
    """How rows of length n are shared out among programs and warps."""
    return {
        "ROWS": max(1, _WARP_ELEMENTS // n),
        "BITS": n.bit_length() - 1,
        "num_warps": min(max(1, n // _WARP_ELEMENTS), _MAX_WARPS),
        "enable_fp_fusion": False,
    }


def transform(
    x: Array, exponent: float = 0.0, transposed: bool = False, signs: str = ""
) -> Array | None:
    if signs or not _fits(x, MAX_ELEMENTS):
        return None
    return _launch(transform_rows, (x,), x.shape, x.shape[-1] ** -exponent)


def convolve(x: Array, y: Array) -> Array | None:
    shape = broadcast_shape(x.shape, y.shape)
    # An operand's rows are reused in turn, which is broadcasting over leading axes only.
    takes = all(_fits(v, MAX_ELEMENTS // 2) and _is_tail(v.shape, shape) for v in (x, y))
    if not (takes and 0 not in shape):
        return None
    return _launch(convolve_rows, (x, y), shape, prod(x.shape[:-1]), prod(y.shape[:-1]))


def _fits(x: Array, longest: int) -> bool:
    n = x.shape[-1]
    is_taken = backend_of(x).dtype_names.get(x.dtype) in DTYPES
    return bool(is_taken and prod(x.shape) and 1 < n <= longest and n.bit_count() == 1)


def _is_tail(part: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    first = next(axis for axis, extent in enumerate(part) if extent != 1) - len(part)
    return tuple(part[first:]) == shape[first:]


def _launch(kernel: Any, inputs: tuple[Array, ...], shape: tuple[int, ...], *more: float) -> Array:
    like, backend = inputs[0], backend_of(inputs[0])
    out = backend.xp.empty(tuple(shape), dtype=like.dtype, device=backend.device_of(like))
    count, options = prod(shape[:-1]), settings(shape[-1])
    with backend.as_tensors(*inputs, out) as tensors:
        grid = (ceil_div(count, options["ROWS"]),)
        try:
            kernel[grid](*(tensor.contiguous() for tensor in tensors), count, *more, **options)
        except OutOfResources:  # This GPU has too little shared memory for so long a row.
            return None
    return out
