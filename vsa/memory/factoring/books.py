"""A codebook as the methods of factoring see it: on the host, with its statistics."""

from collections.abc import Callable
from functools import cached_property
from math import pi
from weakref import WeakKeyDictionary

import numpy as np

from vsa.backends import HOST, HostArray, to_numpy
from vsa.kernels.similarity import rescale
from vsa.memory.factoring.domains import domain_of
from vsa.memory.index.dense import DenseTable
from vsa.memory.index.table import LinearTable, Table
from vsa.model import Model
from vsa.runtime.rows import gathered

_BLOCK_ELEMENTS = 1 << 18
_SAMPLE = 64
# Rounding makes equal magnitudes differ by less than this share.
_ROUNDING = 2e-5


class Book:
    """The items of a table. What a method needs of them is worked out once, on first use."""

    def __init__(self, table: LinearTable, model: Model) -> None:
        self.table, self.model, self.size = table, model, table.size
        self.domain = domain_of(model)

    def items(self, positions: HostArray) -> HostArray:
        """The items at positions of any shape, with unit length."""
        return unit(self._stored(positions))

    def equals(self, other: "Book") -> bool:
        if self is other or self._outline != other._outline:
            return self is other
        return all(map(np.array_equal, self.table.arrays, other.table.arrays))

    def blocks(self) -> list[HostArray]:
        """All the positions, in runs whose items fit the caches."""
        step = max(1, _BLOCK_ELEMENTS // self.model.dim)
        return np.split(np.arange(self.size), range(step, self.size, step))

    @cached_property
    def inverse_lengths(self) -> HostArray:
        return 1 / np.where(self.table.lengths > 0, self.table.lengths, np.inf)

    @cached_property
    def totals(self) -> HostArray:
        """The sums of the items at even and at odd positions, each item with unit length."""
        parities = np.arange(self.size) % 2 == np.arange(2)[:, None]
        return np.asarray(self.table.mix(parities * self.inverse_lengths))

    @cached_property
    def likeness(self) -> float:
        """The mean cosine of two items."""
        total = self.totals.sum(axis=0)
        return float(np.vecdot(total, total).real - self.size) / max(self.size**2 - self.size, 1)

    @cached_property
    def sparsity(self) -> float:
        """The elements' skewness if they have two values and one is rare, and otherwise 0."""
        x = reals(self._sample)
        x = unit(x - x.mean(axis=-1, keepdims=True)) * x.shape[-1] ** 0.5
        skewness, kurtosis = abs(float(np.mean(x * x * x))), float(np.mean(x * x * x * x))
        return skewness if skewness > 1 and kurtosis < 1.1 * (skewness**2 + 1) else 0

    @cached_property
    def cancels(self) -> bool:
        """Whether items bound with themselves resemble each other, since their signs cancel."""
        squares = unit(self.model.bind(self._sample, self._sample))
        return self.size > 1 and bool(np.vecdot(squares[0], squares[-1]).real > 0.2)

    @cached_property
    def magnitudes_vary(self) -> bool:
        """Whether the items can be told apart by their magnitudes in the model's domain."""
        magnitudes = unit(np.abs(self.spectra(self._sample)))
        return bool(np.linalg.norm(np.std(magnitudes, axis=0, dtype=np.float64)) > _ROUNDING)

    @cached_property
    def is_real(self) -> bool:
        """Whether the phases in the model's domain are only signs."""
        return not np.any(self.spectra(self._sample).imag)

    @cached_property
    def logarithms(self) -> tuple[DenseTable, HostArray]:
        """The items' `logarithms` without their mean, and that mean."""
        rows = self._of_spectra(lambda spectra: logarithms(spectra, 1e-6))
        mean = rows.mean(axis=0)
        rows -= mean
        return DenseTable(rows), mean

    @cached_property
    def phases(self) -> HostArray:
        """The items' `phases`, with a row for each element."""
        return np.ascontiguousarray(self._of_spectra(phases).T)

    @cached_property
    def phases_differ(self) -> bool:
        """Whether some of their phases are enough to tell all the items apart."""
        return len({own.tobytes() for own in self.phases[:_SAMPLE].T}) == self.size

    @cached_property
    def variety(self) -> HostArray:
        """For each element: 0 if every item has the same phase there, and up to 1."""
        angles = phases(self.spectra(self._sample)) * np.float32(pi / 128)
        alike = np.cos(angles).mean(axis=0) ** 2 + np.sin(angles).mean(axis=0) ** 2
        return np.asarray(np.maximum(1 - alike, 0))

    def spectra(self, x: HostArray) -> HostArray:
        """Vectors in the domain where binding is a product."""
        assert self.domain is not None
        return self.domain.into(x)

    @cached_property
    def _outline(self) -> tuple[int, bytes]:
        return self.size, self._stored(np.array([self.size // 2])).tobytes()

    @cached_property
    def _sample(self) -> HostArray:
        return self.items(np.linspace(0, self.size - 1, min(self.size, _SAMPLE)).astype(np.int64))

    def _stored(self, positions: HostArray) -> HostArray:
        return np.asarray(gathered(self.table.rows(positions)), self.table.working)

    def _of_spectra(self, function: Callable[[HostArray], HostArray]) -> HostArray:
        return np.concatenate([function(self.spectra(self.items(own))) for own in self.blocks()])


_books: WeakKeyDictionary[Table, Book] = WeakKeyDictionary()


def book_of(table: Table, model: Model) -> Book:
    """The table's `Book`, which lives as long as the table does."""
    if table not in _books:
        linear = table.linear()
        _books[table] = Book(linear.on_host(*map(to_numpy, linear.arrays)), model)
    return _books[table]


def unit(x: HostArray) -> HostArray:
    return np.asarray(rescale(x, 1.0))


def reals(x: HostArray) -> HostArray:
    """Complex vectors as real ones of twice the length, which have the same cosines."""
    return np.asarray(HOST.real_parts(x)) if np.iscomplexobj(x) else x


def logarithms(spectra: HostArray, floor: float) -> HostArray:
    """log|x| about each row's mean, so that scale is lost. `floor` stands in for zeros."""
    logs = np.log(np.maximum(np.abs(spectra), floor)).astype(np.float32, copy=False)
    return np.asarray(logs - logs.mean(axis=-1, keepdims=True))


def phases(spectra: HostArray) -> HostArray:
    """Angles as bytes, 256 to the turn, so that binding adds them. Signs are 0 and 128."""
    if not np.iscomplexobj(spectra):
        return (spectra < 0).view(np.uint8) * np.uint8(128)
    return np.asarray(np.rint(np.angle(spectra) * (128 / pi)).astype(np.int16).astype(np.uint8))
