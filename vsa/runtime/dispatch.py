"""The choice between a primitive's tuned kernel and its portable definition."""

import os
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from types import ModuleType

from vsa.backends import Array, backend_of
from vsa.extras import require

Binary = Callable[[Array, Array], Array]

#: The NumPy type codes that every CPU kernel takes: float32 and float64.
TUNED_TYPES = "fd"


@cache
def _choice() -> str:
    choice = os.environ.get("VSA_KERNELS") or "auto"
    if choice not in ("auto", "cuda", "portable"):
        raise ValueError(f"VSA_KERNELS must be auto, cuda or portable, not {choice!r}")
    return choice


def tuned_kernels_enabled() -> bool:
    return _choice() != "portable"


@cache
def cpu_kernels(name: str) -> ModuleType | None:
    """A module of `vsa.kernels.cpu`, imported on first use; `None` if those are turned off."""
    return import_module(f"vsa.{name}") if tuned_kernels_enabled() else None


@cache
def cuda_kernels(name: str) -> ModuleType | None:
    """A module of `vsa.kernels.cuda`; `None` unless those are asked for and there is one."""
    if _choice() != "cuda" or "hadamard" not in name:
        return None
    require("VSA_KERNELS=cuda", "torch", "triton")
    return import_module("vsa.kernels.hadamard.cuda")


def tuned(module: str) -> Callable[[Binary], Binary]:
    """Let the kernel of the same name take over a portable function of two arrays.

    The kernel may decline, by returning `None`.
    """

    def decorate(portable: Binary) -> Binary:
        name = portable.__name__

        @wraps(portable)
        def primitive(x: Array, y: Array) -> Array:
            backend = backend_of(x)
            views = backend.host_views(x, y)
            if (
                views
                and (code := views[0].dtype.char) in TUNED_TYPES
                and code == views[1].dtype.char
            ):
                cpu = cpu_kernels(module)
                result = None if cpu is None else getattr(cpu, name)(*views)
                if result is not None:
                    return backend.from_host(result, x)
            elif backend.on_cuda(x, y) and (cuda := cuda_kernels(module)):
                result = getattr(cuda, name)(x, y)
                if result is not None:
                    return result
            return backend.run(portable, x, y)

        return primitive

    return decorate


def describe_kernels() -> dict[str, str]:
    """What runs the primitives, for each kind of device."""
    cpu = "portable"
    if compiler := cpu_kernels("runtime.cpu.compiler"):
        cpu = f"Numba, {8 * compiler.VECTOR_BYTES}-bit vectors"
    panels = cpu_kernels("memory.index.cpu.panels")
    search = "8-bit screening" if panels and panels.HAS_BYTE_PRODUCTS else "matrix products"
    gpu = "Triton for the Hadamard transform and binding" if _choice() == "cuda" else "portable"
    return {"cpu": cpu, "cpu search": search, "gpu": gpu}
