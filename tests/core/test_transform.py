import numpy as np
import pytest
from scipy.linalg import hadamard
from support import close, host

import vsa


def butterfly(x, axis=-1):
    """The transform by its recursive definition, in float64."""
    x = np.moveaxis(np.asarray(x, np.float64), axis, -1)
    shape, half = x.shape, 1
    while half < shape[-1]:
        pairs = x.reshape(-1, 2, half)
        x = np.stack([pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]], axis=1)
        half *= 2
    return np.moveaxis(x.reshape(shape), -1, axis)


def test_known_value(backend):
    close(backend.call(vsa.fwht, backend.array([1, 2, 3, 4])), [10, -2, -4, 0], 0)


def test_list_and_integers_are_exact(backend):
    assert vsa.fwht([1, 2, 3, 4]).tolist() == [10, -2, -4, 0]
    assert host(backend.call(vsa.fwht, backend.array([100] * 4, "int8"))).tolist() == [400, 0, 0, 0]


@pytest.mark.parametrize("n", [1, 2, 4, 8, 16, 32, 128, 512])
def test_is_the_sylvester_matrix(backend, n):
    close(backend.call(vsa.fwht, backend.array(np.eye(n))), hadamard(n), 0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_size_of_the_tuned_kernel(rng, dtype):
    for power in range(21):
        x = rng.standard_normal((3 if power < 18 else 1, 1 << power)).astype(dtype)
        close(vsa.fwht(x), butterfly(x), 1e-5 if dtype == "float32" else 1e-13)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((8, 3, 5), 0), ((3, 64, 7), 1), ((3, 16, 32), -2), ((700, 1024), -1), ((4096, 200), 0)],
)
def test_any_axis(backend, rng, shape, axis):
    x = rng.standard_normal(shape)
    close(backend.call(vsa.fwht, backend.array(x), axis), butterfly(x, axis))


@pytest.mark.parametrize(("norm", "divisor"), [("backward", 1), ("ortho", 8), ("forward", 64)])
def test_norm_and_inverse(backend, rng, norm, divisor):
    x = rng.standard_normal((2, 64))
    spectrum = backend.call(vsa.fwht, backend.array(x), norm=norm)
    close(spectrum, butterfly(x) / divisor)
    close(backend.call(vsa.ifwht, spectrum, norm=norm), x)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "complex64"])
def test_keeps_dtype(backend, dtype):
    x = backend.array([1, 2, 3, 4], dtype)
    result = backend.call(vsa.fwht, x)
    assert result.dtype == x.dtype
    close(result, [10, -2, -4, 0])


def test_strided_and_empty_input(backend, rng):
    x = rng.standard_normal((32, 64))
    close(backend.call(vsa.fwht, backend.array(x)[::2, ::2].T), butterfly(x[::2, ::2].T))
    close(vsa.fwht(x[::-1, ::-1]), butterfly(x[::-1, ::-1]))
    assert backend.call(vsa.fwht, backend.array(np.zeros((0, 8)))).shape == (0, 8)


def test_a_list_of_arrays_stays_in_its_library(eager):
    row = eager.array([1, 2, 3, 4])
    result = vsa.fwht([row, -row])
    assert type(result) is type(row)
    close(result, [[10, -2, -4, 0], [-10, 2, 4, 0]])


@pytest.mark.parametrize("name", ["numpy", "torch"])
def test_out(name, rng):
    space, x = vsa.Space("hlb", 64, backend=name), rng.standard_normal((5, 64))
    same, strided, overlapping = (space.asarray(x.copy()) for _ in range(3))
    assert vsa.fwht(same, out=same) is same
    close(same, butterfly(x))
    close(vsa.fwht(space.asarray(x)[:, :32], out=strided[:, ::2]), butterfly(x[:, :32]))
    close(vsa.fwht(overlapping[:4], out=overlapping[1:]), butterfly(x[:4]))
    with pytest.raises(ValueError, match=r"\(5, 64\).*\(4, 64\)"):
        vsa.fwht(same, out=same[:4])


def test_refusals(backend):
    with pytest.raises(ValueError, match="1000 or 1008"):
        backend.call(vsa.fwht, backend.array(np.ones(1002)))
    with pytest.raises(ValueError, match="axis 2"):
        backend.call(vsa.fwht, backend.array(np.ones(4)), 2)
    with pytest.raises(ValueError, match="ortho"):
        backend.call(vsa.fwht, backend.array(np.ones(4)), norm="unit")
