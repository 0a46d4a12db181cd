"""Approximate message passing for a sum of a few of many atoms.

An atom's amount is zero, or a common one, or from one of two normal distributions, which stand
for small counts and for large ones. Expectation-maximisation finds these and their shares.
"""

from math import log
from typing import NamedTuple

import numpy as np

from vsa.arrays import beside, clip, nonzero_or_one
from vsa.backends import Array, HostArray, backend_of, namespace, to_numpy
from vsa.memory.decoding.atoms import Atoms, largest
from vsa.memory.decoding.items import energy, freedom
from vsa.memory.decoding.pairs import EXACT

_MOST_ROUNDS, _PATIENCE = 200, 8
# Least squares finishes the work from this share of the energy on.
_NEARLY = 1e-7
# Each round goes this share of its way. Whole steps diverge where the atoms favour some directions,
# as those of a Hadamard codebook do.
_STEP = 0.7


class _Prior(NamedTuple):
    shares: HostArray
    means: HostArray
    variances: HostArray


def likely_atoms(atoms: Atoms, z: Array, unit: float) -> HostArray:
    """The atoms that may be in a vector of length 1. In a plain sum, each has the amount `unit`."""
    xp, room, energies = namespace(z), freedom(z), nonzero_or_one(atoms.energies)
    prior = _first_prior(len(atoms.scored), float(xp.mean(energies)), room, unit)
    residual, amounts, least, idle = z, xp.zeros_like(energies), np.inf, 0
    for _ in range(_MOST_ROUNDS):
        unexplained = max(float(energy(residual)), EXACT)
        seen, noise = amounts + atoms.dots(residual) / energies, unexplained / room / energies
        means, variance, absence, prior = _weigh(seen, noise, prior)
        idle = 0 if unexplained < 0.999 * least else idle + 1
        if unexplained < least:
            least, absent = unexplained, absence
        if idle == _PATIENCE or not _NEARLY < unexplained < 100:
            break
        onsager = min(float(xp.sum(variance / noise)) / room, 2.0)
        residual = residual + _STEP * (z - atoms.mix(means) + (onsager - 1) * residual)
        amounts = amounts + _STEP * (means - amounts)
    present = 1 - to_numpy(absent)
    return atoms.scored[largest(present, int(min(1.25 * present.sum() + 8, 0.6 * room)))]


def _first_prior(size: int, typical_energy: float, room: int, unit: float) -> _Prior:
    count = 1 / (unit**2 * typical_energy)
    if not 2 < count < room / 2:  # It was rescaled, or some counts are large.
        count = room / (1.5 * log(size + 1))
    common, share = (count * typical_energy) ** -0.5, min(count / size, 0.5)
    shares = np.array([1 - share, 0.97 * share, 0.025 * share, 0.005 * share])
    return _Prior(shares, common * np.array([0, 1, 2, 4]), common**2 * np.array([0, 0, 1, 25]))


def _weigh(seen: Array, noise: Array, prior: _Prior) -> tuple[Array, Array, Array, _Prior]:
    """Each amount's mean, variance and probability of being zero; and a prior that fits better."""
    xp, dtype = namespace(seen), backend_of(seen).dtype_name(seen)
    shares, means, variances = (beside(x[:, None], seen, dtype) for x in prior)
    misses, spreads = seen - means, noise + variances
    logits = xp.log(shares) - (misses**2 / spreads + xp.log(spreads)) / 2
    weights = xp.exp(clip(logits - xp.max(logits, axis=0), -40.0, None))
    weights /= xp.sum(weights, axis=0)
    shifts, doubts = misses * (variances / spreads), noise * (variances / spreads)
    amounts = xp.sum(weights * (means + shifts), axis=0)
    variance = xp.sum(weights * ((means + shifts - amounts) ** 2 + doubts), axis=0)

    totals = to_numpy(xp.sum(weights, axis=1)).astype(np.float64)
    missed, shifted, squared = (
        to_numpy(xp.vecdot(weights, x)) / totals for x in (misses, shifts, shifts**2 + doubts)
    )
    new_means = prior.means + np.array([0, missed[1], *shifted[2:]])
    new_variances = np.maximum(squared - shifted**2, new_means[1] ** 2 / 4) * (prior.variances > 0)
    fitted = _Prior((totals + 0.01) / totals.sum(), new_means, new_variances)
    return amounts, variance, weights[0, :], fitted
