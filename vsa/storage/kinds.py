"""The classes that a file can name: those registered under the entry-point group `vsa.kinds`.

A class gives its state with `__vsa_save__()` and is made again by the class method
`__vsa_load__(state)`. A dataclass needs neither, because its fields are its state.
"""

import sys
from dataclasses import fields, is_dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "vsa.kinds"


def kind_of(value: object) -> str | None:
    """The name under which exactly the class of `value` is registered."""
    cls = type(value)
    for kind, entry in _entry_points().items():
        # Saving one object must not import the package of every other.
        if entry.attr == cls.__qualname__ and entry.module in sys.modules and entry.load() is cls:
            return kind
    return None


def class_of(kind: str) -> Any:
    if kind not in _entry_points():
        raise ImportError(
            f"the file holds a {kind!r}, which needs a newer vsa or the package that provides it"
        )
    return _entry_points()[kind].load()


def state_of(value: Any) -> dict[str, Any]:
    if hasattr(value, "__vsa_save__"):
        return dict(value.__vsa_save__())
    if not is_dataclass(value):
        raise TypeError(f"{type(value).__name__} is no dataclass, and has no __vsa_save__ method")
    return {field.name: getattr(value, field.name) for field in fields(value) if field.init}


def from_state(kind: str, state: dict[str, Any]) -> Any:
    cls = class_of(kind)
    return cls.__vsa_load__(state) if hasattr(cls, "__vsa_load__") else cls(**state)


@cache
def _entry_points() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    # Ours go last, so that no other package can change what a built-in kind means.
    entries = sorted(entry_points(group=GROUP), key=lambda e: e.module.partition(".")[0] == "vsa")
    return {entry.name: entry for entry in entries}
