"""`Codebook`: labelled vectors to look up, search and decode against."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from vsa.arrays import moved, surely
from vsa.backends import Array, backend_of
from vsa.memory.base import BaseCodebook
from vsa.memory.index.table import DenseTable, Table
from vsa.memory.labels import Labels, as_names
from vsa.operands import is_single, plain, same_library, vector_count
from vsa.random.draws import Name
from vsa.runtime.rows import gathered
from vsa.runtime.threads import ForkSafeLock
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
    """

    _shards = True
    _labels: Labels
    _table: Table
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
        stored = self._contents()[1].stored
        return backend_of(stored).read_only(stored)

    def __len__(self) -> int:
        return len(self._labels.names)

    def __contains__(self, label: object) -> bool:
        return label in self._labels

    def add(self, labels: Name | Iterable[Name], vectors: Array | None = None) -> None:
        """Add new labels, with the given vectors or else with `space[labels]`."""
        names = as_names(labels)
        items = self._named(names) if vectors is None else self._own(vectors, len(names))
        with _lock:
            stored = self._table.stored
            if taken := [name for name in names if name in self._labels]:
                raise ValueError(f"the codebook already has the label {taken[0]!r}")
            if vectors is not None:
                same_library(items, stored)
            self._added.append(moved(items, stored))
            self._labels.extend(names)

    def remove(self, labels: Name | Iterable[Name]) -> None:
        """Remove labels and their vectors. Later items move up."""
        with _lock:
            known, table = self._contents()
            kept = np.delete(np.arange(table.size), known.positions(as_names(labels)))
            self._set(known.at(kept), gathered(table.rows(kept)))

    def __getstate__(self) -> tuple[Any, ...]:
        known, table = self._contents()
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
            if self._added:  # Joined only now, so that a run of additions is linear in time.
                with backend_of(self._table.stored).untraced():
                    self._table = self._new_table(self._joined([self._table.stored, *self._added]))
                self._added = []
            return self._labels, self._table

    def _set(self, names: list[Name] | range, items: Array) -> None:
        self._labels, self._table = Labels(names), self._new_table(items)
        self._added = []

    # How items are stored

    def _new_table(self, items: Array) -> Table:
        if backend_of(items).lazy:
            from vsa.memory.index.sharded import ShardedTable

            return ShardedTable(items)
        return DenseTable(items)

    def _named(self, names: list[Name]) -> Array:
        return self.space[names]

    def _fresh(self, size: int) -> Array:
        return self.space.random(size)

    def _joined(self, parts: list[Array]) -> Array:
        backend = backend_of(parts[0])
        dtype = self.space.operands.common_dtype(backend, *parts)
        return backend.xp.concat([backend.astype(part, dtype) for part in parts])

    def _checked(self, vectors: Array) -> Array:
        backend, vectors = self.space.operands.one(vectors)
        vectors = backend.astype(vectors, self.space.operands.common_dtype(backend, vectors))
        if surely(~backend.xp.all(backend.xp.isfinite(vectors))):
            raise ValueError("a codebook's vectors must be finite, but these hold NaN or infinity")
        return vectors

    def _own(self, vectors: Array, count: int | None) -> Array:
        vectors = self._checked(vectors)
        if backend_of(vectors).lazy and not (self._shards and np.isfinite(vectors.shape).all()):
            raise ValueError("only a plain Codebook takes a Dask array, whose shape must be known")
        if vectors.ndim == 1:
            vectors = vectors[None, :]
        if vectors.ndim != 2 or count not in (None, vectors.shape[0]):
            wanted = (
                "a matrix of vectors" if count is None else f"a vector for each of {count} labels"
            )
            raise ValueError(f"a codebook needs {wanted}, but got shape {tuple(vectors.shape)}")
        return backend_of(vectors).snapshot(vectors)
