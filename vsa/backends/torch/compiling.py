"""Constants and kernels under `torch.compile`. A module of its own, because it loads Dynamo.

Dynamo can call a function for a constant, but cannot tell two constant tensors from one function
apart. So the constant is a digest, and the graph looks the tensor up by it.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from hashlib import blake2b
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from vsa.backends import backend_of
from vsa.backends.base import Array, HostArray, untraceable
from vsa.backends.torch import host_view
from vsa.backends.torch.gradients import gradients, remember

if TYPE_CHECKING:
    from vsa.runtime.primitive import Primitive

# An operator written in Python costs as much as compiled code takes for this many elements.
_LEAST_SIZE = 1 << 16

_ARRAYS: dict[str, HostArray] = {}


def constant(make: Callable[..., HostArray], *args: Any) -> Array:
    # A model goes as its fields, since the Torch 2.11 of GPU images cannot pass a dataclass.
    kinds = tuple([type(arg) if is_dataclass(arg) else None for arg in args])
    values = [
        {own.name: _fixed(getattr(arg, own.name)) for own in fields(arg)} if kind else _fixed(arg)
        for kind, arg in zip(kinds, args, strict=True)
    ]
    return _look_up(_register(make, kinds, *values))


def _fixed(value: Any) -> Any:
    """Dynamo makes a symbol of a number that changes between calls; this has it compile anew."""
    if isinstance(value, range):
        return range(_fixed(value.start), _fixed(value.stop))
    if isinstance(value, tuple):
        return tuple([_fixed(item) for item in value])
    return guard_scalar(value) if isinstance(value, (int, float)) else value


@untraceable
def _register(make: Callable[..., HostArray], kinds: tuple[Any, ...], *values: Any) -> str:
    array = make(*(kind(**own) if kind else own for kind, own in zip(kinds, values, strict=True)))
    digest = f"{array.dtype}{array.shape}{blake2b(array.tobytes(), digest_size=16).hexdigest()}"
    _ARRAYS[digest] = array
    return digest


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _look_up(digest: str) -> Array:
    return torch.tensor(_ARRAYS[digest])


def pays(operands: Sequence[Array]) -> bool:
    """Whether the operator gains. It has no rules for `torch.func` or for forward mode."""
    if torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0:
        return False
    on_cpu = all(x.device.type == "cpu" for x in operands)
    return on_cpu and any(x.numel() >= _LEAST_SIZE for x in operands)


def call(primitive: "Primitive", operands: Sequence[Array], options: dict[str, Any]) -> Array:
    """A linear primitive as one operator of the graph. Its options are JSON's values."""
    text = _as_json(tuple(options), _fixed(tuple(options.values())))
    return _linear(list(operands), primitive.name, text)


@untraceable
def _as_json(names: tuple[str, ...], values: tuple[Any, ...]) -> str:
    return json.dumps(dict(zip(names, values, strict=True)))


@cache
def _declared(name: str) -> "Primitive":
    """By its name alone, since a graph from Torch's cache was traced in another process."""
    primitive: Primitive = resolve_name(name).declared
    return primitive


@torch.library.custom_op("vsa::linear", mutates_args=())
def _linear(operands: list[torch.Tensor], name: str, options: str) -> torch.Tensor:
    # It is all done in NumPy, since inside an operator Torch may ignore that a view is conjugated.
    backend, views = backend_of(operands[0]), [host_view(x.detach()) for x in operands]
    out = _declared(name).on_views(views, json.loads(options), backend.team)
    result: torch.Tensor = backend.from_host(out, operands[0])
    return result


@_linear.register_fake
def _(operands: list[torch.Tensor], name: str, options: str) -> torch.Tensor:
    return operands[0].new_empty(_declared(name).result_shape(operands))


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Array) -> None:
    operands, name, options = inputs
    remember(ctx, _declared(name), json.loads(options), operands)


def _backward(ctx: Any, gradient: Array) -> tuple[list[Array | None], None, None]:
    return gradients(ctx, gradient, ctx.needs_input_grad[0]), None, None


_linear.register_autograd(_backward, setup_context=_remember)
