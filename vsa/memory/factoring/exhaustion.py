"""Trying everything: the largest codebook is searched for each combination of the others."""

from functools import reduce

import numpy as np

from vsa.kernels.similarity import length
from vsa.memory.factoring.problem import Problem
from vsa.memory.factoring.search import CANDIDATES, Search

_BLOCK_ELEMENTS = 1 << 18
_FEW_QUERIES, _FEW_ELEMENTS = 256, 1 << 24
# A search of this many items takes about as long as unbinding its query.
_ITEMS_PER_UNBINDING = 200


def is_exhaustible(problem: Problem) -> bool:
    """Whether that is quick, or at least no slower than the rounds of a resonator."""
    largest = max(problem.sizes)
    queries = problem.combinations // largest
    elements = queries * problem.model.dim * (1 + largest // _ITEMS_PER_UNBINDING)
    return queries <= _FEW_QUERIES or elements <= _FEW_ELEMENTS


def by_exhaustion(search: Search) -> None:
    problem, last = search.problem, int(np.argmax(search.problem.sizes))
    places = [place for place, size in enumerate(problem.sizes) if place != last and size > 1]
    picks = np.zeros((problem.combinations // problem.sizes[last], len(problem.sizes)), np.int64)
    picks[:, places] = list(np.ndindex(*(problem.sizes[place] for place in places)))
    step = max(1, _BLOCK_ELEMENTS // problem.model.dim)
    for _, rows in search.turns(1):
        scores, found = np.empty((len(rows), len(picks))), np.empty((len(rows), len(picks)), int)
        for block in (slice(start, start + step) for start in range(0, len(picks), step)):
            items = [x for place, x in enumerate(problem.items(picks[block])) if place != last]
            others = reduce(problem.bind, items) if items else None
            for i, z in enumerate(search.z[rows, None]):
                queries = problem.unbind(z, others)
                cosines, best = problem.books[last].table.best(queries, 1)
                scores[i, block], found[i, block] = cosines[:, 0] * length(queries), best[:, 0]
        order = np.argsort(-scores, axis=-1)[:, :CANDIDATES]
        candidates = picks[order]
        candidates[..., last] = np.take_along_axis(found, order, axis=-1)
        search.offer(rows, candidates)
