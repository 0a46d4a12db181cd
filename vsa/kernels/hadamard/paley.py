"""Products with Paley's matrices, at a quarter of a matrix product's arithmetic.

Four rows of the operand have only sixteen signed sums. Those are tabulated, a strip of columns at
a time, and each row of the result adds up one entry for each four.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numba.core import cgutils, types

from vsa.backends import HostArray
from vsa.kernels.hadamard.matrices import matrix
from vsa.runtime.cpu.compiler import helper, intrinsic
from vsa.runtime.cpu.simd import Value, Vectors, data_pointers, for_each_count

_STRIP_BYTES = 128
# The tables of this many fours stay in L1 together.
_FOURS = 8


@lru_cache(maxsize=32)
def matrix_codes(orders: tuple[int, ...], transposed: bool) -> tuple[HostArray, HostArray]:
    """The orders from the innermost, and for each the entries that its rows add up, in turn."""
    codes = [np.empty(0, np.uint16)]
    for order in orders[::-1]:
        fours = (matrix(order, transposed) < 0).reshape(order, -1, 4) @ [1, 2, 4, 8]
        for start in range(0, order // 4, _FOURS):
            part = fours[:, start : start + _FOURS]
            codes.append(((part + 16 * np.arange(part.shape[1])) * _STRIP_BYTES).ravel())
    return np.array(orders[::-1], np.int64), np.concatenate(codes).astype(np.uint16)


def _strips(context: Any, builder: Any, dtype: Any) -> Vectors:
    return Vectors(context, builder, dtype, lanes=_STRIP_BYTES * 8 // dtype.bitwidth)


@intrinsic
def _tabulate(typing: Any, rows: Any, stride: Any, count: Any, table: Any, at: Any) -> Any:
    """The sixteen signed sums of each of `count` fours of rows, from the place `at`."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> None:
        strips, integer = _strips(context, builder, rows.dtype), args[1].type
        reads, writes = data_pointers(context, builder, signature, args)
        reads = builder.gep(reads, [args[4]])

        def signed(a: Value, b: Value) -> list[Value]:
            plus, minus = builder.fadd(a, b), builder.fsub(a, b)
            return [plus, builder.fneg(minus), minus, builder.fneg(plus)]

        with cgutils.for_range(builder, args[2]) as four:
            first = builder.mul(four.index, integer(4))
            places = (builder.mul(builder.add(first, integer(i)), args[1]) for i in range(4))
            a, b, c, d = (strips.load(reads, place) for place in places)
            low, high = signed(a, b), signed(c, d)
            own = builder.gep(writes, [builder.mul(four.index, integer(16 * strips.lanes))])
            for code in range(16):
                entry = builder.fadd(low[code % 4], high[code // 4])
                strips.store(entry, own, integer(code * strips.lanes))

    return types.void(rows, types.intp, types.intp, table, types.intp), generate


@intrinsic
def _add_up(
    typing: Any,
    table: Any,
    codes: Any,
    done: Any,
    count: Any,
    order: Any,
    out: Any,
    at: Any,
    stride: Any,
) -> Any:
    """Each row of `out` from `count` entries, and from its sum so far if some fours are `done`.

    Those sums follow the entries in `table`.
    """

    def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> None:
        _, _, done, count, order, _, at, stride = args
        strips, integer = _strips(context, builder, table.dtype), count.type
        entries, offsets, writes = data_pointers(context, builder, signature, args)
        earlier = builder.gep(entries, [integer(16 * _FOURS * strips.lanes)])
        offsets, writes = (
            builder.gep(offsets, [builder.mul(done, order)]),
            builder.gep(writes, [at]),
        )
        entries, adds = builder.bitcast(entries, cgutils.voidptr_t), cgutils.is_true(builder, done)

        def emit(count: int) -> None:
            with cgutils.for_range(builder, order) as row:
                own = builder.gep(offsets, [builder.mul(row.index, integer(count))])
                picks = (builder.load(builder.gep(own, [integer(i)])) for i in range(count))
                terms = [strips.load(entries, builder.zext(pick, integer)) for pick in picks]
                while len(terms) > 1:
                    terms = [*terms[2:], builder.fadd(*terms[:2])]
                total = cgutils.alloca_once_value(builder, terms[0])
                with builder.if_then(adds):
                    held = strips.load(earlier, builder.mul(row.index, integer(strips.lanes)))
                    builder.store(builder.fadd(terms[0], held), total)
                strips.store(builder.load(total), writes, builder.mul(row.index, stride))

        for_each_count(builder, count, range(1, _FOURS + 1), emit)

    index = types.intp
    return types.void(table, codes, index, index, index, out, index, index), generate


@helper
def room_for(orders: HostArray, like: HostArray) -> int:
    """The elements of scratch memory that `apply_matrices` needs."""
    largest = orders[0] if orders.size else 0
    return int((16 * _FOURS + 2 * largest) * _STRIP_BYTES // like.itemsize if largest else 0)


@helper
def _apply_to_strip(
    x: HostArray, at: int, stride: int, order: int, codes: HostArray, scratch: HostArray
) -> None:
    width, fours = _STRIP_BYTES // x.itemsize, order // 4
    for done in range(0, fours, _FOURS):
        count = min(_FOURS, fours - done)
        _tabulate(x, stride, count, scratch, at + 4 * done * stride)
        if done + count < fours:
            _add_up(scratch, codes, done, count, order, scratch, 16 * _FOURS * width, width)
        else:  # Only when all of the rows have been read can they be overwritten.
            _add_up(scratch, codes, done, count, order, x, at, stride)


@helper
def _apply_to_copies(
    x: HostArray, inner: int, order: int, codes: HostArray, scratch: HostArray
) -> None:
    """For columns that do not lie side by side. The last one fills up the last strip."""
    width, columns = _STRIP_BYTES // x.itemsize, x.size // order
    tops, copy = np.empty(width, np.uintp), (16 * _FOURS + order) * width
    for start in range(0, columns, width):
        for lane in range(width):
            outer, column = divmod(min(start + lane, columns - 1), inner)
            tops[lane] = outer * order * inner + column
        for row in range(order):
            for lane in range(width):
                scratch[np.uintp(copy + row * width + lane)] = x[tops[lane] + np.uintp(row * inner)]
        _apply_to_strip(scratch, copy, width, order, codes, scratch)
        for row in range(order):
            for lane in range(width):
                x[tops[lane] + np.uintp(row * inner)] = scratch[np.uintp(copy + row * width + lane)]


@helper
def apply_matrices(
    x: HostArray, inner: int, orders: HostArray, codes: HostArray, scratch: HostArray
) -> None:
    """Multiply `x`, seen as (..., orders[1], orders[0], inner), by each matrix along its axis."""
    width = _STRIP_BYTES // x.itemsize
    for order in orders:
        if inner % width:
            _apply_to_copies(x, inner, order, codes, scratch)
        else:
            for top in range(0, x.size, order * inner):
                for at in range(top, top + inner, width):
                    _apply_to_strip(x, at, inner, order, codes, scratch)
        codes, inner = codes[order * order // 4 :], inner * order
