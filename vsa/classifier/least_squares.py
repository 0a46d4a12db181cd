"""Penalised least squares over a stream of rows, in memory that the rows' width bounds."""

from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.linalg.blas import sgemm, ssyrk

from vsa.backends import HostArray

#: The side of the largest matrix that is solved with, which takes 4 GB twice.
MAX_SIZE = 1 << 15

# Fewer rows than this wait for company, since a fold passes over the whole Gram matrix.
_FOLD_ROWS = 2048
#: A smaller share of the trace than this would be lost in float32's rounding.
LEAST_PENALTY = 4 * float(np.finfo(np.float32).eps)


class LeastSquares:
    """The W that minimises ‖rows·Wᵀ − targets‖² + penalty·‖W − prior‖².

    It keeps the rows while they are fewer than their width, and then their Gram matrix. So the
    result does not depend on how they were batched, and the smaller system is the one solved.
    """

    def __init__(
        self,
        prior: HostArray,
        penalty: float,
        rows: HostArray,
        residuals: HostArray,
        gram: HostArray | None = None,
        moments: HostArray | None = None,
    ) -> None:
        """`residuals` are the rows' targets, less what the prior gives for them."""
        self._prior, self._penalty = prior.astype(np.float32), penalty
        self._rows, self._residuals = [rows.astype(np.float32)], [residuals.astype(np.float32)]
        self._waiting, self._gram, self._moments = len(rows), gram, moments

    @property
    def size(self) -> int:
        """The side of the system to solve."""
        return self._waiting if self._gram is None else len(self._gram)

    def add(self, rows: HostArray, targets: HostArray, masses: HostArray) -> None:
        if (masses != 1).any():
            roots = np.sqrt(masses, dtype=np.float32)[:, None]
            rows, targets = rows * roots, targets * roots
        self._rows.append(rows)
        self._residuals.append(targets - rows @ self._prior.T if self._prior.any() else targets)
        self._waiting += len(rows)
        if self._waiting >= (rows.shape[1] if self._gram is None else _FOLD_ROWS):
            self._fold()

    def grow(self, places: HostArray, count: int) -> None:
        """Make room for `count` targets, of which the present ones move to `places`."""
        self._prior = spread_out(self._prior, places, count)
        self._residuals = [spread_out(part.T, places, count).T for part in self._residuals]
        if self._moments is not None:
            self._moments = spread_out(self._moments, places, count)

    def solve(self, latest: HostArray | None = None) -> tuple[HostArray, HostArray]:
        """W, and 1 − leverage for the `latest` rows to be added, each times the root of its mass.

        A row's residual, divided by that, is what it would have been without the row.
        """
        latest = self._prior[:0] if latest is None else latest
        if self._gram is None:
            rows, residuals = self._joined()
            upper, penalty = self._factor(ssyrk(1.0, rows.T, trans=1).T)
            change = _divide(residuals, upper).T @ rows
            # The last corner of the inverse depends only on that of the factor.
            corner = upper[len(rows) - len(latest) :, len(rows) - len(latest) :]
            inverse = solve_triangular(corner, np.eye(len(latest), dtype="f4"), check_finite=False)
            unexplained = penalty * np.vecdot(inverse, inverse)
        else:
            self._fold()
            assert self._moments is not None
            upper, _ = self._factor(self._gram.copy())
            change = _divide(self._moments.T, upper).T
            whitened = solve_triangular(upper, latest.T, trans="T", check_finite=False)
            unexplained = 1 - np.vecdot(whitened.T, whitened.T)
        return self._prior + change, np.maximum(unexplained, LEAST_PENALTY)

    def state(self) -> dict[str, Any]:
        """The arguments that make this problem again."""
        rows, residuals = self._joined()
        waiting = {"prior": self._prior, "rows": rows, "residuals": residuals}
        return waiting | {"penalty": self._penalty, "gram": self._gram, "moments": self._moments}

    def _joined(self) -> tuple[HostArray, HostArray]:
        self._rows = [np.concatenate(self._rows)]
        self._residuals = [np.concatenate(self._residuals)]
        return self._rows[0], self._residuals[0]

    def _fold(self) -> None:
        """Add to the lower triangle in place. BLAS sees the transposes, so nothing is copied."""
        if not self._waiting:
            return
        rows, residuals = self._joined()
        if self._gram is None or self._moments is None:
            self._gram = np.zeros((rows.shape[1],) * 2, np.float32)
            self._moments = np.zeros(self._prior.shape)
        gram = np.require(self._gram, requirements="W")
        self._gram = ssyrk(1.0, rows.T, 1.0, gram.T, overwrite_c=True).T
        # NumPy's BLAS is another library, whose idle threads would spin against SciPy's.
        self._moments = self._moments + sgemm(1.0, rows.T, residuals).T
        self._rows, self._residuals, self._waiting = [rows[:0].copy()], [residuals[:0].copy()], 0

    def _factor(self, lower: HostArray) -> tuple[HostArray, float]:
        """The upper Cholesky factor, in place, and the penalty that went into it."""
        penalty = max(self._penalty, LEAST_PENALTY * float(lower.trace()))
        lower[np.diag_indices(len(lower))] += penalty
        return cho_factor(lower.T, overwrite_a=True, check_finite=False)[0], penalty


def check_size(rows: int, width: int, remedy: str) -> None:
    if min(rows, width) > MAX_SIZE:
        raise ValueError(
            f"least squares takes up to {MAX_SIZE:,} rows or up to as many real dimensions; "
            f"use {remedy}"
        )


def _divide(right: HostArray, upper: HostArray) -> HostArray:
    return np.asarray(cho_solve((upper, False), right.astype(np.float32), check_finite=False))


def spread_out(x: HostArray, places: HostArray, count: int) -> HostArray:
    """`count` rows of zeros, but for those of `x` at `places`."""
    grown = np.zeros((count, *x.shape[1:]), x.dtype)
    grown[places] = x
    return grown
