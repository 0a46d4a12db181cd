"""The encoders, the classifier and the Torch layers."""

from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from typing import Any

import numpy as np
from sklearn.datasets import load_digits, make_friedman1
from sklearn.model_selection import GridSearchCV

import vsa
from vsa.backends import HostArray

from .common import (
    BACKENDS,
    MODELS,
    PROFILE,
    Prepared,
    Work,
    count,
    finished,
    on_backend,
    only_in_full,
    peer,
    skip_if,
    space_on,
)

DIM = 10_000
LETTERS = "abcdefghijklmnopqrstuvwxyz "


def _uniform(*shape: int) -> HostArray:
    return np.random.default_rng(0).random(shape, np.float32)


def _classes(rows: int, features: int) -> tuple[HostArray, HostArray]:
    """26 clouds that overlap."""
    rng, labels = np.random.default_rng(0), np.arange(rows) % 26
    points = rng.normal(size=(26, features))[labels] / 5 + rng.normal(size=(rows, features))
    return (points / features**0.5).astype(np.float32), labels


class _Slow(Prepared):
    """The peer takes seconds."""

    repeat = (1, 15, 0.25) if PROFILE == "quick" else (3, 15, 1.0)
    warmup_time = 0.0


class RecordEncoding(_Slow):
    """32 rows of 784 features, with 256 levels, at d = 10,000 (8,192 for `hadamard`)."""

    params = (MODELS, [*BACKENDS, "torchhd"])
    param_names = ("model", "library")

    def prepare(self, model: str, library: str) -> Work:
        only_in_full(model != "map-b")
        rows = _uniform(count(32), count(784))
        if library in BACKENDS:
            record = vsa.encoders.Record(space_on(library, model, DIM), rows.shape[1], levels=256)
            return finished(record, on_backend(record.space, rows))
        skip_if(model != "map-b", "the peer is measured with its default model")
        torchhd, x = peer("torchhd"), peer("torch").from_numpy(rows)
        keys, levels = torchhd.random(rows.shape[1], DIM), torchhd.embeddings.Level(256, DIM)
        return lambda: torchhd.hash_table(keys, levels(x))

    def time_encode(self, *params: object) -> None:
        self.work()


class Trigrams(_Slow):
    """Sentences of 100 characters, at d = 10,000 (8,192 for `hadamard`)."""

    params = (MODELS, [1, 20], [*BACKENDS, "torchhd"])
    param_names = ("model", "sentences", "library")

    def prepare(self, model: str, sentences: int, library: str) -> Work:
        only_in_full(model != "map-b" or (sentences == 1 and library not in ("numpy", "torchhd")))
        numbers = np.random.default_rng(0).integers(len(LETTERS), size=(sentences, count(100)))
        if library in BACKENDS:
            texts = ["".join(LETTERS[i] for i in row) for row in numbers]
            return finished(vsa.encoders.NGram(space_on(library, model, DIM)), texts)
        skip_if(model != "map-b", "the peer is measured with its default model")
        torchhd, indices = peer("torchhd"), peer("torch").from_numpy(numbers)
        symbols = torchhd.embeddings.Random(len(LETTERS), DIM)
        return lambda: torchhd.ngrams(symbols(indices), 3)

    def time_encode(self, *params: object) -> None:
        self.work()


class Sinusoids(Prepared):
    """1,000 rows, at d = 4,096."""

    params = ([16, 617], [*BACKENDS, "torchhd"])
    param_names = ("features", "library")

    def prepare(self, features: int, library: str) -> Work:
        only_in_full(features != 617)
        rows = _uniform(count(1000), features)
        if library == "torchhd":
            encoder = peer("torchhd").embeddings.Sinusoid(features, 4096)
            return partial(encoder, peer("torch").from_numpy(rows))
        space = space_on(library, "map-b", 4096)
        encoder = vsa.encoders.Projection(space, features, sinusoid=True)
        return finished(encoder, on_backend(space, rows))

    def time_encode(self, *params: object) -> None:
        self.work()


class Windows(_Slow):
    """4-grams of 1,536 steps of 4 channels with 21 levels, in MAP-B at d = 10,000."""

    params = ([6, 256], ["numpy", "torch", "torchhd"])
    param_names = ("steps a window", "library")

    def prepare(self, steps: int, library: str) -> Work:
        only_in_full(library == "torch")
        windows = _uniform(count(1536 // steps), count(steps), 4)
        if library in BACKENDS:
            record = vsa.encoders.Record(space_on(library, "map-b", DIM), 4, levels=21)
            return finished(vsa.encoders.Series(record, 4), windows)
        torchhd, batches = (
            peer("torchhd"),
            peer("torch").from_numpy(windows).split(24 // steps or 1),
        )
        keys, levels = torchhd.random(4, DIM), torchhd.embeddings.Level(21, DIM)
        return lambda: [torchhd.ngrams(torchhd.hash_table(keys, levels(x)), 4) for x in batches]

    def time_encode(self, *params: object) -> None:
        self.work()


class Thermometers(Prepared):
    """256 numbers as thermometer codes of 101 levels, at d = 10,000."""

    params = (["numpy", "torchhd"],)
    param_names = ("library",)

    def prepare(self, library: str) -> Work:
        values = _uniform(count(256))
        if library == "numpy":
            return partial(vsa.encoders.Thermometer(space_on(library, "map-b", DIM), 101), values)
        encoder = peer("torchhd").embeddings.Thermometer(101, DIM)
        return partial(encoder, peer("torch").from_numpy(values))

    def time_encode(self, *params: object) -> None:
        self.work()


class Places(_Slow):
    """16 places in a square of 20 bandwidths, to a hundredth of one, in FHRR at d = 1,024.

    torchhd has no decoder, so it compares with a coarse grid and then with two finer ones.
    """

    params = (["numpy", "torchhd"],)
    param_names = ("library",)

    def prepare(self, library: str) -> Work:
        places = 20 * _uniform(count(16), 2)
        if library == "numpy":
            power = vsa.encoders.FractionalPower(space_on(library, "fhrr", 1024), 2)
            return partial(power.decode, power(places), 0, 20)
        torch, encode = (
            peer("torch"),
            peer("torchhd").embeddings.FractionalPower(2, 1024, "gaussian"),
        )
        ticks = torch.linspace(0, 20, 35), *(torch.linspace(-x, x, 13) for x in (0.36, 0.036))
        grids, z = [torch.cartesian_prod(x, x) for x in ticks], encode(torch.from_numpy(places))

        def decode() -> Any:
            found = torch.zeros(len(z), 2)
            for grid in grids:
                found += grid[z.bind(encode(-found)).dot_similarity(encode(grid)).argmax(-1)]
            return found

        return decode

    def time_decode(self, *params: object) -> None:
        self.work()


class Regression(_Slow):
    """500 rows of Friedman's first problem, with a choice among 6 bandwidths and 6 penalties.

    `HDRegressor` tries 25 penalties by leave-one-out, and `KernelRidge` takes three folds.
    """

    params = (["numpy", "scikit-learn"],)
    param_names = ("library",)

    def prepare(self, library: str) -> Work:
        rows, targets = make_friedman1(count(500), random_state=0)
        if library == "numpy":
            return partial(vsa.classifier.HDRegressor().fit, rows, targets)
        grid = {"alpha": np.logspace(-4, 1, 6), "gamma": np.logspace(-1.5, 1, 6)}
        ridge = peer("sklearn.kernel_ridge").KernelRidge(kernel="rbf")
        return partial(GridSearchCV(ridge, grid, cv=3).fit, rows, targets)

    def time_fit(self, *params: object) -> None:
        self.work()


class Fit(_Slow):
    """1,000 rows of 617 features in 26 classes, at d = 4,096. "online" makes 20 passes."""

    params = (["ridge", "online"], ["numpy", "torchhd"])
    param_names = ("readout", "library")

    def prepare(self, readout: Any, library: str) -> Work:
        rows, labels = _classes(count(1000), 617)
        if library == "numpy":
            return partial(vsa.classifier.HDClassifier(4096, readout=readout).fit, rows, labels)
        skip_if(readout != "online", "not its work")
        torchhd, torch = peer("torchhd"), peer("torch")
        batches = [*zip(*(torch.from_numpy(x).split(64) for x in (rows, labels)), strict=True)]

        def fit() -> None:
            with redirect_stderr(StringIO()):
                torchhd.classifiers.OnlineHD(617, 4096, 26, epochs=20).fit(batches)

        return fit

    def time_fit(self, *params: object) -> None:
        self.work()


class ClassifierErrors:
    """The share of scikit-learn's digits that are misclassified, after learning the first 900."""

    params = (["ridge", "online", "centroid"],)
    param_names = ("readout",)
    unit = "%"
    version = "1"

    def track_errors(self, readout: Any) -> float:
        rows, labels = (np.split(x, [count(900)]) for x in load_digits(return_X_y=True))
        classifier = vsa.classifier.HDClassifier(4096, readout=readout).fit(rows[0], labels[0])
        return 100 * (1 - float(classifier.score(rows[1], labels[1])))


class Layers(Prepared):
    """Forward and back through 256 learned symbols, a key and a cleanup of 1,000, at d = 1,024."""

    params = (["torch", "torchhd"],)
    param_names = ("library",)

    def prepare(self, library: str) -> Work:
        space = space_on("torch", "map-b", 1024)
        import torch

        from vsa import nn

        indices = torch.arange(count(256))
        if library == "torch":
            layers = nn.Embedding(space, 1000, learned=True), nn.Bind(space, "key")
            network = torch.nn.Sequential(*layers, nn.Cleanup(space, 1000))
            return lambda: network(indices).sum().backward()
        torchhd = peer("torchhd")
        symbols = torchhd.embeddings.Random(1000, 1024, requires_grad=True)
        key, items = torchhd.random(1, 1024), torchhd.random(1000, 1024)
        return lambda: torchhd.cos(symbols(indices).bind(key), items).sum().backward()

    def time_step(self, *params: object) -> None:
        self.work()
