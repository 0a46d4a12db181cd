"""Search by Hamming distance."""

import numpy as np

from vsa.backends import HostArray
from vsa.memory.index.cpu.panels import PANEL, QUERIES, nearness, to_panels
from vsa.memory.index.cpu.ranking import above, offer_all
from vsa.memory.index.cpu.tiles import search_tiles
from vsa.runtime.cpu.compiler import In, Out, kernel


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
    size: int,
) -> None:
    scores = np.empty(QUERIES * PANEL, np.int32)
    for base in range(first_panel * PANEL, last_panel * PANEL, PANEL):
        for group in range(first, last, QUERIES):
            count = min(QUERIES, last - group)
            nearness(panels, base * width, queries, group * width, width, count, scores)
            for i in range(count):
                at = (group + i) * k
                if above(scores, i * PANEL, best[at + k - 1]):
                    offer_all(best, places, at, k, scores, i * PANEL, min(PANEL, size - base), base)


def _words(octets: HostArray) -> HostArray:
    count, width = octets.shape
    words = np.zeros((count, -(-width // 4)), np.int32)
    words.view(np.uint8)[:, :width] = octets
    return words


class Panels:
    """Packed vectors, laid out for search."""

    def __init__(self, octets: HostArray) -> None:
        self._size, self._panels = len(octets), to_panels(_words(octets))

    def search(self, queries: HostArray, k: int) -> tuple[HostArray, HostArray]:
        """The nearest for each query, as minus their distances, and their places."""
        words, panels = _words(queries), self._panels
        arguments = words.ravel(), words.shape[1], panels.ravel(), self._size
        tiling = words, len(panels), panels.nbytes, k, np.int32
        return search_tiles(_search_tile[()], *tiling, *arguments)
