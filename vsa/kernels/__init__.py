"""The primitives that models are written with.

Each has a folder with its portable definition on the Array API, which is its specification, its
gradient, and the tuned kernels that take over CPU arrays of any library.
"""

from vsa.arrays import clip, constant, irfft, rfft
from vsa.kernels.blocks import block_convolve, block_matmul
from vsa.kernels.division import guarded_divide
from vsa.kernels.dyadic import dyadic_convolve
from vsa.kernels.fourier import circular_convolve, circular_correlate
from vsa.kernels.hadamard import fwht, ifwht, nearest_powers_of_two
from vsa.kernels.matrices import matmul
from vsa.kernels.phasors import unit_magnitude
from vsa.kernels.products import multiply_accumulate
from vsa.kernels.signs import majority
from vsa.kernels.similarity import cosine, rescale

__all__ = [
    "block_convolve",
    "block_matmul",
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
