"""Checks that a model behaves the same on every backend."""

from collections.abc import Callable
from itertools import product

import numpy as np

from vsa.backends import HOST, Array, backend_of, namespace, to_numpy
from vsa.backends.base import HALF
from vsa.space import Space
from vsa.testing.expect import expect, expect_close
from vsa.testing.laws import Checks, batches


def _operations(space: Space) -> dict[str, Callable[[Array, Array], Array]]:
    operations: dict[str, Callable[[Array, Array], Array]] = {
        "bind": space.bind,
        "unbind": space.unbind,
        "normalize": lambda x, y: space.normalize(space.bundle([x, y])),
        "permute": lambda x, y: space.permute(x),
    }
    return operations | ({} if space.model.obeys("cosine") else {"similarity": space.similarity})


def _like(space: Space, backend: str, dtype: str | None = None) -> Space:
    place = {"backend": backend, "device": space.device if backend == space.backend else None}
    return Space(space.source, space.dim, dtype=dtype, seed=0, **place, **space.options)


def matches_numpy(space: Space) -> None:
    x, y = batches(space, 2)
    before = np.array(to_numpy(x)), np.array(to_numpy(y))
    reference = _operations(_like(space, HOST.name))
    for name, operation in _operations(space).items():
        result = operation(x, y)
        expect(type(result) is type(x), f"{name} gives the kind of array that it takes")
        unchanged = np.array_equal(to_numpy(x), before[0]) and np.array_equal(
            to_numpy(y), before[1]
        )
        expect(unchanged, f"{name} leaves its inputs unchanged")
        expect_close(result, reference[name](*before), f"{name} gives what it does on NumPy")


def broadcasting(space: Space) -> None:
    x, y = batches(space, 2)
    xp = namespace(x)
    for name in ("bind", "unbind"):
        operation = getattr(space, name)
        singly = xp.stack([operation(x[i, :], y[j, :]) for i, j in product(range(4), repeat=2)])
        at_once = operation(x[:, None, :], y)
        expect_close(at_once, xp.reshape(singly, (4, 4, space.dim)), f"{name} broadcasts")
        empty = operation(x[:0, :], y[0, :])
        expect(tuple(empty.shape) == (0, space.dim), f"{name} takes an empty batch")


def dtypes(space: Space) -> None:
    x, y = batches(space, 2)
    for dtype in space.model.dtypes:
        try:
            backend = backend_of(x)
            backend.from_numpy(np.zeros(1), backend.device_of(x), backend.dtype(dtype))
        except (ValueError, TypeError):  # The library lacks it, or the device does.
            continue
        other = _like(space, space.backend, dtype)
        result = other.bind(*batches(other, 2))
        expect(result.dtype == other.dtype, f"bind keeps {dtype}, but gave {result.dtype}")
        claim = f"{dtype} gives the same vectors and binding"
        expect_close(result, space.bind(x, y), claim, 2e-2 if dtype in HALF else 1e-4)


def tracing(space: Space) -> None:
    x, y = batches(space, 2)
    for tracer, transform in backend_of(x).tracers().items():
        for name, operation in _operations(space).items():
            expect_close(transform(operation)(x, y), operation(x, y), f"{name} works in {tracer}")


PORTABILITY: Checks = {
    check.__name__.replace("_", "-"): check
    for check in (matches_numpy, broadcasting, dtypes, tracing)
}
