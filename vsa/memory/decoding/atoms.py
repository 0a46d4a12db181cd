"""What a set or a graph is a sum of: numbered atoms, of which any may be there."""

from abc import ABC, abstractmethod

import numpy as np

from vsa.arrays import beside, nonzero_or_one
from vsa.backends import Array, HostArray, namespace, to_numpy
from vsa.backends.base import precision_of
from vsa.kernels.similarity import rescale
from vsa.memory.decoding.items import Items, energy, gain
from vsa.memory.decoding.pairs import bindable
from vsa.memory.decoding.pursuit import Fit, sines
from vsa.memory.index.table import LinearTable
from vsa.model import Model

# Fewer items than this are too much like their own mean to be centred on it.
_CENTRED_SIZE = 64
# So many atoms are proposed in a round, and for so many of a fit's atoms a better neighbour.
_PROPOSALS = 16
#: The most nodes for which every possible edge is scored.
MOST_NODES = 2048


class Atoms(ABC):
    """The atoms that `scored` numbers can all be scored at once."""

    items: Items
    scored: HostArray
    #: The squared length of each scored atom.
    energies: Array

    @abstractmethod
    def at(self, numbers: HostArray) -> Array: ...

    @abstractmethod
    def dots(self, z: Array) -> Array:
        """The dot product of a vector with each scored atom."""

    @abstractmethod
    def mix(self, amounts: Array) -> Array:
        """The sum of the scored atoms in these amounts."""

    @abstractmethod
    def propose(self, fit: Fit) -> HostArray:
        """The atoms that are likeliest to improve a fit."""

    def nearness(self, z: Array) -> HostArray:
        return to_numpy(self.dots(z) / nonzero_or_one(self.energies**0.5))


class Members(Atoms):
    """A table's items."""

    def __init__(self, model: Model, table: LinearTable) -> None:
        self.items = Items(model, table)
        if self.items.alike and table.size >= _CENTRED_SIZE:
            evenly = beside(np.ones((1, table.size)), table.stored, precision_of(table.working))
            centred = Items(model, table, rescale(table.mix(evenly), 1.0)[0, :])
            if namespace(evenly).all(centred.energies >= 1e-3 * self.items.energies):
                self.items = centred
        self.scored, self.energies = np.arange(table.size), self.items.energies

    def at(self, numbers: HostArray) -> Array:
        return self.items.at(numbers)

    def dots(self, z: Array) -> Array:
        return self.items.dots(z[None, :])[0, :]

    def mix(self, amounts: Array) -> Array:
        return self.items.mix(amounts[None, :])[0, :]

    def propose(self, fit: Fit) -> HostArray:
        nearness = self.nearness(fit.residual)
        best = largest(nearness, _PROPOSALS + len(fit.atoms) // 2)
        if not self.items.alike or not 0 < len(fit.atoms) <= 4 * _PROPOSALS:
            return best
        return np.concat([best, (nearness / sines(self.items.cosines(fit.atoms))).argmax(axis=1)])


class Edges(Atoms):
    """bind(target, permute(source)), numbered source × size + target, for the given sources.

    The edges of other sources are found only by way of a target that they share or resemble.
    """

    def __init__(self, model: Model, table: LinearTable, sources: HostArray) -> None:
        self._model, self._nodes, self._sources = model, Items(model, table), sources
        self._keys = self._keys_of(sources)
        self.items = bindable(model, table, self._keys)
        self.scored = (sources[:, None] * table.size + np.arange(table.size)).ravel()
        self.energies = flat(gain(model) * energy(self._keys)[:, None] * self.items.energies)

    def at(self, numbers: HostArray) -> Array:
        sources, targets = np.divmod(numbers, self.items.size)
        return self._model.bind(self.items.at(targets), self._keys_of(sources))

    def dots(self, z: Array) -> Array:
        return flat(self.items.dots(self._model.adjoint(z[None, :], self._keys)))

    def mix(self, amounts: Array) -> Array:
        by_source = namespace(amounts).reshape(amounts, (len(self._sources), self.items.size))
        return self._model.bind_bundle(self.items.mix(by_source), self._keys)

    def propose(self, fit: Fit) -> HostArray:
        model, size, residual = self._model, self.items.size, fit.residual[None, :]
        best = self.scored[largest(self.nearness(fit.residual), _PROPOSALS + len(fit.atoms) // 2)]
        heaviest = fit.atoms[largest(fit.amounts, 2 * _PROPOSALS)]
        if not len(heaviest):
            return best
        # Each end of an edge is sought anew, with the other held.
        sources, targets = np.divmod(heaviest, size)
        forward = self.items.nearness(model.adjoint(residual, self._keys_of(sources)))
        keys = model.unbind_key(residual, self.items.at(targets))
        backward = self._nodes.nearness(model.permute(keys, model.dim - 1))
        new_targets = (forward / sines(self.items.cosines(targets))).argmax(axis=1)
        new_sources = (backward / sines(self._nodes.cosines(sources))).argmax(axis=1)
        return np.concat([best, sources * size + new_targets, new_sources * size + targets])

    def _keys_of(self, sources: HostArray) -> Array:
        return self._model.permute(self._nodes.at(sources), 1)


def flat(x: Array) -> Array:
    return namespace(x).reshape(x, (-1,))


def largest(scores: HostArray, count: int) -> HostArray:
    """The places of the largest scores, in no order."""
    return (
        np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))
    )
