"""The k best of many scores, without all of them in memory."""

from collections.abc import Callable

from vsa.arrays import beside, block_elements, exact_scales, nonzero_or_one
from vsa.backends import Array, HostArray, backend_of, namespace
from vsa.runtime.primitive import primitive

Ranking = tuple[Array, Array]

_BLOCK_QUERIES = 1024
_BLOCK_ELEMENTS = 1 << 22


@primitive(
    "(m,n)->(m,k),(m,k)",
    cpu="vsa.memory.index.cpu.ranking:top_k",
    cuda="vsa.memory.index.cuda:top_k",
)
def top_k(scores: Array, *, k: int) -> Ranking:
    """The k ≤ n largest of each row, and their positions. Of equals the earlier wins.

    NaN counts as −∞.
    """
    backend = backend_of(scores)
    return backend.top_k(backend.xp.where(scores == scores, scores, -backend.xp.inf), k)


def top_k_by_blocks(
    score: Callable[[Array, int, int], Array],
    queries: Array,
    size: int,
    k: int,
    multiple: int = 1,
    copies: bool = True,
) -> Ranking:
    """The top k of `score(queries, 0, size)`, in blocks that start at multiples of `multiple`.

    If scoring `copies` its block of items, blocks stay small even for one query.
    """
    backend, (count, dim) = backend_of(queries), queries.shape
    xp, elements = backend.xp, block_elements(_BLOCK_ELEMENTS, queries)
    rows = max(1, min(count, _BLOCK_QUERIES, elements // multiple))
    if count > rows:
        batches = (queries[i : min(i + rows, count), :] for i in range(0, count, rows))
        parts = [top_k_by_blocks(score, batch, size, k, multiple, copies) for batch in batches]
        return xp.concat([part[0] for part in parts]), xp.concat([part[1] for part in parts])
    columns = max(k, elements // max(rows, dim // multiple if copies else 1))
    columns += -columns % multiple
    best, places = top_k(score(queries, 0, min(columns, size)), k=k)
    for start in range(columns, size, columns):
        stop = min(start + columns, size)
        rivals, their_places = top_k(score(queries, start, stop), k=min(k, stop - start))
        their_places = xp.astype(their_places + start, places.dtype)
        best, winners = top_k(xp.concat([best, rivals], axis=-1), k=k)
        places = xp.take_along_axis(xp.concat([places, their_places], axis=-1), winners, axis=-1)
    return best, places


@primitive("(m,n)->(m,n),(m,1)", cuda="vsa.memory.index.cuda:exactly_scaled", in_numpy=True)
def exactly_scaled(queries: Array) -> tuple[Array, Array]:
    """Queries at a safe scale, and what turns their dot products with unit vectors into cosines.

    Unlike a unit vector, a query of whole numbers keeps its ties. One that is not finite becomes
    zero, with a factor of NaN.
    """
    backend = backend_of(queries)
    xp = backend.xp
    is_finite = xp.all(xp.abs(queries) < xp.inf, axis=-1, keepdims=True)
    queries = xp.where(is_finite, queries, 0.0)
    queries = queries * exact_scales(queries)
    return queries, xp.where(
        is_finite, 1 / nonzero_or_one(backend.length(queries))[:, None], xp.nan
    )


def positions_among(among: HostArray | None, places: Array) -> Array:
    """The positions in a table of places that count only those `among`."""
    if among is None:
        return places
    xp = namespace(places)
    return xp.reshape(xp.take(beside(among, places), xp.reshape(places, (-1,))), places.shape)
