"""`Space`: it checks arguments, and delegates to the model."""

import os
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import partial
from math import sqrt
from typing import Any

import numpy as np

from vsa import vectors
from vsa.arrays import broadcast_shape, surely, total
from vsa.backends import BY_TYPE, Array, Backend, Device, DType, HostArray, backend_of, get_backend
from vsa.backends.base import HALF, INTEGER
from vsa.elementwise import ElementwiseModel
from vsa.kernels.elementwise import THREADED_BYTES
from vsa.kernels.similarity import cosine
from vsa.model import Model
from vsa.operands import (
    Operands,
    is_single,
    plain,
    same_library,
    vector_count,
    whole_number,
    working_dtype,
)
from vsa.random.draws import Name
from vsa.registry import build_model
from vsa.runtime.dispatch import Binary
from vsa.runtime.halves import in_float32
from vsa.runtime.rows import Rows, gathered, stored


class Space:
    """Vectors of one model and dimension, and the algebra on them.

    Operations take plain arrays of any backend, or lists, and return the same kind. The vector is
    the last axis, and all other axes broadcast.

    Parameters
    ----------
    model : str
        One of `vsa.available_models()`. A subclass of `vsa.Model` also works.
    dim : int
        The length d of a vector.
    backend : str, optional
        The library whose arrays the space creates: by default `VSA_BACKEND`, else "numpy".
    device : optional
        A name such as "cuda:0", or the library's own device object.
    dtype : optional
        A name such as "float64", or any library's dtype. By default float32.
    seed : int, optional
        Fixes every vector. Without it one is drawn, and kept in `seed`.
    **options
        The model's own, such as HLB's `mu`.
    """

    __iter__ = None  # Or Python would iterate over space[0], space[1], ... for ever.

    def __init__(
        self,
        model: str | type[Model],
        dim: int,
        *,
        backend: str | None = None,
        device: Device | None = None,
        dtype: DType | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        self.source = model
        self.name = model if isinstance(model, str) else getattr(model, "__name__", repr(model))
        self.model = build_model(model, self.name, whole_number(dim, "dim", 1), options)
        self.dim = self.model.dim
        self.seed = int.from_bytes(os.urandom(8)) if seed is None else whole_number(seed, "seed", 0)
        self.stream = vectors.Stream()

        self._backend = get_backend(backend)
        self.backend = self._backend.name
        self.device = self._backend.device(device)
        self._dtype_name = self.model.dtypes[0] if dtype is None else _dtype_name(dtype)
        if self._dtype_name not in self.model.dtypes:
            choices = ", ".join(self.model.dtypes)
            raise ValueError(f"{self.name} vectors can be {choices}, not {self._dtype_name}")
        self.dtype = self._backend.dtype(self._dtype_name)

        self.operands = Operands(
            self.model, self.name, self._backend, self.device, self._dtype_name
        )
        self._native = self.operands.native
        # A bare product needs no wider type, and is quick enough that a call would show.
        is_product = type(self.model).bind is ElementwiseModel.bind and not self.model.transforms  # type: ignore[attr-defined]
        self._product_dtypes = frozenset(self.model.dtypes if is_product else ())

    @property
    def options(self) -> dict[str, Any]:
        """The model's options, defaults included."""
        return {name: value for name, value in asdict(self.model).items() if name != "dim"}

    def __repr__(self) -> str:
        settings = {"backend": self.backend, "dtype": self._dtype_name, "seed": self.seed}
        listed = ", ".join(f"{name}={value!r}" for name, value in (settings | self.options).items())
        return f"Space({self.name!r}, {self.dim}, {listed})"

    def __getstate__(self) -> tuple[Any, ...]:
        device = self._backend.device_name(self.device)
        settings = {"backend": self.backend, "device": device, "dtype": self._dtype_name}
        return (
            self.source,
            self.dim,
            {**settings, "seed": self.seed, **self.options},
            self.stream.position,
        )

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        model, dim, settings, drawn = state
        Space.__init__(self, model, dim, **settings)
        self.stream.skip_to(drawn)

    # Making vectors

    def random(self, n: int, seed: int | None = None) -> Array:
        """`n` random vectors: shape (n, d).

        Without `seed` they are the next of the space's stream, which copies and forks of the
        space repeat. With it they depend on that seed alone, as workers and traced code need.
        """
        n = vector_count(n)
        if seed is None:
            seed, stream, first = self.seed, "stream", self.stream.reserve(n)
        else:
            seed, stream, first = whole_number(seed, "seed", 0), "pure", 0
        if self._backend.lazy:
            positions = self._backend.xp.arange(first, first + n, dtype=np.int64)
            return self._create_lazily(positions, vectors.streamed_at, seed, stream)
        return self._create(vectors.streamed, seed, stream, first, n)

    def __getitem__(self, names: Name | Iterable[Name]) -> Array:
        """The vector of a name, shape (d,), or of each in a list, shape (n, d).

        Names are strings or integers. A vector depends only on the seed and the name.
        """
        names = plain(names)
        if is_single(names):
            return self[[as_name(names)]][0, :]
        checked = tuple([as_name(name) for name in names])
        if self._backend.lazy:
            chunked = self._backend.from_numpy(np.array(checked, object))
            return self._create_lazily(chunked, vectors.named, self.seed)
        return self._create(vectors.named, self.seed, checked)

    def identity(self) -> Array:
        """The key that binding leaves any vector unchanged by: shape (d,)."""
        return self._create(vectors.identity)

    def asarray(self, x: Any) -> Array:
        """Vectors from any backend, or a list, on this space's backend, device and dtype."""
        source, x = self.operands.one(x)
        self.operands.common_dtype(source, x)
        backend, dtype = self._backend, self._dtype_name
        # Products of anything larger would wrap.
        if dtype in INTEGER and surely(source.xp.any((x != 0) & (x != 1) & (x != -1))):
            raise ValueError(f"{dtype} vectors hold only ±1 and 0; normalize these first")
        if source is backend:
            return backend.move(backend.astype(x, dtype), self.device)
        return backend.from_numpy(np.array(source.to_numpy(x)), self.device, self.dtype)

    # Binding

    def bind(self, x: Array, key: Array) -> Array:
        """Bind `x` to `key`: (..., d) and (..., d) to (..., d)."""
        kind = type(x)
        if kind is type(key) and (backend := BY_TYPE.get(kind)):
            shape, dtype = x.shape, x.dtype
            if (
                dtype is key.dtype
                and shape == key.shape
                and shape
                and shape[-1] == self.dim
                and backend.dtype_names.get(dtype) in self._product_dtypes
                and (backend.threaded or x.nbytes < THREADED_BYTES)
            ):
                return backend.multiply(x, key)
        return self._binary(self.model.bind, x, key)

    def unbind(self, z: Array, key: Array, *, exact: bool = False) -> Array:
        """Recover x from `bind(x, key)`, or from a bundle that holds it: (..., d).

        The default form is stable under noise. `exact` gives the plain algebraic inverse.
        """
        function = self.model.unbind_exact if exact else self.model.unbind
        return self._binary(function, z, key, floating=exact)

    def unbind_key(self, z: Array, x: Array, *, exact: bool = False) -> Array:
        """Recover the key from `bind(x, key)`. It is `unbind` if binding commutes."""
        function = self.model.unbind_key_exact if exact else self.model.unbind_key
        return self._binary(function, z, x, floating=exact)

    def adjoint(self, z: Array, key: Array) -> Array:
        """The adjoint of binding with `key`."""
        return self._binary(self.model.adjoint, z, key)

    def inverse(self, key: Array, *, exact: bool = False) -> Array:
        """The right inverse: `bind(z, inverse(key))` is `unbind(z, key)`."""
        return self._unary(self.model.inverse_exact if exact else self.model.inverse, key, exact)

    def bind_all(self, xs: Array, axis: int = -2) -> Array:
        """Bind a chain of vectors, left to right: (..., n, d) to (..., d)."""
        backend, xs = self.operands.one(xs)
        axis = _batch_axis(xs, axis)
        if axis != xs.ndim - 2:
            others = [other for other in range(xs.ndim - 1) if other != axis]
            xs = backend.xp.permute_dims(xs, (*others, axis, xs.ndim - 1))
        if backend.lazy:
            return backend.map_batches(self.bind_all, xs, whole=2)
        if xs.shape[-2] == 0:
            return self._unary(self.model._empty_chain, xs)
        return self._unary(self.model.bind_all, xs)

    def bind_bundle(self, values: Array, keys: Array) -> Array:
        """Σ bind(values[i], keys[i]), with no bound pairs in memory: (..., n, d) to (..., d)."""
        if getattr(values, "ndim", 0) < 2 or getattr(keys, "ndim", 0) < 2:
            _, values, keys = self.operands.two(values, keys)
            _batch_axis(keys if values.ndim == 1 else values, -2)
            values, keys = (v[None, :] if v.ndim == 1 else v for v in (values, keys))
        return self._binary(self.model.bind_bundle, values, keys, sums=True)

    # Bundling, order and similarity

    def bundle(self, xs: Array, axis: int = -2) -> Array:
        """The exact sum: (..., n, d) to (..., d). Integers widen."""
        backend, xs = self.operands.one(xs)
        backend.dtype_name(xs)
        return total(xs, _batch_axis(xs, axis))

    def normalize(self, x: Array) -> Array:
        """Bring a bundle back to the model's own kind of vector, by sign, clipping or scale."""
        return self._unary(self.model.normalize, x)

    def permute(self, x: Array, shift: int = 1) -> Array:
        """Permute the elements `shift` times, to mark a position. A negative shift undoes it."""
        backend, x = self.operands.one(x)
        backend.dtype_name(x)
        return backend.run(self.model.permute, x, shift=whole_number(shift, "shift") % self.dim)

    def similarity(self, x: Array, y: Array, rho: float | Array | None = None) -> Array:
        """The cosine: (..., d) and (..., d) to (...). It is 0 for a zero vector.

        What is unbound from `rho` pairs has a cosine near 1/√ρ with the original. Given `rho`,
        a number or an array that broadcasts with the result, the cosine is multiplied by √ρ.
        """
        scores = self._binary(cosine, x, y, floating=True)
        if rho is None:
            return scores
        if isinstance(rho, (int, float, np.number)):
            if not rho > 0:
                raise ValueError(f"rho is a number of pairs, so it must be positive, not {rho}")
            return scores * sqrt(rho)
        backend = same_library(scores, rho)
        return scores * backend.xp.sqrt(backend.astype(rho, backend.dtype_name(scores)))

    def estimate_rho(self, z: Array) -> Array:
        """How many bound pairs a bundle holds, from its length: (..., d) to (...)."""
        return self._unary(self.model._estimate_rho, z, floating=True)

    # Dispatch

    def bind_bundle_rows(self, values: Array | Rows, keys: Array) -> Array:
        """`bind_bundle` that reads the values in their table, if they need no conversion."""
        table, backend = stored(values), backend_of(keys)
        is_native = table.dtype == keys.dtype and backend.dtype_name(keys) in self._native
        if not is_native or backend.lazy or backend is not backend_of(table):
            return self.bind_bundle(gathered(values), keys)
        broadcast_shape(values.shape, keys.shape)
        return self.model.bind_bundle(values, keys)

    def _binary(
        self, function: Binary, x: Array, y: Array, floating: bool = False, sums: bool = False
    ) -> Array:
        backend, x, y = self.operands.two(x, y)
        if backend.lazy:
            function = partial(backend.map_batches, function, sums=sums)
        name = backend.dtype_names.get(x.dtype)
        if x.dtype == y.dtype and name in self._native and not (floating and name in INTEGER):
            return function(x, y)
        dtype = self._result_dtype(backend, floating, x, y)
        if dtype in HALF and function is not cosine and backend.mutable:
            return in_float32(function, x, y, dtype, sums)
        working = working_dtype(dtype)
        result = function(backend.astype(x, working), backend.astype(y, working))
        return backend.astype(result, dtype) if dtype in HALF else result

    def _unary(self, function: Callable[[Array], Array], x: Array, floating: bool = False) -> Array:
        backend, x = self.operands.one(x)
        name = backend.dtype_names.get(x.dtype)
        if name in self._native and not (floating and name in INTEGER):
            return backend.run(function, x)
        dtype = self._result_dtype(backend, floating, x)
        result = backend.run(function, backend.astype(x, working_dtype(dtype)))
        return backend.astype(result, dtype) if dtype in HALF else result

    def _result_dtype(self, backend: Backend, floating: bool, *arrays: Array) -> str:
        dtype = self.operands.common_dtype(backend, *arrays)
        return "float32" if floating and dtype in INTEGER else dtype

    def _create(self, make: Callable[..., HostArray], *args: Any) -> Array:
        arguments = self.model, self._dtype_name, *args
        return self._backend.constant(make, arguments, self.device, self.dtype)

    def _create_lazily(self, rows: Array, make: Callable[..., HostArray], *args: Any) -> Array:
        """Vectors that workers make, from their positions or names."""
        make = partial(make, self.model, self._dtype_name, *args)
        return self._backend.map_batches(make, rows, whole=0)


def as_name(name: object) -> Name:
    """A name or label as a plain str or int."""
    if isinstance(name, str):
        return str.__str__(name)
    if isinstance(name, (int, np.integer)) and not isinstance(name, bool):
        return int(name)
    raise TypeError(f"a name is a string or an integer, not {name!r}")


def _batch_axis(xs: Array, axis: int) -> int:
    if not -xs.ndim <= whole_number(axis, "axis") < xs.ndim or axis % xs.ndim == xs.ndim - 1:
        raise ValueError(
            f"axis {axis} is not a batch axis of shape {tuple(xs.shape)}, whose last is the vector"
        )
    return int(axis % xs.ndim)


def _dtype_name(dtype: DType) -> str:
    if isinstance(dtype, type):
        return np.dtype(dtype).name
    return str(dtype).rpartition(".")[2]
