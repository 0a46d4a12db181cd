"""`save` and `load`."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, overload

from vsa.backends import Device, get_backend
from vsa.backends.base import COMPLEX, INTEGER, REAL
from vsa.registry import available_models, load_model
from vsa.space import Space
from vsa.storage.container import Container, FileFormatError, read, write
from vsa.storage.kinds import GROUP, kind_of
from vsa.storage.nodes import Writer, restore

__all__ = ["FileFormatError", "load", "save"]


def save(obj: object, path: str | os.PathLike[str]) -> None:
    """Write an object to a file. If that fails, an older file of the same name stays whole.

    Parameters
    ----------
    obj : object
        A space, a codebook, an encoder, a trained model, or an object whose class is registered
        under the entry-point group `vsa.kinds`.
    path : path

    Examples
    --------
    >>> vsa.save(vsa.Codebook(vsa.Space("hlb", 256), ["cat", "dog"]), "pets.safetensors")
    """
    if not isinstance(obj, Space) and kind_of(obj) is None:
        raise TypeError(
            f"cannot save a {type(obj).__name__}: give a space, a codebook or a trained object, "
            f"and then the path. A class of your own needs an entry point in the group {GROUP}"
        )
    writer = Writer()
    root = writer.node(obj)
    contents = json.dumps({"spaces": [_describe(space) for space in writer.spaces], "root": root})
    write(Container(contents, writer.tensors), path)


@overload
def load[Saved](
    path: str | os.PathLike[str],
    expected: type[Saved],
    *,
    backend: str | None = None,
    device: Device | None = None,
    space: Space | None = None,
) -> Saved: ...
@overload
def load(
    path: str | os.PathLike[str],
    *,
    backend: str | None = None,
    device: Device | None = None,
    space: Space | None = None,
) -> Any: ...
def load(
    path: str | os.PathLike[str],
    expected: type[Any] = object,
    *,
    backend: str | None = None,
    device: Device | None = None,
    space: Space | None = None,
) -> Any:
    """Read what `save` wrote, whichever backend it was on. Loading runs no code from the file.

    Parameters
    ----------
    path : path
    expected : class, optional
        A file that holds anything else is refused, and type checkers know the result's type.
    backend, device : optional
        Where the object's arrays go, as for `Space`.
    space : Space, optional
        The result belongs to this space, and a file that was made for another model, dimension,
        option or seed is refused.

    Returns
    -------
    object

    Raises
    ------
    FileFormatError
        If the file is damaged, foreign, or of a newer format.
    ImportError
        If the file needs a package that is not installed.

    Examples
    --------
    >>> vsa.save(vsa.Codebook(vsa.Space("hlb", 256), ["cat", "dog"]), "pets.safetensors")
    >>> vsa.load("pets.safetensors", vsa.Codebook).labels
    ['cat', 'dog']
    """
    if not isinstance(expected, type):
        raise TypeError(f"expected is a class, such as vsa.Codebook, not {expected!r}")
    if not isinstance(space, Space | None):
        raise TypeError(f"space= takes a vsa.Space, not {space!r}")
    if space is not None and (backend not in (None, space.backend) or device is not None):
        raise ValueError("the space decides the backend and the device, so give it or them")
    file = read(Path(path))
    described, root = _parse(path, file.contents)
    spaces = [
        _new_space(path, saved, backend, device)
        if space is None
        else _same_space(path, saved, space)
        for saved in described
    ]
    for saved, restored in zip(described, spaces, strict=True):
        restored.stream.skip_to(saved["drawn"])
    try:
        obj = restore(root, spaces, file)
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # A class may answer a state that it never gave with any error.
        raise FileFormatError(f"{path} is damaged, or cannot be loaded here: {error!r}") from error
    if not isinstance(obj, expected):
        raise ValueError(f"{path} holds a {type(obj).__name__}, not a {expected.__name__}")
    return obj


def _parse(path: object, contents: str) -> tuple[list[dict[str, Any]], Any]:
    with suppress(ValueError, RecursionError):
        match json.loads(contents):
            case {"spaces": [*spaces], "root": {"space": _} | {"object": _} as root}:
                if all(map(_is_space, spaces)):
                    return spaces, root
    raise FileFormatError(f"{path} is damaged: its contents are not as the format specifies")


def _is_space(saved: Any) -> bool:
    match saved:
        case {"model": str(), "dtype": str(), "options": dict(), "dim": int(), "seed": int()}:
            drawn = saved.get("drawn")
            is_known = saved["dtype"] in (*REAL, *COMPLEX, *INTEGER)
            return is_known and isinstance(drawn, int) and 0 <= drawn < 2**62
    return False


def _describe(space: Space) -> dict[str, Any]:
    if not isinstance(space.source, str):
        raise TypeError(
            f"cannot save a space that was made from the class {space.name}; "
            "give Space the name of an installed plugin"
        )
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
    library = get_backend(backend)
    dtype = library.nearest_dtype(saved["dtype"])
    library.device(device), library.dtype(dtype)  # What is lacking here is no damage to the file.
    settings = {"backend": backend, "device": device, "dtype": dtype, "seed": saved["seed"]}
    try:
        return Space(saved["model"], saved["dim"], **settings, **saved["options"])
    except (TypeError, ValueError, OverflowError) as error:
        raise FileFormatError(f"{path} is damaged, or needs a newer plugin: {error}") from error


def _same_space(path: object, saved: dict[str, Any], space: Space) -> Space:
    theirs = {key: saved[key] for key in ("model", "dim", "seed")} | saved["options"]
    ours = {"model": space.name, "dim": space.dim, "seed": space.seed} | space.options
    if theirs != ours:
        made_for, given = (", ".join(f"{k}={v!r}" for k, v in s.items()) for s in (theirs, ours))
        raise ValueError(f"{path} was made for a space with {made_for}, but this one has {given}")
    return space
