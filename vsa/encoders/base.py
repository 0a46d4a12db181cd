"""`Encoder`: its fields, its saved form, and its place in a scikit-learn pipeline."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from inspect import getattr_static
from math import prod
from typing import Any, ClassVar, Self, dataclass_transform, overload

import numpy as np

from vsa.backends import Array, HostArray, backend_of, find_backend, to_numpy
from vsa.backends.base import HALF
from vsa.elementwise import ElementwiseModel
from vsa.memory.codebook import Codebook
from vsa.operands import working_dtype
from vsa.random.draws import Draws, named_sources
from vsa.runtime.primitive import primitive
from vsa.space import Space


class derived[T]:
    """What an encoder makes from its fields, and so never saves or pickles.

    A loaded encoder makes it on first use, so that loading costs no more than the file's size.
    """

    def __init__(self, make: Callable[[Any], T]) -> None:
        self.make = make

    @overload
    def __get__(self, encoder: None, owner: type) -> Self: ...
    @overload
    def __get__(self, encoder: "Encoder", owner: type) -> T: ...
    def __get__(self, encoder: "Encoder | None", owner: type) -> Any:
        if encoder is None:
            return self
        with encoder.space.operands.backend.untraced():
            return vars(encoder).setdefault(self.make.__name__, self.make(encoder))


class Table:
    """A field for the user's own vectors, or None. Reading it gives the vectors in use."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, encoder: "Encoder", vectors: Array | None) -> None:
        vars(encoder)[self.name] = vectors

    def __get__(self, encoder: "Encoder | None", owner: type) -> Array:
        if encoder is None:
            return None  # The field's default.
        table = getattr(encoder, f"_{self.name}")
        return backend_of(table).read_only(table)


@dataclass_transform(eq_default=False, field_specifiers=(field,))
@dataclass(eq=False, repr=False)
class Encoder(ABC):
    """A fixed map from data to vectors of one space, and a step for a scikit-learn pipeline.

    A subclass gives `__call__`. It is a dataclass, whose fields follow `space` as its arguments,
    unless it has an `__init__` of its own. Either way, it is pickled, copied and cloned whole.

    Parameters
    ----------
    space : Space

    Examples
    --------
    >>> class Word(vsa.encoders.Encoder):
    ...     gain: float = 1.0
    ...
    ...     def __call__(self, words):
    ...         return self.gain * self.space[words]
    >>> Word(vsa.Space("hlb", 256), gain=5)(["cat", "dog"]).shape
    (2, 256)
    """

    space: Space

    _has_own_init: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls._has_own_init |= "__init__" in vars(cls)
        if not cls._has_own_init:
            dataclass(eq=False, repr=False)(cls)

    def __post_init__(self) -> None:
        self._check()
        for name in dir(self):  # Now, because a compiler could not trace their making.
            if self._is_derived(name):
                getattr(self, name)

    def _check(self) -> None:
        """Refuse bad fields and tidy the others, at a cost that no number in them can raise."""
        if not isinstance(self.space, Space):
            raise TypeError(f"an encoder's first argument is a vsa.Space, not {self.space!r}")
        if self.space.operands.backend.lazy:
            raise ValueError("an encoder cannot be sharded; a NumPy space's takes lazy arrays")

    @abstractmethod
    def __call__(self, data: Any) -> Array:
        """The vectors of the data, on the space's backend and device.

        Parameters
        ----------
        data
            One datum or a batch of them, of the kind and shape that the encoder's class names.

        Returns
        -------
        array of shape (..., d)
            A vector for each datum.

        Examples
        --------
        >>> vsa.encoders.Level(vsa.Space("hlb", 256), 10)([0.1, 0.5, 0.9]).shape
        (3, 256)
        """

    def _lazily(self, data: Array, whole: int) -> Array:
        """The encoder mapped over a lazy array, whose last `whole` axes make one datum."""
        if not self.space.operands.backend.is_host:
            raise TypeError(f"lazy arrays are encoded in a NumPy space, not in {self.space!r}")
        return backend_of(data).map_batches(self, data, whole=whole)

    def __repr__(self) -> str:
        plain = {
            k: v for k, v in self.get_params(False).items() if isinstance(v, (str, int, float))
        }
        listed = "".join(f", {name}={value!r}" for name, value in plain.items())
        return f"{type(self).__name__}({getattr(self, 'encoder', self.space)!r}{listed})"

    # State

    @classmethod
    def _is_derived(cls, name: str) -> bool:
        return isinstance(getattr_static(cls, name, None), derived)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in list(vars(self).items()) if not self._is_derived(k)}

    def __vsa_save__(self) -> dict[str, Any]:
        return self.__getstate__()

    @classmethod
    def __vsa_load__(cls, state: dict[str, Any]) -> Self:
        self = cls.__new__(cls)
        vars(self).update((k, v) for k, v in state.items() if not cls._is_derived(k))
        self._check()
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dataclass_fields__:  # What was made from the old value is stale.
            for made in [*filter(self._is_derived, vars(self))]:
                del vars(self)[made]
        super().__setattr__(name, value)

    # scikit-learn

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Return the encoder, which has nothing to learn."""
        return self

    def transform(self, X: Any) -> HostArray:
        """The vectors of the samples as a matrix that scikit-learn can take.

        Parameters
        ----------
        X : n samples
            Each is what the encoder takes.

        Returns
        -------
        real NumPy array of shape (n, columns)
            A complex element takes two columns, and several vectors of one sample lie side by side.

        Examples
        --------
        >>> vsa.encoders.Level(vsa.Space("fhrr", 256), 10).transform([0.1, 0.5, 0.9]).shape
        (3, 512)
        """
        vectors = np.ascontiguousarray(to_numpy(self(X)))
        if vectors.ndim < 2:
            raise ValueError("transform takes a list or an array of samples, not a single one")
        parts = vectors.view(vectors.real.dtype)
        return parts.reshape(len(parts), prod(parts.shape[1:]))

    def fit_transform(self, X: Any, y: Any = None) -> HostArray:
        """The same as `transform`."""
        return self.fit(X, y).transform(X)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The fields by name and, if `deep`, those of an inner encoder as `encoder__field`."""
        fields = {k: v for k, v in self.__getstate__().items() if not k.startswith("_")}
        inner = {k: v.get_params() for k, v in fields.items() if deep and isinstance(v, Encoder)}
        return fields | {f"{k}__{name}": v for k in inner for name, v in inner[k].items()}

    def set_params(self, **fields: Any) -> Self:
        """Change fields, as a grid search does."""
        for key, value in fields.items():
            if key not in self.get_params():
                raise ValueError(f"{type(self).__name__} has no field {key!r}")
            name, _, inner = key.partition("__")
            setattr(
                self, name, getattr(self, name).set_params(**{inner: value}) if inner else value
            )
        self.__post_init__()
        return self

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(False), TransformerTags([]), requires_fit=False)


class NumberEncoder(Encoder):
    """An encoder of arrays of numbers, which maps itself over the chunks of a lazy array."""

    @property
    def _axes(self) -> int:
        """How many of the data's last axes make one vector."""
        return 0

    def __call__(self, data: Any) -> Array:
        backend = find_backend(data)
        if backend is None or not backend.lazy:
            return self._encode(data)
        return self._lazily(data, self._axes)

    @abstractmethod
    def _encode(self, data: Any) -> Array: ...


def private_names(kind: str, name: str, parts: Iterable[object]) -> list[str]:
    """Names for an encoder's own vectors, apart from any that the user's symbols have."""
    return [f"vsa.{kind}:{name}:{part}" for part in parts]


def check_name(name: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"an encoder's name is a string, not {name!r}")


def private_draws(space: Space, kind: str, name: str, parts: Iterable[object]) -> Draws:
    """Random numbers with a row for each part, the same for every dtype."""
    return Draws(named_sources(space.seed, private_names(kind, name, parts)))


def own_vectors(space: Space, vectors: Array | None, count: int | None, what: str) -> Array:
    """A checked copy of the user's matrix of vectors, if any, on the space's backend."""
    if vectors is None:
        return None
    vectors = space.asarray(Codebook(space, vectors=vectors).vectors)
    if not vectors.shape[0] or count not in (None, vectors.shape[0]):
        raise ValueError(f"expected {count or 'some'} {what}, but got shape {tuple(vectors.shape)}")
    return vectors


def to_domain(space: Space, x: Array) -> Array:
    """Vectors in a dtype to compute in and, if the model has one, where binding is a product."""
    backend, model = backend_of(x), space.model
    x = backend.astype(x, working_dtype(backend.dtype_name(x)))
    return model.transform(x) if isinstance(model, ElementwiseModel) else x


def from_domain(space: Space, x: Array) -> Array:
    """The way back from `to_domain`."""
    model = space.model
    if isinstance(model, ElementwiseModel) and model.transforms:
        x = _inverse_transform(x, model=model)
    return backend_of(x).astype(x, space.operands.dtype) if space.operands.dtype in HALF else x


@primitive("(_)->(_)", in_numpy=True)
def _inverse_transform(spectra: Array, *, model: ElementwiseModel) -> Array:
    return model.inverse_transform(spectra)
