"""Circular convolution and correlation over the last axis."""

from functools import partial
from typing import Any

from vsa.arrays import irfft, rfft
from vsa.backends import Array, ArrayT
from vsa.kernels.products import product, product_rules
from vsa.runtime.blocks import Pipeline, blockwise
from vsa.runtime.primitive import primitive
from vsa.runtime.rows import Rows


def circular_convolve(x: ArrayT | Rows, y: ArrayT | Rows, *, sums: bool = False) -> ArrayT:
    """`irfft(rfft(x) * rfft(y))`.

    Parameters
    ----------
    x, y : real arrays of shape (..., d)
        Of one floating dtype. They broadcast.
    sums : bool
        Whether to add the results up over axis -2, which saves holding them.

    Returns
    -------
    array of shape (..., d)

    Examples
    --------
    >>> vsa.kernels.circular_convolve(np.arange(4.0), np.eye(4)[1]).tolist()
    [3.0, 0.0, 1.0, 2.0]
    """
    result: ArrayT = _convolve(x, y, sums=sums)
    return result


def circular_correlate(x: ArrayT, y: ArrayT) -> ArrayT:
    """`irfft(rfft(x) * conj(rfft(y)))`, the adjoint of convolving with `y`.

    Parameters
    ----------
    x, y : real arrays of shape (..., d)
        Of one floating dtype. They broadcast.

    Returns
    -------
    array of shape (..., d)

    Examples
    --------
    >>> vsa.kernels.circular_correlate(np.arange(4.0), np.eye(4)[1]).tolist()
    [1.0, 2.0, 3.0, 0.0]
    """
    result: ArrayT = _circular(x, y, conjugate=True)
    return result


def _convolve(x: Array, y: Array, *, conjugate: bool = False, sums: bool = False) -> Array:
    return (_circular_sums if sums else _circular)(x, y, conjugate=conjugate)


def _in_spectra(x: Array, y: Array, **options: Any) -> Array:
    back = partial(irfft, length=x.shape[-1])
    return blockwise(Pipeline(partial(product, **options), rfft, back, options["sums"]), x, y)


@primitive("(n),(n)->(n)", cpu="convolve", gradient=product_rules(_convolve), linear=True)
def _circular(x: Array, y: Array, *, conjugate: bool) -> Array:
    return _in_spectra(x, y, conjugate=conjugate, sums=False)


@primitive(
    "(m|1,n),(m|1,n)->(n)",
    cpu="convolve_and_sum",
    gradient=product_rules(_convolve, sums=True),
    linear=True,
)
def _circular_sums(x: Array, y: Array, *, conjugate: bool) -> Array:
    return _in_spectra(x, y, conjugate=conjugate, sums=True)
