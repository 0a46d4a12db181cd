"""Factoring by elimination: a product of signs is a sum of bits modulo 2, one item of each book.

That is a linear system with an unknown for each item, whatever the number of combinations. It needs
fewer items than elements, and a product in which no sign is wrong.
"""

import numpy as np

from vsa.backends import HostArray
from vsa.memory.factoring.search import Search


def by_elimination(search: Search) -> None:
    problem = search.problem
    signs = np.concatenate([book.phases.T for book in problem.places]) >= 128
    # An equation is an integer: its signs, above a bit for each of the items that it is a sum of.
    count, pivots = len(signs), dict[int, int]()

    def reduced(equation: int) -> int:
        while pivot := pivots.get(equation.bit_length()):
            equation ^= pivot
        return equation

    for item, own in enumerate(signs):
        if (equation := reduced(_integer(own) << count | 1 << item)) >> count:
            pivots[equation.bit_length()] = equation
    for _, rows in search.turns(1):
        targets = problem.books[0].spectra(search.z[rows]).real < 0
        for row, target in zip(rows, targets, strict=True):
            items = reduced(_integer(target) << count)
            if items >> count:
                continue
            picks = np.zeros(len(problem.books), np.int64)
            for book, places in problem.places.items():
                # An item that is there twice leaves no trace, and stays 0.
                found = [item for item in range(book.size) if items >> item & 1][: len(places)]
                picks[places[: len(found)]], items = found, items >> book.size
            search.offer(row[None], picks[None, None])


def _integer(bits: HostArray) -> int:
    return int.from_bytes(np.packbits(bits).tobytes())
