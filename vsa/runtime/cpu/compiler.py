"""Compiling kernels: serial, without the GIL, once for each dtype, and cached on disk."""

import linecache
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from types import FunctionType
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from llvmlite import binding
from numba.core import types
from numba.core.registry import cpu_target

_Element = TypeVar("_Element", bound=np.generic)

#: A kernel's flat, contiguous arrays to read and to write, such as `In[np.int64]` or `Out[T]`.
In = Annotated[np.ndarray[Any, np.dtype[_Element]], "read"]
Out = Annotated[np.ndarray[Any, np.dtype[_Element]], "written"]
#: The first and the second dtype that a kernel is looked up by.
T = Annotated[Any, 0]
U = Annotated[Any, 1]

# Reordering sums lets LLVM vectorise them. NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}

_DOT_PRODUCT = """
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)
define i32 @dot(<16 x i8> %a, <16 x i8> %b) {
  %x = sext <16 x i8> %a to <16 x i32>
  %y = sext <16 x i8> %b to <16 x i32>
  %products = mul <16 x i32> %x, %y
  %sum = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %products)
  ret i32 %sum
}
"""


def _features(triple: str, name: str, listed: str) -> frozenset[str]:
    features = frozenset(listed.split(","))
    if not triple.startswith(("aarch64", "arm64")):
        return features
    # On Arm, LLVM leaves out what the processor's name implies, so see which code it writes.
    machine = binding.Target.from_triple(triple).create_target_machine(name, listed)
    assembly = machine.emit_assembly(binding.parse_assembly(_DOT_PRODUCT))
    return features | ({"+neon", "+dotprod"} if "sdot" in assembly else {"+neon"})


_PROCESSOR = cpu_target.target_context.codegen().magic_tuple()
#: The features of the CPU that Numba compiles for, which `NUMBA_CPU_FEATURES` can narrow.
FEATURES = _features(*_PROCESSOR)
VECTOR_BYTES = 64 if "+avx512f" in FEATURES else 32 if "+avx" in FEATURES else 16
VECTOR_REGISTERS = 32 if FEATURES & {"+avx512f", "+neon"} else 16


def helper[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(F, numba.njit(**_OPTIONS, **options)(function))


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function that emits LLVM IR callable from kernels."""
    return cast(Callable[..., Any], numba.extending.intrinsic(function))


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Hold Ctrl-C until the block ends. LLVM's callbacks into Python would swallow it."""
    is_main = threading.current_thread() is threading.main_thread()
    held = [s for s in (signal.SIGINT, signal.SIGTERM) if is_main and callable(signal.getsignal(s))]
    arrived: list[int] = []
    handlers = {s: signal.signal(s, lambda number, _: arrived.append(number)) for s in held}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


class kernel(dict[Any, Callable[..., None]]):
    """Declare a Numba kernel, whose annotations give its types.

    Look it up by its dtypes to call it: `scale_rows[x.dtype](0, rows, x, out)`, with two dtypes if
    it has both `T` and `U`, and with `()` if it has neither.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = cast(FunctionType, function)

    @_signals_deferred()
    def __missing__(self, key: Any) -> Callable[..., None]:
        dtypes = [np.dtype(dtype) for dtype in (key if isinstance(key, tuple) else (key,))]
        hints = (hint for name, hint in self.function.__annotations__.items() if name != "return")
        signature = tuple(_numba_type(hint, dtypes) for hint in hints)
        # Numba's cache takes no lock, so each version gets files that no other writes to.
        version = signature, _PROCESSOR, numba.config.BOUNDSCHECK, sorted(_sources(self.function))
        function = FunctionType(self.function.__code__, self.function.__globals__)
        function.__qualname__ += f"_{blake2b(repr(version).encode(), digest_size=8).hexdigest()}"
        try:
            compiled = numba.njit(**_OPTIONS, cache=True)(function)
            compiled.compile(signature)
        except (RuntimeError, OSError):  # No cache folder can be written.
            compiled = numba.njit(**_OPTIONS)(function)
            compiled.compile(signature)
        # One version then serves read-only and writable input alike.
        compiled.disable_compile()
        self[key] = compiled
        return self[key]


def _numba_type(hint: Any, dtypes: list[np.dtype[Any]]) -> Any:
    if get_origin(hint) is not Annotated:
        return numba.from_dtype(np.dtype(hint))
    kind, mark = get_args(hint)
    if isinstance(mark, int):
        return numba.from_dtype(dtypes[mark])
    (element,) = get_args(get_args(kind)[1])
    return types.Array(_numba_type(element, dtypes), 1, "C", readonly=mark == "read")


def _sources(function: FunctionType) -> set[str]:
    """All that a kernel is compiled from. Numba itself would miss a change to a helper."""
    found = {path.read_text("utf-8") for path in Path(__file__).parent.glob("*.py")}
    found.add("".join(linecache.getlines(function.__code__.co_filename)))
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if isinstance(value, int | float | tuple | np.number):
            found.add(f"{name} = {value}")
        elif inner := getattr(value, "py_func", None) or getattr(value, "_defn", None):
            found |= _sources(inner)
    return found
