"""Hiding images, and training the networks of CSPS."""

from functools import partial

import numpy as np

import vsa

from .common import BACKENDS, Prepared, Work, count, finished, only_in_full, space_on

SCHEMES = ["rotation", "mask", "hlb"]


def _pixels(n: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(0).random((count(n), *shape), np.float32)


class Hiding(Prepared):
    """Concealing 256 colour images of 32×32 under fresh secrets, and revealing them."""

    params = (SCHEMES, BACKENDS)
    param_names = ("scheme", "library")

    def prepare(self, scheme: str, library: str) -> Work:
        only_in_full(library.startswith("jax"))
        pixels = _pixels(256, 3, 32, 32)
        images = space_on(library, "hlb", 32).asarray(pixels)
        return finished(lambda: vsa.csps.reveal(*vsa.csps.conceal(images, scheme)))

    def time_round_trip(self, *_: object) -> None:
        self.work()


class Training(Prepared):
    """An epoch of 512 grey images of 28×28 with the small networks, on the CPU."""

    params = (SCHEMES,)
    param_names = ("scheme",)

    def prepare(self, scheme: str) -> Work:
        space_on("torch", "hlb", 32)  # Skips the case without Torch.
        pixels = _pixels(512, 1, 28, 28)
        images = vsa.csps.Images(pixels, np.arange(len(pixels)) % 10)
        return partial(vsa.csps.train, images, scheme, epochs=1)

    def time_epoch(self, *_: object) -> None:
        self.work()


class Photographs(Prepared):
    """An epoch of 512 colour images with the medium networks and HLB, on the CPU."""

    params = ([32, 84],)
    param_names = ("side",)
    repeat = (3, 5, 1.0)

    def prepare(self, side: int) -> Work:
        space_on("torch", "hlb", 32)
        pixels = _pixels(512, 3, side, side)
        images = vsa.csps.Images(pixels, np.arange(len(pixels)) % 100)
        return partial(vsa.csps.train, images, "hlb", size="medium", epochs=1, flip=True, shift=2)

    def time_epoch(self, *_: object) -> None:
        self.work()
