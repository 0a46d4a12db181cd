"""The tools for Triton kernels, which serve the arrays of Torch and of CuPy."""

from functools import cache
from importlib.util import find_spec
from subprocess import CalledProcessError


@cache
def obstacle() -> str | None:
    """Why Triton kernels cannot run on this machine, if they cannot."""
    if not (find_spec("torch") and find_spec("triton")):
        return "Torch and Triton are not both installed"
    import torch

    if not (torch.version.cuda and torch.cuda.is_available()):
        return "Torch finds no NVIDIA GPU"
    if min(map(torch.cuda.get_device_capability, range(torch.cuda.device_count()))) < (8, 0):
        return "Triton needs compute capability 8.0"
    try:  # Triton's first step builds a C extension.
        from triton.runtime import driver

        driver.active.get_current_target()
    except (RuntimeError, AssertionError, ImportError, OSError, CalledProcessError) as error:
        return f"Triton cannot start: {error}"
    return None
