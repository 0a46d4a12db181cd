"""Reading users' files. Each format has its module."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from vsa.backends import HostArray
from vsa.multilabel.classifier import Classifier
from vsa.multilabel.dataset import Dataset
from vsa.multilabel.formats import arff, libsvm, pairs, tables
from vsa.multilabel.formats.source import File, Source
from vsa.operands import whole_number

FASTTEXT = "__label__"


def read(
    path: File,
    *,
    labels: File | None = None,
    split: File | None = None,
    fold: int = 1,
    like: Classifier | None = None,
    allow_unseen: bool = False,
    labelled: bool = True,
    text_column: str | Sequence[str] | None = None,
    tags_column: str | None = None,
    tag_separator: str | None = None,
) -> Dataset:
    """Read tagged text, LIBSVM's or the Extreme Classification Repository's text, ARFF or `.npz`.

    Parameters
    ----------
    path : path
        It may be compressed with gzip, bzip2 or xz. "-" is standard input.
    labels : path, optional
        A second file with the matrix of labels, or for ARFF the XML file that names them.
    split, fold : path and int, optional
        A file of row numbers from 1, with a column for each fold. Only those rows are kept.
    like : Classifier, optional
        The model that the data is for. It fixes the dimensions, index base, words and tags.
    allow_unseen : bool
        Whether a LIBSVM file may hold indices that the model does not have.
        Such features are dropped, and such labels add columns.
    labelled : bool
        Whether the labels matter. If not, they may be missing, and need not fit the model.
    text_column, tags_column : str, optional
        The columns of a CSV or TSV file, if their names are unusual. Several may hold text.
    tag_separator : str, optional
        The characters that separate the tags in a cell, if the file leaves that open.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> import pathlib
    >>> _ = pathlib.Path("notes.csv").write_text("text,tags\\nRed wine,drink|red\\nA car,motor\\n")
    >>> vsa.multilabel.read("notes.csv").tags
    ['drink', 'red', 'motor']
    """
    if split is None and fold != 1:
        raise ValueError("a fold is a column of a split-index file, but none was given")
    names = [text_column] if isinstance(text_column, str) else list(text_column or ())
    layout = tables.Layout(names, tags_column, tag_separator)
    with ExitStack() as stack:
        source, second = Source(path, stack), None if labels is None else Source(labels, stack)
        if not source.start:
            raise ValueError(f"{source.name} has no rows")
        if not pairs.is_binary(source) and arff.is_arff(source):
            data = arff.read(source, second, like, labelled)
        elif second or pairs.is_binary(source) or (pairs.is_text(source) and not _takes_text(like)):
            data = pairs.read(source, second, like, labelled)
        elif _is_text(source, layout, like):
            data = _read_text(source, layout, like, labelled)
        else:
            data = libsvm.read(source, like, allow_unseen, labelled)
        if like and (like.words is None) != (data.words is None):
            kinds = ("text", "numbers") if like.words is None else ("numbers", "text")
            raise ValueError(f"{source.name} holds {kinds[0]}, but the model takes {kinds[1]}")
        if not (rows := data.features.shape[0]):
            raise ValueError(f"{source.name} has no rows")
        if split is None:
            return data
        picked = _read_split(Source(split, stack), whole_number(fold, "the fold", 1), rows)
    return replace(data, features=data.features[picked], labels=data.labels[picked])


def _takes_text(model: Classifier | None) -> bool:
    return model is not None and model.words is not None


def _is_fasttext(source: Source) -> bool:
    return any(line.text.lstrip().startswith(FASTTEXT) for line in source.head) or (
        not source.is_named(".csv", ".tsv") and any(FASTTEXT in line.text for line in source.head)
    )


def _is_text(source: Source, layout: tables.Layout, like: Classifier | None) -> bool:
    if _takes_text(like):  # A line of text may well look like a number.
        return not re.search(r"\s\d+:\S+\s+\d+:", " ".join(x.text for x in source.head[:3]))
    if layout.is_given or _is_fasttext(source):
        return True
    first = source.first("#").text
    return not libsvm.may_be_row(first) and (
        source.is_named(".csv", ".tsv") or tables.has_header(source)
    )


def _read_text(
    source: Source, layout: tables.Layout, like: Classifier | None, labelled: bool
) -> Dataset:
    words, known = (like.words, like.tags or []) if like else (None, [])
    is_table = source.is_named(".csv", ".tsv") or tables.has_header(source)
    if layout.is_given or (is_table and not _is_fasttext(source)):
        texts, tags = tables.read(source, layout, known, labelled)
    else:
        texts, tags = [], []
        # Line i of a prediction belongs to line i of the text, but a blank line is no example.
        for tokens in (line.text.split() for line in source.lines()):
            if tokens or not labelled:
                texts.append(" ".join(x for x in tokens if not x.startswith(FASTTEXT)))
                own = (x.removeprefix(FASTTEXT) for x in tokens if x.startswith(FASTTEXT))
                tags.append(tables.tidied(own))
    return Dataset.from_text(texts, tags, words=words, known_tags=known)


def _read_split(source: Source, fold: int, available: int) -> HostArray:
    rows, width = [], 0
    for number, text in libsvm.uncommented(source):
        if not (cells := text.split()):
            continue
        width = width or len(cells)
        if len(cells) != width:
            raise source.error(number, f"this line has {len(cells)} columns, the first {width}")
        if fold > width:
            raise source.error(number, f"there is no fold {fold}, only {width}")
        if not (re.fullmatch(libsvm.INDEX, cell := cells[fold - 1]) and float(cell)):
            raise source.error(number, f"expected a row number from 1, not {cell[:40]!r}")
        if float(cell) > available:
            raise source.error(number, f"there is no row {cell}; the data has {available}")
        rows.append(int(float(cell)) - 1)
    if not rows:
        raise ValueError(f"{source.name} lists no rows")
    return np.array(rows)
