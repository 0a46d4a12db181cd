"""The file itself: safetensors with a version and a checksum, as docs/formats.md specifies."""

import os
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vsa.backends import HostArray
from vsa.files import replacing

VERSION = 2


class FileFormatError(ValueError):
    """A file is damaged, or is not one that this version of vsa can read.

    Examples
    --------
    >>> with open("cut.safetensors", "wb") as file:
    ...     file.truncate(4)
    4
    >>> try:
    ...     vsa.load("cut.safetensors")
    ... except vsa.FileFormatError:
    ...     print("damaged")
    damaged
    """


class Container(NamedTuple):
    contents: str
    tensors: dict[str, HostArray]
    version: int = VERSION

    def checksum(self) -> str:
        crc = zlib.crc32(self.contents.encode())
        for name, tensor in sorted(self.tensors.items()):
            if self.version > 1:
                shape = "x".join(map(str, tensor.shape))
                crc = zlib.crc32(f"\n{name} {tensor.dtype.name} {shape}\n".encode(), crc)
            crc = zlib.crc32(tensor.reshape(-1).view(np.uint8).data, crc)
        return f"{crc:08x}"


def write(container: Container, path: str | os.PathLike[str]) -> None:
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    metadata = {
        "format": "vsa",
        "version": str(container.version),
        "contents": container.contents,
        "crc32": container.checksum(),
    }
    with replacing(path) as draft:
        try:
            save_file(container.tensors, draft, metadata)
        except SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from error


def read(path: Path) -> Container:
    from safetensors import SafetensorError, safe_open

    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    try:
        with safe_open(path, framework="numpy") as opened:
            metadata = opened.metadata() or {}
            version = _version(path, metadata)
            tensors = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
    except FileFormatError:
        raise
    except (SafetensorError, TypeError, AttributeError, ValueError) as error:
        problem = (
            "is truncated or damaged" if is_safetensors else "is not a vsa file, or is truncated"
        )
        raise FileFormatError(f"{path} {problem} ({str(error)!r})") from error
    container = Container(metadata.get("contents", ""), tensors, version)
    if metadata.get("crc32") != container.checksum():
        raise FileFormatError(f"{path} is damaged: its checksum does not match")
    return container


def _version(path: Path, metadata: dict[str, str]) -> int:
    version = metadata.get("version", "")
    if metadata.get("format") != "vsa" or not version.isdecimal() or not int(version):
        raise FileFormatError(f"{path} is a safetensors file, but not a vsa file")
    if int(version) > VERSION:
        raise FileFormatError(
            f"{path} has format version {version}, which is newer than this vsa's {VERSION}; "
            "upgrade vsa to read it"
        )
    return int(version)
