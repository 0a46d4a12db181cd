"""How many factors of a product can be found."""

from time import perf_counter

import numpy as np

from vsa.backends import HostArray, to_numpy
from vsa.memory.codebook import Codebook
from vsa.memory.factoring import TooManyCombinationsError, factorize
from vsa.studies.curves import Curve, Settings, summarize

ITEMS = 100

_FACTORS = (2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 40)
_COSINES = {"clean": 1.0, "noise to cosine 0.99": 0.99, "noise to cosine 0.5": 0.5}
# Products that take more rounds are nearly all hopeless, and would take most of the time.
_ROUNDS = 50


def factoring(model: str, dim: int, settings: Settings) -> list[Curve]:
    """The share of products that are factored, by their number of factors of 100 items each.

    A problem that is refused counts as not factored. A model that does not commute has no curves.

    Parameters
    ----------
    model : str
    dim : int
    settings : Settings

    Returns
    -------
    list of Curve
        For clean products, and for noise that leaves a cosine of 0.99 and of 0.5.

    Examples
    --------
    >>> clean, *noisy = vsa.studies.factoring("hlb", 1024, vsa.studies.Settings(trials=1))
    >>> clean.pairs[-1], clean.mean[-1]
    (40, 1.0)
    """
    space, rng = settings.floating().space(model, dim), np.random.default_rng(settings.seed)
    if not space.model.obeys("commutative", "associative", "linear", "additive", "cosine"):
        return []
    books, trials = [Codebook(space, ITEMS) for _ in range(max(_FACTORS))], settings.trials or 10
    curves = []
    for measure, cosine in _COSINES.items():
        results, start = [], perf_counter()
        for count in _FACTORS:
            picks = rng.integers(ITEMS, size=(trials, count))
            product = space.bind_all([books[i][picks[:, i]] for i in range(count)])
            z = space.asarray(_with_noise(to_numpy(product), cosine, rng))
            try:
                found = factorize(z, books[:count], max_iterations=_ROUNDS)
            except TooManyCombinationsError:
                results.append(np.zeros(trials, bool))
            else:
                right = np.all(to_numpy(found.indices) == picks, axis=1)
                results.append(right & to_numpy(found.converged))
        curves.append(summarize(space, measure, _FACTORS, results, perf_counter() - start))
    return curves


def _with_noise(z: HostArray, cosine: float, rng: np.random.Generator) -> HostArray:
    """Unit vectors plus Gaussian noise, which leaves about that cosine with them."""
    parts = np.ascontiguousarray(z).view(z.real.dtype).astype(np.float64)
    noise = rng.standard_normal(parts.shape) * ((cosine**-2 - 1) / parts.shape[1]) ** 0.5
    parts = parts / np.linalg.norm(parts, axis=1, keepdims=True) + noise
    return np.asarray(parts.astype(z.real.dtype).view(z.dtype))
