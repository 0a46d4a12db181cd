"""Reading sets and graphs: by search if that is seen to be enough, and otherwise jointly."""

from typing import Any

import numpy as np

from vsa.arrays import beside, conjugate, is_complex, nonzero_or_one, real_part
from vsa.backends import Array, HostArray, backend_of, to_numpy
from vsa.backends.base import precision_of
from vsa.encoders.structures.books import (
    NORMALIZED,
    as_rows,
    is_settled,
    items_at,
    labels_at,
    measured,
    nested,
    pairs_in,
    positions_of,
    room,
    search,
    table_of,
)
from vsa.kernels.similarity import length, rescale
from vsa.memory.base import BaseCodebook
from vsa.memory.decoding.atoms import MOST_NODES
from vsa.memory.decoding.items import dot, energy, freedom, rows_of
from vsa.memory.decoding.pairs import EXACT
from vsa.memory.decoding.sets import Sum, chance, decompose_graphs, decompose_sets
from vsa.memory.hadamard import HadamardCodebook
from vsa.memory.index.table import LinearTable
from vsa.memory.results import Matches
from vsa.random.draws import Name

# A search costs more the more places it ranks, so a set is first taken to be this small.
_FIRST_MEMBERS, _FIRST_TARGETS = 32, 8
# Elements of members' vectors that are held at once.
_BLOCK_ELEMENTS = 1 << 19
# Among so many times the edges that a search has room for, it misses most of them.
_CROWDED = 4
# An unrelated vector has a cosine of so many standard deviations about once in 1,000 times.
_LEANING = 3.3
# What adding members and subtracting them again leaves has less than this share of one's energy.
_ROUNDING = 1e-6


def members(book: BaseCodebook, z: Array, *, threshold: float | None = None) -> Any:
    """The labels in a set, solved for together, without being told how many there are.

    Parameters
    ----------
    book : Codebook
        Its items may be correlated.
    z : array of shape (..., d)
        Sets as `from_set` makes them. They may be rescaled, normalized or noisy.
    threshold : float, optional
        Solve nothing, and give every label whose cosine reaches this.

    Returns
    -------
    list
        The labels, most similar first, in nested lists for a batch. Of a set that is too full or
        too noisy to be solved, it has only those that chance cannot explain.

    Raises
    ------
    ValueError
        If a set is so full or so noisy that no label can be told from chance.

    Examples
    --------
    >>> book = vsa.Codebook(vsa.Space("hlb", 1024, seed=0), 2000)
    >>> z = vsa.encoders.from_set(book, range(200))
    >>> sorted(vsa.encoders.members(book, z)) == list(range(200))
    True
    """
    z, batch = as_rows(book, z)
    if threshold is not None:
        return nested(_hits(book, _similar(book, z, threshold)), batch)
    answers = [labels_at(book, found.atoms) for found in _solved(book, z)]
    empty = [row for row, found in enumerate(answers) if not found]
    if empty and len(book) and _hide_members(book, rows_of(z, np.array(empty))).any():
        raise _unreadable(book, "set")
    return nested(answers, batch)


def count(book: BaseCodebook, z: Array, labels: Any) -> Array:
    """How many times a set holds labels: exactly if `members` solves it, and otherwise roughly.

    Parameters
    ----------
    book : Codebook
    z : array of shape (..., d)
        Sets that were not rescaled.
    labels : label, or list of n labels

    Returns
    -------
    array of shape (...) or (..., n)

    Examples
    --------
    >>> book = vsa.Codebook(vsa.Space("hlb", 1024, seed=0), ["a", "b", "c"])
    >>> z = vsa.encoders.from_set(book, ["a", "b", "a"])
    >>> [round(float(times)) for times in vsa.encoders.count(book, z, ["a", "b", "c"])]
    [2, 1, 0]
    """
    z, batch = as_rows(book, z)
    backend, positions = backend_of(z), book._contents()[0].positions(labels)
    # Under a tracer nothing can be solved, and the projection below is all that there is.
    sums = _solved(book, z) if backend.is_known(z) else []
    known = np.zeros((z.shape[0], positions.size), precision_of(backend.dtype_name(z)))
    for row, found in enumerate(sums):
        known[row] = found.amounts @ (found.atoms[:, None] == positions.ravel())
    if backend.is_host and all(found.plain for found in sums):
        return known.reshape((*batch, *positions.shape))
    vectors, explained = items_at(book, positions.ravel()), np.zeros(z.shape, complex)
    for row, found in enumerate(sums):
        explained[row] = found.amounts @ to_numpy(items_at(book, found.atoms))
    rest = z - beside(explained if is_complex(z) else explained.real, z, backend.dtype_name(z))
    duals = conjugate(vectors) / nonzero_or_one(energy(vectors))[:, None]
    counts = real_part(backend.matmul(rest, duals.mT))
    counts = counts + beside(known, z, backend.dtype_name(counts))
    return backend.xp.reshape(counts, (*batch, *positions.shape))


def neighbors(book: BaseCodebook, z: Array, node: Name, *, threshold: float | None = None) -> Any:
    """The labels that a graph's edges lead to from a node.

    Parameters
    ----------
    book : Codebook
        With up to 2,048 items, all the edges of a full graph are solved for together.
    z : array of shape (..., d)
        Graphs as `from_graph` makes them.
    node : label
    threshold : float, optional
        As for `members`.

    Returns
    -------
    list
        The labels, as `members` gives them.

    Examples
    --------
    >>> book = vsa.Codebook(vsa.Space("hlb", 1024, seed=0), ["a", "b", "c"])
    >>> z = vsa.encoders.from_graph(book, [("a", "b"), ("c", "a")], directed=True)
    >>> vsa.encoders.neighbors(book, z, "a")
    ['b']
    """
    (z, batch), source, space = as_rows(book, z), positions_of(book, [node]), book.space
    # A permuted vector may not be of the model's own kind, and dividing by it would add noise.
    found = _similar(book, space.adjoint(z, space.permute(items_at(book, source))), threshold)
    answers = _hits(book, found)
    if threshold is None:
        for row in np.flatnonzero(~is_settled(book, pairs_in(book, z), found)).tolist():
            graph = z[row : row + 1, :]
            (pairs,) = _edges(book, graph, np.union1d(_sources(book, graph), source))
            answers[row] = labels_at(book, pairs[pairs[:, 0] == source, 1])
    return nested(answers, batch)


def edges(book: BaseCodebook, z: Array) -> Any:
    """Every edge of a graph, solved for together.

    Parameters
    ----------
    book : Codebook
        Of up to 2,048 items.
    z : array of shape (..., d)
        Graphs as `from_graph` makes them.

    Returns
    -------
    list of (source, target)
        In nested lists for a batch. An undirected edge is there in both directions.

    Examples
    --------
    >>> book = vsa.Codebook(vsa.Space("hlb", 1024, seed=0), ["a", "b", "c"])
    >>> z = vsa.encoders.from_graph(book, [("a", "b"), ("c", "a")], directed=True)
    >>> sorted(vsa.encoders.edges(book, z))
    [('a', 'b'), ('c', 'a')]
    """
    z, batch = as_rows(book, z)
    if len(book) > MOST_NODES:
        raise ValueError(
            f"edges tries every pair of up to {MOST_NODES:,} labels, but the codebook has "
            f"{len(book):,}; give it a codebook of the graph's nodes, or use neighbors"
        )
    found = _edges(book, z, np.arange(len(book)))
    return nested([list(map(tuple, labels_at(book, pairs))) for pairs in found], batch)


def _sources(book: BaseCodebook, z: Array) -> HostArray:
    """The nodes that may have edges in a graph, (1, d): all, unless a search shows which."""
    space, nodes = book.space, np.arange(len(book) if len(book) <= MOST_NODES else 0)
    if not len(nodes) or measured(book).alike or pairs_in(book, z)[0] > NORMALIZED:
        return nodes
    targets = space.adjoint(z, space.permute(items_at(book, nodes)))
    found = search(book, targets, _FIRST_TARGETS, None)
    hits, scores = to_numpy(found.indices) >= 0, to_numpy(found.scores)
    # Normalizing leaves the edges over half of the energy, so with less, some are too faint to see.
    if not np.sum(scores[hits] ** 2) > 0.5:
        return nodes
    return np.flatnonzero(scores[:, 0] > min(np.median(scores[hits]) / 2, 4 / space.dim**0.5))


def _edges(book: BaseCodebook, z: Array, sources: HostArray) -> list[HostArray]:
    sums = decompose_graphs(table_of(book), z, model=book.space.model, sources=sources)
    crowded = pairs_in(book, z) > _CROWDED * max(room(book), NORMALIZED)
    if len(book) and any(crowded & [not len(found.atoms) for found in sums]):
        raise _unreadable(book, "graph")
    return [np.stack(np.divmod(found.atoms, max(len(book), 1)), axis=1) for found in sums]


@np.errstate(all="ignore")
def _hide_members(book: BaseCodebook, z: Array) -> HostArray:
    """Whether vectors in which no label stands out may be sets with members all the same."""
    table = table_of(book).linear()
    sizes = to_numpy(energy(z)) / measured(book).energy
    # A rescaled set does not tell its size, but it still leans along the sum of all the items.
    everything = rescale(table.mix(backend_of(z).xp.ones_like(table.lengths)[None, :]), 1.0)
    leans = to_numpy(dot(rescale(z, 1.0), everything)) ** 2 * freedom(z) > _LEANING**2
    rounding = sizes < _ROUNDING
    return np.asarray((sizes > max(room(book), NORMALIZED)) | (leans & ~rounding))


def _unreadable(book: BaseCodebook, structure: str) -> ValueError:
    regular = ", or shuffle the labels" if isinstance(book, HadamardCodebook) else ""
    return ValueError(
        f"this {structure} is too full or too noisy to be read: with {len(book):,} labels at "
        f"dim={book.space.dim:,}, none stands out from chance; use a larger dim{regular}"
    )


def _solved(book: BaseCodebook, z: Array) -> list[Sum]:
    alike = measured(book).alike
    found = search(book, z, _FIRST_MEMBERS, None) if alike else _similar(book, z, None)
    indices = to_numpy(found.indices)
    indices = indices[:, : (indices >= 0).sum(axis=-1).max(initial=0)]
    sums = _counted(book, z, indices, to_numpy(found.scores)[:, : indices.shape[1]])
    if not (unsolved := [row for row, found in enumerate(sums) if found is None]):
        return sums
    step = max(1, _BLOCK_ELEMENTS // (book.space.dim * max(indices.shape[1], 1)))
    for rows in (np.array(unsolved[i : i + step]) for i in range(0, len(unsolved), step)):
        for row, fitted in zip(rows, _fitted(book, rows_of(z, rows), indices[rows]), strict=True):
            sums[row] = fitted
    if unsolved := [row for row, found in enumerate(sums) if found is None]:
        joint = decompose_sets(
            table_of(book), rows_of(z, np.array(unsolved)), model=book.space.model
        )
        for row, solved in zip(unsolved, joint, strict=True):
            sums[row] = solved
    return sums


@np.errstate(all="ignore")  # A set that is too long for its squares is left to the next method.
def _counted(book: BaseCodebook, z: Array, indices: HostArray, scores: HostArray) -> list[Any]:
    """Each set's `Sum`, if its cosines with the items found show that it is a plain sum of them."""
    if not isinstance(table := table_of(book), LinearTable):
        return [None] * len(indices)
    hits, whole = indices >= 0, to_numpy(energy(z))
    lengths = to_numpy(table.lengths)[indices]
    dots = np.where(hits, scores, 0) * lengths * np.sqrt(whole)[:, None]
    counts = np.rint(dots / nonzero_or_one(lengths) ** 2)
    # The dot products of a sum with its terms add up to its energy.
    plain = abs(np.vecdot(counts, dots) - whole) < 1e-5 * whole
    plain &= ((counts > 0) == hits).all(axis=-1) & (whole < 1000 * measured(book).energy)
    sizes = hits.sum(axis=-1).tolist()
    return [
        Sum(indices[row, :size], counts[row, :size], plain=True) if plain[row] else None
        for row, size in enumerate(sizes)
    ]


@np.errstate(invalid="ignore")
def _fitted(book: BaseCodebook, z: Array, indices: HostArray) -> list[Sum | None]:
    """The least squares of each set on the items that a search found, unless it missed some."""
    sets, vectors = to_numpy(rescale(z, 1.0)), to_numpy(items_at(book, indices))
    duals = vectors.conj() if is_complex(z) else vectors
    gram = (duals @ vectors.mT).real.astype(np.float64)
    energies = np.einsum("...ii->...i", gram)
    energies += 1e-9 * energies + (energies == 0)  # Items may repeat, and −1 stands for zeros.
    amounts = np.linalg.solve(gram, (duals @ sets[..., None]).real)[..., 0]
    rest = sets - (amounts[:, None, :].astype(sets.dtype) @ vectors)[:, 0, :]
    left, shares = energy(rest), amounts * abs(amounts) * energies
    held = abs(shares) > np.maximum(left * chance(len(book)) / book.space.dim, 1e3 * EXACT)[:, None]
    solved, lengths = left <= EXACT, to_numpy(length(z)).astype(np.float64)

    # What normalizing or rounding leaves is less than one item, and is like no item.
    slight = ~solved & (left < 0.5) & (left * lengths**2 < measured(book).energy / 2)
    slight &= (held == (indices >= 0)).all(axis=-1)
    if slight.any() and not measured(book).alike:
        missed = search(book, beside(rest[slight], z), 1, None).indices
        solved[slight] = to_numpy(missed)[:, 0] < 0
    solved &= ~(held & (shares < 0)).any(axis=-1)
    amounts *= lengths[:, None]
    return [
        Sum(*(x[row, held[row]] for x in (indices, amounts))) if solved[row] else None
        for row in range(len(sets))
    ]


def _similar(book: BaseCodebook, z: Array, threshold: float | None) -> Matches[Any]:
    """Every item whose cosine reaches the threshold."""
    k = _FIRST_MEMBERS
    while True:
        found = search(book, z, k, threshold)
        if k >= len(book) or (to_numpy(found.indices)[..., -1] < 0).all():
            return found
        k *= 8


def _hits(book: BaseCodebook, found: Matches[Any]) -> list[list[Name]]:
    return [labels_at(book, row[row >= 0]) for row in to_numpy(found.indices)]
