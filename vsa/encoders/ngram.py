"""Texts and lists of tokens as bundles of their n-grams."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import KW_ONLY
from typing import Any
from unicodedata import normalize

import numpy as np

from vsa.arrays import padded
from vsa.backends import Array, HostArray, backend_of, find_backend, namespace, to_numpy
from vsa.encoders.base import Encoder, derived, private_names
from vsa.encoders.chains import bundle_chains, bundle_placed, placed
from vsa.encoders.structures import vectors_at
from vsa.kernels.sparse_sums import Terms
from vsa.locks import ForkSafeLock
from vsa.memory.base import BaseCodebook
from vsa.operands import plain, whole_number
from vsa.random.draws import Name
from vsa.space import as_name

MAX_N = 256

_PADDING = private_names("ngram", "", ["padding"])[0]
# The most elements of symbols' vectors that an encoder keeps between calls.
_ALPHABET_ELEMENTS = 1 << 23
_lock = ForkSafeLock()


class _Alphabet:
    """The symbols that an encoder has met, with a table of their vectors for each place.

    The tables double when they are full. Rows are only appended, so threads can share them.
    """

    def __init__(self, source: object = None) -> None:
        #: The codebook's items that the tables were made from.
        self.source = source
        self.numbers: dict[Name, int] = {}
        self.tables: list[Array] = []

    def extend(self, names: list[Name], rows: list[Array], capacity: int) -> None:
        if not backend_of(rows[0]).mutable:
            rows = [to_numpy(part) for part in rows]
        start, stop = len(self.numbers), len(self.numbers) + len(names)
        if not self.tables:
            self.tables = rows
        else:
            if stop > self.tables[0].shape[0]:
                self.tables = [padded(table, min(2 * stop, capacity), 0) for table in self.tables]
            for table, part in zip(self.tables, rows, strict=True):
                table[start:stop, :] = part
        self.numbers.update(zip(names, range(start, stop), strict=True))


class NGram(Encoder):
    """The bundle of every run of n symbols: a list of m texts to (m, d), or one text to (d,).

    A text is a string, whose symbols are its characters in Unicode's composed form, or a list of
    tokens, which are strings or integers. For n = 3, the run a, b, c is
    `bind_all([permute(a, 2), permute(b, 1), c])`. A text shorter than n, or an empty one, is
    filled up at its end with a padding symbol, and so has one n-gram.

    Parameters
    ----------
    space : Space
    n : int
    symbols : Codebook, optional
        The symbols' vectors, and then any other symbol is an error. By default, `space[symbol]`.

    Examples
    --------
    >>> space = vsa.Space("hlb", 4096, seed=0)
    >>> x, y = vsa.encoders.NGram(space, 3)(["the cat", "the cap"])
    >>> print(f"{space.similarity(x, y):.1f}")  # Four of their five trigrams are the same.
    0.8
    """

    n: int = 3
    _: KW_ONLY
    symbols: BaseCodebook | None = None

    def _check(self) -> None:
        super()._check()
        self.n, symbols = run_length(self.n), self.symbols
        if symbols is not None and not isinstance(symbols, BaseCodebook):
            raise TypeError(f"symbols is a vsa.Codebook, not a {type(symbols).__name__}")
        if symbols is not None and symbols.space.model != self.space.model:
            raise ValueError(f"the symbols belong to {symbols.space!r}, not to {self.space!r}")

    @derived
    def _alphabet(self) -> _Alphabet:
        return _Alphabet()

    def __call__(self, data: Any) -> Array:
        if (backend := find_backend(data)) and backend.lazy:
            are_texts = data.ndim == 1 and data.dtype.kind not in "iu"
            return self._lazily(data, 0 if are_texts else 1)
        texts, is_single = as_texts(data)
        names, numbers, lengths = _numbered(texts)
        if len(names) <= (capacity := _ALPHABET_ELEMENTS // (self.n * self.space.dim)):
            known = self._alphabet_with(names, capacity)
            numbers = np.array([known.numbers[name] for name in names], np.int32)[numbers]
            bundles = bundle_placed(self.space, windows(numbers, lengths, self.n), known.tables)
        else:
            bundles = self._by_blocks(names, windows(numbers, lengths, self.n))
        return bundles[0, :] if is_single else bundles

    def _by_blocks(self, names: list[Name], chains: Terms) -> Array:
        def source(wanted: HostArray) -> Array:
            return self._vectors([names[i] for i in wanted.tolist()])

        return bundle_chains(self.space, chains, [source] * self.n, range(self.n)[::-1])

    def _alphabet_with(self, names: list[Name], capacity: int) -> _Alphabet:
        source = None if self.symbols is None else self.symbols._contents()[1]
        with _lock:
            kept = self._alphabet
            new = [name for name in names if name not in kept.numbers]
            if kept.source is not source or len(kept.numbers) + len(new) > capacity:
                kept, new = _Alphabet(source), names
            if new:
                with self.space.operands.backend.untraced():
                    vectors, shifts = self._vectors(new), range(self.n)[::-1]
                    kept.extend(
                        new, [placed(vectors, space=self.space, shift=s) for s in shifts], capacity
                    )
                vars(self)["_alphabet"] = kept
        return kept

    def _vectors(self, names: list[Name]) -> Array:
        """The padding, if it is among the names, comes first."""
        if self.symbols is None:
            return self.space[names]
        padding = self.space[names[: int(names[:1] == [_PADDING])]]
        positions = self.symbols._contents()[0].positions(names[padding.shape[0] :])
        vectors = self.space.asarray(vectors_at(self.symbols, positions))
        return namespace(vectors).concat([padding, vectors])


def run_length(n: object) -> int:
    if (length := whole_number(n, "n", 1)) > MAX_N:
        raise ValueError(f"n can be at most {MAX_N}, not {n}")
    return length


def as_texts(data: Any) -> tuple[list[Any], bool]:
    """A list of texts, and whether `data` was one text and not a list of them."""
    if isinstance(data, (str, bytes)):
        return [data], True
    if hasattr(data, "columns") or not _is_ordered(data):
        raise TypeError(f"expected a text, or a list or column of them, not {type(data).__name__}")
    is_strings = isinstance(data, np.ndarray) and data.dtype.kind in "OUST"
    if is_strings and data.shape[1:] == (1,):  # As tokens, each whole text would be one symbol.
        raise TypeError(f"expected a flat list of texts, not shape {data.shape}; use ravel()")
    texts = [text if isinstance(text, str) else plain(text) for text in plain(data)]
    if texts and all(isinstance(token, (int, np.integer)) for token in texts):
        return [texts], True
    for place, text in enumerate(texts):
        if not (isinstance(text, str) or _is_ordered(text)):
            raise TypeError(f"text {place} is {text!r}, not a string or a list of tokens")
    return texts, False


def _is_ordered(items: object) -> bool:
    return isinstance(items, Iterable) and not isinstance(items, (Mapping, Set))


def _numbered(texts: list[Any]) -> tuple[list[Name], HostArray, HostArray]:
    """The distinct symbols after the padding, each symbol's place among them, and the lengths."""
    texts = [normalize("NFC", text) if isinstance(text, str) else list(text) for text in texts]
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    if all(isinstance(text, str) for text in texts):
        points = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
        present = np.bincount(points) > 0
        numbers = np.cumsum(present, dtype=np.int32)[points]
        return [_PADDING, *map(chr, np.flatnonzero(present).tolist())], numbers, lengths
    seen: dict[Name, int] = {_PADDING: 0}
    tokens = (seen.setdefault(as_name(token), len(seen)) for text in texts for token in text)
    numbers = np.fromiter(tokens, np.int32)
    return list(seen), numbers, lengths


def windows(numbers: HostArray, lengths: HostArray, n: int) -> Terms:
    """Every text's n-grams. A short text is padded with the number 0."""
    missing = np.maximum(n - lengths, 0)
    if missing.any():
        numbers = np.insert(numbers, np.repeat(np.cumsum(lengths), missing), 0)
    sizes = lengths + missing - (n - 1)
    starts = np.arange(sizes.sum()) + np.repeat((n - 1) * np.arange(len(sizes)), sizes)
    return Terms.of(np.stack([numbers[i:].take(starts) for i in range(n)], axis=1), sizes)
