"""The hash join of meeting in the middle. A probe meets its whole bucket in a few instructions."""

from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe.numbers import trailing_zeros

from vsa.backends import HostArray
from vsa.memory.factoring.meeting import (
    COMPARED,
    DISTANCE_SHIFT,
    NO_HIT,
    PROBE_SHIFT,
    SLOTS,
    WIDTH,
    run_count,
)
from vsa.runtime.cpu import In, Out, helper, kernel, run_ranges
from vsa.runtime.cpu.compiler import intrinsic
from vsa.runtime.cpu.simd import Vectors, data_pointers

# A bucket has the first 64 bits of each of its entries, and then the second.
_BUCKET = 2 * SLOTS
_TILE = 128
_CACHED_WORDS = 1 << 16


@intrinsic
def _top_bits(typing: Any, outer: Any, inner: Any, start: Any, count: Any, tile: Any) -> Any:
    """Fill the tile's three rows with the top bits of `outer` plus some rows of `inner`."""

    def emit(context: Any, builder: Any, signature: Any, args: list[Any]) -> None:
        first, second, out = data_pointers(context, builder, signature, args)
        integer, parts = args[2].type, ((0, 64), (64, 64), (COMPARED, WIDTH - COMPARED))
        kinds = [(at, Vectors(context, builder, types.uint8, lanes)) for at, lanes in parts]
        held = [vectors.load(first, integer(at)) for at, vectors in kinds]
        with cgutils.for_range(builder, args[3]) as loop:
            row = builder.gep(
                second, [builder.mul(builder.add(args[2], loop.index), integer(WIDTH))]
            )
            for word, (at, vectors) in enumerate(kinds):
                sums = builder.add(held[word], vectors.load(row, integer(at)))
                negative = builder.icmp_signed("<", sums, sums.type(None))
                tops = builder.zext(builder.bitcast(negative, ir.IntType(vectors.lanes)), integer)
                place = builder.add(loop.index, integer(word * _TILE))
                builder.store(tops, builder.gep(out, [place]))

    return types.void(outer, inner, types.int64, types.int64, tile), emit


@intrinsic
def _nearer(typing: Any, table: Any, at: Any, low: Any, high: Any, bound: Any) -> Any:
    """A bit for each entry of a bucket that differs from two words in at most `bound` bits."""

    def emit(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
        (data,) = data_pointers(context, builder, signature, args)
        vectors, counts = Vectors(context, builder, types.int64, SLOTS), []
        for half, word in enumerate(args[2:4]):
            stored = vectors.load(data, builder.add(args[1], args[1].type(half * SLOTS)))
            differences = builder.xor(stored, vectors.splat(word))
            counts.append(vectors.call(f"llvm.ctpop.{vectors.suffix}", differences))
        near = builder.icmp_signed("<=", builder.add(*counts), vectors.splat(args[4]))
        return builder.zext(builder.bitcast(near, ir.IntType(SLOTS)), ir.IntType(64))

    return types.int64(table, *[types.int64] * 4), emit


@intrinsic
def _ones(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def _fetch(typing: Any, table: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: list[Any]) -> None:
        (data,) = data_pointers(context, builder, signature, args)
        for half in (0, SLOTS):
            offset = builder.add(args[1], args[1].type(half))
            Vectors(context, builder, types.int64).prefetch(data, offset)

    return types.void(table, types.int64), emit


@helper
def _hash_tile(outer: Any, inner: Any, start: int, count: int, table: Any, tile: Any) -> None:
    """The two words and the bucket of some rows. Their buckets are on their way meanwhile."""
    _top_bits(outer, inner, start, count, tile)
    for i in range(count):
        tile[2, i] &= len(table) // _BUCKET - 1
    if len(table) > _CACHED_WORDS:
        for i in range(count):
            _fetch(table, tile[2, i] * _BUCKET)


@helper
def _outer_sum(number: int, lists: Any, sizes: Any, out: Any) -> None:
    """The sum of the rows of a combination of all the lists but the last."""
    out[:] = 0
    end = len(lists) - sizes[-1] * WIDTH
    for place in range(len(sizes) - 2, -1, -1):
        end -= sizes[place] * WIDTH
        row = lists[end + number % sizes[place] * WIDTH :]
        for i in range(WIDTH):
            out[i] += row[i]
        number //= sizes[place]


@kernel
def _fill(
    lists: In[np.uint8], sizes: In[np.int64], count: int, table: Out[np.int64], names: Out[np.int32]
) -> None:
    buckets, outer = len(names) // SLOTS, np.empty(WIDTH, np.uint8)
    inner, filled = lists[len(lists) - sizes[-1] * WIDTH :], np.zeros(buckets, np.uint8)
    tile = np.empty((3, _TILE), np.int64)
    _outer_sum(0, lists, sizes, outer)
    _top_bits(outer, inner, 0, 1, tile)
    low, high = tile[0, 0], tile[1, 0]
    for bucket in range(buckets):
        for slot in range(SLOTS):
            table[bucket * _BUCKET + slot], table[bucket * _BUCKET + SLOTS + slot] = low, high
    for number in range(count // sizes[-1]):
        _outer_sum(number, lists, sizes, outer)
        for start in range(0, sizes[-1], _TILE):
            rows = min(_TILE, sizes[-1] - start)
            _hash_tile(outer, inner, start, rows, table, tile)
            for i in range(rows):
                bucket = tile[2, i]
                slot = filled[bucket]
                if slot < SLOTS:
                    filled[bucket], at = slot + 1, bucket * _BUCKET + slot
                    table[at], table[at + SLOTS] = tile[0, i], tile[1, i]
                    names[bucket * SLOTS + slot] = number * sizes[-1] + start + i


@kernel
def _probe(
    first: int,
    last: int,
    lists: In[np.uint8],
    sizes: In[np.int64],
    count: int,
    table: In[np.int64],
    names: In[np.int32],
    hits: Out[np.int64],
) -> None:
    outer, tile, runs = np.empty(WIDTH, np.uint8), np.empty((3, _TILE), np.int64), len(hits) // 2
    inner, outers = lists[len(lists) - sizes[-1] * WIDTH :], count // sizes[-1]
    for run in range(first, last):
        best = second = NO_HIT
        for start in range(0, sizes[-1], _TILE):  # A tile's rows stay in the first cache.
            rows = min(_TILE, sizes[-1] - start)
            for number in range(outers * run // runs, outers * (run + 1) // runs):
                _outer_sum(number, lists, sizes, outer)
                _hash_tile(outer, inner, start, rows, table, tile)
                # A later probe must be strictly nearer.
                probe = (number * sizes[-1] + start) << PROBE_SHIFT
                bound, found = (second - probe) >> DISTANCE_SHIFT, 0
                for i in range(rows):
                    found |= _nearer(table, tile[2, i] * _BUCKET, tile[0, i], tile[1, i], bound)
                for i in range(rows if found else 0):
                    low, high, at = tile[0, i], tile[1, i], tile[2, i] * _BUCKET
                    near = _nearer(table, at, low, high, bound)
                    while near:
                        slot = trailing_zeros(near)
                        near &= near - 1
                        hit = _ones(table[at + slot] ^ low) + _ones(table[at + SLOTS + slot] ^ high)
                        hit = hit << DISTANCE_SHIFT | probe + (i << PROBE_SHIFT)
                        hit |= names[at // 2 + slot]
                        best, second = min(best, hit), min(second, max(best, hit))
                        bound = (second - probe) >> DISTANCE_SHIFT
        hits[2 * run], hits[2 * run + 1] = best, second


def meet(*lists: HostArray, split: int, bits: int) -> HostArray:
    entries, probes = _joined(lists[:split]), _joined(lists[split:])
    sizes = [own.shape[1] for own in lists]
    entry_sizes, probe_sizes = np.array(sizes[:split]), np.array(sizes[split:])
    runs, count = run_count(sizes[split:]), prod(sizes[split:])
    hits, table = (
        np.empty((len(entries), 2 * runs), np.int64),
        _aligned(8 * _BUCKET << bits).view(np.int64),
    )
    for own_entries, own_probes, out in zip(entries, probes, hits, strict=True):
        names = np.zeros(SLOTS << bits, np.int32)
        _fill[()](own_entries.ravel(), entry_sizes, prod(sizes[:split]), table, names)
        arguments = own_probes.ravel(), probe_sizes, count, table, names, out
        run_ranges(_probe[()], runs, 16 * count, *arguments)
    return hits


def _joined(lists: tuple[HostArray, ...]) -> HostArray:
    room = _aligned(sum(own.size for own in lists))
    return np.concatenate(lists, axis=1, out=room.reshape(len(lists[0]), -1, WIDTH))


def _aligned(count: int) -> HostArray:
    """Room for bytes, which starts on a cache line."""
    room = np.empty(count + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:count]
