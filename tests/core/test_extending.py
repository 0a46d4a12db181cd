"""What a third party can add: primitives and backends."""

import os

import numpy as np
import pytest
from support import ROOT, close, python

import vsa
from vsa import kernels


@pytest.mark.parametrize(
    "function",
    [
        kernels.circular_convolve,
        kernels.circular_correlate,
        kernels.dyadic_convolve,
        kernels.cosine,
        kernels.guarded_divide,
        kernels.multiply_accumulate,
    ],
)
def test_operands_of_two_lengths_are_refused(backend, function):
    long, short = backend.array(np.ones((2, 1024))), backend.array(np.ones((2, 512)))
    for operands in [(long, short), (short, long)]:
        with pytest.raises(ValueError, match=r"shapes that end in .*\(2, 512\)"):
            backend.call(function, *operands)
    with pytest.raises(ValueError, match=r"do not broadcast|but got"):
        backend.call(function, long, backend.array(np.ones((3, 1024))))


def test_a_last_axis_of_one_broadcasts(backend, rng):
    x, column = rng.normal(size=(2, 1024)), np.array([[2.0], [-4.0]])
    operands = backend.array(x), backend.array(column)
    close(backend.call(kernels.guarded_divide, *operands), x / column)
    close(backend.call(kernels.multiply_accumulate, *operands), (x * column).sum(axis=0))


def test_a_primitive_of_any_number_of_operands(eager):
    @vsa.primitive("(m,n),(n),()*->(m),()")
    def scaled(matrix, vector, *factors, offset):
        result = matrix @ vector + offset
        for factor in factors:
            result = result * factor
        return result, result[0]

    matrix, vector, two = (eager.array(x) for x in (np.ones((2, 3)), np.ones(3), 2))
    close(scaled(matrix, vector, offset=1)[0], [4, 4])
    close(scaled(matrix, vector, two, two, offset=0)[1], 12)
    with pytest.raises(ValueError, match=r"scaled takes .* \(2, 3\) and \(2,\)"):
        scaled(matrix, vector[:2], offset=0)
    with pytest.raises(TypeError, match="takes the arrays"):
        scaled(matrix, offset=0)


def test_portable_turns_every_kernel_off():
    code = """if True:
        import sys, numpy as np, vsa
        for name in vsa.available_models():
            space = vsa.Space(name, 1024, seed=0)
            book, x = vsa.Codebook(space, 300), space.random(2100)
            space.similarity(space.normalize(space.unbind(space.bind(x, x), x)), space.permute(x))
            book.decode(book.encode([1, 2], x[:2]), x[:2]), book.search(x[:40])
            vsa.encoders.NGram(space)("text"), vsa.encoders.Record(space, 2)(np.zeros((9, 2)))
        vsa.encoders.Projection(vsa.Space("hlb", 64), 3, sinusoid=True)(np.ones(3))
        print([name for name in sys.modules if name == "numba" or name.endswith(".cpu")])
    """
    assert python("-c", code, VSA_KERNELS="portable").stdout == "[]\n"


def run_beside(example, code, folder):
    offline = "--no-deps", "--no-build-isolation", "--no-index"
    python("-m", "pip", "install", *offline, "--target", folder, ROOT / "plugins" / example)
    python("-c", code, PYTHONPATH=f"{folder}{os.pathsep}{os.environ.get('PYTHONPATH', '')}")


def test_a_plugin_s_own_kernel(tmp_path):
    code = """if True:
        import sys, numpy as np, vsa
        x = np.random.default_rng(0).normal(size=(3, 15))
        spectrum = np.fft.fft(x)
        found = vsa.Space("hartley", 15).model.transform(x)
        np.testing.assert_allclose(found, spectrum.real - spectrum.imag)
        assert "vsa_hartley.cpu" in sys.modules
    """
    run_beside("example", code, tmp_path)


def test_a_separately_installed_backend(tmp_path):
    code = """if True:
        import numpy as np, vsa, vsa_marray
        masked = vsa_marray.masked.asarray(np.eye(4))
        assert type(vsa.fwht(masked)) is type(masked)  # Found by its type, before it is named.
        space = vsa.Space("hlb", 256, backend="marray", seed=0)
        book, keys = vsa.Codebook(space, ["a", "b", "c"]), space.random(2)
        assert type(keys) is type(masked)
        values = space.unbind(book.encode(["c", "a"], keys), keys)
        assert book.search(values).labels == [["c"], ["a"]]
        vsa.testing.check_model("hlb", backends=["marray"])
    """
    run_beside("example_backend", code, tmp_path)
