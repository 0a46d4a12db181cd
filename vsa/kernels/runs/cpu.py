"""N-grams of records, a strip of columns at a time, so that no step leaves the cache."""

from math import prod

import numpy as np

from vsa.arrays import ceil_div, padded
from vsa.backends import HostArray
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.compiler import In, Out, T, helper, kernel
from vsa.runtime.cpu.layout import aligned_scratch
from vsa.runtime.threads import run_ranges

_STRIP = 1024
# A task has one strip of so many windows.
_WINDOWS = 16
# Channels and factors are taken four at a time, filled up with zeros and ones.
_GROUP = 4


@helper
def _add_channels(
    step: HostArray, levels: HostArray, keys: HostArray, picks: HostArray, column: int, dim: int
) -> None:
    for first in range(0, picks.size, _GROUP):
        own, chosen = keys[first * dim + column :], picks[first:]
        a, b = levels[chosen[0] * dim + column :], levels[chosen[1] * dim + column :]
        c, d = levels[chosen[2] * dim + column :], levels[chosen[3] * dim + column :]
        p, q, r, s = own, own[dim:], own[2 * dim :], own[3 * dim :]
        if first:
            for i in range(step.size):
                step[i] += a[i] * p[i] + b[i] * q[i] + c[i] * r[i] + d[i] * s[i]
        else:
            for i in range(step.size):
                step[i] = a[i] * p[i] + b[i] * q[i] + c[i] * r[i] + d[i] * s[i]


@helper
def _factor(steps: HostArray, pitch: int, lead: int, time: int, age: int, n: int) -> HostArray:
    """The step of that age, shifted. After the n latest steps comes a row of ones."""
    return steps[(time - age) % n * pitch + lead - age if age < n else n * pitch :]


@kernel
def _sum_strips(
    first: int,
    last: int,
    levels: In[T],
    keys: In[T],
    indices: In[np.int32],
    out: Out[T],
    times: int,
    n: int,
    dim: int,
) -> None:
    count, channels = out.size // dim, keys.size // dim
    # A shift reaches back before its strip, by a whole number of cache lines.
    lead, batches = min((n + 14) // 16 * 16, dim), (count + _WINDOWS - 1) // _WINDOWS
    pitch = lead + _STRIP
    steps, partial = aligned_scratch((n + 1) * pitch, out), aligned_scratch(_STRIP, out)
    steps[n * pitch :] = 1
    for task in range(first, last):
        start, top = task // batches * _STRIP, task % batches * _WINDOWS
        width, wrapped = min(_STRIP, dim - start), 0 if start else lead
        for window in range(top, min(top + _WINDOWS, count)):
            total = out[window * dim + start : window * dim + start + width]
            total[:] = 0
            for time in range(times):
                picks = indices[(window * times + time) * channels :][:channels]
                step = steps[time % n * pitch :][: lead + width]
                _add_channels(step[wrapped:], levels, keys, picks, start - lead + wrapped, dim)
                if wrapped:
                    _add_channels(step[:wrapped], levels, keys, picks, dim - wrapped, dim)
                if time < n - 1:
                    continue
                a = _factor(steps, pitch, lead, time, 0, n)
                for age in range(1, max(n, 2), _GROUP - 1):
                    b = _factor(steps, pitch, lead, time, age, n)
                    c = _factor(steps, pitch, lead, time, age + 1, n)
                    d = _factor(steps, pitch, lead, time, age + 2, n)
                    if age + _GROUP - 1 >= n:
                        for i in range(width):
                            total[i] += a[i] * b[i] * c[i] * d[i]
                    else:
                        for i in range(width):
                            partial[i] = a[i] * b[i] * c[i] * d[i]
                        a = partial


def sum_runs(levels: HostArray, keys: HostArray, indices: HostArray, *, n: int) -> HostArray | None:
    dim, (*batch, times, channels) = keys.shape[-1], indices.shape
    is_served = levels.dtype == keys.dtype and keys.dtype.char in "fd"
    if not is_served or levels.ndim + keys.ndim > 4 or n > min(dim, _STRIP):
        return None
    if not 0 <= indices.min() <= indices.max() < len(levels):
        raise IndexError(f"an index is not that of one of the {len(levels)} levels")
    channels = ceil_div(channels, _GROUP) * _GROUP
    keys, indices = padded(keys, channels, 0), padded(indices.astype(np.int32), channels)
    out = aligned_empty((*batch, dim), keys.dtype)
    tasks = ceil_div(dim, _STRIP) * ceil_div(prod(batch), _WINDOWS)
    arguments = levels.ravel(), keys.ravel(), indices.ravel(), out.ravel(), times, n, dim
    run_ranges(_sum_strips[out.dtype], tasks, times * out.nbytes, *arguments)
    return out
