"""`train`: from matrices to a classifier, with early stopping and checkpoints."""

import json
import os
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from vsa.arrays import ceil_div
from vsa.backends import HOST, Device, HostArray, to_numpy
from vsa.extras import require
from vsa.files import check_writable
from vsa.multilabel.checkpoint import Checkpoint
from vsa.multilabel.classifier import Classifier, Columns
from vsa.multilabel.dataset import Dataset
from vsa.multilabel.descent import Descent
from vsa.multilabel.kernels.labels import BLOCK_SCORES
from vsa.multilabel.matrices import Matrix, as_features, as_labels, column_sums, used_columns
from vsa.multilabel.memory import Memory
from vsa.multilabel.metrics import ranking_metrics
from vsa.multilabel.network import Network, Opinion, laid_out
from vsa.multilabel.scaling import Scaler
from vsa.multilabel.settings import Settings
from vsa.storage import load, save

Progress = Callable[[str, float], None]

# The search takes at least the first number of steps, and ends after the second without progress.
_LEAST_STEPS, _PATIENCE_STEPS = 150, 30
# The last pass has the held-out rows this many times, since the network has not yet met them.
_REPEATS = 2
# Beside a memory, the network learns this many of the commonest labels, and any with enough rows.
_ALWAYS_LEARNED, _LEAST_ROWS = 1024, 20
# By default there is a memory if this many rows are held out, and the features are this sparse.
_LEAST_HELD_OUT, _MOST_DENSITY = 100, 0.15
# Writing checkpoints takes at most about this share of the time.
_CHECKPOINT_SHARE = 0.05


def train(
    features: Any,
    labels: Any = None,
    *,
    device: Device | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    index_base: int = 0,
    **settings: Any,
) -> Classifier:
    """Train a classifier.

    Parameters
    ----------
    features : Dataset, or matrix of shape (rows, features), sparse or dense
        A `Dataset` brings its labels, its index base, and any words and tags, which are kept.
    labels : matrix of shape (rows, labels), sparse or dense
        0/1 indicators.
    device : optional
        Torch's device to train on, such as "cuda". The classifier predicts with NumPy.
    checkpoint : path, optional
        A file to keep the state in. If it exists, training resumes from it, to the same result.
        Delete it once the classifier is saved.
    progress : callable, optional
        Called after each batch with a description of the epoch, and the share that is done.
    index_base : int
        `Dataset.index_base`, which later files are then read with.
    **settings
        Any of `Settings`.

    Returns
    -------
    Classifier
        With `memory`, the default for 1,000 sparse rows or more, it holds the training rows.

    Examples
    --------
    >>> classifier = vsa.multilabel.train(np.eye(3), np.eye(3), dim=64)
    >>> classifier.predict([[0, 1, 0]], k=1).indices.tolist()
    [[1]]
    """
    if isinstance(features, Dataset) != (labels is None):
        raise TypeError("train takes either a Dataset, or the features and the labels")
    data = features if labels is None else Dataset(features, labels, index_base)
    features = as_features(data.features)
    labels = as_labels(data.labels, features.shape[0])
    for name, matrix in (("feature", features), ("label", labels)):
        if not matrix.nnz:
            raise ValueError(f"no row has a {name}, so there is nothing to learn")
    shape = (features.shape[0], features.shape[1], labels.shape[1], data.index_base or index_base)
    (feature_ids, features), (label_ids, labels) = used_columns(features), used_columns(labels)
    chosen, learned = _choose(features, labels, settings)
    if learned < label_ids.size:  # The labels that the network learns come first.
        order = np.argsort(-column_sums(labels), kind="stable")
        label_ids, labels = label_ids[order], labels[:, order].sorted_indices()
    columns = Columns(*shape, feature_ids, label_ids, column_sums(labels))

    needs_torch = chosen.objective == "paper" or str(device) not in ("None", "cpu")
    if needs_torch:
        require("the paper's objective, or training on a device,", "torch")
    space = chosen.space("torch", device) if needs_torch else chosen.space(HOST.name)
    fingerprint = _fingerprint(chosen, features, labels)
    path = None if checkpoint is None else Path(checkpoint)
    state = _resumed(path, fingerprint) or Checkpoint(fingerprint)
    run = _Run(Network.new(chosen, space, learned), state, path, progress or (lambda *_: None))
    scaler, memory = run.fit(features, labels, learned)

    weights = laid_out({name: to_numpy(x) for name, x in state.result.items()})
    network = Network.new(chosen, chosen.space(HOST.name), learned)
    epochs = len(state.history) or state.epoch
    parts = columns, scaler, network, weights, state.history, epochs
    return Classifier(*parts, memory, data.words, data.tags)


def _choose(features: Matrix, labels: Matrix, given: dict[str, Any]) -> tuple[Settings, int]:
    """The settings, and how many labels the network is to learn."""
    (rows, columns), learned = features.shape, labels.shape[1]
    if given.get("memory") is None:
        usual = Settings.choose(rows, 1, 1, **given)
        suits = usual.objective == "logistic" and usual.learns_vectors
        is_sparse = features.nnz < _MOST_DENSITY * rows * columns
        given = given | {"memory": suits and is_sparse and _held(usual, rows) >= _LEAST_HELD_OUT}
    if given["memory"]:
        common = int(np.sum(column_sums(labels) >= _LEAST_ROWS))
        learned = min(learned, max(_ALWAYS_LEARNED, common))
    return Settings.choose(rows, columns, learned, **given), learned


def _held(settings: Settings, rows: int) -> int:
    return min(round(settings.validation * rows), rows - 1)


@dataclass(eq=False)
class _Run:
    network: Network
    state: Checkpoint
    path: Path | None
    progress: Progress
    next_save: float = -np.inf

    def fit(
        self, features: Matrix, labels: Matrix, learned: int
    ) -> tuple[Scaler | None, Memory | None]:
        """Train while that helps on held-out rows, and then once more on all rows."""
        state, settings, rows = self.state, self.network.settings, features.shape[0]
        order, held = (
            np.random.default_rng([settings.seed, 1]).permutation(rows),
            _held(settings, rows),
        )
        kept, held_out = np.sort(order[held:]), order[:held]
        known = (features[kept], labels[kept]) if held else (features, labels)
        scaler = Scaler.fit(*known) if settings.scale else None
        inputs = scaler(features) if scaler else features
        targets = labels[:, :learned] if learned < labels.shape[1] else labels
        descent = Descent(self.network, inputs, targets, state)
        if not held:
            while state.epoch < settings.epochs:
                self._epoch(descent, kept, f"epoch {state.epoch + 1} of {settings.epochs}")
                self._save()
            return scaler, Memory.of(features, labels, learned) if settings.memory else None

        self._search(descent, kept, inputs[held_out], labels[held_out])
        memory = None
        if settings.memory:
            opinion = Opinion(self.network, state.result, inputs[held_out])
            trial = Memory.of(*known, learned)
            coefficients = trial.fitted_coefficients(features[held_out], opinion, labels[held_out])
            memory = Memory.of(features, labels, learned, coefficients)
        self._epoch(descent, np.concatenate([kept, *[held_out] * _REPEATS]), "all rows")
        return scaler, memory

    def _epoch(self, descent: Descent, rows: HostArray, description: str) -> None:
        descent.run_epoch(rows, partial(self.progress, description))

    def _search(self, descent: Descent, rows: HostArray, features: Matrix, labels: Matrix) -> None:
        """Train until neither the loss nor nDCG@5 improves on the held-out rows."""
        state, history, settings = self.state, self.state.history, self.network.settings
        steps = ceil_div(rows.size, settings.batch_size)
        least, patience = ceil_div(_LEAST_STEPS, steps), ceil_div(_PATIENCE_STEPS, steps)
        while state.epoch < min(settings.epochs, max(least, state.best_epoch + patience)):
            so_far = f", nDCG@5 {history[-1]['nDCG@5']:.2f} so far" if history else ""
            self._epoch(descent, rows, f"epoch {state.epoch + 1}{so_far}")
            now = self._measure(features, labels, descent.labels.shape[1])
            if _is_progress(now, history):
                state.best_epoch = state.epoch
            history.append({"epoch": state.epoch, **now})
            self._save()

    def _measure(self, features: Matrix, labels: Matrix, learned: int) -> dict[str, float]:
        """The network's loss on the labels that it learns, and its nDCG@5."""
        opinion, rows = Opinion(self.network, self.state.result, features), labels.shape[0]
        step, targets = max(16, BLOCK_SCORES // learned), labels[:, :learned]
        blocks = [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
        loss = sum(opinion.loss(block, targets[block]) for block in blocks) / rows
        return {
            "loss": loss,
            "nDCG@5": ranking_metrics(opinion.best(5).indices, labels, 5)["nDCG@5"],
        }

    def _save(self) -> None:
        """Write the checkpoint, unless the last write was too recent for what it cost."""
        if self.path and (start := monotonic()) >= self.next_save:
            save(self.state, self.path)
            self.next_save = start + (monotonic() - start) / _CHECKPOINT_SHARE


def _is_progress(now: dict[str, float], history: list[dict[str, float]]) -> bool:
    """Whether either measure is the best so far, by enough to be worth an epoch."""
    if all(now["loss"] < 0.997 * past["loss"] for past in history):
        return True
    return all(now["nDCG@5"] > 1.003 * past["nDCG@5"] for past in history)


def _resumed(path: Path | None, fingerprint: str) -> Checkpoint | None:
    if path is None:
        return None
    check_writable(path)
    if not path.exists():
        return None
    state = load(path, backend=HOST.name)
    if not isinstance(state, Checkpoint):
        raise ValueError(f"{path} holds a {type(state).__name__}, not a checkpoint")
    if state.fingerprint != fingerprint:
        raise ValueError(
            f"{path} is the checkpoint of a run with other data or settings, or of an older vsa; "
            "delete it to start afresh"
        )
    return state


def _fingerprint(settings: Settings, features: Matrix, labels: Matrix) -> str:
    crc = zlib.crc32(json.dumps(asdict(settings), sort_keys=True, default=float).encode())
    crc = zlib.crc32(np.ascontiguousarray(features.data).data, crc)
    for part in (features.indices, features.indptr, labels.indices, labels.indptr):
        crc = zlib.crc32(np.ascontiguousarray(part, np.int32).data, crc)
    return f"{crc:08x}"
