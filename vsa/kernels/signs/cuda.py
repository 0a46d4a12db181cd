"""The majority sign, with one trip to memory."""

import triton
import triton.language as tl

from vsa.arrays import constant
from vsa.backends import Array
from vsa.kernels.signs import tie_signs
from vsa.runtime.cuda.rows import on_rows


@triton.jit
def _larger(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.maximum(a, b)


@on_rows
@triton.jit
def _signs(x: tl.tensor, ties: tl.tensor) -> tl.tensor:
    is_signed = (x < 0) | (x > 0)
    marks = tl.where(is_signed, 2 * tl.arange(0, x.shape[1])[None, :] + 2 + (x < 0), 0)
    latest = tl.associative_scan(marks, 1, _larger)
    signs = 1 - 2 * (tl.where(latest == 0, tl.max(marks, 1, keep_dims=True), latest) & 1)
    return tl.where(x != x, x, signs * tl.where(is_signed, 1.0, ties))


def majority(x: Array, dim: int) -> Array | None:
    return _signs(x, constant(tie_signs, dim, like=x))
