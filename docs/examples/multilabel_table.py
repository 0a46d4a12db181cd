"""The HLB paper's multi-label table for one data set, beside the default objective."""

import argparse

import numpy as np

from vsa import multilabel

METRICS = ("nDCG@1", "PSnDCG@1", "nDCG@5", "PSP@5")
#: The paper's settings for Delicious. Those for Bibtex are the objective's defaults.
DELICIOUS = {"head": "fixed", "absent": True, "batch_size": 256, "dropout": 0.25}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("test")
parser.add_argument("--delicious", action="store_true", help="use the paper's settings for it")
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--only", action="append", help="a row's name; may be repeated")
arguments = parser.parse_args()

runs = {head: {"head": head} for head in ("plain", "fixed", "hadamard")}
runs["no memory"] = {"memory": False}
for model in ("hlb", "hrr", "vtb", "map-c", "map-b"):
    runs[model] = {"model": model}
    runs[f"paper {model}"] = {"objective": "paper", "model": model}
    if arguments.delicious:
        runs[f"paper {model}"] |= DELICIOUS | {"options": {"mu": 0.5} if model == "hlb" else {}}

data = multilabel.read(arguments.train)
print(f"{'':12}", *(f"{name:>13}" for name in METRICS))
for name in arguments.only or runs:
    results = []
    for seed in range(arguments.seeds):
        classifier = multilabel.train(data, seed=seed, **runs[name])
        test = multilabel.read(arguments.test, like=classifier)
        metrics = classifier.evaluate(test.features, test.labels)
        results.append([metrics[metric] for metric in METRICS])
    cells = zip(np.mean(results, axis=0), np.std(results, axis=0), strict=True)
    print(f"{name:12}", *(f"{mean:6.2f} ± {spread:4.2f}" for mean, spread in cells), flush=True)
