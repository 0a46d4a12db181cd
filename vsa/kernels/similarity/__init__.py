"""Lengths and cosines, which are right whatever the scale of the vectors."""

from math import prod

from vsa.arrays import (
    SAFE_LENGTH,
    broadcast_shape,
    exact_scales,
    is_complex,
    is_moderate,
    nonzero_or_one,
)
from vsa.backends import Array, ArrayT, backend_of
from vsa.kernels.matrices import matmul
from vsa.runtime.primitive import primitive

# With fewer vectors on one side, a matrix product gains nothing over pairs on a CPU.
_FEW = 2
# Copying this many elements takes a GPU longer than telling the host one boolean.
_WORTH_WAITING = 1 << 22


def length(x: Array) -> Array:
    """Each vector's Euclidean length: (..., d) to (...)."""
    return _length(_real(x))


def rescale(x: ArrayT, to: float) -> ArrayT:
    """Each vector scaled to a Euclidean length. Zero vectors stay zero.

    Parameters
    ----------
    x : array of shape (..., d)
    to : float

    Returns
    -------
    array of shape (..., d)

    Examples
    --------
    >>> vsa.kernels.rescale(np.array([0.0, -4.0]), 2.0).tolist()
    [0.0, -2.0]
    """
    result: ArrayT = _rescale(x, to=to)
    return result


def cosine(x: ArrayT, y: ArrayT) -> ArrayT:
    """The cosine of the angle between vectors, or 0 if either is zero.

    Parameters
    ----------
    x, y : arrays of shape (..., d)
        Of one floating dtype. They broadcast.

    Returns
    -------
    real array of shape (...)

    Examples
    --------
    >>> vsa.kernels.cosine(np.eye(2), np.array([3.0, 4.0])).tolist()
    [0.6, 0.8]
    """
    measure = _paired_cosine
    if is_complex(x):
        measure = _complex_cosine
    elif x.ndim > 1 and y.ndim > 1 and x.shape != y.shape and _is_crossed(x, y):
        measure = _crossed_cosine
    result: ArrayT = measure(x, y)
    return result


def _real(x: Array) -> Array:
    return backend_of(x).real_parts(x) if is_complex(x) else x


def _length_rule(g: Array, x: Array) -> Array:
    return g[..., None] * rescale(x, 1.0)


@primitive("(n)->()", cpu="length", cuda="length", gradient=[_length_rule])
def _length(x: Array) -> Array:
    scales = exact_scales(x)
    return backend_of(x).length(x * scales) / scales[..., 0]


def _rescale_rule(g: Array, x: Array, *, to: float) -> Array:
    return _across(g, x, to / nonzero_or_one(length(x)))


@primitive("(n)->(n)", cpu="rescale", cuda="rescale", gradient=[_rescale_rule])
def _rescale(x: Array, *, to: float) -> Array:
    x = x * exact_scales(x)
    return x * (to / nonzero_or_one(backend_of(x).length(x)))[..., None]


def _cosine_rule(g: Array, x: Array, y: Array) -> Array:
    return _across(rescale(y, 1.0), x, g / nonzero_or_one(length(x)))


@primitive(
    "(n),(n)->()",
    cpu="cosine",
    cuda="cosine",
    gradient=[_cosine_rule, lambda g, x, y: _cosine_rule(g, y, x)],
)
def _paired_cosine(x: Array, y: Array) -> Array:
    backend = backend_of(x)
    few, many = (x, y) if prod(x.shape) <= prod(y.shape) else (y, x)
    if prod(few.shape) == few.shape[-1] and (lengths := _lengths_on_gpu(many)) is not None:
        dots = matmul(many, backend.xp.reshape(rescale(few, 1.0), (-1, 1)))[..., 0]
        return backend.xp.reshape(dots / lengths, broadcast_shape(x.shape[:-1], y.shape[:-1]))
    x, y = x * exact_scales(x), y * exact_scales(y)
    return backend.xp.sum(x * y, axis=-1) / nonzero_or_one(backend.length(x) * backend.length(y))


@primitive("(n),(n),()->(n)", cpu="across", cuda="across")
def _across(v: Array, x: Array, factors: Array) -> Array:
    """The part of `v` at right angles to `x`, times a factor: how a direction can change."""
    unit = rescale(x, 1.0)
    along = backend_of(x).xp.sum(v * unit, axis=-1, keepdims=True)
    return (v - along * unit) * factors[..., None]


@primitive("(n),(n)->()", in_numpy=True)
def _complex_cosine(x: Array, y: Array) -> Array:
    return cosine(_real(x), _real(y))


def _lengths_on_gpu(x: Array) -> Array:
    """A large batch's lengths on a GPU if they show that it needs no rescaled copy, or `None`."""
    backend = backend_of(x)
    if not backend.is_known(x) or prod(x.shape) < _WORTH_WAITING or backend.on_cpu(x):
        return None
    lengths = backend.length(x)
    is_extreme = ~((lengths > SAFE_LENGTH) & (lengths < 1 / SAFE_LENGTH))
    return None if backend.xp.any(is_extreme) else lengths


def _is_crossed(x: Array, y: Array) -> bool:
    """Whether each vector of either side meets several of the other's."""
    pairs = prod(broadcast_shape(x.shape[:-1], y.shape[:-1]))
    return bool(pairs and pairs >= _FEW * max(prod(x.shape[:-1]), prod(y.shape[:-1])))


@primitive("(n),(n)->()")
def _crossed_cosine(x: Array, y: Array) -> Array:
    """A matrix product, whose rows are the axes that only x has and whose columns only y's."""
    backend, batch = backend_of(x), broadcast_shape(x.shape[:-1], y.shape[:-1])
    xp, rank = backend.xp, len(batch)
    if not backend.on_cpu(x) and prod(x.shape) > prod(y.shape):
        x, y = y, x
    x, y = (xp.reshape(v, (1,) * (rank + 1 - v.ndim) + tuple(v.shape)) for v in (x, y))
    rows = [i for i in range(rank) if y.shape[i] == 1]
    columns = [i for i in range(rank) if x.shape[i] == 1 and i not in rows]
    order = [i for i in range(rank) if i not in rows + columns] + rows + columns
    stack = [batch[i] for i in order[: rank - len(rows + columns)]]
    x, y = (
        xp.reshape(xp.permute_dims(v, (*order, rank)), (*stack, -1, v.shape[-1])) for v in (x, y)
    )
    lengths = _lengths_on_gpu(y)
    if lengths is not None or is_moderate(lengths := length(y)):  # Then y needs no copy.
        cosines = matmul(rescale(x, 1.0), y.mT) / lengths[..., None, :]
    else:
        cosines = matmul(rescale(x, 1.0), rescale(y, 1.0).mT)
    cosines = xp.reshape(cosines, tuple([batch[i] for i in order]))
    return xp.permute_dims(cosines, tuple([order.index(i) for i in range(rank)]))
