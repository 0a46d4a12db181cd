"""`Descent`: epochs of updates to a network's weights, on NumPy or Torch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vsa.arrays import beside, ceil_div, real_part
from vsa.backends import Array, HostArray, namespace, to_numpy
from vsa.multilabel.checkpoint import Checkpoint
from vsa.multilabel.gradients import backpropagate, by_torch, fixed_logistic
from vsa.multilabel.kernels.labels import label_step
from vsa.multilabel.kernels.layers import MEMORY, MOMENTUM, adam_step, move_towards, row_step
from vsa.multilabel.matrices import Matrix, column_sums, used_columns
from vsa.multilabel.network import MANY_LABELS, Network, Weights, label_weights, laid_out

#: With many labels, a batch meets its own and this many others.
NEGATIVES = 2048
_PAPER_DECAY, _PAPER_MEMORY = 0.8, 0.999
# The learning rate's factors for the tables. Each row of the first layer meets few examples.
_FEATURE_RATE, _LABEL_RATE = 16.0, 0.75
_AVERAGES_PER_EPOCH = 4
# Of n snapshots, the average gives the i-th a weight proportional to about i to this power.
_RECENCY = 4


@dataclass(frozen=True, eq=False)
class Descent:
    """Trains a network on scaled features, changing `state` in place."""

    network: Network
    features: Matrix
    labels: Matrix
    state: Checkpoint

    def __post_init__(self) -> None:
        state, (rows, columns) = self.state, self.features.shape
        if not state.weights:
            shares = (column_sums(self.labels) + 0.5) / (rows + 1)
            state.weights = self.network.initial_weights(columns, shares)
        from_host = self.network.head.space.operands.from_host
        for group in (state.weights, state.average, state.optimizer):
            group |= {name: from_host(x, "float32") for name, x in laid_out(group).items()}

    def run_epoch(self, rows: HostArray, report: Callable[[float], None]) -> None:
        """Train on the given rows, in an order that follows from the seed and the epoch."""
        state, settings = self.state, self.network.settings
        rng = np.random.default_rng([settings.seed, 2, state.epoch])
        batches = np.array_split(rng.permutation(rows), ceil_div(rows.size, settings.batch_size))
        parts = np.array_split(np.arange(len(batches)), min(_AVERAGES_PER_EPOCH, len(batches)))
        with np.errstate(all="ignore"):  # A run that diverges is reported below.
            for place, part in enumerate(parts):
                for number in part:
                    self.step(batches[number], rng)
                    report((number + 1) / len(batches))
                if settings.objective != "paper":
                    self._average(state.epoch * len(parts) + place + 1)
            # What overflows anywhere reaches the first bias, and what is about to is in the last.
            peaks = [np.abs(to_numpy(x)).max() for x in state.weights.values() if x.ndim == 1]
        state.epoch += 1
        if not all(peak < 1e15 for peak in peaks):
            raise ValueError("training diverged; scale the features, or lower the learning rate")

    def step(self, rows: HostArray, rng: np.random.Generator) -> None:
        """One update of all weights."""
        state, settings, head = self.state, self.network.settings, self.network.head
        weights, features, labels = state.weights, self.features[rows], self.labels[rows]
        layers = self.network.layers(weights, features, rng)
        outputs, own = layers[-1].outputs, label_weights(weights)
        state.steps += 1
        if settings.objective == "paper":
            gradient, *others = by_torch(head, own, outputs, labels)
            gradients = dict(zip(own, others, strict=True))
        elif settings.learns_vectors:
            gradient, gradients = self._label_step(outputs, labels, rng)
        else:  # The bias stays at the labels' prior, so nothing is trained for each label.
            gradient, gradients = fixed_logistic(head, own["bias"], outputs, labels), {}
        inner, errors = backpropagate(weights, layers, gradient)
        table, rate = weights["layer0"], settings.learning_rate
        if settings.objective == "paper":
            inner["layer0"] = beside(features.T @ to_numpy(errors), table)
            self._adam(gradients | inner, rate * _PAPER_DECAY**state.epoch, _PAPER_MEMORY)
        else:
            power = self._kept("power layer0", table[:, 0])
            row_step(table, power, errors, inputs=features, rate=self._rate(_FEATURE_RATE))
            self._adam(gradients | inner, rate, MEMORY)

    def _label_step(
        self, outputs: Array, labels: Matrix, rng: np.random.Generator
    ) -> tuple[Array, Weights]:
        """Update the label vectors. Gives the gradients for the outputs and for the bias."""
        head, (vectors, bias) = self.network.head, label_weights(self.state.weights).values()
        xp, queries = namespace(outputs), real_part(head.queries(outputs))
        power, rate = self._kept("power vectors", bias), self._rate(_LABEL_RATE)
        if labels.shape[1] <= MANY_LABELS:
            operands = queries, vectors, bias, power, xp.ones_like(bias)
            gradient, bias_gradient = label_step(*operands, labels=labels, rate=rate)
        else:
            chosen, importance, labels = sample_labels(labels, rng)
            chosen, bias_gradient = beside(chosen, bias), xp.zeros_like(bias)
            some = vectors[chosen], bias[chosen], power[chosen], beside(importance, bias)
            gradient, bias_gradient[chosen] = label_step(queries, *some, labels=labels, rate=rate)
            vectors[chosen], power[chosen] = some[0], some[2]
        return head._output_gradient(gradient), {"bias": bias_gradient}

    def _adam(self, gradients: Weights, rate: float, memory: float) -> None:
        steps = self.state.steps
        rate *= (1 - memory**steps) ** 0.5 / (1 - MOMENTUM**steps)
        for name, gradient in gradients.items():
            weight = self.state.weights[name]
            mean, power = (self._kept(f"{part} {name}", weight) for part in ("mean", "power"))
            adam_step(weight, mean, power, gradient, rate=rate, memory=memory)

    def _rate(self, factor: float) -> float:
        """RMSprop's rate, corrected for the steps that its mean square has not yet had."""
        warmed: float = (1 - MEMORY**self.state.steps) ** 0.5
        return self.network.settings.learning_rate * factor * warmed

    def _kept(self, name: str, like: Array) -> Array:
        """An array of the optimizer's, which starts as zeros."""
        if name not in self.state.optimizer:
            self.state.optimizer[name] = namespace(like).zeros_like(like)
        return self.state.optimizer[name]

    def _average(self, count: int) -> None:
        average, share = self.state.average, (_RECENCY + 1) / (count + _RECENCY)
        for name, weight in self.state.weights.items():
            if name in average:
                move_towards(average[name], weight, share=share)
            else:
                average[name] = weight * 1  # A copy in the same order of memory.


def sample_labels(labels: Matrix, rng: np.random.Generator) -> tuple[HostArray, HostArray, Matrix]:
    """The batch's labels and random others, weights for an unbiased gradient, and their columns."""
    chosen, kept = used_columns(labels, rng.choice(labels.shape[1], NEGATIVES, replace=False))
    importance = np.full(chosen.size, labels.shape[1] / NEGATIVES, np.float32)
    importance[kept.indices] = 1
    return chosen, importance, kept
