"""A layer on sparse input, and the updates of weights. An update works in place."""

import numpy as np

from vsa.arrays import beside
from vsa.backends import Array, namespace
from vsa.kernels.matrices import matmul
from vsa.multilabel.matrices import Matrix, densified, used_columns
from vsa.runtime.primitive import primitive

#: The share of a mean square gradient that RMSprop keeps from step to step.
MEMORY, EPSILON = 0.99, 1e-9
MOMENTUM, ADAM_EPSILON = 0.9, 1e-8


@primitive("(f,w),(w)->(m,w)", cpu="sparse_layer", dtypes=["float32"], in_numpy=True)
def sparse_layer(table: Array, bias: Array, *, inputs: Matrix) -> Array:
    """`inputs @ table + bias`."""
    if isinstance(table, np.ndarray) and not is_dense(inputs):
        return inputs @ table + bias
    used, inputs = used_columns(inputs)
    return matmul(densified(inputs, table), table[beside(used, table)]) + bias


@primitive("(f,w),(f),(m,w)->(f,w)", cpu="row_step", dtypes=["float32"], in_numpy=True)
def row_step(table: Array, power: Array, errors: Array, *, inputs: Matrix, rate: float) -> Array:
    """RMSprop with one number a row, for the gradient `inputs.T @ errors`.

    It reads only the rows that the inputs have.
    """
    xp, (used, inputs) = namespace(table), used_columns(inputs)
    rows, gradient = beside(used, table), matmul(densified(inputs, table).mT, errors)
    power *= MEMORY
    power[rows] += (1 - MEMORY) * xp.mean(gradient * gradient, axis=1)
    gradient *= (rate / (xp.sqrt(power[rows]) + EPSILON))[:, None]
    table[rows] -= gradient
    return table


@primitive("(n),(n),(n),(n)->(n)", cpu="adam_step", dtypes=["float32"], in_numpy=True)
def adam_step(
    weight: Array, mean: Array, power: Array, gradient: Array, *, rate: float, memory: float
) -> Array:
    """Adam (Kingma and Ba 2015), with its correction for the first steps already in `rate`."""
    mean += (1 - MOMENTUM) * (gradient - mean)
    power += (1 - memory) * (gradient * gradient - power)
    weight -= rate * mean / (namespace(weight).sqrt(power) + ADAM_EPSILON)
    return weight


@primitive("(n),(n)->(n)", cpu="move_towards", dtypes=["float32"], in_numpy=True)
def move_towards(average: Array, weight: Array, *, share: float) -> Array:
    """Move a running average by a share of the way."""
    average += share * (weight - average)
    return average


def is_dense(matrix: Matrix) -> bool:
    """Whether a product is quicker without the sparsity."""
    return bool(matrix.shape[0] > 8 and matrix.nnz > 0.3 * matrix.shape[0] * matrix.shape[1])
