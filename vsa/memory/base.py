"""What every kind of codebook can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from math import inf, isnan, sqrt
from typing import Any, cast

import numpy as np

from vsa.arrays import beside, broadcast_shape, exact_scales
from vsa.backends import (
    Array,
    ArrayT,
    HostArray,
    Vectors,
    backend_of,
    find_backend,
)
from vsa.backends.base import precision_of
from vsa.memory.decoding.values import MOST_ROUNDS, decode
from vsa.memory.decoding.weights import taper, weighted
from vsa.memory.index.table import Table
from vsa.memory.labels import Labels
from vsa.memory.results import Decoded, Matches
from vsa.memory.scoring import search, soft_cleanup
from vsa.operands import positive, whole_number
from vsa.random.draws import Name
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

    def encode(self, labels: Any, keys: Vectors[ArrayT], *, weights: Any = None) -> ArrayT:
        """`space.bind_bundle(self[labels], keys)`, without the vectors being gathered first.

        Parameters
        ----------
        labels : nested lists or array of shape (..., n)
            The lists may differ in length: each takes as many keys as it needs.
        keys : array of shape (..., n, d)
        weights : list or array of shape (..., n), optional
            A real factor for each key's pair, such as `taper` gives.

        Returns
        -------
        array of shape (..., d)

        Examples
        --------
        >>> space = vsa.Space("hlb", 1024, seed=0)
        >>> book, keys = vsa.Codebook(space, ["cat", "dog"]), space.random(2)
        >>> book.encode([["dog", "cat"], ["cat"]], keys, weights=[1, 0.5]).shape
        (2, 1024)
        """
        known, table = self._contents()
        positions = known.positions(labels, ragged=True)
        keys = self._vectors(keys, table)
        if not positions.ndim or keys.ndim < 2 or positions.shape[-1] > keys.shape[-2]:
            raise ValueError(
                f"each label needs a key, but the labels have shape {positions.shape} "
                f"and the keys {tuple(keys.shape)}"
            )
        if weights is not None or (positions < 0).any():
            self.space.model.require("encoding with weights or gaps", "linear", "additive")
        keys = keys if weights is None else weighted(keys, weights)
        keys = keys[..., : positions.shape[-1], :]
        values, backend = self._values(table, positions), backend_of(keys)
        is_native = (
            values.dtype == keys.dtype and backend.dtype_name(keys) in self.space.operands.native
        )
        is_native &= self.space.model.obeys("additive")
        if not is_native or backend.lazy or backend is not backend_of(table.stored):
            return cast(ArrayT, self.space.bind_bundle(gathered(values), keys))
        broadcast_shape(values.shape, keys.shape)
        return cast(ArrayT, self.space.model.bind_bundle(values, keys))

    def search(
        self,
        queries: Vectors[ArrayT],
        k: int = 1,
        *,
        threshold: float | None = None,
        among: Iterable[Name] | None = None,
    ) -> Matches[ArrayT]:
        """The k items with the largest cosine to each query. The search is exact.

        If the model has a similarity of its own, that takes the place of the cosine.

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
        own = self.space.model if "cosine" in self.space.model.lacks else None
        return Matches(known, *search(table, queries, k=k, least=least, among=chosen, own=own))

    def cleanup(
        self, queries: Vectors[ArrayT], *, scale: float | None = None, steps: int = 1
    ) -> ArrayT:
        """Soft cleanup: the items' mean, weighted by the softmax of their cosines with each query.

        It is the update of a modern Hopfield network, and it is differentiable in the queries.

        Parameters
        ----------
        queries : array of shape (..., d)
        scale : float, optional
            The cosines are multiplied by this, by default √d. The larger it is, the nearer the
            result is to the best item alone.
        steps : int
            How many times to clean up, each time from the last result.

        Returns
        -------
        array of shape (..., d)

        Examples
        --------
        >>> space = vsa.Space("hlb", 1024, seed=0)
        >>> book = vsa.Codebook(space, ["cat", "dog", "owl"])
        >>> np.allclose(book.cleanup(book["owl"] + space["noise"]), book["owl"], atol=1e-4)
        True
        """
        self.space.model.require("soft cleanup", "additive", "cosine")
        table, steps = self._contents()[1], whole_number(steps, "steps", 1)
        if not table.size or backend_of(table.stored).lazy:
            raise ValueError("soft cleanup needs a codebook that is neither empty nor sharded")
        scale = sqrt(self.space.dim) if scale is None else positive(scale, "scale")
        result: ArrayT = soft_cleanup(
            table, self._working(queries, table), scale=scale, steps=steps
        )
        return result

    def decode(
        self,
        bundle: Vectors[ArrayT],
        keys: Vectors[ArrayT],
        *,
        weights: Any = None,
        max_iterations: int = MOST_ROUNDS,
    ) -> Decoded[ArrayT]:
        """The item bound to each key, solved for together.

        This reads several times as many pairs as unbinding one key at a time can. Keys and items
        may be correlated.

        Parameters
        ----------
        bundle : array of shape (..., d)
            It may be noisy, rescaled or normalized, and hold pairs whose keys are not given.
        keys : array of shape (..., n, d)
        weights : list or array of shape (..., n), optional
            The factor of each key's pair, up to a common scale. Without them, unequal factors are
            estimated, and fewer pairs can be read.
        max_iterations : int
            The most rounds of message passing.

        Returns
        -------
        Decoded
            Of shape (..., n).

        Examples
        --------
        >>> space = vsa.Space("hlb", 1024, seed=0)
        >>> book, keys = vsa.Codebook(space, 1000), space.random(100)
        >>> decoded = book.decode(book.encode(range(100), keys), keys)
        >>> decoded.labels == list(range(100)), bool(decoded.converged)
        (True, True)
        """
        known, table = self._contents()
        self.space.model.require("decode", "linear", "additive", "cosine")
        if not table.size:
            raise ValueError("an empty codebook has no values to decode to")
        if backend_of(table.stored).lazy:
            raise NotImplementedError("a sharded codebook cannot decode; give it a NumPy space")
        bundle, keys = self._working(bundle, table), self._working(keys, table, any_scale=False)
        if keys.ndim < 2:
            raise ValueError(f"keys have shape (..., n, {self.space.dim}), not {tuple(keys.shape)}")
        keys = keys if weights is None else weighted(keys, weights)
        limit = whole_number(max_iterations, "max_iterations", 1)
        return Decoded(known, *decode(table, bundle, keys, model=self.space.model, limit=limit))

    def taper(self, n: int) -> Array:
        """The gentlest weights with which n pairs can be read back from one vector.

        The heavy pairs are read first and subtracted, which uncovers the light ones. The price
        is that noise of a given size spoils more.

        Parameters
        ----------
        n : int
            More than single precision can hold is an error.

        Returns
        -------
        array of shape (n,)
            They fall from 1, and are all 1 if so few pairs need no taper.

        Examples
        --------
        >>> space = vsa.Space("hlb", 256, seed=0)
        >>> book, keys = vsa.Codebook(space, 100), space.random(100)
        >>> z = book.encode(range(100), keys, weights=book.taper(100))
        >>> book.decode(z, keys, weights=book.taper(100)).labels == list(range(100))
        True
        """
        table = self._contents()[1]
        freedom = self.space.dim * (2 if self.space.operands.is_complex else 1)
        weights = taper(whole_number(n, "n", 0), table.size, freedom)
        return beside(weights, table.stored, precision_of(table.working))

    def _values(self, table: Table, positions: HostArray) -> Array | Rows:
        return table.rows(positions)

    def _queries(self, queries: Array, table: Table) -> Array:
        return self._working(queries, table, any_scale="cosine" not in self.space.model.lacks)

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
