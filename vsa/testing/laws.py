"""Checks of a model's mathematics."""

from collections.abc import Callable

import numpy as np

from vsa.backends import Array, namespace, to_numpy
from vsa.random.draws import Draws, stream_sources
from vsa.space import Space
from vsa.testing.expect import expect, expect_close

# Unrelated vectors of about 1,024 elements have cosines well inside this.
_UNRELATED = 0.25


def batches(space: Space, count: int) -> list[Array]:
    return [space.random(4) for _ in range(count)]


def _largest_cosine(space: Space, x: Array, y: Array) -> float:
    return float(np.max(np.abs(to_numpy(space.similarity(x, y)))))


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


def dissimilar(space: Space) -> None:
    x, y = batches(space, 2)
    largest = max(_largest_cosine(space, space.bind(x, y), operand) for operand in (x, y))
    expect(largest < _UNRELATED, "bind(x, y) is unrelated to x and to y")


def linear(space: Space) -> None:
    x, y, z = batches(space, 3)
    bind = space.bind
    expect_close(bind(x + 2 * y, z), bind(x, z) + 2 * bind(y, z), "bind is linear in x")
    expect_close(bind(z, x + 2 * y), bind(z, x) + 2 * bind(z, y), "bind is linear in the key")


def adjoint(space: Space) -> None:
    x, key, other = batches(space, 3)
    z = space.bind(x + other, key)
    left = np.vecdot(to_numpy(space.bind(x, key)), to_numpy(z))
    right = np.vecdot(to_numpy(x), to_numpy(space.model.adjoint(z, key)))
    expect_close(right, left, "⟨bind(x, key), z⟩ = ⟨x, adjoint(z, key)⟩")


def unbind(space: Space) -> None:
    x, key = batches(space, 2)
    found = to_numpy(space.similarity(space.unbind(space.bind(x, key), key), x))
    expect(np.min(found) > 0.5, f"unbind recovers x, but the cosine is {np.min(found):.2f}")
    expect(np.all(np.isfinite(to_numpy(space.unbind(x, 0 * key)))), "a zero key gives no NaN")


def bind_bundle(space: Space) -> None:
    x, key = batches(space, 2)
    fused = space.bind_bundle(x, key)
    expect_close(fused, space.bundle(space.bind(x, key)), "bind_bundle is the sum of the bindings")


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
    check.__name__: check
    for check in (
        *(sampling, energy, dissimilar, linear, adjoint, unbind),
        *(bind_bundle, bind_all, normalize, permute),
    )
}
BY_LAW: Checks = {
    check.__name__.replace("_", "-"): check
    for check in (commutative, associative, identity, exact_inverse, self_inverse)
}
