"""Precision and nDCG at k, plain and propensity-scored (Jain, Prabhu and Varma 2016)."""

from collections.abc import Iterable
from math import log
from typing import Any

import numpy as np

from vsa.backends import HostArray, as_host_array
from vsa.multilabel.matrices import Matrix, as_labels
from vsa.operands import whole_number

MAX_K = 10_000


def inverse_propensities(counts: Any, rows: int, a: float = 0.55, b: float = 1.5) -> HostArray:
    """Each label's weight `1 + (ln N − 1)(B + 1)^A (n + B)^−A`, which favours rare labels.

    Parameters
    ----------
    counts : array of shape (L,)
        How many training rows have each label, n.
    rows : int
        The number of training rows, N.
    a, b : float

    Returns
    -------
    array of shape (L,)

    Examples
    --------
    >>> vsa.multilabel.inverse_propensities([1, 500], rows=1000).round(1).tolist()
    [6.9, 1.3]
    """
    if not (0 <= a < np.inf and 0 < b < np.inf):
        raise ValueError(f"propensities need a finite A ≥ 0 and B > 0, not {a} and {b}")
    scale = max(log(whole_number(rows, "rows", 1)) - 1, 0) * (b + 1) ** a
    weights: HostArray = 1 + scale * (np.ravel(counts).astype(np.float64) + b) ** -a
    return weights


def checked_ks(ks: int | Iterable[int]) -> list[int]:
    """One k or several, in order."""
    sizes = sorted({whole_number(k, "k", 1) for k in (ks if isinstance(ks, Iterable) else [ks])})
    if not sizes or sizes[-1] > MAX_K:
        raise ValueError(f"give at least one k, and none above {MAX_K:,}")
    return sizes


def ranking_metrics(
    ranked: Any, truth: Any, ks: int | Iterable[int] = (1, 3, 5), weights: Any = None
) -> dict[str, float]:
    """P@k and nDCG@k in percent, and with inverse propensities PSP@k and PSnDCG@k.

    Parameters
    ----------
    ranked : integers of shape (n, m)
        Each row's labels, best first. A place that holds −1, or lies past m, is a miss.
    truth : matrix of shape (n, L), sparse or dense
        0/1 indicators. A row without labels scores 0, and counts.
    ks : int or several
    weights : array of shape (L,), optional
        The weighted metrics are divided by the best achievable, both summed over all rows.

    Returns
    -------
    dict
        With keys such as "P@1".

    Examples
    --------
    >>> vsa.multilabel.ranking_metrics([[2, 0]], [[0, 1, 1]], ks=2)["P@2"]
    50.0
    """
    sizes = checked_ks(ks)
    ranked = as_host_array(ranked)
    if ranked.ndim != 2 or ranked.dtype.kind not in "iu" or not ranked.size:
        raise ValueError(
            f"the ranking must be label indices of shape (rows, places), at least one of each, "
            f"not {ranked.dtype} of shape {ranked.shape}"
        )
    truth = as_labels(truth, len(ranked))
    ranked = ranked[:, : sizes[-1]].astype(np.int64)
    hits, counts = _hits(ranked, truth), np.diff(truth.indptr)
    discounts = 1 / np.log2(np.arange(sizes[-1]) + 2)
    if weights is not None:
        weights = np.asarray(weights, np.float64)
        if weights.shape != truth.shape[1:]:
            raise ValueError(f"{truth.shape[1]} labels need as many weights, not {weights.shape}")
        gains, best = hits * weights[ranked], _best_gains(truth, weights, sizes[-1])

    def dcg(values: HostArray, k: int) -> float:
        """The sum over rows of the discounted gain, each divided by its unweighted ideal."""
        ideal = np.cumsum(discounts)[np.clip(counts, 1, k) - 1]
        return float(np.sum(values[:, :k] @ discounts[: min(k, values.shape[1])] / ideal))

    shares = {f"P@{k}": hits[:, :k].sum() / (k * len(hits)) for k in sizes}
    shares |= {f"nDCG@{k}": dcg(hits, k) / len(hits) for k in sizes}
    if weights is not None:
        shares |= {f"PSP@{k}": gains[:, :k].sum() / (best[:, :k].sum() or 1) for k in sizes}
        shares |= {f"PSnDCG@{k}": dcg(gains, k) / (dcg(best, k) or 1) for k in sizes}
    return {name: 100 * float(share) for name, share in shares.items()}


def _hits(ranked: HostArray, truth: Matrix) -> HostArray:
    if ranked.min() < -1 or ranked.max() >= truth.shape[1]:
        raise ValueError(f"the ranking holds labels outside 0 to {truth.shape[1] - 1}")
    ordered = np.sort(ranked, axis=1)
    if np.any((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)):
        raise ValueError("a row of the ranking holds a label twice")
    rows = np.repeat(np.arange(len(ranked)), ranked.shape[1])
    found = truth[rows, ranked.ravel()].reshape(ranked.shape)
    hits: HostArray = (found != 0) & (ranked >= 0)
    return hits


def _best_gains(truth: Matrix, weights: HostArray, k: int) -> HostArray:
    """The k largest weights among each row's labels."""
    counts = np.diff(truth.indptr)
    rows, gains = np.repeat(np.arange(counts.size), counts), weights[truth.indices]
    gains = gains[np.lexsort((-gains, rows))]
    places = np.arange(rows.size) - truth.indptr[rows]
    best, kept = np.zeros((counts.size, min(k, counts.max()))), places < k
    best[rows[kept], places[kept]] = gains[kept]
    return best
