"""The Hadamard transform beyond one axis and powers of two, and `Rotation`."""

import json
import zlib

import numpy as np
import pytest
from scipy.linalg import hadamard
from support import ROOT, close, host

import vsa
from vsa.kernels.hadamard.matrices import _orders, matrix, paley_orders


def test_every_matrix_is_hadamard():
    assert _orders()[:9] == [12, 20, 24, 28, 36, 44, 48, 52, 60]
    for order in _orders():
        h = matrix(order, False).astype(np.float32)
        assert (abs(h) == 1).all()
        assert (h @ h.T == order * np.eye(order)).all()


def test_paley_s_first_matrix_by_quadratic_residues():
    signs = [0] + [1 if pow(a, 5, 11) == 1 else -1 for a in range(1, 11)]
    core = np.array([[signs[(a - b) % 11] for b in range(11)] for a in range(11)])
    expected = np.eye(12) + np.block([[0, np.ones(11)], [-np.ones((11, 1)), core]])
    close(vsa.fwht(np.eye(12), axis=0), expected, 0)
    close(vsa.fwht(np.eye(48), axis=0), np.kron(expected, hadamard(4)), 0)


def test_a_length_keeps_its_matrix_and_a_seed_its_rotation(eager):
    known = json.loads((ROOT / "tests/data/known-transforms.json").read_text())
    for n, (orders, checksum) in known["fwht"].items():
        assert list(paley_orders(int(n))) == orders
        result = host(vsa.fwht(eager.array(np.arange(int(n)) ** 2 % 7)))
        assert zlib.crc32(result.astype("<i4").tobytes()) == checksum
    for n, expected in known["rotation"].items():
        close(vsa.Rotation(int(n), seed=3)(eager.array(np.arange(int(n))))[:4], expected)


@pytest.mark.parametrize("n", [12, 40, 28 * 32, 400, 344 * 2])
@pytest.mark.parametrize("dtype", ["float32", "int32", "bfloat16"])
def test_any_width_and_its_inverse(backend, n, dtype, rng):
    h = host(vsa.fwht(np.eye(n, dtype=int), axis=0))
    assert (h @ h.T.astype(float) == n * np.eye(n)).all()
    values = rng.integers(-9, 9, (3, n))
    x, tolerance = backend.array(values, dtype), 2**-8 if dtype == "bfloat16" else 1e-6
    close(backend.call(vsa.fwht, x), values @ h.T, tolerance)
    close(backend.call(vsa.ifwht, x), values @ h / n, tolerance)


def test_several_axes(backend, rng):
    values = rng.normal(size=(4, 3, 12, 8))
    expected = np.einsum("ia,jc,kd,abcd->ibjk", hadamard(4), matrix(12, False), hadamard(8), values)
    x = backend.array(values)
    close(backend.call(vsa.fwht, x, axis=(0, 2, -1)), expected)
    close(backend.call(vsa.ifwht, backend.array(expected), axis=[3, 0, 2]), values)
    with pytest.raises(ValueError, match="once"):
        vsa.fwht(x, axis=(3, -1))


def test_sequency_order(backend):
    walsh = backend.call(vsa.fwht, backend.array(np.eye(32)), 0, order="sequency")
    assert (np.diff(host(walsh)) != 0).sum(axis=1).tolist() == list(range(32))
    close(backend.call(vsa.ifwht, walsh, 0, order="sequency"), np.eye(32), 0)
    with pytest.raises(ValueError, match="power of two"):
        vsa.fwht(np.ones(12), order="sequency")


@pytest.mark.parametrize("n", [1, 2, 3, 7, 64, 96, 101, 511])
def test_rotations_are_orthogonal(backend, n):
    rotation = vsa.Rotation(n, seed=1)
    rotated = backend.call(rotation, backend.array(np.eye(n)))
    close(host(rotated) @ host(rotated).T, np.eye(n))
    close(backend.call(rotation.inverse, rotated), np.eye(n))
    close(rotated, rotation(np.eye(n, dtype=int)))


@pytest.mark.parametrize("n", [768, 1001, 1279, 2047])
def test_a_rotation_spreads_outliers_and_depends_on_its_seed(n):
    first, second = (vsa.Rotation(n, seed)(np.eye(n, dtype="float32")) for seed in (0, 1))
    assert abs(first).max() < 6 / n**0.5
    assert abs(np.trace(first @ second.T)) < 0.15 * n


def test_a_rotation_is_saved(tmp_path):
    vsa.save(vsa.Rotation(101, seed=5), tmp_path / "file")
    assert vsa.load(tmp_path / "file") == vsa.Rotation(101, seed=5)
    with pytest.raises(ValueError, match="length 101"):
        vsa.Rotation(101)(np.ones(100))
