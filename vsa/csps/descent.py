"""Gradient descent, as the training, the baseline and the audit's attackers share it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import cos, inf, pi

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vsa.backends import HostArray
from vsa.csps.images import as_floats
from vsa.csps.inference import mixed_precision
from vsa.csps.networks import SIZES
from vsa.operands import positive, whole_number

_WARM_UP, _WEIGHT_DECAY, _SMOOTHING = 0.1, 0.05, 0.05


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to train. docs/csps.md describes each field."""

    size: str = "small"
    epochs: int = 10
    batch: int = 128
    rate: float = 0.01
    reversal: float = 0.3
    shift: int = 0
    flip: bool = False
    seed: int | None = None

    def __post_init__(self) -> None:
        if self.size not in SIZES:
            raise ValueError(f"size is {' or '.join(map(repr, SIZES))}, not {self.size!r}")
        for name, least in (("epochs", 1), ("batch", 2), ("shift", 0)):
            whole_number(getattr(self, name), name, least)
        if self.seed is not None:
            whole_number(self.seed, "seed", 0)
        positive(self.rate, "rate")
        if not 0 <= self.reversal < inf:
            raise ValueError(f"reversal must be 0 or a positive number, not {self.reversal}")


class Descent:
    """AdamW under a warm-up and a cosine decay. An epoch depends on the seed and its number."""

    def __init__(self, network: nn.Module, settings: Settings, device: torch.device) -> None:
        self.network, self.settings, self.device = network.to(device), settings, device
        self.optimizer = torch.optim.AdamW(
            network.parameters(), weight_decay=_WEIGHT_DECAY, fused=device.type in ("cpu", "cuda")
        )
        self.epoch = 0

    def steps(self, count: int) -> int:
        """The batches in an epoch. None is smaller than asked, so none is a single image."""
        return max(1, count // self.settings.batch)

    def batches(self, inputs: HostArray, targets: HostArray) -> Iterator[tuple[Tensor, Tensor]]:
        """The next epoch. Call `step` for each batch."""
        settings, steps = self.settings, self.steps(len(inputs))
        rng = np.random.default_rng(None if settings.seed is None else [settings.seed, self.epoch])
        self.network.train()
        for step, rows in enumerate(np.array_split(rng.permutation(len(inputs)), steps)):
            done = (self.epoch + (step + 0.5) / steps) / settings.epochs
            rate = settings.rate * min(1, done / _WARM_UP) * (1 + cos(pi * done)) / 2
            self.optimizer.param_groups[0]["lr"] = rate
            x = _augmented(as_floats(inputs[rows]), settings, rng)
            yield torch.from_numpy(x).to(self.device), torch.tensor(targets[rows]).to(self.device)
        self.network.eval()
        self.epoch += 1

    def step(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        self.optimizer.step()


def class_loss(scores: Tensor, targets: Tensor) -> Tensor:
    return functional.cross_entropy(scores.float(), targets, label_smoothing=_SMOOTHING)


def fit(
    network: nn.Module,
    inputs: HostArray,
    targets: HostArray,
    settings: Settings,
    device: torch.device,
) -> nn.Module:
    """Train one network to classify."""
    descent = Descent(network, settings, device)
    for _ in range(settings.epochs):
        for x, y in descent.batches(inputs, targets):
            with mixed_precision(device):
                scores = network(x)
            descent.step(class_loss(scores, y))
    return network


@contextmanager
def seeded(seed: int | None, *purpose: int) -> Iterator[None]:
    """A block in which Torch's CPU generator follows from the seed, if there is one."""
    with torch.random.fork_rng([], enabled=seed is not None):
        if seed is not None:
            torch.default_generator.manual_seed(derived_seed(seed, *purpose))
        yield


def derived_seed(seed: int, *purpose: int) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=purpose).generate_state(1, np.uint64)[0])


def _augmented(x: HostArray, settings: Settings, rng: np.random.Generator) -> HostArray:
    if settings.flip:
        x = np.where(rng.random((len(x), 1, 1, 1)) < 0.5, x, x[..., ::-1])
    if shift := settings.shift:
        framed = np.pad(x, [(0, 0), (0, 0), (shift, shift), (shift, shift)], "edge")
        windows = np.lib.stride_tricks.sliding_window_view(framed, x.shape[1:], axis=(1, 2, 3))
        down, across = rng.integers(2 * shift + 1, size=(2, len(x)))
        x = windows[np.arange(len(x)), 0, down, across]
    return x
