"""A space's own vectors, made on the host. These are pure, so tracers and workers can call them."""

from collections.abc import Sequence

import numpy as np

from vsa.backends import HostArray
from vsa.locks import ForkSafeLock
from vsa.model import Model
from vsa.random.draws import Name, named_sources, sample_vectors, stream_sources

_lock = ForkSafeLock()


class Stream:
    """How far a space has come through its sequence of random vectors."""

    position = 0

    def reserve(self, count: int) -> int:
        """Take the next `count` positions, and return the first."""
        with _lock:
            self.position += count
            return self.position - count

    def skip_to(self, position: int) -> None:
        """Make sure that nothing before `position` is drawn again."""
        with _lock:
            self.position = max(self.position, position)


def streamed(
    model: Model, dtype: str, seed: int, stream: str, positions: HostArray | range
) -> HostArray:
    def sources(start: int, stop: int) -> HostArray:
        part = positions[start:stop]
        return stream_sources(
            seed, stream, np.arange(part.start, part.stop) if isinstance(part, range) else part
        )

    return sample_vectors(model.sample, sources, len(positions), model.dim, dtype)


def named(model: Model, dtype: str, seed: int, names: Sequence[Name]) -> HostArray:
    def sources(start: int, stop: int) -> HostArray:
        return named_sources(seed, names[start:stop])

    return sample_vectors(model.sample, sources, len(names), model.dim, dtype)


def identity(model: Model, dtype: str) -> HostArray:
    return np.array(model.identity())
