"""`Classifier`: what training gives. It predicts without Torch."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from vsa.backends import HostArray
from vsa.memory.base import BaseCodebook
from vsa.multilabel.dataset import indicators, numbered, split_words
from vsa.multilabel.head import Ranking
from vsa.multilabel.matrices import MAX_FEATURES, MAX_LABELS, Matrix, as_features, as_labels
from vsa.multilabel.memory import Memory
from vsa.multilabel.metrics import checked_ks, inverse_propensities, ranking_metrics
from vsa.multilabel.network import Network, Opinion, Weights, laid_out
from vsa.multilabel.scaling import Scaler
from vsa.multilabel.settings import Settings
from vsa.operands import whole_number

_BLOCK_ROWS, _BLOCK_PLACES = 1024, 1 << 20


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

    def __post_init__(self) -> None:
        whole_number(self.rows, "the number of rows", 1)
        whole_number(self.index_base, "the index base", 0)
        for used, size, limit in (
            (self.features, self.n_features, MAX_FEATURES),
            (self.labels, self.n_labels, MAX_LABELS),
        ):
            is_list = used.ndim == 1 and used.size and used.dtype.kind == "i"
            if not (
                is_list and 0 <= used.min() <= used.max() < whole_number(size, "a size", 1) <= limit
            ):
                raise ValueError("the columns that occurred are not among the training data's")
        if self.label_counts.shape != self.labels.shape or (np.diff(self.features) <= 0).any():
            raise ValueError("the columns that occurred are not listed once each")

    def known(self, features: Matrix) -> Matrix:
        """The columns of the features that occurred in training."""
        if self.features.size == self.n_features:
            return features
        places = self.features.searchsorted(features.indices)
        kept = (self.features.take(places, mode="clip") == features.indices).nonzero()[0]
        parts = features.data[kept], places[kept], kept.searchsorted(features.indptr)
        return sparse.csr_array(parts, shape=(features.shape[0], self.features.size))


@dataclass(frozen=True, eq=False)
class Classifier:
    """A trained network and its labels, from `train` or `vsa.load`.

    Attributes
    ----------
    settings : Settings
    history : list of dict
        The network's `loss` and `nDCG@5` on the held-out rows after each `epoch`.
    epochs : int
        How many epochs it trained for, not counting the last pass on all rows.
    words, tags : list of str, or None
        The vocabulary, if it was trained on text, and the labels' names, if they had any.

    Examples
    --------
    >>> classifier = vsa.multilabel.train(np.eye(3), np.eye(3), dim=64)
    >>> vsa.save(classifier, "tags.safetensors")
    >>> vsa.load("tags.safetensors").settings.dim
    64
    """

    columns: Columns = field(repr=False)
    scaler: Scaler | None = field(repr=False)
    network: Network = field(repr=False)
    weights: Weights = field(repr=False)
    history: list[dict[str, Any]] = field(repr=False)
    epochs: int
    memory: Memory | None = field(default=None, repr=False)
    words: list[str] | None = field(default=None, repr=False)
    tags: list[str] | None = field(default=None, repr=False)

    @property
    def settings(self) -> Settings:
        return self.network.settings

    def predict(self, features: Any, k: int = 5) -> Ranking:
        """Each row's k best labels, and their probabilities (cosines for the paper's objective).

        Parameters
        ----------
        features : matrix of shape (rows, features), or list of str
            Texts need a classifier that was trained on text.
        k : int
            A label that no training row had is never given, so there may be fewer than k.

        Returns
        -------
        Ranking
            `indices` and `scores`, of shape (rows, k).

        Examples
        --------
        >>> classifier = vsa.multilabel.train(np.eye(3), np.eye(3), dim=64)
        >>> classifier.predict(np.eye(3), k=1).indices.tolist()
        [[0], [1], [2]]
        """
        features, k = self._features(features), min(checked_ks([k])[0], self.columns.labels.size)
        rows, step = features.shape[0], max(1, min(_BLOCK_ROWS, _BLOCK_PLACES // k))
        indices, scores = np.empty((rows, k), np.int64), np.empty((rows, k), np.float32)
        for start in range(0, rows, step):
            block = slice(start, start + step)
            known = self.columns.known(features[block] if rows > step else features)
            opinion = Opinion(
                self.network, self.weights, self.scaler(known) if self.scaler else known
            )
            best = self.memory.rank(known, opinion, k) if self.memory else opinion.best(k)
            indices[block], scores[block] = self.columns.labels[best.indices], best.scores
        if self.settings.objective != "paper":
            scores = np.exp(-np.logaddexp(0, -scores))
        return Ranking(indices, scores)

    def tag(self, features: Any, k: int = 5) -> list[dict[str, float]]:
        """`predict`, with the labels' names.

        Parameters
        ----------
        features : list of str, or matrix of shape (rows, features)
        k : int

        Returns
        -------
        list of dict
            For each row, its best tags and their probabilities, best first.

        Examples
        --------
        >>> data = vsa.multilabel.Dataset.from_text(["red wine", "red car"], [["drink"], ["motor"]])
        >>> list(vsa.multilabel.train(data).tag(["A fast car"], k=1)[0])
        ['motor']
        """
        indices, scores = self.predict(features, k)
        name = str if self.tags is None else self.tags.__getitem__
        rows = zip(indices.tolist(), scores.tolist(), strict=True)
        return [dict(zip(map(name, labels), values, strict=True)) for labels, values in rows]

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

        Parameters
        ----------
        features : matrix of shape (rows, features), or list of str
        labels : matrix of shape (rows, labels)
            0/1 indicators. There may be further columns, for labels that were unknown in training.
        ks : int or several
        a, b : float

        Returns
        -------
        dict

        Examples
        --------
        >>> classifier = vsa.multilabel.train(np.eye(3), np.eye(3), dim=64)
        >>> classifier.evaluate(np.eye(3), np.eye(3), ks=1)["P@1"]
        100.0
        """
        features, sizes, columns = self._features(features), checked_ks(ks), self.columns
        labels = as_labels(labels, features.shape[0])
        if labels.shape[1] < columns.n_labels:
            raise ValueError(f"the model has {columns.n_labels} labels, not {labels.shape[1]}")
        if not labels.shape[0]:
            raise ValueError("there are no rows to evaluate on")
        if not labels.nnz:
            raise ValueError("no row has a label, so there is nothing to evaluate against")
        counts = np.zeros(labels.shape[1])
        counts[columns.labels] = columns.label_counts
        weights = inverse_propensities(counts, columns.rows, a, b)
        return ranking_metrics(self.predict(features, sizes[-1]).indices, labels, sizes, weights)

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        if self.words is None:
            raise ValueError("this classifier was trained on numbers, so it cannot take text")
        return numbered(self.words)

    def _features(self, given: Any) -> Matrix:
        if isinstance(given, str):
            raise TypeError("give a list of texts, even if there is only one")
        if not sparse.issparse(given) and np.iterable(given):
            first = next(iter(given), "" if self.words and isinstance(given, list) else None)
            if isinstance(first, str):
                return indicators(map(split_words, given), self._vocabulary, grow=False)
        features = as_features(given)
        if features.shape[1] != self.columns.n_features:
            raise ValueError(
                f"the model takes {self.columns.n_features} features, not {features.shape[1]}"
            )
        return features

    def __vsa_save__(self) -> dict[str, Any]:
        return {
            "space": self.network.head.space,
            "codebook": self.network.head.codebook,
            "settings": asdict(self.settings) | {"hidden": list(self.settings.hidden)},
            "columns": vars(self.columns),
            "scaler": self.scaler and asdict(self.scaler),
            "weights": self.weights,
            "history": tuple(self.history),
            "epochs": self.epochs,
            "memory": self.memory and self.memory.state(),
            "words": self.words and tuple(self.words),
            "tags": self.tags and tuple(self.tags),
        }

    @classmethod
    def __vsa_load__(cls, state: dict[str, Any]) -> Self:
        space, codebook, stored = state["space"], state["codebook"], state["weights"]
        settings, columns = Settings(**state["settings"]), Columns(**state["columns"])
        scaler, memory = state["scaler"] and Scaler(**state["scaler"]), state.get("memory")
        features, labels = columns.features.size, columns.labels.size
        learned = min(len(stored["bias"]), labels) if memory else labels
        # Nothing is allocated until every size agrees with the arrays that the file holds.
        if {name: x.shape for name, x in stored.items()} != _shapes(settings, features, learned):
            raise ValueError("the weights do not have the shapes that the settings give")
        has_items = isinstance(codebook, BaseCodebook) and len(codebook) == learned > 0
        if space.dim != settings.dim or not (
            codebook is None if settings.learns_vectors else has_items
        ):
            raise ValueError("the label vectors do not fit the weights")
        if scaler and not scaler.factors.shape == scaler.centres.shape == (features,):
            raise ValueError("the scaler does not fit the weights")
        words, tags = state.get("words"), state.get("tags")
        for names, size in ((words, columns.n_features), (tags, columns.n_labels)):
            if (
                names is not None
                and not len({x for x in names if isinstance(x, str)}) == len(names) == size
            ):
                raise ValueError("there is not one name for each column")
        # The first layer meets sparse features, so it stays on the host whatever the backend.
        weights = {
            name: np.asarray(x, "f")
            if name in ("layer0", "bias0")
            else space.operands.from_host(x, "float32")
            for name, x in laid_out(stored).items()
        }
        memory = memory and Memory.from_state(memory, features, labels, learned)
        parts = columns, scaler, Network.around(settings, space, codebook), weights
        return cls(*parts, state["history"], state["epochs"], memory, words, tags)


def _shapes(settings: Settings, features: int, labels: int) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for i, (inputs, outputs) in enumerate(pairwise((features, *settings.widths))):
        shapes |= {f"layer{i}": (inputs, outputs), f"bias{i}": (outputs,)}
    if settings.learns_vectors:
        shapes["vectors"] = (labels, settings.dim)
    return shapes if settings.objective == "paper" else shapes | {"bias": (labels,)}
