"""CSV and TSV with a column of text and one of tags."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from vsa.multilabel.formats.source import MAX_LINE, Line, Source

_TEXT_NAMES = (
    *("text", "texts", "title", "headline", "subject", "abstract", "summary", "description"),
    *("body", "content", "document", "sentence", "question", "message", "comment", "review"),
)
_TAGS_NAMES = (
    *("tags", "tag", "labels", "label", "categories", "category", "topics", "topic"),
    *("keywords", "genres", "genre", "classes", "class"),
)
_DELIMITERS, _SEPARATORS = ",;\t|", ",;|"
# A title may stand above the header.
_HEADER_WITHIN = 20
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_LIST = re.compile(rf"[\[({{]\s*+(?:(?:{_QUOTED}|\d++)\s*+,?\s*+)*+[\])}}]")


class Layout(NamedTuple):
    """What the user has said of a table."""

    text_columns: list[str]
    tags_column: str | None
    separators: str | None

    @property
    def is_given(self) -> bool:
        return bool(self.text_columns or self.tags_column)


class _Header(NamedTuple):
    number: int
    delimiter: str
    names: list[str]


def has_header(source: Source) -> bool:
    """Whether the first line names a column of text and one of tags."""
    rows = [set(_names(line, x)) for line in source.head[:1] for x in _DELIMITERS]
    return any(names & set(_TEXT_NAMES) and names & set(_TAGS_NAMES) for names in rows)


def read(
    source: Source, layout: Layout, known: Sequence[str], labelled: bool
) -> tuple[list[str], list[list[str]]]:
    """Each row's text and tags."""
    wanted = [_plain(name) for name in layout.text_columns] or list(_TEXT_NAMES)
    tag_names = [_plain(layout.tags_column)] if layout.tags_column else list(_TAGS_NAMES)
    header = _find_header(source, wanted, tag_names)
    listed = ", ".join(repr(name[:30]) for name in header.names[:20])
    tags = [i for i, name in enumerate(header.names) if name in tag_names]
    tags = [i for i in tags if layout.tags_column or header.names[i] not in wanted]
    texts = [i for i, name in enumerate(header.names) if name in wanted and i not in tags]
    if not texts or (layout.text_columns and not set(wanted) <= set(header.names)):
        problem = f"cannot find the text among the columns {listed}; name it with --text-column"
        raise source.error(header.number, problem)
    if labelled and len(tags) != 1:
        problem = f"cannot tell which of the columns {listed} has the tags; give --tags-column"
        raise source.error(header.number, problem)
    limit = csv.field_size_limit(MAX_LINE)
    try:
        rows = [
            (
                " ".join(row[i] for i in texts),
                Line(number, row[tags[0]].strip() if labelled else ""),
            )
            for number, row in _rows(source, header)
        ]
    finally:
        csv.field_size_limit(limit)
    cells = [cell for _, cell in rows]
    return [text for text, _ in rows], _split(source, cells, layout.separators, set(known))


def tidied(tags: Iterable[str]) -> list[str]:
    """Tags without what the eye cannot see: spaces around them, or two codes for one accent."""
    return [x for x in (" ".join(unicodedata.normalize("NFC", x).split()) for x in tags) if x]


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _names(line: Line, delimiter: str) -> list[str]:
    cells = next(csv.reader([line.text[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
    return [_plain(cell) for cell in cells]


def _find_header(source: Source, *wanted: list[str]) -> _Header:
    """The first row that has the most of the wanted kinds of column."""
    lines = [line for line in source.head if line.text.strip()][:_HEADER_WITHIN]
    delimiters = sorted(_DELIMITERS, key=lambda x: (x == "\t") != source.is_named(".tsv"))
    rows = (_Header(line.number, x, _names(line, x)) for line in lines for x in delimiters)

    def merit(header: _Header) -> tuple[int, int, int]:
        kinds = sum(not set(names).isdisjoint(header.names) for names in wanted)
        return kinds, -header.number, len(header.names)

    if (header := max(rows, key=merit, default=None)) is None:
        raise ValueError(f"{source.name} has no rows")
    return header


def _rows(source: Source, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """The rows under the header, each as long as it, with their lines' numbers."""
    lines = (line.text + "\n" for line in source.lines() if line.number > header.number)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    number, width = header.number + 1, len(header.names)
    named = max(i for i, name in enumerate(header.names) if name) + 1
    try:
        for row in reader:
            if len(row) > width == 1:  # With one column, nothing is a delimiter.
                row = [header.delimiter.join(row)]
            if "".join(row[named:]).strip():
                problem = f"this row has {len(row)} cells, but the header names {named}"
                raise source.error(
                    number, f"{problem}; quote a cell with {header.delimiter!r} in it"
                )
            row += [""] * (width - len(row))
            is_header = (
                _plain(row[0][:100]) == header.names[0] and [*map(_plain, row)] == header.names
            )
            if "".join(row).strip() and not is_header:
                yield number, row
            number = header.number + reader.line_num + 1
    except csv.Error as error:
        problem = f'a cell that starts with " must end with it, and double any inside ({error})'
        raise source.error(number, problem) from None


def _split(
    source: Source, cells: list[Line], separators: str | None, known: set[str]
) -> list[list[str]]:
    listed = [_listed(cell.text) for cell in cells]
    if separators is None:
        plain = [
            x for x, own in zip(cells, listed, strict=True) if own is None and x.text not in known
        ]
        separators = _separator(source, plain)
    pattern = re.compile(f"[\n{re.escape(separators)}]")
    return [
        tidied(own if own is not None else [text] if text in known else pattern.split(text))
        for (_, text), own in zip(cells, listed, strict=True)
    ]


def _listed(cell: str) -> list[str] | None:
    """The tags of `['a', 'b']`, as pandas and JSON write lists, or of Stack Exchange's `<a><b>`."""
    if re.fullmatch(r"(?:<[^<>]++>)++", cell):
        return cell[1:-1].split("><")
    if not _LIST.fullmatch(cell):
        return None
    with suppress(ValueError):
        return [str(item) for item in json.loads(cell)]
    items = (x[1:-1] if x[0] in "'\"" else x for x in re.findall(rf"{_QUOTED}|\d+", cell))
    return [re.sub(r"\\(.)", r"\1", item) for item in items]


def _separator(source: Source, cells: list[Line]) -> str:
    """The one separator that the cells use, or an error if there is more than one reading."""
    found = {x: cell for x in _SEPARATORS for cell in reversed(cells) if x in cell.text}
    if len(found) > 1:
        number, text = max(found.values())
        problem = f"the tags have both {' and '.join(map(repr, found))}, as in {text[:40]!r}"
        raise source.error(number, f"{problem}; give those that separate tags with --tag-separator")
    is_listed = found or any("\n" in cell.text for cell in cells)
    if not is_listed and (spaced := next((x for x in cells if len(x.text.split()) > 1), None)):
        problem = f"{spaced.text[:40]!r} may be one tag or several"
        fix = "give --tag-separator ' ' for several, or --tag-separator ',' for one"
        raise source.error(spaced.number, f"{problem}; {fix}")
    return "".join(found)
