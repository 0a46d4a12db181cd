"""Numbers and points as fractional powers of vectors."""

from dataclasses import KW_ONLY
from math import pi, prod
from typing import Any, Literal

import numpy as np

from vsa.arrays import beside, moved
from vsa.backends import Array, HostArray, namespace, to_numpy
from vsa.backends.base import precision_of
from vsa.elementwise import ElementwiseModel
from vsa.encoders.base import (
    NumberEncoder,
    check_name,
    derived,
    from_domain,
    private_draws,
    private_names,
    to_domain,
)
from vsa.encoders.peaks import highest_peaks
from vsa.encoders.values import as_numbers, own_matrix
from vsa.kernels.phasors import phasors
from vsa.operands import positive, vector_count, whole_number

_KERNELS = ("gaussian", "sinc", "hexagonal")


class FractionalPower(NumberEncoder):
    """Numbers as powers of a vector, so that `bind(encode(x), encode(y))` is `encode(x + y)`.

    The model must bind by an elementwise product of complex numbers, as FHRR and HRR do.

    Parameters
    ----------
    space : Space
    features : int, optional
        Encodes points, (..., features) to (..., d). Without it, numbers: (...) to (..., d).
    bandwidth : float, or one for each feature
        The unit of the distance t that `kernel` is a function of.
    kernel : {"gaussian", "sinc", "hexagonal"}
        The cosine of two vectors: exp(−t²/2), or sin(πt)/πt multiplied over the features.
        "hexagonal" makes the first for two features, from triples of waves that are 120° apart.
    name : str
        Encoders of different names have unrelated vectors.
    phases : real array of shape (frequencies, features), optional
        Your own angles instead of a kernel's: the radians by which each frequency turns over one
        bandwidth of each feature. FHRR has d frequencies, and HRR has d // 2 + 1.

    Examples
    --------
    >>> space = vsa.Space("fhrr", 1024, seed=0)
    >>> place = vsa.encoders.FractionalPower(space, 2)
    >>> moved = space.bind(place([1.0, 2.0]), place([0.5, -3.0]))
    >>> place.decode(moved, -5, 5).round(2)
    array([ 1.5, -1. ])
    """

    features: int | None = None
    _: KW_ONLY
    bandwidth: Any = 1.0
    kernel: Literal["gaussian", "sinc", "hexagonal"] = "gaussian"
    name: str = ""
    phases: Array | None = None

    @property
    def _axes(self) -> int:
        return int(self.features is not None)

    def _check(self) -> None:
        super()._check()
        check_name(self.name)
        space, model = self.space, self.space.model
        model.require("FractionalPower", "linear", "cosine")
        if self.features is not None:
            self.features = vector_count(whole_number(self.features, "features", 1), "features")
        count = self.features or 1
        if np.ndim(self.bandwidth):
            self.bandwidth = own_matrix(self.bandwidth, (count,), "bandwidths")
            positive(self.bandwidth.min(), "bandwidth")
        else:
            self.bandwidth = positive(self.bandwidth, "bandwidth")
        if self.kernel not in _KERNELS:
            raise ValueError(f"kernel must be one of {_KERNELS}, not {self.kernel!r}")
        if self.kernel == "hexagonal" and count != 2:
            raise ValueError(f"the hexagonal kernel is for 2 features, not {count}")
        no_vectors = np.empty((0, space.dim), "complex64" if space.operands.is_complex else "f4")
        spectra = model.transform(no_vectors) if isinstance(model, ElementwiseModel) else None
        if spectra is None or spectra.dtype.kind != "c":
            raise ValueError(
                "FractionalPower needs the law that binding is an elementwise product of complex "
                f"numbers, which {space.name} does not obey. Projection with sinusoid=True gives "
                "the same similarities in any model"
            )
        if self.phases is not None:
            phases = as_numbers(self.phases, no_vectors)
            phases = phases[:, None] if phases.ndim == count == 1 else phases
            self.phases = own_matrix(phases, (spectra.shape[-1], count), "phases")

    @derived
    def _spectrum(self) -> Array:
        return to_domain(self.space, self.space[private_names("power", self.name, ["probe"])])

    @derived
    def _rates(self) -> HostArray:
        """The turns of each frequency in a unit of each feature: (features, frequencies)."""
        # What is real in every spectrum, such as HRR's zero frequency, cannot turn.
        turns = to_numpy(self._spectrum)[0].imag != 0
        angles = self._angles(turns) if self.phases is None else self.phases.T
        rates = angles.astype(np.float64) * turns / (2 * pi * np.reshape(self.bandwidth, (-1, 1)))
        return np.ascontiguousarray(rates)

    def _angles(self, turns: HostArray) -> HostArray:
        draws = private_draws(self.space, "power", self.name, range(self.features or 1))
        if self.kernel == "sinc":
            return pi * draws.uniform(len(turns))
        angles = draws.normal(len(turns))
        if self.kernel == "hexagonal":
            triple, third = np.divmod(np.cumsum(turns) - 1, 3)
            waves = (angles[0] + 1j * angles[1])[triple] * np.exp(2j * pi / 3 * third)
            return np.stack([waves.real, waves.imag])
        return angles

    def _encode(self, data: Any) -> Array:
        x = as_numbers(data, self._spectrum, self.features)
        batch = tuple(x.shape if self.features is None else x.shape[:-1])
        rows = namespace(x).reshape(x, (prod(batch), self.features or 1))
        spectra = phasors(rows, self._rates, precision_of(self.space.operands.dtype))
        vectors = from_domain(self.space, moved(spectra, self._spectrum))
        return namespace(vectors).reshape(vectors, (*batch, self.space.dim))

    def decode(self, z: Array, low: Any, high: Any) -> Array:
        """The position whose vector is nearest to each of `z`, to a hundredth of the bandwidth.

        It searches on the CPU, in up to three features, and cannot be traced.

        Parameters
        ----------
        z : array of shape (..., d)
        low, high : float, or one for each feature
            The corners of the box to search in.

        Returns
        -------
        array of shape (..., features), or (...) for an encoder of numbers
            NaN for a vector that is zero or not finite.
        """
        backend, z = self.space.operands.one(z)
        count, dtype = self.features or 1, self.space.operands.common_dtype(backend, z)
        ends = [as_numbers(end, np.empty(0)).astype(np.float64) for end in (low, high)]
        if {end.shape for end in ends} - {(), (count,)} or np.any(ends[0] > ends[1]):
            raise ValueError(
                f"low and high are numbers or {count} numbers each, in order, not {low} and {high}"
            )
        rows = to_numpy(backend.astype(z, dtype)).reshape(-1, self.space.dim)
        box = (np.broadcast_to(end, count) for end in ends)
        places = highest_peaks(to_domain(self.space, rows), self._rates, *box)
        shape = (*z.shape[:-1], *[count] * self._axes)
        return beside(places.reshape(shape), z)
