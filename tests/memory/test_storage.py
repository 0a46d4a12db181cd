import json
import os
import pickle
import sys
import zlib

import numpy as np
import pytest
from safetensors.numpy import save_file
from support import ROOT, close, cosine, python

import vsa

DATA = ROOT / "tests" / "data"
LABELS = ["a", 1, "1", -(10**30), "ü\n\ud800", ""]


@pytest.fixture
def path(tmp_path):
    """A saved codebook."""
    vsa.save(vsa.Codebook(vsa.Space("vtb", 64, seed=1), LABELS), tmp_path / "book.safetensors")
    return tmp_path / "book.safetensors"


@pytest.mark.parametrize("kind", [vsa.Codebook, vsa.PackedCodebook, vsa.HadamardCodebook])
@pytest.mark.parametrize("to", ["numpy", "torch", "jax"])
def test_between_backends(eager, kind, to, path):
    book = kind(eager.space("map-b", 50), 70)
    vsa.save(book, path)
    loaded = vsa.load(path, backend=to)
    assert (type(loaded), loaded.space.backend, len(loaded)) == (kind, to, 70)
    close(loaded[range(70)], book[range(70)], 0)
    assert loaded.search(loaded[69]).labels == [69]


def test_every_model_and_option(model, path):
    space = vsa.Space(model, 64, **({"mu": 0.5} if model == "hlb" else {}))
    vsa.save(vsa.Codebook(space, ["a"]), path)
    assert repr(vsa.load(path).space) == repr(space)
    close(vsa.load(path)["a"], space["a"], 0)


def test_bfloat16_survives(path):
    book = vsa.Codebook(vsa.Space("hlb", 8, backend="torch", dtype="bfloat16"), 3)
    vsa.save(book, path)
    assert vsa.load(path, backend="torch").vectors.dtype == book.vectors.dtype
    close(vsa.load(path).vectors, book.vectors, 0)


def test_labels_keep_their_types(path):
    assert vsa.load(path).labels == LABELS


def test_nothing_new_repeats_an_old_vector(path):
    code = (
        "import sys, vsa; vsa.save(vsa.Codebook(vsa.Space('hlb', 1024, seed=1), 20), sys.argv[1])"
    )
    python("-c", code, path)
    for book in (vsa.load(path), vsa.load(path, space=vsa.Space("hlb", 1024, seed=1))):
        book.add([20, "new"])
        everything = np.concat([book.vectors, book.space.random(20)])
        assert np.abs(cosine(everything[:, None], everything) - np.eye(42)).max() < 0.2


@pytest.mark.parametrize(
    ("model", "dim", "seed", "message"),
    [
        ("hrr", 64, 1, "vtb.*hrr"),
        ("vtb", 1024, 1, "dim=64.*dim=1024"),
        ("vtb", 64, 2, "seed=1.*seed=2"),
    ],
)
def test_another_space_is_refused(path, model, dim, seed, message):
    with pytest.raises(ValueError, match=message):
        vsa.load(path, space=vsa.Space(model, dim, seed=seed))


def test_damaged_and_foreign_files(path):
    whole = path.read_bytes()
    for contents, message in [
        (whole[:-1], "truncated"),
        (whole[:40], "truncated"),
        (b"", "not a vsa file"),
        (pickle.dumps(print), "not a vsa file"),
        (whole[:-1] + b"?", "checksum"),
        (whole.replace(b'"version":"2"', b'"version":"3"'), "version 3.*upgrade"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(vsa.FileFormatError, match=message):
            vsa.load(path)
    save_file({"weights": np.zeros(2)}, path)
    with pytest.raises(vsa.FileFormatError, match="not a vsa file"):
        vsa.load(path)


def test_missing_plugin(path, monkeypatch):
    monkeypatch.setattr(vsa.registry, "_entry_points", dict)
    with pytest.raises(ImportError, match="'vtb', whose plugin is not installed"):
        vsa.load(path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("on_limit", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "killed"])
def test_a_failed_save_leaves_the_old_file(path, on_limit):
    code = f"""if True:
        import resource, signal, sys, vsa
        book = vsa.Codebook(vsa.Space("hlb", 1024), 100)
        signal.signal(signal.SIGXFSZ, signal.{on_limit})
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        vsa.save(book, sys.argv[1])
    """
    done = python("-B", "-c", code, path, check=False)
    assert vsa.load(path).labels == LABELS
    if on_limit == "SIG_IGN":
        assert "OSError: cannot write" in done.stderr
        assert list(path.parent.iterdir()) == [path]
    else:
        assert done.returncode < 0


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_keeps_links_and_permissions(path):
    link = path.with_name("link")
    link.symlink_to(path)
    path.chmod(0o640)
    vsa.save(vsa.Space("hlb", 4), link)
    assert link.is_symlink()
    assert (vsa.load(path).dim, path.stat().st_mode & 0o777) == (4, 0o640)


def test_only_known_objects_are_saved(path):
    with pytest.raises(TypeError, match="cannot save a dict"):
        vsa.save({}, path)


def test_version_1_files():
    book = vsa.load(DATA / "v1-codebook.safetensors")
    assert book.labels == ["cat", 7, "7"]
    assert repr(book.space) == "Space('hlb', 8, backend='numpy', dtype='float32', seed=7, mu=0.5)"
    close(book.vectors, book.space[book.labels], 1e-6)
    for name, kind in (("packed", vsa.PackedCodebook), ("hadamard", vsa.HadamardCodebook)):
        stored = vsa.load(DATA / f"v1-{name}-codebook.safetensors")
        close(stored[range(20)], kind(vsa.Space("map-b", 12, seed=7), 20)[range(20)], 0)
    first = vsa.load(DATA / "v1-hadamard-codebook.safetensors")[19]
    close(first, json.loads((DATA / "known-vectors.json").read_text())["hadamard-codebook item"], 0)


def test_known_vectors(eager):
    for model, known in json.loads((DATA / "known-vectors.json").read_text())["models"].items():
        space = eager.space(model, 4, seed=7)
        close(space[["cat", 7]], known["named"], 1e-6)
        close(space.random(2), known["stream"], 1e-6)
        close(space.random(1, seed=3), known["pure"], 1e-6)
        close(space.permute(eager.array([0, 1, 2, 3])), known["permuted"], 0)
        close(space.normalize(eager.array([0, 1, 0, -2])), known["normalized"], 1e-6)


SPACE = {"model": "hlb", "dim": 8, "seed": 1, "options": {}, "dtype": "float32", "drawn": 0}


@pytest.mark.parametrize(
    "contents",
    [
        "nonsense",
        "[" * 100_000,
        {"spaces": [{}], "root": {"space": 0}},
        {"spaces": [SPACE], "root": "hello"},
        {"spaces": [SPACE | {"seed": None}], "root": {"space": 0}},
        {"spaces": [SPACE | {"drawn": 2**63}], "root": {"space": 0}},
        {"spaces": [SPACE | {"options": {"nu": 1}}], "root": {"space": 0}},
        {"spaces": [SPACE], "root": {"space": 1}},
    ],
    ids=range(8),
)
def test_contents_that_break_the_format(contents, tmp_path):
    text = contents if isinstance(contents, str) else json.dumps(contents)
    header = {"format": "vsa", "version": "1", "crc32": f"{zlib.crc32(text.encode()):08x}"}
    save_file({}, tmp_path / "file", header | {"contents": text})
    with pytest.raises(vsa.FileFormatError, match="damaged"):
        vsa.load(tmp_path / "file")
