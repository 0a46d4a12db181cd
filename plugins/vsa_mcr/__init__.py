"""Modular Composite Representations (Snaider and Franklin 2014)."""

from functools import cached_property
from math import tau

import vsa
from vsa import Array, Draws, ElementwiseModel, kernels

__all__ = ["MCR"]


class MCR(ElementwiseModel):
    """Integers that add modulo `modulus`, each held as that power of a root of unity."""

    modulus: int = 16

    dtypes = ("complex64", "complex128")

    def __post_init__(self) -> None:
        if type(self.modulus) is not int or not 2 <= self.modulus <= 4096:
            raise ValueError(f"modulus must be an integer from 2 to 4,096, not {self.modulus!r}")

    def from_integers(self, integers: Array) -> Array:
        """The vectors of these integers, as complex64: (..., d) to (..., d)."""
        xp = vsa.namespace(integers)
        return self._phasors(xp.astype(integers, xp.float32) % self.modulus)

    def to_integers(self, x: Array) -> Array:
        """The integer that each element is nearest to: (..., d) to (..., d)."""
        xp = vsa.namespace(x)
        return xp.astype(self._nearest(x), xp.int32) % self.modulus

    def sample(self, draws: Draws) -> Array:
        integers = draws.words(self.dim) % self.modulus
        return self._phasors(vsa.namespace(integers).arange(float(self.modulus)))[integers]

    def normalize(self, x: Array) -> Array:
        return self._phasors(self._nearest(x))

    @cached_property
    def energy(self) -> float:
        return self.dim

    @cached_property
    def pair_energy(self) -> float:
        return self.dim

    def _phasors(self, integers: Array) -> Array:
        xp, angles = vsa.namespace(integers), integers * (tau / self.modulus)
        return xp.cos(angles) + 1j * xp.sin(angles)

    def _nearest(self, x: Array) -> Array:
        xp = vsa.namespace(x)
        rounding = 1e-5 * xp.max(xp.abs(x), axis=-1, keepdims=True)
        y, x = (xp.where(xp.abs(part) <= rounding, 0.0, part) for part in (xp.imag(x), xp.real(x)))
        # Where opposites have cancelled, each part takes a sign as MAP-B's ties do.
        is_tie = (x == 0) & (y == 0)
        y, x = (xp.where(is_tie, kernels.majority(part, self.dim), part) for part in (y, x))
        # An angle halfway between two roots goes to the later, whichever way it was rounded.
        return xp.floor(xp.atan2(y, x) * (self.modulus / tau) + 0.501)
