"""`Space`: it checks arguments, and delegates to the model."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from math import sqrt
from typing import Any, cast

import numpy as np

from vsa import vectors
from vsa.arrays import Binary, moved_axis, surely, total
from vsa.backends import (
    BY_TYPE,
    Array,
    ArrayT,
    Backend,
    Device,
    DType,
    HostArray,
    Vectors,
    get_backend,
)
from vsa.backends.base import HALF, INTEGER
from vsa.elementwise import ElementwiseModel
from vsa.kernels.products import THREADED_BYTES
from vsa.kernels.similarity import cosine
from vsa.model import Model
from vsa.operands import (
    Operands,
    exponents,
    is_single,
    plain,
    same_library,
    vector_count,
    whole_number,
    working_dtype,
)
from vsa.random.draws import Name
from vsa.registry import build_model
from vsa.runtime.widening import in_float32, scores_in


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

    Attributes
    ----------
    name, dim, seed, backend, device, dtype
        As given, or as chosen by default.
    model : Model
    source, operands, stream
        For code that builds on a space: the model as it was given, the rules that check and
        convert vectors, and the position in the sequence of random vectors.

    Examples
    --------
    >>> space = vsa.Space("hlb", 1024, seed=7)
    >>> pair = space.bind(space["red"], space["colour"])
    >>> round(float(space.similarity(space.unbind(pair, space["colour"]), space["red"])), 3)
    1.0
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

        library = get_backend(backend)
        self.backend, self.device = library.name, library.device(device)
        dtype = self.model.dtypes[0] if dtype is None else _dtype_name(dtype)
        if dtype not in self.model.dtypes:
            choices = ", ".join(self.model.dtypes)
            raise ValueError(f"{self.name} vectors can be {choices}, not {dtype}")
        self.dtype = library.dtype(dtype)
        self.operands = Operands(self.model, self.name, library, self.device, dtype)
        is_product = type(self.model).bind is ElementwiseModel.bind and not self.model.transforms  # type: ignore[attr-defined]
        self._product_dtypes = frozenset(self.model.dtypes if is_product else ())

    @property
    def options(self) -> dict[str, Any]:
        """The model's options, defaults included."""
        return {name: value for name, value in asdict(self.model).items() if name != "dim"}

    def __repr__(self) -> str:
        settings = {"backend": self.backend, "dtype": self.operands.dtype, "seed": self.seed}
        listed = ", ".join(f"{name}={value!r}" for name, value in (settings | self.options).items())
        return f"Space({self.name!r}, {self.dim}, {listed})"

    def __getstate__(self) -> tuple[Any, ...]:
        device = self.operands.backend.device_name(self.device)
        settings = {"backend": self.backend, "device": device, "dtype": self.operands.dtype}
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
        """Random vectors.

        Parameters
        ----------
        n : int
        seed : int, optional
            Without it, the vectors are the next of the space's stream, which copies and forks of
            the space repeat. With it they depend on that seed alone, as workers need.

        Returns
        -------
        array of shape (n, d)

        Examples
        --------
        >>> vsa.Space("hlb", 64).random(3).shape
        (3, 64)
        """
        n = vector_count(n)
        if seed is None:
            seed, stream, first = self.seed, "stream", self.stream.reserve(n)
        else:
            seed, stream, first = whole_number(seed, "seed", 0), "pure", 0
        return self._generate(vectors.streamed, (seed, stream), range(first, first + n))

    def __getitem__(self, names: Name | Iterable[Name]) -> Array:
        """The vectors of names, which depend only on the seed and the name.

        Parameters
        ----------
        names : a string or an integer, or n of them

        Returns
        -------
        array of shape (d,) or (n, d)

        Examples
        --------
        >>> space = vsa.Space("hlb", 1024, seed=0)
        >>> bool((space[["cat", 7]][0] == space["cat"]).all())
        True
        """
        names = plain(names)
        if is_single(names):
            return self[[as_name(names)]][0, :]
        return self._generate(vectors.named, (self.seed,), tuple([as_name(name) for name in names]))

    def identity(self) -> Array:
        """The key that binding leaves any vector unchanged by.

        Returns
        -------
        array of shape (d,)

        Examples
        --------
        >>> vsa.Space("hlb", 3).identity().tolist()
        [1.0, 1.0, 1.0]
        """
        arguments = self.model, self.operands.dtype
        return self.operands.backend.constant(vectors.identity, arguments, self.device, self.dtype)

    def asarray(self, x: Vectors[Any]) -> Array:
        """Vectors from anywhere on this space's backend and device, in its dtype.

        Parameters
        ----------
        x : array of any backend, or a list, of shape (..., d)

        Returns
        -------
        array of shape (..., d)

        Examples
        --------
        >>> vsa.Space("hlb", 2, backend="torch").asarray(np.ones(2))
        tensor([1., 1.])
        """
        source, x = self.operands.one(x)
        self.operands.common_dtype(source, x)
        backend, dtype = self.operands.backend, self.operands.dtype
        # Products of anything larger would wrap.
        if dtype in INTEGER and surely(source.xp.any((x != 0) & (x != 1) & (x != -1))):
            raise ValueError(f"{dtype} vectors hold only ±1 and 0; normalize these first")
        if source is backend:
            return backend.move(backend.astype(x, dtype), self.device)
        return backend.from_numpy(np.array(source.to_numpy(x)), self.device, self.dtype)

    # Binding

    def bind(self, x: Vectors[ArrayT], key: Vectors[ArrayT]) -> ArrayT:
        """Bind `x` to `key`, which gives a vector unlike both.

        Parameters
        ----------
        x, key : arrays of shape (..., d)

        Returns
        -------
        array of shape (..., d)

        Examples
        --------
        >>> space = vsa.Space("map-b", 3)
        >>> space.bind([1, -1, 1], [1, 1, -1]).tolist()
        [1.0, -1.0, -1.0]
        """
        a: Any = x
        b: Any = key
        # A bare product of like operands is too quick for any further call not to show.
        if (kind := type(a)) is type(b) and (backend := BY_TYPE.get(kind)):
            shape, dtype = a.shape, a.dtype
            if (
                dtype is b.dtype
                and shape == b.shape
                and shape
                and shape[-1] == self.dim
                and backend.dtype_names.get(dtype) in self._product_dtypes
                and (backend.threaded or a.nbytes < THREADED_BYTES)
            ):
                return backend.multiply(a, b)  # type: ignore[no-any-return]
        return self._binary(self.model.bind, x, key)

    def unbind(self, z: Vectors[ArrayT], key: Vectors[ArrayT], *, exact: bool = False) -> ArrayT:
        """Recover x from `bind(x, key)`, or from a bundle that holds it.

        Parameters
        ----------
        z, key : arrays of shape (..., d)
        exact : bool
            Whether to take the plain algebraic inverse. The default form is stable under noise.

        Returns
        -------
        array of shape (..., d)

        Examples
        --------
        >>> space = vsa.Space("hlb", 1024, seed=0)
        >>> x, key = space.random(2)
        >>> np.allclose(space.unbind(space.bind(x, key), key), x)
        True
        """
        function = self.model.unbind_exact if exact else self.model.unbind
        return self._binary(function, z, key, floating=exact)

    def unbind_key(self, z: Vectors[ArrayT], x: Vectors[ArrayT], *, exact: bool = False) -> ArrayT:
        """Recover the key from `bind(x, key)`. It is `unbind` if binding commutes.

        Parameters
        ----------
        z, x : arrays of shape (..., d)
        exact : bool
            As for `unbind`.

        Returns
        -------
        array of shape (..., d)

        Examples
        --------
        >>> space = vsa.Space("vtb", 1024, seed=0)
        >>> x, key = space.random(2)
        >>> bool(space.similarity(space.unbind_key(space.bind(x, key), x), key) > 0.6)
        True
        """
        function = self.model.unbind_key_exact if exact else self.model.unbind_key
        return self._binary(function, z, x, floating=exact)

    def adjoint(self, z: Vectors[ArrayT], key: Vectors[ArrayT]) -> ArrayT:
        """The adjoint of binding with `key`: ⟨bind(x, key), z⟩ = ⟨x, adjoint(z, key)⟩.

        It unbinds without dividing, which suits a key that is not of the model's own kind.

        Parameters
        ----------
        z, key : arrays of shape (..., d)

        Returns
        -------
        array of shape (..., d)

        Examples
        --------
        >>> vsa.Space("hlb", 2).adjoint([1.0, 2.0], [3.0, -0.5]).tolist()
        [3.0, -1.0]
        """
        if self.model.lacks:
            self.model.require("adjoint", "linear")
        return self._binary(self.model.adjoint, z, key)

    def inverse(self, key: Vectors[ArrayT], *, exact: bool = False) -> ArrayT:
        """The right inverse: `bind(z, inverse(key))` is `unbind(z, key)`.

        Parameters
        ----------
        key : array of shape (..., d)
        exact : bool
            As for `unbind`.

        Returns
        -------
        array of shape (..., d)

        Examples
        --------
        >>> vsa.Space("hlb", 2).inverse([2.0, -1.0]).tolist()
        [0.5, -1.0]
        """
        return self._unary(self.model.inverse_exact if exact else self.model.inverse, key, exact)

    def power(self, x: Vectors[ArrayT], t: float | Vectors[ArrayT]) -> ArrayT:
        """`x` bound with itself t times, so that powers add when they are bound.

        Parameters
        ----------
        x : array of shape (..., d)
        t : float, or real array of shape (...)
            One whole number needs an associative model. Anything else needs one that multiplies
            complex numbers, as FHRR and HRR do.

        Returns
        -------
        array of shape (..., d)

        Examples
        --------
        >>> space = vsa.Space("fhrr", 64)
        >>> half = space.power(space["step"], 0.5)
        >>> np.allclose(space.bind(half, half), space["step"], atol=1e-5)
        True
        """
        if isinstance(t, (int, float, np.integer, np.floating)) and t % 1 == 0:
            self.model.require("power", "associative")
            return self._unary(self.model.whole_power, x, floating=bool(t < 0), times=int(t))
        backend, array = self.operands.one(x)
        dtype = self._result_dtype(backend, True, array)
        array = backend.astype(array, working_dtype(dtype))
        powers = backend.map_batches(self.model.fractional_power, array, exponents(t, array))
        return cast(ArrayT, backend.astype(powers, dtype))

    def bind_all(self, xs: Vectors[ArrayT], axis: int = -2) -> ArrayT:
        """Bind a chain of vectors, left to right. An empty chain is the identity.

        Parameters
        ----------
        xs : array of shape (..., n, d), or a list of n arrays
        axis : int
            The axis of the chain.

        Returns
        -------
        array of shape (..., d)

        Examples
        --------
        >>> space = vsa.Space("map-b", 3)
        >>> space.bind_all([[1, -1, 1], [1, 1, -1], [-1, 1, 1]]).tolist()
        [-1.0, -1.0, -1.0]
        """
        backend, chains = self.operands.one(xs)
        if (axis := _batch_axis(chains, axis)) != chains.ndim - 2:
            chains = moved_axis(chains, axis, -2)
        function = self.model.bind_all if chains.shape[-2] else self.model.empty_chain
        result: ArrayT = backend.map_batches(partial(self._unary, function), chains, whole=2)
        return result

    def bind_bundle(self, values: Vectors[ArrayT], keys: Vectors[ArrayT]) -> ArrayT:
        """Σ bind(values[i], keys[i]), with no bound pairs in memory.

        Parameters
        ----------
        values, keys : arrays of shape (..., n, d)

        Returns
        -------
        array of shape (..., d)
            Integers widen.

        Examples
        --------
        >>> space = vsa.Space("map-b", 3)
        >>> space.bind_bundle([[1, -1, 1], [1, 1, 1]], [[1, 1, -1], [1, -1, 1]]).tolist()
        [2.0, -2.0, 0.0]
        """
        if getattr(values, "ndim", 0) < 2 or getattr(keys, "ndim", 0) < 2:
            _, a, b = self.operands.two(values, keys)
            _batch_axis(b if a.ndim == 1 else a, -2)
            values, keys = (v[None, :] if v.ndim == 1 else v for v in (a, b))
        if "additive" in self.model.lacks:
            return self.bundle(self.bind(values, keys))
        return self._binary(self.model.bind_bundle, values, keys, sums=True)

    # Bundling, order and similarity

    def bundle(self, xs: Vectors[ArrayT], axis: int = -2) -> ArrayT:
        """The exact sum, which resembles each of its terms, or else the model's own bundle.

        Parameters
        ----------
        xs : array of shape (..., n, d), or a list of n arrays
        axis : int
            The axis to sum over.

        Returns
        -------
        array of shape (..., d)
            Integers widen.

        Examples
        --------
        >>> space = vsa.Space("map-b", 3)
        >>> space.bundle([[1, -1, 1], [1, 1, -1]]).tolist()
        [2.0, 0.0, 0.0]
        """
        backend, terms = self.operands.one(xs)
        backend.dtype_name(terms)
        axis = _batch_axis(terms, axis)
        if "additive" not in self.model.lacks:
            return cast(ArrayT, total(terms, axis))
        own = partial(self._unary, self.model.bundle)
        return cast(ArrayT, backend.map_batches(own, moved_axis(terms, axis, -2), whole=2))

    def normalize(self, x: Vectors[ArrayT]) -> ArrayT:
        """Bring a bundle back to the model's own kind of vector, by sign, clipping or scale.

        Parameters
        ----------
        x : array of shape (..., d)

        Returns
        -------
        array of shape (..., d)

        Examples
        --------
        >>> space = vsa.Space("map-b", 3)
        >>> space.normalize([3, -1, 5]).tolist()
        [1.0, -1.0, 1.0]
        """
        return self._unary(self.model.normalize, x)

    def permute(self, x: Vectors[ArrayT], shift: int = 1) -> ArrayT:
        """Permute the elements, to mark a position.

        Parameters
        ----------
        x : array of shape (..., d)
        shift : int
            How many times to permute. A negative shift undoes it.

        Returns
        -------
        array of shape (..., d)

        Examples
        --------
        >>> space = vsa.Space("map-b", 3)
        >>> space.permute([1, 2, 3]).tolist()
        [3.0, 1.0, 2.0]
        """
        backend, array = self.operands.one(x)
        backend.dtype_name(array)
        shift = whole_number(shift, "shift")
        result: ArrayT = backend.run(self.model.permute, array, shift=shift)
        return result

    def similarity(
        self, x: Vectors[ArrayT], y: Vectors[ArrayT], rho: float | ArrayT | None = None
    ) -> ArrayT:
        """The cosine, which is 0 for a zero vector, or else the model's own similarity.

        Parameters
        ----------
        x, y : arrays of shape (..., d)
            For all pairs of two lists of vectors, give `x[..., None, :]`.
        rho : float or array of shape (...), optional
            What is unbound from ρ pairs has a cosine near 1/√ρ with the original. Given ρ, the
            cosine is multiplied by √ρ.

        Returns
        -------
        real array of shape (...)

        Examples
        --------
        >>> vsa.Space("hlb", 2).similarity(np.eye(2), np.array([3.0, 4.0])).tolist()
        [0.6, 0.8]
        """
        backend, a, b = self.operands.two(x, y)
        measure = self.model.similarity if self.model.lacks else cosine
        name = backend.dtype_names.get(a.dtype)
        if a.dtype == b.dtype and name in self.operands.native and name not in INTEGER:
            scores = backend.map_batches(measure, a, b)
        else:
            dtype = self._result_dtype(backend, True, a, b)
            scores = backend.map_batches(partial(scores_in, working_dtype(dtype), measure), a, b)
            scores = backend.astype(scores, dtype) if dtype in HALF else scores
        if isinstance(rho, (int, float, np.number)):
            if not rho > 0:
                raise ValueError(f"rho is a number of pairs, so it must be positive, not {rho}")
            scores = scores * sqrt(rho)
        elif rho is not None:
            backend = same_library(scores, rho)
            scores = scores * backend.xp.sqrt(backend.astype(rho, backend.dtype_name(scores)))
        result: ArrayT = scores
        return result

    def estimate_rho(self, z: Vectors[ArrayT]) -> ArrayT:
        """How many bound pairs a bundle holds, judged by its length.

        Parameters
        ----------
        z : array of shape (..., d)

        Returns
        -------
        real array of shape (...)

        Examples
        --------
        >>> space = vsa.Space("hlb", 1024, seed=0)
        >>> round(float(space.estimate_rho(space.bind_bundle(space.random(5), space.random(5)))))
        5
        """
        return self._unary(self.model.estimate_rho, z, floating=True)

    # Dispatch

    def _binary(
        self,
        function: Binary,
        x: Vectors[ArrayT],
        y: Vectors[ArrayT],
        floating: bool = False,
        sums: bool = False,
    ) -> ArrayT:
        backend, a, b = self.operands.two(x, y)
        name = backend.dtype_names.get(a.dtype)
        if a.dtype != b.dtype or name not in self.operands.native or (floating and name in INTEGER):
            dtype = self._result_dtype(backend, floating, a, b)
            if dtype in HALF:
                wide = backend.map_batches(
                    partial(in_float32, function, dtype, sums), a, b, sums=sums
                )
                return cast(ArrayT, backend.astype(wide, dtype))
            a, b = backend.astype(a, dtype), backend.astype(b, dtype)
        result: ArrayT = backend.map_batches(function, a, b, sums=sums)
        return result

    def _unary(
        self,
        function: Callable[..., Array],
        x: Vectors[ArrayT],
        floating: bool = False,
        **static: int,
    ) -> ArrayT:
        backend, array = self.operands.one(x)
        dtype = backend.dtype_names.get(array.dtype)
        if dtype not in self.operands.native or (floating and dtype in INTEGER):
            dtype = self._result_dtype(backend, floating, array)
            array = backend.astype(array, working_dtype(dtype))
        result: ArrayT = backend.run(function, array, **static)
        return backend.astype(result, dtype) if dtype in HALF else result

    def _result_dtype(self, backend: Backend, floating: bool, *arrays: Array) -> str:
        dtype = self.operands.common_dtype(backend, *arrays)
        return "float32" if floating and dtype in INTEGER else dtype

    def _generate(
        self, make: Callable[..., HostArray], args: tuple[Any, ...], items: Sequence[Any]
    ) -> Array:
        backend, own = self.operands.backend, (self.backend, make, self.model, self.operands.dtype)
        return backend.generate(vectors.on_threads_of, own + args, items, self.device, self.dtype)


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
