"""`PackedCodebook`: ±1 items at one bit an element."""

from collections.abc import Callable
from functools import partial

import numpy as np

from vsa import packed, vectors
from vsa.arrays import beside, ceil_div
from vsa.backends import Array, HostArray, find_backend
from vsa.kernels.bits import unpack_signs
from vsa.memory.codebook import Codebook
from vsa.memory.index.packed import PackedTable
from vsa.memory.index.table import Table
from vsa.operands import same_library
from vsa.random.draws import Name
from vsa.runtime.rows import gathered

_BLOCK_ELEMENTS = 1 << 22


class PackedCodebook(Codebook):
    """A `Codebook` of ±1 vectors, such as MAP-B's, that is searched by Hamming distance.

    Indexing gives packed vectors. Queries and the user's own vectors are packed or ±1, and scores
    are cosines, 1 − 2·hamming/d. `encode` and `decode` work with ordinary bundles and keys.

    Parameters
    ----------
    space, labels, vectors
        As for `Codebook`.

    Examples
    --------
    >>> book = vsa.PackedCodebook(vsa.Space("map-b", 1024, seed=0), ["red", "green"])
    >>> book["green"].nbytes, book.search(book["green"]).labels
    (128, ['green'])
    """

    _shards = False

    def _new_table(self, items: Array) -> PackedTable:
        self.space.model.require("PackedCodebook", "cosine")
        return PackedTable(items, self.space.dim)

    def _named(self, names: list[Name]) -> Array:
        make = partial(vectors.named, self.space.model, "float32", self.space.seed)
        return self._packed(len(names), lambda start, stop: make(names[start:stop]))

    def _fresh(self, size: int) -> Array:
        make = partial(vectors.streamed, self.space.model, "float32", self.space.seed, "stream")
        first = self.space.stream.reserve(size)
        return self._packed(size, lambda start, stop: make(range(first + start, first + stop)))

    def _packed(self, size: int, make: Callable[[int, int], HostArray]) -> Array:
        """The vectors `make(0, size)`, of which only a block is ever held unpacked."""
        space = self.space
        if "self-inverse" not in space.model.laws:
            raise ValueError(f"{space.name} vectors are not ±1, so they cannot be packed")
        bits = np.empty((size, ceil_div(space.dim, 8)), np.uint8)
        step = max(1, _BLOCK_ELEMENTS // space.dim)
        for start in range(0, size, step):
            stop = min(start + step, size)
            bits[start:stop] = packed.pack(make(start, stop))
        return space.operands.from_host(bits, "uint8")

    def _checked(self, items: Array) -> Array:
        backend = find_backend(items)
        if backend is not None and backend.dtype_name(items) == "uint8":
            return packed.checked(items, self.space.dim)
        return packed.pack(self.space.operands.one(items)[1])

    def _queries(self, queries: Array, table: Table) -> Array:
        queries = self._checked(queries)
        same_library(queries, table.stored)
        return queries

    def _values(self, table: Table, positions: HostArray) -> Array:
        signs = unpack_signs(gathered(table.rows(positions)), self.space.dim)
        return signs * beside(positions[..., None] >= 0, signs, "int8")
