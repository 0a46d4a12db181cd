"""Each kernel against its portable definition, and that against dense arithmetic."""

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.special import expit
from support import close

import vsa
from vsa.multilabel.kernels.features import best_divergences, scaled
from vsa.multilabel.kernels.labels import fixed_gradient, label_scores, label_step
from vsa.multilabel.kernels.layers import adam_step, move_towards, row_step, sparse_layer
from vsa.multilabel.kernels.votes import votes


@pytest.fixture(params=["kernel", "definition"])
def way(request):
    return lambda primitive: (
        primitive if request.param == "kernel" else primitive.declared.definition
    )


def normal(rng, *shape, density=1.0):
    """With an empty first row, if there are several."""
    x = np.float32(rng.normal(size=shape) * (rng.random(shape) < density))
    x[: len(shape) > 1 and shape[0] > 1] = 0
    return x


def ones(rng, *shape, density):
    return sparse.csr_array(np.float32(normal(rng, *shape, density=density) != 0))


@pytest.mark.parametrize("density", [0, 0.01, 0.2, 0.9])
def test_a_sparse_layer_and_its_rmsprop(way, density, rng):
    table, bias, power = normal(rng, 50, 7), normal(rng, 7), np.zeros(50, np.float32)
    expected, mean_square = table.copy(), 0
    for _ in range(3):
        x, errors = normal(rng, 30, 50, density=density), normal(rng, 30, 7)
        close(way(sparse_layer)(table, bias, inputs=sparse.csr_array(x)), x @ table + bias)
        mean_square = 0.99 * mean_square + 0.01 * np.mean((x.T @ errors) ** 2, 1, keepdims=True)
        expected -= 0.1 * x.T @ errors / (np.sqrt(mean_square) + 1e-9)
        way(row_step)(table, power, errors, inputs=sparse.csr_array(x), rate=0.1)
    close(table, expected, 1e-4)


def test_adam_is_torchs(way, rng):
    weight, (mean, power) = normal(rng, 5, 7), np.zeros((2, 5, 7), np.float32)
    theirs = torch.tensor(weight)
    optimizer = torch.optim.Adam([theirs], 0.1, foreach=False)
    for step in (1, 2, 3):
        theirs.grad = torch.tensor(gradient := normal(rng, 5, 7))
        optimizer.step()
        rate = 0.1 * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        way(adam_step)(weight, mean, power, gradient, rate=rate, memory=0.999)
    close(weight, theirs, 1e-4)


@pytest.mark.parametrize("orders", ["CC", "FF", "CF"])
def test_an_average_moves_in_any_order_of_memory(way, orders, rng):
    a, b = (np.array(normal(rng, 5, 7), order=order) for order in orders)
    expected = 0.75 * a + 0.25 * b
    way(move_towards)(a, b, share=0.25)
    close(a, expected)


@pytest.mark.parametrize(("rows", "order"), [(1, "F"), (9, "F"), (9, "C")])
@pytest.mark.parametrize("size", [1, 63, 64, 65, 600])
def test_the_labels_scores_and_step(way, rows, order, size, rng):
    queries, bias = normal(rng, rows, 11, density=0.5), normal(rng, size)
    vectors, labels = (
        np.array(normal(rng, size, 11), order=order),
        ones(rng, rows, size, density=0.1),
    )
    power, importance = np.float32(0.1 + rng.random((2, size)))
    scores = np.float64(queries) @ vectors.T + bias
    close(way(label_scores)(queries, vectors, bias), scores)
    errors = (expit(scores) - labels.toarray()) * importance
    gradient = np.where(queries, errors @ vectors, 0)
    new_power = 0.99 * power + 0.01 * np.mean(queries**2, axis=1) @ errors**2
    new_vectors = vectors - 0.1 * errors.T @ queries / np.sqrt(new_power)[:, None]
    found = way(label_step)(queries, vectors, bias, power, importance, labels=labels, rate=0.1)
    expected = gradient, errors.sum(axis=0), power, new_vectors
    for actual, wanted in zip((*found, new_power, vectors), expected, strict=True):
        close(actual, wanted, 1e-4)


@pytest.mark.parametrize("size", [1, 31, 32, 33, 70])
def test_the_hadamard_gradient(way, size, rng):
    book = vsa.HadamardCodebook(vsa.Space("hlb", 24, seed=0), size)
    items, queries, bias = book[list(range(size))], normal(rng, 5, 24), normal(rng, size)
    labels, table = ones(rng, 5, size, density=0.2), book._contents()[1]
    expected = (expit(queries @ items.T + bias) - labels.toarray()) @ items
    close(way(fixed_gradient)(table, queries, bias, labels=labels), expected, 1e-4)


def test_divergences_are_those_of_the_definition_also_on_a_sample_of_rows(rng):
    features = sparse.csr_array(np.float32(rng.random((2500, 5)) < [0, 0.0005, 0.01, 0.45, 1]))
    given = {"features": features, "labels": ones(rng, 2500, 9, density=0.1)}
    shares = given["labels"].sum(axis=0, dtype="d") / 2501
    close(best_divergences(shares, **given), best_divergences.declared.definition(shares, **given))


@pytest.mark.parametrize("centres", [[0, 0, 0, 0], [2, 0, 0, -1], [0, 1, 0, 0]])
def test_rows_are_centred_clipped_and_evened(way, centres, rng):
    x, centres, factors = normal(rng, 9, 4, density=0.5), np.float64(centres), np.r_[1, 0.5, 900, 0]
    given = {"features": sparse.csr_array(x), "centred": np.flatnonzero(centres)}
    z = np.clip((x - centres) * factors, -100, 100)
    expected = z / np.sqrt(0.9 * np.sum(z**2, axis=1, keepdims=True) + 2)
    close(way(scaled)(factors, centres, **given, evening=0.9, floor=2.0).toarray(), expected)


@pytest.mark.parametrize("stored", [1, 49, 63, 64, 65, 128, 3000])
def test_votes_are_those_of_the_nearest_rows(way, stored, rng):
    rows = rng.integers(-1, 3, (stored, 6)).astype("f")  # Small whole numbers tie.
    queries, labels = np.rint(normal(rng, 4, 6)), ones(rng, stored, 30, density=0.1)
    matrices = {"queries": sparse.csr_array(queries), "postings": sparse.csr_array(rows.T)}
    asked = np.tile([29, 0], (4, 1))
    candidates, shares = way(votes)(asked, **matrices, labels=labels, further=5)
    for query, own, own_shares in zip(queries, candidates, shares, strict=True):
        nearest = np.argsort(-rows @ query, kind="stable")[:50]
        weights = np.maximum(np.float64(rows[nearest] @ query), 0)[:, None] ** [2, 6]
        totals = labels.toarray()[nearest].T @ weights / np.maximum(weights.sum(axis=0), 1)
        assert own[:2].tolist() == [29, 0]
        assert len(set(own[own >= 0])) == np.sum(own >= 0)
        close(own_shares, np.where(own[:, None] < 0, 0, totals[own]))
        close(own_shares[2:, 0], np.sort(totals[1:29, 0])[:-6:-1])
