"""The ways to hide an image, on the Array API.

Images here are float32 or float64, of shape (n, channels, height, width), and already padded.
"""

import os
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from math import prod
from typing import Any, ClassVar

import numpy as np

from vsa.arrays import ceil_div, rfft
from vsa.backends import Array, HostArray, backend_of, namespace
from vsa.backends.base import COMPLEX
from vsa.model import Model, UsualLaw
from vsa.operands import positive, whole_number
from vsa.random.draws import Draws, stream_sources
from vsa.registry import MAX_DIM, available_models, build_model, check_options, load_model

Shape = tuple[int, ...]

DEFAULT = "rotation"
MAX_ROUNDS = 64


@dataclass(frozen=True)
class Scheme(ABC):
    """A keyed, invertible map of images, from `get_scheme`."""

    #: Whether the host must be linear, so that the key can go through it too.
    linear_host: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def options(self) -> dict[str, Any]:
        return asdict(self)

    def padded(self, shape: Shape) -> Shape:
        """The (channels, height, width) to which an image of this shape is padded."""
        return shape

    @abstractmethod
    def draw(self, shape: Shape, dtype: str, seed: int | None) -> HostArray:
        """A key for each image of a batch of this shape."""

    @abstractmethod
    def hide(self, images: Array, keys: Array) -> tuple[Array, Array | None]:
        """The hidden images, and the factor that was divided out of each, if any."""

    @abstractmethod
    def recover(self, hidden: Array, keys: Array, exact: bool) -> Array:
        """The images again, but for that factor."""


@dataclass(frozen=True)
class Rotation(Scheme):
    """Scale to unit power, then rounds of binding with ±1 and a Hartley transform.

    It is close to a uniformly random rotation, after which every image looks the same. The Hartley
    transform is its own inverse, as Hadamard's is, but takes any length, so nothing is padded.
    """

    rounds: int = 3

    def __post_init__(self) -> None:
        if whole_number(self.rounds, "rounds", 1) > MAX_ROUNDS:
            raise ValueError(f"rounds can be at most {MAX_ROUNDS}, not {self.rounds}")

    def draw(self, shape: Shape, dtype: str, seed: int | None) -> HostArray:
        n, size = shape[0], prod(shape[1:])
        signs = _secret_draws(n, dtype, seed).signs(self.rounds * size)
        return signs.reshape(n, self.rounds, size)

    def hide(self, images: Array, keys: Array) -> tuple[Array, Array]:
        xp = namespace(images)
        unit, scale = _unit_power(images)
        x = xp.reshape(unit, (images.shape[0], keys.shape[-1]))
        for step in range(self.rounds):
            x = backend_of(x).run(_hartley, x * keys[:, step, :])
        return xp.reshape(x, images.shape), scale

    def recover(self, hidden: Array, keys: Array, exact: bool) -> Array:
        xp = namespace(hidden)
        x = xp.reshape(hidden, (hidden.shape[0], keys.shape[-1]))
        for step in reversed(range(self.rounds)):
            x = backend_of(x).run(_hartley, x) * keys[:, step, :]
        return xp.reshape(x, hidden.shape)


@dataclass(frozen=True)
class Mask(Scheme):
    """Scale to unit power, then add Gaussian noise of deviation `sigma`, for a linear host."""

    sigma: float = 1000.0

    linear_host = True

    def __post_init__(self) -> None:
        positive(self.sigma, "sigma")

    def draw(self, shape: Shape, dtype: str, seed: int | None) -> HostArray:
        if self.sigma > 0.1 / float(np.finfo(dtype).eps):
            raise ValueError(f"in {dtype}, a sigma of {self.sigma:g} would round the image away")
        draws, size = _secret_draws(shape[0], dtype, seed), prod(shape[1:])
        # One draw reaches only some floats, and an image would show as the offset from those.
        noise = self.sigma * draws.normal(size) + self.sigma * 2**-16 * draws.normal(size)
        return noise.reshape(shape)

    def hide(self, images: Array, keys: Array) -> tuple[Array, Array]:
        unit, scale = _unit_power(images)
        return unit + keys, scale

    def recover(self, hidden: Array, keys: Array, exact: bool) -> Array:
        return hidden - keys


@dataclass(frozen=True)
class Plain(Scheme):
    """No hiding at all: the baseline."""

    def draw(self, shape: Shape, dtype: str, seed: int | None) -> HostArray:
        return np.empty((shape[0], 0), dtype)

    def hide(self, images: Array, keys: Array) -> tuple[Array, None]:
        return images * 1, None

    def recover(self, hidden: Array, keys: Array, exact: bool) -> Array:
        return hidden * 1


@dataclass(frozen=True)
class Binding(Scheme):
    """The paper's scheme: each channel is bound once, as a vector. It does not hide the image."""

    model: str
    model_options: dict[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        load_model(self.model).require("hiding an image", *_LAWS)
        self._model_for(self.padded((1, 4, 4)))

    @property
    def name(self) -> str:
        return self.model

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_options)

    def padded(self, shape: Shape) -> Shape:
        return shape[0], *_smallest_frame(load_model(self.model), *shape[1:])

    def draw(self, shape: Shape, dtype: str, seed: int | None) -> HostArray:
        model = self._model_for(shape)
        keys = np.asarray(model.sample(_secret_draws(shape[0] * shape[1], dtype, seed)))
        precision = np.result_type(dtype, np.complex64) if np.iscomplexobj(keys) else dtype
        return keys.astype(precision, copy=False).reshape(*shape[:2], model.dim)

    def hide(self, images: Array, keys: Array) -> tuple[Array, None]:
        bound = self._model_for(images.shape).bind(_as_vectors(images, keys), keys)
        return _as_images(bound, images), None

    def recover(self, hidden: Array, keys: Array, exact: bool) -> Array:
        model = self._model_for(hidden.shape)
        unbind = model.unbind_exact if exact and "exact-inverse" in model.laws else model.unbind
        return _as_images(unbind(_as_vectors(hidden, keys), keys), hidden)

    def _model_for(self, shape: Shape) -> Model:
        dim = shape[-2] * shape[-1] // _pixels_per_element(load_model(self.model))
        return build_model(self.model, self.model, dim, self.model_options)


_LAWS: list[UsualLaw] = ["linear", "lossless"]
_OWN: dict[str, type[Scheme]] = {"rotation": Rotation, "mask": Mask, "plain": Plain}


def available_schemes() -> list[str]:
    """The default first, then the others, then the paper's binding with each suitable model.

    Examples
    --------
    >>> vsa.csps.available_schemes()[:3]
    ['rotation', 'mask', 'plain']
    """
    models = [name for name in available_models() if load_model(name).obeys(*_LAWS)]
    return list(dict.fromkeys([*_OWN, *models]))


def get_scheme(scheme: str | Scheme = DEFAULT, **options: Any) -> Scheme:
    """The named scheme, with its options.

    Parameters
    ----------
    scheme : str
        One of `available_schemes()`.
    **options
        The scheme's own, or its model's.

    Returns
    -------
    Scheme

    Examples
    --------
    >>> vsa.csps.get_scheme("mask", sigma=100)
    Mask(sigma=100)
    """
    if isinstance(scheme, Scheme):
        if options:
            raise TypeError(f"options go with a scheme's name; {scheme} has its own")
        return scheme
    if scheme in _OWN:
        check_options(_OWN[scheme], scheme, options)
        return _OWN[scheme](**options)
    if scheme not in available_models():
        raise ValueError(f"unknown scheme {scheme!r}. There are: {', '.join(available_schemes())}")
    return Binding(scheme, options)


class _SystemDraws(Draws):
    """Draws whose every bit is the operating system's, so that no generator's state links them."""

    def __init__(self, rows: int, dtype: str) -> None:
        super().__init__(np.empty((rows, 0), np.uint64), dtype)
        self._rows = rows

    def words(self, size: int) -> HostArray:
        entropy = bytearray(os.urandom(4 * self._rows * size))
        return np.frombuffer(entropy, np.uint32).reshape(self._rows, size)


def _secret_draws(rows: int, dtype: str, seed: int | None) -> Draws:
    """The random numbers for `rows` keys. They can be repeated only if there is a seed."""
    if seed is None:
        return _SystemDraws(rows, dtype)
    sources = stream_sources(whole_number(seed, "seed", 0), "csps secrets", np.arange(rows))
    return Draws(sources, dtype)


def _unit_power(images: Array) -> tuple[Array, Array]:
    """Images with a mean square of 1, and the factors that take them back."""
    xp, axes = namespace(images), (1, 2, 3)
    # Dividing by the peak keeps the squares in range. A blank image goes as a flat one, because
    # zeros would show.
    peak = xp.max(xp.abs(images), axis=axes, keepdims=True)
    blank = xp.astype(peak == 0, images.dtype)
    images = (images + blank) / (peak + blank)
    level = xp.sqrt(xp.mean(images * images, axis=axes, keepdims=True))
    return images / level, peak * level


def _hartley(x: Array) -> Array:
    """The orthonormal Hartley transform of the last axis: the Fourier transform's Re − Im."""
    xp, size = namespace(x), x.shape[-1]
    half = rfft(x * size**-0.5)
    real, imaginary = xp.real(half), xp.imag(half)
    upper = (real + imaginary)[..., 1 : (size + 1) // 2]
    return xp.concat([real - imaginary, xp.flip(upper, axis=-1)], axis=-1)


def _pixels_per_element(model: type[Model]) -> int:
    return 2 if model.dtypes[0] in COMPLEX else 1


@lru_cache(maxsize=64)
def _smallest_frame(model: type[Model], height: int, width: int) -> tuple[int, int]:
    """The smallest frame around an image whose pixels make a vector that the model takes."""
    step = _pixels_per_element(model)
    dim = ceil_div(height * width, step)
    while dim <= (valid := model.nearest_dims(dim)[1]) <= MAX_DIM:
        area = valid * step
        if heights := [rows for rows in range(height, area // width + 1) if area % rows == 0]:
            rows = min(heights, key=lambda rows: rows - height + area // rows - width)
            return rows, area // rows
        dim = valid + 1
    raise ValueError(f"{model.__name__} has no vector that holds an image of {height}×{width}")


def _as_vectors(images: Array, keys: Array) -> Array:
    xp, dim = namespace(images), keys.shape[-1]
    flat = xp.reshape(images, (*images.shape[:2], prod(images.shape[2:])))
    if flat.shape[-1] == dim:
        return flat
    return xp.astype(flat[..., :dim], keys.dtype) + 1j * xp.astype(flat[..., dim:], keys.dtype)


def _as_images(vectors: Array, like: Array) -> Array:
    xp = namespace(vectors)
    if vectors.shape[-1] != prod(like.shape[2:]):
        vectors = xp.concat([xp.real(vectors), xp.imag(vectors)], axis=-1)
    return xp.reshape(vectors, like.shape)
