"""Running any function of two batches in cache-sized blocks, on several threads."""

from collections.abc import Callable
from itertools import product
from math import prod
from typing import NamedTuple

from vsa.arrays import Binary, broadcast_shape
from vsa.backends import Array, Backend, backend_of
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.primitive import primitive
from vsa.runtime.rows import Rows, gathered, stored
from vsa.runtime.threads import run_tasks

Block = tuple[slice, ...]

# A few temporaries of this many elements fit in L2, and malloc keeps their pages between blocks.
_BLOCK_ELEMENTS = 1 << 17
# Libraries with threads of their own need larger blocks to hide each call.
# On a GPU, blocks only bound memory.
_LARGE_BLOCK_ELEMENTS = 1 << 19
_DEVICE_BLOCK_ELEMENTS = 1 << 26
# The largest operand that is prepared once, ahead of the blocks that share it.
_SHARED_ELEMENTS = 1 << 22
# A few long sums are cut into this many parts. It is fixed, so that rounding is repeatable.
_PARTS = 8


def unchanged(x: Array) -> Array:
    return x


class Pipeline(NamedTuple):
    """The function `finish(combine(prepare(x), prepare(y)))` of vectors, in its three steps.

    If it `sums`, `combine` adds over axis -2 and `finish` is linear.
    """

    combine: Binary
    prepare: Callable[[Array], Array] = unchanged
    finish: Callable[[Array], Array] = unchanged
    sums: bool = False


def blockwise(pipeline: Pipeline, x: Array | Rows, y: Array | Rows) -> Array:
    """Apply a pipeline with temporaries of a fixed size. Traced arrays take it whole."""
    backend = backend_of(stored(x))
    if backend.mutable and backend.is_plain(stored(x)) and backend.is_plain(stored(y)):
        x_shape, y_shape = x.shape, y.shape
        shape = x_shape if x_shape == y_shape else broadcast_shape(x_shape, y_shape)
        if prod(shape) > _BLOCK_ELEMENTS:
            return _in_blocks(backend, pipeline, x, y, tuple(shape))
    return backend.run(_whole, x, y, pipeline=pipeline)


@primitive("(n),(n)->(n)", in_numpy=True)
def blockwise_in_numpy(x: Array | Rows, y: Array | Rows, *, pipeline: Pipeline) -> Array:
    """`blockwise` for steps that are tuned kernels, which are then run on our own threads."""
    return blockwise(pipeline, x, y)


def _whole(x: Array | Rows, y: Array | Rows, *, pipeline: Pipeline) -> Array:
    prepare = pipeline.prepare
    return pipeline.finish(pipeline.combine(prepare(gathered(x)), prepare(gathered(y))))


class _Operand:
    """One side of a pipeline, served block by block, already prepared."""

    def __init__(self, x: Array | Rows, prepare: Callable[[Array], Array], work: int) -> None:
        size = prod(stored(x).shape)
        if size <= _SHARED_ELEMENTS and 2 * size <= work:
            x = Rows(prepare(x.table), x.indices) if isinstance(x, Rows) else prepare(x)
            prepare = unchanged
        self.x, self.prepare, self.batch = x, prepare, tuple(x.shape[:-1])

    def __getitem__(self, block: Block) -> Array:
        x, own = self.x, block[len(block) - len(self.batch) :]
        where = tuple(slice(None) if n == 1 else s for n, s in zip(self.batch, own, strict=True))
        part = Rows(x.table, x.indices[where]) if isinstance(x, Rows) else x[*where, ...]
        return self.prepare(gathered(part))


def _split(batch: tuple[int, ...], most: int) -> list[Block]:
    """Blocks of at most `most` rows that cover a batch."""
    cuts = []
    for extent in reversed(batch):
        step = max(1, min(extent, most))
        cuts.append([slice(i, min(i + step, extent)) for i in range(0, extent, step)])
        most //= extent
    return list(product(*reversed(cuts)))


def _in_blocks(
    backend: Backend, pipeline: Pipeline, x: Array | Rows, y: Array | Rows, shape: tuple[int, ...]
) -> Array:
    like = stored(x)
    elements = _BLOCK_ELEMENTS
    if backend.threaded:
        elements = _LARGE_BLOCK_ELEMENTS if backend.on_cpu(like) else _DEVICE_BLOCK_ELEMENTS
    work, rows = prod(shape), max(1, elements // shape[-1])
    if work <= elements:
        return _whole(x, y, pipeline=pipeline)
    xs, ys = _Operand(x, pipeline.prepare, work), _Operand(y, pipeline.prepare, work)

    batch = shape[:-2] if pipeline.sums else shape[:-1]
    terms = _split(shape[-2:-1], rows) if pipeline.sums else [()]
    blocks = _split(batch, rows // shape[-2] if pipeline.sums else rows)
    parts = min(len(terms), _PARTS) if len(blocks) < _PARTS else 1

    def compute(task: int) -> Array:
        block = blocks[task // parts]
        pieces = (block + term for term in terms[task % parts :: parts])
        results = (pipeline.combine(xs[piece], ys[piece]) for piece in pieces)
        return pipeline.finish(sum(results, next(results)))

    # Only a first result tells the dtype, which a pipeline may widen.
    corner = (slice(0, 1),) * (len(shape) - 1)
    dtype = pipeline.finish(pipeline.combine(xs[corner], ys[corner])).dtype
    out_shape = (parts, *batch, shape[-1])
    out: Array
    if backend.is_host:
        out = aligned_empty(out_shape, dtype)
    else:
        out = backend.xp.empty(out_shape, dtype=dtype, device=backend.device_of(like))

    def store(task: int) -> None:
        out[task % parts, *blocks[task // parts], ...] = compute(task)

    if backend.threaded:
        for task in range(len(blocks) * parts):
            store(task)
    else:
        run_tasks(store, len(blocks) * parts)
    return out[0, ...] if parts == 1 else backend.xp.sum(out, axis=0, dtype=dtype)
