"""What every encoder shares: its seeds, its saved form, and the model's own domain."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Self

from vsa.backends import Array, backend_of, find_backend, to_numpy
from vsa.backends.base import HALF
from vsa.elementwise import ElementwiseModel
from vsa.memory.codebook import Codebook
from vsa.operands import working_dtype
from vsa.random.draws import Draws, named_sources
from vsa.runtime.host import on_host
from vsa.space import Space


class Encoder(ABC):
    """A fixed map from data to vectors of one space.

    Its random parts depend only on the space's seed and on its own arguments, so those are all
    that is saved or pickled.
    """

    def __init__(self, space: Space) -> None:
        if not isinstance(space, Space):
            raise TypeError(f"an encoder's first argument is a vsa.Space, not {space!r}")
        if space.operands.backend.lazy:
            raise ValueError("an encoder cannot be sharded; a NumPy space's takes Dask arrays")
        self.space = space
        self._arguments: dict[str, Any] = {}

    @abstractmethod
    def __call__(self, data: Any) -> Array:
        """The vectors of the data, on the space's backend and device."""

    def _lazily(self, data: Array, whole: int) -> Array:
        """The encoder mapped over a Dask array, whose last `whole` axes make one datum."""
        if self.space.backend != "numpy":
            raise TypeError(f"Dask arrays are encoded in a NumPy space, not in {self.space!r}")
        return backend_of(data).map_batches(self, data, whole=whole)

    def __repr__(self) -> str:
        plain = {k: v for k, v in self._arguments.items() if isinstance(v, (str, int, float))}
        listed = "".join(f", {name}={value!r}" for name, value in plain.items())
        return f"{type(self).__name__}({self.space!r}{listed})"

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__vsa_load__, (self.__vsa_save__(),)

    def __vsa_save__(self) -> dict[str, Any]:
        given = self._arguments.items()
        return {"space": self.space} | {k: to_numpy(v) if find_backend(v) else v for k, v in given}

    @classmethod
    def __vsa_load__(cls, state: dict[str, Any]) -> Self:
        return cls(**state)


class NumberEncoder(Encoder):
    """An encoder of arrays of numbers, which maps itself over the chunks of a Dask array."""

    #: How many numbers make one vector, along the last axis; `None` if each makes its own.
    features: int | None = None

    def __call__(self, data: Any) -> Array:
        backend = find_backend(data)
        if backend is None or not backend.lazy:
            return self._encode(data)
        return self._lazily(data, int(self.features is not None))

    @abstractmethod
    def _encode(self, data: Any) -> Array: ...


def private_names(kind: str, name: str, parts: Iterable[object]) -> list[str]:
    """Names for an encoder's own vectors, apart from any that the user's symbols have."""
    if not isinstance(name, str):
        raise TypeError(f"an encoder's name is a string, not {name!r}")
    return [f"vsa.{kind}:{name}:{part}" for part in parts]


def private_draws(space: Space, kind: str, name: str, parts: Iterable[object]) -> Draws:
    """Random numbers with a row for each part, the same for every dtype."""
    return Draws(named_sources(space.seed, private_names(kind, name, parts)))


def own_vectors(space: Space, vectors: Array, count: int | None, what: str) -> Array:
    """A checked copy of the user's matrix of vectors, on the space's backend."""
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
        x = on_host(model.inverse_transform, x)
    return backend_of(x).astype(x, space.operands.dtype) if space.operands.dtype in HALF else x
