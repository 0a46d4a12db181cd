"""Circular convolution and correlation over the last axis."""

from functools import partial
from operator import mul

from vsa.arrays import irfft, rfft
from vsa.backends import Array
from vsa.kernels.elementwise import times_conjugate
from vsa.runtime.blocks import Pipeline, blockwise
from vsa.runtime.dispatch import tuned


@tuned("kernels.fourier.cpu")
def circular_convolve(x: Array, y: Array) -> Array:
    """`irfft(rfft(x) * rfft(y))`."""
    return blockwise(Pipeline(mul, rfft, partial(irfft, length=x.shape[-1])), x, y)


@tuned("kernels.fourier.cpu")
def circular_correlate(x: Array, y: Array) -> Array:
    """`irfft(rfft(x) * conj(rfft(y)))`."""
    return blockwise(Pipeline(times_conjugate, rfft, partial(irfft, length=x.shape[-1])), x, y)
