"""What large jobs ask of a GPU. Views count as operations too."""

import numpy as np
import pytest
import torch
from scale.stand_in import StandIn, cuda_products

import vsa

MILLION = 1_000_000


@pytest.fixture
def device():
    with StandIn(values=False) as stand_in:
        yield stand_in


@pytest.fixture
def space(device):
    return vsa.Space("hlb", 1024, backend="torch", device="meta", seed=0)


@pytest.fixture
def items(device):
    return torch.empty(MILLION, 1024, device="meta")


@pytest.mark.parametrize("precision", ["ieee", "tf32"])
@pytest.mark.parametrize("k", [1, 10])
def test_one_query_of_a_million_items(device, space, items, k, precision):
    book, query = vsa.Codebook(space, MILLION, vectors=items), space["query"]
    book.search(query)  # The first search also finds the items' lengths.
    device.reset()
    with cuda_products(precision):
        book.search(query, k)
    assert device.operations["mm"] == 1
    assert device.operations.total() < 50
    assert (device.uploads, device.downloads, device.operations["sort"]) == (0, 0, 0)
    assert device.largest <= 8 * MILLION


@pytest.mark.parametrize("texts", [1, 2000])
@pytest.mark.parametrize("is_even", [True, False])
def test_trigrams_of_200_000_characters(device, space, texts, is_even, rng):
    characters = rng.choice(list("abcdefghijklmnopqrstuvwxyz "), 200_000)
    cuts = texts if is_even else np.sort(rng.choice(200_000, texts - 1))
    device.reset()
    vsa.encoders.NGram(space, 3)(list(map("".join, np.split(characters, cuts))))
    assert device.operations.total() < 50
    assert 0 < device.uploads + device.downloads < 5


@pytest.mark.parametrize("shapes", [((), (MILLION,)), ((MILLION,), (1,)), ((MILLION, 1), (3,))])
def test_one_to_many_similarity_copies_nothing(device, space, shapes):
    x, y = (torch.empty(*batch, 1024, device="meta") for batch in shapes)
    device.reset()
    scores = space.similarity(x, y)
    assert scores.shape == np.broadcast_shapes(*shapes)
    assert device.largest == scores.nbytes
