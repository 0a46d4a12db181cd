"""Memory for kernels' results."""

import ctypes
import weakref
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np

from vsa.backends import Array, HostArray, backend_of

# malloc gives blocks of this size back to the system, and fresh pages cost more than filling them.
_RECYCLED_BYTES = range(4 << 20, 80 << 20)

_freed: deque[HostArray] = deque(maxlen=3)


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
    for _ in range(len(_freed)):
        with suppress(IndexError):  # Another thread took the last one.
            if size <= (block := _freed.pop()).size <= size * 5 // 4:
                return _leased(block)
            _freed.appendleft(block)
    return _leased(np.empty(size, np.uint8))


def _leased(block: HostArray) -> HostArray:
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
