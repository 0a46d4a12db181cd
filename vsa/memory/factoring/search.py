"""The best answers so far, to which every method offers its candidates."""

from collections.abc import Iterator

import numpy as np

from vsa.backends import HostArray
from vsa.kernels.similarity import cosine
from vsa.memory.factoring.evidence import beats, exact_fit_is_proof, explains
from vsa.memory.factoring.problem import EXACT, Problem, misfit

#: How many combinations are worth an exact check in one round.
CANDIDATES = 8
# Among correlated items, a good answer may not be the best. It must last this many more rounds.
_PATIENCE = 8


class Search:
    """For m products `z`, each of unit length or zero."""

    def __init__(self, problem: Problem, z: HostArray) -> None:
        self.problem, self.z, m = problem, z, len(z)
        self.picks = np.zeros((m, len(problem.books)), np.int64)
        self.misfit = np.full(m, np.inf)
        self.explained = np.zeros(m, bool)
        self.rounds = np.zeros(m, np.int64)
        #: The least misfit of a different answer that resembles the best.
        self.rival = np.full(m, np.inf)
        self._best_offer = np.full(m, np.inf)
        self._last_round = np.where(z.any(axis=-1), np.inf, 0)

    @property
    def converged(self) -> HostArray:
        return self.explained & beats(self.problem, self.misfit, self.rival)

    @property
    def open(self) -> HostArray:
        """The rows that still want candidates."""
        return np.flatnonzero(self.rounds < self._last_round)

    def turns(self, most: int) -> Iterator[tuple[int, HostArray]]:
        """Up to `most` rounds: the number of each, and the rows that are open in it."""
        for turn in range(most):
            if not (rows := self.open).size:
                return
            self.rounds[rows] += 1
            yield turn, rows

    def offer(self, rows: HostArray, candidates: HostArray) -> None:
        """Consider k combinations for each of some rows: (rows, k, f)."""
        problem, candidates = self.problem, self.problem.in_order(candidates)
        products = problem.product(candidates)
        misfits = misfit(self.z[rows, None], products)
        best = np.arange(len(rows)), misfits.argmin(axis=1)
        if (promising := misfits[best] < self._best_offer[rows]).any():
            self._best_offer[rows[promising]] = misfits[best][promising]
            self._climb(rows[promising], candidates[best][promising])
        if candidates.shape[1] > 1 and self.explained[rows].any():
            differs = np.any(candidates != self.picks[rows, None], axis=-1)
            # An unrelated product that fits as well is no rival, but another term of a sum.
            resembles = cosine(problem.product(self.picks[rows, None]), products) > 0.5
            closest = np.where(differs & resembles, misfits, np.inf).min(axis=1)
            self.rival[rows] = np.minimum(self.rival[rows], closest)

    def settle(self, rows: HostArray, picks: HostArray) -> HostArray:
        """Accept the picks that fit exactly, and say which. They are known to have no equals."""
        misfits = misfit(self.z[rows], self.problem.product(picks))
        exact = (misfits < EXACT) & exact_fit_is_proof(self.problem)
        rows = rows[exact]
        self.picks[rows], self.misfit[rows] = self.problem.in_order(picks[exact]), misfits[exact]
        self.explained[rows], self.rival[rows], self._last_round[rows] = True, np.inf, 0
        return exact

    def _climb(self, rows: HostArray, picks: HostArray) -> None:
        picks, rival = self.problem.climb(self.z[rows], picks)
        misfits = misfit(self.z[rows], self.problem.product(picks))
        better = (misfits < self.misfit[rows]) & (
            np.any(picks != self.picks[rows], axis=-1) | np.isinf(self.misfit[rows])
        )
        rows, picks, rival, misfits = rows[better], picks[better], rival[better], misfits[better]
        # An earlier answer that was beyond chance as well is a rival.
        self.rival[rows] = np.where(self.explained[rows], np.fmin(rival, self.misfit[rows]), rival)
        self.picks[rows], self.misfit[rows] = picks, misfits
        self.explained[rows] = explains(self.problem, self.z[rows], picks, misfits)
        patience = _PATIENCE * (np.isfinite(rival) & (misfits >= EXACT))
        is_over = self.explained[rows] | (misfits < EXACT)
        self._last_round[rows] = np.where(is_over, self.rounds[rows] + patience, np.inf)
