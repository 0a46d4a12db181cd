"""Between objects and the tree of JSON nodes that a file holds beside its tensors."""

import json
from typing import Any

import numpy as np

from vsa.backends import HostArray, find_backend
from vsa.space import Space
from vsa.storage import format_1
from vsa.storage.container import Container
from vsa.storage.kinds import from_state, kind_of, state_of


class Writer:
    def __init__(self) -> None:
        self.spaces: list[Space] = []
        self.tensors: dict[str, HostArray] = {}

    def node(self, value: Any, where: str = "") -> Any:
        """The JSON for a value. Anything but a number, a string or a list is a tagged pair."""
        name = f"{len(self.tensors)}{where}"
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Space):
            if value not in self.spaces:
                self.spaces.append(value)
            return {"space": self.spaces.index(value)}
        if backend := find_backend(value):
            array = backend.to_numpy(value)
            array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
            if array.dtype.kind == "c":
                self.tensors[name] = np.stack([array.real, array.imag], axis=-1)
                return {"complex": name}
            self.tensors[name] = array
            return {"array": name}
        if isinstance(value, tuple):  # safetensors limits the size of its header.
            self.tensors[name] = np.frombuffer(json.dumps(value).encode(), np.uint8)
            return {"json": name}
        if isinstance(value, list):
            return [self.node(item, where) for item in value]
        # JSON would turn any other key into a string.
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {"dict": {key: self.node(item, f"{where}.{key}") for key, item in value.items()}}
        if value is None or isinstance(value, str | int | float):
            return value
        if kind := kind_of(value):
            return {"object": [kind, self.node(state_of(value), where)]}
        what = "dict with a key that is no string" if type(value) is dict else type(value).__name__
        raise TypeError(f"cannot save {where[1:]}, which is a {what}")


def restore(node: Any, spaces: list[Space], file: Container) -> Any:
    """The value of a node. It uses its tensors up, so that a small file cannot multiply one."""
    match node:
        case list():
            return [restore(item, spaces, file) for item in node]
        case {"space": index}:
            return spaces[index]
        case {"array": name}:
            return file.tensors.pop(name)
        case {"complex": name}:
            parts = file.tensors.pop(name)
            if parts.dtype.kind != "f" or parts.shape[-1:] != (2,):
                raise ValueError(f"{name!r} does not hold the parts of complex numbers")
            return parts.view(f"c{2 * parts.itemsize}")[..., 0]
        case {"json": name}:
            return json.loads(file.tensors.pop(name).tobytes())
        case {"dict": items}:
            return {key: restore(item, spaces, file) for key, item in items.items()}
        case {"object": [kind, inside]}:
            state = restore(inside, spaces, file)
            if file.version == 1:
                format_1.check_dtypes(kind, state)
            return from_state(kind, state)
        case dict():
            raise ValueError("it has a node of no known type")
    return node
