import tracemalloc

import numpy as np
import pytest
from support import close, cosine, host, need_lossless

import vsa


@pytest.mark.parametrize(
    ("dim", "size", "k"), [(4, 3, 2), (64, 1000, 5), (100, 700, 300), (1024, 2500, 3)]
)
def test_answers_as_a_dense_codebook_does(eager, dim, size, k):
    space = eager.space("hlb", dim)
    book, queries = vsa.HadamardCodebook(space, size), space.random(6)
    dense = cosine(host(queries)[:, None], book[range(size)])
    matches = book.search(queries, k)
    close(matches.scores, -np.sort(-dense)[:, :k])
    close(np.take_along_axis(dense, host(matches.indices), axis=-1), matches.scores)


def test_bound_items_do_not_collide(model):
    need_lossless(model)
    space = vsa.Space(model, 1024, seed=0)
    items = vsa.HadamardCodebook(space, 2048)[[*range(8), 32, 33, *range(1024, 1030)]]
    first, second = np.triu_indices(16, 1)
    bound = space.bind(items[first], items[second])
    assert np.abs(cosine(bound[:, None], bound) - np.eye(120)).max() < 0.3


def test_items_are_the_models_kind():
    space = vsa.Space("map-b", 1000, seed=0, dtype="int8")
    first, second = (vsa.HadamardCodebook(space, 10)[range(10)] for _ in range(2))
    assert first.dtype == np.int8
    assert set(first.ravel()) == {-1, 1}
    assert np.abs(cosine(first[:, None], second)).max() < 0.15


def test_accuracy_of_a_random_codebook(rng):
    space = vsa.Space("hlb", 256, seed=0)
    keys, values, accuracies = space.random(14), rng.integers(5000, size=(150, 14)), []
    for book in (vsa.Codebook(space, 5000), vsa.HadamardCodebook(space, 5000)):
        found = book.search(space.unbind(book.encode(values, keys)[:, None], keys))
        accuracies.append(np.mean(found.indices[..., 0] == values))
    assert 0.5 < accuracies[0] < 0.9
    assert accuracies[1] == pytest.approx(accuracies[0], abs=0.04)


def test_ten_million_items():
    space = vsa.Space("hlb", 1024, seed=0)
    vsa.HadamardCodebook(space, 10).search(space["warm"])
    tracemalloc.start()
    book = vsa.HadamardCodebook(space, 10_000_000)
    labels = book.search(book[[0, 9_999_999]] + space.random(2)).labels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert labels == [[0], [9_999_999]]
    assert peak < 40e6
    with pytest.raises(ValueError, match="at most"):
        vsa.HadamardCodebook(space, 10**12)
