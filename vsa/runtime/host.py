"""Doing another library's CPU work in NumPy."""

from collections.abc import Callable

import numpy as np

from vsa.backends import Array, backend_of


def on_host(function: Callable[..., Array], *arrays: Array) -> Array:
    """The function's result, by way of NumPy views if there are any.

    NumPy has the least overhead, and JAX would compile anew for every shape.
    """
    backend = backend_of(arrays[0])
    views = backend.host_views(*arrays, any_size=True)
    if views is None or views[0].dtype.kind == "V":  # NumPy cannot compute in bfloat16.
        return function(*arrays)
    result = function(*views)
    return arrays[0] if result is views[0] else backend.from_host(np.asarray(result), arrays[0])
