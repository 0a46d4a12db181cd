"""Generalized Holographic Reduced Representations (Yeung et al. 2024)."""

from functools import cached_property

import vsa
from vsa import Array, Draws, Model, kernels

__all__ = ["GHRR"]

# Enough rounds for singular values down to 1e-4 of the largest.
_ROUNDS = 20


class GHRR(Model):
    """The products of a row of unitary `block` × `block` matrices, which do not commute."""

    block: int = 4

    laws = frozenset({"associative", "identity", "exact-inverse"})
    dtypes = ("complex64", "complex128")

    def __post_init__(self) -> None:
        if type(self.block) is not int or not 1 <= self.block <= 64:
            raise ValueError(f"block must be an integer from 1 to 64, not {self.block!r}")

    @property
    def part_size(self) -> int:
        return self.block**2

    def sample(self, draws: Draws) -> Array:
        """Gram-Schmidt on Gaussian rows, which makes every unitary matrix equally likely."""
        gaussians = self._matrices(draws.normal(self.dim) + 1j * draws.normal(self.dim))
        xp = vsa.namespace(gaussians)
        rows = xp.permute_dims(gaussians, (2, 3, 0, 1)).astype(xp.complex128, order="C")
        for i, row in enumerate(rows):
            row *= xp.sum(xp.real(row * xp.conj(row)), axis=0) ** -0.5
            rows[i + 1 :] -= row * xp.sum(rows[i + 1 :] * xp.conj(row), axis=1, keepdims=True)
        return self._vector(xp.permute_dims(rows, (2, 3, 0, 1)))

    def bind(self, x: Array, key: Array) -> Array:
        return kernels.block_matmul(x, key, self.block)

    def adjoint(self, z: Array, key: Array) -> Array:
        return kernels.block_matmul(z, key, self.block, adjoint=True)

    def bind_bundle(self, x: Array, key: Array) -> Array:
        return kernels.block_matmul(x, key, self.block, sums=True)

    def unbind_key(self, z: Array, x: Array) -> Array:
        return self.bind(self.inverse(x), z)

    def unbind_exact(self, z: Array, key: Array) -> Array:
        return self.bind(z, self.inverse_exact(key))

    def unbind_key_exact(self, z: Array, x: Array) -> Array:
        return self.bind(self.inverse_exact(x), z)

    def inverse_exact(self, key: Array) -> Array:
        return self._vector(vsa.namespace(key).linalg.inv(self._matrices(key)))

    def identity(self) -> Array:
        return [complex(i % self.part_size % (self.block + 1) == 0) for i in range(self.dim)]

    def normalize(self, x: Array) -> Array:
        """The nearest unitary matrices, by the Newton-Schulz iteration, which has a gradient."""
        xp = vsa.namespace(x)
        blocks = xp.reshape(x, (*x.shape[:-1], self.dim // self.part_size, self.part_size))
        x = xp.reshape(kernels.rescale(blocks, 1.0), x.shape)
        for step in range(_ROUNDS):
            gain = 1.55 if step < _ROUNDS - 7 else 1.0  # Small values then more than double.
            x = 1.5 * gain * x - 0.5 * gain**3 * self.bind(self.adjoint(x, x), x)
        return x

    @cached_property
    def energy(self) -> float:
        return self.dim / self.block

    @cached_property
    def pair_energy(self) -> float:
        return self.energy

    def _matrices(self, x: Array) -> Array:
        shape = self.dim // self.part_size, self.block, self.block
        return vsa.namespace(x).reshape(x, (*x.shape[:-1], *shape))

    def _vector(self, matrices: Array) -> Array:
        return vsa.namespace(matrices).reshape(matrices, (*matrices.shape[:-3], self.dim))
