"""Lengths and cosines, with one trip to memory.

Squares are summed in the vectors' own dtype, and again with a scale only if they did not fit.
"""

from math import frexp, ldexp, sqrt

import numpy as np

from vsa.arrays import SAFE_LENGTH
from vsa.backends import HostArray
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.compiler import In, Out, T, helper, kernel
from vsa.runtime.cpu.layout import flat, pair_up, row_at, starts
from vsa.runtime.threads import run_ranges


@helper
def exact_scale(x: HostArray) -> float:
    """The power of two that brings the largest element near 1."""
    peak = 0.0
    for i in range(x.size):
        peak = max(peak, abs(np.float64(x[i])))
    return ldexp(1.0, min(-frexp(peak)[1], 1000))


@helper
def fits(power: float) -> bool:
    return SAFE_LENGTH**2 < power < SAFE_LENGTH**-2


@helper
def length_of(x: HostArray, zero: T) -> float:
    """The length in float64. `zero` has the dtype to try first."""
    power = zero
    for i in range(x.size):
        power += (x[i] + zero) * (x[i] + zero)
    if fits(power):
        return sqrt(np.float64(power))
    scale, wide = exact_scale(x), 0.0
    for i in range(x.size):
        wide += (x[i] * scale) * (x[i] * scale)
    return sqrt(wide) / scale


@helper
def _inverse_length(x: HostArray) -> float:
    size = length_of(x, x.dtype.type(0))
    return 1 / size if size else 0.0


@helper
def _along(v: HostArray, x: HostArray, inverse_length: float) -> float:
    """The dot product of `v` with the direction of `x`, in float64."""
    dot = 0.0
    for i in range(x.size):
        dot += v[i] * (x[i] * inverse_length)
    return dot


@kernel
def _length_rows(first: int, last: int, x: In[T], out: Out[T], dim: int) -> None:
    for row in range(first, last):
        out[row] = length_of(row_at(x, row, dim), out.dtype.type(0))


def length(x: HostArray) -> HostArray:
    out = np.empty(x.shape[:-1], x.dtype)
    run_ranges(_length_rows[x.dtype], out.size, x.nbytes, flat(x), out.ravel(), x.shape[-1])
    return out


@kernel
def _rescale_rows(first: int, last: int, xs: In[T], out: Out[T], dim: int, to: float) -> None:
    for row in range(first, last):
        x, result = row_at(xs, row, dim), row_at(out, row, dim)
        size = length_of(x, out.dtype.type(0))
        divisor = size / to if size else 1.0
        if fits(divisor * divisor):
            narrow = out.dtype.type(divisor)
            for i in range(dim):
                result[i] = x[i] / narrow
        else:
            for i in range(dim):
                result[i] = x[i] / divisor


def rescale(x: HostArray, to: float) -> HostArray:
    out, dim = aligned_empty(x.shape, x.dtype), x.shape[-1]
    run_ranges(_rescale_rows[x.dtype], x.size // dim, 2 * x.nbytes, flat(x), out.ravel(), dim, to)
    return out


@kernel
def _cosine_rows(
    first: int, last: int, xs: In[T], ys: In[T], plan: In[np.int64], out: Out[T], dim: int
) -> None:
    for row in range(first, last):
        x_at, y_at = starts(plan, row)
        x, y = xs[x_at : x_at + dim], ys[y_at : y_at + dim]
        dot = x_power = y_power = out.dtype.type(0)
        for i in range(dim):
            dot += x[i] * y[i]
            x_power += x[i] * x[i]
            y_power += y[i] * y[i]
        if fits(x_power) and fits(y_power):
            out[row] = dot / sqrt(np.float64(x_power) * y_power)
        else:
            out[row] = _along(x, y, _inverse_length(y)) * _inverse_length(x)


def cosine(x: HostArray, y: HostArray) -> HostArray:
    batch, *operands = pair_up(x, y)
    out, dim = np.empty(batch, x.dtype), x.shape[-1]
    run_ranges(_cosine_rows[x.dtype], out.size, out.nbytes * dim, *operands, out.ravel(), dim)
    return out


@kernel
def _across_rows(
    first: int,
    last: int,
    vs: In[T],
    xs: In[T],
    plan: In[np.int64],
    factors: In[T],
    out: Out[T],
    dim: int,
) -> None:
    for row in range(first, last):
        v_at, x_at = starts(plan, row)
        v, x, result = vs[v_at : v_at + dim], xs[x_at : x_at + dim], row_at(out, row, dim)
        inverse = _inverse_length(x)
        share, factor = _along(v, x, inverse) * inverse, factors[row]
        for i in range(dim):
            result[i] = (v[i] - share * x[i]) * factor


def across(v: HostArray, x: HostArray, factors: HostArray) -> HostArray | None:
    batch, *operands = pair_up(v, x)
    if factors.shape != batch:
        return None
    out = aligned_empty((*batch, x.shape[-1]), x.dtype)
    arguments = *operands, factors.ravel(), out.ravel(), x.shape[-1]
    run_ranges(_across_rows[x.dtype], factors.size, 3 * out.nbytes, *arguments)
    return out
