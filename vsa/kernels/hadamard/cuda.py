"""The Hadamard transform in registers."""

import triton
import triton.language as tl

from vsa.arrays import constant
from vsa.backends import Array
from vsa.kernels.hadamard import named_signs
from vsa.runtime.cuda.rows import on_rows


@triton.jit
def butterflies(x: tl.tensor) -> tl.tensor:
    # Each stage pairs neighbours and rotates the index by a bit, so all stages are alike. The
    # rotation only renames registers, until Triton has to exchange some through shared memory.
    for stage in tl.static_range(15):
        if 1 << stage < x.shape[1]:
            even, odd = tl.split(tl.reshape(x, [x.shape[0], x.shape[1] // 2, 2]))
            x = tl.reshape(tl.permute(tl.join(even + odd, even - odd), 0, 2, 1), x.shape)
    return x


@on_rows
@triton.jit
def _plain(x: tl.tensor, scale: tl.tensor) -> tl.tensor:
    return butterflies(x) * scale


@on_rows
@triton.jit
def _signs_first(x: tl.tensor, signs: tl.tensor, scale: tl.tensor) -> tl.tensor:
    return butterflies(x * signs) * scale


@on_rows
@triton.jit
def _signs_last(x: tl.tensor, signs: tl.tensor, scale: tl.tensor) -> tl.tensor:
    return butterflies(x) * scale * signs


def transform(
    x: Array, exponent: float = 0.0, transposed: bool = False, signs: str = ""
) -> Array | None:
    if (n := x.shape[-1]) & (n - 1):
        return None
    scale = float(n) ** -exponent
    if not signs:
        return _plain(x, scale=scale)
    kernel = _signs_last if transposed else _signs_first
    return kernel(x, constant(named_signs, signs, n, like=x, dtype=x.dtype), scale=scale)
