"""Sums of products, with neither the products nor gathered rows in memory."""

from math import prod

import triton
import triton.language as tl

from vsa.arrays import broadcast_shape, ceil_div
from vsa.backends import Array, backend_of
from vsa.runtime.cuda.launching import Launch, planned, walk
from vsa.runtime.rows import Rows

_SUMS = {"float32": "float32", "int8": "int32"}
_TERMS, _WIDTH, _WARPS = 8, 256, 2
# A sum of more terms is cut into parts, until there are about so many programs.
_PART_TERMS, _ENOUGH_PROGRAMS = 256, 2048


def sum_of_products(x: Array | Rows, y: Array | Rows) -> Array | None:
    x, y = (y, x) if isinstance(y, Rows) else (x, y)
    if isinstance(y, Rows):
        return None
    sums = _sums(y, *x.arrays) if isinstance(x, Rows) else _sums(y, x)
    if sums is None or sums.ndim < max(len(x.shape), y.ndim):
        return sums
    return backend_of(sums).xp.sum(sums, axis=-2, dtype=sums.dtype)


@planned
def _sums(y: Array, x: Array, indices: Array = None) -> Launch | None:
    """The sums, or their parts along axis -2."""
    shapes = tuple(y.shape), tuple(x.shape) if indices is None else (*indices.shape, x.shape[-1])
    *rows, terms, n = broadcast_shape(*shapes)
    batch, dtype = tuple(rows), _SUMS.get(backend_of(x).dtype_name(x))
    walks = tuple(walk(shape[:-2], batch) for shape in shapes)
    if dtype is None or None in walks or x.shape[-1] != y.shape[-1]:
        return None
    programs = prod(batch) * ceil_div(n, _WIDTH)
    parts = min(ceil_div(terms, _PART_TERMS), ceil_div(_ENOUGH_PROGRAMS, programs))
    result = (*batch, n) if parts == 1 else (*batch, parts, n), dtype
    arguments = walks, (shapes[0][-2], shapes[1][-2]), terms, parts, x.shape[0], n, _TERMS, _WIDTH
    return Launch(_add_up, programs * parts, _WARPS, [result], arguments)


@triton.jit
def _add_up(
    operands: tl.tuple,
    results: tl.tuple,
    walks: tl.tuple,
    extents: tl.tuple,
    terms: tl.tensor,
    parts: tl.tensor,
    table_rows: tl.tensor,
    N: tl.constexpr,
    TERMS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    # Programs that run together take the same columns, so that what they share stays in cache.
    count = tl.num_programs(0) // tl.cdiv(N, WIDTH)
    row, columns = tl.program_id(0) % count, tl.program_id(0) // count * WIDTH + tl.arange(0, WIDTH)
    sums = tl.zeros([TERMS, WIDTH], results[0].dtype.element_ty)
    for first in range(row % parts * TERMS, terms, parts * TERMS):
        own = first + tl.arange(0, TERMS)[:, None]
        is_inside = (own < terms) & (columns < N)
        y_rows = _term_rows(row // parts, own, walks[0], extents[0])
        x_rows = _term_rows(row // parts, own, walks[1], extents[1])
        y = tl.load(operands[0] + y_rows * N + columns, is_inside, 0)
        if len(operands) == 3:
            x_rows = tl.load(operands[2] + x_rows, own < terms, -1).to(tl.int64)
            is_inside &= (x_rows >= 0) & (x_rows < table_rows)
        x = tl.load(operands[1] + x_rows * N + columns, is_inside, 0)
        sums += x.to(sums.dtype) * y.to(sums.dtype)
    tl.store(results[0] + row.to(tl.int64) * N + columns, tl.sum(sums, 0), columns < N)


@triton.jit
def _term_rows(row: tl.tensor, terms: tl.tensor, walk: tl.tuple, extent: tl.tensor) -> tl.tensor:
    return (row // walk[0] % walk[1]).to(tl.int64) * extent + tl.minimum(terms, extent - 1)
