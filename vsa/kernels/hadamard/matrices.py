"""Which Hadamard matrix a length gets. Users' results rest on it; docs/formats.md specifies it."""

from functools import cache, lru_cache
from itertools import count

import numpy as np

from vsa.backends import HostArray
from vsa.backends.base import untraceable

#: The largest of Paley's matrices that is used.
MAX_ORDER = 1024


@untraceable
def paley_orders(n: int) -> tuple[int, ...]:
    """The orders of the Paley matrices in the matrix of length n. The rest is a power of two."""
    orders = _cheapest(n) if n > 0 else None
    if orders is None:
        nearest = " or ".join(map(str, sorted(set(nearest_lengths(n)))))
        raise ValueError(
            f"there is no Hadamard transform of length {n}; the nearest lengths are {nearest}. "
            "vsa.Rotation takes any length"
        )
    return orders


@untraceable
def has_transform(n: int) -> bool:
    return _cheapest(n) is not None


def nearest_lengths(n: int) -> tuple[int, int]:
    """The nearest lengths that have a transform, from below and from above."""
    below = next(m for m in count(max(n, 1), -1) if _cheapest(m) is not None)
    return below, next(m for m in count(max(n, 1)) if _cheapest(m) is not None)


@lru_cache(maxsize=4096)
def _cheapest(n: int) -> tuple[int, ...] | None:
    """Ascending orders with the least sum; of several such, the first in dictionary order."""
    if n.bit_count() == 1:
        return ()
    ways = [
        tuple(sorted((order, *rest)))
        for order in (_orders() if n % 4 == 0 else ())
        if n % order == 0 and (rest := _cheapest(n // order)) is not None
    ]
    return min(ways, key=lambda way: (sum(way), way), default=None)


@cache
def _orders() -> list[int]:
    return [m for m in range(12, MAX_ORDER + 1, 4) if m.bit_count() > 1 and _field_size(m)]


def _field_size(order: int) -> int | None:
    """The q of Paley's first construction, of order q + 1, or else of his second, 2(q + 1)."""
    sizes = [order - 1] if order % 8 == 0 else [order - 1, order // 2 - 1]
    return next((q for q in sizes if _as_power(q)), None)


def _as_power(q: int) -> tuple[int, int] | None:
    """The prime and the exponent, if q is a power of a prime."""
    prime = next(p for p in range(2, q + 1) if q % p == 0)
    return next(((prime, k) for k in range(1, q.bit_length()) if prime**k == q), None)


def _characters(q: int) -> HostArray:
    """χ(a − b) for the elements of GF(q): 1 for a square, −1 for any other, and 0 for zero."""
    prime, degree = _as_power(q) or (q, 1)
    values = prime ** np.arange(degree)
    digits = np.arange(q)[:, None] // values % prime  # Each element's polynomial.
    for modulus in digits:
        squares = np.array([np.convolve(element, element) for element in digits])
        for power in range(2 * degree - 2, degree - 1, -1):
            squares[:, power - degree : power] -= squares[:, power, None] * modulus
        distinct = np.unique(squares[:, :degree] % prime @ values)
        if len(distinct) == (q + 1) // 2:  # Only in a field has each square just two roots.
            break
    character = np.full(q, -1, np.int8)
    character[distinct], character[0] = 1, 0
    return np.asarray(character[(digits[:, None] - digits) % prime @ values])


@lru_cache(maxsize=32)
def _matrix(order: int) -> HostArray:
    if order.bit_count() == 1:
        indices = np.arange(order)
        return np.where(np.bitwise_count(indices[:, None] & indices) % 2, -1, 1).astype(np.int8)
    q = _field_size(order) or 0
    core = np.pad(_characters(q), (1, 0), constant_values=1)
    core[0, 0], identity = 0, np.eye(q + 1, dtype=np.int8)
    if order == q + 1:
        core[1:, 0] = -1
        return np.asarray(core + identity)
    doubled = np.kron(core, [[1, 1], [1, -1]]) + np.kron(identity, [[1, -1], [-1, -1]])
    return np.asarray(doubled, np.int8)


def matrix(order: int, transposed: bool) -> HostArray:
    """Sylvester's matrix for a power of two, and otherwise Paley's."""
    return _matrix(order).T if transposed else _matrix(order)


@lru_cache(maxsize=16)
def _sequency(n: int, is_inverse: bool) -> HostArray:
    gray, rows = np.arange(n) ^ (np.arange(n) >> 1), np.zeros(n, np.int64)
    for bit in range(n.bit_length() - 1):
        rows = rows << 1 | gray >> bit & 1
    return np.argsort(rows) if is_inverse else rows


def sequency(n: int, is_inverse: bool) -> HostArray:
    """The rows of Sylvester's matrix by their number of sign changes, or the inverse order."""
    return _sequency(n, is_inverse)  # torch.compile would look inside a bare cache.
