"""The table of docs/factoring.md. Give a number of trials, and optionally some models."""

import sys
from time import perf_counter

import numpy as np

import vsa

ALL = ["hlb", "hadamard", "map-b", "map-c", "hrr", "fhrr", "mcr", "bsbc"]
# The models, the dimension, the codebooks' sizes, the input, and the products in it.
PROBLEMS = [
    (ALL, 1500, [1000] * 3, "clean", 1),
    (ALL, 1500, [1000] * 3, "cosine 0.5", 1),
    (ALL, 1500, [1000] * 3, "a quarter flipped", 1),
    (["hlb", "map-b", "fhrr"], 1024, [1000] * 4, "clean", 1),
    (["hlb", "map-b"], 1024, [1000] * 4, "cosine 0.5", 1),
    (["hlb", "hadamard"], 1024, [1000] * 20, "clean", 1),
    (["map-c", "hrr"], 1024, [1000] * 6, "clean", 1),
    (["hlb", "map-b", "fhrr"], 2048, [300] * 3, "clean", 5),
]


def spoiled(z, kind, rng):
    if kind == "a quarter flipped":
        z[rng.permutation(len(z))[: len(z) // 4]] *= -1
    if kind == "cosine 0.5":
        noise = rng.standard_normal(z.view(np.float32).shape, np.float32).view(z.dtype)
        z += noise * (3**0.5 * np.linalg.norm(z) / np.linalg.norm(noise))
    return z


def measure(model, dim, sizes, kind, count, trials):
    dim = {"hadamard": 1 << (dim - 1).bit_length(), "bsbc": dim + -dim % 16}.get(model, dim)
    space, rng = vsa.Space(model, dim, seed=2027), np.random.default_rng(2027)
    books, times, solved, searches = [vsa.Codebook(space, size) for size in sizes], [], [], []
    for _ in range(1 + trials):  # The first call indexes the codebooks.
        picks = rng.integers(sizes, size=(count, len(sizes)))
        terms = space.bind_all([book[own] for book, own in zip(books, picks.T, strict=True)])
        z, start = spoiled(terms.sum(axis=0), kind, rng), perf_counter()
        found = vsa.factorize(z, books, count=count)
        times.append(1000 * (perf_counter() - start))
        solved.append(sorted(found.labels) == sorted(picks.tolist()) and found.converged.all())
        start = perf_counter()
        for book in books:
            book.search(z)
        searches.append(1000 * (perf_counter() - start))
    print(
        f"{count} of {len(sizes)} × {sizes[0]}, d = {dim}, {kind}, {model}:"
        f" {sum(solved[1:])} solved; ms: mean {np.mean(times[1:]):.1f},"
        f" 99th percentile {np.percentile(times[1:], 99):.1f},"
        f" first {times[0]:.0f}, a search of each codebook {np.median(searches):.2f}",
        flush=True,
    )


def published_resonator():
    """The seconds for 27,561 rounds of three matrix-vector products, from the best 200 of 1,000."""
    matrices, times = np.random.default_rng(0).standard_normal((3, 1000, 1500), np.float32), []
    for _ in range(5):
        start = perf_counter()
        for matrix in [*matrices] * 200:
            matrix @ matrices[0, 0]
        times.append(perf_counter() - start)
    return min(times) / 200 * 27_561


if __name__ == "__main__":
    for models, *problem in PROBLEMS:
        for model in models:
            if model in (sys.argv[2:] or ALL):
                measure(model, *problem, trials=int(sys.argv[1]))
    print(f"the published resonator: {published_resonator():.1f} s")
