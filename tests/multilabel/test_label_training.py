import copy
import pickle

import numpy as np
import pytest
import torch
from scipy import sparse
from support import ROOT, TORCH_TARGETS, close, need_lossless

import vsa
from vsa.multilabel import generate, network, schedule, train
from vsa.runtime import threads

FEATURES, LABELS = generate(500, 200, 30, topics=5, labels_per_row=3)
TRAIN, TEST = (FEATURES[:400], LABELS[:400]), (FEATURES[400:], LABELS[400:])
QUICK = {"dim": 64, "batch_size": 100, "epochs": 3}


def keyword_data(rng, rows):
    """Each of 8 labels is on exactly when its own feature is, among 40 features."""
    features = np.float32(rng.random((rows, 40)) < 0.05)
    features[np.arange(rows), rng.integers(8, size=rows)] = 1
    return features, features[:, :8]


def precision(data, **settings):
    features, labels = data
    half = len(features) // 2
    classifier = train(features[:half], labels[:half], **settings)
    return classifier.evaluate(features[half:], labels[half:], 1)["P@1"]


@pytest.fixture(scope="module")
def classifier():
    return train(*TRAIN, **QUICK)


@pytest.mark.parametrize("head", ["learned", "fixed", "hadamard"])
@pytest.mark.parametrize("objective", ["logistic", "paper"])
def test_every_model_learns_with_every_head(model, objective, head, rng):
    need_lossless(model, head == "hadamard")
    small = {"dim": 64, "hidden": [64], "batch_size": 50, "epochs": 6, "validation": 0}
    chosen = {"model": model, "objective": objective, "head": head, "learning_rate": 0.01}
    if objective == "paper":
        chosen["corrected"] = False  # At this learning rate, the clipped loss soon lies flat.
    assert precision(keyword_data(rng, 600), **chosen, **small) > 85


def test_the_papers_own_settings_learn(rng):
    assert precision(keyword_data(rng, 1200), objective="paper", epochs=4) > 85


@pytest.mark.parametrize("target", TORCH_TARGETS, ids=str)
def test_the_plain_baseline_learns(target, rng):
    assert precision(keyword_data(rng, 600), head="plain", epochs=4, device=target.device) > 95


@pytest.mark.parametrize("target", TORCH_TARGETS, ids=str)
@pytest.mark.parametrize(
    "settings", [{"memory": True}, {"head": "hadamard"}, {"objective": "paper"}], ids=str
)
def test_a_device_trains_to_the_same_answers(target, settings):
    given = QUICK | {"validation": 0.2} | settings
    there, here = train(*TRAIN, device=target.device, **given), train(*TRAIN, **given)
    close(there.predict(TEST[0]).scores, here.predict(TEST[0]).scores, 0.02)


def test_the_defaults_learn_from_a_few_rows(rng):
    assert precision(keyword_data(rng, 120)) > 90
    assert train(np.eye(4), np.eye(4)).evaluate(np.eye(4), np.eye(4), 1)["P@1"] == 100


def test_the_defaults_learn_from_dense_features_in_any_units(rng):
    features = rng.normal(size=(800, 4))
    quadrant = 2 * (features[:, 0] > 0) + (features[:, 1] * features[:, 2] > 0)
    features = features * [1e-6, 1e5, 1, 30] + [0, 0, 1000, -7]
    assert precision((features, np.eye(4)[quadrant]), epochs=12) > 85


def test_scores_are_probabilities(rng):
    labels = rng.random((2000, 3)) < [0.1, 0.8, 0.4]
    ranking = train(np.ones((2000, 1)), labels, dim=16, epochs=3).predict([[1]])
    assert ranking.indices.tolist() == [[1, 2, 0]]
    close(ranking.scores, [[0.8, 0.4, 0.1]], 0.06)


def test_training_stops_when_nothing_more_is_learned(rng):
    noise = train(rng.normal(size=(1000, 20)), rng.random((1000, 10)) < 0.3, dim=64)
    assert noise.epochs == len(noise.history) < 15
    assert noise.memory is None


def long_tail(rng, rows):
    """Each of 400 topics has its own label and three words, and one of 4 common labels."""
    topics = rng.integers(400, size=rows)
    words = np.repeat(np.eye(400)[topics], 3, axis=1) * (rng.random((rows, 1200)) < 0.8)
    return words, np.c_[np.eye(400)[topics], np.eye(4)[topics % 4]]


@pytest.fixture(scope="module")
def remembering():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, "_ALWAYS_LEARNED", 4)
        return train(*long_tail(np.random.default_rng(0), 2000), dim=32)


def test_rare_labels_are_remembered_with_their_probabilities(remembering, rng):
    features, labels = long_tail(rng, 500)
    assert remembering.weights["vectors"].shape == (4, 32)
    assert remembering.evaluate(features, labels, 2)["P@2"] > 95
    indices, scores = remembering.predict(features, 3)
    close(scores.mean(axis=0), np.take_along_axis(labels, indices, axis=1).mean(axis=0), 0.05)
    np.testing.assert_array_equal(remembering.predict(features[7:8], 1).indices[0], indices[7, :1])


def test_a_memory_ranks_every_label_once_even_without_neighbours(remembering, rng):
    indices, scores = remembering.predict(np.r_[np.zeros((1, 1200)), long_tail(rng, 1)[0]], 999)
    for row in indices:
        np.testing.assert_array_equal(np.sort(row), np.sort(remembering.columns.labels))
    assert (np.diff(scores) <= 0).all()


def test_a_memory_is_saved_unless_it_is_left_out(remembering, rng, tmp_path):
    features, labels = long_tail(rng, 1000)
    vsa.save(remembering, tmp_path / "model")
    for backend in vsa.available_backends():
        twin = vsa.load(tmp_path / "model", backend=backend)
        close(twin.predict(features[:50], 2).scores, remembering.predict(features[:50], 2).scores)
    assert train(features, labels, memory=False, dim=8, epochs=1).__vsa_save__()["memory"] is None


@pytest.mark.parametrize("head", ["learned", "hadamard"])
def test_a_memory_works_beside_labels_that_are_scored_in_blocks(head, rng, monkeypatch):
    monkeypatch.setattr(network, "MANY_LABELS", 10)
    monkeypatch.setattr(network, "BLOCK_SCORES", 9000)
    assert precision(long_tail(rng, 2400), head=head, memory=True, dim=32, epochs=2) > 90


HOSTILE = {
    "a huge space": lambda s: s.update(space=vsa.Space("hlb", 1 << 26, seed=0)),
    "a number for a codebook": lambda s: s.update(codebook=2**31 - 1),
    "an empty table": lambda s: s["weights"].update(layer0=np.zeros((0, 10**9), "f")),
    "too many labels": lambda s: s["columns"].update(n_labels=10**12),
    "a feature out of range": lambda s: s["columns"]["features"].put(-1, 10**9),
    "a short scaler": lambda s: s["scaler"].update(factors=np.ones(3)),
    "a row out of range": lambda s: s["memory"]["postings"][1].put(0, 2000),
    "a negative label": lambda s: s["memory"]["labels"][0].put(0, -1),
    "an end out of range": lambda s: s["memory"]["postings"][2].put(1, 10**9),
    "too few tags": lambda s: s.update(tags=("one",)),
}


@pytest.mark.parametrize("change", HOSTILE)
def test_a_file_whose_sizes_disagree_is_refused(remembering, change, tmp_path, monkeypatch):
    state = copy.deepcopy(remembering.__vsa_save__())
    HOSTILE[change](state)
    monkeypatch.setattr(type(remembering), "__vsa_save__", lambda _: state)
    vsa.save(remembering, tmp_path / "model")
    with pytest.raises(ValueError, match="is damaged"):
        vsa.load(tmp_path / "model")


def test_a_matrix_with_indices_out_of_range_is_refused(classifier):
    for index in (-1, 200):
        with pytest.raises(ValueError, match="must lie below 200"):
            classifier.predict(sparse.csr_array(([1.0], [index], [0, 1]), shape=(1, 200)))


def test_the_result_does_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr(threads, "MIN_SHARED_BYTES", 1)
    monkeypatch.setattr(threads, "_TASK_BYTES", 1)
    data, results = generate(200, 100, 300), []
    for count in (1, 2):
        monkeypatch.setattr(threads, "_limit", count)
        results.append(train(*data, **QUICK).weights["vectors"])
    np.testing.assert_array_equal(*results)


def test_columns_that_training_never_saw_keep_their_places(rng):
    features, labels = keyword_data(rng, 300)
    wide = np.insert(features, [0, 0, 5], 0, axis=1), np.insert(labels, [0, 3], 0, axis=1)
    narrow, spread = train(features, labels, **QUICK), train(*wide, **QUICK)
    wide[0][:, 0] = 9
    expected, actual = narrow.predict(features, 20), spread.predict(wide[0], 20)
    np.testing.assert_array_equal(actual.indices, np.r_[1:4, 5:10][expected.indices])
    close(actual.scores, expected.scores)


def test_any_kind_of_matrix_gives_the_same_and_is_left_alone(classifier):
    features, labels = (matrix.toarray() for matrix in TRAIN)
    wide_indices = sparse.csr_array(features)
    wide_indices.indices, wide_indices.indptr = (
        np.int64(part) for part in (wide_indices.indices, wide_indices.indptr)
    )
    for given in (
        (sparse.coo_matrix(features, dtype=int), sparse.csc_array(labels, dtype=bool)),
        (torch.tensor(features), labels.tolist()),
        (wide_indices, labels),
    ):
        close(train(*given, **QUICK).predict(TEST[0]).scores, classifier.predict(TEST[0]).scores)
    np.testing.assert_array_equal(wide_indices.toarray(), features)


def test_a_rows_prediction_does_not_depend_on_the_others(classifier):
    close(classifier.predict(TEST[0][[7]]).scores[0], classifier.predict(TEST[0]).scores[7])
    assert classifier.predict(np.zeros((0, 200))).indices.shape == (0, 5)
    assert np.isfinite(classifier.predict(np.zeros((1, 200))).scores).all()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"validation": 0.03, "memory": True},
        {"objective": "paper", "head": "fixed", "hidden": 16},
    ],
    ids=["a fixed time", "held-out rows", "paper"],
)
@pytest.mark.parametrize("batches", [6, 11, 19])
def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch, settings, batches):
    monkeypatch.setattr(schedule, "_CHECKPOINT_SHARE", 1e9)
    settings = QUICK | {"epochs": 5, "learning_rate": 5e-4} | settings
    whole_run, second_run, path = [], [], tmp_path / "state"
    whole = train(*TRAIN, progress=lambda *x: whole_run.append(x), **settings)
    remaining = iter(range(batches))
    with pytest.raises(StopIteration):
        train(*TRAIN, checkpoint=path, progress=lambda *_: next(remaining), **settings)
    resumed = train(*TRAIN, checkpoint=path, progress=lambda *x: second_run.append(x), **settings)
    assert second_run == whole_run[batches - batches % 4 :]
    assert resumed.history == whole.history
    for name, weight in whole.weights.items():
        np.testing.assert_array_equal(resumed.weights[name], weight)


def test_the_checkpoint_of_another_run_is_refused_and_kept(tmp_path):
    train(*TRAIN, checkpoint=tmp_path / "state", **QUICK)
    before = (tmp_path / "state").read_bytes()
    for data, seed in ((TEST, 0), (TRAIN, 1)):
        with pytest.raises(ValueError, match="other data or settings"):
            train(*data, checkpoint=tmp_path / "state", seed=seed, **QUICK)
    assert (tmp_path / "state").read_bytes() == before


@pytest.mark.parametrize("head", ["learned", "fixed", "hadamard", "plain"])
def test_a_classifier_is_saved_pickled_and_copied(tmp_path, head):
    original = train(*TRAIN, head=head, **QUICK)
    vsa.save(original, tmp_path / "model")
    twins = [vsa.load(tmp_path / "model", backend=name) for name in vsa.available_backends()]
    for twin in (*twins, copy.deepcopy(original), pickle.loads(pickle.dumps(original))):
        assert twin.settings == original.settings
        close(twin.predict(TEST[0]).scores, original.predict(TEST[0]).scores)
        assert twin.evaluate(*TEST) == original.evaluate(*TEST)


def test_version_1_files_open():
    old = vsa.load(ROOT / "tests/data/v1-multilabel-classifier.safetensors")
    ranking = old.predict(np.eye(3), 1)
    assert ranking.indices.tolist() == [[0], [1], [2]]
    close(ranking.scores[:, 0], [0.61233, 0.57265, 0.43871], 1e-4)
    assert vsa.load(ROOT / "tests/data/v1-multilabel-checkpoint.safetensors").epoch == 1


@pytest.mark.parametrize(
    ("features", "labels", "settings", "message"),
    [
        ([[1], [np.nan]], [[1], [1]], {}, "row 1 of the features .* not finite"),
        ([[1], [2]], [[1]], {}, "2 rows, but labels for 1"),
        ([[1], [2]], [[3, 7], [0, 1]], {}, "0 and 1"),
        ([[1], [2]], [[0, 1], [1]], {}, "matrix of numbers"),
        ([[1], [2]], [0, 1], {}, "real matrix"),
        ([[1]], [[0]], {}, "no row has a label"),
        ([[0]], [[1]], {}, "no row has a feature"),
        ([[1]], [[1]], {"objective": "hinge"}, "logistic or paper"),
        ([[1]], [[1]], {"head": "tree"}, "the head is one of"),
        ([[1]], [[1]], {"model": "nope"}, "nope"),
        ([[1]], [[1]], {"model": "vtb", "dim": 10}, "9 and 16"),
        ([[1]], [[1]], {"dim": 10**9}, "at most 65,536"),
        ([[1]], [[1]], {"hidden": [65536] * 4}, "the limit is"),
        ([[1]], [[1]], {"dropout": 1}, "below 1"),
        ([[1]], [[1]], {"memory": True}, "a validation share"),
        ([[1]], [[1]], {"absent": True}, "paper's objective"),
        ([[1]], [[1]], {"device": "cuda:99"}, "no device"),
        (*TRAIN, QUICK | {"learning_rate": 1e30}, "diverged"),
    ],
)
def test_bad_input_is_refused(features, labels, settings, message):
    with pytest.raises(ValueError, match=message):
        train(features, labels, **settings)


def test_data_of_other_dimensions_is_refused(classifier):
    with pytest.raises(ValueError, match="takes 200 features, not 199"):
        classifier.predict(TEST[0][:, :199])
    with pytest.raises(ValueError, match="has 30 labels, not 29"):
        classifier.evaluate(TEST[0], TEST[1][:, :29])
    with pytest.raises(ValueError, match="no row has a label"):
        classifier.evaluate(TEST[0], 0 * TEST[1])
