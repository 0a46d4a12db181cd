"""The tuned kernels under threads, forks, other CPUs and unwritable caches."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import close, python

import vsa
from vsa.backends import get_backend
from vsa.runtime.threads import run_tasks, with_team

KERNELS_AGREE = """if True:
    import numpy as np, vsa
    from scipy.linalg import hadamard
    rng = np.random.default_rng(0)
    for n in (2, 8, 64, 1024):
        x = rng.standard_normal((3, n), np.float32)
        np.testing.assert_allclose(vsa.fwht(x), x @ hadamard(n), atol=1e-3)
    x, y = rng.standard_normal((2, 960), np.float32)
    expected = np.fft.irfft(np.fft.rfft(x) * np.fft.rfft(y))
    np.testing.assert_allclose(vsa.kernels.circular_convolve(x, y), expected, atol=1e-3)
"""
SEARCH_AGREES = """
    space = vsa.Space("map-b", 100, seed=0)
    for book in (vsa.Codebook(space, 300), vsa.PackedCodebook(space, 300)):
        assert book.search(book[[7, 299]]).labels == [[7], [299]]
"""


def test_import_is_light():
    heavy = "{'torch', 'jax', 'cupy', 'numba', 'importlib.metadata', 'vsa_hlb', 'rich', 'scipy'}"
    assert python("-c", f"import sys, vsa; print({heavy} & set(sys.modules))").stdout == "set()\n"


def test_many_threads(rng):
    x = rng.standard_normal((600, 1024), np.float32)
    expected = vsa.fwht(x)
    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(vsa.fwht, [x] * 24):
            assert np.array_equal(result, expected)


def test_errors_in_helper_threads_reach_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_tasks(lambda i: 1 / (i - 5), 8)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_fork_and_thread_limit():
    code = """if True:
        import multiprocessing, threading, numpy as np, vsa
        x = np.ones((2048, 1024), np.float32)
        def total(_):
            return float(vsa.fwht(x).sum())
        total(0)
        print(threading.active_count())
        vsa.set_num_threads(3)
        total(0)
        print(threading.active_count())
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(set(pool.map(total, range(4))))
    """
    assert python("-c", code, VSA_NUM_THREADS=1).stdout.split() == ["1", "3", "{2097152.0}"]


def test_versions_of_a_kernel_share_no_cache_file(tmp_path):
    """Two processes that wrote one index at once could leave it pointing at the other's code."""
    code = "import numpy as np, vsa; [vsa.kernels.rescale(np.ones(4, t), 1.0) for t in 'fd']"
    python("-c", code, NUMBA_CACHE_DIR=tmp_path)
    python("-c", code, NUMBA_CACHE_DIR=tmp_path, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    assert len([*tmp_path.rglob("*.nbi")]) == len([*tmp_path.rglob("*.nbc")]) == 4


def test_a_forked_child_does_not_wait_for_torch_s_threads():
    code = """if True:
        import multiprocessing, numpy as np, torch, vsa
        x = torch.from_numpy(np.ones((2048, 1024), np.float32))
        def total(_):
            return float(vsa.fwht(x).numpy().sum())
        print(total(0))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.map(total, [0]))
    """
    done = python("-c", code, VSA_NUM_THREADS=2, OMP_NUM_THREADS=2)
    assert done.stdout.split() == ["2097152.0"] * 2


def test_recycled_memory_is_never_in_use(rng):
    x = rng.standard_normal((2048, 1024), np.float32)
    row = vsa.fwht(x)[5]  # Only a view is left of the result.
    expected = row.copy()
    addresses = {vsa.fwht(-x).ctypes.data for _ in range(6)}
    assert len(addresses) < 4
    np.testing.assert_array_equal(row, expected)


def test_without_a_writable_cache():
    no_cache = "from numba.core.caching import CacheImpl; CacheImpl._locator_classes = []\n"
    assert python("-c", no_cache + KERNELS_AGREE).stderr == ""


def test_portable_kernels_load_no_numba():
    code = KERNELS_AGREE + SEARCH_AGREES + "    import sys; print('numba' in sys.modules)"
    assert python("-c", code, VSA_KERNELS="portable").stdout == "False\n"


def test_bind_bundle_needs_only_a_block_of_memory(model):
    import tracemalloc

    space = vsa.Space(model, 1024, seed=0)
    values, keys = space.random(8192).reshape(128, 64, 1024), space.random(64)
    expected = space.bind_bundle(values[:2], keys)
    tracemalloc.start()
    result = space.bind_bundle(values, keys)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    close(result[:2], expected)
    assert peak < values.nbytes / 4


def test_the_larger_modules_load_on_first_use():
    program = "import vsa; print(vsa.encoders.Record.__name__, hasattr(vsa, 'nothing'))"
    assert python("-c", program).stdout == "Record False\n"


def test_ctrl_c_during_a_compilation_stops_the_program(tmp_path):
    program = """if True:
        import signal, numpy as np, vsa
        from numba.core.codegen import JITCodeLibrary
        keep = JITCodeLibrary._object_compiled_hook
        def interrupted(*arguments):  # LLVM calls this through ctypes.
            signal.raise_signal(signal.SIGINT)
            keep(*arguments)
        JITCodeLibrary._object_compiled_hook = interrupted
        try:
            vsa.Space("hlb", 8).permute(vsa.kernels.majority(np.ones(8, "f"), 8))
        except KeyboardInterrupt:
            print("stopped")
    """
    result = python("-c", program, NUMBA_CACHE_DIR=tmp_path)
    assert (result.stdout, result.stderr) == ("stopped\n", "")


def test_one_message_names_every_missing_package():
    program = """if True:
        import sys
        sys.modules.update(torch=None, scipy=None)
        from vsa.cli import main
        main()
    """
    arguments = "absent.txt", "--out", "x", "--objective", "paper"
    result = python("-c", program, "multilabel", "train", *arguments, check=False)
    assert result.returncode == 1
    assert result.stderr.endswith("pip install scipy torch\n")


@pytest.mark.parametrize("dtype", ["float32", "complex128", "int32"])
@pytest.mark.parametrize("layout", ["plain", "read-only", "reversed"])
def test_products_of_views_on_torchs_threads(dtype, layout, rng):
    a, b = (rng.integers(-9, 9, shape).astype(dtype) for shape in [(8, 1024), (100, 1024)])
    b = b[::-1] if layout == "reversed" else b
    b.flags.writeable = layout != "read-only"
    found = with_team(get_backend("torch").team, vsa.kernels.matmul, (a, b.T), {})
    np.testing.assert_array_equal(found, np.einsum("ik,jk->ij", a, b), strict=True)
