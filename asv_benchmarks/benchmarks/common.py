"""What benchmarks share: where they run, and how a prepared call is timed.

A benchmark's `library` is a backend with its device, a peer, or a limit such as "copy"; those
on a GPU end in "cuda". The lists are the same on every machine, so that results line up; what is
absent is skipped.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

from asv_runner.benchmarks.time import TimeBenchmark

import vsa
from vsa.backends import Array, backend_of, get_backend
from vsa.registry import load_model

Work = Callable[[], Any]

#: "quick" takes float32 and the main sizes, "full" everything, and "smoke" makes the work tiny.
PROFILE = os.environ.get("VSA_BENCH_PROFILE", "quick")
BACKENDS = ["numpy", "torch", "jax", "cupy", "torch cuda", "jax cuda"]
MODELS = vsa.available_models()

# Otherwise asv times one call for each setup, and microseconds drown in the clock's noise.
TimeBenchmark._setup_isolates_timed_calls = False

# Each benchmark is a fork of this process, so what is imported here is imported once.
for _module in ("numba", "torch", "jax", "torchhd"):
    with suppress(ImportError):
        import_module(_module)
vsa.Space("hlb", 16).random(1)  # Numba, too, starts only once.


def skip_if(condition: object, reason: str) -> None:
    if condition:
        raise NotImplementedError(reason)


def only_in_full(condition: object) -> None:
    skip_if(condition and PROFILE == "quick", "not in the quick profile")


def peer(module: str) -> Any:
    """Another library, unless it is absent or only vsa is being measured."""
    skip_if(os.environ.get("VSA_BENCH_NO_PEERS"), "peers are left out")
    try:
        return import_module(module)
    except ImportError as error:
        raise NotImplementedError(f"{module} is not installed") from error


def count(n: int) -> int:
    """A number of rows or items, which the smoke test makes small."""
    return min(n, 8) if PROFILE == "smoke" else n


def on_gpu(library: str) -> bool:
    return library.endswith(("cupy", "cuda"))


def backend_for(library: str) -> str:
    """The one of `BACKENDS` whose arrays a library takes."""
    if library in BACKENDS:
        return library
    return "torch cuda" if on_gpu(library) else "torch" if library == "torchhd" else "numpy"


def space_on(library: str, model: str, dim: int, dtype: str | None = None) -> vsa.Space:
    """The model's space of the nearest dimension, for a library."""
    name, _, kind = backend_for(library).partition(" ")
    nearest = min(load_model(model).nearest_dims(dim), key=lambda own: abs(own - dim))
    try:
        get_backend(name)
        device = None if name == "cupy" else f"{kind}:0" if kind else "cpu"
        return vsa.Space(model, nearest, backend=name, device=device, dtype=dtype, seed=0)
    except (ImportError, ValueError) as error:
        raise NotImplementedError(str(error)) from error


def on_backend(space: vsa.Space, rows: Array) -> Array:
    """NumPy's rows of any length, in float32 on a space's backend and device."""
    backend = get_backend(space.backend)
    return backend.from_numpy(rows, space.device, backend.dtype("float32"))


def finished(function: Callable[..., Array], *arguments: Any) -> Work:
    """The call, waited for if its backend is asynchronous."""
    result = function(*arguments)
    backend = backend_of(result)
    if backend.name == "numpy" or getattr(result, "is_cpu", False):
        return partial(function, *arguments)
    return lambda: backend.wait(function(*arguments))


class Prepared:
    """A benchmark whose `prepare(*params)` gives the call to measure, as `self.work`.

    The call is prepared once and run once beforehand, so that compiling is not measured.
    """

    params: ClassVar[tuple[list[Any], ...]]
    param_names: ClassVar[tuple[str, ...]]
    prepare: Callable[..., Work]
    work: Work

    # Changing a benchmark's code must not hide its history; changing its work raises this.
    version = "1"
    rounds = 1
    repeat = (5, 15, 0.25 if PROFILE == "quick" else 1.0)
    warmup_time = 0.08
    timeout = 300

    _prepared: tuple[Any, ...] | None = None

    def setup(self, *params: Any) -> None:
        if self._prepared != params:
            self.work, self._prepared = self.prepare(*params), params
            self.work()
