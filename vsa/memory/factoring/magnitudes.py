"""Factoring by magnitudes: log|z| is the sum of the factors' log|x|, so a product is a bundle."""

import numpy as np

from vsa.memory.factoring.books import logarithms
from vsa.memory.factoring.problem import EXACT
from vsa.memory.factoring.search import Search

_MOST_ROUNDS = 16
_TIE = 1e-5


def by_magnitudes(search: Search, limit: int) -> None:
    """Search each codebook in turn for what the other factors' guesses leave of the sum."""
    books = search.problem.books
    varying = {place: book.logarithms for place, book in enumerate(books) if book.magnitudes_vary}
    rest = logarithms(books[0].spectra(search.z), 1e-20) - sum(m for _, m in varying.values())
    is_complete = all(book.magnitudes_vary or book.size == 1 for book in books)
    picks, moving = np.zeros_like(search.picks), np.ones(len(rest), bool)
    for turn, rows in search.turns(min(limit, _MOST_ROUNDS)):
        rows = rows[moving[rows]]
        left, guesses = rest[rows], picks[rows]
        distinct = np.full(len(rows), is_complete)
        for place, (table, _) in varying.items():
            if turn:
                left += table.stored[guesses[:, place]]
            scores, places = table.best(left, 2)
            distinct &= scores[:, 0] - scores[:, 1] > _TIE
            guesses[:, place] = places[:, 0]
            left -= table.stored[places[:, 0]]
        moving[rows] = np.any(guesses != picks[rows], axis=-1) | (turn == 0)
        rest[rows], picks[rows] = left, guesses
        search.settle(rows[distinct], guesses[distinct])
        if (rows := rows[moving[rows] & (search.misfit[rows] >= EXACT)]).size:
            search.offer(rows, picks[rows, None])
        if not moving[search.open].any():
            return
