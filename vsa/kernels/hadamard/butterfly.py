"""Several stages of the Hadamard butterfly in one trip through memory, as LLVM IR."""

from typing import Any

from numba.core import cgutils, types

from vsa.runtime.cpu.compiler import VECTOR_BYTES, VECTOR_REGISTERS, intrinsic
from vsa.runtime.cpu.simd import Value, Vectors, data_pointer, for_each_count

#: Stages in a pass over adjacent vectors, which may fill half the registers.
FIRST_STAGES = 4 if VECTOR_REGISTERS == 32 else 3
#: Stages in a strided pass. More than 8 streams at power-of-two strides overflow a cache set.
STAGES = 3

# Beyond this size the input comes from memory, which would sit idle during the later passes.
_PREFETCH_FROM_BYTES = 8 << 20
_AHEAD_BYTES = 8192
_LINE_BYTES = 64


def _within(vectors: Vectors, vector: Value) -> Value:
    """Transform the lanes of one vector."""
    lanes = range(vectors.lanes)
    for stage in range(vectors.lanes.bit_length() - 1):
        partners = vectors.shuffle(vector, [lane ^ (1 << stage) for lane in lanes])
        signs = vectors.constant([-1.0 if lane >> stage & 1 else 1.0 for lane in lanes])
        vector = vectors.multiply_add(vector, signs, partners)
    return vector


def _across(builder: Any, rows: list[Value]) -> list[Value]:
    """Transform a power-of-two number of vectors, lane by lane."""
    if len(rows) == 1:
        return rows
    half = len(rows) // 2
    pairs = list(zip(_across(builder, rows[:half]), _across(builder, rows[half:]), strict=True))
    return [builder.fadd(a, b) for a, b in pairs] + [builder.fsub(a, b) for a, b in pairs]


@intrinsic
def first_pass(
    typing: Any, source: Any, at: Any, target: Any, to: Any, size: Any, stages: Any, scale: Any
) -> Any:
    """Transform each run of 2**stages whole vectors in `source[at:][:size]` into `target[to:]`."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> None:
        _, at, _, to, size, stages, scale = args
        vectors = Vectors(context, builder, target.dtype)
        reads = builder.gep(data_pointer(context, builder, source, args[0]), [at])
        writes = builder.gep(data_pointer(context, builder, target, args[2]), [to])
        factor, integer, itemsize = vectors.splat(scale), size.type, target.dtype.bitwidth // 8
        whole = context.make_array(source)(context, builder, args[0]).nitems
        is_large = builder.icmp_signed(">", whole, integer(_PREFETCH_FROM_BYTES // itemsize))

        def emit(count: int) -> None:
            step = integer(vectors.lanes << count)
            with cgutils.for_range_slice(builder, integer(0), size, step) as (start, _):
                places = [builder.add(start, integer(i * vectors.lanes)) for i in range(1 << count)]
                rows = [builder.fmul(vectors.load(reads, place), factor) for place in places]
                rows = _across(builder, [_within(vectors, row) for row in rows])
                for i, (row, place) in enumerate(zip(rows, places, strict=True)):
                    vectors.store(row, writes, place)
                    if i * VECTOR_BYTES % _LINE_BYTES == 0:  # Spread out, as a burst would stall.
                        with builder.if_then(is_large):
                            ahead = builder.add(place, integer(_AHEAD_BYTES // itemsize))
                            vectors.prefetch(reads, ahead)
                            vectors.prefetch(writes, ahead)

        for_each_count(builder, stages, range(FIRST_STAGES + 1), emit)

    index = types.intp
    return types.void(source, index, target, index, index, index, target.dtype), generate


@intrinsic
def strided_pass(typing: Any, data: Any, at: Any, width: Any, stride: Any, stages: Any) -> Any:
    """Transform, in place, `width` columns of the 2**stages rows that lie `stride` apart."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> None:
        _, at, width, stride, stages = args
        base = builder.gep(data_pointer(context, builder, data, args[0]), [at])
        wide = Vectors(context, builder, data.dtype)
        narrow = Vectors(context, builder, data.dtype, lanes=1)
        integer = width.type
        whole = builder.and_(width, integer(-wide.lanes))

        def emit(count: int) -> None:
            starts = [
                builder.gep(base, [builder.mul(stride, integer(i))]) for i in range(1 << count)
            ]
            for vectors, first, last in ((wide, integer(0), whole), (narrow, whole, width)):
                step = integer(vectors.lanes)
                with cgutils.for_range_slice(builder, first, last, step) as (column, _):
                    rows = _across(builder, [vectors.load(start, column) for start in starts])
                    for row, start in zip(rows, starts, strict=True):
                        vectors.store(row, start, column)

        for_each_count(builder, stages, range(1, STAGES + 1), emit)

    index = types.intp
    return types.void(data, index, index, index, index), generate
