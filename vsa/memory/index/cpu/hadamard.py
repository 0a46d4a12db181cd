"""Search among all dyadic shifts of some patterns: a product, a transform and a ranking in L1."""

from math import sqrt

import numpy as np

from vsa.backends import HostArray
from vsa.kernels.hadamard.cpu import butterflies
from vsa.memory.index.cpu.queries import scaled_queries
from vsa.memory.index.cpu.ranking import MAX_K, offer_all
from vsa.memory.index.cpu.sharing import search_tiles
from vsa.memory.index.hadamard import HadamardTable
from vsa.memory.index.ranking import Ranking
from vsa.runtime.cpu.compiler import In, Out, T, kernel
from vsa.runtime.cpu.layout import aligned_scratch

# So many blocks are widened at once, and then meet each query in turn.
_GROUP_BYTES = 16384


@kernel
def _search_tile(
    first: int,
    last: int,
    first_block: int,
    last_block: int,
    best: Out[T],
    places: Out[np.int64],
    k: int,
    queries: In[T],
    spectra: In[np.int16],
    n: int,
    size: int,
) -> None:
    group = max(1, _GROUP_BYTES // (n * best.itemsize))
    wide = aligned_scratch(group * n, best)
    scores = aligned_scratch(n, best)
    for start in range(first_block, last_block, group):
        count = min(group, last_block - start)
        narrow = spectra[start * n : (start + count) * n]
        for i in range(narrow.size):
            wide[i] = narrow[i]
        for row in range(first, last):
            query = queries[row * n : (row + 1) * n]
            for block in range(count):
                weights, base = wide[block * n : (block + 1) * n], (start + block) * n
                for i in range(n):
                    scores[i] = query[i] * weights[i]
                butterflies(scores, 0, scores, n, n, 1, best.dtype.type(1))
                offer_all(best, places, row * k, k, scores, 0, min(n, size - base), base)


def nearest(
    table: HadamardTable, queries: HostArray, k: int, among: HostArray | None
) -> Ranking | None:
    if among is not None or k > MAX_K:
        return None
    queries, lengths = scaled_queries(queries)
    spectra, (blocks, n) = table._spectra_of(queries), table.stored.shape
    tiling = spectra, blocks, 8 * table.stored.nbytes, k, spectra.dtype
    arguments = spectra.ravel(), table.stored.ravel(), n, table.size
    dots, places = search_tiles(_search_tile[spectra.dtype], *tiling, *arguments)
    return (dots / (lengths[:, None] * sqrt(queries.shape[1]))).astype(dots.dtype), places
