"""Factoring: batches of small problems, and large ones beside the best published resonator."""

from collections.abc import Sequence

import numpy as np

import vsa
from vsa.backends import Array

from .common import (
    BACKENDS,
    MODELS,
    Prepared,
    Work,
    count,
    finished,
    only_in_full,
    skip_if,
    space_on,
)

# Karunaratne et al. (2024) need so many rounds, on average, for 3 codebooks of 1,000 at d = 1,500.
PUBLISHED_ROUNDS = 27_561


def _problem(space: vsa.Space, sizes: Sequence[int], n: int) -> tuple[Array, list[vsa.Codebook]]:
    rng, books = np.random.default_rng(0), [vsa.Codebook(space, count(size)) for size in sizes]
    return space.bind_all([book[rng.integers(len(book), size=n)] for book in books]), books


class Factorize(Prepared):
    """100 products of 3 factors, each one of 50 items, at d = 2,048."""

    params = (MODELS, BACKENDS)
    param_names = ("model", "library")

    def prepare(self, model: str, library: str) -> Work:
        only_in_full((model, library) != ("hlb", "numpy"))
        space = space_on(library, model, 2048)
        skip_if("commutative" not in space.model.laws, "it does not commute")
        product, books = _problem(space, [50] * 3, count(100))
        return finished(lambda: vsa.factorize(product, books).indices)

    def time_factorize(self, *params: object) -> None:
        self.work()


class FactorizeBillion(Prepared):
    """10 products, one at a time, of 3 factors of 1,000 items at d = 1,500.

    The resonator's time is that of a thousandth of its published rounds for each product, at three
    matrix-vector products a round. Multiply it by 1,000.
    """

    params = (["hlb", "map-b"], ["clean", "a quarter flipped"], ["numpy", "resonator / 1000"])
    param_names = ("model", "input", "library")

    def prepare(self, model: str, kind: str, library: str) -> Work:
        products, books = _problem(space_on("numpy", model, 1500), [1000] * 3, count(10))
        if library != "numpy":
            skip_if((model, kind) != ("map-b", "clean"), "not what was published")
            matrices = [np.array(book.vectors) for book in books] * round(PUBLISHED_ROUNDS / 1000)
            return lambda: [matrix @ z for z in products for matrix in matrices]
        if kind != "clean":
            products[:, np.random.default_rng(0).permutation(1500)[:375]] *= -1
        return lambda: [vsa.factorize(z, books) for z in products]

    def time_factorize(self, *params: object) -> None:
        self.work()


class FactorizeLarge(Prepared):
    """One clean vector: a product of items of 1,000 at d = 1,024, or a sum of 3 × 300 at 2,048."""

    params = (["map-b, 4 factors", "hlb, 20 factors", "fhrr, 5 products"],)
    param_names = ("problem",)

    def prepare(self, problem: str) -> Work:
        model, number, what = problem.replace(",", "").split()
        dim, sizes, terms = 1024, [1000] * int(number), 1
        if what == "products":
            dim, sizes, terms = 2048, [300] * 3, int(number)
        products, books = _problem(space_on("numpy", model, dim), sizes, terms)
        return lambda: vsa.factorize(products.sum(axis=0), books, count=terms)

    def time_factorize(self, *params: object) -> None:
        self.work()
