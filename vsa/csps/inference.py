"""Running a network: in parts, and at the right precision."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np
import torch
from torch import nn

from vsa.arrays import ceil_div
from vsa.backends import HostArray
from vsa.backends.torch.precision import full_precision
from vsa.csps.images import as_floats

_INFERENCE_ELEMENTS = 1 << 18


def infer(network: nn.Module, inputs: HostArray) -> HostArray:
    """A trained network's outputs, a few images at a time, in float32."""
    device = device_of(network)
    network.eval()
    with torch.no_grad(), full_precision(device):
        return in_parts(
            lambda part: network(torch.tensor(part, device=device).float()).numpy(force=True),
            inputs,
        )


def in_parts(function: Callable[[HostArray], HostArray], inputs: HostArray) -> HostArray:
    """`function(inputs)`, in so many calls that memory stays bounded."""
    parts = min(len(inputs), ceil_div(inputs.size, _INFERENCE_ELEMENTS))
    return np.concatenate([function(as_floats(x)) for x in np.array_split(inputs, max(1, parts))])


def accuracy(scores: HostArray, targets: HostArray, top: int = 1) -> float:
    """The percentage of rows whose target is among the `top` best scores."""
    best = np.argsort(-scores, axis=1)[:, :top]
    return 100 * float((best == targets[:, None]).any(axis=1).mean())


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters(), torch.empty(0)).device


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if device.type == "cpu":
        native = torch.cpu._is_avx512_bf16_supported()
    else:
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    # Inside `full_precision` the cache would outlive a step, and hold on to old weights.
    return torch.autocast(device.type, torch.bfloat16, enabled=native, cache_enabled=False)
