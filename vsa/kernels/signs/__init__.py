"""The sign of a vector, with ties that are fair and local."""

from functools import lru_cache

import numpy as np

from vsa.arrays import constant
from vsa.backends import Array, ArrayT, HostArray, backend_of
from vsa.random.draws import fixed_words
from vsa.runtime.primitive import primitive


def majority(x: ArrayT, dim: int) -> ArrayT:
    """±1 by the sign of each element.

    A zero takes the sign of the nearest nonzero element before it, around the end if need be,
    times a fixed sign of its own place. So similar vectors stay similar, and unrelated ones
    unrelated. NaN stays NaN.

    Parameters
    ----------
    x : real array of shape (..., d)
    dim : int
        d.

    Returns
    -------
    array of the shape and dtype of `x`

    Examples
    --------
    >>> vsa.kernels.majority(np.array([3.0, -0.5]), 2).tolist()
    [1.0, -1.0]
    """
    if x.shape[-1:] != (dim,):
        raise ValueError(f"majority got dim={dim}, but an array of shape {tuple(x.shape)}")
    result: ArrayT = _majority(x, dim=dim)
    return result


@lru_cache(maxsize=8)
def _cached_tie_signs(dim: int) -> HostArray:
    return np.where(fixed_words("ties", 1, dim)[0] < 0, 1, -1).astype(np.int8)


def tie_signs(dim: int) -> HostArray:
    return _cached_tie_signs(dim)  # torch.compile would look inside a bare cache.


def _even_numbers(dim: int) -> HostArray:
    return np.arange(2, 2 * dim + 2, 2, dtype=np.int32)


@primitive(
    "(n)->(n)", cpu="majority", cuda="majority", dtypes=("float32", "float64", "int8", "int32")
)
def _majority(x: Array, *, dim: int) -> Array:
    backend = backend_of(x)
    xp, is_negative = backend.xp, x < 0
    is_signed = is_negative | (x > 0)
    # A mark grows with the place and is odd for a negative element, so the largest is the latest.
    marks = constant(_even_numbers, dim, like=x) + xp.astype(is_negative, xp.int32)
    latest = backend.cumulative_max(xp.where(is_signed, marks, 0))
    signs = xp.astype(1 - 2 * (xp.where(latest == 0, latest[..., -1:], latest) & 1), xp.int8)
    signs = xp.where(is_signed, signs, signs * constant(tie_signs, dim, like=x))
    return xp.where(x != x, x, xp.astype(signs, x.dtype))
