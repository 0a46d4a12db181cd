"""Kernels that hold whole vectors in registers, so that each is read and written once."""

from functools import reduce
from math import prod
from typing import Any

import triton
import triton.language as tl

from vsa.arrays import broadcast_shape, ceil_div
from vsa.backends import Array, backend_of
from vsa.runtime.cuda.launching import Function, Launch, planned, walk

#: The most elements of all operands that one program's registers hold.
MAX_ELEMENTS = 1 << 15

_DTYPES = ("float32", "float16", "bfloat16", "int8", "int32")
_WARP_ELEMENTS, _MAX_WARPS = 1024, 16


def on_rows(function: Any, *, reduces: bool = False, longest: int = MAX_ELEMENTS) -> Function:
    """A CUDA kernel, from a Triton function of float32 tiles and then of its options' values.

    A tile's rows are vectors, padded with zeros to a power of two. Operands broadcast, and the
    result has the first one's dtype. If the function `reduces`, it gives one column.
    """

    @planned
    def plan(*operands: Array, **numbers: float) -> Launch | None:
        dtypes = [backend_of(x).dtype_names.get(x.dtype, "") for x in operands]
        *rows, n = reduce(broadcast_shape, [tuple(x.shape) for x in operands])
        batch = tuple(rows)
        walks = tuple(walk(x.shape[:-1], batch) for x in operands)
        if None in walks or not 0 < n <= longest or set(dtypes) - set(_DTYPES):
            return None
        width, lengths = triton.next_power_of_2(n), tuple(x.shape[-1] for x in operands)
        height, warps = tiling(width)
        result = batch if reduces else (*batch, n), dtypes[0]
        constants = function, (*lengths, 1 if reduces else n), height, width
        arguments = prod(batch), walks, tuple(numbers.values()), *constants
        fits = prod(batch) < 1 << 30
        return Launch(_rows, fits * ceil_div(prod(batch), height), warps, [result], arguments)

    return plan


def tiling(width: int) -> tuple[int, int]:
    """The rows and the warps of one program."""
    return max(1, _WARP_ELEMENTS // width), min(max(1, width // _WARP_ELEMENTS), _MAX_WARPS)


@triton.jit
def _rows(
    operands: tl.tuple,
    results: tl.tuple,
    count: tl.tensor,
    walks: tl.tuple,
    numbers: tl.tuple,
    FUNCTION: tl.constexpr,
    LENGTHS: tl.constexpr,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * HEIGHT + tl.arange(0, HEIGHT)[:, None]
    tiles = ()
    for i in tl.static_range(len(operands)):
        at, is_inside = _place(operands[i], rows // walks[i][0] % walks[i][1], LENGTHS[i], WIDTH)
        tiles += (tl.load(at, is_inside, 0).to(tl.float32),)  # type: ignore[assignment]
    at, is_inside = _place(results[0], rows, LENGTHS[len(operands)], WIDTH)
    tl.store(at, FUNCTION(*(tiles + numbers)), is_inside & (rows < count))


@triton.jit
def _place(start: tl.tensor, rows: tl.tensor, N: tl.constexpr, WIDTH: tl.constexpr) -> tl.tuple:
    """The addresses of a tile, and which of its columns exist."""
    columns = tl.arange(0, 1 if N == 1 else WIDTH)[None, :]
    return start + rows.to(tl.int64) * N + columns, columns < N


@triton.jit
def total(x: tl.tensor) -> tl.tensor:
    return tl.sum(x, 1, keep_dims=True)


@triton.jit
def nonzero_or_one(x: tl.tensor) -> tl.tensor:
    return tl.where(x == 0, 1.0, x)


@triton.jit
def exact_scales(x: tl.tensor) -> tl.tensor:
    """As `vsa.arrays.exact_scales`, from the bits of the exponent."""
    peaks = nonzero_or_one(tl.max(tl.abs(x), 1, keep_dims=True))
    exponents = tl.minimum(tl.maximum(peaks.to(tl.int32, bitcast=True) >> 23, 7), 247)
    return ((254 - exponents) << 23).to(tl.float32, bitcast=True)
