"""Waiting for another thread without the GIL, and without going to sleep."""

import platform
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from vsa.runtime.cpu.compiler import In, Out, intrinsic, kernel
from vsa.runtime.cpu.simd import Value, data_pointers

_PAUSES = platform.machine().lower() in ("x86_64", "amd64")
# The thread that changed the flag needs a few microseconds to let go of the GIL. A look takes
# tens of nanoseconds with x86's pause, and under one without.
_GRACE_LOOKS = 120 if _PAUSES else 6000
# About a tenth of a millisecond.
_LOOKS = 50 * _GRACE_LOOKS


@intrinsic
def _look(typing: Any, flag: Any) -> Any:
    """Pause the core for a moment, and read the flag afresh."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> Value:
        if _PAUSES:
            nothing = ir.FunctionType(ir.VoidType(), [])
            pause = cgutils.get_or_insert_function(builder.module, nothing, "llvm.x86.sse2.pause")
            builder.call(pause, [])
        (pointer,) = data_pointers(context, builder, signature, args)
        return builder.load_atomic(pointer, "acquire", 8)

    return types.int64(flag), generate


@kernel
def poll(done: Out[np.int64], flag: In[np.int64], value: int) -> None:
    """Set `done`, and wait briefly for the flag to leave that value."""
    done[0] = 1
    for _ in range(_LOOKS):
        if _look(flag) != value:
            for _ in range(_GRACE_LOOKS if value else 0):
                _look(flag)
            return
