"""The primitives that models are written with.

Each has a portable definition on the Array API, which is its specification and runs under
tracing and autodiff. Where there is a tuned kernel, it takes over plain CPU arrays of any library.
"""

from vsa.arrays import clip, constant, irfft, matmul, rescale, rfft
from vsa.kernels.accumulate import multiply_accumulate
from vsa.kernels.fourier import circular_convolve, circular_correlate
from vsa.kernels.hadamard import dyadic_convolve, fwht, ifwht, nearest_powers_of_two
from vsa.kernels.phasors import unit_magnitude
from vsa.kernels.signs import majority
from vsa.kernels.similarity import cosine, guarded_divide

__all__ = [
    "circular_convolve",
    "circular_correlate",
    "clip",
    "constant",
    "cosine",
    "dyadic_convolve",
    "fwht",
    "guarded_divide",
    "ifwht",
    "irfft",
    "majority",
    "matmul",
    "multiply_accumulate",
    "nearest_powers_of_two",
    "rescale",
    "rfft",
    "unit_magnitude",
]
