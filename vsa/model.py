"""The contract that a plugin implements."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import ClassVar, Literal, dataclass_transform

import numpy as np

from vsa.arrays import constant, total
from vsa.backends import Array, HostArray, namespace
from vsa.backends.base import REAL
from vsa.kernels.permutation import scramble
from vsa.kernels.similarity import length, rescale
from vsa.random.draws import Draws, stream_sources
from vsa.runtime.blocks import Pipeline, blockwise
from vsa.runtime.rows import Rows

Law = Literal["commutative", "associative", "identity", "exact-inverse", "self-inverse"]


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclass(frozen=True)
class Model(ABC):
    """A way to draw and bind vectors, written once on the Array API.

    Subclasses are frozen dataclasses, and their fields are the options of `Space`. Most can
    start from `ElementwiseModel`; others give `sample`, `bind` and `adjoint`.

    `Space` has checked the operands that these methods get. They are of one library and one
    dtype, never a half type; their last axis has length `dim`, and the others broadcast.
    """

    dim: int

    #: What `vsa check` tests beyond the laws that every model must obey.
    laws: ClassVar[frozenset[Law]] = frozenset()
    #: The dtypes that vectors may have. The first is the default.
    dtypes: ClassVar[tuple[str, ...]] = REAL
    #: "scramble" where a cyclic shift would commute with binding, and so lose order.
    permutation: ClassVar[Literal["shift", "scramble"]] = "shift"

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)

    @classmethod
    def nearest_dims(cls, dim: int) -> tuple[int, int]:
        """The nearest dimensions that the model takes, from below and from above."""
        return dim, dim

    @abstractmethod
    def sample(self, draws: Draws) -> Array:
        """Random vectors of shape (batch, dim), each row made from its own row of the draws."""

    @abstractmethod
    def bind(self, x: Array, key: Array) -> Array:
        """The binding, which is linear in each operand."""

    @abstractmethod
    def adjoint(self, z: Array, key: Array) -> Array:
        """The adjoint of binding with `key`: ⟨bind(x, key), z⟩ = ⟨x, adjoint(z, key)⟩."""

    def unbind(self, z: Array, key: Array) -> Array:
        """An estimate of x from `bind(x, key)` that does not amplify noise."""
        return self.adjoint(z, key)

    def unbind_exact(self, z: Array, key: Array) -> Array:
        """The algebraic inverse of binding with `key`."""
        raise NotImplementedError(f"{type(self).__name__} has no exact inverse")

    def unbind_key(self, z: Array, x: Array) -> Array:
        """An estimate of the key from `bind(x, key)`."""
        return self.unbind(z, self._as_key(x))

    def unbind_key_exact(self, z: Array, x: Array) -> Array:
        """The algebraic inverse of binding `x` to a key."""
        return self.unbind_exact(z, self._as_key(x))

    def identity(self) -> Array:
        """The key that changes nothing, as `dim` numbers in a list or a NumPy array."""
        raise NotImplementedError(f"{type(self).__name__} has no identity")

    def inverse(self, key: Array) -> Array:
        """The vector to bind with in order to unbind `key`."""
        return self.unbind(self._identity_like(key), key)

    def inverse_exact(self, key: Array) -> Array:
        """The vector to bind with in order to unbind `key` exactly."""
        return self.unbind_exact(self._identity_like(key), key)

    def bind_bundle(self, x: Array | Rows, key: Array | Rows) -> Array:
        """The sum of the bound pairs over axis -2."""
        return blockwise(Pipeline(self._bind_and_sum, sums=True), x, key)

    def bind_all(self, xs: Array) -> Array:
        """The chain of bindings over axis -2, left to right. There is at least one vector."""
        result = xs[..., 0, :] * 1  # Never a view of the input.
        for step in range(1, xs.shape[-2]):
            result = self.bind(result, xs[..., step, :])
        return result

    def normalize(self, x: Array) -> Array:
        """The nearest thing to `x` among the model's own kind of vector."""
        return rescale(x, sqrt(self.energy))

    def permute(self, x: Array, shift: int) -> Array:
        """The `shift`-th power of the model's permutation."""
        if self.permutation == "scramble":
            return scramble(x, self.dim, shift)
        return namespace(x).roll(x, shift, axis=-1)

    @cached_property
    def energy(self) -> float:
        """E‖x‖² of a random vector. Measured, unless a subclass knows it."""
        return _mean_energy(self._examples("x"))

    @cached_property
    def pair_energy(self) -> float:
        """E‖bind(x, y)‖² of two random vectors. Measured, unless a subclass knows it."""
        return _mean_energy(self.bind(self._examples("x"), self._examples("y")))

    def _examples(self, name: str) -> Array:
        count = max(1, min(4096, (1 << 18) // self.dim))
        return self.sample(
            Draws(stream_sources(0, f"examples {name}", np.arange(count)), "float64")
        )

    def _as_key(self, x: Array) -> Array:
        if "commutative" not in self.laws:
            raise NotImplementedError(f"{type(self).__name__} cannot recover a key")
        return x

    def _identity_like(self, x: Array) -> Array:
        return constant(_identity_of, self, like=x, dtype=x.dtype)

    def empty_chain(self, xs: Array) -> Array:
        """`bind_all` of no vectors."""
        return total(xs, -2) + self._identity_like(xs)

    def estimate_rho(self, z: Array) -> Array:
        """How many bound pairs a bundle holds."""
        return length(z) ** 2 / self.pair_energy

    def _bind_and_sum(self, x: Array, key: Array) -> Array:
        return total(self.bind(x, key), -2)


def _identity_of(model: Model) -> HostArray:
    return np.asarray(model.identity())


def _mean_energy(vectors: HostArray) -> float:
    return float(np.sum(np.abs(vectors) ** 2) / len(vectors))
