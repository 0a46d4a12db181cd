"""The labels of a codebook's items, and the way between them and positions."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from vsa.backends import HostArray, find_backend
from vsa.memory.index.table import past_gaps
from vsa.operands import is_single, plain
from vsa.random.draws import Name
from vsa.space import as_name


def as_names(labels: Any) -> list[Name]:
    """One label or several, as a list without repeats."""
    labels = plain(labels)
    names = [as_name(label) for label in ([labels] if is_single(labels) else labels)]
    if len(set(names)) < len(names):
        raise ValueError(f"the label {Counter(names).most_common(1)[0][0]!r} is given twice")
    return names


class Labels:
    """Distinct names in order, or the numbers up to a size, which take no memory.

    Each has a row, and its position is that row less the `gaps` that removed names have left
    before it. Names are only ever appended, so a result that holds a position stays right.
    """

    def __init__(self, names: list[Name] | range) -> None:
        self.gaps: HostArray = np.empty(0, np.int64)
        self._names = names
        self._rows = None if isinstance(names, range) else {n: i for i, n in enumerate(names)}

    @property
    def names(self) -> list[Name] | range:
        return self.at(np.arange(len(self))) if len(self.gaps) else self._names

    def __len__(self) -> int:
        return len(self._names) - len(self.gaps)

    def __contains__(self, label: object) -> bool:
        if isinstance(label, bool) or not isinstance(label, str | int | np.integer):
            return False
        return self._position(as_name(label)) is not None

    def extend(self, names: Sequence[Name]) -> None:
        if self._rows is None or isinstance(self._names, range):
            self._names = list(self._names)
            self._rows = {name: i for i, name in enumerate(self._names)}
        self._rows.update((name, i) for i, name in enumerate(names, len(self._names)))
        self._names.extend(names)

    def without(self, names: list[Name]) -> "Labels":
        """The labels with gaps in place of some. These ones stay as they are."""
        rows, fewer = np.sort(past_gaps(self.gaps, self.positions(names))), copy(self)
        fewer.gaps = np.insert(self.gaps, np.searchsorted(self.gaps, rows), rows)
        return fewer

    def positions(self, labels: Any, *, ragged: bool = False) -> HostArray:
        """The position of a label, or of each in nested lists or an array.

        If they may be `ragged`, shorter lists are padded with −1.
        """
        backend = find_backend(labels)
        if backend is not None and self._rows is None and not len(self.gaps):
            numbers = backend.to_numpy(labels)
            size = len(self)
            if numbers.dtype.kind in "iu" and np.all((numbers >= 0) & (numbers < size)):
                return numbers.astype(np.int64)
        labels = plain(labels)
        if is_single(labels):
            return np.array(self._known_position(labels), np.int64)
        labels = [label if type(label) in (str, int) else plain(label) for label in labels]
        if not labels or is_single(labels[0]):
            return np.fromiter(map(self._known_position, labels), np.int64, len(labels))
        parts = [self.positions(part, ragged=ragged) for part in labels]
        shapes = {part.shape for part in parts}
        if len({len(shape) for shape in shapes}) > 1 or (len(shapes) > 1 and not ragged):
            raise ValueError(f"the lists of labels differ in shape: {sorted(shapes)[:4]}")
        table = np.full((len(parts), *map(max, zip(*shapes, strict=True))), -1, np.int64)
        for row, part in zip(table, parts, strict=True):
            row[tuple(map(slice, part.shape))] = part
        return table

    def at(self, positions: HostArray) -> Any:
        """The labels at an array of positions, as nested lists; `None` for −1."""
        rows = past_gaps(self.gaps, positions) if len(self.gaps) else positions
        flat = [None if i < 0 else self._names[i] for i in rows.ravel().tolist()]
        return np.array(flat, object).reshape(positions.shape).tolist()

    def _position(self, name: Name) -> int | None:
        if self._rows is not None:
            row = self._rows.get(name)
        else:
            row = name if isinstance(name, int) and 0 <= name < len(self._names) else None
        if row is None or not len(self.gaps):
            return row
        before = bisect_left(self.gaps, row)
        return None if before < len(self.gaps) and self.gaps[before] == row else row - before

    def _known_position(self, label: object) -> int:
        position = self._position(name := as_name(label))
        if position is None:
            raise KeyError(f"the codebook has no label {name!r}")
        return position
