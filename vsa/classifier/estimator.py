"""`HDClassifier`."""

import warnings
from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import assert_all_finite, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from vsa.backends import HostArray, find_backend, to_numpy
from vsa.backends.base import COMPLEX
from vsa.classifier.encoding import Encoding, as_real
from vsa.classifier.readouts import Batch, Centroids, Online, Ridge
from vsa.classifier.scaling import FENCE, Ranges, dense
from vsa.encoders import Encoder, NGram, Projection, Record
from vsa.encoders.ngram import as_texts
from vsa.operands import positive, whole_number
from vsa.registry import load_model
from vsa.space import Space

#: The real numbers in a vector by default. Sinusoids of few features need fewer.
DEFAULT_WIDTH = 8192
#: `partial_fit` learns the features' ranges anew until it has seen this many rows.
WARM_UP_ROWS = 256

_ENCODERS = ("sinusoid", "record", "ngram", "precomputed")
_READOUTS: dict[str, type[Centroids]] = {"ridge": Ridge, "centroid": Centroids, "online": Online}
# Vectors are kept between epochs up to this many elements, and otherwise encoded again.
_KEPT_ELEMENTS = 1 << 27


class HDClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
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
        Of the sinusoids, in units of the data's spread. A smaller one bends more.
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
        How many rows each has had. A class with none is never predicted.
    class_vectors_ : array of shape (classes, d)
        A score is the dot product of one with a row's unit vector.
    encoder_ : Encoder or None
    """

    #: The rows and labels of `partial_fit`'s warm-up, while it lasts.
    _early: Batch | None

    def __init__(
        self,
        dim: int | None = None,
        *,
        encoder: Literal["sinusoid", "record", "ngram", "precomputed"] | Encoder = "sinusoid",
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = self._takes_text()
        tags.input_tags.sparse = tags.input_tags.two_d_array = not self._takes_text()
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_readout")

    @property
    def encoder_(self) -> Encoder | None:
        return self._encoding.encoder

    @property
    def class_count_(self) -> HostArray:
        return self._readout.counts

    @property
    def class_vectors_(self) -> HostArray:
        weights = self._readout.weights().copy()
        is_complex = self.encoder_ is not None and self.encoder_.space.operands.is_complex
        return weights.view(np.complex128) if is_complex else weights

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from these rows alone."""
        self.__dict__.pop("_readout", None)
        data, y = self._training_data(X, y, reset=True)
        self._seed = self._new_seed()
        self._start(data, y, np.unique(y), whole_number(self.epochs, "epochs", 1))
        return self.compact()

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn from more rows, in one pass. New classes may appear at any time."""
        is_first = not self.__sklearn_is_fitted__()
        data, y = self._training_data(X, y, reset=is_first)
        given = unique_labels(y) if classes is None else unique_labels(y, classes)
        if classes is not None and len(unknown := np.setdiff1d(given, classes)):
            raise ValueError(f"y has the label {unknown.tolist()[0]!r}, which is not in classes")
        classes = given if is_first else unique_labels(given, self.classes_)
        if is_first:
            self._seed = self._new_seed()
        elif self._early is None:
            self._continue(data, y, classes)
            return self
        else:
            data = np.concatenate([self._early[0], dense(data)])
            y = np.concatenate([self.classes_[self._early[1]], y])
        self._start(data, y, classes, 1)
        is_early = self._encoding.ranges is not None and len(y) < WARM_UP_ROWS
        self._early = (dense(data).copy(), np.searchsorted(classes, y)) if is_early else None
        return self

    def predict(self, X: Any) -> HostArray:
        """The class with the best score for each row."""
        best = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def decision_function(self, X: Any) -> HostArray:
        """The scores, (rows, classes); for two classes, the second's minus the first's, (rows,)."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def compact(self) -> Self:
        """Forget the rows and statistics that `partial_fit` keeps, as `fit` does by itself."""
        check_is_fitted(self)
        self._readout.compact()
        self._early = None
        return self

    # Learning

    def _new_seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return whole_number(self.random_state, "random_state", 0)
        return int(check_random_state(self.random_state).randint(2**31))

    def _new_encoding(self, data: Any) -> Encoding:
        if isinstance(self.encoder, Encoder):
            return Encoding(None, self.encoder)
        if self.encoder == "precomputed":
            return Encoding(None, None)
        if self.encoder == "ngram":
            return Encoding(None, NGram(self._new_space(DEFAULT_WIDTH), self.n))
        ranges, features = Ranges.of(data), data.shape[1]
        if self.encoder == "record":
            space = self._new_space(DEFAULT_WIDTH)
            return Encoding(ranges, Record(space, features, levels=self.levels, clip=True))
        space = self._new_space(min(max(256 * features, 2048), DEFAULT_WIDTH))
        # With few features, rows lie far nearer to their neighbours than to the mean.
        unit = ranges.spread(data) * features / (features + 2)
        bandwidth = positive(self.bandwidth, "bandwidth") * unit
        return Encoding(ranges, Projection(space, features, sinusoid=True, bandwidth=bandwidth))

    def _new_space(self, width: int) -> Space:
        model = load_model(self.model)
        usual = model.nearest_dims(width // 2 if model.dtypes[0] in COMPLEX else width)[1]
        dim = usual if self.dim is None else self.dim
        return Space(self.model, dim, backend="numpy", seed=self._seed)

    def _new_readout(self, classes: int, width: int) -> Centroids:
        empty = np.zeros((classes, width)), np.zeros(classes, np.int64)
        if self.readout == "ridge":
            return Ridge(*empty, positive(self.alpha, "alpha"))
        if self.readout == "online":
            return Online(*empty)
        if self.readout == "centroid":
            return Centroids(*empty)
        raise ValueError(f"readout must be one of {list(_READOUTS)}, not {self.readout!r}")

    def _start(self, data: Any, y: HostArray, classes: HostArray, epochs: int) -> None:
        encoding, labels = self._new_encoding(data), np.searchsorted(classes, y)
        width = encoding(data[:1]).shape[1]
        readout = self._new_readout(len(classes), width)
        rng = np.random.default_rng(self._seed)
        order = rng.permutation(len(y)) if isinstance(readout, Online) else None

        def batches() -> Iterator[Batch]:
            return ((encoding(part), labels[where]) for where, part in encoding.blocks(data, order))

        is_kept = order is not None and epochs > 1 and len(y) * width <= _KEPT_ELEMENTS
        epoch = list(batches()).__iter__ if is_kept else batches
        readout.expect(len(y))
        for batch in epoch():
            readout.add(*batch)
        if isinstance(readout, Online):
            readout.refine(epoch, epochs - 1, positive(self.learning_rate, "learning_rate"))
        self.classes_, self._encoding, self._readout = classes, encoding, readout

    def _continue(self, data: Any, y: HostArray, classes: HostArray) -> None:
        (ranges, encoder), readout = self._encoding, self._readout
        readout.expect(len(y))
        if ranges is not None:
            # Sinusoids go on for ever, but levels end.
            ranges = ranges.widened(data, FENCE if isinstance(encoder, Projection) else 0)
            if (share := ranges.share_outside(data)) > 0.25:
                warnings.warn(
                    f"{share:.0%} of these values are clipped, being far from those of earlier "
                    "rows; begin with typical rows, or give an Encoder",
                    stacklevel=3,
                )
        encoding, labels = Encoding(ranges, encoder), np.searchsorted(classes, y)
        for where, part in encoding.blocks(data):
            rows = encoding(part)  # If the encoder refuses them, nothing has changed yet.
            if len(classes) > len(self.classes_):
                readout.grow(np.searchsorted(classes, self.classes_), len(classes))
            self.classes_, self._encoding = classes, encoding
            readout.add(rows, labels[where])

    def _scores(self, X: Any) -> HostArray:
        check_is_fitted(self)
        parts, weights = self._encoding.blocks(self._data(X, reset=False)), self._readout.weights()
        scores = np.concatenate([self._encoding.scores(part, weights) for _, part in parts])
        return np.where(self.class_count_ > 0, scores, -np.inf)

    # Input

    def _takes_text(self) -> bool:
        return isinstance(self.encoder, NGram) or self.encoder == "ngram"

    def _training_data(self, X: Any, y: Any, reset: bool) -> tuple[Any, HostArray]:
        if not (isinstance(self.encoder, Encoder) or self.encoder in _ENCODERS):
            raise ValueError(
                f"encoder must be one of {list(_ENCODERS)} or an Encoder, not {self.encoder!r}"
            )
        y = column_or_1d(to_numpy(y) if _is_foreign(y) else y, warn=True)
        assert_all_finite(y, input_name="y")
        data = self._data(X, reset)
        check_consistent_length(data, y)
        check_classification_targets(y)
        return data, y

    def _data(self, X: Any, reset: bool) -> Any:
        if self._takes_text():
            texts, is_single = as_texts(X)
            if is_single or not texts:
                raise ValueError("expected a list of texts, with at least one")
            return texts
        X = to_numpy(X) if _is_foreign(X) else X
        if _is_texts(X):
            raise ValueError('expected rows of numbers; for texts, use encoder="ngram"')
        if isinstance(self.encoder, Record):
            X = self.encoder._columns(X)
        elif self.encoder == "precomputed" and isinstance(X, np.ndarray):
            X = as_real(X)
        return validate_data(self, X, reset=reset, accept_sparse="csr")

    # Files

    def __vsa_save__(self) -> dict[str, Any]:
        check_is_fitted(self)
        parameters, ranges = self.get_params(), self._encoding.ranges
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = self._seed
        kind = next(name for name, cls in _READOUTS.items() if type(self._readout) is cls)
        names = getattr(self, "feature_names_in_", None)
        return {
            "parameters": parameters,
            "seed": self._seed,
            "features": getattr(self, "n_features_in_", None),
            "feature_names": None if names is None else tuple(names),
            "classes": tuple(self.classes_.tolist()),
            "class_dtype": self.classes_.dtype.str,
            "ranges": ranges and ranges._asdict(),
            "encoder": self.encoder_,
            "readout": [kind, self._readout.state()],
            "early": self._early and list(self._early),
        }

    @classmethod
    def __vsa_load__(cls, state: dict[str, Any]) -> Self:
        self = cls(**state["parameters"])
        if state["features"] is not None:
            self.n_features_in_ = state["features"]
        if state["feature_names"] is not None:
            self.feature_names_in_ = np.array(state["feature_names"], object)
        self.classes_ = np.array(state["classes"], state["class_dtype"])
        self._seed = state["seed"]
        self._encoding = Encoding(state["ranges"] and Ranges(**state["ranges"]), state["encoder"])
        self._early = state["early"] and tuple(state["early"])
        self._readout = _READOUTS[state["readout"][0]](**state["readout"][1])
        return self


def _is_foreign(x: object) -> bool:
    backend = find_backend(x)
    return backend is not None and backend.name != "numpy"


def _is_texts(x: Any) -> bool:
    is_flat = isinstance(x, list | tuple) or getattr(x, "ndim", 0) == 1
    return is_flat and isinstance(next(iter(x), None), str)
