"""A table of which one Hadamard transform scores a whole block.

Item i of block b is `scale * mask[j] * pattern[b, j ^ i]`, for a ±1 mask and ±1 patterns. Its
transform, once unmasked, is row i of H weighted by the pattern's spectrum. Rows of H themselves
would not do: they are closed under multiplication, so bound pairs of them would collide.
"""

from math import sqrt

import numpy as np

from vsa.arrays import beside, padded, real_part, rescale
from vsa.backends import Array, HostArray, backend_of, to_numpy
from vsa.backends.base import precision_of
from vsa.kernels.hadamard import fwht, ifwht
from vsa.memory.index.ranking import MAX_TUNED_K, Ranking, top_k_by_blocks
from vsa.memory.index.table import LinearTable, scoring_dtype
from vsa.runtime.dispatch import cpu_kernels
from vsa.runtime.rows import Rows, gathered

_BLOCK_ELEMENTS = 1 << 18


class ShiftTable(LinearTable):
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

    def rows(self, positions: HostArray) -> Array:
        if twin := self.for_host():
            return beside(gathered(twin.rows(positions)), self.stored, self._dtype)
        xp, flat = self._backend.xp, positions.ravel()
        step = max(1, _BLOCK_ELEMENTS // self._n)
        parts = [self._rows(flat[i : i + step]) for i in range(0, max(flat.size, 1), step)]
        return xp.reshape(xp.concat(parts), (*positions.shape, self._dim))

    def _rows(self, positions: HostArray) -> Array:
        backend, like = self._backend, self.stored
        blocks, shifts = (beside(x, like) for x in np.divmod(positions, self._n))
        patterns = ifwht(gathered(Rows(like, blocks)))
        columns = backend.xp.arange(self._dim, device=backend.device_of(like)) ^ shifts[:, None]
        shifted = backend.astype(backend.xp.take_along_axis(patterns, columns, axis=-1), self._real)
        factors = backend.astype(self.mask, self._real) * self._scale
        return backend.astype(shifted * factors, self._dtype)

    def best(self, queries: Array, k: int) -> Ranking:
        spectra = self._spectra_of(rescale(queries, self._dim**-0.5))
        if (
            self._backend.name == "numpy"
            and k <= MAX_TUNED_K
            and (cpu := cpu_kernels("memory.index.cpu.hadamard"))
        ):
            ranking: Ranking = cpu.search(spectra, self.stored, self.size, k)
            return ranking
        return top_k_by_blocks(self._correlate, spectra, self.size, k, multiple=self._n)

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

    def to_numpy(self) -> LinearTable:
        spectra, mask = to_numpy(self.stored), to_numpy(self.mask)
        return ShiftTable(spectra, mask, self.size, self._scale, self.working)

    def _spectra_of(self, queries: Array) -> Array:
        unmasked = real_part(queries) * self._backend.astype(self.mask, self._real)
        return ifwht(padded(unmasked, self._n))

    def _correlate(self, spectra: Array, start: int, stop: int) -> Array:
        backend, n = self._backend, self._n
        weights = backend.astype(self.stored[start // n : -(-stop // n), :], self._real)
        scores = fwht(spectra[:, None, :] * weights)
        flat = backend.xp.reshape(scores, (spectra.shape[0], weights.shape[0] * n))
        return flat[:, : stop - start]
