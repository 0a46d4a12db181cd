"""Features and labels as two matrices in two files: text, SciPy's `.npz` or NumPy's `.npy`."""

import io
import re
from zipfile import ZipFile

import numpy as np
from scipy import sparse

from vsa.multilabel.classifier import Classifier
from vsa.multilabel.dataset import Dataset
from vsa.multilabel.formats import libsvm
from vsa.multilabel.formats.source import MAX_ROWS, Source
from vsa.multilabel.matrices import Matrix, as_features, as_labels, with_values

_HEADER = re.compile(r"(\d{1,18})\s+(\d{1,18})", re.ASCII)
# A shape costs memory even where it holds nothing.
_FREE_ROWS, _ROWS_PER_BYTE = 1 << 20, 256


def is_binary(source: Source) -> bool:
    return bool(source.start.startswith((b"PK\3\4", b"\x93NUMPY")))


def is_text(source: Source) -> bool:
    """Whether a header `rows columns` is followed by pairs without labels."""
    number, text = source.first("#")
    rows = (x.text.split(maxsplit=1)[0] for x in source.head[number:] if x.text.strip())
    return bool(_HEADER.fullmatch(text)) and ":" in next(rows, "")


def read(source: Source, second: Source | None, like: Classifier | None, labelled: bool) -> Dataset:
    features = _matrix(source, "feature")
    if labelled and second is None:
        raise ValueError(f"{source.name} holds only features; give the labels' file with --labels")
    labels = sparse.csr_array((features.shape[0], 0), dtype=np.float32)
    if second is not None:
        labels = _matrix(second, "label")
        if labels.shape[0] != features.shape[0]:
            counts = f"{features.shape[0]} rows, but {second.name} has {labels.shape[0]}"
            raise ValueError(f"{source.name} has {counts}")
        if (labels.data < 0).any():
            raise ValueError(f"{second.name} has negative values, so it is no matrix of labels")
        # A positive value is how relevant a label is.
        labels = as_labels(with_values(labels, np.sign(labels.data)), labels.shape[0])
    if like and like.words is None:
        check_widths(source, features, labels if labelled else None, like)
    return Dataset(features, labels)


def check_widths(source: Source, features: Matrix, labels: Matrix | None, like: Classifier) -> None:
    columns = like.columns
    for kind, matrix, size in (
        ("features", features, columns.n_features),
        ("labels", labels, columns.n_labels),
    ):
        if matrix is not None and matrix.shape[1] != size:
            raise ValueError(
                f"{source.name} has {matrix.shape[1]} {kind}, but the model has {size}"
            )


def _matrix(source: Source, kind: str) -> Matrix:
    if is_binary(source):
        return _binary_matrix(source)
    number, text = source.first("#")
    if not (match := _HEADER.fullmatch(text)):
        problem = f"a matrix of {kind}s in a file of its own starts with 'rows columns'"
        raise source.error(number, f"{problem}, not {text[:40]!r}")
    header = libsvm.checked_header(source, number, int(match[1]), int(match[2]), 0)
    limits = libsvm.Limits("the header", kind, 0, header.features)
    parts = [libsvm.parse_pairs(source, block, limits) for block in libsvm.blocks(source, header)]
    if not parts:
        raise ValueError(f"{source.name} has no rows")
    return sparse.vstack(parts, format="csr")


def _binary_matrix(source: Source) -> Matrix:
    file = io.BytesIO(content := source.stream.read())
    try:
        if not content.startswith(b"PK"):
            matrix = np.load(file, allow_pickle=False)
        elif "format.npy" in ZipFile(file).namelist():
            matrix = sparse.load_npz(io.BytesIO(content))
        else:
            raise ValueError("it is another zip file. Save a spreadsheet as CSV")
        if getattr(matrix, "format", "csr") not in ("csr", "csc", "coo"):
            raise ValueError(f"its format is {matrix.format}, not csr, csc or coo")
        if matrix.shape[0] > min(MAX_ROWS, _FREE_ROWS + _ROWS_PER_BYTE * len(content)):
            raise ValueError(f"it claims {matrix.shape[0]:,} rows")
        return as_features(matrix)
    except Exception as error:  # A damaged archive can raise nearly anything.
        problem = f"{source.name} is no matrix from scipy.sparse.save_npz or numpy.save: {error}"
        raise ValueError(problem) from None
