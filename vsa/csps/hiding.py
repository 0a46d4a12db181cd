"""`conceal` and `reveal`: they check arguments and pad, and delegate to the scheme."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vsa.arrays import beside, padded, surely
from vsa.backends import Array, backend_of, find_backend, namespace
from vsa.backends.base import COMPLEX, HALF, precision_of
from vsa.csps.schemes import DEFAULT, Scheme, Shape, get_scheme
from vsa.operands import same_library


@dataclass(frozen=True, eq=False)
class Secret:
    """What undoes one call of `conceal`. It stays with the client."""

    scheme: Scheme
    #: The shapes that `reveal` takes and gives.
    hidden_shape: Shape
    shape: Shape
    keys: Array = field(repr=False)
    scale: Array | None = field(repr=False)

    def after(self, linear: Callable[[Array], Array]) -> "Secret":
        """The secret that reveals `linear(images)` from `linear(hidden)`, for the mask scheme.

        `linear` is given the mask, so it must run somewhere that never sees the hidden images.
        """
        if not self.scheme.linear_host or self.scale is None:
            raise ValueError(f"a secret of {self.scheme.name} cannot go through a host")
        keys = linear(self.keys)
        shape = tuple(keys.shape)
        scale = namespace(keys).reshape(self.scale, (shape[0], *[1] * (len(shape) - 1)))
        return replace(self, hidden_shape=shape, shape=shape, keys=keys, scale=scale)


def conceal(
    images: Array, scheme: str | Scheme = DEFAULT, *, seed: int | None = None, **options: Any
) -> tuple[Array, Secret]:
    """Hide each image under a fresh secret. This is obfuscation, not encryption.

    Parameters
    ----------
    images : array of any backend, of shape (n, channels, height, width)
        Integers become float32, with the same values.
    scheme : str
        One of `available_schemes()`. A model's name, such as "hlb", gives the paper's single
        binding, from which the host can read the image.
    seed : int, optional
        For experiments: it fixes the secrets, which otherwise come from the operating system.
    **options
        The scheme's own, or its model's.

    Returns
    -------
    hidden : array
        Of the same shape, unless the model needs zeros below and to the right of each image.
    secret : Secret

    Examples
    --------
    >>> hidden, secret = vsa.csps.conceal(np.ones((2, 3, 8, 8)))
    >>> hidden.shape
    (2, 3, 8, 8)
    """
    scheme = get_scheme(scheme, **options)
    images, dtype = _widened(images)
    shape = tuple(images.shape)
    if len(shape) != 4 or 0 in shape[1:]:
        raise ValueError(f"images have shape (n, channels, height, width), not {shape}")
    backend = backend_of(images)
    if seed is None and not backend.is_known(images):
        raise ValueError(
            "a trace would keep its secrets and use them for every call, so conceal the images "
            "outside jit, vmap, grad or compile"
        )
    if surely(~backend.xp.all(backend.xp.isfinite(images))):
        raise ValueError("the images have a pixel that is NaN or infinite, which would show")
    hidden_shape = (shape[0], *scheme.padded(shape[1:]))
    keys = beside(scheme.draw(hidden_shape, backend.dtype_name(images), seed), images)
    hidden, scale = scheme.hide(pad(images, hidden_shape), keys)
    # Half precision has no room for an image beside a mask.
    if dtype in HALF and not scheme.linear_host:
        hidden = backend.astype(hidden, dtype)
    return hidden, Secret(scheme, hidden_shape, shape, keys, scale)


def reveal(hidden: Array, secret: Secret, *, exact: bool = True) -> Array:
    """The images again, in their own shape, from `hidden` or from a host's reply of its shape.

    Parameters
    ----------
    hidden : array
    secret : Secret
    exact : bool
        For a reply under the paper's binding, False unbinds without amplifying what the host has
        changed. The other schemes have one inverse, which is both exact and stable.

    Returns
    -------
    array of shape (n, channels, height, width)

    Examples
    --------
    >>> np.allclose(vsa.csps.reveal(*vsa.csps.conceal(np.ones((2, 3, 8, 8)))), 1)
    True
    """
    if not isinstance(secret, Secret):
        raise TypeError(f"the secret is the second result of conceal, not {type(secret).__name__}")
    hidden, dtype = _widened(hidden)
    backend = same_library(hidden, secret.keys)
    if tuple(hidden.shape) != secret.hidden_shape:
        raise ValueError(
            f"this secret is for an array of shape {secret.hidden_shape}, not {tuple(hidden.shape)}"
        )
    hidden = backend.astype(hidden, precision_of(backend.dtype_name(secret.keys)))
    images = secret.scheme.recover(hidden, secret.keys, exact)
    if secret.scale is not None:
        images = images * secret.scale
    if secret.shape != secret.hidden_shape:
        images = images[..., : secret.shape[2], : secret.shape[3]]
    return backend.astype(images, dtype)


def pad(images: Array, shape: Shape) -> Array:
    """Images with zeros below and to the right, up to the last two extents of `shape`."""
    return padded(padded(images, shape[-2], -2), shape[-1])


def _widened(images: Array) -> tuple[Array, str]:
    """The images in float32 or float64, and the dtype that a result should have."""
    if find_backend(images) is None:
        images = np.asarray(images)
    backend = backend_of(images)
    dtype = backend.dtype_name(images)
    if dtype in COMPLEX:
        raise TypeError(f"images are real, not {dtype}")
    if dtype == "float64":
        return images, dtype
    return backend.astype(images, "float32"), dtype if dtype in HALF else "float32"
