"""The built-in networks, at two sizes for a CPU and one for a GPU."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vsa.arrays import ceil_div
from vsa.csps.schemes import Scheme, Shape


class UNet(nn.Module):
    """A U-Net whose reply has its input's shape, whatever that is. It starts as the identity.

    Each of the `widths` is a level, with `depth` convolutions down and as many up. The first
    level takes a square of `patch`×`patch` pixels as one position. What the network adds to its
    input is multiplied by `gain`; a low one keeps its first steps from drowning the image in noise.
    """

    def __init__(
        self, channels: int, widths: Sequence[int], depth: int, patch: int, gain: float = 1.0
    ) -> None:
        super().__init__()
        self.arguments = _arguments(
            channels=channels, widths=widths, depth=depth, patch=patch, gain=gain
        )
        self.patch, self.gain = patch, gain
        inputs = channels * patch**2
        self.down = nn.ModuleList(
            _convolutions(before, after, depth, stride=2 if level else 1)
            for level, (before, after) in enumerate(pairwise([inputs, *widths]))
        )
        self.widen = nn.ModuleList(nn.Conv2d(deep, wide, 1) for wide, deep in pairwise(widths))
        self.up = nn.ModuleList(_convolutions(width, width, depth) for width in widths[:-1])
        self.last = nn.Conv2d(widths[0], inputs, 1, bias=False)
        nn.init.zeros_(self.last.weight)

    def forward(self, hidden: Tensor) -> Tensor:
        height, width = hidden.shape[-2:]
        x, skips = _patches(hidden, self.patch), []
        for level in self.down:
            skips.append(x := level(x))
        for skip, widen, level in list(zip(skips, self.widen, self.up, strict=False))[::-1]:
            x = level(skip + functional.interpolate(widen(x), skip.shape[-2:]))
        change = functional.pixel_shuffle(self.last(x), self.patch)[..., :height, :width]
        return hidden.add(change, alpha=self.gain)


class LinearHost(nn.Module):
    """One dense layer without a bias, which a mask can go through: (n, *shape) to (n, width)."""

    def __init__(self, shape: Sequence[int], width: int) -> None:
        super().__init__()
        self.arguments = _arguments(shape=shape, width=width)
        self.layer = nn.Linear(prod(shape), width, bias=False)

    def forward(self, hidden: Tensor) -> Tensor:
        reply: Tensor = self.layer(hidden.flatten(1))
        return reply


class Classifier(nn.Module):
    """(n, *shape) to (n, classes): the local predictor, and the adversary.

    Each of the `widths` halves the image and applies `depth` convolutions. A dense layer of
    `dense` units follows, unless that is 0. With no widths, the input is taken to be a layer that
    the host has computed, and it gets the activation that the host could not apply.
    """

    def __init__(
        self, shape: Sequence[int], classes: int, widths: Sequence[int], depth: int, dense: int
    ) -> None:
        super().__init__()
        self.arguments = _arguments(
            shape=shape, classes=classes, widths=widths, depth=depth, dense=dense
        )
        self.levels = nn.Sequential(
            *(
                _convolutions(before, after, depth, stride=2 if level else 1)
                for level, (before, after) in enumerate(pairwise([4 * shape[0], *widths]))
            )
        )
        if widths:
            size = widths[-1] * prod(ceil_div(side, 2 ** len(widths)) for side in shape[1:])
            layers = []
        else:
            size = prod(shape)
            layers = _activation(size)
        if dense:
            layers += [nn.Linear(size, dense, bias=False), *_activation(dense)]
        self.head = nn.Sequential(*layers, nn.Linear(dense or size, classes))

    def forward(self, x: Tensor) -> Tensor:
        if len(self.levels):
            x = self.levels(_patches(x, 2)).permute(0, 2, 3, 1)
        scores: Tensor = self.head(x.flatten(1))
        return scores


class ResNet(nn.Module):
    """(n, channels, height, width) to (n, classes): a predictor for photographs.

    Each of the `widths` halves the image, and all but the first have a residual layer. Every
    position then gets `dense` features, and their means are classified.
    """

    def __init__(self, channels: int, classes: int, widths: Sequence[int], dense: int) -> None:
        super().__init__()
        self.arguments = _arguments(channels=channels, classes=classes, widths=widths, dense=dense)
        layer = partial(_convolutions, depth=1, activation=nn.SiLU)
        self.first = layer(4 * channels, widths[0])
        self.down = nn.ModuleList(layer(*pair, stride=2) for pair in pairwise(widths))
        self.residual = nn.ModuleList(layer(width, width) for width in widths[1:])
        self.features = layer(widths[-1], dense, side=1)
        self.head = nn.Linear(dense, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(_patches(x, 2))
        for down, residual in zip(self.down, self.residual, strict=True):
            x = down(x)
            x = x + residual(x)
        # The gradient of `mean` would come back in a layout that is slow.
        scores: Tensor = self.head(functional.avg_pool2d(self.features(x), x.shape[2:]).flatten(1))
        return scores


class Size(NamedTuple):
    """The networks' arguments."""

    host: dict[str, Any]
    linear_width: int
    #: The adversary, and also the predictor unless the size is for photographs.
    classifier: dict[str, Any]
    for_photographs: bool = False


_SMALL = Size(
    host={"widths": (32, 64), "depth": 1, "patch": 2},
    linear_width=1024,
    classifier={"widths": (16, 32), "depth": 1, "dense": 64},
)
SIZES = {
    "small": _SMALL,
    "medium": _SMALL._replace(host=_SMALL.host | {"gain": 0.05}, for_photographs=True),
    "paper": Size(
        host={"widths": (64, 128, 256, 512, 1024), "depth": 2, "patch": 1},
        linear_width=4096,
        classifier={"widths": (32, 64, 128), "depth": 2, "dense": 1024},
    ),
}


def build_host(scheme: Scheme, shape: Shape, size: str) -> nn.Module:
    """The built-in host for images of this shape."""
    if scheme.linear_host:
        return LinearHost(shape, SIZES[size].linear_width)
    return UNet(shape[0], **SIZES[size].host)


def build_predictor(scheme: Scheme, shape: Shape, classes: int, size: str) -> nn.Module:
    """The built-in predictor for what is revealed, which has this shape."""
    if scheme.linear_host:
        return Classifier(shape, classes, (), depth=0, dense=0)
    if SIZES[size].for_photographs:  # A large image needs another level to be seen whole.
        widths = (32, 64, 128, 192) if min(shape[1:]) >= 64 else (32, 64, 160)
        return ResNet(shape[0], classes, widths, dense=640)
    return Classifier(shape, classes, **SIZES[size].classifier)


def build_adversary(shape: Shape, classes: int, size: str) -> nn.Module:
    """The built-in adversary for replies of this shape."""
    layout = dict(SIZES[size].classifier)
    if len(shape) != 3:
        layout["widths"] = ()
    return Classifier(shape, classes, **layout)


def overhear(adversary: nn.Module, reply: Tensor, targets: Tensor, strength: float) -> Tensor:
    """The adversary's logits, through a gradient-reversal layer.

    Each reply's reversed gradient is weighted by how far the adversary is above chance on it.
    Otherwise the host gains without limit from making it ever more wrong, and ruins the reply.
    """
    heard = reply.clone() if strength else reply.detach()
    guesses: Tensor = adversary(heard)
    if heard.requires_grad:
        belief = guesses.detach().float().softmax(1).gather(1, targets[:, None])
        lead = (belief - 1 / guesses.shape[1]).relu().reshape(-1, *[1] * (reply.ndim - 1))
        heard.register_hook(lambda grad: -strength * lead * grad)  # type: ignore[no-untyped-call]
    return guesses


def _arguments(**given: float | Sequence[int]) -> dict[str, float | list[int]]:
    """What a file needs to build a network again."""
    return {name: list(x) if isinstance(x, Sequence) else x for name, x in given.items()}


def _convolutions(
    before: int, after: int, depth: int, stride: int = 1, side: int = 3, activation: Any = nn.ReLU
) -> nn.Sequential:
    layers: list[nn.Module] = []
    for _ in range(depth):
        convolution = nn.Conv2d(before, after, side, stride, padding=side // 2, bias=False)
        layers += [convolution, nn.BatchNorm2d(after), activation(inplace=True)]
        before, stride = after, 1
    return nn.Sequential(*layers)


def _activation(size: int) -> list[nn.Module]:
    return [nn.BatchNorm1d(size), nn.ReLU(inplace=True)]


def _patches(x: Tensor, side: int) -> Tensor:
    """Each square of pixels as one position. Convolutions of a single channel are slow."""
    x = functional.pad(x, (0, -x.shape[-1] % side, 0, -x.shape[-2] % side))
    # `contiguous` would leave an image of one channel as it is, and so the layers after it.
    return functional.pixel_unshuffle(x, side).to(memory_format=torch.channels_last, copy=True)
