"""±1 vectors at one bit an element: 1 for −1, eight to a byte, the first in the lowest bit."""

import numpy as np

from vsa.arrays import ceil_div, constant, padded
from vsa.backends import Array, HostArray, backend_of, namespace
from vsa.runtime.primitive import primitive


def _bit_values() -> HostArray:
    return np.uint8(1) << np.arange(8, dtype=np.uint8)


@primitive("(_)->(_)", cpu="pack_bits", dtypes=["bool"])
def pack_bits(bits: Array) -> Array:
    """Booleans to bytes: (..., d) to (..., ⌈d/8⌉)."""
    backend = backend_of(bits)
    xp, (*batch, dim) = backend.xp, bits.shape
    eights = xp.reshape(padded(bits, dim + -dim % 8), (*batch, ceil_div(dim, 8), 8))
    values = xp.astype(eights, xp.uint8) * constant(_bit_values, like=bits)
    return xp.sum(values, axis=-1, dtype=xp.uint8)


def unpack_signs(octets: Array, dim: int) -> Array:
    """Bytes to ±1 as int8: (..., ⌈d/8⌉) to (..., d)."""
    xp, (*batch, width) = namespace(octets), octets.shape
    bits = (octets[..., None] & constant(_bit_values, like=octets)) != 0
    return 1 - 2 * xp.astype(xp.reshape(bits, (*batch, 8 * width))[..., :dim], xp.int8)


@primitive("(_)->()", cpu="count_bits", dtypes=["uint8"])
def count_bits(octets: Array) -> Array:
    """The number of ones along the last axis, as int32."""
    backend = backend_of(octets)
    twos = octets - ((octets >> 1) & 0x55)
    fours = (twos & 0x33) + ((twos >> 2) & 0x33)
    return backend.xp.sum((fours + (fours >> 4)) & 0x0F, axis=-1, dtype=backend.xp.int32)
