"""The codebooks of one call, and how well combinations of their items fit a product."""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from vsa.backends import HostArray
from vsa.kernels.similarity import cosine
from vsa.memory.factoring.books import Book, unit

#: A misfit that is only rounding.
EXACT = 1e-9

_NEIGHBORS = 4
_MOST_SWEEPS = 10


class Summit(NamedTuple):
    """Combinations that no change of one factor improves."""

    picks: HostArray
    #: The least misfit that such a change gives, or infinity if none comes near.
    rival: HostArray


class Problem:
    """`picks`, of shape (..., f), are positions in the books. Products have unit length."""

    def __init__(self, books: Sequence[Book]) -> None:
        # Codebooks with the same items become one.
        self.books = [next(first for first in books if first.equals(book)) for book in books]
        self.model, self.sizes = books[0].model, tuple(book.size for book in books)
        self.combinations = prod(self.sizes)
        self.domain = books[0].domain
        #: The places of each different codebook, and of those that are given more than once.
        self.places: dict[Book, list[int]] = {}
        for place, book in enumerate(self.books):
            self.places.setdefault(book, []).append(place)
        self.repeats = [own for own in self.places.values() if len(own) > 1]

    @cached_property
    def magnitudes_vary(self) -> bool:
        """Whether magnitudes tell the factors, but for one at most, which the others give away."""
        if self.domain is None:
            return False
        flat = sum(book.size > 1 and not book.magnitudes_vary for book in self.books)
        return flat <= 1 and any(book.magnitudes_vary for book in self.books)

    def in_order(self, picks: HostArray) -> HostArray:
        """The same combinations, with the items of a repeated codebook in ascending order."""
        picks = picks.copy()
        for places in self.repeats:
            picks[..., places] = np.sort(picks[..., places], axis=-1)
        return picks

    def bind(self, x: HostArray, y: HostArray | None) -> HostArray:
        """`None` stands for the product of nothing, since a model may have no identity."""
        return x if y is None else unit(self.model.bind(x, y))

    def unbind(self, z: HostArray, others: HostArray | None) -> HostArray:
        return z if others is None else np.asarray(self.model.adjoint(z, others))

    def items(self, picks: HostArray) -> list[HostArray]:
        return [book.items(picks[..., place]) for place, book in enumerate(self.books)]

    def product(self, picks: HostArray) -> HostArray:
        items = (book.items(picks[..., place]) for place, book in enumerate(self.books))
        return reduce(self.bind, items)

    def each_without(self, factors: list[HostArray]) -> Iterator[HostArray | None]:
        """For each factor, the product of the others. A factor may be replaced in its own turn."""
        later: list[HostArray | None] = [None]
        for factor in factors[:0:-1]:
            later.append(self.bind(factor, later[-1]))
        earlier = None
        for place in range(len(factors)):
            yield later.pop() if earlier is None else self.bind(earlier, later.pop())
            if later:
                earlier = self.bind(factors[place], earlier)

    def climb(self, z: HostArray, picks: HostArray) -> Summit:
        """Replace each factor in turn by the best for the others, until none changes."""
        picks, rival, rows = picks.copy(), np.full(len(z), np.inf), np.arange(len(z))
        for _ in range(_MOST_SWEEPS):
            swept, rival[rows] = self._sweep(z[rows], picks[rows])
            moved = np.any(swept != picks[rows], axis=-1)
            picks[rows] = swept
            if not (rows := rows[moved]).size:
                break
        rival[rows] = 0
        return Summit(self.in_order(picks), rival)

    def _sweep(self, z: HostArray, picks: HostArray) -> Summit:
        factors, rival = self.items(picks), np.full(len(z), np.inf)
        for place, others in enumerate(self.each_without(factors)):
            book, own = self.books[place], picks[:, place]
            if book.size == 1:
                continue
            scores, near = book.table.best(self.unbind(z, others), min(_NEIGHBORS, book.size))
            # These scores take every product for equally long, so close calls are made exactly.
            rows = np.flatnonzero((near[:, 0] != own) | (scores[:, 1] > scores[:, 0] / 2))
            if not rows.size:
                continue
            near = np.concatenate([own[rows, None], near[rows]], axis=1)
            products = book.items(near)
            if others is not None:
                products = self.model.bind(products, others[rows, None])
            misfits = misfit(z[rows, None], products)
            own[rows] = near[np.arange(len(rows)), misfits.argmin(axis=1)]
            factors[place][rows] = book.items(own[rows])
            misfits[near == own[rows, None]] = np.inf
            rival[rows] = np.minimum(rival[rows], misfits.min(axis=1))
        for places in self.repeats:
            if self.books[places[0]].cancels:
                for first, second in combinations(places, 2):
                    for row in np.flatnonzero(picks[:, first] == picks[:, second]):
                        nearest = self._change_square(z[row], picks[row], [first, second])
                        rival[row] = min(rival[row], nearest)
        return Summit(picks, rival)

    def _change_square(self, z: HostArray, picks: HostArray, pair: list[int]) -> float:
        """Put the best item at both places of a pair, and give the misfit of the next best."""
        book, kept = self.books[pair[0]], picks[pair[0]]
        rest = [item for place, item in enumerate(self.items(picks[None])) if place not in pair]
        others = reduce(self.bind, rest) if rest else None
        squares = (self.model.bind(items, items) for items in map(book.items, book.blocks()))
        misfits = np.concatenate([misfit(z, self.bind(x, others)) for x in squares])
        picks[pair] = misfits.argmin() if misfits.min() < misfits[kept] - EXACT else kept
        return float(np.delete(misfits, picks[pair[0]]).min())


def misfit(z: HostArray, products: HostArray) -> HostArray:
    """1 − cosine, which keeps its digits near 0. `z` has unit length."""
    result = 1 - np.asarray(cosine(z, products), np.float64)
    if (close := result < 1e-3).any():
        gaps = np.broadcast_to(z, products.shape)[close] - unit(products[close])
        result[close] = np.vecdot(gaps, gaps).real / 2
    return result
