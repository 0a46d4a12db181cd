"""The trainer's shortcuts against autograd on dense matrices."""

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.stats import entropy
from support import close, host, need_lossless

from vsa.multilabel import Settings, descent, generate
from vsa.multilabel.checkpoint import Checkpoint
from vsa.multilabel.network import Network, label_weights
from vsa.multilabel.scaling import Scaler

FEATURES, LABELS = generate(12, 300, 70, features_per_row=10)


def by_autograd(settings, weights):
    head = Network.new(settings, settings.space("torch"), 70).head
    leaves = {name: torch.tensor(x, requires_grad=True) for name, x in weights.items()}
    x = torch.tensor(FEATURES.toarray()) @ leaves["layer0"] + leaves["bias0"]
    paper = settings.objective == "paper"
    x = torch.nn.functional.leaky_relu(x, 0.01 * paper) @ leaves["layer1"] + leaves["bias1"]
    outputs = x.tanh() if paper else x.relu() if settings.learns_vectors else x
    head.loss(outputs, torch.tensor(LABELS.toarray()), **label_weights(leaves)).backward()
    return {name: x.grad.numpy() * (1 if paper else 12) for name, x in leaves.items()}


def one_step(rng, backend="numpy", **given):
    """The gradients that autograd finds, the state after a step, and the weights before it."""
    settings = Settings.choose(12, 300, 70, **{"dim": 16, "hidden": 8, "dropout": 0} | given)
    network = Network.new(settings, settings.space(backend), 70)
    before = {
        k: 3 * x for k, x in network.initial_weights(300, np.geomspace(1e-6, 0.9, 70)).items()
    }
    state = Checkpoint("", {name: x.copy() for name, x in before.items()})
    descent.Descent(network, FEATURES, LABELS, state).step(np.arange(12), rng)
    return by_autograd(settings, before), state, before


def check_step(expected, state, before):
    means = {k.removeprefix("mean "): x for k, x in state.optimizer.items() if "mean" in k}
    assert set(means) >= {"bias0", "layer1", "bias1"}
    for name, mean in means.items():  # Adam's first mean is a tenth of the gradient.
        close(10 * mean, expected[name], 1e-4)
    for name in {"layer0", "vectors"} & before.keys() - means.keys():
        change = before[name] - host(state.weights[name])
        close(
            change * np.sqrt(host(state.optimizer[f"power {name}"]))[:, None] / FACTORS[name],
            expected[name],
            1e-3,
        )


FACTORS = {"layer0": 2e-4 * descent._FEATURE_RATE, "vectors": 2e-4 * descent._LABEL_RATE}


@pytest.mark.parametrize("head", ["learned", "fixed", "hadamard"])
def test_a_step_follows_the_gradient_for_every_model(model, head, rng):
    if head == "hadamard":
        need_lossless(model)
    check_step(*one_step(rng, model=model, head=head))


@pytest.mark.parametrize(
    "given", [{"head": "plain"}, {"head": "hadamard", "dim": 24}, {"objective": "paper"}, {}]
)
def test_a_step_on_torch_follows_the_gradient(given, rng):
    check_step(*one_step(rng, "torch", **given))


def test_sampled_labels_give_the_gradient_on_average(rng, monkeypatch):
    monkeypatch.setattr(descent, "MANY_LABELS", 10)
    monkeypatch.setattr(descent, "NEGATIVES", 35)
    draws = [one_step(rng) for _ in range(150)]
    for name in ("bias", "bias0", "layer1"):
        mean = np.mean([10 * state.optimizer[f"mean {name}"] for _, state, _ in draws], axis=0)
        close(mean, draws[0][0][name], 0.15)
    _, state, before = draws[0]
    assert 35 <= (state.weights["vectors"] != before["vectors"]).any(axis=1).sum() < 70


def test_sparse_features_are_weighed_by_their_best_labels_divergence(rng):
    labels = rng.random((200, 6)) < 0.15
    features = np.c_[labels[:, :2] & (rng.random((200, 2)) < 0.7), rng.random((200, 3)) < 0.1]
    shares, expected = labels.sum(axis=0) / 201, []
    for column in features.T:
        counts = labels[column].sum(axis=0)
        p = shares[counts > 1]
        q = (counts[counts > 1] - 1 + 5 * p) / (column.sum() + 4)
        expected.append(np.sqrt(0.02 + entropy([q, 1 - q], [p, 1 - p]).max()))
    scaler = Scaler.fit(*(sparse.csr_array(np.float32(x)) for x in (features, labels)))
    close(scaler.factors / scaler.factors[0], np.array(expected) / expected[0])
    assert scaler.factors[:2].min() > 3 * scaler.factors[2:].max()
