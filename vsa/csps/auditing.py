"""Measuring what a host can learn from what it is sent, and from what it replies."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from torch import nn

from vsa.backends import Device, HostArray, get_backend
from vsa.csps.descent import Settings, fit, seeded
from vsa.csps.halves import Client, Host
from vsa.csps.hiding import conceal, pad
from vsa.csps.images import Images, as_floats
from vsa.csps.inference import accuracy, infer
from vsa.csps.magnitudes import correlation, magnitudes
from vsa.csps.networks import build_adversary
from vsa.csps.schemes import DEFAULT, Scheme, get_scheme
from vsa.operands import whole_number

#: The attackers hold several copies of their images, so larger images mean fewer of them.
MAX_PIXELS = 1 << 25

_ATTACK = Settings(epochs=4, rate=0.003)
_LEAST_STEPS = 200
_PROBE_WIDTH = 128


class Finding(NamedTuple):
    """One attack's score beside that of chance: a percentage, a correlation or a Rand index."""

    attack: str
    #: "inputs" or "outputs", of the host.
    on: str
    score: float
    chance: float
    unit: str


class Audit(NamedTuple):
    """The findings, and how many images the attackers learned from and were tested on."""

    findings: list[Finding]
    train_images: int
    test_images: int

    def score(self, attack: str, on: str = "inputs") -> float:
        return {(found.attack, found.on): found.score for found in self.findings}[attack, on]


def audit(
    images: Images,
    test: Images,
    subject: str | Scheme | tuple[Host, Client] = DEFAULT,
    *,
    samples: int = 12_000,
    device: Device | None = None,
    seed: int | None = None,
) -> Audit:
    """Attack a scheme, or a trained (host, client) and so the host's outputs too.

    Parameters
    ----------
    images, test : Images
    subject : str, Scheme or (Host, Client)
    samples : int
        The attackers learn from at most so many of `images`, hidden and with their labels, and are
        scored on at most half as many of `test`.
    device, seed : optional
        Where the attackers run; what fixes them and the secrets.

    Returns
    -------
    Audit
        Its `findings` list every attack, and `score(attack, on="inputs")` picks one.

    Examples
    --------
    >>> images = vsa.csps.Images(np.eye(4).reshape(4, 1, 2, 2), [0, 0, 1, 1])
    >>> round(vsa.csps.audit(images, images, "hlb").score("magnitudes: pixels"), 2)
    1.0
    """
    place = get_backend("torch").device(device)
    host, client = subject if isinstance(subject, tuple) else (None, None)
    scheme = subject[1].scheme if isinstance(subject, tuple) else get_scheme(subject)
    shape, classes = (client or images).shape, (client or images).classes
    count = min(whole_number(samples, "samples", 4), max(4, MAX_PIXELS // prod(shape)))
    known = images.sample(count).matching(shape, classes)
    unknown = test.sample(count // 2).matching(shape, classes)
    if min(len(known), len(unknown)) < 2:
        raise ValueError("an audit needs at least two training images and two test images")

    originals = as_floats(unknown.pixels)
    hidden, _ = conceal(np.concatenate([as_floats(known.pixels), originals]), scheme, seed=seed)
    attacker = _Attacker(known, unknown, place, seed)
    findings = list(_reconstructions(pad(originals, hidden.shape), hidden[len(known) :]))
    findings += attacker.attack(hidden, "inputs")
    if host is not None and client is not None:
        replies = host(hidden)
        findings += attacker.attack(replies, "outputs")
        scores = infer(client.adversary, replies[len(known) :])
        findings.append(attacker.graded("training's adversary", "outputs", scores))
    return Audit(findings, len(known), len(unknown))


def _reconstructions(originals: HostArray, hidden: HostArray) -> Iterator[Finding]:
    seen = magnitudes(hidden)
    for domain, truth in magnitudes(originals).items():
        # Images resemble each other, so chance is the correlation with another image.
        score, chance = (correlation(seen[domain], np.roll(truth, by, axis=0)) for by in (0, 1))
        yield Finding(f"magnitudes: {domain}", "inputs", score, chance, "correlation")


class _Attacker:
    """A host that has the labels of the `known` images, which come first in all that it sees."""

    def __init__(
        self, known: Images, unknown: Images, device: torch.device, seed: int | None
    ) -> None:
        self.labels, self.truth, self.classes = known.targets, unknown.targets, len(known.classes)
        self.device, self.seed = device, seed

    def attack(self, seen: HostArray, on: str) -> Iterator[Finding]:
        split = len(self.labels)
        views = [seen.reshape(len(seen), -1), *magnitudes(seen).values()]
        yield Finding("clustering", on, self._cluster(views[0][split:]), 0.0, "ARI")
        best = max(self._cluster(view[split:]) for view in views[1:])
        yield Finding("clustering of magnitudes", on, best, 0.0, "ARI")

        features = np.concatenate(views, axis=1)
        del views
        features -= features[:split].mean(axis=0)
        # The floor keeps a feature that is nearly constant in training from swamping the test.
        deviations = features[:split].std(axis=0)
        features /= deviations + 0.01 * deviations.mean() + np.finfo(np.float32).tiny
        with seeded(self.seed):
            probe = nn.Sequential(
                nn.Linear(features.shape[1], _PROBE_WIDTH),
                nn.ReLU(),
                nn.Linear(_PROBE_WIDTH, self.classes),
            )
            adversary = build_adversary(seen.shape[1:], self.classes, _ATTACK.size)
        yield self.graded("probe", on, self._learn(probe, features))
        yield self.graded("new adversary", on, self._learn(adversary, seen))

    def graded(self, attack: str, on: str, scores: HostArray) -> Finding:
        commonest = 100 * float(np.bincount(self.truth).max()) / len(self.truth)
        return Finding(attack, on, accuracy(scores, self.truth), commonest, "%")

    def _learn(self, network: nn.Module, inputs: HostArray) -> HostArray:
        split = len(self.labels)
        # An attacker that stopped early on a small set would make any scheme look safe.
        epochs = max(_ATTACK.epochs, _LEAST_STEPS // max(1, split // _ATTACK.batch))
        settings = replace(_ATTACK, epochs=epochs, seed=self.seed)
        fit(network, inputs[:split], self.labels, settings, self.device)
        return infer(network, inputs[split:])

    def _cluster(self, rows: HostArray) -> float:
        seed = None if self.seed is None else self.seed % (1 << 32)
        with warnings.catch_warnings():  # Rows that are all alike are a result, not a problem.
            warnings.simplefilter("ignore", ConvergenceWarning)
            means = KMeans(len(np.unique(self.truth)), max_iter=50, random_state=seed)
            return float(adjusted_rand_score(self.truth, means.fit_predict(rows)))
