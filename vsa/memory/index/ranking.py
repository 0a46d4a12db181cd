"""The k best of many scores, without all of them in memory."""

from collections.abc import Callable

import numpy as np

from vsa.backends import Array, DType, HostArray, backend_of
from vsa.runtime.dispatch import TUNED_TYPES, cpu_kernels

Ranking = tuple[Array, Array]

#: The tuned kernels keep their rankings sorted, which is slow for more places than this.
MAX_TUNED_K = 256

_BLOCK_QUERIES = 1024
_BLOCK_ELEMENTS = 1 << 22


def pair_dtype(score: DType) -> DType:
    return np.dtype([("score", score), ("place", np.int64)])


def as_pairs(scores: HostArray, places: HostArray) -> HostArray:
    """A ranking as one array, as a Dask task must give it."""
    pairs: HostArray = np.empty(scores.shape, pair_dtype(scores.dtype))
    pairs["score"], pairs["place"] = scores, places
    return pairs


def top_k(scores: Array, k: int) -> Ranking:
    """The k largest of each row, best first, and their positions: (m, n) to (m, k) twice."""
    backend = backend_of(scores)
    views = backend.host_views(scores) if k <= MAX_TUNED_K else None
    if (
        views
        and views[0].dtype.char in TUNED_TYPES
        and (cpu := cpu_kernels("memory.index.cpu.ranking"))
    ):
        best, places = cpu.top_k(views[0], k)
        return backend.from_host(best, scores), backend.from_host(places, scores)
    return backend.top_k(scores, k)


def top_k_by_blocks(
    score: Callable[[Array, int, int], Array], queries: Array, size: int, k: int, multiple: int = 1
) -> Ranking:
    """The top k of `score(queries, 0, size)`, in blocks that start at multiples of `multiple`."""
    xp, (count, dim) = backend_of(queries).xp, queries.shape
    rows = max(1, min(count, _BLOCK_QUERIES, _BLOCK_ELEMENTS // multiple))
    if count > rows:
        batches = (queries[i : min(i + rows, count), :] for i in range(0, count, rows))
        parts = [top_k_by_blocks(score, batch, size, k, multiple) for batch in batches]
        return xp.concat([part[0] for part in parts]), xp.concat([part[1] for part in parts])
    # Scoring may copy its block of items, so blocks stay small even for one query.
    columns = max(k, _BLOCK_ELEMENTS // max(rows, dim // multiple))
    columns += -columns % multiple
    best, places = top_k(score(queries, 0, min(columns, size)), k)
    for start in range(columns, size, columns):
        stop = min(start + columns, size)
        rivals, their_places = top_k(score(queries, start, stop), min(k, stop - start))
        their_places = xp.astype(their_places + start, places.dtype)
        best, winners = top_k(xp.concat([best, rivals], axis=-1), k)
        places = xp.take_along_axis(xp.concat([places, their_places], axis=-1), winners, axis=-1)
    return best, places
