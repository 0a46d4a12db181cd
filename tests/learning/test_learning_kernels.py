from functools import reduce
from operator import mul

import numpy as np
import pytest
from scipy.linalg import hadamard
from support import close, host

from vsa.kernels import sparse_sums
from vsa.kernels.projection import Finish, project
from vsa.kernels.sparse_sums import Terms, sum_products

SIZES = [0, 3, 0, 0, 40, 1, *[2] * 35, 0]


def random_terms(rng, factors, rows=9):
    terms = Terms.of(rng.integers(rows, size=(sum(SIZES), factors)), np.array(SIZES))
    return terms._replace(weights=rng.integers(1, 4, sum(SIZES)))


def by_definition(table, terms, multiply=np.multiply):
    sums = np.zeros((len(SIZES), table.shape[-1]), np.result_type(table, np.float64))
    owners = np.repeat(range(len(SIZES)), SIZES)
    for owner, rows, weight in zip(owners, terms.rows, terms.weights, strict=True):
        sums[owner] += weight * reduce(multiply, table[range(len(rows)), rows].astype(sums.dtype))
    return sums


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "int8"])
def test_sums_of_products(eager, dtype, rng):
    # Narrower than a strip, one strip, and several groups of strips with a ragged end.
    for dim, factors in [(5, 2), (64, 1), (64, 2), (1111, 3), (100, 5)]:
        table = rng.integers(-5, 6, (factors, 9, dim))
        table = table + 1j * table[:, ::-1] if dtype == "complex64" else table
        terms = random_terms(rng, factors)
        sums = sum_products([eager.array(x, dtype) for x in table], terms)
        assert host(sums).dtype == ("int32" if dtype == "int8" else dtype)
        close(sums, by_definition(table, terms), 0)


@pytest.mark.parametrize("block", [1, 7, 50])
def test_the_definition_in_small_blocks(block, rng, monkeypatch):
    monkeypatch.setattr(sparse_sums, "_BLOCK_ELEMENTS", 40 * block)
    table, terms = rng.normal(size=(3, 9, 40)), random_terms(rng, 3)
    sums = sparse_sums._sum_products.declared.definition(*table, terms=terms, multiply=mul)
    close(sums, by_definition(table, terms), 1e-12)


@pytest.mark.parametrize("block", [1, 7, 1024])
@pytest.mark.parametrize("factors", [2, 4])
def test_a_product_that_neither_commutes_nor_associates(block, factors, rng, monkeypatch):
    monkeypatch.setattr(sparse_sums, "_BLOCK_ELEMENTS", 40 * block)

    def multiply(x, y):
        return np.roll(x, 1, axis=-1) * y

    table, terms = rng.normal(size=(factors, 9, 40)), random_terms(rng, factors)
    close(sum_products(list(table), terms, multiply), by_definition(table, terms, multiply), 1e-12)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("has_phases", [False, True])
def test_projection_against_dense_matrices(backend, is_complex, has_phases, rng):
    dim, n = 75, 32
    columns = 2 * dim if is_complex and not has_phases else dim
    diagonals = rng.choice([-1, 1], (3, -(-columns // n), n)) / 5
    rows, phases = rng.normal(size=(500, 20)), rng.uniform(-3, 3, dim)
    blocks = [
        reduce(np.matmul, [hadamard(n) * signs for signs in block[::-1]])
        for block in diagonals.swapaxes(0, 1)
    ]
    y = rows @ np.concatenate(blocks)[:columns, :20].T
    if has_phases:
        expected = 2 * (np.exp(1j * (y + phases)) if is_complex else np.cos(y + phases))
    else:
        expected = np.ascontiguousarray(y).view(complex) if is_complex else y
    finish = Finish(dim, is_complex, backend.array(phases) if has_phases else None, 2.0)
    found = backend.call(project, backend.array(rows), backend.array(diagonals), finish=finish)
    close(found, expected)
