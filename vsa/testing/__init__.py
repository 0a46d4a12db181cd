"""The conformance suite for models."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from vsa.backends import available_backends, get_backend, installed_backends
from vsa.model import Model
from vsa.registry import load_model, nearest_dims
from vsa.space import Space
from vsa.testing.laws import BY_LAW, NEEDS, UNIVERSAL
from vsa.testing.portability import PORTABILITY
from vsa.testing.uses import USES

__all__ = ["Check", "Outcome", "check_model", "model_checks"]

_DIM = 1024
# The bare standard shows up code that leans on one library.
_REFERENCE = "array-api-strict"
_CHECKS = UNIVERSAL | BY_LAW | PORTABILITY | USES


@dataclass(frozen=True)
class Outcome:
    """What came of a check.

    Attributes
    ----------
    name : str
    backend : str
        With the device, if that is a GPU: "torch cuda:0".
    problem : str or None
        What went wrong, if anything did.

    Examples
    --------
    >>> vsa.testing.model_checks("hlb", backends=["numpy"])[0].run().problem is None
    True
    """

    name: str
    backend: str
    problem: str | None


@dataclass(frozen=True)
class Check:
    """One check of a model on one backend. Calling it raises if it fails.

    Attributes
    ----------
    name, backend : str
    model, dim, options, device
        The space that is checked.

    Examples
    --------
    >>> vsa.testing.model_checks("hlb", backends=["numpy"])[0].run()
    Outcome(name='sampling', backend='numpy', problem=None)
    """

    name: str
    backend: str
    model: str | type[Model]
    dim: int
    options: dict[str, Any] = field(default_factory=dict)
    device: str | None = None

    @property
    def _place(self) -> str:
        return f"{self.backend} {self.device}" if self.device else self.backend

    def __str__(self) -> str:
        return f"{self.name} on {self._place}"

    def __call__(self) -> None:
        space = Space(
            self.model, self.dim, backend=self.backend, device=self.device, seed=0, **self.options
        )
        _CHECKS[self.name](space)

    def run(self) -> Outcome:
        """Run the check, and report a failure instead of raising it.

        Returns
        -------
        Outcome
        """
        try:
            self()
        except Exception as error:
            kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
            return Outcome(self.name, self._place, kind + str(error).strip().partition("\n")[0])
        return Outcome(self.name, self._place, None)


def model_checks(
    model: str | type[Model], *, backends: Sequence[str] | None = None, **options: Any
) -> list[Check]:
    """The checks that apply to a model, one by one, as pytest can take them for parameters.

    Parameters
    ----------
    model, backends, **options
        As for `check_model`.

    Returns
    -------
    list of Check

    Examples
    --------
    >>> [str(check) for check in vsa.testing.model_checks("hlb", backends=["numpy"])[:2]]
    ['sampling on numpy', 'energy on numpy']
    """
    cls = load_model(model) if isinstance(model, str) else model
    if unknown := set(cls.laws) - set(BY_LAW):
        raise ValueError(f"there is no law {unknown.pop()!r}; the laws: {', '.join(BY_LAW)}")
    names = [name for name in _CHECKS if cls.obeys(*NEEDS.get(name, ()))]
    if not getattr(cls, "transforms", False):
        names.remove("transform")
    dim = nearest_dims(cls, _DIM, options)[1]
    return [
        Check(name, backend, model, dim, options, device)
        for number, (backend, device) in enumerate(_places(backends))
        for name in names
        if number == 0 or name not in USES
    ]


def check_model(
    model: str | type[Model], *, backends: Sequence[str] | None = None, **options: Any
) -> None:
    """Test a model's laws, and that codebooks, structures and encoders give right answers with it.

    Parameters
    ----------
    model : str or subclass of Model
    backends : list of str, optional
        By default, all that are installed. Torch is also tried on a GPU, if there is one. What is
        built on the algebra is tried on the first backend.
    **options
        The model's own.

    Raises
    ------
    AssertionError
        It lists every check that failed.

    Examples
    --------
    >>> vsa.testing.check_model("hlb", backends=["numpy"], mu=0.5)
    """
    outcomes = [check.run() for check in model_checks(model, backends=backends, **options)]
    if failed := [f"{o.name} on {o.backend}: {o.problem}" for o in outcomes if o.problem]:
        summary = (
            f"{getattr(model, '__name__', model)} failed {len(failed)} of {len(outcomes)} checks"
        )
        raise AssertionError("\n  ".join([f"{summary}:", *failed]))


def _places(names: Sequence[str] | None) -> list[tuple[str, str | None]]:
    """Each backend on its default device, and on its first GPU if the default is the CPU."""
    reference = [name for name in installed_backends() if name == _REFERENCE]
    places: list[tuple[str, str | None]] = []
    for backend in map(get_backend, dict.fromkeys(names or available_backends() + reference)):
        gpus = [device for device in backend.devices() if device.startswith(("cuda", "mps"))]
        if gpus and not backend.on_cpu(backend.xp.zeros(1)):
            gpus = []
        places += [(backend.name, device) for device in [None, *gpus[:1]]]
    return places
