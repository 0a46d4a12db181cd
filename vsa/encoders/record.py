"""Rows of numbers as bundles of key-level pairs."""

from collections.abc import Iterable
from functools import partial
from math import prod
from operator import mul
from typing import Any

import numpy as np

from vsa.arrays import is_integer
from vsa.backends import Array, backend_of
from vsa.elementwise import ElementwiseModel
from vsa.encoders.base import NumberEncoder, from_domain, own_vectors, private_names, to_domain
from vsa.encoders.levels import level_table
from vsa.encoders.values import Scale, as_numbers, flagged
from vsa.kernels.accumulate import multiply_accumulate
from vsa.kernels.sparse_sums import Terms, sum_products
from vsa.memory.labels import as_names
from vsa.model import Model
from vsa.operands import is_single, whole_number
from vsa.random.draws import Name
from vsa.runtime.dispatch import Binary
from vsa.runtime.host import on_host
from vsa.runtime.rows import Rows, gathered
from vsa.space import Space

# From this many rows on, packing the table for the cache pays.
_PACKED_ROWS = 8


class Record(NumberEncoder):
    """Σ bind(level of the value, key of the feature) for each row: (..., features) to (..., d).

    Parameters
    ----------
    space : Space
    features : int, or iterable of names
        Names have the keys `space[names]`, and pick the columns of a data frame.
    levels, clip, name
        As for `Level`, whose vectors these are.
    low, high : float, or one for each feature
        The values of the first and the last level.
    keys : array of shape (features, d), optional
    vectors : array of shape (levels, d), optional
        The user's own vectors for the features, and for the levels.
    """

    features: int

    def __init__(
        self,
        space: Space,
        features: int | Iterable[Name],
        *,
        levels: int | None = None,
        low: Any = 0.0,
        high: Any = 1.0,
        clip: bool = False,
        name: str = "",
        keys: Array | None = None,
        vectors: Array | None = None,
    ) -> None:
        super().__init__(space)
        self._names = None if is_single(features) else as_names(features)
        size = features if self._names is None else len(self._names)
        self.features = whole_number(size, "the number of features", 1)
        self._levels = level_table(space, levels, name, vectors)
        self._scale = Scale(self._levels.shape[0], low, high, clip, self.features)
        if keys is None:
            self._keys = space[self._names or private_names("record", name, range(self.features))]
        else:
            self._keys = own_vectors(space, keys, self.features, "keys")
        # Transformed once, so that a row costs one inverse transform and no other.
        self._factors = to_domain(space, self._levels), to_domain(space, self._keys)
        self._arguments = {
            "features": self.features if self._names is None else tuple(self._names),
            **self._scale.arguments(),
            "name": name,
            "keys": None if keys is None else self._keys,
            "vectors": None if vectors is None else self._levels,
        }

    @property
    def keys(self) -> Array:
        """The key of each feature: a read-only view or a copy."""
        return backend_of(self._keys).read_only(self._keys)

    @property
    def vectors(self) -> Array:
        """The vector of each level: a read-only view or a copy."""
        return backend_of(self._levels).read_only(self._levels)

    def _encode(self, data: Any) -> Array:
        like = self._keys
        indices, bad = self._scale(as_numbers(self._columns(data), like, self.features), like)
        sums = on_host(partial(_sums, self.space.model), *self._factors, indices)
        return flagged(from_domain(self.space, sums), backend_of(bad).xp.any(bad, axis=-1))

    def _columns(self, data: Any) -> Any:
        """A data frame's columns in the order of the features' names; other data as it is."""
        if self._names is None or not hasattr(data, "columns"):
            return data
        if missing := [name for name in self._names if name not in data.columns]:
            raise ValueError(f"the data has no column {missing[0]!r}")
        return data[self._names]


def _sums(model: Model, levels: Array, keys: Array, indices: Array) -> Array:
    backend, count, features = backend_of(keys), prod(indices.shape[:-1]), keys.shape[0]
    is_product = isinstance(model, ElementwiseModel)
    if not backend.mutable:  # The fused primitives would take it whole.
        bind = mul if is_product else model.bind
        return backend.run(_feature_by_feature, levels, keys, indices, bind=bind)
    if not is_product:
        return model.bind_bundle(Rows(levels, indices), keys)
    if count < _PACKED_ROWS or not isinstance(keys, np.ndarray):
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
