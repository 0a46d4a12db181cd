"""`HDRegressor`."""

from typing import Any, Self

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.blas import ssyrk
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from vsa.backends import HostArray
from vsa.classifier.base import EncoderChoice, EncodingEstimator, Samples, on_cpu
from vsa.classifier.encoding import Encoding
from vsa.classifier.least_squares import LEAST_PENALTY, LeastSquares, check_size
from vsa.operands import positive

_BANDWIDTHS = 0.25, 0.5, 1.0, 2.0, 4.0, 8.0
# In units of the mean weight.
_ALPHAS = np.logspace(-5, 3, 25)
# They are compared on at most this many rows, at a cost that grows with the cube.
_TRIAL_ROWS = 1024
# A column of this gives the intercept. It is small, since the trace bounds the penalty from below.
_CONSTANT = 0.25
_LEARNED = "bandwidth", "alpha", "coef", "intercept"


class HDRegressor(MultiOutputMixin, RegressorMixin, EncodingEstimator):  # type: ignore[misc]
    """Encodes each row as a hypervector, and fits the targets by penalised least squares.

    Parameters
    ----------
    dim, encoder, model, levels, n, random_state
        As for `HDClassifier`.
    bandwidth, alpha : float, optional
        As for `HDClassifier`. By default each is chosen by its leave-one-out error on up to 1,024
        training rows.

    Attributes
    ----------
    bandwidth_, alpha_ : float
        The values in use.
    coef_ : array of shape (width,), or (targets, width)
    intercept_ : array of shape (), or (targets,)
        A prediction is this plus the dot product of `coef_` with a row's real unit vector.
    encoder_ : Encoder or None

    Examples
    --------
    >>> x = np.linspace(0, 6, 50)[:, None]
    >>> vsa.classifier.HDRegressor().fit(x, np.sin(x[:, 0])).predict([[np.pi / 2]]).round(1)
    array([1.])
    """

    def __init__(
        self,
        dim: int | None = None,
        *,
        encoder: EncoderChoice = "sinusoid",
        model: str = "hlb",
        bandwidth: float | None = None,
        levels: int = 100,
        n: int = 3,
        alpha: float | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.dim, self.encoder, self.model, self.bandwidth = dim, encoder, model, bandwidth
        self.levels, self.n, self.alpha, self.random_state = levels, n, alpha, random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows.

        Parameters
        ----------
        X, sample_weight
            As for `HDClassifier.fit`.
        y : array of shape (n,), or (n, targets)

        Returns
        -------
        self
        """
        self.__dict__.pop("coef_", None)
        if y is None:
            raise ValueError("HDRegressor requires y to be passed, but the target y is None")
        y = check_array(on_cpu(y), ensure_2d=False, dtype=np.float64, input_name="y")
        data, y, weights = self._samples(X, y, sample_weight, reset=True).merged()
        self._seed, mean = self._new_seed(), np.average(y, axis=0, weights=weights)
        # At one scale, targets count alike in the choice, and all fit in float32.
        centred = (y - mean).reshape(len(y), -1)
        scales = np.where(centred.any(axis=0), np.abs(centred).max(axis=0), 1)
        targets = (centred / scales).astype(np.float32)
        encoding = self._chosen_encoding(Samples(data, targets, weights))

        prior = np.zeros((len(scales), _rows(encoding, data[:1]).shape[1]))
        check_size(len(y), prior.shape[1], "a smaller dim")
        problem = LeastSquares(prior, self.alpha_, prior[:0], targets[:0])
        for where, part in encoding.blocks(data):
            problem.add(_rows(encoding, part), targets[where], weights[where])
        coefficients = problem.solve()[0] * scales[:, None]
        self._encoding = encoding
        self.intercept_ = np.asarray(mean + _CONSTANT * coefficients[:, -1].reshape(y.shape[1:]))
        self.coef_: HostArray = coefficients[:, :-1].reshape(*y.shape[1:], -1)
        return self

    def predict(self, X: Any) -> HostArray:
        """The targets of each row.

        Parameters
        ----------
        X : n rows
            As for `fit`.

        Returns
        -------
        array of shape (n,), or (n, targets) if `y` had two axes
        """
        check_is_fitted(self)
        parts = self._encoding.scores(self._data(X, reset=False), np.atleast_2d(self.coef_))
        sums = np.concatenate(list(parts)).reshape(-1, *self.coef_.shape[:-1])
        return np.asarray(sums + self.intercept_)

    def _chosen_encoding(self, samples: Samples) -> Encoding:
        """It also sets `bandwidth_` and `alpha_`."""
        is_free = self.bandwidth is None and self.encoder == "sinusoid"
        bandwidths = _BANDWIDTHS if is_free else [1.0 if self.bandwidth is None else self.bandwidth]
        encodings = [self._new_encoding(samples.data, bandwidth) for bandwidth in bandwidths]
        weights = samples.weights
        if self.alpha is None:
            trace = (1 + _CONSTANT**2) * weights.sum()
            alphas = np.maximum(_ALPHAS * weights.mean(), LEAST_PENALTY * trace)
        else:
            alphas = np.array([positive(self.alpha, "alpha")])
        which = place = 0
        if len(encodings) * len(alphas) > 1:
            order = np.random.default_rng(self._seed).permutation(len(weights))
            trial = samples.at(order[:_TRIAL_ROWS])
            errors = np.array([_held_out_errors(each, trial, alphas) for each in encodings])
            which, place = divmod(int(errors.argmin()), len(alphas))
        self.bandwidth_, self.alpha_ = float(bandwidths[which]), float(alphas[place])
        return encodings[which]

    def __vsa_save__(self) -> dict[str, Any]:
        shared = super().__vsa_save__()
        return shared | {key: getattr(self, f"{key}_") for key in _LEARNED}

    @classmethod
    def __vsa_load__(cls, state: dict[str, Any]) -> Self:
        self = super().__vsa_load__(state)
        for key in _LEARNED:
            setattr(self, f"{key}_", state[key])
        return self


def _rows(encoding: Encoding, data: Any) -> HostArray:
    return np.pad(encoding(data), [(0, 0), (0, 1)], constant_values=_CONSTANT)


def _held_out_errors(encoding: Encoding, samples: Samples, alphas: HostArray) -> HostArray:
    """The weighted leave-one-out error with each penalty, from one eigendecomposition."""
    roots = np.sqrt(samples.weights, dtype=np.float32)[:, None]
    rows = np.concatenate([_rows(encoding, x) for _, x in encoding.blocks(samples.data)]) * roots
    gram = ssyrk(1.0, rows.T, trans=1)
    values, basis = eigh(gram, lower=False, driver="evd", check_finite=False)
    inverses = 1 / (np.maximum(values, 0) + alphas[:, None]).astype(np.float32)
    diagonals, targets = inverses @ (basis**2).T, (samples.targets * roots).T @ basis
    errors = (((inverses * target) @ basis.T / diagonals) ** 2 for target in targets)
    return np.asarray(sum(error.sum(axis=1) for error in errors))
