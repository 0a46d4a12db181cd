"""Sums of uneven length over products of tables' rows."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import mul
from typing import NamedTuple, Self

import numpy as np

from vsa.arrays import Binary, beside, block_elements, ceil_div, padded
from vsa.backends import Array, HostArray, backend_of
from vsa.runtime.primitive import primitive

_TUNED = ("float32", "float64", "complex64", "complex128", "int8")
_NARROW = ("int8", "int16")
# Without the tuned kernel, this many elements of products are held at once.
_BLOCK_ELEMENTS = 1 << 21
# A sum of the mean length is cut into this many runs, which bounds what filling them up wastes.
_RUNS = 4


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
    step = max(2, block_elements(_BLOCK_ELEMENTS, tables[0]) // tables[0].shape[-1])
    if multiply is mul:
        return _in_runs(tables, terms, step)
    return by_blocks(partial(_factored, tables, multiply), terms, step)


def _in_runs(tables: Sequence[Array], terms: Terms, step: int) -> Array:
    """The standard has no scatter-add. So add up runs of one length, and then each sum's runs."""
    backend, (rows, weights, offsets) = backend_of(tables[0]), terms
    xp, sizes, dim = backend.xp, np.diff(offsets), tables[0].shape[-1]
    if not len(weights):
        return padded(_take(tables[0], np.empty(0, np.int64)), len(sizes), 0)
    mean, longest = ceil_div(len(weights), len(sizes)), int(sizes.max())
    is_even = longest * len(sizes) <= max(len(weights) * (1 + 1 / _RUNS), step)
    length = min(step, longest if is_even else max(2, mean // _RUNS))
    runs = np.maximum(1, (sizes + length - 1) // length)
    owners, firsts = np.repeat(np.arange(len(sizes)), runs), np.cumsum(runs) - runs
    starts = offsets[owners] + (np.arange(len(owners)) - firsts[owners]) * length
    places, ends = starts[:, None] + np.arange(length), offsets[owners + 1, None]
    # A short run repeats its last term with no weight. Everything goes to the device at once.
    kept = np.minimum(places, ends - 1).ravel()
    plan = beside(np.vstack([rows[kept].T, weights[kept] * (places < ends).ravel()]), tables[0])

    parts, step = [], step - step % length
    for start in range(0, len(kept), step):
        *columns, factors = xp.unstack(plan[:, start : min(start + step, len(kept))])
        products = reduce(mul, map(_gather, tables, columns))
        products = products * xp.astype(factors, products.dtype)[:, None]
        parts.append(xp.sum(xp.reshape(products, (-1, length, dim)), axis=1, dtype=products.dtype))
    sums = xp.concat(parts) if len(parts) > 1 else parts[0]
    if len(owners) == len(sizes):
        return sums
    return _sum_products(sums, terms=Terms.of(np.arange(len(owners))[:, None], runs), multiply=mul)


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
    return _gather(table, beside(np.array(rows), table))


def _gather(table: Array, rows: Array) -> Array:
    backend = backend_of(table)
    taken = backend.take(table, rows, 0)
    return backend.astype(taken, "int32") if backend.dtype_name(table) in _NARROW else taken
