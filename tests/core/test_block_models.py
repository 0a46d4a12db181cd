"""`bsbc`, `mcr` and `ghrr` against their definitions, and the first two against torchhd."""

import numpy as np
import pytest
import torch
import torchhd
from scipy.linalg import polar
from support import close, cosine, host

import vsa
from vsa.encoders import Circular, FractionalPower, Level, Thermometer


def theirs(kind, size, *batch, length=48):
    seeded = torch.Generator().manual_seed(sum(batch))
    x = torchhd.random(int(np.prod(batch)), length, kind, block_size=size, generator=seeded)
    return x.reshape(*batch, length)


def integers(x):
    return x.as_subclass(torch.Tensor).numpy()


@pytest.mark.parametrize(
    ("name", "kind", "size"),
    [
        *(("bsbc", "BSBC", size) for size in (2, 4, 5, 8, 16, 64)),
        *(("mcr", "MCR", size) for size in (2, 7, 16)),
        ("mcr", "CGR", 8),
    ],
)
def test_the_algebra_is_torchhds(name, kind, size):
    options = {"dim": 48 * size, "block": size} if name == "bsbc" else {"dim": 48, "modulus": size}
    space, a, b = vsa.Space(name, **options), theirs(kind, size, 3, 5), theirs(kind, size, 5)
    x, y = (space.model.from_integers(integers(v)) for v in (a, b))
    for ours, wanted in [
        (space.bind(x, y), a.bind(b)),
        (space.unbind(x, y), a.bind(b.inverse())),
        (space.inverse(y), b.inverse()),
        (space.bind_all(x), a.multibind()),
        (space.permute(x, -3), a.permute(-3)),
        (space.identity(), 0 * b[0]),
    ]:
        close(ours, space.model.from_integers(integers(wanted)))
        close(space.model.to_integers(ours), integers(wanted), 0)
    close(space.bind_bundle(x, y), space.model.from_integers(integers(a.bind(b))).sum(axis=-2))
    if kind == "CGR":  # It bundles by the commonest value, and so agrees only in binding.
        return
    # Ties are settled differently, so the two bundles need only be equally near to the sum.
    total, bundle = space.bundle(x), space.model.from_integers(integers(a.multibundle()))
    close(cosine(space.normalize(total), total), cosine(bundle, total))
    if name == "bsbc":
        matches = integers(a[0].cosine_similarity(b))
        close(space.similarity(x[0][:, None], y), (size * matches - 1) / (size - 1))
    else:
        angles = 2 * np.pi / size * (integers(a) - integers(b))
        close(space.similarity(x, y), np.cos(angles).mean(axis=-1))


@pytest.mark.parametrize("name", ["bsbc", "mcr"])
def test_integers_come_back_on_every_backend(backend, name):
    space = backend.space(name, 64)
    x = space.random(3)
    compact = backend.call(space.model.to_integers, x)
    assert set(host(compact).ravel()) <= set(range(16))
    close(backend.call(space.model.from_integers, compact), x)


@pytest.mark.parametrize(("name", "options"), [("bsbc", {}), ("mcr", {}), ("mcr", {"modulus": 2})])
@pytest.mark.parametrize("terms", [2, 4, 8])
def test_ties_leave_unrelated_bundles_unrelated(name, options, terms):
    space = vsa.Space(name, 4096, seed=0, **options)
    x = space.random(100 * terms).reshape(100, terms, -1)
    bundles = space.normalize(space.bundle(x))
    close(bundles, space.model.from_integers(space.model.to_integers(bundles)))
    assert abs(cosine(bundles[:50], bundles[50:]).mean()) < 0.008
    assert np.ptp(cosine(bundles[:, None], x).mean(axis=0)) < 0.02


@pytest.mark.parametrize("name", ["bsbc", "mcr", "ghrr"])
def test_levels_and_permutations_keep_the_models_kind(name):
    space = vsa.Space(name, 1024, seed=0)
    for x in (Level(space, 9).vectors, Circular(space, 6).vectors, space.permute(space["x"], 5)):
        close(space.normalize(x), x, 1e-4)


@pytest.mark.parametrize("side", [1, 2, 3, 4, 5])
def test_ghrr_multiplies_unitary_matrices(side):
    space = vsa.Space("ghrr", 200 * side**2, block=side, seed=0)

    def matrices(v):
        return v.reshape(*v.shape[:-1], 200, side, side).astype(complex)

    x, y = space.random(6).reshape(2, 3, -1), space.random(3)
    a, b = matrices(x), matrices(y)
    close(a @ a.conj().mT, np.broadcast_to(np.eye(side), a.shape))
    # Under the Haar measure, the trace has mean 0 and variance 1.
    traces = np.trace(a, axis1=-2, axis2=-1)
    assert (abs(traces.mean()), traces.var()) == pytest.approx((0, 1), abs=0.1)
    close(matrices(space.bind(x, y)), a @ b)
    close(matrices(space.bind_bundle(x, y)), (a @ b).sum(axis=1))
    close(matrices(space.unbind(x, y)), a @ b.conj().mT)
    close(matrices(space.unbind_key(x, y)), b.conj().mT @ a)
    close(space.similarity(x, y), np.einsum("...kij,...kij", a, b.conj()).real / (200 * side))
    nearest = [polar(matrix)[0] for matrix in b.sum(axis=0)]
    close(matrices(space.normalize(space.bundle(y))), nearest, 1e-3)
    swapped = space.similarity(space.bind(x, y), space.bind(y, x))
    assert swapped.mean() == pytest.approx(side**-2, abs=0.05)


@pytest.mark.parametrize("name", ["bsbc", "ghrr", "vtb"])
def test_fractional_powers_refuse_blocks_and_matrices(name):
    with pytest.raises(ValueError, match="needs the law that binding is an elementwise product"):
        FractionalPower(vsa.Space(name, 64))


def test_what_binds_arbitrary_vectors_refuses_block_codes():
    space = vsa.Space("bsbc", 64)
    for use in (
        lambda: Thermometer(space),
        lambda: vsa.HadamardCodebook(space, 10),
        lambda: vsa.csps.conceal(np.ones((1, 1, 8, 8)), "bsbc"),
    ):
        with pytest.raises(ValueError, match="needs the law 'lossless'"):
            use()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("bsbc", {"block": 7}, "63 and 70"),
        ("ghrr", {"block": 3}, "63 and 72"),
        ("bsbc", {"block": 0}, "block must be"),
        ("ghrr", {"block": 2.0}, "block must be"),
        ("mcr", {"modulus": 1}, "modulus must be"),
    ],
)
def test_bad_options(name, options, message):
    with pytest.raises(ValueError, match=message):
        vsa.Space(name, 64, **options)
