"""Gradient descent, as the training, the baseline and the audit's attackers share it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import cos, inf, pi
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vsa.backends import HostArray, to_numpy
from vsa.csps.images import as_floats
from vsa.csps.inference import mixed_precision
from vsa.csps.networks import SIZES, ResNet
from vsa.operands import positive, whole_number

_WARM_UP, _WEIGHT_DECAY, _SMOOTHING = 0.1, 0.05, 0.05
# Muon's rate is this multiple of AdamW's in runs of up to so many steps.
_MUON_FACTOR, _MUON_STEPS, _MUON_MOMENTUM = 10, 800, 0.7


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

    @classmethod
    def of(cls, size: str = "small", **given: Any) -> Self:
        """The size's own schedule, but for the settings that are given and not None."""
        if size not in SIZES:
            raise ValueError(f"size is one of {', '.join(SIZES)}, not {size!r}")
        chosen = {name: value for name, value in given.items() if value is not None}
        if SIZES[size].for_photographs:
            chosen = {"epochs": 25, "batch": 256, "rate": 0.02} | chosen
        return cls(size=size, **chosen)

    def __post_init__(self) -> None:
        for name, least in (("epochs", 1), ("batch", 2), ("shift", 0)):
            whole_number(getattr(self, name), name, least)
        if self.seed is not None:
            whole_number(self.seed, "seed", 0)
        positive(self.rate, "rate")
        if not 0 <= self.reversal < inf:
            raise ValueError(f"reversal must be 0 or a positive number, not {self.reversal}")


class Descent:
    """AdamW under a warm-up and a cosine decay. An epoch depends on the seed and its number.

    A `ResNet`'s filters follow Muon (Jordan et al. 2024), which needs far fewer epochs.
    """

    def __init__(self, network: nn.Module, settings: Settings, device: torch.device) -> None:
        self.network, self.settings, self.device = network.to(device), settings, device
        resnets = [part for part in network.modules() if isinstance(part, ResNet)]
        filters = [weight for net in resnets for weight in net.parameters() if weight.ndim == 4]
        self.velocities = {weight: torch.zeros_like(weight) for weight in filters}
        others = [weight for weight in network.parameters() if weight not in self.velocities]
        self.optimizer = torch.optim.AdamW(
            others, weight_decay=_WEIGHT_DECAY, fused=device.type in ("cpu", "cuda")
        )
        self.epoch, self.muon_rate = 0, 0.0

    def steps(self, count: int) -> int:
        """The batches in an epoch. None is smaller than asked, so none is a single image."""
        return max(1, count // self.settings.batch)

    def batches(self, inputs: HostArray, targets: HostArray) -> Iterator[tuple[Tensor, Tensor]]:
        """The next epoch. Call `step` for each batch."""
        settings, steps = self.settings, self.steps(len(inputs))
        rng = np.random.default_rng(None if settings.seed is None else [settings.seed, self.epoch])
        # Random turns add up as the root of their number, so longer runs take smaller ones.
        muon_factor = _MUON_FACTOR * min(1, _MUON_STEPS / (steps * settings.epochs)) ** 0.5
        self.network.train()
        for step, rows in enumerate(np.array_split(rng.permutation(len(inputs)), steps)):
            done = (self.epoch + (step + 0.5) / steps) / settings.epochs
            rate = settings.rate * min(1, done / _WARM_UP) * (1 + cos(pi * done)) / 2
            self.optimizer.param_groups[0]["lr"], self.muon_rate = rate, muon_factor * rate
            x = _augmented(as_floats(inputs[rows]), settings, rng)
            yield torch.from_numpy(x).to(self.device), torch.tensor(targets[rows]).to(self.device)
        self.network.eval()
        self.epoch += 1

    def step(self, loss: Tensor) -> None:
        self.network.zero_grad()
        torch.autograd.backward(loss)
        self.optimizer.step()
        for filters, velocity in self.velocities.items():
            _muon_step(filters, velocity, self.muon_rate)

    def moments(self) -> dict[str, Any]:
        """What the optimizers remember, as plain data."""
        adam = {
            str(place): {name: to_numpy(value) for name, value in state.items()}
            for place, state in self.optimizer.state_dict()["state"].items()
        }
        return adam | {"muon": [to_numpy(velocity) for velocity in self.velocities.values()]}

    def restore(self, moments: dict[str, Any]) -> None:
        adam = {
            int(place): {name: torch.tensor(value) for name, value in state.items()}
            for place, state in moments.items()
            if place != "muon"
        }
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": adam})
        for velocity, saved in zip(self.velocities.values(), moments.get("muon", []), strict=True):
            velocity.copy_(torch.tensor(saved))


@torch.no_grad()
def _muon_step(filters: Tensor, velocity: Tensor, rate: float) -> None:
    """Move as far along each direction of the gradient. Torch's own Muon takes only matrices."""
    if filters.grad is None:
        return
    velocity.mul_(_MUON_MOMENTUM).add_(filters.grad)
    ahead = filters.grad.add(velocity, alpha=_MUON_MOMENTUM).flatten(1)
    # Batch normalization undoes any scale, so fixing it makes the rate an angle.
    filters *= len(filters) ** 0.5 / filters.norm()
    filters -= rate * _orthogonalized(ahead).reshape(filters.shape)


def _orthogonalized(x: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz iterations."""
    if x.shape[0] > x.shape[1]:
        return _orthogonalized(x.T).T
    x = x / x.norm().clamp(min=1e-12)
    with mixed_precision(x.device):
        for _ in range(3):
            gram = x @ x.T
            x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x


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
