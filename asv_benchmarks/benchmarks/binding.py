"""Binding, unbinding, bundling and sampling, for every installed model."""

import operator
from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

import vsa

from .common import (
    BACKENDS,
    MODELS,
    Prepared,
    Work,
    count,
    finished,
    only_in_full,
    peer,
    skip_if,
    space_on,
)

SHAPES = [(1, 1024), (1024, 1024), (256, 10000)]
DTYPES = ["default", "float64", "float16", "int8"]

# torchhd has no HLB; its MAP does the same product.
_TORCHHD = {
    "hlb": "MAP",
    "map-b": "MAP",
    "map-c": "MAP",
    "hrr": "HRR",
    "vtb": "VTB",
    "fhrr": "FHRR",
}


def _space(model: str, dim: int, dtype: str, library: str) -> vsa.Space:
    return space_on(library, model, dim, None if dtype == "default" else dtype)


def _vectors(space: vsa.Space, *batch: int) -> vsa.Array:
    return space.random(prod(batch)).reshape(*batch, space.dim)


def _torchhd_name(model: str) -> str:
    skip_if(model not in _TORCHHD, f"torchhd has no {model}")
    return _TORCHHD[model]


def _for_torchhd(model: str, dtype: str, *arrays: vsa.Array) -> list[Any]:
    skip_if(dtype != "default", "the peers are measured in the default dtype")
    return [peer("torchhd").ensure_vsa_tensor(x, _torchhd_name(model)) for x in arrays]


def _three_transforms(x: vsa.Array, y: vsa.Array, fht: Callable[..., vsa.Array]) -> vsa.Array:
    return fht(fht(x, inplace=False) * fht(y, inplace=False), inplace=False)


class Bind(Prepared):
    """torchhd's MAP stands in for HLB. fht-cpu's is three transforms and a product.

    A model takes its nearest dimension, such as 8,192 for 10,000 under `hadamard`.
    """

    params = (MODELS, SHAPES, DTYPES, [*BACKENDS, "torchhd", "fht-cpu", "x * y", "x * y cuda"])
    param_names = ("model", "shape", "dtype", "library")

    def prepare(self, model: str, shape: tuple[int, int], dtype: str, library: str) -> Work:
        skip_if(library == "fht-cpu" and (model, dtype) != ("hadamard", "default"), "not its work")
        space = _space(model, shape[1], dtype, library)
        x, key = (_vectors(space, count(shape[0])) for _ in range(2))
        if library == "torchhd":
            return partial(peer("torchhd").bind, *_for_torchhd(model, dtype, x, key))
        if library == "fht-cpu":
            return partial(_three_transforms, x, key, peer("fht_cpu").fht)
        return finished(space.bind if library in BACKENDS else operator.mul, x, key)

    def time_bind(self, *params: object) -> None:
        self.work()


class Unbind(Prepared):
    params = (MODELS, SHAPES, DTYPES, [*BACKENDS, "torchhd", "x / y"])
    param_names = ("model", "shape", "dtype", "library")

    def prepare(self, model: str, shape: tuple[int, int], dtype: str, library: str) -> Work:
        only_in_full(shape != (1024, 1024))
        space = _space(model, shape[1], dtype, library)
        z, key = (_vectors(space, count(shape[0])) for _ in range(2))
        if library == "torchhd":
            skip_if(model == "hlb", "torchhd does not divide")
            z, key = _for_torchhd(model, dtype, z, key)
            return lambda: z.bind(key.inverse())
        skip_if(library == "x / y" and model != "hlb", "only HLB divides the vectors themselves")
        return finished(operator.truediv if library == "x / y" else space.unbind, z, key)

    def time_unbind(self, *params: object) -> None:
        self.work()


class BindBundle(Prepared):
    """Values of (64, 64, 4096) with keys of (64, 4096), beside torchhd's `hash_table`."""

    params = (MODELS, DTYPES, [*BACKENDS, "torchhd", "torchhd cuda", "copy"])
    param_names = ("model", "dtype", "library")

    def prepare(self, model: str, dtype: str, library: str) -> Work:
        space = _space(model, 4096, dtype, library)
        values, keys = _vectors(space, count(64), count(64)), _vectors(space, count(64))
        if library.startswith("torchhd"):
            skip_if(model == "vtb", "torchhd's VTB does not broadcast")
            return finished(peer("torchhd").hash_table, *_for_torchhd(model, dtype, values, keys))
        if library == "copy":
            return partial(np.copy, values)
        return finished(space.bind_bundle, values, keys)

    def time_bind_bundle(self, *params: object) -> None:
        self.work()

    def peakmem_bind_bundle(self, *params: object) -> None:
        """The values take 67 MB, and a copy as much again."""
        self.work()


class Random(Prepared):
    """1,000 vectors of 4,096 dimensions. HLB's peer is NumPy's `Generator.standard_normal`."""

    params = (MODELS, DTYPES, [*BACKENDS, "torchhd", "standard_normal"])
    param_names = ("model", "dtype", "library")

    def prepare(self, model: str, dtype: str, library: str) -> Work:
        space, n = _space(model, 4096, dtype, library), count(1000)
        if library in BACKENDS:
            return finished(space.random, n)
        skip_if(dtype != "default" or (model == "hlb") == (library == "torchhd"), "another's peer")
        if library == "torchhd":
            return partial(peer("torchhd").random, n, space.dim, _torchhd_name(model))
        return partial(np.random.default_rng(0).standard_normal, (n, space.dim), np.float32)

    def time_random(self, *params: object) -> None:
        self.work()
