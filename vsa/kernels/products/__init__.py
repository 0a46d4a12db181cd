"""Elementwise products, their sums, and the gradient of every binding that multiplies."""

from collections.abc import Callable
from typing import Any

from vsa.arrays import conjugate as conjugated
from vsa.arrays import is_complex, moved_axis, total
from vsa.backends import Array, ArrayT, backend_of
from vsa.backends.base import COMPLEX, WIDE
from vsa.runtime.blocks import Pipeline, blockwise
from vsa.runtime.primitive import primitive
from vsa.runtime.rows import Rows

#: Smaller operands are in the nearest caches, where a library's own product is as fast.
THREADED_BYTES = 3 << 18

_TUNED = (*WIDE, *COMPLEX, "int8")


def product_rules(bind: Callable[..., Array], sums: bool = False) -> list[Callable[..., Array]]:
    """The gradient of `bind(x, y, conjugate=, sums=)`, which multiplies in some domain.

    Each operand's is the same binding of the result's gradient with the other operand. Where the
    operand was broadcast, `sums` adds those up, so that the bound pairs never exist.
    """

    def bound(a: Array, b: Array, operand: Array, **options: Any) -> Array:
        if a.shape == b.shape == operand.shape:
            return bind(a, b, sums=False, **options)
        rank = max(a.ndim, b.ndim)
        shapes = [(1,) * (rank - v.ndim) + tuple(v.shape) for v in (a, b, operand)]
        extents = [max(p, q) if own == 1 else 1 for p, q, own in zip(*shapes, strict=True)][:-1]
        if max(extents, default=1) <= 1:
            return bind(a, b, sums=False, **options)
        xp, axis = backend_of(a).xp, extents.index(max(extents))
        a, b = (moved_axis(xp.reshape(v, shapes[i]), axis, -2) for i, v in enumerate((a, b)))
        return xp.expand_dims(bind(a, b, sums=True, **options), axis=axis)

    def of_first(
        g: Array, x: Array, y: Array, conjugate: bool = False, sums: bool = sums, **options: Any
    ) -> Array:
        return bound(g[..., None, :] if sums else g, y, x, conjugate=not conjugate, **options)

    def of_second(
        g: Array, x: Array, y: Array, conjugate: bool = False, sums: bool = sums, **options: Any
    ) -> Array:
        g = g[..., None, :] if sums else g
        return bound(*((x, g) if conjugate else (g, x)), y, conjugate=True, **options)

    return [of_first, of_second]


def product(x: Array, y: Array, *, conjugate: bool = False, sums: bool = False) -> Array:
    """`x * y`, or with the conjugate of y; summed over axis -2 if it `sums`."""
    if sums:
        return _sum_of_products(x, conjugated(y) if conjugate else y)
    if conjugate and is_complex(y):
        return _times_conjugate(x, y)
    # A library with threads of its own loses to the kernel only when it has to broadcast.
    return x * y if backend_of(x).threaded and x.shape == y.shape else _multiply(x, y)


def multiply_accumulate(x: ArrayT | Rows, y: ArrayT | Rows) -> ArrayT:
    """`sum(x * y, axis=-2)`, without the product in memory.

    Parameters
    ----------
    x, y : arrays of shape (..., n, d)
        Of one dtype. They broadcast.

    Returns
    -------
    array of shape (..., d)
        int8 widens to int32.

    Examples
    --------
    >>> vsa.kernels.multiply_accumulate(np.ones((3, 2)), np.array([[1.0, 2.0]])).tolist()
    [3.0, 6.0]
    """
    result: ArrayT = _sum_of_products(x, y)
    return result


@primitive("(n|1),(n|1)->(n)", cpu="multiply", dtypes=_TUNED, least_bytes=THREADED_BYTES)
def _multiply(x: Array, y: Array) -> Array:
    return x * y


# From this size, the conjugate as a temporary costs more than calling a kernel.
@primitive("(n|1),(n|1)->(n)", cpu="times_conjugate", dtypes=COMPLEX, least_bytes=1 << 16)
def _times_conjugate(x: Array, y: Array) -> Array:
    return x * conjugated(y)


@primitive(
    "(m|1,n|1),(m|1,n|1)->(n)",
    cpu="sum_of_products",
    cuda="sum_of_products",
    dtypes=_TUNED,
    gradient=product_rules(product, sums=True),
    linear=True,
)
def _sum_of_products(x: Array | Rows, y: Array | Rows) -> Array:
    return blockwise(Pipeline(_sum_block, sums=True), x, y)


def _sum_block(x: Array, y: Array) -> Array:
    backend = backend_of(x)
    if backend.dtype_name(x) == "int8":
        x, y = backend.astype(x, "int32"), backend.astype(y, "int32")
        return backend.xp.sum(x * y, axis=-2, dtype=x.dtype)
    return total(x * y, -2)
