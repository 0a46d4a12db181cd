"""Optional dependencies, and the plugins that other packages register."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_PACKAGES = {"PIL": "pillow", "sklearn": "scikit-learn", "cupy": '"cupy-cuda12x[ctk]"'}


def install_command(*modules: str) -> str:
    return f"pip install {' '.join(_PACKAGES.get(module, module) for module in modules)}"


def require(purpose: str, *modules: str) -> None:
    """Raise an error that gives the install command, unless all the modules can be imported."""
    if missing := [_PACKAGES.get(module, module) for module in modules if not find_spec(module)]:
        command = install_command(*missing)
        raise ImportError(f"{purpose} needs {' and '.join(missing)}. Run: {command}")


def on_first_use(package: str, names: dict[str, tuple[str, ...]]) -> Callable[[str], Any]:
    """A package's `__getattr__`. Each name has its module, then the modules that it requires."""

    def load(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module, *required = names[name]
        require(f"{package}.{name}", *required)
        return getattr(import_module(f"{package}.{module}"), name)

    return load


def entry_points(group: str) -> dict[str, list["EntryPoint"]]:
    """A group's entry points by name. Ours go first, so that none can take a built-in name."""
    from importlib import metadata

    def precedence(entry: "EntryPoint") -> tuple[bool, str]:
        return distribution_of(entry) != "vsa", distribution_of(entry)

    found: dict[str, list[EntryPoint]] = {}
    for entry in sorted(metadata.entry_points(group=group), key=precedence):
        found.setdefault(entry.name, []).append(entry)
    return dict(sorted(found.items()))


def distribution_of(entry: "EntryPoint") -> str:
    return entry.dist.name if entry.dist else entry.module
