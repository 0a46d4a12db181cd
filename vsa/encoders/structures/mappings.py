"""Reading and changing mappings, which sequences, trees and automata all are."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import log, sqrt
from typing import Any

import numpy as np

from vsa.arrays import moved
from vsa.backends import Array, HostArray, to_numpy
from vsa.encoders.structures.books import (
    NORMALIZED,
    as_rows,
    is_settled,
    items_at,
    labels_at,
    measured,
    pairs_in,
    room,
    search,
    table_of,
)
from vsa.encoders.structures.building import Key, as_key, from_mapping, leaves, roles
from vsa.memory.base import BaseCodebook
from vsa.memory.decoding.items import dot, energy, freedom, rows_of
from vsa.memory.decoding.sets import chance
from vsa.memory.decoding.values import read_values
from vsa.operands import is_single, plain
from vsa.random.draws import Name
from vsa.space import as_name

# The confidence at which a value may be subtracted.
_SURE = 0.999
# An automaton's whole table is solved for if it has at most so many places.
_MOST_PLACES = 4096


def lookup(
    book: BaseCodebook,
    z: Array,
    keys: Name | Iterable[Key],
    *,
    others: Iterable[Key] = (),
    threshold: float | None = None,
) -> Any:
    """The label of each key of a mapping, position of a sequence, or path of a tree.

    Parameters
    ----------
    book : Codebook
    z : array of shape (..., d)
    keys : key, or list of keys
        A path is a tuple, inside the list. The keys are solved for together.
    others : list of keys, optional
        More keys that the mapping may hold. Their pairs are then solved for too, and are no
        longer noise. The positions of a sequence need not be given.
    threshold : float, optional
        Solve nothing, and give each key's nearest label if its cosine reaches this.

    Returns
    -------
    label, or nested lists of labels
        `None` where no label stands out from the noise.

    Examples
    --------
    >>> book = vsa.Codebook(vsa.Space("hlb", 1024, seed=0), 1000)
    >>> z = vsa.encoders.from_sequence(book, range(500, 600))
    >>> vsa.encoders.lookup(book, z, [0, 99, 100])
    [500, 599, None]
    """
    (z, batch), keys = as_rows(book, z), plain(keys)
    asked = [as_key(key) for key in ([keys] if is_single(keys) else keys)]
    indices, _ = _read(book, z, asked, others, threshold)
    return labels_at(book, indices.reshape(batch if is_single(keys) else (*batch, len(asked))))


def update(
    book: BaseCodebook, z: Array, changes: Mapping[Any, Any], *, others: Iterable[Key] = ()
) -> Array:
    """A mapping, sequence or tree with some keys set to new labels.

    The old labels are read and subtracted. If one cannot be read for sure, that is an error.

    Parameters
    ----------
    book : Codebook
    z : array of shape (d,)
        An exact sum, not a normalized one.
    changes : dict
        The new label of each key or path, or `None` to remove it.
    others : list of keys, optional
        As for `lookup`.

    Returns
    -------
    array of shape (d,)

    Examples
    --------
    >>> book = vsa.Codebook(vsa.Space("hlb", 1024, seed=0), ["ann", "bob"])
    >>> z = vsa.encoders.from_mapping(book, {"chair": "ann", "clerk": "bob"})
    >>> z = vsa.encoders.update(book, z, {"chair": "bob", "clerk": None})
    >>> vsa.encoders.lookup(book, z, ["chair", "clerk"])
    ['bob', None]
    """
    rows, batch = as_rows(book, z)
    if batch:
        raise ValueError(f"update takes one vector, not shape {(*batch, book.space.dim)}")
    new = dict(leaves(changes))
    indices, sure = _read(book, rows, list(new), others, None, exact=True)
    if not sure.all():
        raise ValueError(
            f"the value of {list(new)[sure.argmin()]!r} cannot be read for sure among the about "
            f"{pairs_in(book, rows)[0]:.0f} pairs of this vector; give the other keys as others=, "
            "use a larger dim, or subtract from_mapping(old)"
        )
    old = dict(zip(new, labels_at(book, indices[0]), strict=True))
    held = [{k: label for k, label in each.items() if label is not None} for each in (new, old)]
    sums = from_mapping(book, held)
    return book._vectors(z, table_of(book)) - sums[1, :] + sums[0, :]


def follow(book: BaseCodebook, z: Array, state: Name, tokens: Iterable[Name]) -> Name | None:
    """The state that an automaton reaches from a state, by reading tokens.

    Parameters
    ----------
    book : Codebook
        The states.
    z : array of shape (d,)
        An automaton as `from_automaton` makes it.
    state : label
    tokens : string, or list of strings or integers

    Returns
    -------
    label or None
        `None` if a transition is missing.

    Examples
    --------
    >>> book = vsa.Codebook(vsa.Space("hlb", 1024, seed=0), ["even", "odd"])
    >>> z = vsa.encoders.from_automaton(book, [("even", "a", "odd"), ("odd", "a", "even")])
    >>> vsa.encoders.follow(book, z, "even", "aaa"), vsa.encoders.follow(book, z, "even", "ab")
    ('odd', None)
    """
    if batch := as_rows(book, z)[1]:
        raise ValueError(f"follow takes one vector, not shape {(*batch, book.space.dim)}")
    tokens, state = [as_name(token) for token in plain(tokens)], as_name(state)
    book[state]  # An unknown state is an error, not a missing transition.
    alphabet = list(dict.fromkeys(tokens))
    moves: dict[tuple[Name, Name], Any] = {}
    for token in tokens:
        if (state, token) not in moves:
            states = book.labels if len(book) * len(alphabet) <= _MOST_PLACES else [state]
            places = list(product(states, alphabet))
            moves |= zip(places, lookup(book, z, places), strict=True)
        if (state := moves[state, token]) is None:
            return None
    return state


def _read(
    book: BaseCodebook,
    z: Array,
    asked: Sequence[Key],
    others: Iterable[Key],
    threshold: float | None,
    exact: bool = False,
) -> tuple[HostArray, HostArray]:
    """The position of each key's value or −1, and whether that is sure: (m, n) twice.

    If the sums are `exact`, an answer is sure only if its pair is there once, or not at all.
    """
    found = search(book, book.space.unbind(z[:, None, :], _roles(book, asked, z)), 1, threshold)
    # An empty codebook gives no place at all.
    indices = to_numpy(found.indices).max(axis=-1, initial=-1).astype(np.int64)
    sure = np.ones(indices.shape, bool)
    if threshold is not None or not indices.size * len(book):
        return indices, sure
    if not exact and indices.min() >= 0 and not measured(book).alike:
        return indices, sure
    pairs = pairs_in(book, z)
    quick = is_settled(book, pairs, found) & ((pairs > NORMALIZED) | (not exact))
    rows = np.flatnonzero(~quick & np.isfinite(pairs))
    if len(rows):
        keys = [*asked, *map(as_key, plain(others))]
        keys = list(dict.fromkeys([*keys, *_positions(book, keys, pairs[rows].max(), freedom(z))]))
        numbers = {key: number for number, key in enumerate(keys)}
        joint = _read_jointly(book, rows_of(z, rows), keys, exact)
        indices[rows], sure[rows] = (x[:, [numbers[key] for key in asked]] for x in joint)
    return indices, sure


def _read_jointly(
    book: BaseCodebook, z: Array, keys: Sequence[Key], exact: bool
) -> tuple[HostArray, HostArray]:
    space, vectors = book.space, _roles(book, keys, z)
    (reading,) = read_values(table_of(book), z, vectors[None, ...], model=space.model)
    present = reading.strength**2 > chance(len(book))
    indices = np.where(present & (reading.strength > 0), reading.indices, -1)
    if not exact:
        return indices, np.ones(indices.shape, bool)
    pairs = space.bind(items_at(book, indices), vectors)
    rest, sizes = z - space.bundle(pairs), to_numpy(energy(pairs))
    # Subtracting a pair must leave no trace of it, and an absent pair must have been easy to see.
    left = pairs_in(book, rest)[:, None]
    traces = np.abs(to_numpy(dot(rest[:, None, :], pairs)))
    gone = traces <= sizes * np.minimum(0.05 + 5 * np.sqrt(left / space.dim), 0.6)
    quiet = left <= room(book) * measured(book).least_share
    return indices, np.where(indices >= 0, (reading.confidence > _SURE) & gone, quiet)


def _positions(book: BaseCodebook, keys: Sequence[Key], pairs: float, freedom: int) -> range:
    """The positions that a vector would hold if it were a sequence, as far as they can be read."""
    if not any(isinstance(key, int) for key in keys):
        return range(0)
    most = 1.5 * freedom / log(len(book) + 1)
    return range(int(most if pairs < NORMALIZED else min(pairs + 3 * sqrt(pairs), most)))


def _roles(book: BaseCodebook, keys: Sequence[Key], like: Array) -> Array:
    return moved(roles(book.space, keys), like, table_of(book).working)
