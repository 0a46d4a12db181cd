"""Models that bind by multiplying elementwise in some domain."""

from collections.abc import Callable
from functools import partial
from operator import truediv
from typing import ClassVar

import numpy as np

from vsa.arrays import Binary, is_complex, nonzero_or_one
from vsa.backends import Array, namespace
from vsa.backends.base import COMPLEX, WIDE
from vsa.kernels.division import guarded_divide
from vsa.kernels.products import product, product_rules
from vsa.model import Model
from vsa.runtime.blocks import Pipeline, blockwise, blockwise_in_numpy
from vsa.runtime.primitive import primitive
from vsa.runtime.rows import Rows

# Phases run from just above −π to just above π.
_CUT = 1e-5
_TURN = complex(np.exp(-1j * _CUT))


class ElementwiseModel(Model):
    """`bind(x, y) = inverse_transform(transform(x) * transform(y))`, and all that follows from it.

    A subclass gives `sample` and, unless it multiplies the vectors themselves, the transform
    pair. The transform must be linear, and preserve angles.

    Parameters
    ----------
    dim : int
        The length of a vector. `Space` passes it, with the subclass's own fields.

    Examples
    --------
    >>> class Bipolar(vsa.ElementwiseModel):
    ...     def sample(self, draws):
    ...         return draws.signs(self.dim)
    >>> vsa.Space(Bipolar, 2).bind([1.0, -1.0], [-1.0, -1.0]).tolist()
    [-1.0, 1.0]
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
        return _bind(x, key, model=self)

    def adjoint(self, z: Array, key: Array) -> Array:
        return _bind(z, key, model=self, conjugate=True)

    def unbind(self, z: Array, key: Array) -> Array:
        if self.divides:
            return self._in_domain(guarded_divide, z, key)
        return _bind(z, key, model=self, conjugate=True)

    def unbind_exact(self, z: Array, key: Array) -> Array:
        return self._in_domain(truediv, z, key)

    def identity(self) -> Array:
        zeros = np.zeros(self.dim, np.complex128 if "complex64" in self.dtypes else np.float64)
        return self.inverse_transform(np.ones_like(self.transform(zeros)))

    def bind_bundle(self, x: Array | Rows, key: Array | Rows) -> Array:
        return _bind(x, key, model=self, sums=True)

    def bind_all(self, xs: Array) -> Array:
        spectra = self.transform(xs)
        return self.inverse_transform(namespace(xs).prod(spectra, axis=-2, dtype=spectra.dtype))

    def fractional_power(self, x: Array, t: Array) -> Array:
        xp, spectrum = namespace(x), self.transform(x)
        if not is_complex(spectrum):
            return super().fractional_power(x, t)
        # Rounding must not decide whether a real, negative element has the phase π or −π.
        base = nonzero_or_one(spectrum)
        logs = xp.log(base * _TURN) + 1j * _CUT
        powers = xp.exp(logs * t)
        return self.inverse_transform(xp.where((spectrum == 0) & (t != 0), 0 * powers, powers))

    def mix_levels(self, x: Array, y: Array, choose: Callable[[int], Array]) -> Array:
        if not self.transforms or self.part_size > 1:
            return super().mix_levels(x, y, choose)
        # Mixed where the model multiplies, each is one of its own kind of vector.
        first, last = self.transform(x), self.transform(y)
        return self.inverse_transform(namespace(x).where(choose(first.shape[-1]), last, first))

    def _in_domain(self, combine: Binary, x: Array, y: Array, sums: bool = False) -> Array:
        if not self.transforms:
            return combine(x, y)
        steps = Pipeline(combine, self.transform, self.inverse_transform, sums)
        if self.tuned_transform:
            return blockwise_in_numpy(x, y, pipeline=steps)
        return blockwise(steps, x, y)


# `product` with its options set. JAX compiles once for each function, so these are made once.
_PRODUCTS = {
    (conjugate, sums): partial(product, conjugate=conjugate, sums=sums)
    for conjugate in (False, True)
    for sums in (False, True)
}


def _bind(
    x: Array, y: Array, *, model: ElementwiseModel, conjugate: bool = False, sums: bool = False
) -> Array:
    if not model.transforms:
        return product(x, y, conjugate=conjugate, sums=sums)
    return (_bind_and_sum if sums else _bind_pairs)(x, y, model=model, conjugate=conjugate)


@primitive("(n),(n)->(n)", dtypes=WIDE + COMPLEX, gradient=product_rules(_bind))
def _bind_pairs(x: Array, y: Array, *, model: ElementwiseModel, conjugate: bool) -> Array:
    return model._in_domain(_PRODUCTS[conjugate, False], x, y)


@primitive("(m|1,n),(m|1,n)->(n)", dtypes=WIDE + COMPLEX, gradient=product_rules(_bind, sums=True))
def _bind_and_sum(x: Array, y: Array, *, model: ElementwiseModel, conjugate: bool) -> Array:
    return model._in_domain(_PRODUCTS[conjugate, True], x, y, sums=True)
