"""`Source`: a file's bytes or lines, however it is compressed."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

File = str | os.PathLike[str]

MAX_LINE, MAX_ROWS = 1 << 26, 1 << 27
_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
#: What reading a damaged compressed file raises.
DAMAGED = (EOFError, OSError, zlib.error, lzma.LZMAError)
# A format is told from this many lines, or characters.
_HEAD_LINES, _HEAD_CHARACTERS = 1000, 1 << 18


class Line(NamedTuple):
    number: int
    text: str


class Source:
    """A file, or standard input for "-". It is read once, so it may be a pipe."""

    def __init__(self, path: File, stack: ExitStack) -> None:
        self.path, self.name = Path(path), "standard input" if path == "-" else os.fspath(path)
        file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(self.path.open("rb"))
        file = file if hasattr(file, "peek") else io.BufferedReader(file)
        #: The first bytes, as they are stored.
        self.start, self.stream = file.peek(8)[:8], file
        for magic, opener in _COMPRESSED.items():
            if self.start.startswith(magic):
                self.stream = stack.enter_context(opener(file))
        self._rest = self._read()
        stack.callback(self._rest.close)

    def is_named(self, *suffixes: str) -> bool:
        """Whether the name has one of the suffixes, before any of a compressor."""
        return any(suffix.lower() in suffixes for suffix in self.path.suffixes[-2:])

    @cached_property
    def head(self) -> list[Line]:
        """The first lines, which `lines` gives too."""
        lines, size = [], 0
        for line in self._rest:
            lines.append(line)
            size += len(line.text)
            if len(lines) >= _HEAD_LINES or size > _HEAD_CHARACTERS:
                break
        return lines

    def first(self, comment: str) -> Line:
        """The first line that is neither blank nor a comment, stripped; or an empty one."""
        lines = (Line(number, text.strip()) for number, text in self.head)
        return next((x for x in lines if x.text and not x.text.startswith(comment)), Line(1, ""))

    def lines(self) -> Iterator[Line]:
        return chain(self.head, self._rest)

    def error(self, number: int, problem: str) -> ValueError:
        return ValueError(f"{self.name}, line {number}: {problem}")

    def _read(self) -> Any:
        try:
            # Windows PowerShell redirects output as UTF-16, and Excel saves "Unicode text" so.
            wide = self.stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            text = io.TextIOWrapper(self.stream, "utf-16" if wide else "utf-8-sig")
            try:
                for number, line in enumerate(iter(partial(text.readline, MAX_LINE), ""), 1):
                    if len(line) == MAX_LINE:
                        raise self.error(number, f"a line can have {MAX_LINE - 1:,} characters")
                    if number > MAX_ROWS:
                        raise self.error(number, f"there can be up to {MAX_ROWS:,} lines")
                    if "\0" in line:
                        raise UnicodeError(f"line {number} has a zero byte")
                    yield Line(number, line.rstrip("\n"))
            finally:
                text.detach()  # Standard input stays open.
        except UnicodeError as error:
            raise ValueError(f"{self.name} is not UTF-8 text; save it as that ({error})") from None
        except DAMAGED as error:
            raise ValueError(
                f"{self.name} is not a whole gzip, bzip2 or xz file: {error}"
            ) from None
