"""A third party's backend: MArray, whose masked arrays follow the Array API."""

import numpy as np
from marray import numpy as masked

import vsa


class MArrayBackend(vsa.Backend):
    xp = masked
    array_types = (type(xp.zeros(0)),)

    def to_numpy(self, x: vsa.Array) -> vsa.Array:
        return np.where(x.mask, np.zeros_like(x.data), x.data)

    def move(self, x: vsa.Array, device: object) -> vsa.Array:
        return x  # There is only the CPU, and MArray's `to_device` gives no array back.
