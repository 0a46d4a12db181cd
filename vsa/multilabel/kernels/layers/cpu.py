"""Numba kernels for layers on sparse input, and for updates."""

import numpy as np

from vsa.backends import HostArray
from vsa.multilabel.kernels.layers import ADAM_EPSILON, EPSILON, MEMORY, MOMENTUM, is_dense
from vsa.multilabel.matrices import Matrix
from vsa.runtime.cpu.compiler import In, Out, T, helper, kernel
from vsa.runtime.threads import run_ranges

# A mean that decays below this becomes 0, because subnormal numbers are slow.
_NEGLIGIBLE = 1e-30


@helper
def _add_rows(out: HostArray, table: HostArray, rows: HostArray, values: HostArray) -> None:
    """Add a weighted sum of the table's rows, four at a time to save stores."""
    width, whole = out.size, rows.size - rows.size % 4
    for at in range(0, whole, 4):
        a, b = table[rows[at] * width :], table[rows[at + 1] * width :]
        c, d = table[rows[at + 2] * width :], table[rows[at + 3] * width :]
        p, q, r, s = values[at], values[at + 1], values[at + 2], values[at + 3]
        for i in range(width):
            out[i] += p * a[i] + q * b[i] + r * c[i] + s * d[i]
    for at in range(whole, rows.size):
        a, p = table[rows[at] * width :], values[at]
        for i in range(width):
            out[i] += p * a[i]


@kernel
def multiply_rows(
    first: int,
    last: int,
    out: Out[np.float32],
    table: In[np.float32],
    bias: In[np.float32],
    ends: In[T],
    columns: In[T],
    values: In[np.float32],
) -> None:
    for row in range(first, last):
        result, start, stop = out[row * bias.size :][: bias.size], ends[row], ends[row + 1]
        for i in range(bias.size):
            result[i] = bias[i]
        _add_rows(result, table, columns[start:stop], values[start:stop])


def sparse_layer(table: HostArray, bias: HostArray, inputs: Matrix) -> HostArray | None:
    if inputs.shape[1] != table.shape[0] or is_dense(inputs):
        return None
    out = np.empty((inputs.shape[0], bias.size), np.float32)
    arguments = out.ravel(), table.ravel(), bias, inputs.indptr, inputs.indices, inputs.data
    nbytes = inputs.data.size * bias.nbytes
    run_ranges(multiply_rows[inputs.indices.dtype], len(out), nbytes, *arguments)
    return out


@kernel
def _descend(
    first: int,
    last: int,
    table: Out[np.float32],
    power: Out[np.float32],
    errors: In[np.float32],
    ends: In[T],
    examples: In[T],
    values: In[np.float32],
    width: int,
    rate: np.float32,
) -> None:
    gradient = np.empty(width, np.float32)
    for row in range(first, last):
        start, stop = ends[row], ends[row + 1]
        power[row] = power[row] * MEMORY if power[row] > _NEGLIGIBLE else 0
        if start == stop:
            continue
        gradient[:] = 0
        _add_rows(gradient, errors, examples[start:stop], values[start:stop])
        energy = np.float32(0)
        for i in range(width):
            energy += gradient[i] * gradient[i]
        power[row] += energy * (1 - MEMORY) / width
        target, size = table[row * width :], np.float32(rate / (np.sqrt(power[row]) + EPSILON))
        for i in range(width):
            target[i] -= size * gradient[i]


def row_step(
    table: HostArray, power: HostArray, errors: HostArray, inputs: Matrix, rate: float
) -> HostArray | None:
    fits = inputs.shape == (len(errors), len(table)) and table.flags.c_contiguous
    if not fits or is_dense(inputs):
        return None
    columns, width = inputs.tocsc(), table.shape[1]
    parts = columns.indptr, columns.indices, columns.data
    arguments = table.ravel(), power, errors.ravel(), *parts, width, rate
    run_ranges(_descend[columns.indices.dtype], len(table), 4 * width * inputs.nnz, *arguments)
    return table


@kernel
def _adam(
    first: int,
    last: int,
    weight: Out[np.float32],
    mean: Out[np.float32],
    power: Out[np.float32],
    gradient: In[np.float32],
    rate: np.float32,
    fresh: np.float32,
) -> None:
    zero, least = np.float32(0), np.float32(_NEGLIGIBLE)
    for i in range(np.uint64(first), np.uint64(last)):
        m = mean[i] + np.float32(1 - MOMENTUM) * (gradient[i] - mean[i])
        p = power[i] + fresh * (gradient[i] * gradient[i] - power[i])
        mean[i], power[i] = m if abs(m) > least else zero, p if p > least else zero
        weight[i] -= rate * m / (np.sqrt(p) + np.float32(ADAM_EPSILON))


def adam_step(*arrays: HostArray, rate: float, memory: float) -> HostArray | None:
    weight = arrays[0]
    if not all(x.shape == weight.shape and x.flags.c_contiguous for x in arrays):
        return None
    run_ranges(_adam[()], weight.size, 4 * weight.nbytes, *map(np.ravel, arrays), rate, 1 - memory)
    return weight


@kernel
def _move(
    first: int, last: int, average: Out[np.float32], weight: In[np.float32], share: np.float32
) -> None:
    for i in range(np.uint64(first), np.uint64(last)):
        average[i] += share * (weight[i] - average[i])


def move_towards(average: HostArray, weight: HostArray, share: float) -> HostArray | None:
    if (average.shape, average.strides) != (weight.shape, weight.strides) or not average.flags.forc:
        return None
    run_ranges(_move[()], weight.size, weight.nbytes, average.ravel("K"), weight.ravel("K"), share)
    return average
