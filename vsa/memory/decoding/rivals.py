"""Readings that differ in two pairs at once, which weighing each key alone cannot see.

Alike keys can swap their values with little change to the bundle, and with alike items, one
key's error can cancel another's.
"""

from collections.abc import Iterator

import numpy as np

from vsa.backends import Array, HostArray, namespace, to_numpy
from vsa.kernels.similarity import length, rescale
from vsa.memory.decoding.items import SPARSE, cosines, dot, energy, freedom, rows_of, support
from vsa.memory.decoding.pairs import EXACT, Pairs, Reading, above_rounding, noise_along

# Each pair is swapped with so many others, by whether the keys are alike.
_PARTNERS = {False: 3, True: 24}
# Each value is replaced by so many other items.
_NEIGHBOURS = 2
# The odds against the surest answer of a sparse bundle whose other answers are all guesses.
_OVERLOADED = 0.15
# A reading that leaves less than this share of a bundle has no noise to speak of.
_NOISY = 0.01


def rival_odds(pairs: Pairs, reading: Reading) -> HostArray:
    """For each key, the odds of the rival readings that give it another value: (m, n)."""
    values = pairs.values(reading)
    residual = pairs.residual(values)[:, None, :]
    sizes, crowding = pairs.gains * energy(values), pairs.beside(_crowding(pairs))

    def odds(change: Array) -> HostArray:
        noise = above_rounding(noise_along(pairs.model, residual, change) * crowding, sizes)
        gain = to_numpy((dot(residual, change) - energy(change) / 2) / noise)
        return np.exp(np.clip(gain, -25, 25))

    # A sparse value may fit another key by chance, and a sparse key another value.
    total = (pairs.shape[1] - 1) * _by_chance(pairs, values)
    total = total + (pairs.items.size - 1) * _by_chance(pairs, pairs.keys)
    for differs, swap, move in _swaps(pairs, reading, values):
        # A move alone stands for the longer cycles that begin with it.
        total += differs * np.maximum(odds(swap), odds(move))
    if pairs.items.alike and pairs.shape[1] > 1:
        for own, other in _cancelling(pairs, reading, values):
            # What the two changes would do apart is in the confidence already.
            total += np.maximum(odds(own + other) - odds(own) * odds(other), 0)
    return np.asarray(total)


def unlisted_odds(pairs: Pairs, reading: Reading) -> HostArray:
    """For each bundle, the odds that its noise is not what the confidence took it for: (m, 1)."""
    odds, held = np.zeros((pairs.shape[0], 1)), reading.indices >= 0
    alike = pairs.keys_alike and pairs.items.alike
    if not (alike or pairs.items.peaked):
        return odds
    unexplained = pairs.unexplained(reading)[:, None]
    if alike:
        # Far readings give nearly the same bundle, the more so the more keys stand in for others.
        odds += (1 - 1 / np.maximum(_crowding(pairs).max(axis=-1, keepdims=True), 1)) ** 4
        lightest = reading.amounts.min(axis=-1, keepdims=True, where=held, initial=np.inf)
        equal = lightest > 0.99 * reading.amounts.max(axis=-1, keepdims=True)
        odds[equal & (unexplained <= EXACT)] = 0
    if pairs.items.peaked:
        # Chance matches of sparse codes have long tails, which pass for pairs where most are faint.
        doubt = np.sum(1 - reading.confidence, axis=-1, keepdims=True, where=held) / pairs.shape[1]
        odds += _OVERLOADED * doubt**2 * (unexplained > _NOISY)
    return odds


def _by_chance(pairs: Pairs, vectors: Array) -> HostArray:
    """The probability that another vector has the right signs wherever a sparse one reaches."""
    reach = support(pairs.model, vectors)
    return np.where(reach < freedom(vectors) / SPARSE, 0.5**reach, 0)


def _crowding(pairs: Pairs) -> HostArray:
    """How much the other keys could magnify the noise, by standing in for each key.

    If both keys and items are alike, too many readings are close for rivals to be listed.
    """
    if not (pairs.keys_alike and pairs.items.alike):
        return np.ones((1, 1))
    gram = to_numpy(cosines(pairs.keys)) + 1e-3 * np.eye(pairs.shape[1])
    return np.linalg.inv(gram).diagonal(axis1=-2, axis2=-1).copy()


def _swaps(
    pairs: Pairs, reading: Reading, values: Array
) -> Iterator[tuple[HostArray, Array, Array]]:
    """With each near pair: whether the values differ, and what a swap or a move would change."""
    keys = namespace(values).broadcast_to(rescale(pairs.keys, 1.0), values.shape)
    values = values * length(pairs.keys)[..., None]
    distances = (1.001 - to_numpy(cosines(pairs.keys))) * (1.001 - to_numpy(cosines(values)))
    same = reading.indices[:, :, None] == reading.indices[:, None, :]
    nearest = np.argsort(np.where(same, np.inf, distances), axis=-1)[
        ..., : _PARTNERS[pairs.keys_alike]
    ]
    for partners in np.moveaxis(nearest, -1, 0):
        differs = np.take_along_axis(reading.indices, partners, axis=-1) != reading.indices
        step, exchange = _of(keys, partners) - keys, values - _of(values, partners)
        yield differs, pairs.model.bind(exchange, step), pairs.model.bind(values, step)


def _cancelling(pairs: Pairs, reading: Reading, values: Array) -> Iterator[tuple[Array, Array]]:
    """The change by each near item, and the other key's change that best undoes it."""
    xp, (m, n) = namespace(values), pairs.shape
    nearness = pairs.items.cosines(reading.indices.ravel())
    nearness[np.arange(m * n), reading.indices.ravel()] = -np.inf
    count = min(_NEIGHBOURS, pairs.items.size - 1)
    nearest = np.argpartition(-nearness, count, axis=-1)[:, :count].T.reshape(count, m, n)
    others = (pairs.values(reading._replace(indices=indices)) for indices in nearest)
    changes = xp.concat([pairs.model.bind(x - values, pairs.keys) for x in others], axis=1)
    owners = np.arange(count * n) % n
    opposed = np.where(owners[:, None] == owners, np.inf, to_numpy(cosines(changes)))
    undoing = _of(changes, opposed.argmin(axis=-1))
    return ((changes[:, i : i + n, :], undoing[:, i : i + n, :]) for i in range(0, count * n, n))


def _of(vectors: Array, partners: HostArray) -> Array:
    """`vectors[b, partners[b, i]]` for each b and i."""
    xp, (m, n, dim) = namespace(vectors), vectors.shape
    rows = (partners + n * np.arange(m)[:, None]).ravel()
    return xp.reshape(rows_of(xp.reshape(vectors, (m * n, dim)), rows), (m, n, dim))
