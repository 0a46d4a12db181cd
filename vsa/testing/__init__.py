"""The conformance suite for models."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from vsa.backends import available_backends, get_backend, installed_backends
from vsa.model import Model
from vsa.registry import load_model
from vsa.space import Space
from vsa.testing.laws import BY_LAW, UNIVERSAL
from vsa.testing.portability import PORTABILITY

__all__ = ["Check", "Outcome", "check_model", "model_checks"]

_DIM = 1024
# The bare standard shows up code that leans on one library.
_REFERENCE = "array-api-strict"
_CHECKS = UNIVERSAL | BY_LAW | PORTABILITY


@dataclass(frozen=True)
class Outcome:
    name: str
    backend: str
    problem: str | None


@dataclass(frozen=True)
class Check:
    """One named check of a model on one backend. Calling it raises if it fails."""

    name: str
    backend: str
    model: str | type[Model]
    dim: int
    options: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.name} on {self.backend}"

    def __call__(self) -> None:
        _CHECKS[self.name](
            Space(self.model, self.dim, backend=self.backend, seed=0, **self.options)
        )

    def run(self) -> Outcome:
        try:
            self()
        except Exception as error:
            kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
            return Outcome(self.name, self.backend, kind + str(error).strip().partition("\n")[0])
        return Outcome(self.name, self.backend, None)


def model_checks(
    model: str | type[Model], *, backends: Sequence[str] | None = None, **options: Any
) -> list[Check]:
    """The checks that apply to a model, one by one, as pytest can take them for parameters."""
    cls = load_model(model) if isinstance(model, str) else model
    if unknown := set(cls.laws) - set(BY_LAW):
        raise ValueError(f"there is no law {unknown.pop()!r}; the laws: {', '.join(BY_LAW)}")
    everywhere = available_backends() + [
        name for name in installed_backends() if name == _REFERENCE
    ]
    names = [name for name in _CHECKS if name not in BY_LAW or name in cls.laws]
    dim = cls.nearest_dims(_DIM)[1]
    chosen = [get_backend(backend).name for backend in dict.fromkeys(backends or everywhere)]
    return [Check(name, backend, model, dim, options) for backend in chosen for name in names]


def check_model(
    model: str | type[Model], *, backends: Sequence[str] | None = None, **options: Any
) -> None:
    """Test a model on every installed backend, and raise an AssertionError that lists what fails.

    The checks are the laws that every model obeys, and those that this one declares.
    """
    outcomes = [check.run() for check in model_checks(model, backends=backends, **options)]
    if failed := [f"{o.name} on {o.backend}: {o.problem}" for o in outcomes if o.problem]:
        summary = (
            f"{getattr(model, '__name__', model)} failed {len(failed)} of {len(outcomes)} checks"
        )
        raise AssertionError("\n  ".join([f"{summary}:", *failed]))
