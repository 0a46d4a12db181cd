"""Labelled images, in the one form that training and the audit take."""

import zlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from vsa.backends import Array, HostArray, as_host_array
from vsa.csps.schemes import Shape

MAX_CLASSES = 100_000

Label = int | str


class Images:
    """Images and the class of each.

    Parameters
    ----------
    pixels : array of shape (n, channels, height, width)
        Integers run from 0 to 255 and stand for 0 to 1. Floats are taken as they are.
    labels : n integers or strings
    classes : sequence, optional
        Every label that can occur. By default those that do, sorted.

    Attributes
    ----------
    targets : array of shape (n,)
        The position of each image's label in `classes`.

    Examples
    --------
    >>> vsa.csps.Images(np.zeros((4, 1, 8, 8)), ["cat", "dog", "cat", "dog"]).split(0.5)
    (<2 images of shape (1, 8, 8) in 2 classes>, <2 images of shape (1, 8, 8) in 2 classes>)
    """

    def __init__(self, pixels: Array, labels: Any, classes: Sequence[Label] | None = None) -> None:
        self.pixels = checked_pixels(pixels)
        labels = _checked_labels(labels)
        if len(labels) != len(self.pixels):
            raise ValueError(f"there are {len(self.pixels):,} images but {len(labels):,} labels")
        if not len(labels):
            raise ValueError("there are no images")
        found, inverse = np.unique(labels, return_inverse=True)
        self.classes: tuple[Label, ...] = tuple(
            found.tolist() if classes is None else np.asarray(classes).tolist()
        )
        if len(self.classes) > MAX_CLASSES:
            raise ValueError(f"there can be {MAX_CLASSES:,} classes, not {len(self.classes):,}")
        # By text, so that a folder named 3 is the class 3 of an array.
        places = {str(label): place for place, label in enumerate(self.classes)}
        if unknown := [label for label in found.tolist() if str(label) not in places]:
            raise ValueError(f"the class {unknown[0]!r} is not among those of the training images")
        self.targets = np.array([places[str(label)] for label in found.tolist()], np.int64)[inverse]

    def __len__(self) -> int:
        return len(self.pixels)

    def __repr__(self) -> str:
        return f"<{len(self):,} images of shape {self.shape} in {len(self.classes)} classes>"

    def __getitem__(self, rows: slice | HostArray) -> Self:
        return type(self)(self.pixels[rows], self.labels[rows], self.classes)

    @property
    def shape(self) -> Shape:
        """(channels, height, width)."""
        return tuple(self.pixels.shape[1:])

    @property
    def labels(self) -> HostArray:
        return np.asarray(self.classes)[self.targets]

    def sample(self, count: int) -> Self:
        """At most `count` of the images, in a mixed order that is the same every time."""
        return self[self._mixed()[:count]]

    def split(self, share: float = 0.1) -> tuple[Self, Self]:
        """Two `Images`, to train on and to test on. The second has a fixed `share` of them."""
        if not 0 < share < 1 or len(self) < 2:
            raise ValueError(f"cannot hold out a share of {share} from {len(self)} images")
        order, held = self._mixed(), min(max(1, round(share * len(self))), len(self) - 1)
        return self[order[held:]], self[order[:held]]

    def matching(self, shape: Shape, classes: Sequence[Label]) -> Self:
        """These images with a model's numbering of the classes, if they have its shape."""
        if self.shape != tuple(shape):
            raise ValueError(
                f"these images have shape {self.shape}, but the training images {tuple(shape)}"
            )
        return type(self)(self.pixels, self.labels, classes)

    def checksum(self) -> int:
        return zlib.crc32(self.pixels.data, zlib.crc32(self.targets.data))

    def _mixed(self) -> HostArray:
        # Raw bits, because NumPy keeps those the same between releases.
        return np.argsort(np.random.PCG64(0).random_raw(len(self)), kind="stable")


def checked_pixels(pixels: Array) -> HostArray:
    """Images as contiguous uint8 or float32, or an error that says what is wrong with them."""
    array = as_host_array(pixels)
    if array.ndim != 4 or 0 in array.shape[1:]:
        raise ValueError(f"images have shape (n, channels, height, width), not {array.shape}")
    if array.dtype.kind in "iu":
        if array.dtype != np.uint8 and array.size and not 0 <= array.min() <= array.max() <= 255:
            raise ValueError(
                f"integer pixels run from 0 to 255, not from {array.min()} to {array.max()}; "
                "convert them to floats"
            )
        return np.ascontiguousarray(array, np.uint8)
    if array.dtype.kind not in "fb":
        raise ValueError(f"pixels are real numbers, not {array.dtype}")
    with np.errstate(over="ignore"):
        floats = np.ascontiguousarray(array, np.float32)
    if not (finite := np.isfinite(floats).all(axis=(1, 2, 3))).all():
        raise ValueError(f"image {finite.argmin()} has a pixel that is NaN or infinite")
    return floats


def as_floats(pixels: HostArray) -> HostArray:
    """Checked pixels as the networks take them."""
    return pixels / np.float32(255) if pixels.dtype == np.uint8 else pixels


def _checked_labels(labels: Any) -> HostArray:
    array = as_host_array(labels)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"labels have shape (n,), not {array.shape}; if one-hot, take the argmax")
    if array.dtype.kind in "USOT":
        return np.array(array.tolist(), str)
    fractional = array.dtype.kind == "f" and not np.all(
        np.isfinite(array) & (array == array.round())
    )
    if fractional or array.dtype.kind not in "iubf":
        raise ValueError("labels are whole numbers or strings")
    return array.astype(np.int64)
