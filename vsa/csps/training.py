"""Training the host, the predictor and the adversary together."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vsa.backends import Device, get_backend
from vsa.backends.torch.precision import full_precision
from vsa.csps import networks
from vsa.csps.descent import Descent, Settings, class_loss, derived_seed, seeded
from vsa.csps.halves import Client, Host
from vsa.csps.hiding import conceal, reveal
from vsa.csps.images import Images
from vsa.csps.inference import mixed_precision
from vsa.csps.schemes import DEFAULT, Scheme, Shape, get_scheme
from vsa.csps.weights import get_weights, set_weights
from vsa.files import check_writable
from vsa.storage import load, save


class Progress(NamedTuple):
    """Where training is. The figures are means over the epoch so far; accuracies are in percent."""

    epoch: int
    epochs: int
    step: int
    steps: int
    loss: float
    accuracy: float
    adversary_accuracy: float


@dataclass(eq=False)
class Checkpoint:
    """Training as it stood after `epoch` epochs."""

    epoch: int
    #: The scheme, the settings and the images' checksum, which a resumed run must share.
    recipe: dict[str, Any]
    weights: dict[str, Any]
    moments: dict[str, Any]


def train(
    images: Images,
    scheme: str | Scheme = DEFAULT,
    *,
    host: nn.Module | None = None,
    predictor: nn.Module | None = None,
    adversary: nn.Module | None = None,
    device: Device | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[Progress], None] | None = None,
    **settings: Any,
) -> tuple[Host, Client]:
    """Train a host and a client to classify images that the host gets only hidden.

    Parameters
    ----------
    images : Images
    scheme : str or Scheme
        A name from `available_schemes()`, or what `get_scheme` gives.
    host, predictor, adversary : torch.nn.Module, optional
        Your own networks, which are trained in place. The host's reply has its input's shape. The
        predictor maps revealed replies, and the adversary raw ones, to a logit for each class.
    device : optional
        Where to train, such as "cuda".
    checkpoint : path, optional
        Written after every epoch. If it exists, training goes on from it.
    progress : callable, optional
        Called with a `Progress` after every batch.
    **settings
        `size`, `epochs`, `batch`, `rate`, `reversal`, `shift`, `flip` and `seed`. A seed fixes
        the secrets of the training too, but never those that the client draws later.

    Returns
    -------
    host : Host
    client : Client

    Examples
    --------
    >>> images = vsa.csps.Images(np.eye(4).reshape(4, 1, 2, 2), ["a", "a", "b", "b"])
    >>> host, client = vsa.csps.train(images, "mask", epochs=1)
    >>> client.classes
    ('a', 'b')
    """
    scheme, chosen = get_scheme(scheme), Settings.of(**settings)
    _check(images, chosen)
    if checkpoint is not None:
        check_writable(checkpoint)
    place = get_backend("torch").device(device)
    with seeded(chosen.seed):
        trio = _Trio(scheme, images, chosen, place, host, predictor, adversary)
    descent = Descent(trio, chosen, place)
    recipe = {"scheme": scheme.name, "options": scheme.options, "images": images.checksum()}
    recipe |= asdict(chosen)
    if checkpoint is not None and Path(checkpoint).exists():
        _resume(descent, recipe, checkpoint)
    while descent.epoch < chosen.epochs:
        # Gradients, too, are the small difference of those of the hidden image and of its mask.
        precision = full_precision(place) if scheme.linear_host else nullcontext()
        with seeded(chosen.seed, descent.epoch), precision:
            _run_epoch(trio, descent, images, progress)
        if checkpoint is not None:
            state = Checkpoint(descent.epoch, recipe, get_weights(trio), descent.moments())
            save(state, checkpoint)
    trio.eval()
    client = Client(scheme, trio.predictor, trio.adversary, images.shape, images.classes)
    return Host(trio.host, scheme.padded(images.shape)), client


class _Trio(nn.Module):
    def __init__(
        self,
        scheme: Scheme,
        images: Images,
        settings: Settings,
        device: torch.device,
        host: nn.Module | None,
        predictor: nn.Module | None,
        adversary: nn.Module | None,
    ) -> None:
        super().__init__()
        self.scheme, self.reversal = scheme, settings.reversal
        size, classes, shape = settings.size, len(images.classes), scheme.padded(images.shape)
        self.host = networks.build_host(scheme, shape, size) if host is None else host
        reply = _reply_shape(self.host.to(device), scheme, shape, device)
        revealed = reply if scheme.linear_host else images.shape
        if predictor is None:
            predictor = networks.build_predictor(scheme, revealed, classes, size)
        if adversary is None:
            adversary = networks.build_adversary(reply, classes, size)
        self.predictor, self.adversary = predictor, adversary
        for name, taken in (("predictor", revealed), ("adversary", reply)):
            scores = _try(
                getattr(self, name).to(device), name, torch.ones(2, *taken, device=device)
            )
            if scores.shape != (2, classes):
                raise ValueError(
                    f"the {name} must give a logit for each of the {classes} classes, "
                    f"not shape {tuple(scores.shape[1:])}"
                )

    def forward(self, images: Tensor, targets: Tensor, seed: int | None) -> tuple[Tensor, Tensor]:
        """The predictor's logits and the adversary's."""
        hidden, secret = conceal(images, self.scheme, seed=seed)
        if self.scheme.linear_host:
            reply, secret = self.host(hidden).float(), secret.after(self.host)
        else:
            with mixed_precision(images.device):
                reply = self.host(hidden).float()
        revealed = reveal(reply, secret, exact=False)
        with mixed_precision(images.device):
            guesses = networks.overhear(self.adversary, reply, targets, self.reversal)
            return self.predictor(revealed), guesses


def _check(images: Images, settings: Settings) -> None:
    if not isinstance(images, Images):
        raise TypeError(f"train takes Images(pixels, labels), not {type(images).__name__}")
    if len(set(images.targets.tolist())) < 2:
        raise ValueError(f"training needs two classes or more, but all are {images.labels[0]}")
    if settings.shift >= min(images.shape[1:]):
        raise ValueError(f"a shift of {settings.shift} leaves nothing of shape {images.shape}")


def _try(network: nn.Module, name: str, x: Tensor) -> Tensor:
    try:
        with torch.no_grad(), full_precision(x.device):
            result: Tensor = network.eval()(x)
    except RuntimeError as error:
        raise ValueError(f"the {name} does not take shape {tuple(x.shape)}: {error}") from error
    return result


def _reply_shape(host: nn.Module, scheme: Scheme, shape: Shape, device: torch.device) -> Shape:
    x, y = torch.randn(2, 2, *shape).to(device)
    reply = _try(host, "host", x)
    if scheme.linear_host:
        error = _try(host, "host", x + y) - _try(host, "host", y) - reply
        if error.abs().max() > 0.01 * reply.abs().max():
            raise ValueError(f"the {scheme.name} scheme needs a linear host, without a bias")
    elif reply.shape != x.shape:
        raise ValueError(f"the host must reply in shape {shape}, not {tuple(reply.shape[1:])}")
    return tuple(reply.shape[1:])


def _run_epoch(
    trio: _Trio, descent: Descent, images: Images, progress: Callable[[Progress], None] | None
) -> None:
    settings, epoch, steps = descent.settings, descent.epoch, descent.steps(len(images))
    sums = torch.zeros(3, device=descent.device)
    for step, (x, y) in enumerate(descent.batches(images.pixels, images.targets), 1):
        seed = None if settings.seed is None else derived_seed(settings.seed, epoch, step)
        scores, guesses = trio(x, y, seed)
        loss = class_loss(scores, y)
        descent.step(loss + class_loss(guesses, y))
        right = [100 * (logits.argmax(1) == y).float().mean() for logits in (scores, guesses)]
        sums += torch.stack([loss.detach(), *right])
        means = (sums / step).tolist()
        if not isfinite(means[0]):
            raise ValueError(f"training diverged in epoch {epoch + 1}; lower the rate")
        if progress is not None:
            progress(Progress(epoch + 1, settings.epochs, step, steps, *means))


def _resume(descent: Descent, recipe: dict[str, Any], path: str | os.PathLike[str]) -> None:
    saved = load(path, Checkpoint)
    for name, value in recipe.items():
        # More epochs go on along the longer schedule.
        if saved.recipe[name] != value and not (name == "epochs" and value >= saved.epoch):
            change = f"{name}={saved.recipe[name]!r}, not {value!r}"
            raise ValueError(
                f"{path} was made with {'other images' if name == 'images' else change}"
            )
    set_weights(descent.network, saved.weights)
    descent.restore(saved.moments)
    descent.epoch = saved.epoch
