"""Every difference between the array libraries, and how to find the one in use."""

import os
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from vsa.backends.base import (
    Array,
    ArrayT,
    Backend,
    Device,
    DType,
    HostArray,
    Namespace,
    Vectors,
    untraceable,
)
from vsa.backends.numpy import NumPyBackend
from vsa.extras import entry_points, install_command

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

__all__ = [
    "HOST",
    "Array",
    "ArrayT",
    "Backend",
    "DType",
    "Device",
    "HostArray",
    "Vectors",
    "as_host_array",
    "available_backends",
    "backend_of",
    "find_backend",
    "get_backend",
    "installed_backends",
    "namespace",
    "to_numpy",
]

#: The backend of the arrays that kernels, files and random numbers work on.
HOST: Backend = NumPyBackend("numpy")
#: A lookup by type is 30 times cheaper than `array_namespace`, and `torch.compile` can trace it.
BY_TYPE: dict[type, Backend] = {np.ndarray: HOST}

_loaded = {HOST.name: HOST}


def available_backends() -> list[str]:
    """The names of the backends that can do everything on this machine.

    It imports their libraries to ask. CuPy counts only with a GPU.

    Returns
    -------
    list of str

    Examples
    --------
    >>> vsa.available_backends()[0]
    'numpy'
    """
    backends = map(get_backend, installed_backends())
    return [backend.name for backend in backends if backend.general and backend.devices()]


def installed_backends() -> list[str]:
    """The names of the registered backends whose libraries are installed."""
    return [HOST.name, *(name for name in _registered() if find_spec(_module(name)))]


def get_backend(name: str | None = None) -> Backend:
    """The named backend, else the one in `VSA_BACKEND`, else NumPy."""
    origin = "" if name is not None else " (from VSA_BACKEND)"
    if name is None:
        name = os.environ.get("VSA_BACKEND") or HOST.name
    return _loaded[_load(name, origin)]


def find_backend(x: object) -> Backend | None:
    """The backend that owns `x`, or `None` if `x` is not an array."""
    backend = BY_TYPE.get(type(x))
    if backend is not None:
        return backend
    if type(x) in (str, int, float, list, tuple, range, dict):  # The usual ones need no search.
        return None
    if isinstance(x, np.generic):  # NumPy gives scalars where others give 0-d arrays.
        return HOST
    name = _owner(type(x))
    return None if name is None else _loaded[name]


def backend_of(x: Array) -> Backend:
    """The backend that owns the array `x`."""
    backend = BY_TYPE.get(type(x)) or find_backend(x)
    if backend is None:
        raise TypeError(f"expected a NumPy, Torch, JAX or CuPy array, not {type(x).__name__}")
    return backend


def namespace(x: Array) -> Namespace:
    """The Array API namespace of an array: what a model writes its mathematics with.

    Parameters
    ----------
    x : array of any backend

    Returns
    -------
    module

    Examples
    --------
    >>> x = np.arange(3)
    >>> vsa.namespace(x).flip(x).tolist()
    [2, 1, 0]
    """
    return backend_of(x).xp


def to_numpy(x: Array) -> HostArray:
    """Any backend's array as a NumPy array.

    Parameters
    ----------
    x : array of any backend and shape

    Returns
    -------
    numpy.ndarray
        It may share its memory with `x`. bfloat16, which NumPy lacks, becomes float32.

    Examples
    --------
    >>> vsa.to_numpy(vsa.Space("hlb", 8, backend="torch")["cat"]).dtype
    dtype('float32')
    """
    return backend_of(x).to_numpy(x)


def as_host_array(values: object) -> HostArray:
    """`to_numpy` for any backend's array, and `numpy.asarray` for anything else."""
    return to_numpy(values) if find_backend(values) else np.asarray(values)


def _module(name: str) -> str:
    return name.replace("-", "_")


@cache
def _registered() -> dict[str, "EntryPoint"]:
    found = entry_points("vsa.backends")
    return {name: found[name][0] for name in reversed(found) if name != HOST.name}


@untraceable
def _load(name: str, origin: str = "") -> str:
    if name in _loaded:
        return name
    if name not in installed_backends():
        installed = f"Installed: {', '.join(installed_backends())}."
        if name not in _registered():
            missing = [other for other in _registered() if other not in installed_backends()]
            more = f" To add one: {', '.join(map(install_command, missing))}" if missing else ""
            raise ValueError(f"unknown backend {name!r}{origin}. {installed}{more}")
        raise ImportError(
            f"the {name} backend{origin} is not installed. {installed} "
            f"Add it with: {install_command(name)}"
        )
    backend = _loaded.setdefault(name, _registered()[name].load()(name))
    BY_TYPE.update(dict.fromkeys(backend.array_types, backend))
    return name


@untraceable
def _owner(kind: type) -> str | None:
    """The backend of a type of array. Only one that is named for the type's package is loaded."""
    if issubclass(kind, (np.matrix, np.ma.MaskedArray)):  # Their arithmetic is not an array's.
        raise TypeError(f"a {kind.__name__} is not a plain array; convert it, and fill any gaps")
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__} - {"builtins"}
    for name in [HOST.name, *_registered()] if packages else []:
        if any(package.startswith(_module(name)) for package in packages):
            backend = _loaded[_load(name)]
            if issubclass(kind, backend.array_types):
                BY_TYPE[kind] = backend
                return name
    return None
