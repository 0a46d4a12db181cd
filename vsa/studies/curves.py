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
    """Where a study runs, and how many times. `trials=None` leaves it to the study."""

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
    """The mean of a measure for each number of pairs, ± the half-width of its 95% interval."""

    model: str
    dim: int
    measure: str
    pairs: list[int]
    mean: list[float]
    interval: list[float]
    #: For the whole curve, where the study measures time.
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
