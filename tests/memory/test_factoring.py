import numpy as np
import pytest
from support import host

import vsa


def products(space, rng, count, size=50):
    books, picks = (
        [vsa.Codebook(space, size) for _ in range(3)],
        rng.integers(size, size=(count, 3)),
    )
    factors = [book[column] for book, column in zip(books, picks.T, strict=True)]
    return books, picks, space.bind_all(factors)


@pytest.mark.parametrize("name", ["hlb", "map-b"])
def test_resonator_success_rate(name, rng):
    books, picks, z = products(vsa.Space(name, 2048, seed=0), rng, 100)
    factors = vsa.factorize(z, books)
    right = np.all(factors.indices == picks, axis=1)
    assert right.sum() >= 95
    assert np.all(right[factors.converged])


def test_resonator_on_every_backend(eager, model, rng):
    space = eager.space(model, 1024)
    books, picks, z = products(space, rng, 3, 10)
    if "commutative" not in space.model.laws:
        with pytest.raises(ValueError, match="does not commute"):
            vsa.factorize(z, books)
    else:
        assert vsa.factorize(z, books).labels == picks.tolist()
        assert not host(vsa.factorize(space["stranger"], books, max_iterations=20).converged)
