"""A trained model's two halves, each saved by `vsa.save` to a file of its own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from torch import nn

from vsa.backends import Array, HostArray, to_numpy
from vsa.csps.hiding import Secret, conceal, reveal
from vsa.csps.images import Label, checked_pixels
from vsa.csps.inference import in_parts, infer
from vsa.csps.schemes import Scheme, Shape, get_scheme
from vsa.csps.weights import describe, rebuild

#: A host, or anything that reaches one: hidden images in, replies out.
Remote = Callable[[HostArray], Array]


@dataclass(eq=False)
class Host:
    """The large network. It has no secret, and knows neither the scheme nor the classes.

    Parameters
    ----------
    network : torch.nn.Module
        It runs in full float32, whatever precision Torch is set to.
    shape : (channels, height, width)
        Of a hidden image.

    Examples
    --------
    >>> import torch
    >>> vsa.csps.Host(torch.nn.Flatten(), (1, 2, 2))(np.ones((3, 1, 2, 2))).shape
    (3, 4)
    """

    network: nn.Module = field(repr=False)
    shape: Shape

    def __call__(self, hidden: Array) -> HostArray:
        """The replies to hidden images of shape (n, *shape)."""
        return infer(self.network, _of_shape(hidden, self.shape))

    def __vsa_save__(self) -> dict[str, Any]:
        return {"network": describe(self.network), "shape": list(self.shape)}

    @classmethod
    def __vsa_load__(cls, state: dict[str, Any]) -> Self:
        return cls(rebuild(state["network"]), tuple(state["shape"]))


@dataclass(eq=False)
class Client:
    """The scheme and the small predictor, from `train` or `vsa.load`.

    Parameters
    ----------
    scheme : Scheme
    predictor, adversary : torch.nn.Module
        The adversary is kept for audits only.
    shape : (channels, height, width)
        Of an image.
    classes : tuple of labels

    Examples
    --------
    >>> images = vsa.csps.Images(np.eye(4).reshape(4, 1, 2, 2), ["a", "a", "b", "b"])
    >>> host, client = vsa.csps.train(images, epochs=1)
    >>> client.predict(images.pixels, host).shape
    (4,)
    """

    scheme: Scheme
    predictor: nn.Module = field(repr=False)
    adversary: nn.Module = field(repr=False)
    shape: Shape
    classes: tuple[Label, ...]

    def predict(self, images: Array, host: Remote, mask_host: Remote | None = None) -> HostArray:
        """The label of each image. `host` is given nothing but hidden images.

        Parameters
        ----------
        images : array of shape (n, *shape)
        host : Host, or any function from hidden images to replies
        mask_host : optional
            For the mask scheme: the same network, run by someone who shares nothing with `host`,
            or by the client itself.

        Returns
        -------
        array of shape (n,)
        """
        best = self.scores(images, host, mask_host).argmax(axis=1)
        labels: HostArray = np.asarray(self.classes)[best]
        return labels

    def scores(
        self,
        images: Array,
        host: Remote,
        mask_host: Remote | None = None,
        *,
        seed: int | None = None,
    ) -> HostArray:
        """As `predict`, but the logit of every class: shape (n, classes)."""
        if self.scheme.linear_host and mask_host is None:
            raise ValueError(f"the {self.scheme.name} scheme needs a mask_host beside the host")
        if mask_host == host and not isinstance(host, Host):
            raise ValueError("a host that is also sent the mask can take it off; use another")
        seeds = None if seed is None else np.random.default_rng(seed)

        def ask(part: HostArray) -> HostArray:
            fixed = None if seeds is None else int(seeds.integers(1 << 63))
            hidden, secret = conceal(part, self.scheme, seed=fixed)
            if mask_host is not None:
                secret = secret.after(lambda mask: to_numpy(mask_host(mask)))
            return self._finish(to_numpy(host(hidden)), secret)

        pixels = _of_shape(images, self.shape)
        return in_parts(ask, pixels) if len(pixels) else np.empty((0, len(self.classes)), "float32")

    def _finish(self, reply: HostArray, secret: Secret) -> HostArray:
        if not np.isfinite(reply).all():
            raise ValueError("the host's reply has values that are NaN or infinite")
        return infer(self.predictor, reveal(reply, secret, exact=False))

    def __vsa_save__(self) -> dict[str, Any]:
        if get_scheme(self.scheme.name, **self.scheme.options) != self.scheme:
            raise TypeError(f"cannot save {self.scheme}, which is not one of vsa's schemes")
        return {
            "scheme": self.scheme.name,
            "options": self.scheme.options,
            "predictor": describe(self.predictor),
            "adversary": describe(self.adversary),
            "shape": list(self.shape),
            "classes": self.classes,
        }

    @classmethod
    def __vsa_load__(cls, state: dict[str, Any]) -> Self:
        scheme = get_scheme(state["scheme"], **state["options"])
        networks = rebuild(state["predictor"]), rebuild(state["adversary"])
        return cls(scheme, *networks, tuple(state["shape"]), tuple(state["classes"]))


def _of_shape(images: Array, shape: Shape) -> HostArray:
    pixels = checked_pixels(images)
    if pixels.shape[1:] != shape:
        raise ValueError(f"this model takes images of shape {shape}, not {pixels.shape[1:]}")
    return pixels
