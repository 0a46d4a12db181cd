"""Random words, and their conversion to signs, uniform and normal values."""

from math import factorial, log, pi, sqrt
from typing import Any

import numpy as np

from vsa.backends import HostArray
from vsa.random.philox import philox
from vsa.runtime.cpu.compiler import In, Out, T, helper, kernel
from vsa.runtime.cpu.layout import row_at

_philox = helper(philox)

# libm's log, sine and cosine do not vectorise. These series are exact to about 1e-15.
_ATANH = tuple(2 / (2 * k + 1) for k in reversed(range(10)))
_SINE = tuple((-1) ** k / factorial(2 * k + 1) for k in reversed(range(8)))
_COSINE = tuple((-1) ** k / factorial(2 * k) for k in reversed(range(9)))
_ROOT_HALF_BITS = int(np.float64(sqrt(0.5)).view(np.int64))
_LOG_2 = log(2)


@helper
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@helper
def _log(x: float) -> float:
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)  # in [√½, √2)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return float(ratio * _polynomial(_ATANH, ratio * ratio) + np.int32(exponent) * _LOG_2)


@helper
def _direction(word: np.int64) -> tuple[float, float]:
    """The cosine and sine of 2π (word + ½) / 2³²."""
    quadrant = (word + (1 << 29)) >> 30
    angle = (np.int32(word - (quadrant << 30)) + 0.5) * (pi / 2**31)
    cosine = _polynomial(_COSINE, angle * angle)
    sine = angle * _polynomial(_SINE, angle * angle)
    if quadrant & 1:
        cosine, sine = -sine, cosine
    return (-cosine, -sine) if quadrant & 2 else (cosine, sine)


@kernel
def _fill_words(sources: In[np.uint64], draw: np.uint64, blocks: int, out: Out[np.uint32]) -> None:
    for row in range(sources.size // 2):
        key, item = sources[2 * row], sources[2 * row + 1]
        line = row_at(out, row, 4 * blocks)
        for block in range(blocks):
            a, b, c, d = _philox(np.uint64(block), draw, item, key)
            line[4 * block], line[4 * block + 1] = a, b
            line[4 * block + 2], line[4 * block + 3] = c, d


@kernel
def _fill_signs(words: In[np.uint32], out: Out[T]) -> None:
    for i in range(words.size):
        word = words[i]
        for bit in range(32):
            out[32 * i + bit] = -1 if word & np.uint32(1 << bit) else 1


@kernel
def _fill_uniform(words: In[np.uint32], out: Out[T]) -> None:
    for i in range(words.size):
        out[i] = np.float32(np.int32(2 * (words[i] >> 9) + 1 - 2**23)) * np.float32(2.0**-23)


@kernel
def _fill_normal(words: In[np.uint32], out: Out[T]) -> None:
    for i in range(words.size // 2):
        radius = sqrt(-2.0 * _log((words[2 * i] + 0.5) * 2.0**-32))
        cosine, sine = _direction(np.int64(words[2 * i + 1]))
        out[2 * i], out[2 * i + 1] = radius * cosine, radius * sine


def words(sources: HostArray, draw: int, blocks: int) -> HostArray:
    out = np.empty((len(sources), 4 * blocks), np.uint32)
    _fill_words[()](sources.ravel(), draw, blocks, out.ravel())
    return out


def signs(words: HostArray, dtype: np.dtype[Any]) -> HostArray:
    out = np.empty((len(words), 32 * words.shape[1]), dtype)
    _fill_signs[dtype](words.ravel(), out.ravel())
    return out


def uniform(words: HostArray, dtype: np.dtype[Any]) -> HostArray:
    out = np.empty(words.shape, dtype)
    _fill_uniform[dtype](words.ravel(), out.ravel())
    return out


def normal(words: HostArray, dtype: np.dtype[Any]) -> HostArray:
    out = np.empty(words.shape, dtype)
    _fill_normal[dtype](words.ravel(), out.ravel())
    return out
