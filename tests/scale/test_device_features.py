"""Whole features give the CPU's results on a device without float64, and leave them there."""

import numpy as np
import pytest
import torch
from scale.stand_in import StandIn
from support import TORCH_TARGETS, close, host

import vsa
from vsa import encoders

JOBS = []


def job(function):
    JOBS.append(function)
    return function


def numbers(space, *shape):
    values = np.random.default_rng(0).random(shape, np.float32)
    return torch.from_numpy(values).to(space.device)


@job
def rotation(space):
    rotation, x = vsa.Rotation(100), numbers(space, 3, 100)
    return torch.cat([rotation(x), rotation.inverse(x)])


@job
def paley_length(space):
    return vsa.ifwht(vsa.fwht(numbers(space, 12, 160), axis=(0, 1)) + 1)


@job
def attention(space):
    torch.manual_seed(0)
    layer, x = vsa.nn.Attention(space), numbers(space, 2, 5, space.dim).requires_grad_()
    weights = {name: weight.to(x.device) for name, weight in layer.state_dict().items()}
    layer.load_state_dict(weights, assign=True)
    result = layer(x, numbers(space, 2, 5) > 0.9)
    return torch.cat([result, *torch.autograd.grad(result.square().sum(), x)])


@job
def search_among_what_is_left(space):
    book = vsa.Codebook(space, 50)
    book.remove([3, 4])
    found = book.search(book[[7, 20]], 2, among=range(5, 50, 3))
    return torch.cat([found.scores, found.indices[1:, :1].expand(1, 2) / 50])


@job
def series(space):
    return encoders.Series(encoders.Record(space, 3, levels=5), 2)(numbers(space, 2, 6, 3))


@job
def trigrams(space):
    return encoders.NGram(space)(["one text", "and another, which is longer"])


@job
def decode_with_weights(space):
    book, keys = vsa.Codebook(space, 100), space.random(30)
    weights = book.taper(30)
    return book.decode(book.encode(range(30), keys, weights=weights), keys, weights=weights).indices


@job
def members(space):
    book = vsa.Codebook(space, 300)
    z = encoders.from_set(book, range(40))
    assert sorted(encoders.members(book, z)) == list(range(40))
    return z


@job
def factorize(space):
    books = [vsa.Codebook(space, [f"{kind}{i}" for i in range(20)]) for kind in "ab"]
    products = space.bind(books[0][["a1", "a7"]], books[1][["b2", "b9"]])
    one, two = vsa.factorize(products, books), vsa.factorize(space.bundle(products), books, count=2)
    return torch.cat([one.indices, two.indices.sort(0).values])


@job
def cleanup(space):
    book = vsa.Codebook(space, 20)
    return book.cleanup(book[[1, 2]])


@job
def sparse_memory(space):
    memory, keys = vsa.SparseMemory(space, 100, active=5), space.random(3)
    memory.write(keys, space.random(3))
    return memory.read(keys)


@pytest.mark.parametrize("job", JOBS)
def test_a_feature(job):
    expected = job(vsa.Space("hlb", 256, backend="torch", device="cpu", seed=0))
    with StandIn(float64=False):
        found = job(vsa.Space("hlb", 256, backend="torch", device="meta", seed=0))
        assert found.device.type == "meta"
        close(host(found), expected, 1e-4)


@pytest.mark.parametrize("gpu", TORCH_TARGETS[1:], ids=str)
@pytest.mark.parametrize("job", JOBS)
def test_a_feature_on_a_real_gpu(job, gpu):
    found = job(gpu.space("hlb", 256))
    assert str(found.device) == gpu.device
    close(found, job(TORCH_TARGETS[0].space("hlb", 256)), 1e-4)


@pytest.mark.parametrize("gpu", TORCH_TARGETS[1:], ids=str)
@pytest.mark.parametrize("name", ["hlb", "hadamard"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_compilers_on_a_real_gpu(name, gpu):
    space = gpu.space(name, 1024)
    x, keys = space.random(8), space.random(8)

    def recall(x):
        return space.similarity(space.unbind(space.bind_bundle(x, keys), keys), x)

    expected, graph = recall(x), torch.cuda.CUDAGraph()
    close(torch.compile(recall, fullgraph=True)(x), expected, 1e-4)
    with torch.cuda.graph(graph):
        replayed = recall(x)
    graph.replay()
    close(replayed, expected)
