"""Search among all dyadic shifts of some patterns: a product, a transform and a ranking in L1."""

import numpy as np

from vsa.backends import HostArray
from vsa.kernels.hadamard.cpu import transform
from vsa.memory.index.cpu.ranking import offer_all
from vsa.memory.index.cpu.tiles import search_tiles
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
    one: T,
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
                transform(scores, 0, scores, n, n, 1, one)
                offer_all(best, places, row * k, k, scores, 0, min(n, size - base), base)


def search(
    queries: HostArray, spectra: HostArray, size: int, k: int
) -> tuple[HostArray, HostArray]:
    """The k largest of the first `size` elements of `fwht(query * spectra)`, for each query."""
    blocks, n = spectra.shape
    tiling = queries, blocks, 8 * spectra.nbytes, k, queries.dtype
    arguments = queries.ravel(), spectra.ravel(), n, size, 1.0
    return search_tiles(_search_tile[queries.dtype], *tiling, *arguments)
