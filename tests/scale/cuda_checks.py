"""The CUDA kernels against dense matrices, through the public functions.

Run with VSA_KERNELS=cuda and a backend's name. With TRITON_INTERPRET=1, Torch's CPU tensors stand
in for a GPU's.
"""

import os
import sys
from contextlib import nullcontext
from unittest import mock

import numpy as np
import torch
from scipy.linalg import hadamard
from support import Target, close, host

import vsa
from vsa.backends import get_backend
from vsa.kernels.hadamard import cuda

interpreted = bool(os.environ.get("TRITON_INTERPRET"))
target, backend = Target(sys.argv[1], "cpu" if interpreted else "cuda:0"), get_backend(sys.argv[1])
if interpreted:
    backend.host_views = lambda *arrays, **_: None
    backend.on_cuda = lambda *arrays: all(map(backend.is_plain, arrays))
launch = cuda._launch = mock.Mock(wraps=cuda._launch)
rng = np.random.default_rng(0)


def dense(x):
    n = x.shape[-1]
    side = 1 << n.bit_length() // 2
    matrices = host(x).astype(np.float64).reshape(*x.shape[:-1], side, n // side)
    return (hadamard(side) @ matrices @ hadamard(n // side)).reshape(x.shape)


def check(function, arrays, expected, launches, tolerance=1e-5):
    launch.reset_mock()
    result = function(*arrays)
    assert (type(result), result.dtype) == (type(arrays[0]), arrays[0].dtype)
    assert launch.call_count == launches
    close(result, expected, tolerance)


for dtype, tolerance in {"float32": 1e-5, "float16": 1e-3, "bfloat16": 1e-2}.items():
    for bits in range(1, 17) if dtype in backend.dtypes else ():
        x = target.array(rng.normal(size=(3, 1 << bits)), dtype)
        check(vsa.fwht, [x], dense(x), bits <= 15, tolerance)

x = target.array(rng.normal(size=(35, 2, 128)))
check(vsa.ifwht, [x[::2, 1, ::2]], dense(x[::2, 1, ::2]) / 64, 1)
check(vsa.fwht, [x[:0]], np.empty((0, 2, 128)), 0)
check(lambda x: vsa.fwht(x, axis=1), [x], hadamard(2) @ host(x), 1)

for dim in (2, 64, 2048, 16384):
    space = target.space("hadamard", dim)
    # Rows that repeat take one launch, and any other broadcast a launch for each transform.
    for *batches, launches in [
        ((5,), (5,), 1),
        ((2, 3), (1, 3), 1),
        ((), (3,), 1),
        ((2, 1), (3,), 3),
    ]:
        x, y = (target.array(rng.normal(size=(*batch, dim))) for batch in batches)
        check(space.bind, [x, y], dense(dense(x) * dense(y)) / dim, launches)

if target.name == "torch":
    x, weights = (target.array(rng.normal(size=(3, 64))).requires_grad_() for _ in range(2))
    check(lambda x: torch.autograd.grad(vsa.fwht(x), x, weights)[0], [x], dense(weights), 2)

# On a stream of the caller's, a kernel follows the slow work that makes its input.
if interpreted:
    stream = nullcontext()
elif target.name == "torch":
    stream = torch.cuda.stream(torch.cuda.Stream())
else:
    stream = sys.modules["cupy"].cuda.Stream(non_blocking=True)
size = 64 if interpreted else 8192
with stream:
    ones = target.array(np.ones((size, size), np.float32))
    close(vsa.fwht((ones @ ones)[-1]), np.eye(1, size)[0] * size**2)
print("passed")
