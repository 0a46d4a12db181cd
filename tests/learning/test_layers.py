import copy
import pickle

import numpy as np
import pytest
import torch
from support import Target, close, cosine, host

import vsa
from vsa.nn import Bind, Cleanup, Embedding, Unbind

NUMPY = Target("numpy")
LABELS = ["a", "b", "c", 7]
INDICES = torch.tensor([[3, 0, 1], [2, 2, 0]])


def network(space, learned=False):
    return torch.nn.Sequential(
        Embedding(space, LABELS, learned=learned),
        Bind(space, "key", learned=learned),
        Unbind(space, "key"),
        Cleanup(space, LABELS, learned=learned),
    )


def test_layers_do_what_the_space_does(model):
    space = NUMPY.space(model, 256)
    layers, items, key = network(space), space[LABELS], space["key"]
    bound = space.bind(items[INDICES], key)
    close(layers[:2](INDICES), bound)
    close(layers(INDICES), 16 * cosine(space.unbind(bound, key)[..., None, :], items))
    assert torch.equal(layers(INDICES).argmax(-1), INDICES)
    assert layers(INDICES[0, 0]).shape == (4,)
    assert layers(INDICES[:0]).shape == (0, 3, 4)
    assert not list(layers.parameters())


def test_learning_a_relabelling(model):
    layers, targets = network(NUMPY.space(model, 64), learned=True), (INDICES.ravel() + 1) % 4
    optimizer = torch.optim.Rprop(layers.parameters())
    for _ in range(20):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(layers(INDICES.ravel()), targets).backward()
        optimizer.step()
    assert torch.equal(layers(INDICES.ravel()).argmax(-1), targets)
    assert layers[3].codebook().search(layers[:3](torch.tensor(2)).detach()).labels == [7]


def test_state_is_plain_tensors(model, tmp_path):
    layers = network(NUMPY.space(model, 64), learned=True)
    torch.save(layers.state_dict(), tmp_path / "state.pt")
    other = network(NUMPY.space(model, 64, seed=1))
    other.load_state_dict(torch.load(tmp_path / "state.pt"))
    for same in (other, copy.deepcopy(layers), pickle.loads(pickle.dumps(layers))):
        close(same(INDICES), layers(INDICES))


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_converting_a_module_loses_nothing(model, dtype):
    layers = network(NUMPY.space(model, 64))
    expected = layers(INDICES)
    close(layers.to(dtype)(INDICES), expected, 0.03)
    assert layers.to("meta")(INDICES.to("meta")).shape == expected.shape


def test_symbols_from_any_source(eager):
    space = eager.space("map-b", 32, dtype="int8")
    book = vsa.Codebook(space, LABELS)
    for symbols in (LABELS, book, book.vectors):
        layer = Embedding(space, symbols, learned=True)
        assert layer.weight.dtype == torch.float32
        close(layer(INDICES.to(layer.weight.device)), host(book.vectors)[INDICES], 0)
    assert not torch.equal(Embedding(space, 3).weight, Embedding(space, 3).weight)


def test_the_users_vectors_are_copied():
    space, mine = vsa.Space("hlb", 4), np.ones((2, 4), np.float32)
    layers = Bind(space, mine), Cleanup(space, mine, scale=1)
    mine *= -3
    close(layers[0](torch.ones(4)), np.ones((2, 4)))
    close(layers[1](torch.ones(4)), np.ones(2))


@pytest.mark.parametrize("name", ["hlb", "fhrr"])
def test_one_graph_under_compile(name):
    layers = network(NUMPY.space(name, 64), learned=True)
    close(torch.compile(layers, fullgraph=True, backend="eager")(INDICES), layers(INDICES))


def test_bad_layers():
    space = vsa.Space("hlb", 8)
    with pytest.raises(TypeError, match=r"vsa\.Space"):
        Embedding(10, 8)
    with pytest.raises(ValueError, match="belong"):
        Cleanup(vsa.Space("hrr", 8), vsa.Codebook(space, 2))
    with pytest.raises(ValueError, match=r"length 8.*\(2, 16\)"):
        Cleanup(space, 2)(torch.ones(2, 16))


def attention_by_definition(layer, x, head):
    def split(linear):
        rows = linear(torch.view_as_real(x).flatten(-2) if x.is_complex() else x)
        rows = torch.view_as_complex(rows.unflatten(-1, (-1, 2))) if x.is_complex() else rows
        return rows.unflatten(-1, (layer.heads, -1))

    def sized(v):
        return v / v.norm(dim=-1, keepdim=True) * head.model.energy**0.5

    bundle = head.bind(split(layer.values), sized(split(layer.keys))).sum(0) / len(x) ** 0.5
    answers = head.adjoint(bundle, sized(split(layer.queries))).flatten(-2)
    return layer.output(torch.view_as_real(answers).flatten(-2) if x.is_complex() else answers)


def test_attention_ignores_padding(model):
    space, head = (vsa.Space(model, dim, backend="torch", seed=0) for dim in (256, 64))
    layer, x = vsa.nn.Attention(space, heads=4), space.random(14).reshape(2, 7, 256)
    padding = torch.arange(7) >= torch.tensor([[7], [4]])
    x[1, 4:] = torch.nan
    result = layer(x, padding)
    assert (result.shape, result.dtype) == (x.shape, x.dtype)
    parts = torch.view_as_real(result).flatten(-2) if x.is_complex() else result
    close(parts[0], attention_by_definition(layer, x[0], head), 1e-4)
    close(parts[1, :4], attention_by_definition(layer, x[1, :4], head), 1e-4)
    parts.sum().backward()
    assert all(own.grad.isfinite().all() and own.grad.any() for own in layer.parameters())
    assert layer(x, torch.ones_like(padding)).isfinite().all()


def test_attention_refuses_what_it_cannot_split_or_mask():
    with pytest.raises(ValueError, match="evenly"):
        vsa.nn.Attention(vsa.Space("hlb", 64), heads=3)
    with pytest.raises(ValueError, match="each of 2 heads"):
        vsa.nn.Attention(vsa.Space("vtb", 64), heads=2)
    with pytest.raises(ValueError, match="mask is bool"):
        vsa.nn.Attention(vsa.Space("hlb", 64))(torch.ones(3, 64), torch.ones(3))


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_an_encoder_as_a_layer(library):
    encoder = vsa.encoders.Projection(vsa.Space("hlb", 64, backend=library), 3, sinusoid=True)
    network, rows = torch.nn.Sequential(vsa.nn.Encode(encoder)), torch.rand(5, 3)
    close(network(rows), encoder(rows), 0)
    assert network.double()(rows).dtype == torch.float64
    assert network.state_dict() == {}
