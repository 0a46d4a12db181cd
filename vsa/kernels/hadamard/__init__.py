"""The Walsh-Hadamard transform."""

from functools import cache, partial
from math import prod
from typing import Literal

import numpy as np

from vsa.arrays import constant
from vsa.backends import BY_TYPE, Array, Backend, HostArray, backend_of, find_backend, get_backend
from vsa.backends.base import HALF, INTEGER
from vsa.runtime.dispatch import TUNED_TYPES, cpu_kernels, cuda_kernels, tuned

Norm = Literal["backward", "ortho", "forward"] | None

# The power of n by which the forward transform is divided.
_EXPONENTS = {"backward": 0.0, None: 0.0, "ortho": 0.5, "forward": 1.0}
_LARGEST_FACTOR = 64
_TUNED = frozenset(map(np.dtype, TUNED_TYPES))  # In this machine's byte order.


def fwht(x: Array, axis: int = -1, norm: Norm = "backward", *, out: Array | None = None) -> Array:
    """The fast Walsh-Hadamard transform, in Sylvester order: `scipy.linalg.hadamard(n) @ x`.

    Parameters
    ----------
    x : array of any backend, or a list of numbers or of such arrays
        Its length n along `axis` must be a power of two.
    axis : int
        The axis to transform.
    norm : {"backward", "ortho", "forward"}
        As in `numpy.fft`: divide the result by 1, √n or n.
    out : array, optional
        Receives the result. It has the result's library, shape and dtype, and may be `x`.

    Returns
    -------
    array of the shape of `x`
        Of the same library, device and dtype, except that integers become the widest integer,
        or, if the result is scaled, float32 (float64 from 64 bits).
    """
    return _checked_transform(
        x, axis, _EXPONENTS[norm] if norm in _EXPONENTS else _refuse(norm), out
    )


def ifwht(x: Array, axis: int = -1, norm: Norm = "backward", *, out: Array | None = None) -> Array:
    """The inverse of `fwht` with the same `norm`; the parameters are the same."""
    exponent = _EXPONENTS[norm] if norm in _EXPONENTS else _refuse(norm)
    return _checked_transform(x, axis, 1.0 - exponent, out)


def nearest_powers_of_two(n: int) -> tuple[int, int]:
    """The largest power of two up to `n` and the smallest from `n`."""
    return 1 << max(n.bit_length() - 1, 0), 1 << max(n - 1, 0).bit_length()


@tuned("kernels.hadamard.cpu")
def dyadic_convolve(x: Array, y: Array) -> Array:
    """`ifwht(fwht(x) * fwht(y))` over the last axis, which the tuned kernel does in one pass."""
    return ifwht(fwht(x) * fwht(y))


def _refuse(norm: object) -> float:
    raise ValueError(f'norm must be "backward", "ortho" or "forward", not {norm!r}')


def _checked_transform(x: Array, axis: int, exponent: float, out: Array | None) -> Array:
    backend = BY_TYPE.get(type(x)) or find_backend(x)
    if backend is None:
        of_rows = find_backend(x[0]) if isinstance(x, (list, tuple)) and x else None
        backend = of_rows or get_backend("numpy")
        x = backend.xp.stack(x) if of_rows else np.asarray(x)
    shape = x.shape
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"axis {axis} is out of range for an array of shape {tuple(shape)}")
    n = shape[axis]
    if n & (n - 1) or not n:
        nearest = " or ".join(map(str, sorted(set(nearest_powers_of_two(n)))))
        raise ValueError(
            f"the Hadamard transform needs a length that is a power of two, such as {nearest}, "
            f"but axis {axis} of shape {tuple(shape)} has {n}"
        )
    inner = 1 if axis == -1 else prod(shape[axis % len(shape) + 1 :])
    scale = n**-exponent if exponent else 1.0
    if out is not None:
        return _transform_into(backend, x, axis, n, inner, scale, out)
    return _transform(backend, axis, n, inner, scale, x)


def _transform(backend: Backend, axis: int, n: int, inner: int, scale: float, x: Array) -> Array:
    views = backend.host_views(x)
    if views and views[0].dtype in _TUNED and (cpu := cpu_kernels("kernels.hadamard.cpu")):
        return backend.from_host(cpu.fwht(views[0], n, inner, scale, None), x)
    is_last = axis in (-1, x.ndim - 1)
    if is_last and backend.on_cuda(x) and (cuda := cuda_kernels("hadamard")):
        result = cuda.fwht(x, scale)
        if result is not None:
            return result
    if backend.lazy:
        each = partial(_transform, get_backend("numpy"), -1, n, 1, scale)
        return backend.map_batches(each, x.swapaxes(axis, -1)).swapaxes(axis, -1)
    again = partial(_transform, backend, axis, n, inner, scale)
    dtype = backend.dtype_name(x)
    if dtype in HALF:
        return backend.astype(again(backend.astype(x, "float32")), dtype)
    if dtype in INTEGER:
        if scale != 1:
            return again(backend.astype(x, "float64" if dtype.endswith("64") else "float32"))
        x = backend.astype(x, backend.widest_integer())
    result = backend.run_self_adjoint(again, x)
    if result is None:
        result = backend.run(_kronecker_transform, x, axis=axis % x.ndim, scale=scale)
    return result


def _transform_into(
    backend: Backend, x: Array, axis: int, n: int, inner: int, scale: float, out: Array
) -> Array:
    if backend_of(out) is not backend:
        raise TypeError(f"x is a {backend.name} array but out is a {backend_of(out).name} array")
    if not backend.mutable:
        raise TypeError(f"{backend.name} arrays cannot be written to, so out= cannot be used")
    if out.shape != x.shape:
        raise ValueError(f"x has shape {tuple(x.shape)} but out has shape {tuple(out.shape)}")
    views = backend.host_views(x, out)
    if (
        views
        and _can_write_directly(*views, same=x is out)
        and (cpu := cpu_kernels("kernels.hadamard.cpu"))
    ):
        cpu.fwht(views[0], n, inner, scale, views[1])
        backend.mark_written(out)
        return out
    result = _transform(backend, axis, n, inner, scale, x)
    if out.dtype != result.dtype:
        raise TypeError(f"the result has dtype {result.dtype} but out has dtype {out.dtype}")
    out[...] = result
    return out


def _can_write_directly(x: HostArray, out: HostArray, *, same: bool) -> bool:
    return (
        x.dtype == out.dtype
        and x.dtype in _TUNED
        and out.flags.carray
        and (same or not np.may_share_memory(x, out))
    )


@cache
def _sylvester(n: int) -> HostArray:
    indices = np.arange(n)
    return np.where(np.bitwise_count(indices[:, None] & indices) % 2, -1, 1).astype(np.float32)


def sylvester(n: int) -> HostArray:
    """The n×n Hadamard matrix."""
    return _sylvester(n)


def _kronecker_transform(x: Array, *, axis: int, scale: float) -> Array:
    """The portable definition: H is a Kronecker product of small Hadamard matrices."""
    backend = backend_of(x)
    xp, shape = backend.xp, tuple(x.shape)
    n, inner = shape[axis], prod(shape[axis + 1 :])
    done = 1
    for factor in _factors(n):
        matrix = constant(sylvester, factor, like=x, dtype=x.dtype)
        if done == 1 and scale != 1:
            matrix = matrix * scale
        outer, trailing = n // (done * factor), done * inner
        if trailing == 1:
            x = backend.matmul(xp.reshape(x, (prod(shape) // factor, factor)), matrix)
        else:
            x = backend.matmul(matrix, xp.reshape(x, (*shape[:axis], outer, factor, trailing)))
        done *= factor
    return xp.reshape(x, shape)


def _factors(n: int) -> list[int]:
    """The fewest, most even powers of two that multiply to `n` and are small enough."""
    count = 1
    while _LARGEST_FACTOR**count < n:
        count += 1
    factors = [1] * count
    step = 0
    while 1 << step < n:
        factors[step % count] *= 2
        step += 1
    return factors
