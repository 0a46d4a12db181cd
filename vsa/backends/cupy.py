"""CuPy."""

from contextlib import suppress
from typing import Any

import array_api_compat.cupy
import cupy
import numpy as np

from vsa.backends.base import Array, Backend, Device, DType, HostArray


class CuPyBackend(Backend):
    xp = array_api_compat.cupy
    array_types = (cupy.ndarray,)

    def __init__(self, name: str) -> None:
        super().__init__(name)
        with suppress(ImportError):  # CuPy has bfloat16 only if this is installed.
            import ml_dtypes

            self.dtypes["bfloat16"] = np.dtype(ml_dtypes.bfloat16)
            self.dtype_names[self.dtypes["bfloat16"]] = "bfloat16"

    def devices(self) -> list[str]:
        count = cupy.cuda.runtime.getDeviceCount() if cupy.is_available() else 0
        return [f"cuda:{index}" for index in range(count)]

    def device(self, name: Device | None) -> Device:
        if not self.devices():
            raise ValueError("CuPy is installed but finds no GPU")
        if isinstance(name, cupy.cuda.Device):
            return name
        if name in (None, "cuda"):
            return cupy.cuda.Device()
        if name not in self.devices():
            raise self.unknown_device(name)
        return cupy.cuda.Device(self.devices().index(name))

    def device_name(self, device: Device) -> str:
        return f"cuda:{device.id}"

    def move(self, x: Array, device: Device) -> Array:
        return self.from_numpy(x, device)

    def from_numpy(self, array: HostArray, device: Device = None, dtype: DType = None) -> Array:
        with cupy.cuda.Device(None if device is None else device.id):
            # Blocking, because a kept constant may next be read on another stream.
            return cupy.asarray(array, dtype, blocking=True)

    def to_numpy(self, x: Array) -> HostArray:
        is_bfloat16 = self.dtype_names.get(x.dtype) == "bfloat16"
        return np.asarray(cupy.asnumpy(x), np.float32 if is_bfloat16 else None)

    def keeps_constants(self, like: Array) -> bool:
        return True

    def on_cpu(self, x: Array) -> bool:
        return False

    def on_cuda(self, *arrays: Array) -> bool:
        return all(x.data.device_id == arrays[0].data.device_id for x in arrays)

    def cuda_stream(self, x: Array) -> tuple[int, int | None]:
        return x.data.device_id, cupy.cuda.get_current_stream(x.data.device_id).ptr

    def cuda_pointer(self, x: Array) -> Any:
        return x.data.ptr if x.flags.c_contiguous and x.data.ptr % 16 == 0 else None

    def cuda_empty(self, like: Array, shape: tuple[int, ...], dtype: DType) -> Array:
        return cupy.empty(shape, dtype)  # A kernel's launch has made its device the current one.

    def snapshot(self, x: Array) -> Array:
        return x.copy()

    def wait(self, x: Array) -> Array:
        x.device.synchronize()
        return x

    def real_parts(self, x: Array) -> Array:
        return cupy.ascontiguousarray(x).view(x.real.dtype)

    def clip(self, x: Array, low: float | None, high: float | None) -> Array:
        return x.clip(low, high)
