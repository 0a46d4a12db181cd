"""The contract that a plugin implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import Any, ClassVar, Literal, dataclass_transform

import numpy as np

from vsa.arrays import ceil_div, constant, total
from vsa.backends import Array, HostArray, namespace
from vsa.backends.base import REAL
from vsa.kernels.permutation import scramble
from vsa.kernels.similarity import cosine, length, rescale
from vsa.random.draws import Draws, stream_sources
from vsa.runtime.blocks import Pipeline, blockwise
from vsa.runtime.rows import Rows

Law = Literal["commutative", "associative", "identity", "exact-inverse", "self-inverse"]
UsualLaw = Literal["linear", "zero-mean", "lossless", "additive", "cosine"]

#: The laws that a model obeys unless it says otherwise.
USUAL_LAWS: dict[str, str] = {
    "linear": "binding is linear in each operand",
    "zero-mean": "random vectors have a mean of zero",
    "lossless": "binding with a random key drops no part of an arbitrary vector",
    "additive": "a bundle is the sum of its terms",
    "cosine": "similarity is the cosine",
}


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclass(frozen=True)
class Model(ABC):
    """A way to draw and bind vectors, written once on the Array API.

    Subclasses are frozen dataclasses, and their fields are the options of `Space`. Most can
    start from `ElementwiseModel`; others give `sample`, `bind` and `adjoint`.

    `Space` has checked the operands that these methods get. They are of one library and one
    dtype, never a half type; their last axis has length `dim`, and the others broadcast.

    Parameters
    ----------
    dim : int
        The length of a vector. `Space` passes it, with the subclass's own fields.

    Attributes
    ----------
    laws : frozenset of str
        Which of "commutative", "associative", "identity", "exact-inverse" and "self-inverse" hold.
    lacks : frozenset of str
        Which of the usual laws do not hold: "linear", "zero-mean" or "lossless". A model with its
        own `bundle` also lacks "additive", and one with its own `similarity` lacks "cosine".
    dtypes : tuple of str
        The dtypes that vectors may have. The first is the default.
    permutation : {"shift", "scramble"}
        "scramble" where a cyclic shift would commute with binding, and so lose order.

    Examples
    --------
    >>> class Mirrored(vsa.Model):
    ...     def sample(self, draws):
    ...         return draws.signs(self.dim)
    ...
    ...     def bind(self, x, key):
    ...         return vsa.namespace(x).flip(x, axis=-1) * key
    ...
    ...     def adjoint(self, z, key):
    ...         return vsa.namespace(z).flip(z * key, axis=-1)
    >>> vsa.Space(Mirrored, 2).bind([1.0, 2.0], [1.0, -1.0]).tolist()
    [2.0, -1.0]
    """

    dim: int

    laws: ClassVar[frozenset[Law]] = frozenset()
    lacks: ClassVar[frozenset[UsualLaw]] = frozenset()
    dtypes: ClassVar[tuple[str, ...]] = REAL
    permutation: ClassVar[Literal["shift", "scramble"]] = "shift"

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)
        for given in (cls.laws, cls.lacks):
            if isinstance(given, str) and given:
                raise TypeError(f"laws and lacks are sets of names, such as {{{given!r}}}")
        if unknown := set(cls.lacks) - set(USUAL_LAWS):
            raise ValueError(f"a model can lack {', '.join(USUAL_LAWS)}, but not {unknown.pop()!r}")
        cls.lacks = frozenset(cls.lacks)
        if cls.bundle is not Model.bundle:
            cls.lacks |= {"additive"}
        if cls.similarity is not Model.similarity:
            cls.lacks |= {"cosine"}

    @classmethod
    def obeys(cls, *laws: Law | UsualLaw) -> bool:
        """Whether all of these laws hold."""
        missing = [x for x in laws if (x in cls.lacks if x in USUAL_LAWS else x not in cls.laws)]
        return not missing

    @classmethod
    def require(cls, user: str, *laws: Law | UsualLaw) -> None:
        """Raise a ValueError, which names `user` and the law, unless all of these laws hold."""
        for law in laws:
            if not cls.obeys(law):
                meaning = f" ({USUAL_LAWS[law]})" if law in USUAL_LAWS else ""
                raise ValueError(
                    f"{user} needs the law {law!r}{meaning}, which {cls.__name__} does not obey"
                )

    @property
    def part_size(self) -> int:
        """How many adjacent elements belong together, and so move and mix as one."""
        return 1

    @classmethod
    def nearest_dims(cls, dim: int, **options: Any) -> tuple[int, int]:
        """The nearest dimensions that the model takes, from below and from above."""
        size = 1 if cls.part_size is Model.part_size else cls(dim=dim, **options).part_size
        return max(dim // size, 1) * size, ceil_div(dim, size) * size

    @abstractmethod
    def sample(self, draws: Draws) -> Array:
        """Random vectors of shape (batch, dim), each row made from its own row of the draws."""

    @abstractmethod
    def bind(self, x: Array, key: Array) -> Array:
        """The binding, which is linear in each operand unless the model lacks that law."""

    def adjoint(self, z: Array, key: Array) -> Array:
        """The adjoint of binding with `key`: ⟨bind(x, key), z⟩ = ⟨x, adjoint(z, key)⟩."""
        self.require("adjoint", "linear")
        raise NotImplementedError(f"{type(self).__name__} is linear, so it must give its adjoint")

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

    def whole_power(self, x: Array, *, times: int) -> Array:
        """`x` bound with itself, by repeated squaring. A negative power is of the exact inverse."""
        if times == 0:
            return self.empty_chain(x[..., None, :][..., :0, :])
        base = result = self.inverse_exact(x) if times < 0 else x * 1
        for digit in bin(abs(times))[3:]:
            result = self.bind(result, result)
            result = self.bind(result, base) if digit == "1" else result
        return result

    def fractional_power(self, x: Array, t: Array) -> Array:
        """`x` to real powers. `t` has the shape (..., 1), and the precision of `x`."""
        raise ValueError(
            "a power that is not one whole number needs the law that binding is an elementwise "
            f"product of complex numbers, which {type(self).__name__} does not obey"
        )

    def bundle(self, xs: Array) -> Array:
        """A vector that resembles each of those along axis -2."""
        return total(xs, -2)

    def similarity(self, x: Array, y: Array) -> Array:
        """A real score of shape (...), which is 1 for equal vectors and less for others."""
        return cosine(x, y)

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
            return scramble(x, self.dim, shift, self.part_size)
        return namespace(x).roll(x, shift * self.part_size % self.dim, axis=-1)

    def mix_levels(self, x: Array, y: Array, choose: Callable[[int], Array]) -> Array:
        """Vectors between two, (d,), that take some parts from each: (levels, d).

        `choose(n)` says for each of n parts whether it comes from `y`: (levels, n).
        """
        xp, shape = namespace(x), (self.dim // self.part_size, self.part_size)
        mixed = xp.where(choose(shape[0])[..., None], xp.reshape(y, shape), xp.reshape(x, shape))
        return xp.reshape(mixed, (mixed.shape[0], self.dim))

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
            raise NotImplementedError(
                f"{type(self).__name__} cannot recover a key: its binding does not commute, "
                "and it does not define that method"
            )
        return x

    def _identity_like(self, x: Array) -> Array:
        return constant(_identity_of, self, like=x, dtype=x.dtype)

    def empty_chain(self, xs: Array) -> Array:
        """`bind_all` of no vectors."""
        return total(xs, -2) + self._identity_like(xs)

    def estimate_rho(self, z: Array) -> Array:
        """How many bound pairs a bundle holds."""
        self.require("estimate_rho", "additive", "zero-mean")
        return length(z) ** 2 / self.pair_energy

    def _bind_and_sum(self, x: Array, key: Array) -> Array:
        return total(self.bind(x, key), -2)


def _identity_of(model: Model) -> HostArray:
    return np.asarray(model.identity())


def _mean_energy(vectors: HostArray) -> float:
    return float(np.sum(np.abs(vectors) ** 2) / len(vectors))
