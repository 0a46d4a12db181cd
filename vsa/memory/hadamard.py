"""`HadamardCodebook`: search in N log d, at two bytes an item."""

from math import sqrt
from typing import Any, Self

import numpy as np

from vsa.arrays import ceil_div
from vsa.backends import HostArray, to_numpy
from vsa.kernels.hadamard import fwht, nearest_powers_of_two
from vsa.memory.base import BaseCodebook
from vsa.memory.index.hadamard import HadamardTable
from vsa.memory.labels import Labels
from vsa.operands import vector_count
from vsa.random.draws import Draws, sample_vectors, stream_sources
from vsa.space import Space

# Up to here, int16 holds 16 standard deviations of a pattern's spectrum.
MAX_DIM = 1 << 22


class HadamardCodebook(BaseCodebook):
    """`size` fresh items, labelled 0 to size − 1, of which one Hadamard transform scores d.

    It is indexed, searched and decoded like `Codebook`, and stores no matrix. Whatever the
    model, an item's elements are ± one value, which gives it the length of the model's vectors.

    Parameters
    ----------
    space : Space
    size : int

    Examples
    --------
    >>> million = vsa.HadamardCodebook(vsa.Space("hlb", 1024, seed=0), 1_000_000)
    >>> million.search(million[123_456]).labels
    [123456]
    """

    def __init__(self, space: Space, size: int) -> None:
        super().__init__(space)
        space.model.require("HadamardCodebook", "linear", "zero-mean", "lossless", "cosine")
        size = vector_count(size, "the size")
        if space.dim > MAX_DIM:
            raise ValueError(
                f"a HadamardCodebook's d can be at most {MAX_DIM:,}, not {space.dim:,}"
            )
        blocks, n = _layout(size, space.dim)
        first = space.stream.reserve(blocks + 1)

        def sources(start: int, stop: int) -> HostArray:
            return stream_sources(space.seed, "shifts", first + 1 + np.arange(start, stop))

        spectra = sample_vectors(lambda draws: fwht(draws.signs(n)), sources, blocks, n, "int16")
        mask = Draws(sources(-1, 0)).signs(space.dim)[0].astype(np.int8)
        self.__setstate__({"space": space, "size": size, "spectra": spectra, "mask": mask})

    def __len__(self) -> int:
        return self._table.size

    def _contents(self) -> tuple[Labels, HadamardTable]:
        return self._labels, self._table

    def __getstate__(self) -> dict[str, Any]:
        spectra, mask = to_numpy(self._table.stored), to_numpy(self._table.mask)
        return {"space": self.space, "size": len(self), "spectra": spectra, "mask": mask}

    def __setstate__(self, state: dict[str, Any]) -> None:
        space, size = state["space"], state["size"]
        spectra = space.operands.from_host(state["spectra"], "int16")
        mask = space.operands.from_host(state["mask"], "int8")
        if (spectra.shape, mask.shape) != (_layout(size, space.dim), (space.dim,)):
            raise ValueError(f"these patterns are not those of {size} items")
        scale = sqrt(space.model.energy / space.dim)
        self.space, self._labels = space, Labels(range(size))
        self._table: HadamardTable = HadamardTable(spectra, mask, size, scale, space.operands.dtype)

    def __vsa_save__(self) -> dict[str, Any]:
        return self.__getstate__()

    @classmethod
    def __vsa_load__(cls, state: dict[str, Any]) -> Self:
        book = cls.__new__(cls)
        book.__setstate__(state)
        return book


def _layout(size: int, dim: int) -> tuple[int, int]:
    """The number of blocks, and of items in each."""
    n = nearest_powers_of_two(dim)[1]
    return ceil_div(size, n), n
