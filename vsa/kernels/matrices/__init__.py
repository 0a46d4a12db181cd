"""The matrix product at full precision."""

from vsa.backends import Array, ArrayT, backend_of
from vsa.runtime.primitive import primitive
from vsa.runtime.threads import lent_team

# Below this many multiplications, the library's own product has less overhead.
_LEAST_PRODUCTS = 1 << 24
# With fewer rows or columns, memory bounds the product and not arithmetic.
_LEAST_SIDE = 32
# From about this many, a BLAS uses its threads.
_THREADED_PRODUCTS = 1 << 18


def matmul(a: ArrayT, b: ArrayT, scale: float = 1.0) -> ArrayT:
    """`scale * (a @ b)` at full precision, whatever TF32 or autocast would make of it.

    Parameters
    ----------
    a : array of shape (..., m, k)
    b : array of shape (..., k, n)
    scale : float

    Returns
    -------
    array of shape (..., m, n)

    Examples
    --------
    >>> vsa.kernels.matmul(np.ones((1, 2)), np.eye(2), scale=3).tolist()
    [[3.0, 3.0]]
    """
    product = _large_product(a, b) if _is_large(a, b) else _library_product(a, b)
    if scale != 1:
        product *= scale
    result: ArrayT = product
    return result


def _library_product(a: Array, b: Array) -> Array:
    """On views of another library's arrays, NumPy's BLAS would spin against its threads."""
    backend = backend_of(a)
    team = lent_team() if backend.is_host and b.ndim == 2 else None
    if team is not None and a.size * b.shape[1] >= _THREADED_PRODUCTS:
        product = team.matmul(a, b)
        if product is not None:
            return product
    return backend.matmul(a, b)


def _is_large(a: Array, b: Array) -> bool:
    if a.ndim != 2 or b.ndim != 2:
        return False
    (m, k), n = a.shape, b.shape[1]
    return bool(min(m, k, n) >= _LEAST_SIDE and m * k * n >= _LEAST_PRODUCTS)


@primitive(
    "(m,k),(k,n)->(m,n)",
    cpu="matmul",
    dtypes=["float32"],
    gradient=[lambda g, a, b: matmul(g, b.mT), lambda g, a, b: matmul(a.mT, g)],
)
def _large_product(a: Array, b: Array) -> Array:
    return _library_product(a, b)
