"""Vectors as users have them, at sizes around every boundary, in memory that ends abruptly."""

import ctypes
import mmap
import os

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

#: On both sides of the lanes of every vector width, of a panel, and of a strip and a tile.
DIMS = [1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 129, 511, 513, 4097]
#: Each dtype is compiled anew, which a run for one vector width of several can spare.
FLOATS = os.environ.get("VSA_TEST_FLOATS", "float32 float64").split()


def examples(count):
    return settings(
        max_examples=count * int(os.environ.get("VSA_TEST_EFFORT", "1")),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def _levels(rng, n, d):
    ends, turns = rng.choice([-1.0, 1.0], (2, d)), rng.random(d)
    return np.where(turns < np.linspace(0, 1, n)[:, None], *ends)


def _spiky(rng, n, d):
    x = rng.normal(size=(n, d))
    x[:, rng.integers(d)] *= 1e4
    return x


KINDS = {
    "gaussian": lambda rng, n, d: rng.normal(size=(n, d)),
    "levels": _levels,
    "positive": lambda rng, n, d: rng.random((n, d)),
    "negative": lambda rng, n, d: -rng.random((n, d)),
    "low rank": lambda rng, n, d: rng.normal(size=(n, 2)) @ rng.normal(size=(2, d)),
    "duplicates": lambda rng, n, d: rng.normal(size=(5, d))[rng.integers(5, size=n)],
    "opposites": lambda rng, n, d: rng.choice([-1, 1], (n, 1)) * rng.normal(size=d),
    "one huge coordinate": _spiky,
    "zeros": lambda rng, n, d: rng.normal(size=(n, d)) * (rng.random((n, 1)) < 0.5),
    "sparse": lambda rng, n, d: rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.05),
    "signs": lambda rng, n, d: rng.choice([-1.0, 1.0], (n, d)),
    "ties": lambda rng, n, d: rng.choice([-1.0, 1.0], (2, n, d)).sum(axis=0),
}
LAYOUTS = {
    "rows": lambda x: fenced(x),
    "columns": lambda x: fenced(x.T).T,
    "sliced": lambda x: fenced(np.concatenate([x, x], axis=-1))[..., x.shape[-1] :],
    "reversed": lambda x: fenced(x[::-1])[::-1],
}

seeds = st.integers(0, 2**32).map(np.random.default_rng)
kinds = st.sampled_from(list(KINDS))
#: Batches that broadcast, with sums around the four pairs that are added at once.
batches = st.sampled_from(
    [
        ((1,), (1,)),
        ((3,), (3,)),
        ((2, 5), (5,)),
        ((2, 1), (3, 1, 4)),
        ((1,), (9,)),
        ((2, 8), (2, 1)),
    ]
)


@st.composite
def vectors(draw, batch, dim, dtype, *, nan=False):
    rng = draw(seeds)
    x = KINDS[draw(kinds)](rng, int(np.prod(batch)), dim).reshape(*batch, dim)
    if np.dtype(dtype).kind == "c":
        x = x + 1j * x[..., ::-1]
    elif np.dtype(dtype).kind == "i":
        x = np.sign(x)
    if nan and np.dtype(dtype).kind != "i" and draw(st.integers(0, 5)) == 5:
        x.flat[rng.integers(x.size)] = np.nan
    return LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](x.astype(dtype))


def fenced_empty(shape, dtype):
    """An array of poison, followed at once by a page that can be neither read nor written."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if os.name != "posix":
        return np.full(size, 0xFF, np.uint8).view(dtype).reshape(shape)
    end = size + -size % mmap.PAGESIZE
    raw = np.frombuffer(mmap.mmap(-1, end + mmap.PAGESIZE), np.uint8)
    raw[:] = 0xFF
    fence = ctypes.c_void_p(raw.ctypes.data + end)
    assert ctypes.CDLL(None).mprotect(fence, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return raw[end - size : end].view(dtype).reshape(shape)


def fenced(x):
    copy = fenced_empty(x.shape, x.dtype)
    copy[...] = x
    return copy


def wide(x):
    return np.asarray(x, np.result_type(x, np.float64))


def agree(actual, expected, size=None, rounding=64):
    """Equal within the rounding of `actual`'s dtype, at each vector's own `size`; NaN alike."""
    assert actual.shape == expected.shape
    if actual.dtype.kind in "iu":
        np.testing.assert_array_equal(actual, expected)
        return
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected))
    if size is None:
        size = np.abs(np.nan_to_num(expected)).max(axis=-1, keepdims=True)
    error = np.abs(np.nan_to_num(actual - expected))
    assert np.all(error <= rounding * np.finfo(actual.dtype).eps * np.nan_to_num(size, nan=1)), (
        error.max()
    )
