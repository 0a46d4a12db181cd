"""Dask. Nothing is computed here: functions of NumPy arrays are mapped over the chunks."""

import operator
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any

import array_api_compat.dask.array
import dask
import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks

from vsa.backends import HOST
from vsa.backends.base import Array, Backend, Composite, Device, DType, HostArray

if TYPE_CHECKING:
    from vsa.runtime.primitive import Primitive


class DaskBackend(Backend):
    xp = array_api_compat.dask.array
    array_types = (da.Array,)
    general = False
    mutable = False
    lazy = True

    def __init__(self, name: str) -> None:
        super().__init__(name, dtypes_of=np)

    def device(self, name: Device | None) -> Device:
        return super().device(name) or "cpu"

    def native(self, x: Array) -> Array:
        return HOST.native(x)

    def device_of(self, x: Array) -> Device:
        return "cpu"

    def move(self, x: Array, device: Device) -> Array:
        return x

    def from_numpy(self, array: HostArray, device: Device = None, dtype: DType = None) -> Array:
        array = np.asarray(array, dtype)
        return da.from_array(array, chunks=-1 if array.dtype.hasobject else "auto", name=False)

    def to_numpy(self, x: Array) -> HostArray:
        return np.asarray(x)

    def is_plain(self, x: Array) -> bool:
        return False

    def snapshot(self, x: Array) -> Array:
        return x.copy()

    def run(self, function: Callable[..., Array], *arrays: Array, **static: Hashable) -> Array:
        return self.map_batches(partial(function, **static), *arrays)

    def generate(
        self,
        make: Callable[..., HostArray],
        args: tuple[Any, ...],
        items: Sequence[Any],
        device: Device,
        dtype: DType,
    ) -> Array:
        if isinstance(items, range):
            chunked = da.arange(items.start, items.stop, dtype=np.int64)
        else:
            chunked = self.from_numpy(np.array(items, object))
        return self.map_batches(partial(make, *args), chunked, whole=0)

    def apply(
        self, primitive: "Primitive", operands: Sequence[Any], options: dict[str, Any]
    ) -> Any:
        """Leading composite operands, such as a table, go whole to every chunk of the others."""
        held = [x for x in operands if isinstance(x, Composite)]
        if any(isinstance(array, da.Array) for x in held for array in x.arrays):
            return primitive.definition(*operands, **options)
        whole = [len(primitive.shapes.axes(i)) for i in range(len(held), len(operands))]
        each = partial(primitive.call, *held, **options)
        return self.map_batches(each, *operands[len(held) :], whole=whole)

    def map_batches(
        self,
        function: Callable[..., Any],
        *arrays: Array,
        whole: int | Sequence[int] = 1,
        sums: bool = False,
    ) -> Any:
        arrays = tuple(x if isinstance(x, da.Array) else self.from_numpy(x) for x in arrays)
        wholes = [whole] * len(arrays) if isinstance(whole, int) else whole
        ranks = [x.ndim - own for x, own in zip(arrays, wholes, strict=True)]
        rank = max(ranks)
        # An empty batch gives the result's dtype and last axes, and any error, at no cost.
        batch = (0,) * max(rank, 1)
        empties = [
            np.empty(batch + x.shape[own:], x.dtype) for x, own in zip(arrays, ranks, strict=True)
        ]
        if sums:
            function = partial(_keeping_axis, function)
        probe, fields = function(*empties), None
        if isinstance(probe, tuple):  # A task gives one array, so the results become its fields.
            fields = np.dtype([("", x.dtype, x.shape[len(batch) :]) for x in probe])
            function, probe = partial(_as_record, function, fields), np.empty(batch, fields)
        new_axes = {f"new {i}": size for i, size in enumerate(probe.shape[len(batch) :])}
        item_bytes = prod(new_axes.values()) * probe.itemsize

        axes, operands = [f"batch {i}" for i in range(rank)], []
        for number, (x, own) in enumerate(zip(arrays, ranks, strict=True)):
            indices = [*axes[rank - own :], *(f"{number} {i}" for i in range(x.ndim - own))]
            operands += [_in_batches(x, own, item_bytes), indices]
        result = da.blockwise(
            *(operator.call, [*axes, *new_axes], _sent_once(function), None, *operands),
            new_axes=new_axes,
            adjust_chunks={axes[-1]: 1} if sums else None,
            concatenate=True,
            meta=np.empty((0,) * (rank + len(new_axes)), probe.dtype),
            token="vsa",
        )
        if fields is not None:
            return tuple(result[name] for name in fields.names or ())
        return result.sum(axis=rank - 1, dtype=result.dtype) if sums else result

    def best_of_shards(
        self, rank: Callable[..., Any], queries: Array, items: Array, k: int, dtype: DType
    ) -> tuple[Array, Array]:
        """Dask queries give lazy results. NumPy queries are answered at once, in NumPy."""
        is_lazy = isinstance(queries, da.Array)
        queries = _in_batches(queries if is_lazy else self.from_numpy(queries), 1, 0)
        items = _in_batches(items, 1, 0)
        starts = da.from_array(np.cumsum((0, *items.chunks[0][:-1])), chunks=1)
        meta = np.empty((0, 0), [("score", dtype), ("place", np.int64)])
        candidates = da.blockwise(
            *(partial(_rank_shard, rank, k, meta.dtype), "qs"),
            *(queries, "qd", items, "sd", starts, "s"),
            adjust_chunks={"s": k},
            align_arrays=False,
            concatenate=True,
            meta=meta,
        )
        merge = partial(_merge, k)
        options = {"axis": 1, "keepdims": True, "output_size": k, "meta": meta}
        pairs = da.reduction(candidates, merge, merge, dtype=meta.dtype, **options)
        pairs = pairs if is_lazy else pairs.compute()
        return pairs["score"], pairs["place"]


def _rank_shard(
    rank: Callable[..., Any],
    k: int,
    dtype: DType,
    queries: HostArray,
    shard: HostArray,
    start: HostArray,
) -> HostArray:
    """The shard's k best, padded with no matches if it has fewer items."""
    pairs: HostArray = np.full((len(queries), k), np.array((-np.inf, -1), dtype))
    if len(queries) and (found := min(k, len(shard))):
        scores, places = rank(queries, shard, found)
        pairs["score"][:, :found], pairs["place"][:, :found] = scores, places + start
    return pairs


def _merge(k: int, pairs: HostArray, **_: Any) -> HostArray:
    order = np.argsort(-pairs["score"], axis=-1, stable=True)
    return np.take_along_axis(pairs, order[:, :k], axis=-1)


def _in_batches(x: Array, rank: int, item_bytes: int) -> Array:
    """`x` chunked on its first `rank` axes alone, finely enough for results of the given size."""
    item_bytes = max(item_bytes, prod(x.shape[rank:]) * x.itemsize, 1)
    limit = dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
    chunks = x.chunks[:rank]
    if prod(x.chunksize[:rank]) * item_bytes > max(limit, prod(x.chunksize) * x.itemsize):
        sized = np.dtype((np.void, item_bytes))
        chunks = normalize_chunks("auto", x.shape[:rank], dtype=sized, previous_chunks=chunks)
    return x.rechunk((*chunks, *[-1] * (x.ndim - rank)))


def _sent_once(function: Callable[..., Array]) -> Any:
    """A function as a task of its own. It may hold a codebook, which every task would copy."""
    return dask.delayed(function, traverse=False)


def _keeping_axis(function: Callable[..., HostArray], *blocks: HostArray) -> HostArray:
    return function(*blocks)[..., None, :]


def _as_record(function: Callable[..., Any], fields: DType, *blocks: HostArray) -> HostArray:
    results = function(*blocks)
    record: HostArray = np.empty(results[0].shape[: results[0].ndim - fields[0].ndim], fields)
    for name, result in zip(fields.names, results, strict=True):
        record[name] = result
    return record
