"""Sets, mappings, sequences and graphs of a codebook's labels, each as one plain vector.

They are exact sums, so adding and subtracting them merges and removes.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from math import log, sqrt
from typing import Any

import numpy as np

from vsa.arrays import conjugate, moved, nonzero_or_one, real_part
from vsa.backends import Array, HostArray, backend_of, to_numpy
from vsa.encoders.base import private_names
from vsa.encoders.chains import Source, bundle_chains
from vsa.kernels.sparse_sums import Terms
from vsa.memory.base import BaseCodebook
from vsa.memory.packed import PackedCodebook
from vsa.operands import is_single, plain
from vsa.random.draws import Name
from vsa.runtime.rows import gathered, stored
from vsa.space import Space, as_name

# How often a query may answer with a label that only chance made similar.
_FALSE_ALARMS = 1e-3
# The standard deviations by which a true answer must be expected to clear the threshold.
_SURE = 3
# A search costs more the more places it ranks, so a set is first taken to be this small.
_FIRST_MEMBERS = 32


def from_set(book: BaseCodebook, labels: Any) -> Array:
    """The bundle of the labels' vectors, (d,), or of each list of labels, (m, d).

    A label that is given twice counts twice.
    """
    sets, single = _batch(labels, 1)
    chains = _positions(book, chain.from_iterable(sets))[:, None]
    return _bundles(book, chains, [len(items) for items in sets], single)


def from_mapping(book: BaseCodebook, mapping: Any) -> Array:
    """Σ bind(book[label], roles(key)) over a dict of keys to labels, (d,), or for each, (m, d)."""
    single = isinstance(mapping, Mapping)
    mappings = [mapping] if single else list(mapping)
    if not all(isinstance(each, Mapping) for each in mappings):
        raise TypeError("expected a dict of keys to labels, or a list of such dicts")
    return _pairs(book, [list(each.items()) for each in mappings], single)


def from_sequence(book: BaseCodebook, labels: Any) -> Array:
    """The mapping of 0, 1, ... to the labels, (d,), or to each list of labels, (m, d)."""
    sequences, single = _batch(labels, 1, ordered=True)
    return _pairs(book, [list(enumerate(items)) for items in sequences], single)


def from_graph(book: BaseCodebook, edges: Any, *, directed: bool = False) -> Array:
    """Σ bind(target, permute(source)) over (source, target) pairs, (d,), or each list, (m, d).

    An undirected edge is held in both directions.
    """
    graphs, single = _batch(edges, 2)
    pairs = list(chain.from_iterable(graphs))
    if wrong := [pair for pair in pairs if is_single(pair) or len(pair) != 2]:
        raise ValueError(f"an edge is a pair of labels, not {wrong[0]!r}")
    chains = _positions(book, chain.from_iterable(pairs)).reshape(-1, 2)[:, ::-1]
    sizes = np.array([len(graph) for graph in graphs], np.int64)
    if not directed:
        chains, sizes = np.stack([chains, chains[:, ::-1]], axis=1).reshape(-1, 2), 2 * sizes
    return _bundles(book, chains, sizes, single)


def roles(space: Space, keys: Name | Iterable[Name]) -> Array:
    """The vector that a mapping binds to for a key, (d,), or for each key, (n, d).

    It is unrelated to `space[key]`, so that a key differs from a label of the same name.
    """
    keys = plain(keys)
    names = map(as_name, [keys] if is_single(keys) else keys)
    vectors = space[private_names("role", "", (f"{type(key).__name__} {key}" for key in names))]
    return vectors[0, :] if is_single(keys) else vectors


def members(book: BaseCodebook, z: Array, *, threshold: float | None = None) -> Any:
    """The labels in a set, most similar first; for a batch of sets, nested lists of them.

    A label counts if its cosine reaches `threshold`: by default, one that chance does not give.
    """
    threshold, z = _threshold(book, threshold), _query(book, z)
    k = _FIRST_MEMBERS
    while True:
        found = book.search(z, k, threshold=threshold)
        if k >= len(book) or np.all(to_numpy(found.indices)[..., -1] < 0):
            return _without_none(found.labels)
        k *= 8


def count(book: BaseCodebook, z: Array, labels: Any) -> Array:
    """About how many times a set holds a label, (...), or each of a list of labels, (..., n)."""
    known, table = _checked(book)._contents()
    positions, z = known.positions(labels), book._working(z, table, any_scale=False)
    backend = backend_of(z)
    vectors = backend.astype(vectors_at(book, positions.ravel()), table.working)
    duals = conjugate(vectors) / nonzero_or_one(backend.length(vectors) ** 2)[:, None]
    counts = real_part(backend.matmul(z, duals.mT))
    return backend.xp.reshape(counts, (*z.shape[:-1], *positions.shape))


def lookup(
    book: BaseCodebook, z: Array, keys: Name | Iterable[Name], *, threshold: float | None = None
) -> Any:
    """The label of a key or position, or `None`; nested lists for several keys or mappings."""
    z = book._vectors(z, _checked(book)._contents()[1])
    key = moved(roles(book.space, keys), z)
    unbound = book.space.unbind(z[..., None, :] if key.ndim == 2 else z, key)
    found = book.search(_query(book, unbound), threshold=_threshold(book, threshold))
    # An empty codebook gives no place at all.
    return found._labels.at(np.asarray(to_numpy(found.indices).max(axis=-1, initial=-1)))


def update(book: BaseCodebook, z: Array, changes: Mapping[Name, Name | None]) -> Array:
    """A mapping or sequence, (d,), with keys set to new labels, or removed for `None`.

    What `lookup` finds for those keys is subtracted, so `z` must not have been normalized.
    """
    z = book._vectors(z, _checked(book)._contents()[1])
    if z.ndim != 1:
        raise ValueError(f"update takes one vector, not shape {tuple(z.shape)}")
    # A value that lookup missed would stay in the sum, beside the new one.
    room = (_threshold(book, None) + _SURE / sqrt(book.space.dim)) ** -2
    if (pairs := float(book.space.estimate_rho(z))) > room:
        raise ValueError(
            f"this vector holds about {pairs:.0f} pairs, but dim={book.space.dim} can be updated "
            f"reliably with at most {int(room)}; use a larger dim, or subtract from_mapping(old)"
        )
    old = dict(zip(changes, lookup(book, z, list(changes)), strict=True))
    held = [{k: label for k, label in each.items() if label is not None} for each in (changes, old)]
    sums = from_mapping(book, held)
    return z - sums[1, :] + sums[0, :]


def neighbors(book: BaseCodebook, z: Array, node: Name, *, threshold: float | None = None) -> Any:
    """The labels that a graph's edges lead to from `node`, as `members` gives them."""
    source, space = vectors_at(book, _positions(book, [node]))[0, :], book.space
    # A permuted vector may not be of the model's own kind, and dividing by it would add noise.
    targets = space.adjoint(z, space.permute(source))
    return members(book, targets, threshold=threshold)


def vectors_at(book: BaseCodebook, positions: HostArray) -> Array:
    """A codebook's items as ordinary vectors, however it stores them."""
    return gathered(book._values(book._contents()[1], positions))


def _checked(book: BaseCodebook) -> BaseCodebook:
    if not isinstance(book, BaseCodebook):
        raise TypeError(f"the first argument is a vsa.Codebook, not a {type(book).__name__}")
    if backend_of(book._contents()[1].stored).lazy:
        raise ValueError("structures take no sharded codebook; give it a NumPy space")
    return book


def _positions(book: BaseCodebook, labels: Iterable[Any]) -> HostArray:
    return _checked(book)._contents()[0].positions([as_name(label) for label in labels])


def _threshold(book: BaseCodebook, given: float | None) -> float:
    """The cosine that the nearest of so many unrelated vectors hardly ever reaches."""
    chance = sqrt(2 * log(max(len(_checked(book)), 1) / _FALSE_ALARMS) / book.space.dim)
    return min(chance, 0.9) if given is None else given


def _query(book: BaseCodebook, z: Array) -> Array:
    """Bits can only be searched by bits."""
    return book.space.normalize(z) if isinstance(book, PackedCodebook) else z


def _without_none(labels: list[Any]) -> list[Any]:
    return [_without_none(x) if isinstance(x, list) else x for x in labels if x is not None]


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
    keys: dict[Name, int] = {}
    values = _positions(book, (label for _, label in pairs))
    numbers = np.array([keys.setdefault(as_name(key), len(keys)) for key, _ in pairs], np.int64)
    chains = np.stack([values, numbers], axis=1)
    return _bundles(book, chains, [len(each) for each in mappings], single, list(keys))


def _bundles(
    book: BaseCodebook,
    chains: HostArray,
    sizes: Sequence[int] | HostArray,
    single: bool,
    keys: Sequence[Name] = (),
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
