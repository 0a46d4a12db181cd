"""Light bundles: search, subtract, search again, and check that nothing is left."""

from math import log

import numpy as np

from vsa.arrays import nonzero_or_one
from vsa.backends import namespace, to_numpy
from vsa.memory.decoding.items import dot, energy, freedom, rows_of
from vsa.memory.decoding.pairs import EXACT, Pairs, Reading

_ROUNDS = 4
# A value is sought again if the cleaned bundle holds less than this much of it.
_PLAUSIBLE = 0.7
# Items whose scores differ by less than this share may be the same vector.
_TIE = 1e-5


def is_light(pairs: Pairs) -> bool:
    """Whether one key at a time is right often enough for the rest to follow."""
    light = 2.4 * pairs.shape[1] * log(pairs.items.size + 1) < freedom(pairs.bundles)
    return light and not pairs.items.alike and not pairs.keys_alike


def search_and_check(pairs: Pairs, limit: int) -> Reading:
    """A reading with a confidence of 1 for the bundles that it explains exactly, and else of 0."""
    xp, (m, n), items = namespace(pairs.bundles), pairs.shape, pairs.items
    reading, rows = Reading.empty(m, n), np.arange(m)
    indices, tied, doubtful = np.zeros((m, n), np.int64), np.zeros((m, n), bool), np.arange(m * n)
    evidence = pairs.model.adjoint(pairs.bundles[:, None, :], pairs.keys)
    for rounds in range(1, min(limit, _ROUNDS) + 1):
        queries = xp.reshape(evidence, (indices.size, -1))
        if len(doubtful) < indices.size:
            queries = rows_of(queries, doubtful)
        scores, places = map(to_numpy, items.table.best(queries, min(2, items.size)))
        indices.flat[doubtful] = places[:, 0]
        tied.flat[doubtful] = (scores[:, 1:] >= scores[:, :1] * (1 - _TIE)).any(axis=-1)

        values = items.at(indices)
        whole = pairs.model.bind_bundle(values, pairs.keys)
        scale = (dot(whole, pairs.bundles) / nonzero_or_one(energy(whole)))[:, None]
        residual = pairs.bundles - scale * whole
        exact = to_numpy(energy(residual)) <= EXACT
        # A pair that is lighter than the rounding would fit whatever its value.
        sizes = to_numpy(scale**2 * pairs.gains * energy(values))
        solved = exact & ~tied.any(axis=-1) & (sizes.min(axis=-1) > 1e4 * EXACT)
        reading.indices[rows], reading.amounts[rows] = indices, to_numpy(scale)
        reading.confidence[rows[solved]], reading.strength[rows[solved]] = 1, np.inf
        reading.rounds[rows] = rounds

        going = np.flatnonzero(~exact)
        if not len(going):
            break
        pairs, rows, indices, tied = pairs.only(going), rows[going], indices[going], tied[going]
        values, residual, scale = (rows_of(x, going) for x in (values, residual, scale))
        evidence = pairs.evidence(residual, scale[..., None] * values)
        held = to_numpy(dot(evidence, values) * scale)
        if not len(doubtful := np.flatnonzero(held < _PLAUSIBLE * sizes[going])):
            break
    return reading
