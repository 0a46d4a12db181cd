"""float32's full precision, in a program that lets Torch round to TF32 or bfloat16."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch

from vsa.backends.base import Array, untraceable
from vsa.locks import ForkSafeLock

_lock = ForkSafeLock()
# A setting holds for all threads. For each that is overridden, every open block has its old value.
_overridden: dict[Any, list[str]] = {}
_on: Any = torch.backends
_PRODUCTS = {"cuda": _on.cuda.matmul, "cpu": _on.mkldnn.matmul}
_LAYERS = _on.cudnn.conv, _on.cudnn.rnn, _on.mkldnn.conv


@untraceable
def rounds_products(kind: str) -> bool:
    """Whether the program lets this kind of device multiply float32 in TF32 or bfloat16."""
    if (setting := _PRODUCTS.get(kind)) is None:
        return False
    with _lock:
        return setting in _overridden or setting.fp32_precision not in ("none", "ieee")


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """A block for networks with no autocast and no TF32, which is cuDNN's default."""
    with _unrounded(*_PRODUCTS.values(), *_LAYERS), _without_autocast(device.type):
        yield


class UnroundedProduct(torch.autograd.Function):
    """`a @ b` of matrices, and its gradients, with no wider copy of either."""

    @staticmethod
    def forward(context: Any, a: Array, b: Array) -> Array:
        context.save_for_backward(a, b)
        with _unrounded(_PRODUCTS[a.device.type]), _without_autocast(a.device.type):
            return a @ b

    @staticmethod
    def backward(context: Any, gradient: Array) -> tuple[Array, Array]:
        (a, b), (for_a, for_b) = context.saved_tensors, context.needs_input_grad
        product: Any = UnroundedProduct.apply
        return (
            product(gradient, b.mH) if for_a else None,
            product(a.mH, gradient) if for_b else None,
        )


def _without_autocast(kind: str) -> AbstractContextManager[Any]:
    has_it = torch.amp.autocast_mode.is_autocast_available(kind)
    return torch.autocast(kind, enabled=False) if has_it else nullcontext()


@contextmanager
def _unrounded(*settings: Any) -> Iterator[None]:
    with _lock:
        for setting in settings:
            before = _overridden.setdefault(setting, [])
            before.append(before[0] if before else setting.fp32_precision)
            setting.fp32_precision = "ieee"
    try:
        yield
    finally:
        with _lock:
            for setting in settings:
                precision = _overridden[setting].pop()
                if not _overridden[setting]:
                    del _overridden[setting]
                    setting.fp32_precision = "none"  # It may only have followed a wider setting.
                    if setting.fp32_precision != precision:
                        setting.fp32_precision = precision
