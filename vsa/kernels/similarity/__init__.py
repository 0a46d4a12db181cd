"""Primitives that take vectors in pairs, broadcasting over the other axes."""

from vsa.arrays import (
    conjugate,
    is_complex,
    length,
    nonzero_or_one,
    rescale,
    squared_magnitude,
)
from vsa.backends import Array, backend_of, namespace
from vsa.runtime.dispatch import tuned
from vsa.runtime.host import on_host

#: Elements of a key whose square is below this share of its mean square are not divided by.
GUARD = 1 / 16


@tuned("kernels.similarity.cpu")
def guarded_divide(z: Array, key: Array) -> Array:
    """`z·key / max(key², mean(key²)/16)`: division, except where it would amplify noise."""
    xp = namespace(z)
    power = squared_magnitude(key)
    floor = nonzero_or_one(xp.mean(power, axis=-1, keepdims=True) * GUARD)
    return z * (conjugate(key) / xp.maximum(power, floor))


def cosine(x: Array, y: Array) -> Array:
    """The cosine of the angle between vectors, or 0 if either is zero."""
    if is_complex(x):
        return on_host(_complex_cosine, x, y)
    if _is_all_pairs(x, y):
        return backend_of(x).run(_all_cosines, x, y)
    if _is_all_pairs(y, x):
        return backend_of(x).run(_all_cosines, y, x)
    return paired_cosine(x, y)


@tuned("kernels.similarity.cpu")
def paired_cosine(x: Array, y: Array) -> Array:
    backend = backend_of(x)
    dot = backend.xp.sum(x * y, axis=-1)
    return dot / nonzero_or_one(backend.length(x) * backend.length(y))


def _complex_cosine(x: Array, y: Array) -> Array:
    backend = backend_of(x)
    return cosine(backend.real_parts(x), backend.real_parts(y))


def _is_all_pairs(x: Array, y: Array) -> bool:
    """Whether the shapes are (..., m, 1, d) and (..., 1, n, d), which makes a matrix product."""
    a, b = x.shape, y.shape
    if len(a) < 3 or len(b) < 2:
        return False
    return bool(a[-2] == 1 and a[-3] > 1 and b[-2] > 1 and (len(b) == 2 or b[-3] == 1))


def _all_cosines(x: Array, y: Array) -> Array:
    backend = backend_of(x)
    rows = y if y.ndim == 2 else y[..., 0, :, :]
    return backend.matmul(rescale(x[..., 0, :], 1.0), rows.mT) / nonzero_or_one(length(y))
