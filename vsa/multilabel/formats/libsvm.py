"""The Extreme Classification Repository's and LIBSVM's text: `3,17 0:1 42:0.5`."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile
from typing import NamedTuple

import numpy as np
from scipy import sparse

from vsa.backends import HostArray
from vsa.multilabel.classifier import Classifier
from vsa.multilabel.dataset import Dataset
from vsa.multilabel.formats.source import MAX_ROWS, Line, Source
from vsa.multilabel.matrices import MAX_FEATURES, MAX_LABELS, Matrix, owners, row_of

INDEX = r"[0-9]{1,18}(?:\.0*)?"
#: The names of labels 0 and 1 in a file of two classes.
SIGNS = ["-1", "+1"]

_BLOCK_CHARACTERS = 1 << 22
_LABELS = re.compile(rf"\s*+([+-]?{INDEX}(?:\s*+,\s*+[+-]?{INDEX})*+)(?:\s|$)", re.ASCII)
_HEADER = re.compile(r"(\d{1,18})\s+(\d{1,18})\s+(\d{1,18})", re.ASCII)
_PAIR = np.dtype([("index", np.int64), ("value", np.float64)])


class Header(NamedTuple):
    number: int
    rows: int
    features: int
    labels: int


class Limits(NamedTuple):
    """Who allows which indices of a feature or a label."""

    source: str
    kind: str
    first: int
    stop: int


def may_be_row(text: str) -> bool:
    """Whether a line starts like a row or a header."""
    return bool(re.match(r"[\d\s,.+-]*(:|$)", text[:10_000]))


def read(source: Source, like: Classifier | None, allow_unseen: bool, labelled: bool) -> Dataset:
    header, owner, base, widths = _header(source), "vsa", 0, [MAX_FEATURES, MAX_LABELS]
    if header:
        owner, widths = "the header", [header.features, header.labels]
        if like and like.words is None:
            _check_dimensions(source, header, like, labelled)
    elif like and like.words is None and not allow_unseen:
        owner, base = "the model", like.columns.index_base
        widths = [like.columns.n_features, like.columns.n_labels if labelled else MAX_LABELS]
    limits = Limits(owner, "feature", base, widths[0]), Limits(owner, "label", -1, widths[1])
    parts = [_parse(source, block, *limits) for block in blocks(source, header)]
    if not parts:
        raise ValueError(f"{source.name} has no rows")
    features, labels = (sparse.vstack(own, format="csr") for own in zip(*parts, strict=True))
    del parts
    if labels.nnz and not features.data.size:
        raise ValueError(
            f"{source.name} has no index:value pair, so its numbers would all be labels. "
            "A row of the values 9,0,7 is written 0:9 2:7"
        )
    labels, tags = _without_minus_one(source, labels, like if labelled else None)
    if not header:
        base = int(features.indices.min(initial=1) > 0)
        widths = [int(matrix.indices.max(initial=-1)) + 1 for matrix in (features, labels)]
        if like:
            base = like.columns.index_base
            widths = [like.columns.n_features, max(widths[1], like.columns.n_labels)]
        widths[1] = max(widths[1], len(tags or ()))
        features.resize(features.shape[0], widths[0])
        labels.resize(labels.shape[0], widths[1])
    return Dataset(features, labels, base, None, tags if widths[1] == len(SIGNS) else None)


def uncommented(source: Source) -> Iterator[Line]:
    """The lines that are more than a comment, without their comments."""
    for line in source.lines():
        if "#" not in line.text:
            yield line
        elif not line.text.lstrip().startswith("#"):
            yield Line(line.number, line.text.partition("#")[0])


def checked_header(source: Source, *numbers: int) -> Header:
    header = Header(*numbers)
    if header.rows > MAX_ROWS or header.features > MAX_FEATURES or header.labels > MAX_LABELS:
        limits = f"{MAX_ROWS:,} rows, {MAX_FEATURES:,} features and {MAX_LABELS:,} labels"
        raise source.error(header.number, f"the header asks for more than {limits}")
    return header


def blocks(source: Source, header: Header | None) -> Iterator[list[Line]]:
    """The lines that are rows, a few megabytes at a time."""
    block, size = [], 0
    for line in _rows(source, header):
        block.append(line)
        size += len(line.text) + 16
        if size > _BLOCK_CHARACTERS:
            yield block
            block, size = [], 0
    if block:
        yield block


def parse_pairs(source: Source, lines: list[Line], limits: Limits) -> Matrix:
    """Lines of `index:value` pairs, as a matrix that is as wide as the limits."""
    ends = np.cumsum([0, *(line.text.count(":") for line in lines)])
    try:
        pairs = _loaded(chain.from_iterable(line.text.split() for line in lines))
    except ValueError:
        raise _first_fault(source, lines, limits) from None
    with np.errstate(over="ignore"):
        matrix = _matrix(source, lines, limits, pairs["value"].astype("f"), pairs["index"], ends)
    matrix.sort_indices()
    rows, indices = owners(matrix), matrix.indices
    repeated = np.append((indices[1:] == indices[:-1]) & (rows[1:] == rows[:-1]), False)
    for wrong, problem in (
        (~np.isfinite(matrix.data), "the value of {} {} is not finite in float32"),
        (repeated, "{} {} is given twice"),
    ):
        if wrong.any():
            place = wrong.argmax()
            raise source.error(
                lines[rows[place]].number, problem.format(limits.kind, indices[place])
            )
    return matrix


def _loaded(tokens: Iterable[str]) -> HostArray:
    # A first pair keeps the parser from warning of an empty file.
    return np.loadtxt(chain(["0:0"], tokens), _PAIR, None, ":", ndmin=1)[1:]


def _first_fault(source: Source, lines: list[Line], limits: Limits) -> ValueError:
    """The parser names no line, so find the token that it refuses by halving."""
    tokens = [Line(line.number, token) for line in lines for token in line.text.split()]
    while len(tokens) > 1:
        half = tokens[: len(tokens) // 2]
        try:
            _loaded([token.text for token in half])
            tokens = tokens[len(half) :]
        except ValueError:
            tokens = half
    number, token = tokens[0]
    if huge := re.match(r"(-?[0-9]{19,}):", token):
        return _out_of_range(source, number, limits, huge[1][:40])
    problem = f"expected labels such as 3,17 and then index:value pairs, not {token[:40]!r}"
    if number == source.first("#").number:
        problem += ". Tagged text needs __label__ before each tag, or a row that names its columns"
    return source.error(number, problem)


def _out_of_range(source: Source, number: int, limits: Limits, index: object) -> ValueError:
    allowed = f"{limits.source} allows {max(limits.first, 0)} to {limits.stop - 1}"
    if limits.source == "the model":
        allowed += ". If the file is numbered as the training file was, use --allow-unseen"
    return source.error(number, f"{limits.kind} {index} is out of range: {allowed}")


def _matrix(source: Source, lines: list[Line], limits: Limits, *parts: HostArray) -> Matrix:
    values, indices, ends = parts
    if (outside := (indices < limits.first) | (indices >= max(limits.stop, 0))).any():
        place = outside.argmax()
        number = lines[ends.searchsorted(place, "right") - 1].number
        raise _out_of_range(source, number, limits, indices[place])
    # The label −1 stays in column 0, marked by its value, until the whole file is known.
    values[indices < 0] = -1
    narrow = values, np.maximum(indices, 0).astype(np.int32), ends.astype(np.int32)
    return sparse.csr_array(narrow, shape=(len(lines), max(limits.stop, int(indices.size > 0))))


def _parse(source: Source, block: list[Line], *limits: Limits) -> tuple[Matrix, Matrix]:
    names, ends, rests = [], [0], []
    for number, text in block:
        if match := _LABELS.match(text):
            parts = match[1].split(",")
            names += sorted(
                {int(float(x)) for x in parts} if "." in match[1] else {*map(int, parts)}
            )
        ends.append(len(names))
        rests.append(Line(number, text[match.end() :] if match else text))
    features = parse_pairs(source, rests, limits[0])
    labels = np.ones(len(names), np.float32), np.array(names, np.int64), np.array(ends)
    return features, _matrix(source, block, limits[1], *labels)


def _without_minus_one(
    source: Source, labels: Matrix, like: Classifier | None
) -> tuple[Matrix, list[str] | None]:
    """Two classes that are written −1 and +1 become the labels 0 and 1, with those names."""
    if not (negative := labels.data < 0).any():
        return labels, None
    if (labels.indices[~negative] != 1).any() or (like and like.tags != SIGNS):
        raise ValueError(
            f"{source.name} has the label -1 in row {row_of(labels, int(negative.argmax())) + 1}, "
            "which is allowed only where the data and the model have just the labels -1 and +1"
        )
    labels.data[:] = 1
    return labels, list(SIGNS)


def _header(source: Source) -> Header | None:
    number, text = source.first("#")
    text = text.partition("#")[0].strip()
    if ":" in text or "," in text or len(text.split(maxsplit=1)) < 2 or not text[0].isdigit():
        return None
    if not (match := _HEADER.fullmatch(text)):
        problem = f"a header is three whole numbers, 'rows features labels', not {text[:40]!r}"
        raise source.error(number, problem)
    return checked_header(source, number, *map(int, match.groups()))


def _check_dimensions(source: Source, header: Header, model: Classifier, labelled: bool) -> None:
    columns = model.columns
    if header.features != columns.n_features or (labelled and header.labels != columns.n_labels):
        problem = (
            f"the file has {header.features} features and {header.labels} labels, "
            f"but the model has {columns.n_features} and {columns.n_labels}"
        )
        if columns.index_base:
            problem += "; it was trained on a file that counts features from 1"
        raise source.error(header.number, problem)


def _rows(source: Source, header: Header | None) -> Iterator[Line]:
    """The lines that are rows. Blank ones are, except at the end."""
    count, blanks, start = 0, 0, header.number if header else 0
    for line in dropwhile(lambda line: line.number <= start, uncommented(source)):
        if header and count == header.rows:
            if line.text.strip():
                problem = f"the header promises {header.rows} rows, but there are more"
                raise source.error(line.number, problem)
        # A single space is how scikit-learn, which leaves no gaps, writes a row that has nothing.
        elif header or line.text.strip() or (line.text == " " and not blanks):
            count += blanks + 1
            if blanks:
                yield from (Line(line.number, "") for _ in range(blanks))
            yield line
            blanks = 0
        else:
            blanks += 1
    if header and count < header.rows:
        problem = f"the header promises {header.rows} rows, but there are {count}"
        raise source.error(header.number, problem)
