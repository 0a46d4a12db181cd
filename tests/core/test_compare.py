import json

import numpy as np
import pytest
from support import python
from typer.testing import CliRunner

import vsa
from vsa import studies
from vsa.cli import app
from vsa.cli.output import printable


def run(*args):
    result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def means(study, model, dim, **settings):
    curves = study(model, dim, studies.Settings(**{"trials": 20, **settings}))
    return {curve.measure: np.array(curve.mean) for curve in curves}


def test_retrieval_follows_the_theory(eager):
    from scipy import stats

    # The right item scores √(d/ρ) standard deviations, and must beat 999 that score 0.
    z = np.linspace(-6, 6, 601)
    theory = np.trapezoid(stats.norm.pdf(z) * stats.norm.cdf(z + (256 / 25) ** 0.5) ** 999, z)
    accuracy = means(studies.retrieval, "map-b", 256, backend=eager.name)["accuracy"]
    assert accuracy[0] == 1
    assert accuracy[-1] == pytest.approx(theory, abs=0.07)


def test_noise():
    found = means(studies.noise, "hadamard", 256)
    np.testing.assert_allclose(found["noise"], np.sqrt(np.arange(25)), rtol=0.06, atol=1e-5)
    assert np.all(found["noise, unprojected"][1:] > found["noise"][1:])


def test_similarity():
    found = means(studies.similarity, "hlb", 1024)
    np.testing.assert_allclose(found["√ρ·cos, present"], 1, atol=0.12)
    np.testing.assert_allclose(found["√ρ·cos, absent"], 0, atol=0.12)
    np.testing.assert_allclose(found["estimated ρ / ρ"], 1, atol=0.05)


def test_stability():
    for values in means(studies.stability, "map-b", 64).values():
        np.testing.assert_allclose(values, 1, atol=1e-5)
    shrinking = means(studies.stability, "map-c", 2025)["length ratio, fresh"]
    np.testing.assert_allclose(shrinking[:4], 3 ** (-np.arange(1, 5) / 2), rtol=0.05)


def test_every_study_reports_and_plots(tmp_path):
    chosen = [
        f"--study={name}" for name in ("stability", "retrieval", "capacity", "noise", "similarity")
    ]
    arguments = "compare", *chosen, "--dim", 60, "--trials", 2
    table = run(*arguments, "--plot", tmp_path / "plot.png")
    assert all(model in table for model in vsa.available_models())
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    report = json.loads(run(*arguments, "--model", "vtb", "--json"))
    assert report["retrieval"][0]["dim"] == 64
    assert len(report["stability"]) == 4


def test_info():
    report = json.loads(run("info", "--json"))
    assert [model["name"] for model in report["models"]] == vsa.available_models()
    assert "Numba" in run("info")


@pytest.mark.parametrize(
    ("option", "message"),
    [("--model=hbl", "did you mean"), ("--backend=x", "pip install"), ("--plot=a.txt", ".png")],
)
def test_errors_are_one_line(option, message):
    done = python("-m", "vsa.cli", "compare", option, check=False)
    assert done.returncode == 1
    assert message in done.stderr
    assert done.stderr.count("\n") == 1


def test_text_cannot_steer_the_terminal():
    assert printable("ρ\x1b[2J\r") == "ρ\\x1b[2J\\r"


def test_factoring():
    arguments = "compare", "--study=factoring", "--dim=128", "--trials=1", "--model=vtb"
    report = json.loads(run(*arguments, "--model=hlb", "--json"))
    clean, _, noisy = report["factoring"]
    assert (clean["model"], clean["mean"][:3], noisy["mean"][-1]) == ("hlb", [1] * 3, 0)
    with pytest.raises(ValueError, match="none of these models"):
        run(*arguments)
