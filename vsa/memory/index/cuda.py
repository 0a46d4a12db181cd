"""The steps of a search around its matrix product, each as a Triton kernel."""

from math import prod

import triton
import triton.language as tl

from vsa.arrays import ceil_div
from vsa.backends import Array, backend_of
from vsa.kernels.similarity.cuda import scaled
from vsa.memory.index.ranking import Ranking
from vsa.runtime.cuda.launching import Launch, planned
from vsa.runtime.cuda.rows import nonzero_or_one, on_rows, total

# Each of the k best takes a pass over a chunk's registers.
_MOST_K, _CHUNK, _LONGEST_CHUNK = 32, 1024, 8192


def top_k(scores: Array, k: int) -> Ranking | None:
    found: Ranking | None = _best_of_chunks(scores, k=(k := int(k)))
    while found is not None and found[0].shape[-1] > k:
        found = _best_of_chunks(*found, k=k)
    return found


@planned
def _best_of_chunks(scores: Array, places: Array = None, *, k: int) -> Launch | None:
    *batch, n = scores.shape
    if backend_of(scores).dtype_name(scores) != "float32" or not 0 < k <= min(n, _MOST_K):
        return None
    width = max(_CHUNK, triton.next_power_of_2(n)) if n <= _LONGEST_CHUNK else _CHUNK
    shape = *batch, ceil_div(n, width) * k
    results = [(shape, "float32"), (shape, "int64")]
    return Launch(_choose, prod(shape) // k, width // _CHUNK, results, (n, k, width))


@triton.jit
def _choose(
    operands: tl.tuple, results: tl.tuple, n: tl.tensor, k: tl.tensor, WIDTH: tl.constexpr
) -> None:
    program = tl.program_id(0).to(tl.int64)
    row, first = program // tl.cdiv(n, WIDTH), program % tl.cdiv(n, WIDTH) * WIDTH
    columns = tl.arange(0, WIDTH)
    # What pads the last chunk comes after every score, and so loses every tie.
    scores = tl.load(operands[0] + row * n + first + columns, first + columns < n, -float("inf"))
    scores = tl.where(scores == scores, scores, -float("inf"))
    for rank in range(k):
        best = tl.max(scores)  # It passes over NaN, which marks those that are taken.
        column = tl.min(tl.where(scores == best, columns, WIDTH))
        scores = tl.where(columns == column, float("nan"), scores)
        place = first + column
        if len(operands) == 2:
            place = tl.load(operands[1] + row * n + place, place < n, 0)
        tl.store(results[0] + program * k + rank, best)
        tl.store(results[1] + program * k + rank, place)


@triton.jit
def _is_finite(x: tl.tensor) -> tl.tensor:
    return total(x * 0) == 0


@on_rows
@triton.jit
def _safe_queries(x: tl.tensor) -> tl.tensor:
    return tl.where(_is_finite(x), scaled(x)[0], 0.0)


@triton.jit
def _factor(x: tl.tensor) -> tl.tensor:
    return tl.where(_is_finite(x), tl.div_rn(1.0, nonzero_or_one(scaled(x)[1])), float("nan"))


_factors = on_rows(_factor, reduces=True)


def exactly_scaled(queries: Array) -> tuple[Array, Array] | None:
    safe = _safe_queries(queries)
    return None if safe is None else (safe, _factors(queries)[:, None])
