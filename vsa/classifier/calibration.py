"""How sharp a softmax of scores should be, to give honest probabilities."""

import numpy as np
from scipy.optimize import brentq

from vsa.backends import HostArray

_LOG_LIMITS = 0.0, 14.0


def best_sharpness(scores: HostArray, labels: HostArray, masses: HostArray) -> float:
    """The s with which softmax(s·scores) gives the labels the highest likelihood."""
    if scores.shape[1] < 2:
        return 1.0
    scores = scores - scores.max(axis=1, keepdims=True)
    is_right = labels[:, None] == np.arange(scores.shape[1])
    # As in Platt's scaling, n right answers are no proof that the next will be right.
    doubt = 1 / (len(labels) + 2)
    rivals = np.where(is_right, -np.inf, scores).max(axis=1)
    observed = (1 - doubt) * scores[is_right] + doubt * rivals

    def slope(log_sharpness: float) -> float:
        odds = np.exp(np.maximum(np.exp(log_sharpness) * scores, -50))
        return float(masses @ (np.vecdot(odds, scores) / odds.sum(axis=1) - observed))

    least, most = _LOG_LIMITS
    if slope(least) >= 0 or slope(most) <= 0:
        return float(np.exp(least if slope(least) >= 0 else most))
    return float(np.exp(brentq(slope, least, most, xtol=0.01)))
