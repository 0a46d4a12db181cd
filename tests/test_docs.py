"""The README's and the docs' examples run, and their links lead somewhere."""

import re

import pytest
from support import ROOT, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for number, example in enumerate(examples(page), 1):
        exec(compile(example, f"{page.name}, example {number}", "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_read_back(tmp_path):
    text = tmp_path / "text.txt"
    text.write_bytes("\ufeffthe cat sat\r\n\r\nthe dog sat on the café mat \r\n".encode())
    report = python(ROOT / "docs/examples/read_back.py", text, "--model", "hadamard").stdout
    assert report.startswith("2 lines, 10 words")
    assert report.count("100.00%") == 2


def test_rotate_weights(tmp_path, rng):
    from safetensors.numpy import save_file

    weights = rng.normal(size=(96, 40)).astype("float32")
    weights[5] *= 30  # One input with outliers, as trained models have.
    save_file({"h.0.mlp.c_fc.weight": weights}, tmp_path / "model")
    report = python(ROOT / "docs/examples/rotate_weights.py", tmp_path / "model").stdout
    plain, rotated = (float(x.rstrip("%")) for x in report.split()[-2:])
    assert rotated < plain / 2


def test_recall_pairs_runs():
    assert "of the values recalled" in python(ROOT / "docs/examples/recall_pairs.py", 2).stdout
