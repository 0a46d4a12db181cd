"""`Classifier`: what training gives. It predicts without Torch."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
from scipy.special import expit

from vsa.backends import HostArray, to_numpy
from vsa.multilabel.head import Ranking
from vsa.multilabel.matrices import as_features, as_labels
from vsa.multilabel.metrics import checked_ks, inverse_propensities, ranking_metrics
from vsa.multilabel.network import Network, Weights, label_weights
from vsa.multilabel.scaling import Scaler
from vsa.multilabel.settings import Settings

_BLOCK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Columns:
    """The shape of the training data, and which of its features and labels occurred."""

    rows: int
    n_features: int
    n_labels: int
    #: The index that a LIBSVM file gives to the first feature.
    index_base: int
    features: HostArray
    labels: HostArray
    label_counts: HostArray


@dataclass(frozen=True, eq=False)
class Classifier:
    """A trained network and its labels, from `train` or `vsa.load`.

    `history` has an entry for each epoch, and `epochs` says how many the weights were trained for.
    """

    columns: Columns = field(repr=False)
    scaler: Scaler | None = field(repr=False)
    network: Network = field(repr=False)
    weights: Weights = field(repr=False)
    history: list[dict[str, Any]] = field(repr=False)
    epochs: int

    @property
    def settings(self) -> Settings:
        return self.network.settings

    def predict(self, features: Any, k: int = 5) -> Ranking:
        """Each row's k best labels, and their probabilities (cosines for the paper's objective).

        A label that no training row had is never given, so there may be fewer than k.
        """
        features, (k,) = as_features(features), checked_ks([k])
        if features.shape[1] != self.columns.n_features:
            raise ValueError(
                f"the model takes {self.columns.n_features} features, not {features.shape[1]}"
            )
        head, shape = self.network.head, (features.shape[0], min(k, self.columns.labels.size))
        indices, scores = np.empty(shape, np.int64), np.empty(shape, np.float32)
        for start in range(0, features.shape[0], _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            inputs = features[rows][:, self.columns.features]
            products = (self.scaler(inputs) if self.scaler else inputs) @ self.weights["layer0"]
            outputs = self.network.outputs(
                self.weights, head.space.operands.from_host(products, "float32")
            )
            ranking = head.rank(outputs, k, **label_weights(self.weights))
            indices[rows] = self.columns.labels[to_numpy(ranking.indices)]
            scores[rows] = to_numpy(ranking.scores)
        return Ranking(indices, scores if head.objective == "paper" else expit(scores))

    def evaluate(
        self,
        features: Any,
        labels: Any,
        ks: int | Iterable[int] = (1, 3, 5),
        *,
        a: float = 0.55,
        b: float = 1.5,
    ) -> dict[str, float]:
        """P@k, nDCG@k, PSP@k and PSnDCG@k in percent. `a` and `b` shape the propensities.

        The labels may have further columns, for labels that were unknown in training.
        """
        features, sizes, columns = as_features(features), checked_ks(ks), self.columns
        labels = as_labels(labels, features.shape[0])
        if labels.shape[1] < columns.n_labels:
            raise ValueError(f"the model has {columns.n_labels} labels, not {labels.shape[1]}")
        if not labels.shape[0]:
            raise ValueError("there are no rows to evaluate on")
        counts = np.zeros(labels.shape[1])
        counts[columns.labels] = columns.label_counts
        weights = inverse_propensities(counts, columns.rows, a, b)
        return ranking_metrics(self.predict(features, sizes[-1]).indices, labels, sizes, weights)

    def __vsa_save__(self) -> dict[str, Any]:
        return {
            "space": self.network.head.space,
            "codebook": self.network.head.codebook,
            "settings": asdict(self.settings) | {"hidden": list(self.settings.hidden)},
            "columns": vars(self.columns),
            "scaler": self.scaler and vars(self.scaler),
            "weights": self.weights,
            "history": tuple(self.history),
            "epochs": self.epochs,
        }

    @classmethod
    def __vsa_load__(cls, state: dict[str, Any]) -> Self:
        space = state["space"]
        network = Network.around(Settings(**state["settings"]), space, state["codebook"])
        # The first layer meets sparse features, so it stays with SciPy whatever the backend.
        weights = {
            name: values if name == "layer0" else space.operands.from_host(values, "float32")
            for name, values in state["weights"].items()
        }
        columns, scaler = Columns(**state["columns"]), state["scaler"] and Scaler(**state["scaler"])
        return cls(columns, scaler, network, weights, state["history"], state["epochs"])
