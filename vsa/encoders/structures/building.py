"""Making the structures."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from vsa.arrays import moved
from vsa.backends import Array, HostArray, backend_of
from vsa.encoders.base import private_names
from vsa.encoders.chains import Source, bundle_chains
from vsa.encoders.structures.books import positions_of
from vsa.kernels.sparse_sums import Terms
from vsa.memory.base import BaseCodebook
from vsa.operands import is_single, plain
from vsa.random.draws import Name
from vsa.runtime.rows import stored
from vsa.space import Space, as_name

#: A key of a mapping, or the path of keys to a leaf of a nested one.
type Key = Name | tuple[Name, ...]

_MOST_DEPTH = 256


def from_set(book: BaseCodebook, labels: Any) -> Array:
    """The sum of the labels' vectors.

    Parameters
    ----------
    book : Codebook
    labels : list of labels, or m such lists
        A label that is given twice counts twice.

    Returns
    -------
    array of shape (d,) or (m, d)

    Examples
    --------
    >>> book = vsa.Codebook(vsa.Space("hlb", 1024, seed=0), ["a", "b", "c"])
    >>> np.allclose(vsa.encoders.from_set(book, ["a", "c"]), book["a"] + book["c"])
    True
    """
    sets, single = _batch(labels, 1)
    chains = positions_of(book, chain.from_iterable(sets))[:, None]
    return _bundles(book, chains, [len(items) for items in sets], single)


def from_mapping(book: BaseCodebook, mapping: Any) -> Array:
    """The sum of `bind(book[label], roles(key))` over a dict of keys to labels.

    Parameters
    ----------
    book : Codebook
    mapping : dict, or list of m dicts
        Keys are strings or integers. A value is a label, or else a dict or a list, whose labels
        then have the path to them as their key.

    Returns
    -------
    array of shape (d,) or (m, d)

    Examples
    --------
    >>> book = vsa.Codebook(vsa.Space("hlb", 1024, seed=0), ["ann", "oslo"])
    >>> z = vsa.encoders.from_mapping(book, {"name": "ann", "home": {"city": "oslo"}})
    >>> vsa.encoders.lookup(book, z, ["name", ("home", "city")])
    ['ann', 'oslo']
    """
    single = isinstance(mapping, Mapping)
    mappings = [mapping] if single else list(mapping)
    if not all(isinstance(each, Mapping) for each in mappings):
        raise TypeError("expected a dict of keys to labels, or a list of such dicts")
    return _pairs(book, [list(leaves(each)) for each in mappings], single)


def from_sequence(book: BaseCodebook, labels: Any) -> Array:
    """The mapping of 0, 1, ... to the labels.

    Parameters
    ----------
    book : Codebook
    labels : list of labels, or m such lists

    Returns
    -------
    array of shape (d,) or (m, d)

    Examples
    --------
    >>> book = vsa.Codebook(vsa.Space("hlb", 1024, seed=0), ["a", "b"])
    >>> vsa.encoders.lookup(book, vsa.encoders.from_sequence(book, ["b", "a"]), range(3))
    ['b', 'a', None]
    """
    sequences, single = _batch(labels, 1, ordered=True)
    return _pairs(book, [list(enumerate(items)) for items in sequences], single)


def from_tree(book: BaseCodebook, tree: Any) -> Array:
    """The mapping of each leaf's path to its label.

    Parameters
    ----------
    book : Codebook
    tree : nested lists or dicts of labels
        A path is the tuple of positions or keys that lead to a leaf, and has at most 256.

    Returns
    -------
    array of shape (d,)

    Examples
    --------
    >>> book = vsa.Codebook(vsa.Space("hlb", 1024, seed=0), ["the", "cat", "sat"])
    >>> z = vsa.encoders.from_tree(book, [["the", "cat"], "sat"])
    >>> vsa.encoders.lookup(book, z, [(0, 1), (1,), (1, 0)])
    ['cat', 'sat', None]
    """
    return _pairs(book, [list(leaves(tree))], single=True)


def from_automaton(book: BaseCodebook, transitions: Iterable[tuple[Name, Name, Name]]) -> Array:
    """The mapping of each (state, token) to the next state, for `follow`.

    Parameters
    ----------
    book : Codebook
        The states. Tokens are any strings or integers.
    transitions : list of (state, token, next state)
        A state has at most one transition for each token.

    Returns
    -------
    array of shape (d,)

    Examples
    --------
    >>> book = vsa.Codebook(vsa.Space("hlb", 1024, seed=0), ["locked", "open"])
    >>> z = vsa.encoders.from_automaton(book, [("locked", "coin", "open")])
    >>> vsa.encoders.follow(book, z, "locked", ["coin"])
    'open'
    """
    moves: dict[tuple[Name, Name], Name] = {}
    for transition in plain(transitions):
        if is_single(transition) or len(transition) != 3:
            raise ValueError(f"a transition is (state, token, next state), not {transition!r}")
        state, token, target = map(as_name, transition)
        if moves.setdefault((state, token), target) != target:
            raise ValueError(f"the state {state!r} has two transitions for the token {token!r}")
    positions_of(book, (state for state, _ in moves))
    return _pairs(book, [list(moves.items())], single=True)


def from_graph(book: BaseCodebook, edges: Any, *, directed: bool = False) -> Array:
    """The sum of `bind(target, permute(source))` over the edges.

    Parameters
    ----------
    book : Codebook
    edges : list of (source, target), or m such lists
    directed : bool
        Otherwise each edge is held in both directions.

    Returns
    -------
    array of shape (d,) or (m, d)

    Examples
    --------
    >>> book = vsa.Codebook(vsa.Space("hlb", 1024, seed=0), ["a", "b", "c"])
    >>> z = vsa.encoders.from_graph(book, [("a", "b"), ("c", "a")])
    >>> sorted(vsa.encoders.neighbors(book, z, "a"))
    ['b', 'c']
    """
    if isinstance(edges, list) and edges and all(map(_is_table_of_edges, edges)):
        graphs, single = edges, False
        chains = positions_of(book, np.concat(graphs).ravel()).reshape(-1, 2)[:, ::-1]
    else:
        graphs, single = _batch(edges, 2)
        pairs = list(chain.from_iterable(graphs))
        if wrong := [pair for pair in pairs if is_single(pair) or len(pair) != 2]:
            raise ValueError(f"an edge is a pair of labels, not {wrong[0]!r}")
        chains = positions_of(book, chain.from_iterable(pairs)).reshape(-1, 2)[:, ::-1]
    sizes = np.array([len(graph) for graph in graphs], np.int64)
    if not directed:
        chains, sizes = np.stack([chains, chains[:, ::-1]], axis=1).reshape(-1, 2), 2 * sizes
    return _bundles(book, chains, sizes, single)


def roles(space: Space, keys: Name | Iterable[Key]) -> Array:
    """The vector that a mapping binds a key's value to.

    It is unrelated to `space[key]`, so that a key differs from a label of the same name. A path
    has a vector of its own, so a deep leaf is read as well as a shallow one.

    Parameters
    ----------
    space : Space
    keys : key, or list of n keys
        A path is a tuple, inside the list.

    Returns
    -------
    array of shape (d,) or (n, d)

    Examples
    --------
    >>> book = vsa.Codebook(vsa.Space("hlb", 1024, seed=0), ["a", "b"])
    >>> z = vsa.encoders.from_sequence(book, ["b", "a"])
    >>> book.decode(z, vsa.encoders.roles(book.space, range(2))).labels
    ['b', 'a']
    """
    keys = plain(keys)
    names = map(as_key, [keys] if is_single(keys) else keys)
    vectors = space[private_names("role", "", map(_spelling, names))]
    return vectors[0, :] if is_single(keys) else vectors


def as_key(key: object) -> Key:
    """A key or a path as plain names. A path of one key is that key."""
    if not isinstance(key, (tuple, list)):
        return as_name(key)
    path = tuple(map(as_name, key))
    return path[0] if len(path) == 1 else path


def leaves(tree: Any, path: tuple[Name, ...] = ()) -> Iterator[tuple[Key, Any]]:
    """The key or path of each leaf of nested dicts and lists, and the leaf."""
    if len(path) >= _MOST_DEPTH:
        raise ValueError(f"a tree is at most {_MOST_DEPTH} deep; this one may hold itself")
    branches = tree.items() if isinstance(tree, Mapping) else enumerate(_listed(tree, ordered=True))
    for step, branch in branches:
        steps = (*path, *step) if isinstance(step, tuple) else (*path, step)
        if type(branch) in (str, int) or is_single(branch := plain(branch)):
            yield as_key(steps if len(steps) != 1 else steps[0]), branch
        else:
            yield from leaves(branch, steps)


def _is_table_of_edges(graph: object) -> bool:
    """Whether a graph can be read whole, with no look at each label."""
    return isinstance(graph, np.ndarray) and graph.shape[1:] == (2,) and graph.dtype.kind == "i"


def _spelling(key: Key) -> str:
    """Text that no other key has. It is part of the vector that a seed gives."""
    return f"path {json.dumps(key)}" if isinstance(key, tuple) else f"{type(key).__name__} {key}"


def _batch(data: Any, depth: int, ordered: bool = False) -> tuple[list[list[Any]], bool]:
    """A list of structures whose labels lie `depth` lists deep, and whether `data` was just one."""
    items = _listed(data, ordered)
    if not items or is_single(items[0]):
        return [items], True
    items = [_listed(item, ordered) for item in items]
    if depth == 2 and items[0] and is_single(items[0][0]):
        return [items], True
    return items, False


def _listed(items: Any, ordered: bool) -> list[Any]:
    if is_single(items := plain(items)):
        raise TypeError(f"expected a list, not {items!r}")
    if ordered and isinstance(items, (set, frozenset)):
        raise TypeError("a set has no order; give a list")
    return list(items)


def _pairs(book: BaseCodebook, mappings: list[list[tuple[Any, Any]]], single: bool) -> Array:
    pairs = list(chain.from_iterable(mappings))
    keys: dict[Key, int] = {}
    values = positions_of(book, (label for _, label in pairs))
    numbers = np.array([keys.setdefault(key, len(keys)) for key, _ in pairs], np.int64)
    chains = np.stack([values, numbers], axis=1)
    return _bundles(book, chains, [len(each) for each in mappings], single, list(keys))


def _bundles(
    book: BaseCodebook,
    chains: HostArray,
    sizes: Sequence[int] | HostArray,
    single: bool,
    keys: Sequence[Key] = (),
) -> Array:
    """Chains hold a position in the codebook, then perhaps another or the number of a key."""
    items = partial(book._values, book._contents()[1])

    def named(numbers: HostArray) -> Array:
        like = stored(items(numbers[:0]))
        vectors = roles(book.space, [keys[i] for i in numbers])
        return moved(vectors, like, backend_of(like).dtype_name(like))

    sources: list[Source] = [items, named] if keys else [items] * chains.shape[1]
    terms = Terms.of(chains, np.asarray(sizes, np.int64))
    bundles = bundle_chains(book.space, terms, sources, [0, 0] if keys else range(len(sources)))
    return bundles[0, :] if single else bundles
