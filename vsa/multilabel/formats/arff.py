"""Mulan's ARFF, dense and sparse, whose labels an XML file names."""

import re
from array import array
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from scipy import sparse

from vsa.multilabel.classifier import Classifier
from vsa.multilabel.dataset import Dataset, numbered
from vsa.multilabel.formats.pairs import check_widths
from vsa.multilabel.formats.source import DAMAGED, Source
from vsa.multilabel.matrices import Matrix, row_of

# The library takes exponential time to refuse a faulty list of values, so lists are checked first.
_VALUE = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[^\s,{}'"][^\s,{}]*+)"""
_ATTRIBUTE = re.compile(
    rf"""@attribute\s++({_VALUE})\s*+(\w++|\{{\s*+(?:{_VALUE}\s*+,\s*+)*+{_VALUE}\s*+\}})\s*+(?:%.*)?""",
    re.IGNORECASE,
)
_TRUTH = {"0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1}

Attribute = tuple[str, str | list[str]]


def is_arff(source: Source) -> bool:
    return source.is_named(".arff") or source.first("%").text.lower().startswith("@relation")


def read(source: Source, xml: Source | None, like: Classifier | None, labelled: bool) -> Dataset:
    if not find_spec("arff"):
        raise ImportError("reading ARFF needs liac-arff. Run: pip install liac-arff")
    relation, attributes, table = _Decoder(source).decode()
    names = [re.sub(r"\\(.)", r"\1", name) for name, _ in attributes]
    tags, places = _label_names(source, xml, relation, names, like), numbered(names)
    places |= numbered(name for name, _ in attributes)  # Some XML files keep the backslashes.
    if like and like.tags:  # The model's labels come first, in its order.
        tags = list(dict.fromkeys([*like.tags, *tags]))
    if missing := [tag for tag in tags if tag not in places]:
        if labelled:
            raise ValueError(f"{source.name} has no attribute for the label {missing[0]!r}")
        tags = [tag for tag in tags if tag in places]
    own = [places[tag] for tag in tags]
    others = np.setdiff1d(np.arange(len(names)), own)
    features = _features(source, table[:, others], [attributes[i] for i in others])
    labels = sparse.csr_array((table.shape[0], len(own)), dtype=np.float32)
    if labelled:
        labels = _labels(source, table[:, own], [attributes[i] for i in own])
    if like and like.words is None:
        check_widths(source, features, None, like)
    return Dataset(features, labels, 0, None, tags)


class _Decoder:
    """Gives the file to liac-arff, and names the line of any fault."""

    def __init__(self, source: Source) -> None:
        self.source, self.number = source, 0
        self.lines = (
            (number, text.strip()) for number, text in source.lines() if text.strip()[:1] not in "%"
        )

    def decode(self) -> tuple[str, list[Attribute], Matrix]:
        """The relation, the attributes, and the values, of which nominal ones are places."""
        import arff

        header = list(self._header())
        first = next(self.lines, (0, ""))
        is_sparse = first[1].startswith("{")
        try:
            kind = arff.LOD_GEN if is_sparse else arff.DENSE_GEN
            parsed = arff.load(self._texts([*header, first]), encode_nominal=True, return_type=kind)
            columns, values, ends = array("i"), array("f"), [0]
            for row in parsed["data"]:
                columns.extend(row if is_sparse else range(len(row)))
                values.extend(
                    [np.nan if x is None else x for x in (row.values() if is_sparse else row)]
                )
                ends.append(len(values))
        except (arff.ArffException, ArithmeticError, LookupError, TypeError, ValueError) as error:
            if type(error) is ValueError and str(error).startswith(self.source.name):
                raise
            words = re.sub(r"(?<!^)(?=[A-Z])", " ", type(error).__name__).lower()
            raise self.source.error(self.number, f"this is not ARFF ({words})") from None
        parts = np.array(values), np.array(columns), np.array(ends, np.int32)
        table = sparse.csr_array(parts, shape=(len(ends) - 1, len(parsed["attributes"])))
        table.eliminate_zeros()
        return parsed["relation"], parsed["attributes"], table

    def _header(self) -> Iterator[tuple[int, str]]:
        for number, text in self.lines:
            if text.lower().startswith("@data"):
                yield number, "@data"
                return
            if match := _ATTRIBUTE.fullmatch(text):
                if match[2].lower() in ("string", "date", "relational"):
                    problem = f"{match[1][:40]} is of the type {match[2]}, not numeric or nominal"
                    raise self.source.error(number, problem)
                yield number, f"@attribute {match[1]} {match[2]}"
            elif text.lower().startswith("@relation"):
                yield number, f"@relation '{text[9:]}'"
            else:
                problem = f"expected @attribute, a name and numeric or {{a,b}}, not {text[:40]!r}"
                raise self.source.error(number, problem)
        raise ValueError(f"{self.source.name} has no line @data")

    def _texts(self, start: list[tuple[int, str]]) -> Iterator[str]:
        for lines in (start, self.lines):
            for number, text in lines:
                self.number = number
                yield text


def _label_names(
    source: Source, xml: Source | None, relation: str, names: list[str], like: Classifier | None
) -> list[str]:
    if xml is None and like and like.tags:
        return like.tags
    # Mulan keeps birds.xml beside birds-train.arff.
    stem = re.sub(r"(?i)\.arff.*", "", source.path.name)
    ends = [len(stem), *reversed([x.start() for x in re.finditer(r"[-_.]|Train|Test", stem)])]
    beside = (source.path.parent / f"{stem[:end]}.xml" for end in ends)
    if found := xml or next(filter(Path.is_file, beside), None):
        try:
            tree = ElementTree.parse(found if isinstance(found, Path) else found.stream)
        except (ElementTree.ParseError, LookupError, ValueError, *DAMAGED) as error:
            raise ValueError(f"{found.name} is not Mulan's XML list of labels: {error}") from None
        if not (tags := [label.get("name", "") for label in tree.iterfind(".//{*}label")]):
            raise ValueError(f"{found.name} names no labels")
        return list(dict.fromkeys(tags))
    # MEKA counts the labels in the relation's name, but Weka's filters move them and keep the name.
    if (count := re.search(r" -C (-?[1-9]\d{0,8})\b", relation)) and "weka.filters" not in relation:
        return names[: int(count[1])] if int(count[1]) > 0 else names[int(count[1]) :]
    raise ValueError(
        f"{source.name} does not say which attributes are labels; "
        "give Mulan's XML file with --labels"
    )


def _refuse(
    source: Source, table: Matrix, wrong: Any, attributes: list[Attribute], why: str
) -> None:
    if wrong.any():
        row, name = row_of(table, wrong.argmax()), attributes[table.indices[wrong.argmax()]][0]
        raise ValueError(f"{source.name}, row {row + 1}: the value of {name!r} is {why}")


def _features(source: Source, table: Matrix, attributes: list[Attribute]) -> Matrix:
    """A nominal attribute gets a column for each value but the first, which sparse rows omit."""
    _refuse(source, table, ~np.isfinite(table.data), attributes, "missing or not finite")
    is_nominal = np.array([isinstance(kind, list) for _, kind in attributes], bool)[table.indices]
    starts = np.cumsum(
        [0, *(len(kind) - 1 if isinstance(kind, list) else 1 for _, kind in attributes)]
    )
    columns = starts[table.indices] + np.where(is_nominal, table.data - 1, 0).astype(np.int32)
    parts = np.where(is_nominal, 1, table.data), columns.astype(np.int32), table.indptr
    return sparse.csr_array(parts, shape=(table.shape[0], starts[-1])).sorted_indices()


def _labels(source: Source, table: Matrix, attributes: list[Attribute]) -> Matrix:
    _refuse(source, table, table.data != 1, attributes, "not 0 or 1")
    flipped = np.zeros(len(attributes), bool)
    for place, (name, kind) in enumerate(attributes):
        if isinstance(kind, list):
            meanings = [_TRUTH.get(str(value).lower()) for value in kind]
            if meanings not in ([0], [0, 1], [1, 0]):
                raise ValueError(f"{source.name}: the label {name!r} must have the values {{0,1}}")
            flipped[place] = meanings[0]
    if flipped.any():
        table = abs(
            table
            - sparse.csr_array(np.ones((table.shape[0], 1), "f")) @ sparse.csr_array(flipped[None])
        )
    return table.sorted_indices()
