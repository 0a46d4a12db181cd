"""What the structures ask of a codebook."""

from collections.abc import Iterable
from functools import partial
from math import sqrt
from typing import Any

import numpy as np

from vsa.arrays import exact_scales, moved
from vsa.backends import Array, HostArray, backend_of, to_numpy
from vsa.backends.base import precision_of
from vsa.memory.base import BaseCodebook
from vsa.memory.decoding.items import Statistics, energy, statistics
from vsa.memory.decoding.sets import chance
from vsa.memory.index.table import Table
from vsa.memory.packed import PackedCodebook
from vsa.memory.results import Matches
from vsa.runtime.rows import gathered
from vsa.space import as_name

#: A vector of no more than the length of so many pairs may have been normalized.
NORMALIZED = 1.5
# A label is not there if its cosine is so many standard deviations below what it would be.
_SURE = 4.5


def table_of(book: BaseCodebook) -> Table:
    if not isinstance(book, BaseCodebook):
        raise TypeError(f"the first argument is a vsa.Codebook, not a {type(book).__name__}")
    table = book._contents()[1]
    if backend_of(table.stored).lazy:
        raise ValueError("structures take no sharded codebook; give it a NumPy space")
    return table


def positions_of(book: BaseCodebook, labels: Iterable[Any]) -> HostArray:
    table_of(book)
    names = labels if isinstance(labels, np.ndarray) else [as_name(label) for label in labels]
    return book._contents()[0].positions(names)


def labels_at(book: BaseCodebook, positions: HostArray) -> Any:
    return book._contents()[0].at(positions)


def vectors_at(book: BaseCodebook, positions: HostArray) -> Array:
    """A codebook's items as ordinary vectors, however it stores them."""
    return gathered(book._values(book._contents()[1], positions))


def items_at(book: BaseCodebook, positions: HostArray) -> Array:
    """The same in the dtype that scores are computed in, with zeros for −1."""
    vectors = vectors_at(book, positions)
    return backend_of(vectors).astype(vectors, book._contents()[1].working)


def as_rows(book: BaseCodebook, z: Array) -> tuple[Array, tuple[int, ...]]:
    """Structures as a matrix beside the items, and the shape of their batch."""
    table = table_of(book)
    book.space.model.require("reading a structure", "linear", "additive", "cosine")
    z = moved(book._vectors(z, table), table.stored)
    backend = backend_of(z)
    if (dtype := backend.dtype_name(z)) != table.working:
        if precision_of(dtype) != precision_of(table.working) == "float32":
            scales = exact_scales(z)  # The scale tells a plain sum's size: it is kept if it fits.
            z = z * backend.xp.where((scales < 1e-30) | (scales > 1e30), scales, 1.0)
        z = book._working(z, table, any_scale=False)
    return backend.xp.reshape(z, (-1, book.space.dim)), tuple(z.shape[:-1])


def nested(answers: list[Any], batch: tuple[int, ...]) -> Any:
    """An answer for each row, as lists of the batch's shape."""
    if not batch:
        return answers[0]
    return np.fromiter(answers, object, len(answers)).reshape(batch).tolist()


def measured(book: BaseCodebook) -> Statistics:
    return statistics(book.space.model, book._contents()[1], partial(items_at, book))


def search(book: BaseCodebook, z: Array, k: int, threshold: float | None) -> Matches[Any]:
    """The nearest items, by default those nearer than unrelated vectors hardly ever are."""
    # Bits can only be searched by bits.
    query = book.space.normalize(z) if isinstance(book, PackedCodebook) else z
    return book.search(query, k, threshold=_level(book) if threshold is None else threshold)


@np.errstate(all="ignore")
def pairs_in(book: BaseCodebook, z: Array) -> HostArray:
    """About how many pairs each vector holds, if it was not rescaled."""
    model = book.space.model
    return to_numpy(energy(z)) / (measured(book).energy * model.pair_energy / model.energy or 1)


def room(book: BaseCodebook) -> float:
    """The most pairs among which one search hardly ever misses a value."""
    return (_level(book) + 3 / sqrt(book.space.dim)) ** -2


def is_settled(book: BaseCodebook, pairs: HostArray, found: Matches[Any]) -> HostArray:
    """For structures of so many pairs, (m,), whether their searches, (m, ...), missed nothing."""
    if measured(book).alike:
        return np.zeros(len(pairs), bool)
    axes, deviation = tuple(range(1, found.indices.ndim)), book.space.dim**-0.5
    hits, scores = to_numpy(found.indices) >= 0, to_numpy(found.scores)
    # A rescaled structure tells its size by its cosines alone, and an empty one has none.
    seen = scores.sum(axes, where=hits) / np.maximum(hits.sum(axes), 1)
    expected = np.where(pairs > NORMALIZED, np.maximum(pairs, 1) ** -0.5, seen)
    expected = np.minimum(expected, seen + 3 * deviation, where=seen > 0, out=expected)
    nearest_miss = scores.max(axes, where=~hits, initial=-np.inf)
    return np.asarray((nearest_miss < expected - _SURE * deviation) | (pairs == 0))


def _level(book: BaseCodebook) -> float:
    return min(sqrt(chance(len(book)) / book.space.dim), 0.9)
