"""Replacing a file so that it is always whole: the old one, or the new."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def check_writable(path: str | os.PathLike[str]) -> Path:
    """The file that `path` leads to, or an error if `replacing` could not write it."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is a folder or a device")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"cannot write {path}: it is read-only")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"cannot write {path}: its folder is read-only")
    return target


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A new file beside `path` to write to, which takes its place if the block succeeds."""
    target = check_writable(path)
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.tmp")
    draft.touch(exist_ok=False)
    try:
        old = (target if target.exists() else draft).stat()
        mode = stat.S_IMODE(old.st_mode)
        draft.chmod(mode | stat.S_IWUSR)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if hasattr(os, "chown"):  # Windows has no such owners.
            # Anyone may keep a group of theirs, but only root can give a file away.
            for owner in ((-1, old.st_gid), (old.st_uid, -1)):
                with suppress(OSError):
                    os.chown(draft, *owner)
        draft.chmod(mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
