"""Where a sum of waves is highest: a coarse grid, then finer steps around its best points."""

from functools import partial
from math import pi, prod

import numpy as np

from vsa.backends import HostArray
from vsa.kernels.phasors import phasors

MAX_FEATURES = 3
MAX_GRID_POINTS = 1 << 27

# The grid's step, in radians of a typical wave. A peak falls to 0.6 at one radian.
_STEP = 0.6
# The grid is scored in tiles of 64 points, of which the best few are refined.
_TILE_SIDES = {1: 64, 2: 8, 3: 4}
# How many are still followed in each round.
_CANDIDATES = 8, 8, 4, 2, 1, 1, 1, 1, 1, 1
# Steps that shrink by less than half can make up for a wrong turn.
_SHRINK = 0.6
_BLOCK_ELEMENTS = 1 << 18


def highest_peaks(
    spectra: HostArray, rates: HostArray, low: HostArray, high: HostArray
) -> HostArray:
    """The x in the box that maximises Re Σ spectrum · exp(−2πi·x @ rates): (m, n) to (m, axes)."""
    axes = len(rates)
    if axes > MAX_FEATURES:
        raise ValueError(f"decode searches up to {MAX_FEATURES} features, not {axes}")
    radians = (high - low) * 2 * pi * np.sqrt(np.mean(rates**2, axis=1))
    if (points := np.prod(radians / _STEP + 1)) > MAX_GRID_POINTS:
        raise ValueError(
            f"this box needs a grid of {points:.3g} points, and the limit is {MAX_GRID_POINTS:,}; "
            "search a smaller box, or use a larger bandwidth"
        )
    gaps = np.ceil(radians / _STEP).astype(np.int64)
    step, side = (high - low) / np.maximum(gaps, 1), _TILE_SIDES[axes]
    corners = low + _grid(gaps // side + 1) * side * step

    sizes = np.abs(spectra).max(axis=1, keepdims=True)
    usable = np.isfinite(sizes[:, 0]) & (sizes[:, 0] > 0)
    spectra = (spectra[usable] / sizes[usable]).astype(np.complex64).conj()
    tile, around = _grid([side] * axes) * step, (_grid([3] * axes) - 1) * step
    rounds = [tile, *(around * _SHRINK ** (i + 1) for i in range(len(_CANDIDATES)))]
    coarse, *finer = (
        partial(_scores_near, rates, low, high, offsets, phasors(-offsets, rates, "float32"))
        for offsets in rounds
    )

    found, most = np.empty((len(spectra), axes)), _CANDIDATES[0]
    rows = max(1, _BLOCK_ELEMENTS // (most * rates.shape[1]))
    for start in range(0, len(spectra), rows):
        block = spectra[start : start + rows]
        tiles = max(1, _BLOCK_ELEMENTS // block.size)
        centres = (corners[None, i : i + tiles] for i in range(0, len(corners), tiles))
        parts = [_best(*coarse(block, each), most) for each in centres]
        places, scores = (np.concatenate(x, axis=1) for x in zip(*parts, strict=True))
        for count, refine in zip(_CANDIDATES, finer, strict=True):
            places, scores = refine(block, _best(places, scores, count)[0])
            best = scores.argmax(axis=2)[..., None, None]
            places, scores = np.take_along_axis(places, best, axis=2), scores.max(axis=2)
        found[start : start + rows] = _best(places, scores, 1)[0][:, 0]
    result = np.full((len(usable), axes), np.nan)
    result[usable] = np.clip(found, low, high)
    return result


def _best(places: HostArray, scores: HostArray, count: int) -> tuple[HostArray, HostArray]:
    """The best of each query's places: (m, count, axes), and their scores."""
    places, scores = (
        places.reshape(len(places), -1, places.shape[-1]),
        scores.reshape(len(scores), -1),
    )
    best = np.argpartition(-scores, count - 1)[:, :count]
    return np.take_along_axis(places, best[..., None], axis=1), np.take_along_axis(scores, best, 1)


def _grid(sides: HostArray | list[int]) -> HostArray:
    return np.indices(tuple(sides)).reshape(len(sides), -1).T


def _scores_near(
    rates: HostArray,
    low: HostArray,
    high: HostArray,
    offsets: HostArray,
    waves: HostArray,
    conjugates: HostArray,
    centres: HostArray,
) -> tuple[HostArray, HostArray]:
    """The places at the `offsets` from each of the centres (m or 1, count, axes), and their scores.

    Waves multiply, so one matrix product scores every offset from every centre.
    """
    turned = phasors(centres.reshape(-1, len(rates)), rates, "float32")
    moved = conjugates[:, None] * turned.reshape(*centres.shape[:2], -1)
    parts = moved.view(np.float32).reshape(prod(moved.shape[:2]), -1)
    scores = (parts @ waves.view(np.float32).T).reshape(*moved.shape[:2], -1)
    places, slack = centres[:, :, None] + offsets, 1e-9 * (high - low)
    is_inside = ((low - slack <= places) & (places <= high + slack)).all(axis=-1)
    return np.broadcast_to(places, (*scores.shape, len(rates))), np.where(
        is_inside, scores, -np.inf
    )
