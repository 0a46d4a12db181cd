"""Accuracy, time and memory of one head on generated data of Delicious-200K's shape."""

import argparse
import resource
import sys
from time import perf_counter

import numpy as np

from vsa import multilabel

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("head", choices=["hadamard", "learned"])
parser.add_argument("--epochs", type=int, default=2)
parser.add_argument("--shrink", type=int, default=1, help="divide every count by this")
arguments = parser.parse_args()

rows, tested, n_features, n_labels, topics = (
    max(count // arguments.shrink, 5) for count in (200_000, 10_000, 780_000, 205_000, 500)
)
features, labels = multilabel.generate(
    rows + tested, n_features, n_labels, features_per_row=400, labels_per_row=100, topics=topics
)
test = features[rows:], labels[rows:]
features, labels = features[:rows], labels[:rows]
print(f"{features.nnz / rows:.0f} features and {labels.nnz / rows:.0f} labels a row")
commonest = np.tile(np.argsort(-labels.sum(axis=0))[:50], (tested, 1))
print("the commonest labels:", multilabel.ranking_metrics(commonest, test[1], (1, 5, 50)))

start = perf_counter()
classifier = multilabel.train(
    features, labels, head=arguments.head, epochs=arguments.epochs, validation=0
)
trained = perf_counter()
metrics = classifier.evaluate(*test, (1, 5, 50))
print(f"{arguments.head}:", metrics)
print(f"training {trained - start:.0f} s, predicting {perf_counter() - trained:.1f} s")
print("weights:", {name: x.shape for name, x in classifier.weights.items()})
unit = 1 if sys.platform == "darwin" else 1024
print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9:.1f} GB")
