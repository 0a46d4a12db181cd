"""Products of blocks that fit in a register or two, as sums of products of their shuffles."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numba.core import cgutils, types

from vsa.backends import HostArray
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.compiler import In, Out, T, intrinsic, kernel
from vsa.runtime.cpu.layout import has_rows, pair_up, row_at, starts
from vsa.runtime.cpu.simd import Value, Vectors, data_pointers, for_each_count
from vsa.runtime.rows import Rows
from vsa.runtime.threads import run_ranges

# A block's shape, and whether the product is the adjoint. Rows are real, and matrices complex.
_FORMS = tuple(product([(4,), (8,), (16,), (2, 2), (3, 3), (4, 4)], [False, True]))

#: For each lane of a result: a lane of x, a lane of y, and the sign of their product.
_Term = list[tuple[int, int, int]]


def _terms(shape: tuple[int, ...], adjoint: bool) -> Iterator[_Term]:
    n = shape[0]
    if len(shape) == 1:
        for j in range(n):
            yield [(j, (j - i if adjoint else i - j) % n, 1) for i in range(n)]
        return
    for j, x_part in product(range(n), (0, 1)):
        term = []
        for row, column, part in product(range(n), range(n), (0, 1)):
            y_part, y_at = part ^ x_part, column * n + j if adjoint else j * n + column
            sign = -1 if y_part and x_part != adjoint else 1
            term.append((2 * (row * n + j) + x_part, 2 * y_at + y_part, sign))
        yield term


@intrinsic
def _add_products(typing: Any, x: Any, y: Any, out: Any, dim: Any, form: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> None:
        xs, ys, sums = data_pointers(context, builder, signature, args)
        dim, form = args[3:]

        def emit(number: int) -> None:
            terms = [list(zip(*term, strict=True)) for term in _terms(*_FORMS[number])]
            vectors = Vectors(context, builder, out.dtype, len(terms[0][0]))
            blocks = dim.type(0), dim, dim.type(vectors.lanes)
            with cgutils.for_range_slice(builder, *blocks) as (at, _):
                a, b, result = (vectors.load(data, at) for data in (xs, ys, sums))
                for x_lanes, y_lanes, signs in terms:
                    left, right = vectors.shuffle(a, [*x_lanes]), vectors.shuffle(b, [*y_lanes])
                    right = builder.fmul(right, vectors.constant([*signs]))
                    result = vectors.multiply_add(left, right, result)
                vectors.store(result, sums, at)

        for_each_count(builder, form, range(len(_FORMS)), emit)

    return types.void(x, y, out, types.intp, types.intp), generate


@kernel
def _multiply_rows(
    first: int,
    last: int,
    x: In[T],
    y: In[T],
    plan: In[np.int64],
    out: Out[T],
    count: int,
    dim: int,
    form: int,
) -> None:
    for row in range(first, last):
        result = row_at(out, row, dim)
        for i in range(dim):
            result[i] = 0
        for pair in range(count):
            x_at, y_at = starts(plan, row * count + pair)
            _add_products(x[x_at:], y[y_at:], result, dim, form)


def multiply(
    x: HostArray | Rows,
    y: HostArray | Rows,
    shape: tuple[int, ...],
    adjoint: bool,
    sums: bool = False,
) -> HostArray | None:
    """Declines all but the commonest shapes of block."""
    dim, dtype, real = x.shape[-1], x.dtype, np.finfo(x.dtype).dtype
    if (shape, adjoint) not in _FORMS or (dtype == real) != (len(shape) == 1) or dim % prod(shape):
        return None
    if isinstance(x, Rows) or isinstance(y, Rows):
        return None
    parts = [(v if has_rows(v) else np.ascontiguousarray(v)).view(real) for v in (x, y)]
    batch, *operands = pair_up(*parts)
    batch, count = (batch[:-1], batch[-1]) if sums else (batch, 1)
    out = aligned_empty((*batch, dim), dtype)
    sizes = count, parts[0].shape[-1], _FORMS.index((shape, adjoint))
    arguments = *operands, out.ravel().view(real), *sizes
    run_ranges(_multiply_rows[real], prod(batch), 4 * count * out.nbytes, *arguments)
    return out


multiply_and_sum = partial(multiply, sums=True)
