import gc
import weakref
from itertools import product as every

import dask.array as da
import numpy as np
import pytest
from support import close, cosine, host

import vsa
from vsa import encoders
from vsa.memory.factoring import meeting
from vsa.registry import load_model

COMMUTING = [name for name in vsa.available_models() if "commutative" in load_model(name).laws]


def codebooks(space, *sizes):
    return [vsa.Codebook(space, size) for size in sizes]


def products(books, rng, *shape):
    picks = np.stack([rng.integers(len(book), size=shape) for book in books], axis=-1)
    return picks, books[0].space.bind_all([book[picks[..., i]] for i, book in enumerate(books)])


def noisy(z, rng, similarity):
    noise = rng.normal(size=z.view(np.float32).shape).astype(np.float32).view(z.dtype)
    scale = np.linalg.norm(z, axis=-1, keepdims=True) / np.linalg.norm(noise, axis=-1).mean()
    return z + noise * scale * (similarity**-2 - 1) ** 0.5


def assert_solved(z, books, picks, **options):
    found = vsa.factorize(z, books, **options)
    assert found.labels == picks.tolist()
    assert host(found.converged).all()
    return found


def test_every_model_on_every_backend(eager, model, rng):
    space = eager.space(model, 1024)
    books = codebooks(space, 10, 7, 30)
    picks, z = products(books, rng, 2, 3)
    if model not in COMMUTING:
        with pytest.raises(ValueError, match="does not commute"):
            vsa.factorize(z, books)
        return
    found = assert_solved(z, books, picks)
    close(found.scores, np.ones((2, 3)))
    assert type(found.indices) is type(found.scores) is type(found.converged) is type(z)
    assert not host(vsa.factorize(space["stranger"], books, max_iterations=5).converged)


@pytest.mark.parametrize("name", COMMUTING)
def test_a_billion_combinations(name, rng):
    books = codebooks(vsa.Space(name, 1024, seed=0), 1000, 1000, 1000)
    picks, z = products(books, rng, 3)
    assert_solved(z, books, picks)
    z = noisy(z, rng, 0.7)
    close(assert_solved(z, books, picks).scores, cosine(z, products_of(books, picks)))


def products_of(books, picks):
    return books[0].space.bind_all([book[picks[..., i]] for i, book in enumerate(books)])


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("map-b", [1000] * 4),
        ("fhrr", [1000] * 4),
        ("hlb", [1000] * 20),
        ("hadamard", [1000] * 20),
        ("hrr", [1000] * 6),
        ("map-c", [1000] * 6),
        ("map-b", [50] * 16),
        ("map-b", [2, 3000, 1, 37, 300]),
        ("map-b", [2] * 24),
        ("map-b", [40]),
    ],
)
def test_many_factors_and_uneven_sizes(name, sizes, rng):
    books = codebooks(vsa.Space(name, 1024, seed=0), *sizes)
    picks, z = products(books, rng, 2)
    assert_solved(z, books, picks)


def test_a_quarter_of_the_signs_flipped(rng):
    books = codebooks(vsa.Space("map-b", 1024, seed=0), 300, 300, 300)
    picks, z = products(books, rng, 20)
    assert_solved(np.where(rng.random(z.shape) < 0.25, -z, z), books, picks)


@pytest.mark.parametrize("size", [20, 50])
def test_faint_products(size, rng):
    books = codebooks(vsa.Space("map-b", 8192, seed=0), size, size, size)
    picks, z = products(books, rng, 3)
    assert_solved(np.where(rng.random(z.shape) < 0.42, -z, z), books, picks)


@pytest.mark.parametrize(("name", "dim", "similarity"), [("map-b", 32, 1), ("hrr", 128, 0.9)])
def test_short_vectors(name, dim, similarity, rng):
    books = codebooks(vsa.Space(name, dim, seed=0), 5, 5, 5)
    picks, z = products(books, rng, 20)
    assert_solved(noisy(z, rng, similarity), books, picks)


def test_a_model_that_only_binds(rng):
    class Opaque(vsa.Model):
        """Complex, so that no domain is found for it."""

        laws, dtypes = frozenset({"commutative", "associative"}), ("complex64", "complex128")

        def sample(self, draws):
            return np.exp(1j * np.pi * draws.uniform(self.dim))

        def bind(self, x, key):
            return x * key

        def adjoint(self, z, key):
            return z * np.conj(key)

    for sizes in ([8] * 3, [15] * 4):
        books = codebooks(vsa.Space(Opaque, 4096, seed=0), *sizes)
        picks, z = products(books, rng, 3)
        assert_solved(z, books, picks)


@pytest.mark.parametrize("name", ["hlb", "map-b", "fhrr", "hrr"])
def test_a_sum_of_products(name, rng):
    books = codebooks(vsa.Space(name, 2048, seed=0), 100, 100, 100)
    picks, terms = products(books, rng, 2, 5)
    picks[0, 1, :2] = picks[0, 0, :2]
    z = np.sum(products_of(books, picks) * np.float32([[3], [2.5], [2], [1.5], [1]]), axis=1)
    found = vsa.factorize(z, books, count=6)
    assert found.labels == [[*own, [None] * 3] for own in picks.tolist()]
    assert found.converged.tolist() == [[True] * 5 + [False]] * 2
    assert vsa.factorize(terms[0, 0], books, count=1).indices.tolist() == [picks[0, 0].tolist()]


def correlated(space, kind):
    if kind == "levels":
        levels = (encoders.Level(space, 60, name=name).vectors for name in "abc")
        return [vsa.Codebook(space, vectors=own) for own in levels]
    if kind == "mean":
        return [vsa.Codebook(space, vectors=space.random(60) + space["mean"]) for _ in range(3)]
    return codebooks(space, 6) * 3


@pytest.mark.parametrize("kind", ["levels", "mean", "repeated"])
@pytest.mark.parametrize("name", ["hlb", "map-b", "map-c", "hrr", "fhrr"])
def test_correlated_codebooks(name, kind, rng):
    space = vsa.Space(name, 1024, seed=0)
    books = correlated(space, kind)
    picks, z = products(books, rng, 20)
    picks = np.sort(picks) if kind == "repeated" else picks
    found = vsa.factorize(z, books)
    # MAP-B's a·a·c is c, whatever a is.
    unique = np.diff(picks).all(axis=1) | ((name, kind) != ("map-b", "repeated"))
    assert found.converged.tolist() == unique.tolist()
    assert np.array_equal(found.indices[unique], picks[unique])

    found = vsa.factorize(noisy(z, rng, 0.8), books, max_iterations=10)
    assert np.array_equal(found.indices[found.converged], picks[found.converged])
    assert np.mean(found.indices == picks) > 0.6


@pytest.mark.parametrize("name", COMMUTING)
def test_one_factor_from_no_codebook(name, rng):
    space = vsa.Space(name, 1024, seed=0)
    books = codebooks(space, *[4] * 6)
    z = space.bind(products(books[:5], rng, 50)[1], space.random(50))
    assert not vsa.factorize(z, books, max_iterations=4).converged.any()


@pytest.mark.parametrize(("block", "size"), [(2, 4), (64, 300), (256, 300)])
def test_blocks_that_match_by_chance(block, size, rng):
    space = vsa.Space("bsbc", 1024, seed=0, block=block)
    books, z = codebooks(space, size, size, size), noisy(space.random(30), rng, 0.7)
    assert not vsa.factorize(z, books, max_iterations=8).converged.any()


@pytest.mark.parametrize(("size", "rank"), [(2, None), (3, None), (40, None), (40, 12)])
def test_a_stranger_that_resembles_the_items(size, rank, rng):
    space = vsa.Space("hlb", 1024, seed=0)
    if rank:
        vectors = rng.normal(size=(size + 40, rank)) @ rng.normal(size=(rank, 1024))
    else:
        vectors = rng.normal(size=(size + 40, 1024)) + 2
    vectors = vectors.astype(np.float32)
    books = [vsa.Codebook(space, 20), vsa.Codebook(space, vectors=vectors[:size])]
    found = vsa.factorize(noisy(space.bind(books[0][3], vectors), rng, 0.95), books)
    assert found.converged.tolist() == [True] * size + [False] * 40


def test_answers_that_cannot_be_told_apart():
    space = vsa.Space("fhrr", 512, seed=0)
    powers = vsa.Codebook(space, vectors=encoders.FractionalPower(space)(np.arange(9.0)))
    found = vsa.factorize(space.bind(powers[3], powers[5]), [powers, powers])
    assert (found.indices.sum(), bool(found.converged)) == (8, False)

    space = vsa.Space("hlb", 512, seed=0)
    books = [vsa.Codebook(space, vectors=space[["a", "b", "a"]]), vsa.Codebook(space, 5)]
    z = space.bind(space[["a", "b"]], books[1][2])
    assert vsa.factorize(z, books).converged.tolist() == [False, True]

    # With more combinations than vectors, anything has factors.
    space = vsa.Space("map-b", 16, seed=0)
    assert not vsa.factorize(space.random(20), codebooks(space, 40, 40, 40)).converged.any()


def test_other_kinds_of_codebook(eager, rng):
    space = eager.space("map-b", 512)
    plain, packed = vsa.Codebook(space, 30), vsa.PackedCodebook(space, ["x", "y"])
    plain.remove(4)
    books = [plain, packed, vsa.HadamardCodebook(space, 2000)]
    z = space.bind_all([plain[9], space["y"], books[2][1234]])
    found = vsa.factorize(z, books)
    assert (found.labels, host(found.indices).tolist()) == ([9, "y", 1234], [8, 1, 1234])
    plain.add("new")
    assert vsa.factorize(space.bind(space["new"], space["x"]), books[:2]).labels == ["new", "x"]


@pytest.mark.parametrize(
    ("name", "dtype", "scale"),
    [("map-b", "int8", 1), ("hlb", "float16", 1), ("hrr", "float64", 1e200), ("hlb", None, 1e-30)],
)
def test_number_types_and_scales(name, dtype, scale, rng):
    books = codebooks(vsa.Space(name, 512, seed=0, dtype=dtype), 50, 50, 50)
    picks, z = products(books, rng, 5)
    assert_solved(z * scale, books, picks)


@pytest.mark.parametrize("count", [None, 2])
def test_dask_batches(count, rng):
    books = codebooks(vsa.Space("map-b", 512, seed=0), 30, 30, 30)
    z = products(books, rng, 2, 5, count or 1)[1].sum(axis=2)
    lazy = vsa.factorize(da.from_array(z, chunks=(1, 3, 256)), books, count=count)
    eager = vsa.factorize(z, books, count=count)
    assert isinstance(lazy.indices, da.Array)
    assert (lazy.labels, lazy.iterations) == (eager.labels, eager.iterations)
    assert lazy.converged.compute().all()
    close(lazy.scores, eager.scores)


def test_nothing_to_factor():
    space = vsa.Space("hlb", 64, seed=0)
    books = codebooks(space, 5, 5)
    assert vsa.factorize(np.zeros((0, 64), np.float32), books).indices.shape == (0, 2)
    for count in (None, 2):
        found = vsa.factorize(0 * space["x"], books, count=count)
        assert not found.converged.any()
        assert not found.scores.any()


def test_refusals():
    space = vsa.Space("map-b", 64, seed=0)
    z, book = space["x"], vsa.Codebook(space, 100)
    for arguments, options, message in [
        ((z, []), {}, "none of them empty"),
        ((z, [book, vsa.Codebook(vsa.Space("hlb", 64), 2)]), {}, "different spaces"),
        ((z * np.nan, [book]), {}, "NaN"),
        ((z, [book] * 10), {}, r"10\^20 combinations"),
        ((z, [book] * 257), {}, "256 factors"),
        ((z, [book]), {"count": 257}, "at most 256"),
        ((z, [book]), {"count": 0}, "count"),
    ]:
        with pytest.raises(ValueError, match=message):
            vsa.factorize(*arguments, **options)


def test_a_codebook_is_not_kept_alive():
    space = vsa.Space("hlb", 64, seed=0)
    books = codebooks(space, 5, 5)
    vsa.factorize(space["x"], books, max_iterations=1)
    stored = weakref.ref(books[0]._contents()[1].stored)
    del books
    gc.collect()
    assert stored() is None


@pytest.mark.parametrize(
    ("sizes", "split", "bits"), [((9, 70), 1, 0), ((40, 3, 5), 1, 2), ((4, 9, 7, 6, 3), 2, 3)]
)
def test_meeting_against_plain_loops(sizes, split, bits, rng):
    lists = [rng.integers(256, size=(2, size, meeting.WIDTH), dtype=np.uint8) for size in sizes]
    hits = meeting.meet(*lists, split=split, bits=bits)
    assert np.array_equal(hits, meeting.meet.declared.definition(*lists, split=split, bits=bits))

    entries, probes = (
        [np.sum(rows, axis=0, dtype=np.uint8) >= 128 for rows in every(*(x[1] for x in half))]
        for half in (lists[:split], lists[split:])
    )
    key, found = slice(128, 128 + bits), []
    for number, probe in enumerate(probes):
        met = [i for i, entry in enumerate(entries) if np.array_equal(entry[key], probe[key])]
        found += [(np.sum((entries[i] != probe)[:128]), number, i) for i in [*met, 0][:8]]
    apart, number, entry = min(found)
    assert hits[1].min() == apart << meeting.DISTANCE_SHIFT | number << meeting.PROBE_SHIFT | entry
