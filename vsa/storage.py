"""Saving and loading: safetensors with versioned metadata, as docs/formats.md specifies.

A class can be saved if it is in `KINDS` and has `_save()`, which gives a dict, and the class method
`_load(state)`. The dict holds JSON's values, arrays (which come back as NumPy's), spaces, other
such objects, and tuples of JSON's values (for long lists, which come back as lists).
"""

import json
import os
import zlib
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from vsa.backends import Device, HostArray, find_backend, get_backend
from vsa.files import replacing
from vsa.registry import available_models, load_model
from vsa.space import Space

VERSION = 1

#: Everything that a file can ask for, besides spaces. A file names the key, never the class.
KINDS = {
    "codebook": "vsa.memory.codebook.Codebook",
    "hadamard-codebook": "vsa.memory.hadamard.HadamardCodebook",
    "packed-codebook": "vsa.memory.packed.PackedCodebook",
    "level-encoder": "vsa.encoders.levels.Level",
    "circular-encoder": "vsa.encoders.levels.Circular",
    "fractional-power-encoder": "vsa.encoders.projection.FractionalPower",
    "projection-encoder": "vsa.encoders.projection.Projection",
    "record-encoder": "vsa.encoders.record.Record",
    "ngram-encoder": "vsa.encoders.ngram.NGram",
    "classifier": "vsa.classifier.estimator.HDClassifier",
    "csps-host": "vsa.csps.halves.Host",
    "csps-client": "vsa.csps.halves.Client",
    "csps-checkpoint": "vsa.csps.training.Checkpoint",
    "multilabel-classifier": "vsa.multilabel.classifier.Classifier",
    "multilabel-checkpoint": "vsa.multilabel.checkpoint.Checkpoint",
}


class FileFormatError(ValueError):
    """A file is damaged, or is not one that this version of vsa can read."""


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write a space, a codebook or a trained object. If that fails, an older file stays whole."""
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    if not isinstance(obj, Space) and _kind_of(obj) is None:
        raise TypeError(
            f"cannot save a {type(obj).__name__}: give a space, a codebook or a trained object, "
            "and then the path"
        )
    writer = _Writer()
    root = writer.write(obj, "")
    contents = json.dumps({"spaces": [_describe(space) for space in writer.spaces], "root": root})
    checksum = _checksum(contents, writer.tensors)
    metadata = {"format": "vsa", "version": str(VERSION), "contents": contents, "crc32": checksum}
    with replacing(path) as draft:
        try:
            save_file(writer.tensors, draft, metadata)
        except SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from error


def load(
    path: str | os.PathLike[str],
    *,
    backend: str | None = None,
    device: Device | None = None,
    space: Space | None = None,
) -> Any:
    """Read what `save` wrote, whichever backend it was on. Loading runs no code from the file.

    `backend` and `device` are as for `Space`. With `space`, the result belongs to that space, and
    a file that was made for another model, dimension, option or seed is refused.
    """
    if not isinstance(space, Space | None):
        raise TypeError(f"space= takes a vsa.Space, not {space!r}")
    if space is not None and (backend not in (None, space.backend) or device is not None):
        raise ValueError("the space decides the backend and the device, so give it or them")
    contents, tensors = _read(Path(path))
    spaces = [
        _new_space(path, saved, backend, device)
        if space is None
        else _same_space(path, saved, space)
        for saved in contents["spaces"]
    ]
    for saved, restored in zip(contents["spaces"], spaces, strict=True):
        restored.stream.skip_to(saved["drawn"])
    try:
        return _restore(contents["root"], spaces, tensors)
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise FileFormatError(f"{path} is damaged: {error!r}") from error


class _Writer:
    def __init__(self) -> None:
        self.spaces: list[Space] = []
        self.tensors: dict[str, HostArray] = {}

    def write(self, value: Any, where: str) -> Any:
        """The JSON for a value. Anything but a number, a string or a list is a tagged pair."""
        name = f"{len(self.tensors)}{where}"
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Space):
            if value not in self.spaces:
                self.spaces.append(value)
            return {"space": self.spaces.index(value)}
        if backend := find_backend(value):
            array = np.asarray(backend.to_numpy(value), order="C")
            if array.dtype.kind == "c":
                self.tensors[name] = np.stack([array.real, array.imag], axis=-1)
                return {"complex": name}
            self.tensors[name] = array
            return {"array": name}
        if isinstance(value, tuple):  # safetensors limits the size of its header.
            self.tensors[name] = np.frombuffer(json.dumps(value).encode(), np.uint8)
            return {"json": name}
        if isinstance(value, list):
            return [self.write(item, where) for item in value]
        if isinstance(value, dict):
            return {
                "dict": {key: self.write(item, f"{where}.{key}") for key, item in value.items()}
            }
        if kind := _kind_of(value):
            return {"object": [kind, self.write(value._save(), where)]}
        if value is None or isinstance(value, str | int | float):
            return value
        raise TypeError(f"cannot save {where[1:]}, which is a {type(value).__name__}")


def _restore(node: Any, spaces: list[Space], tensors: dict[str, HostArray]) -> Any:
    match node:
        case list():
            return [_restore(item, spaces, tensors) for item in node]
        case {"space": index}:
            return spaces[index]
        case {"array": name}:
            return tensors[name]
        case {"complex": name}:
            return tensors[name].view(f"c{2 * tensors[name].itemsize}")[..., 0]
        case {"json": name}:
            return json.loads(tensors[name].tobytes())
        case {"dict": items}:
            return {key: _restore(item, spaces, tensors) for key, item in items.items()}
        case {"object": [kind, state]}:
            if kind not in KINDS:
                raise FileFormatError(f"the file holds a {kind!r}, which needs a newer vsa")
            module, _, name = KINDS[kind].rpartition(".")
            return getattr(import_module(module), name)._load(_restore(state, spaces, tensors))
    return node


def _kind_of(value: object) -> str | None:
    name = f"{type(value).__module__}.{type(value).__qualname__}"
    return next((kind for kind, known in KINDS.items() if known == name), None)


def _checksum(contents: str, tensors: dict[str, HostArray]) -> str:
    crc = zlib.crc32(contents.encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].reshape(-1).view(np.uint8).data, crc)
    return f"{crc:08x}"


def _read(path: Path) -> tuple[dict[str, Any], dict[str, HostArray]]:
    from safetensors import SafetensorError, safe_open

    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    try:
        with safe_open(path, framework="numpy") as opened:
            metadata = opened.metadata() or {}
            _check_version(path, metadata)
            tensors = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        problem = (
            "is truncated or damaged" if is_safetensors else "is not a vsa file, or is truncated"
        )
        raise FileFormatError(f"{path} {problem} ({error})") from error
    contents = metadata.get("contents", "")
    if metadata.get("crc32") != _checksum(contents, tensors):
        raise FileFormatError(f"{path} is damaged: its checksum does not match")
    with suppress(ValueError, RecursionError):
        match parsed := json.loads(contents):
            case {"spaces": [*spaces], "root": {"space": _} | {"object": _}}:
                if all(map(_is_space, spaces)):
                    return parsed, tensors
    raise FileFormatError(f"{path} is damaged: its contents are not as the format specifies")


def _is_space(saved: Any) -> bool:
    match saved:
        case {"model": str(), "dtype": str(), "options": dict(), "dim": int(), "seed": int()}:
            return isinstance(saved.get("drawn"), int) and 0 <= saved["drawn"] < 2**62
    return False


def _check_version(path: Path, metadata: dict[str, str]) -> None:
    version = metadata.get("version", "")
    if metadata.get("format") != "vsa" or not version.isdecimal():
        raise FileFormatError(f"{path} is a safetensors file, but not a vsa file")
    if int(version) > VERSION:
        raise FileFormatError(
            f"{path} has format version {version}, which is newer than this vsa's {VERSION}; "
            "upgrade vsa to read it"
        )


def _describe(space: Space) -> dict[str, Any]:
    if not isinstance(space.source, str):
        raise TypeError(f"cannot save a space of {space.name}, which is not an installed plugin")
    settings = {"model": space.name, "dim": space.dim, "seed": space.seed, "options": space.options}
    return {**settings, "dtype": space.operands.dtype, "drawn": space.stream.position}


def _new_space(path: object, saved: dict[str, Any], backend: str | None, device: Device) -> Space:
    try:
        load_model(saved["model"])
    except ValueError:
        raise ImportError(
            f"{path} needs the model {saved['model']!r}, whose plugin is not installed. "
            f"Installed: {', '.join(available_models())}."
        ) from None
    dtype = get_backend(backend).nearest_dtype(saved["dtype"])
    settings = {"backend": backend, "device": device, "dtype": dtype, "seed": saved["seed"]}
    try:
        return Space(saved["model"], saved["dim"], **settings, **saved["options"])
    except TypeError as error:
        raise FileFormatError(f"{path} is damaged, or needs a newer plugin: {error}") from error


def _same_space(path: object, saved: dict[str, Any], space: Space) -> Space:
    theirs = {key: saved[key] for key in ("model", "dim", "seed")} | saved["options"]
    ours = {"model": space.name, "dim": space.dim, "seed": space.seed} | space.options
    if theirs != ours:
        made_for, given = (", ".join(f"{k}={v!r}" for k, v in s.items()) for s in (theirs, ours))
        raise ValueError(f"{path} was made for a space with {made_for}, but this one has {given}")
    return space
