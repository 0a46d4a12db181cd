"""Broadcasting for kernels that see each operand as a flat run of rows."""

from functools import lru_cache
from math import prod

import numpy as np

from vsa.backends import HostArray
from vsa.runtime.cpu.compiler import helper


@lru_cache(maxsize=256)
def plan_rows(
    x_batch: tuple[int, ...], y_batch: tuple[int, ...]
) -> tuple[tuple[int, ...], int, HostArray]:
    """The broadcast batch shape, its number of rows, and the plan that `rows_of` follows.

    For each axis from the last, the plan has its extent and each operand's step in rows.
    """
    batch = np.broadcast_shapes(x_batch, y_batch)
    if x_batch == y_batch:
        return batch, prod(batch), np.array([prod(batch), 1, 1], np.int64)
    plan = []
    for axis in range(1, len(batch) + 1):
        plan.append(batch[-axis])
        for shape in (x_batch, y_batch):
            varies = axis <= len(shape) and shape[-axis] != 1
            plan.append(prod(shape[len(shape) - axis + 1 :]) if varies else 0)
    return batch, prod(batch), np.array(plan, np.int64)


@helper
def rows_of(plan: HostArray, row: int) -> tuple[int, int]:
    """The operands' rows that meet in a row of the result."""
    x_row = y_row = 0
    for axis in range(0, plan.size - 3, 3):
        outer = row // plan[axis]
        place = row - outer * plan[axis]
        x_row += place * plan[axis + 1]
        y_row += place * plan[axis + 2]
        row = outer
    return x_row + row * plan[-2], y_row + row * plan[-1]


@helper
def row_at(flat: HostArray, row: int, dim: int) -> HostArray:
    return flat[row * dim : (row + 1) * dim]
