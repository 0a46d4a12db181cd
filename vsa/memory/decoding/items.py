"""What decoding must know of a table's items: how alike they are, and what they have in common."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from vsa.arrays import beside, conjugate, is_complex, nonzero_or_one, real_part
from vsa.backends import Array, HostArray, backend_of, namespace, to_numpy
from vsa.kernels.matrices import matmul
from vsa.kernels.similarity import rescale
from vsa.memory.index.table import LinearTable, Table
from vsa.model import Model
from vsa.runtime.rows import gathered

# The statistics of a table are measured on so many of its items.
_SAMPLE = 128
# Unrelated vectors never have a cosine of so many standard deviations.
_NEVER = 6
#: Random vectors of any model reach more than one in so many numbers.
SPARSE = 8


def freedom(x: Array) -> int:
    """How many real numbers a vector holds."""
    return int(x.shape[-1]) * (2 if is_complex(x) else 1)


def dot(x: Array, y: Array) -> Array:
    """The real dot product: (..., d) and (..., d) to (...)."""
    return real_part(namespace(x).vecdot(x, y))


def energy(x: Array) -> Array:
    return dot(x, x)


def rows_of(x: Array, rows: HostArray) -> Array:
    return backend_of(x).take(x, beside(rows, x), 0)


def cosines(vectors: Array) -> Array:
    """The cosine of every two vectors: (..., n, d) to (..., n, n)."""
    units = rescale(vectors, 1.0)
    return real_part(matmul(units, conjugate(units).mT))


def gain(model: Model) -> float:
    """What binding with a key of length 1 multiplies a vector's energy by."""
    return model.pair_energy / model.energy**2


def support(model: Model, vectors: Array) -> HostArray:
    """About how many numbers of a bundle each vector reaches: (..., d) to (...)."""
    units = rescale(vectors, 1.0)
    peaked = to_numpy(energy(model.adjoint(units, units))) / gain(model)
    return np.asarray(freedom(vectors) / np.maximum(peaked, 1))


def are_sparse(model: Model, vectors: Array) -> bool:
    """Whether the noise that some vector meets is far from an average of the bundle's."""
    return bool(support(model, vectors).min() < freedom(vectors) / SPARSE)


def are_alike(vectors: Array) -> bool:
    """Whether any group of vectors, (..., n, d), is more alike than unrelated ones are."""
    n = vectors.shape[-2]
    if n < 2:
        return False
    squares = to_numpy(cosines(vectors)) ** 2 * (1 - np.eye(n, dtype=np.float32)) * freedom(vectors)
    means = squares.sum(axis=(-2, -1)) / (n * (n - 1))
    return bool(squares.max() > _NEVER**2 or means.max() > 1.2 + 2 * _NEVER / n)


class Items:
    """A table's items, perhaps less their part along a unit vector that is `common` to them.

    Such a part says little about which item is meant, and would make all of them rise together.
    """

    def __init__(self, model: Model, table: LinearTable, common: Array | None = None) -> None:
        self.model, self.table, self.size, self._common = model, table, table.size, common
        self.energies = table.lengths**2
        if common is not None:
            rest = self.energies - table.dots(common[None, :])[0, :] ** 2
            self.energies = namespace(rest).maximum(rest, 1e-6 * self.energies)
        self.divisors = nonzero_or_one(self.energies**0.5)

    @cached_property
    def alike(self) -> bool:
        """Whether the items are correlated or sparse, as far as a sample shows."""
        if self._common is None:
            return statistics(self.model, self.table, self.at).alike
        return are_alike(self.at(_sampled(self.size)))

    @cached_property
    def peaked(self) -> bool:
        return statistics(self.model, self.table, Items(self.model, self.table).at).peaked

    def centred(self, x: Array) -> Array:
        return x if self._common is None else x - dot(x, self._common)[..., None] * self._common

    def at(self, positions: HostArray) -> Array:
        rows = gathered(self.table.rows(positions))
        return self.centred(backend_of(rows).astype(rows, self.table.working))

    def dots(self, queries: Array) -> Array:
        return self.table.dots(self.centred(queries))

    def mix(self, weights: Array) -> Array:
        return self.centred(self.table.mix(weights))

    def nearness(self, queries: Array) -> HostArray:
        """The length of each query along each item, on the host: (m, d) to (m, size)."""
        return to_numpy(self.dots(queries) / self.divisors)

    def cosines(self, positions: HostArray) -> HostArray:
        """The cosine of each of some items with every item: (m,) to (m, size)."""
        return np.array(self.nearness(rescale(self.at(positions), 1.0)))


class Statistics(NamedTuple):
    """What a sample of the items shows. It can miss close pairs, so it only chooses a method."""

    #: Whether the items are correlated, or so sparse that pairs of them are.
    alike: bool
    #: Whether a few elements hold most of each item, as in a block code.
    peaked: bool
    #: The mean squared length, and for alike items, the least as a share of that.
    energy: float
    least_share: float
    #: The unit vector of equal elements, if the items lean along it as sparse codes do.
    offset: Array | None


_known: WeakKeyDictionary[Table, Statistics] = WeakKeyDictionary()


def statistics(model: Model, table: Table, items_at: Callable[[HostArray], Array]) -> Statistics:
    if not table.size:
        return Statistics(False, False, 0.0, 1.0, None)
    if table not in _known:
        sample = items_at(_sampled(table.size))
        dim, energies = sample.shape[-1], to_numpy(energy(sample))
        alike = are_alike(sample) or are_sparse(model, sample)
        level = beside(np.full(dim, dim**-0.5), sample, table.working)
        units = rescale(sample, 1.0)
        lean = to_numpy(dot(units, level)).mean()
        leans = _NEVER**2 / (dim * min(table.size, 8)) < lean**2 < 0.99
        peaked = float(to_numpy(energy(units * units)).mean()) * dim > 5  # 3 if Gaussian.
        mean = float(energies.mean(dtype=np.float64))
        least = float(energies.min()) / mean if alike else 1.0
        _known[table] = Statistics(alike, peaked, mean, least, level if leans else None)
    return _known[table]


def _sampled(size: int) -> HostArray:
    return np.linspace(0, size - 1, min(size, _SAMPLE)).astype(np.int64)
