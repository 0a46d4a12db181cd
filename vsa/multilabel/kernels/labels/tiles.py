"""Sparse sums of rows of `TILE` numbers, which stay in registers."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from vsa.runtime.cpu.compiler import intrinsic
from vsa.runtime.cpu.simd import Value, Vectors, data_pointer

TILE = 64


def _sum_rows(context: Any, builder: Any, signature: Any, args: list[Value]) -> None:
    vectors = Vectors(context, builder, types.float32, lanes=TILE)
    zero = context.get_constant(types.intp, 0)
    out, tile, rows, values, *dotted = (
        data_pointer(context, builder, kind, array)
        for kind, array in zip(signature.args, args, strict=True)
    )
    count = context.make_array(signature.args[2])(context, builder, args[2]).nitems
    total = cgutils.alloca_once_value(builder, vectors.load(out, zero))
    own = vectors.load(dotted[0], zero) if dotted else None
    with cgutils.for_range(builder, count) as loop:
        index = builder.sext(builder.load(builder.gep(rows, [loop.index])), zero.type)
        row = vectors.load(tile, builder.mul(index, zero.type(TILE)))
        value = vectors.splat(builder.load(builder.gep(values, [loop.index])))
        builder.store(vectors.multiply_add(value, row, builder.load(total)), total)
        if dotted:
            dot, real = builder.gep(dotted[1], [loop.index]), ir.FloatType()
            kind, name = ir.FunctionType(real, [real, vectors.type]), "llvm.vector.reduce.fadd"
            add = cgutils.get_or_insert_function(builder.module, kind, f"{name}.{vectors.suffix}")
            terms = builder.load(dot), builder.fmul(own, row, flags=["contract"])
            builder.store(builder.call(add, terms, fastmath=["reassoc", "contract"]), dot)
    vectors.store(builder.load(total), out, zero)


@intrinsic
def add_rows(typing: Any, out: Any, tile: Any, rows: Any, values: Any) -> Any:
    """Add the tile's `rows`, times their `values`, to `out[:TILE]`."""
    return types.void(out, tile, rows, values), _sum_rows


@intrinsic
def add_rows_and_dots(
    typing: Any, out: Any, tile: Any, rows: Any, values: Any, own: Any, dots: Any
) -> Any:
    """`add_rows`, which also adds each row's dot product with `own[:TILE]` to `dots`."""
    return types.void(out, tile, rows, values, own, dots), _sum_rows
