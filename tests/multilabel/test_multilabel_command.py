import io
import json
import sys

import pytest
import torch
from sklearn.datasets import dump_svmlight_file
from support import python

import vsa
from vsa.cli import main
from vsa.multilabel import descent, generate

FEATURES, LABELS = generate(200, 60, 12, topics=4)
QUICK = "--dim 32 --epochs 3 --batch-size 60"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder with data.txt, and give its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warnings.showwarning", None)
    with (tmp_path / "data.txt").open("wb") as file:
        file.write(b"200 60 12\n")
        dump_svmlight_file(FEATURES.toarray(), LABELS.toarray().astype(int), file, multilabel=True)

    def run(command):
        monkeypatch.setattr(sys, "argv", ["vsa", "multilabel", *command.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_commands_agree_with_python(run, tmp_path):
    status, output, messages = run(f"train data.txt --out model {QUICK} --json")
    assert (status, json.loads(output)["rows"]) == (0, 200)
    assert "epoch 2" in messages
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.txt", "model"]
    classifier = vsa.load("model")
    metrics = classifier.evaluate(FEATURES, LABELS)
    assert json.loads(run("evaluate model data.txt --json")[1]) == metrics
    assert f"{metrics['PSnDCG@3']:.2f}" in run("evaluate model data.txt -k 3")[1]
    best = classifier.predict(FEATURES, 2)
    assert json.loads(run("predict model data.txt -k 2 --json")[1])["labels"] == best[0].tolist()
    lines = run("predict model data.txt -k 1")[1].splitlines()
    assert lines == [f"{a[0]}:{b[0]:.4g}" for a, b in zip(*best, strict=True)]


def test_a_split_file_and_the_papers_objective(run, tmp_path):
    (tmp_path / "split").write_text("".join(f"{i} {201 - i}\n" for i in range(1, 51)))
    options = "--objective paper --head fixed --absent --mu 0.5 --hidden 8 --hidden 9"
    run(f"train data.txt --out model {QUICK}")  # An older classifier is replaced.
    output = run(f"train data.txt --split split --out model {QUICK} {options}")[1]
    assert "50 rows, 60 features, 12 labels; 3 epochs" in output
    classifier = vsa.load("model")
    assert (classifier.settings.hidden, classifier.settings.options) == ((8, 9), {"mu": 0.5})
    metrics = json.loads(run("evaluate model data.txt --split split --fold 2 --json")[1])
    assert metrics == pytest.approx(classifier.evaluate(FEATURES[150:], LABELS[150:]))


def test_the_same_command_resumes_after_an_interruption(run, tmp_path, monkeypatch):
    whole = json.loads(run(f"train data.txt --out whole {QUICK} --json")[1])
    run_epoch = descent.Descent.run_epoch

    def interrupted(self, *arguments):
        if self.state.epoch:
            raise KeyboardInterrupt
        run_epoch(self, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(descent.Descent, "run_epoch", interrupted)
        assert run(f"train data.txt --out model {QUICK}")[0] == 130
    _, output, messages = run(f"train data.txt --out model {QUICK} --json")
    assert messages.startswith("resuming from model.checkpoint\nepoch 2")
    assert json.loads(output)["history"] == whole["history"]
    assert not (tmp_path / "model.checkpoint").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train data.txt --out data.txt", "data.txt is not a classifier, so it is kept"),
        ("train data.txt --out nowhere/model", "no folder"),
        ("train data.txt --out .", "folder"),
        ("train missing.txt --out new", "missing.txt"),
        ("train data.txt --out new --model hrr --mu 1", "mu"),
        ("train data.txt --out new --dim 99999", "dim and each width"),
        ("train data.txt --out new --fold 2", "split-index file"),
        ("evaluate data.txt data.txt", "not a vsa file"),
        ("evaluate space data.txt", "holds a Space, not a multi-label classifier"),
    ],
)
def test_a_mistake_is_one_line_and_costs_nothing(run, tmp_path, command, message):
    vsa.save(vsa.Space("hlb", 8), "space")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, output, messages = run(command)
    assert (status, output, messages.count("\n")) == (1, "", 1)
    assert message in messages
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_help_needs_no_extra_and_the_rest_only_scipy(run, tmp_path):
    script = """
import sys
from vsa.cli import app
app(["multilabel", "train", "--help"], standalone_mode=False)
assert not {"torch", "scipy", "sklearn"} & set(sys.modules)
app(["multilabel", "train", "data.txt", "--out", "model", "--dim", "8"], standalone_mode=False)
app(["multilabel", "predict", "model", "data.txt", "-k", "1"], standalone_mode=False)
assert not {"torch", "sklearn"} & set(sys.modules)
"""
    assert python("-c", script, cwd=tmp_path).stdout.count(":") >= 200


def test_the_portable_definitions_train_without_numba():
    script = """
import os, sys
os.environ["VSA_KERNELS"] = "portable"
from vsa.multilabel import generate, train
data = generate(200, 60, 12, topics=4)
print(train(*data, dim=32, epochs=3, validation=0.2, memory=True).evaluate(*data)["nDCG@5"])
assert "numba" not in sys.modules
"""
    tuned = vsa.multilabel.train(FEATURES, LABELS, dim=32, epochs=3, validation=0.2, memory=True)
    expected = tuned.evaluate(FEATURES, LABELS)["nDCG@5"]
    assert float(python("-c", script).stdout) == pytest.approx(expected, abs=0.5)


def test_a_file_that_lacks_features_or_labels_is_an_error(run, tmp_path):
    run(f"train data.txt --out model {QUICK}")
    (tmp_path / "dense.csv").write_text("9,5,0,0\n0,0,7,9\n")
    (tmp_path / "unlabelled").write_text("1:1\n2:1\n")
    for command, message in [
        ("predict model dense.csv", "dense.csv has no index:value pair"),
        ("evaluate model unlabelled", "no row of unlabelled has a label"),
    ]:
        status, output, messages = run(command)
        assert (status, output) == (1, "")
        assert message in messages


def test_text_from_standard_input_gets_names_that_stay_text(run, tmp_path, monkeypatch):
    tags = ["c++", "red wine", "=1+1", "\x1b[2J\x9b\u202e"]
    rows = "".join(f"word{i},{tag}|\n" for i, tag in enumerate(tags))
    (tmp_path / "notes.csv").write_text("text,tags\n" + rows, "utf-8")
    run("train notes.csv --out model --dim 64")

    def predict(options):
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BytesIO(b"word0\nword1\nword2\nword3"))
        )
        return run(f"predict model -k 1 {options}")[1]

    assert json.loads(predict("--json"))["labels"] == [[tag] for tag in tags]
    names = [line.rpartition(":")[0] for line in predict("").splitlines()]
    assert names == ["c++", '"red wine"', '"=1+1"', r'"\u001b[2J\u009b\u202e"']


def test_running_out_of_memory_is_a_message(run, monkeypatch):
    monkeypatch.setattr(descent.Descent, "run_epoch", lambda *_: torch.empty(1 << 60))
    status, _, messages = run("train data.txt --out model")
    assert status == 1
    assert "error: out of memory" in messages


def test_a_termination_leaves_no_half_written_file(tmp_path):
    program = """if True:
        import os, signal
        from vsa.cli import main
        os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)
        main()
    """
    (tmp_path / "data.txt").write_text("0 1:1\n1 2:1\n")
    command = ["multilabel", "train", "data.txt", "--out", "model"]
    assert python("-c", program, *command, cwd=tmp_path, check=False).returncode == 143
    assert [path.name for path in tmp_path.iterdir()] == ["data.txt"]
