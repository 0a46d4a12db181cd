"""Factoring a product with a resonator network (Frady et al. 2020)."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from math import log, prod, sqrt
from typing import Any

import numpy as np

from vsa.arrays import beside, nonzero_or_one
from vsa.backends import Array, backend_of, namespace, to_numpy
from vsa.kernels.similarity import cosine, rescale
from vsa.memory.base import BaseCodebook
from vsa.memory.index.table import LinearTable
from vsa.memory.labels import Labels
from vsa.model import Model
from vsa.operands import whole_number
from vsa.random.draws import Draws, stream_sources

# A product's cosine must be this many times the largest that chance gives.
_MARGIN = 1.5


@dataclass(frozen=True, eq=False)
class Factors:
    """The `labels` and `indices` of a product's factors, one for each codebook: shape (..., f).

    `scores`, of shape (...), is the cosine between the product and that of the factors found.
    `converged` says whether they had stopped changing, with a score that chance cannot explain.
    """

    _labels: list[Labels] = field(repr=False)
    indices: Array
    scores: Array
    converged: Array
    iterations: int

    @cached_property
    def labels(self) -> Any:
        indices = to_numpy(self.indices)
        columns = [np.array(own.at(indices[..., i]), object) for i, own in enumerate(self._labels)]
        return np.stack(columns, axis=-1).tolist()


def factorize(
    product: Array, codebooks: Iterable[BaseCodebook], *, max_iterations: int = 200
) -> Factors:
    """Find the item of each codebook that `product`, of shape (..., d), is the binding of.

    The model's binding must be commutative and associative.
    """
    codebooks = list(codebooks)
    if not codebooks or not all(isinstance(book, BaseCodebook) and len(book) for book in codebooks):
        raise ValueError("factoring needs a list of codebooks, none of them empty")
    space = codebooks[0].space
    if other := next((book.space for book in codebooks if book.space.model != space.model), None):
        raise ValueError(f"the codebooks belong to different spaces: {space!r} and {other!r}")
    if not {"commutative", "associative"} <= space.model.laws:
        raise ValueError(f"{space.name} cannot be factored: its binding does not commute")
    labels, tables = zip(*(book._contents() for book in codebooks), strict=True)
    for table in tables:
        product = codebooks[0]._computed(product, table)
    if len({table.working for table in tables}) > 1:
        raise TypeError("the codebooks differ in dtype")
    xp, batch = namespace(product), tuple(product.shape[:-1])
    indices, scores, converged, rounds = _resonate(
        space.model,
        [table.linear() for table in tables],
        xp.reshape(rescale(product, 1.0), (prod(batch), space.dim)),
        whole_number(max_iterations, "max_iterations", 1),
    )
    scores, converged = xp.reshape(scores, batch), xp.reshape(converged, batch)
    indices = xp.reshape(indices, (*batch, len(tables)))
    return Factors(list(labels), indices, scores, converged, rounds)


def _resonate(
    model: Model, tables: list[LinearTable], z: Array, limit: int
) -> tuple[Array, Array, Array, int]:
    xp, length, count = namespace(z), backend_of(z).length, z.shape[0]
    chance = sqrt(2 * log(1 + prod(table.size for table in tables)) / model.dim)
    estimates = [table.mix(xp.ones_like(table.lengths)[None, :]) for table in tables]
    done = beside(np.zeros(count, bool), z)
    best, best_scores, previous, rounds = -1, xp.full_like(length(z), -1.0), -1, 0
    while rounds < limit:
        rounds += 1
        picks, items = [], []
        for i, table in enumerate(tables):
            others = estimates[:i] + estimates[i + 1 :]
            evidence = model.adjoint(z, reduce(model.bind, others)) if others else z
            scores = rescale(table.dots(evidence) / nonzero_or_one(table.lengths), sqrt(table.size))
            # Two factors can both come out negated, so only the magnitude counts.
            picks.append(xp.argmax(xp.abs(scores), axis=-1))
            places = xp.arange(table.size, device=backend_of(z).device_of(z))
            items.append(table.mix(places == picks[-1][:, None]))
            # Noise as large as the scores' spread shakes the network out of false rests.
            jitter = Draws(stream_sources(i, "resonator", np.array([rounds]))).normal(table.size)
            scores = scores + xp.astype(beside(jitter, z), scores.dtype)
            estimates[i] = rescale(table.mix(scores * xp.abs(scores)), 1.0)
        current, fit = xp.stack(picks, axis=-1), cosine(z, reduce(model.bind, items))
        better = (fit > best_scores) & ~done
        best = xp.where(better[:, None], current, best)
        best_scores = xp.where(better, fit, best_scores)
        convincing = (fit > min(_MARGIN * chance, 0.9)) & (fit >= best_scores)
        done = done | (convincing & xp.all(current == previous, axis=-1))
        if xp.all(done):
            break
        previous = current
    return best, best_scores, done, rounds
