"""What a codebook answers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic

from vsa.backends import ArrayT, to_numpy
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
class Decoded(_Picks[ArrayT]):
    """The values that were bound to the keys.

    Attributes
    ----------
    labels : nested lists of shape (..., n)
        `None` for a key that has no pair, if the others explain the whole bundle.
    indices : array of shape (..., n)
        Positions in the codebook's `labels`, and −1 for `None`.
    confidence : array of shape (..., n)
        The probability that the key is bound to that item, and 0 for `None`.
    converged : array of shape (...)
        Whether all of a bundle's answers are right, with a probability of at least 0.99.

    Examples
    --------
    >>> space = vsa.Space("hlb", 1024, seed=0)
    >>> book, keys = vsa.Codebook(space, ["cat", "dog"]), space.random(2)
    >>> decoded = book.decode(book.encode(["dog"], keys), keys)
    >>> decoded.labels, decoded.confidence.round(2).tolist()
    (['dog', None], [1.0, 0.0])
    """

    confidence: ArrayT
    converged: ArrayT
    _rounds: ArrayT = field(repr=False)

    @cached_property
    def iterations(self) -> int:
        """The rounds that the slowest bundle took."""
        return int(to_numpy(self._rounds).max(initial=0))
