"""Windows of readings as bundles of the n-grams of their steps."""

from dataclasses import field
from math import prod
from typing import Any

import numpy as np

from vsa.arrays import beside, is_integer
from vsa.backends import Array, HostArray, backend_of, namespace
from vsa.elementwise import ElementwiseModel
from vsa.encoders.base import Encoder, NumberEncoder, from_domain
from vsa.encoders.chains import bundle_chains
from vsa.encoders.ngram import run_length, windows
from vsa.encoders.record import Record
from vsa.encoders.values import as_numbers
from vsa.kernels.runs import sum_runs
from vsa.model import Model
from vsa.space import Space


class Series(NumberEncoder):
    """The bundle of every run of n steps in a window: (..., time, channels) to (..., d).

    Each step is a vector of `encoder`, and runs are bound as `NGram` binds symbols. A space of
    integers gives float32.

    Parameters
    ----------
    encoder : Encoder
        Of one step, such as a `Record` of the channels. With an encoder of single numbers, such
        as `Level`, windows have the shape (..., time).
    n : int
        A window has at least this many steps.

    Examples
    --------
    >>> step = vsa.encoders.Record(vsa.Space("map-b", 1024, seed=0), 4, levels=21, high=20)
    >>> vsa.encoders.Series(step, n=3)(np.zeros((5, 100, 4))).shape
    (5, 1024)
    """

    space: Space = field(init=False)
    encoder: Encoder
    n: int = 3

    @property
    def _axes(self) -> int:
        return 1 + (self.encoder._axes if isinstance(self.encoder, NumberEncoder) else 1)

    def _check(self) -> None:
        if not isinstance(self.encoder, Encoder):
            raise TypeError(f"Series takes the encoder of one step, not {self.encoder!r}")
        self.space, self.n = self.encoder.space, run_length(self.n)

    def _columns(self, data: Any) -> Any:
        return self.encoder._columns(data) if isinstance(self.encoder, Record) else data

    def _encode(self, data: Any) -> Array:
        space, n, encoder = self.space, self.n, self.encoder
        x = as_numbers(self._columns(data), space.operands.from_host(np.empty(0), "float32"))
        if x.ndim < self._axes or (time := x.shape[-self._axes]) < n:
            raise ValueError(f"a window needs at least {n} steps, but got shape {tuple(x.shape)}")
        batch = tuple(x.shape[: -self._axes])
        if not backend_of(x).is_host or not x.size:  # Traced, or on a device.
            steps, runs = _floats(encoder(x)), time - n + 1
            places = [space.permute(steps[..., i : i + runs, :], n - 1 - i) for i in range(n)]
            return space.bundle(space.bind_all(places))
        # A subclass of Record may encode in another way.
        if type(encoder) is Record and _is_fused(space):
            levels, keys = map(_floats, encoder._factors)
            return from_domain(space, sum_runs(levels, keys, beside(encoder._steps(x), keys), n=n))
        # Sensors repeat themselves, so each distinct step is encoded once.
        rows = x.reshape(-1, *x.shape[len(batch) + 1 :])
        first, numbers = _distinct(encoder._steps(x) if type(encoder) is Record else x, len(rows))

        def source(wanted: HostArray) -> Array:
            return _floats(encoder(rows[first[wanted]]))

        chains = windows(numbers, np.full(prod(batch), time), n)
        bundles = bundle_chains(space, chains, [source] * n, range(n)[::-1])
        return namespace(bundles).reshape(bundles, (*batch, space.dim))


def _is_fused(space: Space) -> bool:
    model = space.model
    is_product = isinstance(model, ElementwiseModel) and not model.transforms
    shifts = type(model).permute is Model.permute and model.permutation == "shift"
    is_plain = model.obeys("linear", "additive") and model.part_size == 1
    return is_product and shifts and is_plain and not space.operands.is_complex


def _floats(steps: Array) -> Array:
    """Steps may be sums, whose products would wrap as integers."""
    return backend_of(steps).astype(steps, "float32") if is_integer(steps) else steps


def _distinct(x: HostArray, count: int) -> tuple[HostArray, HostArray]:
    """Of `x` as `count` rows: where each distinct one first is, and which of those each row is."""
    rows = np.ascontiguousarray(x).reshape(count, -1)
    whole = rows.view(np.dtype((np.void, rows[0].nbytes)))[:, 0]
    starts = np.append(True, whole[1:] != whole[:-1])  # Sorting is slow, so runs are skipped.
    _, first, numbers = np.unique(whole[starts], return_index=True, return_inverse=True)
    return np.flatnonzero(starts)[first], numbers[np.cumsum(starts) - 1]
