"""Numba kernels for weighing and scaling features."""

import numpy as np

from vsa.backends import HostArray
from vsa.multilabel.kernels.features import LIMIT, MOST_ROWS, PRIOR_ROWS
from vsa.multilabel.matrices import Matrix, with_values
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


@kernel
def _scale(
    new_ends: Out[T],
    new_columns: Out[T],
    new_values: Out[np.float32],
    ends: In[T],
    columns: In[T],
    values: In[np.float32],
    factors: In[np.float64],
    centres: In[np.float64],
    centred: In[np.int64],
    evening: float,
    floor: float,
) -> None:
    """Each row is merged with the centred columns, which it has even where it holds 0."""
    new_ends[0] = found = 0
    for row in range(ends.size - 1):
        at, stop, other, energy = ends[row], ends[row + 1], 0, 0.0
        while at < stop or other < centred.size:
            own = columns[at] if at < stop else factors.size
            next_centred = centred[other] if other < centred.size else factors.size
            column = min(own, next_centred)
            value = (values[at] if own == column else 0.0) - centres[column]
            value = min(max(value * factors[column], -LIMIT), LIMIT)
            new_columns[found], new_values[found] = column, value
            at, other = at + (own == column), other + (next_centred == column)
            found, energy = found + 1, energy + value * value
        new_ends[row + 1], size = found, (evening * energy + floor) ** -0.5
        for place in range(new_ends[row], found):
            new_values[place] *= size


def scaled(
    factors: HostArray,
    centres: HostArray,
    features: Matrix,
    evening: float,
    floor: float,
    centred: HostArray,
) -> Matrix | None:
    (rows, width), kind = features.shape, features.indices.dtype
    most = features.data.size + rows * centred.size
    if width != factors.size or (most >= 1 << 31 and kind == np.int32):
        return None
    ends, columns, values = np.empty(rows + 1, kind), np.empty(most, kind), np.empty(most, "f")
    parts = features.indptr, features.indices, features.data
    _scale[kind](ends, columns, values, *parts, factors, centres, centred, evening, floor)
    result = with_values(features, values[: ends[-1]])
    result.indices, result.indptr = columns[: ends[-1]], ends
    return result
