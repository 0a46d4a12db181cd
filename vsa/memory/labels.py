"""The labels of a codebook's items, and the way between them and positions."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from vsa.backends import HostArray, find_backend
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

    Names are only ever appended, so a position keeps its meaning for results that hold it.
    """

    def __init__(self, names: list[Name] | range) -> None:
        self.names = names
        self._positions = None if isinstance(names, range) else {n: i for i, n in enumerate(names)}

    def __contains__(self, label: object) -> bool:
        if isinstance(label, bool) or not isinstance(label, str | int | np.integer):
            return False
        if self._positions is not None:
            return label in self._positions
        return not isinstance(label, str) and 0 <= int(label) < len(self.names)

    def extend(self, names: Sequence[Name]) -> None:
        if self._positions is None or isinstance(self.names, range):
            self.names = list(self.names)
            self._positions = {name: i for i, name in enumerate(self.names)}
        self._positions.update((name, i) for i, name in enumerate(names, len(self.names)))
        self.names.extend(names)

    def positions(self, labels: Any, *, ragged: bool = False) -> HostArray:
        """The position of a label, or of each in nested lists or an array.

        If they may be `ragged`, shorter lists are padded with −1.
        """
        backend = find_backend(labels)
        if backend is not None and self._positions is None:
            numbers = backend.to_numpy(labels)
            size = len(self.names)
            if numbers.dtype.kind in "iu" and np.all((numbers >= 0) & (numbers < size)):
                return numbers.astype(np.int64)
        labels = plain(labels)
        if is_single(labels):
            return np.array(self._position(labels), np.int64)
        labels = [label if type(label) in (str, int) else plain(label) for label in labels]
        if not labels or is_single(labels[0]):
            return np.fromiter(map(self._position, labels), np.int64, len(labels))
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
        flat = [None if i < 0 else self.names[i] for i in positions.ravel().tolist()]
        return np.array(flat, object).reshape(positions.shape).tolist()

    def _position(self, label: object) -> int:
        name = as_name(label)
        if self._positions is None:
            position = int(name) if name in self else None
        else:
            position = self._positions.get(name)
        if position is None:
            raise KeyError(f"the codebook has no label {name!r}")
        return position
