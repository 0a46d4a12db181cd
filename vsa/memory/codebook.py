"""`Codebook`: labelled vectors to look up, search and decode against."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from vsa.arrays import moved, surely
from vsa.backends import Array, backend_of
from vsa.locks import ForkSafeLock
from vsa.memory.base import BaseCodebook
from vsa.memory.index.dense import DenseTable
from vsa.memory.index.sharded import ShardedTable
from vsa.memory.index.table import RowTable, Table, WithGaps
from vsa.memory.labels import Labels, as_names
from vsa.operands import is_single, plain, same_library, vector_count
from vsa.random.draws import Name
from vsa.space import Space

_lock = ForkSafeLock()


class Codebook(BaseCodebook):
    """Vectors with labels, which are strings or integers. Indexing is always by label.

    Parameters
    ----------
    space : Space
    labels : iterable of labels, or int
        Labels get the vectors `space[labels]`. A size n gives fresh random vectors, labelled
        0 to n − 1.
    vectors : array of shape (n, d), optional
        The user's own vectors instead. The codebook keeps a copy, in their library and dtype.

    Examples
    --------
    >>> space = vsa.Space("hlb", 1024, seed=0)
    >>> animals = vsa.Codebook(space, ["cat", "dog", "owl"])
    >>> animals.search(space["owl"] + space["noise"]).labels
    ['owl']
    """

    _shards = True
    _labels: Labels
    _table: Table
    #: `_table`, with the rows of removed items.
    _whole: RowTable
    _added: list[Array]

    def __init__(
        self, space: Space, labels: Iterable[Name] | int | None = None, vectors: Array | None = None
    ) -> None:
        super().__init__(space)
        labels = plain(labels)
        if isinstance(labels, str | bytes):
            raise TypeError(f"give the labels as a list, such as [{labels!r}], not as one string")
        names: list[Name] | range
        if labels is not None and not is_single(labels):
            names = as_names(labels)
            items = self._named(names) if vectors is None else self._own(vectors, len(names))
        else:
            size = None if labels is None else vector_count(labels, "the size")
            items = self._fresh(size or 0) if vectors is None else self._own(vectors, size)
            names = range(items.shape[0])
        self._set(names, items)

    @property
    def labels(self) -> list[Name]:
        """The labels, in the order that `indices` counts them in."""
        return list(super().labels)

    @property
    def vectors(self) -> Array:
        """Every item, in the order of `labels`: a read-only view or a copy."""
        stored = self._close_gaps()[1].stored
        return backend_of(stored).read_only(stored)

    def __len__(self) -> int:
        return len(self._labels)

    def __contains__(self, label: object) -> bool:
        return label in self._labels

    def add(self, labels: Name | Iterable[Name], vectors: Array | None = None) -> None:
        """Add items. The time that it takes does not grow with the codebook.

        Parameters
        ----------
        labels : a new label, or n of them
        vectors : array of shape (d,) or (n, d), optional
            By default `space[labels]`.

        Examples
        --------
        >>> book = vsa.Codebook(vsa.Space("hlb", 64), ["cat"])
        >>> book.add(["dog", "owl"])
        >>> book.labels
        ['cat', 'dog', 'owl']
        """
        names = as_names(labels)
        items = self._named(names) if vectors is None else self._own(vectors, len(names))
        with _lock:
            stored = self._whole.stored
            if taken := [name for name in names if name in self._labels]:
                raise ValueError(f"the codebook already has the label {taken[0]!r}")
            if vectors is not None:
                same_library(items, stored)
            self._added.append(moved(items, stored))
            self._labels.extend(names)

    def remove(self, labels: Name | Iterable[Name]) -> None:
        """Remove items. Later ones move up, and the time does not grow with the codebook.

        Parameters
        ----------
        labels : a label, or several

        Examples
        --------
        >>> book = vsa.Codebook(vsa.Space("hlb", 64), ["cat", "dog", "owl"])
        >>> book.remove("dog")
        >>> book.labels
        ['cat', 'owl']
        """
        with _lock:
            self._labels = self._contents()[0].without(as_names(labels))
            gaps, (size, dim) = self._labels.gaps, self._whole.shape
            self._table = WithGaps(self._whole, gaps) if len(gaps) else self._whole
            # Each removal copies the list of gaps, and closing them copies the table.
            if (
                2 * len(gaps) > size
                or len(gaps) ** 2 > size * dim
                or isinstance(self._whole, ShardedTable)
            ):
                self._close_gaps()

    def __getstate__(self) -> tuple[Any, ...]:
        known, table = self._close_gaps()
        return self.space, known.names[: table.size], table.stored

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.space, names, items = state
        self._set(names, items)

    def __vsa_save__(self) -> dict[str, Any]:
        space, names, items = self.__getstate__()
        labels = len(names) if isinstance(names, range) else tuple(names)
        dtype = backend_of(items).dtype_name(items)
        return {"space": space, "labels": labels, "vectors": items, "dtype": dtype}

    @classmethod
    def __vsa_load__(cls, state: dict[str, Any]) -> Self:
        return cls(
            state["space"],
            state["labels"],
            state["space"].operands.from_host(state["vectors"], state["dtype"]),
        )

    def _contents(self) -> tuple[Labels, Table]:
        with _lock:
            if self._added:  # Joined only now, because an immutable array must be copied for it.
                with backend_of(self._whole.stored).untraced():
                    self._whole = self._extended(self._added)
                gaps, self._added = self._labels.gaps, []
                self._table = WithGaps(self._whole, gaps) if len(gaps) else self._whole
            return self._labels, self._table

    def _close_gaps(self) -> tuple[Labels, RowTable]:
        with _lock:
            known, table = self._contents()
            if isinstance(table, WithGaps):
                with backend_of(table.stored).untraced():
                    self._set(known.names, table.closed().stored)
            return self._labels, self._whole

    def _set(self, names: list[Name] | range, items: Array) -> None:
        self._labels, self._added = Labels(names), []
        self._table = self._whole = self._new_table(items)

    def _extended(self, parts: list[Array]) -> RowTable:
        table, backend = self._whole, backend_of(self._whole.stored)
        if any(part.dtype != table.dtype for part in parts):
            dtype = self.space.operands.common_dtype(backend, table.stored, *parts)
            parts = [backend.astype(part, dtype) for part in parts]
            if dtype != backend.dtype_name(table.stored):
                table = self._new_table(backend.astype(table.stored, dtype))
        return table.extended(parts[0] if len(parts) == 1 else backend.xp.concat(parts))

    # How items are stored

    def _new_table(self, items: Array) -> RowTable:
        return ShardedTable(items) if backend_of(items).lazy else DenseTable(items)

    def _named(self, names: list[Name]) -> Array:
        return self.space[names]

    def _fresh(self, size: int) -> Array:
        return self.space.random(size)

    def _checked(self, vectors: Array) -> Array:
        backend, vectors = self.space.operands.one(vectors)
        vectors = backend.astype(vectors, self.space.operands.common_dtype(backend, vectors))
        if surely(~backend.xp.all(backend.xp.isfinite(vectors))):
            raise ValueError("a codebook's vectors must be finite, but these hold NaN or infinity")
        return vectors

    def _own(self, vectors: Array, count: int | None) -> Array:
        vectors = self._checked(vectors)
        if backend_of(vectors).lazy and not (self._shards and np.isfinite(vectors.shape).all()):
            raise ValueError("only a plain Codebook takes a lazy array, whose shape must be known")
        if vectors.ndim == 1:
            vectors = vectors[None, :]
        if vectors.ndim != 2 or count not in (None, vectors.shape[0]):
            wanted = (
                "a matrix of vectors" if count is None else f"a vector for each of {count} labels"
            )
            raise ValueError(f"a codebook needs {wanted}, but got shape {tuple(vectors.shape)}")
        return backend_of(vectors).snapshot(vectors)
