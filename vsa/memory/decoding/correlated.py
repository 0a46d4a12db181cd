"""Least squares for pairs whose keys or items are alike."""

import numpy as np

from vsa.arrays import nonzero_or_one
from vsa.backends import Array, HostArray, to_numpy
from vsa.kernels.similarity import length
from vsa.memory.decoding.items import cosines, rows_of
from vsa.memory.decoding.pairs import Pairs, Reading
from vsa.memory.decoding.pursuit import Fit, Pursuit, sines

# The working set holds so many atoms for each key.
_ATOMS_PER_KEY = 3


def least_squares(pairs: Pairs) -> Reading:
    """The items and amounts that best explain one bundle, with no confidence."""
    model, items, keys, n = pairs.model, pairs.items, pairs.keys[0, ...], pairs.shape[1]
    likeness, lengths = to_numpy(cosines(keys)), to_numpy(nonzero_or_one(length(keys)))

    def make(atoms: HostArray) -> Array:
        owners, indices = np.divmod(atoms, items.size)
        return model.bind(items.at(indices), rows_of(keys, owners))

    def propose(fit: Fit) -> HostArray:
        """For each key its best item, and for each atom of the fit a better key or item."""
        nearness = items.nearness(model.adjoint(fit.residual[None, :], keys)) / lengths[:, None]
        owners, indices = np.divmod(fit.atoms, items.size)
        atoms = [(np.arange(n), nearness.argmax(axis=1))]
        if pairs.keys_alike:
            atoms += [((nearness[:, indices] / sines(likeness[:, owners])).argmax(axis=0), indices)]
        if pairs.items.alike:
            atoms += [(owners, (nearness[owners] / sines(items.cosines(indices))).argmax(axis=1))]
        return np.concat([key * items.size + item for key, item in atoms])

    pursuit = Pursuit(pairs.bundles[0, :], make)
    pursuit.grow(propose, most=_ATOMS_PER_KEY * n)
    fit, reading = pursuit.prune(most=n), Reading.empty(1, n)

    # One atom for each key. An atom whose key has a heavier one goes to the nearest free key.
    (owners, indices), order = np.divmod(fit.atoms, items.size), np.argsort(-fit.amounts)
    firsts = np.unique(owners[order], return_index=True)[1]
    for atom in [*order[firsts], *np.delete(order, firsts)]:
        owner = owners[atom]
        free = np.where(reading.indices[0] < 0, likeness[owner] + (np.arange(n) == owner), 0)
        if free[key := free.argmax()] > 0.5:
            reading.indices[0, key] = indices[atom]
            reading.amounts[0, key] = fit.amounts[atom] * lengths[owner] / lengths[key]
    return reading
