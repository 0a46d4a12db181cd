"""Bundles of pairs as a linear system: the keys are known, and the values are sought."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from vsa.arrays import beside, clip, nonzero_or_one
from vsa.backends import Array, HostArray, backend_of, namespace, to_numpy
from vsa.memory.decoding.items import Items, dot, energy, freedom, gain, rows_of, statistics
from vsa.memory.index.table import LinearTable
from vsa.model import Model

#: A residual of less than this share of a bundle's energy is rounding.
EXACT = 1e-11
# Rounding blurs dot products, so no pair is taken to stand higher above the noise, in energy.
_SHARPEST = 5e5


class Reading(NamedTuple):
    """What is read from m bundles of n keys, on the host."""

    indices: HostArray
    confidence: HostArray
    #: The factor that each pair has in its bundle.
    amounts: HostArray
    #: By how many standard deviations of the noise each pair stands out.
    strength: HostArray
    #: The rounds that each bundle took: (m,).
    rounds: HostArray

    @classmethod
    def empty(cls, m: int, n: int) -> Self:
        confidence, amounts, strength = np.zeros((3, m, n))
        return cls(np.full((m, n), -1), confidence, amounts, strength, np.zeros(m, np.int64))

    def only(self, rows: HostArray) -> Self:
        return type(self)(*(field[rows] for field in self))

    def put(self, rows: HostArray, other: Self) -> None:
        for field, values in zip(self, other, strict=True):
            field[rows] = values


@dataclass(frozen=True)
class Pairs:
    """Bundles of length 1, (m, d), and their keys, (m, n, d), or (1, n, d) if they share them."""

    model: Model
    items: Items
    bundles: Array
    keys: Array
    keys_alike: bool

    @property
    def shape(self) -> tuple[int, int]:
        return self.bundles.shape[0], self.keys.shape[1]

    @cached_property
    def gains(self) -> Array:
        """What binding with each key multiplies a vector's energy by."""
        return energy(self.keys) * gain(self.model)

    def only(self, rows: HostArray) -> Self:
        """The same for some of the bundles, given in ascending order."""
        if len(rows) == self.shape[0]:
            return self
        keys = self.keys if self.keys.shape[0] == 1 else rows_of(self.keys, rows)
        return replace(self, bundles=rows_of(self.bundles, rows), keys=keys)

    def values(self, reading: Reading) -> Array:
        return self.items.at(reading.indices) * self.beside(reading.amounts)[..., None]

    def residual(self, values: Array) -> Array:
        return self.bundles - self.model.bind_bundle(values, self.keys)

    def unexplained(self, reading: Reading) -> HostArray:
        """The share of each bundle's energy that a reading leaves."""
        return to_numpy(energy(self.residual(self.values(reading))))

    def evidence(self, residual: Array, values: Array) -> Array:
        """For each key, its value times its gain, with what no value explains as noise."""
        return self.model.adjoint(residual[:, None, :], self.keys) + self.gains[..., None] * values

    def beside(self, numbers: HostArray) -> Array:
        return beside(numbers, self.gains, backend_of(self.gains).dtype_name(self.gains))


def bindable(model: Model, table: LinearTable, keys: Array) -> Items:
    """The items, less an offset that binding with these keys keeps: it is alike in every pair."""
    items = Items(model, table)
    if (offset := statistics(model, table, items.at).offset) is None:
        return items
    bound = model.bind(offset, keys)
    kept = namespace(bound).all(dot(bound, offset) ** 2 >= (1 - 1e-5) * energy(bound))
    return Items(model, table, offset) if kept else items


def white_noise(residual: Array) -> Array:
    """The variance that a residual has in each direction, if it favours none: (..., d) to (...)."""
    return clip(energy(residual), EXACT, None) / freedom(residual)


def noise_along(model: Model, residual: Array, directions: Array) -> Array:
    """The variance of a residual along each direction, as it would be under any other key.

    Levels differ in few elements, and pictures fill some more than others. The noise that they
    make is then gathered in the very places that tell them apart.
    """
    met = energy(model.adjoint(residual, directions))
    local = met / nonzero_or_one(energy(directions) * (gain(model) * freedom(residual)))
    return namespace(local).maximum(local, white_noise(residual))


def above_rounding(noise: Array, pair_energies: Array) -> Array:
    return namespace(noise).maximum(noise, pair_energies / _SHARPEST)
