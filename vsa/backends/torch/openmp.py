"""Lending Torch's OpenMP threads to our kernels.

After each of Torch's operations they spin for milliseconds, on the cores that our own helpers
would need.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

_Entry = ctypes.CFUNCTYPE(None, ctypes.py_object)
_PROCESS = os.getpid()

_thread = threading.local()


def _enter(work: Callable[[], None]) -> None:
    if not hasattr(_thread, "is_known"):
        # Or Python would make and destroy its state for this thread on every call.
        ctypes.pythonapi.PyGILState_Ensure()
        _thread.is_known = True
    work()


_ENTER = _Entry(_enter)


@cache
def _parallel() -> Any:
    """The entry to GNU OpenMP, if Torch was built with it."""
    if sys.platform != "linux":
        return None
    parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    if parallel is not None:
        parallel.argtypes = _Entry, ctypes.py_object, ctypes.c_uint, ctypes.c_uint
        parallel.restype = None
    return parallel


def can_lend() -> bool:
    """OpenMP hangs in a forked child, and another thread would get a team of its own."""
    is_main = os.getpid() == _PROCESS and threading.current_thread() is threading.main_thread()
    return is_main and _parallel() is not None


def run_on_team(work: Callable[[], None], threads: int) -> bool:
    """Call `work` on each of Torch's threads, the caller's included, or say that it cannot."""
    # A team of another size would start threads anew.
    if not can_lend() or threads != torch.get_num_threads():
        return False
    _parallel()(_ENTER, work, threads, 0)
    return True
