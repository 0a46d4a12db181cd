"""Encoders without levels: random projections, their sinusoids, and fractional powers."""

from math import pi, prod, sqrt
from typing import Any, Literal

import numpy as np

from vsa.arrays import is_complex, moved
from vsa.backends import Array, HostArray, backend_of, namespace
from vsa.backends.base import COMPLEX, INTEGER, precision_of
from vsa.encoders.base import (
    NumberEncoder,
    from_domain,
    private_draws,
    private_names,
    to_domain,
)
from vsa.encoders.values import as_numbers
from vsa.kernels.hadamard import nearest_powers_of_two
from vsa.kernels.phasors import phasors
from vsa.kernels.projection import Finish, spin
from vsa.operands import positive, whole_number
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
        The user's own matrix instead.
    """

    features: int

    def __init__(
        self,
        space: Space,
        features: int,
        *,
        sinusoid: bool = False,
        bandwidth: float = 1.0,
        structured: bool | None = None,
        name: str = "",
        matrix: Array | None = None,
    ) -> None:
        super().__init__(space)
        self.features = features = whole_number(features, "features", 1)
        sinusoid, bandwidth = bool(sinusoid), positive(bandwidth, "bandwidth")
        if structured is None:
            structured = matrix is None and (sinusoid or features >= STRUCTURED_FEATURES)
        elif structured and matrix is not None:
            raise ValueError("a projection is either structured or by the given matrix")
        self._structured, self._real = bool(structured), precision_of(space.operands.dtype)
        self._dtype = "float32" if space.operands.dtype in INTEGER else space.operands.dtype
        size, has_parts = sqrt(space.model.energy / space.dim), self._dtype in COMPLEX
        if sinusoid:
            phases = pi * private_draws(space, "projection", name, ["phases"]).uniform(space.dim)[0]
            amplitude = size if has_parts else size * sqrt(2)
            finish = Finish(
                space.dim, has_parts, space.operands.from_host(phases, self._real), amplitude
            )
        else:
            finish = Finish(space.dim, has_parts and matrix is None)
        gain = (1 if sinusoid else size * sqrt(space.dim / finish.columns)) / bandwidth
        if matrix is not None:
            matrix = _own_matrix(matrix, space.dim, features)
            weights = matrix.T / bandwidth
        elif structured:
            weights = _diagonals(space, name, features, finish.columns, gain)
        else:
            draws = private_draws(space, "projection", name, range(features))
            weights = draws.normal(finish.columns) * gain
        self._weights, self._finish = space.operands.from_host(weights, self._real), finish
        self._arguments = {
            "features": features,
            "sinusoid": sinusoid,
            "bandwidth": bandwidth,
            "structured": self._structured,
            "name": name,
            "matrix": matrix,
        }

    def _encode(self, data: Any) -> Array:
        like, backend = self._weights, backend_of(self._weights)
        x = moved(as_numbers(data, like, self.features), like, self._real)
        batch = tuple(x.shape[:-1])
        rows = backend.xp.reshape(x, (prod(batch), self.features))
        if self._structured:
            vectors = spin(rows, like, self._finish)
        else:
            vectors = self._finish(backend.matmul(rows, like))
        return backend.xp.reshape(backend.astype(vectors, self._dtype), (*batch, self.space.dim))


class FractionalPower(NumberEncoder):
    """Numbers as powers of a vector, so that `bind(encode(x), encode(y))` is `encode(x + y)`.

    The model must multiply complex numbers, as FHRR and HRR do.

    Parameters
    ----------
    space : Space
    features : int, optional
        Encodes points, (..., features) to (..., d). Without it, numbers: (...) to (..., d).
    bandwidth : float
        The unit of the distance t that `kernel` is a function of.
    kernel : {"gaussian", "sinc"}
        The cosine of two vectors: exp(−t²/2), or sin(πt)/πt multiplied over the features.
    name : str
        Encoders of different names have unrelated vectors.
    """

    def __init__(
        self,
        space: Space,
        features: int | None = None,
        *,
        bandwidth: float = 1.0,
        kernel: Literal["gaussian", "sinc"] = "gaussian",
        name: str = "",
    ) -> None:
        super().__init__(space)
        self.features = None if features is None else whole_number(features, "features", 1)
        bandwidth = positive(bandwidth, "bandwidth")
        if kernel not in ("gaussian", "sinc"):
            raise ValueError(f'kernel must be "gaussian" or "sinc", not {kernel!r}')
        spectrum = to_domain(space, space[private_names("power", name, ["probe"])])
        if not is_complex(spectrum):
            raise ValueError(
                f"{space.name} multiplies real numbers, which have no fractional powers of one "
                "size. Projection with sinusoid=True gives the same similarities in any model"
            )
        draws = private_draws(space, "power", name, range(self.features or 1))
        width = spectrum.shape[-1]
        rates = draws.normal(width) if kernel == "gaussian" else pi * draws.uniform(width)
        # What is real in every spectrum, such as HRR's zero frequency, cannot turn.
        turns = backend_of(spectrum).to_numpy(spectrum).imag != 0
        self._rates: HostArray = rates.astype(np.float64) * turns / (2 * pi * bandwidth)
        self._like = spectrum
        self._arguments = {
            "features": self.features,
            "bandwidth": bandwidth,
            "kernel": kernel,
            "name": name,
        }

    def _encode(self, data: Any) -> Array:
        x = as_numbers(data, self._like, self.features)
        batch = tuple(x.shape if self.features is None else x.shape[:-1])
        rows = namespace(x).reshape(x, (prod(batch), self.features or 1))
        spectra = phasors(rows, self._rates, precision_of(self.space.operands.dtype))
        vectors = from_domain(self.space, moved(spectra, self._like))
        return namespace(vectors).reshape(vectors, (*batch, self.space.dim))


def _own_matrix(matrix: Array, dim: int, features: int) -> HostArray:
    host = np.array(as_numbers(matrix, np.empty(0)))
    if host.shape != (dim, features):
        raise ValueError(f"expected a matrix of shape {(dim, features)}, not {host.shape}")
    return host


def _diagonals(space: Space, name: str, features: int, width: int, gain: float) -> HostArray:
    """The signs before each transform, of shape (rounds, blocks, n), with the scale in the last."""
    n = max(nearest_powers_of_two(features)[1], STRUCTURED_FEATURES)
    blocks = -(-width // n)
    draws = private_draws(space, "projection", name, [f"signs {i}" for i in range(_ROUNDS)])
    signs = draws.signs(blocks * n).reshape(_ROUNDS, blocks, n).astype(np.float64)
    signs[-1] *= gain * sqrt(n) ** (1 - _ROUNDS)
    return signs
