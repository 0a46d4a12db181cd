"""Dyadic convolution, which the Hadamard transform diagonalises."""

from operator import index

from vsa.backends import Array, ArrayT, backend_of
from vsa.backends.base import HALF, REAL
from vsa.kernels.hadamard import fwht, ifwht
from vsa.kernels.products import multiply_accumulate, product_rules
from vsa.runtime.blocks import Pipeline, blockwise_in_numpy
from vsa.runtime.primitive import primitive
from vsa.runtime.rows import Rows, gathered, stored


def dyadic_convolve(x: ArrayT | Rows, y: ArrayT | Rows, *, sums: bool = False) -> ArrayT:
    """`ifwht(fwht(x) * fwht(y))` over the last axis, which the tuned kernel does in one pass.

    Parameters
    ----------
    x, y : real arrays of shape (..., d)
        Of one floating dtype, where d is a power of two. They broadcast.
    sums : bool
        Whether to add the results up over axis -2, which saves holding them.

    Returns
    -------
    array of shape (..., d)

    Examples
    --------
    >>> vsa.kernels.dyadic_convolve(np.arange(4.0), np.eye(4)[1]).tolist()
    [1.0, 0.0, 3.0, 2.0]
    """
    convolve = _dyadic_sums if sums else _dyadic
    if getattr(x.dtype, "itemsize", 4) > 2 or not (backend := backend_of(stored(x))).on_cpu(
        stored(x)
    ):
        result: ArrayT = convolve(x, y)
    else:  # Only the GPU's kernel reads half types.
        wide = convolve(*(backend.astype(gathered(v), "float32") for v in (x, y)))
        dtype = backend.dtype_name(x)
        result = backend.astype(wide, dtype) if dtype in HALF else wide
    return result


def _convolve(x: Array, y: Array, *, conjugate: bool, sums: bool) -> Array:
    return dyadic_convolve(x, y, sums=sums)  # The spectra are real.


def _check_length(x: Array) -> None:
    if (n := index(x.shape[-1])) & (n - 1):
        raise ValueError(f"dyadic convolution needs a length that is a power of two, not {n}")


@primitive(
    "(n),(n)->(n)",
    cpu="convolve",
    cuda="convolve",
    dtypes=REAL,
    gradient=product_rules(_convolve),
    linear=True,
)
def _dyadic(x: Array, y: Array) -> Array:
    _check_length(x)
    return ifwht(fwht(x) * fwht(y))


@primitive(
    "(m|1,n),(m|1,n)->(n)",
    cpu="convolve_and_sum",
    gradient=product_rules(_convolve, sums=True),
    linear=True,
)
def _dyadic_sums(x: Array, y: Array) -> Array:
    _check_length(x)
    steps = Pipeline(multiply_accumulate, fwht, ifwht, sums=True)
    return blockwise_in_numpy(x, y, pipeline=steps)
