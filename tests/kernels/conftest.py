import sys

import numpy as np
import pytest
from structured import fenced, fenced_empty

from vsa.backends import HOST
from vsa.runtime import buffers


def replace(old, new):
    for name, module in list(sys.modules.items()):
        if name.startswith("vsa.") and vars(module).get("aligned_empty") is old:
            module.aligned_empty = new


@pytest.fixture
def rng():
    """As in the folder above, which a run of these tests alone leaves out, to load no backend."""
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def fences(monkeypatch):
    """Vector loads escape Numba's bounds checks, so results and tables end at a fence too."""
    plain = buffers.aligned_empty
    replace(plain, fenced_empty)
    monkeypatch.setattr(HOST, "snapshot", fenced, raising=False)
    yield
    replace(fenced_empty, plain)
