"""The shapes that a primitive takes and gives."""

import re
from collections.abc import Sequence

from vsa.arrays import broadcast_shape

Shape = tuple[int, ...]


class Shapes:
    """A signature such as `(m,n),(n)->(m)`, which names the last axes. The others broadcast.

    An axis `_` has any length, and `n|1` has length n or 1. After a final `*`, the last operand
    may be repeated or left out.
    """

    def __init__(self, text: str) -> None:
        group = r"\((?:\w+(?:\|1)?,?)*\)"
        if not re.fullmatch(rf"({group},?)+\*?->({group},?)+", text := text.replace(" ", "")):
            raise ValueError(f'shapes are written like "(m,n),(n)->(m)", not {text!r}')
        self.text, self._repeats = text, "*" in text
        self._operands, self._results = (
            [re.findall(r"[\w|]+", axes) for axes in re.findall(group, side)]
            for side in text.split("->")
        )

    def axes(self, place: int) -> list[str]:
        """The names of an operand's last axes."""
        return self._operands[min(place, len(self._operands) - 1)]

    def check(self, name: str, shapes: Sequence[Shape]) -> tuple[Shape, dict[str, int]]:
        """The shape of the batch and the length of each named axis, or an error."""
        listed = len(self._operands)
        if len(shapes) < listed - 1 if self._repeats else len(shapes) != listed:
            raise TypeError(f"{name} takes the arrays {self.text}, and any options by keyword")
        batch: Shape = ()
        lengths: dict[str, int] = {}
        for place, shape in enumerate(shapes):
            axes = self.axes(place)
            rank = len(shape) - len(axes)
            if rank < 0 or not _agree(lengths, axes, shape[rank:]):
                given = " and ".join([str(tuple(own)) for own in shapes])
                raise ValueError(f"{name} takes shapes that end in {self.text}, but got {given}")
            batch = broadcast_shape(batch, shape[:rank]) if rank else batch
        return batch, lengths

    def result(self, name: str, shapes: Sequence[Shape]) -> Shape:
        """The shape of the first result, if the operands name all of its axes."""
        batch, lengths = self.check(name, shapes)
        return (*batch, *[lengths.get(axis, 1) for axis in self._results[0]])


def _agree(lengths: dict[str, int], axes: list[str], shape: Shape) -> bool:
    for axis, length in zip(axes, shape, strict=True):
        if axis == "_" or (length == 1 and "|" in axis):
            continue
        if lengths.setdefault(axis.removesuffix("|1"), length) != length:
            return False
    return True
