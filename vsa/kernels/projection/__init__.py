"""Random projections made of Hadamard transforms, and the sinusoids of projections."""

from typing import NamedTuple

from vsa.arrays import padded
from vsa.backends import Array, backend_of, namespace
from vsa.kernels.hadamard import fwht
from vsa.runtime.dispatch import cpu_kernels


class Finish(NamedTuple):
    """What makes vectors of `dim` elements from the first columns y of a projection.

    With `phases`, an element is `size` times the cosine or the phasor of y + phase. Without, it is
    y itself, or two adjacent columns as one complex number.
    """

    dim: int
    is_complex: bool
    phases: Array | None = None
    size: float = 1.0

    @property
    def columns(self) -> int:
        return 2 * self.dim if self.is_complex and self.phases is None else self.dim

    def __call__(self, y: Array) -> Array:
        xp, y = namespace(y), y[:, : self.columns]
        if self.phases is None:
            return y[:, 0::2] + 1j * y[:, 1::2] if self.is_complex else y
        y = y + self.phases
        return self.size * (xp.cos(y) + 1j * xp.sin(y) if self.is_complex else xp.cos(y))


def spin(rows: Array, diagonals: Array, finish: Finish) -> Array:
    """`finish` of H·D₃·H·D₂·H·D₁·row, for each block of `diagonals`, of shape (3, blocks, n).

    With random signs for D, that is a matrix of nearly Gaussian, orthogonal rows (Yu et al. 2016).
    `rows` has shape (m, features), and is padded with zeros to n features.
    """
    backend = backend_of(rows)
    phases = () if finish.phases is None else (finish.phases,)
    views = backend.host_views(rows, diagonals, *phases)
    if views and views[0].dtype.char == "f" and (cpu := cpu_kernels("kernels.projection.cpu")):
        vectors = cpu.spin(*views, dim=finish.dim, is_complex=finish.is_complex, size=finish.size)
        return backend.from_host(vectors, rows)
    xp, count, (rounds, blocks, n) = backend.xp, rows.shape[0], diagonals.shape
    y = padded(rows, n)[:, None, :]
    for i in range(rounds):
        y = fwht(y * diagonals[i, ...])
    return finish(xp.reshape(y, (count, blocks * n)))
