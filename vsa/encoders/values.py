"""Checking numbers, and turning them into the indices of levels."""

from typing import Any

import numpy as np

from vsa.arrays import constant, is_integer, moved, surely
from vsa.backends import Array, HostArray, backend_of, find_backend, namespace, to_numpy
from vsa.backends.base import COMPLEX, INTEGER

# float32 holds every value of these exactly.
_NARROW = ("float32", "float16", "bfloat16", "int8", "int16", "uint8", "uint16", None)


def as_numbers(data: Any, like: Array, features: int | None = None) -> Array:
    """Finite floats: in NumPy, unless they are traced or on a device in the library of `like`.

    So wide data keeps its precision whatever the space's backend can hold, and checks are cheap.
    """
    backend = find_backend(data)
    if (
        backend is None
        or backend is not backend_of(like)
        or backend.host_views(data, any_size=True)
        or _would_round(data)
    ):
        data = _on_host(data)
    backend = backend_of(data)
    name = backend.dtype_names.get(data.dtype)
    if name in COMPLEX:
        raise TypeError(f"encoders take real numbers, not {name}")
    x = backend.astype(data, "float32" if name in _NARROW else backend.widest_float(data))
    if features is not None and x.shape[-1:] != (features,):
        raise ValueError(
            f"the encoder takes {features} features (the last axis), but got shape {tuple(x.shape)}"
        )
    if name not in INTEGER and (fault := _first(~backend.xp.isfinite(x), x)):
        raise ValueError(f"cannot encode NaN or infinity, but the data has {fault}")
    return x


def own_matrix(matrix: Array, shape: tuple[int, ...], what: str) -> HostArray:
    """A checked copy of the user's real numbers."""
    host = np.array(as_numbers(matrix, np.empty(0)))
    if host.shape != shape:
        raise ValueError(f"expected {what} of shape {shape}, not {host.shape}")
    return host


def as_indices(steps: Array, count: int, like: Array) -> Array:
    """Whole floats as indices beside `like`, which are in range whatever the floats are."""
    backend = backend_of(steps)
    xp = backend.xp
    inside = backend.clip(xp.where(steps == steps, steps, 0.0), 0, count - 1)
    return moved(backend.astype(inside, "int32"), like)


def flagged(vectors: Array, bad: Array) -> Array:
    """Traced data cannot raise an error, so its bad rows become NaN, or zeros in integers."""
    if backend_of(bad).is_known(bad):
        return vectors
    xp = namespace(vectors)
    return xp.where(bad[..., None], 0 if is_integer(vectors) else xp.nan, vectors)


class Scale:
    """Evenly spaced levels from `low` to `high`, which are numbers or one for each feature."""

    def __init__(self, levels: int, low: Any, high: Any, clip: bool, features: int | None) -> None:
        self.levels, self.clip = levels, bool(clip)
        self.low, self.high = (np.array(_on_host(end), np.float64) for end in (low, high))
        if {self.low.shape, self.high.shape} - {(), (features,)}:
            each = "" if features is None else f", or {features} numbers each"
            shapes = f"{self.low.shape} and {self.high.shape}"
            raise ValueError(f"low and high are numbers{each}, but have shapes {shapes}")
        span = self.high - self.low
        if not (np.all(np.isfinite(span)) and np.all(span >= 0) and (span.ndim or span > 0)):
            raise ValueError(f"low must be below high, and both finite, not {low} and {high}")
        # A constant feature has only its first level.
        self._steps = np.asarray((levels - 1) / np.where(span == 0, np.inf, span))

    def ends(self) -> tuple[Any, Any]:
        """`low` and `high`, each a float or an array."""
        low, high = (end if end.ndim else float(end) for end in (self.low, self.high))
        return low, high

    def __call__(self, x: Array, like: Array) -> tuple[Array, Array]:
        """The nearest level of each number, beside `like`, and which numbers have none."""
        xp = namespace(x)
        low, high, steps = (
            constant(np.asarray, values, like=x, dtype=x.dtype)
            for values in (self.low, self.high, self._steps)
        )
        bad = ~(xp.isfinite(x) if self.clip else (low <= x) & (x <= high))
        if fault := _first(bad, x):
            ends = "its feature's range" if self._steps.ndim else f"[{self.low}, {self.high}]"
            raise ValueError(
                f"the data has {fault}, which is outside {ends}; set low and high, or clip=True"
            )
        inside = xp.minimum(xp.maximum(x, low), high)
        return as_indices(xp.round((inside - low) * steps), self.levels, like), bad


def _would_round(data: Array) -> bool:
    """Whether these are wide integers on a GPU that has no float64 to hold them."""
    backend = backend_of(data)
    is_wide = backend.dtype_names.get(data.dtype) not in _NARROW
    lacks = backend.widest_float(data) != "float64"
    return is_wide and lacks and backend.is_known(data) and not backend.on_cpu(data)


def _on_host(data: Any) -> HostArray:
    if backend := find_backend(data):
        if not backend.is_plain(data):
            raise TypeError(
                f"a {backend.name} array that is traced or needs gradients can only be encoded "
                f"in a space with backend={backend.name!r}"
            )
        if not backend.is_host:
            return backend.to_numpy(data)
    host = np.asarray(data)
    if host.dtype.kind in "biufc":
        return host.astype(host.dtype.newbyteorder("="), copy=False)
    try:
        if host.dtype.kind == "O":  # A data frame with columns of several types.
            return host.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"expected numbers in a dense array, but {error}") from None
    raise TypeError(f"expected numbers, not values of type {host.dtype}")


def _first(bad: Array, x: Array) -> str | None:
    """The first value of `x` that is known to be bad, and where it is."""
    if not surely(namespace(x).any(bad)):
        return None
    place = tuple(np.argwhere(to_numpy(bad))[0].tolist())
    return f"{to_numpy(x)[place]!s} at index {list(place)}" if place else str(to_numpy(x))
