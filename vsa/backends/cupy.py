"""CuPy."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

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
        # Torch cannot view negative strides.
        return all(x.device == arrays[0].device and min(x.strides, default=0) >= 0 for x in arrays)

    @contextmanager
    def as_tensors(self, *arrays: Array) -> Iterator[tuple[Array, ...]]:
        import torch  # Triton asks it for the device and the stream.

        index = arrays[0].device.id
        address = cupy.cuda.get_current_stream(index).ptr
        stream = torch.cuda.get_stream_from_external(address, index)
        with torch.cuda.device(index), torch.cuda.stream(stream):
            yield tuple(map(torch.utils.dlpack.from_dlpack, arrays))

    def wait(self, x: Array) -> Array:
        x.device.synchronize()
        return x

    def real_parts(self, x: Array) -> Array:
        return cupy.ascontiguousarray(x).view(x.real.dtype)

    def clip(self, x: Array, low: float | None, high: float | None) -> Array:
        return x.clip(low, high)
