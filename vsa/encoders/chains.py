"""Bundles of chains of bound symbols, which n-grams, sets, mappings and graphs all are."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from math import prod
from operator import mul

import numpy as np

from vsa.arrays import beside
from vsa.backends import Array, HostArray, backend_of, to_numpy
from vsa.backends.base import HALF
from vsa.elementwise import ElementwiseModel
from vsa.encoders.base import from_domain, to_domain
from vsa.kernels.sparse_sums import Terms, by_blocks, sum_products
from vsa.runtime.primitive import primitive
from vsa.runtime.rows import Rows, gathered
from vsa.space import Space

#: The vectors of symbols, given their distinct numbers in ascending order.
Source = Callable[[HostArray], Array | Rows]

# About so many elements of symbols' vectors are held for a block of chains.
_BLOCK_ELEMENTS = 1 << 24
# All the symbols are held at once if they fill no more blocks than this, and so are made only once.
_BLOCKS_AT_ONCE = 8
# In shorter bundles, too few chains repeat to pay for counting them.
_COUNTED_SIZE = 512


def bundle_chains(
    space: Space, chains: Terms, sources: Sequence[Source], shifts: Sequence[int]
) -> Array:
    """Σ bind_all(permute(symbol, shift) for each place of a chain), for each bundle: (bundles, d).

    The chains hold symbols' numbers, and each place has a source and a shift.
    """

    def bundles(block: Terms) -> Array:
        tables, columns, fetched = [], [], {}
        for column, source, shift in zip(block.rows.T, sources, shifts, strict=True):
            if source not in fetched:
                symbols = np.unique(block.rows[:, [other is source for other in sources]])
                fetched[source] = symbols, source(symbols)
            symbols, vectors = fetched[source]
            numbers = np.searchsorted(symbols, column)
            if isinstance(vectors, Rows) and not shift and _is_ready(space, vectors):
                tables.append(vectors.table)
                columns.append(to_numpy(vectors.indices)[numbers])
            else:
                tables.append(placed(vectors, space=space, shift=shift))
                columns.append(numbers)
        return _sums(space, tables, block._replace(rows=np.stack(columns, axis=1)))

    if not _adds(space):
        return from_domain(space, bundles(chains))
    chains, places = _counted(chains), len(shifts)
    step = _BLOCK_ELEMENTS // (places * space.dim)
    if len(chains.rows) > step and len(np.unique(chains.rows)) <= _BLOCKS_AT_ONCE * step:
        step = len(chains.rows)
    return from_domain(space, by_blocks(bundles, chains, max(1, step)))


def bundle_placed(space: Space, chains: Terms, tables: Sequence[Array]) -> Array:
    """`bundle_chains`, with a table for each place in which every symbol is `placed` already."""
    chains = _counted(chains) if _adds(space) else chains
    sums, operands = _sums(space, tables, chains), space.operands
    if (backend := backend_of(sums)) is not operands.backend:
        sums = operands.from_host(sums, backend.dtype_name(sums))
    return from_domain(space, sums)


@primitive("(n)->(_)", in_numpy=True)
def placed(vectors: Array | Rows, *, space: Space, shift: int) -> Array:
    """The vectors permuted, and ready to be multiplied."""
    x = gathered(vectors)
    return to_domain(space, space.permute(x, shift) if shift else x)


def _is_ready(space: Space, rows: Rows) -> bool:
    """Whether the rows can be read in their table, which `to_domain` would leave as it is."""
    backend, model = backend_of(rows.table), space.model
    if isinstance(model, ElementwiseModel) and model.transforms:
        return False
    return backend.dtype_name(rows.table) not in HALF and backend.is_known(rows.indices)


def _adds(space: Space) -> bool:
    """Whether a bundle may be made in pieces, and a factor taken out of it."""
    return space.model.obeys("linear", "additive")


def _sums(space: Space, tables: Sequence[Array], chains: Terms) -> Array:
    model = space.model
    if _adds(space):
        bind = mul if isinstance(model, ElementwiseModel) else model.bind
        return sum_products(tables, chains, bind)

    def bundle(rows: HostArray) -> Array:
        places = (Rows(x, beside(np.array(i), x)) for x, i in zip(tables, rows.T, strict=True))
        terms = reduce(space.bind, (from_domain(space, gathered(x)) for x in places))
        return to_domain(space, space.bundle(terms))

    bundles = [bundle(chains.rows[start:stop]) for start, stop in pairwise(chains.offsets)]
    return backend_of(tables[0]).xp.stack(bundles) if bundles else tables[0][:0, :]


def _counted(chains: Terms) -> Terms:
    """Each bundle's distinct chains, weighted by how often they occur, if that saves work."""
    (size, places), count = chains.rows.shape, len(chains.offsets) - 1
    if size <= _COUNTED_SIZE * count:
        return chains
    shape = count, *[max(2, int(chains.rows.max()) + 1)] * places
    if prod(shape) >= 1 << 62:  # So many chains are possible that few repeat.
        return chains
    codes = np.ravel_multi_index((chains.owners(), *chains.rows.T), shape)
    codes, weights = np.unique(codes, return_counts=True)
    owners, *columns = np.unravel_index(codes, shape)
    return Terms(np.stack(columns, axis=1), weights, np.searchsorted(owners, np.arange(count + 1)))
