"""float16 and bfloat16, which kernels see as their bits."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from vsa.backends import HostArray
from vsa.runtime.cpu.compiler import FEATURES, helper, intrinsic
from vsa.runtime.cpu.simd import Value

#: Whether the CPU converts float16 itself. Otherwise LLVM would call a library that Numba lacks.
HAS_FLOAT16 = bool(FEATURES & {"+f16c", "+neon"})


@intrinsic
def _from_float16(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> Value:
        if not HAS_FLOAT16:
            return ir.FloatType()(0)
        return builder.fpext(builder.bitcast(args[0], ir.HalfType()), ir.FloatType())

    return types.float32(types.uint16), generate


@intrinsic
def _to_float16(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> Value:
        if not HAS_FLOAT16:
            return ir.IntType(16)(0)
        return builder.bitcast(builder.fptrunc(args[0], ir.HalfType()), ir.IntType(16))

    return types.uint16(types.float32), generate


@helper
def widen(bits: HostArray, out: HostArray, is_bfloat16: bool) -> None:
    if is_bfloat16:
        for i in range(bits.size):
            out[i] = np.uint32(bits[i] << 16).view(np.float32)
    else:
        for i in range(bits.size):
            out[i] = _from_float16(bits[i])


@helper
def narrow(values: HostArray, out: HostArray, is_bfloat16: bool) -> None:
    """Round to the nearest, and a tie to even."""
    if is_bfloat16:
        for i in range(out.size):
            bits = np.float32(values[i]).view(np.uint32)
            rounded = np.uint32(bits + np.uint32(0x7FFF) + np.uint32((bits >> 16) & 1))
            out[i] = np.uint16(rounded >> 16) if values[i] == values[i] else np.uint16(0x7FC0)
    else:
        for i in range(out.size):
            out[i] = _to_float16(values[i])
