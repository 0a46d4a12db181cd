"""CPU kernels for training, where array operations would need large temporaries."""

from typing import Any

import numpy as np

from vsa.kernels.hadamard.cpu import butterflies
from vsa.runtime.cpu.compiler import In, Out, T, U, helper, kernel
from vsa.runtime.cpu.layout import aligned_scratch

#: The share of a row's mean square gradient that RMSprop keeps from step to step.
MEMORY, EPSILON = 0.99, 1e-9
# A feature is judged on about this many of its rows, and on some imagined average ones.
_MOST_ROWS, _PRIOR_ROWS = 1024, 5


@kernel
def descend(
    first: int,
    last: int,
    table: Out[np.float32],
    power: Out[np.float32],
    errors: In[np.float32],
    ends: In[T],
    examples: In[T],
    values: In[np.float32],
    width: int,
    rate: np.float32,
) -> None:
    """`optimizer.row_step` for the gradient `inputs.T @ errors`, one row of it at a time."""
    gradient = np.empty(width, np.float32)
    for row in range(first, last):
        if ends[row] == ends[row + 1]:
            continue
        gradient[:] = 0
        for at in range(ends[row], ends[row + 1]):
            error, value = errors[examples[at] * width :], values[at]
            for i in range(width):
                gradient[i] += value * error[i]
        energy = np.float32(0)
        for i in range(width):
            energy += gradient[i] * gradient[i]
        power[row] += energy * (1 - MEMORY) / width
        target, size = table[row * width :], np.float32(rate / (np.sqrt(power[row]) + EPSILON))
        for i in range(width):
            target[i] -= size * gradient[i]


@kernel
def best_divergences(
    first: int,
    last: int,
    best: Out[np.float64],
    ends: In[T],
    examples: In[T],
    label_ends: In[U],
    labels: In[U],
    shares: In[np.float64],
) -> None:
    """For each feature, the largest Kullback-Leibler divergence of a label from its `shares`."""
    counts, repeated = np.zeros(shares.size, np.int16), np.empty(shares.size + 1, np.uint32)
    for feature in range(first, last):
        start, stop = ends[feature], ends[feature + 1]
        rows, found = examples[start : stop : 1 + (stop - start) // _MOST_ROWS], 0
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
            q = (counts[label] - 1 + _PRIOR_ROWS * p) / (rows.size - 1 + _PRIOR_ROWS)
            if (q - p) ** 2 > best[feature] * p * (1 - p):  # χ² is an upper bound.
                divergence = q * np.log(q / p) + (1 - q) * np.log((1 - q) / (1 - p))
                best[feature] = max(best[feature], divergence)
        for row in rows:
            for label in labels[label_ends[row] : label_ends[row + 1]]:
                counts[np.uintp(label)] = 0


@helper
def _sigmoid(x: Any) -> Any:
    """From a series for exp(−x/64), because a call of `exp` would keep loops from vectorising."""
    one = np.float32(1)
    x = min(max(x, np.float32(-30)), np.float32(30))
    y = x * np.float32(-1 / 64)
    power = np.float32(1 / 6) + y * (np.float32(1 / 24) + y * np.float32(1 / 120))
    power = one + y * (one + y * (np.float32(1 / 2) + y * power))
    for _ in range(6):
        power *= power
    return one / (one + power)


@kernel
def shift_gradients(
    first: int,
    last: int,
    gradients: Out[np.float32],
    queries: In[np.float32],
    spectra: In[np.int16],
    bias: In[np.float32],
    ends: In[T],
    labels: In[T],
    n: int,
    one: np.float32,
) -> None:
    """Add the logistic loss's gradient, for the scores `fwht(query * spectra) + bias`.

    Each block of n scores is made, turned into errors and taken back while it is in L1.
    """
    scores = aligned_scratch(n, gradients)
    for row in range(first, last):
        query, gradient, at = queries[row * n :], gradients[row * n :], ends[row]
        for start in range(0, bias.size, n):
            weights, offsets = spectra[start:], bias[start : start + n]
            for i in range(n):
                scores[i] = query[i] * np.float32(weights[i])
            butterflies(scores, 0, scores, n, n, 1, one)
            for i in range(offsets.size):
                scores[i] = _sigmoid(scores[i] + offsets[i])
            scores[offsets.size :] = 0
            while at < ends[row + 1] and labels[at] < start + n:
                scores[labels[at] - start] -= one
                at += 1
            butterflies(scores, 0, scores, n, n, 1, one)
            for i in range(n):
                gradient[i] += scores[i] * np.float32(weights[i])
