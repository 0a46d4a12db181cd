"""How often `decode` is right, by the confidence that it gives, on correlated vectors.

Usage: python calibration.py [VECTORS.npy]... [--model NAME] [--trials N]

Each file holds a matrix with a vector in each row, such as pictures or word embeddings.
"""

import argparse
from pathlib import Path

import numpy as np

import vsa

BINS = [0.5, 0.9, 0.99]
# The pairs in a bundle, those whose keys are given, and the noise as a share of its length.
CONDITIONS = [(40, 40, 0), (20, 20, 0.3), (40, 40, 0.3), (30, 20, 0), (40, 40, 1)]


def report(name: str, space: vsa.Space, items: np.ndarray, keys_for=None) -> None:
    rng, book = np.random.default_rng(0), vsa.Codebook(space, vectors=items)
    right, confidence, converged = [], [], []
    for pairs, given, noise in CONDITIONS:
        keys = (keys_for or space.random)(pairs)
        values = rng.integers(len(book), size=(arguments.trials, pairs))
        z = book.encode(values, keys)
        z = z + noise * z.std(axis=-1, keepdims=True) * rng.standard_normal(z.shape, np.float32)
        decoded = book.decode(z, keys[:given])
        hits = decoded.indices == values[:, :given]
        right += hits.ravel().tolist()
        confidence += decoded.confidence.ravel().tolist()
        converged += hits.all(axis=-1)[decoded.converged].tolist()

    right, confidence, cells = np.array(right), np.array(confidence), []
    for number in range(len(BINS) + 1):
        held = np.digitize(confidence, BINS) == number
        said, found = (100 * x[held].mean() if held.any() else np.nan for x in (confidence, right))
        cells.append(f"{said:.1f} / {found:.1f} ({held.sum():,})")
    print(f"| {name} | {' | '.join(cells)} | {sum(converged)} of {len(converged)} |", flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", type=Path, nargs="*")
parser.add_argument("--model", choices=vsa.available_models(), default="hlb")
parser.add_argument("--trials", type=int, default=20)
arguments = parser.parse_args()

print("Mean confidence / share right, in %, and the number of answers:")
print("| Vectors | Under 0.5 | To 0.9 | To 0.99 | Over 0.99 | Converged and right |")
space = vsa.Space(arguments.model, 1024, seed=0)
report("Random", space, space.random(1000))
report("Levels as items", space, vsa.encoders.Level(space, 100).vectors)
report("Levels as keys", space, space.random(1000), lambda n: vsa.encoders.Level(space, n).vectors)
for file in arguments.files:
    vectors = np.load(file).astype(np.float32)
    report(file.stem, vsa.Space(arguments.model, vectors.shape[1], seed=0), vectors)
