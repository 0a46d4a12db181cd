"""Checking what callers pass, and bringing it to one library and one dtype."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from vsa.arrays import beside, broadcast_shape, is_complex
from vsa.backends import Array, Backend, Device, HostArray, backend_of, find_backend
from vsa.backends.base import COMPLEX, HALF, INTEGER, SIGNED, precision_of
from vsa.model import Model

MAX_VECTORS = 2**31 - 1


def whole_number(value: Any, what: str, least: int | None = None) -> int:
    """`value` as an int, or an error that calls it `what`."""
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f"{what} must be an integer, not {value!r}")
    if least is not None and value < least:
        raise ValueError(f"{what} must be at least {least}, not {value}")
    return int(value)


def positive(value: Any, what: str) -> float:
    """`value` as a float, or an error that calls it `what`."""
    is_number = isinstance(value, (int, float, np.integer, np.floating))
    if isinstance(value, bool) or not is_number or not 0 < value < np.inf:
        raise ValueError(f"{what} must be a positive number, not {value!r}")
    return float(value)


def vector_count(value: Any, what: str = "n") -> int:
    """`value` as a number of vectors to make."""
    if whole_number(value, what, 0) > MAX_VECTORS:
        raise ValueError(f"{what} can be at most {MAX_VECTORS:,}, not {value:,}")
    return int(value)


def is_single(names: object) -> bool:
    return isinstance(names, (str, bytes)) or not isinstance(names, Iterable)


def plain(names: Any) -> Any:
    """`names` with an array of any library replaced by nested lists."""
    if isinstance(names, range):  # The one way to ask for more names than memory holds.
        vector_count(len(names), "the number of names")
    backend = find_backend(names)
    return names if backend is None else backend.to_numpy(names).tolist()


class Operands:
    """The rules for the vectors of one space."""

    def __init__(
        self, model: Model, name: str, backend: Backend, device: Device, dtype: str
    ) -> None:
        self.dim, self.name = model.dim, name
        self.backend, self.device, self.dtype = backend, device, dtype
        self.is_complex = dtype in COMPLEX
        self.takes_integers = "int8" in model.dtypes
        self.default_float = dtype if dtype not in INTEGER else "float32"
        #: The dtypes that the model computes in.
        self.native = frozenset(COMPLEX if self.is_complex else ("float32", "float64"))
        if self.takes_integers:
            self.native |= frozenset(SIGNED)

    def one(self, x: Any) -> tuple[Backend, Array]:
        """`x` as an array of vectors, in its own dtype."""
        backend = find_backend(x)
        if backend is None:
            backend, x = self.from_sequence(x, None)
        if x.shape[-1:] != (self.dim,):
            raise self._wrong_shape(f"an array of shape {tuple(x.shape)}")
        return backend, backend.native(x)

    def two(self, x: Any, y: Any) -> tuple[Backend, Array, Array]:
        """`x` and `y` as arrays of vectors that can meet, each in its own dtype."""
        backend, other = find_backend(x), find_backend(y)
        if backend is None:
            backend, x = self.from_sequence(x, None if other is None else y)
        if other is None:
            other, y = self.from_sequence(y, x)
        if backend is not other:
            backend = same_library(x, y)
            x, y = (v if backend_of(v) is backend else backend.from_numpy(v) for v in (x, y))
        x_shape, y_shape = x.shape, y.shape
        if not (x_shape and y_shape and x_shape[-1] == self.dim == y_shape[-1]):
            raise self._wrong_shape(f"arrays of shapes {tuple(x_shape)} and {tuple(y_shape)}")
        if x_shape != y_shape:
            broadcast_shape(x_shape, y_shape)
        return backend, backend.native(x), backend.native(y)

    def common_dtype(self, backend: Backend, *arrays: Array) -> str:
        """The dtype of a result. Floats win over integers, and wider types over narrower."""
        names = [backend.dtype_name(x) for x in arrays]
        if self.is_complex:
            return "complex128" if "complex128" in names or "float64" in names else "complex64"
        floats = [name for name in names if name not in INTEGER]
        if any(name in COMPLEX for name in floats):
            raise TypeError(f"{self.name} vectors are real, but got {' and '.join(names)}")
        if floats:
            if all(name == floats[0] for name in floats):
                return floats[0]
            return "float64" if "float64" in floats else "float32"
        if not self.takes_integers:
            return self.default_float if backend is self.backend else "float32"
        if all(name in SIGNED for name in names):
            return SIGNED[max([SIGNED.index(name) for name in names])]
        return backend.widest_integer()

    def from_host(self, array: HostArray, dtype: str) -> Array:
        """A NumPy array on the space's backend and device, in the nearest dtype that it has."""
        backend = self.backend
        return backend.from_numpy(array, self.device, backend.dtype(backend.nearest_dtype(dtype)))

    def from_sequence(self, values: Any, beside: Array | None) -> tuple[Backend, Array]:
        if not isinstance(values, (list, tuple)):
            raise TypeError(
                "expected a NumPy, Torch, JAX or CuPy array, or a list of vectors or numbers, "
                f"not {type(values).__name__}"
            )
        if values and find_backend(values[0]) is not None:
            return self._stack(values)
        host: HostArray = np.asarray(values)
        if host.dtype.kind not in "iufc":
            raise TypeError(
                f"vectors hold numbers, not {host.dtype.name}; for names, use space[...]"
            )
        if not values:
            host = host.reshape(0, self.dim)
        backend = find_backend(beside) or self.backend
        device = self.device if beside is None else backend.device_of(beside)
        dtype = self.default_float if backend is self.backend else "float32"
        if self.is_complex or host.dtype.kind == "c":
            dtype = dtype if dtype in COMPLEX else "complex64"
        elif self.dtype in INTEGER and host.dtype.kind in "iu":
            dtype = backend.widest_integer()
        return backend, backend.from_numpy(host, device, backend.dtype(dtype))

    def _stack(self, vectors: Sequence[Array]) -> tuple[Backend, Array]:
        """A list of arrays of shape (..., d) as one of shape (..., n, d)."""
        for vector in vectors:
            backend, _, _ = self.two(vectors[0], vector)
        dtype = self.common_dtype(backend, *vectors)
        alike = backend.xp.broadcast_arrays(*(backend.astype(v, dtype) for v in vectors))
        return backend, backend.xp.stack(alike, axis=-2)

    def _wrong_shape(self, given: str) -> ValueError:
        return ValueError(
            f"this space's vectors have length {self.dim} (the last axis), but got {given}"
        )


def same_library(x: Array, y: Array) -> Backend:
    """The backend of a result from both arrays, or an error that names each one's."""
    return backend_of(x).with_other(backend_of(y))


def exponents(t: Any, x: Array) -> Array:
    """Real numbers of shape (...) as (..., 1), in the library and the precision of vectors."""
    backend = backend_of(x)
    dtype = precision_of(backend.dtype_name(x))
    if isinstance(t, (float, np.floating)):
        return backend.xp.full(
            (1,), float(t), dtype=backend.dtype(dtype), device=backend.device_of(x)
        )
    if find_backend(t) is None or isinstance(t, np.ndarray):
        if (t := np.asarray(t)).dtype.kind not in "iuf":
            raise TypeError(f"a power is a real number, or an array of them, not {t.dtype.name}")
        t = beside(t, x, dtype)
    if is_complex(t):
        raise TypeError("a power is a real number, or an array of them, not complex")
    broadcast_shape(t.shape, x.shape[:-1])
    return same_library(t, x).astype(t, dtype)[..., None]


def working_dtype(dtype: str) -> str:
    """The dtype that a result of the given one is computed in."""
    return "float32" if dtype in HALF else dtype
