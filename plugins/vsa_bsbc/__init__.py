"""Binary Sparse Block Codes (Laiho et al. 2015; Frady et al. 2021)."""

from functools import cached_property

import vsa
from vsa import Array, Draws, Model, kernels

__all__ = ["BSBC"]


class BSBC(Model):
    """One active element in each block, whose places add modulo `block`.

    A vector is its one-hot code less 1 / block, so that unrelated vectors have a cosine of 0.
    """

    block: int = 16

    laws = frozenset({"commutative", "associative", "identity", "exact-inverse"})
    lacks = frozenset({"lossless"})  # Binding drops each block's mean.

    def __post_init__(self) -> None:
        if type(self.block) is not int or not 2 <= self.block <= 1 << 15:
            raise ValueError(f"block must be an integer from 2 to 32,768, not {self.block!r}")

    @property
    def part_size(self) -> int:
        return self.block

    def from_integers(self, places: Array) -> Array:
        """The vectors whose blocks are active at these places: (..., d / block) to (..., d)."""
        xp = vsa.namespace(places)
        places = xp.astype(places, xp.int32) % self.block
        return self._code(places[..., None] == self._places(places), xp.float32)

    def to_integers(self, x: Array) -> Array:
        """The place of each block's largest element: (..., d) to (..., d / block)."""
        xp, blocks, places = vsa.namespace(x), self._blocks(x), self._places(x)
        top = xp.max(blocks, axis=-1, keepdims=True)
        tied = xp.astype(blocks >= top - 1e-4 * xp.abs(top), xp.int32)
        # A fixed order among ties would make unrelated bundles alike. Their distances choose.
        count, total = (
            xp.sum(v, axis=-1, keepdims=True, dtype=xp.int32) for v in (tied, tied * places)
        )
        return xp.argmax(tied * (1 + (count * places - total) % self.block), axis=-1)

    def sample(self, draws: Draws) -> Array:
        places = draws.words(self.dim // self.block) % self.block
        return self._code(places[..., None] == self._places(places), float)

    def bind(self, x: Array, key: Array) -> Array:
        return kernels.block_convolve(x, key, self.block)

    def adjoint(self, z: Array, key: Array) -> Array:
        return kernels.block_convolve(z, key, self.block, adjoint=True)

    def bind_bundle(self, x: Array, key: Array) -> Array:
        return kernels.block_convolve(x, key, self.block, sums=True)

    def unbind_exact(self, z: Array, key: Array) -> Array:
        xp, (a, b) = vsa.namespace(z), (kernels.rfft(self._blocks(v))[..., 1:] for v in (z, key))
        spectra = xp.concat([0 * (quotient := a / b)[..., :1], quotient], axis=-1)
        return xp.reshape(kernels.irfft(spectra, self.block), (*spectra.shape[:-2], self.dim))

    def identity(self) -> Array:
        return [(i % self.block == 0) - 1 / self.block for i in range(self.dim)]

    def normalize(self, x: Array) -> Array:
        places = self._places(x)
        return self._code(self.to_integers(x)[..., None] == places, x.dtype) + 0 * x  # NaN stays.

    @cached_property
    def energy(self) -> float:
        return self.dim / self.block * (1 - 1 / self.block)

    @cached_property
    def pair_energy(self) -> float:
        return self.energy

    def _blocks(self, x: Array) -> Array:
        return vsa.namespace(x).reshape(x, (*x.shape[:-1], self.dim // self.block, self.block))

    def _places(self, like: Array) -> Array:
        xp = vsa.namespace(like)
        return xp.arange(self.block, dtype=xp.int32, device=getattr(like, "device", None))

    def _code(self, active: Array, dtype: object) -> Array:
        xp = vsa.namespace(active)
        return xp.reshape(xp.astype(active, dtype), (*active.shape[:-2], self.dim)) - 1 / self.block
