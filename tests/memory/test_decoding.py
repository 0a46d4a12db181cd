import numpy as np
import pytest
from support import close, host, need_lossless

import vsa


def bundles(space, rng, count, pairs, size=1000, kind=vsa.Codebook):
    book, keys, values = (
        kind(space, size),
        space.random(pairs),
        rng.integers(size, size=(count, pairs)),
    )
    return book, keys, values, book.encode(values, keys)


def test_130_pairs(model, rng):
    dim = 1104 if model == "bsbc" else 1024  # Only 15 of a block's 16 elements are free.
    book, keys, values, z = bundles(vsa.Space(model, dim, seed=0), rng, 3, 130)
    decoded = book.decode(z, keys)
    assert decoded.labels == values.tolist()
    assert decoded.converged.all()
    assert decoded.confidence.min() > 0.99
    assert decoded.iterations < 60


@pytest.mark.parametrize("kind", [vsa.Codebook, vsa.HadamardCodebook])
def test_on_every_backend(eager, model, rng, kind):
    need_lossless(model, kind is vsa.HadamardCodebook)
    book, keys, values, z = bundles(eager.space(model, 256), rng, 2, 25, 300, kind)
    decoded = book.decode(z, keys)
    assert decoded.labels == values.tolist()
    assert type(decoded.indices) is type(decoded.confidence) is type(z)


def test_on_a_device_without_the_host(rng, monkeypatch):
    for name in ("torch", "jax"):
        book, keys, values, z = bundles(
            vsa.Space("hrr", 256, seed=0, backend=name), rng, 2, 25, 300
        )
        monkeypatch.setattr(
            type(vsa.backends.get_backend(name)), "host_views", lambda *_, **__: None
        )
        assert book.decode(z, keys).labels == values.tolist()


@pytest.mark.parametrize(
    ("pairs", "given", "spoil"),
    [
        (20, 20, lambda space, z: z + z.std() * np.random.default_rng(1).standard_normal(z.shape)),
        (25, 25, lambda space, z: z * 1e-6),
        (20, 20, lambda space, z: space.normalize(z)),
        (70, 70, lambda space, z: z),
        (30, 12, lambda space, z: z),
    ],
    ids=["noisy", "rescaled", "normalized", "overloaded", "some keys"],
)
def test_not_worse_than_one_key_and_calibrated(model, rng, pairs, given, spoil):
    # The noise of 16 blocks is far from Gaussian, and normalizing leaves them only 64 bits.
    space = vsa.Space(model, 2048 if model == "bsbc" else 256, seed=0)
    book, keys, values, z = bundles(space, rng, 40, pairs, 200)
    z, keys, values = spoil(space, z), keys[:given], values[:, :given]
    single = book.search(space.unbind(z[:, None], keys)).indices[..., 0]
    decoded = book.decode(z, keys, max_iterations=40)
    accuracy = np.mean(decoded.indices == values)
    assert accuracy >= np.mean(single == values)
    assert decoded.confidence.mean() == pytest.approx(accuracy, abs=0.1)


def sure_and_wrong(decoded, values):
    sure = decoded.confidence > 0.99
    return np.array([np.sum(sure & (decoded.indices != values)), sure.sum()])


@pytest.mark.parametrize(("noise", "least_sure"), [(0, 100), (0.3, 0)])
def test_levels_bound_to_levels_are_not_sure_and_wrong(rng, noise, least_sure):
    space = vsa.Space("hlb", 1024, seed=0)
    book = vsa.Codebook(space, vectors=vsa.encoders.Level(space, 10).vectors)
    keys, values = vsa.encoders.Level(space, 5).vectors, rng.integers(10, size=(100, 5))
    z = book.encode(values, keys)
    z += noise * z.std() * rng.standard_normal(z.shape, np.float32)
    wrong, sure = sure_and_wrong(book.decode(z, keys), values)
    assert wrong <= 0.02 * sure
    assert sure >= least_sure


@pytest.mark.parametrize(("pairs", "least_sure"), [(10, 300), (20, 0), (80, 0)])
def test_normalized_block_codes_are_not_sure_and_wrong(rng, pairs, least_sure):
    space = vsa.Space("bsbc", 1024, seed=1)
    book, keys, values, z = bundles(space, rng, 50, pairs)
    wrong, sure = sure_and_wrong(book.decode(space.normalize(z), keys, max_iterations=30), values)
    assert wrong <= 0.02 * sure
    assert sure >= least_sure


def test_a_key_that_is_not_there_has_no_confidence(rng):
    space = vsa.Space("hlb", 1024, seed=0)
    book, keys, values, z = bundles(space, rng, 1, 40)
    decoded = book.decode(z[0], np.concat([keys, space.random(5)]))
    assert decoded.labels[:40] == values[0].tolist()
    assert decoded.confidence[40:].max() < 0.01


def test_correlated_items_are_no_worse(rng):
    space = vsa.Space("hlb", 512, seed=0)
    book = vsa.Codebook(space, vectors=space.random(100) + 1.5 * space["common"])
    keys, values = space.random(15), rng.integers(100, size=(10, 15))
    z = book.encode(values, keys)
    single = book.search(space.unbind(z[:, None], keys)).indices[..., 0]
    assert np.mean(book.decode(z, keys).indices == values) >= np.mean(single == values)


def test_keys_for_each_bundle(eager, rng):
    space = eager.space("vtb", 256)
    book, values = vsa.Codebook(space, 50), rng.integers(50, size=(2, 3, 10))
    keys = vsa.namespace(book[0]).reshape(space.random(30), (3, 10, 256))
    assert book.decode(book.encode(values, keys), keys).labels == values.tolist()


def test_nothing_to_decode(eager):
    space = eager.space("hlb", 64)
    book, keys = vsa.Codebook(space, 5), space.random(2)
    assert book.decode(0 * space["x"], keys).labels == [None, None]
    assert (
        book.decode(space["x"], keys[:0, :]).labels == book.decode(keys[:0, :], keys).labels == []
    )
    with pytest.raises(ValueError, match="NaN"):
        book.decode(eager.array([np.nan] * 64), keys)


SPACE = vsa.Space("hlb", 1024, seed=0)
BOOK, KEYS = vsa.Codebook(SPACE, 1000), SPACE.random(300)


def levels(space, count, name=""):
    return vsa.encoders.Level(space, count, name=name).vectors


def noisy(z, share, rng):
    return z + (share * z.std() * rng.standard_normal(z.shape)).astype(z.dtype)


def assert_honest(decoded, values):
    right, confidence = decoded.indices == values, decoded.confidence
    assert np.sum(~right & (confidence > 0.99)) <= 0.02 * np.sum(confidence > 0.99)
    assert right.mean() - 0.2 < confidence.mean() < right.mean() + 0.05
    assert right[decoded.converged].all()


@pytest.mark.parametrize("name", ["hlb", "hrr", "fhrr"])
@pytest.mark.parametrize("alike", ["items", "keys"])
def test_levels(name, alike, rng):
    space = vsa.Space(name, 1024, seed=0)
    book = vsa.Codebook(
        space, vectors=levels(space, 100) if alike == "items" else space.random(300)
    )
    keys = levels(space, 40) if alike == "keys" else space.random(40)
    values = rng.integers(100, size=(2, 40))
    decoded = book.decode(book.encode(values, keys), keys)
    assert np.mean(decoded.indices == values) > 0.95
    assert_honest(decoded, values)


@pytest.mark.parametrize("alike", ["items", "keys"])
def test_levels_under_noise(alike, rng):
    book = vsa.Codebook(SPACE, vectors=levels(SPACE, 100)) if alike == "items" else BOOK
    keys, values = (
        levels(SPACE, 30) if alike == "keys" else KEYS[:30],
        rng.integers(100, size=(5, 30)),
    )
    decoded = book.decode(noisy(book.encode(values, keys), 0.3, rng), keys)
    assert np.mean(decoded.indices == values) > 0.6
    assert_honest(decoded, values)


def test_errors_that_cancel_are_doubted(rng):
    space = vsa.Space("map-b", 512, seed=0)
    book, keys = vsa.Codebook(space, vectors=levels(space, 200)), space.random(20)
    values = rng.integers(200, size=(8, 20))
    assert_honest(book.decode(book.encode(values, keys), keys), values)


def test_sparse_pictures_with_unknown_pairs(rng):
    space, grid = vsa.Space("hlb", 400, seed=0), np.indices((20, 20)).reshape(2, -1).T
    centres = rng.normal(10, 2.5, size=(200, 3, 1, 2))
    blobs = np.exp(-np.sum((grid - centres) ** 2, axis=-1) / 3).sum(axis=1).astype(np.float32)
    book, keys = vsa.Codebook(space, vectors=blobs), space.random(8)
    values = rng.integers(200, size=(20, 8))
    assert_honest(book.decode(book.encode(values, keys), keys[:6]), values[:, :6])


@pytest.mark.parametrize("given", [1, 3, 10])
def test_a_few_keys_of_an_overloaded_bundle(given, rng):
    values = rng.integers(1000, size=(300 // given, 200))
    assert_honest(BOOK.decode(BOOK.encode(values, KEYS), KEYS[:given]), values[:, :given])


@pytest.mark.parametrize("sparse", ["items", "keys"])
def test_one_hot_vectors_are_not_read_for_sure(sparse):
    eye = np.eye(100, 1024, dtype=np.float32)
    book = vsa.Codebook(SPACE, vectors=eye) if sparse == "items" else BOOK
    keys = eye[:3] if sparse == "keys" else KEYS[:3]
    assert book.decode(book.encode([0, 1, 2], keys), keys).confidence.max() < 0.9


def test_a_normalized_block_code(rng):
    space = vsa.Space("bsbc", 1024, seed=0)
    book, keys, values, z = bundles(space, rng, 15, 16)
    assert_honest(book.decode(space.normalize(z), keys), values)


def test_many_bits(rng):
    space = vsa.Space("hlb", 256, seed=0)
    book, keys, values, z = bundles(space, rng, 3, 150, size=2)
    assert book.decode(z, keys).labels == values.tolist()


def test_a_repeated_key(eager):
    space = eager.space("hlb", 1024)
    book, keys = vsa.Codebook(space, 100), space[["a", "a", "b"]]
    decoded = book.decode(book.encode([1, 2, 3], keys), keys)
    assert decoded.labels in ([1, 2, 3], [2, 1, 3])
    assert host(decoded.confidence) == pytest.approx([0.5, 0.5, 1], abs=0.05)
    assert not decoded.converged
    assert book.decode(book.encode([1, 1, 3], keys), keys).converged


def test_a_repeated_item_that_no_sample_shows():
    book = vsa.Codebook(SPACE, vectors=BOOK[[0, 1, 1, *range(3, 1000)]])
    decoded = book.decode(book.encode([1, 7], KEYS[:2]), KEYS[:2])
    assert decoded.confidence == pytest.approx([0.5, 1], abs=0.1)


@pytest.mark.parametrize(
    "weights",
    [np.r_[10, np.ones(39)], 0.97 ** np.arange(150), np.linspace(0.5, 2, 80)],
    ids=["one heavy", "decaying", "uneven"],
)
def test_unknown_weights(weights, rng):
    keys, values = KEYS[: len(weights)], rng.integers(1000, size=len(weights))
    decoded = BOOK.decode(BOOK.encode(values, keys, weights=weights), keys)
    assert decoded.labels == values.tolist()
    assert decoded.converged


def test_300_tapered_pairs_through_float16(rng):
    weights, values = BOOK.taper(300), rng.integers(1000, size=(2, 300))
    z = BOOK.encode(values, KEYS, weights=weights).astype(np.float16)
    assert BOOK.decode(z, KEYS, weights=weights).labels == values.tolist()


def test_a_taper_is_no_steeper_than_needed():
    assert BOOK.taper(0).shape == (0,)
    assert BOOK.taper(100).tolist() == [1] * 100
    assert 0.1 < BOOK.taper(300)[-1] < BOOK.taper(200)[-1] < BOOK.taper(200)[0] == 1
    with pytest.raises(ValueError, match="the most is"):
        BOOK.taper(10**12)


@pytest.mark.parametrize(("name", "dtype"), [("map-b", "int8"), ("fhrr", None), ("vtb", None)])
def test_weights_against_their_definition(eager, name, dtype):
    space = eager.space(name, 256, dtype=dtype)
    book, keys, weights = vsa.Codebook(space, 9), space.random(3), [2, -0.5, 0.25]
    z = book.encode([[4, 5, 6], [7]], keys, weights=weights)
    close(z[0, :], np.array(weights) @ host(space.bind(book[[4, 5, 6]], keys)))
    decoded = book.decode(z, keys, weights=eager.array(weights))
    assert decoded.labels == [[4, 5, 6], [7, None, None]]


@pytest.mark.parametrize("weights", [[1, 2], 1.0, [1, 1, 1j], [1, 1, np.nan]])
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="weights"):
        BOOK.encode([1, 2, 3], KEYS[:3], weights=weights)


def test_an_overloaded_bundle_has_not_converged(rng):
    assert not BOOK.decode(
        BOOK.encode(rng.integers(1000, size=250), KEYS[:250]), KEYS[:250]
    ).converged


def test_dask_batches(rng):
    da, values = pytest.importorskip("dask.array"), rng.integers(1000, size=(6, 10))
    weights = np.linspace(1, 2, 10)
    z = da.from_array(BOOK.encode(values, KEYS[:10], weights=weights), chunks=(2, 300))
    decoded = BOOK.decode(z, KEYS[:10], weights=weights)
    assert isinstance(decoded.indices, da.Array)
    assert decoded.labels == values.tolist()
    assert decoded.converged.compute().all()
    assert decoded.iterations >= 1
