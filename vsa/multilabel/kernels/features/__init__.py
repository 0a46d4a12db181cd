"""Weighing and scaling features."""

import numpy as np
from scipy import sparse

from vsa.backends import HostArray
from vsa.multilabel.matrices import Matrix, owners, with_values
from vsa.runtime.primitive import primitive

#: A feature is judged on about this many of its rows, and on some imagined average ones.
MOST_ROWS, PRIOR_ROWS = 1024, 5
#: No value may lie further out than this many typical ones.
LIMIT = 100.0


@primitive("(l)->(f)", cpu="best_divergences", dtypes=["float64"])
def best_divergences(shares: HostArray, *, features: Matrix, labels: Matrix) -> HostArray:
    """For each feature, the largest Kullback-Leibler divergence of a label from its `shares`."""
    columns, best = features.tocsc(), np.zeros(features.shape[1])
    owners, rows = columns.T.tocoo().coords
    steps = 1 + np.diff(columns.indptr) // MOST_ROWS
    kept = (np.arange(rows.size) - columns.indptr[owners]) % steps[owners] == 0
    sample = sparse.csr_array((np.ones(kept.sum()), (owners[kept], rows[kept])), columns.T.shape)
    together = (sample @ labels).tocoo()
    feature, label, count = (x[together.data > 1] for x in (*together.coords, together.data))
    # One row is left out, so that a single one proves nothing.
    p = shares[label]
    q = (count - 1 + PRIOR_ROWS * p) / (np.diff(sample.indptr)[feature] - 1 + PRIOR_ROWS)
    np.maximum.at(best, feature, q * np.log(q / p) + (1 - q) * np.log((1 - q) / (1 - p)))
    return best


@primitive("(f),(f)->(m,f)", cpu="scaled", dtypes=["float64"])
def scaled(
    factors: HostArray,
    centres: HostArray,
    *,
    features: Matrix,
    evening: float,
    floor: float,
    centred: HostArray,
) -> Matrix:
    """Rows `z / √(evening·‖z‖² + floor)`, where z is `(x − centres)·factors` within ±`LIMIT`.

    `centred` lists, in order, the columns whose centre is not 0.
    """
    column = sparse.csr_array(np.ones((features.shape[0], 1)))
    features = features - column @ sparse.csr_array(centres[None, :])
    values, rows = (
        np.clip(features.data * factors[features.indices], -LIMIT, LIMIT),
        owners(features),
    )
    values *= ((evening * np.bincount(rows, values * values) + floor) ** -0.5)[rows]
    return with_values(features, values.astype(np.float32))
