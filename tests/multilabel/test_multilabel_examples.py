import runpy
import sys

import pytest
from sklearn.datasets import dump_svmlight_file
from support import ROOT

from vsa.multilabel import generate, read, train


def run(name, arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(ROOT / "docs/examples" / name), run_name="__main__")
    return capsys.readouterr().out


def test_the_table_has_the_rows_asked_for(tmp_path, monkeypatch, capsys):
    path = tmp_path / "data.txt"
    dump_svmlight_file(*generate(16, 40, 6), str(path), multilabel=True)
    options = ["--seeds", 1, "--delicious", "--only", "plain", "--only", "paper vtb"]
    _, plain, paper = run(
        "multilabel_table.py", [path, path, *options], monkeypatch, capsys
    ).splitlines()
    assert float(plain.split()[1]) > 90
    assert paper.startswith("paper vtb")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no module `resource`")
def test_the_scale_example_reports_accuracy_and_memory(monkeypatch, capsys):
    output = run("multilabel_scale.py", ["hadamard", "--shrink", 2000], monkeypatch, capsys)
    assert "hadamard: {'P@1'" in output
    assert "peak memory" in output


def test_the_notes_teach_the_manuals_sentence():
    tagger = train(read(ROOT / "docs/examples/multilabel_notes.csv"))
    assert set(tagger.tag(["Bake the bread in a hot oven"], k=2)[0]) == {"food", "baking"}
