"""Scales, sizes and kinds of array at the edge of what is allowed."""

import numpy as np
import pytest
from support import close, cosine, host, python

import vsa


@pytest.mark.parametrize("scale", [1e-30, 1e-21, 1e19, 1e30])
def test_the_scale_of_a_vector_does_not_matter(eager, scale):
    space = eager.space("hlb", 256)
    book, keys = vsa.Codebook(space, ["a", "b", "c"]), space.random(3)
    x = book.vectors + keys
    close(space.similarity(x * scale, keys * scale), space.similarity(x, keys))
    close(
        space.similarity(x[:, None, :] * scale, keys * scale), space.similarity(x[:, None, :], keys)
    )
    close(space.normalize(x * scale), space.normalize(x))
    close(book.search(x * scale, 2).scores, book.search(x, 2).scores)
    assert vsa.Codebook(space, vectors=x * scale).search(keys).labels == [[0], [1], [2]]
    assert book.decode(book.encode(["c", "b", "c"], keys) * scale, keys).labels == ["c", "b", "c"]


@pytest.mark.parametrize("scale", [1e-25, 1e25])
@pytest.mark.parametrize("name", ["hlb", "hadamard"])
def test_unbinding_at_any_scale(backend, name, scale):
    space = backend.algebra(name, 256)
    x, key = space.random(2), space.random(2)
    close(space.unbind(space.bind(x, key * scale), key * scale), x, 1e-4)


@pytest.mark.parametrize("kind", [vsa.Codebook, vsa.HadamardCodebook])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_searches_at_any_scale_and_for_nan(backend, kind):
    book = kind(backend.space("hlb", 1024), 5000)
    item = host(book[7])
    queries = backend.array([item * 1e37, item * 1e-37, item * np.nan])
    found = host(backend.call(lambda x: book.search(x, 65).indices, queries))
    assert found[:2, 0].tolist() == [7, 7]
    assert (found[2] == -1).all()


def test_equal_scores_are_in_order_of_position(backend):
    space = backend.space("map-b", 1000 if backend.name == "jax" else 10_000)
    book, queries = vsa.Codebook(space, 2000), space.random(8) + space.random(8) * 2
    expected = np.argsort(-host(queries) @ host(book.vectors).T, stable=True)
    for k, count in [(1, 8), (10, 8), (100, 8), (100, 1)]:
        found = backend.call(lambda x, k=k: book.search(x, k).indices, queries[:count, :])
        close(found, expected[:count, :k], 0)


@pytest.mark.parametrize("queries", [1, 3])
def test_narrow_similarities_need_no_wide_copy(queries, rng):
    import tracemalloc

    space, items = (
        vsa.Space("map-b", 1000, dtype="int8"),
        rng.integers(-1, 2, (40_000, 1000), "int8"),
    )
    space.similarity(items[:queries, None], items[:9])
    tracemalloc.start()
    found = space.similarity(items[:queries, None], items)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < items.nbytes / 3
    close(found[:, ::97], cosine(items[:queries, None], items[::97]))


def test_a_float64_query_beyond_float32():
    book = vsa.Codebook(vsa.Space("hlb", 256, seed=0), ["a", "b", "c"])
    assert book.search(book["c"].astype(float) * 1e-50).labels == ["c"]


def test_integers_are_not_silently_wrong(backend):
    space = backend.algebra("map-b", 4, dtype="int8")
    large, bundle = backend.array([[100] * 4], "int8"), backend.array([3, -1, 1, -3], "int32")
    close(space.bind_bundle(large, large), [10_000] * 4, 0)
    close(space.inverse(bundle, exact=True), [1 / 3, -1, 1, -1 / 3])
    with pytest.raises(ValueError, match="normalize"):
        backend.space("map-b", 4, dtype="int8").asarray(bundle)


def test_large_integers_return_from_the_transform():
    assert vsa.ifwht(vsa.fwht([2**24 + 1, 1, 2, 3])).tolist() == [2**24 + 1, 1, 2, 3]


@pytest.mark.parametrize(
    "make",
    [
        lambda space: space.random(2**63 - 1),
        lambda space: space[range(10**12)],
        lambda space: vsa.Codebook(space, range(10**12)),
        lambda space: vsa.PackedCodebook(space, 10**11),
    ],
)
def test_an_absurd_size_is_refused_and_changes_nothing(make):
    space = vsa.Space("map-b", 64, seed=0)
    with pytest.raises(ValueError, match="at most 2,147,483,647"):
        make(space)
    close(space.random(1), vsa.Space("map-b", 64, seed=0).random(1), 0)


def test_arrays_that_are_not_plain_are_refused():
    for function in (vsa.fwht, vsa.Space("hrr", 4).permute):
        with pytest.raises(TypeError, match="convert"):
            function(np.ma.masked_array(np.eye(4)))


@pytest.mark.parametrize("dtype", [">f4", ">f8", ">i4"])
def test_big_endian_arrays(dtype):
    space, x = vsa.Space("hrr", 4), np.arange(16).reshape(4, 4).astype(dtype)
    for function in (
        vsa.fwht,
        lambda x: vsa.ifwht(x, axis=(0, 1)),
        vsa.Rotation(4),
        space.permute,
        space.normalize,
        space.bundle,
        lambda x: space.bind(x, x),
        lambda x: space.similarity(x[:, None], x),
        lambda x: vsa.Codebook(space, vectors=x).search(x, 2).scores,
    ):
        close(function(x), function(x.astype(dtype[1:])), 0)


def test_output_to_a_pipe_that_is_not_utf_8():
    assert "hlb" in python("-m", "vsa.cli", "info", PYTHONIOENCODING="ascii").stdout


def test_compare_leaves_out_the_models_that_cannot_run():
    options = "--dtype", "int8", "--study", "retrieval", "--dim", 64, "--trials", 1
    done = python("-m", "vsa.cli", "compare", *options)
    assert "map-b" in done.stdout
    assert "warning: hlb cannot run" in done.stderr
