"""A table in Dask chunks, each searched where it lies."""

from functools import partial

import numpy as np

from vsa.backends import Array, HostArray, backend_of
from vsa.backends.base import precision_of
from vsa.backends.dask import BACKEND, best_of_shards
from vsa.memory.index.ranking import Ranking, as_pairs, pair_dtype
from vsa.memory.index.table import DenseTable, LinearTable, Table, scoring_dtype


class ShardedTable(Table):
    """Dask queries give lazy results. NumPy queries are answered at once, in NumPy."""

    def __init__(self, vectors: Array) -> None:
        self.stored, self.size = vectors, vectors.shape[0]
        self.working = scoring_dtype(BACKEND.dtype_name(vectors))

    def rows(self, positions: HostArray) -> Array:
        flat = positions.ravel()
        rows = self.stored[np.maximum(flat, 0), :] * (flat >= 0)[:, None]
        return rows.reshape(*positions.shape, self.stored.shape[1])

    def best(self, queries: Array, k: int) -> Ranking:
        lazy = backend_of(queries).lazy
        pairs = best_of_shards(
            *(partial(_rank, k=k), partial(_merge, k=k)),
            *(queries if lazy else BACKEND.from_numpy(queries), self.stored),
            *(k, pair_dtype(precision_of(self.working))),
        )
        pairs = pairs if lazy else pairs.compute()
        return pairs["score"], pairs["place"]

    def linear(self) -> LinearTable:
        raise NotImplementedError("a sharded codebook can be searched, but not decoded or factored")

    def to_numpy(self) -> Table:
        return DenseTable(BACKEND.to_numpy(self.stored))


def _rank(queries: HostArray, shard: HostArray, start: HostArray, k: int) -> HostArray:
    """The shard's k best, padded with no matches if it has fewer items."""
    table = DenseTable(np.ascontiguousarray(shard))
    if not np.isfinite(table.lengths).all():
        raise ValueError("a codebook's vectors must be finite, but these hold NaN or infinity")
    shape = len(queries), k
    pairs = as_pairs(np.full(shape, -np.inf, table.lengths.dtype), np.full(shape, -1))
    if len(queries) and (found := min(k, table.size)):
        scores, places = table.best(queries, found)
        pairs[:, :found] = as_pairs(scores, np.where(places < 0, -1, places + start))
    return pairs


def _merge(pairs: HostArray, k: int) -> HostArray:
    order = np.argsort(-pairs["score"], axis=-1, kind="stable")
    return np.take_along_axis(pairs, order[:, :k], axis=-1)
