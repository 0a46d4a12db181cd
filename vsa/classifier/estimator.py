"""`HDClassifier`."""

import warnings
from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, column_or_1d

from vsa.backends import HostArray
from vsa.classifier.base import EncoderChoice, EncodingEstimator, Samples, on_cpu
from vsa.classifier.encoding import Encoding
from vsa.classifier.readouts import Batch, Centroids, Online, Ridge
from vsa.classifier.scaling import FENCE, dense
from vsa.encoders import Projection
from vsa.operands import positive, whole_number

#: `partial_fit` learns the features' ranges anew until it has seen this many rows.
WARM_UP_ROWS = 256

_READOUTS: dict[str, type[Centroids]] = {"ridge": Ridge, "centroid": Centroids, "online": Online}
# Vectors are kept between epochs up to this many elements, and otherwise encoded again.
_KEPT_ELEMENTS = 1 << 27
# What a file's labels may take, beyond the size of its classes' vectors.
_LABEL_BYTES = 1 << 26


class HDClassifier(ClassifierMixin, EncodingEstimator):  # type: ignore[misc]
    """Encodes each row as a hypervector, and learns a vector for each class.

    Parameters
    ----------
    dim : int, optional
        By default 8,192, or half of it in a complex space. Sinusoids of fewer than 32 features
        take 256 for each, and at least 2,048.
    encoder : {"sinusoid", "record", "ngram", "precomputed"} or Encoder
        The first two learn each feature's range, and clip to it. "ngram" takes a list of texts,
        and "precomputed" rows that are vectors already. An `Encoder` gets the data as it is, and
        its own space stands in for `dim` and `model`.
    readout : {"ridge", "centroid", "online"}
        Least squares in closed form, the sum of each class, or sums refined as in OnlineHD.
    model : str
        One of `vsa.available_models()`.
    bandwidth : float
        How far apart rows can be and still look alike to the sinusoids, in units of the data's
        spread. A smaller one lets the borders between classes follow finer detail.
    levels : int
        Of "record".
    n : int
        Of "ngram".
    alpha : float
        The penalty of "ridge".
    epochs : int
        The most passes that "online" makes over the data in `fit`.
    learning_rate : float
        How far "online" moves for a mistake after its first pass.
    random_state : int, RandomState or None
        An integer is the seed of the space.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    class_count_ : array of shape (classes,)
        How many rows each has had, or their total weight. A class with none is never predicted.
    class_vectors_ : array of shape (classes, d)
        A score is the dot product of one with a row's unit vector.
    encoder_ : Encoder or None

    Examples
    --------
    >>> classifier = vsa.classifier.HDClassifier().fit([[0, 0], [1, 1], [0, 1]], ["a", "a", "b"])
    >>> classifier.predict([[0.1, 0.9], [0.9, 0.9]]).tolist()
    ['b', 'a']
    >>> classifier.predict_proba([[0, 1]]).shape, classifier.decision_function([[0, 1]]).shape
    ((1, 2), (1,))
    >>> classifier.partial_fit([[1, 0]], ["c"]).compact().classes_.tolist()
    ['a', 'b', 'c']
    """

    #: The rows, labels and weights of `partial_fit`'s warm-up, while it lasts.
    _early: Samples | None

    def __init__(
        self,
        dim: int | None = None,
        *,
        encoder: EncoderChoice = "sinusoid",
        readout: Literal["ridge", "centroid", "online"] = "ridge",
        model: str = "hlb",
        bandwidth: float = 1.0,
        levels: int = 100,
        n: int = 3,
        alpha: float = 0.1,
        epochs: int = 20,
        learning_rate: float = 8.0,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.dim, self.encoder, self.readout, self.model = dim, encoder, readout, model
        self.bandwidth, self.levels, self.n, self.alpha = bandwidth, levels, n, alpha
        self.epochs, self.learning_rate, self.random_state = epochs, learning_rate, random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_readout")

    @property
    def class_count_(self) -> HostArray:
        return self._readout.counts

    @property
    def class_vectors_(self) -> HostArray:
        weights = self._readout.weights().copy()
        is_complex = self.encoder_ is not None and self.encoder_.space.operands.is_complex
        return weights.view(np.complex128) if is_complex else weights

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone.

        Parameters
        ----------
        X : array or data frame of shape (n, features), or what the encoder takes
        y : n labels
        sample_weight : n numbers, optional
            A row of weight 2 counts as two such rows, and a row of weight 0 is left out.

        Returns
        -------
        self
        """
        self.__dict__.pop("_readout", None)
        y = _labels(y)
        data, y, weights = self._samples(X, y, sample_weight, reset=True)
        self._seed, (classes, labels) = self._new_seed(), np.unique(y, return_inverse=True)
        epochs = whole_number(self.epochs, "epochs", 1)
        self._start(Samples(data, labels, weights).merged(), classes, epochs)
        return self.compact()

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows, in one pass. New classes may appear at any time.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes : labels, optional
            Classes to make room for. Any other label in `y` is then an error.

        Returns
        -------
        self
        """
        is_first = not self.__sklearn_is_fitted__()
        data, y, weights = self._samples(X, _labels(y), sample_weight, reset=is_first)
        given = unique_labels(y) if classes is None else unique_labels(y, classes)
        if classes is not None and len(unknown := np.setdiff1d(given, classes)):
            raise ValueError(f"y has the label {unknown.tolist()[0]!r}, which is not in classes")
        classes = given if is_first else unique_labels(given, self.classes_)
        if is_first:
            self._seed = self._new_seed()
        elif self._early is None:
            self._continue(Samples(data, np.searchsorted(classes, y), weights), classes)
            return self
        else:
            data = np.concatenate([self._early.data, dense(data)])
            y = np.concatenate([self.classes_[self._early.targets], y])
            weights = np.concatenate([self._early.weights, weights])
        labels = np.searchsorted(classes, y)
        self._start(Samples(data, labels, weights), classes, 1)
        is_early = self._encoding.ranges is not None and len(y) < WARM_UP_ROWS
        self._early = Samples(dense(data).copy(), labels, weights.copy()) if is_early else None
        return self

    def predict(self, X: Any) -> HostArray:
        """The class with the best score for each row.

        Parameters
        ----------
        X : n rows
            As for `fit`.

        Returns
        -------
        array of shape (n,)
        """
        best = np.concatenate([scores.argmax(axis=1) for scores in self._scores(X)])
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Any) -> HostArray:
        """The probability of each class for each row.

        It is a softmax of the scores, as sharp as best predicts up to 256 training rows when each
        is scored as if it had not been learned.

        Parameters
        ----------
        X : n rows
            As for `fit`.

        Returns
        -------
        array of shape (n, classes)
            In the order of `classes_`.
        """
        parts = [softmax(self._readout.sharpness() * x, axis=1) for x in self._scores(X)]
        return np.concatenate(parts)

    def decision_function(self, X: Any) -> HostArray:
        """The score of each class for each row.

        Parameters
        ----------
        X : n rows
            As for `fit`.

        Returns
        -------
        array of shape (n, classes)
            With two classes the shape is (n,), and it is the second's score minus the first's.
        """
        scores = np.concatenate(list(self._scores(X)))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def compact(self) -> Self:
        """Forget the rows and statistics that `partial_fit` keeps, as `fit` does by itself.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        self._readout.compact()
        self._early = None
        return self

    # Learning

    def _new_readout(self, classes: int, width: int) -> Centroids:
        empty = np.zeros((classes, width)), np.zeros(classes, np.int64)
        if self.readout == "ridge":
            return Ridge(*empty, positive(self.alpha, "alpha"))
        if self.readout == "online":
            return Online(*empty)
        if self.readout == "centroid":
            return Centroids(*empty)
        raise ValueError(f"readout must be one of {list(_READOUTS)}, not {self.readout!r}")

    def _start(self, samples: Samples, classes: HostArray, epochs: int) -> None:
        data, labels, weights = samples
        encoding = self._new_encoding(data, self.bandwidth)
        width = encoding(data[:1]).shape[1]
        readout = self._new_readout(len(classes), width)
        order = np.random.default_rng(self._seed).permutation(len(labels))

        def batches() -> Iterator[Batch]:
            for where, part in encoding.blocks(data, order):
                yield encoding(part), labels[where], weights[where]

        is_kept = self.readout == "online" and epochs > 1 and len(order) * width <= _KEPT_ELEMENTS
        epoch = list(batches()).__iter__ if is_kept else batches
        readout.expect(len(order))
        for batch in epoch():
            readout.add(*batch)
        if isinstance(readout, Online):
            readout.refine(epoch, epochs - 1, positive(self.learning_rate, "learning_rate"))
        self.classes_, self._encoding, self._readout = classes, encoding, readout

    def _continue(self, samples: Samples, classes: HostArray) -> None:
        (ranges, encoder), readout = self._encoding, self._readout
        data, labels, weights = samples
        readout.expect(len(labels))
        if ranges is not None:
            # Sinusoids go on for ever, but levels end.
            ranges = ranges.widened(data, FENCE if isinstance(encoder, Projection) else 0)
            if (share := ranges.share_outside(data)) > 0.25:
                warnings.warn(
                    f"{share:.0%} of these values are clipped, being far from those of earlier "
                    "rows; begin with typical rows, or give an Encoder",
                    stacklevel=3,
                )
        encoding = Encoding(ranges, encoder)
        for where, part in encoding.blocks(data):
            rows = encoding(part)  # If the encoder refuses them, nothing has changed yet.
            if len(classes) > len(self.classes_):
                readout.grow(np.searchsorted(classes, self.classes_), len(classes))
            self.classes_, self._encoding = classes, encoding
            readout.add(rows, labels[where], weights[where])

    def _scores(self, X: Any) -> Iterator[HostArray]:
        check_is_fitted(self)
        for scores in self._encoding.scores(self._data(X, reset=False), self._readout.weights()):
            scores[:, self.class_count_ == 0] = -np.inf
            yield scores

    # Files

    def __vsa_save__(self) -> dict[str, Any]:
        shared = super().__vsa_save__()
        kind = next(name for name, cls in _READOUTS.items() if type(self._readout) is cls)
        return shared | {
            "classes": tuple(self.classes_.tolist()),
            "class_dtype": self.classes_.dtype.str,
            "readout": [kind, self._readout.state()],
            "early": self._early and list(self._early),
        }

    @classmethod
    def __vsa_load__(cls, state: dict[str, Any]) -> Self:
        self, dtype = super().__vsa_load__(state), np.dtype(state["class_dtype"])
        self._readout = _READOUTS[state["readout"][0]](**state["readout"][1])
        sums, classes = self._readout.sums, state["classes"]
        is_flat = not any(isinstance(label, list) for label in classes)
        if not is_flat or len(classes) * dtype.itemsize > _LABEL_BYTES + sums.nbytes:
            raise ValueError(f"the labels cannot be {len(classes)} of the type {dtype}")
        self.classes_ = np.array(classes, dtype)
        if not self.classes_.shape == self.class_count_.shape == sums.shape[:-1]:
            raise ValueError(f"there are {len(classes)} labels for sums of shape {sums.shape}")
        self._early = None
        if early := state["early"]:
            rows, labels, *weights = early  # Format 1 has no weights.
            self._early = Samples(rows, labels, weights[0] if weights else np.ones_like(labels))
        return self


def _labels(y: Any) -> HostArray:
    labels: HostArray = column_or_1d(on_cpu(y), warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return labels
