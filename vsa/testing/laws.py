"""Checks of a model's mathematics."""

from collections.abc import Callable
from typing import cast, get_args

import numpy as np

from vsa.backends import Array, HostArray, namespace, to_numpy
from vsa.elementwise import ElementwiseModel
from vsa.model import Law, UsualLaw
from vsa.random.draws import Draws, stream_sources
from vsa.space import Space
from vsa.testing.expect import expect, expect_close

# Unrelated vectors of about 1,024 elements have cosines well inside this.
_UNRELATED = 0.25


def batches(space: Space, count: int) -> list[Array]:
    return [space.random(4) for _ in range(count)]


def _likeness(space: Space, x: Array, y: Array) -> HostArray:
    """The similarity, on a scale that gives unrelated vectors about 0 whatever their mean."""
    scores, chance = to_numpy(space.similarity(x, y)), 0.0
    if not space.model.obeys("zero-mean", "cosine"):
        chance = to_numpy(space.similarity(space.random(16, 1), space.random(16, 2))).mean()
    return (scores - chance) / (1 - chance)


def _largest_cosine(space: Space, x: Array, y: Array) -> float:
    return float(np.max(np.abs(_likeness(space, x, y))))


def is_sparse_code(space: Space) -> bool:
    """Whether most elements have one value, as they do in a block code."""
    counts = np.unique(to_numpy(space.random(4, 0)), return_counts=True)[1]
    return bool(counts.max() > 0.6 * counts.sum())


def sampling(space: Space) -> None:
    x, y = batches(space, 2)
    expect(np.all(np.isfinite(to_numpy(x))), "random vectors are finite")
    expect(_largest_cosine(space, x, y) < _UNRELATED, "random vectors are unrelated")
    alone, together = space["b"], space[["a", "b"]][1, :]
    expect_close(alone, together, "a vector depends on its own row of the draws alone")


def energy(space: Space) -> None:
    model = space.model
    x, y = (model.sample(Draws(stream_sources(i, "check", np.arange(64)))) for i in range(2))
    for name, vectors in (("energy", x), ("pair_energy", model.bind(x, y))):
        measured, stated = np.sum(np.abs(vectors) ** 2) / len(vectors), getattr(model, name)
        expect(
            abs(measured / stated - 1) < 0.1, f"{name} is about {measured:.4g}, not {stated:.4g}"
        )


def zero_mean(space: Space) -> None:
    x = to_numpy(space.random(256))
    total, energies = np.sum(np.abs(x.sum(axis=0)) ** 2), np.sum(np.abs(x) ** 2)
    mean_cosine = (total / energies - 1) / (len(x) - 1)
    claim = f"random vectors have a mean of zero, but their mean cosine is {mean_cosine:.3f}"
    expect(
        mean_cosine < 1.5 / space.dim, f'{claim} (subtract the mean, or add "zero-mean" to lacks)'
    )


def similarity(space: Space) -> None:
    x, y = batches(space, 2)
    expect_close(space.similarity(x, x), np.ones(4), "a vector's similarity with itself is 1")
    pairs = space.similarity(x[:, None, :], y)
    expect_close(pairs[1, :], space.similarity(x[1, :], y), "similarity broadcasts")


def bundle(space: Space) -> None:
    x = space.random(3)
    found = _likeness(space, space.bundle(x), x)
    expect(np.min(found) > 0.2, "a bundle of three resembles each of them")
    both = space.bundle(namespace(x).stack([x, x]))
    expect_close(both[1, :], space.bundle(x), "bundle takes a batch, and works along axis -2")


def transform(space: Space) -> None:
    model, x = cast(ElementwiseModel, space.model), space.random(4)
    expect_close(
        model.inverse_transform(model.transform(x)), x, "inverse_transform undoes transform"
    )


def dissimilar(space: Space) -> None:
    x, y = batches(space, 2)
    largest = max(_largest_cosine(space, space.bind(x, y), operand) for operand in (x, y))
    expect(largest < _UNRELATED, "bind(x, y) is unrelated to x and to y")


def linear(space: Space) -> None:
    x, y, z = batches(space, 3)
    bind, hint = space.bind, '(or add "linear" to lacks)'
    expect_close(bind(x + 2 * y, z), bind(x, z) + 2 * bind(y, z), f"bind is linear in x {hint}")
    expect_close(
        bind(z, x + 2 * y), bind(z, x) + 2 * bind(z, y), f"bind is linear in the key {hint}"
    )


def adjoint(space: Space) -> None:
    x, key, other = batches(space, 3)
    z = space.bind(x + other, key)
    left = np.vecdot(to_numpy(space.bind(x, key)), to_numpy(z))
    right = np.vecdot(to_numpy(x), to_numpy(space.model.adjoint(z, key)))
    hint = " (the transform must preserve angles)" * getattr(space.model, "transforms", False)
    expect_close(right, left, f"⟨bind(x, key), z⟩ = ⟨x, adjoint(z, key)⟩{hint}")


def unbind(space: Space) -> None:
    x, key = batches(space, 2)
    found = _likeness(space, space.unbind(space.bind(x, key), key), x)
    expect(np.min(found) > 0.5, f"unbind recovers x, but the cosine is {np.min(found):.2f}")
    expect(np.all(np.isfinite(to_numpy(space.unbind(x, 0 * key)))), "a zero key gives no NaN")


def bind_bundle(space: Space) -> None:
    x, key = batches(space, 2)
    fused = space.bind_bundle(x, key)
    expect_close(fused, space.bundle(space.bind(x, key)), "bind_bundle bundles the bindings")


def bind_all(space: Space) -> None:
    x, y, z = batches(space, 3)
    chain = space.bind_all(namespace(x).stack([x, y, z], axis=1))
    expect_close(chain, space.bind(space.bind(x, y), z), "bind_all binds from left to right")


def normalize(space: Space) -> None:
    bundle = space.bundle(space.random(5))
    once = space.normalize(bundle)
    expect(float(space.similarity(once, bundle)) > 0.5, "normalize keeps a bundle's direction")
    expect_close(space.normalize(once), once, "normalizing twice changes nothing")


def permute(space: Space) -> None:
    x, y = batches(space, 2)
    expect_close(space.permute(space.permute(x, 3), -3), x, "a negative shift undoes permute")
    first, second = space.bind(space.permute(x), y), space.bind(space.permute(y), x)
    claim = 'permute marks order in a binding (try permutation = "scramble")'
    expect(_largest_cosine(space, first, second) < _UNRELATED, claim)


def commutative(space: Space) -> None:
    x, y = batches(space, 2)
    expect_close(space.bind(x, y), space.bind(y, x), "bind(x, y) = bind(y, x)")


def associative(space: Space) -> None:
    x, y, z = batches(space, 3)
    left, right = space.bind(space.bind(x, y), z), space.bind(x, space.bind(y, z))
    expect_close(left, right, "bind(bind(x, y), z) = bind(x, bind(y, z))")


def identity(space: Space) -> None:
    x, key = batches(space, 2)
    expect_close(space.bind(x, space.identity()), x, "bind(x, identity()) = x")
    unbound = space.unbind(x, key)
    expect_close(space.bind(x, space.inverse(key)), unbound, "binding with inverse(key) unbinds")


def exact_inverse(space: Space) -> None:
    x, key = batches(space, 2)
    found = space.unbind(space.bind(x, key), key, exact=True)
    expect_close(found, x, "unbind(bind(x, key), key, exact=True) = x", tolerance=1e-2)


def self_inverse(space: Space) -> None:
    x, key = batches(space, 2)
    expect_close(space.bind(space.bind(x, key), key), x, "bind(bind(x, key), key) = x")


Checks = dict[str, Callable[[Space], None]]

UNIVERSAL: Checks = {
    check.__name__.replace("zero_", "zero-"): check
    for check in (
        *(sampling, energy, transform, zero_mean, similarity, dissimilar, linear, adjoint, unbind),
        *(bundle, bind_bundle, bind_all, normalize, permute),
    )
}
BY_LAW: Checks = {
    check.__name__.replace("_", "-"): check
    for check in (commutative, associative, identity, exact_inverse, self_inverse)
}
#: The laws without which a check does not apply.
NEEDS: dict[str, list[Law | UsualLaw]] = {
    "linear": ["linear"],
    "adjoint": ["linear"],
    "zero-mean": ["zero-mean"],
    **{law: [law] for law in get_args(Law)},
}
