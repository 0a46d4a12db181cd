"""Memory for kernels' results."""

import ctypes
from typing import Any

import numpy as np

from vsa.backends import Array, HostArray, backend_of


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> HostArray:
    """An uninitialised array that starts on a cache line, as SIMD stores and JAX want."""
    size = dtype.itemsize
    for extent in shape:
        size *= extent
    if size < 16384:  # Finding the address would cost more than the alignment saves.
        return np.empty(shape, dtype)
    raw = np.empty(size + 64, np.uint8)
    return np.ndarray(
        shape, dtype, raw, -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % 64
    )


def with_room(buffer: Array, used: int, needed: int) -> Array:
    """`buffer` if it has `needed` rows, or else a longer one that starts with its `used` rows.

    It grows by half at least, so that a run of additions is linear in time.
    """
    if needed <= buffer.shape[0]:
        return buffer
    backend, shape = backend_of(buffer), (max(needed, used * 3 // 2), *buffer.shape[1:])
    if backend.is_host:
        longer: Array = aligned_empty(shape, buffer.dtype)
    else:
        longer = backend.xp.empty(shape, dtype=buffer.dtype, device=backend.device_of(buffer))
    longer[:used, ...] = buffer[:used, ...]
    return longer
