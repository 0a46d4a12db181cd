import os

# Several workers share the cores, and a GPU's memory.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("VSA_NUM_THREADS", "3")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
os.environ.pop("VSA_BACKEND", None)

import numpy as np
import pytest
from support import STAND_IN, TARGETS

import vsa


def pytest_collection_modifyitems(items):
    if STAND_IN:
        items[:] = [item for item in items if "torch-meta" in item.name]


@pytest.fixture(autouse=bool(STAND_IN))
def _on_the_stand_in():
    from scale.stand_in import StandIn

    with StandIn(float64=STAND_IN != "mps"):
        yield


@pytest.fixture(params=TARGETS, ids=str)
def backend(request):
    """Every backend: read-only NumPy, the strict reference, Torch, JAX eager and jitted, GPUs."""
    return request.param


@pytest.fixture(params=[target for target in TARGETS if not target.jit], ids=str)
def eager(request):
    """Every backend, for what is not traced."""
    return request.param


@pytest.fixture(params=vsa.available_models())
def model(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)
