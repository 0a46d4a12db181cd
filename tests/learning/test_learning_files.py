import copy
import gzip
import pickle
import re
import runpy
import sys

import numpy as np
import pandas as pd
import pytest
from support import ROOT, close

import vsa
from vsa import encoders
from vsa.classifier import HDClassifier

DATA = ROOT / "tests" / "data"
ROWS = np.array([[0.0, 0.25], [1.0, 0.5], [0.1, 0.0], [0.75, 1.0]])
TEXTS = ["abba", "b", "ab", "baa"]
LABELS = ["no", "yes", "no", "yes"]


def examples(backend="numpy"):
    """An object of each kind, by the name of its version-1 file."""
    space, hrr = (vsa.Space(model, 8, backend=backend, seed=1) for model in ("hlb", "hrr"))
    many = np.tile(ROWS, (70, 1)), LABELS * 70
    return {
        "level-encoder": encoders.Level(hrr, 5, high=2),
        "circular-encoder": encoders.Circular(space, 6, period=1.5),
        "fractional-power-encoder": encoders.FractionalPower(hrr, 2, kernel="sinc"),
        "projection-encoder": encoders.Projection(space, 2, sinusoid=True, bandwidth=0.5),
        "projection-encoder-matrix": encoders.Projection(space, 2, name="x"),
        "record-encoder": encoders.Record(space, ["x", 1], high=[1, 2], vectors=space.random(3)),
        "ngram-encoder": encoders.NGram(hrr, 2, symbols=vsa.Codebook(hrr, ["a", "b"])),
        "classifier": HDClassifier(4, model="fhrr").fit(ROWS, LABELS),
        "classifier-stream": HDClassifier(8).partial_fit(*many).partial_fit(ROWS, LABELS),
        "classifier-online": HDClassifier(8, encoder="record", readout="online").partial_fit(
            ROWS, LABELS
        ),
        "classifier-ngram": HDClassifier(8, encoder="ngram", readout="centroid").fit(TEXTS, LABELS),
    }


def answers(name, obj):
    """What an object gives, which for a classifier includes learning further."""
    data = TEXTS if "ngram" in name else ROWS
    if not isinstance(obj, HDClassifier):
        return vsa.to_numpy(obj(data))
    before = obj.decision_function(data)
    return np.stack([before, obj.partial_fit(data[:1], ["yes"]).decision_function(data)])


NAMES = list(examples())


@pytest.mark.parametrize("backend", ["numpy", "torch"])
def test_copies_and_files_behave_alike(backend, tmp_path):
    for name, obj in examples(backend).items():
        vsa.save(obj, tmp_path / name)
        copies = vsa.load(tmp_path / name), pickle.loads(pickle.dumps(obj)), copy.deepcopy(obj)
        expected = answers(name, obj)
        for same in copies:
            close(answers(name, same), expected, 1e-4)


def test_the_kinds_since_version_1(tmp_path):
    space = vsa.Space("hrr", 8, seed=1)
    for encoder in (
        encoders.Thermometer(space, 5, low=-1),
        encoders.Series(encoders.Record(space, 2, keys=space.random(2)), 2),
        encoders.FractionalPower(space, 2, bandwidth=[1, 2], phases=np.eye(5, 2, -1)),
    ):
        vsa.save(encoder, tmp_path / "file")
        close(vsa.load(tmp_path / "file", type(encoder))(ROWS), encoder(ROWS), 0)


def test_probabilities_survive_and_version_1_has_them_too(tmp_path):
    for name, obj in examples().items():
        if isinstance(obj, HDClassifier):
            data, old = (
                TEXTS if "ngram" in name else ROWS,
                vsa.load(DATA / f"v1-{name}.safetensors"),
            )
            vsa.save(obj, tmp_path / name)
            close(vsa.load(tmp_path / name).predict_proba(data), obj.predict_proba(data))
            assert (old.classes_[old.predict_proba(data).argmax(1)] == old.predict(data)).all()


@pytest.mark.parametrize("name", NAMES)
def test_version_1_files_keep_their_answers(name):
    with np.load(DATA / "v1-learning-answers.npz") as known:
        close(answers(name, vsa.load(DATA / f"v1-{name}.safetensors")), known[name], 1e-3)


@pytest.mark.parametrize(
    "labels", [[1, 2, 1, 2], [True, False] * 2, pd.Series(LABELS), np.array(LABELS), [1.0, 2.0] * 2]
)
def test_labels_and_columns_survive(labels, tmp_path):
    frame = pd.DataFrame(ROWS, columns=["x", "y"])
    classifier = HDClassifier(64, random_state=np.random.RandomState(0)).fit(frame, labels)
    vsa.save(classifier, tmp_path / "file")
    loaded = vsa.load(tmp_path / "file")
    np.testing.assert_array_equal(loaded.predict(frame), classifier.predict(frame), strict=True)
    assert loaded.feature_names_in_.tolist() == ["x", "y"]


def test_a_fitted_classifier_keeps_no_rows(rng):
    x, y = rng.random((200, 3)), np.arange(200) % 2
    for classifier in (HDClassifier(512).fit(x, y), HDClassifier(512).partial_fit(x, y).compact()):
        assert len(pickle.dumps(classifier)) < 20_000


def run_example(name, path, monkeypatch, capsys, *options):
    monkeypatch.setattr(sys, "argv", [name, str(path), *options])
    runpy.run_path(str(ROOT / "docs" / "examples" / name))
    return capsys.readouterr().out


def test_the_isolet_example(tmp_path, monkeypatch, capsys):
    np.savez(tmp_path / "data.npz", X_train=ROWS, y_train=LABELS, X_test=ROWS, y_test=LABELS)
    assert run_example("isolet.py", tmp_path / "data.npz", monkeypatch, capsys).count("100.") == 3


def test_the_mnist_example(tmp_path, monkeypatch, capsys, rng):
    files = {"images-idx3": bytes(16) + rng.bytes(3 * 784), "labels-idx1": bytes(8) + b"\1\2\3"}
    for split in ("train", "t10k"):
        for kind, contents in files.items():
            (tmp_path / f"{split}-{kind}-ubyte.gz").write_bytes(gzip.compress(contents))
    assert "100.00%" in run_example("mnist.py", tmp_path, monkeypatch, capsys)


def test_the_languages_example(tmp_path, monkeypatch, capsys):
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
    for language, text in {"en": b"the cat\r\n\r\nthe dog\r\n", "de": b"der hund\n"}.items():
        (tmp_path / "train" / f"{language}.txt.gz").write_bytes(gzip.compress(text))
        (tmp_path / "test" / f"{language}.txt").write_bytes(text)
    assert "100.00%" in run_example("languages.py", tmp_path, monkeypatch, capsys)


def test_the_emg_example(tmp_path, monkeypatch, capsys):
    x, y = np.repeat([[0], [10], [20]], 1024, axis=1).astype("f4"), np.arange(3)
    np.savez(tmp_path / "data.npz", X_train_1=x, y_train_1=y, X_test_1=x, y_test_1=y)
    report = run_example("emg.py", tmp_path / "data.npz", monkeypatch, capsys, "--torchhd")
    assert report.count("100.00%") == 2


def test_the_graphs_example(tmp_path, monkeypatch, capsys):
    star, ring = "4 0\n0 3 1 2 3\n" + "0 1 0\n" * 3, "3 2\n0 2 1 2\n0 2 0 2\n0 2 0 1\n"
    (tmp_path / "set.gz").write_bytes(gzip.compress(("20\n" + (star + ring) * 10).encode()))
    report = run_example("graphs.py", tmp_path / "set.gz", monkeypatch, capsys, "--torchhd")
    assert report.count("100.00%") == 2


def test_the_scene_example(tmp_path, monkeypatch, capsys):
    report = run_example("scene.py", tmp_path / "scene.png", monkeypatch, capsys)
    places = np.array(re.findall(r"-?\d\.\d+", report), float).reshape(4, 2, 2)
    assert places[:, 1] == pytest.approx(places[:, 0], abs=0.1)
    assert (tmp_path / "scene.png").stat().st_size > 1000
