"""Philox4x32-10 (Salmon et al. 2011), a generator that computes any word from its position."""

from typing import Any

import numpy as np

_LOW = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)
_MULTIPLIERS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
_KEY_STEPS = np.uint64(0x9E3779B9), np.uint64(0xBB67AE85)


def philox(block: Any, draw: Any, item: Any, key: Any) -> tuple[Any, Any, Any, Any]:
    """Four 32-bit words for the counter (block, draw, item's low half, item's high half).

    Everything is uint64: NumPy arrays for the portable definition, scalars under Numba.
    """
    a, b, c, d = block & _LOW, draw & _LOW, item & _LOW, item >> _HALF
    key_low, key_high = key & _LOW, key >> _HALF
    for _ in range(10):
        first, second = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
        a, c = ((second >> _HALF) ^ b ^ key_low) & _LOW, ((first >> _HALF) ^ d ^ key_high) & _LOW
        b, d = second & _LOW, first & _LOW
        key_low, key_high = key_low + _KEY_STEPS[0], key_high + _KEY_STEPS[1]
    return a, b, c, d
