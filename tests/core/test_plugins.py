import json
from importlib.metadata import version

import pytest
from support import ROOT, python

import vsa
from vsa_hrr import HRR
from vsa_map import MAPC
from vsa_vtb import VTB


class ClaimsToCommute(VTB):
    laws = VTB.laws | {"commutative"}


class ClaimsSelfInverse(MAPC):
    laws = MAPC.laws | {"self-inverse"}


class WrongAdjoint(VTB):
    adjoint = VTB.bind


class Adds(MAPC):
    def bind(self, x, key):
        return x + key


class WrongInverseTransform(HRR):
    def inverse_transform(self, spectrum):
        return 2 * super().inverse_transform(spectrum)


class ShiftsLikeItBinds(HRR):
    permutation = "shift"


class WrongEnergy(MAPC):
    energy = 1.0


class Biased(MAPC):
    def sample(self, draws):
        return abs(draws.uniform(self.dim))


class NeedsNumPy(MAPC):
    def bind(self, x, key):
        return (x * key).copy()


class Overwrites(MAPC):
    def bind(self, x, key):
        x *= key
        return x


@pytest.mark.parametrize(
    ("wrong", "failure"),
    [
        (ClaimsToCommute, "commutative on numpy"),
        (ClaimsSelfInverse, "self-inverse on numpy"),
        (WrongInverseTransform, "inverse_transform undoes transform"),
        (WrongAdjoint, "adjoint on numpy"),
        (Adds, "linear on numpy"),
        (ShiftsLikeItBinds, "permute on numpy: .*scramble"),
        (WrongEnergy, "energy on numpy"),
        (Biased, "sampling on numpy"),
        (NeedsNumPy, "matches-numpy on torch: AttributeError"),
        (Overwrites, "inputs unchanged"),
    ],
)
def test_wrong_models_are_caught(wrong, failure):
    with pytest.raises(AssertionError, match=failure):
        vsa.testing.check_model(wrong, backends=["numpy", "torch"])


def test_the_example_installs_and_works(tmp_path):
    offline = "--no-deps", "--no-build-isolation", "--no-index"
    python("-m", "pip", "install", *offline, "--target", tmp_path, ROOT / "plugins" / "example")
    report = json.loads(
        python("-m", "vsa.cli", "check", "hartley", "--json", PYTHONPATH=tmp_path).stdout
    )
    assert report["passed"]
    assert {check["backend"] for check in report["checks"]} >= {"numpy", "torch", "jax"}
    compare = (
        "-m",
        "vsa.cli",
        "compare",
        "--model",
        "hartley",
        "--dim",
        255,
        "--trials",
        2,
        "--json",
    )
    curves = json.loads(python(*compare, PYTHONPATH=tmp_path).stdout)
    assert curves["retrieval"][0]["mean"][:3] == [1, 1, 1]


@pytest.fixture
def bad_plugins(tmp_path):
    info = tmp_path / "aaa-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: aaa\nVersion: 1\n")
    entries = "broken = nowhere:Model", "hlb = aaa:Wrong", "other = json:loads", "wrong = aaa:Wrong"
    (info / "entry_points.txt").write_text("\n".join(["[vsa.models]", *entries]))
    source = "from vsa_vtb import VTB\nclass Wrong(VTB):\n    laws = frozenset({'commutative'})\n"
    (tmp_path / "aaa.py").write_text(source)
    return tmp_path


def test_bad_plugins_are_reported_and_the_rest_work(bad_plugins):
    code = "import vsa; print(*vsa.available_models(), type(vsa.Space('hlb', 4).model).__name__)"
    done = python("-c", code, PYTHONPATH=bad_plugins)
    assert done.stdout.split() == [*sorted([*vsa.available_models(), "wrong"]), "HLB"]
    for report in ("No module named 'nowhere'", "'hlb' from aaa is ignored", "not a subclass"):
        assert report in done.stderr
    info = json.loads(python("-m", "vsa.cli", "info", "--json", PYTHONPATH=bad_plugins).stdout)
    assert [problem["name"] for problem in info["problems"]] == ["broken", "hlb", "other"]


def test_check_command_fails_and_says_why(bad_plugins):
    command = "-m", "vsa.cli", "check", "wrong", "--backend", "numpy"
    done = python(*command, check=False, PYTHONPATH=bad_plugins)
    assert done.returncode == 1
    assert "bind(x, y) = bind(y, x)" in done.stdout


def test_laws_written_as_one_string_are_refused():
    with pytest.raises(TypeError, match="sets of names"):
        type("Forgetful", (VTB,), {"laws": "associative"})


def test_the_version_option():
    assert python("-m", "vsa.cli", "--version").stdout == f"vsa {version('vsa')}\n"
