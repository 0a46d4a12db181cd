"""What a codebook answers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic

from vsa.backends import Array, ArrayT, to_numpy
from vsa.memory.labels import Labels


@dataclass(frozen=True, eq=False)
class _Picks(Generic[ArrayT]):
    _labels: Labels = field(repr=False)
    indices: ArrayT

    @cached_property
    def labels(self) -> list[Any]:
        """The labels at `indices`, as lists nested like them. Only this leaves the device."""
        labels: list[Any] = self._labels.at(to_numpy(self.indices))
        return labels


@dataclass(frozen=True, eq=False)
class Matches(_Picks[ArrayT]):
    """What a search found, best first.

    Attributes
    ----------
    labels : nested lists of shape (..., k)
        `None` where there is no match.
    indices : array of shape (..., k)
        Positions in the codebook's `labels`, and −1 where there is no match.
    scores : array of shape (..., k)
        The cosines, which are NaN for a query that is not finite.

    Examples
    --------
    >>> space = vsa.Space("hlb", 1024, seed=0)
    >>> found = vsa.Codebook(space, ["cat", "dog"]).search(space["dog"], k=2, threshold=0.5)
    >>> found.labels, found.indices.tolist()
    (['dog', None], [1, -1])
    """

    scores: ArrayT


@dataclass(frozen=True, eq=False)
class Decoded(_Picks):
    """The `labels` and `indices` of the values that were bound to the keys: shape (..., n).

    `confidence` estimates the probability that each is right. `converged`, of shape (...), says
    whether a bundle's answer had stopped changing, and `iterations` how many the slowest took.
    """

    confidence: Array
    converged: Array
    iterations: int
