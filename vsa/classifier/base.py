"""What the classifier and the regressor share: their input, its encoding, and their files."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from vsa.backends import HOST, HostArray, find_backend, to_numpy
from vsa.backends.base import COMPLEX
from vsa.classifier.encoding import Encoding, as_real, picked
from vsa.classifier.scaling import Ranges, dense
from vsa.encoders import Encoder, NGram, Projection, Record, Series
from vsa.encoders.ngram import as_texts
from vsa.operands import positive, whole_number
from vsa.registry import load_model
from vsa.space import Space

EncoderChoice = Literal["sinusoid", "record", "ngram", "precomputed"] | Encoder

#: The real numbers in a vector by default. Sinusoids of few features need fewer.
DEFAULT_WIDTH = 8192

_ENCODERS = ("sinusoid", "record", "ngram", "precomputed")
# In more data than this, finding equal rows costs more than it is likely to save.
_MERGED_ELEMENTS = 1 << 16


class Samples(NamedTuple):
    """Rows or texts, with a target and a positive weight each."""

    data: Any
    targets: HostArray
    weights: HostArray

    def at(self, places: HostArray) -> "Samples":
        return Samples(picked(self.data, places), self.targets[places], self.weights[places])

    def merged(self) -> "Samples":
        """Equal samples of a small set as one, so that none is left behind when one is held out."""
        if isinstance(self.data, list) or np.prod(self.data.shape) > _MERGED_ELEMENTS:
            return self
        columns = (x.reshape(len(x), -1) for x in (dense(self.data), self.targets))
        # As bytes, because no one dtype holds both exactly.
        rows = np.hstack([np.ascontiguousarray(x).view(np.uint8) for x in columns])
        _, first, numbers, _ = np.unique_all(rows.view(f"V{rows.shape[1]}")[:, 0])
        weights = np.bincount(numbers, self.weights).astype(self.weights.dtype)
        return self if (weights == 1).all() else self.at(first)._replace(weights=weights)


class EncodingEstimator(BaseEstimator):  # type: ignore[misc]
    dim: int | None
    encoder: EncoderChoice
    model: str
    levels: int
    n: int
    random_state: int | np.random.RandomState | None
    _encoding: Encoding
    _seed: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = self._takes_text()
        tags.input_tags.sparse = tags.input_tags.two_d_array = not self._takes_text()
        return tags

    @property
    def encoder_(self) -> Encoder | None:
        return self._encoding.encoder

    def _new_seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return whole_number(self.random_state, "random_state", 0)
        return int(check_random_state(self.random_state).randint(2**31))

    def _new_encoding(self, data: Any, bandwidth: float) -> Encoding:
        if isinstance(self.encoder, Encoder):
            self.encoder.space.model.require(type(self).__name__, "additive", "cosine")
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
        bandwidth = positive(bandwidth, "bandwidth") * unit
        return Encoding(ranges, Projection(space, features, sinusoid=True, bandwidth=bandwidth))

    def _new_space(self, width: int) -> Space:
        model = load_model(self.model)
        model.require(type(self).__name__, "additive", "cosine")
        usual = model.nearest_dims(width // 2 if model.dtypes[0] in COMPLEX else width)[1]
        dim = usual if self.dim is None else self.dim
        return Space(self.model, dim, backend=HOST.name, seed=self._seed)

    # Input

    def _takes_text(self) -> bool:
        return isinstance(self.encoder, NGram) or self.encoder == "ngram"

    def _samples(self, X: Any, targets: HostArray, sample_weight: Any, reset: bool) -> Samples:
        """The checked samples, without those of weight 0."""
        if not (isinstance(self.encoder, Encoder) or self.encoder in _ENCODERS):
            raise ValueError(
                f"encoder must be one of {list(_ENCODERS)} or an Encoder, not {self.encoder!r}"
            )
        data = self._data(X, reset)
        check_consistent_length(data, targets)
        if sample_weight is None:
            return Samples(data, targets, np.ones(len(targets), np.int64))
        weights = check_array(
            on_cpu(sample_weight), ensure_2d=False, dtype=np.float64, input_name="sample_weight"
        )
        if weights.shape != (len(targets),):
            raise ValueError(f"sample_weight has shape {weights.shape}, not ({len(targets)},)")
        if weights.min() < 0 or not weights.any():
            raise ValueError("sample weights cannot be negative, nor can all weights be zero")
        samples = Samples(data, targets, weights)
        return samples if weights.all() else samples.at(np.flatnonzero(weights))

    def _data(self, X: Any, reset: bool) -> Any:
        if self._takes_text():
            texts, is_single = as_texts(X)
            if is_single or not texts:
                raise ValueError("expected a list of texts, with at least one")
            return texts
        X = on_cpu(X)
        if _is_texts(X):
            raise ValueError('expected rows of numbers; for texts, use encoder="ngram"')
        if isinstance(self.encoder, Record | Series):
            X = self.encoder._columns(X)
        elif self.encoder == "precomputed" and isinstance(X, np.ndarray):
            X = as_real(X)
        takes_windows = isinstance(self.encoder, Encoder)
        return validate_data(self, X, reset=reset, accept_sparse="csr", allow_nd=takes_windows)

    # Files

    def __vsa_save__(self) -> dict[str, Any]:
        check_is_fitted(self)
        parameters, ranges = self.get_params(deep=False), self._encoding.ranges
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = self._seed
        names = getattr(self, "feature_names_in_", None)
        return {
            "parameters": parameters,
            "seed": self._seed,
            "features": getattr(self, "n_features_in_", None),
            "feature_names": None if names is None else tuple(names),
            "ranges": ranges and ranges._asdict(),
            "encoder": self.encoder_,
        }

    @classmethod
    def __vsa_load__(cls, state: dict[str, Any]) -> Self:
        self = cls(**state["parameters"])
        if state["features"] is not None:
            self.n_features_in_ = state["features"]
        if state["feature_names"] is not None:
            self.feature_names_in_ = np.array(state["feature_names"], object)
        self._seed = state["seed"]
        self._encoding = Encoding(state["ranges"] and Ranges(**state["ranges"]), state["encoder"])
        return self


def on_cpu(x: Any) -> Any:
    """Another library's array in NumPy, which scikit-learn takes; anything else as it is."""
    return x if isinstance(x, np.ndarray) or find_backend(x) is None else to_numpy(x)


def _is_texts(x: Any) -> bool:
    is_flat = isinstance(x, list | tuple) or getattr(x, "ndim", 0) == 1
    return is_flat and isinstance(next(iter(x), None), str)
