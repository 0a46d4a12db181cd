"""Random numbers that depend only on a seed and a name, whatever the backend or release.

Users' stored vectors rest on every bit of this; docs/formats.md specifies it.
"""

from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np

from vsa.arrays import ceil_div
from vsa.backends import DType, HostArray
from vsa.backends.base import precision_of
from vsa.random.philox import philox
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.primitive import primitive
from vsa.runtime.threads import run_tasks

Name = str | int

_BLOCK_ELEMENTS = 1 << 16


def _digest(seed: int, kind: str, text: str = "") -> bytes:
    message = f"{seed}:{kind}:{text}".encode("utf-8", "surrogatepass")
    return blake2b(message, digest_size=16).digest()


def named_sources(seed: int, names: Sequence[Name]) -> HostArray:
    """A Philox (key, item) for each name: shape (len(names), 2)."""
    digests = (_digest(seed, "str" if isinstance(n, str) else "int", str(n)) for n in names)
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64).reshape(-1, 2)


def stream_sources(seed: int, stream: str, items: HostArray) -> HostArray:
    """A Philox (key, item) for each of the given positions in a stream: shape (len(items), 2)."""
    sources = np.empty((len(items), 2), np.uint64)
    sources[:, 0] = int.from_bytes(_digest(seed, stream)[:8], "little")
    sources[:, 1] = items
    return sources


class Draws:
    """The random numbers from which a model makes a batch of vectors.

    Each call gives a fresh NumPy array of shape (batch, size), in float32 or float64. A row
    depends only on its own vector's seed and name, and on how many calls came before.

    Parameters
    ----------
    sources : uint64 array of shape (batch, 2)
        Each row's key and number, which a `Space` derives from its seed.
    dtype : str

    Examples
    --------
    >>> class Bipolar(vsa.ElementwiseModel):
    ...     def sample(self, draws: vsa.Draws):
    ...         return draws.signs(self.dim)
    >>> abs(vsa.Space(Bipolar, 3)["cat"]).tolist()
    [1.0, 1.0, 1.0]
    """

    def __init__(self, sources: HostArray, dtype: str = "float32") -> None:
        self._sources = sources
        self._dtype = np.dtype(dtype)
        self._calls = 0

    def words(self, size: int) -> HostArray:
        """Uniform 32-bit words, as uint32: shape (batch, size)."""
        self._calls += 1
        return _words(self._sources, draw=self._calls - 1, blocks=ceil_div(size, 4))[:, :size]

    def signs(self, size: int) -> HostArray:
        """+1 or −1, equally likely: shape (batch, size)."""
        return _signs(self.words(ceil_div(size, 32)), dtype=self._dtype)[:, :size]

    def uniform(self, size: int) -> HostArray:
        """Uniform on (−1, 1): shape (batch, size)."""
        return _uniform(self.words(size), dtype=self._dtype)

    def normal(self, size: int) -> HostArray:
        """Standard normal: shape (batch, size)."""
        return _normal(self.words(size + size % 2), dtype=self._dtype)[:, :size]


@primitive("(m,_)->(m,_)", cpu="vsa.random.cpu:words", dtypes=["uint64"])
def _words(sources: HostArray, *, draw: int, blocks: int) -> HostArray:
    keys, items = sources[:, :1], sources[:, 1:]
    quads = philox(np.arange(blocks, dtype=np.uint64), np.uint64(draw), items, keys)
    return np.stack(quads, axis=-1).astype(np.uint32).reshape(len(keys), 4 * blocks)


@primitive("(m,_)->(m,_)", cpu="vsa.random.cpu:signs", dtypes=["uint32"])
def _signs(words: HostArray, *, dtype: DType) -> HostArray:
    octets = np.ascontiguousarray(words, "<u4").view(np.uint8)
    return np.asarray(1.0 - 2.0 * np.unpackbits(octets, axis=-1, bitorder="little"), dtype)


@primitive("(m,n)->(m,n)", cpu="vsa.random.cpu:uniform", dtypes=["uint32"])
def _uniform(words: HostArray, *, dtype: DType) -> HostArray:
    # 23 bits, so that float32 holds the value exactly.
    return np.asarray(((words >> 9) + 0.5) * 2.0**-22 - 1.0, dtype)


@primitive("(m,n)->(m,n)", cpu="vsa.random.cpu:normal", dtypes=["uint32"])
def _normal(words: HostArray, *, dtype: DType) -> HostArray:
    """The Box-Muller transform of each pair of words."""
    radius = np.sqrt(-2.0 * np.log((words[:, 0::2] + 0.5) * 2.0**-32))
    angle = (words[:, 1::2] + 0.5) * (2.0**-31 * np.pi)
    pairs = np.stack([radius * np.cos(angle), radius * np.sin(angle)], -1)
    return pairs.reshape(words.shape).astype(dtype)


def sample_vectors(
    sample: Callable[[Draws], Any],
    sources: Callable[[int, int], HostArray],
    count: int,
    dim: int,
    dtype: str,
) -> HostArray:
    """Run a model's sampler on cache-sized blocks of `sources(start, stop)`: (count, dim)."""
    # NumPy has no bfloat16; the backend rounds.
    out = aligned_empty((count, dim), np.dtype("float32" if dtype == "bfloat16" else dtype))
    step = max(1, _BLOCK_ELEMENTS // dim)

    def fill(block: int) -> None:
        start, stop = block * step, min((block + 1) * step, count)
        vectors = sample(Draws(sources(start, stop), precision_of(dtype)))
        if vectors.shape != (stop - start, dim):
            raise ValueError(f"the model sampled shape {vectors.shape}, not {(stop - start, dim)}")
        out[start:stop] = vectors

    run_tasks(fill, ceil_div(count, step))
    return out


def fixed_words(purpose: str, rows: int, size: int) -> HostArray:
    """Pseudo-random int32 constants that are the same in every space: shape (rows, size)."""
    sources = stream_sources(0, f"fixed {purpose}", np.arange(rows))
    return Draws(sources).words(size).view(np.int32)
