"""Comparing a few queries with a panel of items, 32 bits at a time, all in registers."""

import numpy as np
from llvmlite import ir

from vsa.arrays import ceil_div
from vsa.backends import HostArray
from vsa.runtime.buffers import with_room
from vsa.runtime.cpu.compiler import FEATURES, VECTOR_BYTES, helper
from vsa.runtime.cpu.simd import Value, Vectors
from vsa.runtime.cpu.tiles import PANEL, tile_product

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


def empty_words(count: int, nbytes: int) -> HostArray:
    """Rows of zeros, as int32, that hold `nbytes` each."""
    return np.zeros((count, ceil_div(nbytes, 4 * WORDS) * WORDS), np.int32)


def appended(panels: HostArray, size: int, words: HostArray) -> HostArray:
    """Panels that hold `size` items, with more. In a panel, the items' n-th words are adjacent."""
    count, (first, lane) = len(words), divmod(size, PANEL)
    if head := min(count, -size % PANEL):
        panels[first, :, lane : lane + head] = words[:head].T
    if head < count:
        panels = with_room(panels, ceil_div(size, PANEL), ceil_div(size + count, PANEL))
        first, (whole, rest) = first + bool(head), divmod(count - head, PANEL)
        body = words[head : count - rest].reshape(whole, PANEL, words.shape[1])
        panels[first : first + whole] = body.mT
        panels[first + whole : first + whole + bool(rest), :, :rest] = words[count - rest :].T
    return panels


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
byte_products = tile_product(
    _add_byte_products, QUERIES, _REGISTER_BYTES, WORDS if BYTE_PRODUCTS == "AVX2" else 1
)
#: The same with minus the Hamming distances.
nearness = tile_product(_subtract_differing_bits, QUERIES)
