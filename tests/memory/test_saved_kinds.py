"""What a file can ask for: other packages' kinds, changed headers and hostile sizes."""

import json
import os
import re
import tracemalloc
from typing import Any, assert_type

import numpy as np
import pytest
from support import ROOT, close, python

import vsa
from vsa.storage import container

DATA = ROOT / "tests" / "data"
FILES = sorted(path.name for path in DATA.glob("v1-*.safetensors"))
SAME_SIZE = {b"F32": b"I32", b"F64": b"I64", b"I64": b"F64", b"I16": b"U16"}

PACKAGE = """
from dataclasses import dataclass
import vsa

@dataclass
class Note:
    book: vsa.Codebook
    text: str

class Loud(vsa.encoders.Encoder):
    gain: float = 1

    def __call__(self, words):
        return self.gain * self.space[words]
"""
PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "notes"
version = "1"
[project.entry-points."vsa.kinds"]
notes-note = "notes:Note"
notes-loud = "notes:Loud"
codebook = "notes:Note"
"""
PROGRAM = """
import notes, vsa
space = vsa.Space("hlb", 8)
vsa.save(notes.Note(vsa.Codebook(space, ["a"]), "hello"), "note")
vsa.save(notes.Loud(space, gain=5), "loud")
note = vsa.load("note", notes.Note)
print(note.text, note.book.labels, (vsa.load("loud")("a") == 5 * space["a"]).all())
"""


def test_another_package_registers_its_kinds(tmp_path):
    (tmp_path / "source" / "notes").mkdir(parents=True)
    (tmp_path / "source" / "notes" / "__init__.py").write_text(PACKAGE)
    (tmp_path / "source" / "pyproject.toml").write_text(PROJECT)
    offline = "--no-deps", "--no-build-isolation", "--no-index"
    python("-m", "pip", "install", *offline, "--target", tmp_path, tmp_path / "source")
    assert python("-c", PROGRAM, cwd=tmp_path).stdout == "hello ['a'] True\n"
    with pytest.raises(ImportError, match=r"'notes-note'.*package"):
        vsa.load(tmp_path / "note")


def test_the_expected_class(tmp_path):
    path = DATA / "v1-packed-codebook.safetensors"
    assert len(assert_type(vsa.load(path, vsa.Codebook), vsa.Codebook)) == 20
    assert len(assert_type(vsa.load(path), Any)) == 20
    with pytest.raises(ValueError, match="holds a PackedCodebook, not a Space"):
        vsa.load(path, vsa.Space)


def test_a_changed_dtype_shape_or_name_is_refused(tmp_path):
    vsa.save(vsa.Codebook(vsa.Space("map-b", 4), 2), path := tmp_path / "file")
    whole = path.read_bytes()
    for old, new in [(b"F32", b"I32"), (b"[2,4]", b"[4,2]"), (b'"0.vectors"', b'"1.vectors"')]:
        path.write_bytes(whole.replace(old, new))
        with pytest.raises(vsa.FileFormatError, match="checksum"):
            vsa.load(path)


@pytest.mark.parametrize("name", [name for name in FILES if "csps-checkpoint" not in name])
def test_version_1_refuses_a_changed_dtype(name, tmp_path):
    whole = (DATA / name).read_bytes()
    # A stream's first rows are the user's own, in any dtype.
    for found in list(re.finditer(rb'(?<!early)":\{"dtype":"(F32|F64|I64|I16)"', whole))[:12]:
        changed = whole[: found.start(1)] + SAME_SIZE[found[1]] + whole[found.end(1) :]
        (tmp_path / "file").write_bytes(changed)
        with pytest.raises(vsa.FileFormatError, match="damaged"):
            vsa.load(tmp_path / "file")


def load_changed(name, old, new, path):
    """Load a released file with other contents and a right checksum; give the peak memory."""
    file = container.read(DATA / f"v1-{name}.safetensors")
    vsa.load(DATA / f"v1-{name}.safetensors")
    assert re.search(old, file.contents)
    container.write(file._replace(contents=re.sub(old, new, file.contents)), path)
    tracemalloc.start()
    try:
        vsa.load(path)
    except vsa.FileFormatError as error:
        assert str(path) in str(error)  # noqa: PT017
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        *(
            (name[3:-12], "dim", 1 << 22)
            for name in FILES
            if "csps" not in name and "point" not in name
        ),
        ("level-encoder", "levels", 10**7),
        ("circular-encoder", "points", 10**7),
        ("fractional-power-encoder", "features", 10**6),
        ("projection-encoder", "features", 10**7),
        ("projection-encoder-matrix", "features", 10**6),
        ("classifier-online", "features", 10**6),
        ("hadamard-codebook", "size", 10**9),
        ("classifier", "class_dtype", "<U100000000"),
        ("csps-host", "depth", 3000),
    ],
)
def test_hostile_sizes_cost_nothing(name, key, value, tmp_path):
    old, new = rf'"{key}": ("[^"]*"|\d+)', f'"{key}": {json.dumps(value)}'
    assert load_changed(name, old, new, tmp_path / "file") < 2e6


def test_a_tensor_cannot_be_multiplied(tmp_path):
    node = {"object": ["codebook", {"dict": {"labels": [{"json": "text"}] * 2}}]}
    contents = json.dumps({"spaces": [], "root": node})
    tensors = {"text": np.frombuffer(b"[1]", np.uint8)}
    container.write(container.Container(contents, tensors), tmp_path / "file")
    with pytest.raises(vsa.FileFormatError, match=r"damaged.*'text'"):
        vsa.load(tmp_path / "file")


@pytest.mark.skipif(not hasattr(os, "chown") or os.geteuid() != 0, reason="needs root")
def test_saving_keeps_the_owner(tmp_path):
    (path := tmp_path / "file").touch()
    os.chown(path, 1234, 5678)
    vsa.save(book := vsa.Codebook(vsa.Space("hlb", 4), 2), path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)
    close(vsa.load(path).vectors, book.vectors, 0)
