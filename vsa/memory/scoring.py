"""Scoring a table's items against queries: to rank them, or for soft cleanup."""

from functools import partial
from math import prod

import numpy as np

from vsa.arrays import beside, block_elements, clip, nonzero_or_one
from vsa.backends import Array, HostArray, backend_of, namespace
from vsa.backends.base import precision_of
from vsa.kernels.similarity import rescale
from vsa.memory.index.ranking import Ranking, positions_among, top_k_by_blocks
from vsa.memory.index.table import Table
from vsa.model import Model
from vsa.runtime.primitive import primitive
from vsa.runtime.rows import gathered

# Elements of pairs, or scores, that are held at once.
_BLOCK_ELEMENTS = 1 << 22
# Weights under e^-40 of the largest change nothing, and subnormal ones are slow to multiply.
_RANGE = 40.0


@primitive("(s,n),(n)->(k),(k)", in_numpy=True)
def search(
    table: Table,
    queries: Array,
    *,
    k: int,
    least: float,
    among: HostArray | None,
    own: Model | None,
) -> tuple[Array, Array]:
    """The positions and the scores of the matches."""
    (*batch, width), count = queries.shape, prod(queries.shape[:-1])
    if not k * count:
        nothing = np.empty((*batch, k), np.int64)
        return beside(nothing, queries), beside(nothing, queries, precision_of(table.working))
    xp = namespace(queries)
    best = table.best if own is None else partial(_best_by, own, table)
    scores, places = best(xp.reshape(queries, (count, width)), k, among)
    places = xp.where(scores >= least, places, -1)
    return xp.reshape(places, (*batch, k)), xp.reshape(scores, (*batch, k))


def _best_by(
    model: Model, table: Table, queries: Array, k: int, among: HostArray | None
) -> Ranking:
    """`table.best` by the model's own similarity."""
    backend, positions = backend_of(queries), np.arange(table.size) if among is None else among
    if backend_of(table.stored).lazy:
        model.require("a sharded search", "cosine")
    xp, is_finite = backend.xp, backend.xp.all(backend.xp.isfinite(queries), axis=-1)[:, None]

    def score(queries: Array, start: int, stop: int) -> Array:
        items = backend.astype(gathered(table.rows(positions[start:stop])), table.working)
        parts = _in_blocks(queries, prod(items.shape))
        return xp.concat([model.similarity(part[:, None, :], items) for part in parts])

    scores, places = top_k_by_blocks(score, xp.where(is_finite, queries, 0.0), len(positions), k)
    return xp.where(is_finite, scores, xp.nan), positions_among(among, places)


@primitive("(s,_),(n)->(n)", in_numpy=True)
def soft_cleanup(table: Table, queries: Array, *, scale: float, steps: int) -> Array:
    """The items' mean under the softmax of their scaled cosines with each query."""
    xp, items = namespace(queries), table.linear()
    factors = scale / nonzero_or_one(items.lengths)

    def cleaned(x: Array) -> Array:
        for _ in range(steps):
            logits = items.dots(rescale(x, 1.0)) * factors
            top = backend_of(x).without_gradient(xp.max(logits, axis=-1, keepdims=True))
            weights = xp.exp(clip(logits - top, -_RANGE, None))
            x = items.mix(weights) / xp.sum(weights, axis=-1, keepdims=True)
        return x

    rows = xp.reshape(queries, (prod(queries.shape[:-1]), queries.shape[-1]))
    parts = [cleaned(part) for part in _in_blocks(rows, table.size // 4)]
    return xp.reshape(xp.concat(parts), queries.shape)


def _in_blocks(rows: Array, cost: int) -> list[Array]:
    """At least one block of rows, each of which needs `cost` elements."""
    count, step = rows.shape[0], max(1, block_elements(_BLOCK_ELEMENTS, rows) // max(cost, 1))
    return [rows[i : min(i + step, count), :] for i in range(0, max(count, 1), step)]
