"""Exact cosine search, which gives one ranking whatever k is, and whatever else is in the batch.

A quick pass, by screening or by a matrix product, only picks the candidates. Their scores all
come from `exact_cosine`.
"""

from math import sqrt

import numpy as np

from vsa.arrays import SAFE_LENGTH
from vsa.backends import HostArray
from vsa.kernels.matrices import matmul
from vsa.locks import ForkSafeLock
from vsa.memory.index.cpu.queries import as_real, lengths_of, scaled_queries
from vsa.memory.index.cpu.ranking import exact_cosine
from vsa.memory.index.cpu.screening import Screen, can_screen
from vsa.memory.index.dense import DenseTable
from vsa.memory.index.ranking import Ranking, positions_among, top_k, top_k_by_blocks
from vsa.runtime.buffers import with_room
from vsa.runtime.cpu.compiler import In, Out, T, kernel
from vsa.runtime.cpu.layout import row_at
from vsa.runtime.threads import run_ranges

_SCREENED = frozenset(map(np.dtype, ["float32", "float64", "int8", "int32"]))
# A subset is screened if it has one item in this many, and otherwise gathered block by block.
_SPARSEST = 32
# Up to this many products, scoring every item exactly is quicker than picking candidates.
_FEW_PRODUCTS = 1 << 17
_BLOCK_ELEMENTS = 1 << 20

_lock = ForkSafeLock()


@kernel
def _rescore_rows(
    first: int,
    last: int,
    scores: Out[T],
    bars: In[T],
    queries: In[T],
    query_lengths: In[np.float64],
    items: In[T],
    lengths: In[np.float64],
) -> None:
    """Make the scores that reach their row's bar exact, and the others −∞."""
    dim = queries.size // bars.size
    for row in range(first, last):
        line, query, bar = row_at(scores, row, lengths.size), row_at(queries, row, dim), bars[row]
        for item in range(lengths.size):
            if line[item] < bar:
                line[item] = -np.inf
            else:
                vector = row_at(items, item, dim)
                line[item] = exact_cosine(query, query_lengths[row], vector, lengths[item])


def _lengths(table: DenseTable) -> HostArray:
    """The items' lengths, of which only those added since the last search are measured."""
    size, lengths = table.indexes.get("lengths") or (0, np.empty(0))
    if size < table.size:
        lengths, step = with_room(lengths, size, table.size), _BLOCK_ELEMENTS // table.shape[1] + 1
        for start in range(size, table.size, step):
            block = as_real(table.stored[start : start + step].astype(table.working, copy=False))
            lengths[start : start + len(block)] = lengths_of(block)
        table.indexes["lengths"] = table.size, lengths
    return np.asarray(lengths[: table.size])


def nearest(
    table: DenseTable, queries: HostArray, k: int, among: HostArray | None
) -> Ranking | None:
    if table.dtype.kind == "V":  # NumPy cannot widen bfloat16.
        return None
    queries, query_lengths = scaled_queries(queries)
    queries, items = as_real(queries), as_real(table.stored)
    size, dim = table.size if among is None else len(among), items.shape[1]
    screens = (
        items.dtype in _SCREENED and can_screen(size, dim, k) and size * _SPARSEST >= table.size
    )
    with _lock:
        lengths = _lengths(table)
        if screens:
            screen = table.indexes.get("screen") or Screen.empty(dim)
            screen = table.indexes["screen"] = screen.covering(items, lengths, len(queries))
    if screens and (ranking := screen.search(queries, query_lengths, items, lengths, k, among)):
        return ranking

    def score(queries: HostArray, start: int, stop: int) -> HostArray:
        block = as_real(table.block(start, stop, among).astype(table.working, copy=False))
        return _candidates(
            queries, block, lengths[start:stop] if among is None else lengths[among[start:stop]], k
        )

    scores, places = top_k_by_blocks(score, queries, size, k)
    scores[np.isnan(query_lengths)] = np.nan
    return scores, positions_among(among, places)


def _candidates(queries: HostArray, items: HostArray, lengths: HostArray, k: int) -> HostArray:
    """The exact cosines of the items that may be among the k best, and −∞ for the rest."""
    (count, dim), real, query_lengths = queries.shape, queries.dtype, lengths_of(queries)
    is_zero = query_lengths == 0
    query_lengths[is_zero] = 1
    divisors = lengths + (lengths == 0)
    is_safe = divisors.min() > SAFE_LENGTH and divisors.max() < 1 / SAFE_LENGTH
    if not is_safe or k >= len(items) or count * items.size <= _FEW_PRODUCTS:
        scores, bars = np.zeros((count, len(items)), real), np.zeros(count, real)
    else:
        scores = matmul(queries, items.T)
        scores *= (1 / divisors).astype(real)
        rounding = (16 * sqrt(dim) + 32) * np.finfo(real).eps * query_lengths
        bars = (top_k(scores, k=k)[0][:, -1] - rounding).astype(real)
        if is_zero.any():  # A zero query ties with every item, of which the first k win.
            scores[is_zero, k:] = -np.inf
    arguments = scores.ravel(), bars, queries.ravel(), query_lengths, items.ravel(), lengths
    run_ranges(_rescore_rows[real], count, scores.nbytes + k * queries.nbytes, *arguments)
    return scores
