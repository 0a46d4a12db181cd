"""Hadamard-derived Linear Binding (Alam et al. 2024), and the binding that it comes from."""

from functools import cached_property

import vsa
from vsa import Array, Draws, ElementwiseModel, kernels

__all__ = ["HLB", "Hadamard", "mind", "project"]


def mind(draws: Draws, dim: int, mu: float) -> Array:
    """The Mixture of Normal Distributions: N(+μ, 1/d) or N(−μ, 1/d), equally likely."""
    return mu * draws.signs(dim) + dim**-0.5 * draws.normal(dim)


def project(x: Array) -> Array:
    """The projection π(x) = Hx / d, which takes HLB's vectors and binding to `hadamard`'s."""
    return vsa.ifwht(x)


class HLB(ElementwiseModel):
    """The elementwise product of vectors whose elements lie near ±μ."""

    mu: float = 1.0

    divides = True

    def __post_init__(self) -> None:
        if not (isinstance(self.mu, int | float) and 0 < self.mu <= 1e6):
            raise ValueError(f"mu must be a positive number up to 1e6, not {self.mu!r}")

    def sample(self, draws: Draws) -> Array:
        return mind(draws, self.dim, self.mu)

    @cached_property
    def energy(self) -> float:
        return self.dim * self.mu**2 + 1

    @cached_property
    def pair_energy(self) -> float:
        return self.energy**2 / self.dim


class Hadamard(HLB):
    """The product in the Hadamard domain, H(Hx ⊙ Hy) / d."""

    tuned_transform = True

    @classmethod
    def nearest_dims(cls, dim: int, **options: object) -> tuple[int, int]:
        return kernels.nearest_powers_of_two(dim)

    def sample(self, draws: Draws) -> Array:
        return project(super().sample(draws))

    def transform(self, x: Array) -> Array:
        return vsa.fwht(x)

    def inverse_transform(self, spectrum: Array) -> Array:
        return vsa.ifwht(spectrum)

    def bind(self, x: Array, key: Array) -> Array:
        return kernels.dyadic_convolve(x, key)

    def bind_bundle(self, x: Array, key: Array) -> Array:
        return kernels.dyadic_convolve(x, key, sums=True)

    def adjoint(self, z: Array, key: Array) -> Array:
        return self.bind(z, key)

    @cached_property
    def energy(self) -> float:
        return self.mu**2 + 1 / self.dim

    @cached_property
    def pair_energy(self) -> float:
        return self.energy**2
