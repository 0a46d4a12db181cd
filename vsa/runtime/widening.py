"""Computing on narrow types in a wider one, without a wide copy of the whole operands."""

from math import prod

from vsa.arrays import Binary, block_elements
from vsa.backends import Array, backend_of
from vsa.runtime.blocks import Pipeline, blockwise, unchanged

_BLOCK_ELEMENTS = 1 << 20


def in_float32(function: Binary, dtype: str, sums: bool, x: Array, y: Array) -> Array:
    """A function from pairs of vectors to vectors, rounded to `dtype` if that saves memory."""
    backend = backend_of(x)

    def widened(block: Array) -> Array:
        return backend.astype(block, "float32")

    def rounded(block: Array) -> Array:
        return backend.astype(block, dtype)

    if not backend.mutable:
        return function(widened(x), widened(y))
    return blockwise(Pipeline(function, widened, unchanged if sums else rounded, sums), x, y)


def scores_in(dtype: str, function: Binary, x: Array, y: Array) -> Array:
    """A function from pairs of vectors to numbers, computed in `dtype` a block at a time."""
    backend, largest = backend_of(x), x if prod(x.shape) >= prod(y.shape) else y
    is_plain = backend.is_plain(x) and backend.is_plain(y)
    elements = block_elements(_BLOCK_ELEMENTS, x)
    if not is_plain or prod(largest.shape) <= max(elements, x.shape[-1]):
        return function(backend.astype(x, dtype), backend.astype(y, dtype))
    axis = next(i for i in range(-largest.ndim, -1) if largest.shape[i] > 1)
    extent = largest.shape[axis]
    step = max(1, elements * extent // prod(largest.shape))

    def part(v: Array, start: int) -> Array:
        if v.ndim < -axis or v.shape[axis] == 1:
            return v
        return v[..., start : min(start + step, extent), *[slice(None)] * (-axis - 1)]

    parts = [scores_in(dtype, function, part(x, i), part(y, i)) for i in range(0, extent, step)]
    return backend.xp.concat(parts, axis=axis + 1)
