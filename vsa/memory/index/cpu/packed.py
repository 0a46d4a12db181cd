"""Search by Hamming distance."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from vsa.arrays import ceil_div
from vsa.backends import HostArray
from vsa.locks import ForkSafeLock
from vsa.memory.index.cpu.panels import (
    QUERIES,
    appended,
    empty_words,
    lane_masks,
    nearness,
    wanted_lanes,
)
from vsa.memory.index.cpu.ranking import MAX_K, above, offer
from vsa.memory.index.cpu.sharing import search_tiles
from vsa.memory.index.packed import PackedTable
from vsa.memory.index.ranking import Ranking
from vsa.runtime.cpu.compiler import In, Out, kernel
from vsa.runtime.cpu.tiles import PANEL

_lock = ForkSafeLock()


@kernel
def _search_tile(
    first: int,
    last: int,
    first_panel: int,
    last_panel: int,
    best: Out[np.int32],
    places: Out[np.int64],
    k: int,
    queries: In[np.int32],
    width: int,
    panels: In[np.int32],
    masks: In[np.int64],
    size: int,
) -> None:
    scores = np.empty(QUERIES * PANEL, np.int32)
    for panel in range(first_panel, last_panel):
        base, wanted = panel * PANEL, wanted_lanes(masks, panel, size)
        for group in range(first, last if wanted else first, QUERIES):
            count = min(QUERIES, last - group)
            nearness(panels, base * width, queries, group * width, width, width, count, scores)
            for i in range(count):
                at = (group + i) * k
                hits = above(scores, i * PANEL, best[at + k - 1]) & wanted
                while hits:
                    lane = trailing_zeros(hits)
                    offer(best, places, at, k, scores[i * PANEL + lane], base + lane)
                    hits &= hits - 1


def _words(octets: HostArray) -> HostArray:
    words = empty_words(*octets.shape)
    words.view(np.uint8)[:, : octets.shape[1]] = octets
    return words


def _panels(table: PackedTable, width: int) -> HostArray:
    """The table's panels, with any items that have been added since the last search."""
    with _lock:
        size, panels = table.indexes.get("panels") or (0, np.empty((0, width, PANEL), np.int32))
        if size < table.size:
            panels = appended(panels, size, _words(table.stored[size:]))
            table.indexes["panels"] = table.size, panels
    return panels[: ceil_div(table.size, PANEL)]


def nearest(
    table: PackedTable, queries: HostArray, k: int, among: HostArray | None
) -> Ranking | None:
    if k > MAX_K:
        return None
    words = _words(queries)
    panels, masks = _panels(table, words.shape[1]), lane_masks(table.size, among)
    tiling = words, len(panels), panels.nbytes, k, np.int32
    arguments = words.ravel(), words.shape[1], panels.ravel(), masks, table.size
    nearness, places = search_tiles(_search_tile[()], *tiling, *arguments)
    return (table.dim + 2 * nearness).astype(np.float32) / table.dim, places
