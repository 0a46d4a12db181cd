import copy
import pickle

import numpy as np
import pytest
from sklearn import clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support import close

import vsa
from vsa.classifier import HDClassifier
from vsa.encoders import Encoder, Level, NGram, Projection, Record, Series

SPACE = vsa.Space("hlb", 256, seed=0)
ROWS = np.array([[0.0, 0.25], [1.0, 0.5]])


class Declared(Encoder):
    gain: float = 1

    def __call__(self, rows):
        return self.gain * rows @ self.space[["x", "y"]]


class Handwritten(Encoder):
    def __init__(self, space, gain=1):
        super().__init__(space)
        self._keys = gain * space.random(2)

    def __call__(self, rows):
        return rows @ self._keys


class Inherited(Handwritten):
    pass


class DeclaredRecord(Record):
    features: int = 2
    gain: float = 1

    def __call__(self, rows):
        return self.gain * super().__call__(rows)


class HandwrittenRecord(Record):
    def __init__(self, space, gain=1):
        super().__init__(space, 2, levels=5, high=2)
        self.gain = gain

    def __call__(self, rows):
        return self.gain * super().__call__(rows)


@pytest.mark.parametrize(
    "kind", [Declared, Handwritten, Inherited, DeclaredRecord, HandwrittenRecord]
)
def test_a_users_subclass_is_copied_whole(kind):
    encoder = kind(copy.copy(SPACE), gain=5)
    expected = 5 * kind(copy.copy(SPACE))(ROWS)
    inside = clone(HDClassifier(encoder=encoder)).encoder
    for same in (
        pickle.loads(pickle.dumps(encoder)),
        copy.deepcopy(encoder),
        clone(encoder),
        inside,
    ):
        assert same is not encoder
        close(same(ROWS), expected)


def test_tables_are_not_pickled():
    encoder = NGram(SPACE)
    encoder("some text")
    assert (
        len(pickle.dumps([Level(SPACE), Record(SPACE, 50), Projection(SPACE, 50), encoder])) < 2000
    )


def test_a_changed_field_takes_effect():
    level = Level(SPACE, 5)
    level.decode(level(0))
    level.high = 2
    close(level(ROWS), Level(SPACE, 5, high=2)(ROWS), 0)
    series = Series(Level(SPACE), 2).set_params(encoder__levels=3, n=1)
    close(series(ROWS), Level(SPACE, 3)(ROWS).sum(axis=1))
    with pytest.raises(ValueError, match="no field 'gain'"):
        level.set_params(gain=2)


def test_a_loaded_encoder_can_first_be_called_under_jit(tmp_path):
    import jax

    vsa.save(encoder := Record(vsa.Space("hrr", 64), 2), tmp_path / "file")
    loaded = vsa.load(tmp_path / "file", backend="jax")
    close(jax.jit(loaded)(ROWS), encoder(ROWS))
    close(loaded(ROWS), encoder(ROWS))


@pytest.mark.parametrize(("model", "backend"), [("hlb", "numpy"), ("fhrr", "torch")])
def test_an_encoder_is_a_step_of_a_pipeline(model, backend):
    waves = Projection(vsa.Space(model, 256, backend=backend, seed=0), 2, sinusoid=True)
    x, y = make_circles(100, noise=0.03, random_state=0)
    for estimator, name in [
        (make_pipeline(waves, RidgeClassifier()), "projection__bandwidth"),
        (HDClassifier(encoder=waves), "encoder__bandwidth"),
    ]:
        search = GridSearchCV(estimator, {name: [100, 0.5]}, cv=2).fit(x, y)
        assert (search.best_params_[name], waves.bandwidth) == (0.5, 1)
        assert search.best_score_ > 0.9
    x, y = make_blobs(60, centers=[[0, 0], [3, 0], [0, 3]], cluster_std=0.2, random_state=0)
    clusters = make_pipeline(waves, KMeans(3, n_init=3, random_state=0)).fit_predict(x)
    assert adjusted_rand_score(y, clusters) == 1
    close(make_pipeline(waves).fit(x).transform(x), waves.transform(x), 0)


def test_transform_gives_a_real_row_for_each_sample():
    space = vsa.Space("fhrr", 8, seed=0)
    vectors = Level(space)(ROWS).reshape(2, 16)
    close(Level(space).transform(ROWS)[:, 1::2], vectors.imag, 0)
    assert NGram(space).transform(["one", "two", "three"]).shape == (3, 16)
