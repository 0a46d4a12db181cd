"""Rows of numbers as bundles of key-level pairs."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY
from math import prod
from operator import mul
from typing import Any

import numpy as np

from vsa.arrays import Binary, is_integer
from vsa.backends import Array, HostArray, backend_of, find_backend, namespace
from vsa.elementwise import ElementwiseModel
from vsa.encoders.base import (
    NumberEncoder,
    Table,
    check_name,
    derived,
    from_domain,
    own_vectors,
    private_names,
    to_domain,
)
from vsa.encoders.levels import DEFAULT_LEVELS, level_count, level_table
from vsa.encoders.values import Scale, as_numbers, flagged
from vsa.kernels.products import multiply_accumulate
from vsa.kernels.sparse_sums import Terms, sum_products
from vsa.memory.labels import as_names
from vsa.model import Model
from vsa.operands import is_single, vector_count, whole_number
from vsa.random.draws import Name
from vsa.runtime.primitive import primitive
from vsa.runtime.rows import Rows, gathered

# From this many rows on, packing the table for the cache pays.
_PACKED_ROWS = 8


class Record(NumberEncoder):
    """Σ bind(level of the value, key of the feature) for each row: (..., features) to (..., d).

    Parameters
    ----------
    space : Space
    features : int, or iterable of names
        Names have the keys `space[names]`, and pick the values from a data frame, one of its
        rows, a dict, or a list of dicts.
    levels : int, optional
    clip : bool
    name : str
        As for `Level`, whose vectors these are.
    low, high : float, or one for each feature
        The values of the first and the last level.
    keys : array of shape (features, d), optional
    vectors : array of shape (levels, d), optional
        Your own vectors for the features, and for the levels. The attributes of these names give
        those in use.

    Examples
    --------
    >>> record = vsa.encoders.Record(vsa.Space("hlb", 1024, seed=0), ["age", "score"], high=100)
    >>> np.array_equal(record({"score": 90, "age": 40}), record([40, 90]))
    True
    """

    features: int | Iterable[Name]
    _: KW_ONLY
    levels: int | None = None
    low: Any = 0.0
    high: Any = 1.0
    clip: bool = False
    name: str = ""
    keys: Table = Table()
    vectors: Table = Table()

    @property
    def _axes(self) -> int:
        return 1

    @property
    def _names(self) -> tuple[Name, ...]:
        return () if isinstance(self.features, int) else tuple(self.features)

    @property
    def _width(self) -> int:
        return self.features if isinstance(self.features, int) else len(self._names)

    def _check(self) -> None:
        super()._check()
        check_name(self.name)
        names = None if is_single(self.features) else tuple(as_names(self.features))
        count = whole_number(self.features if names is None else len(names), "features", 1)
        self.features = names or vector_count(count, "features")
        self.keys = own_vectors(self.space, vars(self)["keys"], count, "keys")
        self.vectors = own = own_vectors(self.space, vars(self)["vectors"], None, "vectors")
        self.levels = level_count(self.space, self.levels, own)
        (self.low, self.high), self.clip = self._scale.ends(), bool(self.clip)

    @derived
    def _scale(self) -> Scale:
        return Scale(self.levels or DEFAULT_LEVELS, self.low, self.high, self.clip, self._width)

    @derived
    def _vectors(self) -> Array:
        return level_table(self.space, self._scale.levels, self.name, vars(self)["vectors"])

    @derived
    def _keys(self) -> Array:
        if (own := vars(self)["keys"]) is not None:
            return own
        return self.space[self._names or private_names("record", self.name, range(self._width))]

    @derived
    def _factors(self) -> tuple[Array, Array]:
        """Transformed once, so that a row costs one inverse transform and no other."""
        return to_domain(self.space, self._vectors), to_domain(self.space, self._keys)

    def _encode(self, data: Any) -> Array:
        like = self._keys
        indices, bad = self._scale(as_numbers(self._columns(data), like, self._width), like)
        if self.space.model.obeys("additive"):
            rows = from_domain(self.space, _sums(*self._factors, indices, model=self.space.model))
        else:
            rows = self.space.bind_bundle(gathered(Rows(self._vectors, indices)), self._keys)
        return flagged(rows, backend_of(bad).xp.any(bad, axis=-1))

    def _steps(self, x: HostArray) -> HostArray:
        """The level of each value. Rows with the same levels have the same vector."""
        return np.asarray(self._scale(as_numbers(x, x, self._width), x)[0])

    def _columns(self, data: Any) -> Any:
        """Data that has names, in the order of the features' names; other data as it is."""
        if not (names := self._names):
            return data
        if isinstance(data, (np.ndarray, np.void)) and data.dtype.names:
            data = {name: data[name] for name in data.dtype.names}
        if find_backend(data):
            return data
        if isinstance(data, (list, tuple)) and not hasattr(data, "_fields"):
            is_flat = not data or isinstance(data[0], (int, float, np.number))
            return data if is_flat else [self._columns(row) for row in data]
        data = data._asdict() if hasattr(data, "_fields") else data
        labels = data.columns if hasattr(data, "columns") else getattr(data, "keys", list)()
        missing = [name for name in names if name not in labels]
        # A pandas row that has only positions for labels is read by position.
        is_named = isinstance(data, Mapping) or hasattr(data, "columns")
        if missing and not is_named and list(labels) == list(range(len(labels))):
            return data
        if missing:
            raise ValueError(f"the data has no column {missing[0]!r}")
        if hasattr(data, "columns"):
            return data[list(names)]
        columns = [data[name] for name in names]
        return (namespace(columns[0]) if find_backend(columns[0]) else np).stack(columns, axis=-1)


@primitive("(_,n),(f,n),(f)->(n)", in_numpy=True)
def _sums(levels: Array, keys: Array, indices: Array, *, model: Model) -> Array:
    backend, count, features = backend_of(keys), prod(indices.shape[:-1]), keys.shape[0]
    is_product = isinstance(model, ElementwiseModel)
    if not backend.mutable:  # The fused primitives would take it whole.
        bind = mul if is_product else model.bind
        return backend.run(_feature_by_feature, levels, keys, indices, bind=bind)
    if not is_product:
        return model.bind_bundle(Rows(levels, indices), keys)
    if count < _PACKED_ROWS or not backend.is_host:
        return multiply_accumulate(Rows(levels, indices), keys)
    pairs = np.empty((count, features, 2), np.int32)
    pairs[..., 0], pairs[..., 1] = indices.reshape(count, features), np.arange(features)
    terms = Terms.of(pairs.reshape(-1, 2), np.full(count, features))
    return sum_products([levels, keys], terms).reshape(*indices.shape[:-1], -1)


def _feature_by_feature(levels: Array, keys: Array, indices: Array, *, bind: Binary) -> Array:
    backend = backend_of(keys)

    def add(total: Array, column: Array, key: Array) -> Array:
        return total + bind(gathered(Rows(levels, column)), key)

    dtype = backend.xp.int32 if is_integer(keys) else keys.dtype
    zeros = backend.xp.zeros((*indices.shape[:-1], keys.shape[-1]), dtype=dtype)
    return backend.fold(add, zeros, backend.xp.moveaxis(indices, -1, 0), keys)
