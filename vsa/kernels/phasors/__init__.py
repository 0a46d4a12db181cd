"""Complex numbers of magnitude one."""

from math import pi

import numpy as np

from vsa.arrays import constant, nonzero_or_one
from vsa.backends import Array, HostArray, backend_of
from vsa.runtime.dispatch import cpu_kernels


def unit_magnitude(x: Array) -> Array:
    """Each element divided by its magnitude. Zeros become 1."""
    backend = backend_of(x)
    views = backend.host_views(x)
    if views and views[0].dtype.char == "F" and (cpu := cpu_kernels("kernels.phasors.cpu")):
        return backend.from_host(cpu.unit_magnitude(views[0]), x)
    x = nonzero_or_one(x)
    return x / backend.xp.abs(x)


def phasors(rows: Array, rates: HostArray, real: str) -> Array:
    """exp(2πi·rows @ rates), with parts of the dtype `real`: (m, n) and (n, d) to (m, d).

    Large values, such as times, keep their own precision until whole turns are dropped.
    """
    backend = backend_of(rows)
    if (
        isinstance(rows, np.ndarray)
        and real == "float32"
        and (cpu := cpu_kernels("kernels.phasors.cpu"))
    ):
        return cpu.phasors(rows.astype(np.float64), rates)
    xp, wide = backend.xp, "float64" if backend.dtype_name(rows) == "float64" else real
    rates = constant(np.asarray, rates, like=rows, dtype=backend.dtype(wide))
    turns = backend.matmul(backend.astype(rows, wide), rates)
    angles = backend.astype(turns - xp.round(turns), real) * (2 * pi)
    return xp.cos(angles) + 1j * xp.sin(angles)
