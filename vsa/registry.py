"""Finding models by entry point: on first use, and once."""

import inspect
import warnings
from dataclasses import dataclass, fields
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from vsa.extras import distribution_of, entry_points
from vsa.model import Model

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "vsa.models"
MAX_DIM = 1 << 26


class PluginWarning(UserWarning):
    """A plugin is broken, or takes a name that another has."""


@dataclass(frozen=True)
class Plugin:
    """An entry point and what became of it: it has a model or a problem."""

    name: str
    distribution: str
    model: type[Model] | None = None
    problem: str | None = None


def available_models() -> list[str]:
    """The names of the installed models. A broken or duplicate plugin gives a warning.

    Returns
    -------
    list of str

    Examples
    --------
    >>> "hlb" in vsa.available_models()
    True
    """
    return [name for name in _entry_points() if _usable(name) is not None]


def load_model(name: str) -> type[Model]:
    """The class that is registered under `name`."""
    if name not in _entry_points():
        installed = available_models()
        close = get_close_matches(name.lower(), installed, n=1)
        raise ValueError(
            f"unknown model {name!r}{f' (did you mean {close[0]!r}?)' if close else ''}. "
            f"Installed: {', '.join(installed)}. "
            "Other models are plugins: pip install the package that provides one."
        )
    plugin = _plugins(name)[0]
    if plugin.model is None:
        raise ImportError(_report(plugin))
    _usable(name)
    return plugin.model


def build_model(source: str | type[Model], name: str, dim: int, options: dict[str, Any]) -> Model:
    cls = load_model(source) if isinstance(source, str) else source
    if not (isinstance(cls, type) and issubclass(cls, Model)):
        raise TypeError(f"the model is a name or a subclass of vsa.Model, not {source!r}")
    if dim > MAX_DIM:
        raise ValueError(f"dim can be at most {MAX_DIM:,}, not {dim:,}")
    check_options(cls, name, options)
    plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in options.items()}
    if dim not in (nearest := nearest_dims(cls, dim, plain)):
        listed = " and ".join(map(str, sorted(set(nearest))))
        raise ValueError(f"{name} does not take dim={dim}; the nearest that it takes: {listed}")
    return _shared(cls(dim=dim, **plain))


def nearest_dims(cls: type[Model], dim: int, options: dict[str, Any]) -> tuple[int, int]:
    """The model's `nearest_dims`, given those of the options that it asks for."""
    if options:
        wanted = inspect.signature(cls.nearest_dims).parameters
        if all(each.kind is not each.VAR_KEYWORD for each in wanted.values()):
            options = {name: value for name, value in options.items() if name in wanted}
    return cls.nearest_dims(dim, **options)


def check_options(cls: type[Any], name: str, options: dict[str, Any]) -> None:
    """Refuse an option that is not a field of the dataclass."""
    known = [field.name for field in fields(cls) if field.name != "dim"]
    if unknown := [option for option in options if option not in known]:
        listed = ", ".join(known) or "none"
        raise TypeError(f"{name} has no option {unknown[0]!r}; it has: {listed}")


@lru_cache(maxsize=128)
def _shared(model: Model) -> Model:
    """One instance for equal models, so that their spaces share what JAX has compiled."""
    _ = model.energy, model.pair_energy  # Measured now, because a trace could not do it.
    return model


def all_plugins() -> list[Plugin]:
    """Every entry point, usable or not."""
    return [plugin for name in _entry_points() for plugin in _plugins(name)]


@cache
def _entry_points() -> dict[str, list["EntryPoint"]]:
    return entry_points(GROUP)


@cache
def _plugins(name: str) -> list[Plugin]:
    first, *others = _entry_points()[name]
    taken = f"is ignored, because {distribution_of(first)} has that name"
    return [
        _load(first),
        *(Plugin(name, distribution_of(entry), problem=taken) for entry in others),
    ]


def _load(entry: "EntryPoint") -> Plugin:
    try:
        model = entry.load()
        if not (inspect.isclass(model) and issubclass(model, Model)):
            raise TypeError(f"{entry.value} is not a subclass of vsa.Model")
        if inspect.isabstract(model):
            raise TypeError(f"{entry.value} lacks {', '.join(sorted(model.__abstractmethods__))}")
        if model.obeys("linear") and model.adjoint is Model.adjoint:
            raise TypeError(f"{entry.value} lacks adjoint")
    except (Exception, SystemExit) as error:
        problem = f"failed to load: {type(error).__name__}: {error}"
        return Plugin(entry.name, distribution_of(entry), problem=problem)
    return Plugin(entry.name, distribution_of(entry), model)


@cache
def _usable(name: str) -> type[Model] | None:
    for plugin in _plugins(name):
        if plugin.problem:
            warnings.warn(_report(plugin), PluginWarning, stacklevel=2)
    return _plugins(name)[0].model


def _report(plugin: Plugin) -> str:
    return f"the model {plugin.name!r} from {plugin.distribution} {plugin.problem}"
