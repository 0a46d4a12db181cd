import bz2
import gzip
import io
import lzma

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from vsa.multilabel import read, train
from vsa.multilabel.formats import libsvm, source

ROWS = "0,2 0:1 3:0.5\n 1:2\n1\n \n2 2:-1e-1\n"
CLEAN = "5 4 3\n" + ROWS
FEATURES = np.float32([[1, 0, 0, 0.5], [0, 2, 0, 0], [0] * 4, [0] * 4, [0, 0, -0.1, 0]])
LABELS = np.float32([[1, 0, 1], [0, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 1]])


@pytest.fixture
def file(tmp_path):
    def write(content, name="data.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def trained_on(path):
    data = read(path)
    settings = {"dim": 8, "epochs": 1, "validation": 0}
    return train(data.features, data.labels, index_base=data.index_base, **settings)


HABITS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode(), mtime=0),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "no last newline": str.rstrip,
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "trailing blank lines": lambda text: text + "\n  \n \n\n",
    "empty line for an empty row": lambda text: text.replace("\n \n", "\n\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "comments": lambda text: "# made by hand\n" + text.replace("0.5", "0.5 # first"),
    "unsorted": lambda text: text.replace("0,2 0:1 3:0.5", "2, 0,2 3:0.5 0:1"),
}


@pytest.mark.parametrize("text", [CLEAN, ROWS], ids=["repository", "libsvm"])
@pytest.mark.parametrize("habit", HABITS)
def test_every_way_to_save_a_file_gives_the_same_rows(file, text, habit):
    data = read(file(HABITS[habit](text)))
    np.testing.assert_array_equal(data.features.toarray(), FEATURES)
    np.testing.assert_array_equal(data.labels.toarray(), LABELS)


def test_what_scikit_learn_writes_comes_back_across_blocks(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(libsvm, "_BLOCK_CHARACTERS", 200)
    features = np.float32(rng.normal(size=(80, 6)) * (rng.random((80, 6)) < 0.2))
    labels = (rng.random((80, 4)) < 0.2).astype(int)
    for matrix in (features, labels):
        matrix[[0, 40, -2, -1]] = 0
    dump_svmlight_file(features, labels, str(tmp_path / "data"), multilabel=True)
    data = read(tmp_path / "data")
    np.testing.assert_array_equal(data.features.toarray(), features)
    np.testing.assert_array_equal(data.labels.toarray(), labels)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5 4\n" + ROWS, "line 1: a header is three whole numbers"),
        ("5 4 x\n" + ROWS, "line 1: a header is three whole numbers"),
        ("6 4 3\n" + ROWS, "line 1: the header promises 6 rows, but there are 5"),
        ("4 4 3\n" + ROWS, "line 6: the header promises 4 rows, but there are more"),
        ("5 3 3\n" + ROWS, "line 2: feature 3 is out of range"),
        ("5 4 2\n" + ROWS, "line 2: label 2 is out of range"),
        ("1 99999999999 3\n0 0:1\n", "line 1: the header asks for more than"),
        ("0 0:1\n\n1 99999999999999999999:1\n", "line 3: feature 9+ is out of range"),
        ("0 0:1\n999999999999 1:1\n", "line 2: label 9+ is out of range"),
        ("0 0:1\n1 -1:1\n", "line 2: feature -1 is out of range"),
        ("0 0:1\n-1 1:1\n", "has the label -1 in row 2"),
        ("0 0:1\n-2 1:1\n", "line 2: label -2 is out of range"),
        ("9,5,0,0\n0,0,7,9\n", "has no index:value pair"),
        ("2 4 10\n9,5,0,0\n0,0,7,9\n", "has no index:value pair"),
        ("A plain sentence\n", "line 1: .* needs __label__"),
        ("2 4\n0:1\n1:1\n", "holds only features"),
        (bz2.compress(CLEAN.encode())[:-6], "whole gzip, bzip2"),
        (lzma.compress(CLEAN.encode())[:-6], "whole gzip, bzip2 or xz"),
        ("0 0:1\n1.5 1:1\n", "line 2: expected labels"),
        ("0 0:1\n1 1:0,5\n", "line 2: expected labels"),
        ("0 0:1\n1 1:1 1:2\n", "line 2: feature 1 is given twice"),
        *(
            (f"# note\n0 0:1\n1 2:{value}\n", "line 3: the value of feature 2 is not finite")
            for value in ("nan", "inf", "-inf", "1e60")
        ),
        ("", "has no rows"),
        ("0 4 3\n", "has no rows"),
        (b"\xe9\x00\x01", "is not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-6], "whole gzip"),
    ],
)
def test_a_fault_names_the_file_and_the_line(file, text, message):
    with pytest.raises(ValueError, match=rf"data\.txt.*{message}"):
        read(file(text))


def test_an_endless_line_is_refused(file, monkeypatch):
    monkeypatch.setattr(source, "MAX_LINE", 100)
    with pytest.raises(ValueError, match="line 2: a line can have 99 characters"):
        read(file("0 0:1\n" + "1" * 500))


def test_a_split_file_picks_rows_by_fold(file):
    path, split = file(CLEAN), file("5 1\r\n1 2\r\n4 3\r\n\r\n", "split.txt")
    np.testing.assert_array_equal(read(path, split=split).features.toarray(), FEATURES[[4, 0, 3]])
    np.testing.assert_array_equal(read(path, split=split, fold=2).labels.toarray(), LABELS[:3])


@pytest.mark.parametrize(
    ("text", "fold", "message"),
    [
        ("1\n0\n", 1, "line 2: expected a row number from 1"),
        ("1\n6\n", 1, "line 2: there is no row 6"),
        ("1 2\n3\n", 1, "line 2: this line has 1 columns"),
        ("1 2\n", 3, "line 1: there is no fold 3"),
        ("\n", 1, "lists no rows"),
    ],
)
def test_a_fault_in_a_split_file_is_named(file, text, fold, message):
    with pytest.raises(ValueError, match=rf"split\.txt.*{message}"):
        read(file(CLEAN), split=file(text, "split.txt"), fold=fold)


def test_a_later_file_without_feature_0_does_not_shift(file):
    data = read(file("1 1:2\n", "test.txt"), like=trained_on(file(ROWS)))
    assert data.features.toarray().tolist() == [[0, 2, 0, 0]]
    assert data.labels.toarray().tolist() == [[0, 1, 0]]


def test_a_model_that_counts_from_1_refuses_feature_0(file):
    classifier = trained_on(file("1 1:1\n2 2:1\n"))
    with pytest.raises(ValueError, match="line 2: feature 0 is out of range: the model allows 1"):
        read(file("1 1:1\n1 0:1\n", "test.txt"), like=classifier)


def test_other_dimensions_than_the_models_are_named(file):
    classifier = trained_on(file(CLEAN))
    with pytest.raises(ValueError, match="9 features and 3 labels, but the model has 4 and 3"):
        read(file("1 9 3\n0 0:1\n", "test.txt"), like=classifier)
    wider = file("0 0:1\n4 1:1 7:1\n", "test.txt")
    with pytest.raises(ValueError, match=r"line 2: feature 7 .* --allow-unseen"):
        read(wider, like=classifier)
    data = read(wider, like=classifier, allow_unseen=True)
    assert data.features.toarray().tolist() == [[1, 0, 0, 0], [0, 1, 0, 0]]
    assert data.labels.indices.tolist() == [0, 4]


def test_two_classes_may_be_written_with_signs(file):
    data = read(file("+1 1:1\n-1 2:1\n1 1:2\n"))
    assert (data.tags, data.labels.toarray().tolist()) == (["-1", "+1"], [[0, 1], [1, 0], [0, 1]])
    classifier = train(data, dim=16)
    assert [list(row) for row in classifier.tag(data.features, 1)] == [["+1"], ["-1"], ["+1"]]
    assert read(file("-1 2:1\n"), like=classifier).labels.toarray().tolist() == [[1, 0]]
    with pytest.raises(ValueError, match="has the label -1"):
        read(file("-1 2:1\n"), like=trained_on(file(ROWS, "other")))


def as_text(matrix):
    rows = (" ".join(f"{i}:{row[i]}" for i in np.flatnonzero(row)) for row in matrix)
    return "{} {}\n".format(*matrix.shape) + "".join(row + "\n" for row in rows)


def saved(save, matrix):
    save(stream := io.BytesIO(), matrix)
    return stream.getvalue()


MATRICES = {
    "text": as_text,
    "csr": lambda matrix: saved(sparse.save_npz, sparse.csr_matrix(matrix)),
    "csc": lambda matrix: saved(sparse.save_npz, sparse.csc_array(np.float64(matrix))),
    "npy": lambda matrix: saved(np.save, matrix),
}


@pytest.mark.parametrize("form", MATRICES)
def test_features_and_labels_come_from_two_files(file, form):
    write = MATRICES[form]
    features = file(write(FEATURES), "X")
    data = read(features, labels=file(write(LABELS * 0.7), "Y"))
    np.testing.assert_array_equal(data.features.toarray(), FEATURES)
    np.testing.assert_array_equal(data.labels.toarray(), LABELS)
    assert read(features, labelled=False).features.shape == (5, 4)
    with pytest.raises(ValueError, match=r"X has 5 rows, but .*Y has 4"):
        read(features, labels=file(write(LABELS[:4]), "Y"))
    with pytest.raises(ValueError, match="Y has negative values"):
        read(features, labels=file(write(-LABELS), "Y"))
    with pytest.raises(ValueError, match="has 4 features, but the model has 3"):
        read(features, like=trained_on(file("0 2:1\n")), labelled=False)


def test_a_damaged_matrix_is_refused_before_any_kernel_reads_it(file):
    matrix = sparse.csr_array(FEATURES)
    matrix.indices[1] = 10**9
    tall = sparse.coo_array((10**8, 4))
    for content, message in [
        (saved(sparse.save_npz, matrix), "`indices` must lie below 4"),
        (saved(sparse.save_npz, tall), "claims 100,000,000 rows"),
        (saved(np.save, np.array([[None]])), "allow_pickle"),
        (saved(np.savez, FEATURES), "Save a spreadsheet as CSV"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(file(content), labelled=False)


ARFF = """% Three birds
@RELATION 'birds: -C -2'
@attribute 'wing span'\tNUMERIC
@attribute colour {red, 'dark green', blue}
@attribute 'Steller\\'s jay' {0,1}
@attribute wren {1,0}

@data
"""
XML = """<labels xmlns="http://mulan.sourceforge.net/labels">
<label name="wren"><label name="Steller's jay"/></label></labels>"""
DENSE = "0.5,red,1,0\n0,'dark green',0,1\n% none\n2,blue,0,0\n"


@pytest.mark.parametrize("rows", [DENSE, "{0 0.5,2 1,3 0}\n{1 'dark green'}\n{0 2, 1 blue, 3 0}"])
def test_arff_takes_its_labels_from_the_xml_or_else_the_relation(file, rows):
    path = file(ARFF + rows, "birds-train.arff")
    data = read(path)
    assert data.features.toarray().tolist() == [[0.5, 0, 0], [0, 1, 0], [2, 0, 1]]
    assert data.labels.toarray().tolist() == [[1, 0], [0, 1], [0, 0]]
    assert data.tags == ["Steller's jay", "wren"]
    assert read(path, labels=file(XML, "other.xml")).tags == ["wren", "Steller's jay"]
    file(XML, "birds.xml")
    assert read(path).labels.toarray().tolist() == [[0, 1], [1, 0], [0, 0]]
    assert read(path, like=train(data, dim=8, epochs=1)).tags == data.tags


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF.replace(": -C -2", "") + DENSE, "give Mulan's XML file"),
        (ARFF + "?,red,1,0", "row 1: the value of 'wing span' is missing"),
        (ARFF + DENSE + "1,pink,1,0", r"line 13: this is not ARFF \(bad nominal value"),
        (ARFF.replace("blue}", "a," * 99), "line 4: expected @attribute"),
        (ARFF.replace("NUMERIC", "string"), "line 3: 'wing span' is of the type string"),
        (ARFF, "has no rows"),
    ],
)
def test_a_fault_in_arff_is_named(file, text, message):
    with pytest.raises(ValueError, match=message):
        read(file(text))


def test_a_label_may_keep_its_backslash_in_the_xml(file):
    xml = file(XML.replace("'s", "\\'s"), "other.xml")
    assert read(file(ARFF + DENSE), labels=xml).labels.toarray()[:, 1].tolist() == [1, 0, 0]
