import numpy as np
import pytest
from support import Target, close, cosine, host


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ["hlb", "hrr", "map-b"])
def test_half_types_accumulate_in_float32(backend, name, dtype):
    space = backend.algebra(name, 10_000, dtype=dtype)
    members = space.random(101)
    bundle = space.bundle(members)
    assert bundle.dtype == space.bind_bundle(members, members).dtype == members.dtype
    assert float(host(space.similarity(bundle, members[0, :]))) == pytest.approx(0.1, abs=0.035)


def test_int8_sums_widen(backend):
    space = backend.algebra("map-b", 64, dtype="int8")
    x = host(space["x"])
    copies = backend.array([x] * 200, "int8")
    bundle = space.bundle(copies)
    close(bundle, 200 * x.astype(int), 0)
    close(space.bind_bundle(copies, copies), np.full(64, 200), 0)
    close(space.unbind(bundle, space["x"]), np.full(64, 200), 0)
    close(space.similarity(bundle, bundle), 1.0)
    close(space.similarity(copies, copies), np.ones(200))


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_ties_are_fair_and_repeatable(backend, dtype):
    space = backend.algebra("map-b", 10_000, dtype=dtype)
    first, swapped, other = (
        space.normalize(space.bundle(space[list(p)])) for p in ("ab", "ba", "cd")
    )
    assert set(host(first).tolist()) == {-1, 1}
    assert abs(cosine(first, other)) < 0.05
    assert abs(host(first).mean()) < 0.05
    close(first, swapped, 0)


def test_ties_keep_similar_bundles_similar(backend):
    space = backend.algebra("map-b", 10_000)
    x = host(space["a"] + space["b"]).copy()
    flipped = x.copy()
    flipped[np.flatnonzero(x)[7]] *= -1
    assert cosine(*(space.normalize(backend.array(v)) for v in (x, flipped))) > 0.99


def test_majority_of_five(backend):
    space = backend.algebra("map-b", 10_000)
    members = space.random(5)
    np.testing.assert_allclose(
        cosine(space.normalize(space.bundle(members)), members), 0.375, atol=0.04
    )


def test_mixed_dtypes_widen(backend):
    space = backend.algebra("map-b", 2)
    result = space.bind(backend.array([1, -1], "int8"), backend.array([0.5, 0.5]))
    close(result, [0.5, -0.5], 0)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "int32"])
def test_tuned_ties_fall_as_the_definition_says(dtype, rng):
    x = rng.integers(-2, 3, size=(5, 1003)).astype(dtype)
    if x.dtype.kind == "f":
        x[0, :3] = np.nan, np.inf, -0.0
    strict, space = Target("array-api-strict"), Target("numpy").space("map-b", 1003)
    np.testing.assert_array_equal(space.normalize(x), host(space.normalize(strict.array(x, dtype))))


@pytest.mark.parametrize("name", ["numpy", "torch"])
def test_large_batches_of_a_half_type_are_rounded_once(name, rng):
    target = Target(name)
    half, single = target.space("hlb", 1024, dtype="float16"), target.space("hlb", 1024)
    x, keys = target.array(rng.normal(size=(2, 1100, 1024)), "float16"), half.random(1100)
    for operation in ("unbind", "bind_bundle"):
        result = getattr(half, operation)(x, keys)
        expected = getattr(single, operation)(single.asarray(x), single.asarray(keys))
        assert result.dtype == x.dtype
        close(host(result).astype(np.float32), expected, 2**-11)
