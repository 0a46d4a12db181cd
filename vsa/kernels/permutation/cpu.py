"""One permutation of every row."""

import numpy as np

from vsa.backends import HostArray
from vsa.backends.base import aligned_empty
from vsa.runtime.cpu.broadcast import row_at
from vsa.runtime.cpu.compiler import In, Out, T, kernel
from vsa.runtime.cpu.layout import flat
from vsa.runtime.threads import run_ranges


@kernel
def _permute_rows(first: int, last: int, x: In[T], sources: In[np.int64], out: Out[T]) -> None:
    for row in range(first, last):
        values, result = row_at(x, row, sources.size), row_at(out, row, sources.size)
        for i in range(sources.size):
            result[i] = values[np.uint64(sources[i])]  # Unsigned, so not tested for wrapping.


def permute(x: HostArray, sources: HostArray) -> HostArray:
    """`x[..., sources]`, for elements of up to 8 bytes, which are moved as integers."""
    out, bits = aligned_empty(x.shape, x.dtype), np.dtype(f"i{x.itemsize}")
    arguments = flat(x).view(bits), sources, out.ravel().view(bits)
    run_ranges(_permute_rows[bits], x.size // len(sources), 2 * out.nbytes, *arguments)
    return out
