"""Bindings that treat a vector as a row of short blocks, and multiply them one by one."""

from functools import partial
from typing import Any

from vsa.arrays import conjugate as conjugated
from vsa.arrays import total
from vsa.backends import Array, ArrayT, namespace
from vsa.backends.base import COMPLEX, WIDE
from vsa.kernels.fourier import circular_convolve, circular_correlate
from vsa.kernels.matrices import matmul
from vsa.runtime.blocks import Pipeline, blockwise
from vsa.runtime.primitive import primitive
from vsa.runtime.rows import Rows


def block_convolve(
    x: ArrayT | Rows, y: ArrayT | Rows, block: int, *, adjoint: bool = False, sums: bool = False
) -> ArrayT:
    """The circular convolution of each run of `block` elements with its counterpart.

    Parameters
    ----------
    x, y : real arrays of shape (..., d)
        Of one floating dtype. They broadcast, and d is a multiple of `block`.
    block : int
    adjoint : bool
        Whether to correlate instead.
    sums : bool
        Whether to add the results up over axis -2, which saves holding them.

    Returns
    -------
    array of shape (..., d)

    Examples
    --------
    >>> vsa.kernels.block_convolve(np.arange(4.0), np.array([0.0, 1, 1, 0]), 2).tolist()
    [1.0, 0.0, 2.0, 3.0]
    """
    result: ArrayT = (_sums if sums else _pairs)(x, y, shape=(block,), adjoint=adjoint)
    return result


def block_matmul(
    x: ArrayT | Rows, y: ArrayT | Rows, block: int, *, adjoint: bool = False, sums: bool = False
) -> ArrayT:
    """The product of each `block` × `block` matrix, stored by rows, with its counterpart.

    Parameters
    ----------
    x, y : arrays of shape (..., d)
        Of one floating dtype. They broadcast, and d is a multiple of `block`².
    block : int
    adjoint : bool
        Whether to take the conjugate transposes of y's matrices.
    sums : bool
        As for `block_convolve`.

    Returns
    -------
    array of shape (..., d)

    Examples
    --------
    >>> vsa.kernels.block_matmul(np.arange(4.0), np.array([0.0, 1, 1, 0]), 2).tolist()
    [1.0, 0.0, 3.0, 2.0]
    """
    result: ArrayT = (_sums if sums else _pairs)(x, y, shape=(block, block), adjoint=adjoint)
    return result


@primitive("(n),(n)->(n)", cpu="multiply", dtypes=WIDE + COMPLEX)
def _pairs(x: Array, y: Array, *, shape: tuple[int, ...], adjoint: bool) -> Array:
    xp, dim, size = namespace(x), x.shape[-1], shape[0] ** len(shape)
    if size < 1 or dim % size:
        raise ValueError(f"a vector of length {dim} has no blocks of shape {shape}")
    a, b = (xp.reshape(v, (*v.shape[:-1], dim // size, *shape)) for v in (x, y))
    if len(shape) == 2:
        product = matmul(a, conjugated(b).mT if adjoint else b)
    else:
        product = circular_correlate(a, b) if adjoint else circular_convolve(a, b)
    return xp.reshape(product, (*product.shape[: -1 - len(shape)], dim))


@primitive("(m|1,n),(m|1,n)->(n)", cpu="multiply_and_sum", dtypes=WIDE + COMPLEX)
def _sums(x: Array | Rows, y: Array | Rows, **options: Any) -> Array:
    return blockwise(Pipeline(partial(_summed, **options), sums=True), x, y)


def _summed(x: Array, y: Array, **options: Any) -> Array:
    return total(_pairs(x, y, **options), -2)
