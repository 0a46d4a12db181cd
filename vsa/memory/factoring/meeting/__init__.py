"""Meeting in the middle: if z = a·b·c·d, then z / (a·b) and c·d have the same phases.

The combinations of half of the codebooks go into a hash table, by one bit of the phase of each of
a few elements. Those of the other half look themselves up, and compare 128 further bits. Noise can
spoil a key, so each round takes other elements.
"""

from functools import lru_cache
from math import ceil, prod

import numpy as np

from vsa.arrays import ceil_div
from vsa.backends import Array, HostArray, namespace
from vsa.memory.factoring.books import phases
from vsa.memory.factoring.search import CANDIDATES, Search
from vsa.runtime.primitive import primitive

#: The most combinations in the table, and the most that look themselves up.
MOST_ENTRIES, MOST_PROBES = 1 << 22, 1 << 28
#: The entries in a bucket. Any more are left out of this round.
SLOTS = 8
#: The elements that are compared, and all that a round reads: the key's come after those.
COMPARED, WIDTH = 128, 160
#: A hit is one integer: the bits that differ, then the probe's number, then the entry's.
PROBE_SHIFT, DISTANCE_SHIFT = 24, 54
NO_HIT = (COMPARED + 1) << DISTANCE_SHIFT

_MOST_RUNS = 32
_CACHED_BITS = 12
# A hit with so many more differing bits than the best is not worth a check.
_FAR_BEHIND = 24
# The combinations that may be tried for each of `max_iterations`.
_WORK = 1 << 19


@lru_cache(64)
def halves(sizes: tuple[int, ...]) -> tuple[list[int], list[int]] | None:
    """The places of the books for the table and for the probes, unless either half is too large."""
    if len(sizes) < 2 or prod(sizes) > MOST_ENTRIES * MOST_PROBES:
        return None
    groups: tuple[list[int], list[int]] = [], []

    def combinations(group: list[int]) -> int:
        return prod(sizes[place] for place in group)

    for place in sorted(range(len(sizes)), key=lambda place: -sizes[place]):
        min(groups, key=lambda group: (combinations(group), len(group))).insert(0, place)
    table, probes = sorted(groups, key=combinations)
    fits = combinations(table) <= MOST_ENTRIES and combinations(probes) <= MOST_PROBES
    return (table, probes) if fits else None


def by_meeting(search: Search, limit: int, table: list[int], probes: list[int]) -> None:
    problem, rng = search.problem, np.random.default_rng(0)
    books = [problem.books[place] for place in table + probes]
    shapes = [tuple(problem.sizes[place] for place in half) for half in (table, probes)]
    usual_bits = (ceil_div(prod(shapes[0]), SLOTS) - 1).bit_length()
    # Enough rounds to miss one product in 10,000 when a quarter of the signs are wrong.
    enough = ceil(14 / 0.75**usual_bits)
    affordable = ceil(limit * max(_WORK / sum(map(prod, shapes)), 1 / 40))

    spectra = books[0].spectra(search.z)
    spectra = spectra.real if all(book.is_real for book in books) else spectra
    targets = phases(spectra)
    # Noise turns the largest elements least, and only those where the items differ tell them apart.
    worth = np.abs(spectra) * sum(book.variety for book in books)
    is_distinct = not problem.repeats and all(book.phases_differ for book in books)
    for turn, rows in search.turns(min(limit, enough, affordable)):
        # A clean product is missed only if its bucket overflows, so the first round has more room.
        bits = usual_bits + (turn == 0 and usual_bits < _CACHED_BITS)
        luck = rng.random(worth.shape[1], np.float32) ** min(0.25 + turn / 32, 2)
        columns = _best_columns(worth[rows] * luck, bits)
        # A random turn of both sides keeps phases that are few off the edge between the bits.
        turned = rng.integers(256, size=WIDTH, dtype=np.uint8)
        orders = [rng.permutation(book.size) for book in books]
        picked = (np.ascontiguousarray(book.phases[columns].mT) for book in books)
        lists = [own.take(order, axis=1) for own, order in zip(picked, orders, strict=True)]
        lists[0] += turned
        # The probes are z over their items. Negating them all gives a sum here too.
        for own in lists[len(table) :]:
            np.negative(own, out=own)
        lists[len(table)] += (targets[rows[:, None], columns] + turned)[:, None]
        hits = meet(*lists, split=len(table), bits=bits)
        apart, hits = np.divmod(np.sort(hits, axis=-1)[:, :CANDIDATES], 1 << DISTANCE_SHIFT)
        contenders = np.sum(apart <= apart[:, :1] + _FAR_BEHIND, axis=-1).max()
        probe, entry = np.divmod(hits[:, :contenders], 1 << PROBE_SHIFT)
        digits = np.unravel_index(entry, shapes[0]) + np.unravel_index(probe, shapes[1])
        picks = np.stack([order[own] for order, own in zip(orders, digits, strict=True)], axis=-1)
        picks = picks[..., np.argsort(table + probes)]
        if is_distinct and contenders == 1 and turn == 0:
            unsettled = ~search.settle(rows, picks[:, 0])
            rows, picks = rows[unsettled], picks[unsettled]
        if rows.size:
            search.offer(rows, picks)


def _best_columns(worth: HostArray, bits: int) -> HostArray:
    """`WIDTH` columns for each row, of which the key gets the best. Short vectors repeat theirs."""
    count = min(COMPARED + bits, worth.shape[1])
    columns = np.argpartition(-worth, count - 1, axis=-1)[:, :count]
    order = np.argsort(-np.take_along_axis(worth, columns, axis=-1), axis=-1)
    ranks = np.concatenate([bits + np.arange(COMPARED), np.arange(WIDTH - COMPARED)]) % count
    return np.take_along_axis(columns, order[:, ranks], axis=-1)


def run_count(probe_sizes: list[int]) -> int:
    """How many runs the probes are cut into. A run takes the last list whole."""
    return min(prod(probe_sizes[:-1]), _MOST_RUNS)


@primitive("(m,_,w),(m,_,w)*->(m,_)", cpu="meet", dtypes=["uint8"], in_numpy=True)
def meet(*lists: Array, split: int, bits: int) -> Array:
    """The two best hits of each run of probes, for m problems: (m, 2·runs).

    Entries are the sums of a row from each of the first `split` lists of phases, and probes those
    of the others. Only a sum's top bits count. A probe hits the `SLOTS` first entries that have
    its key of `bits` bits, and entry 0 in place of any that are lacking.
    """
    xp, sizes = namespace(lists[0]), [own.shape[1] for own in lists[split:]]
    runs, results = run_count(sizes), []
    for problem in range(lists[0].shape[0]):
        entries, probes = (
            [own[problem, ...] for own in half] for half in (lists[:split], lists[split:])
        )
        count = prod(own.shape[0] for own in entries)
        *words, keys = _words(entries, 0, count, bits)
        order = xp.argsort(keys, stable=True)
        keys, slots = xp.take(keys, order), xp.arange(SLOTS)
        starts = xp.searchsorted(keys, xp.arange((1 << bits) + 1))
        places = starts[:-1, None] + slots
        buckets = xp.where(places < starts[1:, None], _at(order, places % count), 0)
        for run in range(runs):
            start, stop = (prod(sizes[:-1]) * edge // runs * sizes[-1] for edge in (run, run + 1))
            *own, own_keys = _words(probes, start, stop, bits)
            met = xp.take(buckets, own_keys, axis=0)
            apart = sum(_ones(_at(x, met) ^ y[:, None]) for x, y in zip(words, own, strict=True))
            hits = apart << DISTANCE_SHIFT | xp.arange(start, stop)[:, None] << PROBE_SHIFT | met
            results.append(xp.sort(xp.reshape(hits, (-1,)))[:2])
    return xp.reshape(xp.stack(results), (lists[0].shape[0], 2 * runs))


def _words(lists: list[Array], start: int, stop: int, bits: int) -> list[Array]:
    """The top bits of some combinations' sums, 32 to an integer. The last is the key."""
    xp, blocks = namespace(lists[0]), []
    for first in range(start, stop, 1 << 12):
        numbers, sums = xp.arange(first, min(first + (1 << 12), stop)), 0
        for own in reversed(lists):
            numbers, sums = numbers // own.shape[0], sums + _at(own, numbers % own.shape[0])
        tops = xp.astype(xp.reshape(sums >> 7, (-1, WIDTH // 32, 32)), xp.int64)
        blocks.append(tops @ (1 << xp.arange(32)))
    *words, key = xp.unstack(xp.concat(blocks), axis=1)
    return [*words, key % (1 << bits)]


def _at(x: Array, places: Array) -> Array:
    xp = namespace(x)
    return xp.reshape(xp.take(x, xp.reshape(places, (-1,)), axis=0), places.shape + x.shape[1:])


def _ones(words: Array) -> Array:
    twos = words - (words >> 1 & 0x55555555)
    fours = (twos & 0x33333333) + (twos >> 2 & 0x33333333)
    return ((fours + (fours >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24 & 0xFF
