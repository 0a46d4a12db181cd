"""The primitives' own rules, against finite differences and the definitions' derivatives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from support import close

import vsa
from vsa import kernels
from vsa.backends.jax import callbacks
from vsa.backends.torch import compiling
from vsa.kernels import matrices
from vsa.kernels.similarity import length

HLB, HRR, HADAMARD, FHRR = (vsa.Space(name, 16) for name in ("hlb", "hrr", "hadamard", "fhrr"))


class Cosines(vsa.ElementwiseModel):
    """A third party's model, with a transform and no kernel of its own."""

    def sample(self, draws):
        return draws.signs(self.dim)

    def transform(self, x):
        return kernels.rfft(x)

    def inverse_transform(self, spectrum):
        return kernels.irfft(spectrum, self.dim)


THIRD = vsa.Space(Cosines, 16)
LINEAR = {
    "fwht": lambda x, y: vsa.fwht(x, norm="ortho") * y,
    "paley": lambda x, y: vsa.ifwht(x[..., :12]) * vsa.fwht(y[..., :12]),
    "rotation": lambda x, y: vsa.Rotation(12)(x[..., :12]) * vsa.Rotation(12).inverse(y[..., :12]),
    "hlb bind_bundle": HLB.bind_bundle,
    "fhrr bind_bundle": lambda x, y: abs(FHRR.bind_bundle(x + 1j * x**2, 1j * y + 1)),
    "hrr bind": HRR.bind,
    "hrr unbind": HRR.unbind,
    "hrr bind_bundle": HRR.bind_bundle,
    "hadamard bind": HADAMARD.bind,
    "hadamard bind_bundle": HADAMARD.bind_bundle,
}
FUNCTIONS = LINEAR | {
    "third party's bind": THIRD.bind,
    "third party's unbind": THIRD.unbind,
    "third party's bind_bundle": THIRD.bind_bundle,
    "hlb unbind": HLB.unbind,
    "cosine": HLB.similarity,
    "lengths": lambda x, y: HLB.normalize(x) * length(y)[..., None],
}
SHAPES = [((2, 3, 16), (3, 16)), ((2, 1, 16), (2, 3, 16)), ((2, 1, 1, 16), (1, 2, 16))]
SHAPES += [((3, 16), (2, 1, 16))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_torch_to_second_order(name, rng):
    for shapes in SHAPES:
        x, y = (torch.tensor(rng.normal(size=shape), requires_grad=True) for shape in shapes)
        options = {"fast_mode": True, "check_batched_grad": True}
        assert torch.autograd.gradcheck(FUNCTIONS[name], (x, y), check_forward_ad=True, **options)
        assert torch.autograd.gradgradcheck(FUNCTIONS[name], (x, y), **options)


def test_the_matrix_product(rng, monkeypatch):
    monkeypatch.setattr(matrices, "_LEAST_PRODUCTS", 0)
    a, b, g = (torch.randn(shape, requires_grad=True) for shape in [(33, 40), (40, 70), (33, 70)])
    found = torch.autograd.grad(kernels.matmul(a, b, 2.0), (a, b), g)
    for own, expected in zip(found, torch.autograd.grad(2 * a @ b, (a, b), g), strict=True):
        close(own, expected)


@pytest.mark.parametrize("space", [HLB, HRR, HADAMARD, THIRD], ids=lambda space: space.name)
def test_nothing_holds_the_bound_pairs(space):
    x, y = torch.randn(5, 1, 16, requires_grad=True), torch.randn(7, 16, requires_grad=True)
    held = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: held.append(t) or t, lambda t: t):
        bundle = space.bind_bundle(x, y)
    assert [t.data_ptr() for t in held] == [x.data_ptr(), y.data_ptr()]
    bundle *= 2  # A result can be changed in place, like that of any other operation.
    bundle.sum().backward()


def reference(function, x, y, dx, dy):
    """The value, the gradients of its squares' sum, and the slope, from the definitions."""
    x, y, dx, dy = map(torch.from_numpy, (x, y, dx, dy))
    value, slope = torch.func.jvp(function, (x, y), (dx, dy))
    gradients = torch.func.grad(lambda x, y: (function(x, y) ** 2).sum(), (0, 1))(x, y)
    return value, gradients, slope


@pytest.mark.parametrize("name", LINEAR)
def test_kernels_inside_jit(name, rng, monkeypatch):
    monkeypatch.setattr(callbacks, "_LEAST_SIZE", 0)
    function = LINEAR[name]
    x, y, dx, dy = (rng.standard_normal(shape, np.float32) for shape in SHAPES[0] * 2)
    value, gradients, slope = reference(function, x, y, dx, dy)

    @jax.jit
    def everything(x, y):
        gradients = jax.grad(lambda x, y: jnp.sum(function(x, y) ** 2), (0, 1))(x, y)
        mapped = jax.vmap(function, (None, 1))(x, jnp.stack([y, 2 * y], axis=1))[0]
        return *jax.jvp(function, (x, y), (dx, dy)), mapped, *gradients

    if jax.default_backend() == "cpu":
        assert "callback" in everything.lower(x, y).as_text()
    for found, expected in zip(everything(x, y), (value, slope, value, *gradients), strict=True):
        close(found, expected, 1e-4)


def test_second_derivatives_inside_jit(rng, monkeypatch):
    monkeypatch.setattr(callbacks, "_LEAST_SIZE", 0)
    x = rng.standard_normal((2, 16), np.float32)

    def energy(x):
        return (HRR.bind_bundle(x, vsa.fwht(x)) ** 2).sum()

    close(jax.jit(jax.hessian(energy))(x), torch.func.hessian(energy)(torch.from_numpy(x)), 1e-4)


@pytest.mark.parametrize("name", LINEAR)
def test_kernels_inside_torch_compile(name, rng, monkeypatch):
    from torch._dynamo.backends.common import aot_autograd

    monkeypatch.setattr(compiling, "_LEAST_SIZE", 0)
    arrays = [rng.standard_normal(shape, np.float32) for shape in SHAPES[0] * 2]
    value, gradients, _ = reference(LINEAR[name], *arrays)
    graphs = []

    def keep(graph, inputs):
        graphs.append(graph.code)
        return torch._functorch.aot_autograd.make_boxed_func(graph)

    torch.compiler.reset()
    compiled = torch.compile(LINEAR[name], fullgraph=True, backend=aot_autograd(fw_compiler=keep))
    x, y = (torch.tensor(v, requires_grad=True) for v in arrays[:2])
    found = compiled(x, y)
    close(found, value)
    for own, expected in zip(torch.autograd.grad((found**2).sum(), (x, y)), gradients, strict=True):
        close(own, expected, 1e-4)
    assert ["ops.vsa.linear" in code for code in graphs] == [True, True]  # Forward and backward.


@pytest.mark.parametrize("scale", [1e-30, 1e-18, 1e18, 1e30])
@pytest.mark.parametrize("how", ["autograd", "func", "jax"])
def test_gradients_at_any_scale(how, scale, rng):
    x, y = rng.standard_normal((2, 3, 16), np.float32)

    def score(x, y):
        crossed = HLB.similarity(x[:, None], y).sum()
        return (
            crossed + (HLB.similarity(x, y) + (HLB.normalize(x) * HLB.unbind(x, y)).sum(-1)).sum()
        )

    expected = torch.func.grad(score, (0, 1))(torch.tensor(x), torch.tensor(y))
    x, y = x * scale, y * scale
    if how == "jax":
        found = jax.jit(jax.grad(score, (0, 1)))(x, y)
    elif how == "func":
        found = torch.func.grad(score, (0, 1))(torch.tensor(x), torch.tensor(y))
    else:
        x, y = (torch.tensor(v, requires_grad=True) for v in (x, y))
        found = torch.autograd.grad(score(x, y), (x, y))
    for own, wanted in zip(found, expected, strict=True):
        close(own * scale, wanted, 1e-4)
