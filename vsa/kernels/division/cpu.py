"""Guarded division and its gradient, each with one trip to memory."""

from math import prod

import numpy as np

from vsa.backends import HostArray
from vsa.kernels.division import GUARD
from vsa.kernels.similarity.cpu import exact_scale, fits
from vsa.runtime.blocks import Pipeline, blockwise
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.compiler import In, Out, T, helper, kernel
from vsa.runtime.cpu.layout import flat, has_rows, pair_up, row_at, starts
from vsa.runtime.threads import run_ranges

_LARGEST_SCALE = 2.0**120


@helper
def _fitted(key: HostArray, spare: HostArray) -> tuple[HostArray, T, T]:
    """The key, or if its squares do not fit a scaled copy in `spare`; that scale; the floor."""
    real = key.dtype.type
    power, scale = real(0), real(1)
    for i in range(key.size):
        power += key[i] * key[i]
    if fits(power):
        return key, scale, real(power * GUARD / key.size)
    power, wide = real(0), exact_scale(key)
    scale = real(wide if key.itemsize == 8 else min(max(wide, 1 / _LARGEST_SCALE), _LARGEST_SCALE))
    for i in range(key.size):
        spare[i] = key[i] * scale
    for i in range(key.size):
        power += spare[i] * spare[i]
    return spare, scale, real(power * GUARD / key.size if power else 1)


@kernel
def _divide_rows(
    first: int, last: int, zs: In[T], keys: In[T], plan: In[np.int64], out: Out[T], dim: int
) -> None:
    held, spare = starts(plan, first)[1], np.empty(dim, out.dtype)
    key, scale, floor = _fitted(keys[held : held + dim], spare)
    for row in range(first, last):
        z_at, key_at = starts(plan, row)
        if key_at != held:
            held, (key, scale, floor) = key_at, _fitted(keys[key_at : key_at + dim], spare)
        z, result = zs[z_at:], row_at(out, row, dim)
        for i in range(dim):
            square = key[i] * key[i]
            result[i] = z[i] * (key[i] / (square if square > floor else floor))
        if scale != 1:
            result *= scale


def guarded_divide(z: HostArray, key: HostArray) -> HostArray | None:
    if z.shape[-1] != key.shape[-1]:
        return None
    if has_rows(z) and has_rows(key):
        return _divide(z, key)
    # Whole copies would cost more, in fresh pages, than the division.
    result: HostArray = blockwise(Pipeline(_divide), z, key)
    return result


def _divide(z: HostArray, key: HostArray) -> HostArray:
    batch, *operands = pair_up(z, key)
    out = aligned_empty((*batch, z.shape[-1]), z.dtype)
    arguments = *operands, out.ravel(), z.shape[-1]
    run_ranges(_divide_rows[z.dtype], prod(batch), 2 * out.nbytes, *arguments)
    return out


@kernel
def _key_gradient_rows(
    first: int,
    last: int,
    zs: In[T],
    keys: In[T],
    plan: In[np.int64],
    gs: In[T],
    out: Out[T],
    dim: int,
) -> None:
    real, spare = out.dtype.type, np.empty(dim, out.dtype)
    for row in range(first, last):
        z_at, key_at = starts(plan, row)
        key, scale, floor = _fitted(keys[key_at : key_at + dim], spare)
        z, g, result = zs[z_at:], row_at(gs, row, dim), row_at(out, row, dim)
        if scale != 1:
            for i in range(dim):
                result[i] = z[i] * scale
            z = result
        shared = real(0)
        for i in range(dim):
            square = key[i] * key[i]
            slope = g[i] * z[i] / (square if square > floor else floor)
            shared += slope * key[i] if square < floor else real(0)
            result[i] = slope if square < floor else -slope
        if shared:
            shared = real(2 * GUARD * shared / floor / dim)
            for i in range(dim):
                result[i] -= key[i] * shared
        if scale != 1:
            result *= scale


def key_gradient(g: HostArray, z: HostArray, key: HostArray) -> HostArray | None:
    dim = z.shape[-1]
    batch, *operands = pair_up(z, key)
    if key.shape[-1] != dim or g.shape != (*batch, dim):
        return None
    out = aligned_empty(g.shape, g.dtype)
    arguments = *operands, flat(g), out.ravel(), dim
    run_ranges(_key_gradient_rows[g.dtype], prod(batch), 3 * out.nbytes, *arguments)
    return out
