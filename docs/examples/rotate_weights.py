"""Quantise a language model's weights to 4 bits, with and without a rotation.

Usage: python rotate_weights.py [MODEL or FILE.safetensors], by default distilbert/distilgpt2. A
model's name needs `pip install huggingface_hub`. Matrices are taken as GPT-2 stores them: a row
for each input and a column for each output.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

import vsa


def quantised(rows: np.ndarray) -> np.ndarray:
    """Each row as whole numbers from −7 to 7, times a scale of its own."""
    steps = np.abs(rows).max(axis=-1, keepdims=True).clip(1e-30) / 7
    return np.round(rows / steps) * steps


source = sys.argv[1] if len(sys.argv) > 1 else "distilbert/distilgpt2"
if not Path(source).is_file():
    from huggingface_hub import hf_hub_download

    source = hf_hub_download(source, "model.safetensors")

squares = defaultdict(lambda: np.zeros(3))
for name, weights in load_file(source).items():
    if weights.ndim == 2 and ".h." in f".{name}":
        rows = weights.T.astype(np.float32)
        rotation = vsa.Rotation(rows.shape[1])
        plain, rotated = quantised(rows), rotation.inverse(quantised(rotation(rows)))
        sums = [np.sum(x**2, dtype=float) for x in (rows, plain - rows, rotated - rows)]
        squares[".".join(name.split(".")[-3:-1])] += sums
if not squares:
    sys.exit(f"{source} has no matrices that are named like GPT-2's")

print(f"{'relative error':16}{'plain':>8}{'rotated':>9}")
for kind, (energy, plain, rotated) in [*squares.items(), ("all", sum(squares.values()))]:
    print(f"{kind:16}{np.sqrt(plain / energy):8.1%}{np.sqrt(rotated / energy):9.1%}")
