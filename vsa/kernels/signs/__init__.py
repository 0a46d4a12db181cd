"""The sign of a vector, with fair ties."""

from functools import lru_cache

from vsa.arrays import constant
from vsa.backends import Array, HostArray, backend_of
from vsa.random.draws import fixed_words
from vsa.runtime.dispatch import cpu_kernels


@lru_cache(maxsize=8)
def _cached_salts(dim: int) -> HostArray:
    return fixed_words("ties", 3, dim).copy()


def _salts(dim: int) -> HostArray:
    return _cached_salts(dim)  # torch.compile would look inside a bare cache.


def majority(x: Array, dim: int) -> Array:
    """±1 by the sign of each element. A hash of the vector's own signs settles the zeros.

    So ties fall the same way for the same vector, and independently for different ones.
    """
    backend = backend_of(x)
    views = backend.host_views(x)
    if views and views[0].dtype.char in "fdbi" and (cpu := cpu_kernels("kernels.signs.cpu")):
        return backend.from_host(cpu.majority(views[0], _salts(dim)), x)
    xp = backend.xp
    salts = constant(_salts, dim, like=x)
    signs = xp.astype(x > 0, xp.int32) - xp.astype(x < 0, xp.int32)
    # Multiply-add-shift hashing: int32 arithmetic wraps, and the top bit is the result.
    digest = xp.sum(signs * salts[0, :], axis=-1, keepdims=True, dtype=xp.int32)
    coins = ((digest * salts[1, :] + salts[2, :]) >> 31) | 1
    result = xp.astype(xp.where(signs == 0, coins, signs), x.dtype)
    return xp.where(x != x, x, result)  # NaN stays NaN.
