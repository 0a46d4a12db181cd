"""Array operations that behave the same, and run well, on every backend."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any

from vsa.backends import Array, Backend, DType, HostArray, backend_of, to_numpy
from vsa.backends.base import COMPLEX, HALF, INTEGER

Binary = Callable[[Array, Array], Array]

#: Down to this length, the squares that matter are normal float32 numbers.
SAFE_LENGTH = 1e-14

_DEVICE_BLOCK_ELEMENTS = 1 << 27


def rfft(x: Array) -> Array:
    """The real Fourier transform over the last axis.

    Parameters
    ----------
    x : real array of shape (..., n)

    Returns
    -------
    complex array of shape (..., n // 2 + 1)
        Unscaled, as from `numpy.fft.rfft`.

    Examples
    --------
    >>> vsa.kernels.rfft(np.ones(4)).real.tolist()
    [4.0, 0.0, 0.0]
    """
    return backend_of(x).rfft(x)


def irfft(spectrum: Array, length: int) -> Array:
    """The inverse of `rfft`.

    Parameters
    ----------
    spectrum : complex array of shape (..., length // 2 + 1)
    length : int

    Returns
    -------
    real array of shape (..., length)

    Examples
    --------
    >>> vsa.kernels.irfft(np.array([4 + 0j, 0, 0]), 4).tolist()
    [1.0, 1.0, 1.0, 1.0]
    """
    return backend_of(spectrum).irfft(spectrum, length)


def ceil_div(a: int, b: int) -> int:
    return (a + b - 1) // b


def block_elements(on_cpu: int, like: Array) -> int:
    """The size of a block of work. On a GPU each operation costs, and blocks only bound memory."""
    return on_cpu if backend_of(like).on_cpu(like) else max(on_cpu, _DEVICE_BLOCK_ELEMENTS)


def clip(x: Array, low: float | None, high: float | None) -> Array:
    """Limit the elements to a range, as `xp.clip` does but without its overhead.

    Parameters
    ----------
    x : real array
    low, high : float or None
        None leaves that side open.

    Returns
    -------
    array of the same shape

    Examples
    --------
    >>> vsa.kernels.clip(np.array([-2.0, 0.5, 3.0]), None, 1).tolist()
    [-2.0, 0.5, 1.0]
    """
    return backend_of(x).clip(x, low, high)


def constant(
    make: Callable[..., HostArray], *args: Any, like: Array, dtype: DType | None = None
) -> Array:
    """A table that NumPy makes, as an array of any library that is safe under `jit` and `compile`.

    Parameters
    ----------
    make : function that gives a NumPy array
        It must be pure, because a GPU keeps the result if the arguments are hashable.
    *args
        Its arguments.
    like : array
        The result is in its library and on its device.
    dtype : dtype of that library, optional

    Returns
    -------
    array
        `make(*args)`.

    Examples
    --------
    >>> vsa.kernels.constant(np.arange, 3, like=np.ones(3)).tolist()
    [0, 1, 2]
    """
    backend = backend_of(like)
    device = backend.device_of(like)
    if backend.keeps_constants(like) and all(isinstance(arg, Hashable) for arg in args):
        return _kept_constant(backend, make, args, backend.device_name(device), dtype)
    return backend.constant(make, args, device, dtype)


@lru_cache(maxsize=128)
def _kept_constant(
    backend: Backend, make: Callable[..., HostArray], args: Any, device: str, dtype: DType
) -> Array:
    with backend.untraced():
        return backend.constant(make, args, backend.device(device), dtype)


def moved_axis(x: Array, source: int, target: int) -> Array:
    """`xp.moveaxis`, which `torch.func.vmap` cannot map."""
    order = [axis for axis in range(x.ndim) if axis != source % x.ndim]
    order.insert(target % x.ndim, source % x.ndim)
    return backend_of(x).xp.permute_dims(x, tuple(order))


def beside(values: HostArray, like: Array, dtype: str | None = None) -> Array:
    """A NumPy array in the library, and on the device, of the array `like`."""
    backend = backend_of(like)
    wanted = None if dtype is None else backend.dtype(dtype)
    return backend.from_numpy(values, backend.device_of(like), wanted)


def moved(x: Array, like: Array, dtype: str | None = None) -> Array:
    """Any backend's array in the library, and on the device, of the array `like`."""
    backend = backend_of(like)
    if backend_of(x) is not backend:
        return beside(to_numpy(x), like, dtype)
    return backend.move(x if dtype is None else backend.astype(x, dtype), backend.device_of(like))


def surely(condition: Array) -> bool:
    """Whether a 0-d condition is known to hold. Under tracing it is not known."""
    return backend_of(condition).is_known(condition) and bool(condition)


def is_complex(x: Array) -> bool:
    return backend_of(x).dtype_names[x.dtype] in COMPLEX


def is_integer(x: Array) -> bool:
    return backend_of(x).dtype_names[x.dtype] in INTEGER


def conjugate(x: Array) -> Array:
    """The complex conjugate; real arrays are returned as they are."""
    return backend_of(x).conjugate(x) if is_complex(x) else x


def real_part(x: Array) -> Array:
    return backend_of(x).xp.real(x) if is_complex(x) else x


def squared_magnitude(x: Array) -> Array:
    if not is_complex(x):
        return x * x
    xp = backend_of(x).xp
    real, imaginary = xp.real(x), xp.imag(x)
    return real * real + imaginary * imaginary


def nonzero_or_one(x: Array) -> Array:
    """`x` with its zeros replaced, as a divisor for numerators that are zero there too."""
    return backend_of(x).nonzero_or_one(x)


def is_moderate(lengths: Array) -> bool:
    """Whether lengths are seen to be far from the ends of float32's range.

    Only those on the CPU are looked at, since looking would make a GPU wait.
    """
    backend = backend_of(lengths)
    views = backend.host_views(backend.without_gradient(lengths), any_size=True)
    if views is None:
        return False
    return bool(views[0].min(initial=1) > SAFE_LENGTH and views[0].max(initial=1) < 1 / SAFE_LENGTH)


def exact_scales(x: Array) -> Array:
    """For each vector, the power of two that brings its largest element near 1: (..., 1).

    Multiplying by it rounds nothing, and then no square overflows or vanishes.
    """
    backend = backend_of(x)
    xp, x = backend.xp, backend.without_gradient(x)
    peaks = xp.max(xp.abs(backend.real_parts(x) if is_complex(x) else x), axis=-1, keepdims=True)
    peaks = backend.nonzero_or_one(peaks)
    limit = 2.0 ** (1000 if backend.dtype_name(peaks) == "float64" else 120)
    return 0.5 ** xp.round(xp.log2(clip(peaks, 1 / limit, limit)))


def total(x: Array, axis: int) -> Array:
    """A sum that neither wraps nor stalls: integers widen, and half types add up in float32."""
    backend = backend_of(x)
    name = backend.dtype_names[x.dtype]
    if name in HALF and not backend.sums_halves_wide:
        return backend.astype(backend.xp.sum(x, axis=axis, dtype=backend.xp.float32), name)
    if name == "int8":
        return backend.xp.sum(x, axis=axis, dtype=backend.xp.int32)
    return backend.xp.sum(x, axis=axis)


def padded(x: Array, extent: int, axis: int = -1) -> Array:
    """`x` with zeros at the end of an axis, up to `extent`."""
    if x.shape[axis] == extent:
        return x
    backend, margin = backend_of(x), list(x.shape)
    margin[axis] = extent - x.shape[axis]
    zeros = backend.xp.zeros(tuple(margin), dtype=x.dtype, device=backend.device_of(x))
    return backend.xp.concat([x, zeros], axis=axis)


def broadcast_shape(a: Sequence[int], b: Sequence[int]) -> tuple[int, ...]:
    """The shape that two shapes broadcast to. Plain Python, so that it can be traced."""
    longer, shorter = (a, b) if len(a) >= len(b) else (b, a)
    shape = list(longer)
    for axis in range(-len(shorter), 0):
        if shape[axis] == 1:
            shape[axis] = shorter[axis]
        elif shorter[axis] != 1 and shorter[axis] != shape[axis]:
            raise ValueError(f"shapes {tuple(a)} and {tuple(b)} do not broadcast")
    return tuple(shape)
