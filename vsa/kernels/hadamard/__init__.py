"""The Walsh-Hadamard transform."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from operator import index
from typing import Any, Literal

import numpy as np

from vsa.arrays import constant, moved_axis
from vsa.backends import BY_TYPE, Array, ArrayT, HostArray, Vectors, backend_of, find_backend
from vsa.backends.base import HALF, INTEGER, REAL
from vsa.kernels.hadamard.matrices import matrix, paley_orders, sequency
from vsa.kernels.permutation import reorder
from vsa.random.draws import Draws, named_sources
from vsa.runtime.primitive import primitive

Norm = Literal["backward", "ortho", "forward"] | None
Order = Literal["natural", "sequency"]

# The power of n by which the forward transform is divided.
_EXPONENTS = {"backward": 0.0, None: 0.0, "ortho": 0.5, "forward": 1.0}
_LARGEST_FACTOR = 64
# A GPU multiplies matrices of integers one column at a time.
_LARGEST_INTEGER_FACTOR = 4
# Of a length that the GPU's kernel does not take whole, it takes a factor of up to this.
_KERNEL_PART = 1 << 14


def fwht(
    x: Vectors[ArrayT],
    axis: int | Sequence[int] = -1,
    norm: Norm = "backward",
    *,
    order: Order = "natural",
    out: ArrayT | None = None,
) -> ArrayT:
    """The fast Walsh-Hadamard transform: for a power of two, `scipy.linalg.hadamard(n) @ x`.

    Parameters
    ----------
    x : array of any backend, or a list of numbers or of such arrays
        Its length n along `axis` is a power of two times orders of Paley's matrices, as 768,
        10,000 and 11,008 are. Any other length is an error that names the nearest.
    axis : int or tuple of int
        The axis or axes to transform.
    norm : {"backward", "ortho", "forward"}
        As in `numpy.fft`: divide the result by 1, √n or n.
    order : {"natural", "sequency"}
        "sequency" is Walsh's order, by the number of sign changes. It needs a power of two.
    out : array, optional
        Receives the result. It has the result's library, shape and dtype, and may be `x`.

    Returns
    -------
    array of the shape of `x`
        Of the same library, device and dtype, except that integers become the widest integer,
        or, if the result is scaled, float32 (float64 from 64 bits).

    Examples
    --------
    >>> vsa.fwht([1, 2, 3, 4]).tolist()
    [10, -2, -4, 0]
    >>> vsa.fwht([1, 2, 3, 4], order="sequency").tolist()
    [10, -4, 0, -2]
    """
    result: ArrayT
    if (
        axis == -1
        and norm == "backward"
        and order == "natural"
        and type(x) in BY_TYPE
        and out is None
    ):
        result = transform(x)  # Every step shows in a small call.
    else:
        result = _along_axes(x, axis, _exponent(norm), False, order, out)
    return result


def ifwht(
    x: Vectors[ArrayT],
    axis: int | Sequence[int] = -1,
    norm: Norm = "backward",
    *,
    order: Order = "natural",
    out: ArrayT | None = None,
) -> ArrayT:
    """The inverse of `fwht` with the same arguments.

    Parameters
    ----------
    x, axis, norm, order, out
        As for `fwht`.

    Returns
    -------
    array of the shape of `x`

    Examples
    --------
    >>> vsa.ifwht([10, -2, -4, 0]).tolist()
    [1.0, 2.0, 3.0, 4.0]
    """
    result: ArrayT = _along_axes(x, axis, 1 - _exponent(norm), True, order, out)
    return result


def nearest_powers_of_two(n: int) -> tuple[int, int]:
    """The largest power of two up to `n`, and the smallest from `n`.

    Parameters
    ----------
    n : int

    Returns
    -------
    tuple of two int

    Examples
    --------
    >>> vsa.kernels.nearest_powers_of_two(1000)
    (512, 1024)
    """
    return 1 << max(n.bit_length() - 1, 0), 1 << max(n - 1, 0).bit_length()


def _exponent(norm: Norm) -> float:
    if norm not in _EXPONENTS:
        raise ValueError(f'norm must be "backward", "ortho" or "forward", not {norm!r}')
    return _EXPONENTS[norm]


def _along_axes(
    x: Any, axis: int | Sequence[int], exponent: float, is_inverse: bool, order: Order, out: Array
) -> Array:
    if find_backend(x) is None:
        of_rows = find_backend(x[0]) if isinstance(x, (list, tuple)) and x else None
        x = of_rows.xp.stack(x) if of_rows else np.asarray(x)
    if order not in ("natural", "sequency"):
        raise ValueError(f'order must be "natural" or "sequency", not {order!r}')
    axes = [-1] if axis == -1 and x.ndim else _distinct_axes(axis, tuple(x.shape))
    if out is not None:
        _check_out(x, out)
        if axes == [-1] and order == "natural":
            _transform_into(x, out, exponent=exponent, transposed=is_inverse)
            backend_of(out).mark_written(out)
            return out
    backend, dtype = backend_of(x), backend_of(x).dtype_names.get(x.dtype)
    if len(axes) > 1 and dtype in HALF:  # It is rounded only once.
        x = backend.astype(x, "float32")
    for own in axes:
        x = x if own == -1 else moved_axis(x, own, -1)
        x = _in_sequency(x, True) if order == "sequency" and is_inverse else x
        x = transform(x, exponent=exponent, transposed=is_inverse)
        x = _in_sequency(x, False) if order == "sequency" and not is_inverse else x
        x = x if own == -1 else moved_axis(x, -1, own)
    x = backend.astype(x, dtype) if dtype in HALF else x
    return x if out is None else _assigned(out, x)


def _distinct_axes(axis: int | Sequence[int], shape: tuple[int, ...]) -> list[int]:
    given = [index(own) for own in (axis if isinstance(axis, (tuple, list)) else [axis])]  # type: ignore[arg-type]
    for own in given:
        if not -len(shape) <= own < len(shape):
            raise ValueError(f"axis {own} is out of range for an array of shape {shape}")
    axes = sorted([own % len(shape) - len(shape) for own in given], reverse=True)
    if not axes or len(set(axes)) < len(axes):
        raise ValueError(f"axis names each axis to transform once, unlike {axis}")
    return axes


def _in_sequency(x: Array, is_inverse: bool) -> Array:
    if paley_orders(n := index(x.shape[-1])):
        raise ValueError(f"sequency order needs a length that is a power of two, not {n}")
    return reorder(x, sources=sequency, arguments=(n, is_inverse))


def _check_out(x: Array, out: Array) -> None:
    backend = backend_of(x)
    if backend_of(out) is not backend:
        raise TypeError(f"x is a {backend.name} array but out is a {backend_of(out).name} array")
    if not backend.mutable:
        raise TypeError(f"{backend.name} arrays cannot be written to, so out= cannot be used")
    if out.shape != x.shape:
        raise ValueError(f"x has shape {tuple(x.shape)} but out has shape {tuple(out.shape)}")


def _assigned(out: Array, result: Array) -> Array:
    if out.dtype != result.dtype:
        raise TypeError(f"the result has dtype {result.dtype} but out has dtype {out.dtype}")
    out[...] = result
    return out


@lru_cache(maxsize=64)
def _cached_signs(name: str, n: int) -> HostArray:
    return Draws(named_sources(0, [name])).signs(n).ravel()


def named_signs(name: str, n: int) -> HostArray:
    return _cached_signs(name, n)  # torch.compile would look inside a bare cache.


def _transform_rule(g: Array, x: Array, transposed: bool = False, **options: Any) -> Array:
    return transform(g, transposed=not transposed, **options)


@primitive(
    "(n)->(n)",
    cpu="transform",
    cuda="transform",
    dtypes=REAL,
    gradient=[_transform_rule],
    linear=True,
)
def transform(
    x: Array, *, exponent: float = 0.0, transposed: bool = False, signs: str = ""
) -> Array:
    """H·D·x / n^exponent over the last axis, or the transpose of that map.

    D is the identity, or holds the `named_signs`. H is a Kronecker product of small matrices.
    """
    backend, shape = backend_of(x), tuple(x.shape)
    xp, dtype, n = backend.xp, backend.dtype_name(x), index(shape[-1])
    orders, largest = paley_orders(n), _LARGEST_FACTOR
    if dtype in INTEGER and not exponent:
        x = backend.astype(x, backend.widest_integer())
        largest = largest if backend.on_cpu(x) else _LARGEST_INTEGER_FACTOR
    elif dtype in INTEGER or dtype in HALF:
        x = backend.astype(x, backend.widest_float(x) if dtype.endswith("64") else "float32")
    if signs and not transposed:
        x = x * constant(named_signs, signs, n, like=x, dtype=x.dtype)
    done, is_scaled = 1, False
    if _LARGEST_FACTOR <= (part := min(n // prod(orders), _KERNEL_PART)) < n and backend.on_cuda(x):
        x, done = transform(xp.reshape(x, (prod(shape) // part, part))), part
    left = n // prod(orders) // done
    for order in [*(_even_factors(left, largest) if left > 1 or n == 1 else ()), *orders[::-1]]:
        factor = constant(matrix, order, transposed, like=x, dtype=x.dtype)
        if exponent and not is_scaled:
            factor, is_scaled = factor * n**-exponent, True
        if done == 1:
            x = backend.matmul(xp.reshape(x, (prod(shape) // order, order)), factor.mT)
        else:
            x = backend.matmul(
                factor, xp.reshape(x, (*shape[:-1], n // done // order, order, done))
            )
        done *= order
    x = xp.reshape(x, shape)
    if signs and transposed:
        x = x * constant(named_signs, signs, n, like=x, dtype=x.dtype)
    return backend.astype(x, dtype) if dtype in HALF else x


@primitive("(n),(n)->(n)", cpu="transform_into", dtypes=REAL)
def _transform_into(x: Array, out: Array, **options: Any) -> Array:
    return _assigned(out, transform(x, **options))


def _even_factors(n: int, largest: int) -> list[int]:
    """The fewest, most even powers of two that multiply to `n` and are at most `largest`."""
    count = 1
    while largest**count < n:
        count += 1
    factors = [1] * count
    step = 0
    while 1 << step < n:
        factors[step % count] *= 2
        step += 1
    return factors
