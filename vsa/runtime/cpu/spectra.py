"""Running a binding that multiplies two transforms, with each transform done once."""

from collections.abc import Callable
from math import prod

from vsa.arrays import broadcast_shape
from vsa.backends import HostArray
from vsa.runtime.buffers import aligned_empty
from vsa.runtime.cpu.layout import pair_up
from vsa.runtime.rows import Rows
from vsa.runtime.threads import run_ranges

# The largest operand that is transformed ahead of the pairs that share it.
_SHARED_ELEMENTS = 1 << 22
# A few long sums are cut into this many parts. It is fixed, so that rounding is repeatable.
_PARTS = 8
_LONG_SUM_BYTES = 1 << 18


def bind_spectra(
    bind_rows: Callable[..., None],
    spectra: Callable[[HostArray], HostArray],
    x: HostArray | Rows,
    y: HostArray | Rows,
    sums: bool,
    out: HostArray | None,
    *arguments: object,
) -> HostArray | None:
    """Call `bind_rows(first, last, x, y, plan, x_done, y_done, out, parts, count, dim, ...)`.

    It fills rows of `out`, each with one of the `parts` of a sum of `count` pairs. An operand
    that is `done` holds `spectra` already.
    """
    if isinstance(x, Rows) or isinstance(y, Rows):
        return None
    dim, x_done, y_done = x.shape[-1], False, False
    if x.shape != y.shape:
        most = min(prod(broadcast_shape(x.shape, y.shape)) // 2, _SHARED_ELEMENTS)
        x_done, y_done = x.size <= most, y.size <= most
    batch, xs, ys, plan = pair_up(spectra(x) if x_done else x, spectra(y) if y_done else y)
    batch, count = (batch[:-1], batch[-1]) if sums else (batch, 1)
    if out is None:
        out = aligned_empty((*batch, dim), x.dtype)
    rows = out.size // dim
    is_split = count >= _PARTS > rows and count * dim * x.itemsize >= _LONG_SUM_BYTES
    parts = _PARTS if is_split else 1
    target = aligned_empty((*batch, parts, dim), x.dtype) if is_split else out
    arguments = xs, ys, plan, x_done, y_done, target.ravel(), parts, count, dim, *arguments
    run_ranges(bind_rows, rows * parts, 6 * count * out.nbytes, *arguments)
    return target.sum(axis=-2, out=out) if is_split else out
