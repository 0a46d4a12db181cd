"""Comparing a few queries with a panel of items, 32 bits at a time, all in registers."""

from collections.abc import Callable
from typing import Any

from numba.core import cgutils, types

from vsa.backends import HostArray
from vsa.backends.base import aligned_empty
from vsa.memory.index.cpu.ranking import RUN
from vsa.runtime.cpu.compiler import FEATURES, VECTOR_BYTES, VECTOR_REGISTERS, intrinsic
from vsa.runtime.cpu.simd import Value, Vectors, data_pointer, for_each_count

#: Items in a panel, and queries that meet it at once.
PANEL, QUERIES = RUN, 6
#: Whether the CPU multiplies and adds four pairs of bytes in one instruction.
HAS_BYTE_PRODUCTS = bool(FEATURES & {"+avx512vnni", "+avxvnni"}) and VECTOR_BYTES >= 32

# With QUERIES sums for each, this many vectors of items fill three quarters of the registers.
_VECTORS = VECTOR_REGISTERS // 8


def to_panels(words: HostArray) -> HostArray:
    """Rows of int32 as panels, in which the items' n-th words are adjacent. Padded with zeros."""
    count, width = words.shape
    whole, rest = divmod(count, PANEL)
    panels = aligned_empty((whole + bool(rest), width, PANEL), words.dtype)
    panels[:whole] = words[: whole * PANEL].reshape(whole, PANEL, width).mT
    if rest:
        panels[whole] = 0
        panels[whole, :, :rest] = words[whole * PANEL :].T
    return panels


def _comparison(step: Callable[[Vectors, Value, Value, Value], Value]) -> Callable[..., Any]:
    """An intrinsic that folds `step(sum, items' words, query's word)` over the words."""

    def compare(
        typing: Any, panels: Any, at: Any, queries: Any, of: Any, width: Any, count: Any, sums: Any
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> None:
            _, at, _, of, width, count, _ = args
            vectors, integer = Vectors(context, builder, types.int32), width.type
            panel = builder.gep(data_pointer(context, builder, panels, args[0]), [at])
            first = builder.gep(data_pointer(context, builder, queries, args[2]), [of])
            out = data_pointer(context, builder, sums, args[6])
            lanes = [integer(i * vectors.lanes) for i in range(_VECTORS)]

            def emit(count: int) -> None:
                rows = [builder.gep(first, [builder.mul(width, integer(i))]) for i in range(count)]
                span = integer(0), integer(PANEL), integer(_VECTORS * vectors.lanes)
                with cgutils.for_range_slice(builder, *span) as (column, _):
                    totals = [[vectors.variable() for _ in lanes] for _ in rows]
                    with cgutils.for_range(builder, width) as word:
                        start = builder.add(builder.mul(word.index, integer(PANEL)), column)
                        items = [vectors.load(panel, builder.add(start, lane)) for lane in lanes]
                        for row, held in zip(rows, totals, strict=True):
                            query = vectors.splat(builder.load(builder.gep(row, [word.index])))
                            for item, total in zip(items, held, strict=True):
                                builder.store(
                                    step(vectors, builder.load(total), item, query), total
                                )
                    for i, held in enumerate(totals):
                        line = builder.gep(out, [builder.add(column, integer(i * PANEL))])
                        for lane, total in zip(lanes, held, strict=True):
                            vectors.store(builder.load(total), line, lane)

            for_each_count(builder, count, range(1, QUERIES + 1), emit)

        index = types.intp
        return types.void(panels, index, queries, index, index, index, sums), generate

    return intrinsic(compare)


def _add_byte_products(vectors: Vectors, total: Value, items: Value, query: Value) -> Value:
    return vectors.call(f"llvm.x86.avx512.vpdpbusd.{8 * VECTOR_BYTES}", total, items, query)


def _subtract_differing_bits(vectors: Vectors, total: Value, items: Value, query: Value) -> Value:
    differing = vectors.call(f"llvm.ctpop.{vectors.suffix}", vectors.builder.xor(items, query))
    return vectors.builder.sub(total, differing)


#: Fill `sums`, of shape (count, PANEL), with the dot products of unsigned and signed bytes.
byte_products = _comparison(_add_byte_products)
#: The same with minus the Hamming distances.
nearness = _comparison(_subtract_differing_bits)
