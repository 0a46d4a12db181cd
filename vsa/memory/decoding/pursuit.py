"""Non-negative least squares over many atoms, by a working set (after Lawson and Hanson).

It takes no atoms to be independent, so it solves what message passing cannot. The working set is
small, and is held on the host in double precision.
"""

from collections.abc import Callable, Iterator
from math import log
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from vsa.arrays import beside, is_complex, nonzero_or_one
from vsa.backends import Array, HostArray, backend_of, to_numpy
from vsa.memory.decoding.pairs import EXACT

# It makes the system solvable even if atoms repeat.
_RIDGE = 1e-10
# Beyond this share of the dimensions, or this number, atoms only fit noise or take too long.
_MOST_SHARE, MOST_ATOMS = 0.75, 1024
_MOST_ROUNDS = 100
# An atom stays in the working set while it explains so many variances of the noise.
_USEFUL = 2.0
# The search ends after so many rounds that each leave more than this share of the residual.
_PATIENCE, _PROGRESS = 2, 0.98


class Fit(NamedTuple):
    """Numbered atoms, the amount of each in a vector of length 1, and what they leave of it."""

    atoms: HostArray
    amounts: HostArray
    residual: Array
    unexplained: float

    @property
    def exact(self) -> bool:
        return self.unexplained <= EXACT


def description(atoms: int, unexplained: float, candidates: int, freedom: int) -> float:
    """The nats that name so many atoms and their amounts, and then what they leave unexplained."""
    naming = atoms * (1 + log(max(candidates / max(atoms, 1), 1)))
    return naming + (freedom - atoms) / 2 * log(max(unexplained, EXACT))


def sines(cosines: HostArray) -> HostArray:
    """How much of an atom is new beside one of the fit. A score over this is what it would add."""
    return np.sqrt(np.maximum(1 - cosines**2, 1e-4))  # type: ignore[no-any-return]


class Pursuit:
    """The least squares of `target`, of length 1, on atoms that `make` gives for their numbers."""

    def __init__(self, target: Array, make: Callable[[HostArray], Array]) -> None:
        self._like, self._make = target, make
        self._wide = np.complex128 if is_complex(target) else np.float64
        self._target = self._on_host(target)
        self._atoms, self._units = np.empty(0, np.int64), np.empty((0, len(self._target)))
        self._lengths, self._amounts = np.empty(0), np.empty(0)
        self._gram: HostArray = np.empty((0, 0))
        self._inverse: HostArray = self._gram

    def add(self, atoms: HostArray) -> Fit:
        """Take these atoms in, and let go of any that would need a negative amount."""
        atoms = np.setdiff1d(atoms, self._atoms)
        vectors = self._on_host(self._make(atoms))
        lengths = nonzero_or_one(np.linalg.norm(vectors, axis=-1))
        self._atoms = np.concat([self._atoms, atoms])
        self._lengths = np.concat([self._lengths, lengths])
        self._units = np.concat([self._units, vectors / lengths[:, None]])
        old, cross = len(self._gram), self._units[len(self._gram) :] @ self._units.T
        self._gram = np.block([[self._gram, cross[:, :old].T], [cross]])

        feasible = np.concat([self._amounts, np.zeros(len(atoms))])
        kept = self._solve()
        # Walk towards the solution, and drop each atom whose amount reaches zero on the way.
        while (negative := np.flatnonzero(self._amounts < 0)).size:
            steps = feasible[negative] / (feasible[negative] - self._amounts[negative])
            feasible += steps.min() * (self._amounts - feasible)
            self._drop(negative[np.lexsort([self._amounts[negative], steps])[0]], kept)
        return self._keep(kept)

    def grow(self, propose: Callable[[Fit], HostArray], most: float = np.inf) -> Fit:
        """Add what is proposed and drop what is little needed, until the fit is exact or stalls."""
        fit, idle = self._fit(), 0
        least, most = fit.unexplained, min(most, MOST_ATOMS)
        for _ in range(_MOST_ROUNDS):
            if fit.exact or idle == _PATIENCE or len(fit.atoms) > _MOST_SHARE * len(self._target):
                break
            self.add(propose(fit))
            fit = self.prune(most=most)
            idle = 0 if fit.unexplained < _PROGRESS * least else idle + 1
            least = min(least, fit.unexplained)
        return fit

    def prune(self, chance: float = _USEFUL, most: float = np.inf) -> Fit:
        """Drop the least needed atom until each explains more than chance, and `most` are left.

        `chance` is in variances of the noise.
        """
        noise = max(self._fit().unexplained, EXACT) / max(len(self._target) - len(self._atoms), 1)
        for kept, _, loss in self._eliminations():
            if kept.sum() <= most and loss > chance * noise:
                break
        return self._keep(kept)

    def shorten(self, candidates: int) -> Fit:
        """Keep the atoms that describe the target most briefly. Enough atoms fit any noise."""
        options = (
            (description(kept.sum(), unexplained, candidates, len(self._target)), kept.copy())
            for kept, unexplained, _ in self._eliminations()
        )
        _, kept = min(options, key=itemgetter(0))
        return self._keep(kept, stale=True)

    def _eliminations(self) -> Iterator[tuple[HostArray, float, float]]:
        """As the least needed atom goes, in turn: those kept, the residual, and the next loss."""
        unexplained, kept = self._fit().unexplained, np.ones(len(self._atoms), bool)
        while kept.any():
            losses = self._amounts[kept] * abs(self._amounts[kept]) / self._inverse.diagonal()[kept]
            yield kept, unexplained, losses.min()
            unexplained += abs(losses.min())
            self._drop(np.flatnonzero(kept)[losses.argmin()], kept)
        yield kept, 1.0, np.inf

    def _solve(self) -> HostArray:
        self._inverse = np.linalg.inv(self._gram + _RIDGE * np.eye(len(self._gram)))
        self._amounts = np.zeros(len(self._gram))
        for _ in range(2):  # The second step undoes the errors of the ridge and of the inverse.
            self._amounts += self._inverse @ (self._units @ self._residual())
        return np.ones(len(self._gram), bool)

    def _drop(self, atom: int, kept: HostArray) -> None:
        column = self._inverse[atom] / self._inverse[atom, atom]
        self._amounts -= column * self._amounts[atom]
        self._inverse -= np.outer(column, self._inverse[atom])
        kept[atom] = False
        self._amounts[~kept] = 0

    def _keep(self, kept: HostArray, stale: bool = False) -> Fit:
        if stale or not kept.all():
            self._atoms, self._lengths = self._atoms[kept], self._lengths[kept]
            self._units, self._gram = self._units[kept], self._gram[np.ix_(kept, kept)]
            self._solve()
            self._amounts = np.maximum(self._amounts, 0)
        return self._fit()

    def _fit(self) -> Fit:
        residual, dtype = self._residual(), backend_of(self._like).dtype_name(self._like)
        left = beside(residual.view(self._wide), self._like, dtype)
        return Fit(self._atoms, self._amounts / self._lengths, left, float(residual @ residual))

    def _residual(self) -> HostArray:
        residual: HostArray = self._target - self._amounts @ self._units
        return residual

    def _on_host(self, x: Array) -> HostArray:
        return np.ascontiguousarray(to_numpy(x), self._wide).view(np.float64)
