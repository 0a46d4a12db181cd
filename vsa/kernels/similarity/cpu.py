"""Guarded division, the product with a conjugate and the cosine, each with one trip to memory."""

from functools import partial
from math import sqrt

import numpy as np

from vsa.arrays import SAFE_LENGTH
from vsa.backends import HostArray
from vsa.backends.base import aligned_empty
from vsa.kernels.similarity import GUARD
from vsa.runtime.blocks import Pipeline, blockwise
from vsa.runtime.cpu.broadcast import plan_rows, row_at, rows_of
from vsa.runtime.cpu.compiler import In, Out, T, helper, kernel
from vsa.runtime.cpu.layout import flat
from vsa.runtime.threads import run_ranges

_LEAST_PEAK = 1e-300


@kernel
def _divide_rows(
    first: int, last: int, z: In[T], keys: In[T], plan: In[np.int64], out: Out[T], dim: int
) -> None:
    real = out.dtype.type
    held, floor = -1, real(0)
    for row in range(first, last):
        z_row, key_row = rows_of(plan, row)
        values, key = row_at(z, z_row, dim), row_at(keys, key_row, dim)
        if key_row != held:
            power = real(0)
            for i in range(dim):
                power += key[i] * key[i]
            held, floor = key_row, real(power * GUARD / dim)
            if floor == 0:
                floor = real(1)
        result = row_at(out, row, dim)
        for i in range(dim):
            square = key[i] * key[i]
            result[i] = values[i] * (key[i] / (square if square > floor else floor))


@kernel
def _conjugate_rows(
    first: int, last: int, z: In[T], keys: In[T], plan: In[np.int64], out: Out[T], dim: int
) -> None:
    for row in range(first, last):
        z_row, key_row = rows_of(plan, row)
        values, key = row_at(z, z_row, dim), row_at(keys, key_row, dim)
        result = row_at(out, row, dim)
        for i in range(dim):
            result[i] = values[i] * key[i].conjugate()


def guarded_divide(z: HostArray, key: HostArray) -> HostArray:
    if z.flags.c_contiguous and key.flags.c_contiguous:
        return _by_rows(_divide_rows, z, key)
    # Whole copies would cost more, in fresh pages, than the division.
    result: HostArray = blockwise(Pipeline(partial(_by_rows, _divide_rows)), z, key)
    return result


def times_conjugate(z: HostArray, key: HostArray) -> HostArray:
    return _by_rows(_conjugate_rows, z, key)


def _by_rows(combine: kernel, z: HostArray, key: HostArray) -> HostArray:
    dim = z.shape[-1]
    batch, rows, plan = plan_rows(z.shape[:-1], key.shape[:-1])
    out = aligned_empty((*batch, dim), z.dtype)
    arguments = flat(z), flat(key), plan, out.ravel(), dim
    run_ranges(combine[z.dtype], rows, 2 * out.nbytes, *arguments)
    return out


@helper
def _scaled_cosine(x: HostArray, y: HostArray) -> float:
    """For vectors whose squares do not fit their dtype."""
    x_peak = y_peak = _LEAST_PEAK
    for i in range(x.size):
        x_peak, y_peak = max(x_peak, abs(x[i])), max(y_peak, abs(y[i]))
    dot = x_power = y_power = 0.0
    for i in range(x.size):
        a, b = x[i] / x_peak, y[i] / y_peak
        dot, x_power, y_power = dot + a * b, x_power + a * a, y_power + b * b
    return dot / sqrt(x_power * y_power) if dot else 0.0


@kernel
def _cosine_rows(
    first: int, last: int, xs: In[T], ys: In[T], plan: In[np.int64], out: Out[T], dim: int
) -> None:
    for row in range(first, last):
        x_row, y_row = rows_of(plan, row)
        x, y = row_at(xs, x_row, dim), row_at(ys, y_row, dim)
        dot = x_power = y_power = out.dtype.type(0)
        for i in range(dim):
            dot += x[i] * y[i]
            x_power += x[i] * x[i]
            y_power += y[i] * y[i]
        lengths = sqrt(np.float64(x_power)) * sqrt(np.float64(y_power))
        is_safe = min(x_power, y_power) > SAFE_LENGTH**2 and lengths < np.inf
        out[row] = dot / lengths if is_safe else _scaled_cosine(x, y)


def paired_cosine(x: HostArray, y: HostArray) -> HostArray:
    dim = x.shape[-1]
    batch, rows, plan = plan_rows(x.shape[:-1], y.shape[:-1])
    out = np.empty(batch, x.dtype)
    arguments = flat(x), flat(y), plan, out.ravel(), dim
    run_ranges(_cosine_rows[x.dtype], rows, rows * dim * x.itemsize, *arguments)
    return out
