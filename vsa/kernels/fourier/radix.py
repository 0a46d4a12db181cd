"""The passes of a Fourier transform, as LLVM IR.

Data is a run of rows, each a vector of real parts and then one of imaginary parts. Forward passes
leave the frequencies in a scrambled order that backward passes undo, so nothing is ever sorted.
"""

from cmath import exp, pi
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from numba.core import cgutils, types

from vsa.runtime.cpu.compiler import intrinsic
from vsa.runtime.cpu.simd import Value, Vectors, data_pointers, for_each_count

RADICES = (8, 4, 2, 5, 3)

_FUSE = ("contract", "nsz")


@dataclass(frozen=True)
class _Row:
    """A vector of complex numbers, whose operators emit instructions."""

    vectors: Vectors
    real: Value
    imag: Value

    @classmethod
    def load(cls, vectors: Vectors, data: Value, row: Value) -> Self:
        at = vectors.builder.mul(row, row.type(2 * vectors.lanes))
        imag_at = vectors.builder.add(at, at.type(vectors.lanes))
        return cls(vectors, vectors.load(data, at), vectors.load(data, imag_at))

    def store(self, data: Value, row: Value) -> None:
        vectors = self.vectors
        at = vectors.builder.mul(row, row.type(2 * vectors.lanes))
        vectors.store(self.real, data, at)
        vectors.store(self.imag, data, vectors.builder.add(at, at.type(vectors.lanes)))

    def each(self, operation: Callable[..., Value], *others: "_Row") -> "_Row":
        real = operation(self.real, *(other.real for other in others))
        return _Row(self.vectors, real, operation(self.imag, *(other.imag for other in others)))

    def __add__(self, other: "_Row") -> "_Row":
        return self.each(lambda a, b: self.vectors.builder.fadd(a, b, flags=_FUSE), other)

    def __sub__(self, other: "_Row") -> "_Row":
        return self.each(lambda a, b: self.vectors.builder.fsub(a, b, flags=_FUSE), other)

    def __mul__(self, other: "_Row") -> "_Row":
        return self.scaled(other.real) + self.turned(1).scaled(other.imag)

    def scaled(self, factors: Value) -> "_Row":
        return self.each(lambda a: self.vectors.builder.fmul(a, factors, flags=_FUSE))

    def conjugate(self) -> "_Row":
        return _Row(self.vectors, self.real, self.vectors.builder.fneg(self.imag))

    def turned(self, sign: int) -> "_Row":
        """Times i, or times −i."""
        negated = self.vectors.builder.fneg
        if sign > 0:
            return _Row(self.vectors, negated(self.imag), self.real)
        return _Row(self.vectors, self.imag, negated(self.real))

    def times(self, factors: Sequence[complex]) -> "_Row":
        """Times constants: one, or one for each lane."""
        vectors, factors = self.vectors, [*factors] * (self.vectors.lanes // len(factors))
        real = vectors.constant([factor.real for factor in factors])
        if not any(factor.imag for factor in factors):
            return self.scaled(real)
        return self * _Row(vectors, real, vectors.constant([factor.imag for factor in factors]))


def _dft(rows: list[_Row], sign: int) -> list[_Row]:
    """The discrete Fourier transform across rows, lane by lane."""
    n, half = len(rows), len(rows) // 2
    roots = [exp(sign * 2j * pi * k / n) for k in range(n)]
    if n % 2 == 0:
        odd = [
            row if k == 0 else row.turned(sign) if 4 * k == n else row.times([roots[k]])
            for k, row in enumerate(_dft(rows[1::2], sign))
        ]
        pairs = list(zip(_dft(rows[::2], sign), odd, strict=True))
        return [a + b for a, b in pairs] + [a - b for a, b in pairs]
    sums = {j: rows[j] + rows[-j] for j in range(1, half + 1)}
    gaps = {j: (rows[j] - rows[-j]).turned(1) for j in sums}
    result = [sum(sums.values(), rows[0])] * n
    for k in sums:
        cosines = sum((sums[j].times([roots[j * k % n].real]) for j in sums), rows[0])
        first, *rest = (gaps[j].times([roots[j * k % n].imag]) for j in sums)
        sines = sum(rest, first)
        result[k], result[-k] = cosines + sines, cosines - sines
    return result


def _across_lanes(row: _Row, sign: int) -> _Row:
    """The transform of a row's own lanes: forward if `sign` is −1, else backward."""
    vectors, lanes = row.vectors, range(row.vectors.lanes)
    strides = [1 << stage for stage in range(vectors.lanes.bit_length() - 1)]
    for stride in strides[::sign]:
        roots = [exp(sign * 1j * pi * (i % stride) / stride) if i & stride else 1 for i in lanes]
        if sign > 0 and stride > 1:
            row = row.times(roots)
        order = [i ^ stride for i in lanes]
        partners = _Row(vectors, vectors.shuffle(row.real, order), vectors.shuffle(row.imag, order))
        row = row.times([-1 if i & stride else 1 for i in lanes]) + partners
        if sign < 0 and stride > 1:
            row = row.times(roots)
    return row


def _radix_pass(sign: int, is_outermost: bool) -> Callable[..., Any]:
    def radix_pass(
        typing: Any, source: Any, target: Any, count: Any, stride: Any, radix: Any, roots: Any
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> None:
            _, _, count, stride, radix, _ = args
            vectors, integer = Vectors(context, builder, target.dtype), count.type
            reads, writes, table = data_pointers(context, builder, signature, args)
            zero, lanes = vectors.type(None), integer(vectors.lanes)

            def root(at: Value) -> _Row:
                real, imag = (builder.gep(table, [builder.add(at, integer(i))]) for i in (0, 1))
                w = _Row(vectors, *(vectors.splat(builder.load(part)) for part in (real, imag)))
                return w if sign < 0 else w.conjugate()

            def turned(values: list[_Row], at: Value) -> list[_Row]:
                rest = enumerate(values[1:], 1)
                return [values[0], *(v * root(builder.add(at, integer(2 * i))) for i, v in rest)]

            def butterfly(radix: int, first: Value, at: Value) -> None:
                places = [builder.add(first, builder.mul(stride, integer(i))) for i in range(radix)]
                kept = places[: radix // 2 + 1] if is_outermost else places
                if is_outermost and sign < 0:
                    reals = (vectors.load(reads, builder.mul(place, lanes)) for place in places)
                    values = [_Row(vectors, real, zero) for real in reals]
                else:
                    values = [_Row.load(vectors, reads, place) for place in kept]
                if sign < 0:
                    values = turned(_dft(values, sign), at)
                else:
                    left_out = [_Row(vectors, zero, zero)] * (radix - len(kept))
                    values = _dft(turned(values, at) + left_out, sign)
                if is_outermost and sign > 0:
                    for value, place in zip(values, places, strict=True):
                        vectors.store(value.real, writes, builder.mul(place, lanes))
                else:
                    for value, place in zip(values, kept, strict=False):
                        value.store(writes, place)

            def emit(radix: int) -> None:
                blocks = integer(0), count, builder.mul(stride, integer(radix))
                with (
                    cgutils.for_range_slice(builder, *blocks) as (base, _),
                    cgutils.for_range(builder, stride) as loop,
                ):
                    at = builder.mul(loop.index, integer(2 * radix))
                    butterfly(radix, builder.add(base, loop.index), at)

            for_each_count(builder, radix, RADICES, emit)

        return types.void(source, target, types.intp, types.intp, types.intp, roots), generate

    return intrinsic(radix_pass)


#: One stage over `count` rows. `roots` has (real, imag) for each offset and branch.
forward_pass, backward_pass = _radix_pass(-1, False), _radix_pass(1, False)
#: The same from a real vector to the first half of the branches, and from those to a real vector.
first_pass, last_pass = _radix_pass(-1, True), _radix_pass(1, True)


def _lane_pass(sign: int) -> Callable[..., Any]:
    def lane_pass(typing: Any, data: Any, count: Any, roots: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> None:
            vectors = Vectors(context, builder, data.dtype)
            rows, table = data_pointers(context, builder, signature, args)
            with cgutils.for_range(builder, args[1]) as loop:
                row, w = (_Row.load(vectors, own, loop.index) for own in (rows, table))
                row = _across_lanes(row * w, sign) if sign < 0 else _across_lanes(row, sign) * w
                row.store(rows, loop.index)

        return types.void(data, types.intp, roots), generate

    return intrinsic(lane_pass)


#: The last step of a transform, and the first of the way back, for `count` rows in place.
across_lanes, back_across_lanes = _lane_pass(-1), _lane_pass(1)


@intrinsic
def multiply_spectra(
    typing: Any, x: Any, y: Any, out: Any, count: Any, sign: Any, adds: Any
) -> Any:
    """Store the product of two spectra, or add it. `sign` multiplies y's imaginary part."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Value]) -> None:
        vectors = Vectors(context, builder, out.dtype)
        first, second, result = data_pointers(context, builder, signature, args)

        def emit(adds: int) -> None:
            with cgutils.for_range(builder, args[3]) as loop:
                a, b = (_Row.load(vectors, data, loop.index) for data in (first, second))
                row = a * _Row(vectors, b.real, builder.fmul(b.imag, vectors.splat(args[4])))
                row = row + _Row.load(vectors, result, loop.index) if adds else row
                row.store(result, loop.index)

        for_each_count(builder, args[5], (0, 1), emit)

    return types.void(x, y, out, types.intp, out.dtype, types.intp), generate
