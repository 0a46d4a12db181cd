"""Every recipe of docs/torchhd.md, beside torchhd."""

import re

import numpy as np
import pytest
import torch
import torchhd
from sklearn.datasets import load_iris
from sklearn.metrics import r2_score
from sklearn.preprocessing import minmax_scale
from support import ROOT, close, cosine, host
from torchhd import embeddings, structures

import vsa
from vsa import encoders
from vsa.classifier import HDClassifier, HDRegressor

D = 2000
SPACE = vsa.Space("map-b", D, backend="torch", seed=0)
BOOK = vsa.Codebook(SPACE, list(range(8)))
ITEMS = BOOK.vectors.as_subclass(torchhd.MAPTensor)
ROWS = torch.rand(5, 4, 3, generator=torch.Generator().manual_seed(0))
JOBS = {}


def rows_of(heading):
    """The first piece of code in each cell of a section's table."""
    section = (ROOT / "docs/torchhd.md").read_text("utf-8").split(f"## {heading}\n")[1]
    return re.findall(r"^\| `(.+?)`.*? \| .*?`(.+?)`", section.split("\n## ")[0], re.MULTILINE)


def job(*recipes):
    def register(check):
        JOBS.update(dict.fromkeys(recipes, check))
        return check

    return register


def plain(x):
    return x.detach().as_subclass(torch.Tensor)


def cosines(x):
    return cosine(host(plain(x))[:, None], plain(x))


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


@pytest.mark.parametrize(("theirs", "ours"), rows_of("Models"))
def test_models_bind_alike(theirs, ours):
    theirs, size = theirs.strip('"'), 1024 if ours == '"bsbc"' else 64
    space = vsa.Space(ours.strip('"'), size, backend="torch")
    is_integers = hasattr(space.model, "from_integers")
    x, key = torchhd.random(2, 64, theirs, **({"block_size": 16} if is_integers else {}))

    def convert(x):
        if is_integers:
            return space.model.from_integers(plain(x))
        return 1.0 - 2 * plain(x) if theirs == "BSC" else plain(x)

    close(space.bind(convert(x), convert(key)), convert(x.bind(key)))
    if not is_integers:  # tests/core/test_block_models.py has their similarities.
        close(space.similarity(convert(x), convert(key)), plain(x.cosine_similarity(key)), 1e-4)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize(("theirs", "ours"), rows_of("The same result"))
def test_the_same_result(theirs, ours, dtype):
    space = vsa.Space("map-b", D, backend="torch", dtype=dtype, seed=0)
    ys, keys = space.random(5), space.random(3)
    vectors = {"x": ys[0], "key": keys[0], "z": ys[1] + ys[1] * ys[2] + keys[1], "ys": ys}
    vectors |= {"keys": keys, "values": ys[:3], "xs": torch.stack([ys[:3], keys])}
    given = {"d": D, "n": 3, "a": [0, 1, 3, 1], "b": [1, 2, 4, 4]}
    # torchhd's own sums wrap in int8, so its side is always computed in floats.
    wrapped = {name: x.float().as_subclass(torchhd.MAPTensor) for name, x in vectors.items()}
    expected = eval(theirs, vars(torchhd) | given | wrapped)
    given |= {"space": space, "book": vsa.Codebook(space, 5, ys)}
    close(eval(ours, vars(encoders) | given | vectors), plain(expected))


@pytest.mark.parametrize("recipe", [theirs for theirs, _ in rows_of("The same job")])
@pytest.mark.filterwarnings("ignore:The norm of a vector is nearly zero")
def test_the_same_job(recipe):
    JOBS[recipe](recipe)


@job("random(n, d)", "embeddings.Random")
def random_vectors(_):
    ours = vsa.nn.Embedding(SPACE, 4)(torch.arange(4)), SPACE.random(4)
    for x in (*ours, torchhd.random(4, D), embeddings.Random(4, D)(torch.arange(4))):
        close(plain(x).abs(), np.ones((4, D)), 0)
        close(cosines(x), np.eye(4), 0.1)


@job("level(n, d)", "circular(n, d)")
def steps(recipe):
    name = recipe.partition("(")[0]
    for n in (1, 2, 8):
        ours = getattr(encoders, name.title())(SPACE, n).vectors
        close(cosines(ours), cosines(getattr(torchhd, name)(n, D)), 0.1)


@job("embeddings.Thermometer")
def thermometers(_):
    close(encoders.Thermometer(SPACE, 11)(ROWS), plain(embeddings.Thermometer(11, D)(ROWS)), 0)


@job("embeddings.Density")
def density(_):
    theirs, levels = embeddings.Density(3, D), encoders.Thermometer(SPACE, D + 1).vectors
    ours = encoders.Record(SPACE, 3, vectors=levels, keys=plain(theirs.key.weight))
    close(ours(ROWS), plain(theirs(ROWS)), 0)


@job("embeddings.FractionalPower")
def powers(_):
    space, theirs = vsa.Space("fhrr", D, seed=0), embeddings.FractionalPower(3, D, bandwidth=2)
    same = encoders.FractionalPower(space, 3, bandwidth=1 / 2, phases=plain(theirs.weight))
    close(same(ROWS), plain(theirs(ROWS)))
    ours = encoders.FractionalPower(space, 3, bandwidth=1 / 2, kernel="sinc")(ROWS[0] / 4)
    close(cosines(torch.from_numpy(ours)), cosines(theirs(ROWS[0] / 4)), 0.1)


@job("embeddings.Projection")
def projections(_):
    theirs = embeddings.Projection(3, D)
    close(encoders.Projection(SPACE, 3, matrix=plain(theirs.weight))(ROWS), plain(theirs(ROWS)))
    close(cosines(encoders.Projection(SPACE, 3)(ROWS[0])), cosines(theirs(ROWS[0])), 0.1)


@job("embeddings.Sinusoid")
def sinusoids(_):
    """Both make rows the less alike the further apart they are, on different curves."""
    line = 2 + torch.linspace(0, 0.9, 4)[:, None] * torch.tensor([1.0, 0, 0])
    for encode in (encoders.Projection(SPACE, 3, sinusoid=True), embeddings.Sinusoid(3, D)):
        assert (np.diff(cosines(encode(line))[0]) < -0.02).all()


@job("hash_table(keys.weight, levels(x))", "ngrams(hash_table(keys.weight, levels(x)), n)")
def records(_):
    keys, levels = torchhd.random(3, D), embeddings.Level(9, D)
    record = encoders.Record(SPACE, 3, keys=plain(keys), vectors=plain(levels.weight))
    theirs = torchhd.hash_table(keys, levels(ROWS))
    close(record(ROWS), plain(theirs), 0)
    close(encoders.Series(record, 3)(ROWS), plain(torchhd.ngrams(theirs, 3)), 0)


@job("randsel(x, y, p=p)")
def random_choice(_):
    x, y = ITEMS[:2]
    for mixed in (torchhd.randsel(x, y, p=0.8), torch.where(torch.rand(D) < 0.8, x, y)):
        close(cosine(plain(mixed), plain(ITEMS[:2])), [0.8, 0.2], 0.1)


@job("multirandsel(xs)")
def random_choices(recipe):
    names = {"xs": ITEMS[:2], "d": D, "torch": torch}
    for mixed in (
        torchhd.multirandsel(ITEMS[:2]),
        eval(dict(rows_of("The same job"))[recipe], names),
    ):
        close(cosine(plain(mixed), plain(ITEMS[:2])), [0.5, 0.5], 0.2)


@job("create_random_permute(d)")
def permutations(_):
    for move in (torchhd.create_random_permute(D), vsa.Rotation(D)):
        moved = plain(move(BOOK.vectors))
        close(cosines(moved), cosines(ITEMS))
        assert np.abs(cosine(moved, plain(ITEMS))).max() < 0.1


@job("value_to_index")
def indices(_):
    level, places = encoders.Level(SPACE, 9, low=-1, high=1), torchhd.value_to_index(ROWS, -1, 1, 9)
    close(level.decode(level(ROWS)), torchhd.index_to_value(places, 9, -1, 1))


@job("memory.SparseDistributed(m, d, d, p)")
def sparse_memories(_):
    theirs, ours = (
        torchhd.memory.SparseDistributed(500, D, D, 0.04),
        vsa.SparseMemory(SPACE, 500, active=20),
    )
    for memory in (theirs, ours):
        memory.write(BOOK.vectors[:3], BOOK.vectors[3:6])
        close(plain(memory.read(BOOK.vectors[:3])).sign(), BOOK.vectors[3:6], 0)


@job("resonator(x, estimates, domains)")
def factors(_):
    domains, product = ITEMS.reshape(2, 4, D), ITEMS[2].bind(ITEMS[5])
    estimates = torchhd.multiset(domains)
    for _ in range(5):
        estimates = torchhd.resonator(product, estimates, domains)
    theirs = torchhd.dot(estimates[:, None], domains).abs().argmax(-1).ravel()
    ours = vsa.factorize(plain(product), [vsa.Codebook(SPACE, 4, plain(x)) for x in domains])
    assert ours.indices.tolist() == theirs.tolist() == [2, 1]


@job("structures.Memory")
def memory(_):
    theirs, query = structures.Memory(), ITEMS[3] + SPACE["noise"]
    for label, item in enumerate(ITEMS):
        theirs.add(item, label)
    assert BOOK.search(plain(query)).labels == [theirs[query][1]] == [3]


@job("structures.Multiset")
def multisets(_):
    theirs, z = (
        structures.Multiset.from_tensor(ITEMS[[1, 4, 1]]),
        encoders.from_set(BOOK, [1, 4, 1]),
    )
    close(z, plain(theirs.value), 0)
    assert encoders.members(BOOK, z) == [1, 4]
    assert [i for i, item in enumerate(ITEMS) if theirs.contains(item) > 0.3] == [1, 4]
    assert round(float(encoders.count(BOOK, z, 1))) == 2


@job("structures.HashTable")
def tables(_):
    keys = encoders.roles(SPACE, ["a", "b"]).as_subclass(torchhd.MAPTensor)
    theirs = structures.HashTable.from_tensors(keys, ITEMS[:2])
    theirs.replace(keys[1], ITEMS[1], ITEMS[5])
    z = encoders.update(BOOK, encoders.from_mapping(BOOK, {"a": 0, "b": 1}), {"b": 5})
    close(z, plain(theirs.value), 0)
    assert encoders.lookup(BOOK, z, "b") == torchhd.cos(theirs.get(keys[1]), ITEMS).argmax() == 5


@job("structures.BundleSequence")
def sequences(_):
    theirs = structures.BundleSequence.from_tensor(ITEMS[[4, 2, 4]])
    theirs.replace(1, ITEMS[2], ITEMS[7])
    z = encoders.update(BOOK, encoders.from_sequence(BOOK, [4, 2, 4]), {1: 7})
    found = [int(torchhd.cos(theirs[i], ITEMS).argmax()) for i in range(3)]
    assert encoders.lookup(BOOK, z, range(3)) == found == [4, 7, 4]


@job("structures.BindSequence")
def chains(_):
    theirs = structures.BindSequence.from_tensor(ITEMS[[4, 2, 4]])
    close(encoders.NGram(SPACE, 3)([[4, 2, 4]])[0], plain(theirs.value), 0)


@job("structures.Graph")
def graphs(_):
    edges = [(0, 1), (1, 2), (1, 3)]
    for directed, expected in [(True, [2, 3]), (False, [0, 2, 3])]:
        theirs = structures.Graph.from_edges(ITEMS[torch.tensor(edges).T], directed=directed)
        found = torchhd.cos(theirs.node_neighbors(ITEMS[1]), ITEMS) > 0.3
        ours = encoders.neighbors(BOOK, encoders.from_graph(BOOK, edges, directed=directed), 1)
        assert sorted(ours) == found.nonzero().ravel().tolist() == expected
        if directed:
            assert encoders.neighbors(BOOK, plain(theirs.value), 1) == [0]
        else:
            assert (
                sorted(encoders.members(BOOK, SPACE.unbind(plain(theirs.value), BOOK[1])))
                == expected
            )


@job("structures.Tree")
def trees(_):
    theirs, z = structures.Tree(D), encoders.from_tree(BOOK, {"l": {"l": 1, "r": 2}, "r": 3})
    paths = [("l", "l"), ("l", "r"), ("r",)]
    for label, path in enumerate(paths, 1):
        theirs.add_leaf(ITEMS[label], path)
    found = [int(torchhd.cos(theirs.get_leaf(path), ITEMS).argmax()) for path in paths]
    assert encoders.lookup(BOOK, z, paths) == found == [1, 2, 3]


@job("structures.FiniteStateAutomata")
def automata(_):
    theirs, transitions = structures.FiniteStateAutomata(D), [(0, 6, 1), (1, 6, 2), (1, 7, 3)]
    for state, token, following in transitions:
        theirs.add_transition(ITEMS[token], ITEMS[state], ITEMS[following])
    z = encoders.from_automaton(BOOK, transitions)
    found = torchhd.cos(theirs.transition(ITEMS[1], ITEMS[7]), ITEMS).argmax()
    assert encoders.follow(BOOK, z, 0, [6, 7]) == found == 3


@job("memory.modern_hopfield")
def hopfield(_):
    query = torchhd.randsel(ITEMS[3], torchhd.random(1, D)[0])
    close(BOOK.cleanup(plain(query)), plain(torchhd.memory.modern_hopfield(query, ITEMS)).sign())


@job("nn.Sequential(embedding, ...)")
def layers(_):
    theirs, last = embeddings.Projection(3, D), torch.nn.Linear(D, 2)
    ours = vsa.nn.Encode(encoders.Projection(SPACE, 3, matrix=plain(theirs.weight)))
    close(*(plain(torch.nn.Sequential(first, last)(ROWS)) for first in (ours, theirs)))


@job("models.Centroid")
def centroids(_):
    x, y = torch.randn(12, 16) * torch.arange(1, 13)[:, None], torch.arange(12) % 3
    theirs, ours = (
        torchhd.models.Centroid(16, 3),
        HDClassifier(encoder="precomputed", readout="centroid"),
    )
    theirs.add(x, y)
    close(ours.fit(x, y, x.norm(dim=1)).decision_function(x), plain(theirs(x)))


@job(*(f"classifiers.{name}" for name in ("Vanilla", "OnlineHD", "AdaptHD", "IntRVFL")))
def classifiers(recipe):
    x, y = load_iris(return_X_y=True)
    x, y = torch.tensor(minmax_scale(x), dtype=torch.float32), torch.tensor(y)
    options = {"epochs": 5} if recipe.endswith("HD") else {}
    theirs = eval(recipe, vars(torchhd))(4, 512, 3, **options)
    theirs.fit(torch.utils.data.DataLoader([*zip(x[::2], y[::2], strict=True)], 25, shuffle=True))
    ours = eval(dict(rows_of("The same job"))[recipe]).fit(x[::2], y[::2])
    accuracy = theirs.accuracy([(x[1::2], y[1::2])])
    assert ours.score(x[1::2], y[1::2]) >= max(accuracy - 0.03, 0.9)


@job("ridge_regression")
def regression(_):
    x = torch.randn(200, 16).sign()
    y = x[:, :2] + x[:, 2:4] / 2
    theirs = x[100:] @ torchhd.ridge_regression(x[:100], y[:100]).T
    ours = HDRegressor(encoder="precomputed").fit(x[:100], y[:100])
    assert ours.score(x[100:], y[100:]) > r2_score(y[100:], theirs) - 0.01 > 0.9
