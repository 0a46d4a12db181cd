import numpy as np
import pytest

import vsa


def bundles(space, rng, count, pairs, size=1000, kind=vsa.Codebook):
    book, keys, values = (
        kind(space, size),
        space.random(pairs),
        rng.integers(size, size=(count, pairs)),
    )
    return book, keys, values, book.encode(values, keys)


def test_130_pairs(model, rng):
    book, keys, values, z = bundles(vsa.Space(model, 1024, seed=0), rng, 3, 130)
    decoded = book.decode(z, keys)
    assert decoded.labels == values.tolist()
    assert decoded.converged.all()
    assert decoded.confidence.min() > 0.99
    assert decoded.iterations < 60


@pytest.mark.parametrize("kind", [vsa.Codebook, vsa.HadamardCodebook])
def test_on_every_backend(eager, model, rng, kind):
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
    space = vsa.Space(model, 256, seed=0)
    book, keys, values, z = bundles(space, rng, 40, pairs, 200)
    z, keys, values = spoil(space, z), keys[:given], values[:, :given]
    single = book.search(space.unbind(z[:, None], keys)).indices[..., 0]
    decoded = book.decode(z, keys, max_iterations=40)
    accuracy = np.mean(decoded.indices == values)
    assert accuracy >= np.mean(single == values)
    assert decoded.confidence.mean() == pytest.approx(accuracy, abs=0.1)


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
