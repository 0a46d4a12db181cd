"""What bundling and long chains of bindings do to a vector."""

from math import sqrt

import numpy as np

from vsa.backends import Array, HostArray, namespace, to_numpy
from vsa.elementwise import ElementwiseModel
from vsa.space import Space
from vsa.studies.curves import Curve, Settings, summarize
from vsa.studies.recall import MOST_PAIRS, growing_bundles

_PAIRS = range(1, MOST_PAIRS + 1)


def _lengths(x: Array) -> HostArray:
    return np.asarray(np.linalg.norm(to_numpy(x).astype(np.complex128), axis=-1))


def _draw(space: Space, trials: int) -> Array:
    vectors = space.random(MOST_PAIRS * trials)
    return namespace(vectors).reshape(vectors, (MOST_PAIRS, trials, space.dim))


def noise(model: str, dim: int, settings: Settings) -> list[Curve]:
    """‖η‖ / ‖x‖, where exact unbinding gives x + η.

    For a model that divides in a transformed domain, it is also measured without the projection
    that puts its vectors there.

    Parameters
    ----------
    model : str
    dim : int
    settings : Settings

    Returns
    -------
    list of Curve
        The noise in bundles of 1 to 25 pairs.

    Examples
    --------
    >>> [curve] = vsa.studies.noise("hlb", 1024, vsa.studies.Settings(trials=1))
    >>> round(curve.mean[9])  # The root of the 9 other pairs.
    3
    """
    space = settings.floating().space(model, dim)
    values, keys = (_draw(space, settings.trials or 50) for _ in range(2))
    variants = {"noise": (values, keys)}
    own = space.model
    if isinstance(own, ElementwiseModel) and own.transforms and own.divides:
        variants["noise, unprojected"] = own.transform(values), own.transform(keys)
    exact, curves = "exact-inverse" in own.laws, []
    for measure, (x, y) in variants.items():
        found = (space.unbind(z, y[0, ...], exact=exact) for z in growing_bundles(space, x, y))
        errors = [_lengths(guess - x[0, ...]) / _lengths(x[0, ...]) for guess in found]
        curves.append(summarize(space, measure, _PAIRS, errors))
    return curves


def similarity(model: str, dim: int, settings: Settings) -> list[Curve]:
    """√ρ times the cosine of what is unbound with its value, and with another; and ρ's estimate.

    Parameters
    ----------
    model : str
    dim : int
    settings : Settings

    Returns
    -------
    list of Curve
        Those three, for 1 to 25 pairs; none if √ρ is not the model's factor.

    Examples
    --------
    >>> present, absent, rho = vsa.studies.similarity("hlb", 1024, vsa.studies.Settings(trials=1))
    >>> round(present.mean[9]), round(absent.mean[9])
    (1, 0)
    """
    space, trials = settings.floating().space(model, dim), settings.trials or 50
    values, keys, stranger = _draw(space, trials), _draw(space, trials), space.random(trials)
    present, absent, estimates = [], [], []
    if not space.model.obeys("additive", "cosine", "zero-mean"):  # Then √ρ is not the factor.
        return []
    for rho, bundle in enumerate(growing_bundles(space, values, keys), 1):
        found = space.unbind(bundle, keys[0, ...])
        present.append(to_numpy(space.similarity(found, values[0, ...])) * sqrt(rho))
        absent.append(to_numpy(space.similarity(found, stranger)) * sqrt(rho))
        estimates.append(to_numpy(space.estimate_rho(bundle)) / rho)
    measures = {"√ρ·cos, present": present, "√ρ·cos, absent": absent, "estimated ρ / ρ": estimates}
    return [summarize(space, name, _PAIRS, results) for name, results in measures.items()]


def stability(model: str, dim: int, settings: Settings) -> list[Curve]:
    """Bind a chain of fresh keys, or one key repeatedly: its growth, and what unbinds from it.

    Parameters
    ----------
    model : str
    dim : int
    settings : Settings

    Returns
    -------
    list of Curve
        The ratio of lengths and the cosine, for 1 to 25 fresh keys and then for a repeated one.

    Examples
    --------
    >>> growth, cosine, *_ = vsa.studies.stability("map-b", 64, vsa.studies.Settings(trials=1))
    >>> growth.mean[-1], cosine.mean[-1]
    (1.0, 1.0)
    """
    space, trials = settings.floating().space(model, dim), settings.trials or 100
    first, fresh, curves = space.random(trials), _draw(space, trials), []
    for kind, step in (("fresh", 1), ("repeated", 0)):
        keys = [fresh[i * step, ...] for i in range(MOST_PAIRS)]
        chain, growth, growths, cosines = first, np.ones(trials), [], []
        # Some models' chains would overflow, so each is rescaled as it grows.
        for count in _PAIRS:
            chain = space.bind(chain, keys[count - 1])
            factors = _lengths(chain) / _lengths(first)
            chain = chain / space.operands.from_host(factors[:, None], space.operands.dtype)
            growth = growth * factors
            growths.append(growth)
            back = chain
            for key in reversed(keys[:count]):
                back = space.unbind(back, key)
            cosines.append(to_numpy(space.similarity(back, first)))
        curves.append(summarize(space, f"length ratio, {kind}", _PAIRS, growths))
        curves.append(summarize(space, f"cosine, {kind}", _PAIRS, cosines))
    return curves
