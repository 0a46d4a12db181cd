"""The choice of methods, and sums of several products."""

from collections.abc import Callable
from functools import partial
from math import log10, prod

import numpy as np

from vsa.arrays import ceil_div
from vsa.backends import HostArray
from vsa.memory.factoring.books import reals, unit
from vsa.memory.factoring.elimination import by_elimination
from vsa.memory.factoring.exhaustion import by_exhaustion, is_exhaustible
from vsa.memory.factoring.magnitudes import by_magnitudes
from vsa.memory.factoring.meeting import WIDTH, by_meeting, halves
from vsa.memory.factoring.problem import EXACT, Problem
from vsa.memory.factoring.resonator import by_resonance
from vsa.memory.factoring.search import CANDIDATES, Search

Method = Callable[[Search], None]

#: Beyond so many combinations, only a method whose cost does not grow with them has a chance.
MOST_COMBINATIONS = 10**18
# Larger codebooks are not copied into logarithms or phases.
_MOST_ELEMENTS = 1 << 28
_MOST_UNKNOWNS = 1 << 13
_QUICK_TO_MEET = 10**12
_BLOCK_ELEMENTS = 1 << 21
_MOST_REVISIONS = 8


class TooManyCombinationsError(ValueError):
    """No method of factoring has a chance with these codebooks."""


def methods_for(problem: Problem, limit: int) -> list[Method]:
    """The methods that can serve, cheapest first."""
    dim, combinations = problem.model.dim, problem.combinations
    if len(problem.books) == 1:
        return [by_exhaustion]
    methods: list[Method] = []
    items = sum(book.size for book in problem.places)
    is_indexed = problem.domain is not None and items * dim <= _MOST_ELEMENTS
    if is_indexed and problem.magnitudes_vary:
        methods.append(partial(by_magnitudes, limit=limit))
    is_system = items <= min(dim, _MOST_UNKNOWNS) and combinations > _QUICK_TO_MEET
    if is_indexed and is_system and all(book.is_real for book in problem.books):
        methods.append(by_elimination)
    is_small = is_exhaustible(problem)
    if is_indexed and (split := halves(problem.sizes)):
        rounds = min(limit, 6) if is_small else limit
        methods.append(partial(by_meeting, limit=rounds, table=split[0], probes=split[1]))
    if is_small:
        return [*methods, by_exhaustion]
    if not methods and combinations > MOST_COMBINATIONS:
        raise TooManyCombinationsError(
            f"these codebooks have 10^{log10(combinations):.0f} combinations, and the limit is "
            f"10^{log10(MOST_COMBINATIONS):.0f} unless the items' magnitudes vary, as HLB's do"
        )
    # A resonator reaches about d² combinations of unrelated items. Beyond that it only serves
    # correlated items, which yield at once.
    is_in_reach = combinations <= 16 * dim**2 or not methods
    return [*methods, partial(by_resonance, limit=limit if is_in_reach else ceil_div(limit, 25))]


def solve(
    problem: Problem, methods: list[Method], count: int | None, z: HostArray
) -> tuple[HostArray, ...]:
    """The indices, scores, `converged` and rounds for products of shape (..., d)."""
    if not np.isfinite(z).all():
        raise ValueError("cannot factor vectors that hold NaN or infinity")
    batch, terms, factors = z.shape[:-1], count or 1, len(problem.books)
    z = z.reshape(prod(batch), z.shape[-1])
    picks, rounds = np.full((len(z), terms, factors), -1), np.zeros(len(z), np.int64)
    scores, converged = np.zeros(picks.shape[:2], z.real.dtype), np.zeros(picks.shape[:2], bool)
    # A product has so many vectors at a time, and its own bytes of every item when they meet.
    widest = max(z.shape[1] * max(CANDIDATES, terms, factors), WIDTH * sum(problem.sizes) // 16)
    step = max(1, _BLOCK_ELEMENTS // widest)
    for own in (slice(start, start + step) for start in range(0, len(z), step)):
        if terms > 1:
            found = _sum(problem, methods, unit(z[own]), terms)
            picks[own], scores[own], converged[own], rounds[own] = found
        else:
            search = _single(problem, methods, unit(z[own]))
            picks[own, 0], converged[own, 0] = search.picks, search.converged
            scores[own, 0], rounds[own] = np.nan_to_num(1 - search.misfit, neginf=0), search.rounds
    shape = batch if count is None else (*batch, count)
    results = picks.reshape(*shape, factors), scores.reshape(shape), converged.reshape(shape)
    return *results, rounds.reshape(batch)


def _single(problem: Problem, methods: list[Method], z: HostArray) -> Search:
    search = Search(problem, z)
    for method in methods:
        if search.open.size:
            method(search)
    return search


def _sum(
    problem: Problem, methods: list[Method], z: HostArray, count: int
) -> tuple[HostArray, ...]:
    """Take off one product at a time. Then revise each, with all the others out of its way."""
    picks, rounds = np.full((len(z), count, len(problem.books)), -1), np.zeros(len(z), np.int64)
    products = np.zeros((len(z), count, z.shape[1]), z.dtype)
    converged, has_twin = np.zeros((2, len(z), count), bool)
    rows, rest = np.flatnonzero(z.any(axis=-1)), z
    for term in range(count):
        if not rows.size:
            break
        search = _single(problem, methods, unit(rest[rows]))
        picks[rows, term], products[rows, term] = search.picks, problem.product(search.picks)
        rounds[rows] += search.rounds
        has_twin[rows, term] = np.abs(search.rival - search.misfit) < 1e-6
        rest = _fitted(z, products[:, : term + 1])[1]
        rows = rows[search.explained & (np.vecdot(rest[rows], rest[rows]).real > EXACT)]

    for _ in range(_MOST_REVISIONS):
        before, (weights, rest) = picks.copy(), _fitted(z, products)
        for term in range(np.any(picks[..., 0] >= 0, axis=0).sum()):
            rows = np.flatnonzero(picks[:, term, 0] >= 0)
            weight = weights[rows, term, None]
            alone = rest[rows] + weight * products[rows, term]
            search = Search(problem, unit(alone))
            search.offer(np.arange(len(rows)), picks[rows, term, None])
            picks[rows, term], products[rows, term] = search.picks, problem.product(search.picks)
            rest[rows] = alone - weight * products[rows, term]
            # Similar products can stand in for each other, unless nothing at all is left over.
            is_clear = np.isinf(search.rival) | (search.misfit < EXACT)
            converged[rows, term] = search.converged & is_clear & (weight[:, 0] > EXACT**0.5)
        if np.array_equal(picks, before):
            break

    scores = np.vecdot(products, z[:, None]).real
    order = np.argsort(np.where(picks[..., 0] < 0, np.inf, -scores), axis=-1, stable=True)
    best_first = np.arange(len(z))[:, None], order
    return picks[best_first], scores[best_first], (converged & ~has_twin)[best_first], rounds


def _fitted(z: HostArray, products: HostArray) -> tuple[HostArray, HostArray]:
    """The products' weights in each sum, by least squares, and what they leave of it."""
    basis = reals(products).astype(np.float64)
    inverse = np.linalg.pinv(basis @ basis.mT, rtol=1e-10, hermitian=True)
    weights = (inverse @ (basis @ reals(z)[..., None])).mT.astype(z.real.dtype)
    return weights[:, 0], z - (weights @ products)[:, 0]
