"""Exact cosine search that screens items at 8 bits, and scores only those that could win.

Rounding moves a cosine by at most the lengths of the two rounding errors (Cauchy-Schwarz), so an
item whose screened score plus that bound is under the k-th best exact score cannot be among the k.
"""

from math import sqrt
from typing import NamedTuple, Self

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from vsa.arrays import ceil_div
from vsa.backends import HostArray
from vsa.memory.index.cpu.panels import (
    BYTE_PRODUCTS,
    CODE_OFFSET,
    LARGEST_CODE,
    QUERIES,
    appended,
    byte_products,
    empty_words,
    lane_masks,
    wanted_lanes,
)
from vsa.memory.index.cpu.ranking import above, exact_cosine, offer
from vsa.memory.index.cpu.sharing import search_tiles
from vsa.memory.index.ranking import Ranking
from vsa.runtime.cpu.compiler import In, Out, T, U, helper, kernel
from vsa.runtime.cpu.layout import aligned_scratch, row_at
from vsa.runtime.cpu.tiles import PANEL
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
    lengths: In[np.float64],
    dim: int,
    offset: int,
    codes: Out[np.int8],
    roundings: Out[np.float32],
) -> None:
    """Each direction as `step * code`; and its step, the length that it misses, and its sum."""
    unit, width = np.empty(dim, np.float32), codes.size // lengths.size
    magnitudes = unit.view(np.int32)  # Integers order as the floats do, and their max vectorises.
    for row in range(first, last):
        vector, code = row_at(vectors, row, dim), row_at(codes, row, width)
        factor = 1 / lengths[row] if lengths[row] > 0 else 0.0
        for i in range(dim):
            unit[i] = vector[i] * factor
        top = np.int32(0)
        for i in range(dim):
            top = max(top, np.int32(magnitudes[i] & 0x7FFFFFFF))
        step = np.int32(top).view(np.float32) / np.float32(LARGEST_CODE)
        inverse = np.float32(1) / step if step > 0 else np.float32(0)
        missed = total = np.float32(0)
        for i in range(dim):
            rounded = np.rint(unit[i] * inverse)
            code[i] = np.int32(rounded) + np.int32(offset)
            missed += (unit[i] - rounded * step) * (unit[i] - rounded * step)
            total += rounded
        roundings[3 * row], roundings[3 * row + 1], roundings[3 * row + 2] = (
            step,
            sqrt(missed),
            total,
        )


def _rounded(vectors: HostArray, lengths: HostArray, offset: int) -> tuple[HostArray, HostArray]:
    words, roundings = empty_words(*vectors.shape), np.empty((len(vectors), 3), np.float32)
    outputs = words.ravel().view(np.int8), roundings.ravel()
    arguments = vectors.ravel(), lengths, vectors.shape[1], offset, *outputs
    run_ranges(_round_rows[vectors.dtype], len(vectors), vectors.nbytes, *arguments)
    return words, roundings


@helper
def _settle(
    bounds: HostArray,
    queue: HostArray,
    query: HostArray,
    query_length: float,
    items: HostArray,
    lengths: HostArray,
    best: HostArray,
    places: HostArray,
) -> int:
    """Score the queued items that can still win, the k likeliest first. Returns how many."""
    k, scored, first = best.size, 0, min(best.size, bounds.size)
    likeliest, slots = np.full(first, -np.inf, np.float32), np.zeros(first, np.int64)
    for slot in range(bounds.size):
        offer(likeliest, slots, 0, first, bounds[slot], slot)
    for turn in range(-first, bounds.size):
        slot = slots[turn + first] if turn < 0 else turn
        if bounds[slot] > best[k - 1]:
            bounds[slot], item = -np.inf, queue[slot]
            vector = row_at(items, item, query.size)
            offer(
                best, places, 0, k, exact_cosine(query, query_length, vector, lengths[item]), item
            )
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
    query_lengths: In[np.float64],
    words: In[np.int32],
    query_roundings: In[np.float32],
    items: In[T],
    lengths: In[np.float64],
    panels: In[np.int32],
    roundings: In[np.float32],
    covered: int,
    masks: In[np.int64],
    gave_up: Out[np.int64],
) -> None:
    dim, width = queries.size // query_lengths.size, words.size // query_lengths.size
    sums, upper = aligned_scratch(QUERIES * PANEL, words), aligned_scratch(PANEL, roundings)
    bounds = np.empty((last - first, _QUEUE), np.float32)
    queues, queued = np.empty((last - first, _QUEUE), np.int64), np.zeros(last - first, np.int64)
    allowance = (last - first) * ((last_panel - first_panel) * PANEL // _PATIENCE + 4 * k + _QUEUE)
    for panel in range(first_panel, last_panel):
        base, wanted = panel * PANEL, wanted_lanes(masks, panel, lengths.size)
        steps, errors = np.uintp(2 * base), np.uintp(2 * base + PANEL)
        for group in range(first, last, QUERIES):
            count = min(QUERIES, last - group)
            if wanted:
                byte_products(panels, base * width, words, group * width, width, width, count, sums)
            for row in range(group, group + count):
                step, error = query_roundings[3 * row], query_roundings[3 * row + 1]
                offset = np.int32(CODE_OFFSET * np.int32(query_roundings[3 * row + 2]))
                line, spread = np.uintp((row - group) * PANEL), np.float32(1) + error
                for i in range(np.uintp(PANEL)):
                    screened = np.float32(np.int32(sums[line + i] - offset)) * roundings[steps + i]
                    upper[i] = screened * step + roundings[errors + i] * spread + (error + _SLACK)
                for lane in range(max(0, covered - base), PANEL):
                    upper[lane] = np.inf  # An item that has no code yet could be anything.
                hits, own = above(upper, 0, best[row * k + k - 1]) & wanted, row - first
                size = queued[own]
                while hits and step:
                    lane = trailing_zeros(hits)
                    bounds[own, size], queues[own, size] = upper[lane], base + lane
                    size, hits = size + 1, hits & (hits - 1)
                if size > _QUEUE - PANEL or (size and panel == last_panel - 1):
                    allowance -= _settle(
                        bounds[own, :size],
                        queues[own],
                        row_at(queries, row, dim),
                        query_lengths[row],
                        items,
                        lengths,
                        row_at(best, row, k),
                        row_at(places, row, k),
                    )
                    size = 0
                queued[own] = size
        if allowance < 0:
            gave_up[0] = 1
            return


def can_screen(count: int, dim: int, k: int) -> bool:
    return BYTE_PRODUCTS is not None and count >= _MIN_ITEMS and dim <= _MAX_DIM and k <= _MAX_K


class Screen(NamedTuple):
    """The 8-bit copies of the first `size` items, and for each panel their steps and errors."""

    size: int
    panels: HostArray
    roundings: HostArray

    @classmethod
    def empty(cls, dim: int) -> Self:
        width = empty_words(0, dim).shape[1]
        return cls(0, np.empty((0, width, PANEL), np.int32), np.empty((0, 2, PANEL), np.float32))

    def covering(self, items: HostArray, lengths: HostArray, queries: int) -> "Screen":
        """For one query, a few new items in the last panel are quicker to score than to round."""
        if len(items) <= self.size + (-self.size % PANEL if queries == 1 else 0):
            return self
        words, roundings = _rounded(items[self.size :], lengths[self.size :], CODE_OFFSET)
        panels = appended(self.panels, self.size, words)
        return Screen(len(items), panels, appended(self.roundings, self.size, roundings[:, :2]))

    def search(
        self,
        queries: HostArray,
        query_lengths: HostArray,
        items: HostArray,
        lengths: HostArray,
        k: int,
        among: HostArray | None,
    ) -> Ranking | None:
        """The best for each query, or `None` if the items are too alike to screen."""
        words, roundings = _rounded(queries, query_lengths, 0)
        panels, gave_up = self.panels[: ceil_div(len(items), PANEL)], np.zeros(1, np.int64)
        tiling = words, len(panels), panels.nbytes, k, queries.dtype
        own = queries.ravel(), query_lengths, words.ravel(), roundings.ravel()
        theirs = items.ravel(), lengths, panels.ravel(), self.roundings.ravel(), self.size
        search, masks = _search_tile[items.dtype, queries.dtype], lane_masks(len(items), among)
        best, places = search_tiles(search, *tiling, *own, *theirs, masks, gave_up)
        if np.count_nonzero(roundings[:, 0]) < len(roundings):  # A zero query ties with every item.
            is_zero = roundings[:, 0] == 0
            best[is_zero] = 0 * query_lengths[is_zero, None]
            places[is_zero] = np.arange(k) if among is None else among[:k]
        return None if gave_up[0] else (best, places)
