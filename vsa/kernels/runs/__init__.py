"""N-grams of records, for models that multiply elements and permute by a cyclic shift."""

from collections import deque
from functools import reduce
from operator import mul

from vsa.backends import Array, backend_of
from vsa.kernels.products import multiply_accumulate
from vsa.runtime.primitive import primitive
from vsa.runtime.rows import Rows


@primitive("(_,d),(c,d),(t,c)->(d)", cpu="sum_runs", dtypes=None, in_numpy=True)
def sum_runs(levels: Array, keys: Array, indices: Array, *, n: int) -> Array:
    """The sum over each n adjacent steps of their product, each shifted by its age.

    A step is Σ levels[index] * key over the channels. There are at least n steps.
    """
    xp, run, total = backend_of(keys).xp, deque[Array](maxlen=n), 0
    for time in range(indices.shape[-2]):
        run.appendleft(multiply_accumulate(Rows(levels, indices[..., time, :]), keys))
        if len(run) == n:
            total = total + reduce(mul, (xp.roll(x, age, axis=-1) for age, x in enumerate(run)))
    return total
