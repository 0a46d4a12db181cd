"""The values of bundles of pairs, each by the quickest method that is sure of them."""

from math import prod

import numpy as np

from vsa.arrays import beside, broadcast_shape, nonzero_or_one
from vsa.backends import Array, HostArray, namespace, to_numpy
from vsa.backends.base import precision_of
from vsa.kernels.similarity import length, rescale
from vsa.memory.decoding.correlated import least_squares
from vsa.memory.decoding.items import are_alike, are_sparse, energy
from vsa.memory.decoding.pairs import EXACT, Pairs, Reading, bindable
from vsa.memory.decoding.passing import pass_messages
from vsa.memory.decoding.rivals import rival_odds, unlisted_odds
from vsa.memory.decoding.searching import is_light, search_and_check
from vsa.memory.index.table import LinearTable, Table
from vsa.model import Model
from vsa.runtime.primitive import primitive

MOST_ROUNDS = 200
# A bundle has converged if fewer errors than this are expected in it.
_DOUBT = 0.01

# Scores of keys × items, and elements of keys' evidence, that are held at once.
_BLOCK_SCORES, _BLOCK_ELEMENTS = 1 << 20, 1 << 19


@primitive("(s,_),(n),(k,n)->(k),(k),(),()", in_numpy=True)
def decode(
    table: Table, bundle: Array, keys: Array, *, model: Model, limit: int
) -> tuple[Array, Array, Array, Array]:
    """The indices and their confidence; and for each bundle, whether it is sure, and its rounds."""
    xp, (n, dim) = namespace(bundle), keys.shape[-2:]
    batch = broadcast_shape(bundle.shape[:-1], keys.shape[:-2])
    m, reading = prod(batch), Reading.empty(prod(batch), n)
    if m * n:
        if not (xp.all(xp.isfinite(bundle)) and xp.all(xp.isfinite(keys))):
            raise ValueError("cannot decode vectors or weights that hold NaN or infinity")
        bundles = xp.reshape(xp.broadcast_to(bundle, (*batch, dim)), (m, dim))
        if prod(keys.shape[:-2]) > 1:
            keys = xp.broadcast_to(keys, (*batch, n, dim))
        reading = _read(model, table.linear(), bundles, xp.reshape(keys, (-1, n, dim)), limit)
    doubt = np.sum(1 - reading.confidence, axis=-1, where=reading.indices >= 0)
    return (
        beside(reading.indices.reshape(*batch, n), bundle),
        beside(reading.confidence.reshape(*batch, n), bundle, precision_of(table.working)),
        beside(np.reshape(doubt < _DOUBT, batch), bundle),
        beside(reading.rounds.reshape(batch), bundle),
    )


@primitive("(s,_),(m,n),(k,n)->()", in_numpy=True)
def read_values(table: Table, bundles: Array, keys: Array, *, model: Model) -> list[Reading]:
    """All that `decode` finds out, on the host, as a list of one."""
    return [_read(model, table.linear(), bundles, keys, MOST_ROUNDS)]


def _read(model: Model, table: LinearTable, bundles: Array, keys: Array, limit: int) -> Reading:
    """The reading of bundles, (m, d), with keys for each, (m, n, d), or for all, (1, n, d)."""
    pairs = _posed(model, table, bundles, keys)
    n, reading = pairs.shape[1], Reading.empty(*pairs.shape)
    rows = np.flatnonzero(to_numpy(energy(pairs.bundles)) > 0)
    step = _BLOCK_ELEMENTS // (n * model.dim)
    if is_light(pairs):
        for block in _blocks(rows, step):
            reading.put(block, search_and_check(pairs.only(block), limit))
        rows = rows[reading.confidence[rows, 0] == 0]
    for block in _blocks(rows, min(step, _BLOCK_SCORES // (n * table.size))):
        reading.put(block, _read_jointly(pairs.only(block), limit))
    return reading


def _blocks(rows: HostArray, step: int) -> list[HostArray]:
    return [rows[i : i + max(step, 1)] for i in range(0, len(rows), max(step, 1))]


def _posed(model: Model, table: LinearTable, bundles: Array, keys: Array) -> Pairs:
    keys = keys / nonzero_or_one(namespace(keys).max(length(keys), axis=-1))[:, None, None]
    items = bindable(model, table, keys)
    bundles = rescale(items.centred(rescale(bundles, 1.0)), 1.0)
    alike = are_alike(items.centred(keys)) or are_sparse(model, keys)
    return Pairs(model, items, bundles, keys, alike)


def _read_jointly(pairs: Pairs, limit: int) -> Reading:
    reading = pass_messages(pairs, limit)
    if pairs.items.alike or pairs.keys_alike:
        reading = _refitted(pairs, reading)
    doubt = reading.confidence * unlisted_odds(pairs, reading)
    return reading._replace(confidence=reading.confidence / (1 + doubt))


def _refitted(pairs: Pairs, reading: Reading) -> Reading:
    unexplained = pairs.unexplained(reading)
    for row in np.flatnonzero(unexplained > EXACT)[:, None]:
        one = pairs.only(row)
        fitted = least_squares(one)
        # Message passing holds for alike items. For alike keys its confidence does not.
        if one.unexplained(fitted) < (np.inf if pairs.keys_alike else unexplained[row] / 100):
            reading.put(row, pass_messages(one, 1, fitted)._replace(rounds=reading.rounds[row]))
    doubt = reading.confidence * rival_odds(pairs, reading)
    return reading._replace(confidence=reading.confidence / (1 + doubt))
