import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import close, cosine, host

import vsa


def assert_exact(matches, queries, items, k):
    """The matches are the k best by dense cosines, whichever way near-ties fell."""
    dense = cosine(host(queries)[..., None, :], items)
    close(matches.scores, -np.sort(-dense)[..., :k])
    close(np.take_along_axis(dense, host(matches.indices), axis=-1), matches.scores)
    assert np.all(np.diff(np.sort(host(matches.indices))) > 0)


def test_record(eager, model):
    space = eager.space(model, 1024)
    animals, roles = vsa.Codebook(space, ["cat", "dog", "owl"]), space[["pet", "wild"]]
    close(animals["dog"], space["dog"], 0)
    record = space.bind_bundle(animals[["cat", "owl"]], roles)
    assert animals.search(space.unbind(record, roles)).labels == [["cat"], ["owl"]]
    assert animals.decode(record, roles).labels == ["cat", "owl"]


@pytest.mark.parametrize(
    ("size", "dim", "batch", "k"),
    [(5, 8, (), 5), (1000, 33, (2, 7), 3), (3000, 130, (80,), 10), (700, 16, (3,), 300)],
)
def test_search_is_exact(backend, rng, size, dim, batch, k):
    items = rng.standard_normal((size, dim)) * rng.uniform(0.01, 100, (size, 1))
    queries = rng.standard_normal((*batch, dim))
    book = vsa.Codebook(backend.space("hlb", dim), vectors=backend.array(items))

    def search(queries):
        matches = book.search(queries, k)
        return matches.indices, matches.scores

    found = backend.call(search, backend.array(queries))
    assert_exact(vsa.memory.results.Matches(None, *found), queries, items, k)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", ["clustered", "spiky", "repeated"])
def test_search_is_exact_where_8_bits_cannot_tell(rng, kind, dtype):
    items, queries = np.split(rng.standard_normal((6010, 64)), [6000])
    if kind == "clustered":
        items, queries = 1 + items / 50, 1 + queries / 50
    elif kind == "spiky":
        items[:, 0] *= 300
    else:
        items = np.tile(items[:600], (10, 1))
    book = vsa.Codebook(vsa.Space("hlb", 64), vectors=items.astype(dtype))
    assert_exact(book.search(queries, 12), queries, items, 12)


@pytest.mark.parametrize("kind", [vsa.Codebook, vsa.PackedCodebook, vsa.HadamardCodebook])
def test_search_as_on_a_gpu(eager, kind, monkeypatch):
    space = eager.space("map-b", 100)
    book = kind(space, 300)
    queries = book[[1, 299]]
    expected = book.search(queries, 3).scores
    monkeypatch.setattr(type(vsa.backends.backend_of(queries)), "host_views", lambda *_, **__: None)
    close(book.search(queries, 3).scores, expected)
    assert book.search(queries).labels == [[1], [299]]


def test_search_in_blocks_and_shards(eager, rng, monkeypatch):
    monkeypatch.setattr(vsa.memory.index.ranking, "_BLOCK_ELEMENTS", 2048)
    monkeypatch.setattr(vsa.memory.index.ranking, "_BLOCK_QUERIES", 4)
    space = eager.space("hlb", 64)
    book, queries = vsa.Codebook(space, 100), space.random(9)
    assert_exact(book.search(queries, 40), queries, book.vectors, 40)
    book = vsa.Codebook(space, 20_000)
    assert_exact(book.search(queries, 4), queries, book.vectors, 4)


@pytest.mark.parametrize("dtype", ["int8", "float16", "bfloat16"])
def test_narrow_types(eager, dtype):
    space = eager.space("map-b", 256, dtype=dtype)
    book, keys = vsa.Codebook(space, 300), space.random(2)
    bundle = space.bundle(book[[3] * 200 + [299] * 100])
    assert book.search(bundle, 2).labels == [3, 299]
    assert book.decode(book.encode([5, 6], keys), keys).labels == [5, 6]


@pytest.mark.parametrize("size", [3, 400])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_nothing_matches(eager, size):
    space = eager.space("hlb", 1024)
    book = vsa.Codebook(space, size)
    queries = np.stack(
        [host(book[1]), host(space["stranger"]), np.zeros(1024), np.full(1024, np.nan)]
    )
    matches = book.search(eager.array(queries), 2, threshold=0.5)
    assert matches.labels == [[1, None], [None, None], [None, None], [None, None]]
    assert host(matches.indices)[0].tolist() == [1, -1]
    assert book.search(eager.array(queries)).labels[3] == [None]
    close(book.search(eager.array(queries)).scores[2, :], [0])


def test_few_items_or_queries(eager):
    space = eager.space("hlb", 64)
    assert vsa.Codebook(space, ["a"]).search(space["a"], 5).labels == ["a"]
    assert vsa.Codebook(space).search(space.random(2)).labels == [[], []]
    assert vsa.Codebook(space, 4).search(space.random(0), 2).scores.shape == (0, 2)


def test_indexing_is_by_label(eager):
    space = eager.space("hlb", 16)
    book = vsa.Codebook(space, [1, "1", 0])
    close(book[np.int64(0)], space[0], 0)
    close(book[[["1"], [1]]], host(space[["1", 1]])[:, None], 0)
    close(book[eager.array([0, 1], "int32")], space[[0, 1]], 0)
    assert list(book) == [1, "1", 0]
    for absent in (2, -1, "0", np.array([3])):
        with pytest.raises(KeyError, match="no label"):
            vsa.Codebook(space, 2)[absent]


def test_sizes_give_fresh_vectors():
    space = vsa.Space("hlb", 1024, seed=0)
    first, second = vsa.Codebook(space, 5), vsa.Codebook(space, 5)
    assert list(first.labels) == [0, 1, 2, 3, 4]
    assert np.abs(cosine(first.vectors[:, None], second.vectors)).max() < 0.2


def test_add_and_remove(eager):
    space = eager.space("hlb", 256)
    book = vsa.Codebook(space, 300)
    before = book.search(book[299])
    book.add("new")
    book.add(["own", 1000], space[["x", "y"]])
    book.remove([0, 5])
    assert (len(book), 5 in book, "own" in book) == (301, False, True)
    assert book.search(space[["new", "x", "y"]]).labels == [["new"], ["own"], [1000]]
    assert book.search(book[299]).labels == before.labels == [299]


def test_refused_changes_lose_nothing():
    space = vsa.Space("hlb", 8)
    book = vsa.Codebook(space, ["a", "b"])
    for error, change in [
        (ValueError, lambda: book.add(["c", "a"])),
        (ValueError, lambda: book.add(["c", "c"])),
        (ValueError, lambda: book.add(["c"], space.random(2))),
        (ValueError, lambda: book.add("c", np.full(8, np.nan))),
        (TypeError, lambda: book.add("c", vsa.Space("hlb", 8, backend="torch")["c"])),
        (KeyError, lambda: book.remove(["a", "c"])),
        (TypeError, lambda: vsa.Codebook(space, "abc")),
    ]:
        with pytest.raises(error):
            change()
    assert book.labels == ["a", "b"]
    close(book.vectors, space[["a", "b"]], 0)


@pytest.mark.parametrize("name", ["numpy", "torch"])
def test_own_vectors_are_kept_exactly(name):
    space = vsa.Space("hlb", 8, backend=name)
    own = vsa.Space("hrr", 8, backend=name, dtype="float64").random(3)
    book, expected = vsa.Codebook(space, vectors=own), host(own).copy()
    own *= 0
    book[0][...] = 0
    close(book.vectors, expected, 0)


def test_encode_uneven_lists(backend, model):
    space = backend.space(model, 64)
    book, keys = vsa.Codebook(space, list("abc")), space.random(7)
    lines = [list("abcabc"), [], list("c")]
    expected = [host(space.bind_bundle(space[line], keys[: len(line), :])) for line in lines]
    close(backend.call(book.encode, lines, keys), expected)
    with pytest.raises(ValueError, match="each label needs a key"):
        book.encode(list("abcabcabc"), keys)


def test_encode_large_batches(eager, model, rng):
    space = eager.space(model, 256)
    book, keys, labels = vsa.Codebook(space, 50), space.random(30), rng.integers(50, size=(90, 30))
    close(book.encode(labels, keys), space.bind_bundle(book[labels], keys))


@pytest.mark.parametrize("kind", [vsa.Codebook, vsa.PackedCodebook, vsa.HadamardCodebook])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies(eager, kind, clone):
    book = kind(eager.space("map-b", 64), 300)
    matches = book.search(book[[7, 8]])
    assert clone(book).search(book[[7, 8]]).labels == clone(matches).labels == [[7], [8]]


def test_threads_add_and_search_at_once():
    space = vsa.Space("hlb", 128, seed=0)
    book = vsa.Codebook(space, 300)

    def work(i):
        book.add(f"item {i}")
        book.remove(i)
        return book.search(space[f"item {i}"]).labels

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(100))) == [[f"item {i}"] for i in range(100)]


def test_additions_first_read_under_jit(backend):
    space = backend.space("hlb", 64)
    book = vsa.Codebook(space, ["a"])
    book.add("b")
    close(backend.call(lambda x: book.search(x).indices, space["b"]), [1], 0)
    assert book.search(space["b"]).labels == ["b"]


@pytest.mark.parametrize("kind", [vsa.Codebook, vsa.PackedCodebook, vsa.HadamardCodebook])
def test_search_among(backend, kind):
    book, among = kind(backend.space("map-b", 256), 600), [599, 3, 300, 3, 64]
    found = backend.call(lambda x: book.search(x, 9, among=among).indices, book[[300, 64]])
    assert host(found)[:, 0].tolist() == [300, 64]
    assert np.sort(host(found)).tolist() == [[3, 64, 300, 599]] * 2
    assert book.search(book[3], among=[]).labels == []
    with pytest.raises(KeyError, match="600"):
        book.search(book[3], among=[600])


def test_changes_between_searches_copy_no_more_than_they_must(eager):
    space = eager.space("hlb", 256)
    book, memories = vsa.Codebook(space, 300), []
    for i in range(40):
        book.add(f"new {i}")
        book.remove(i)
        assert book.search(space[f"new {i}"]).labels == [f"new {i}"]
        memories.append(book._contents()[1].stored)
    if eager.name in ("numpy", "torch") and eager.device in (None, "cpu"):
        assert len({host(x).ctypes.data for x in memories}) == 1
    keys = space.random(2)
    assert book.decode(book.encode([40, "new 3"], keys), keys).labels == [40, "new 3"]
    close(pickle.loads(pickle.dumps(book)).vectors, book[book.labels], 0)
