"""Guarded division and its gradient, each with one trip to memory."""

import triton
import triton.language as tl

from vsa.backends import Array
from vsa.kernels.division import GUARD
from vsa.runtime.cuda.rows import MAX_ELEMENTS, exact_scales, nonzero_or_one, on_rows, total


@triton.jit
def _scaled(key: tl.tensor, share: tl.tensor) -> tl.tuple:
    """The key at a safe scale; that scale; its squares, raised to their floor; and that floor."""
    scales = exact_scales(key)
    key *= scales
    floor = nonzero_or_one(total(key * key) * share)
    return key, scales, tl.where(key * key > floor, key * key, floor), floor


@triton.jit
def _quotient(z: tl.tensor, key: tl.tensor, share: tl.tensor) -> tl.tensor:
    key, scales, power, _ = _scaled(key, share)
    return z * (tl.div_rn(key, power) * scales)


@triton.jit
def _slopes(g: tl.tensor, z: tl.tensor, key: tl.tensor, share: tl.tensor) -> tl.tensor:
    key, scales, power, floor = _scaled(key, share)
    is_guarded, slopes = key * key < floor, (g * scales) * (z * scales) / power
    shared = total(tl.where(is_guarded, slopes * key, 0.0))
    return tl.where(is_guarded, slopes, -slopes) - key * (2 * share * shared / floor)


_divide, _gradient = on_rows(_quotient), on_rows(_slopes, longest=MAX_ELEMENTS // 2)


def guarded_divide(z: Array, key: Array) -> Array | None:
    n = key.shape[-1]
    return _divide(z, key, share=GUARD / n) if z.shape[-1] == n else None


def key_gradient(g: Array, z: Array, key: Array) -> Array | None:
    n = key.shape[-1]
    return _gradient(g, z, key, share=GUARD / n) if g.shape[-1] == z.shape[-1] == n else None
