"""The network from features to the head, for training and prediction alike."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vsa.arrays import beside, ceil_div, real_part
from vsa.backends import HOST, Array, HostArray, namespace, to_numpy
from vsa.kernels.matrices import matmul
from vsa.memory.base import BaseCodebook
from vsa.memory.codebook import Codebook
from vsa.memory.hadamard import HadamardCodebook
from vsa.memory.index.ranking import top_k
from vsa.multilabel.head import LabelHead, Ranking
from vsa.multilabel.kernels.labels import BLOCK_SCORES, label_scores
from vsa.multilabel.kernels.layers import sparse_layer
from vsa.multilabel.matrices import Matrix, densified
from vsa.multilabel.settings import Settings
from vsa.space import Space

Weights = dict[str, Array]

#: With more learned labels than this, a batch trains on a sample, and scoring works in blocks.
MANY_LABELS = 8192
_PAPER_LEAK = 0.01


class _PlainHead(LabelHead):
    """One output for each label, as a baseline: nothing is unbound."""

    def queries(self, outputs: Array) -> Array:
        return outputs

    def _output_gradient(self, gradient: Array) -> Array:
        return gradient


class Layer(NamedTuple):
    """A layer's outputs, and the derivative of its activation and dropout; `None` for 1."""

    outputs: Array
    slopes: Array | None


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

    def layers(
        self, weights: Weights, features: Matrix, rng: np.random.Generator | None = None
    ) -> list[Layer]:
        """Every layer's result for scaled rows. Only training gives `rng`, and gets slopes."""
        settings, layers = self.settings, list[Layer]()
        x = sparse_layer(weights["layer0"], weights["bias0"], inputs=features)
        x = self.head.space.operands.from_host(x, "float32") if isinstance(x, np.ndarray) else x
        for i in range(1, len(settings.widths)):
            layers.append(self._rectified(x, rng))
            x = matmul(layers[-1].outputs, weights[f"layer{i}"]) + weights[f"bias{i}"]
        if settings.objective == "paper":
            x = namespace(x).tanh(x)
            return [*layers, Layer(x, 1 - x * x)]
        # Fixed label vectors need outputs of either sign.
        return [*layers, self._rectified(x, rng) if settings.learns_vectors else Layer(x, None)]

    def _rectified(self, x: Array, rng: np.random.Generator | None) -> Layer:
        """A ReLU, leaky for the paper's objective, and dropout by a random byte for each unit."""
        xp, size = namespace(x), x.shape[0] * x.shape[1]
        if rng is None and self.settings.objective != "paper":
            return Layer(xp.maximum(x, xp.zeros_like(x)), None)
        slopes = xp.astype(x > 0, x.dtype)
        if self.settings.objective == "paper":
            slopes = slopes * (1 - _PAPER_LEAK) + _PAPER_LEAK
        if rng and (threshold := min(round(256 * self.settings.dropout), 255)):
            draws = rng.bit_generator.random_raw(ceil_div(size, 8)).view(np.uint8)[:size]
            slopes *= xp.astype(beside((draws >= threshold).reshape(x.shape), x), x.dtype)
            slopes *= 256 / (256 - threshold)
        return Layer(x * slopes, slopes)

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
            space = settings.space(HOST.name)
            vectors = np.ascontiguousarray(space.random(len(shares)).real, np.float32)
            length = space.model.energy**0.5
            # Under the paper's loss, Adam soon merges vectors whose elements are too small.
            vectors *= max(1, 0.25 * settings.dim**0.5 / length) if paper else 0.5 / length
            weights["vectors"] = vectors
        if not paper:
            weights["bias"] = np.log(shares / (1 - shares)).astype(np.float32)
        return weights


class Opinion:
    """What a network makes of some scaled rows. It takes and gives NumPy arrays."""

    def __init__(self, network: Network, weights: Weights, features: Matrix) -> None:
        self._head, self._weights = network.head, label_weights(weights)
        self.outputs = network.layers(weights, features)[-1].outputs
        self._scores: HostArray | None = None
        if is_tiled(weights):
            self._scores = self.scores(slice(None))

    def scores(self, rows: slice) -> HostArray:
        """Every label's score for some of the rows."""
        head, weights, outputs = self._head, self._weights, self.outputs[rows, :]
        if self._scores is not None:
            return self._scores[rows]
        if len(weights) < 2:
            return to_numpy(head.scores(outputs, **weights))
        return to_numpy(label_scores(real_part(head.queries(outputs)), *weights.values()))

    def loss(self, rows: slice, labels: Matrix) -> float:
        """The head's loss, summed over some of the rows."""
        if self._head.objective == "paper":
            outputs = self.outputs[rows, :]
            mean = self._head.loss(outputs, densified(labels, outputs), **self._weights)
            return float(mean) * len(outputs)
        scores = self.scores(rows)
        # log(1 + eˣ) is x from 20 on. NumPy's own logaddexp is ten times slower.
        softened = np.maximum(np.log(1 + np.exp(np.clip(scores, -80, 20))), scores)
        return float(softened.sum(axis=1).sum(dtype="d") - scores[labels.nonzero()].sum(dtype="d"))

    def best(self, k: int) -> Ranking:
        """The k best labels, or all if there are fewer."""
        if self._scores is None:
            return Ranking(*map(to_numpy, self._head.rank(self.outputs, k, **self._weights)))
        scores, indices = top_k(self._scores, k=min(k, self._scores.shape[1]))
        return Ranking(indices, scores)

    def of(self, labels: HostArray) -> HostArray:
        """The scores of some labels for each row: (rows, n) to (rows, n)."""
        if self._scores is not None:
            return self._scores[np.arange(len(labels))[:, None], labels]
        step = max(1, BLOCK_SCORES // self._weights["bias"].shape[0])
        scores = np.empty(labels.shape, np.float32)
        for start in range(0, len(labels), step):
            block = self.scores(rows := slice(start, min(start + step, len(labels))))
            scores[rows] = block[np.arange(len(block))[:, None], labels[rows]]
        return scores


def label_weights(weights: Weights) -> Weights:
    """The keyword arguments for the head."""
    return {name: weights[name] for name in ("vectors", "bias") if name in weights}


def is_tiled(weights: Weights) -> bool:
    """Whether all labels are scored at once by the kernel that skips zeros."""
    return "vectors" in weights and "bias" in weights and weights["bias"].shape[0] <= MANY_LABELS


def laid_out(weights: dict[str, HostArray]) -> dict[str, HostArray]:
    """The weights in the order of memory that the kernels read fastest."""
    if not is_tiled(weights):
        return weights
    return weights | {"vectors": np.asfortranarray(weights["vectors"])}
