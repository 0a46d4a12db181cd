"""Pictures in a folder for each class, or with the class in each name."""

import os
import re
import unicodedata
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from vsa.backends import HostArray
from vsa.csps.formats import Labelled, check_size
from vsa.extras import require

_SUFFIXES = ".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"
_FORMATS = ["PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP"]
# Cameras and scanners put these many bits into pixels of 16 or 32.
_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16, 24, 32)]
# A little more than a blank PNG of one bit a pixel reaches.
_PIXELS_A_BYTE = 10_000
_LITTER = {"__macosx", "thumbs.db", "desktop.ini"}


def visible(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in _entries(folder)]


def subfolders(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in _entries(folder) if entry.is_dir()]


def named_by_class(folder: Path) -> bool:
    """Whether its pictures are named like 17_frog.png, for two classes or more."""
    names = (entry.name for entry in _entries(folder) if _is_picture(entry.name))
    classes = set(map(_class_in, names))
    return len(classes) > 1 and "" not in classes and not subfolders(folder)


@dataclass
class PictureReader:
    """Reads a set's splits alike: the first that it reads settles what is still None."""

    #: Each picture is cropped to a square and scaled to this.
    side: int | None
    #: Called after each picture, with how many of the split's have been read, and of how many.
    progress: Callable[[int, int], None] | None = None
    #: Three, or one if all pictures are grey.
    channels: int | None = None
    #: In pictures of 16 or 32 bits, the value that stands for 1.
    white: int | None = None

    def read(self, folder: Path) -> Labelled:
        """The pictures below each subfolder, labelled with its name, or else with their own."""
        require("reading folders of images", "PIL")
        if classes := subfolders(folder):
            _check_layout(classes)
            files = [(path, sub.name) for sub in classes for path in _pictures(sub)]
        else:
            files = [(path, _class_in(path.name)) for path in _pictures(folder)]
        pictures, truncated = [], dict[Path, int]()
        for path, _ in files:
            picture, is_truncated = _read_picture(path, self.side, self.channels)
            pictures.append(picture)
            truncated |= {path: picture.max()} if is_truncated else {}
            check_size(picture.nbytes * len(files), folder)
            if picture.shape[1:] != (first := pictures[0].shape)[1:]:
                raise ValueError(
                    f"{path} is {picture.shape[2]}×{picture.shape[1]} but {files[0][0]} is "
                    f"{first[2]}×{first[1]}; resize them to one size (--resize)"
                )
            if self.progress is not None:
                self.progress(len(pictures), len(files))
        if max(truncated.values(), default=255) < 64:
            raise ValueError(
                f"{next(iter(truncated))} has 16 bits a colour, of which Pillow reads the upper 8, "
                "and these pictures hardly use those; put them in an .npz, as floats"
            )
        self.channels = self.channels or max(map(len, pictures))
        scaled = self._on_one_scale(pictures)
        pixels = np.empty((len(scaled), self.channels, *first[1:]), scaled[0].dtype)
        for place, picture in enumerate(scaled):
            pixels[place] = picture
        # macOS spells accents in names differently from other systems.
        return pixels, np.array([unicodedata.normalize("NFC", name) for _, name in files])

    def _on_one_scale(self, pictures: list[HostArray]) -> list[HostArray]:
        """Bytes if nothing is lost that way, and else floats of which 1 is white."""
        if not (deep := [x for x in pictures if x.dtype != np.uint8]):
            return pictures
        peak = max(np.abs(x).max() for x in deep)
        self.white = self.white or next(w for w in _WHITES if w >= peak)
        step = self.white / 255
        if peak <= self.white and all(x.min() >= 0 and not (x % step).any() for x in deep):
            return [x if x.dtype == np.uint8 else (x / step).astype(np.uint8) for x in pictures]
        return [x / np.float32(255 if x.dtype == np.uint8 else self.white) for x in pictures]


def _check_layout(classes: list[Path]) -> None:
    first, *others = ({path.name for path in subfolders(folder)} for folder in classes)
    if len(first) > 1 and others and all(names == first for names in others):
        raise ValueError(
            f"{classes[0]} and {classes[1]} both hold the folders {', '.join(sorted(first)[:3])}, "
            "so it is unclear which are the classes; lay the pictures out as train/CLASS/… and "
            "test/CLASS/…, or as CLASS/…, or name the folder of each split"
        )


def _pictures(folder: Path) -> list[Path]:
    files = _files_below(folder)
    pictures = [path for path in files if _is_picture(path.name)]
    if not pictures:
        raise ValueError(f"{folder} should hold the pictures of a class, but has none")
    if others := [path for path in files if not _is_picture(path.name)]:
        message = f"skipped {len(others)} files that are not pictures, such as {others[0]}"
        warnings.warn(message, stacklevel=2)
    return pictures


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """What is in a folder, sorted, without what file managers leave there."""
    kept = (e for e in os.scandir(folder) if e.name[0] != "." and e.name.lower() not in _LITTER)
    return sorted(kept, key=lambda entry: entry.name)


def _files_below(folder: Path) -> list[Path]:
    files = []
    for entry in _entries(folder):
        # A link to a folder could lead in a circle, so it counts as a file, and is skipped.
        path = folder / entry.name
        files += _files_below(path) if entry.is_dir(follow_symlinks=False) else [path]
    return files


def _is_picture(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def _class_in(name: str) -> str:
    found = re.fullmatch(r"\d+_(\D+)\.\w+", name)
    return found[1] if found else ""


def _read_picture(path: Path, side: int | None, channels: int | None) -> tuple[HostArray, bool]:
    """Planes of bytes, or of floats for deeper pixels, and whether Pillow dropped lower bits."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path, formats=_FORMATS) as opened:
            area = prod(opened.size)
            if area > 1 << 24 and area > _PIXELS_A_BYTE * path.stat().st_size:
                raise ValueError("the file is far too small for {}×{} pixels".format(*opened.size))
            is_deep = bool(re.search(";16[BLN]", str(opened.tile)))
            ImageOps.exif_transpose(opened, in_place=True)  # This loads it, too.
            picture: Image.Image = opened
    except Exception as error:  # Pillow answers damage with any exception.
        raise ValueError(f"cannot read the picture {path}: {error!r}") from error
    if picture.mode == "F":
        raise ValueError(f"{path} has floats for pixels, in no known range; put them in an .npz")
    if picture.mode.startswith("I"):  # Pillow would clip these to 8 bits.
        plane = np.asarray(picture, np.float32)
        if side is not None:
            fitted = ImageOps.fit(Image.fromarray(plane), (side, side))
            plane = np.asarray(fitted).clip(plane.min(), plane.max())
        return plane[None], False
    if picture.has_transparency_data:  # As a viewer shows it.
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    if picture.mode != (mode := "L" if channels == 1 else "RGB"):
        picture = picture.convert(mode)
    if side is not None:
        picture = ImageOps.fit(picture, (side, side))
    planes = np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1)
    is_grey = channels is None and planes[0].tobytes() == planes[1].tobytes() == planes[2].tobytes()
    return planes[:1].copy() if is_grey else planes, is_deep
