"""array-api-strict: the bare standard, which shows up code that leans on one library."""

import array_api_strict as xp
import numpy as np

from vsa.backends.base import Array, Backend, Device, HostArray


class StrictBackend(Backend):
    xp = xp
    array_types = (type(xp.zeros(0)),)
    general = False

    def devices(self) -> list[str]:
        return ["CPU_DEVICE", "device1"]

    def device(self, name: Device | None) -> Device:
        if isinstance(name, str) and name not in self.devices():
            raise self.unknown_device(name)
        return xp.Device(name) if isinstance(name, str) else name

    def device_name(self, device: Device) -> str | None:
        return next((name for name in self.devices() if self.device(name) == device), None)

    def to_numpy(self, x: Array) -> HostArray:
        return np.from_dlpack(x.to_device(xp.Device("CPU_DEVICE")))
