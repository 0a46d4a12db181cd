"""A third party's backend: MArray, whose masked arrays follow the Array API."""

import numpy as np
from marray import numpy as masked

import vsa


class MArrayBackend(vsa.Backend):
    xp = masked
    array_types = (type(xp.zeros(0)),)

    def to_numpy(self, x: vsa.Array) -> vsa.Array:
        return np.where(x.mask, np.zeros_like(x.data), x.data)
