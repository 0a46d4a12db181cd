import json
from importlib.util import find_spec
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from support import ROOT, TARGETS, Target, close, host, python
from typer.testing import CliRunner

import vsa
from vsa.backends import get_backend
from vsa.backends.torch.precision import rounds_products
from vsa.cli import app
from vsa.kernels import hadamard

needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="Triton runs only on Linux")
GPUS = [t.name for t in TARGETS if t.name in ("torch", "cupy") and "cuda" in t.device]
META = Target("torch", "meta")


@needs_triton
@pytest.mark.parametrize("where", ["interpreter", *GPUS])
def test_kernels(where):
    interpret = {"TRITON_INTERPRET": 1} if where == "interpreter" else {}
    backend = "torch" if interpret else where
    done = python(
        "-m", "scale.cuda_checks", backend, cwd=ROOT / "tests", VSA_KERNELS="cuda", **interpret
    )
    assert done.stdout == "passed\n"


@needs_triton
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "element", "n"),
    [
        ("transform_rows", "fp32", 32768),
        ("transform_rows", "fp16", 2),
        ("transform_rows", "bf16", 1024),
        ("convolve_rows", "fp32", 256),
        ("convolve_rows", "fp32", 16384),
    ],
)
def test_kernels_compile_for_sm_90(name, element, n, tmp_path, monkeypatch):
    import triton
    from triton.backends.compiler import GPUTarget

    from vsa.kernels.hadamard import cuda

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel, options = getattr(cuda, name), cuda.settings(n)
    constants = {key: options.pop(key) for key in ("ROWS", "BITS")}
    types = dict.fromkeys(["x", "y", "out"], f"*{element}") | dict.fromkeys(constants, "constexpr")
    signature = {
        arg: types.get(arg, "fp32" if arg == "scale" else "i32") for arg in kernel.arg_names
    }
    aligned = {
        (i,): [["tt.divisibility", 16]] for i, t in enumerate(signature.values()) if "*" in t
    }
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    compiled = triton.compile(source, GPUTarget("cuda", 90, 32), options)
    assert "sm_90" in compiled.asm["ptx"]
    assert compiled.asm["cubin"]
    assert compiled.metadata.shared <= 227 * 1024  # What a block can have on an H100.


@needs_triton
def test_a_row_too_long_for_shared_memory_takes_the_definition(monkeypatch, rng):
    from triton.runtime.errors import OutOfResources

    from vsa.kernels.hadamard import cuda

    x, backend, kernel = rng.normal(size=(2, 32768)), get_backend("torch"), MagicMock()
    expected, launch = vsa.fwht(x), kernel.__getitem__.return_value
    launch.side_effect = OutOfResources(128 * 1024, 99 * 1024, "shared memory")  # As on sm_86.
    monkeypatch.setattr(cuda, "transform_rows", kernel)
    monkeypatch.setattr("vsa.runtime.primitive._kernel_choice", lambda: "cuda")
    monkeypatch.setattr(type(backend), "host_views", lambda *arrays, **_: None)
    monkeypatch.setattr(type(backend), "on_cuda", lambda *arrays: True)
    close(vsa.fwht(torch.tensor(x).float()), expected)
    assert launch.call_count == 1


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


@pytest.mark.parametrize("target", [t for t in TARGETS if t.name == "torch"], ids=str)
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
