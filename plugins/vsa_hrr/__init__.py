"""Holographic Reduced Representations (Plate 1995)."""

from math import pi

import vsa
from vsa import Array, Draws, ElementwiseModel, kernels

__all__ = ["HRR"]


class HRR(ElementwiseModel):
    """Circular convolution of Gaussian vectors, or of `unitary` ones with a flat spectrum."""

    unitary: bool = False

    energy = 1.0
    pair_energy = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.unitary, bool):
            raise ValueError(f"unitary must be True or False, not {self.unitary!r}")

    def sample(self, draws: Draws) -> Array:
        if not self.unitary:
            return self.dim**-0.5 * draws.normal(self.dim)
        phases = pi * draws.uniform(self.dim // 2 + 1)
        xp = vsa.namespace(phases)
        spectrum = xp.cos(phases) + 1j * xp.sin(phases)
        # The zero frequency, and the highest one if d is even, are real.
        signs = draws.signs(2)
        spectrum[:, 0] = signs[:, 0]
        if self.dim % 2 == 0:
            spectrum[:, -1] = signs[:, 1]
        return self.inverse_transform(spectrum)

    def transform(self, x: Array) -> Array:
        return kernels.rfft(x)

    def inverse_transform(self, spectrum: Array) -> Array:
        return kernels.irfft(spectrum, self.dim)

    def bind(self, x: Array, key: Array) -> Array:
        return kernels.circular_convolve(x, key)

    def bind_bundle(self, x: Array, key: Array) -> Array:
        return kernels.circular_convolve(x, key, sums=True)

    def adjoint(self, z: Array, key: Array) -> Array:
        return kernels.circular_correlate(z, key)

    unbind = adjoint

    def inverse(self, key: Array) -> Array:
        xp = vsa.namespace(key)
        return xp.concat([key[..., :1], xp.flip(key[..., 1:], axis=-1)], axis=-1)

    def normalize(self, x: Array) -> Array:
        if not self.unitary:
            return super().normalize(x)
        return self.inverse_transform(kernels.unit_magnitude(self.transform(x)))
