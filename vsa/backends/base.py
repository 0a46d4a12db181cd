"""What vsa needs from an array library beyond the Array API standard."""

import operator
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    from vsa.runtime.primitive import Primitive


class Shaped(Protocol):
    """What the arrays of all libraries share."""

    @property
    def shape(self) -> Any: ...
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> Any: ...


if TYPE_CHECKING:

    class SomeArray(Any):  # type: ignore[misc]
        """The result from lists. Unlike `Any`, it does not let an argument be anything at all."""

    #: The type of an argument, which the result then has.
    ArrayT = TypeVar("ArrayT", bound=Shaped, default=SomeArray)
else:
    ArrayT = TypeVar("ArrayT", bound=Shaped)

#: An array, or a list of vectors or of numbers.
type Vectors[A: Shaped] = A | list[Any] | tuple[Any, ...]
#: An array whose library is known only at run time.
type Array = Any
type DType = Any
type Device = Any
type Namespace = Any
type HostArray = npt.NDArray[Any]

HALF = ("float16", "bfloat16")
WIDE = ("float32", "float64")
REAL = (*WIDE, *HALF)
COMPLEX = ("complex64", "complex128")
SIGNED = ("int8", "int16", "int32", "int64")
INTEGER = (*SIGNED, "uint8", "uint16", "uint32", "uint64")
#: NumPy has no bfloat16, so a host view of one has this dtype.
BFLOAT16_BITS = np.dtype([("bfloat16", np.uint16)])


def precision_of(dtype: str) -> str:
    """The real dtype that vectors of the named one, or their parts, are computed in."""
    return "float64" if dtype in ("float64", "complex128") else "float32"


def host_dtype_name(dtype: np.dtype[Any]) -> str | None:
    return "bfloat16" if dtype == BFLOAT16_BITS else dtype.name


def untraceable[F: Callable[..., Any]](function: F) -> F:
    """Have a compiler call a function of constants while it traces, and keep only the result."""
    # What `torch.compiler.assume_constant_result` does, without importing Torch.
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


class Team(NamedTuple):
    """Threads that a library keeps waiting, and lends. Any others would compete with them."""

    #: Calls a function on each of so many threads, or says that it cannot.
    run: Callable[[Callable[[], None], int], bool]
    #: The library's product of NumPy matrices, or `None` if it cannot take them.
    matmul: Callable[[HostArray, HostArray], HostArray | None]


class Composite:
    """An operand of a primitive that is made of arrays. It has a `shape` and a `dtype` too."""

    @property
    def arrays(self) -> tuple[Array, ...]:
        raise NotImplementedError

    def on_host(self, *views: HostArray) -> Self:
        """The same operand, made of NumPy views of its arrays."""
        raise NotImplementedError


class Backend:
    """One array library. The defaults use nothing but the Array API standard.

    A subclass sets `xp` and `array_types`, and is registered under the entry-point group
    `vsa.backends`, by the name of the library's package.

    Parameters
    ----------
    name : str
        The entry point's name.
    dtypes_of : module, optional
        Where the dtypes are, if not in `xp`.

    Examples
    --------
    >>> import array_api_strict
    >>> class Strict(vsa.Backend):
    ...     xp = array_api_strict
    ...     array_types = (type(xp.zeros(0)),)
    """

    #: The library's Array API namespace.
    xp: Namespace
    #: The classes of its arrays.
    array_types: tuple[type, ...]
    #: Whether it can do everything, and so is among `vsa.available_backends()`.
    general = True
    #: Whether its arrays are their own host views.
    is_host = False
    #: Whether arrays can be assigned to.
    mutable = True
    #: Whether each operation already uses every core, so that our threads would only compete.
    threaded = True
    #: Whether a sum of a half type adds up in float32 unasked, which saves converting it first.
    sums_halves_wide = False
    #: Whether arrays are recipes for chunks, which work must reach through `map_batches`.
    lazy = False

    def __init__(self, name: str, dtypes_of: Namespace = None) -> None:
        self.name, xp = name, dtypes_of or self.xp
        #: Runs work on the threads that the library keeps waiting, if it can lend them.
        self.team: Team | None = None
        self.multiply: Callable[[Array, Array], Array] = operator.mul
        kinds = {n: getattr(xp, n) for n in (*REAL, *COMPLEX, *INTEGER) if hasattr(xp, n)}
        # Libraries in NumPy's mould name a scalar type, which is not what `array.dtype` gives.
        self.dtypes: dict[str, DType] = {
            name: np.dtype(kind) if isinstance(kind, type) else kind for name, kind in kinds.items()
        }
        self.dtype_names: dict[DType, str] = {dtype: name for name, dtype in self.dtypes.items()}

    def with_other(self, other: "Backend") -> "Backend":
        """The backend of a result from arrays of both, or an error that names each."""
        if other is self or (self.lazy and other.is_host):
            return self
        if other.lazy and self.is_host:
            return other
        raise TypeError(
            f"cannot combine a {self.name} array with a {other.name} array; "
            "convert one, for instance with space.asarray"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        from vsa.backends import get_backend

        return get_backend, (self.name,)

    # Number types and devices

    def dtype(self, name: str) -> DType:
        """The named dtype, or an error if the library cannot hold it."""
        if name not in self.dtypes:
            raise ValueError(f"the {self.name} backend has no {name}")
        return self.dtypes[name]

    def nearest_dtype(self, name: str) -> str:
        """The name itself, or that of a dtype which holds the same values here."""
        if name == "int64":
            return self.widest_integer()
        return "float32" if name in HALF and name not in self.dtypes else name

    def dtype_name(self, x: Array) -> str:
        """The name of the dtype of `x`, or an error if vectors cannot have it."""
        name = self.dtype_names.get(x.dtype)
        if name is None:
            raise TypeError(f"vectors hold numbers; convert this array of {x.dtype} to float32")
        return name

    def widest_integer(self) -> str:
        return "int64"

    def widest_float(self, like: Array) -> str:
        """The widest real dtype on the device of `like`."""
        return "float64"

    def astype(self, x: Array, name: str) -> Array:
        dtype = self.dtypes[name]
        return x if x.dtype == dtype else self.xp.astype(x, dtype)

    def devices(self) -> list[str]:
        """The names of the devices that this machine has."""
        return ["cpu"]

    def device(self, name: Device | None) -> Device:
        """The device for a name such as "cuda:0". `None` means the library's default."""
        if name not in (None, "cpu"):
            raise self.unknown_device(name)
        return None

    def device_name(self, device: Device) -> str | None:
        """The name that `device` takes back."""
        return None if device is None else str(device)

    def move(self, x: Array, device: Device) -> Array:
        return x if device is None else x.to_device(device)

    def device_of(self, x: Array) -> Device:
        return x.device

    def unknown_device(self, name: Device) -> ValueError:
        choices = ", ".join(self.devices())
        return ValueError(f"the {self.name} backend has no device {name!r} here; it has {choices}")

    # To and from the host

    def from_numpy(self, array: HostArray, device: Device = None, dtype: DType = None) -> Array:
        """`array` in this library. It may share memory with `array`."""
        return self.xp.asarray(array, dtype=dtype, device=device)

    def to_numpy(self, x: Array) -> HostArray:
        """`x` on the host, with bfloat16 widened to float32. It may share memory with `x`."""
        return np.from_dlpack(x)

    def native(self, x: Array) -> Array:
        """`x` in this machine's byte order."""
        return x

    def constant(
        self, make: Callable[..., HostArray], args: tuple[Any, ...], device: Device, dtype: DType
    ) -> Array:
        """`make(*args)` on a device. Tracers see only the result, so `make` must be pure."""
        return self.from_numpy(make(*args), device, dtype)

    def generate(
        self,
        make: Callable[..., HostArray],
        args: tuple[Any, ...],
        items: Sequence[Any],
        device: Device,
        dtype: DType,
    ) -> Array:
        """`make(*args, items)`, which has a row for each item and can be made in parts."""
        return self.constant(make, (*args, items), device, dtype)

    def keeps_constants(self, like: Array) -> bool:
        """Whether constants for `like` are worth keeping on its device, and safe to keep."""
        return False

    def is_plain(self, x: Array) -> bool:
        """Whether `x` is just its values, with no tracer or autodiff watching."""
        return True

    def is_known(self, x: Array) -> bool:
        """Whether the values of `x` can be looked at, to check them or to branch on them."""
        return self.is_plain(x)

    def untraced(self) -> AbstractContextManager[Any]:
        """A block whose results may be kept, even if a trace is under way."""
        return nullcontext()

    def host_views(self, *arrays: Array, any_size: bool = False) -> tuple[HostArray, ...] | None:
        """NumPy views of the arrays' own memory, or `None` if a CPU kernel cannot serve them.

        Unless `any_size` will do, a library may also keep arrays that are too small to gain.
        """
        return None

    def from_host(self, result: HostArray, like: Array) -> Array:
        """A CPU kernel's result as an array like the one that it was given."""
        return self.from_numpy(result, self.device_of(like))

    def on_cpu(self, x: Array) -> bool:
        """Whether work on `x` runs on the CPU, where blocks should fit the caches."""
        return True

    def on_cuda(self, *arrays: Array) -> bool:
        """Whether the arrays are plain, and on one CUDA device, so that a kernel can serve them."""
        return False

    def cuda_stream(self, x: Array) -> tuple[int, int | None]:
        """The number of the GPU that holds `x`, and the caller's stream unless that is Torch's."""
        raise NotImplementedError

    def cuda_pointer(self, x: Array) -> Any:
        """The address of `x` or a tensor, for Triton; `None` unless contiguous and aligned."""
        raise NotImplementedError

    def cuda_empty(self, like: Array, shape: tuple[int, ...], dtype: DType) -> Array:
        return self.xp.empty(shape, dtype=dtype, device=self.device_of(like))

    def snapshot(self, x: Array) -> Array:
        """A contiguous copy of the values of `x`, which later writes to `x` do not reach."""
        return self.xp.asarray(x, copy=True)

    def read_only(self, x: Array) -> Array:
        """The values of `x` in a form through which `x` cannot be changed."""
        return self.snapshot(x)

    def mark_written(self, x: Array) -> None:
        """Tell the library that `x` was changed through a host view."""

    # Execution

    def apply(
        self, primitive: "Primitive", operands: Sequence[Any], options: dict[str, Any]
    ) -> Any:
        """Run a primitive that no kernel has taken as it stands."""
        if primitive.in_numpy:
            return primitive.definition(*operands, **options)
        return self.run(primitive.definition, *operands, **options)

    def run(self, function: Callable[..., Array], *arrays: Array, **static: Hashable) -> Array:
        """Call a pure function, as one fused operation where the library can."""
        return function(*arrays, **static)

    def map_batches(
        self,
        function: Callable[..., Any],
        *arrays: Array,
        whole: int | Sequence[int] = 1,
        sums: bool = False,
    ) -> Any:
        """Call a function that takes the last `whole` axes whole, and broadcasts over the others.

        `whole` may differ by array, and the function may give a tuple of arrays. If it `sums`, it
        adds over the last of the other axes.
        """
        return function(*arrays)

    def fold(self, step: Callable[..., Array], total: Array, *arrays: Array) -> Array:
        """`total = step(total, *slices)` along the first axis, as a loop even when traced."""
        for i in range(arrays[0].shape[0]):
            total = step(total, *(x[i, ...] for x in arrays))
        return total

    def best_of_shards(
        self, rank: Callable[..., Any], queries: Array, items: Array, k: int, dtype: DType
    ) -> tuple[Array, Array]:
        """For a lazy backend, the k best of what `rank(queries, shard)` finds in each shard."""
        raise NotImplementedError

    def tracers(self) -> dict[str, Callable[[Callable[..., Array]], Callable[..., Array]]]:
        """The library's function transformations that map over, or keep, the first axis."""
        return {}

    def wait(self, x: Array) -> Array:
        """Return `x` once it has been computed."""
        return x

    # Operations that the standard lacks, or that a library gets wrong or slow

    def matmul(self, a: Array, b: Array) -> Array:
        """The matrix product at the full precision of the operands."""
        return a @ b

    def nonzero_or_one(self, x: Array) -> Array:
        return self.xp.where(x == 0, 1.0, x)

    def without_gradient(self, x: Array) -> Array:
        return x

    def cumulative_max(self, x: Array) -> Array:
        """The largest value so far along the last axis."""
        xp, step = self.xp, 1
        while step < x.shape[-1]:
            x = xp.maximum(x, xp.concat([x[..., :step], x[..., :-step]], axis=-1))
            step *= 2
        return x

    def conjugate(self, x: Array) -> Array:
        return self.xp.conj(x)

    def real_parts(self, x: Array) -> Array:
        """Complex vectors as real ones of twice the length, with the same real dot products."""
        return self.xp.concat([self.xp.real(x), self.xp.imag(x)], axis=-1)

    def rfft(self, x: Array) -> Array:
        return self.xp.fft.rfft(x)

    def irfft(self, spectrum: Array, length: int) -> Array:
        return self.xp.fft.irfft(spectrum, n=length)

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        """`xp.take` for indices that are known to be in range and not negative."""
        return self.xp.take(x, indices, axis=axis)

    def clip(self, x: Array, low: float | None, high: float | None) -> Array:
        return self.xp.clip(x, low, high)

    def length(self, x: Array) -> Array:
        """The Euclidean norm over the last axis, with a finite gradient at zero."""
        return self.xp.sqrt(self.xp.sum(self.xp.abs(x) ** 2, axis=-1))

    def top_k(self, scores: Array, k: int) -> tuple[Array, Array]:
        """The k largest along the last axis, and their positions. Of equals the earlier wins."""
        if k == 1:
            order = self.xp.argmax(scores, axis=-1, keepdims=True)
        else:
            order = self.xp.argsort(-scores, axis=-1, stable=True)[..., :k]
        return self.xp.take_along_axis(scores, order, axis=-1), order
