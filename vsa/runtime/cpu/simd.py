"""LLVM vector types at the host's width, for intrinsics to build on."""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from vsa.runtime.cpu.compiler import VECTOR_BYTES

Value = Any


class Vectors:
    """Emits operations on vectors of one element type, a full register wide by default."""

    def __init__(self, context: Any, builder: Any, dtype: Any, lanes: int | None = None) -> None:
        self.builder = builder
        self.lanes = lanes or VECTOR_BYTES * 8 // dtype.bitwidth
        self.type = ir.VectorType(context.get_data_type(dtype), self.lanes)
        self.suffix = (
            f"v{self.lanes}{'f' if isinstance(dtype, types.Float) else 'i'}{dtype.bitwidth}"
        )

    def constant(self, values: list[float]) -> Value:
        return ir.Constant(self.type, values)

    def splat(self, scalar: Value) -> Value:
        first = self.builder.insert_element(self.type(ir.Undefined), scalar, ir.IntType(32)(0))
        return self.shuffle(first, [0] * self.lanes)

    def shuffle(self, vector: Value, order: list[int]) -> Value:
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
        return self.builder.shuffle_vector(vector, vector, mask)

    def load(self, data: Value, offset: Value) -> Value:
        return self.builder.load(self._pointer(data, offset), align=1)

    def store(self, vector: Value, data: Value, offset: Value) -> None:
        self.builder.store(vector, self._pointer(data, offset), align=1)

    def prefetch(self, data: Value, offset: Value) -> None:
        """Start bringing a cache line into L2. The address need not be valid."""
        int32 = ir.IntType(32)
        address = self.builder.bitcast(self.builder.gep(data, [offset]), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        hint = cgutils.get_or_insert_function(self.builder.module, signature, "llvm.prefetch.p0")
        self.builder.call(hint, [address, int32(0), int32(2), int32(1)])

    def variable(self) -> Value:
        """A slot that holds zeros, and that LLVM will keep in a register."""
        slot = cgutils.alloca_once(self.builder, self.type)
        self.builder.store(self.type(None), slot)
        return slot

    def call(self, name: str, *operands: Value, result: Any = None) -> Value:
        """Call the LLVM intrinsic of that name."""
        signature = ir.FunctionType(result or self.type, [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, operands)

    def multiply_add(self, a: Value, b: Value, c: Value) -> Value:
        return self.call(f"llvm.fmuladd.{self.suffix}", a, b, c)

    def _pointer(self, data: Value, offset: Value) -> Value:
        return self.builder.bitcast(self.builder.gep(data, [offset]), self.type.as_pointer())


def data_pointer(context: Any, builder: Any, array_type: Any, array: Value) -> Value:
    return context.make_array(array_type)(context, builder, array).data


def data_pointers(context: Any, builder: Any, signature: Any, args: list[Value]) -> list[Value]:
    """The data of each array among an intrinsic's arguments."""
    arrays = (pair for pair in zip(signature.args, args, strict=True) if hasattr(pair[0], "ndim"))
    return [data_pointer(context, builder, *pair) for pair in arrays]


def for_each_count(
    builder: Any, actual: Value, counts: Iterable[int], emit: Callable[[int], None]
) -> None:
    """Emit unrolled code for each count, and pick the actual one at run time."""
    for count in counts:
        with builder.if_then(builder.icmp_signed("==", actual, actual.type(count))):
            emit(count)
