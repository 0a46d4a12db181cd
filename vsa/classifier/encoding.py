"""The way from a classifier's input to real vectors, a block at a time."""

from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from vsa.arrays import nonzero_or_one
from vsa.backends import HostArray, backend_of, to_numpy
from vsa.classifier.scaling import Ranges, dense
from vsa.encoders import Encoder
from vsa.kernels.similarity import rescale

# A block and its copy stay in L3.
_BLOCK_ELEMENTS = 1 << 21


class Encoding(NamedTuple):
    """Scaling if there are `ranges`, then the encoder if there is one."""

    ranges: Ranges | None
    encoder: Encoder | None

    def __call__(self, data: Any) -> HostArray:
        """Real rows of unit length, in float32."""
        return np.asarray(rescale(self._vectors(data), 1.0), np.float32, order="C")

    def scores(self, data: Any, weights: HostArray) -> Iterator[HostArray]:
        """Blocks of `self(data) @ weights.T`, in float64 so that neighbours do not affect a row."""
        for _, part in self.blocks(data, outputs=len(weights)):
            rows = self._vectors(part).astype(np.float64)
            scores = rows @ weights.T
            scores /= nonzero_or_one(np.sqrt(np.vecdot(rows, rows)))[:, None]
            yield scores

    def blocks(
        self, data: Any, order: HostArray | None = None, outputs: int = 1
    ) -> Iterator[tuple[Any, Any]]:
        """Blocks of the data whose vectors fit in cache, each after its place in the data."""
        count, *shape = (len(data),) if isinstance(data, list) else data.shape
        width = max(prod(shape), outputs, self.encoder.space.dim if self.encoder else 1)
        step = max(1, _BLOCK_ELEMENTS // width)
        for start in range(0, count, step):
            if order is None:
                yield slice(start, start + step), data[start : start + step]
            else:
                yield order[start : start + step], picked(data, order[start : start + step])

    def _vectors(self, data: Any) -> HostArray:
        if not isinstance(data, list):
            data = dense(data) if self.ranges is None else self.ranges.scaled(data)
        vectors = data if self.encoder is None else to_numpy(self.encoder(data))
        if vectors.ndim != 2 or len(vectors) != len(data):
            raise ValueError(
                f"the encoder must give one vector a row, but gave shape {vectors.shape} "
                f"for {len(data)} rows"
            )
        rows = as_real(vectors)
        # The user's own rows may be too large for float32.
        is_narrow = self.encoder or rows.dtype == np.float32
        return rows.astype(np.float32 if is_narrow else np.float64, copy=False)


def picked(data: Any, places: HostArray) -> Any:
    return [data[i] for i in places] if isinstance(data, list) else data[places]


def as_real(vectors: HostArray) -> HostArray:
    """Each complex element as two real ones."""
    return backend_of(vectors).real_parts(vectors) if vectors.dtype.kind == "c" else vectors
