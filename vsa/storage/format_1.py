"""Format 1's checksum left out the dtypes, so they are compared with those that it could hold."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from vsa.backends import HostArray

# The dtypes of the arrays that need not be floats, by patterns for "kind.key.key" and for them.
_NOT_FLOATS = {
    r"hadamard-codebook\.spectra": "int16",
    r"hadamard-codebook\.mask": "int8",
    r".*-encoder\.(keys|vectors)": "int8|float.*|complex.*",
    r"classifier\.readout\.1\.counts|classifier\.early\.1": "int.*",
    r"classifier\.early\.0": ".*",  # The user's own rows.
    r"multilabel-classifier\.columns\..*": "int.*",
    r"csps-\w+(\.\w+)?\.weights\..*": ".*",  # These are compared with the network that they fill.
}


def check_dtypes(kind: str, state: dict[str, Any]) -> None:
    for path, array in _arrays(kind, state):
        matching = (dtypes for paths, dtypes in _NOT_FLOATS.items() if re.fullmatch(paths, path))
        allowed = next(matching, "float.*")
        if path in ("codebook.vectors", "packed-codebook.vectors"):
            allowed = re.escape(state["dtype"].replace("bfloat16", "float32"))
        if not re.fullmatch(allowed, array.dtype.name):
            raise ValueError(f"{path!r} cannot have been saved as {array.dtype}")


def _arrays(path: str, value: Any) -> Iterator[tuple[str, HostArray]]:
    if isinstance(value, np.ndarray):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, np.ndarray | dict | list):
                yield from _arrays(f"{path}.{key}", item)
