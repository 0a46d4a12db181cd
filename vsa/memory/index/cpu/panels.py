"""Comparing a few queries with a panel of items, 32 bits at a time, all in registers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from vsa.arrays import ceil_div
from vsa.backends import HostArray
from vsa.memory.index.cpu.ranking import RUN
from vsa.runtime.buffers import with_room
from vsa.runtime.cpu.compiler import FEATURES, VECTOR_BYTES, VECTOR_REGISTERS, helper, intrinsic
from vsa.runtime.cpu.simd import Value, Vectors, data_pointers, for_each_count

#: Items in a panel.
PANEL = RUN
#: The instructions that multiply bytes, if the CPU has any.
BYTE_PRODUCTS = (
    "VNNI"
    if FEATURES & {"+avx512vnni", "+avxvnni"} and VECTOR_BYTES >= 32
    else "AVX2"
    if "+avx2" in FEATURES
    else "dotprod"
    if "+dotprod" in FEATURES
    else None
)
#: The largest code, and what is added to an item's, which x86 wants unsigned. AVX2 adds four
#: products in 16 bits, so its codes have 7.
LARGEST_CODE, CODE_OFFSET = {"VNNI": (127, 128), "AVX2": (63, 64)}.get(
    BYTE_PRODUCTS or "", (127, 0)
)
#: Queries that meet a panel at once.
QUERIES = 4 if BYTE_PRODUCTS == "AVX2" else 6
#: A row has a multiple of this many words.
WORDS = 2

_REGISTER_BYTES = min(VECTOR_BYTES, 32) if BYTE_PRODUCTS == "AVX2" else VECTOR_BYTES
# With QUERIES sums for each, this many vectors of items fill up to three quarters of the registers.
_VECTORS = VECTOR_REGISTERS // 8

Step = Callable[[Vectors, Value, list[Value], list[Value]], Value]


def empty_words(count: int, nbytes: int) -> HostArray:
    """Rows of zeros, as int32, that hold `nbytes` each."""
    return np.zeros((count, ceil_div(nbytes, 4 * WORDS) * WORDS), np.int32)


def appended(panels: HostArray, size: int, words: HostArray) -> HostArray:
    """Panels that hold `size` items, with more. In a panel, the items' n-th words are adjacent."""
    count, (first, lane) = len(words), divmod(size, PANEL)
    panels = with_room(panels, ceil_div(size, PANEL), ceil_div(size + count, PANEL))
    head = min(count, -size % PANEL)
    panels[first : first + bool(head), :, lane : lane + head] = words[:head].T
    if head < count:
        first, (whole, rest) = first + bool(head), divmod(count - head, PANEL)
        body = words[head : count - rest].reshape(whole, PANEL, words.shape[1])
        panels[first : first + whole] = body.mT
        panels[first + whole : first + whole + bool(rest), :, :rest] = words[count - rest :].T
    return np.asarray(panels)


def lane_masks(size: int, among: HostArray | None) -> HostArray:
    """For each panel, a bit for each item `among`. Without those, there are no masks."""
    if among is None:
        return np.empty(0, np.int64)
    wanted = np.zeros(ceil_div(size, PANEL) * PANEL, bool)
    wanted[among] = True
    return np.asarray(np.packbits(wanted, bitorder="little").view(np.int64))


@helper
def wanted_lanes(masks: HostArray, panel: int, size: int) -> int:
    """The lanes of a panel that hold items to search. The others hold anything at all."""
    if masks.size:
        return int(masks[panel])
    left = size - panel * PANEL
    return -1 if left >= PANEL else (1 << left) - 1


def _comparison(step: Step, words: int) -> Callable[..., Any]:
    """An intrinsic that folds `step(sum, items' words, query's words)`, some `words` at a time."""

    def compare(
        typing: Any, panels: Any, at: Any, queries: Any, of: Any, width: Any, count: Any, sums: Any
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> None:
            _, at, _, of, width, count, _ = args
            vectors = Vectors(context, builder, types.int32, lanes=_REGISTER_BYTES // 4)
            panel, first, out = data_pointers(context, builder, signature, args)
            panel, first, integer = builder.gep(panel, [at]), builder.gep(first, [of]), width.type
            lanes = [i * vectors.lanes for i in range(_VECTORS)]

            def fold(
                rows: list[Value], totals: list[list[Value]], column: Value, word: Value
            ) -> None:
                start = builder.gep(panel, [builder.add(builder.mul(word, integer(PANEL)), column)])
                items = [
                    [vectors.load(start, integer(i * PANEL + lane)) for i in range(words)]
                    for lane in lanes
                ]
                for row, held in zip(rows, totals, strict=True):
                    own = (builder.gep(row, [builder.add(word, integer(i))]) for i in range(words))
                    query = [vectors.splat(builder.load(place)) for place in own]
                    for item, total in zip(items, held, strict=True):
                        builder.store(step(vectors, builder.load(total), item, query), total)

            def emit(count: int) -> None:
                rows = [builder.gep(first, [builder.mul(width, integer(i))]) for i in range(count)]
                columns = integer(0), integer(PANEL), integer(_VECTORS * vectors.lanes)
                with cgutils.for_range_slice(builder, *columns) as (column, _):
                    totals = [[vectors.variable() for _ in lanes] for _ in rows]
                    with cgutils.for_range_slice(builder, integer(0), width, integer(words)) as (
                        word,
                        _,
                    ):
                        fold(rows, totals, column, word)
                    for i, held in enumerate(totals):
                        line = builder.gep(out, [builder.add(column, integer(i * PANEL))])
                        for lane, total in zip(lanes, held, strict=True):
                            vectors.store(builder.load(total), line, integer(lane))

            for_each_count(builder, count, range(1, QUERIES + 1), emit)

        index = types.intp
        return types.void(panels, index, queries, index, index, index, sums), generate

    return intrinsic(compare)


def _add_byte_products(
    vectors: Vectors, total: Value, items: list[Value], query: list[Value]
) -> Value:
    builder, lanes = vectors.builder, vectors.lanes
    if BYTE_PRODUCTS == "VNNI":
        return vectors.call(f"llvm.x86.avx512.vpdpbusd.{32 * lanes}", total, *items, *query)
    octets, shorts = (ir.VectorType(ir.IntType(bits), 32 * lanes // bits) for bits in (8, 16))
    pairs = [[builder.bitcast(x, octets) for x in pair] for pair in zip(items, query, strict=True)]
    if BYTE_PRODUCTS == "dotprod":
        return vectors.call("llvm.aarch64.neon.sdot.v4i32.v16i8", total, *pairs[0])
    twos = [vectors.call("llvm.x86.avx2.pmadd.ub.sw", *pair, result=shorts) for pair in pairs]
    ones = ir.Constant(shorts, [1] * shorts.count)
    return builder.add(total, vectors.call("llvm.x86.avx2.pmadd.wd", builder.add(*twos), ones))


def _subtract_differing_bits(
    vectors: Vectors, total: Value, items: list[Value], query: list[Value]
) -> Value:
    differing = vectors.call(f"llvm.ctpop.{vectors.suffix}", vectors.builder.xor(*items, *query))
    return vectors.builder.sub(total, differing)


#: Fill `sums`, of shape (count, PANEL), with the dot products of the codes.
byte_products = _comparison(_add_byte_products, WORDS if BYTE_PRODUCTS == "AVX2" else 1)
#: The same with minus the Hamming distances.
nearness = _comparison(_subtract_differing_bits, 1)
