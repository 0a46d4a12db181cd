"""NumPy."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from vsa.backends.base import Array, Backend, Device, DType, HostArray, Namespace

if TYPE_CHECKING:
    from vsa.runtime.primitive import Primitive


class NumPyBackend(Backend):
    array_types = (np.ndarray,)
    is_host = True
    threaded = False

    def __init__(self, name: str) -> None:
        super().__init__(name, dtypes_of=np)

    @cached_property
    def xp(self) -> Namespace:
        import array_api_compat.numpy  # It loads all of NumPy, which takes longer than vsa does.

        return array_api_compat.numpy

    def device(self, name: Device | None) -> Device:
        return super().device(name) or "cpu"

    def native(self, x: Array) -> Array:
        return x if x.dtype.isnative else x.astype(x.dtype.newbyteorder("="))

    def apply(
        self, primitive: "Primitive", operands: Sequence[Any], options: dict[str, Any]
    ) -> Any:
        for x in operands:
            if not x.dtype.isnative:
                return primitive.call(*map(self.native, operands), **options)
        return primitive.definition(*operands, **options)

    def from_numpy(self, array: HostArray, device: Device = None, dtype: DType = None) -> Array:
        return np.asarray(array, dtype)

    def to_numpy(self, x: Array) -> HostArray:
        return np.asarray(x)

    def host_views(self, *arrays: Array, any_size: bool = False) -> tuple[HostArray, ...] | None:
        return arrays

    def from_host(self, result: HostArray, like: Array) -> Array:
        return result

    def snapshot(self, x: Array) -> Array:
        return np.array(x, order="C")

    def read_only(self, x: Array) -> Array:
        view = x.view()
        view.flags.writeable = False
        return view

    def cumulative_max(self, x: Array) -> Array:
        return np.maximum.accumulate(x, axis=-1)

    def real_parts(self, x: Array) -> Array:
        return np.ascontiguousarray(x).view(x.real.dtype)

    def rfft(self, x: Array) -> Array:
        # With the default norm NumPy transforms float32 in double precision, at half the speed.
        spectrum = np.fft.rfft(x, norm="forward")
        spectrum *= x.shape[-1]
        return spectrum

    def irfft(self, spectrum: Array, length: int) -> Array:
        return np.fft.irfft(spectrum, length)

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        return x.take(indices, axis)

    def clip(self, x: Array, low: float | None, high: float | None) -> Array:
        return x.clip(low, high)

    def length(self, x: Array) -> Array:
        return np.sqrt(np.vecdot(x, x).real)
