"""Dyadic convolution, with its three transforms in registers."""

import triton
import triton.language as tl

from vsa.backends import Array
from vsa.kernels.hadamard.cuda import butterflies
from vsa.runtime.cuda.rows import MAX_ELEMENTS, on_rows


@triton.jit
def _convolution(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    return butterflies(butterflies(x) * butterflies(y)) * (1.0 / x.shape[1])


_convolve = on_rows(_convolution, longest=MAX_ELEMENTS // 2)


def convolve(x: Array, y: Array) -> Array | None:
    return None if (n := x.shape[-1]) & (n - 1) else _convolve(x, y)
