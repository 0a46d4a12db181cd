"""On a stand-in for a GPU, and for one without float64, results are those of the CPU."""

import numpy as np
import pytest
import torch
from scale.stand_in import OnDevice, StandIn, cuda_products
from support import close, host

import vsa
from vsa import encoders
from vsa.backends.torch.precision import full_precision
from vsa.kernels import matmul


@pytest.fixture(params=["gpu", "mps"])
def device(request):
    with StandIn(float64=request.param == "gpu") as stand_in:
        yield stand_in


@pytest.fixture
def tf32():
    with cuda_products("tf32"):
        yield


def there(values, dtype=np.float32):
    return torch.from_numpy(np.array(values, dtype)).to("meta")


def agree(job, model="hlb", dim=256, tolerance=1e-4, **options):
    """Run `job(space, array)` on the device and on the CPU."""
    results = []
    for place in ("meta", "cpu"):
        space = vsa.Space(model, dim, backend="torch", device=place, seed=0, **options)
        results.append(job(space, lambda x, dtype=np.float32, to=place: there(x, dtype).to(to)))
    assert type(results[0]) is OnDevice
    close(*results, tolerance)


def test_the_stand_in_has_a_devices_limits(device, tf32):
    x = there([[1 + 2**-12]])
    assert (device.uploads, (x @ x).item(), device.downloads) == (1, 1, 1)
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(1)
    with pytest.raises(NotImplementedError):
        x.int() @ x.int()
    if not device.float64:
        with pytest.raises(TypeError, match="float64"):
            x.double()


@pytest.mark.parametrize("n", [512, 96])
def test_the_transform_of_integers_is_exact(device, n, rng):
    x = rng.integers(-(2**53), 2**53, (2, n))
    assert np.array_equal(host(vsa.fwht(there(x, np.int64))), vsa.fwht(x))
    close(vsa.ifwht(there(x, np.int64)), vsa.ifwht(x))


def test_encoders_in_int8(device):
    texts = ["a longer text than the others", "", "abc", "abcabc" * 200]
    for job in [
        lambda space, _: encoders.NGram(space)(texts),
        lambda space, array: encoders.Record(space, 2, levels=5)(array([[0, 0.5], [1, 0.2]])),
        lambda space, _: encoders.from_set(vsa.Codebook(space, 9), [[1, 2, 5], [3]]),
    ]:
        agree(job, "map-b", tolerance=0, dtype="int8")


def test_wide_integers_keep_their_levels(device):
    space = vsa.Space("hlb", 256, backend="torch", device="meta", seed=0)
    level = encoders.Level(space, 5, low=10**12, high=10**12 + 4)
    close(level(there(10**12 + np.arange(5), np.int64)), level(10**12 + np.arange(5)), 0)
    small = encoders.Level(space, 5, low=0, high=4)
    assert small.decode(small(there([3, 0], np.int32))).tolist() == [3, 0]


@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
def test_one_to_many_similarity_at_any_scale(device, scale, rng, monkeypatch):
    monkeypatch.setattr("vsa.kernels.similarity._WORTH_WAITING", 0)
    x = rng.normal(size=(2, 5, 256))
    x[1, 3] *= scale
    agree(lambda space, array: space.similarity(array(x), array(x[:1, :1])))
    agree(lambda space, array: space.similarity(array(x[:, :, None]), array(x[0, :3])))


def test_tf32_reaches_neither_a_product_nor_its_gradient(device, tf32, rng):
    a, b, g = rng.normal(size=(3, 8, 16)), rng.normal(size=(16, 8)), rng.normal(size=(3, 8, 8))
    operands = [there(x).requires_grad_() for x in (a, b)]
    product = matmul(*operands)
    gradients = torch.autograd.grad(product, operands, there(g))
    for found, expected in zip(
        (product, *gradients), (a @ b, g @ b.T, (a.mT @ g).sum(0)), strict=True
    ):
        close(found, expected, 1e-6)
    assert device.largest == operands[0].nbytes
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"


def test_tf32_does_not_reach_a_convolution(device, rng):
    images, filters = rng.normal(size=(2, 1, 1, 3, 3))
    x, expected = (there(images), there(filters)), (images * filters).sum()
    with full_precision(x[0].device):
        assert torch.conv2d(*x).item() == pytest.approx(expected, rel=1e-5)
    assert torch.conv2d(*x).item() != pytest.approx(expected, rel=1e-5)  # cuDNN's default


def test_a_setting_still_follows_the_wider_one():
    with cuda_products("none"):
        with torch.backends.flags(fp32_precision="tf32"), full_precision(torch.device("cpu")):
            assert torch.backends.cuda.matmul.fp32_precision == "ieee"
        assert torch.backends.cuda.matmul.fp32_precision == "none"
