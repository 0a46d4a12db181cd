import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array
from sklearn.datasets import load_digits, load_wine, make_blobs, make_circles
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import close

import vsa
from vsa.classifier import HDClassifier
from vsa.encoders import Record

READOUTS = ["ridge", "centroid", "online"]
WINE = train_test_split(*load_wine(return_X_y=True), random_state=0)
DIGITS = train_test_split(*load_digits(return_X_y=True), train_size=600, random_state=0)


def accuracy(classifier, split):
    train, test, train_labels, test_labels = split
    return classifier.fit(train, train_labels).score(test, test_labels)


@parametrize_with_checks([HDClassifier(), HDClassifier(256, encoder="record", readout="online")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_defaults_need_no_tuning_or_scaling():
    circles = train_test_split(*make_circles(300, noise=0.04, random_state=0), random_state=0)
    for split in (WINE, DIGITS, circles):
        assert accuracy(HDClassifier(), split) > 0.96


@pytest.mark.parametrize("encoder", ["sinusoid", "record"])
@pytest.mark.parametrize("readout", READOUTS)
def test_every_model_learns(model, encoder, readout):
    assert accuracy(HDClassifier(1024, model=model, encoder=encoder, readout=readout), WINE) > 0.9


def test_refining_beats_centroids():
    online, centroid = (accuracy(HDClassifier(512, readout=r), DIGITS) for r in READOUTS[:0:-1])
    assert online > centroid + 0.02


@pytest.mark.parametrize("rows", [20, 1500])
def test_ridge_is_least_squares_however_it_is_batched(rows, rng):
    x, y = rng.normal(size=(rows, 30)), np.sort(rng.integers(3, size=rows))[::-1]
    expected = Ridge(0.5, fit_intercept=False).fit(normalize(x), np.eye(3)[y]).coef_
    whole, streamed = (HDClassifier(encoder="precomputed", alpha=0.5) for _ in range(2))
    for part in np.array_split(np.arange(rows), 7):
        streamed.partial_fit(x[part], y[part])
        if part[0] == 0:
            streamed.predict(x)
    close(whole.fit(x, y).class_vectors_, expected, 1e-4)
    close(streamed.class_vectors_, expected, 1e-4)
    close(whole.decision_function(x), normalize(x) @ expected.T, 1e-4)


def test_centroids_are_the_means_of_unit_rows(rng):
    x, y = rng.normal(size=(30, 8)), np.arange(30) % 3
    classifier = HDClassifier(encoder="precomputed", readout="centroid").fit(x, y)
    close(classifier.class_vectors_, normalize(np.eye(3)[y].T @ normalize(x)))


@pytest.mark.parametrize("rows", [40, 20_000])
def test_repeated_rows_and_a_tiny_penalty(rows):
    x = np.arange(rows)[:, None] % 2
    assert HDClassifier(128, alpha=1e-12).fit(x, x[:, 0]).predict([[0], [1]]).tolist() == [0, 1]


@pytest.mark.parametrize("readout", READOUTS)
def test_one_sample_and_classes_without_any(readout, rng):
    classifier = HDClassifier(64, readout=readout).partial_fit([[1, 2]], ["b"], ["a", "b", "c"])
    assert np.any(classifier.class_vectors_, axis=1).tolist() == [False, True, False]
    assert set(classifier.predict(rng.normal(size=(50, 2)))) == {"b"}
    with pytest.raises(ValueError, match="'d'"):
        classifier.partial_fit([[1, 2]], ["d"], ["a", "b", "c"])


@pytest.mark.parametrize("readout", READOUTS)
def test_learning_row_by_row(readout):
    train, test, train_labels, test_labels = WINE
    classifier = HDClassifier(256, readout=readout)
    for i in range(60):
        classifier.partial_fit(train[i : i + 1], train_labels[i : i + 1])
    assert classifier.class_count_.sum() == 60
    assert classifier.score(test, test_labels) > 0.9


def test_a_stream_that_is_sorted_by_class():
    x, y = make_blobs(900, 4, centers=np.array([[0] * 4, [6] * 4, [12] * 4]), random_state=0)
    x = np.column_stack([x, y == 2])
    classifier = HDClassifier(256)
    for label in range(3):
        classifier.partial_fit(x[y == label], y[y == label])
    assert classifier.score(x, y) > 0.99
    with pytest.warns(UserWarning, match="clipped"):
        classifier.partial_fit(x[:5] + 1000, y[:5])


@pytest.mark.parametrize("readout", READOUTS)
def test_a_new_class_after_fit(readout):
    train, test, train_labels, test_labels = DIGITS
    new = train_labels == 3
    classifier = HDClassifier(1024, readout=readout).fit(train[~new], train_labels[~new])
    score = classifier.partial_fit(train[new], train_labels[new]).score(test, test_labels)
    assert classifier.classes_.tolist() == list(range(10))
    assert score > accuracy(HDClassifier(1024, readout=readout), DIGITS) - 0.04


@pytest.mark.parametrize("encoder", ["sinusoid", "record"])
def test_predicting_clips_to_the_learned_range(encoder):
    classifier = HDClassifier(64, encoder=encoder).fit([[0, 5], [10, 5]], [0, 1])
    close(*(classifier.decision_function(x) for x in ([[-3, 9], [1e30, 0]], [[0, 5], [10, 5]])), 0)


def test_units_and_a_typo_do_not_matter():
    train, test, train_labels, test_labels = WINE
    scores = [
        HDClassifier(256).fit(train * unit + offset, train_labels).decision_function(x)
        for unit, offset, x in [(1, 0, test), (1e-3, 1e6, test * 1e-3 + 1e6)]
    ]
    close(*scores, 1e-3)
    spoiled = train.copy()
    spoiled[0] *= 1e6
    assert HDClassifier(256).fit(spoiled, train_labels).score(test, test_labels) > 0.95


def test_frames_strings_pipelines_and_grid_search():
    train, test, train_labels, test_labels = WINE
    names, columns = np.array(["barolo", "grignolino", "barbera"]), list("abcdefghijklm")
    train, test = (pd.DataFrame(x, columns=columns) for x in (train, test))
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), HDClassifier(256))
    search = GridSearchCV(pipeline, {"hdclassifier__readout": READOUTS}, cv=2)
    assert search.fit(train, pd.Series(names[train_labels])).score(test, names[test_labels]) > 0.9
    classifier = HDClassifier(64).partial_fit(train, train_labels).partial_fit(train, train_labels)
    with pytest.raises(ValueError, match="same order"):
        classifier.predict(test[columns[::-1]])


@pytest.mark.parametrize("kind", [csr_array, torch.from_numpy, np.ndarray.tolist])
def test_other_kinds_of_rows(kind):
    train, test, labels, _ = WINE
    found = HDClassifier(64).fit(kind(train), labels).decision_function(kind(test))
    close(found, HDClassifier(64).fit(train, labels).decision_function(test))


@pytest.mark.parametrize("readout", READOUTS)
def test_texts(readout):
    texts = ["the cat is there", "then this thing", "der hund ist schön", "ich sehe dich nicht"]
    classifier = HDClassifier(2048, encoder="ngram", readout=readout)
    classifier.fit(pd.Series(texts), ["en", "en", "de", "de"])
    assert classifier.predict(["nicht schön", "the thing"]).tolist() == ["de", "en"]
    with pytest.raises(ValueError, match="list of texts"):
        classifier.predict("the thing")
    with pytest.raises(ValueError, match="ngram"):
        HDClassifier().fit(texts, [0, 0, 1, 1])


def test_the_users_own_encoder_and_vectors():
    train, test, labels, _ = DIGITS
    record = Record(vsa.Space("fhrr", 64, backend="torch", seed=0), 64, high=16)
    own = HDClassifier(encoder=record).fit(train, labels)
    ready = HDClassifier(encoder="precomputed").fit(record(train), labels)
    assert own.class_vectors_.shape == (10, 64)
    close(own.decision_function(test), ready.decision_function(record(test)))
    with pytest.raises(ValueError, match="outside"):
        own.partial_fit(train[:1] + 100, [77])
    assert 77 not in own.classes_


@pytest.mark.parametrize(
    "bad",
    [{"encoder": "x"}, {"readout": "x"}, {"model": "x"}, {"dim": 0}, {"alpha": 0}, {"epochs": 0}],
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        HDClassifier(**bad).fit([[0], [1]], [0, 1])


def test_a_ridge_too_large_is_refused_at_once():
    with pytest.raises(ValueError, match="smaller dim"):
        HDClassifier(40_000).fit(np.arange(40_000)[:, None], np.arange(40_000) % 2)


def test_many_classes_are_predicted_in_blocks(rng):
    x = rng.normal(size=(3000, 16))
    classifier = HDClassifier(encoder="precomputed", readout="centroid")
    classifier.fit(np.tile(x, (2, 1)), np.arange(6000) % 3000)
    tracemalloc.start()
    predictions = classifier.predict(np.tile(x, (4, 1)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12_000 * 3000 * 8 / 5
    assert predictions.tolist() == list(range(3000)) * 4


@pytest.mark.parametrize("rows", [20, 3000])
def test_sample_weights_are_those_of_least_squares(rows, rng):
    x, y, weights = rng.normal(size=(rows, 30)), np.arange(rows) % 3, rng.integers(4, size=rows) / 2
    reference = Ridge(0.5, fit_intercept=False).fit(normalize(x), np.eye(3)[y], weights)
    whole, streamed = (HDClassifier(encoder="precomputed", alpha=0.5) for _ in range(2))
    for part in np.array_split(np.arange(rows), 2):
        streamed.partial_fit(x[part], y[part], sample_weight=weights[part])
    for classifier in (whole.fit(x, y, weights), streamed):
        close(classifier.class_vectors_, reference.coef_, 1e-4)
        close(classifier.class_count_, np.bincount(y, weights))


@pytest.mark.parametrize("readout", READOUTS)
def test_a_heavy_class_wins_where_classes_overlap(readout):
    x, y = np.array([[0.0], [0.5], [0.5], [1.0]]), [0, 0, 1, 1]
    for weights, winner in ([1, 20, 1, 1], 0), ([1, 1, 20, 1], 1):
        assert HDClassifier(256, readout=readout).fit(x, y, weights).predict([[0.5]]) == winner


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("readout", "dim"), [("ridge", 2048), *((r, 256) for r in READOUTS)])
def test_probabilities_are_honest_where_classes_overlap(readout, dim, streamed):
    x, y = make_blobs(2600, 20, centers=4, cluster_std=20, random_state=0)
    classifier = HDClassifier(dim, readout=readout)
    for part in np.split(np.arange(600), 2 if streamed else 1):
        (classifier.partial_fit if streamed else classifier.fit)(x[part], y[part])
    confidence = classifier.predict_proba(x[600:]).max(axis=1).mean()
    assert confidence == pytest.approx(classifier.score(x[600:], y[600:]), abs=0.08)
    assert confidence < 0.8
