"""How many bound pairs can be read back from a bundle."""

from collections.abc import Iterator
from time import perf_counter

import numpy as np

from vsa.arrays import beside
from vsa.backends import Array, HostArray, namespace, to_numpy
from vsa.memory.codebook import Codebook
from vsa.space import Space
from vsa.studies.curves import Curve, Settings, summarize

POOL = 1000
MOST_PAIRS = 25

# Pairs for each 1,024 dimensions.
_LOADS = (10, 30, 50, 100, 130, 140, 160)
# Bundles that take more rounds are nearly all overloaded, and would take most of the time.
_ROUNDS = 40


def _draw(rng: np.random.Generator, trials: int, count: int) -> HostArray:
    """For each trial, `count` different members of the pool."""
    return np.stack([rng.choice(POOL, count, replace=False) for _ in range(trials)])


def growing_bundles(space: Space, values: Array, keys: Array) -> Iterator[Array]:
    """The bundles of the first 1, 2, ... pairs along the first axis."""
    if not space.model.obeys("additive"):
        pairs = space.bind(values, keys)
        yield from (space.bundle(pairs[: i + 1, ...], axis=0) for i in range(MOST_PAIRS))
        return
    bundle = 0
    for i in range(MOST_PAIRS):
        bundle = bundle + space.bind(values[i, ...], keys[i, ...])
        yield bundle


def retrieval(model: str, dim: int, settings: Settings) -> list[Curve]:
    """Bundle 1 to 25 pairs from a pool of 1,000, unbind each key, and take the nearest vector.

    Parameters
    ----------
    model : str
    dim : int
    settings : Settings

    Returns
    -------
    list of Curve
        One curve, of the share that is right.

    Examples
    --------
    >>> [curve] = vsa.studies.retrieval("hlb", 256, vsa.studies.Settings(trials=1))
    >>> curve.mean[:3]
    [1.0, 1.0, 1.0]
    """
    space, rng = settings.space(model, dim), np.random.default_rng(settings.seed)
    pool, pairs, trials = Codebook(space, POOL), range(1, MOST_PAIRS + 1), settings.trials or 50
    values, keys = np.split(_draw(rng, trials, 2 * MOST_PAIRS), 2, axis=1)
    value_vectors, key_vectors = pool[values.T], pool[keys.T]
    xp = namespace(value_vectors)
    # Each of the 325 readings is of one bundle, with one of its keys.
    bundle_of, key_of = np.tril_indices(MOST_PAIRS)

    def read(batches: int) -> HostArray:
        bundles = xp.stack(list(growing_bundles(space, value_vectors, key_vectors)))
        found = []
        # Batches of one shape, so that JAX compiles only once.
        for batch in np.arange(batches * MOST_PAIRS).reshape(batches, MOST_PAIRS):
            z = xp.take(bundles, beside(bundle_of[batch], bundles), axis=0)
            key = xp.take(key_vectors, beside(key_of[batch], bundles), axis=0)
            found.append(to_numpy(pool.search(space.unbind(z, key)).indices)[..., 0])
        return np.concatenate(found)

    read(1)  # Compiling is not part of the time.
    start = perf_counter()
    right = read(len(key_of) // MOST_PAIRS) == values.T[key_of]
    results = [right[bundle_of == count - 1].mean(axis=0) for count in pairs]
    return [summarize(space, "accuracy", pairs, results, perf_counter() - start)]


def capacity(model: str, dim: int, settings: Settings) -> list[Curve]:
    """Read heavily loaded bundles of 1,000 candidates, one key at a time and jointly.

    Parameters
    ----------
    model : str
    dim : int
    settings : Settings

    Returns
    -------
    list of Curve
        The share that is right one key at a time and, if the model can be decoded, jointly.

    Examples
    --------
    >>> single, joint = vsa.studies.capacity("hlb", 128, vsa.studies.Settings(trials=1))
    >>> single.pairs[-1], joint.measure
    (20, 'joint decoding')
    """
    space, rng = settings.space(model, dim), np.random.default_rng(settings.seed)
    pool, trials = Codebook(space, POOL), settings.trials or 4
    pairs = sorted({max(1, round(load * space.dim / 1024)) for load in _LOADS})
    all_keys = to_numpy(space.random(pairs[-1]))
    single, joint, seconds = [], [], 0.0
    for count in pairs:
        values, keys = rng.integers(POOL, size=(trials, count)), space.asarray(all_keys[:count])
        bundles = pool.encode(values, keys)
        found = pool.search(space.unbind(bundles[:, None, :], keys)).indices
        single.append(np.mean(to_numpy(found)[..., 0] == values, axis=1))
        if not space.model.obeys("linear", "additive", "cosine"):
            continue
        start = perf_counter()
        decoded = pool.decode(bundles, keys, max_iterations=_ROUNDS).indices
        joint.append(np.mean(to_numpy(decoded) == values, axis=1))
        seconds += perf_counter() - start
    jointly = [summarize(space, "joint decoding", pairs, joint, seconds)] if joint else []
    return [summarize(space, "one key at a time", pairs, single), *jointly]
