"""What Numba kernels are written with. Nothing imports it until a kernel is needed."""

from vsa.runtime.cpu.compiler import In, Out, T, U, helper, kernel
from vsa.runtime.cpu.layout import pair_up, row_at, starts
from vsa.runtime.threads import run_ranges

__all__ = ["In", "Out", "T", "U", "helper", "kernel", "pair_up", "row_at", "run_ranges", "starts"]
