import numpy as np
import pytest
import torch
from support import Target, close, host

import vsa
from vsa import encoders

NUMPY = Target("numpy")
SPACE = vsa.Space("hlb", 1024, seed=0)
LABELS = ["a", "b", "c", "d", 0, 1, "1"]
BOOK = vsa.Codebook(SPACE, LABELS)


def test_sets(eager, model):
    book = vsa.Codebook(eager.space(model, 1024), LABELS)
    sets = encoders.from_set(book, [["a", 1, "a"], []])
    close(sets, [2 * host(book["a"]) + host(book[1]), np.zeros(1024)])
    assert encoders.members(book, sets) == [["a", 1], []]
    counts = host(encoders.count(book, sets[0, :], ["a", 1, "1"]))
    assert counts == pytest.approx([2, 1, 0], abs=0.25)


def test_mappings_and_sequences(eager, model):
    book = vsa.Codebook(eager.space(model, 1024), LABELS)
    z = encoders.from_mapping(book, {"a": "b", "b": "a", "x": 0})
    assert encoders.lookup(book, z, ["a", "b", "x", "y"]) == ["b", "a", 0, None]
    z = encoders.update(book, z, {"a": "c", "b": None, "y": 1})
    close(z, encoders.from_mapping(book, {"a": "c", "x": 0, "y": 1}))
    sequences = encoders.from_sequence(book, [[1, 0, 1], ["d"]])
    assert encoders.lookup(book, sequences, range(3)) == [[1, 0, 1], ["d", None, None]]


def test_structures_of_vectors_unlike_their_spaces():
    mine = torch.from_numpy(SPACE.random(3, seed=0)).double()
    book = vsa.Codebook(SPACE, vectors=mine)
    z = encoders.from_sequence(book, [2, 0])
    assert z.dtype == torch.float64
    assert encoders.lookup(book, z, range(3)) == [2, 0, None]


def test_a_mapping_is_an_ordinary_bundle():
    z, keys = encoders.from_sequence(BOOK, ["c", "a"]), encoders.roles(SPACE, [0, 1])
    close(z, SPACE.bind_bundle(BOOK[["c", "a"]], keys))
    assert BOOK.decode(z, keys).labels == ["c", "a"]
    assert encoders.lookup(BOOK, z, 1) == "a"


def test_an_update_that_could_go_wrong_is_refused():
    mapping = {f"key {i}": "a" for i in range(100)}
    z = encoders.from_mapping(BOOK, mapping)
    with pytest.raises(ValueError, match="larger dim"):
        encoders.update(BOOK, z, {"new": "b"})
    changed = encoders.update(BOOK, z, {"key 3": "b", "new": "c"}, others=mapping)
    close(changed, encoders.from_mapping(BOOK, mapping | {"key 3": "b", "new": "c"}))
    with pytest.raises(ValueError, match="for sure"):
        encoders.update(BOOK, SPACE.normalize(encoders.from_sequence(BOOK, LABELS)), {0: "b"})


@pytest.fixture(scope="module")
def large():
    return vsa.Codebook(SPACE, 10_000)


def test_a_set_of_250(large, rng):
    labels = rng.permutation(10_000)[:250].tolist()
    z = encoders.from_set(large, labels)
    for same in (z, SPACE.normalize(z).astype(np.float16)):
        assert sorted(encoders.members(large, same)) == sorted(labels)


def test_the_counts_of_a_multiset(large, rng):
    labels, times = rng.permutation(10_000)[:151], np.r_[100, rng.integers(1, 4, size=149), 0]
    z = encoders.from_set(large, np.repeat(labels, times))
    assert encoders.count(large, z, labels) == pytest.approx(times, abs=1e-3)


def test_a_heavy_member_hides_none():
    z = encoders.from_set(BOOK, ["a"] * 500 + ["b"])
    assert encoders.members(BOOK, np.stack([z, z * 1e-4])) == [["a", "b"]] * 2


def test_a_set_that_cannot_be_solved_gives_no_strangers(large):
    z = encoders.from_set(large, [*range(600), *[7] * 9])
    assert encoders.members(large, z) == [7]
    nothing = (large[1] + large[2]) - large[1] - large[2]
    vectors = np.stack([SPACE["noise"], SPACE["noise"] * np.nan, nothing])
    assert encoders.members(large, vectors) == [[], [], []]


def test_a_full_structure_does_not_look_empty(large):
    z = encoders.from_set(large, range(600))
    for full in (z, SPACE.normalize(z)):
        with pytest.raises(ValueError, match="set is too full"):
            encoders.members(large, full)
    book = vsa.Codebook(vsa.Space("hlb", 256, seed=0), 100)
    z = encoders.from_graph(book, [(i, (i + j) % 100) for i in range(100) for j in (1, 2, 3)])
    for read in (encoders.edges, lambda book, z: encoders.neighbors(book, z, 0)):
        with pytest.raises(ValueError, match="graph is too full"):
            read(book, z)


def test_full_sets_of_a_hadamard_codebook(rng):
    book = vsa.HadamardCodebook(vsa.Space("hlb", 1024, seed=0), 10_000)
    labels = rng.permutation(10_000)[:230].tolist()
    assert sorted(encoders.members(book, encoders.from_set(book, labels))) == sorted(labels)
    for run in (250, 512):
        with pytest.raises(ValueError, match="shuffle the labels"):
            encoders.members(book, encoders.from_set(book, range(run)))


def test_normalized_sets(model):
    # A normalized block code keeps only 4 bits of every 16 elements.
    book = vsa.Codebook(NUMPY.space(model, 4096 if model == "bsbc" else 1024), 500)
    z = book.space.normalize(encoders.from_set(book, [range(5), range(21)]))
    assert [sorted(found) for found in encoders.members(book, z)] == [[*range(5)], [*range(21)]]


def test_a_threshold_solves_nothing():
    z = encoders.from_set(BOOK, ["a", "a", "a", "b"])
    assert encoders.members(BOOK, z, threshold=0.5) == ["a"]
    assert encoders.lookup(BOOK, encoders.from_sequence(BOOK, LABELS), 0, threshold=0.9) is None


def test_long_sequences(model, rng):
    book, labels = vsa.Codebook(NUMPY.space(model, 1024), 300), rng.integers(300, size=100).tolist()
    z = encoders.from_sequence(book, labels)
    assert encoders.lookup(book, z, [7, 99, 100]) == [labels[7], labels[99], None]
    close(
        encoders.update(book, z, {99: None, 0: 5}), encoders.from_sequence(book, [5, *labels[1:99]])
    )


def test_full_graphs(model, rng):
    book = vsa.Codebook(NUMPY.space(model, 1024), 100)
    pairs = {*map(tuple, rng.integers(100, size=(70, 2)).tolist()), (3, 4), (3, 5)}
    z = encoders.from_graph(book, list(pairs), directed=True)
    assert set(encoders.edges(book, z)) == pairs
    assert set(encoders.neighbors(book, z, 3)) == {
        target for source, target in pairs if source == 3
    }


@pytest.mark.parametrize("size", [1, 5, 15, 25])
def test_neighbors_in_normalized_graphs(size):
    book = vsa.Codebook(SPACE, 200)
    z = encoders.from_graph(book, [(i // 2, 100 + i) for i in range(size)], directed=True)
    z = SPACE.normalize(z)
    assert sorted(encoders.neighbors(book, z, 0)) == [100, 101][:size]
    assert encoders.neighbors(book, z, 50) == []


def correlated(kind, rng):
    if kind == "levels":
        return encoders.Level(SPACE, 50).vectors
    vectors = rng.normal(size=(300 if kind == "offset" else 2100, 1024))
    if kind == "clusters":
        vectors += 2 * rng.normal(size=(20, 1024))[rng.integers(20, size=len(vectors))]
    return (vectors + 0.5).astype(np.float32)


@pytest.mark.parametrize("kind", ["offset", "clusters", "levels"])
def test_correlated_labels(kind, rng):
    book = vsa.Codebook(SPACE, vectors=correlated(kind, rng))
    for labels in ([1, 2, 3], range(0, 50, 2)):
        assert sorted(encoders.members(book, encoders.from_set(book, labels))) == list(labels)
    z = encoders.from_mapping(book, {"a": 1, "b": 2, "c": 3})
    assert encoders.lookup(book, z, ["a", "b", "c", "d"]) == [1, 2, 3, None]
    graph = encoders.from_graph(book, [(1, 2), (1, 3), (40, 25)], directed=True)
    assert sorted(encoders.neighbors(book, graph, 1)) == [2, 3]
    assert encoders.neighbors(book, graph, 2) == []


def test_solving_on_every_backend(eager):
    book = vsa.Codebook(eager.space("hlb", 256), 200)
    assert sorted(encoders.members(book, encoders.from_set(book, range(40)))) == list(range(40))
    assert encoders.lookup(book, encoders.from_sequence(book, range(25)), [3, 25]) == [3, None]
    pairs = [(i, i + 1) for i in range(12)]
    assert sorted(encoders.edges(book, encoders.from_graph(book, pairs, directed=True))) == pairs


def test_nested_mappings_and_trees(model):
    book = vsa.Codebook(NUMPY.space(model, 1024), LABELS)
    z = encoders.from_mapping(book, {"x": {"y": "a"}, "y": {"x": "b", "z": ["c", "d"]}, "z": 1})
    paths = [("x", "y"), ("y", "x"), ("y", "z", 1), ("y", "z", "1"), "z", "x"]
    assert encoders.lookup(book, z, paths) == ["a", "b", "d", None, 1, None]
    z = encoders.update(book, z, {"y": {"z": [None, "a"]}, ("x", "y"): None})
    close(z, encoders.from_mapping(book, {("y", "x"): "b", ("y", "z", 1): "a", "z": 1}))
    deep = "a"
    for _ in range(20):
        deep = ["b", deep]
    assert encoders.lookup(book, encoders.from_tree(book, deep), [(1,) * 20, (1, 0)]) == ["a", "b"]


def test_an_automaton_divides_by_23(model):
    book = vsa.Codebook(NUMPY.space(model, 1024), 23)
    moves = [(state, bit, (2 * state + int(bit)) % 23) for state in range(23) for bit in "01"]
    z = encoders.from_automaton(book, moves)
    assert encoders.follow(book, z, 0, f"{123456789:b}") == 123456789 % 23
    assert encoders.follow(book, z, 5, "") == 5
    assert encoders.follow(book, z, 0, "012") is None


def test_full_structures_are_still_read(model, rng):
    book = vsa.Codebook(NUMPY.space(model, 4096), 1000)
    labels = rng.permutation(1000)[:50].tolist()
    assert encoders.lookup(book, encoders.from_sequence(book, labels), range(50)) == labels
    assert set(encoders.members(book, encoders.from_set(book, labels))) == set(labels)
    graph = encoders.from_graph(book, list(enumerate(labels)), directed=True)
    assert [encoders.neighbors(book, graph, i) for i in range(10)] == [[x] for x in labels[:10]]


def test_graphs_as_arrays():
    graphs = [[(0, 1), (1, 1)], [], [(1, 0)]]
    arrays = [np.array(graph, int).reshape(-1, 2) for graph in graphs]
    close(
        encoders.from_graph(BOOK, arrays, directed=True),
        encoders.from_graph(BOOK, graphs, directed=True),
    )


def test_graphs(model):
    book = vsa.Codebook(NUMPY.space(model, 4096), LABELS)
    edges = [("a", "b"), ("c", "a"), ("b", "d")]
    directed = encoders.from_graph(book, edges, directed=True)
    assert [encoders.neighbors(book, directed, node) for node in "acd"] == [["b"], ["a"], []]
    graphs = encoders.from_graph(book, [edges, [], [(b, a) for a, b in edges]])
    close(graphs[0], graphs[2])
    assert sorted(encoders.neighbors(book, graphs[0], "a")) == ["b", "c"]
    assert not graphs[1].any()


@pytest.mark.parametrize("kind", [vsa.HadamardCodebook, vsa.PackedCodebook])
def test_structures_in_other_codebooks(kind):
    book = kind(vsa.Space("map-b", 2048, seed=0), 5000)
    assert sorted(encoders.members(book, encoders.from_set(book, [7, 4000, 9]))) == [7, 9, 4000]
    assert encoders.lookup(book, encoders.from_sequence(book, [5, 6, 7]), [2, 3]) == [7, None]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: encoders.from_set(SPACE, ["a"]), TypeError, "Codebook"),
        (lambda: encoders.from_set(BOOK, "ab"), TypeError, "expected a list"),
        (lambda: encoders.from_set(BOOK, ["z"]), KeyError, "'z'"),
        (lambda: encoders.from_sequence(BOOK, {"a", "b"}), TypeError, "no order"),
        (lambda: encoders.from_mapping(BOOK, [("a", "b")]), TypeError, "dict"),
        (lambda: encoders.from_graph(BOOK, [("a", "b", "c")]), ValueError, "pair"),
        (lambda: encoders.from_tree(BOOK, ["a", {"b", "c"}]), TypeError, "no order"),
        (lambda: encoders.from_automaton(BOOK, [("a", "b")]), ValueError, "next state"),
        (lambda: encoders.from_automaton(BOOK, [(0, 0, 0), (0, 0, 1)]), ValueError, "two trans"),
        (lambda: encoders.follow(BOOK, SPACE["z"], "z", ""), KeyError, "'z'"),
        (
            lambda: encoders.edges(vsa.HadamardCodebook(SPACE, 9999), SPACE["z"]),
            ValueError,
            "2,048",
        ),
    ],
)
def test_bad_structures(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_counts_do_not_depend_on_the_precision_of_the_set():
    book = vsa.Codebook(vsa.Space("hlb", 4096, seed=0), 9)
    z = encoders.from_set(book, [[1, 1, 1, 2], [2, 2]]).astype(np.float64)
    close(encoders.count(book, z, [1, 2, 3]), [[3, 1, 0], [0, 2, 0]], 0.05)
