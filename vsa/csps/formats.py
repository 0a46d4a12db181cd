"""The file formats of image sets, each read into (pixels, labels)."""

import gzip
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path

import numpy as np

from vsa.backends import HostArray

#: The most that one set may hold, uncompressed.
MAX_BYTES = 16 << 30

Labelled = tuple[HostArray, HostArray]

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_MAT_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 12: "i8", 13: "u8"}
_MAT_TYPES |= {7: "f4", 9: "f8"}
_MAT_MATRIX, _MAT_COMPRESSED, _MAT_COMPLEX, _MAT_NUMERIC_CLASSES = 14, 15, 0x800, range(6, 16)
_CIFAR_PIXELS = 3 * 32 * 32
_NPZ_KEYS = ("x", "images", "data"), ("y", "labels", "targets")


def read_idx(path: Path) -> Labelled:
    """MNIST's format: a file of images, beside one whose name has "labels" for "images"."""
    pixels = _idx_array(path)
    if pixels.ndim < 3:
        raise ValueError(f"{path} holds labels or vectors; give the file of images")
    wanted = plain_name(path).replace("images", "labels").replace("idx3", "idx1")
    beside = [p for p in sorted(path.parent.iterdir()) if plain_name(p) == wanted and p.is_file()]
    if not beside or path in beside:
        raise FileNotFoundError(f"{path} has no file of labels beside it, named like {wanted}")
    return channels_first(pixels, path), _idx_array(beside[0])


def read_cifar(path: Path) -> Labelled:
    """CIFAR's binary records: a label, or CIFAR-100's coarse and fine ones, and 3,072 pixels."""
    data = _contents(path)
    readings = []
    for limits in ((10,), (20, 100)):
        size = len(limits) + _CIFAR_PIXELS
        if len(data) and len(data) % size == 0:
            records = data.reshape(-1, size)
            if (records[:, : len(limits)] < limits).all():
                readings.append(records[:, len(limits) - 1 :])
    if not readings:
        raise ValueError(
            f"{path} is truncated or damaged: its {len(data):,} bytes are not CIFAR-10's records "
            "(3,073 bytes, labels under 10) or CIFAR-100's (3,074 bytes, labels under 100)"
        )
    return readings[0][:, 1:].reshape(-1, 3, 32, 32), readings[0][:, 0]


def read_mat(path: Path) -> Labelled:
    """SVHN's cropped digits: X of shape (height, width, channels, n), and y."""
    data = _contents(path)
    with _reading(path):
        arrays = dict(_matlab_arrays(data.data))
    shapes = {name: array.shape for name, array in arrays.items()}
    if "X" not in shapes or "y" not in shapes or len(shapes["X"]) not in (3, 4):
        raise ValueError(
            f"{path} is damaged, or is not like SVHN's cropped digits: it needs X of shape "
            f"(height, width, channels, n) and y, but holds {shapes}"
        )
    pixels, labels = arrays["X"], arrays["y"].ravel()
    if pixels.ndim == 3:  # MATLAB drops a last axis of length 1.
        pixels = pixels[..., None] if len(labels) == 1 else pixels[:, :, None]
    # SVHN calls the digit 0 "10". Any other set means what it says.
    if pixels.shape[:3] == (32, 32, 3) and np.isin(labels, range(1, 11)).all():
        labels = labels % 10
    return pixels.transpose(3, 2, 0, 1), labels


def read_npz(path: Path, split: str) -> Labelled | None:
    """Arrays named like X_train and y_train. Plain X and y are the training split."""
    with path.open("rb") as file:
        with _reading(path):
            archive = np.lib.npyio.NpzFile(file)
            members = zipfile.ZipFile(file).infolist()
        check_size(sum(member.file_size for member in members), path)
        keys = {key.lower(): key for key in archive.files}
        for form in (f"{{}}_{split}", f"{split}_{{}}", *(["{}"] if split == "train" else [])):
            x, y = ([keys[k] for k in map(form.format, names) if k in keys] for names in _NPZ_KEYS)
            if x and y:
                with _reading(path):
                    pixels, labels = np.asarray(archive[x[0]]), np.asarray(archive[y[0]])
                return channels_first(pixels, path), labels
            if x or y:
                raise ValueError(f"{path} has {(x or y)[0]}, but no {'labels' if x else 'images'}")
    return None


def channels_first(pixels: HostArray, path: Path) -> HostArray:
    """(n, channels, height, width), also from arrays with the channels last or with none."""
    if pixels.ndim == 3:
        return pixels[:, None]
    if pixels.ndim != 4:
        raise ValueError(f"{path} has shape {pixels.shape}, not (n, channels, height, width)")
    return pixels.transpose(0, 3, 1, 2) if pixels.shape[3] <= 4 < pixels.shape[1] else pixels


def plain_name(path: Path) -> str:
    """A name without the differences between copies: case, .gz, and "." for "-"."""
    return re.sub(r"\.(?=idx)", "-", path.name.lower().removesuffix(".gz"))


def check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"{path} holds {size:,} bytes or more; the limit is {MAX_BYTES:,}")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """A block in which a library parses an open file. They answer damage with any exception."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{path} is damaged, or not what its name says: {error}") from error


def _contents(path: Path) -> HostArray:
    check_size(path.stat().st_size, path)
    data = bytearray()
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        while len(data) <= MAX_BYTES:
            with _reading(path):
                block = file.read(1 << 24)
            if not block:
                break
            data += block
    check_size(len(data), path)
    return np.frombuffer(data, np.uint8)


def _matlab_arrays(file: memoryview) -> Iterator[tuple[str, HostArray]]:
    """The real arrays of a MAT-file of level 5. Damage can crash the process in SciPy's reader."""
    if not (order := {b"\0\1IM": "<", b"\1\0MI": ">"}.get(bytes(file[124:128]))):
        raise ValueError("it is no MAT-file of versions 5 to 7; save it with -v7")

    def elements(data: memoryview) -> Iterator[tuple[int, memoryview]]:
        while len(data):
            kind, size = struct.unpack_from(f"{order}II", data)
            # Up to four bytes may lie in the tag itself. All but compressed ones are padded to 8.
            kind, size, start = (kind & 0xFFFF, kind >> 16, 4) if kind >> 16 else (kind, size, 8)
            if (end := start + size) > len(data):
                raise ValueError("it ends too soon")
            yield kind, data[start:end]
            data = data[end if kind == _MAT_COMPRESSED else end + -end % 8 :]

    for kind, body in elements(file[128:]):
        if kind == _MAT_COMPRESSED:
            unpacker = zlib.decompressobj()
            kind, body = next(elements(memoryview(unpacker.decompress(body, MAX_BYTES))))
            if not unpacker.eof:
                raise ValueError("it ends too soon")
        parts = elements(body)
        flags = struct.unpack_from(f"{order}I", next(parts)[1])[0] if kind == _MAT_MATRIX else 0
        if flags & 0xFF in _MAT_NUMERIC_CLASSES and not flags & _MAT_COMPLEX:
            (_, shape), (_, name), (kind, values) = parts
            array = np.frombuffer(values, order + _MAT_TYPES[kind])
            yield str(name, "latin-1"), array.reshape(np.frombuffer(shape, f"{order}u4"), order="F")


def _idx_array(path: Path) -> HostArray:
    data = _contents(path)
    start = 4 + 4 * int(data[3]) if len(data) >= 4 else 4
    if len(data) < start or data[:2].any() or data[2] not in _IDX_TYPES or not data[3]:
        raise ValueError(f"{path} does not start as an IDX file does; if gzipped, name it .gz")
    shape, dtype = data[4:start].view(">u4").tolist(), np.dtype(_IDX_TYPES[int(data[2])])
    if (expected := prod(shape) * dtype.itemsize) != len(data) - start:
        raise ValueError(
            f"{path} is truncated or damaged: its header promises shape {tuple(shape)}, "
            f"{expected:,} bytes, but {len(data) - start:,} follow"
        )
    return data[start:].view(dtype).reshape(shape)
