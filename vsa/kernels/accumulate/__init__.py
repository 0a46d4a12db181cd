"""Gather, multiply and accumulate."""

from vsa.arrays import total
from vsa.backends import Array, backend_of
from vsa.runtime.blocks import Pipeline, blockwise, from_host_views
from vsa.runtime.dispatch import cpu_kernels
from vsa.runtime.rows import Rows, stored

_TUNED_TYPES = "fdFDb"
# Larger strided operands are copied block by block.
_LARGEST_COPY_BYTES = 4 << 20


def multiply_accumulate(x: Array | Rows, y: Array | Rows) -> Array:
    """`sum(x * y, axis=-2)` without the product in memory: (..., n, d) to (..., d)."""
    result = from_host_views(_tuned, x, y)
    return blockwise(_BY_BLOCKS, x, y) if result is None else result


def _tuned(x: Array | Rows, y: Array | Rows) -> Array | None:
    a, b = stored(x), stored(y)
    if a.dtype.char not in _TUNED_TYPES or a.dtype != b.dtype:
        return None
    if any(v.nbytes > _LARGEST_COPY_BYTES and not v.flags.c_contiguous for v in (a, b)):
        return None
    cpu = cpu_kernels("kernels.accumulate.cpu")
    return None if cpu is None else cpu.multiply_accumulate(x, y)


def _one_block(x: Array, y: Array) -> Array:
    result = from_host_views(_tuned, x, y)
    if result is not None:
        return result
    backend = backend_of(x)
    if backend.dtype_name(x) == "int8":
        x, y = backend.astype(x, "int32"), backend.astype(y, "int32")
        return backend.xp.sum(x * y, axis=-2, dtype=x.dtype)
    return total(x * y, -2)


_BY_BLOCKS = Pipeline(_one_block, sums=True)
