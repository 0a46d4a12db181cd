"""How well a trained pair classifies, and how much of that is the host's doing."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log2, prod
from typing import Any

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from vsa.backends import Device, get_backend
from vsa.csps.descent import Settings, fit, seeded
from vsa.csps.halves import Client, Host
from vsa.csps.hiding import conceal, reveal
from vsa.csps.images import Images
from vsa.csps.inference import accuracy, device_of, infer
from vsa.csps.networks import build_predictor
from vsa.csps.schemes import DEFAULT, Scheme, get_scheme

#: Top-5 accuracy is reported above this many classes.
FEW_CLASSES = 10


@dataclass(frozen=True)
class Evaluation:
    """Accuracies in percent, and floating-point operations for one image."""

    accuracy: float
    top5_accuracy: float | None
    host_operations: int
    client_operations: int

    @property
    def host_share(self) -> float:
        """The percentage of the arithmetic that the client is spared."""
        return 100 * self.host_operations / max(1, self.host_operations + self.client_operations)


def evaluate(host: Host, client: Client, test: Images, *, seed: int | None = None) -> Evaluation:
    """Classify the test images through the host.

    Parameters
    ----------
    host, client
        As `train` gives them.
    test : Images
    seed : int, optional
        Fixes the secrets.

    Returns
    -------
    Evaluation
        With `accuracy`, `top5_accuracy` and `host_share`, all in percent.

    Examples
    --------
    >>> images = vsa.csps.Images(np.eye(4).reshape(4, 1, 2, 2), [0, 0, 1, 1])
    >>> vsa.csps.evaluate(*vsa.csps.train(images, epochs=1), images).host_share > 50
    True
    """
    test = test.matching(client.shape, client.classes)
    mask_host = host if client.scheme.linear_host else None
    scores = client.scores(test.pixels, host, mask_host, seed=seed)
    top5 = accuracy(scores, test.targets, 5) if len(client.classes) > FEW_CLASSES else None
    return Evaluation(accuracy(scores, test.targets), top5, *_count_operations(host, client))


def predictor_alone(
    images: Images,
    test: Images,
    scheme: str | Scheme = DEFAULT,
    *,
    predictor: nn.Module | None = None,
    device: Device | None = None,
    **settings: Any,
) -> float:
    """The accuracy in percent of a predictor that is trained on plain images, with no host.

    Parameters
    ----------
    images, test : Images
    scheme, predictor, device, **settings
        As for `train`.

    Returns
    -------
    float
        What `evaluate` gives above this is what the host adds.

    Examples
    --------
    >>> images = vsa.csps.Images(np.eye(4).reshape(4, 1, 2, 2), [0, 0, 1, 1])
    >>> vsa.csps.predictor_alone(images, images, epochs=80, seed=0)
    100.0
    """
    scheme = get_scheme(scheme)
    chosen, test = Settings.of(**settings), test.matching(images.shape, images.classes)
    with seeded(chosen.seed):
        if predictor is None:
            predictor = build_predictor(scheme, images.shape, len(images.classes), chosen.size)
        fit(predictor, images.pixels, images.targets, chosen, get_backend("torch").device(device))
    return accuracy(infer(predictor, test.pixels), test.targets)


def _count_operations(host: Host, client: Client) -> tuple[int, int]:
    place = device_of(host.network)
    image = torch.ones(1, *client.shape, device=place)
    hiding, (hidden, secret) = _counted(lambda: conceal(image, client.scheme, seed=0))
    hosting, reply = _counted(lambda: host.network(hidden))
    if client.scheme.linear_host:  # The mask's host does as much again.
        masking, secret = _counted(lambda: secret.after(host.network))
        hosting += masking
    revealing, revealed = _counted(lambda: reveal(reply, secret, exact=False))
    predicting, _ = _counted(lambda: client.predictor(revealed.to(device_of(client.predictor))))
    return hosting, hiding + revealing + predicting


def _counted(work: Callable[[], Any]) -> tuple[int, Any]:
    """Torch counts products of matrices and convolutions; the schemes need the other two kinds."""
    aten = torch.ops.aten
    rules: dict[Any, Any] = dict.fromkeys([aten.add, aten.sub, aten.mul, aten.div], _elementwise)
    rules |= dict.fromkeys([aten._fft_r2c, aten._fft_c2r], _real_fft)
    with torch.no_grad(), FlopCounterMode(display=False, custom_mapping=rules) as counter:
        result = work()
    return counter.get_total_flops(), result


def _elementwise(*_: object, out_shape: torch.Size, **__: object) -> int:
    return prod(out_shape)


def _real_fft(shape: torch.Size, *_: object, out_shape: torch.Size, **__: object) -> int:
    real = max(shape, out_shape, key=prod)
    return round(2.5 * prod(real) * log2(real[-1]))
