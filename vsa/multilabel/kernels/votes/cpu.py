"""The Numba kernel of `votes`: an inverted index, then a tally."""

from typing import Any

import numpy as np

from vsa.backends import HostArray
from vsa.memory.index.cpu.ranking import offer, offer_all
from vsa.multilabel.kernels.votes import BROAD, NEIGHBOURS, SHARP
from vsa.multilabel.matrices import Matrix
from vsa.runtime.cpu.compiler import In, Out, T, U, helper, kernel
from vsa.runtime.threads import run_ranges

# About what one query costs, as bytes streamed.
_QUERY_BYTES = 1 << 18


@helper
def _bar(cosines: HostArray) -> np.float32:
    """A value that at least `NEIGHBOURS` cosines exceed, or 0. It saves most of the sorting."""
    stride = 4 * NEIGHBOURS
    peaks = np.zeros(stride, np.float32)
    for start in range(0, cosines.size - stride + 1, stride):
        run = cosines[start:]
        for i in range(stride):
            peaks[i] = run[i] if run[i] > peaks[i] else peaks[i]
    bar = np.float32(0)
    for peak in peaks:
        if peak > bar:
            above = 0
            for i in range(stride):
                above += peaks[i] > peak
            bar = peak if above >= NEIGHBOURS else bar
    return bar


@kernel
def _tally(
    first: int,
    last: int,
    candidates: Out[np.int64],
    shares: Out[np.float32],
    asked: int,
    further: int,
    ends: In[np.int64],
    features: In[np.int64],
    values: In[np.float32],
    posting_ends: In[T],
    posting_rows: In[T],
    posting_values: In[np.float32],
    label_ends: In[U],
    labels: In[U],
    n_labels: int,
) -> None:
    cosines = np.empty(label_ends.size - 1, np.float32)
    best, nearest = np.empty(NEIGHBOURS, np.float32), np.empty(NEIGHBOURS, np.int64)
    # Only the totals of labels that are `seen` have been written, so a call clears little memory.
    totals, seen = np.empty((n_labels, 2)), np.zeros(n_labels, np.bool_)
    voted, ranked = np.empty(n_labels, np.int64), np.empty(further, np.float32)
    for row in range(first, last):
        cosines[:] = 0
        for at in range(ends[row], ends[row + 1]):
            own = slice(posting_ends[features[at]], posting_ends[features[at] + 1])
            rows, weights, value = posting_rows[own], posting_values[own], values[at]
            for i in range(rows.size):
                cosines[np.uint64(rows[i])] += value * weights[i]
        best[:] = _bar(cosines)
        nearest[:] = -1
        offer_all(best, nearest, 0, NEIGHBOURS, cosines, 0, cosines.size, 0)

        found, all_broad, all_sharp = 0, 0.0, 0.0
        for place in range(NEIGHBOURS):
            neighbour = nearest[place]
            if neighbour < 0:
                break
            ratio = np.float64(best[place]) / best[0]
            broad, sharp = ratio**BROAD, ratio**SHARP
            all_broad, all_sharp = all_broad + broad, all_sharp + sharp
            for label in labels[label_ends[neighbour] : label_ends[neighbour + 1]]:
                if not seen[label]:
                    seen[label], voted[found] = True, label
                    totals[label, 0] = totals[label, 1] = 0
                    found += 1
                totals[label, 0] += broad
                totals[label, 1] += sharp

        start = row * (asked + further)
        for at in range(start, start + asked):
            label = candidates[at]
            if seen[label]:
                shares[2 * at] = totals[label, 0] / all_broad
                shares[2 * at + 1], seen[label] = totals[label, 1] / all_sharp, False
        others = candidates[start + asked :][:further]
        ranked[:] = 0
        for label in voted[:found]:
            if seen[label]:
                share: Any = np.float32(totals[label, 0] / all_broad)
                offer(ranked, others, 0, further, share, label)
                seen[label] = False
        for place in range(further):
            label = others[place]
            if label >= 0:
                at = start + asked + place
                shares[2 * at], shares[2 * at + 1] = ranked[place], totals[label, 1] / all_sharp


def votes(
    asked: HostArray, queries: Matrix, postings: Matrix, labels: Matrix, further: int
) -> tuple[HostArray, HostArray] | None:
    count, size = asked.shape
    fits = queries.shape == (count, postings.shape[0]) and postings.shape[1] == labels.shape[0]
    if not fits or asked.view(np.uint64).max() >= labels.shape[1]:
        return None
    candidates = np.full((count, size + further), -1)
    candidates[:, :size], shares = asked, np.zeros((count, size + further, 2), np.float32)
    run_ranges(
        _tally[postings.indices.dtype, labels.indices.dtype],
        count,
        count * _QUERY_BYTES,
        *(candidates.ravel(), shares.ravel(), size, further),
        *(queries.indptr.astype(np.int64), queries.indices.astype(np.int64), queries.data),
        *(postings.indptr, postings.indices, postings.data),
        *(labels.indptr, labels.indices, labels.shape[1]),
    )
    return candidates, shares
