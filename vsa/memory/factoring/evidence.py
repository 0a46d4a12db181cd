"""Whether an answer is beyond chance, and beyond its rivals.

A cosine with the whole product cannot tell. Five right factors of six can give a large one, and
so can any items that share a mean. So each factor must stand out when the others are taken off.
"""

from math import log, sqrt

import numpy as np

from vsa.backends import HostArray
from vsa.kernels.phasors import unit_magnitude
from vsa.memory.factoring.books import Book, reals, unit
from vsa.memory.factoring.problem import EXACT, Problem

# The logarithm of the odds that an answer needs, against chance and against any rival.
_ODDS = log(200)


def explains(problem: Problem, z: HostArray, picks: HostArray, misfit: HostArray) -> HostArray:
    """Whether every factor fits better than it could by chance, in any of the combinations."""
    needed = log(problem.combinations) + _ODDS
    passed = (misfit < EXACT) & exact_fit_is_proof(problem)
    rows = np.flatnonzero(~passed & (misfit < 1))
    if not rows.size:
        return passed
    z, picks, good = z[rows], picks[rows], np.ones(len(rows), bool)
    for book, own, others in zip(
        problem.books, picks.T, problem.each_without(problem.items(picks)), strict=True
    ):
        good &= _stands_out(book, _views(problem, z, others), own, needed)
        if not good.any():
            break
    passed[rows] = good
    return passed


def beats(problem: Problem, misfit: HostArray, rival: HostArray) -> HostArray:
    """Whether an answer is far likelier than its rival, if what it leaves unexplained is noise."""
    left, rivals_left = (np.clip(x, EXACT, 1) * (2 - np.clip(x, EXACT, 1)) for x in (misfit, rival))
    width = problem.model.dim * (2 if problem.books[0].table.working.startswith("complex") else 1)
    return np.asarray(width / 2 * np.log(rivals_left / left) > _ODDS)


def exact_fit_is_proof(problem: Problem) -> bool:
    """It is not if there are about as many combinations as vectors of their kind."""
    if problem.magnitudes_vary:
        return True
    needed = log(problem.combinations) + _ODDS
    dim, sparsity = problem.model.dim, max(book.sparsity for book in problem.books)
    if sparsity:
        return bool(_tail(np.sqrt(dim), np.array(sparsity**2 / sqrt(dim))) > needed)
    return dim // problem.model.part_size * log(2) > needed


def _views(problem: Problem, z: HostArray, others: HostArray | None) -> list[HostArray]:
    """What the other factors leave of a product: for heavy noise, and for uneven magnitudes."""
    if problem.domain is None or others is None:
        return [problem.unbind(z, others)]
    into, back = problem.domain
    left = into(z) * np.conj(_directions(into(others)))
    return [back(left), back(_directions(left))]


def _directions(spectra: HostArray) -> HostArray:
    return np.asarray(unit_magnitude(spectra)) if np.iscomplexobj(spectra) else np.sign(spectra)


def _stands_out(book: Book, views: list[HostArray], picks: HostArray, needed: float) -> HostArray:
    """Whether a stranger that resembles the book's items would hardly ever match so well."""
    item = own = book.items(picks)
    views, surprise = [unit(view) for view in views], np.zeros(len(picks))
    if book.likeness > 1 / sqrt(book.model.dim):
        # What items have in common goes from both sides. Each takes it from its own half of the
        # book, since an error in one estimate would make the two alike again.
        parity = picks % 2
        counts = ((book.size + parity) // 2).astype(np.float32)
        own = unit(item - book.totals[1 - parity] / counts[:, None])
        common = unit(book.totals[parity] - item) * (book.size - counts > 1)[:, None]
        views, item = [unit(_without(view, common)) for view in views], unit(_without(item, common))
    size, parts = book.model.part_size, book.model.dim // book.model.part_size
    for view in views:
        # The elements of a part depend on each other, so together they are one term.
        terms = reals(view) * reals(own)
        if size > 1:
            terms = terms.reshape(len(own), parts, -1).sum(axis=-1)
        surprise = np.maximum(surprise, _against_random_signs(unit(terms), needed))
        if book.sparsity:
            score = np.sum(terms, axis=-1) * sqrt(book.model.dim - (parts if size > 1 else 0))
            lump = book.sparsity * np.max(np.abs(view), axis=-1)
            surprise = np.maximum(surprise, _tail(score, lump))
    if (passed := surprise > needed).any():
        excess = _excess(book, _without(views[0][passed], item[passed]))
        passed[passed] = surprise[passed] > needed * excess
    return passed


def _against_random_signs(terms: HostArray, needed: float) -> HostArray:
    """−log of the chance of such a sum, were the terms' signs random. They have unit length.

    These bounds hold however uneven the terms are. Hoeffding's is quick, and Chernoff's is tighter
    where few terms are negative.
    """
    score = np.maximum(np.sum(terms, axis=-1, dtype=np.float64), 0)
    surprise = score**2 / 2
    if (close := (surprise > needed / 4) & (surprise < 2 * needed)).any():
        for slope in (1.25, 2, 4, 16):
            x = slope * score[close, None] * terms[close]
            bound = np.sum(log(2) - np.logaddexp(0, -2 * x), axis=-1)
            surprise[close] = np.maximum(surprise[close], bound)
    return np.asarray(surprise)


def _excess(book: Book, rest: HostArray) -> HostArray:
    """How many times more than noise would `rest` resembles the items, as pictures do pictures."""
    cosines = book.table.dots(unit(rest)) * book.inverse_lengths
    spread = (1 - book.likeness) * (1 - 1 / book.size)
    expected = max(spread, EXACT) / reals(rest).shape[-1] * (1 + 3 * sqrt(2 / book.size))
    return np.asarray(np.maximum(np.var(cosines, axis=-1) / expected, 1))


def _tail(score: HostArray, lump: HostArray) -> HostArray:
    """Bennett's exponent for a sum of rare matches. It and its largest term are in deviations."""
    lump = np.maximum(lump, 1e-4, dtype=np.float64)
    x = np.maximum(score, 0) * lump
    return np.asarray(((1 + x) * np.log1p(x) - x) / lump**2)


def _without(x: HostArray, direction: HostArray) -> HostArray:
    return np.asarray(x - np.vecdot(direction, x).real[:, None] * direction)
