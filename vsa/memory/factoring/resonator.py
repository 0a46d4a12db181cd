"""A resonator network (Frady et al. 2020), which needs nothing of a model but its binding."""

from math import sqrt

import numpy as np

from vsa.memory.factoring.books import unit
from vsa.memory.factoring.search import Search


def by_resonance(search: Search, limit: int) -> None:
    """Estimate each factor in turn, as a mixture of items, from the estimates of the others."""
    problem, rng = search.problem, np.random.default_rng(0)
    mixtures = [
        np.tile(unit(book.totals.sum(axis=0)), (len(search.z), 1)) for book in problem.books
    ]
    picks, offered = np.full((2, *search.picks.shape), -1)
    for turn, rows in search.turns(limit):
        z, estimates, previous = search.z[rows], [x[rows] for x in mixtures], picks[rows]
        for place, others in enumerate(problem.each_without(estimates)):
            book = problem.books[place]
            scores = unit(book.table.dots(problem.unbind(z, others)) * book.inverse_lengths)
            # Two factors can both come out negated, so only the magnitude counts.
            picks[rows, place] = np.abs(scores).argmax(axis=-1)
            # Noise as large as the scores' spread shakes the network out of false rests.
            scores += rng.standard_normal(book.size, np.float32) / sqrt(book.size)
            weights = scores * np.abs(scores) * book.inverse_lengths
            mixtures[place][rows] = estimates[place] = unit(book.table.mix(weights))
        # Correlated items never come to rest, and climbing finishes the work for them.
        ready = np.all(picks[rows] == previous, axis=-1) | (turn % 4 == 3 or turn == limit - 1)
        if (rows := rows[ready & np.any(picks[rows] != offered[rows], axis=-1)]).size:
            offered[rows] = picks[rows]
            search.offer(rows, picks[rows, None])
