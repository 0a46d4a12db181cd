"""Weighted pairs, and weights that let them be read in turn, as in superposition codes."""

from math import log, sqrt
from typing import Any

import numpy as np

from vsa.arrays import is_complex, moved, surely
from vsa.backends import Array, HostArray, backend_of, find_backend
from vsa.backends.base import INTEGER, precision_of
from vsa.memory.index.table import scoring_dtype

# The ratio of the lightest weight to the heaviest that single precision can still read.
_LIGHTEST = 10**-4.5


def weighted(keys: Array, weights: Any) -> Array:
    """Keys, (..., n, d), that give each pair its weight, (..., n). Integers become floats."""
    if find_backend(weights) is None:
        weights = np.asarray(weights, complex if np.iscomplexobj(weights) else float)
    if is_complex(weights) or tuple(weights.shape[-1:]) != (keys.shape[-2],):
        raise ValueError(
            f"weights are a real number for each of the {keys.shape[-2]} keys, "
            f"but these are {weights.dtype} of shape {tuple(weights.shape)}"
        )
    backend = backend_of(keys)
    dtype = "float32" if backend.dtype_name(keys) in INTEGER else backend.dtype_name(keys)
    if not backend_of(weights).lazy:
        weights = moved(weights, keys, precision_of(dtype))
    if surely(~backend_of(weights).xp.all(backend_of(weights).xp.isfinite(weights))):
        raise ValueError("weights must be finite, but these hold NaN or infinity")
    product = backend.astype(keys, scoring_dtype(dtype)) * weights[..., None]
    return backend_of(product).astype(product, dtype)


def taper(n: int, candidates: int, freedom: int) -> HostArray:
    """n weights that fall from 1, for values among so many candidates.

    Message passing reads about freedom / ln(candidates) equal pairs. It also reads a pair whose
    energy is 2 ln(candidates) / freedom of all that is lighter, which is Shannon's limit.
    """
    edge = freedom / log(candidates + 6)  # Very few candidates fall short of the rule.
    # The fewer the pairs, the more bundles differ, and the further from the edge they must stay.
    equal = max(1, int(edge * min(1 - 2.5 / sqrt(edge), 0.85)))
    most = equal + int(equal / 2 * log(_LIGHTEST**-2 / 2))
    if n > most:
        raise ValueError(
            f"no weights let {n:,} pairs be read from one vector; with {candidates:,} candidates "
            f"at this dim, the most is {most:,}"
        )
    heavy = log(2) + np.arange(max(n - equal, 0))[::-1] * 2 / equal
    log_energies = np.concat([heavy, np.zeros(min(n, equal))])
    return np.exp((log_energies - log_energies.max(initial=0)) / 2)
