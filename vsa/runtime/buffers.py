"""Memory for kernels' results."""

import ctypes
import weakref
from collections import deque
from typing import Any

import numpy as np

from vsa.backends import Array, HostArray, backend_of

# malloc reuses smaller blocks itself. Larger ones it maps anew, which costs more than filling them.
_RECYCLED_BYTES = range(30 << 20, 128 << 20)

_freed: deque[HostArray] = deque(maxlen=2)


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> HostArray:
    """An uninitialised array that starts on a cache line, as SIMD stores and JAX want."""
    size = dtype.itemsize
    for extent in shape:
        size *= extent
    if size < 16384:  # Finding the address would cost more than the alignment saves.
        return np.empty(shape, dtype)
    raw = _recycled(size + 64) if size in _RECYCLED_BYTES else np.empty(size + 64, np.uint8)
    return np.ndarray(
        shape, dtype, raw, -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % 64
    )


def _recycled(size: int) -> HostArray:
    """Bytes that one of the last results to be freed has left, or else new ones."""
    try:
        block = _freed.pop()
    except IndexError:
        block = np.empty(size, np.uint8)
    if not size <= block.size <= size * 5 // 4:
        block = np.empty(size, np.uint8)
    lease = np.frombuffer(block.data, np.uint8)  # Every view of the result keeps this alive.
    weakref.finalize(lease, _freed.append, block).atexit = False
    return lease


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
