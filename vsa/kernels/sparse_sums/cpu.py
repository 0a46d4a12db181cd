"""Sums of uneven length over products of tables' rows.

A narrow strip of every row is packed into a panel, which stays in cache while all the sums pass
over it, each held in registers until it is complete.
"""

from functools import partial
from operator import mul
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.core.types.misc import CPointer

from vsa.arrays import ceil_div
from vsa.backends import HostArray
from vsa.kernels.sparse_sums import Terms
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.compiler import VECTOR_BYTES, In, Out, T, U, helper, intrinsic, kernel
from vsa.runtime.cpu.layout import aligned_scratch, row_at
from vsa.runtime.cpu.simd import Value, Vectors, data_pointer
from vsa.runtime.threads import run_ranges

_VECTORS = 4
_STRIP_BYTES = _VECTORS * VECTOR_BYTES
# Memory streams well only in long runs, so several panels are packed at once if they fit in L2.
_PACKED_BYTES = 1 << 19
_MOST_PANELS = 16
# So many sums meet each of those panels in turn, for the same reason.
_SUMS = 32
# The terms that a sum adds in one turn.
_TURN = 32


def _product(vectors: Vectors, dtype: Any, a: Value, b: Value) -> Value:
    builder, lanes = vectors.builder, range(vectors.lanes)
    if isinstance(dtype, types.Integer):
        return builder.mul(a, b)
    if isinstance(dtype, types.Float):
        return builder.fmul(a, b, flags=["contract"])
    real, imaginary = (vectors.shuffle(b, [i & ~1 | part for i in lanes]) for part in (0, 1))
    signs = vectors.constant([1.0 if i & 1 else -1.0 for i in lanes])
    turned = builder.fmul(vectors.shuffle(a, [i ^ 1 for i in lanes]), signs)
    return vectors.multiply_add(a, real, builder.fmul(turned, imaginary))


@intrinsic
def _add_strip(typing: Any, panel: Any, slots: Any, weights: Any, factors: Any, sums: Any) -> Any:
    """Add to `sums` a strip of some terms, which each have a weight and `factors` slots."""
    dtype = panel.dtype
    part = getattr(dtype, "underlying_float", dtype)

    def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> None:
        vectors, factors = Vectors(context, builder, part), args[3]
        integer, parts = factors.type, vectors.type.element.as_pointer()
        strips = builder.bitcast(data_pointer(context, builder, panel, args[0]), parts)
        out = builder.bitcast(data_pointer(context, builder, sums, args[4]), parts)
        picks = data_pointer(context, builder, slots, args[1])
        terms = context.make_array(weights)(context, builder, args[2])
        lanes = [integer(i * vectors.lanes) for i in range(_VECTORS)]

        def strip_at(place: Value) -> list[Value]:
            slot = builder.zext(builder.load(builder.gep(picks, [place])), integer)
            start = builder.gep(strips, [builder.mul(slot, integer(_VECTORS * vectors.lanes))])
            return [vectors.load(start, lane) for lane in lanes]

        is_integer = isinstance(part, types.Integer)
        add = builder.add if is_integer else partial(builder.fadd, flags=["contract"])
        totals, products = ([vectors.variable() for _ in lanes] for _ in range(2))
        with cgutils.for_range(builder, terms.nitems) as term:
            weight = builder.load(builder.bitcast(builder.gep(terms.data, [term.index]), parts))
            first = builder.mul(term.index, factors)
            for product, strip in zip(products, strip_at(first), strict=True):
                builder.store(_product(vectors, part, strip, vectors.splat(weight)), product)
            with cgutils.for_range(builder, factors, start=integer(1)) as place:
                others = strip_at(builder.add(first, place.index))
                for product, strip in zip(products, others, strict=True):
                    builder.store(_product(vectors, dtype, builder.load(product), strip), product)
            for total, product in zip(totals, products, strict=True):
                builder.store(add(builder.load(total), builder.load(product)), total)
        for total, lane in zip(totals, lanes, strict=True):
            vectors.store(add(vectors.load(out, lane), builder.load(total)), out, lane)

    return types.void(panel, slots, weights, types.intp, sums), generate


@helper
def _sum_block(
    panel: HostArray,
    slots: HostArray,
    weights: HostArray,
    ends: HostArray,
    factors: int,
    sums: HostArray,
    width: int,
) -> None:
    """The sums take turns, so that rows which they all use at the same place stay in L1."""
    count, longest = ends.size - 1, 0
    for own in range(count):
        longest = max(longest, ends[own + 1] - ends[own])
    sums[: count * width] = 0
    for done in range(0, longest, _TURN):
        for own in range(count):
            first = ends[own] + done
            if first >= ends[own + 1]:
                continue
            picks, total = slots[first * factors :], sums[own * width :]
            terms = weights[first : min(first + _TURN, ends[own + 1])]
            # The usual numbers of factors are compiled as constants.
            if factors == 2:
                _add_strip(panel, picks, terms, 2, total)
            elif factors == 3:
                _add_strip(panel, picks, terms, 3, total)
            else:
                _add_strip(panel, picks, terms, factors, total)


@intrinsic
def _pointer(typing: Any, address: Any, like: Any) -> Any:
    """A kernel cannot take any number of arrays, so it finds their rows by address."""
    pointer = CPointer(like.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> Value:
        return builder.inttoptr(args[0], context.get_value_type(pointer))

    return pointer(address, like), generate


@helper
def _copy(source: HostArray, at: int, target: HostArray, to: int, size: int) -> None:
    for i in range(np.uintp(size)):
        target[np.uintp(to) + i] = source[np.uintp(at) + i]


@kernel
def _sum_strips(
    first: int,
    last: int,
    like: In[T],
    addresses: In[np.int64],
    slots: In[np.int32],
    weights: In[U],
    offsets: In[np.int64],
    out: Out[U],
    factors: int,
    dim: int,
) -> None:
    count, width = offsets.size - 1, _STRIP_BYTES // out.itemsize
    size = addresses.size * width
    group = max(1, min(_MOST_PANELS, _PACKED_BYTES // (max(addresses.size, 1) * _STRIP_BYTES)))
    panels, sums = aligned_scratch(group * size, out), aligned_scratch(_SUMS * width, out)
    for base in range(first, last, group):
        strips = min(group, last - base)
        for slot in range(addresses.size):
            row = numba.carray(_pointer(addresses[slot], like), dim)
            for strip in range(strips):
                start, to = (base + strip) * width, strip * size + slot * width
                # The last strip overlaps the one before it, so that it is whole too.
                _copy(row, min(start, dim - width), panels, to, width)
        for block in range(0, count, _SUMS):
            ends = offsets[block : block + _SUMS + 1]
            for strip in range(strips):
                _sum_block(row_at(panels, strip, size), slots, weights, ends, factors, sums, width)
                start = (base + strip) * width
                overlap = max(0, start + width - dim)
                for own in range(ends.size - 1):
                    to = (block + own) * dim + start
                    _copy(sums, own * width + overlap, out, to, width - overlap)


def sum_products(*tables: HostArray, terms: Terms, multiply: object) -> HostArray | None:
    """Declines short rows, and any product but the plain one."""
    rows, weights, offsets = terms
    if rows.shape != (len(weights), len(tables)) or offsets.min() < 0 or offsets.max() > len(rows):
        raise ValueError("the terms' rows, weights and offsets do not belong together")
    stored, dim = tables[0].dtype, tables[0].shape[1]
    dtype = np.dtype(np.int32) if stored.char == "b" else stored
    if multiply is not mul or dim * dtype.itemsize < _STRIP_BYTES:
        return None
    tables = tuple(map(np.ascontiguousarray, tables))
    slots, addresses, taken = np.empty(rows.shape, np.int32), [], 0
    for place, table in enumerate(tables):
        used, numbers = _distinct(rows[:, place], len(table))
        slots[:, place], taken = numbers + taken, taken + len(used)
        addresses.append(table.ctypes.data + used * (dim * stored.itemsize))
    out = aligned_empty((len(offsets) - 1, dim), dtype)
    flat_terms = slots.ravel(), weights.astype(dtype), np.ascontiguousarray(offsets, np.int64)
    arguments = (
        tables[0].ravel(),
        np.concatenate(addresses),
        *flat_terms,
        out.ravel(),
        len(tables),
        dim,
    )
    strips, nbytes = ceil_div(dim * dtype.itemsize, _STRIP_BYTES), rows.size * dim * dtype.itemsize
    run_ranges(_sum_strips[stored, dtype], strips, nbytes, *arguments)
    return out


def _distinct(rows: HostArray, size: int) -> tuple[HostArray, HostArray]:
    """`np.unique_inverse`, without sorting."""
    is_used, numbers = np.zeros(size, bool), np.empty(size, np.int32)
    is_used[rows] = True
    (used,) = is_used.nonzero()
    numbers[used] = np.arange(len(used))
    return used, numbers[rows]
