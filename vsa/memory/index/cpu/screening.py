"""Exact cosine search that screens items at 8 bits, and scores only those that could win.

Rounding moves a cosine by at most the lengths of the two rounding errors (Cauchy-Schwarz), so an
item whose screened score plus that bound is under the k-th best exact score cannot be among the k.
"""

from math import sqrt

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from vsa.backends import HostArray
from vsa.memory.index.cpu.panels import HAS_BYTE_PRODUCTS, PANEL, QUERIES, byte_products, to_panels
from vsa.memory.index.cpu.ranking import above, offer
from vsa.memory.index.cpu.tiles import search_tiles
from vsa.runtime.cpu.broadcast import row_at
from vsa.runtime.cpu.compiler import In, Out, T, U, helper, kernel
from vsa.runtime.threads import run_ranges

_MAX_DIM = 1 << 16  # Longer sums of byte products could overflow.
_MAX_K = 64
_MIN_ITEMS = 256
# Covers the rounding of the floating-point arithmetic itself.
_SLACK = np.float32(1e-4)
# Candidates wait in a queue of this length, so that the likeliest can be scored first.
_QUEUE = 256
# If more than one item in this many needs an exact score, a matrix product is quicker.
_PATIENCE = 16


@kernel
def _round_rows(
    first: int,
    last: int,
    vectors: In[T],
    factors: In[U],
    dim: int,
    codes: Out[np.int8],
    width: int,
    steps: Out[np.float32],
    errors: Out[np.float32],
) -> None:
    """Each vector, times its factor, as `step * code`; and the length of what that misses."""
    unit = np.empty(dim, np.float32)
    magnitudes = unit.view(np.int32)  # Integers order as the floats do, and their max vectorises.
    largest = np.empty(1, np.int32)
    for row in range(first, last):
        vector, code = row_at(vectors, row, dim), row_at(codes, row, width)
        for i in range(dim):
            unit[i] = vector[i] * factors[row]
        top = np.int32(0)
        for i in range(dim):
            top = max(top, np.int32(magnitudes[i] & 0x7FFFFFFF))
        largest[0] = top
        step = largest.view(np.float32)[0] / np.float32(127)
        missed = np.float32(0)
        if step > 0:
            inverse = np.float32(1) / step
            for i in range(dim):
                rounded = np.rint(unit[i] * inverse)
                code[i] = np.int32(rounded)
                missed += (unit[i] - rounded * step) * (unit[i] - rounded * step)
        steps[row], errors[row] = step, sqrt(missed)


def _rounded(vectors: HostArray, factors: HostArray, rows: int) -> tuple[HostArray, ...]:
    count, dim = vectors.shape
    codes = np.zeros((count, -(-dim // 4) * 4), np.int8)
    steps, errors = np.zeros((2, rows), np.float32)
    arguments = vectors.ravel(), factors, dim, codes.ravel(), codes.shape[1], steps, errors
    round_rows = _round_rows[vectors.dtype, factors.dtype]
    run_ranges(round_rows, count, vectors.nbytes, *arguments)
    return codes, steps, errors


@helper
def _dot(vectors: HostArray, item: int, query: HostArray) -> float:
    vector, total = row_at(vectors, item, query.size), query.dtype.type(0)
    for i in range(query.size):
        total += query.dtype.type(vector[i]) * query[i]
    return total  # type: ignore[no-any-return]


@helper
def _settle(
    bounds: HostArray,
    items: HostArray,
    query: HostArray,
    vectors: HostArray,
    factors: HostArray,
    best: HostArray,
    places: HostArray,
) -> int:
    """Score the queued items that can still win, the k likeliest first. Returns how many."""
    k, scored = best.size, 0
    likeliest, slots = np.full(k, -np.inf, np.float32), np.zeros(k, np.int64)
    for slot in range(bounds.size):
        offer(likeliest, slots, 0, k, bounds[slot], slot)
    for turn in range(-k, bounds.size):
        slot = slots[turn + k] if turn < 0 else turn
        if bounds[slot] > best[k - 1]:
            bounds[slot], item = -np.inf, items[slot]
            offer(best, places, 0, k, _dot(vectors, item, query) * factors[item], item)
            scored += 1
    return scored


@kernel
def _search_tile(
    first: int,
    last: int,
    first_panel: int,
    last_panel: int,
    best: Out[U],
    places: Out[np.int64],
    k: int,
    queries: In[U],
    words: In[np.int32],
    offsets: In[np.int32],
    query_steps: In[np.float32],
    query_errors: In[np.float32],
    vectors: In[T],
    factors: In[U],
    panels: In[np.int32],
    steps: In[np.float32],
    errors: In[np.float32],
    gave_up: Out[np.int64],
) -> None:
    dim, width = queries.size // offsets.size, words.size // offsets.size
    sums, upper = np.empty(QUERIES * PANEL, np.int32), np.empty(PANEL, np.float32)
    bounds = np.empty((last - first, _QUEUE), np.float32)
    items, queued = np.empty((last - first, _QUEUE), np.int64), np.zeros(last - first, np.int64)
    allowance = (last - first) * ((last_panel - first_panel) * PANEL // _PATIENCE + 4 * k + _QUEUE)
    for panel in range(first_panel, last_panel):
        base = panel * PANEL
        for group in range(first, last, QUERIES):
            count = min(QUERIES, last - group)
            byte_products(panels, base * width, words, group * width, width, count, sums)
            for row in range(group, group + count):
                step, error, offset = query_steps[row], query_errors[row], offsets[row]
                if not step > 0:
                    continue
                line, item = np.uintp((row - group) * PANEL), np.uintp(base)
                for i in range(np.uintp(PANEL)):
                    screened = (
                        np.float32(np.int32(sums[line + i] - offset)) * steps[item + i] * step
                    )
                    upper[i] = (
                        screened + errors[item + i] * (np.float32(1) + error) + error + _SLACK
                    )
                hits, own = above(upper, 0, best[row * k + k - 1]), row - first
                size = queued[own]
                while hits:
                    lane = trailing_zeros(hits)
                    bounds[own, size], items[own, size] = upper[lane], base + lane
                    size += base + lane < factors.size
                    hits &= hits - 1
                if size > _QUEUE - PANEL or panel == last_panel - 1:
                    allowance -= _settle(
                        bounds[own, :size],
                        items[own],
                        row_at(queries, row, dim),
                        vectors,
                        factors,
                        row_at(best, row, k),
                        row_at(places, row, k),
                    )
                    size = 0
                queued[own] = size
        if allowance < 0:
            gave_up[0] = 1
            return


def can_screen(count: int, dim: int, k: int) -> bool:
    return HAS_BYTE_PRODUCTS and count >= _MIN_ITEMS and dim <= _MAX_DIM and k <= _MAX_K


class Screen:
    """Contiguous vectors, the reciprocals of their lengths, and their 8-bit copies."""

    def __init__(self, vectors: HostArray, factors: HostArray) -> None:
        codes, steps, errors = _rounded(vectors, factors, -(-len(vectors) // PANEL) * PANEL)
        codes ^= np.int8(-128)  # The instruction wants one side unsigned.
        panels = to_panels(codes.view(np.int32))
        self._codes = vectors.dtype, factors.dtype
        self._panels, self._nbytes = len(panels), panels.nbytes
        self._arguments = vectors.ravel(), factors, panels.ravel(), steps, errors

    def search(self, queries: HostArray, k: int) -> tuple[HostArray, HostArray] | None:
        """The best for each unit vector, or `None` if the items are too alike to screen."""
        codes, steps, errors = _rounded(queries, np.ones(len(queries), queries.dtype), len(queries))
        offsets = 128 * codes.sum(axis=-1, dtype=np.int32)
        gave_up = np.zeros(1, np.int64)
        own = queries.ravel(), codes.view(np.int32).ravel(), offsets, steps, errors
        tiling = codes, self._panels, self._nbytes, k, queries.dtype
        best, places = search_tiles(
            _search_tile[self._codes], *tiling, *own, *self._arguments, gave_up
        )
        if not steps.all():  # A zero query ties with every item.
            best[steps == 0], places[steps == 0] = 0, np.arange(k)
        return None if gave_up[0] else (best, places)
