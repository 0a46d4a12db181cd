"""Computing on half types in float32, without a wide copy of the whole operands."""

from vsa.backends import Array, backend_of
from vsa.runtime.blocks import Pipeline, blockwise, unchanged
from vsa.runtime.dispatch import Binary


def in_float32(function: Binary, x: Array, y: Array, dtype: str, sums: bool) -> Array:
    """A function from pairs of vectors to vectors, with its result rounded once to `dtype`."""
    backend = backend_of(x)

    def widened(block: Array) -> Array:
        return backend.astype(block, "float32")

    def rounded(block: Array) -> Array:
        return backend.astype(block, dtype)

    steps = Pipeline(function, widened, unchanged if sums else rounded, sums)
    return rounded(blockwise(steps, x, y))
