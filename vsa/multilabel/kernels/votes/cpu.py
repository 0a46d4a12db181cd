"""The Numba kernel of `votes`: an inverted index, then a tally."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from vsa.backends import HostArray
from vsa.memory.index.cpu.ranking import RUN, above
from vsa.multilabel.kernels.votes import BROAD, NEIGHBOURS, SHARP
from vsa.multilabel.matrices import Matrix
from vsa.runtime.cpu.compiler import In, Out, T, U, helper, kernel
from vsa.runtime.threads import run_ranges

# About what one query costs, as bytes streamed.
_QUERY_BYTES = 1 << 18
_LOW = (1 << 32) - 1


@helper
def _bar(values: HostArray, k: int) -> np.float32:
    """A number that at least k of the values exceed, or 0. It saves most of the sorting."""
    peaks = np.zeros(2 * RUN, np.float32)
    for start in range(0, values.size, RUN):
        run, own = values[start:], peaks[start % peaks.size :]
        for i in range(RUN):
            own[i] = run[i] if run[i] > own[i] else own[i]
    bar = np.float32(0)
    for peak in peaks:
        higher = np.int32(0)
        for i in range(2 * RUN):
            higher = np.int32(higher + (peaks[i] > peak))
        bar = max(bar, peak if higher >= k else np.float32(0))
    return bar


@helper
def _keep_best(keys: HostArray, count: int, k: int, spare: HostArray) -> int:
    """Sort the k largest of `count` distinct keys to the front, without a branch to mispredict."""
    for key in keys[:count]:
        place = 0
        for i in range(count):
            place += keys[i] > key
        spare[place] = key
    for i in range(min(count, k)):
        keys[i] = spare[i]
    return min(count, k)


@helper
def _select(values: HostArray, names: HostArray, k: int, keys: HostArray, spare: HostArray) -> int:
    """The k largest positive values, as keys: a value's bits, and below them its name's, inverted.

    The values are padded to a multiple of `RUN`. Without names, their places serve.
    """
    bar, bits, count = _bar(values, k), values.view(np.int32), 0
    for start in range(0, values.size, RUN):
        hits = above(values, start, bar)
        while hits:
            at = start + trailing_zeros(hits)
            keys[count] = np.int64(bits[at]) << 32 | _LOW - (names[at] if names.size else at)
            count, hits = count + 1, hits & (hits - 1)
        if count > keys.size - RUN:
            count = _keep_best(keys, count, k, spare)
            if not names.size:  # A later place loses a tie.
                bar = values[_LOW - (keys[k - 1] & _LOW)]
    return _keep_best(keys, count, k, spare)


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
    cosines = np.empty((label_ends.size - 1 + RUN) // RUN * RUN, np.float32)
    keys = np.empty(2 * max(NEIGHBOURS, further) + 2 * RUN, np.int64)
    spare, liked = np.empty_like(keys), np.empty(n_labels + RUN, np.float32)
    # A label's totals are at its slot, counted from 1, so a call clears and touches little memory.
    slots, totals = np.zeros(n_labels, np.uint32), np.empty((n_labels + 2, 2))
    voted = np.empty(n_labels + 2, np.int64)
    for row in range(first, last):
        cosines[:] = 0
        for at in range(ends[row], ends[row + 1]):
            own = slice(posting_ends[features[at]], posting_ends[features[at] + 1])
            rows, weights, value = posting_rows[own], posting_values[own], values[at]
            for i in range(rows.size):
                cosines[np.uint64(rows[i])] += value * weights[i]

        found, all_broad, all_sharp = 0, 0.0, 0.0
        totals[1] = 0
        for key in keys[: _select(cosines, voted[:0], NEIGHBOURS, keys, spare)]:
            neighbour = _LOW - (key & _LOW)
            ratio = np.float64(cosines[neighbour]) / cosines[_LOW - (keys[0] & _LOW)]
            broad, sharp = ratio**BROAD, ratio**SHARP
            all_broad, all_sharp = all_broad + broad, all_sharp + sharp
            for place in range(
                np.uint64(label_ends[neighbour]), np.uint64(label_ends[neighbour + 1])
            ):
                own_label = np.uint64(labels[place])
                is_new = slots[own_label] == 0
                voted[found] = own_label
                found += is_new
                slot = np.uint64(slots[own_label] + found * is_new)
                slots[own_label] = slot
                totals[slot, 0] += broad
                totals[slot, 1] += sharp
                totals[np.uint64(found + 1), 0] = totals[np.uint64(found + 1), 1] = 0

        own_labels = candidates[row * (asked + further) :][: asked + further]
        liked[found : found + RUN] = 0
        for i in range(found):
            liked[i] = totals[i + 1, 0] / all_broad
        for label in own_labels[:asked]:
            if slots[label]:
                liked[slots[label] - 1] = 0
        others = _select(liked[: (found + RUN) // RUN * RUN], voted, further, keys, spare)
        for i in range(others):
            own_labels[asked + i] = _LOW - (keys[i] & _LOW)
        for i in range(asked + others):
            slot, at = np.uint64(slots[own_labels[i]]), 2 * (row * own_labels.size + i)
            if slot:
                shares[at], shares[at + 1] = (
                    totals[slot, 0] / all_broad,
                    totals[slot, 1] / all_sharp,
                )
        for i in range(found):
            slots[voted[i]] = 0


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
