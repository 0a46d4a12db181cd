"""Keeping the k best of a stream of scores."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.cpython.unsafe.numbers import trailing_zeros

from vsa.backends import HostArray
from vsa.runtime.cpu.compiler import In, Out, T, helper, intrinsic, kernel
from vsa.runtime.cpu.simd import Value, Vectors, data_pointer
from vsa.runtime.threads import run_ranges

#: The kernels keep their rankings sorted, which is slow for more places than this.
MAX_K = 256
#: How many scores `above` looks at.
RUN = 64


@intrinsic
def above(typing: Any, values: Any, at: Any, bar: Any) -> Any:
    """A bit for each of `values[at:][:RUN]` that is greater than `bar`."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> Value:
        vectors = Vectors(context, builder, values.dtype, lanes=RUN)
        run = vectors.load(data_pointer(context, builder, values, args[0]), args[1])
        compare = builder.icmp_signed if values.dtype == types.int32 else builder.fcmp_ordered
        return builder.bitcast(compare(">", run, vectors.splat(args[2])), ir.IntType(RUN))

    return types.int64(values, types.intp, values.dtype), generate


@helper
def exact_cosine(query: HostArray, query_length: float, item: HostArray, length: float) -> T:
    """The score of every kind of dense search. It is rounded once, so that equals stay equal."""
    dot = 0.0
    for i in range(query.size):
        dot += np.float64(item[i]) * query[i]
    return query.dtype.type((dot / length if length else 0.0) / query_length)


@helper
def offer(best: HostArray, places: HostArray, at: int, k: int, score: float, place: int) -> None:
    """Enter a score in the ranking `best[at:][:k]`. Of equal scores the earlier place wins."""
    slot = at + k
    while slot > at:
        rival = best[slot - 1]
        if not (score > rival or (score == rival and place < places[slot - 1])):
            break
        if slot < at + k:
            best[slot], places[slot] = rival, places[slot - 1]
        slot -= 1
    if slot < at + k:
        best[slot], places[slot] = score, place


@helper
def offer_all(
    best: HostArray,
    places: HostArray,
    at: int,
    k: int,
    scores: HostArray,
    start: int,
    count: int,
    place: int,
) -> None:
    """Enter `scores[start:][:count]`, which belong to the places from `place` on."""
    whole = count - count % RUN
    for run in range(0, whole, RUN):
        hits = above(scores, start + run, best[at + k - 1])
        while hits:
            i = run + trailing_zeros(hits)
            offer(best, places, at, k, scores[start + i], place + i)
            hits &= hits - 1
    for i in range(whole, count):
        offer(best, places, at, k, scores[start + i], place + i)


def empty_ranking(shape: tuple[int, ...], dtype: Any) -> tuple[HostArray, HostArray]:
    best, places = np.empty(shape, dtype), np.empty(shape, np.int64)
    best.fill(-np.inf if best.dtype.kind == "f" else -(2**31))
    places.fill(-1)
    return best, places


@kernel
def _rank_rows(
    first: int, last: int, scores: In[T], n: int, best: Out[T], places: Out[np.int64], k: int
) -> None:
    for row in range(first, last):
        at = row * k
        for i in range(k):  # Whatever they score, k are ranked, so no place is left at −1.
            score = scores[row * n + i]
            best[at + i], places[at + i] = -np.inf, n
            offer(best, places, at, i + 1, score if score == score else best[at + i], i)
        offer_all(best, places, at, k, scores, row * n + k, n - k, k)


def top_k(scores: HostArray, k: int) -> tuple[HostArray, HostArray] | None:
    if scores.ndim != 2 or not 0 < k <= min(MAX_K, scores.shape[1]):
        return None
    rows, n = scores.shape
    best, places = np.empty((rows, k), scores.dtype), np.empty((rows, k), np.int64)
    arguments = scores.ravel(), n, best.ravel(), places.ravel(), k
    run_ranges(_rank_rows[scores.dtype], rows, scores.nbytes, *arguments)
    return best, places
