import tracemalloc

import dask.array as da
import jax
import numpy as np
import pandas as pd
import pytest
import torch
from support import Target, close, cosine, host

import vsa
from vsa.encoders import Circular, FractionalPower, Level, Projection, Record, Thermometer

NUMPY = Target("numpy")
SPACE = vsa.Space("hlb", 256, seed=0)


def test_levels_part_linearly(model):
    vectors = Level(NUMPY.space(model, 10_000), 5)(np.linspace(0, 1, 5))
    assert cosine(vectors[0], vectors) == pytest.approx([1, 0.75, 0.5, 0.25, 0], abs=0.05)


def test_eight_circular_points(model):
    vectors = Circular(NUMPY.space(model, 10_000), 8)(np.arange(8))
    expected = [1, 0.75, 0.5, 0.25, 0, 0.25, 0.5, 0.75]
    for start in (0, 3):
        found = cosine(vectors[start], np.roll(vectors, -start, axis=0))
        assert found == pytest.approx(expected, abs=0.05)


def test_values_take_the_nearest_step_and_come_back(backend):
    space = backend.space("hlb", 256)
    level, hours = Level(space, 11, low=-5, high=5), Circular(space, 24)
    values = backend.array([[-5, -0.4], [0.6, 5]])
    close(backend.call(level, values), host(level.vectors)[[[0, 5], [6, 10]]], 0)
    close(backend.call(level.decode, level(values)), [[-5, 0], [1, 5]], 0)
    close(backend.call(hours, backend.array([-1, 23.6, 49])), host(hours.vectors)[[23, 0, 1]], 0)
    close(level.vectors, Level(SPACE, 11).vectors, 0)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -0.01, 1.01])
def test_a_bad_value_is_named(eager, bad):
    space = eager.space("hlb", 16)
    for encoder in (Level(space), Record(space, 2)):
        with pytest.raises(ValueError, match=rf"{bad} at index \[1\]"):
            encoder(eager.array([0.5, bad]))


def test_clipping_is_asked_for_and_spares_no_nan():
    level = Level(SPACE, 4, clip=True)
    close(level([-1e300, 7]), level.vectors[[0, 3]], 0)
    with pytest.raises(ValueError, match="NaN"):
        level(np.nan)


def test_traced_bad_values_give_nan():
    target = Target("jax", "cpu", jit=True)
    record = Record(target.space("hlb", 16), 2)
    vectors = host(target.call(record, target.array([[0, 1], [0, 2], [np.nan, 0]])))
    assert np.isnan(vectors).all(axis=1).tolist() == [False, True, True]
    level = Level(target.space("map-b", 16, dtype="int8"))
    vectors = host(target.call(level, target.array([1, 2, np.nan])))
    assert (vectors.dtype, vectors.any(axis=1).tolist()) == ("int8", [True, False, False])


def test_large_values_keep_their_precision(eager):
    start = 1_700_000_000
    level = Level(eager.space("hlb", 16), 11, low=start, high=start + 10)
    close(level([start + 3]), host(level.vectors)[[3]], 0)


@pytest.mark.parametrize("rows", [2, 9])
def test_a_record_is_the_bundle_of_its_pairs(backend, model, rows, rng):
    plain, steps = NUMPY.space(model, 64), rng.integers(5, size=(rows, 3))
    record = Record(backend.space(model, 64), 3, levels=5, low=[0, 1, 2], high=[4, 5, 6])
    expected = plain.bind(host(record.vectors)[steps], host(record.keys)).sum(axis=1)
    close(backend.call(record, backend.array(steps + np.arange(3))), expected)


@pytest.mark.parametrize(("dtype", "result"), [("int8", "int32"), ("float16", "float16")])
@pytest.mark.parametrize("rows", [1, 8])
def test_narrow_records_neither_wrap_nor_stall(dtype, result, rows):
    space, ones = vsa.Space("map-b", 64, dtype=dtype), np.ones((3000, 64))
    vectors = Record(space, 3000, keys=ones, vectors=ones[:2])(np.zeros((rows, 3000)))
    assert vectors.dtype == result
    close(vectors, np.full((rows, 64), 3000), 0)


def test_a_record_holds_no_rows_by_features_by_d(model, rng):
    record, rows = Record(NUMPY.space(model, 1024), 200, levels=8), rng.random((100, 200))
    record(rows[:8])
    tracemalloc.start()
    record(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 200 * 1024 * 4 / 4


@pytest.mark.parametrize("name", ["hlb", "vtb"])
def test_nor_does_a_jitted_record(name):
    record = jax.jit(Record(vsa.Space(name, 1024, backend="jax"), 400, levels=8))
    compiled = record.lower(jax.numpy.zeros((100, 400))).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 100 * 400 * 1024 * 4 / 10


def test_dask_arrays_are_encoded_lazily(model, rng):
    space, x = NUMPY.space(model, 64), rng.random((20, 3))
    for encoder in (Level(space), Record(space, 3), Projection(space, 3, sinusoid=True)):
        vectors = encoder(da.from_array(x, chunks=(9, 2)))
        assert isinstance(vectors, da.Array)
        close(vectors, encoder(x))
    with pytest.raises(ValueError, match="NumPy space"):
        Level(vsa.Space(model, 64, backend="dask"))


def test_named_features_pick_columns():
    record = Record(SPACE, ["age", "height"], high=200)
    frame = pd.DataFrame({"name": ["a"], "height": [180.0], "age": [40]})
    close(record(frame), record([[40, 180]]), 0)
    close(record.keys, SPACE[["age", "height"]], 0)
    with pytest.raises(ValueError, match="no column 'age'"):
        record(frame.drop(columns="age"))


def test_the_users_own_vectors_are_used_exactly(rng):
    mine = rng.normal(size=(5, 256)).astype(np.float32)
    close(Level(SPACE, vectors=mine)(np.linspace(0, 1, 5)), mine, 0)
    close(Circular(SPACE, 5, vectors=mine)(range(5)), mine, 0)
    record = Record(SPACE, 2, keys=mine[:2], vectors=mine[2:])
    close(record([1, 0.5]), mine[0] * mine[4] + mine[1] * mine[3])
    close(Projection(SPACE, 5, matrix=mine.T)(np.eye(5)), mine, 0)


def test_names_and_seeds_tell_encoders_apart():
    space, other = (vsa.Space("hlb", 4096, seed=seed) for seed in (0, 1))
    for make in (Level, Circular, Record, Projection):
        first, x = make(space, 3), [0.1, 0.5, 1.0]
        space.random(1)
        close(make(space, 3)(x), first(x), 0)
        for second in (make(other, 3), make(space, 3, name="b")):
            assert np.abs(cosine(first(x), second(x))).max() < 0.1


@pytest.mark.parametrize("structured", [False, True])
@pytest.mark.parametrize("features", [1, 300])
def test_projections_have_their_kernels(model, structured, features, rng):
    space, x = NUMPY.space(model, 8192), rng.normal(size=(6, features)) / features**0.5
    linear = Projection(space, features, structured=structured)(x)
    assert cosine(linear[:, None], linear) == pytest.approx(cosine(x[:, None], x), abs=0.05)
    waves = Projection(space, features, sinusoid=True, bandwidth=1.5, structured=structured)(x)
    kernel = np.exp(-((x[:, None] - x) ** 2).sum(axis=-1) / 2 / 1.5**2)
    assert cosine(waves[:, None], waves) == pytest.approx(kernel, abs=0.05)
    assert np.linalg.norm(waves, axis=1) ** 2 == pytest.approx(space.model.energy, rel=0.05)


@pytest.mark.parametrize("structured", [False, True])
@pytest.mark.parametrize("name", ["hlb", "fhrr"])
def test_projections_agree_between_backends(backend, name, structured, rng):
    x = rng.normal(size=(2, 3, 5))
    ours, plain = (
        Projection(target.space(name, 300), 5, sinusoid=True, structured=structured)
        for target in (backend, NUMPY)
    )
    close(backend.call(ours, backend.array(x)), plain(x))
    assert ours(np.empty((0, 5))).shape == (0, 300)


def test_gradients_reach_the_data():
    space = vsa.Space("fhrr", 8, backend="torch", dtype="complex128", seed=0)
    x = torch.linspace(-1, 1, 6, dtype=torch.float64).reshape(2, 3).requires_grad_()
    for encoder in (Projection(space, 3, sinusoid=True), FractionalPower(space, 3)):
        assert torch.autograd.gradcheck(encoder, x, fast_mode=True)


@pytest.mark.parametrize("name", ["fhrr", "hrr"])
def test_binding_powers_adds_their_exponents(backend, name):
    space = backend.space(name, 64)
    power = FractionalPower(space)
    x, y, both = host(backend.call(power, backend.array([0.3, -1.5, -1.2])))
    close(space.bind(x, y), both)
    close(power(0), space.identity())
    close(space.bind(power(1e9), power(0.5)), power(1e9 + 0.5))


def test_the_kernels_of_powers():
    space, t = vsa.Space("fhrr", 10_000, seed=0), np.linspace(0, 3, 7)
    for kernel, expected in [("gaussian", np.exp(-(t**2) / 2)), ("sinc", np.sinc(t))]:
        vectors = FractionalPower(space, bandwidth=2, kernel=kernel)(2 * t)
        assert cosine(vectors[0], vectors) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Level(256), TypeError, "vsa.Space"),
        (lambda: Level(SPACE, 0), ValueError, "at least 1"),
        (lambda: Level(SPACE, 10**9), ValueError, "over the limit"),
        (lambda: Level(SPACE, low=1, high=1), ValueError, "below high"),
        (lambda: Level(SPACE)(["0.5"]), TypeError, "expected numbers"),
        (lambda: Level(SPACE)([0.5j]), TypeError, "real numbers"),
        (lambda: Level(SPACE)(np.ma.masked_equal([0, 1], 1)), TypeError, "MaskedArray"),
        (lambda: Record(SPACE, 3)([[0, 1]]), ValueError, r"3 features.*\(1, 2\)"),
        (lambda: Record(SPACE, 3, high=[1, 2]), ValueError, "3 numbers each"),
        (lambda: Record(SPACE, 3, keys=np.ones((2, 256))), ValueError, "3 keys"),
        (lambda: Projection(SPACE, 3, bandwidth=0), ValueError, "bandwidth"),
        (lambda: Projection(SPACE, 3, matrix=np.ones((3, 256))), ValueError, r"\(256, 3\)"),
        (lambda: FractionalPower(SPACE), ValueError, "sinusoid=True"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_whatever_has_names_is_read_by_name():
    record = Record(SPACE, ["age", "score"], high=100)
    frame = pd.DataFrame({"score": [90, 10], "who": ["a", "b"], "age": [40.0, 8.0]}, index=[7, 3])
    expected, rows = record([[40, 90], [8, 10]]), [row for _, row in frame.iterrows()]
    lists = frame.to_dict("records"), rows, list(frame.itertuples()), [[40, 90], rows[1]]
    for both in (*lists, frame.to_dict("list"), dict(frame), frame.to_records().view(np.ndarray)):
        close(record(both), expected, 0)
    for first in (*(each[0] for each in lists), pd.Series([40, 90]), frame.to_records()[0]):
        close(record(first), expected[0], 0)
    for lacking in (rows[0].drop("age"), {"score": 1, 0: 2}, [{"score": 1}], {}):
        with pytest.raises(ValueError, match="no column 'age'"):
            record(lacking)


def test_a_dict_of_arrays(backend):
    record = Record(backend.space("hlb", 16), ["a", "b"])
    columns = backend.array([1, 0.5]), backend.array([0, 0.25])
    found = backend.call(lambda b, a: record({"b": b, "a": a}), *columns)
    close(found, record([[0, 1], [0.25, 0.5]]))


def test_one_level_stands_for_every_value():
    close(Level(SPACE, 1)([0, 1]), Level(SPACE).vectors[[0, 0]], 0)
    close(Circular(SPACE, 1)([0.7, -4]), Circular(SPACE, 4).vectors[[0, 0]], 0)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("levels", [3, 5000])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_vector_that_is_not_finite_has_no_level(eager, levels, dtype):
    level = Level(eager.space("hlb", 64, dtype=dtype), levels)
    z = np.array(host(level([0, 0, 0, 0])))
    z[0], z[1, 5], z[2, 5] = np.nan, np.nan, np.inf
    assert np.isnan(host(level.decode(eager.array(z, dtype)))).tolist() == [True] * 3 + [False]


def test_a_thermometer_fills_up(backend):
    thermometer = Thermometer(backend.space("map-b", 6, dtype="int8"), 4, low=1, high=4)
    expected = [[1] * filled + [-1] * (6 - filled) for filled in (0, 2, 6)]
    vectors = backend.call(thermometer, backend.array([1, 2.2, 4]))
    close(vectors, expected, 0)
    close(thermometer.decode(vectors), [1, 2, 4], 0)
    with pytest.raises(ValueError, match="at most d"):
        Thermometer(SPACE, 258)
