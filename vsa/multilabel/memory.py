"""`Memory`: the training rows, whose labels vote beside the network."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse

from vsa.backends import HostArray
from vsa.multilabel.head import Ranking
from vsa.multilabel.kernels.votes import votes
from vsa.multilabel.matrices import Matrix, checked_csr, column_sums, owners, with_values
from vsa.multilabel.network import Opinion

#: The network proposes at least this many labels, and the neighbours twice as many.
PROPOSALS = 16
# A feature keeps the rows in which it weighs most, which bounds the cost of a query.
_POSTINGS_SHARE, _POSTINGS = 1 / 8, (256, 4096)
_LEAST_SHARE = np.float32(0.01)
# Until held-out rows say otherwise, learned labels follow the network, and the others the vote.
_PRIOR, _PRIOR_STRENGTH = np.array([[1, 0, 0, 0, 0], [0, 0.9, 0, 0.5, 0.5]]), 3.0


@dataclass(frozen=True, eq=False)
class Memory:
    """Finds a row's nearest training rows by the cosine of their tf-idf weights.

    A label's log-odds are a linear function of five terms: the network's log-odds, the logarithms
    of its shares of a broad vote and of a sharp one, the logarithm of its count, and 1.
    """

    idf: HostArray
    #: The stored rows' weights, as features by rows, and their labels, as rows by labels.
    postings: Matrix
    labels: Matrix
    #: How many of the labels, from the first on, the network has learned.
    learned: int
    #: For the learned labels and for the others, a weight for each term.
    coefficients: HostArray
    _log_counts: HostArray = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_log_counts", np.log1p(column_sums(self.labels), dtype="f"))

    @classmethod
    def of(cls, features: Matrix, labels: Matrix, learned: int, coefficients: Any = _PRIOR) -> Self:
        idf = np.log((1 + features.shape[0]) / (1 + column_sums(features)), dtype="f") + 1
        weights, rows = _weighted(features, idf).data, owners(features)
        weights /= np.sqrt(np.bincount(rows, np.square(weights, dtype="d")))[rows]
        postings = with_values(features, weights).T.tocsr()
        most = int(np.clip(_POSTINGS_SHARE * features.shape[0], *_POSTINGS))
        for feature in np.flatnonzero(np.diff(postings.indptr) > most):
            values = postings.data[postings.indptr[feature] : postings.indptr[feature + 1]]
            values[np.argsort(-np.abs(values), kind="stable")[most:]] = 0
        postings.eliminate_zeros()
        return cls(idf, postings, labels, learned, np.asarray(coefficients, np.float32))

    def rank(self, features: Matrix, opinion: Opinion, k: int) -> Ranking:
        """The k best labels and their log-odds."""
        candidates, terms = self._terms(features, opinion, k)
        both = terms @ self.coefficients.T
        scores = np.where(candidates < self.learned, both[..., 0], both[..., 1])
        scores[candidates < 0] = np.nan  # It sorts last.
        best = np.arange(len(scores))[:, None], (-scores).argsort(kind="stable")[:, :k]
        return Ranking(candidates[best], scores[best])

    def fitted_coefficients(self, features: Matrix, opinion: Opinion, truth: Matrix) -> HostArray:
        """The coefficients that give held-out rows the best probabilities."""
        candidates, terms = self._terms(features, opinion, 1)
        groups = (candidates >= 0) & (candidates < self.learned), candidates >= self.learned
        hits = truth[np.arange(len(candidates))[:, None], np.maximum(candidates, 0)].toarray()
        terms[groups[1], 0] = 0  # The network knows nothing of these, so its weight stays 0.
        fits = zip(groups, _PRIOR, strict=True)
        return np.array([_regression(terms[own], hits[own], prior) for own, prior in fits])

    def _terms(self, features: Matrix, opinion: Opinion, k: int) -> tuple[HostArray, HostArray]:
        asked = opinion.best(max(k, PROPOSALS)).indices.astype(np.int64, copy=False)
        count, size = asked.shape
        if k > size:  # The network has too few labels, and the neighbours may have too.
            asked = np.hstack([asked, np.broadcast_to(np.arange(size, k), (count, k - size))])
        stored = {"postings": self.postings, "labels": self.labels}
        further = min(2 * max(k, PROPOSALS), self.labels.shape[1])
        queries = _weighted(features, self.idf)
        candidates, shares = votes(asked, queries=queries, **stored, further=further)
        terms = np.empty((*candidates.shape, 5), np.float32)
        terms[..., 0] = opinion.of(np.minimum(candidates, self.learned - 1))
        terms[..., 1:3] = np.log(shares + _LEAST_SHARE)
        terms[..., 3], terms[..., 4] = self._log_counts.take(candidates), 1
        return candidates, terms

    def state(self) -> dict[str, Any]:
        postings, labels = self.postings, self.labels
        return {
            "idf": self.idf,
            "postings": [postings.data, postings.indices, postings.indptr],
            "labels": [labels.indices, labels.indptr],
            "coefficients": self.coefficients,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], features: int, labels: int, learned: int) -> Self:
        """What `state` gave, checked, since the kernel trusts every index."""
        idf, coefficients, (indices, ends) = state["idf"], state["coefficients"], state["labels"]
        if (idf.shape, coefficients.shape) != ((features,), _PRIOR.shape):
            raise ValueError("the memory does not fit the network")
        rows, ones = ends.size - 1, np.ones(indices.size, np.float32)
        postings = checked_csr(sparse.csr_array(tuple(state["postings"]), (features, rows), "f"))
        tags = checked_csr(sparse.csr_array((ones, indices, ends), (rows, labels)))
        return cls(idf.astype("f"), postings, tags, learned, coefficients.astype("f"))


def _weighted(features: Matrix, idf: HostArray) -> Matrix:
    """The values' square roots times their idf. A query's length changes no vote."""
    roots = np.copysign(np.sqrt(np.abs(features.data)), features.data)
    return with_values(features, roots * idf.take(features.indices))


def _regression(terms: HostArray, hits: HostArray, prior: HostArray) -> HostArray:
    """Logistic regression that is drawn towards the prior, by Newton's method in short steps."""
    terms, weights = np.ascontiguousarray(terms.T, np.float64), prior.copy()
    for _ in range(50):
        p = 0.5 + 0.5 * np.tanh(0.5 * np.einsum("i,ij->j", weights, terms))
        gradient = np.einsum("ij,j->i", terms, p - hits) + _PRIOR_STRENGTH * (weights - prior)
        curvature = np.einsum("ij,kj->ik", terms * (p * (1 - p)), terms)
        step = np.linalg.solve(curvature + _PRIOR_STRENGTH * np.eye(prior.size), gradient)
        change = np.abs(np.einsum("i,ij->j", step, terms)).max(initial=0)
        weights -= step / max(1, change / 2)
        if change < 0.01:
            break
    return weights
