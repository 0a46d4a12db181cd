"""Joint decoding by approximate message passing, as for sparse superposition codes.

Each round reads every key from the part of the bundle that the others do not yet explain, and
weighs its candidates with a softmax. The Onsager term keeps that residual's noise independent of
the estimates. A key's pair has the common scale, or a scale of its own, or is absent.
Expectation-maximisation finds that scale and how often each case occurs.
"""

from math import log, sqrt
from typing import NamedTuple

import numpy as np

from vsa.arrays import clip, nonzero_or_one
from vsa.backends import Array, HostArray, namespace, to_numpy
from vsa.kernels.matrices import matmul
from vsa.kernels.similarity import rescale
from vsa.memory.decoding.items import energy, freedom, gain, rows_of
from vsa.memory.decoding.pairs import (
    EXACT,
    Pairs,
    Reading,
    above_rounding,
    noise_along,
    white_noise,
)

# Rounds end when the estimates move by less than this share of the residual's energy.
_TOLERANCE = 1e-4
# Weights under e^-25 change nothing, and subnormal ones are slow to multiply.
_RANGE = 25.0
# A later round answers unless its noise is this many times the least so far.
_DRIFT = 1.05
# Rounds end when the noise has not fallen for so many, or is so many times the bundle.
_PATIENCE, _DIVERGED = 20, 1e3
# How many keys are imagined, beside the real ones, with the common scale, their own, and no pair.
_IMAGINED = np.array([3.7, 0.2, 0.1])
# Among so few items, the noise gathers where they happen to differ, as it does for alike ones.
_FEW = 16
# √(2π) times the density of the logarithm of a pair's own scale.
_OWN_DENSITY = 0.25


class _State(NamedTuple):
    values: Array
    residual: Array
    #: The common scale, (m, 1), and the shares of the three cases, (m, 3).
    scale: Array
    shares: Array


class _Beliefs(NamedTuple):
    """The posterior of each key."""

    values: Array
    variance: Array
    noise: Array
    #: For alike items, the difference of the two best pairs.
    doubts: Array | None
    #: The probability of each case: (m, n, 3).
    cases: Array
    #: The least-squares common scale is the sum of the first over that of the second.
    agreement: Array
    held: Array
    own: Array
    indices: Array
    confidence: Array
    amounts: Array
    strength: Array


def pass_messages(pairs: Pairs, limit: int, start: Reading | None = None) -> Reading:
    """Read the bundles in at most `limit` rounds, from nothing or from an earlier reading."""
    xp, (m, n) = namespace(pairs.bundles), pairs.shape
    state, reading = _first_state(pairs, start), Reading.empty(m, n)
    rows, least, idle = np.arange(m), np.full(m, np.inf), np.zeros(m, np.int64)
    for rounds in range(1, limit + 1):
        beliefs = _weigh(pairs, state)
        noise = to_numpy(energy(state.residual))
        answer = beliefs.indices, beliefs.confidence, beliefs.amounts, beliefs.strength
        indices, confidence, amounts, strength = map(to_numpy, answer)
        # With nothing left over, a key that shows no trace of a pair has none.
        absent = (noise <= EXACT)[:, None] & (strength < 4) & _are_visible(pairs)
        indices, confidence = np.where(absent, -1, indices), np.where(absent, 0, confidence)
        latest = Reading(indices, confidence, amounts, strength, np.full(len(rows), rounds))

        # Correlated items or keys can make the rounds drift, and a noisier one does not answer.
        quieter = noise <= _DRIFT * least
        reading.put(rows[quieter], latest.only(quieter))
        reading.rounds[rows] = rounds
        idle, least = np.where(noise < least, 0, idle + 1), np.minimum(noise, least)

        sure = (confidence.min(axis=-1) > 1 - 1e-6) & (not pairs.items.alike)
        done = sure | (noise <= EXACT) | (noise > _DIVERGED) | (idle >= _PATIENCE)
        if done.all() or rounds == limit:
            break
        before, state = state, _next_state(pairs, state, beliefs)
        rescaled = beliefs.held * (state.scale - before.scale) ** 2
        moved = xp.sum(pairs.gains * energy(state.values - before.values) + rescaled, axis=-1)
        if not len(going := np.flatnonzero(~done & (to_numpy(moved) > _TOLERANCE * noise))):
            break
        if len(going) < len(rows):
            state = _State(*(rows_of(x, going) for x in state))
        pairs, rows, least, idle = pairs.only(going), rows[going], least[going], idle[going]
    return reading


def _are_visible(pairs: Pairs) -> HostArray:
    """Whether each key is heavy enough for its pair to stand above the rounding."""
    gains = to_numpy(pairs.gains)
    return np.asarray(gains > EXACT * gains.sum(axis=-1, keepdims=True))


def _first_state(pairs: Pairs, start: Reading | None) -> _State:
    xp, m = namespace(pairs.bundles), pairs.shape[0]
    shares = pairs.beside(np.tile(_IMAGINED / _IMAGINED.sum(), (m, 1)))
    if start is not None:
        values, scale = pairs.values(start), np.median(start.amounts, axis=-1, keepdims=True)
        return _State(values, pairs.residual(values), pairs.beside(scale), shares)
    # The bundle is taken to hold the given keys and nothing else.
    expected = xp.sum(pairs.gains, axis=-1, keepdims=True) * xp.mean(pairs.items.energies)
    scale = xp.broadcast_to(nonzero_or_one(expected) ** -0.5, (m, 1))
    return _State(xp.zeros_like(pairs.bundles[:, None, :]), pairs.bundles, scale, shares)


def _next_state(pairs: Pairs, state: _State, beliefs: _Beliefs) -> _State:
    residual = pairs.residual(beliefs.values) + _onsager(pairs, state.residual, beliefs)
    counts = namespace(residual).sum(beliefs.cases, axis=1) + pairs.beside(_IMAGINED)
    shares = counts / (pairs.shape[1] + float(_IMAGINED.sum()))
    return _State(beliefs.values, residual, _next_scale(pairs, state, beliefs), shares)


def _next_scale(pairs: Pairs, state: _State, beliefs: _Beliefs) -> Array:
    xp, n = namespace(state.scale), pairs.shape[1]
    agreement, held, count = (
        xp.sum(x, axis=-1, keepdims=True)
        for x in (beliefs.agreement, beliefs.held, beliefs.cases[..., 0])
    )
    # While little is explained, noise pulls the fit up to more energy than the bundle has.
    left = energy(state.residual)[:, None]
    agreement = xp.where(left > 0.5, xp.minimum(agreement, xp.sqrt(held)), agreement)
    in_use = ((count > 0.3) | ((count > 1e-7) & (left < 1e-3))) & (agreement > 0)
    # A scale that no pair has gives way to a typical one, if that stands above the peaks of noise.
    typical, strength = (
        xp.sort(x, axis=-1)[:, n // 2 : n // 2 + 1] for x in (beliefs.own, beliefs.strength)
    )
    trusted = strength > sqrt(2 * log(pairs.items.size)) - 0.4 + 1.6 / sqrt(n)
    fitted = agreement / nonzero_or_one(held)
    return xp.where(in_use, fitted, xp.where(trusted, typical, state.scale))


def _onsager(pairs: Pairs, residual: Array, beliefs: _Beliefs) -> Array:
    """The part of the residual that the values took up by following its noise."""
    xp, model = namespace(residual), pairs.model
    shares = pairs.gains * beliefs.variance / (beliefs.noise * freedom(residual))
    total = xp.sum(shares, axis=-1, keepdims=True)
    shares = shares / clip(total / 2, 1.0, None)
    if beliefs.doubts is None:
        return xp.sum(shares, axis=-1, keepdims=True) * residual
    # They took it up only where their candidates differ.
    doubts = rescale(beliefs.doubts, gain(model) ** -0.5)
    return model.bind_bundle(
        model.adjoint(residual[:, None, :], doubts) * shares[..., None], doubts
    )


def _weigh(pairs: Pairs, state: _State) -> _Beliefs:
    xp, (m, n), items = namespace(state.residual), pairs.shape, pairs.items
    evidence = xp.reshape(pairs.evidence(state.residual, state.values), (m * n, -1))
    dots = xp.reshape(items.dots(evidence), (m, n, items.size))
    nearness = dots / items.divisors
    nearest = xp.argmax(nearness, axis=-1)
    nearest_dot = _picked(dots, nearest)
    nearest_energy = nonzero_or_one(pairs.gains * _energies(pairs, nearest))
    noise, doubts = _noise(pairs, state.residual, nearness, nearest)
    noise = above_rounding(noise, nearest_dot**2 / nearest_energy)
    deviation = xp.sqrt(noise / nearest_energy)
    strength = nearest_dot / nearest_energy / deviation

    # The two cases with a pair lie along an axis of their own, before the items'.
    own = clip(strength, 1.0, None)
    scales = xp.stack([xp.broadcast_to(state.scale, (m, n)), own * deviation], axis=-1)
    slopes = scales / noise[..., None]
    logits = dots[:, :, None, :] - (scales * pairs.gains[..., None] / 2)[..., None] * items.energies
    tops = xp.max(logits, axis=-1)
    logits -= tops[..., None]
    logits *= slopes[..., None]
    weights = xp.exp(clip(logits, -_RANGE, None))
    totals = xp.sum(weights, axis=-1)

    shares = xp.log(state.shares)[:, None, :]
    priors = xp.stack([xp.ones_like(own), _OWN_DENSITY / own], axis=-1) / items.size
    present = tops * slopes + xp.log(totals * priors)
    odds = xp.concat([present, xp.zeros_like(own)[..., None]], axis=-1) + shares
    odds = xp.exp(clip(odds - xp.max(odds, axis=-1, keepdims=True), -_RANGE, None))
    cases = odds / xp.sum(odds, axis=-1, keepdims=True)

    factors = cases[..., :2] / totals
    blends = matmul(xp.stack([factors, factors * scales], axis=-2), weights)
    mixed = items.mix(xp.reshape(blends[:, :, 1, :], (m * n, items.size)))
    values = xp.reshape(mixed, (m, n, -1))
    energies = matmul(weights, items.energies) * factors
    squares = xp.sum(energies * scales**2, axis=-1)
    spread = squares - energy(values)
    # The difference is only rounding where one item is certain.
    spread = xp.where(spread > 1e-5 * squares, spread, 0.0)
    variance = spread + cases[..., 1] * noise / nonzero_or_one(pairs.gains)

    indices = xp.argmax(blends[:, :, 0, :], axis=-1)
    return _Beliefs(
        values,
        variance,
        noise,
        doubts,
        cases,
        agreement=xp.vecdot(weights[:, :, 0, :], dots) * factors[..., 0],
        held=pairs.gains * energies[..., 0],
        own=scales[..., 1],
        indices=indices,
        confidence=_picked(blends[:, :, 0, :], indices),
        amounts=xp.sum(cases[..., :2] * scales, axis=-1),
        strength=strength,
    )


def _noise(
    pairs: Pairs, residual: Array, nearness: Array, nearest: Array
) -> tuple[Array, Array | None]:
    """The noise in each key's evidence: for alike items, along the best and towards the next."""
    xp, residual = namespace(residual), residual[:, None, :]
    if not pairs.items.alike and pairs.items.size > _FEW:
        noise = xp.broadcast_to(white_noise(residual), pairs.shape)
        if not pairs.items.peaked:
            return noise, None
        # Sparse codes match in whole counts, and a high count varies more than a low one.
        best = pairs.model.bind(pairs.items.at(to_numpy(nearest)), pairs.keys)
        counted = energy(best * residual) / nonzero_or_one(energy(best))
        return xp.maximum(noise, 0.6 * noise + 0.4 * counted), None
    is_nearest = xp.arange(pairs.items.size, device=nearest.device) == nearest[..., None]
    runner_up = xp.argmax(xp.where(is_nearest, -xp.inf, nearness), axis=-1)
    first, second = (pairs.items.at(to_numpy(x)) for x in (nearest, runner_up))
    best, doubts = (pairs.model.bind(x, pairs.keys) for x in (first, first - second))
    return xp.maximum(*(noise_along(pairs.model, residual, x) for x in (best, doubts))), doubts


def _picked(scores: Array, indices: Array) -> Array:
    return namespace(scores).take_along_axis(scores, indices[..., None], axis=-1)[..., 0]


def _energies(pairs: Pairs, indices: Array) -> Array:
    xp = namespace(indices)
    return xp.reshape(xp.take(pairs.items.energies, xp.reshape(indices, (-1,))), indices.shape)
