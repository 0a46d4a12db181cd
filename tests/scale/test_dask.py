import dask
import dask.array as da
import numpy as np
import pytest
from support import Target, close

import vsa

NUMPY, DASK = Target("numpy"), Target("dask")

OPERATIONS = {
    "bind": lambda s, x, y: s.bind(x, y),
    "bind, broadcasting": lambda s, x, y: s.bind(x[:, None, :], y[:3]),
    "bind, two vectors": lambda s, x, y: s.bind(x[0], y[0]),
    "unbind": lambda s, x, y: s.unbind(x, y[0]),
    "unbind_key": lambda s, x, y: s.unbind_key(x, y),
    "inverse": lambda s, x, y: s.inverse(x),
    "bind_all": lambda s, x, y: s.bind_all(x.reshape(4, 3, -1), axis=0),
    "bind_bundle": lambda s, x, y: s.bind_bundle(x, y),
    "bind_bundle, batched": lambda s, x, y: s.bind_bundle(x.reshape(2, 6, -1), y[:6]),
    "bundle": lambda s, x, y: s.bundle([x, y]),
    "normalize": lambda s, x, y: s.normalize(x + y),
    "permute": lambda s, x, y: s.permute(x, 3),
    "similarity": lambda s, x, y: s.similarity(x[:, None, :], x + y, rho=2),
    "estimate_rho": lambda s, x, y: s.estimate_rho(x),
    "fwht": lambda s, x, y: vsa.fwht(x),
    "ifwht, first axis": lambda s, x, y: vsa.ifwht(x[:8], axis=0),
}


def lazily():
    """A block in which computing anything is an error."""
    return dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("it computed"))


def same(lazy, expected, tolerance=1e-5):
    assert isinstance(lazy, da.Array)
    result = lazy.compute(scheduler="sync")
    assert (lazy.shape, lazy.dtype, result.dtype) == (expected.shape, *[expected.dtype] * 2)
    close(result, expected, tolerance)


@pytest.mark.parametrize("name", OPERATIONS)
def test_operations_are_lazy_and_match_numpy(model, name):
    space = NUMPY.space(model, 64)
    x, y = space.random(12), space.random(12)
    with lazily():  # The chunks are uneven, differ between the operands, and split the vector.
        result = OPERATIONS[name](space, da.from_array(x, (5, 24)), da.from_array(y, (7, -1)))
    same(result, OPERATIONS[name](space, x, y))


@pytest.mark.parametrize(("name", "dtype"), [("map-b", "int8"), ("hrr", "float16")])
def test_narrow_types_with_a_numpy_operand(name, dtype):
    space = NUMPY.space(name, 64, dtype=dtype)
    x = np.tile(space.random(1), (300, 1))
    same(space.bind_bundle(da.from_array(x, 64), x), space.bind_bundle(x, x), 1e-3)
    same(space.similarity(x[0], da.from_array(x, 64)), space.similarity(x[0], x), 1e-3)


def test_a_dask_space_makes_the_same_vectors_in_chunks(model):
    def make(space):
        names = [*map(str, range(40)), 7]
        return space.random(50), space.random(50), space.random(9, seed=3), space[names], space[7]

    with lazily(), dask.config.set({"array.chunk-size": "4kB"}):
        lazy = make(DASK.space(model, 64))
    assert lazy[0].numblocks[0] > 1
    for made, expected in zip(lazy, make(NUMPY.space(model, 64)), strict=True):
        same(made, expected, 0)


@pytest.mark.parametrize("lazy_queries", [False, True])
def test_sharded_search(model, lazy_queries, rng):
    space = NUMPY.space(model, 64)
    items, labels = space.random(700), [f"item {i}" for i in range(700)]
    queries = np.concatenate(
        [items[[699, 3, 300]] * rng.uniform(0.5, 1.5, 64).astype("f4"), items[:1] * np.nan]
    )
    expected = vsa.Codebook(space, labels, items).search(queries, 5, threshold=0.3)
    shards = da.from_array(items, ((2, 298, *[20] * 20), (64,)))  # One has fewer than k.
    with lazily():
        book = vsa.Codebook(space, labels, shards)
    found = book.search(da.from_array(queries, 3) if lazy_queries else queries, 5, threshold=0.3)
    assert isinstance(found.scores, da.Array) == lazy_queries
    assert found.labels == expected.labels
    assert [row[0] for row in found.labels] == ["item 699", "item 3", "item 300", None]
    close(found.scores[:3], expected.scores[:3])


@pytest.mark.parametrize("kind", [vsa.Codebook, vsa.HadamardCodebook, vsa.PackedCodebook])
def test_dask_queries_in_an_ordinary_codebook(kind):
    space = NUMPY.space("map-b", 64)
    book, queries = kind(space, 300), space.random(12).reshape(3, 4, 64)
    with lazily():
        found = book.search(da.from_array(queries, 2), 2)
    same(found.indices, book.search(queries, 2).indices)
    same(found.scores, book.search(queries, 2).scores)


def test_a_sharded_codebook_indexes_encodes_and_changes():
    books = [vsa.Codebook(target.space("hrr", 64), ["a", "b", "c"]) for target in (DASK, NUMPY)]
    keys = NUMPY.space("hrr", 64).random(2)
    with lazily():
        for book in books:
            book.add("d")
            book.remove("a")
        results = [(book["d"], book.encode([["b", "d"], ["c"]], keys)) for book in books]
    for lazy, expected in zip(*results, strict=True):
        same(lazy, expected)


def test_what_dask_cannot_do_is_refused():
    space = DASK.space("hlb", 64)
    x, book = space.random(3), vsa.Codebook(space, 10)
    for bundle, keys in [(x[0], x), (np.ones(64), np.ones((2, 64)))]:
        with pytest.raises(NotImplementedError, match="sharded"):
            book.decode(bundle, keys)
    with pytest.raises(ValueError, match="NumPy space"):
        vsa.HadamardCodebook(space, 10)
    with pytest.raises(TypeError, match="dask array with a torch"):
        space.bind(x, Target("torch").space("hlb", 64).random(3))
    with pytest.raises(ValueError, match="finite"):
        vsa.Codebook(space, vectors=x * np.nan).search(np.ones(64))


@pytest.mark.parametrize(
    "texts", [np.array(["a cat", "", "the dog"], object), np.eye(3, 5, dtype=int)]
)
def test_texts_are_encoded_lazily(texts):
    trigrams = vsa.encoders.NGram(NUMPY.space("hlb", 64))
    with lazily():
        vectors = trigrams(da.from_array(texts, 2))
    same(vectors, trigrams(texts))
