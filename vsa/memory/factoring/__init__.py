"""Factoring: which item of each codebook a product was bound from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Generic

import numpy as np

from vsa.arrays import beside
from vsa.backends import ArrayT, Vectors, backend_of, to_numpy
from vsa.memory.base import BaseCodebook
from vsa.memory.factoring.books import book_of
from vsa.memory.factoring.problem import Problem
from vsa.memory.factoring.solving import TooManyCombinationsError, methods_for, solve
from vsa.memory.labels import Labels
from vsa.operands import whole_number

__all__ = ["Factors", "TooManyCombinationsError", "factorize"]

MOST_CODEBOOKS = MOST_PRODUCTS = 256


@dataclass(frozen=True, eq=False)
class Factors(Generic[ArrayT]):
    """What `factorize` found. With `count`, the shape (...) ends in an axis of that length.

    Attributes
    ----------
    labels : nested lists of shape (..., f)
        One for each codebook. They are `None` for a product of a sum that was not found.
    indices : array of shape (..., f)
        Positions in each codebook's `labels`, or −1.
    scores : array of shape (...)
        The cosine between what was given and the product of the factors found.
    converged : array of shape (...)
        Whether the answer is right: every factor fits better than chance could explain, and no
        similar answer fits nearly as well. Otherwise it is only the best guess.
    iterations : int
        The number of rounds that the slowest product took.

    Examples
    --------
    >>> space = vsa.Space("hlb", 1024, seed=0)
    >>> books = [vsa.Codebook(space, 10), vsa.Codebook(space, 10)]
    >>> found = vsa.factorize(space.bind(books[0][7], space["stranger"]), books)
    >>> bool(found.converged)
    False
    """

    _labels: list[Labels] = field(repr=False)
    indices: ArrayT
    scores: ArrayT
    converged: ArrayT
    _rounds: ArrayT = field(repr=False)

    @cached_property
    def labels(self) -> Any:
        indices = to_numpy(self.indices)
        columns = [np.array(own.at(indices[..., i]), object) for i, own in enumerate(self._labels)]
        return np.stack(columns, axis=-1).tolist()

    @cached_property
    def iterations(self) -> int:
        return int(to_numpy(self._rounds).max(initial=0))


def factorize(
    product: Vectors[ArrayT],
    codebooks: Iterable[BaseCodebook],
    *,
    count: int | None = None,
    max_iterations: int = 200,
) -> Factors[ArrayT]:
    """Find the item of each codebook that a product is the binding of.

    The model's binding must be commutative and associative. The work is done on the CPU.

    Parameters
    ----------
    product : array of shape (..., d)
        It may be noisy, rescaled or normalized.
    codebooks : f codebooks of one space
        They may differ in size. The items of one that is given twice come in ascending order.
    count : int, optional
        Take `product` for a sum of up to this many products, and find them all, strongest first.
    max_iterations : int
        The most rounds of each method. More can help under heavy noise.

    Returns
    -------
    Factors
        With `indices` of shape (..., f), or (..., count, f).

    Examples
    --------
    >>> space = vsa.Space("hlb", 1024, seed=0)
    >>> colors, shapes = vsa.Codebook(space, ["red", "blue"]), vsa.Codebook(space, ["box", "ball"])
    >>> red_ball = space.bind(colors["red"], shapes["ball"])
    >>> vsa.factorize(red_ball, [colors, shapes]).labels
    ['red', 'ball']
    >>> scene = red_ball + 2 * space.bind(colors["blue"], shapes["box"])
    >>> vsa.factorize(scene, [colors, shapes], count=2).labels
    [['blue', 'box'], ['red', 'ball']]
    """
    codebooks = _checked(list(codebooks))
    limit = whole_number(max_iterations, "max_iterations", 1)
    if count is not None and (count := whole_number(count, "count", 1)) > MOST_PRODUCTS:
        raise ValueError(f"count can be at most {MOST_PRODUCTS}, not {count:,}")
    labels, tables = zip(*(book._contents() for book in codebooks), strict=True)
    if len({table.working for table in tables}) > 1:
        raise TypeError("the codebooks differ in dtype")
    z: Any = product
    for table in tables:
        z = codebooks[0]._working(z, table)
    problem = Problem([book_of(table, codebooks[0].space.model) for table in tables])
    run, backend = partial(solve, problem, methods_for(problem, limit), count), backend_of(z)
    if backend.lazy:
        return Factors(list(labels), *backend.map_batches(run, z))
    return Factors(list(labels), *(beside(result, z) for result in run(to_numpy(z))))


def _checked(codebooks: list[BaseCodebook]) -> list[BaseCodebook]:
    if not codebooks or not all(isinstance(book, BaseCodebook) and len(book) for book in codebooks):
        raise ValueError("factoring needs a list of codebooks, none of them empty")
    if len(codebooks) > MOST_CODEBOOKS:
        raise ValueError(f"a product can have {MOST_CODEBOOKS} factors, not {len(codebooks):,}")
    space = codebooks[0].space
    if other := next((book.space for book in codebooks if book.space.model != space.model), None):
        raise ValueError(f"the codebooks belong to different spaces: {space!r} and {other!r}")
    if not {"commutative", "associative"} <= space.model.laws:
        raise ValueError(f"{space.name} cannot be factored: its binding does not commute")
    space.model.require("factoring", "linear", "additive", "cosine")
    return codebooks
