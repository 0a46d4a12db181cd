import copy
import pickle

import jax
import numpy as np
import pytest
import torch
from support import Target, close, cosine, host, need_lossless

import vsa
from vsa.memory.index import ranking
from vsa.multilabel import LabelHead

LABELS = 40


@pytest.fixture
def truth(rng):
    return np.float32(rng.permuted(np.tile(np.arange(LABELS) < 3, (6, 1)), axis=1))


def items(head):
    return host(head.codebook[list(range(LABELS))])


def cross_entropy(scores, truth):
    probabilities = 1 / (1 + np.exp(-np.float64(scores)))
    return -np.log(np.where(truth, probabilities, 1 - probabilities)).sum(axis=1).mean()


@pytest.mark.parametrize("objective", ["logistic", "paper"])
@pytest.mark.parametrize("kind", [vsa.Codebook, vsa.HadamardCodebook])
def test_targets_rank_their_own_labels_first(model, kind, objective, truth):
    need_lossless(model, kind is vsa.HadamardCodebook)
    space = Target("numpy").space(model, 1024)
    head = LabelHead(space, kind(space, LABELS), objective=objective)
    targets = head.targets(truth)
    close(targets, space.bind(truth @ items(head), space["present"]))
    best = np.sort(head.rank(targets, 3).indices)
    np.testing.assert_array_equal(best, np.nonzero(truth)[1].reshape(-1, 3))


@pytest.mark.parametrize("kind", [vsa.Codebook, vsa.HadamardCodebook, "learned"])
def test_logistic_scores_and_loss_follow_the_definition(backend, kind, truth, rng):
    space = backend.space("map-b", 16)
    head = LabelHead(space, None if kind == "learned" else kind(space, LABELS))
    outputs, bias = rng.normal(size=(6, 16)), rng.normal(size=LABELS)
    vectors = rng.normal(size=(LABELS, 16)) / 4 if kind == "learned" else items(head) / 4
    given = {"bias": backend.array(bias)}
    if kind == "learned":
        given["vectors"] = backend.array(vectors)
    scores = (outputs * host(space["present"])) @ vectors.T + bias
    close(backend.call(head.scores, backend.array(outputs), **given), scores)
    loss = backend.call(head.loss, backend.array(outputs), backend.array(truth), **given)
    close(loss, cross_entropy(scores, truth))
    best = backend.call(head.rank, backend.array(outputs), 4, **given)
    np.testing.assert_array_equal(host(best.indices), np.argsort(-scores)[:, :4])
    close(best.scores, -np.sort(-scores)[:, :4])


@pytest.mark.parametrize("corrected", [False, True])
def test_the_papers_loss_follows_the_definition(backend, corrected, truth, rng):
    space = backend.space("hlb", 256, mu=0.5)
    head = LabelHead(space, LABELS, objective="paper", absent=True, corrected=corrected)
    outputs, vectors = rng.normal(size=(6, 256)), items(head)
    present = cosine(outputs / host(space["present"]), truth @ vectors)
    absent = cosine(outputs / host(space["absent"]), (1 - truth) @ vectors)
    if corrected:
        gain = np.sqrt((outputs**2).sum(axis=1) / (256 * (0.25 + 1 / 256) ** 2))
        present, absent = np.clip(gain * present, 0, 1), gain * absent
    expected = np.mean(1 - present + np.clip(absent, 0, 1))
    close(backend.call(head.loss, backend.array(outputs), backend.array(truth)), expected, 1e-3)
    close(
        backend.call(head.scores, backend.array(outputs)),
        cosine((outputs / host(space["present"]))[:, None], vectors),
    )


@pytest.mark.parametrize("objective", ["logistic", "paper"])
def test_torch_and_jax_give_the_same_finite_gradient(model, objective, truth, rng):
    heads = [
        LabelHead(Target(name, "cpu").space(model, 16), LABELS, objective=objective)
        for name in ("torch", "jax")
    ]
    outputs = np.float32(rng.normal(size=(6, 16)))
    truth[0], outputs[1] = 0, 0
    leaf = torch.tensor(outputs, requires_grad=True)
    heads[0].loss(leaf, torch.tensor(truth)).backward()
    gradient = jax.jit(jax.grad(heads[1].loss))(jax.numpy.asarray(outputs), truth)
    assert np.isfinite(host(gradient)).all()
    assert leaf.grad.isfinite().all()
    close(leaf.grad[2:], host(gradient)[2:], 1e-3)


def test_ranking_in_blocks_is_ranking_at_once(rng, monkeypatch):
    monkeypatch.setattr(ranking, "_BLOCK_ELEMENTS", 128)
    space = vsa.Space("hlb", 16, seed=0)
    outputs, bias = np.float32(rng.normal(size=(9, 16))), np.float32(rng.normal(size=LABELS))
    head = LabelHead(space, vsa.HadamardCodebook(space, LABELS))
    expected = np.argsort(-head.scores(outputs, bias=bias))
    for vectors in (None, head.initial_vectors()):
        best = head.rank(outputs, 99, vectors=vectors, bias=bias)
        np.testing.assert_array_equal(best.indices, expected)


def test_a_head_pickles_and_copies(truth):
    head = LabelHead(vsa.Space("hrr", 64), LABELS)
    for twin in (copy.deepcopy(head), pickle.loads(pickle.dumps(head))):
        close(twin.targets(truth), head.targets(truth))


def test_wrong_shapes_are_named(truth):
    space = vsa.Space("hlb", 16, seed=0)
    head, outputs = LabelHead(space, LABELS), space.random(6)
    for call, message in [
        (lambda: head.loss(outputs, truth[:, :3]), r"shape \(6, 40\), not \(6, 3\)"),
        (lambda: head.targets(truth[0]), r"shape \(n, 40\)"),
        (lambda: head.rank(outputs[0]), r"shape \(n, 16\)"),
        (lambda: head.scores(outputs, bias=np.zeros(3)), r"shape \(40,\)"),
        (lambda: head.scores(outputs, vectors=np.zeros((3, 8))), r"\(labels, 16\)"),
        (lambda: LabelHead(space).scores(outputs), "pass vectors="),
        (lambda: LabelHead(space, 3, objective="hinge"), "logistic or paper"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
