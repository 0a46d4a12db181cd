import jax
import numpy as np
import pytest
import torch
from scipy.special import softmax
from support import close, cosine, host

import vsa


@pytest.mark.parametrize(
    ("name", "kind"), [("hrr", vsa.Codebook), ("fhrr", vsa.Codebook), ("hlb", vsa.HadamardCodebook)]
)
def test_cleanup_is_a_softmax_of_cosines(backend, name, kind):
    space = backend.space(name, 64)
    book, queries = kind(space, 20), space.random(6)
    items, expected = host(book[range(20)]), host(queries)
    for steps in (1, 2):
        expected = softmax(8 * cosine(expected[:, None], items), axis=-1) @ items
        close(backend.call(book.cleanup, queries, steps=steps), expected, 1e-4)
    assert book.cleanup(queries[:0, :]).shape == (0, 64)


def test_a_large_scale_gives_the_nearest_of_correlated_items():
    level = vsa.encoders.Level(vsa.Space("map-b", 1024, seed=0, dtype="int8"), 50)
    book = vsa.Codebook(level.space, vectors=level.vectors)
    close(book.cleanup(1e30 * (book[17] + 0.5 * level.space["noise"]), scale=1e4), book[17])


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_cleanup_has_a_gradient(library):
    def loss(backend, **dtype):
        book = vsa.Codebook(vsa.Space("hlb", 16, seed=0, backend=backend, **dtype), 5)
        return lambda x: book.cleanup(x, steps=2)[3]

    x, exact = np.random.default_rng(0).normal(size=16), loss("numpy", dtype="float64")
    slopes = [(exact(x + step) - exact(x - step)) / 2e-6 for step in 1e-6 * np.eye(16)]
    if library == "jax":
        close(jax.grad(loss("jax"))(x.astype("float32")), slopes, 1e-3)
    else:
        query = torch.tensor(x, dtype=torch.float32, requires_grad=True)
        loss("torch")(query).backward()
        close(query.grad, slopes, 1e-3)
