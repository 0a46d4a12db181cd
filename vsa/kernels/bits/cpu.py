"""NumPy's own routines for bits."""

import numpy as np

from vsa.backends import HostArray


def pack_bits(bits: HostArray) -> HostArray:
    return np.packbits(bits, axis=-1, bitorder="little")


def count_bits(octets: HostArray) -> HostArray:
    return np.asarray(np.bitwise_count(octets).sum(axis=-1, dtype=np.int32))
