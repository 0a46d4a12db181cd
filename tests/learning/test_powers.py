import numpy as np
import pytest
from support import close, cosine

import vsa
from vsa.encoders import FractionalPower

SPACE = vsa.Space("fhrr", 512, seed=0)


@pytest.mark.parametrize("name", ["fhrr", "hrr"])
@pytest.mark.parametrize(
    ("features", "kernel"), [(None, "sinc"), (2, "hexagonal"), (2, "sinc"), (3, "gaussian")]
)
def test_positions_come_back(name, features, kernel, rng):
    bandwidth = np.array([0.5, 30, 1e-3][:features] if features else 2.0)[()]
    power = FractionalPower(
        vsa.Space(name, 512, seed=0), features, bandwidth=bandwidth, kernel=kernel
    )
    steps = rng.uniform(-4, 4, (2, 10, *bandwidth.shape))
    steps[0, 0], steps[0, 1], origin = -4, 4, 1e6 * bandwidth
    vectors = 1e20 * power(origin + steps * bandwidth)
    found = power.decode(vectors, origin - 4 * bandwidth, origin + 4 * bandwidth)
    assert (found - origin) / bandwidth == pytest.approx(steps, abs=0.01)


def test_decoding_finds_the_best_of_a_fine_grid(rng):
    power, grid = FractionalPower(SPACE), np.linspace(0, 10, 2001)
    z = power(rng.uniform(-2, 12, (30, 3))).sum(axis=1) + SPACE.random(30, seed=0)
    best = (z @ power(grid).conj().T).real.max(axis=1)
    assert np.vecdot(power(power.decode(z, 0, 10)), z).real == pytest.approx(best, abs=0.5)


def test_decoding_on_every_backend(eager):
    power = FractionalPower(eager.space("hrr", 64), 2)
    found = power.decode(power([[1, 2], [0.3, 2]]), [0, 2], [3, 2])
    assert type(found) is type(power([0, 0]))
    close(found, [[1, 2], [0.3, 2]], 0.005)


def test_what_stands_for_no_position():
    power = FractionalPower(SPACE)
    z = power([1, 1, 1, 1])
    z[0, 3], z[1, 3], z[2] = np.nan, np.inf, 0
    assert power.decode(z, 0, 2) == pytest.approx([np.nan] * 3 + [1], abs=0.01, nan_ok=True)
    assert power.decode(z[:0], 0, 2).shape == (0,)


def test_a_bandwidth_for_each_axis():
    x = np.array([[0, 0], [2, 0], [0, 2], [1, 3]])
    vectors = FractionalPower(vsa.Space("fhrr", 10_000, seed=0), 2, bandwidth=[1, 4])(x)
    expected = np.exp(-((x / [1, 4]) ** 2).sum(axis=1) / 2)
    assert cosine(vectors[0], vectors) == pytest.approx(expected, abs=0.03)


def test_the_users_own_phases(rng):
    phases, x = rng.normal(size=(512, 2)), rng.normal(size=(3, 2))
    close(FractionalPower(SPACE, 2, phases=phases, bandwidth=2)(x), np.exp(0.5j * x @ phases.T))
    shift = FractionalPower(vsa.Space("hrr", 8), phases=-2 * np.pi * np.arange(5) / 8)
    close(shift(2), np.eye(8)[2])


def test_hexagonal_waves_come_in_triples_at_120_degrees():
    power = FractionalPower(vsa.Space("fhrr", 9000, seed=0), 2, kernel="hexagonal")
    waves = (np.angle(power(np.eye(2) / 10)).T @ [1, 1j]).reshape(-1, 3)
    close(waves[:, 1:], waves[:, :2] * np.exp(2j * np.pi / 3), 1e-4)
    vectors = power([[0, 0], [1, 0], [0, 2]])
    assert cosine(vectors[0], vectors) == pytest.approx(np.exp([0, -0.5, -2]), abs=0.03)


class Matrices(vsa.Model):
    """Complex, and yet binding is no elementwise product."""

    dtypes = ("complex64",)

    def sample(self, draws):
        return np.exp(1j * np.pi * draws.uniform(self.dim))

    def bind(self, x, key):
        return (x.reshape(-1, 2, 2) @ key.reshape(-1, 2, 2)).reshape(x.shape)

    adjoint = bind


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FractionalPower(vsa.Space(Matrices, 4)), "elementwise product of complex"),
        (lambda: FractionalPower(vsa.Space("vtb", 4)), "elementwise product of complex"),
        (lambda: FractionalPower(SPACE, 2, bandwidth=[1, 0]), "positive"),
        (lambda: FractionalPower(SPACE, 2, bandwidth=[1, 2, 3]), r"\(2,\)"),
        (lambda: FractionalPower(SPACE, 3, kernel="hexagonal"), "2 features"),
        (lambda: FractionalPower(SPACE, 2, phases=np.ones((2, 512))), r"\(512, 2\)"),
        (lambda: FractionalPower(SPACE).decode(SPACE["a"], 1, 0), "in order"),
        (lambda: FractionalPower(SPACE, 4).decode(SPACE["a"], 0, 1), "up to 3"),
        (lambda: FractionalPower(SPACE, 3).decode(SPACE["a"], 0, 1e9), "smaller box"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
