import copy
import os
import pickle

import numpy as np
import pytest
from support import close, host, need_lossless, python

import vsa
from vsa import csps
from vsa.csps import schemes

OWN = ["rotation", "mask", "plain"]


@pytest.mark.parametrize("scheme", csps.available_schemes())
def test_reveal_restores_the_images(eager, scheme, rng):
    pixels = rng.random((2, 3, 5, 7))
    images = eager.array(pixels)
    hidden, secret = csps.conceal(images, scheme, seed=0)
    restored = csps.reveal(hidden, secret)
    for result in (hidden, restored):
        assert (type(result), result.dtype) == (type(images), images.dtype)
        assert result.device == images.device
    close(restored, pixels, 1e-3)
    close(hidden, csps.conceal(pixels.astype(np.float32), scheme, seed=0)[0], 1e-5)


@pytest.mark.parametrize("scheme", csps.available_schemes())
@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (2, 1, 1, 13), (1, 5, 28, 28), (0, 3, 4, 4)])
def test_any_size_and_fresh_secrets(scheme, shape, rng):
    pixels = rng.normal(size=shape)
    hidden, secret = csps.conceal(pixels, scheme)
    assert hidden.shape[:2] == shape[:2]
    assert not np.shares_memory(hidden, pixels)
    close(csps.reveal(hidden, secret), pixels, 1e-6)


@pytest.mark.parametrize(
    ("scheme", "size", "padded"),
    [
        ("rotation", (28, 30), (28, 30)),
        ("hlb", (28, 30), (28, 30)),
        ("hadamard", (28, 28), (32, 32)),
        ("hadamard", (3, 17), (4, 32)),
        ("vtb", (28, 28), (28, 28)),
        ("vtb", (28, 30), (30, 30)),
    ],
)
def test_only_what_needs_it_is_padded(scheme, size, padded):
    assert csps.conceal(np.ones((1, 3, *size)), scheme)[0].shape == (1, 3, *padded)


def test_rotation_is_its_definition(rng):
    pixels = rng.random((1, 2, 3, 5))
    hidden, secret = csps.conceal(pixels)
    angles = 2 * np.pi * np.outer(np.arange(30), np.arange(30)) / 30
    hartley = (np.cos(angles) + np.sin(angles)) / 30**0.5
    expected = pixels.ravel() / np.sqrt(np.mean(pixels**2))
    assert secret.keys.shape == (1, 3, 30)
    assert set(secret.keys.ravel()) == {-1, 1}
    for signs in secret.keys[0]:
        expected = hartley @ (signs * expected)
    close(hidden.ravel(), expected, 1e-12)


def test_a_large_batch_is_hidden_as_its_first_images_are(rng):
    pixels = rng.random((200, 1, 28, 28), np.float32)
    hidden, secret = csps.conceal(pixels, seed=0)
    close(hidden[:2], csps.conceal(pixels[:2], seed=0)[0])
    close(csps.reveal(hidden, secret), pixels)


def test_the_papers_scheme_binds_each_channel(model, rng):
    need_lossless(model)
    pixels = rng.random((2, 3, 8, 8))
    hidden, secret = csps.conceal(pixels, model)
    vectors = pixels.reshape(2, 3, 64)
    if np.iscomplexobj(secret.keys):
        vectors, hidden = (
            x.reshape(2, 3, 2, 32).transpose(0, 1, 3, 2) @ [1, 1j] for x in (pixels, hidden)
        )
    space = vsa.Space(model, vectors.shape[-1])
    close(hidden.reshape(vectors.shape), space.bind(vectors, secret.keys), 1e-12)


def test_a_complex_model_takes_two_pixels_an_element(eager, monkeypatch, rng):
    class Phases(vsa.ElementwiseModel):
        dtypes = ("complex64", "complex128")

        def sample(self, draws):
            return np.exp(1j * np.pi * draws.uniform(self.dim))

    monkeypatch.setattr(schemes, "load_model", lambda _: Phases)
    monkeypatch.setattr(schemes, "build_model", lambda _, __, dim, ___: Phases(dim=dim))
    images = eager.array(rng.random((2, 1, 3, 3)))
    hidden, secret = csps.conceal(images, schemes.Binding("phases"))
    assert (tuple(hidden.shape), hidden.dtype) == ((2, 1, 3, 4), images.dtype)
    close(csps.reveal(hidden, secret), images)


def test_options_reach_the_model():
    hidden, _ = csps.conceal(np.ones((1, 1, 32, 32)), "hlb", mu=0.5, seed=0)
    assert np.abs(hidden).mean() == pytest.approx(0.5, abs=0.01)
    assert np.abs(hidden).std() == pytest.approx(1 / 32, rel=0.1)


@pytest.mark.parametrize("scheme", ["rotation", "mask", "hlb"])
def test_no_two_images_or_calls_share_a_secret(scheme):
    twins = np.ones((2, 1, 32, 32))
    hidden = np.concatenate([csps.conceal(twins, scheme)[0] for _ in range(2)]).reshape(4, -1)
    assert np.abs(np.corrcoef(hidden) - np.eye(4)).max() < 0.25


def test_every_bit_of_a_secret_is_the_systems(monkeypatch):
    monkeypatch.setattr(os, "urandom", lambda count: b"\xff" * count)
    assert (csps.conceal(np.ones((3, 1, 9, 9)))[1].keys == -1).all()


def test_a_seed_repeats_the_secrets():
    first, again, other = (csps.conceal(np.ones((2, 1, 8, 8)), seed=s)[0] for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert not np.allclose(first[0], first[1])


@pytest.mark.parametrize("image", [np.zeros(1024), np.eye(1, 1024, 5), np.full(1024, 1e30)])
def test_extreme_images_look_like_noise_too(image):
    from scipy import stats

    pixels = image.reshape(1, 1, 32, 32).astype(np.float32)
    hidden, secret = csps.conceal(pixels, seed=0)
    assert np.mean(hidden**2) == pytest.approx(1, rel=1e-5)
    assert stats.kstest(hidden.ravel(), "norm").pvalue > 0.01
    close(csps.reveal(hidden, secret), pixels)


def test_the_wrong_secret_reveals_nothing(rng):
    pixels = rng.random((1, 1, 32, 32))
    wrong = csps.reveal(csps.conceal(pixels, seed=0)[0], csps.conceal(pixels, seed=1)[1])
    assert abs(np.corrcoef(wrong.ravel(), pixels.ravel())[0, 1]) < 0.1


def test_a_mask_goes_through_a_linear_host(eager, rng):
    pixels, weights = rng.random((4, 2, 3, 3)), rng.normal(size=(18, 5))
    hidden, secret = csps.conceal(eager.array(pixels), "mask", seed=0)

    def linear(x):
        return eager.array(host(x).reshape(4, 18) @ weights)

    close(csps.reveal(linear(hidden), secret.after(linear)), pixels.reshape(4, 18) @ weights, 1e-3)
    with pytest.raises(ValueError, match="rotation cannot go through a host"):
        csps.conceal(pixels)[1].after(linear)


def test_a_mask_leaves_no_trace_in_the_last_bits():
    # Box-Muller angles are odd multiples of π/2³², and would stay so where the pixels are zero.
    pixels = np.eye(1, 400).reshape(1, 1, 20, 20)
    pairs = csps.conceal(pixels, "mask", seed=0)[0].reshape(-1, 2)
    steps = np.arctan2(pairs[:, 1], pairs[:, 0]) * 2**31 / np.pi
    assert np.mean(np.abs(steps % 1 - 0.5) < 0.05) < 0.2


def test_number_types(eager):
    pixels = np.arange(48).reshape(1, 3, 4, 4) * 5
    hidden, secret = csps.conceal(eager.array(pixels, "uint8"))
    assert host(hidden).dtype == np.float32
    close(csps.reveal(hidden, secret), pixels)
    for scheme, dtype in (("rotation", np.float16), ("mask", np.float32)):
        hidden, secret = csps.conceal(eager.array(pixels, "float16"), scheme)
        assert host(hidden).dtype == dtype
        close(csps.reveal(hidden, secret), pixels, 3e-3)


def test_reveal_is_traceable(backend, rng):
    pixels = rng.random((2, 1, 4, 4))
    hidden, secret = csps.conceal(backend.array(pixels))
    close(backend.call(lambda reply: csps.reveal(reply, secret), hidden), pixels)


def test_a_trace_may_not_keep_fresh_secrets():
    import jax

    images = np.ones((1, 1, 4, 4), np.float32)
    with pytest.raises(ValueError, match="use them for every call"):
        jax.jit(lambda x: csps.conceal(x)[0])(images)
    close(jax.jit(lambda x: csps.conceal(x, seed=1)[0])(images), csps.conceal(images, seed=1)[0])


@pytest.mark.parametrize("scheme", [*OWN, "hlb"])
def test_secrets_copy_but_do_not_print(scheme):
    hidden, secret = csps.conceal(np.ones((1, 1, 4, 4)), scheme)
    for twin in (copy.deepcopy(secret), pickle.loads(pickle.dumps(secret))):
        close(csps.reveal(hidden, twin), np.ones((1, 1, 4, 4)))
    assert "array" not in repr(secret)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([np.ones((8, 8))], {}, r"\(n, channels, height, width\), not \(8, 8\)"),
        ([np.ones((1, 0, 8, 8))], {}, r"not \(1, 0, 8, 8\)"),
        ([np.full((1, 1, 2, 2), np.nan)], {}, "NaN or infinite"),
        ([np.ones((1, 1, 2, 2), complex)], {}, "images are real"),
        ([np.ones((1, 1, 2, 2)), "hbl"], {}, "unknown scheme 'hbl'. There are: rotation, .*hlb"),
        ([np.ones((1, 1, 2, 2))], {"mu": 1}, "rotation has no option 'mu'; it has: rounds"),
        ([np.ones((1, 1, 2, 2))], {"rounds": 0}, "rounds must be at least 1"),
        ([np.ones((1, 1, 2, 2)), "mask"], {"sigma": 0}, "sigma must be a positive"),
        ([np.ones((1, 1, 2, 2)), "hlb"], {"mu": -1}, "mu must be a positive"),
    ],
)
def test_bad_arguments(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        csps.conceal(*arguments, **options)


def test_a_secret_fits_only_its_own_batch():
    import torch

    hidden, secret = csps.conceal(np.ones((2, 1, 4, 4)))
    with pytest.raises(ValueError, match=r"\(2, 1, 4, 4\), not \(1, 1, 4, 4\)"):
        csps.reveal(hidden[:1], secret)
    with pytest.raises(TypeError, match=r"torch.*numpy"):
        csps.reveal(torch.tensor(hidden), secret)
    with pytest.raises(TypeError, match="second result of conceal"):
        csps.reveal(secret, hidden)


def test_hiding_and_the_command_load_no_large_library():
    code = (
        "import sys, vsa.cli, vsa.csps; vsa.csps.conceal([[[[1.0, 2.0]]]]);"
        "print(*{'torch', 'sklearn', 'matplotlib', 'PIL'} & set(sys.modules))"
    )
    assert python("-c", code).stdout.strip() == ""


def test_a_mask_that_would_round_the_image_away_is_refused():
    images = np.ones((1, 1, 4, 4))
    close(csps.reveal(*csps.conceal(images, "mask", sigma=1e9)), images)
    with pytest.raises(ValueError, match="round the image away"):
        csps.conceal(images.astype(np.float32), "mask", sigma=1e9)
