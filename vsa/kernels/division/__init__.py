"""Division that does not amplify noise."""

from vsa.arrays import conjugate, exact_scales, nonzero_or_one, squared_magnitude
from vsa.backends import Array, ArrayT, namespace
from vsa.runtime.primitive import primitive

#: Elements of a key whose square is below this share of its mean square are not divided by.
GUARD = 1 / 16


def guarded_divide(z: ArrayT, key: ArrayT) -> ArrayT:
    """`z·key / max(key², mean(key²)/16)`: division, except where it would amplify noise.

    Parameters
    ----------
    z, key : arrays of shape (..., d)
        Of one floating dtype. They broadcast.

    Returns
    -------
    array of shape (..., d)

    Examples
    --------
    >>> vsa.kernels.guarded_divide(np.ones(3), np.array([2.0, -4.0, 0.0])).tolist()
    [0.5, -0.25, 0.0]
    """
    result: ArrayT = _guarded_divide(z, key)
    return result


def _scaled(key: Array) -> tuple[Array, Array, Array, Array]:
    """The key at a scale where its squares fit; that scale; the squares; and their floor."""
    scales = exact_scales(key)
    key = key * scales
    power = squared_magnitude(key)
    floor = nonzero_or_one(namespace(key).mean(power, axis=-1, keepdims=True) * GUARD)
    return key, scales, power, floor


@primitive("(n|1),(n|1),(n|1)->(n)", cpu="key_gradient", cuda="key_gradient")
def _key_gradient(g: Array, z: Array, key: Array) -> Array:
    xp, (key, scales, power, floor) = namespace(key), _scaled(key)
    is_guarded = power < floor
    slopes = (g * scales) * (z * scales) / xp.maximum(power, floor)
    # Guarded elements also depend on all the others, through the floor.
    shared = xp.mean(xp.where(is_guarded, slopes * key, 0.0), axis=-1, keepdims=True)
    return xp.where(is_guarded, slopes, -slopes) - key * (2 * GUARD * shared / floor)


@primitive(
    "(n|1),(n|1)->(n)",
    cpu="guarded_divide",
    cuda="guarded_divide",
    gradient=[lambda g, z, key: guarded_divide(g, key), _key_gradient],
)
def _guarded_divide(z: Array, key: Array) -> Array:
    key, scales, power, floor = _scaled(key)
    return z * (conjugate(key) / namespace(z).maximum(power, floor) * scales)
