import re
import runpy
import sys

import numpy as np
from support import ROOT


def test_the_table_has_the_rows_asked_for(digits, tmp_path, monkeypatch, capsys):
    images = digits[0]
    np.savez(tmp_path / "set.npz", X=images.pixels, y=images.labels)
    options = ["--epochs", "8", "--only", "alone", "--only", "mask", "--audit", "40"]
    monkeypatch.setattr(sys, "argv", ["csps_table.py", str(tmp_path / "set.npz"), *options])
    runpy.run_path(str(ROOT / "docs/examples/csps_table.py"), run_name="__main__")
    output = capsys.readouterr().out
    accuracies = dict(re.findall(r"^(\w+): ([\d.]+)%", output, re.MULTILINE))
    assert list(accuracies) == ["alone", "mask"]
    assert float(accuracies["alone"]) > 50  # Chance is 10.
    assert "its predictor alone" in output
    assert "outputs, training's adversary" in output
