"""Vector-derived Transformation Binding (Gosmann and Eliasmith 2019)."""

from math import isqrt

import vsa
from vsa import Array, Draws, Model, kernels

__all__ = ["VTB"]


class VTB(Model):
    """The product d^¼ X Yᵀ of the vectors as √d×√d matrices."""

    laws = frozenset({"identity", "exact-inverse"})
    energy = 1.0
    pair_energy = 1.0

    @classmethod
    def nearest_dims(cls, dim: int, **options: object) -> tuple[int, int]:
        return isqrt(dim) ** 2, (isqrt(dim - 1) + 1) ** 2

    def sample(self, draws: Draws) -> Array:
        x = draws.normal(self.dim)
        xp = vsa.namespace(x)
        return x / xp.sqrt(xp.vecdot(x, x))[:, None]

    def bind(self, x: Array, key: Array) -> Array:
        return self._product(self._matrix(x), self._matrix(key).mT)

    def adjoint(self, z: Array, key: Array) -> Array:
        return self._product(self._matrix(z), self._matrix(key))

    def unbind_key(self, z: Array, x: Array) -> Array:
        return self._product(self._matrix(z).mT, self._matrix(x))

    def unbind_exact(self, z: Array, key: Array) -> Array:
        return self.bind(z, self.inverse_exact(key))

    def unbind_key_exact(self, z: Array, x: Array) -> Array:
        return self._product(self._matrix(z).mT, self._matrix(self.inverse_exact(x)).mT)

    def inverse(self, key: Array) -> Array:
        return self._vector(self._matrix(key).mT) * 1.0

    def inverse_exact(self, key: Array) -> Array:
        return self._vector(vsa.namespace(key).linalg.inv(self._matrix(key))) * self.dim**-0.5

    def identity(self) -> Array:
        step = isqrt(self.dim) + 1
        return [self.dim**-0.25 if i % step == 0 else 0.0 for i in range(self.dim)]

    def _matrix(self, x: Array) -> Array:
        side = round(self.dim**0.5)
        return vsa.namespace(x).reshape(x, (*x.shape[:-1], side, side))

    def _vector(self, matrix: Array) -> Array:
        return vsa.namespace(matrix).reshape(matrix, (*matrix.shape[:-2], self.dim))

    def _product(self, a: Array, b: Array) -> Array:
        return self._vector(kernels.matmul(a, b, scale=self.dim**0.25))
