"""`SparseMemory`: Kanerva's sparse distributed memory."""

from math import prod
from typing import Any, Self, cast

import numpy as np

from vsa.arrays import broadcast_shape, moved
from vsa.backends import ArrayT, HostArray, Vectors, to_numpy
from vsa.kernels.sparse_sums import Terms, sum_products
from vsa.memory.base import BaseCodebook
from vsa.memory.codebook import Codebook
from vsa.memory.index.table import scoring_dtype
from vsa.operands import whole_number
from vsa.space import Space


class SparseMemory:
    """Values written under keys, and read back by any key that is similar (Kanerva 1988).

    A key activates the locations whose addresses are nearest to it. Writing adds the value to
    their counters, and reading takes their mean. The counters are a NumPy array, on any backend.

    Parameters
    ----------
    space : Space
    locations : int or Codebook
        How many random addresses to draw, or the addresses. If the keys are correlated, a sample
        of them makes better addresses. The codebook must not be changed afterwards.
    active : int
        How many locations each key activates.

    Examples
    --------
    >>> space = vsa.Space("map-b", 256, seed=0)
    >>> memory = vsa.SparseMemory(space, 2000)
    >>> memory.write(space["question"], space["answer"])
    >>> found = memory.read(space["question"] + 0.5 * space["noise"])
    >>> np.array_equal(space.normalize(found), space["answer"])
    True
    """

    def __init__(self, space: Space, locations: int | BaseCodebook, *, active: int = 32) -> None:
        if not isinstance(locations, BaseCodebook):
            locations = Codebook(space, whole_number(locations, "locations", 1))
        self._set(space, locations, active)
        self.counters: HostArray = np.zeros(*self._layout())

    def __repr__(self) -> str:
        return f"<SparseMemory of {len(self.addresses):,} locations in {self.space!r}>"

    def write(self, keys: Vectors[Any], values: Vectors[Any]) -> None:
        """Add each value to the locations of its key. Writing its negative erases it.

        Parameters
        ----------
        keys, values : arrays of shape (..., d)

        Examples
        --------
        >>> space = vsa.Space("hlb", 256, seed=0)
        >>> memory, words = vsa.SparseMemory(space, 2000), space[["to", "be", "or", "not"]]
        >>> memory.write(words[:-1], words[1:])
        """
        backend, rows = self.space.operands.one(values)
        self.space.operands.common_dtype(backend, rows)
        rows, places = to_numpy(rows).astype(self.counters.dtype, copy=False), self._places(keys)
        if (places < 0).any() or not np.isfinite(rows).all():
            raise ValueError("cannot write keys or values that hold NaN or infinity")
        shape = broadcast_shape(places.shape, (*rows.shape[:-1], 1))
        numbers = np.arange(prod(rows.shape[:-1])).reshape(*rows.shape[:-1], 1)
        places, numbers = (np.broadcast_to(x, shape).ravel() for x in (places, numbers))
        touched, sizes = np.unique(places, return_counts=True)
        terms = Terms.of(numbers[np.argsort(places, kind="stable"), None], sizes)
        if len(touched):
            self.counters[touched] += sum_products([rows.reshape(-1, self.space.dim)], terms)

    def read(self, keys: Vectors[ArrayT]) -> ArrayT:
        """The mean of the counters at each key's locations.

        Parameters
        ----------
        keys : array of shape (..., d)

        Returns
        -------
        array of shape (..., d)
            NaN for a key that is not finite.

        Examples
        --------
        >>> space = vsa.Space("hlb", 4, seed=0)
        >>> vsa.SparseMemory(space, 100).read(space["unwritten"]).tolist()
        [0.0, 0.0, 0.0, 0.0]
        """
        backend, keys = self.space.operands.one(keys)
        places = self._places(keys)
        sizes = np.full(places.size // self.active, self.active)
        sums = sum_products([self.counters], Terms.of(places.reshape(-1, 1).clip(0), sizes))
        means = sums.reshape(*places.shape[:-1], self.space.dim) / self.active
        means[places[..., 0] < 0] = np.nan
        return cast(ArrayT, moved(means, keys, backend.nearest_dtype(means.dtype.name)))

    def __vsa_save__(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def __vsa_load__(cls, state: dict[str, Any]) -> Self:
        self = cls.__new__(cls)
        self._set(state["space"], state["addresses"], state["active"])
        shape, dtype = self._layout()
        if state["counters"].shape != shape:
            raise ValueError(f"the counters must have shape {shape}")
        self.counters = np.array(state["counters"], dtype)
        return self

    def _set(self, space: Space, addresses: BaseCodebook, active: int) -> None:
        space.model.require("SparseMemory", "additive")
        if addresses.space.model != space.model or not len(addresses):
            raise ValueError(f"the addresses must be some vectors of {space!r}, not {addresses!r}")
        self.space, self.addresses = space, addresses
        self.active = min(whole_number(active, "active", 1), len(addresses))

    def _layout(self) -> tuple[tuple[int, int], str]:
        return (len(self.addresses), self.space.dim), scoring_dtype(self.space.operands.dtype)

    def _places(self, keys: Any) -> HostArray:
        if len(self.addresses) != len(self.counters):
            raise ValueError("the codebook of addresses has changed since the memory was made")
        return to_numpy(self.addresses.search(keys, self.active).indices)
