"""The one way to declare a primitive, and the choice of what runs it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, reduce, wraps
from importlib import import_module
from math import prod
from typing import Any, cast

import numpy as np

from vsa.backends import BY_TYPE, HOST, Array, Backend, backend_of
from vsa.backends.base import INTEGER, WIDE, Composite, Team, host_dtype_name, untraceable
from vsa.runtime import cuda
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.shapes import Shape, Shapes
from vsa.runtime.threads import with_team

Function = Callable[..., Any]

# A primitive remembers its choice for this many combinations of shapes and dtypes.
_REMEMBERED = 256
# Operands of up to this many elements are seldom worth sharing among threads.
_SMALL_SIZE = 1 << 14


def primitive[Definition: Function](
    shapes: str,
    *,
    cpu: str | None = None,
    cuda: str | None = None,
    dtypes: Sequence[str] | None = WIDE,
    least_bytes: int = 0,
    in_numpy: bool = False,
    gradient: Sequence[Function] = (),
    linear: bool = False,
) -> Callable[[Definition], Definition]:
    """Declare a primitive: a portable definition, which tuned kernels may take over.

    The definition is written on the Array API. It takes its arrays by position, and hashable
    options by keyword. Every call's shapes are checked first, whatever then runs.

    Parameters
    ----------
    shapes : str
        The last axes of each operand and result, such as `"(m,n),(n)->(m)"`. The other axes
        broadcast. An axis `_` has any length, and `n|1` has length n or 1. After a final `*`, the
        last operand may be repeated or left out.
    cpu : str, optional
        The name of a function in the submodule `cpu`, or `"module:function"`. It is imported on
        first use, and gets NumPy views of any library's CPU arrays, none of them empty. It gives
        NumPy arrays, or `None` to leave the call to the definition.
    cuda : str, optional
        The same in the submodule `cuda`, for the arrays of Torch or CuPy on a GPU.
    dtypes : sequence of str, or None
        The kernels and the gradient serve operands that all have the same one of these. With
        `None`, they serve any.
    least_bytes : int
        The CPU kernel serves a call only if some operand, once broadcast, is this large.
    in_numpy : bool
        Whether the definition is work of many small steps. It then runs on NumPy views of CPU
        arrays, where steps cost least, and is never compiled as a whole, so it can branch.
    gradient : sequence of functions
        For each operand, `rule(gradient, *operands, **options)`: the adjoint of the derivative
        applied to the result's gradient. Axes that were broadcast are summed afterwards. Without
        rules, the definition is differentiated.
    linear : bool
        Whether the result is linear in each operand, and of their dtype. Large calls then reach
        the CPU kernel inside `jax.jit` and `torch.compile` too, and it must take `out=`. Declare
        such a primitive at the top of a module, with options that JSON can hold.

    Returns
    -------
    callable
        A decorator for the definition.

    Examples
    --------
    >>> @vsa.primitive("(n),(n)->()")
    ... def dot(x, y):
    ...     return vsa.namespace(x).sum(x * y, axis=-1)
    >>> dot(np.ones((2, 3)), np.ones(3)).tolist()
    [3.0, 3.0]
    >>> dot(np.ones(3), np.ones(1))
    Traceback (most recent call last):
    ValueError: dot takes shapes that end in (n),(n)->(), but got (3,) and (1,)
    """
    if linear and not (gradient and cpu):
        raise ValueError("a linear primitive needs its gradient and a CPU kernel")

    def declare(definition: Definition) -> Definition:
        name = f"{definition.__module__}.{definition.__qualname__}"
        settings = cpu, cuda, dtypes, least_bytes, in_numpy, tuple(gradient), linear
        return cast(Definition, Primitive(name, definition, Shapes(shapes), *settings).call)

    return declare


@untraceable
def kernel_choice() -> str:
    """The setting `VSA_KERNELS`, as it was when first needed."""
    return _kernel_choice()


@cache
def _kernel_choice() -> str:
    choice = os.environ.get("VSA_KERNELS") or "auto"
    if choice not in ("auto", "cuda", "portable"):
        raise ValueError(f"VSA_KERNELS must be auto, cuda or portable, not {choice!r}")
    return choice


@dataclass(eq=False, repr=False)
class Primitive:
    """A declaration, as backends see it. `call` is the function that users get."""

    name: str
    definition: Function
    shapes: Shapes
    cpu: str | None
    cuda: str | None
    dtypes: Sequence[str] | None
    least_bytes: int
    in_numpy: bool
    gradient: tuple[Function, ...]
    linear: bool

    def __post_init__(self) -> None:
        self._title = self.definition.__name__.lstrip("_")
        chosen: dict[tuple[Any, ...], tuple[Function | None, bool]] = {}
        self._by_dtypes: dict[tuple[Any, ...], Function | None] = {}
        self._on_cuda: dict[tuple[Any, ...], Function | None] = {}
        any_size = self.in_numpy

        # A plain function is the quickest to call, and small calls show every step.
        @wraps(self.definition)
        def call(*operands: Any, **options: Any) -> Any:
            kind = type(operands[0])
            backend = BY_TYPE.get(kind)
            if backend is None or len(operands) > 2 or type(operands[-1]) is not kind:
                backend, views = _viewed(operands, any_size)
            elif kind is np.ndarray:
                views = operands
            else:
                views = backend.host_views(*operands, any_size=any_size)
            if views is None:
                return self._without_views(backend, operands, options)
            first = views[0]
            if len(views) == 1:
                key: tuple[Any, ...] = first.shape, first.dtype
            elif len(views) == 2:
                key = first.shape, first.dtype, views[1].shape, views[1].dtype
            else:
                key = tuple([(x.shape, x.dtype) for x in views])
            try:
                run, is_small = chosen[key]
            except KeyError:
                if len(chosen) >= _REMEMBERED:
                    chosen.clear()
                is_small = all(prod(x.shape) <= _SMALL_SIZE for x in views)
                run, is_small = chosen[key] = self._for_views(views), is_small
            if run is None:
                result = None
            elif is_small or backend.team is None:
                result = run(*views, **options)
            else:
                result = with_team(backend.team, run, views, options)
            if result is None:
                return backend.apply(self, operands, options)
            if backend.is_host:
                return result
            if type(result) is np.ndarray and kind in BY_TYPE:
                return backend.from_host(result, operands[0])
            return _returned(backend, result, operands[0])

        call.declared = self  # type: ignore[attr-defined]
        self.call = call

    def serves(self, backend: Backend, operands: Sequence[Any]) -> bool:
        """Whether the kernels and the gradient are in use, and meant for these operands."""
        if kernel_choice() == "portable" or any(isinstance(x, Composite) for x in operands):
            return False
        names = [backend.dtype_names.get(x.dtype) for x in operands]
        return self._takes(names) and not (self.linear and names[0] in INTEGER)

    def result_shape(self, operands: Sequence[Array]) -> Shape:
        return self.shapes.result(self._title, [x.shape for x in operands])

    def gradient_of(
        self, place: int, gradient: Array, operands: Sequence[Array], options: dict[str, Any]
    ) -> Array:
        """One operand's gradient, in its shape."""
        result = self.gradient[place](gradient, *operands, **options)
        backend, shape = backend_of(result), tuple(operands[place].shape)
        if tuple(result.shape) == shape:
            return result
        xp, ones = backend.xp, (1,) * (result.ndim - len(shape)) + shape
        if axes := tuple(i for i in range(result.ndim) if ones[i] == 1 != result.shape[i]):
            result = xp.sum(result, axis=axes, keepdims=True)
        if (
            tuple(result.shape) != ones
        ):  # Torch cannot map `broadcast_to` over a batch of gradients.
            result = result + xp.zeros(ones, dtype=result.dtype, device=backend.device_of(result))
        return xp.reshape(result, shape)

    def on_views(
        self, views: Sequence[Any], options: dict[str, Any], team: Team | None, out: Any = None
    ) -> Any:
        """A linear primitive's contiguous result for a compiler, which may provide the memory."""
        if out is None:
            out = aligned_empty(self.result_shape(views), views[0].dtype)
        kernel = self._for_views(views)
        if kernel is None or with_team(team, kernel, views, options | {"out": out}) is None:
            out[...] = self.definition(*views, **options)
        return out

    def _takes(self, names: list[str | None]) -> bool:
        if self.dtypes is None:
            return True
        return names[0] in self.dtypes and all(name == names[0] for name in names)

    def _for_views(self, views: Sequence[Any]) -> Function | None:
        """What runs on NumPy views of these shapes and dtypes, if anything."""
        batch, _ = self.shapes.check(self._title, [x.shape for x in views])
        is_large = not self.least_bytes or self._largest(batch, views) >= self.least_bytes
        key = is_large and not any(0 in x.shape for x in views), tuple([x.dtype for x in views])
        if key not in self._by_dtypes:
            self._by_dtypes[key] = self._for_dtypes(*key)
        return self._by_dtypes[key]

    def _for_dtypes(self, suits_kernel: bool, dtypes: Sequence[np.dtype[Any]]) -> Function | None:
        if kernel_choice() == "portable" or not all(dtype.isnative for dtype in dtypes):
            return None
        names = [host_dtype_name(dtype) for dtype in dtypes]
        fallback = self.definition if self.in_numpy and "bfloat16" not in names else None
        if not (self.cpu and suits_kernel and self._takes(names)):
            return fallback
        kernel = self._kernel("cpu", self.cpu)
        if fallback is None:
            return kernel

        def either(*views: Any, **options: Any) -> Any:
            result = kernel(*views, **options)
            return fallback(*views, **options) if result is None else result

        return either

    def _largest(self, batch: Shape, views: Sequence[Any]) -> int:
        """The bytes of the largest operand, once it is broadcast."""
        ends = [x.shape[len(x.shape) - len(self.shapes.axes(i)) :] for i, x in enumerate(views)]
        return int(prod(batch) * max(map(prod, ends)) * views[0].dtype.itemsize)

    def _without_views(
        self, backend: Backend, operands: Sequence[Any], options: dict[str, Any]
    ) -> Any:
        if not (self.cuda and backend.on_cuda(*_arrays_of(operands))):
            self.shapes.check(self._title, [x.shape for x in operands])
            return backend.apply(self, operands, options)
        key = tuple([(x.shape, x.dtype) for x in operands])
        try:
            kernel = self._on_cuda[key]
        except KeyError:
            if len(self._on_cuda) >= _REMEMBERED:
                self._on_cuda.clear()
            kernel = self._on_cuda[key] = self._for_cuda(self.cuda, backend, operands)
        result = kernel and kernel(*operands, **options)
        return backend.apply(self, operands, options) if result is None else result

    def _for_cuda(self, target: str, backend: Backend, operands: Sequence[Any]) -> Function | None:
        self.shapes.check(self._title, [x.shape for x in operands])
        is_taken = self._takes([backend.dtype_names.get(x.dtype) for x in operands])
        if kernel_choice() != "cuda" or not is_taken or any(0 in x.shape for x in operands):
            return None
        if (obstacle := cuda.obstacle()) and kernel_choice() == "cuda":
            raise RuntimeError(f"VSA_KERNELS=cuda is set, but {obstacle}")
        return None if obstacle else self._kernel("cuda", target)

    def _kernel(self, submodule: str, target: str) -> Function:
        return _imported(
            target if ":" in target else f"{self.definition.__module__}.{submodule}:{target}"
        )


@cache
def _imported(name: str) -> Function:
    module, function = name.split(":")
    return cast(Function, getattr(import_module(module), function))


def _arrays_of(operands: Sequence[Any]) -> list[Array]:
    return [own for x in operands for own in (x.arrays if isinstance(x, Composite) else (x,))]


def _viewed(operands: Sequence[Any], any_size: bool) -> tuple[Backend, tuple[Any, ...] | None]:
    """The backend of any operands, and NumPy views of them if there are any."""
    arrays = _arrays_of(operands)
    if set(map(type, arrays)) == {np.ndarray}:
        return HOST, tuple(operands)
    backend = reduce(Backend.with_other, map(backend_of, arrays))
    views = backend.host_views(*arrays, any_size=any_size)
    if views is None or backend.is_host:
        return backend, None if views is None else tuple(operands)
    taken = iter(views)
    return backend, tuple(
        x.on_host(*[next(taken) for _ in x.arrays]) if isinstance(x, Composite) else next(taken)
        for x in operands
    )


def _returned(backend: Backend, result: Any, like: Any) -> Any:
    """NumPy results in the operands' library. What is not an array stays as it is."""
    if isinstance(result, (np.ndarray, np.generic)):
        like = like.arrays[0] if isinstance(like, Composite) else like
        return backend.from_host(np.asarray(result), like)
    if isinstance(result, tuple):
        return tuple([_returned(backend, part, like) for part in result])
    return result
