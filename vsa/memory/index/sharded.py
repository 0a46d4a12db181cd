"""A table in the chunks of a lazy backend, each searched where it lies."""

from typing import Self

import numpy as np

from vsa.backends import Array, HostArray, backend_of
from vsa.backends.base import precision_of
from vsa.memory.index.dense import DenseTable
from vsa.memory.index.ranking import Ranking
from vsa.memory.index.table import LinearTable, RowTable, scoring_dtype


class ShardedTable(RowTable):
    def __init__(self, stored: Array) -> None:
        super().__init__(stored)
        self.working = scoring_dtype(self._backend.dtype_name(stored))

    def rows(self, positions: HostArray) -> Array:
        flat = positions.ravel()
        rows = self.stored[np.maximum(flat, 0), :] * (flat >= 0)[:, None]
        return rows.reshape(*positions.shape, self.stored.shape[1])

    def best(self, queries: Array, k: int, among: HostArray | None = None) -> Ranking:
        items = self.stored if among is None else self.stored[among, :]
        real = precision_of(self.working)
        scores, places = self._backend.best_of_shards(_rank, queries, items, k, real)
        if among is not None:
            places = backend_of(places).map_batches(among.take, places, whole=0)
        return scores, places

    def linear(self) -> LinearTable:
        raise NotImplementedError("a sharded codebook can be searched, but not decoded or factored")

    def _made_of(self, *arrays: Array) -> Self:
        return type(self)(*arrays)


def _rank(queries: HostArray, shard: HostArray, k: int) -> Ranking:
    if not np.isfinite(shard).all():
        raise ValueError("a codebook's vectors must be finite, but these hold NaN or infinity")
    return DenseTable(np.ascontiguousarray(shard)).best(queries, k)
