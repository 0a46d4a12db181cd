"""What studies take and give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from vsa.backends import HostArray
from vsa.registry import load_model
from vsa.space import Space


@dataclass(frozen=True)
class Settings:
    """Where a study runs, and how many times.

    Parameters
    ----------
    backend, device, dtype : str, optional
        As for `Space`.
    seed : int
    trials : int, optional
        How many times each point is measured. By default the study chooses.

    Examples
    --------
    >>> vsa.studies.Settings(backend="torch", trials=5).seed
    0
    """

    backend: str | None = None
    device: str | None = None
    dtype: str | None = None
    seed: int = 0
    trials: int | None = None

    def floating(self) -> "Settings":
        """For studies that scale vectors, or whose long chains would overflow a half type."""
        return replace(self, dtype=self.dtype if self.dtype in ("float64", "complex128") else None)

    def space(self, model: str, dim: int) -> Space:
        """The model's space of the nearest dimension that it takes."""
        nearest = min(load_model(model).nearest_dims(dim), key=lambda own: (abs(own - dim), -own))
        place = {"backend": self.backend, "device": self.device, "dtype": self.dtype}
        return Space(model, nearest, seed=self.seed, **place)


@dataclass(frozen=True)
class Curve:
    """One measure of a study, for one model and dimension.

    Attributes
    ----------
    model, measure : str
    dim : int
        The dimension in use, which is the nearest that the model takes.
    pairs : list of int
        The points: the numbers of pairs, of bindings in a chain, or of factors.
    mean, interval : lists of float
        At each point, the mean and the half-width of its 95% interval.
    seconds : float or None
        The time of the whole curve, if the study measures it.

    Examples
    --------
    >>> curve = vsa.studies.noise("map-b", 64, vsa.studies.Settings(trials=2))[0]
    >>> curve.pairs[:2], curve.mean[:2]
    ([1, 2], [0.0, 1.0])
    """

    model: str
    dim: int
    measure: str
    pairs: list[int]
    mean: list[float]
    interval: list[float]
    seconds: float | None = None


def summarize(
    space: Space,
    measure: str,
    pairs: Sequence[int],
    trials: Sequence[HostArray],
    seconds: float | None = None,
) -> Curve:
    """The curve through `trials`, which has the trials' values for each number of pairs."""
    values = np.asarray(trials, np.float64)
    count = values.shape[1]
    spread = values.std(axis=1, ddof=min(1, count - 1)) * (1.96 / sqrt(count))
    mean = values.mean(axis=1).tolist()
    return Curve(space.name, space.dim, measure, list(pairs), mean, spread.tolist(), seconds)
