"""Numbers as vectors that are the more alike the nearer the numbers are."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from vsa.arrays import beside
from vsa.backends import Array, HostArray, backend_of, namespace
from vsa.encoders.base import (
    NumberEncoder,
    from_domain,
    own_vectors,
    private_draws,
    private_names,
    to_domain,
)
from vsa.encoders.values import Scale, as_indices, as_numbers, flagged
from vsa.memory.codebook import Codebook
from vsa.operands import positive, whole_number
from vsa.runtime.rows import Rows, gathered
from vsa.space import Space

DEFAULT_LEVELS = 100
#: The most elements in a table of levels.
MAX_ELEMENTS = 1 << 31


class _Steps(NumberEncoder):
    """Vectors for evenly spaced values."""

    _table: Array
    _values: HostArray
    _book: Codebook | None = None

    @property
    def vectors(self) -> Array:
        """The vector of each step, in order: a read-only view or a copy."""
        return backend_of(self._table).read_only(self._table)

    def decode(self, z: Array) -> Array:
        """The value whose vector is nearest to each of `z`: (..., d) to (...).

        It is NaN for a vector that is not finite.
        """
        backend = backend_of(self._table)
        if self._book is None:
            with backend.untraced():
                self._book = Codebook(self.space, vectors=self._table)
        found = self._book.search(z).indices
        values = beside(np.append(np.nan, self._values)[:, None], found)
        return gathered(Rows(values, found[..., 0] + 1))[..., 0]

    def _at(self, indices: Array) -> Array:
        backend = backend_of(self._table)
        rows = backend.take(self._table, backend.xp.reshape(indices, (prod(indices.shape),)), 0)
        return backend.xp.reshape(rows, (*indices.shape, self.space.dim))


class Level(_Steps):
    """Numbers in a range, each as the nearest of some levels: (...) to (..., d).

    The cosine of two levels falls linearly with their distance, to 0 between the two ends.

    Parameters
    ----------
    space : Space
    levels : int, optional
        How many there are: by default 100, or as many as `vectors` has.
    low, high : float
        The values of the first and the last level.
    clip : bool
        Whether a value outside the range takes the nearest end. Otherwise it is an error.
    name : str
        Encoders of different names have unrelated vectors.
    vectors : array of shape (levels, d), optional
        The user's own vectors instead.
    """

    def __init__(
        self,
        space: Space,
        levels: int | None = None,
        *,
        low: float = 0.0,
        high: float = 1.0,
        clip: bool = False,
        name: str = "",
        vectors: Array | None = None,
    ) -> None:
        super().__init__(space)
        self._table = level_table(space, levels, name, vectors)
        self._scale = Scale(self._table.shape[0], low, high, clip, None)
        self._values = np.linspace(self._scale.low, self._scale.high, self._scale.levels)
        own = None if vectors is None else self._table
        self._arguments = self._scale.arguments() | {"name": name, "vectors": own}

    def _encode(self, data: Any) -> Array:
        indices, bad = self._scale(as_numbers(data, self._table), self._table)
        return flagged(self._at(indices), bad)


class Circular(_Steps):
    """Angles, hours and other numbers that wrap around: (...) to (..., d).

    The cosine of two points falls linearly with their distance, to 0 between opposite ones.

    Parameters
    ----------
    space : Space
    points : int
        How many points the circle has.
    period : float, optional
        The value that is the same as 0: by default `points`.
    name, vectors
        As for `Level`.
    """

    def __init__(
        self,
        space: Space,
        points: int,
        *,
        period: float | None = None,
        name: str = "",
        vectors: Array | None = None,
    ) -> None:
        super().__init__(space)
        points = whole_number(points, "points", 2)
        self._period = positive(points if period is None else period, "period")
        if vectors is None:
            self._table = _mixtures(space, "circular", name, points, _half_turn_on)
        else:
            self._table = own_vectors(space, vectors, points, "vectors")
        self._values = np.linspace(0, self._period, points, endpoint=False)
        own = None if vectors is None else self._table
        self._arguments = {"points": points, "period": self._period, "name": name, "vectors": own}

    def _encode(self, data: Any) -> Array:
        x, points = as_numbers(data, self._table), len(self._values)
        xp = namespace(x)
        steps = xp.round(x % self._period * (points / self._period)) % points
        vectors = self._at(as_indices(steps, points, self._table))
        return flagged(vectors, ~xp.isfinite(x))


def level_table(space: Space, levels: int | None, name: str, vectors: Array | None) -> Array:
    """The user's vectors for the levels, or else the space's: (levels, d)."""
    levels = None if levels is None else whole_number(levels, "levels", 2)
    if vectors is not None:
        return own_vectors(space, vectors, levels, "vectors for the levels")
    return _mixtures(space, "level", name, levels or DEFAULT_LEVELS, _passed)


def _passed(turns: HostArray, count: int) -> HostArray:
    return turns < np.linspace(0, 1, count)[:, None]


def _half_turn_on(turns: HostArray, count: int) -> HostArray:
    steps = np.arange(count)[:, None] / count
    return np.asarray((turns < steps) ^ (turns < steps + 0.5) ^ (turns < steps - 0.5))


def _mixtures(
    space: Space, kind: str, name: str, count: int, switched: Callable[[HostArray, int], HostArray]
) -> Array:
    """Vectors that take each element from one of two, as the element's turn in (0, 1) says.

    They are mixed where the model multiplies, so that each is one of its own kind of vector.
    """
    if count * space.dim > MAX_ELEMENTS:
        raise ValueError(
            f"{count:,} vectors of {space.dim:,} are over the limit of {MAX_ELEMENTS:,} elements; "
            "Projection with sinusoid=True needs no table"
        )
    ends = to_domain(space, space[private_names(kind, name, ["first", "last"])])
    width = ends.shape[-1]
    # Evenly spaced turns in a random order make the cosine linear, not only so on average.
    order = np.argsort(private_draws(space, kind, name, ["order"]).words(width)[0], kind="stable")
    mask = beside(switched((order + 0.5) / width, count), ends)
    return from_domain(space, namespace(ends).where(mask, ends[1, :], ends[0, :]))
