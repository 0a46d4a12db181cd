"""Complex numbers of magnitude one."""

from math import pi

import numpy as np

from vsa.arrays import constant, nonzero_or_one
from vsa.backends import Array, ArrayT, HostArray, backend_of, namespace
from vsa.runtime.primitive import primitive


def unit_magnitude(x: ArrayT) -> ArrayT:
    """Each element divided by its magnitude. Zeros become 1.

    Parameters
    ----------
    x : complex array of any shape

    Returns
    -------
    array of the shape and dtype of `x`

    Examples
    --------
    >>> vsa.kernels.unit_magnitude(np.array([2j, 0])).tolist()
    [1j, (1+0j)]
    """
    result: ArrayT = _unit_magnitude(x)
    return result


@primitive("()->()", cpu="unit_magnitude", dtypes=["complex64"])
def _unit_magnitude(x: Array) -> Array:
    x = nonzero_or_one(x)
    return x * (1 / namespace(x).abs(x))  # Complex division would square the magnitude.


def phasors(rows: Array, rates: HostArray, real: str) -> Array:
    """exp(2πi·rows @ rates), with parts of the dtype `real`: (m, n) and (n, d) to (m, d).

    Large values, such as times, keep their own precision until whole turns are dropped.
    """
    backend = backend_of(rows)
    wide = "float64" if backend.is_host or backend.dtype_name(rows) == "float64" else real
    rates = constant(np.asarray, rates, like=rows, dtype=backend.dtype(wide))
    return _phasors(backend.astype(rows, wide), rates, real=real)


@primitive("(m,n),(n,d)->(m,d)", cpu="phasors", dtypes=["float64"])
def _phasors(rows: Array, rates: Array, *, real: str) -> Array:
    backend = backend_of(rows)
    xp, turns = backend.xp, backend.matmul(rows, rates)
    angles = backend.astype(turns - xp.round(turns), real) * (2 * pi)
    return xp.cos(angles) + 1j * xp.sin(angles)
