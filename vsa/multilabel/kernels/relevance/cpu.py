"""The Numba kernel of `best_divergences`, which counts one feature's labels at a time."""

import numpy as np

from vsa.backends import HostArray
from vsa.multilabel.kernels.relevance import MOST_ROWS, PRIOR_ROWS
from vsa.multilabel.matrices import Matrix
from vsa.runtime.cpu.compiler import In, Out, T, U, kernel
from vsa.runtime.threads import run_ranges


@kernel
def _best_divergences(
    first: int,
    last: int,
    best: Out[np.float64],
    ends: In[T],
    examples: In[T],
    label_ends: In[U],
    labels: In[U],
    shares: In[np.float64],
) -> None:
    counts, repeated = np.zeros(shares.size, np.int16), np.empty(shares.size + 1, np.uint32)
    for feature in range(first, last):
        start, stop = ends[feature], ends[feature + 1]
        rows, found = examples[start : stop : 1 + (stop - start) // MOST_ROWS], 0
        if rows.size < 2:
            continue
        for row in rows:
            for label in labels[label_ends[row] : label_ends[row + 1]]:
                count = counts[np.uintp(label)]
                counts[np.uintp(label)], repeated[np.uintp(found)] = count + 1, label
                found += count == 1
        for label in repeated[:found]:
            # One row is left out, so that a single one proves nothing.
            p = shares[label]
            q = (counts[label] - 1 + PRIOR_ROWS * p) / (rows.size - 1 + PRIOR_ROWS)
            if (q - p) ** 2 > best[feature] * p * (1 - p):  # χ² is an upper bound.
                divergence = q * np.log(q / p) + (1 - q) * np.log((1 - q) / (1 - p))
                best[feature] = max(best[feature], divergence)
        for row in rows:
            for label in labels[label_ends[row] : label_ends[row + 1]]:
                counts[np.uintp(label)] = 0


def best_divergences(shares: HostArray, features: Matrix, labels: Matrix) -> HostArray | None:
    if labels.shape != (features.shape[0], shares.size):
        return None
    columns, best = features.tocsc(), np.zeros(features.shape[1])
    parts = columns.indptr, columns.indices, labels.indptr, labels.indices
    search = _best_divergences[columns.indices.dtype, labels.indices.dtype]
    run_ranges(search, best.size, 64 * columns.nnz, best, *parts, shares)
    return best
