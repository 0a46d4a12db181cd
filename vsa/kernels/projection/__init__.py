"""Random projections made of Hadamard transforms, and the sinusoids of projections."""

from typing import NamedTuple

from vsa.arrays import padded
from vsa.backends import Array, namespace
from vsa.kernels.hadamard import fwht
from vsa.runtime.primitive import primitive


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


def project(rows: Array, diagonals: Array, finish: Finish) -> Array:
    """`finish` of H·D₃·H·D₂·H·D₁·row, for each block of `diagonals`, of shape (3, blocks, n).

    With random signs for D, that is a matrix of nearly Gaussian, orthogonal rows (Yu et al. 2016).
    `rows` has shape (m, features), and is padded with zeros to n features.
    """
    (_, blocks, n), features = diagonals.shape, rows.shape[-1]
    if features > n or not (blocks - 1) * n < finish.columns <= blocks * n:
        raise ValueError(
            f"{blocks} blocks of {n} cannot map {features} to {finish.columns} numbers"
        )
    phases = () if finish.phases is None else (finish.phases,)
    return _project(rows, diagonals, *phases, finish=finish._replace(phases=None))


@primitive("(m,f),(r,b,n),(d)*->(m,d)", cpu="project", dtypes=["float32"])
def _project(rows: Array, diagonals: Array, *phases: Array, finish: Finish) -> Array:
    (rounds, blocks, n), count = diagonals.shape, rows.shape[0]
    y = padded(rows, n)[:, None, :]
    for i in range(rounds):
        y = fwht(y * diagonals[i, ...])
    finish = finish._replace(phases=phases[0] if phases else None)
    return finish(namespace(y).reshape(y, (count, blocks * n)))
