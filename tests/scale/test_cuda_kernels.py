"""The Triton kernels against independent answers in float64, on each GPU.

With TRITON_INTERPRET=1 they run on Torch's CPU tensors instead, which test_cuda.py asks for.
"""

import os
from unittest import mock

import numpy as np
import pytest
import torch
from scipy.linalg import hadamard
from structured import KINDS, agree, wide
from support import TARGETS, Target, close, host

import vsa
from vsa import kernels
from vsa.backends import get_backend
from vsa.kernels.signs import tie_signs
from vsa.kernels.similarity import length
from vsa.memory.index.ranking import top_k
from vsa.runtime.rows import Rows

launching = pytest.importorskip("vsa.runtime.cuda.launching")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")

INTERPRETED = bool(os.environ.get("TRITON_INTERPRET"))
GPUS = [t for t in TARGETS if t.name in ("torch", "cupy") and "cuda" in t.device]
DIMS = [1, 33] if INTERPRETED else [1, 33, 1024, 10_000]
launches, compiled = mock.Mock(), launching._compiled


def counted(launch, dtypes):
    kernel = launch.kernel[launch.programs,] if INTERPRETED else compiled(launch, dtypes)

    def run(*arguments, stream):
        launches()
        kernel(*arguments, **({} if INTERPRETED else {"stream": stream}))

    return run


@pytest.fixture(params=[Target("torch", "cpu")] if INTERPRETED else GPUS, ids=str)
def gpu(request, monkeypatch):
    monkeypatch.setattr(launching, "_compiled", counted)
    if INTERPRETED:
        backend = get_backend("torch")
        monkeypatch.setattr("vsa.runtime.cuda.obstacle", lambda: None)
        monkeypatch.setattr("vsa.runtime.primitive._kernel_choice", lambda: "cuda")
        monkeypatch.setattr(backend, "host_views", lambda *arrays, **_: None)
        monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    launching._ready.clear()
    yield request.param
    launching._ready.clear()


def launched(count, function, *arrays, **options):
    """The result on the host, which must have taken so many kernels."""
    launches.reset_mock()
    result = function(*arrays, **options)
    assert launches.call_count == count
    return tuple(map(host, result)) if isinstance(result, tuple) else host(result)


def dense(x):
    n = x.shape[-1]
    side = 1 << n.bit_length() // 2
    matrices = wide(host(x)).reshape(*x.shape[:-1], side, n // side)
    return (hadamard(side) @ matrices @ hadamard(n // side)).reshape(x.shape)


def structured(rng, dim):
    """Two rows of each kind, at scales whose squares overflow or vanish, and one with NaN."""
    x = np.concatenate([kind(rng, 2, dim) for kind in KINDS.values()])
    x *= rng.choice([1, 1, 1e-25, 1e25], (len(x), 1))
    x[0, -1] = np.nan
    return x.astype(np.float32)


def norms(x):
    return np.linalg.norm(wide(x), axis=-1, keepdims=True)


def units(x):
    return wide(x) / np.where(norms(x) == 0, 1, norms(x))


@pytest.mark.parametrize(
    ("dtype", "bits"),
    [("float32", bits) for bits in range(17)]
    + [(dtype, bits) for dtype in ("float16", "bfloat16") for bits in (1, 10, 15)],
)
def test_transform(gpu, rng, dtype, bits):
    x = gpu.array(rng.normal(size=(3, 1 << bits)), dtype)
    tolerance = {"float32": 1e-6, "float16": 1e-3, "bfloat16": 1e-2}[dtype]
    close(launched(1, vsa.fwht, x), dense(x), tolerance)
    assert vsa.fwht(x).dtype == x.dtype


def test_transforms_of_any_layout(gpu, rng):
    x = gpu.array(rng.normal(size=(35, 2, 128)))
    close(launched(1, vsa.ifwht, x[::2, 1, ::2]), dense(x[::2, 1, ::2]) / 64)
    close(launched(1, vsa.fwht, x[0, 0, 1:65]), dense(x[0, 0, 1:65]))  # It is not aligned.
    close(launched(0, vsa.fwht, x[:0]), np.empty((0, 2, 128)))
    close(launched(1, vsa.fwht, x, axis=1), hadamard(2) @ host(x))


@pytest.mark.parametrize("n", [256, 768])
def test_rotations(gpu, rng, n):
    x, rotation = rng.normal(size=(5, n)), vsa.Rotation(n)
    close(launched(1, rotation, gpu.array(x)), rotation(x))
    close(launched(1, rotation.inverse, gpu.array(x)), rotation.inverse(x))


@pytest.mark.parametrize("dim", [2, 2048, 16384])
def test_dyadic_convolution(gpu, rng, dim):
    space = gpu.space("hadamard", dim)
    for *batches, count in [
        ((3,), (3,), 1),
        ((), (3,), 1),
        ((2, 1), (3,), 1),
        ((2, 1, 2), (2, 1), 3),  # No walk through memory gives these rows.
    ]:
        x, y = (gpu.array(rng.normal(size=(*batch, dim))) for batch in batches)
        close(launched(count, space.bind, x, y), dense(dense(x) * dense(y)) / dim)


@pytest.mark.parametrize("dim", DIMS)
def test_lengths_and_cosines(gpu, rng, dim):
    x, y = structured(rng, dim), structured(rng, dim)[::-1]
    a, b = gpu.array(x), gpu.array(y)
    agree(launched(1, length, a)[:, None], norms(x))
    agree(launched(1, kernels.rescale, a, 3), 3 * units(x))
    agree(launched(1, kernels.cosine, a, b), np.sum(units(x) * units(y), axis=-1), 1)
    agree(launched(1, kernels.cosine, a[2], b), units(y) @ units(x[2]), 1)
    assert launched(1, kernels.cosine, a[2], b[2]).shape == ()


@pytest.mark.parametrize("dim", DIMS)
def test_guarded_division(gpu, rng, dim):
    key = wide(structured(rng, dim))
    z, floor = rng.normal(size=(2, *key.shape)), np.mean(key**2, axis=-1, keepdims=True) / 16
    expected = z * key / np.maximum(key**2, np.where(floor == 0, 1, floor))
    agree(launched(1, kernels.guarded_divide, gpu.array(z), gpu.array(key)), expected)


@pytest.mark.parametrize("dtype", ["float32", "int8", "int32"])
@pytest.mark.parametrize("dim", DIMS)
def test_majority(gpu, rng, dim, dtype):
    x = structured(rng, dim)
    x = x if dtype == "float32" else np.sign(np.nan_to_num(x))
    expected = np.sign(wide(x))
    for row, result in zip(np.nan_to_num(expected), expected, strict=True):
        latest = row[row != 0][-1] if row.any() else 1
        for i in range(dim):
            latest = row[i] or latest
            result[i] = result[i] or latest * tie_signs(dim)[i]
    agree(launched(1, kernels.majority, gpu.array(x, dtype), dim), expected, 0)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize(
    ("x_shape", "y_shape"),
    [((2, 9, 300), (9, 300)), ((3, 1, 1, 5), (2, 20, 5)), ((700, 16), (700, 16)), ((1, 1), (1, 1))],
)
def test_sums_of_products(gpu, rng, dtype, x_shape, y_shape):
    x, y = (rng.integers(-100, 100, shape) for shape in (x_shape, y_shape))
    a, b = gpu.array(x, dtype), gpu.array(y, dtype)
    agree(launched(1, kernels.multiply_accumulate, a, b), np.sum(x * y, axis=-2), 0)

    table, indices = rng.integers(-9, 9, (6, x_shape[-1])), rng.integers(-1, 6, x_shape[:-1])
    rows = Rows(gpu.array(table, dtype), gpu.array(indices, "int64"))
    expected = np.sum(table[indices] * (indices[..., None] >= 0) * y, axis=-2)
    agree(launched(1, kernels.multiply_accumulate, b, rows), expected, 0)


@pytest.mark.parametrize(("n", "k", "count"), [(1, 1, 1), (33, 32, 1), (3000, 2, 1), (8193, 3, 2)])
def test_top_k(gpu, rng, n, k, count):
    scores = rng.integers(-3, 3, (4, n)).astype(np.float32)  # With many ties.
    scores[1], scores[2, :-1], scores[3] = rng.normal(size=n), np.nan, -np.inf
    clean = np.where(np.isnan(scores), -np.inf, scores)
    order = np.argsort(-clean, stable=True)[:, :k]
    best, places = launched(count, top_k, gpu.array(scores), k=k)
    np.testing.assert_array_equal(places, order)
    np.testing.assert_array_equal(best, np.take_along_axis(clean, order, -1))


def test_search(gpu, rng):
    items, queries = rng.normal(size=(40, 33)), structured(rng, 33)
    queries[1, 0] = np.inf
    book = vsa.Codebook(gpu.space("map-c", 33), 40, vectors=gpu.array(items))
    book.search(gpu.array(items))
    scores = launched(3, lambda x: book.search(x, 2).scores, gpu.array(queries))
    agree(scores, -np.sort(-units(queries) @ units(items).T)[:, :2], 1)


@pytest.mark.parametrize(
    ("model", "operation", "count"),
    [
        ("hadamard", "bind", 3),
        ("hlb", "unbind", 3),
        ("hlb", "bind_bundle", 1),
        ("hlb", "similarity", 7),
    ],
)
def test_gradients(gpu, rng, model, operation, count):
    if gpu.name != "torch":
        pytest.skip("only Torch has gradients")
    function, values = getattr(gpu.space(model, 64), operation), rng.normal(size=(2, 3, 64))
    values[1, 2] = 0

    def gradients(dtype):
        x, y = (gpu.array(v, dtype).requires_grad_() for v in values)
        return torch.cat(torch.autograd.grad(function(x, y).sin().sum(), [x, y]))

    close(launched(count, gradients, "float32"), launched(0, gradients, "float64"), 1e-4)


def test_gradients_that_have_no_memory(gpu, rng):
    if gpu.name != "torch":
        pytest.skip("only Torch has gradients")
    x = gpu.array(rng.normal(size=8)).requires_grad_()
    close(torch.autograd.functional.jacobian(vsa.fwht, x, vectorize=True), hadamard(8))
    close(torch.autograd.grad(torch.sgn(vsa.fwht(x)).sum(), x)[0], np.zeros(8))


@pytest.mark.skipif(INTERPRETED, reason="it needs streams")
def test_a_kernel_follows_slow_work_on_the_callers_stream(gpu):
    if gpu.name == "torch":
        stream = torch.cuda.stream(torch.cuda.Stream())
    else:
        stream = pytest.importorskip("cupy").cuda.Stream(non_blocking=True)
    with stream:
        for value in (1, 2):  # The first round also compiles.
            x = gpu.array(np.full((8192, 8192), value, np.float32))
            close(vsa.fwht((x @ x)[-1]), np.eye(1, 8192)[0] * (8192 * value) ** 2)


@pytest.mark.skipif(INTERPRETED, reason="it needs 18 GB")
def test_arrays_of_more_than_two_billion_elements(gpu):
    if torch.cuda.mem_get_info()[0] < 40e9:
        pytest.skip("this GPU is too small")
    backend = get_backend(gpu.name)
    x = backend.xp.zeros(((1 << 21) + 1, 1024), device=backend.device(gpu.device))
    x = backend.astype(x, "float16")
    x[-1, 0] = 3
    close(vsa.fwht(x)[-2:], np.outer([0, 3], np.ones(1024)))
