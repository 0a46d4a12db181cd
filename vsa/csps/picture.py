"""A picture of images as the client and the host see them."""

import os

import numpy as np

from vsa.backends import Array, HostArray
from vsa.csps.hiding import conceal, reveal
from vsa.csps.images import as_floats, checked_pixels
from vsa.csps.schemes import DEFAULT, Scheme
from vsa.figures import check_target, save_figure

_COLUMNS = 8


def draw(
    images: Array,
    path: str | os.PathLike[str],
    scheme: str | Scheme = DEFAULT,
    *,
    seed: int | None = None,
) -> None:
    """Draw the first images into a .png, .svg or .pdf file: original, hidden and recovered.

    Parameters
    ----------
    images, scheme, seed
        As for `conceal`.
    path : path

    Examples
    --------
    >>> vsa.csps.draw(np.eye(8)[None, None], "hidden.png", "hlb")
    """
    check_target(path)
    from matplotlib.figure import Figure

    originals = as_floats(checked_pixels(images[:_COLUMNS]))
    hidden, secret = conceal(originals, scheme, seed=seed)
    rows = {
        "original": originals,
        f"hidden by {secret.scheme.name}": hidden,
        "its absolute value": np.abs(hidden),
        "recovered with the secret": reveal(hidden, secret),
    }
    figure = Figure(figsize=(0.8 * len(originals) + 2.2, 0.8 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), len(originals), squeeze=False)
    for panels, (title, row) in zip(grid, rows.items(), strict=True):
        panels[0].set_ylabel(title, rotation=0, ha="right", va="center", parse_math=False)
        for axes, image in zip(panels, row, strict=True):
            axes.imshow(_viewable(image), cmap="gray", interpolation="nearest")
            axes.set(xticks=[], yticks=[])
    save_figure(figure, path)


def _viewable(image: HostArray) -> HostArray:
    planes: HostArray = image.transpose(1, 2, 0) if len(image) == 3 else image[0]
    stretched: HostArray = (planes - planes.min()) / (np.ptp(planes) or 1)
    return stretched
