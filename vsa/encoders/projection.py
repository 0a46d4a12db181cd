"""Encoders without levels: random projections and their sinusoids."""

from dataclasses import KW_ONLY
from math import pi, prod, sqrt
from typing import Any

import numpy as np

from vsa.arrays import ceil_div, moved
from vsa.backends import Array, HostArray, backend_of
from vsa.backends.base import INTEGER, precision_of
from vsa.encoders.base import (
    NumberEncoder,
    check_name,
    derived,
    private_draws,
)
from vsa.encoders.values import as_numbers, own_matrix
from vsa.kernels.hadamard import nearest_powers_of_two
from vsa.kernels.projection import Finish, project
from vsa.operands import positive, vector_count, whole_number
from vsa.space import Space

#: From this many features, three Hadamard transforms are faster than a matrix. Fewer features
#: are padded to it, as shorter transforms would not give Gaussian weights.
STRUCTURED_FEATURES = 256

_ROUNDS = 3


class Projection(NumberEncoder):
    """A random projection of rows of numbers: (..., features) to (..., d).

    It is linear, and keeps the angles between rows. With `sinusoid`, the cosine of the vectors
    of rows x and y is about exp(−‖x − y‖² / 2·bandwidth²) instead.

    Parameters
    ----------
    space : Space
        A space of integers gives float32, and `normalize` takes its signs.
    features : int
    sinusoid : bool
        Whether to take the sinusoid of each element: a cosine, or a phasor in a complex space.
    bandwidth : float
        The rows are divided by it first.
    structured : bool, optional
        Whether Hadamard transforms stand in for the matrix: by default, where that is faster,
        which is with a sinusoid or from 256 features.
    name : str
        Encoders of different names have unrelated vectors.
    matrix : real array of shape (d, features), optional
        Your own matrix.

    Examples
    --------
    >>> space = vsa.Space("hlb", 4096, seed=0)
    >>> x, y = vsa.encoders.Projection(space, 2, sinusoid=True)([[0, 0], [1, 0]])
    >>> print(f"{space.similarity(x, y):.1f}, {np.exp(-1 / 2):.1f}")
    0.6, 0.6
    """

    features: int
    _: KW_ONLY
    sinusoid: bool = False
    bandwidth: float = 1.0
    structured: bool | None = None
    name: str = ""
    matrix: Array | None = None

    @property
    def _axes(self) -> int:
        return 1

    def _check(self) -> None:
        super()._check()
        self.space.model.require("Projection", "linear", "cosine")
        check_name(self.name)
        self.features = vector_count(whole_number(self.features, "features", 1), "features")
        self.sinusoid, self.bandwidth = bool(self.sinusoid), positive(self.bandwidth, "bandwidth")
        is_faster = self.matrix is None and (self.sinusoid or self.features >= STRUCTURED_FEATURES)
        self.structured = bool(is_faster if self.structured is None else self.structured)
        if self.matrix is not None:
            if self.structured:
                raise ValueError("a projection is either structured or by the given matrix")
            self.matrix = own_matrix(self.matrix, (self.space.dim, self.features), "a matrix")

    @derived
    def _finish(self) -> Finish:
        space, operands = self.space, self.space.operands
        if not self.sinusoid:
            return Finish(space.dim, operands.is_complex and self.matrix is None)
        phases = pi * private_draws(space, "projection", self.name, ["phases"]).uniform(space.dim)
        size = sqrt(space.model.energy / space.dim) * (1 if operands.is_complex else sqrt(2))
        phases = operands.from_host(phases[0], precision_of(operands.dtype))
        return Finish(space.dim, operands.is_complex, phases, size)

    @derived
    def _weights(self) -> Array:
        space, columns = self.space, self._finish.columns
        gain = (1 if self.sinusoid else sqrt(space.model.energy / columns)) / self.bandwidth
        if self.matrix is not None:
            weights = self.matrix.T / self.bandwidth
        elif self.structured:
            weights = _diagonals(space, self.name, self.features, columns, gain)
        else:
            draws = private_draws(space, "projection", self.name, range(self.features))
            weights = draws.normal(columns) * gain
        return space.operands.from_host(weights, precision_of(space.operands.dtype))

    def _encode(self, data: Any) -> Array:
        like, backend, dtype = self._weights, backend_of(self._weights), self.space.operands.dtype
        x = moved(as_numbers(data, like, self.features), like, precision_of(dtype))
        batch = tuple(x.shape[:-1])
        rows = backend.xp.reshape(x, (prod(batch), self.features))
        if self.structured:
            vectors = project(rows, like, self._finish)
        else:
            vectors = self._finish(backend.matmul(rows, like))
        vectors = backend.astype(vectors, "float32" if dtype in INTEGER else dtype)
        return backend.xp.reshape(vectors, (*batch, self.space.dim))


def _diagonals(space: Space, name: str, features: int, width: int, gain: float) -> HostArray:
    """The signs before each transform, of shape (rounds, blocks, n), with the scale in the last."""
    n = max(nearest_powers_of_two(features)[1], STRUCTURED_FEATURES)
    blocks = ceil_div(width, n)
    draws = private_draws(space, "projection", name, [f"signs {i}" for i in range(_ROUNDS)])
    signs = draws.signs(blocks * n).reshape(_ROUNDS, blocks, n).astype(np.float64)
    signs[-1] *= gain * sqrt(n) ** (1 - _ROUNDS)
    return signs
