"""Users' matrices of features and labels, checked and in compressed rows."""

from typing import Any

import numpy as np
from scipy import sparse

from vsa.arrays import beside
from vsa.backends import Array, HostArray, find_backend, namespace, to_numpy

Matrix = Any

MAX_FEATURES, MAX_LABELS = 1 << 26, 1 << 24


def as_features(features: Any) -> Matrix:
    """A float32 CSR array. It may share memory with what was given."""
    matrix = _as_csr(features, "features", MAX_FEATURES)
    if not (finite := np.isfinite(matrix.data)).all():
        row = row_of(matrix, int(np.argmin(finite)))
        raise ValueError(f"row {row} of the features has a value that is not finite in float32")
    return matrix


def as_labels(labels: Any, rows: int) -> Matrix:
    """A CSR array that stores only ones."""
    matrix = _as_csr(labels, "labels", MAX_LABELS)
    if matrix.shape[0] != rows:
        raise ValueError(f"there are {rows} rows, but labels for {matrix.shape[0]}")
    if (wrong := matrix.data != 1).any():
        place = int(np.argmax(wrong))
        raise ValueError(
            f"the labels must be a matrix of 0 and 1 with a column for each label, "
            f"but row {row_of(matrix, place)} holds {matrix.data[place]:g}"
        )
    return matrix


def row_of(matrix: Matrix, place: int) -> int:
    """The row of a stored element."""
    return int(np.searchsorted(matrix.indptr, place, side="right")) - 1


def owners(matrix: Matrix) -> HostArray:
    """The row of each stored element."""
    ends = matrix.indptr
    return np.arange(ends.size - 1).repeat(ends[1:] - ends[:-1])


def with_values(matrix: Matrix, values: HostArray) -> Matrix:
    """A matrix that has other values in the same places."""
    # SciPy's constructor, or even `copy`, would be much of the time that predicting one row takes.
    twin = object.__new__(type(matrix))
    twin.__dict__.update(vars(matrix), data=values)
    return twin


def densified(matrix: Matrix, like: Array) -> Array:
    """A dense float32 matrix beside the array `like`. Only the nonzeros travel."""
    if isinstance(like, np.ndarray):
        return matrix.toarray()
    values = beside(matrix.data, like)
    dense = namespace(like).zeros(matrix.shape, dtype=values.dtype, device=values.device)
    dense[beside(owners(matrix), like), beside(matrix.indices, like, "int64")] = values
    return dense


def checked_csr(matrix: Matrix) -> Matrix:
    """The matrix, if its indices are in range. SciPy does not check that; kernels need it."""
    ends, indices = matrix.indptr, matrix.indices
    size, bound = matrix.shape[::-1] if matrix.format == "csc" else matrix.shape
    if ends.size != size + 1 or ends[0] or (ends[1:] < ends[:-1]).any() or ends[-1] > indices.size:
        raise ValueError("a sparse matrix is damaged: its `indptr` does not delimit its elements")
    if indices.size != matrix.data.size or (
        indices.size and not 0 <= indices.min() <= indices.max() < bound
    ):
        raise ValueError(f"a sparse matrix is damaged: its `indices` must lie below {bound}")
    return matrix


def column_sums(matrix: Matrix, values: HostArray | None = None) -> HostArray:
    """The sum in each column of `values`, one for each stored element; or their count."""
    return np.bincount(matrix.indices, values, minlength=matrix.shape[1])


def used_columns(matrix: Matrix, also: HostArray | None = None) -> tuple[HostArray, Matrix]:
    """The columns that hold anything, with `also`, and the matrix of just those."""
    used = np.zeros(matrix.shape[1], bool)
    used[matrix.indices] = True
    if also is not None:
        used[also] = True
    columns = np.flatnonzero(used)
    places = np.empty(matrix.shape[1], matrix.indices.dtype)
    places[columns] = np.arange(columns.size)
    parts = matrix.data, places[matrix.indices], matrix.indptr
    return columns, sparse.csr_array(parts, shape=(matrix.shape[0], columns.size))


def _as_csr(given: Any, name: str, limit: int) -> Matrix:
    if not sparse.issparse(given):
        try:
            given = to_numpy(given) if find_backend(given) else np.asarray(given, np.float64)
        except (ValueError, TypeError) as error:
            raise ValueError(f"the {name} must be a matrix of numbers: {error}") from None
    if given.ndim != 2 or given.dtype.kind not in "biuf":
        raise ValueError(
            f"the {name} must be a real matrix with a row for each example, "
            f"not {given.dtype} of shape {given.shape}"
        )
    if given.shape[1] > limit:
        raise ValueError(f"there can be up to {limit:,} {name}, not {given.shape[1]:,}")
    if getattr(given, "format", None) in ("csr", "csc"):
        checked_csr(given)
    matrix = given
    if not (isinstance(given, sparse.csr_array) and given.dtype == np.float32 and _is_plain(given)):
        with np.errstate(over="ignore"):
            matrix = sparse.csr_array(given.astype(np.float32, copy=False))
    if not (_is_plain(matrix) and matrix.has_canonical_format and matrix.data.all()):
        matrix = sparse.csr_array(
            (matrix.data, matrix.indices, matrix.indptr), matrix.shape, copy=True
        )
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def _is_plain(matrix: Matrix) -> bool:
    """Whether its arrays are as kernels take them."""
    data, indices, ends = matrix.data, matrix.indices, matrix.indptr
    is_flat = data.flags.c_contiguous and indices.flags.c_contiguous and ends.flags.c_contiguous
    return bool(is_flat and indices.dtype == ends.dtype and ends[-1] == data.size)
