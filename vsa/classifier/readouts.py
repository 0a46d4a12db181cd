"""From encoded rows to a vector for each class.

Rows are real, of unit length, and in NumPy. Labels are the positions of classes.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from vsa.arrays import rescale
from vsa.backends import HostArray
from vsa.classifier.least_squares import LeastSquares, spread_out

Batch = tuple[HostArray, HostArray]

#: The side of the largest matrix that the ridge readout solves with, which takes 4 GB twice.
MAX_RIDGE_SIZE = 1 << 15

# Rows that are scored together before the class vectors move.
_STEP_ROWS = 32
# Forgotten rows spread unevenly about their classes' means, so the mean variance is raised.
_CAUTION = 3.0


class Centroids:
    """The sum of each class's rows. A score is the cosine with it."""

    def __init__(self, sums: HostArray, counts: HostArray) -> None:
        self.sums, self.counts = sums, counts
        self._weights: HostArray | None = None

    def expect(self, count: int) -> None:
        """Refuse `count` more rows if they cannot be learned."""

    def grow(self, places: HostArray, count: int) -> None:
        """Make room for `count` classes, of which the present ones move to `places`."""
        self.sums, self.counts = (spread_out(x, places, count) for x in (self.sums, self.counts))
        if self._weights is not None:
            self._weights = spread_out(self._weights, places, count)

    def add(self, rows: HostArray, labels: HostArray) -> None:
        self.sums = np.require(self.sums, requirements="W")
        self._learn(rows, labels)
        self.counts = self.counts + np.bincount(labels, minlength=len(self.counts))
        self._weights = None

    def weights(self) -> HostArray:
        """What rows are multiplied by for their scores: (classes, width)."""
        if self._weights is None:
            self._weights = self._solve().astype(np.float64)
        return self._weights

    def compact(self) -> None:
        """Forget whatever is larger than a few vectors for each class."""

    def state(self) -> dict[str, Any]:
        """The arguments that make this readout again."""
        return {"sums": self.sums, "counts": self.counts}

    def _learn(self, rows: HostArray, labels: HostArray) -> None:
        present, places = np.unique_inverse(labels)
        members = csr_array((np.ones(len(rows), rows.dtype), (places, np.arange(len(rows)))))
        self.sums[present] += members @ rows

    def _solve(self) -> HostArray:
        return np.asarray(rescale(self.sums, 1.0))


class Online(Centroids):
    """Centroids that move as in OnlineHD (Hernández-Cano et al. 2021).

    A row counts for as much as its class does not yet resemble it, and a row that is
    misclassified also leaves the class that took it.
    """

    def __init__(self, sums: HostArray, counts: HostArray) -> None:
        super().__init__(sums.astype(np.float32), counts)

    def refine(self, epoch: Callable[[], Iterable[Batch]], epochs: int, rate: float) -> None:
        """Correct the mistakes of further passes, and keep the mean of the later passes."""
        mean = self.sums.copy()
        for number in range(epochs):
            if not sum(self._step(*batch, rate, are_new=False) for batch in epoch()):
                return
            mean += (self.sums - mean) / max(1, number + 1 - epochs // 2)
        self.sums = mean

    def _learn(self, rows: HostArray, labels: HostArray) -> None:
        self._step(rows, labels, 1.0, are_new=True)

    def _step(self, rows: HostArray, labels: HostArray, rate: float, *, are_new: bool) -> int:
        sums, mistakes = self.sums, 0
        lengths = np.sqrt(np.vecdot(sums, sums))
        for start in range(0, len(rows), _STEP_ROWS):
            batch, right = rows[start : start + _STEP_ROWS], labels[start : start + _STEP_ROWS]
            cosines = batch @ sums.T / np.where(lengths == 0, 1, lengths)
            each, guess = np.arange(len(batch)), np.where(lengths == 0, -2, cosines).argmax(axis=1)
            # No class is to blame for taking the first rows of a new one.
            wrong = (guess != right) & (lengths[right] > 0)
            if not (are_new or wrong.any()):
                continue
            steps = np.zeros_like(cosines)
            steps[each, guess] -= rate * wrong * (1 - cosines[each, guess])
            steps[each, right] += (rate * wrong + are_new) * (1 - cosines[each, right])
            moving, movers = steps.any(axis=0), steps.any(axis=1)
            sums[moving] = moved = sums[moving] + steps[movers][:, moving].T @ batch[movers]
            lengths[moving] = np.sqrt(np.vecdot(moved, moved))
            mistakes += int(wrong.sum())
        return mistakes


class Ridge(Centroids):
    """The least-squares fit of the classes' indicators, with the penalty `alpha`.

    Once compacted, it knows its rows only by the classes' means and the variance about them.
    Further rows then move the weights as little as rows of that kind would allow.
    """

    def __init__(
        self,
        sums: HostArray,
        counts: HostArray,
        alpha: float,
        weights: HostArray | None = None,
        problem: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(sums, counts)
        self.alpha, self._weights = alpha, weights
        self._problem = None if problem is None else LeastSquares(**problem)

    def expect(self, count: int) -> None:
        if min(self.counts.sum() + count, self.sums.shape[1]) > MAX_RIDGE_SIZE:
            raise ValueError(
                f"the ridge readout takes up to {MAX_RIDGE_SIZE:,} rows or up to as many real "
                'dimensions; use a smaller dim, or readout="online"'
            )

    def grow(self, places: HostArray, count: int) -> None:
        super().grow(places, count)
        if self._problem is not None:
            self._problem.grow(places, count)

    def compact(self) -> None:
        self.weights()
        self._problem = None

    def state(self) -> dict[str, Any]:
        weights, problem = self.weights(), self._problem and self._problem.state()
        return super().state() | {"alpha": self.alpha, "weights": weights, "problem": problem}

    def _learn(self, rows: HostArray, labels: HostArray) -> None:
        self._problem = self._problem or self._reopened()
        indicators = labels[:, None] == np.arange(len(self.sums))
        self._problem.add(rows, indicators.astype(np.float32))
        super()._learn(rows, labels)

    def _solve(self) -> HostArray:
        assert self._problem is not None
        return self._problem.solve()

    def _reopened(self) -> LeastSquares:
        seen, (classes, width) = self.counts > 0, self.sums.shape
        means = self.sums[seen] / np.sqrt(self.counts[seen, None])  # Each weighs as its rows do.
        variance = float(self.counts.sum() - np.sum(means**2)) / width
        prior = np.zeros_like(self.sums) if self._weights is None else self._weights
        penalty = self.alpha + _CAUTION * variance
        return LeastSquares(prior, penalty, means, np.zeros((len(means), classes)))
