"""The network from features to the head, for training and prediction alike."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from vsa.arrays import clip
from vsa.backends import Array, HostArray, backend_of
from vsa.memory.base import BaseCodebook
from vsa.memory.codebook import Codebook
from vsa.memory.hadamard import HadamardCodebook
from vsa.multilabel.head import LabelHead
from vsa.multilabel.settings import Settings
from vsa.space import Space

Weights = dict[str, Array]


class _PlainHead(LabelHead):
    """One output for each label, as a baseline: nothing is unbound."""

    def queries(self, outputs: Array) -> Array:
        return outputs


@dataclass(frozen=True, eq=False)
class Network:
    """Layer i has the weights "layer<i>", inputs by outputs, and "bias<i>".

    The head takes "vectors" and "bias", where there are any.
    """

    settings: Settings
    head: LabelHead

    @classmethod
    def around(cls, settings: Settings, space: Space, codebook: BaseCodebook | None) -> "Network":
        kind = _PlainHead if settings.head == "plain" else LabelHead
        terms = {"absent": settings.absent, "corrected": settings.corrected}
        return cls(settings, kind(space, codebook, objective=settings.objective, **terms))

    @classmethod
    def new(cls, settings: Settings, space: Space, labels: int) -> "Network":
        kind = {"fixed": Codebook, "hadamard": HadamardCodebook}.get(settings.head)
        return cls.around(settings, space, kind(space, labels) if kind else None)

    def outputs(
        self, weights: Weights, products: Array, drop: Callable[[Array], Array] = lambda x: x
    ) -> Array:
        """The output vectors, from the product of the features with "layer0"."""
        backend, paper = backend_of(products), self.settings.objective == "paper"
        x = products + weights["bias0"]
        for i in range(1, len(self.settings.widths)):
            x = backend.xp.maximum(x, 0.01 * x) if paper else clip(x, 0.0, None)
            x = backend.matmul(drop(x), weights[f"layer{i}"]) + weights[f"bias{i}"]
        if paper:
            return backend.xp.tanh(x)
        # Fixed label vectors need outputs of either sign.
        return drop(clip(x, 0.0, None)) if self.settings.learns_vectors else x

    def initial_weights(self, features: int, shares: HostArray) -> dict[str, HostArray]:
        """Weights to start from, given the share of the rows that has each label."""
        settings, paper = self.settings, self.settings.objective == "paper"
        rng = np.random.default_rng([settings.seed, 0])

        def uniform(deviation: float, *shape: int) -> HostArray:
            values = rng.random(shape, np.float32)
            values -= 0.5
            values *= deviation * 12**0.5
            return values

        weights = {}
        for i, (inputs, outputs) in enumerate(pairwise((features, *settings.widths))):
            # Scaled rows have unit length, however many features they have.
            deviation = 0.1 if settings.scale and not i else (3 * inputs) ** -0.5
            weights[f"layer{i}"] = uniform(deviation, inputs, outputs)
            weights[f"bias{i}"] = np.zeros(outputs, np.float32)
        if settings.learns_vectors:
            space = settings.space("numpy")
            vectors = np.ascontiguousarray(space.random(len(shares)).real, np.float32)
            length = space.model.energy**0.5
            # Under the paper's loss, Adam soon merges vectors whose elements are too small.
            vectors *= max(1, 0.25 * settings.dim**0.5 / length) if paper else 0.5 / length
            weights["vectors"] = vectors
        if not paper:
            weights["bias"] = np.log(shares / (1 - shares)).astype(np.float32)
        return weights


def label_weights(weights: Weights) -> Weights:
    """The keyword arguments for the head."""
    return {name: weights[name] for name in ("vectors", "bias") if name in weights}
