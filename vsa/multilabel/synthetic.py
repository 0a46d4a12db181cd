"""Learnable multi-label data of any shape, for examples and measurements."""

import numpy as np
from scipy import sparse

from vsa.multilabel.matrices import Matrix
from vsa.operands import whole_number

_BLOCK_ROWS = 4096


def generate(
    rows: int,
    features: int,
    labels: int,
    *,
    features_per_row: int = 30,
    labels_per_row: int = 4,
    topics: int = 20,
    seed: int = 0,
) -> tuple[Matrix, Matrix]:
    """Sparse features and labels of documents that are each about two topics.

    Every topic has its own features and labels, some far commoner than others. A row takes a
    third of its features and four fifths of its labels from its topics, and the rest at random
    by Zipf's law. Repeats count once, so rows have somewhat fewer than asked for.

    Parameters
    ----------
    rows, features, labels : int
    features_per_row, labels_per_row, topics, seed : int

    Returns
    -------
    features : sparse matrix of shape (rows, features)
    labels : sparse matrix of shape (rows, labels)

    Examples
    --------
    >>> [matrix.shape for matrix in vsa.multilabel.generate(100, features=50, labels=20)]
    [(100, 50), (100, 20)]
    """
    for name, size in {"rows": rows, "features": features, "labels": labels}.items():
        whole_number(size, name, 1)
    rng = np.random.default_rng(seed)
    topics = min(whole_number(topics, "topics", 1), features, labels)
    subjects = (topics * rng.random((rows, 2)) ** 1.5).astype(np.int64)

    def draw(width: int, count: int, topical: float) -> Matrix:
        names, blocks = rng.permutation(width).astype(np.int32), []
        for start in range(0, rows, _BLOCK_ROWS):
            block = subjects[start : start + _BLOCK_ROWS]
            shape = len(block), count
            topic = np.where(rng.random(shape) < 0.7, block[:, :1], block[:, 1:])
            own = width // topics
            specific = topic * own + ((own + 1) ** rng.random(shape)).astype(np.int64) - 1
            common = width - ((width + 1) ** rng.random(shape)).astype(np.int64)
            columns = names[np.where(rng.random(shape) < topical, specific, common)].ravel()
            ends = np.arange(len(block) + 1, dtype=np.int32) * count
            ones = np.ones(columns.size, np.float32)
            blocks.append(sparse.csr_array((ones, columns, ends), shape=(len(block), width)))
            blocks[-1].sum_duplicates()
            blocks[-1].data[:] = 1
        return sparse.vstack(blocks, format="csr")

    return draw(features, features_per_row, 1 / 3), draw(labels, labels_per_row, 0.8)
