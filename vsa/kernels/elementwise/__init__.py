"""Elementwise products, with threads where the library has none, and no temporaries."""

import numpy as np

from vsa.arrays import conjugate, is_complex
from vsa.backends import Array, backend_of
from vsa.backends.base import aligned_empty
from vsa.runtime.dispatch import cpu_kernels
from vsa.runtime.threads import run_ranges

#: Smaller operands are in cache, where one thread is as fast.
THREADED_BYTES = 9 << 20
# From here, the conjugate as a temporary costs more than calling a kernel.
_FUSED_BYTES = 1 << 16


def multiply(x: Array, y: Array) -> Array:
    """`x * y`, for operands of one dtype."""
    if not (type(x) is type(y) is np.ndarray and max(x.nbytes, y.nbytes) >= THREADED_BYTES):
        return x * y
    if not (x.flags.c_contiguous and y.flags.c_contiguous):
        return x * y  # NumPy follows the operands' own order in memory.
    x, y = np.broadcast_arrays(x, y)
    out = aligned_empty(x.shape, x.dtype)

    def multiply_part(start: int, stop: int) -> None:
        np.multiply(x[start:stop], y[start:stop], out=out[start:stop])

    run_ranges(multiply_part, len(out), out.nbytes)
    return out


def times_conjugate(x: Array, y: Array) -> Array:
    if not is_complex(y):
        return multiply(x, y)
    backend = backend_of(x)
    views = backend.host_views(x, y)
    if views and views[1].nbytes >= _FUSED_BYTES and (cpu := cpu_kernels("kernels.similarity.cpu")):
        return backend.from_host(cpu.times_conjugate(*views), x)
    return multiply(x, conjugate(y))
