"""A table of which one Hadamard transform scores a whole block.

Item i of block b is `scale * mask[j] * pattern[b, j ^ i]`, for a ±1 mask and ±1 patterns. Its
transform, once unmasked, is row i of H weighted by the pattern's spectrum. Rows of H themselves
would not do: they are closed under multiplication, so bound pairs of them would collide.
"""

from math import sqrt

import numpy as np

from vsa.arrays import beside, block_elements, ceil_div, padded, real_part
from vsa.backends import Array, HostArray, backend_of
from vsa.backends.base import precision_of
from vsa.kernels.hadamard import fwht, ifwht
from vsa.memory.index.ranking import Ranking, exactly_scaled, positions_among, top_k_by_blocks
from vsa.memory.index.table import LinearTable, scoring_dtype
from vsa.runtime.primitive import primitive
from vsa.runtime.rows import Rows, gathered

_BLOCK_ELEMENTS = 1 << 18


class HadamardTable(LinearTable):
    """`spectra` is `fwht(patterns)` as int16, of shape (blocks, n); `mask` has length d ≤ n."""

    def __init__(self, spectra: Array, mask: Array, size: int, scale: float, dtype: str) -> None:
        self.stored, self.mask = spectra, mask
        self.size, self._scale, self._dtype = size, scale, dtype
        self._backend = backend_of(spectra)
        self._n, self._dim = spectra.shape[1], mask.shape[0]
        self.working = scoring_dtype(dtype)
        self._real = precision_of(dtype)
        length = beside(np.array(scale * sqrt(self._dim)), spectra, self._real)
        self.lengths = self._backend.xp.broadcast_to(length, (size,))

    @property
    def shape(self) -> tuple[int, int]:
        return self.size, self._dim

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.stored, self.mask

    def rows(self, positions: HostArray) -> Array:
        return self._backend.astype(_items(self, positions=positions), self._dtype)

    def _signs(self, positions: HostArray) -> Array:
        backend, like = self._backend, self.stored
        blocks, shifts = (beside(x, like) for x in np.divmod(positions, self._n))
        patterns = ifwht(gathered(Rows(like, blocks)))
        columns = backend.xp.arange(self._dim, device=backend.device_of(like)) ^ shifts[:, None]
        shifted = backend.astype(backend.xp.take_along_axis(patterns, columns, axis=-1), self._real)
        return shifted * backend.astype(self.mask, self._real)

    def best(self, queries: Array, k: int, among: HostArray | None = None) -> Ranking:
        return _nearest(self, queries, k=k, among=among)

    def dots(self, queries: Array) -> Array:
        return self._correlate(self.query_spectra(queries), 0, self.size)

    def query_spectra(self, queries: Array) -> Array:
        """The s for which the dot products with block b are `fwht(s * stored[b])`."""
        return self._spectra_of(queries) * self._scale

    def mix(self, weights: Array) -> Array:
        backend, (blocks, n) = self._backend, self.stored.shape
        by_block = backend.xp.reshape(padded(weights, blocks * n), (weights.shape[0], blocks, n))
        spectrum = backend.xp.sum(fwht(by_block) * backend.astype(self.stored, self._real), axis=1)
        masked = ifwht(spectrum)[:, : self._dim] * backend.astype(self.mask, self._real)
        return backend.astype(masked * self._scale, self.working)

    def _made_of(self, *arrays: Array) -> LinearTable:
        return HadamardTable(arrays[0], arrays[1], self.size, self._scale, self.working)

    def _spectra_of(self, queries: Array) -> Array:
        unmasked = real_part(queries) * self._backend.astype(self.mask, self._real)
        return ifwht(padded(unmasked, self._n))

    def _correlate(self, spectra: Array, start: int, stop: int) -> Array:
        backend, n = self._backend, self._n
        weights = backend.astype(self.stored[start // n : ceil_div(stop, n), :], self._real)
        scores = fwht(spectra[:, None, :] * weights)
        flat = backend.xp.reshape(scores, (spectra.shape[0], weights.shape[0] * n))
        return flat[:, : stop - start]


@primitive("(s,n)->(n)", in_numpy=True)
def _items(table: HadamardTable, *, positions: HostArray) -> Array:
    xp, flat = table._backend.xp, positions.ravel()
    step = max(1, block_elements(_BLOCK_ELEMENTS, table.stored) // table._n)
    parts = [table._signs(flat[i : i + step]) for i in range(0, max(flat.size, 1), step)]
    return xp.reshape(xp.concat(parts) * table._scale, (*positions.shape, table._dim))


@primitive(
    "(s,n),(m,n)->(m,k),(m,k)",
    cpu="vsa.memory.index.cpu.hadamard:nearest",
    dtypes=None,
    in_numpy=True,
)
def _nearest(table: HadamardTable, queries: Array, *, k: int, among: HostArray | None) -> Ranking:
    queries, to_cosines = exactly_scaled(queries)
    if among is None:
        spectra = table._spectra_of(queries)
        dots, places = top_k_by_blocks(table._correlate, spectra, table.size, k, table._n)
    else:

        def score(queries: Array, start: int, stop: int) -> Array:
            return table._backend.matmul(queries, table._signs(among[start:stop]).mT)

        dots, places = top_k_by_blocks(score, real_part(queries), len(among), k)
    return dots * (to_cosines / sqrt(table._dim)), positions_among(among, places)
