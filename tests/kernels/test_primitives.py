"""Every CPU kernel against its definition in float64, on structured input."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import hadamard
from structured import DIMS, FLOATS, agree, batches, examples, fenced, seeds, vectors, wide

import vsa
from vsa import kernels
from vsa.kernels.division import _key_gradient
from vsa.kernels.hadamard.matrices import matrix, paley_orders
from vsa.kernels.permutation import reorder
from vsa.kernels.phasors import phasors
from vsa.kernels.products import product
from vsa.kernels.projection import Finish, project
from vsa.kernels.signs import tie_signs
from vsa.kernels.similarity import _across, length
from vsa.kernels.sparse_sums import Terms, sum_products
from vsa.memory.index.ranking import top_k
from vsa.random import draws
from vsa.runtime.rows import Rows

pytestmark = pytest.mark.filterwarnings("ignore:invalid value")
floats = pytest.mark.parametrize("dtype", FLOATS)
dims = st.sampled_from(DIMS)
scales = st.sampled_from([1.0, 1.0, 1e-30, 1e-20, 1e20, 1e30])


def pair(data, dim, dtype):
    return [data.draw(vectors(batch, dim, dtype, nan=True)) for batch in data.draw(batches)]


def norms(x):
    return np.linalg.norm(wide(x), axis=-1, keepdims=True)


def units(x):
    return wide(x) / np.where(norms(x) == 0, 1, norms(x))


def by_matrices(x, transposed=False):
    orders = paley_orders(n := x.shape[-1])
    power = n // int(np.prod(orders))
    factors = [matrix(order, transposed) for order in orders]
    factors += [hadamard(min(power, 128)), hadamard(max(1, power // 128))]
    y = wide(x).reshape(-1, *map(len, factors))
    for factor in factors:
        y = np.tensordot(y, factor.astype(float), (1, 1))
    return y.reshape(x.shape)


@pytest.mark.parametrize("dtype", [*FLOATS, "float16"])
@examples(60)
@given(st.data(), st.sampled_from([1, 1, 1, 12, 20, 28, 36, 68, 100, 240]), st.integers(0, 12))
def test_transform(dtype, data, order, bits):
    n = order << (bits if order == 1 else bits // 2)
    x = data.draw(vectors(data.draw(batches)[0], n, dtype, nan=True))
    rounding = 1 if dtype == "float16" else 16
    agree(vsa.fwht(x, norm="ortho"), by_matrices(x) / n**0.5, norms(x), rounding)
    agree(vsa.ifwht(x.T, 0, "ortho").T, by_matrices(x, True) / n**0.5, norms(x), rounding)
    rotated = vsa.Rotation(n)(x)
    agree(vsa.Rotation(n).inverse(rotated), wide(x) + 0 * norms(x), norms(x), 2 * rounding)
    same = fenced(x)
    agree(vsa.fwht(same, norm="ortho", out=same), by_matrices(x) / n**0.5, norms(x), rounding)


@floats
@pytest.mark.parametrize("shape", [(1, 1 << 19), (3, 1 << 17), (515, 1024), (130, 1536)])
def test_transforms_that_threads_share(dtype, shape, rng):
    x = fenced(rng.random(shape).astype(dtype))
    expected = vsa.kernels.hadamard.transform.declared.definition(wide(x))
    agree(vsa.fwht(x), expected)
    agree(vsa.fwht(fenced(x.T), axis=0).T, expected)


@floats
@examples(60)
@given(st.data(), st.sampled_from([*DIMS, 12, 20, 48, 80, 96, 128, 240, 256, 400, 1024, 10_000]))
def test_circular_convolution(dtype, data, dim):
    x, y = pair(data, dim, dtype)
    a, b, size = np.fft.rfft(wide(x)), np.fft.rfft(wide(y)), norms(x) * norms(y)
    agree(kernels.circular_convolve(x, y), np.fft.irfft(a * b, dim), size)
    agree(kernels.circular_correlate(x, y), np.fft.irfft(a * b.conj(), dim), size)
    sums = kernels.circular_convolve(x, y, sums=True)
    agree(sums, np.fft.irfft(a * b, dim).sum(axis=-2), size.sum(axis=-2))


@floats
@examples(40)
@given(st.data(), st.integers(0, 13))
def test_dyadic_convolution(dtype, data, bits):
    x, y = pair(data, 1 << bits, dtype)
    expected, size = by_matrices(by_matrices(x) * by_matrices(y)) / 2**bits, norms(x) * norms(y)
    agree(kernels.dyadic_convolve(x, y), expected, size)
    agree(kernels.dyadic_convolve(x, y, sums=True), expected.sum(axis=-2), size.sum(axis=-2))


@pytest.mark.parametrize("dtype", [*FLOATS, "complex64", "int8"])
@examples(40)
@given(st.data(), dims, seeds)
def test_sums_of_products(dtype, data, dim, rng):
    x, y = pair(data, dim, dtype)
    size = np.abs(wide(x) * y).sum(axis=-2)
    agree(kernels.multiply_accumulate(x, y), (wide(x) * y).sum(axis=-2), size)

    table = data.draw(vectors((6,), dim, dtype))
    indices = fenced(rng.integers(-1, 6, x.shape[:-1]))
    rows = np.concatenate([wide(table), np.zeros((1, dim))])[indices] * np.nan_to_num(y)
    found = kernels.multiply_accumulate(Rows(table, indices), np.nan_to_num(y))
    agree(found, rows.sum(axis=-2), np.abs(rows).sum(axis=-2))
    with pytest.raises(IndexError):
        kernels.multiply_accumulate(Rows(table, indices * 0 + 6), y)


@pytest.mark.parametrize("dtype", [FLOATS[0], "complex64"])
@examples(10)
@given(st.data(), st.sampled_from([511, 513, 4097]), st.booleans())
def test_large_products(dtype, data, dim, conjugate):
    x, y = (data.draw(vectors(batch, dim, dtype)) for batch in [(3, 131), (3, 1)])
    expected = wide(x) * (y.conj() if conjugate else y)
    agree(product(x, y, conjugate=conjugate), expected, np.abs(expected))


@pytest.mark.parametrize("dtype", [FLOATS[0], "int8"])
@examples(30)
@given(st.data(), dims, st.integers(1, 4), seeds)
def test_sparse_sums(dtype, data, dim, factors, rng):
    tables = [data.draw(vectors((5,), dim, dtype)) for _ in range(factors)]
    sizes = rng.choice([0, 1, 31, 32, 33], rng.choice([1, 31, 33]))
    terms = Terms.of(rng.integers(5, size=(sizes.sum(), factors)), sizes)
    products = reduce(
        np.multiply, [wide(t)[own] for t, own in zip(tables, terms.rows.T, strict=True)]
    )
    members = terms.owners() == np.arange(len(sizes))[:, None]
    agree(sum_products(tables, terms), members @ products, members @ np.abs(products))


@floats
@examples(60)
@given(st.data(), dims, scales, scales)
def test_lengths_and_cosines(dtype, data, dim, x_scale, y_scale):
    x, y = pair(data, dim, dtype)
    x, y = (x if x_scale == 1 else x * x_scale), (y if y_scale == 1 else y * y_scale)
    agree(length(x)[..., None], norms(x), rounding=256)
    agree(kernels.rescale(x, 3.0), 3 * units(x), rounding=256)
    agree(kernels.cosine(x, y), np.sum(units(x) * units(y), axis=-1), 1)
    expected = wide(y) - np.sum(y * units(x), axis=-1, keepdims=True) * units(x)
    agree(_across(y, x, np.full(expected.shape[:-1], 2, dtype)), 2 * expected, norms(y))


def guarded(z, key):
    floor = np.mean(key**2, axis=-1, keepdims=True) / 16
    return z * key / np.maximum(key**2, np.where(floor == 0, 1, floor))


@floats
@examples(60)
@given(st.data(), dims, scales)
def test_guarded_division(dtype, data, dim, scale):
    z, key = pair(data, dim, dtype)
    key = np.nan_to_num(key * scale)
    agree(kernels.guarded_divide(z, key), guarded(wide(z), wide(key)), rounding=256)


@floats
@examples(30)
@given(st.data(), dims, st.sampled_from([1.0, 1e-16, 1e16]), seeds)
def test_the_gradient_of_guarded_division(dtype, data, dim, scale, rng):
    z, key = (np.nan_to_num(v * scale) for v in pair(data, dim, dtype))
    g = rng.normal(size=np.broadcast_shapes(z.shape, key.shape)).astype(dtype)
    expected = _key_gradient.declared.definition(wide(g), wide(z), wide(key))
    agree(_key_gradient(fenced(g), z, key), expected, rounding=1024)


@pytest.mark.parametrize("dtype", [*FLOATS, "int8"])
@examples(40)
@given(st.data(), dims)
def test_majority(dtype, data, dim):
    x = data.draw(vectors((3,), dim, dtype, nan=True))
    expected = np.sign(wide(x))
    for row, result in zip(np.nan_to_num(expected), expected, strict=True):
        latest = row[row != 0][-1] if row.any() else 1
        for i in range(dim):
            latest = row[i] or latest
            result[i] = result[i] or latest * tie_signs(dim)[i]
    agree(kernels.majority(x, dim), expected, 0)


@examples(30)
@given(st.data(), dims, scales, seeds)
def test_permutations_and_phasors(data, dim, scale, rng):
    x, order = data.draw(vectors((2, 3), dim, "float32")), rng.permutation(dim)
    agree(reorder(x, sources=lambda: fenced(order), arguments=()), x[..., order], 0)
    z = data.draw(vectors((3,), dim, "complex64")) * scale
    agree(kernels.unit_magnitude(z), np.exp(1j * np.angle(wide(z) + 0.0)))
    rows, rates = data.draw(vectors((3,), 2, "float64")), fenced(rng.normal(size=(2, dim)))
    agree(phasors(rows, rates, "float32"), np.exp(2j * np.pi * rows @ rates))


@examples(25)
@given(st.data(), dims, st.sampled_from([1, 8, 16, 64]), st.booleans(), seeds)
def test_projection(data, dim, n, is_complex, rng):
    rows = data.draw(vectors((3,), rng.integers(1, n + 1), "float32"))
    finish = Finish(dim, is_complex)
    diagonals = fenced(rng.choice([-1, 1], (3, -(-finish.columns // n), n)).astype("float32"))
    y = np.pad(wide(rows), [(0, 0), (0, n - rows.shape[1])])[:, None]
    for signs in diagonals:
        y = (y * signs) @ hadamard(n)
    agree(project(rows, diagonals, finish), finish(y.reshape(3, -1)), norms(rows) * n**1.5)


@examples(12)
@given(
    st.data(),
    st.sampled_from([257, 515]),
    st.sampled_from([1023, 1025]),
    st.sampled_from([64, 65, 127]),
)
def test_matrix_product(data, m, k, n):
    a, b = data.draw(vectors((m,), k, "float32")), data.draw(vectors((k,), n, "float32"))
    agree(kernels.matmul(a, b), wide(a) @ b, norms(a) * norms(b.T).T)


@floats
@examples(60)
@given(
    st.data(),
    dims,
    st.sampled_from([1, 2, 64, 65, 256, 257]),
    st.sampled_from([np.nan, -np.inf, None]),
)
def test_top_k(dtype, data, n, k, spoiled):
    scores, k = data.draw(vectors((3,), n, dtype, nan=True)), min(k, n)
    if spoiled is not None:
        scores[1, 1:] = spoiled
    clean = np.where(np.isnan(scores), -np.inf, scores)
    order = np.argsort(-clean, stable=True)[:, :k]
    best, places = top_k(scores, k=k)
    np.testing.assert_array_equal(places, order)
    np.testing.assert_array_equal(best, np.take_along_axis(clean, order, -1))


@floats
@examples(20)
@given(dims, seeds)
def test_random_numbers(dtype, size, rng):
    sources = fenced(rng.integers(2**64, size=(3, 2), dtype=np.uint64))
    words = draws._words(sources, draw=2, blocks=size)
    agree(words, draws._words.declared.definition(sources, draw=2, blocks=size))
    words[0, :4] = 0, 2**32 - 1, 2**32 - 1, 0
    for convert in (draws._signs, draws._uniform, draws._normal):
        expected = convert.declared.definition(words, dtype=float)
        agree(
            convert(fenced(words), dtype=np.dtype(dtype)),
            expected,
            rounding=4096 if dtype == "float64" else 1,
        )
