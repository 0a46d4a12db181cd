"""One permutation of every row."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vsa.backends import HostArray
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.compiler import In, Out, T, kernel
from vsa.runtime.cpu.layout import flat, row_at
from vsa.runtime.threads import run_ranges


@kernel
def _permute_rows(first: int, last: int, x: In[T], sources: In[np.int64], out: Out[T]) -> None:
    for row in range(first, last):
        values, result = row_at(x, row, sources.size), row_at(out, row, sources.size)
        for i in range(sources.size):
            result[i] = values[np.uint64(sources[i])]  # Unsigned, so not tested for wrapping.


def reorder(
    x: HostArray, sources: Callable[..., HostArray], arguments: tuple[Any, ...]
) -> HostArray | None:
    """Elements of up to 8 bytes are moved as integers."""
    order = sources(*arguments)
    if x.itemsize > 8 or order.shape != x.shape[-1:]:
        return None
    out, bits = aligned_empty(x.shape, x.dtype), np.dtype(f"i{x.itemsize}")
    views = flat(x).view(bits), order, out.ravel().view(bits)
    run_ranges(_permute_rows[bits], x.size // len(order), 2 * out.nbytes, *views)
    return out
