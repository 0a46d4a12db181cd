"""From encoded rows to a vector for each class.

Rows are real, of unit length, and in NumPy. Labels are the positions of classes, and a row's
mass is its sample weight.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from vsa.arrays import nonzero_or_one
from vsa.backends import HostArray
from vsa.classifier.calibration import best_sharpness
from vsa.classifier.least_squares import LeastSquares, check_size, spread_out
from vsa.kernels.similarity import rescale

#: Rows, labels and masses.
Batch = tuple[HostArray, HostArray, HostArray]

# Probabilities are fitted to so many of the latest rows.
_CALIBRATION_ROWS = 256
# Rows that are scored together before the class vectors move.
_STEP_ROWS = 32
# Forgotten rows spread unevenly about their classes' means, so the mean variance is raised.
_CAUTION = 3.0


class Centroids:
    """The sum of each class's rows. A score is the cosine with it."""

    def __init__(self, sums: HostArray, counts: HostArray, sharpness: float | None = None) -> None:
        self.sums, self.counts = sums, counts
        self._weights: HostArray | None = None
        self._latest: deque[Batch] = deque()
        self._sharpness, self._is_calibrated = sharpness, sharpness is not None

    def expect(self, count: int) -> None:
        """Refuse `count` more rows if they cannot be learned."""

    def grow(self, places: HostArray, count: int) -> None:
        """Make room for `count` classes, of which the present ones move to `places`."""
        self.sums, self.counts = (spread_out(x, places, count) for x in (self.sums, self.counts))
        if self._weights is not None:
            self._weights = spread_out(self._weights, places, count)
        self._latest = deque(
            (rows, places[labels], masses) for rows, labels, masses in self._latest
        )

    def add(self, rows: HostArray, labels: HostArray, masses: HostArray) -> None:
        self.sums = np.require(self.sums, requirements="W")
        self._learn(rows, labels, masses)
        added = np.bincount(labels, masses, len(self.counts))
        self.counts, self._weights = self.counts + added.astype(masses.dtype), None
        self._latest.append((rows, labels.copy(), masses.copy()))
        held = sum(len(batch[0]) for batch in self._latest)
        while held - len(self._latest[0][0]) >= _CALIBRATION_ROWS:
            held -= len(self._latest.popleft()[0])
        # A few rows say less than all those that an earlier sharpness came from.
        self._is_calibrated &= held < _CALIBRATION_ROWS and 2 * added.sum() < self.counts.sum()

    def weights(self) -> HostArray:
        """What rows are multiplied by for their scores: (classes, width)."""
        if self._weights is None:
            self._weights = self._solve().astype(np.float64)
        return self._weights

    def sharpness(self) -> float:
        """What scores are multiplied by before their softmax."""
        if not self._is_calibrated or self._sharpness is None:
            seen, weights = self.counts > 0, self.weights()
            if self._latest:
                rows, labels, masses = self._latest_batch()
                scores = self._held_out(rows @ weights.T.astype(np.float32), labels, masses)
            else:  # A file of format 1 has only the classes' means to go by.
                labels, masses = np.flatnonzero(seen), self.counts[seen]
                scores = (self.sums[seen] / masses[:, None]) @ weights.T
            self._sharpness = best_sharpness(scores[:, seen], np.cumsum(seen)[labels] - 1, masses)
            self._is_calibrated = True
        return self._sharpness

    def compact(self) -> None:
        """Forget whatever is larger than a few vectors for each class."""
        self.weights(), self.sharpness()
        self._latest.clear()

    def state(self) -> dict[str, Any]:
        """The arguments that make this readout again."""
        return {"sums": self.sums, "counts": self.counts, "sharpness": self.sharpness()}

    def _latest_batch(self) -> Batch:
        if len(self._latest) > 1:
            surplus = max(0, sum(len(batch[0]) for batch in self._latest) - _CALIBRATION_ROWS)
            parts = zip(*self._latest, strict=True)
            rows, labels, masses = (np.concatenate([x[surplus:], *rest]) for x, *rest in parts)
            self._latest = deque([(rows, labels, masses)])
        rows, labels, masses = (x[-_CALIBRATION_ROWS:] for x in self._latest[0])
        return rows, labels, masses

    def _held_out(self, scores: HostArray, labels: HostArray, masses: HostArray) -> HostArray:
        """The scores of the latest rows, had each not been learned."""
        each, lengths = np.arange(len(scores)), np.sqrt(np.vecdot(self.sums, self.sums))[labels]
        dots = scores[each, labels] * lengths
        rest = np.sqrt(np.maximum(lengths**2 - 2 * masses * dots + masses**2, 0))
        scores[each, labels] = np.clip((dots - masses) / nonzero_or_one(rest), -1, 1)
        return scores

    def _learn(self, rows: HostArray, labels: HostArray, masses: HostArray) -> None:
        present, places = np.unique_inverse(labels)
        members = csr_array((masses.astype(rows.dtype), (places, np.arange(len(rows)))))
        self.sums[present] += members @ rows

    def _solve(self) -> HostArray:
        return np.asarray(rescale(self.sums, 1.0))


class Online(Centroids):
    """Centroids that move as in OnlineHD (Hernández-Cano et al. 2021).

    A row counts for as much as its class does not yet resemble it, and a row that is
    misclassified also leaves the class that took it.
    """

    def __init__(self, sums: HostArray, counts: HostArray, sharpness: float | None = None) -> None:
        super().__init__(sums.astype(np.float32), counts, sharpness)

    def refine(self, epoch: Callable[[], Iterable[Batch]], epochs: int, rate: float) -> None:
        """Correct the mistakes of further passes, and keep the mean of the later passes."""
        if not epochs:
            return
        # Refining fits the rows too closely to judge by, so the sharpness of now is carried over.
        latest = self._latest_batch()[0]
        spread = self.sharpness() * self._spread(latest)
        mean = self.sums.copy()
        for number in range(epochs):
            if not sum(self._step(*batch, rate, are_new=False) for batch in epoch()):
                break
            mean += (self.sums - mean) / max(1, number + 1 - epochs // 2)
        else:
            self.sums = mean
        self._weights = None
        self._sharpness = spread / self._spread(latest)

    def _spread(self, rows: HostArray) -> float:
        """The mean lead of the best score over the second."""
        scores = np.sort(rows @ self.weights().T.astype(np.float32), axis=1)[:, -2:]
        return float(np.ptp(scores, axis=1).mean()) or 1.0

    def _learn(self, rows: HostArray, labels: HostArray, masses: HostArray) -> None:
        self._step(rows, labels, masses, 1.0, are_new=True)

    def _step(
        self, rows: HostArray, labels: HostArray, masses: HostArray, rate: float, *, are_new: bool
    ) -> int:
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
            steps *= masses[start : start + _STEP_ROWS, None]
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
        sharpness: float | None = None,
    ) -> None:
        super().__init__(sums, counts, sharpness)
        self.alpha, self._weights = alpha, weights
        self._problem = None if problem is None else LeastSquares(**problem)

    def expect(self, count: int) -> None:
        held = len(self.sums) if self._problem is None else self._problem.size
        check_size(held + count, self.sums.shape[1], 'a smaller dim, or readout="online"')

    def grow(self, places: HostArray, count: int) -> None:
        super().grow(places, count)
        if self._problem is not None:
            self._problem.grow(places, count)

    def compact(self) -> None:
        super().compact()
        self._problem = None

    def state(self) -> dict[str, Any]:
        weights, problem = self.weights(), self._problem and self._problem.state()
        return super().state() | {"alpha": self.alpha, "weights": weights, "problem": problem}

    def _held_out(self, scores: HostArray, labels: HostArray, masses: HostArray) -> HostArray:
        indicators = labels[:, None] == np.arange(len(self.sums))
        return np.asarray(indicators - (indicators - scores) / self._unexplained[:, None])

    def _learn(self, rows: HostArray, labels: HostArray, masses: HostArray) -> None:
        self._problem = self._problem or self._reopened()
        indicators = labels[:, None] == np.arange(len(self.sums))
        self._problem.add(rows, indicators.astype(np.float32), masses)
        super()._learn(rows, labels, masses)

    def _solve(self) -> HostArray:
        assert self._problem is not None
        if not self._latest:
            return self._problem.solve()[0]
        rows, _, masses = self._latest_batch()
        weights, self._unexplained = self._problem.solve(
            rows * np.sqrt(masses, dtype="f4")[:, None]
        )
        return weights

    def _reopened(self) -> LeastSquares:
        seen, (classes, width) = self.counts > 0, self.sums.shape
        means = self.sums[seen] / np.sqrt(self.counts[seen, None])  # Each weighs as its rows do.
        variance = float(self.counts.sum() - np.sum(means**2)) / width
        prior = np.zeros_like(self.sums) if self._weights is None else self._weights
        penalty = self.alpha + _CAUTION * variance
        return LeastSquares(prior, penalty, means, np.zeros((len(means), classes)))
