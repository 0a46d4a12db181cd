"""Finding the training and the test images in a file or a folder, as data sets are published."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from vsa.csps import formats
from vsa.csps.folders import PictureReader, named_by_class, subfolders, visible
from vsa.csps.formats import Labelled, plain_name
from vsa.csps.images import Images
from vsa.operands import whole_number

MAX_SIDE = 4096

_SPLIT_NAMES = {"train": "train|training|data_batch", "test": "test|testing|t10k"}
# The first of a split's names that any folder has is taken.
_FOLDER_NAMES = {"train": ["train(ing)?"], "test": ["test(ing)?", "val(id|idation)?"]}
_PLAIN_TRAIN = "train", "training"
_KNOWN = (
    "MNIST's IDX files, CIFAR's .bin files, SVHN's .mat files, an .npz file, "
    "or a folder of pictures for each class"
)


def read_dataset(
    path: str | os.PathLike[str],
    test: str | os.PathLike[str] | None = None,
    *,
    resize: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> tuple[Images, Images]:
    """The training images and the test images of a file or a folder.

    Parameters
    ----------
    path : path
        MNIST's IDX files, CIFAR's binary files, SVHN's .mat files, .npz arrays, or pictures in a
        folder for each class or named like 17_frog.png.
    test : path, optional
        By default the test split at `path`, or else a tenth that is held out, the same every time.
    resize : int, optional
        Crops and scales pictures to squares of this side.
    progress : callable, optional
        Called after each picture, with how many of its split have been read, and of how many.

    Returns
    -------
    train, test : Images

    Examples
    --------
    >>> np.savez("set.npz", X=np.zeros((20, 8, 8)), y=np.arange(20) % 2)
    >>> [len(images) for images in vsa.csps.read_dataset("set.npz")]
    [18, 2]
    """
    if resize is not None and whole_number(resize, "resize", 1) > MAX_SIDE:
        raise ValueError(f"resize can be at most {MAX_SIDE}, not {resize}")
    path, test_path = Path(path), Path(path if test is None else test)
    for given in (path, test_path):
        if not given.exists():
            raise FileNotFoundError(f"there is no file or folder {given}")
    reader = PictureReader(resize, progress)
    training = _read(path, "train", reader, None)
    if training is None:
        raise ValueError(f"found no training images in {path}. {_expected(path)}")
    testing = _read(test_path, "test", reader, training)
    if testing is None and test is not None:  # Its name need not say that it is for testing.
        testing = _read(test_path, "train", reader, training)
        if testing is None:
            raise ValueError(f"found no test images in {test}. {_expected(test_path)}")
    return training.split() if testing is None else (training, testing)


def _read(path: Path, split: str, reader: PictureReader, like: Images | None) -> Images | None:
    sources = _sources(path, split)
    parts = [part for source in sources if (part := _read_source(source, split, reader))]
    if not parts and split == "test" and sources and sources != _sources(path, "train"):
        # Such as test.npz beside train.npz, each with a plain X and y.
        return _read(sources[0], "train", reader, like)
    if not parts:
        return None
    pixels, labels = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    try:
        images = Images(pixels, labels)
        if like is None:
            reader.channels = images.shape[0]
            return images
        if reader.white is None:
            _check_same_scale(images, like)
        return images.matching(like.shape, like.classes)
    except ValueError as error:
        raise ValueError(f"{sources[0]}: {error}") from error


def _check_same_scale(*splits: Images) -> None:
    floats = [split.pixels for split in splits if split.pixels.dtype.kind == "f"]
    if len(floats) == 1 and floats[0].max() > 1:
        raise ValueError(
            "one split has integer pixels, which stand for 0 to 1, and the other floats of up to "
            f"{floats[0].max():g}; store both alike"
        )


def _sources(path: Path, split: str) -> list[Path]:
    """The files of a split, or its one folder of classes."""
    if not path.is_dir():
        return [path] if split == "train" or _format(path) == "npz" else []
    if named_by_class(path):
        return [path] if split == "train" else []
    if files := [file for file in visible(path) if _format(file) and file.is_file()]:
        return _files_of_split(files, split)
    folders = subfolders(path)
    if (
        len(folders) == 1
        and not folders[0].is_symlink()
        and (deeper := _sources(folders[0], split))
    ):
        return deeper  # What unpacking an archive leaves.
    train, test = (_folders_of_split(folders, name) for name in ("train", "test"))
    # One folder named "train" among others is a class, of railway trains.
    holds_classes = any(subfolders(f) for f in train if test or f.name.lower() in _PLAIN_TRAIN)
    holds_classes = holds_classes or any(named_by_class(f) for f in test if train)
    if not holds_classes and len(train + test) < len(folders):
        return [path] if split == "train" else []
    found = train if split == "train" else test
    if len(found) > 1:
        raise ValueError(f"both {found[0]} and {found[1]} look like the {split} split; name one")
    return [_unwrapped(folder) for folder in found]


def _folders_of_split(folders: list[Path], split: str) -> list[Path]:
    """Those named as in train, training_set or seg_train. The plainest name wins."""
    for form in ("{}", "(.*[^a-z])?{}(set|data|images)?([^a-z].*)?"):
        for pattern in map(form.format, _FOLDER_NAMES[split]):
            if found := [f for f in folders if re.fullmatch(pattern, f.name.lower())]:
                return found
    return []


def _unwrapped(folder: Path) -> Path:
    """An archive often unpacks to a folder inside another of its name."""
    inner = folder / folder.name
    return inner if subfolders(folder) == [inner] and subfolders(inner) else folder


def _files_of_split(files: list[Path], split: str) -> list[Path]:
    # A file may lie beside its own compressed copy.
    unique = {plain_name(f): f for f in reversed(files) if "labels" not in plain_name(f)}
    pattern = f"(?<![a-z])({_SPLIT_NAMES[split]})(?![a-z])"
    found = [unique[name] for name in sorted(unique) if re.search(pattern, name)]
    if not found and len(unique) == 1:
        return _sources(unique.popitem()[1], split)
    if len(found) > 1 and not all(
        re.fullmatch(r"data_batch_\d+\.bin", plain_name(f)) for f in found
    ):
        raise ValueError(f"both {found[0]} and {found[1]} look like the {split} split; name one")
    return found


def _format(path: Path) -> str | None:
    name = plain_name(path)
    if name.endswith((".bin", ".mat", ".npz")):
        return name[-3:]
    return "idx" if re.search(r"(ubyte|idx\d?)$", name) else None


def _read_source(path: Path, split: str, reader: PictureReader) -> Labelled | None:
    if path.is_dir():
        return reader.read(path) if subfolders(path) or named_by_class(path) else None
    if reader.side is not None:
        raise ValueError(f"only folders of pictures can be resized, and {path} is a file")
    match _format(path):
        case "npz":
            return formats.read_npz(path, split)
        case "bin":
            return formats.read_cifar(path)
        case "mat":
            return formats.read_mat(path)
        case "idx":
            return formats.read_idx(path)
    return None


def _expected(path: Path) -> str:
    names = [file.name for file in visible(path)] if path.is_dir() else [path.name]
    if {"data_batch_1", "test_batch", "meta"} & set(names):
        return "CIFAR's Python version is a pickle, which can run code; use its binary version."
    if any(name.endswith((".tar", ".tar.gz", ".tgz", ".zip")) for name in names):
        return "Unpack the archive first."
    if _format(path) == "npz":
        return "Name its arrays X and y, or X_train, y_train, X_test and y_test."
    return f"It should be {_KNOWN}."
