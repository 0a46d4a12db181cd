"""`ranking.exactly_scaled` in one call, since a search for one query shows every step."""

import numpy as np

from vsa.arrays import SAFE_LENGTH
from vsa.backends import HostArray
from vsa.kernels.similarity.cpu import length_of
from vsa.memory.index.ranking import exactly_scaled
from vsa.runtime.cpu.compiler import In, Out, T, U, kernel
from vsa.runtime.cpu.layout import row_at
from vsa.runtime.threads import run_ranges


@kernel
def _measure_rows(
    first: int, last: int, x: In[T], lengths: Out[np.float64], dim: int, zero: U
) -> None:
    for row in range(first, last):
        lengths[row] = length_of(row_at(x, row, dim), zero)


def lengths_of(x: HostArray) -> HostArray:
    """The length of each row in float64, which holds that of any float32."""
    real, lengths = np.float64 if x.dtype == np.float64 else np.float32, np.empty(len(x))
    run_ranges(_measure_rows[x.dtype, real], len(x), x.nbytes, x.ravel(), lengths, x.shape[1], 0)
    return lengths


def scaled_queries(queries: HostArray) -> tuple[HostArray, HostArray]:
    """Queries at a safe scale, and their lengths: 1 for zero, and NaN for any not finite."""
    queries = np.ascontiguousarray(queries)
    lengths = lengths_of(as_real(queries))
    least, most = (lengths[0],) * 2 if len(lengths) == 1 else (lengths.min(), lengths.max())
    if least > SAFE_LENGTH and most < 1 / SAFE_LENGTH:
        return queries, lengths
    queries, to_cosines = exactly_scaled(queries)
    lengths = lengths_of(as_real(queries))
    return queries, np.where(np.isnan(to_cosines[:, 0]), np.nan, lengths + (lengths == 0))


def as_real(x: HostArray) -> HostArray:
    """The real part of a complex dot product is a real one of twice the length."""
    return x.view(x.real.dtype) if x.dtype.kind == "c" else x
