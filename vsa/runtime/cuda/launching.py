"""Launching a Triton kernel, with all that depends only on shapes worked out once."""

import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from math import prod
from typing import Any, NamedTuple

import torch
from triton import MockTensor
from triton.runtime.errors import OutOfResources

from vsa.backends import Array, Backend, backend_of
from vsa.runtime.primitive import kernel_choice

Shape = tuple[int, ...]
Function = Callable[..., Any]

_ready: dict[tuple[Any, ...], Function | None] = {}
_REMEMBERED = 1024
# Kernels count rows and programs in 32 bits.
_MOST_PROGRAMS = 1 << 26


class Launch(NamedTuple):
    """A call of `kernel(operands, results, *arguments)`, whose first two are tuples of pointers."""

    kernel: Any
    programs: int
    warps: int
    #: The shape and the dtype of each result.
    results: Sequence[tuple[Shape, str]]
    arguments: tuple[Any, ...]


def planned(plan: Callable[..., Launch | None]) -> Function:
    """A CUDA kernel, from a function that plans its launch by shapes, dtypes and options alone.

    The kernel gets contiguous arrays. If there is no plan, the result is `None`.
    """

    @wraps(plan)
    def run(*operands: Array, **options: Any) -> Any:
        backend = backend_of(operands[0])
        index, stream = backend.cuda_stream(operands[0])
        key = plan, index, *[(x.shape, x.dtype) for x in operands], *options.items()
        with torch.cuda.device(index):  # Triton asks Torch for the device.
            try:
                start = _ready[key]
            except KeyError:
                if len(_ready) >= _REMEMBERED:
                    _ready.clear()
                start = _ready[key] = _prepared(plan(*operands, **options), backend, operands)
            return start and start(operands, stream)

    return run


def walk(own: Shape, batch: Shape) -> tuple[int, int] | None:
    """Numbers (a, b) such that row r of a batch is row `r // a % b` of an operand, if there are."""
    own = (1,) * (len(batch) - len(own)) + tuple(own)
    axes = [axis for axis, extent in enumerate(own) if extent != 1]
    if not axes:
        return 1, 1
    run = slice(axes[0], axes[-1] + 1)
    return (prod(batch[run.stop :]), prod(own)) if own[run] == tuple(batch[run]) else None


def _prepared(
    launch: Launch | None, backend: Backend, operands: Sequence[Array]
) -> Function | None:
    if launch is None or not 0 < launch.programs <= _MOST_PROGRAMS:
        return None
    try:
        kernel = _compiled(launch, [backend.dtype_name(x) for x in operands])
    except OutOfResources:  # This GPU has too little shared memory for so long a row.
        return None
    except Exception as error:  # Triton runs compilers and writes to a cache, and either can fail.
        if kernel_choice() == "cuda":
            raise
        warnings.warn(f"Triton built no kernel, so this call is slower: {error}", stacklevel=1)
        return None
    kinds = [(shape, backend.dtype(dtype)) for shape, dtype in launch.results]
    empty, pointer, arguments = backend.cuda_empty, backend.cuda_pointer, launch.arguments

    def start(operands: Sequence[Array], stream: int | None) -> Any:
        held = [x if pointer(x) is not None else backend.snapshot(x) for x in operands]
        results = [empty(held[0], shape, dtype) for shape, dtype in kinds]
        kernel(tuple(map(pointer, held)), tuple(map(pointer, results)), *arguments, stream=stream)
        return results[0] if len(results) == 1 else tuple(results)

    return start


def _compiled(launch: Launch, dtypes: Sequence[str]) -> Function:
    """The kernel for aligned pointers, which starts in a third of the time of Triton's own call."""
    pointers = [
        tuple(MockTensor(getattr(torch, dtype)) for dtype in names)
        for names in (dtypes, [dtype for _, dtype in launch.results])
    ]
    grid = launch.programs, 1, 1
    # Unfused, a product rounds as it does in the definition.
    options = {"grid": grid, "num_warps": launch.warps, "enable_fp_fusion": False}
    kernel: Function = launch.kernel.warmup(*pointers, *launch.arguments, **options)[grid]
    return kernel
