"""float16 and bfloat16, which kernels see as their bits."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from vsa.runtime.cpu.compiler import FEATURES, VECTOR_BYTES, intrinsic
from vsa.runtime.cpu.simd import Value, Vectors, data_pointers, for_each_count

#: Whether the CPU converts float16 itself. Otherwise LLVM would call a library that Numba lacks.
HAS_FLOAT16 = bool(FEATURES & {"+f16c", "+neon"})


def _widened(builder: Any, bits: Value, is_bfloat16: bool) -> Value:
    def of(element: Any) -> Any:
        return ir.VectorType(element, bits.type.count)

    if not is_bfloat16:
        return builder.fpext(builder.bitcast(bits, of(ir.HalfType())), of(ir.FloatType()))
    words = builder.zext(bits, of(ir.IntType(32)))
    return builder.bitcast(
        builder.shl(words, words.type([16] * bits.type.count)), of(ir.FloatType())
    )


def _narrowed(builder: Any, values: Value, is_bfloat16: bool) -> Value:
    """Rounded to the nearest, and a tie to even."""
    lanes = values.type.count
    shorts, words = (ir.VectorType(ir.IntType(bits), lanes) for bits in (16, 32))
    if not is_bfloat16:
        return builder.bitcast(builder.fptrunc(values, ir.VectorType(ir.HalfType(), lanes)), shorts)
    bits, sixteen = builder.bitcast(values, words), words([16] * lanes)
    is_odd = builder.and_(builder.lshr(bits, sixteen), words([1] * lanes))
    # The NaNs that arithmetic on bfloat16 gives have no low bits to carry.
    rounded = builder.add(builder.add(bits, words([0x7FFF] * lanes)), is_odd)
    return builder.trunc(builder.lshr(rounded, sixteen), shorts)


def _conversion(convert: Callable[[Any, Value, bool], Value], wide: int) -> Callable[..., Any]:
    """An intrinsic that converts as many elements as its argument at the place `wide` has."""

    def conversion(typing: Any, source: Any, target: Any, is_bfloat16: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> None:
            reads, writes = data_pointers(context, builder, signature, args)
            size = context.make_array(signature.args[wide])(context, builder, args[wide]).nitems
            integer, most = size.type, VECTOR_BYTES // 4
            whole = builder.and_(size, integer(-most))

            def emit(is_bfloat16: int) -> None:
                for lanes, first, last in ((most, integer(0), whole), (1, whole, size)):
                    ins, outs = (
                        Vectors(context, builder, x.dtype, lanes) for x in (source, target)
                    )
                    with cgutils.for_range_slice(builder, first, last, integer(lanes)) as (at, _):
                        converted = convert(builder, ins.load(reads, at), bool(is_bfloat16))
                        outs.store(converted, writes, at)

            for_each_count(builder, args[2], (0, 1) if HAS_FLOAT16 else (1,), emit)

        return types.void(source, target, types.intp), generate

    return intrinsic(conversion)


#: `widen(bits, floats, is_bfloat16)` fills the floats, and `narrow(floats, bits, ...)` reads them.
widen, narrow = _conversion(_widened, 1), _conversion(_narrowed, 0)
