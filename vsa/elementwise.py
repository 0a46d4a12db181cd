"""Models that bind by multiplying elementwise in some domain."""

from operator import truediv
from typing import ClassVar

import numpy as np

from vsa.backends import Array, namespace
from vsa.kernels.accumulate import multiply_accumulate
from vsa.kernels.elementwise import multiply, times_conjugate
from vsa.kernels.similarity import guarded_divide
from vsa.model import Model
from vsa.runtime.blocks import Pipeline, blockwise
from vsa.runtime.dispatch import Binary
from vsa.runtime.rows import Rows


class ElementwiseModel(Model):
    """`bind(x, y) = inverse_transform(transform(x) * transform(y))`, and all that follows from it.

    A subclass gives `sample` and, unless it multiplies the vectors themselves, the transform
    pair. The transform must be linear, and preserve angles.
    """

    laws = frozenset({"commutative", "associative", "identity", "exact-inverse"})

    #: Whether `unbind` is guarded division. Otherwise it multiplies by the key's conjugate.
    divides: ClassVar[bool] = False
    #: Whether the transform is one of vsa's tuned kernels, and so faster than a library's own.
    tuned_transform: ClassVar[bool] = False
    #: Whether there is a transform at all. Set from the subclass.
    transforms: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "transform" in vars(cls):
            cls.transforms = True
            cls.permutation = vars(cls).get("permutation", "scramble")

    def transform(self, x: Array) -> Array:
        """Into the domain where binding is a product."""
        return x

    def inverse_transform(self, spectrum: Array) -> Array:
        """Back from that domain."""
        return spectrum

    def bind(self, x: Array, key: Array) -> Array:
        return self._in_domain(multiply, x, key)

    def adjoint(self, z: Array, key: Array) -> Array:
        return self._in_domain(times_conjugate, z, key)

    def unbind(self, z: Array, key: Array) -> Array:
        return self._in_domain(guarded_divide if self.divides else times_conjugate, z, key)

    def unbind_exact(self, z: Array, key: Array) -> Array:
        return self._in_domain(truediv, z, key)

    def identity(self) -> Array:
        zeros = np.zeros(self.dim, np.complex128 if "complex64" in self.dtypes else np.float64)
        return self.inverse_transform(np.ones_like(self.transform(zeros)))

    def bind_bundle(self, x: Array | Rows, key: Array | Rows) -> Array:
        return self._in_domain(multiply_accumulate, x, key, sums=True)

    def bind_all(self, xs: Array) -> Array:
        spectra = self.transform(xs)
        return self.inverse_transform(namespace(xs).prod(spectra, axis=-2, dtype=spectra.dtype))

    def _in_domain(self, combine: Binary, x: Array, y: Array, sums: bool = False) -> Array:
        if not self.transforms:
            return combine(x, y)
        steps = Pipeline(
            combine, self.transform, self.inverse_transform, sums, self.tuned_transform
        )
        return blockwise(steps, x, y)
