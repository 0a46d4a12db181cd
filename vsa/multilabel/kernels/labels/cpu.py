"""Numba kernels for the labels' scores and gradients.

After a ReLU and dropout, most elements of a query are 0. The kernels for learned vectors skip
those, and take the labels a tile at a time, so that their vectors and errors stay in the cache.
"""

from typing import Any

import numpy as np

from vsa.arrays import ceil_div
from vsa.backends import HostArray
from vsa.kernels.hadamard import ifwht
from vsa.kernels.hadamard.cpu import butterflies
from vsa.memory.index.hadamard import HadamardTable
from vsa.multilabel.kernels.labels.tiles import TILE, add_rows, add_rows_and_dots
from vsa.multilabel.kernels.layers import EPSILON, MEMORY
from vsa.multilabel.kernels.layers.cpu import multiply_rows
from vsa.multilabel.matrices import Matrix
from vsa.runtime.cpu.compiler import In, Out, T, helper, kernel
from vsa.runtime.cpu.layout import aligned_scratch
from vsa.runtime.threads import run_ranges

# Tiles are summed in this many groups whatever the threads, so that results do not depend on those.
_GROUPS = 8
# Fewer queries than this do not repay copying the vectors into tiles.
_TILED_FROM = 8


@kernel
def _compress(
    x: In[np.float32], width: int, ends: Out[np.int32], at: Out[np.int32], values: Out[np.float32]
) -> None:
    found = np.uint64(0)
    for row in range(ends.size - 1):
        ends[row], elements = found, x[row * width :]
        for i in range(width):
            at[found], values[found] = i, elements[i]
            found += np.uint64(elements[i] != 0)
    ends[-1] = found


def _compressed(x: HostArray) -> tuple[HostArray, HostArray, HostArray]:
    """A matrix's nonzeros: where each row's end, their columns and their values."""
    ends = np.empty(len(x) + 1, np.int32)
    columns, values = np.empty(x.size, np.int32), np.empty(x.size, np.float32)
    _compress[()](x.ravel(), x.shape[1], ends, columns, values)
    return ends, columns[: ends[-1]], values[: ends[-1]]


@helper
def _score_tile(
    scores: HostArray, tile: HostArray, table: HostArray, bias: HostArray, start: int, rows: Any
) -> int:
    """Copy the vectors from `start` on into the tile, and score them. Gives their number."""
    (ends, columns, values), size = rows, min(TILE, bias.size - start)
    if size < TILE:
        tile[:], scores[:] = 0, 0
    for unit in range(tile.size // TILE):
        source, target = table[unit * bias.size + start :], tile[unit * TILE :]
        for i in range(size):
            target[i] = source[i]
    offsets = bias[start:]
    for row in range(ends.size - 1):
        out, own = scores[row * TILE :], slice(ends[row], ends[row + 1])
        for i in range(size):
            out[i] = offsets[i]
        add_rows(out, tile, columns[own], values[own])
    return size


@kernel
def _score_tiles(
    first: int,
    last: int,
    out: Out[np.float32],
    table: In[np.float32],
    bias: In[np.float32],
    ends: In[np.int32],
    columns: In[np.int32],
    values: In[np.float32],
) -> None:
    tile = aligned_scratch(table.size // bias.size * TILE, out)
    scores = aligned_scratch((ends.size - 1) * TILE, out)
    for start in range(first * TILE, last * TILE, TILE):
        size = _score_tile(scores, tile, table, bias, start, (ends, columns, values))
        for row in range(ends.size - 1):
            source, target = scores[row * TILE :], out[row * bias.size + start :]
            for i in range(size):
                target[i] = source[i]


def label_scores(queries: HostArray, vectors: HostArray, bias: HostArray) -> HostArray | None:
    if (queries.ndim, vectors.ndim, bias.ndim) != (2, 2, 1) or not vectors.flags.f_contiguous:
        return None
    out, rows = np.empty((len(queries), bias.size), np.float32), _compressed(queries)
    arguments = out.ravel(), vectors.ravel("F"), bias, *rows
    if len(out) < _TILED_FROM:
        multiply_rows[rows[0].dtype](0, len(out), *arguments)
    else:
        tiles = ceil_div(bias.size, TILE)
        run_ranges(_score_tiles[()], tiles, rows[1].size * bias.size, *arguments)
    return out


@helper
def _sigmoid(x: Any) -> Any:
    """From a series for exp(−x/64), because a call of `exp` would keep loops from vectorising."""
    one = np.float32(1)
    x = min(max(x, np.float32(-30)), np.float32(30))
    y = x * np.float32(-1 / 64)
    power = np.float32(1 / 6) + y * (np.float32(1 / 24) + y * np.float32(1 / 120))
    power = one + y * (one + y * (np.float32(1 / 2) + y * power))
    for _ in range(6):
        power *= power
    return one / (one + power)


@kernel
def _transpose(
    ends: In[np.int32],
    columns: In[np.int32],
    values: In[np.float32],
    column_ends: Out[np.int32],
    rows: Out[np.int32],
    column_values: Out[np.float32],
) -> None:
    for column in columns:
        column_ends[np.uint64(column + 1)] += 1
    for column in range(column_ends.size - 1):
        column_ends[column + 1] += column_ends[column]
    free = column_ends.astype(np.uint64)
    for row in range(ends.size - 1):
        for at in range(np.uint64(ends[row]), np.uint64(ends[row + 1])):
            column = np.uint64(columns[at])
            rows[free[column]], column_values[free[column]] = row, values[at]
            free[column] += np.uint64(1)


@kernel
def _step_tiles(
    first: int,
    last: int,
    table: Out[np.float32],
    power: Out[np.float32],
    dots: Out[np.float32],
    bias_gradient: Out[np.float32],
    bias: In[np.float32],
    importance: In[np.float32],
    energies: In[np.float32],
    ends: In[np.int32],
    columns: In[np.int32],
    values: In[np.float32],
    unit_ends: In[np.int32],
    rows: In[np.int32],
    unit_values: In[np.float32],
    label_ends: In[T],
    label_rows: In[T],
    rate: np.float32,
) -> None:
    """`dots` has, for each group of tiles, a number for each nonzero in the order of `rows`."""
    units, tiles = unit_ends.size - 1, (bias.size + TILE - 1) // TILE
    tile, errors = aligned_scratch(units * TILE, dots), aligned_scratch(energies.size * TILE, dots)
    gradient, sizes = aligned_scratch(TILE, dots), aligned_scratch(TILE, dots)
    groups = min(tiles, _GROUPS)
    for group in range(first, last):
        own_dots = dots[group * rows.size :][: rows.size]
        own_dots[:] = 0
        for number in range(tiles * group // groups, tiles * (group + 1) // groups):
            start = number * TILE
            size = _score_tile(errors, tile, table, bias, start, (ends, columns, values))
            for i in range(errors.size):
                errors[i] = _sigmoid(errors[i])
            for i in range(size):
                for row in label_rows[label_ends[start + i] : label_ends[start + i + 1]]:
                    errors[row * TILE + i] -= 1
            weights, sums, sizes[:] = importance[start:], bias_gradient[start:], 0
            for row in range(energies.size):
                error, energy = errors[row * TILE :], energies[row]
                for i in range(size):
                    error[i] *= weights[i]
                    sums[i] += error[i]
                    sizes[i] += energy * error[i] * error[i]
            for i in range(size):
                power[start + i] += (1 - MEMORY) * (sizes[i] - power[start + i])
                sizes[i] = rate / (np.sqrt(power[start + i]) + EPSILON)
            for unit in range(units):
                own, gradient[:] = slice(unit_ends[unit], unit_ends[unit + 1]), 0
                before, after = tile[unit * TILE :], table[unit * bias.size + start :]
                add_rows_and_dots(
                    gradient, errors, rows[own], unit_values[own], before, own_dots[own]
                )
                for i in range(size):
                    after[i] = before[i] - sizes[i] * gradient[i]


@kernel
def _expand(
    out: Out[np.float32], ends: In[np.int32], rows: In[np.int32], values: In[np.float32]
) -> None:
    width = ends.size - 1
    for column in range(width):
        for at in range(np.uint64(ends[column]), np.uint64(ends[column + 1])):
            out[np.uint64(rows[at] * width + column)] = values[at]


def label_step(
    queries: HostArray,
    vectors: HostArray,
    bias: HostArray,
    power: HostArray,
    importance: HostArray,
    labels: Matrix,
    rate: float,
) -> tuple[HostArray, HostArray] | None:
    if labels.shape != (len(queries), bias.size):
        return None
    (ends, columns, values), dim = _compressed(queries), queries.shape[1]
    by_unit = np.zeros(dim + 1, np.int32), np.empty_like(columns), np.empty_like(values)
    _transpose[()](ends, columns, values, *by_unit)
    table, by_label = np.asfortranarray(vectors), labels.tocsc()
    groups = min(ceil_div(bias.size, TILE), _GROUPS)
    dots, bias_gradient = np.empty((groups, values.size), np.float32), np.zeros_like(bias)
    run_ranges(
        _step_tiles[by_label.indices.dtype],
        groups,
        2 * values.size * bias.size,
        *(table.ravel("F"), power, dots.ravel(), bias_gradient),
        *(bias, importance, np.einsum("ij,ij->i", queries, queries) / dim),
        *(ends, columns, values, *by_unit, by_label.indptr, by_label.indices, rate),
    )
    if table is not vectors:
        vectors[...] = table
    gradient = np.zeros(queries.shape, np.float32)
    _expand[()](gradient.ravel(), *by_unit[:2], dots.sum(axis=0))
    return gradient, bias_gradient


@kernel
def _hadamard_gradients(
    first: int,
    last: int,
    gradients: Out[np.float32],
    queries: In[np.float32],
    spectra: In[np.int16],
    bias: In[np.float32],
    ends: In[T],
    labels: In[T],
    n: int,
    one: np.float32,
) -> None:
    """Add the logistic loss's gradient, for the scores `fwht(query * spectra) + bias`.

    Each block of n scores is made, turned into errors and taken back while it is in L1.
    """
    scores = aligned_scratch(n, gradients)
    for row in range(first, last):
        query, gradient, at = queries[row * n :], gradients[row * n :], ends[row]
        for start in range(0, bias.size, n):
            weights, offsets = spectra[start:], bias[start : start + n]
            for i in range(n):
                scores[i] = query[i] * np.float32(weights[i])
            butterflies(scores, 0, scores, n, n, 1, one)
            for i in range(offsets.size):
                scores[i] = _sigmoid(scores[i] + offsets[i])
            scores[offsets.size :] = 0
            while at < ends[row + 1] and labels[at] < start + n:
                scores[labels[at] - start] -= one
                at += 1
            butterflies(scores, 0, scores, n, n, 1, one)
            for i in range(n):
                gradient[i] += scores[i] * np.float32(weights[i])


def fixed_gradient(
    table: object, queries: HostArray, bias: HostArray, labels: Matrix
) -> HostArray | None:
    if not isinstance(table, HadamardTable) or labels.shape != (len(queries), bias.size):
        return None
    spectra, dim = table.query_spectra(queries), queries.shape[1]
    gradients, (count, n) = np.zeros_like(spectra), spectra.shape
    arrays = map(np.ravel, (gradients, spectra, table.stored, bias, labels.indptr, labels.indices))
    work = _hadamard_gradients[labels.indices.dtype]
    run_ranges(work, count, count * bias.nbytes, *arrays, n, 1.0)
    result: HostArray = ifwht(gradients)[:, :dim] * (table.mask * (table.lengths[0] / dim**0.5))
    return result
