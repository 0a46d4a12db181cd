"""Lengths and cosines, each with one trip to memory."""

import triton
import triton.language as tl

from vsa.backends import Array
from vsa.runtime.cuda.rows import exact_scales, nonzero_or_one, on_rows, total


@triton.jit
def scaled(x: tl.tensor) -> tl.tuple:
    """Vectors at a safe scale, and their lengths there."""
    x *= exact_scales(x)
    return x, tl.sqrt_rn(total(x * x))


@triton.jit
def _length(x: tl.tensor) -> tl.tensor:
    return tl.div_rn(scaled(x)[1], exact_scales(x))


@triton.jit
def _rescale(x: tl.tensor, to: tl.tensor) -> tl.tensor:
    x, lengths = scaled(x)
    return x * tl.div_rn(to, nonzero_or_one(lengths))


@triton.jit
def _cosine(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    x, x_lengths = scaled(x)
    y, y_lengths = scaled(y)
    return tl.div_rn(total(x * y), nonzero_or_one(x_lengths * y_lengths))


@on_rows
@triton.jit
def _across(v: tl.tensor, x: tl.tensor, factors: tl.tensor) -> tl.tensor:
    unit = _rescale(x, 1.0)
    return (v - total(v * unit) * unit) * factors


length, cosine = on_rows(_length, reduces=True), on_rows(_cosine, reduces=True)
_rescaled = on_rows(_rescale)


def rescale(x: Array, to: float) -> Array | None:
    return _rescaled(x, to=float(to)) if isinstance(to, (int, float)) else None


def across(v: Array, x: Array, factors: Array) -> Array | None:
    return _across(v, x, factors[..., None])
