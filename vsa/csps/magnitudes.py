"""What a single binding leaves unchanged: magnitudes, in the domain where it multiplies."""

from collections.abc import Callable

import numpy as np

from vsa.backends import HostArray
from vsa.csps.hiding import pad
from vsa.kernels.hadamard import fwht, nearest_powers_of_two
from vsa.kernels.similarity import cosine


def _hadamard(images: HostArray) -> HostArray:
    padded = pad(images, tuple(nearest_powers_of_two(side)[1] for side in images.shape[2:]))
    spectrum: HostArray = fwht(padded.reshape(*images.shape[:2], -1), norm="ortho")
    return spectrum


def _fourier(images: HostArray) -> HostArray:
    return np.fft.rfft(images.reshape(*images.shape[:2], -1), norm="ortho")


#: Each transforms every channel. "fourier" takes it as one vector, as the bindings do.
DOMAINS: dict[str, Callable[[HostArray], HostArray]] = {
    "pixels": lambda images: images,
    "hadamard": _hadamard,
    "fourier": _fourier,
    "fourier-2d": lambda images: np.fft.rfft2(images, norm="ortho"),
}


def magnitudes(images: HostArray) -> dict[str, HostArray]:
    """The absolute values in each domain, a row for each image.

    Arrays of any shape but (n, channels, height, width) count as images of one row.
    """
    if images.ndim != 4:
        images = images.reshape(len(images), 1, 1, -1)
    return {name: np.abs(to(images)).reshape(len(images), -1) for name, to in DOMAINS.items()}


def correlation(x: HostArray, y: HostArray) -> float:
    """The mean of the Pearson correlations of each row of `x` with that row of `y`."""
    x, y = (rows - rows.mean(axis=1, keepdims=True, dtype=np.float64) for rows in (x, y))
    return float(np.mean(cosine(x, y)))
