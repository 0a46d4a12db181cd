"""What the tests share: the backends to run on, and comparisons across them."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import vsa
from vsa.backends import find_backend, get_backend
from vsa.registry import load_model

ROOT = Path(__file__).parent.parent
#: With "gpu" or "mps", the tests' one backend is the stand-in for that device.
STAND_IN = os.environ.get("VSA_TEST_STAND_IN")


@dataclass(frozen=True)
class Target:
    """A backend and device, with operations either eager or jitted."""

    name: str
    device: str | None = None
    jit: bool = False

    def __str__(self):
        return "-".join(filter(None, [self.name, self.device, "jit" * self.jit]))

    def space(self, model, dim, *, seed=0, dtype=None, **options):
        """A plain space of the nearest dimension that the model takes."""
        self.need(dtype)
        dim = min(load_model(model).nearest_dims(dim), key=lambda own: abs(own - dim))
        place = {"backend": self.name, "device": self.device, "dtype": dtype}
        return vsa.Space(model, dim, seed=seed, **place, **options)

    def algebra(self, *args, **kwargs):
        """A space whose operations run as this target's do."""
        space = self.space(*args, **kwargs)
        return _Jitted(space, self) if self.jit else space

    def need(self, dtype):
        if STAND_IN == "mps" and self.device == "meta" and dtype in ("float64", "complex128"):
            pytest.skip("this device has no float64")
        try:
            get_backend(self.name).dtype(dtype or "float32")
        except ValueError as error:
            pytest.skip(str(error))

    def array(self, values, dtype="float32"):
        self.need(dtype)
        backend = get_backend(self.name)
        array = backend.from_numpy(
            np.array(values), backend.device(self.device), backend.dtype(dtype)
        )
        return backend.read_only(array)

    def call(self, function, *args, **kwargs):
        """Call a function, with its positional arrays traced if this target jits."""
        if not self.jit:
            return function(*args, **kwargs)
        import jax

        arrays = {i: arg for i, arg in enumerate(args) if find_backend(arg)}
        return jax.jit(
            lambda traced: function(*(dict(enumerate(args)) | traced).values(), **kwargs)
        )(arrays)


class _Jitted:
    def __init__(self, space, target):
        self._space, self._target = space, target

    def __getitem__(self, names):
        return self._space[names]

    def __getattr__(self, name):
        found = getattr(self._space, name)
        if name in ("random", "model", "dtype") or not callable(found):
            return found
        return lambda *args, **kwargs: self._target.call(found, *args, **kwargs)


def _targets():
    if STAND_IN:
        yield Target("torch", "meta")
        return
    yield from (Target("numpy"), Target("array-api-strict", "device1"), Target("torch", "cpu"))
    yield from (Target("jax", "cpu"), Target("jax", "cpu", jit=True))
    for name in vsa.available_backends():
        gpus = [device for device in get_backend(name).devices() if device.startswith("cuda")]
        yield from (Target(name, device) for device in gpus[:1])


TARGETS = list(_targets())
TORCH_TARGETS = [target for target in TARGETS if target.name == "torch"]


def need_lossless(model, needed=True):
    """Skip a test of what binds arbitrary vectors, if that refuses the model."""
    if needed and not load_model(model).obeys("lossless"):
        pytest.skip(f"{model} is not lossless")


def host(x):
    return vsa.to_numpy(x) if find_backend(x) else np.asarray(x)


def close(actual, expected, tolerance=1e-5):
    """Assert equal shapes, and values within `tolerance` of the largest expected one."""
    actual, expected = host(actual), host(expected)
    assert actual.shape == expected.shape
    scale = float(np.max(np.abs(expected), initial=0)) or 1.0
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=False)


def cosine(x, y):
    x, y = (host(v).astype(np.complex128) for v in (x, y))
    return np.vecdot(x, y).real / (np.linalg.norm(x, axis=-1) * np.linalg.norm(y, axis=-1))


def python(*args, cwd=None, check=True, **env):
    """Run Python in a new process, with more environment variables."""
    environment = os.environ | {name: str(value) for name, value in env.items()}
    command = [sys.executable, *map(str, args)]
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done
