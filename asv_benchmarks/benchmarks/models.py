"""Block codes and modular integers, soft cleanup and the sparse memory, each beside torchhd."""

from functools import partial
from typing import Any

import vsa

from .common import Prepared, Work, count, finished, only_in_full, peer, space_on

LIBRARIES = ["numpy", "torch", "torchhd"]


def _integers(space: vsa.Space, x: vsa.Array) -> Any:
    """The same vectors as torchhd holds them, in the narrowest dtype that it takes."""
    torchhd, model = peer("torchhd"), space.model
    kind = torchhd.BSBCTensor if space.name == "bsbc" else torchhd.MCRTensor
    integers = model.to_integers(x).short().as_subclass(kind)  # type: ignore[attr-defined]
    (integers.block_size,) = space.options.values()
    return integers


class IntegerBindBundle(Prepared):
    """(64, 64, 4096) with (64, 4096), where torchhd has one integer for each block or phasor.

    Its bundle is normalized, and so ours is normalized too.
    """

    params = (["bsbc", "mcr"], LIBRARIES)
    param_names = ("model", "library")

    def prepare(self, model: str, library: str) -> Work:
        space, n = space_on(library, model, 4096), count(64)
        values, keys = space.random(n * n).reshape(n, n, space.dim), space.random(n)
        if library == "torchhd":
            return partial(
                peer("torchhd").hash_table, *(_integers(space, x) for x in (values, keys))
            )
        return finished(lambda: space.normalize(space.bind_bundle(values, keys)))

    def time_bind_bundle(self, *params: object) -> None:
        self.work()


class IntegerSearch(Prepared):
    """The 5 best of 10,000 items of 1,024 dimensions."""

    params = (["bsbc", "mcr"], [1, 16], LIBRARIES)
    param_names = ("model", "queries", "library")

    def prepare(self, model: str, n: int, library: str) -> Work:
        only_in_full(library == "torch")
        space = space_on(library, model, 1024)
        book, queries = vsa.Codebook(space, count(10_000)), space.random(n)
        if library == "torchhd":
            queries, items = _integers(space, queries), _integers(space, book.vectors)
            return lambda: queries.cosine_similarity(items).topk(5)
        return finished(lambda: book.search(queries, 5).indices)

    def time_search(self, *params: object) -> None:
        self.work()


class SoftCleanup(Prepared):
    """256 queries and 10,000 items of 1,024 dimensions, beside torchhd's `memory.attention`."""

    params = (LIBRARIES,)
    param_names = ("library",)

    def prepare(self, library: str) -> Work:
        space = space_on(library, "map-b", 1024)
        book, queries = vsa.Codebook(space, count(10_000)), space.random(count(256))
        if library == "torchhd":
            return partial(peer("torchhd").memory.attention, queries, book.vectors, book.vectors)
        return finished(book.cleanup, queries)

    def time_cleanup(self, *params: object) -> None:
        self.work()


class SparseMemory(Prepared):
    """256 keys, and 50,000 locations of 1,024 dimensions, of which about 32 are active."""

    params = (["read", "write"], ["numpy", "torchhd"])
    param_names = ("operation", "library")

    def prepare(self, operation: str, library: str) -> Work:
        space, size = space_on(library, "map-b", 1024), count(50_000)
        keys = space.random(count(256))
        if library == "torchhd":
            memory = peer("torchhd").memory.SparseDistributed(size, 1024, 1024, p=32 / 50_000)
        else:
            memory = vsa.SparseMemory(space, size)
        memory.write(keys, keys)
        return (
            partial(memory.read, keys) if operation == "read" else partial(memory.write, keys, keys)
        )

    def time_access(self, *params: object) -> None:
        self.work()
