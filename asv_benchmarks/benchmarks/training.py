"""The kernels under gradients and compilers."""

from functools import partial
from math import prod
from typing import Any

import vsa

from .common import PROFILE, Prepared, Work, count, finished, peer, space_on

#: A model, an operation, and the batch of each operand.
Case = tuple[str, str, *tuple[tuple[int, ...], ...]]

STEPS: dict[str, Case] = {
    "hlb bind_bundle, 32 x 64": ("hlb", "bind_bundle", (32, 64), (64,)),
    "map-b bind_bundle, 32 x 64": ("map-b", "bind_bundle", (32, 64), (64,)),
    "hlb bind_bundle, 64 x 128": ("hlb", "bind_bundle", (64, 128), (128,)),
    "hrr bind, 1024": ("hrr", "bind", (1024,), (1024,)),
    "hrr bind_bundle, 32 x 64": ("hrr", "bind_bundle", (32, 64), (64,)),
    "hlb unbind, 1024": ("hlb", "unbind", (1024,), (1024,)),
}
COMPILED: dict[str, Case] = {
    "fwht, 2048": ("hlb", "fwht", (2048,)),
    "hrr bind, 1024": STEPS["hrr bind, 1024"],
    "hlb bind_bundle, 64 x 128": STEPS["hlb bind_bundle, 64 x 128"],
    "hrr bind_bundle, 32 x 64": STEPS["hrr bind_bundle, 32 x 64"],
}


def _case(library: str, model: str, operation: str, *batches: tuple[int, ...]) -> tuple[Any, Any]:
    space = space_on(library, model, 1024)
    shapes = [tuple(map(count, batch)) for batch in batches]
    operands = [space.random(prod(shape)).reshape(*shape, 1024) for shape in shapes]
    return vsa.fwht if operation == "fwht" else getattr(space, operation), operands


class Gradients(Prepared):
    """Forward and backward at d = 1,024. The peer of `unbind` is Torch's own `x / y`."""

    params = (list(STEPS), ["torch", "torchhd"])
    param_names = ("work", "library")

    def prepare(self, work: str, library: str) -> Work:
        import torch

        (model, operation, *_), (function, operands) = STEPS[work], _case(library, *STEPS[work])
        if library == "torchhd":
            torchhd = peer("torchhd")
            theirs = {"bind": torchhd.bind, "bind_bundle": torchhd.hash_table, "unbind": torch.div}
            function, kind = theirs[operation], "HRR" if model == "hrr" else "MAP"
            if operation != "unbind":
                operands = [torchhd.ensure_vsa_tensor(x, kind) for x in operands]
        operands = [x.requires_grad_() for x in operands]
        ones = torch.ones_like(function(*operands))
        return lambda: torch.autograd.grad(function(*operands), operands, ones)

    def time_step(self, *params: object) -> None:
        self.work()


class Compiled(Prepared):
    """Inside `jax.jit` and `torch.compile`, beside the plain call, at d = 1,024."""

    params = (list(COMPILED), ["jax", "torch"], ["vsa", "not compiled"])
    param_names = ("work", "backend", "library")

    def prepare(self, work: str, backend: str, library: str) -> Work:
        function, operands = _case(backend, *COMPILED[work])
        if library == "vsa" and backend == "jax":
            import jax

            function = jax.jit(function)
        elif library == "vsa":
            import torch

            torch.compiler.reset()
            # Inductor has nothing to fuse here, and would only make the smoke test slow.
            compiler = "aot_eager" if PROFILE == "smoke" else "inductor"
            function = torch.compile(function, fullgraph=True, backend=compiler)
        return finished(function, *operands)

    def time_call(self, *params: object) -> None:
        self.work()


class Attention(Prepared):
    """A training step on 4,096 tokens of width 256, with 4 heads."""

    params = (["torch", "MultiheadAttention"],)
    param_names = ("library",)
    repeat = (3, 10, 1.0)

    def prepare(self, library: str) -> Work:
        import torch

        x = torch.randn(1, count(4096), 256)
        if library == "torch":
            layer = vsa.nn.Attention(space_on(library, "hlb", 256), heads=4)
            return lambda: layer(x).sum().backward()
        theirs = partial(peer("torch").nn.MultiheadAttention(256, 4, batch_first=True), x, x, x)
        return lambda: theirs(need_weights=False)[0].sum().backward()

    def time_step(self, *params: object) -> None:
        self.work()
