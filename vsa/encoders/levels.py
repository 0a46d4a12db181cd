"""Numbers as vectors that are the more alike the nearer the numbers are."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY
from math import prod, sqrt
from typing import Any

import numpy as np

from vsa.arrays import beside
from vsa.backends import Array, HostArray, backend_of, namespace
from vsa.encoders.base import (
    NumberEncoder,
    Table,
    check_name,
    derived,
    own_vectors,
    private_draws,
    private_names,
)
from vsa.encoders.values import Scale, as_indices, as_numbers, flagged
from vsa.memory.codebook import Codebook
from vsa.operands import positive, whole_number, working_dtype
from vsa.runtime.rows import Rows, gathered
from vsa.space import Space

DEFAULT_LEVELS = 100
#: The most elements in a table of levels.
MAX_ELEMENTS = 1 << 31


class _Steps(NumberEncoder):
    """Vectors for evenly spaced values."""

    @abstractmethod
    def _new_table(self) -> Array: ...

    @abstractmethod
    def _values(self) -> HostArray: ...

    @derived
    def _vectors(self) -> Array:
        return self._new_table()

    @derived
    def _books(self) -> list[Codebook]:
        """The table as a codebook, once something has been decoded."""
        return []

    def decode(self, z: Array) -> Array:
        """The value whose vector is nearest to each of `z`.

        Parameters
        ----------
        z : array of shape (..., d)

        Returns
        -------
        array of shape (...)
            NaN for a vector that is not finite.
        """
        if not self._books:
            with backend_of(self._vectors).untraced():
                self._books.append(Codebook(self.space, vectors=self._vectors))
        found = self._books[0].search(z).indices
        values = beside(np.append(np.nan, self._values())[:, None], found)
        return gathered(Rows(values, found[..., 0] + 1))[..., 0]

    def _at(self, indices: Array) -> Array:
        backend = backend_of(self._vectors)
        rows = backend.take(self._vectors, backend.xp.reshape(indices, (prod(indices.shape),)), 0)
        return backend.xp.reshape(rows, (*indices.shape, self.space.dim))


class _Range(_Steps):
    levels: int | None = None
    _: KW_ONLY
    low: float = 0.0
    high: float = 1.0
    clip: bool = False

    def _check(self) -> None:
        super()._check()
        self.levels = level_count(self.space, self.levels, vars(self).get("vectors"))
        (self.low, self.high), self.clip = self._scale.ends(), bool(self.clip)

    @derived
    def _scale(self) -> Scale:
        return Scale(self.levels or DEFAULT_LEVELS, self.low, self.high, self.clip, None)

    def _values(self) -> HostArray:
        return np.linspace(self.low, self.high, self._scale.levels)

    def _encode(self, data: Any) -> Array:
        indices, bad = self._scale(as_numbers(data, self._vectors), self._vectors)
        return flagged(self._at(indices), bad)


class Level(_Range):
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
        Your own vectors. The attribute of this name gives those in use.

    Examples
    --------
    >>> celsius = vsa.encoders.Level(vsa.Space("hlb", 1024, seed=0), 41, low=-10, high=30)
    >>> celsius.decode(celsius([-3.2, 21]))
    array([-3., 21.])
    """

    _: KW_ONLY
    name: str = ""
    vectors: Table = Table()

    def _check(self) -> None:
        _Steps._check(self)
        check_name(self.name)
        self.vectors = own_vectors(self.space, vars(self)["vectors"], None, "vectors")
        super()._check()

    def _new_table(self) -> Array:
        return level_table(self.space, self._scale.levels, self.name, vars(self)["vectors"])


class Thermometer(_Range):
    """Numbers in a range as a column that fills up from its start: (...) to (..., d).

    All elements have one size. They are negative at `low`, and turn positive in order on the way
    to `high`, so the cosine of two levels falls linearly, to −1 between the two ends.

    Parameters
    ----------
    space : Space
    levels : int, optional
        How many there are: by default 100, and at most d + 1.
    low, high : float
    clip : bool
        As for `Level`.

    Examples
    --------
    >>> vsa.encoders.Thermometer(vsa.Space("map-b", 4), 5, high=4)([1, 3])
    array([[ 1., -1., -1., -1.],
           [ 1.,  1.,  1., -1.]], dtype=float32)
    """

    def _check(self) -> None:
        _Steps._check(self)
        self.space.model.require("Thermometer", "linear", "zero-mean", "lossless", "cosine")
        most = self.space.dim + 1
        self.levels = min(DEFAULT_LEVELS, most) if self.levels is None else self.levels
        if whole_number(self.levels, "levels") > most:
            raise ValueError(f"a thermometer has at most d + 1 = {most} levels, not {self.levels}")
        super()._check()

    @property
    def vectors(self) -> Array:
        """The vector of each level, (levels, d): a read-only view or a copy."""
        return backend_of(self._vectors).read_only(self._vectors)

    def _new_table(self) -> Array:
        space = self.space
        filled = (
            np.arange(space.dim) < np.linspace(0, space.dim, self._scale.levels).round()[:, None]
        )
        size = sqrt(space.model.energy / space.dim)
        return space.operands.from_host(np.where(filled, size, -size), space.operands.dtype)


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
    name : str
    vectors : array of shape (points, d), optional
        As for `Level`.

    Examples
    --------
    >>> hours = vsa.encoders.Circular(vsa.Space("hlb", 1024, seed=0), 24)
    >>> hours.decode(hours([25, -1]))
    array([ 1., 23.])
    """

    points: int
    _: KW_ONLY
    period: float | None = None
    name: str = ""
    vectors: Table = Table()

    def _check(self) -> None:
        super()._check()
        check_name(self.name)
        self.vectors = own = own_vectors(self.space, vars(self)["vectors"], None, "vectors")
        self.points = level_count(self.space, whole_number(self.points, "points", 1), own)
        self.period = None if self.period is None else positive(self.period, "period")

    def _new_table(self) -> Array:
        if (own := vars(self)["vectors"]) is not None:
            return own
        return _mixtures(self.space, "circular", self.name, self.points, _half_turn_on)

    def _values(self) -> HostArray:
        return np.linspace(0, self.period or self.points, self.points, endpoint=False)

    def _encode(self, data: Any) -> Array:
        x, points, period = as_numbers(data, self._vectors), self.points, self.period or self.points
        xp = namespace(x)
        steps = xp.round(x % period * (points / period)) % points
        vectors = self._at(as_indices(steps, points, self._vectors))
        return flagged(vectors, ~xp.isfinite(x))


def level_count(space: Space, levels: int | None, own: Array | None) -> int:
    """How many levels there are, given the user's number and checked vectors, if any."""
    usual = DEFAULT_LEVELS if own is None else own.shape[0]
    count = whole_number(usual if levels is None else levels, "levels", 1)
    if own is not None and count != usual:
        raise ValueError(f"expected {count} vectors, but got shape {tuple(own.shape)}")
    if own is None and count * space.dim > MAX_ELEMENTS:
        raise ValueError(
            f"{count:,} vectors of {space.dim:,} are over the limit of {MAX_ELEMENTS:,} elements; "
            "Projection with sinusoid=True needs no table"
        )
    return count


def level_table(space: Space, levels: int, name: str, own: Array | None) -> Array:
    """The user's vectors for the levels, or else the space's: (levels, d)."""
    return _mixtures(space, "level", name, levels, _passed) if own is None else own


def _passed(turns: HostArray, count: int) -> HostArray:
    return turns < np.linspace(0, 1, count)[:, None]


def _half_turn_on(turns: HostArray, count: int) -> HostArray:
    steps = np.arange(count)[:, None] / count
    return np.asarray((turns < steps) ^ (turns < steps + 0.5) ^ (turns < steps - 0.5))


def _mixtures(
    space: Space, kind: str, name: str, count: int, switched: Callable[[HostArray, int], HostArray]
) -> Array:
    """Vectors that take each part from one of two, as the part's turn in (0, 1) says."""
    ends, backend = space[private_names(kind, name, ["first", "last"])], space.operands.backend
    ends = backend.astype(ends, working_dtype(space.operands.dtype))

    def choose(parts: int) -> Array:
        # Evenly spaced turns in a random order make the cosine linear, not only so on average.
        words = private_draws(space, kind, name, ["order"]).words(parts)[0]
        return beside(switched((np.argsort(words, kind="stable") + 0.5) / parts, count), ends)

    mixed = space.model.mix_levels(ends[0, :], ends[1, :], choose)
    return backend.astype(mixed, space.operands.dtype)
