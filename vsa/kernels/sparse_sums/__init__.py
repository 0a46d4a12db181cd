"""Sums of uneven length over products of tables' rows."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import mul
from typing import NamedTuple, Self

import numpy as np

from vsa.arrays import Binary, beside
from vsa.backends import Array, HostArray, backend_of
from vsa.runtime.primitive import primitive

_TUNED = ("float32", "float64", "complex64", "complex128", "int8")
_NARROW = ("int8", "int16")
# Without the tuned kernel, this many elements of products are held at once, and this many terms.
_BLOCK_ELEMENTS = 1 << 23
_BLOCK_TERMS = 1024


class Terms(NamedTuple):
    """The terms of several sums, in order.

    A term is the product of a row of each table, times its whole-number weight. Sum i holds the
    terms from `offsets[i]` to `offsets[i + 1]`.
    """

    #: Shape (terms, tables).
    rows: HostArray
    weights: HostArray
    offsets: HostArray

    @classmethod
    def of(cls, rows: HostArray, sizes: HostArray) -> Self:
        """Terms of weight 1, of which each sum takes the next `size`."""
        return cls(rows, np.ones(len(rows), np.int32), np.append(0, np.cumsum(sizes)))

    def owners(self) -> HostArray:
        """The sum that each term belongs to."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


def sum_products(tables: Sequence[Array], terms: Terms, multiply: Binary = mul) -> Array:
    """Each sum of `terms`, with the products formed left to right: (sums, d). Integers widen.

    The tables are of one dtype, and `multiply` is linear in its first operand.
    """
    return _sum_products(*tables, terms=terms, multiply=multiply if len(tables) > 1 else mul)


def by_blocks(sums: Callable[[Terms], Array], terms: Terms, step: int) -> Array:
    """`sums(terms)`, from calls with at most `step` terms each."""
    count, offsets = len(terms.weights), terms.offsets
    if count <= step:
        return sums(terms)
    parts, unfinished, first = [], 0, 0
    for start in range(0, count, step):
        stop = min(start + step, count)
        # A block ends with the sum that the next one continues.
        last = min(int(np.searchsorted(offsets, stop, "right")), len(offsets) - 1) - 1
        own = offsets[first : last + 2].clip(start, stop) - start
        block = sums(Terms(terms.rows[start:stop], terms.weights[start:stop], own))
        unfinished = unfinished + block[:1, :]
        if last > first:
            parts += [unfinished, block[1:-1, :]]
            unfinished, first = block[-1:, :], last
    return backend_of(block).xp.concat([*parts, unfinished])


@primitive("(_,n)*->(m,n)", cpu="sum_products", dtypes=_TUNED, in_numpy=True)
def _sum_products(*tables: Array, terms: Terms, multiply: Binary) -> Array:
    step = max(1, min(_BLOCK_TERMS, _BLOCK_ELEMENTS // tables[0].shape[-1]))
    sums = partial(_portable, tables) if multiply is mul else partial(_factored, tables, multiply)
    return by_blocks(sums, terms, step)


def _portable(tables: Sequence[Array], terms: Terms) -> Array:
    """The standard has no scatter-add, so a matrix of the weights does the adding."""
    products, (_, weights, offsets) = _products(tables, terms.rows, mul), terms
    backend, places = backend_of(products), np.arange(len(weights))
    members = (offsets[:-1, None] <= places) & (places < offsets[1:, None])
    matrix = beside(members * weights, products, backend.dtype_name(products))
    return backend.matmul(matrix, products)


def _factored(tables: Sequence[Array], multiply: Binary, terms: Terms) -> Array:
    """A costly product is formed once for each distinct head, and each last factor of a sum."""
    (rows, weights, offsets), size = terms, tables[-1].shape[0]
    heads, head_of = np.unique(rows[:, :-1], axis=0, return_inverse=True)
    groups = terms.owners() * size + rows[:, -1]
    order = np.argsort(groups, kind="stable")
    groups, starts = np.unique(groups[order], return_index=True)
    owners, tails = np.divmod(groups, size)
    grouped = Terms(head_of[order, None], weights[order], np.append(starts, len(order)))
    sums = sum_products([_products(tables[:-1], heads, multiply)], grouped)
    products = multiply(sums, _take(tables[-1], tails))
    sizes = np.bincount(owners, minlength=len(offsets) - 1)
    return sum_products([products], Terms.of(np.arange(len(tails))[:, None], sizes))


def _products(tables: Sequence[Array], rows: HostArray, multiply: Binary) -> Array:
    return reduce(multiply, map(_take, tables, rows.T))


def _take(table: Array, rows: HostArray) -> Array:
    backend = backend_of(table)
    taken = backend.take(table, beside(np.array(rows), table), 0)
    return backend.astype(taken, "int32") if backend.dtype_name(table) in _NARROW else taken
