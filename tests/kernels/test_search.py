"""Every kind of search against brute force, on structured input."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from structured import FLOATS, KINDS, examples, kinds, seeds, wide

import vsa

sizes = st.sampled_from([1, 5, 63, 64, 65, 255, 256, 257, 269, 319, 320, 321, 1000, 2049])
dims = st.sampled_from([1, 3, 4, 7, 8, 9, 31, 33, 64, 65, 130])
counts = st.sampled_from([1, 3, 4, 5, 6, 7, 50])
ks = st.sampled_from([1, 1, 2, 10, 64, 65, 256, 257])
shares = st.sampled_from([None, None, 0.9, 0.3, 0.01])


def cosines(queries, items):
    queries, items = (
        wide(x) / np.maximum(np.abs(wide(x)).max(-1, keepdims=True), 1e-300)
        for x in (queries, items)
    )
    lengths = np.outer(*(np.linalg.norm(x, axis=-1) for x in (queries, items)))
    return (queries @ items.conj().T).real / np.where(lengths == 0, 1, lengths)


def check(book, queries, items, k, share=None, rng=None, given_as=lambda x: x, alike=True):
    """The k best by brute force, with equals in order of position, whatever k and the batch."""
    among = None if share is None else np.flatnonzero(rng.random(len(items)) < share)
    chosen = np.arange(len(items)) if among is None else among
    labels = None if among is None else [book.labels[i] for i in among[::-1]]
    found = book.search(given_as(queries), k, among=labels)
    k, scores, places = min(k, len(chosen)), found.scores, found.indices
    assert places.shape == scores.shape == (len(queries), k)

    is_finite = np.isfinite(queries).all(axis=-1)
    assert (places[~is_finite] == -1).all()
    assert np.isnan(scores[~is_finite]).all()
    scores, places, dense = scores[is_finite], places[is_finite], cosines(queries[is_finite], items)
    assert np.isin(places, chosen).all()
    tolerance = 32 * np.finfo(scores.dtype).eps
    np.testing.assert_allclose(scores, -np.sort(-dense[:, chosen])[:, :k], 0, tolerance)
    np.testing.assert_allclose(np.take_along_axis(dense, places, -1), scores, 0, tolerance)
    assert (np.diff(np.sort(places)) > 0).all()
    assert (np.diff(scores) <= 0).all()
    if alike:
        assert (np.diff(places)[np.diff(scores) == 0] > 0).all()
        alone = book.search(given_as(queries[:1]), len(items), among=labels).indices
        np.testing.assert_array_equal(alone[0, :k], found.indices[0])


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("dtype", [*FLOATS, "float16", "int8", "complex64"])
@examples(80)
@given(sizes, dims, counts, ks, kinds, kinds, shares, seeds)
def test_dense(dtype, size, dim, count, k, item_kind, query_kind, share, rng):
    items, queries = KINDS[item_kind](rng, size, dim), KINDS[query_kind](rng, count, dim)
    if dtype == "complex64":
        items, queries = items + 1j * items[:, ::-1], queries - 1j * queries
    items = (np.sign(items) if dtype == "int8" else items).astype(dtype)
    if dtype in FLOATS and rng.random() < 0.2:
        items, queries = (x * 10.0 ** rng.integers(-30, 30, (len(x), 1)) for x in (items, queries))
        items = items.astype(dtype)
    queries = queries.astype(np.result_type(items, np.float32))
    if rng.random() < 0.3:
        queries[rng.integers(count), rng.integers(dim)] = rng.choice([np.nan, np.inf])
    book = vsa.Codebook(vsa.Space("fhrr" if dtype == "complex64" else "map-b", dim), vectors=items)
    check(book, queries, items, k, share, rng, alike=dtype != "float64")


@examples(60)
@given(sizes, dims, counts, ks, kinds, kinds, shares, seeds)
def test_packed(size, dim, count, k, item_kind, query_kind, share, rng):
    items, queries = (
        np.where(KINDS[kind](rng, n, dim) < 0, -1, 1).astype("int8")
        for kind, n in ((item_kind, size), (query_kind, count))
    )
    book = vsa.PackedCodebook(vsa.Space("map-b", dim), vectors=items)
    check(book, queries, items, k, share, rng, vsa.packed.pack)


@pytest.mark.filterwarnings("ignore:invalid value")
@examples(60)
@given(sizes, dims, counts, ks, kinds, shares, st.sampled_from([1, 1, 1e-35, 1e33]), seeds)
def test_hadamard(size, dim, count, k, kind, share, scale, rng):
    book = vsa.HadamardCodebook(vsa.Space("hlb", dim, seed=0), size)
    queries = (KINDS[kind](rng, count, dim) * scale).astype("float32")
    if rng.random() < 0.3:
        queries[rng.integers(count), rng.integers(dim)] = np.nan
    is_whole = kind in ("signs", "ties", "levels") and scale == 1
    check(book, queries, book[range(size)], k, share, rng, alike=is_whole)


@pytest.mark.parametrize("kind", [vsa.Codebook, vsa.PackedCodebook])
@examples(12)
@given(st.sampled_from([0, 60, 250, 320]), st.sampled_from([9, 64]), seeds)
def test_a_codebook_that_changes(kind, size, dim, rng):
    pool = rng.choice([-1.0, 1.0], (1000, dim)).astype("float32")
    book, held, earlier = kind(vsa.Space("map-b", dim), vectors=pool[:size]), list(range(size)), []
    for _ in range(15):
        number = rng.choice([1, 1, 3, 70])
        if rng.random() < 0.6 or len(held) <= number:
            labels = rng.choice(np.setdiff1d(range(1000), held), number, replace=False).tolist()
            book.add(labels, pool[labels])
            held += labels
        else:
            labels = rng.choice(held, number, replace=False).tolist()
            book.remove(labels)
            held = [label for label in held if label not in labels]
        assert (len(book), book.labels, labels[0] in book) == (len(held), held, labels[0] in held)
        check(
            book,
            pool[rng.integers(1000, size=rng.choice([1, 1, 2]))],
            pool[held],
            3,
            rng.choice([None, 0.5]),
            rng,
        )
        found = book.search(book[held[-1]])
        earlier.append((found, held[found.indices[0]]))
        assert found.scores[0] == pytest.approx(1)
    assert [found.labels[0] for found, _ in earlier] == [label for _, label in earlier]
    stored = book.vectors if kind is vsa.Codebook else vsa.packed.unpack(book.vectors, dim)
    np.testing.assert_array_equal(stored, pool[held])


@pytest.mark.parametrize("size", [257, 269, 1000])
def test_padding_never_outscores_the_items(size, rng):
    items, queries = rng.random((size, 1024), "float32"), -rng.random((40, 1024), "float32")
    check(vsa.Codebook(vsa.Space("hlb", 1024), vectors=items), queries, items, 1)


def test_levels_decode_any_vector():
    space = vsa.Space("hlb", 1024, seed=0)
    level, queries = vsa.encoders.Level(space, 361, high=360), space.random(300)
    nearest = cosines(queries, level.vectors).argmax(axis=1)
    assert [level.decode(query) for query in queries] == pytest.approx(nearest)


def test_searches_that_threads_share(rng):
    space = vsa.Space("map-b", 1000, seed=0)
    items, queries = space.random(5001), space.random(200)
    for count in (1, 200):
        check(vsa.Codebook(space, vectors=items), queries[:count], items, 10)
        check(vsa.PackedCodebook(space, vectors=items), queries[:count], items, 10, 0.5, rng)
