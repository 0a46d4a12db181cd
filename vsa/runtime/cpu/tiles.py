"""The heart of a matrix product: a few rows meet a panel of columns, all in registers.

A panel holds the n-th 32-bit words of its columns side by side.
"""

from collections.abc import Callable
from typing import Any

from numba.core import cgutils, types

from vsa.runtime.cpu.compiler import VECTOR_BYTES, VECTOR_REGISTERS, intrinsic
from vsa.runtime.cpu.simd import Value, Vectors, data_pointers, for_each_count

#: Columns in a panel.
PANEL = 64

# With six sums for each, this many vectors of columns fill three quarters of the registers.
_VECTORS = VECTOR_REGISTERS // 8

Step = Callable[[Vectors, Value, list[Value], list[Value]], Value]


def tile_product(
    step: Step, most_rows: int, register_bytes: int = VECTOR_BYTES, words: int = 1
) -> Callable[..., Any]:
    """An intrinsic that folds `step(sum, columns' words, row's words)`, some `words` at a time.

    It takes `(panels, at, rows, of, stride, width, count, sums)`. The panel starts at `at`, and
    `count` rows of `width` words start at `of`, `stride` apart. It fills `sums`: (count, PANEL).
    """

    def product(
        typing: Any,
        panels: Any,
        at: Any,
        rows: Any,
        of: Any,
        stride: Any,
        width: Any,
        count: Any,
        sums: Any,
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> None:
            _, at, _, of, stride, width, count, _ = args
            vectors, integer = Vectors(context, builder, sums.dtype, register_bytes // 4), at.type
            panel, first, out = data_pointers(context, builder, signature, args)
            panel, first = builder.gep(panel, [at]), builder.gep(first, [of])
            lanes = [i * vectors.lanes for i in range(_VECTORS)]

            def fold(
                lines: list[Value], totals: list[list[Value]], left: Value, word: Value
            ) -> None:
                start = builder.gep(panel, [builder.add(builder.mul(word, integer(PANEL)), left)])
                columns = [
                    [vectors.load(start, integer(i * PANEL + lane)) for i in range(words)]
                    for lane in lanes
                ]
                for line, held in zip(lines, totals, strict=True):
                    own = (builder.gep(line, [builder.add(word, integer(i))]) for i in range(words))
                    row = [vectors.splat(builder.load(place)) for place in own]
                    for column, total in zip(columns, held, strict=True):
                        builder.store(step(vectors, builder.load(total), column, row), total)

            def emit(count: int) -> None:
                lines = [
                    builder.gep(first, [builder.mul(stride, integer(i))]) for i in range(count)
                ]
                across = integer(0), integer(PANEL), integer(_VECTORS * vectors.lanes)
                down = integer(0), width, integer(words)
                with cgutils.for_range_slice(builder, *across) as (left, _):
                    totals = [[vectors.variable() for _ in lanes] for _ in lines]
                    with cgutils.for_range_slice(builder, *down) as (word, _):
                        fold(lines, totals, left, word)
                    for i, held in enumerate(totals):
                        line = builder.gep(out, [builder.add(left, integer(i * PANEL))])
                        for lane, total in zip(lanes, held, strict=True):
                            vectors.store(builder.load(total), line, integer(lane))

            for_each_count(builder, count, range(1, most_rows + 1), emit)

        index = types.intp
        return types.void(panels, index, rows, index, index, index, index, sums), generate

    return intrinsic(product)
