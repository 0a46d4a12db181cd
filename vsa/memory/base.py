"""What every kind of codebook can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import inf, isnan, prod
from typing import Any

import numpy as np

from vsa.arrays import beside, rescale
from vsa.backends import Array, HostArray, backend_of, find_backend, namespace, to_numpy
from vsa.backends.base import precision_of
from vsa.memory.decoding import decode
from vsa.memory.index.ranking import as_pairs
from vsa.memory.index.table import Table
from vsa.memory.labels import Labels
from vsa.memory.results import Decoded, Matches
from vsa.operands import same_library, whole_number
from vsa.random.draws import Name
from vsa.runtime.rows import Rows, gathered
from vsa.space import Space


class BaseCodebook(ABC):
    """Labelled items of one space."""

    #: Whether the items can be a Dask array.
    _shards = False

    def __init__(self, space: Space) -> None:
        if not isinstance(space, Space):
            raise TypeError(f"a codebook's first argument is a vsa.Space, not {space!r}")
        if space.operands.backend.lazy and not self._shards:
            raise ValueError(f"a {type(self).__name__} cannot be sharded; give it a NumPy space")
        self.space = space

    @abstractmethod
    def _contents(self) -> tuple[Labels, Table]:
        """The labels and the items, as they stand together."""

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    def labels(self) -> Sequence[Name]:
        """The labels, in the order that `indices` counts them in."""
        return self._contents()[0].names[:]

    def __iter__(self) -> Iterator[Name]:
        return iter(self.labels)

    def __contains__(self, label: object) -> bool:
        return label in self._contents()[0]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} items in {self.space!r}>"

    def __getitem__(self, labels: Any) -> Array:
        """The vector of a label, or of each in nested lists or an array: (..., d)."""
        known, table = self._contents()
        return gathered(table.rows(known.positions(labels)))

    def encode(self, labels: Any, keys: Array) -> Array:
        """`space.bind_bundle(self[labels], keys)`, without the vectors being gathered first.

        The lists of labels may differ in length: each takes as many keys as it needs.
        """
        known, table = self._contents()
        positions = known.positions(labels, ragged=True)
        keys = self._vectors(keys, table)
        if not positions.ndim or keys.ndim < 2 or positions.shape[-1] > keys.shape[-2]:
            raise ValueError(
                f"each label needs a key, but the labels have shape {positions.shape} "
                f"and the keys {tuple(keys.shape)}"
            )
        keys = keys[..., : positions.shape[-1], :]
        return self.space.bind_bundle_rows(self._values(table, positions), keys)

    def search(self, queries: Array, k: int = 1, *, threshold: float | None = None) -> Matches:
        """The k items with the largest cosine to each query: (..., d) to (..., k).

        Fewer are given only if the codebook has fewer. An item whose cosine is below `threshold`
        is no match, and nor is any for a query that is not finite.
        """
        known, table = self._contents()
        k = min(whole_number(k, "k", 1), table.size)
        if threshold is not None and isnan(threshold):
            raise ValueError("the threshold is a cosine, not NaN")
        least = -inf if threshold is None else float(threshold)
        queries = self._queries(queries, table)
        backend = backend_of(queries)
        if backend.lazy and not backend_of(table.stored).lazy:
            pairs = backend.map_batches(partial(_search_chunk, table, k, least), queries)
            return Matches(known, pairs["place"], pairs["score"])
        return Matches(
            known, *on_host_if_possible(partial(_search, k=k, least=least), table, queries)
        )

    def decode(self, bundle: Array, keys: Array, *, max_iterations: int = 200) -> Decoded:
        """The item bound to each key, solved for together: (..., d) and (..., n, d) to (..., n).

        This reads several times as many pairs as unbinding one key at a time can. The bundle may
        be noisy, rescaled or normalized, and may hold further pairs whose keys are not given.
        """
        known, table = self._contents()
        if not table.size:
            raise ValueError("an empty codebook has no values to decode to")
        bundle, keys = self._computed(bundle, table), self._computed(keys, table, any_scale=False)
        limit = whole_number(max_iterations, "max_iterations", 1)
        solve = partial(decode, self.space.model, limit=limit)
        return Decoded(known, *on_host_if_possible(solve, table, bundle, keys))

    def _values(self, table: Table, positions: HostArray) -> Array | Rows:
        return table.rows(positions)

    def _queries(self, queries: Array, table: Table) -> Array:
        return self._working(queries, table)

    def _vectors(self, x: Any, table: Table) -> Array:
        """`x` as vectors of the space, in the table's library."""
        operands = self.space.operands
        if find_backend(x) is None:
            _, x = operands.from_sequence(x, table.stored)
        same_library(operands.one(x)[1], table.stored)
        return x

    def _working(self, x: Any, table: Table, any_scale: bool = True) -> Array:
        x = self._vectors(x, table)
        backend = backend_of(x)
        if backend.dtype_name(x) != table.working:
            dtype = self.space.operands.common_dtype(backend, x)
            if any_scale and precision_of(dtype) == "float64":  # It may not fit float32.
                x = backend.run(rescale, backend.astype(x, dtype), to=1.0)
        return backend.astype(x, table.working)

    def _computed(self, x: Any, table: Table, any_scale: bool = True) -> Array:
        """`x` for work in rounds, which looks at the values as it goes."""
        x = self._working(x, table, any_scale)
        backend = backend_of(x)
        if backend.lazy:
            raise TypeError("decoding and factoring take no Dask arrays; compute them first")
        if not backend.xp.all(backend.xp.isfinite(x)):
            raise ValueError("cannot decode or factor vectors that hold NaN or infinity")
        return x


def on_host_if_possible(
    function: Callable[..., tuple[Any, ...]], table: Table, *arrays: Array
) -> tuple[Any, ...]:
    """`function(table, *arrays)`, with its arrays in the table's library wherever it ran."""
    twin = table.for_host(*arrays)
    if twin is None:
        return function(table, *arrays)
    backend, results = backend_of(table.stored), function(twin, *map(to_numpy, arrays))
    return tuple(
        x if type(x) is int else backend.from_host(np.asarray(x), arrays[0]) for x in results
    )


def _search(table: Table, queries: Array, k: int, least: float) -> tuple[Array, Array]:
    xp, (*batch, width) = namespace(queries), queries.shape
    if k and prod(batch):
        scores, places = table.best(xp.reshape(queries, (prod(batch), width)), k)
        places = xp.where(scores >= least, places, -1)
    else:
        nothing = np.empty((prod(batch), k), np.int64)
        scores = beside(nothing, queries, precision_of(table.working))
        places = beside(nothing, queries)
    return xp.reshape(places, (*batch, k)), xp.reshape(scores, (*batch, k))


def _search_chunk(table: Table, k: int, least: float, queries: HostArray) -> HostArray:
    places, scores = _search(table, queries, k, least)
    return as_pairs(scores, places)
