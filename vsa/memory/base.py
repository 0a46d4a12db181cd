"""What every kind of codebook can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from math import inf, isnan, prod
from typing import Any

import numpy as np

from vsa.arrays import beside, broadcast_shape, exact_scales
from vsa.backends import (
    Array,
    ArrayT,
    HostArray,
    Vectors,
    backend_of,
    find_backend,
    namespace,
)
from vsa.backends.base import precision_of
from vsa.memory.decoding import decode
from vsa.memory.index.table import Table
from vsa.memory.labels import Labels
from vsa.memory.results import Decoded, Matches
from vsa.model import Model
from vsa.operands import whole_number
from vsa.random.draws import Name
from vsa.runtime.primitive import primitive
from vsa.runtime.rows import Rows, gathered
from vsa.space import Space


class BaseCodebook(ABC):
    """Labelled items of one space."""

    #: Whether the items can be in the chunks of a lazy backend.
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
        """The vectors of labels.

        Parameters
        ----------
        labels : a label, or nested lists or an array of them, of shape (...)

        Returns
        -------
        array of shape (..., d)

        Examples
        --------
        >>> vsa.Codebook(vsa.Space("hlb", 64), ["cat", "dog"])[["dog", "dog", "cat"]].shape
        (3, 64)
        """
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
        values, backend = self._values(table, positions), backend_of(keys)
        is_native = (
            values.dtype == keys.dtype and backend.dtype_name(keys) in self.space.operands.native
        )
        if not is_native or backend.lazy or backend is not backend_of(table.stored):
            return self.space.bind_bundle(gathered(values), keys)
        broadcast_shape(values.shape, keys.shape)
        return self.space.model.bind_bundle(values, keys)

    def search(
        self,
        queries: Vectors[ArrayT],
        k: int = 1,
        *,
        threshold: float | None = None,
        among: Iterable[Name] | None = None,
    ) -> Matches[ArrayT]:
        """The k items with the largest cosine to each query. The search is exact.

        Parameters
        ----------
        queries : array of shape (..., d)
            One that is not finite matches nothing.
        k : int
            Fewer are given only if there are fewer items to choose from.
        threshold : float, optional
            An item whose cosine is below this is no match.
        among : iterable of labels, optional
            The only items to consider. They are not copied.

        Returns
        -------
        Matches
            Of shape (..., k), best first. Equal scores are in the order of `labels`.

        Examples
        --------
        >>> space = vsa.Space("hlb", 1024, seed=0)
        >>> book = vsa.Codebook(space, ["cat", "dog", "owl"])
        >>> book.search(2 * book["owl"] + book["cat"], k=2).labels
        ['owl', 'cat']
        >>> book.search(2 * book["owl"] + book["cat"], among=["cat", "dog"]).labels
        ['cat']
        """
        known, table = self._contents()
        chosen = None if among is None else np.unique(known.positions(among))
        k = min(whole_number(k, "k", 1), table.size if chosen is None else len(chosen))
        if threshold is not None and isnan(threshold):
            raise ValueError("the threshold is a cosine, not NaN")
        least = -inf if threshold is None else float(threshold)
        queries = self._queries(queries, table)
        return Matches(known, *_search(table, queries, k=k, least=least, among=chosen))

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
        return Decoded(known, *_decode(table, bundle, keys, model=self.space.model, limit=limit))

    def _values(self, table: Table, positions: HostArray) -> Array | Rows:
        return table.rows(positions)

    def _queries(self, queries: Array, table: Table) -> Array:
        return self._working(queries, table)

    def _vectors(self, x: Any, table: Table) -> Array:
        """`x` as vectors of the space, in the table's library."""
        operands = self.space.operands
        if find_backend(x) is None:
            _, x = operands.from_sequence(x, table.stored)
        backend, x = operands.one(x)
        backend.with_other(backend_of(table.stored))
        return x

    def _working(self, x: Any, table: Table, any_scale: bool = True) -> Array:
        x = self._vectors(x, table)
        backend = backend_of(x)
        if backend.dtype_name(x) != table.working:
            dtype = self.space.operands.common_dtype(backend, x)
            if any_scale and precision_of(dtype) == "float64":  # It may not fit float32.
                x = backend.astype(x, dtype)
                x = x * exact_scales(x)
        return backend.astype(x, table.working)

    def _computed(self, x: Any, table: Table, any_scale: bool = True) -> Array:
        """`x` for work in rounds, which looks at the values as it goes."""
        x = self._working(x, table, any_scale)
        backend = backend_of(x)
        if backend.lazy:
            raise TypeError("decoding and factoring take no lazy arrays; compute them first")
        if not backend.xp.all(backend.xp.isfinite(x)):
            raise ValueError("cannot decode or factor vectors that hold NaN or infinity")
        return x


@primitive("(s,n),(n)->(k),(k)", in_numpy=True)
def _search(
    table: Table, queries: Array, *, k: int, least: float, among: HostArray | None
) -> tuple[Array, Array]:
    """The positions and the scores of the matches."""
    (*batch, width), count = queries.shape, prod(queries.shape[:-1])
    if not k * count:
        nothing = np.empty((*batch, k), np.int64)
        return beside(nothing, queries), beside(nothing, queries, precision_of(table.working))
    xp = namespace(queries)
    scores, places = table.best(xp.reshape(queries, (count, width)), k, among)
    places = xp.where(scores >= least, places, -1)
    return xp.reshape(places, (*batch, k)), xp.reshape(scores, (*batch, k))


@primitive("(s,_),(n),(m,n)->(m),(m),()", in_numpy=True)
def _decode(table: Table, bundle: Array, keys: Array, *, model: Model, limit: int) -> Any:
    return decode(model, table, bundle, keys, limit)
