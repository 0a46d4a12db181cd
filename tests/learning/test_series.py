import dask.array as da
import numpy as np
import pandas as pd
import pytest
import torch
from support import Target, close

import vsa
from vsa.classifier import HDClassifier
from vsa.encoders import Level, Projection, Record, Series
from vsa.kernels.runs import sum_runs
from vsa_map import MAPB

NUMPY = Target("numpy")
SPACE = vsa.Space("hlb", 64, seed=0)


def by_definition(space, steps, n):
    total = 0
    for start in range(steps.shape[-2] - n + 1):
        run = space.permute(steps[..., start, :], n - 1)
        for i in range(1, n):
            run = space.bind(run, space.permute(steps[..., start + i, :], n - 1 - i))
        total = total + run
    return total


def test_runs_of_records(backend, model, rng):
    x, plain = rng.integers(3, size=(2, 6, 2)) / 2, NUMPY.space(model, 64)
    series = Series(Record(backend.space(model, 64), 2, levels=3))
    expected = by_definition(plain, Record(plain, 2, levels=3)(x), 3)
    close(backend.call(series, backend.array(x)), expected)


@pytest.mark.parametrize("n", [1, 2, 5])
@pytest.mark.parametrize("time", [5, 700])
def test_any_encoder_of_a_step(n, time, rng):
    x = np.repeat(rng.random((2, 3, time // 5, 2)), 5, axis=2)
    for encoder, windows in [(Projection(SPACE, 2), x), (Level(SPACE, 4), x[..., 0])]:
        close(Series(encoder, n)(windows), by_definition(SPACE, encoder(windows), n), 1e-4)
        close(Series(encoder, n)(windows[0, 0]), Series(encoder, n)(windows)[0, 0], 1e-4)


class Backwards(MAPB):
    def permute(self, x, shift):
        return super().permute(x, -shift)


def test_a_models_own_permutation_is_used(rng):
    record, x = Record(vsa.Space(Backwards, 64), 2), rng.random((5, 2))
    close(Series(record)(x), by_definition(record.space, record(x), 3))


def test_long_runs_of_integers_do_not_wrap():
    space, ones = vsa.Space("map-b", 64, dtype="int8"), np.ones((100, 64))
    series = Series(Record(space, 100, keys=ones, vectors=ones[:2]), 5)
    close(series(np.zeros((7, 100))), np.full(64, 3e10))


def test_frames_lazy_arrays_and_no_windows(rng):
    series, x = Series(Record(SPACE, ["a", "b"])), rng.random((4, 5, 2))
    close(series([pd.DataFrame(window[:, ::-1], columns=["b", "a"]) for window in x]), series(x), 0)
    close(series(da.from_array(x, chunks=2)), series(x))
    assert series(x[:0]).shape == (0, 64)


def test_gradients_reach_the_readings():
    space = vsa.Space("hlb", 8, backend="torch", dtype="float64", seed=0)
    x = torch.linspace(-1, 1, 8, dtype=torch.float64).reshape(4, 2).requires_grad_()
    assert torch.autograd.gradcheck(Series(Projection(space, 2)), x, fast_mode=True)


def test_a_classifier_tells_rising_from_falling(rng, tmp_path):
    x = np.sort(rng.random((40, 8, 1)), axis=1)
    x[1::2], y = x[1::2, ::-1], np.arange(40) % 2
    series = Series(Record(vsa.Space("hlb", 1024, seed=0), 1, levels=4), 2)
    vsa.save(HDClassifier(encoder=series).fit(x[:20], y[:20]), tmp_path / "file")
    assert vsa.load(tmp_path / "file").score(x[20:], y[20:]) > 0.9


def test_bad_windows():
    series = Series(Record(SPACE, 2))
    for x, message in [
        (np.zeros((2, 2)), "at least 3 steps"),
        (np.zeros((4, 3)), "2 features"),
        (np.arange(8).reshape(1, 4, 2) // 7 * 9, r"9.0 at index \[0, 3, 1\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            series(x)
    with pytest.raises(TypeError, match="encoder of one step"):
        Series(SPACE)


@pytest.mark.parametrize("dim", [3, 17, 1024, 1025, 2100])
@pytest.mark.parametrize(("channels", "n"), [(1, 1), (4, 4), (5, 2), (9, 5), (2, 18)])
def test_the_fused_kernel_on_both_sides_of_its_boundaries(dim, channels, n, rng):
    levels, keys = rng.normal(size=(3, dim)), rng.normal(size=(channels, dim))
    indices = rng.integers(3, size=(17, n + 2, channels))
    expected = by_definition(vsa.Space("hlb", dim), (levels[indices] * keys).sum(axis=-2), n)
    for function in (sum_runs, sum_runs.declared.definition):
        close(function(levels.astype("f4"), keys.astype("f4"), indices, n=n), expected)
