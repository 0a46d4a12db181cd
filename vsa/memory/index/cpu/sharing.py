"""Searching a table in tiles of queries × items, on several threads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vsa.arrays import ceil_div
from vsa.backends import HostArray
from vsa.memory.index.cpu.ranking import empty_ranking
from vsa.runtime.threads import get_num_threads, run_tasks

# A tile's queries stay in L2 while its items stream past.
_QUERY_BYTES = 256 << 10
# Less work than this, in bytes of table × queries, is not worth waking a thread for.
_MIN_SHARED_WORK = 4 << 20
# From this many queries on, a thread is busy enough to read the whole table by itself.
_MIN_QUERIES = 24


def search_tiles(
    search: Callable[..., object],
    queries: HostArray,
    groups: int,
    table_bytes: int,
    k: int,
    dtype: Any,
    *arguments: object,
) -> tuple[HostArray, HostArray]:
    """Rank `groups` groups of items for each query, and merge the tiles' rankings.

    Calls `search(first query, last query, first group, last group, best, places, k, *arguments)`.
    """
    count = len(queries)
    threads = get_num_threads() if count * table_bytes >= _MIN_SHARED_WORK else 1
    if threads == 1 and queries.nbytes <= _QUERY_BYTES:
        best, places = empty_ranking((count, k), dtype)
        search(0, count, 0, groups, best.ravel(), places.ravel(), k, *arguments)
        return best, places
    if count >= _MIN_QUERIES * threads:
        shards, parts = 1, threads * ceil_div(queries.nbytes, _QUERY_BYTES * threads)
    else:
        shards, parts = min(threads, groups), 1
    best, places = empty_ranking((shards, count, k), dtype)

    def tile(task: int) -> None:
        part, shard = divmod(task, shards)
        rows = count * part // parts, count * (part + 1) // parts
        columns = groups * shard // shards, groups * (shard + 1) // shards
        search(*rows, *columns, best[shard].ravel(), places[shard].ravel(), k, *arguments)

    run_tasks(tile, parts * shards)
    if shards == 1:
        return best[0], places[0]
    best, places = np.concatenate(best, axis=-1), np.concatenate(places, axis=-1)
    winners = np.arange(count)[:, None], np.argsort(-best, kind="stable")[:, :k]
    return best[winners], places[winners]
