"""A space's own vectors, made on the host. These are pure, so tracers and workers can call them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from vsa.backends import HostArray, get_backend
from vsa.locks import ForkSafeLock
from vsa.model import Model
from vsa.random.draws import Name, named_sources, sample_vectors, stream_sources
from vsa.runtime.threads import with_team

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


def on_threads_of(library: str, make: Callable[..., HostArray], *args: Any) -> HostArray:
    """`make(*args)` on a library's own threads, if it lends them. Ours would compete with those."""
    vectors: HostArray = with_team(get_backend(library).team, make, args, {})
    return vectors


def identity(model: Model, dtype: str) -> HostArray:
    return np.array(model.identity())
