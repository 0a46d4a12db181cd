"""Joint decoding by approximate message passing, as for sparse superposition codes.

Each round reads every key from the part of the bundle that the others do not yet explain, and
weighs its candidates with a softmax. The Onsager term keeps that residual's noise independent of
the estimates. The residual gives the noise level, and expectation-maximisation the bundle's scale,
so neither needs to be known.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from vsa.arrays import (
    beside,
    broadcast_shape,
    clip,
    conjugate,
    is_complex,
    matmul,
    nonzero_or_one,
    real_part,
)
from vsa.backends import Array, backend_of, namespace
from vsa.kernels.similarity import rescale
from vsa.memory.index.table import LinearTable, Table
from vsa.model import Model

# Scores, of keys × items, that are held at once.
_BLOCK_ELEMENTS = 1 << 21
# Rounds end when the estimates move by less than this share of their energy.
_TOLERANCE = 2e-5
# A residual of less than this share of the bundle's energy is rounding.
_NOISE_FLOOR = 1e-5
# Weights under e^-25 change nothing, and subnormal ones are slow to multiply.
_RANGE = 25.0
# A later round answers unless its noise is this many times the least so far.
_DRIFT = 1.05


class _Beliefs(NamedTuple):
    """The posterior over each key's candidates, for rows of keys."""

    mean: Array
    energy: Array
    index: Array
    confidence: Array


def decode(
    model: Model, items: Table, bundle: Array, keys: Array, limit: int
) -> tuple[Array, Array, Array, int]:
    """The indices, their confidence, which bundles converged, and the most rounds taken."""
    backend = backend_of(bundle)
    xp, dim, table = backend.xp, model.dim, items.linear()
    if keys.ndim < 2:
        raise ValueError(f"keys have shape (..., n, {dim}), not {tuple(keys.shape)}")
    batch, n = broadcast_shape(bundle.shape[:-1], keys.shape[:-2]), keys.shape[-2]
    count = prod(batch)
    if not count * n:
        nothing = np.empty((*batch, n), np.int64)
        converged = beside(np.ones(batch, bool), bundle)
        return beside(nothing, bundle), beside(nothing, bundle, "float32"), converged, 0

    bundles = xp.reshape(xp.broadcast_to(rescale(bundle, 1.0), (*batch, dim)), (count, dim))
    if keys.ndim > 2:
        keys = xp.reshape(xp.broadcast_to(keys, (*batch, n, dim)), (count, n, dim))
    step = max(1, _BLOCK_ELEMENTS // (n * max(table.size, 4 * dim)))
    blocks = [slice(i, min(i + step, count)) for i in range(0, count, step)]
    solved = [
        _solve(model, table, bundles[i, :], keys[i, ...] if keys.ndim > 2 else keys, limit)
        for i in blocks
    ]
    indices, confidence, converged = (xp.concat([part[i] for part in solved]) for i in range(3))
    return (
        xp.reshape(indices, (*batch, n)),
        xp.reshape(confidence, (*batch, n)),
        xp.reshape(converged, batch),
        max(part[3] for part in solved),
    )


def _solve(
    model: Model, table: LinearTable, z: Array, keys: Array, limit: int
) -> tuple[Array, Array, Array, int]:
    xp, length = namespace(z), backend_of(z).length
    freedom = model.dim * (2 if is_complex(z) else 1)
    # How much binding with each key multiplies a vector's energy by.
    gains = length(keys) ** 2 * (model.pair_energy / model.energy**2)
    # The bundle is scaled as if it held the given keys and nothing else, at an energy of 1.
    expected = xp.sum(gains, axis=-1, keepdims=True) * xp.mean(table.lengths**2)
    norms = length(z)[:, None]
    scale = xp.ones_like(norms) / xp.sqrt(nonzero_or_one(expected))

    residual, estimates = z, xp.zeros_like(z[:, None, :])
    least_noise = xp.full_like(norms, xp.inf)
    done = norms == 0
    indices, confidence, rounds = -1, 0.0, 0
    while rounds < limit:
        rounds += 1
        noise = clip(length(residual)[:, None] ** 2, _NOISE_FLOOR, None)
        evidence = model.adjoint(residual[:, None, :], keys) + gains[..., None] * estimates
        sharpness = scale * freedom / noise
        beliefs = _weigh(table, evidence * sharpness[..., None], gains * (scale * sharpness / 2))

        # Correlated items or keys can make the rounds drift, and a noisier one does not answer.
        quieter = (noise < _DRIFT * least_noise) & ~done
        least_noise = xp.minimum(noise, least_noise)
        indices = xp.where(quieter, beliefs.index, indices)
        confidence = xp.where(quieter, beliefs.confidence, confidence)

        updated = scale[..., None] * beliefs.mean
        moved = xp.sum(gains * length(updated - estimates) ** 2, axis=-1, keepdims=True)
        held = xp.sum(gains * length(updated) ** 2, axis=-1, keepdims=True)
        done = done | (moved <= _TOLERANCE * held)
        if xp.all(done):
            break
        energy = xp.sum(gains * beliefs.energy, axis=-1, keepdims=True)
        onsager = clip((scale**2 * energy - held) / noise, 0.0, 2.0)
        estimates, residual = updated, z - model.bind_bundle(updated, keys) + onsager * residual
        agreement = xp.sum(real_part(evidence * conjugate(beliefs.mean)), axis=(1, 2))[:, None]
        # The given pairs cannot have more energy than the whole bundle.
        fitted = xp.minimum(agreement, xp.sqrt(energy)) / nonzero_or_one(energy)
        scale = xp.where(agreement > 0, fitted, scale)
    return indices, confidence, done[:, 0], rounds


def _weigh(table: LinearTable, evidence: Array, costs: Array) -> _Beliefs:
    """The softmax of `⟨evidence, item⟩ − cost · ‖item‖²`, for evidence of shape (m, n, d)."""
    xp, (m, n, dim) = namespace(evidence), evidence.shape
    evidence, costs = xp.reshape(evidence, (m * n, dim)), xp.reshape(costs, (m * n, 1))
    energies, step, parts = table.lengths**2, max(1, _BLOCK_ELEMENTS // table.size), []
    divisors = nonzero_or_one(table.lengths)
    for start in range(0, m * n, step):
        rows = slice(start, min(start + step, m * n))
        dots = table.dots(evidence[rows, :])
        logits = dots - costs[rows, :] * energies
        weights = xp.exp(clip(logits - (top := xp.max(logits, axis=-1))[:, None], -_RANGE, None))
        # "Nothing is bound to this key" is one more candidate, with a logit of 0.
        total = xp.sum(weights, axis=-1) + xp.exp(clip(-top, -_RANGE, _RANGE))
        mean, energy = table.mix(weights) / total[:, None], matmul(weights, energies) / total
        # The cosine picks, as in a search: unlike the logit, it does not depend on the scale.
        index = xp.argmax(dots / divisors, axis=-1)
        confidence = xp.take_along_axis(weights, index[:, None], axis=-1)[:, 0] / total
        parts.append((mean, energy, index, confidence))
    joined = (xp.concat(field) for field in zip(*parts, strict=True))
    return _Beliefs(*(xp.reshape(x, (m, n, *x.shape[1:])) for x in joined))
