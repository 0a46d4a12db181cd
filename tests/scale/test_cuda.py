import json
from importlib.util import find_spec
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from support import ROOT, TORCH_TARGETS, Target, close, host, python
from typer.testing import CliRunner

import vsa
from vsa.backends import get_backend
from vsa.backends.torch.precision import rounds_products
from vsa.cli import app
from vsa.kernels import hadamard
from vsa.memory.index.ranking import top_k
from vsa.runtime.rows import Rows

needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="Triton runs only on Linux")
META = Target("torch", "meta")


@needs_triton
def test_kernels_in_the_interpreter():
    path = ROOT / "tests/scale/test_cuda_kernels.py"
    done = python("-m", "pytest", "-n0", "-q", path, cwd=ROOT, TRITON_INTERPRET=1)
    assert " passed" in done.stdout


@pytest.fixture
def driver(monkeypatch, tmp_path):
    """Triton compiles for an H100, and its launches do nothing."""
    import triton
    from triton.backends.compiler import GPUTarget

    from vsa.runtime.cuda import launching

    if torch.cuda.is_available():
        pytest.skip("the kernels run on the real thing")
    driver, backend = MagicMock(), get_backend("torch")
    driver.get_current_target.return_value = GPUTarget("cuda", 90, 32)
    driver.utils.get_device_properties.return_value = {"max_shared_mem": 227 * 1024}
    driver.utils.load_binary.return_value = 1, 1, 0, 0, 1024
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("vsa.runtime.cuda.obstacle", lambda: None)
    monkeypatch.setattr("vsa.runtime.primitive._kernel_choice", lambda: "cuda")
    monkeypatch.setattr(type(backend), "host_views", lambda *arrays, **_: None)
    monkeypatch.setattr(type(backend), "on_cuda", lambda *arrays: True)
    yield driver
    launching._ready.clear()


@needs_triton
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "work",
    [
        lambda x: vsa.fwht(x.bfloat16()),
        lambda x: vsa.kernels.dyadic_convolve(x, x),
        lambda x: vsa.kernels.guarded_divide(x, x),
        lambda x: vsa.kernels.cosine(x, x),
        lambda x: vsa.kernels.majority(x, 256),
        lambda x: vsa.kernels.multiply_accumulate(Rows(x, torch.tensor([1, 0])), x),
        lambda x: top_k(x, k=3),
    ],
)
def test_kernels_compile_for_sm_90(work, driver):
    work(torch.ones(2, 256))
    assert driver.launcher_cls.return_value.call_count == 1


@needs_triton
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_row_too_long_for_shared_memory_is_taken_in_parts(driver, monkeypatch):
    monkeypatch.setattr(
        "triton.compiler.compiler.max_shared_mem", lambda device: 99 * 1024
    )  # sm_86
    assert vsa.fwht(torch.ones(2, 32768)).shape == (2, 32768)
    (launch,) = driver.launcher_cls.return_value.call_args_list
    assert launch.args[-1] == 16384


@needs_triton
def test_a_kernel_that_cannot_be_built_leaves_the_call_to_the_definition(driver, monkeypatch):
    monkeypatch.setattr("vsa.runtime.cuda.launching.kernel_choice", lambda: "auto")
    driver.launcher_cls.side_effect = RuntimeError("Failed to find C compiler")
    with pytest.warns(UserWarning, match="Failed to find C compiler"):
        assert vsa.fwht(torch.tensor([1.0, 2.0])).tolist() == [3, -1]


def test_without_triton_a_gpu_takes_the_definitions():
    code = """
import torch, vsa
backend = vsa.backends.get_backend("torch")
backend.host_views, backend.on_cuda = lambda *arrays, **_: None, lambda *arrays: True
print(vsa.fwht(torch.tensor([1.0, 2.0])).tolist())
"""
    assert python("-c", code, CUDA_VISIBLE_DEVICES="").stdout == "[3.0, -1.0]\n"
    required = python("-c", code, check=False, CUDA_VISIBLE_DEVICES="", VSA_KERNELS="cuda")
    assert "VSA_KERNELS=cuda is set, but Torch" in required.stderr


def test_jax_without_its_cpu(monkeypatch):
    """As under JAX_PLATFORMS=cuda."""
    gpu = MagicMock(platform="gpu", __str__=lambda _: "cuda:0")

    def local_devices(backend=None):
        if backend == "cpu":
            raise RuntimeError("Unknown backend cpu")
        return [gpu]

    monkeypatch.setattr("jax.local_devices", local_devices)
    assert get_backend("jax").device("cuda") is get_backend("jax").device("cuda:0") is gpu
    listed = json.loads(CliRunner().invoke(app, ["info", "--json"]).stdout)["backends"]
    assert {found["name"]: found["devices"] for found in listed}["jax"] == ["cuda:0"]


def test_the_default_for_one_best_match_does_not_sort(monkeypatch):
    """CuPy takes this default."""
    backend = get_backend("array-api-strict")
    monkeypatch.setattr(backend.xp, "argsort", None)
    best, place = backend.top_k(backend.from_numpy(np.array([[1.0, 3.0, 3.0]])), 1)
    assert (host(best).tolist(), host(place).tolist()) == ([[3.0]], [[1]])


@pytest.mark.parametrize("kind", [vsa.Codebook, vsa.HadamardCodebook, vsa.PackedCodebook])
def test_codebooks_never_read_the_device(kind):
    """Torch's meta device has no values, so any copy to the host is an error."""
    space = META.space("map-b", 256)
    book, keys = kind(space, 600), space.random(2)
    found = book.search(space.normalize(space.unbind(book.encode([1, 599], keys), keys)), 3)
    for result in (found.indices, found.scores, book[[1, 2]][:, :3]):
        assert (result.device.type, result.shape) == ("meta", (2, 3))


def test_a_device_keeps_its_constants(monkeypatch):
    x, calls = META.array(np.ones((2, 4096))), []
    with torch.inference_mode():
        vsa.fwht(x)
    vsa.fwht(x.requires_grad_()).sum().backward()
    monkeypatch.setattr(get_backend("torch"), "from_numpy", lambda *args: calls.append(args))
    assert vsa.fwht(x).is_meta
    assert calls == []


@pytest.mark.parametrize("target", TORCH_TARGETS, ids=str)
def test_a_lower_matmul_precision_does_not_reach_us(target, rng):
    x, space = rng.normal(size=(256, 1024)), target.space("vtb", 1024)
    vectors = target.array(x)
    torch.set_float32_matmul_precision("medium")
    try:
        assert all(map(rounds_products, ["cpu", "cuda"]))  # Not all hardware makes use of it.
        bound = space.bind(vectors, vectors)
        transformed = hadamard.transform.declared.definition(vectors)
    finally:
        torch.set_float32_matmul_precision("highest")
    close(bound, Target("numpy").space("vtb", 1024).bind(x, x))
    close(transformed, vsa.fwht(x))


def test_encoders_never_read_the_device(model):
    space, rows = META.space(model, 256), META.array(np.zeros((9, 4)))
    results = [
        vsa.encoders.Level(space, 10)(rows[:, 0]),
        vsa.encoders.Circular(space, 10)(rows[:, 0]),
        vsa.encoders.Record(space, 4, levels=10)(rows),
        vsa.encoders.Projection(space, 4)(rows),
        vsa.encoders.Projection(space, 4, sinusoid=True)(rows),
        vsa.encoders.NGram(space)(["a text"] * 9),
    ]
    assert {(result.device.type, result.shape) for result in results} == {("meta", (9, 256))}
