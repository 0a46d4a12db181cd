import numpy as np
import pytest
from sklearn.datasets import load_diabetes, make_friedman1, make_friedman2, make_friedman3
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import normalize, scale
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import close

import vsa
from vsa.classifier import HDRegressor, regressor


@parametrize_with_checks([HDRegressor(128)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("make", [None, make_friedman1, make_friedman2, make_friedman3])
def test_it_keeps_up_with_a_tuned_kernel_ridge(make):
    x, y = load_diabetes(return_X_y=True) if make is None else make(442, random_state=0)
    train, test, train_y, test_y = train_test_split(scale(x), scale(y), random_state=0)
    grid = {"alpha": [1e-4, 1e-2, 1], "gamma": [0.01, 0.05, 0.25]}
    rival = GridSearchCV(KernelRidge(kernel="rbf"), grid, cv=3).fit(train, train_y)
    assert HDRegressor().fit(train, train_y).score(test, test_y) > rival.score(test, test_y) - 0.02


def test_it_is_least_squares_with_the_best_leave_one_out_penalty(rng):
    x, weights = rng.normal(size=(60, 40)), rng.random(60)
    y = x[:, 0] + rng.normal(size=60) + 1000
    ours, mean = HDRegressor(encoder="precomputed").fit(x, y, weights), np.average(y, None, weights)
    data = np.c_[normalize(x), np.full(60, regressor._CONSTANT)], y - mean, weights
    chosen = RidgeCV(regressor._ALPHAS * weights.mean(), fit_intercept=False).fit(*data).alpha_
    assert ours.alpha_ == pytest.approx(chosen)
    close(ours.predict(x) - mean, Ridge(chosen, fit_intercept=False).fit(*data).predict(data[0]))


def test_targets_of_any_scale_and_their_file(rng, tmp_path):
    x = rng.random((80, 2))
    y = np.column_stack([1e-30 * x[:, 0], 1e30 * x[:, 1] ** 2, np.full(80, 7.0)])
    vsa.save(HDRegressor(256).fit(x, y), tmp_path / "file")
    for found, expected in zip(vsa.load(tmp_path / "file").predict(x).T, y.T, strict=True):
        close(found, expected, 0.02)


def test_texts():
    texts, stars = ["good", "very good", "so good", "bad", "very bad", "so bad"], [5, 5, 5, 1, 1, 1]
    good, bad = HDRegressor(1024, encoder="ngram").fit(texts, stars).predict(["good!", "bad!"])
    assert good > 4 > 2 > bad
