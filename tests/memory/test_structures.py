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
    z = encoders.from_sequence(BOOK, ["a"] * 100)
    with pytest.raises(ValueError, match="larger dim"):
        encoders.update(BOOK, z, {3: "b"})


def test_full_structures_are_still_read(model, rng):
    book = vsa.Codebook(NUMPY.space(model, 4096), 1000)
    labels = rng.permutation(1000)[:50].tolist()
    assert encoders.lookup(book, encoders.from_sequence(book, labels), range(50)) == labels
    assert set(encoders.members(book, encoders.from_set(book, labels))) == set(labels)
    graph = encoders.from_graph(book, list(enumerate(labels)), directed=True)
    assert [encoders.neighbors(book, graph, i) for i in range(10)] == [[x] for x in labels[:10]]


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
    ],
)
def test_bad_structures(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_counts_do_not_depend_on_the_precision_of_the_set():
    book = vsa.Codebook(vsa.Space("hlb", 4096, seed=0), 9)
    z = encoders.from_set(book, [[1, 1, 1, 2], [2, 2]]).astype(np.float64)
    close(encoders.count(book, z, [1, 2, 3]), [[3, 1, 0], [0, 2, 0]], 0.05)
