"""`LabelHead`: from a network's output vectors to targets, losses and ranked labels."""

from math import log, sqrt
from typing import NamedTuple

import numpy as np

from vsa.arrays import clip, conjugate, nonzero_or_one, real_part
from vsa.backends import Array, backend_of, namespace
from vsa.kernels.similarity import rescale
from vsa.memory.base import BaseCodebook
from vsa.memory.codebook import Codebook
from vsa.memory.index.ranking import top_k_by_blocks
from vsa.memory.index.table import LinearTable
from vsa.operands import same_library, whole_number
from vsa.runtime.rows import gathered
from vsa.space import Space

OBJECTIVES = ("logistic", "paper")


class Ranking(NamedTuple):
    """Each row's best labels, best first.

    Attributes
    ----------
    indices, scores : arrays of shape (n, k)

    Examples
    --------
    >>> indices, scores = vsa.multilabel.train(np.eye(3), np.eye(3)).predict(np.eye(3), k=2)
    >>> indices.shape
    (3, 2)
    """

    indices: Array
    scores: Array


class LabelHead:
    """A network's last layer for L labels, which needs only d outputs.

    An output stands for the bundle of a row's label vectors, bound to the vector "present". The
    head has no trainable state. To learn the label vectors, or a bias for each label, keep them
    among the network's parameters and pass them as `vectors`, shape (L, d), and `bias`, (L,).

    Parameters
    ----------
    space : Space
    labels : int, Codebook or HadamardCodebook, optional
        The labels' vectors, or how many to draw. Without it, every call needs `vectors`.
    objective : {"logistic", "paper"}
        Binary cross-entropy on each label's score, or the cosine loss of Alam et al. (2024).
    absent : bool
        For "paper": whether to add the term for the labels that a row does not have.
    corrected : bool
        For "paper": whether to multiply cosines by √ρ and clip them to [0, 1].

    Examples
    --------
    >>> head = vsa.multilabel.LabelHead(vsa.Space("hlb", 256, seed=0), 4)
    >>> head.rank(head.targets(np.eye(4)), k=1).indices.tolist()
    [[0], [1], [2], [3]]
    """

    def __init__(
        self,
        space: Space,
        labels: int | BaseCodebook | None = None,
        *,
        objective: str = "logistic",
        absent: bool = False,
        corrected: bool = True,
    ) -> None:
        space.model.require("LabelHead", "linear", "additive", "cosine")
        if objective not in OBJECTIVES:
            raise ValueError(f"the objective is {' or '.join(OBJECTIVES)}, not {objective!r}")
        if labels is not None and not isinstance(labels, BaseCodebook):
            labels = Codebook(space, whole_number(labels, "the number of labels", 1))
        if labels is not None and labels.space.dim != space.dim:
            raise ValueError(f"the codebook has {labels.space.dim} dimensions, not {space.dim}")
        self.space, self.codebook = space, labels
        self.objective, self.absent, self.corrected = objective, absent, corrected
        self._present, self._absent = space["present"], space["absent"]
        # Codebook items count as unit vectors, so that scores have one scale for every model.
        self._unit = 1 / sqrt(space.model.energy)

    def initial_vectors(self) -> Array:
        """The codebook's items at unit length, for learned `vectors` to start from.

        Returns
        -------
        array of shape (L, d)

        Examples
        --------
        >>> head = vsa.multilabel.LabelHead(vsa.Space("hlb", 256, seed=0), 4)
        >>> head.initial_vectors().shape
        (4, 256)
        """
        table = self._table()
        return gathered(table.rows(np.arange(table.size))) * self._unit

    def targets(self, truth: Array, *, vectors: Array | None = None) -> Array:
        """What an output stands for: the bundle of a row's labels, bound to "present".

        Parameters
        ----------
        truth : array of shape (n, L)
            0/1 indicators.
        vectors : array of shape (L, d), optional

        Returns
        -------
        array of shape (n, d)

        Examples
        --------
        >>> head = vsa.multilabel.LabelHead(vsa.Space("hlb", 256, seed=0), 4)
        >>> head.targets(np.array([[1, 0, 1, 0]])).shape
        (1, 256)
        """
        return self.space.bind(self._bundles(truth, vectors), self._present)

    def queries(self, outputs: Array) -> Array:
        """The outputs with "present" unbound.

        Parameters
        ----------
        outputs : array of shape (n, d)

        Returns
        -------
        array of shape (n, d)

        Examples
        --------
        >>> head = vsa.multilabel.LabelHead(vsa.Space("hlb", 256, seed=0), 4)
        >>> bool(np.allclose(head.queries(head.targets(np.eye(4))), head.codebook[[0, 1, 2, 3]]))
        True
        """
        return self.space.unbind(outputs, self._present)

    def _output_gradient(self, gradient: Array) -> Array:
        """A gradient for the queries, as the gradient for the outputs: (n, d)."""
        space = self.space
        try:
            return real_part(space.adjoint(gradient, space.inverse(self._present)))
        except NotImplementedError:  # Without an inverse, unbinding is the adjoint of binding.
            return real_part(space.bind(gradient, self._present))

    def scores(
        self, outputs: Array, *, vectors: Array | None = None, bias: Array | None = None
    ) -> Array:
        """Every label's score: log-odds, or cosines for "paper".

        Parameters
        ----------
        outputs : array of shape (n, d)
        vectors : array of shape (L, d), optional
        bias : array of shape (L,), optional
            It is added to log-odds only. By default it is −log L, for about one label a row.

        Returns
        -------
        array of shape (n, L)

        Examples
        --------
        >>> head = vsa.multilabel.LabelHead(vsa.Space("hlb", 256, seed=0), 4)
        >>> (head.scores(head.targets(np.array([[1, 0, 1, 0]]))) > 8).tolist()
        [[True, False, True, False]]
        """
        size = self._size(vectors, bias)
        return self._score(self._checked_queries(outputs), vectors, bias, 0, size)

    def loss(
        self,
        outputs: Array,
        truth: Array,
        *,
        vectors: Array | None = None,
        bias: Array | None = None,
    ) -> Array:
        """The mean loss of a row.

        Parameters
        ----------
        outputs : array of shape (n, d)
        truth : array of shape (n, L)
            0/1 indicators.
        vectors : array of shape (L, d), optional
        bias : array of shape (L,), optional

        Returns
        -------
        array of shape ()

        Examples
        --------
        >>> head = vsa.multilabel.LabelHead(vsa.Space("hlb", 256, seed=0), 4)
        >>> outputs = head.targets(np.eye(4))
        >>> bool(head.loss(outputs, np.eye(4)) < head.loss(outputs, 1 - np.eye(4)))
        True
        """
        xp, shape = same_library(outputs, truth).xp, (outputs.shape[0], self._size(vectors, bias))
        if tuple(truth.shape) != shape:
            raise ValueError(f"the truth must be indicators of shape {shape}, not {truth.shape}")
        if self.objective == "paper":
            return xp.mean(self._cosine_losses(outputs, truth, vectors))
        scores = self.scores(outputs, vectors=vectors, bias=bias)
        losses = xp.logaddexp(scores, xp.zeros_like(scores[:1, :1]))
        return xp.mean(xp.sum(losses - scores * xp.astype(truth, scores.dtype), axis=-1))

    def rank(
        self, outputs: Array, k: int = 5, *, vectors: Array | None = None, bias: Array | None = None
    ) -> Ranking:
        """The k labels that score highest, or all if there are fewer. It works in blocks.

        Parameters
        ----------
        outputs : array of shape (n, d)
        k : int
        vectors : array of shape (L, d), optional
        bias : array of shape (L,), optional

        Returns
        -------
        Ranking
            `indices` and `scores`, of shape (n, k).

        Examples
        --------
        >>> head = vsa.multilabel.LabelHead(vsa.Space("hlb", 256, seed=0), 4)
        >>> head.rank(head.targets(np.array([[0, 0, 1, 0]])), k=1).indices.tolist()
        [[2]]
        """
        size, queries = self._size(vectors, bias), self._checked_queries(outputs)

        def score(queries: Array, start: int, stop: int) -> Array:
            return self._score(queries, vectors, bias, start, stop)

        k, block = min(whole_number(k, "k", 1), size), size if vectors is None else 1
        scores, indices = top_k_by_blocks(score, queries, size, k, multiple=block)
        return Ranking(indices, scores)

    def _score(
        self, queries: Array, vectors: Array | None, bias: Array | None, start: int, stop: int
    ) -> Array:
        """The scores of a range of `vectors`, or of the whole codebook."""
        backend, by_cosine = backend_of(queries), self.objective == "paper"
        if vectors is None:
            table = self._table()
            if by_cosine:
                return table.dots(rescale(queries, 1.0)) / nonzero_or_one(table.lengths)
            dots = table.dots(queries * self._unit)
        else:
            block = vectors if stop - start == vectors.shape[0] else vectors[start:stop, :]
            if by_cosine:
                queries, block = rescale(queries, 1.0), rescale(block, 1.0)
            block = backend.astype(block, backend.dtype_name(queries))
            dots = real_part(backend.matmul(conjugate(queries), block.mT))
        if by_cosine:
            return dots
        return dots - log(self._size(vectors)) if bias is None else dots + bias[start:stop]

    def _cosine_losses(self, outputs: Array, truth: Array, vectors: Array | None) -> Array:
        space, xp = self.space, namespace(outputs)
        truth = xp.astype(truth, xp.float32)
        present = space.similarity(self.queries(outputs), self._bundles(truth, vectors))
        gain = 1.0
        if self.corrected:
            # Rounding stops the gradient, or the network would just lengthen its outputs.
            gain = xp.round(1024 * xp.sqrt(clip(space.estimate_rho(outputs), 1.0, None))) / 1024
            present = clip(present * gain, 0.0, 1.0)
        if not self.absent:
            return 1 - present
        others = self._bundles(1 - truth, vectors)
        absent = space.similarity(space.unbind(outputs, self._absent), others)
        return 1 - present + clip(absent * gain, 0.0, 1.0)

    def _bundles(self, truth: Array, vectors: Array | None) -> Array:
        backend, size = backend_of(truth), self._size(vectors)
        if truth.ndim != 2 or truth.shape[1] != size:
            raise ValueError(
                f"the truth must be indicators of shape (n, {size}), not {truth.shape}"
            )
        if vectors is None:
            return self._table().mix(backend.astype(truth, "float32"))
        return backend.matmul(backend.astype(truth, backend.dtype_name(vectors)), vectors)

    def _checked_queries(self, outputs: Array) -> Array:
        queries = self.queries(outputs)
        if queries.ndim != 2:
            raise ValueError(f"outputs have shape (n, {self.space.dim}), not {outputs.shape}")
        return queries

    def _size(self, vectors: Array | None, bias: Array | None = None) -> int:
        size = self._table().size if vectors is None else int(vectors.shape[0])
        if vectors is not None and tuple(vectors.shape) != (size, self.space.dim):
            raise ValueError(f"vectors have shape (labels, {self.space.dim}), not {vectors.shape}")
        if bias is not None and tuple(bias.shape) != (size,):
            raise ValueError(f"the bias must have shape ({size},), not {tuple(bias.shape)}")
        return size

    def _table(self) -> LinearTable:
        if self.codebook is None:
            raise ValueError("this head was made without labels, so pass vectors=")
        return self.codebook._contents()[1].linear()
