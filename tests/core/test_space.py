import numpy as np
import pytest
import torch
from support import Target, close, cosine, host

import vsa


def test_bundles(backend, model):
    space = backend.algebra(model, 16)
    x = space.random(3)
    close(space.bundle(x), host(x).sum(axis=0))
    close(space.bundle(x[:1, :]), x[0, :], 0)
    close(space.bundle(x[:0, :]), np.zeros(16), 0)
    close(space.bind_bundle(x[:0, :], x[:0, :]), np.zeros(16), 0)
    close(space.bind_all(x[:0, :]), space.identity())


def test_empty_batches(backend, model):
    space = backend.algebra(model, 16)
    none = space.random(0)
    assert none.shape == space.unbind(none, none).shape == space.permute(none).shape == (0, 16)
    assert space.normalize(none).shape == space.inverse(none).shape == (0, 16)
    assert space.similarity(none, none).shape == space.estimate_rho(none).shape == (0,)


def test_other_axes(backend, rng):
    space, x = backend.algebra("map-c", 8), rng.standard_normal((2, 3, 8))
    close(space.bundle(backend.array(x), axis=0), x.sum(axis=0))
    close(space.bind_all(backend.array(x), axis=0), x.prod(axis=0))
    with pytest.raises(ValueError, match="not a batch axis"):
        space.bundle(backend.array(x), axis=-1)


@pytest.mark.parametrize(
    ("x_batch", "key_batch"),
    [((3, 5), (5,)), ((2, 1, 7), (3, 7)), ((4, 1), (6,)), ((40, 60), (60,)), ((2500,), (2500,))],
)
def test_batches_broadcast_at_any_size(eager, model, rng, x_batch, key_batch):
    space = eager.space(model, 256)
    reference = vsa.Space(model, 256, seed=0)
    x, key = (reference.random(np.prod(s)).reshape(*s, 256) for s in (x_batch, key_batch))
    pairs = zip(*(v.reshape(-1, 256) for v in np.broadcast_arrays(x, key)), strict=True)
    singly = np.reshape(
        [reference.bind(*pair) for pair in pairs], np.broadcast_shapes(x.shape, key.shape)
    )
    close(space.bind(space.asarray(x), space.asarray(key)), singly)
    close(space.bind_bundle(space.asarray(x), space.asarray(key)), singly.sum(axis=-2), 1e-4)


def test_unbind_key(backend, model):
    space = backend.algebra(model, 256)
    x, key = space["x"], space["key"]
    assert cosine(space.unbind_key(space.bind(x, key), x), key) > 0.5
    close(space.unbind_key(space.bind(x, key), x, exact=True), key, 1e-2)


def test_whole_powers(backend, model):
    space, plain = backend.algebra(model, 64), Target("numpy").space(model, 64)
    x = space.random(2)
    if "associative" not in plain.model.laws:
        with pytest.raises(ValueError, match="needs the law 'associative'"):
            space.power(x, 2)
        return
    close(space.power(x, 5), plain.bind_all([host(x)] * 5), 1e-4)
    close(space.power(x, 0), np.stack([plain.identity()] * 2))
    close(space.power(x, -1.0), plain.inverse(host(x), exact=True), 1e-3)


@pytest.mark.parametrize("name", ["fhrr", "hrr"])
def test_real_powers(backend, name):
    space, t = backend.algebra(name, 33), np.array([[0.3], [-1.5], [2]])
    x = space.random(2)
    if name == "fhrr":
        expected = host(x).astype(complex) ** t[..., None]
    else:
        expected = np.fft.irfft(np.fft.rfft(host(x).astype(float)) ** t[..., None], 33)
    close(space.power(x, backend.array(t)), expected, 1e-4)
    close(space.power(x, t.tolist()), expected, 1e-4)
    close(space.power(x, 0.3), expected[0], 1e-4)
    close(space.power(0 * x, 0.5), np.zeros((2, 33)), 0)


def test_a_power_has_a_gradient_in_its_exponent():
    space, t = vsa.Space("fhrr", 8, backend="torch"), torch.tensor(0.7, requires_grad=True)
    space.power(space["x"], t).real.sum().backward()
    phases = np.angle(host(space["x"]))
    close(t.grad, -np.sum(phases * np.sin(0.7 * phases)), 1e-4)


def test_a_real_model_has_no_fractional_powers():
    with pytest.raises(ValueError, match="needs the law that binding is an elementwise product"):
        vsa.Space("hlb", 4).power([1, 2, 3, 4], 0.5)
    with pytest.raises(TypeError, match="real number"):
        vsa.Space("fhrr", 1).power([1], 1j)


def test_estimate_rho(backend, model):
    space = backend.algebra(model, 4096)
    estimate = space.estimate_rho(space.bind_bundle(space.random(20), space.random(20)))
    assert float(host(estimate)) == pytest.approx(20, rel=0.1)


def test_permute_known_value(backend):
    shifted = backend.algebra("hlb", 3).permute(backend.array([[0, 1, 2], [3, 4, 5]]))
    close(shifted, [[2, 0, 1], [5, 3, 4]], 0)


def test_permute_composes(backend, model):
    space = backend.algebra(model, 64)
    x = space["x"]
    close(space.permute(space.permute(x), 2), space.permute(x, 3), 0)
    close(space.permute(x, 0), x, 0)


def test_similarity(backend, rng):
    space, x, y = backend.algebra("hlb", 33), *rng.standard_normal((2, 4, 33))
    close(space.similarity(backend.array(x), backend.array(y)), cosine(x, y))
    close(space.similarity(backend.array(x[:, None]), backend.array(y)), cosine(x[:, None], y))
    close(space.similarity(backend.array(y), backend.array(x[:, None])), cosine(x[:, None], y))
    close(space.similarity(backend.array(0 * x), backend.array(y)), np.zeros(4), 0)
    close(space.similarity(backend.array(x > 0, "int8"), backend.array(y)), cosine(x > 0, y))
    rho = backend.array([1, 4, 9, 16])
    close(space.similarity(backend.array(x), backend.array(x), rho), [1, 2, 3, 4])


@pytest.mark.parametrize("length", [1, 2])
@pytest.mark.parametrize("operation", ["bind", "unbind", "similarity", "bind_bundle"])
def test_wrong_length_names_both(backend, operation, length):
    with pytest.raises(ValueError, match=rf"\(4,\) and \({length},\)"):
        getattr(backend.algebra("hlb", 4), operation)(
            backend.array([1] * 4), backend.array([1] * length)
        )


def test_two_libraries_are_named():
    x, y = (vsa.Space("hlb", 4, backend=name)["x"] for name in ("numpy", "torch"))
    with pytest.raises(TypeError, match=r"numpy.*torch"):
        vsa.Space("hlb", 4).bind(x, y)


def test_operations_follow_the_arrays(eager):
    x = eager.array([[1, 2, 3, 4]])
    assert type(vsa.Space("hrr", 4).bind(x, [1, 0, 0, 0])) is type(x)
    close(vsa.Space("hrr", 4).bundle([x, x]), [[2, 4, 6, 8]])


def test_asarray_between_backends(eager):
    for name in ("numpy", "torch", "jax"):
        x = vsa.Space("hlb", 8, backend=name, seed=0).random(2)
        close(eager.space("hlb", 8).asarray(x), x, 0)


def test_backend_from_the_environment(monkeypatch):
    monkeypatch.setenv("VSA_BACKEND", "torch")
    assert vsa.Space("hlb", 4).backend == "torch"
    assert vsa.Space("hlb", 4, backend="jax").backend == "jax"


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"model": "hbl"}, ValueError, "did you mean 'hlb'.*Installed: .*vtb.*pip install"),
        ({"backend": "pytorch"}, ValueError, "Installed: numpy, torch, jax.*pip install"),
        ({"device": "cuda:99"}, ValueError, "no device 'cuda:99'"),
        ({"dtype": "int8"}, ValueError, "not int8"),
        ({"backend": "jax", "dtype": "float64"}, ValueError, "JAX_ENABLE_X64"),
        ({"dim": 0}, ValueError, "at least 1"),
        ({"dim": 10**12}, ValueError, "at most"),
        ({"dim": 4.0}, TypeError, "integer"),
        ({"mu": -1}, ValueError, "positive"),
        ({"sigma": 1}, TypeError, "no option 'sigma'; it has: mu"),
    ],
)
def test_bad_settings(arguments, error, message):
    with pytest.raises(error, match=message):
        vsa.Space(**{"model": "hlb", "dim": 4, **arguments})


def test_missing_backend_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(vsa.backends, "find_spec", lambda name: None)
    monkeypatch.setattr(vsa.backends, "_loaded", {})
    with pytest.raises(ImportError, match=r"Installed: numpy\..*pip install torch"):
        vsa.Space("hlb", 4, backend="torch")


@pytest.mark.parametrize("key_shape", [(2400, 1000), (1000,), (2, 1, 1000)])
def test_a_product_shared_among_threads(key_shape, rng):
    x, key = (rng.normal(size=shape).astype("float32") for shape in ((2400, 1000), key_shape))
    np.testing.assert_array_equal(vsa.Space("map-c", 1000).bind(x, key), x * key)


def test_large_complex_keys(eager):
    space = eager.space("fhrr", 1001)
    z, keys = space.random(2)[:, None, :], space.random(20)
    close(space.unbind(z, keys), host(z) * host(keys).conj())


@pytest.mark.parametrize("dtype", [0, 1])
def test_column_major_input(model, dtype):
    space = Target("numpy").space(model, 1024)
    x, y = (space.random(171).astype(space.model.dtypes[dtype]) for _ in range(2))
    whole, part = np.asfortranarray(x), np.asfortranarray(np.tile(y, (2, 2)))[171:, 1024:]
    for operation in (space.bind, space.unbind, space.similarity, space.bind_bundle):
        close(operation(whole, part), operation(x, y), 1e-4)
    for operation in (space.normalize, space.permute, vsa.fwht):
        close(operation(whole), operation(x), 1e-4)
        close(operation(part), operation(y), 1e-4)
    assert np.array_equal(whole, x)
