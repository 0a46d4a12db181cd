"""Texts and lists of tokens as bundles of their n-grams."""

from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from vsa.backends import Array, HostArray, find_backend, namespace
from vsa.encoders.base import Encoder, private_names
from vsa.encoders.chains import bundle_chains, bundle_placed, placed
from vsa.encoders.structures import vectors_at
from vsa.kernels.sparse_sums import Terms
from vsa.memory.base import BaseCodebook
from vsa.operands import plain, whole_number
from vsa.random.draws import Name
from vsa.space import Space, as_name

MAX_N = 256

_PADDING = private_names("ngram", "", ["padding"])[0]
# The most elements of symbols' vectors that an encoder keeps between calls.
_ALPHABET_ELEMENTS = 1 << 23


class _Alphabet(NamedTuple):
    numbers: dict[Name, int]
    tables: list[Array]
    #: The codebook's items that the tables were made from.
    source: object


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
    """

    def __init__(self, space: Space, n: int = 3, *, symbols: BaseCodebook | None = None) -> None:
        super().__init__(space)
        self.n, self.symbols = whole_number(n, "n", 1), symbols
        if self.n > MAX_N:
            raise ValueError(f"n can be at most {MAX_N}, not {n}")
        if symbols is not None and not isinstance(symbols, BaseCodebook):
            raise TypeError(f"symbols is a vsa.Codebook, not a {type(symbols).__name__}")
        if symbols is not None and symbols.space.model != space.model:
            raise ValueError(f"the symbols belong to {symbols.space!r}, not to {space!r}")
        self._arguments = {"n": self.n, "symbols": symbols}
        self._alphabet: _Alphabet | None = None

    def __call__(self, data: Any) -> Array:
        if (backend := find_backend(data)) and backend.lazy:
            are_texts = data.ndim == 1 and data.dtype.kind not in "iu"
            return self._lazily(data, 0 if are_texts else 1)
        texts, is_single = as_texts(data)
        names, numbers, lengths = _numbered(texts)
        if len(names) * self.n * self.space.dim <= _ALPHABET_ELEMENTS:
            known, tables, _ = self._alphabet_with(names)
            numbers = np.array([known[name] for name in names], np.int32)[numbers]
            bundles = bundle_placed(self.space, _windows(numbers, lengths, self.n), tables)
        else:
            bundles = self._by_blocks(names, _windows(numbers, lengths, self.n))
        return bundles[0, :] if is_single else bundles

    def _by_blocks(self, names: list[Name], chains: Terms) -> Array:
        def source(wanted: HostArray) -> Array:
            return self._vectors([names[i] for i in wanted.tolist()])

        return bundle_chains(self.space, chains, [source] * self.n, range(self.n)[::-1])

    def _alphabet_with(self, names: list[Name]) -> _Alphabet:
        """What is kept between calls. It is only ever replaced whole, so threads can share it."""
        source = None if self.symbols is None else self.symbols._contents()[1]
        kept = self._alphabet
        if kept is not None and kept.source is source:
            new = [name for name in names if name not in kept.numbers]
            if not new:
                return kept
            if (len(kept.numbers) + len(new)) * self.n * self.space.dim <= _ALPHABET_ELEMENTS:
                names = [*kept.numbers, *new]
        with self.space.operands.backend.untraced():
            vectors = self._vectors(names)
            tables = [placed(self.space, vectors, shift) for shift in range(self.n)[::-1]]
        self._alphabet = kept = _Alphabet({name: i for i, name in enumerate(names)}, tables, source)
        return kept

    def _vectors(self, names: list[Name]) -> Array:
        """The padding, if it is among the names, comes first."""
        if self.symbols is None:
            return self.space[names]
        padding = self.space[names[: int(names[:1] == [_PADDING])]]
        positions = self.symbols._contents()[0].positions(names[padding.shape[0] :])
        vectors = self.space.asarray(vectors_at(self.symbols, positions))
        return namespace(vectors).concat([padding, vectors])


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


def _windows(numbers: HostArray, lengths: HostArray, n: int) -> Terms:
    """Every text's n-grams. A short text is padded with the number 0."""
    missing = np.maximum(n - lengths, 0)
    if missing.any():
        numbers = np.insert(numbers, np.repeat(np.cumsum(lengths), missing), 0)
    sizes = lengths + missing - (n - 1)
    starts = np.arange(sizes.sum()) + np.repeat((n - 1) * np.arange(len(sizes)), sizes)
    return Terms.of(np.stack([numbers[i:].take(starts) for i in range(n)], axis=1), sizes)
