"""The sign with fair ties, in two passes over a row that stays in cache."""

import numpy as np

from vsa.backends import HostArray
from vsa.backends.base import aligned_empty
from vsa.runtime.cpu.broadcast import row_at
from vsa.runtime.cpu.compiler import In, Out, T, kernel
from vsa.runtime.cpu.layout import flat
from vsa.runtime.threads import run_ranges


@kernel
def _settle_rows(
    first: int, last: int, x: In[T], salts: In[np.int32], out: Out[T], dim: int
) -> None:
    weights, factors, terms = row_at(salts, 0, dim), row_at(salts, 1, dim), row_at(salts, 2, dim)
    up, down = out.dtype.type(1), out.dtype.type(-1)
    for row in range(first, last):
        values, result, digest = row_at(x, row, dim), row_at(out, row, dim), np.int32(0)
        for i in range(dim):
            digest = np.int32(digest + weights[i] * (np.int32(values[i] > 0) - (values[i] < 0)))
        for i in range(dim):
            coin = down if np.int32(digest * factors[i] + terms[i]) < 0 else up
            value = coin if values[i] == 0 else values[i]
            result[i] = up if value > 0 else down if value < 0 else value


def majority(x: HostArray, salts: HostArray) -> HostArray:
    out, dim = aligned_empty(x.shape, x.dtype), x.shape[-1]
    arguments = flat(x), salts.ravel(), out.ravel(), dim
    run_ranges(_settle_rows[x.dtype], x.size // dim, 2 * out.nbytes, *arguments)
    return out
