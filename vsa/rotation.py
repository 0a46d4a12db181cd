"""`Rotation`: a seeded orthogonal mixing of any number of elements."""

from dataclasses import dataclass

from vsa.backends import Array, ArrayT, backend_of
from vsa.backends.base import HALF
from vsa.kernels.hadamard import transform
from vsa.kernels.hadamard.matrices import has_transform
from vsa.operands import whole_number
from vsa.registry import MAX_DIM

# These times a power of two come within a fifth of any long length.
_QUICK_ORDERS = (1, 12, 20, 28)


@dataclass(frozen=True)
class Rotation:
    """Random signs and then the orthonormal Hadamard transform, for any length, in n log n steps.

    It keeps lengths and angles, and spreads a few large elements over all of them. Where `fwht`
    does not take n, most of the elements are rotated at the start, at the end and at the start
    again.

    Parameters
    ----------
    n : int
        The length of the last axis.
    seed : int
        Fixes the signs, on every backend and in every release.

    Examples
    --------
    >>> rotation, x = vsa.Rotation(7, seed=1), np.eye(7)
    >>> np.allclose(rotation(x) @ rotation(x).T, x), np.allclose(rotation.inverse(rotation(x)), x)
    (True, True)
    """

    n: int
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", whole_number(self.n, "n", 1))
        object.__setattr__(self, "seed", whole_number(self.seed, "seed", 0))
        if self.n > MAX_DIM:
            raise ValueError(f"n can be at most {MAX_DIM:,}, not {self.n:,}")

    def __call__(self, x: ArrayT) -> ArrayT:
        """Rotate vectors.

        Parameters
        ----------
        x : array of shape (..., n)

        Returns
        -------
        array of shape (..., n)
            Integers become floats.

        Examples
        --------
        >>> abs(vsa.Rotation(4)(np.array([2.0, 0, 0, 0]))).tolist()
        [1.0, 1.0, 1.0, 1.0]
        """
        result: ArrayT = self._mix(x, False)
        return result

    def inverse(self, x: ArrayT) -> ArrayT:
        """Rotate vectors back.

        Parameters
        ----------
        x : array of shape (..., n)

        Returns
        -------
        array of shape (..., n)

        Examples
        --------
        >>> rotation = vsa.Rotation(4)
        >>> rotation.inverse(rotation(np.arange(4.0))).tolist()
        [0.0, 1.0, 2.0, 3.0]
        """
        result: ArrayT = self._mix(x, True)
        return result

    def _mix(self, x: Array, is_inverse: bool) -> Array:
        backend, n = backend_of(x), self.n
        if x.shape[-1:] != (n,):
            raise ValueError(f"{self} takes a last axis of length {n}, not shape {tuple(x.shape)}")

        def rotated(part: Array, step: int) -> Array:
            signs = f"vsa.rotation:{self.seed}:{step}"
            return transform(part, exponent=0.5, transposed=is_inverse, signs=signs)

        if has_transform(n):
            return rotated(x, 0)
        length = max([m << (n // m).bit_length() - 1 for m in _QUICK_ORDERS if m <= n])
        dtype = backend.dtype_name(x := backend.native(x))
        x = backend.astype(x, "float32") if dtype in HALF else x
        for step in (2, 1, 0) if is_inverse else (0, 1, 2):
            start = n - length if step == 1 else 0
            part = rotated(x[..., start : start + length], step)
            x = backend.astype(x, backend.dtype_name(part))
            x = backend.xp.concat([x[..., :start], part, x[..., start + length :]], axis=-1)
        return backend.astype(x, dtype) if dtype in HALF else x
