"""Bringing features of any kind to the scale that the network expects."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from vsa.backends import HostArray
from vsa.multilabel.kernels.features import best_divergences, scaled
from vsa.multilabel.matrices import Matrix, column_sums

_BLOCK_ELEMENTS = 1 << 21
# A feature that says nothing alone may still say something together with others.
_LEAST_DIVERGENCE = 0.02


@dataclass(frozen=True, eq=False)
class Scaler:
    """Standardises the columns that most rows have, and weighs the others by their relevance.

    A row x then becomes `x / √(evening·‖x‖² + floor)`, so that long and short texts count alike,
    while rows of measurements keep their lengths.
    """

    factors: HostArray
    centres: HostArray
    evening: float
    floor: float

    @classmethod
    def fit(cls, features: Matrix, labels: Matrix) -> Self:
        rows = features.shape[0]
        counts, sums, squares = np.zeros((3, features.shape[1]))
        for block in _blocks(features):
            values = block.data.astype(np.float64)
            counts += column_sums(block)
            sums += column_sums(block, values)
            squares += column_sums(block, values**2)
        dense = counts > rows / 2
        centres = np.where(dense, sums / rows, 0)
        variances = squares / rows - centres**2
        factors = np.zeros(counts.size)
        varying = dense & (variances > 1e-13 * centres**2)
        factors[varying] = variances[varying] ** -0.5
        if (rare := ~dense & (counts > 0)).any():
            weights = _relevance(features, labels)[rare]
            weights /= np.sqrt(np.average(weights**2, weights=counts[rare]))
            factors[rare] = weights * np.sqrt(counts[rare] / squares[rare])
        energies = factors**2 * variances
        energy = float(energies.sum()) or 1.0
        evening = 0.9 * float(energies[rare].sum()) / energy
        return cls(factors, centres, evening, (1 - evening) * energy)

    def __call__(self, features: Matrix) -> Matrix:
        return scaled(
            self.factors,
            self.centres,
            features=features,
            evening=self.evening,
            floor=self.floor,
            centred=self._centred,
        )

    @cached_property
    def _centred(self) -> HostArray:
        return np.flatnonzero(self.centres)


def _relevance(features: Matrix, labels: Matrix) -> HostArray:
    """How much each feature's presence says about the label that it says most about."""
    shares = column_sums(labels) / (labels.shape[0] + 1)
    return np.sqrt(best_divergences(shares, features=features, labels=labels) + _LEAST_DIVERGENCE)


def _blocks(matrix: Matrix) -> Iterator[Matrix]:
    """Runs of rows that are small enough to widen to float64."""
    step = max(1, _BLOCK_ELEMENTS * matrix.shape[0] // (matrix.nnz + 1))
    for start in range(0, matrix.shape[0], step):
        yield matrix if step >= matrix.shape[0] else matrix[start : start + step]
