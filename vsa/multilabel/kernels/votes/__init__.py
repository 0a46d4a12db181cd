"""The labels of the stored rows that are most like a query."""

import numpy as np

from vsa.backends import HostArray
from vsa.multilabel.matrices import Matrix
from vsa.runtime.primitive import primitive

NEIGHBOURS = 50
#: A neighbour's weight is its similarity to each of these powers: a broad vote and a sharp one.
BROAD, SHARP = 2, 6


@primitive("(m,s)->(m,c),(m,c,v)", cpu="votes", dtypes=["int64"])
def votes(
    asked: HostArray, *, queries: Matrix, postings: Matrix, labels: Matrix, further: int
) -> tuple[HostArray, HostArray]:
    """Each row's candidate labels, and their shares of the two votes.

    The candidates are the labels `asked` for, which are distinct, and then the `further` ones that
    the broad vote likes best, padded with −1. The neighbours are the rows of `labels` with the
    largest positive elements in `queries @ postings`. Of equals, the earlier wins.
    """
    count, size = asked.shape
    candidates = np.concatenate([asked, np.full((count, further), -1)], axis=1)
    shares = np.zeros((*candidates.shape, 2), np.float32)
    similarities = queries @ postings
    for row in range(count):
        cosines = similarities[[row]].toarray()[0].astype(np.float64)
        nearest = np.argsort(-cosines, kind="stable")[: min(NEIGHBOURS, np.sum(cosines > 0))]
        if not nearest.size:
            continue
        weights = (cosines[nearest, None] / cosines[nearest[0]]) ** [BROAD, SHARP]
        totals = (labels[nearest].T @ (weights / weights.sum(axis=0))).astype(np.float32)
        voted = np.setdiff1d(np.flatnonzero(totals[:, 0]), asked[row])
        voted = voted[np.argsort(-totals[voted, 0], kind="stable")[:further]]
        candidates[row, size : size + voted.size] = voted
        shares[row, : size + voted.size] = totals[candidates[row, : size + voted.size]]
    return candidates, shares
