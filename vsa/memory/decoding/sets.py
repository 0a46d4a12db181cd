"""Which atoms a vector is the sum of, and how many of each."""

from collections.abc import Callable
from functools import partial
from math import log
from typing import NamedTuple

import numpy as np

from vsa.backends import Array, HostArray, to_numpy
from vsa.kernels.similarity import length, rescale
from vsa.memory.decoding.atoms import Atoms, Edges, Members
from vsa.memory.decoding.items import dot, energy, freedom
from vsa.memory.decoding.pairs import EXACT
from vsa.memory.decoding.pursuit import MOST_ATOMS, Fit, Pursuit, description
from vsa.memory.decoding.sparse import likely_atoms
from vsa.memory.index.table import LinearTable, Table
from vsa.model import Model
from vsa.runtime.primitive import primitive

# How often a query may answer with a label that only chance made similar.
_FALSE_ALARMS = 1e-3
# The energies of unrelated atoms never add up to so many times that of their sum.
_CANCELLING = 1.5


def chance(candidates: int) -> float:
    """The squared standard score that the best of so many unrelated vectors hardly ever has."""
    return 2 * log(max(candidates, 1) / _FALSE_ALARMS)


class Sum(NamedTuple):
    """The atoms that are surely in a vector, the most similar first, and their amounts."""

    atoms: HostArray
    amounts: HostArray
    #: Whether they are known to be all of it, in whole numbers.
    plain: bool = False


@primitive("(s,_),(m,n)->()", in_numpy=True)
def decompose_sets(table: Table, z: Array, *, model: Model) -> list[Sum]:
    """The items of which each vector is a sum."""
    return _decompose_each(table, z, partial(Members, model))


@primitive("(s,_),(m,n)->()", in_numpy=True)
def decompose_graphs(table: Table, z: Array, *, model: Model, sources: HostArray) -> list[Sum]:
    """The edges of which each vector is a sum, as far as they bear on the given sources."""
    return _decompose_each(table, z, partial(Edges, model, sources=sources))


def _decompose_each(table: Table, z: Array, kind: Callable[[LinearTable], Atoms]) -> list[Sum]:
    atoms = kind(table.linear()) if table.size else None
    return [_decompose(atoms, z[row, :]) for row in range(z.shape[0])]


def _decompose(atoms: Atoms | None, whole: Array) -> Sum:
    if atoms is None or not 0 < (scale := float(length(z := atoms.items.centred(whole)))) < np.inf:
        return Sum(np.empty(0, np.int64), np.empty(0))
    z, room, size = rescale(z, 1.0), freedom(z), len(atoms.scored)

    pursuit = Pursuit(z, atoms.at)
    few = size <= min(room / 2, MOST_ATOMS)
    fit = pursuit.add(atoms.scored if few else likely_atoms(atoms, z, 1 / scale))
    fits = [_significant(atoms, pursuit, fit)]
    if not fits[0].exact:
        # Message passing fails on alike atoms, and a table may have a few that no sample shows.
        pursuit = Pursuit(z, atoms.at)
        fit = pursuit.grow(atoms.propose, most=room / (4 if atoms.items.alike else 32))
        fits.append(_significant(atoms, pursuit, fit))
    fit = min(fits, key=lambda fit: description(len(fit.atoms), fit.unexplained, size, room))

    amounts = fit.amounts * scale
    # What is not an atom is explained by small parts of the atoms that it resembles.
    least = min(amounts.max(initial=0), 1) / 2 if atoms.items.alike and not fit.exact else 0
    order = np.argsort(-to_numpy(dot(rescale(atoms.at(fit.atoms), 1.0), z)))
    order = order[amounts[order] > least]
    return Sum(fit.atoms[order], amounts[order])


def _significant(atoms: Atoms, pursuit: Pursuit, fit: Fit) -> Fit:
    size = len(atoms.scored)
    if fit.exact:
        return pursuit.prune(chance(size))
    fit = pursuit.shorten(size)
    if not atoms.items.alike:
        fit = pursuit.prune(chance(size))
        # Atoms that cancel each other can imitate a regular set of a Hadamard codebook.
        apart = fit.amounts**2 @ to_numpy(energy(atoms.at(fit.atoms)))
        return pursuit.prune(most=0) if apart > _CANCELLING * (1 - fit.unexplained) else fit
    # The noise may favour the directions that the atoms do.
    spread = (
        np.mean(atoms.nearness(fit.residual) ** 2)
        * freedom(fit.residual)
        / max(fit.unexplained, EXACT)
    )
    return pursuit.prune(chance(size) * max(float(spread), 1))
