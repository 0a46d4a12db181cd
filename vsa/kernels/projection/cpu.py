"""A structured projection and its sinusoids, with each block in L1 through all of its passes."""

from math import pi

import numpy as np

from vsa.backends import HostArray
from vsa.kernels.hadamard.cpu import butterflies
from vsa.kernels.phasors.cpu import cosine, sine
from vsa.kernels.projection import Finish
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.compiler import In, Out, kernel
from vsa.runtime.cpu.layout import aligned_scratch, row_at
from vsa.runtime.threads import run_ranges

_PER_RADIAN = np.float32(0.5 / pi)
_NO_PHASES = np.empty(0, np.float32)


@kernel
def _project_rows(
    first: int,
    last: int,
    rows: In[np.float32],
    diagonals: In[np.float32],
    phases: In[np.float32],
    out: Out[np.float32],
    features: int,
    blocks: int,
    n: int,
    width: int,
    size: np.float32,
) -> None:
    y, columns = aligned_scratch(n, out), phases.size or width
    for row in range(first, last):
        x, vector = row_at(rows, row, features), row_at(out, row, width)
        for block in range(blocks):
            for i in range(features):
                y[i] = x[i]
            y[features:] = 0
            for turn in range(block, diagonals.size // n, blocks):
                signs = row_at(diagonals, turn, n)
                for i in range(n):
                    y[i] *= signs[i]
                butterflies(y, 0, y, n, n, 1, out.dtype.type(1))
            start, count = block * n, min(n, columns - block * n)
            shifts, part = phases[start:], vector[start * (width // columns) :]
            if not phases.size:
                for i in range(count):
                    part[i] = y[i]
            elif width == columns:
                for i in range(count):
                    part[i] = size * cosine((y[i] + shifts[i]) * _PER_RADIAN)
            else:
                for i in range(count):
                    turns = (y[i] + shifts[i]) * _PER_RADIAN
                    part[2 * i] = size * cosine(turns)
                    part[2 * i + 1] = size * sine(turns)


def project(
    rows: HostArray, diagonals: HostArray, phases: HostArray = _NO_PHASES, *, finish: Finish
) -> HostArray | None:
    dim, is_complex, _, size = finish
    if diagonals.shape[-1].bit_count() > 1 or phases.size not in (0, dim):
        return None
    out = aligned_empty((len(rows), dim), np.dtype(np.complex64 if is_complex else np.float32))
    arrays = rows.ravel(), diagonals.ravel(), phases.ravel(), out.ravel().view(np.float32)
    sizes = rows.shape[1], *diagonals.shape[1:], 2 * dim if is_complex else dim
    run_ranges(
        _project_rows[()], len(rows), 4 * len(rows) * diagonals.nbytes, *arrays, *sizes, size
    )
    return out
