"""Complex numbers of magnitude one, in single precision, each written in one pass."""

from math import factorial, pi, sqrt

import numpy as np

from vsa.backends import HostArray
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.compiler import In, Out, helper, kernel
from vsa.runtime.cpu.layout import row_at
from vsa.runtime.threads import run_ranges

# libm's cosine does not vectorise. This series for sin(2πt) is exact to 1e-7 for |t| ≤ ¼.
_SINE = tuple(np.float32((-1) ** (k // 2) * (2 * pi) ** k / factorial(k)) for k in range(11, 0, -2))
_QUARTER = np.float32(0.25)


@helper
def cosine(turns: np.float32) -> np.float32:
    t = _QUARTER - np.abs(turns - np.rint(turns))
    total = np.float32(0)
    for coefficient in _SINE:
        total = total * (t * t) + coefficient
    return np.float32(total * t)


@helper
def sine(turns: np.float32) -> np.float32:
    return cosine(turns - _QUARTER)


@kernel
def _phasor_rows(
    first: int,
    last: int,
    rows: In[np.float64],
    rates: In[np.float64],
    out: Out[np.float32],
    n: int,
    dim: int,
) -> None:
    turns = np.empty(dim)
    for row in range(first, last):
        turns[:] = 0
        for feature in range(n):
            value, rate = rows[row * n + feature], row_at(rates, feature, dim)
            for i in range(dim):
                turns[i] += value * rate[i]
        parts = row_at(out, row, 2 * dim)
        for i in range(dim):
            rest = np.float32(turns[i] - np.rint(turns[i]))
            parts[2 * i], parts[2 * i + 1] = cosine(rest), sine(rest)


def phasors(rows: HostArray, rates: HostArray, real: str) -> HostArray | None:
    if real != "float32" or rows.ndim + rates.ndim > 4:
        return None
    out = aligned_empty((len(rows), rates.shape[1]), np.dtype(np.complex64))
    arguments = rows.ravel(), rates.ravel(), out.ravel().view(np.float32), *rates.shape
    run_ranges(_phasor_rows[()], len(rows), 2 * len(rows) * rates.nbytes, *arguments)
    return out


@kernel
def _divide_by_magnitudes(
    first: int, last: int, source: In[np.float32], target: Out[np.float32]
) -> None:
    x, out = source[2 * first : 2 * last], target[2 * first : 2 * last]
    for i in range(last - first):
        # In float64 the squares neither overflow nor vanish.
        real, imaginary = np.float64(x[2 * i]), np.float64(x[2 * i + 1])
        power = real * real + imaginary * imaginary
        factor = 1 / sqrt(power + (power == 0))
        out[2 * i], out[2 * i + 1] = real * factor + (power == 0), imaginary * factor


def unit_magnitude(x: HostArray) -> HostArray:
    out = aligned_empty(x.shape, x.dtype)
    parts = (array.ravel().view(np.float32) for array in (x, out))
    run_ranges(_divide_by_magnitudes[()], x.size, 4 * x.nbytes, *parts)
    return out
