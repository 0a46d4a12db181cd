"""`Dataset`: what a file holds, and how text becomes features."""

import re
import unicodedata
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from vsa.multilabel.matrices import Matrix

#: A vocabulary keeps the commonest words, up to this many.
MAX_WORDS = 1 << 17
# Chinese and Japanese have no spaces, so each of their signs is a word. `\w` lacks the marks that
# combine with letters, of which Indic scripts are full.
_SIGNS, _MARKS = "\u3040-\u30ff\u3400-\u9fff", "\u0300-\u036f\u0900-\u0963\u0966-\u0e4e"
_WORD = re.compile(rf"[{_SIGNS}]|[^\W{_SIGNS}]+(?:[{_MARKS}]+[^\W{_SIGNS}]*)*")
_ASCII_WORD = re.compile(r"\w+", re.ASCII)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows to train on, to evaluate or to predict, as `read` gives them.

    Attributes
    ----------
    features : sparse matrix of shape (rows, features)
        An index in the file is the column, so with an `index_base` of 1, column 0 is empty.
    labels : sparse matrix of shape (rows, labels)
    index_base : int
        The index that a LIBSVM file gives to the first feature.
    words : list of str, or None
        For text, the word that each column of the features counts.
    tags : list of str, or None
        Each label's name, if the file has names.

    Examples
    --------
    >>> data = vsa.multilabel.Dataset.from_text(["Red wine", "red car"], [["drink"], ["motor"]])
    >>> data.words, data.tags
    (['red', 'wine', 'car'], ['drink', 'motor'])
    """

    features: Matrix
    labels: Matrix
    index_base: int = 0
    words: list[str] | None = field(default=None, repr=False)
    tags: list[str] | None = field(default=None, repr=False)

    @classmethod
    def from_text(
        cls,
        texts: Iterable[str],
        tags: Iterable[Iterable[str]],
        *,
        words: Sequence[str] | None = None,
        known_tags: Sequence[str] = (),
    ) -> "Dataset":
        """Count each text's words, whatever their letter case.

        Parameters
        ----------
        texts : iterable of str
        tags : iterable of lists of str
            Each text's tags.
        words, known_tags : sequences of str, optional
            A classifier's `words` and `tags`, for data to evaluate it on. Other words are then
            dropped, and other tags add columns.

        Returns
        -------
        Dataset

        Examples
        --------
        >>> vsa.multilabel.Dataset.from_text(["ha, ha!"], [["joke"]]).features.toarray().tolist()
        [[2.0]]
        """
        vocabulary, names = numbered(words or ()), numbered(known_tags)
        features = indicators(map(split_words, texts), vocabulary, grow=words is None)
        labels = indicators(map(_distinct, tags), names, grow=True)
        if labels.shape[0] != features.shape[0]:
            raise ValueError(f"there are {features.shape[0]} texts, but tags for {labels.shape[0]}")
        found = list(vocabulary)
        if words is None and len(found) > MAX_WORDS:
            kept = np.sort(np.argsort(-np.bincount(features.indices), kind="stable")[:MAX_WORDS])
            features, found = features[:, kept], [found[i] for i in kept]
        return cls(features, labels, 0, found, list(names))


def split_words(text: str) -> list[str]:
    if not isinstance(text, str):
        raise TypeError(f"a text is a str, not a {type(text).__name__}")
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: place for place, name in enumerate(names)}


def indicators(rows: Iterable[Iterable[str]], columns: dict[str, int], *, grow: bool) -> Matrix:
    """How often each row has each name. An unknown one is added to `columns`, or else dropped."""
    indices, ends = array("i"), [0]
    for names in rows:
        if grow:
            indices.extend([columns.setdefault(name, len(columns)) for name in names])
        else:
            indices.extend([columns[name] for name in names if name in columns])
        ends.append(len(indices))
    parts = np.ones(len(indices), np.float32), np.array(indices, np.int32), np.array(ends, np.int32)
    matrix = sparse.csr_array(parts, shape=(len(ends) - 1, len(columns)))
    matrix.sum_duplicates()
    return matrix


def _distinct(tags: Iterable[str]) -> Iterable[str]:
    names = {} if isinstance(tags, str) else dict.fromkeys(tags)
    if isinstance(tags, str) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"a text's tags are a list of str, not {tags!r:.60}")
    return names
