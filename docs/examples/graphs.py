"""GraphHD (Nunes et al. 2022) in ten folds: python graphs.py FILE.txt.gz [--torchhd].

A node is named by its rank in PageRank, so that graphs of a like shape get like vectors. The file
has the number of graphs, and then for each a line `nodes class` and, for every node, a line
`tag degree neighbours...`.
"""

import argparse
import gzip
from time import perf_counter

import numpy as np
from scipy.sparse import csr_array
from sklearn.model_selection import StratifiedKFold

import vsa
from vsa.classifier import HDClassifier


def read(path):
    """The sizes, the labels, and each graph's edges in both directions."""
    with gzip.open(path, "rt") as file:
        lines = ([int(word) for word in line.split()] for line in file)
        sizes, labels, graphs = [], [], []
        for _ in range(next(lines)[0]):
            size, label = next(lines)
            edges = [(node, other) for node in range(size) for other in next(lines)[2:]]
            sizes, labels = [*sizes, size], [*labels, label]
            graphs.append(np.array(edges, int).reshape(-1, 2))
    return np.array(sizes), np.unique_inverse(labels)[1], graphs


def ranked(sizes, graphs):
    """Each edge once, between the ranks of its nodes. All graphs are ranked as one."""
    starts, count = np.cumsum(sizes) - sizes, sizes.sum()
    sources, targets = np.concatenate([x + at for x, at in zip(graphs, starts, strict=True)]).T
    walk = csr_array((0.85 / np.bincount(sources)[sources], (targets, sources)), (count, count))
    scores = np.ones(count)
    for _ in range(30):
        scores = walk @ scores + 0.15
    ranks = np.argsort(np.lexsort([scores, np.repeat(starts, sizes)])) - np.repeat(starts, sizes)
    return [ranks[x[x[:, 0] < x[:, 1]] + at] for x, at in zip(graphs, starts, strict=True)]


def with_vsa(sizes, labels, graphs, folds):
    book = vsa.Codebook(vsa.Space("map-b", 10_000, seed=0), int(sizes.max()))
    vectors = vsa.encoders.from_graph(book, ranked(sizes, graphs))
    classifier = HDClassifier(encoder="precomputed", readout="centroid")
    return [classifier.fit(vectors[a], labels[a]).predict(vectors[b]) for a, b in folds]


def with_torchhd(sizes, labels, graphs, folds):
    import torch
    import torchhd

    torch.manual_seed(0)
    nodes, predictions = torchhd.random(int(sizes.max()), 10_000), []
    vectors = torch.stack([torchhd.graph(nodes[edges.T]) for edges in ranked(sizes, graphs)])
    for train, test in folds:
        centroids = torchhd.models.Centroid(10_000, int(labels.max()) + 1)
        centroids.add(vectors[train], torch.tensor(labels[train]))
        predictions.append(centroids(vectors[test]).argmax(1).numpy())
    return predictions


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file")
parser.add_argument("--torchhd", action="store_true", help="do the same with torchhd")
arguments = parser.parse_args()
sizes, labels, graphs = read(arguments.file)
folds = list(StratifiedKFold(10, shuffle=True, random_state=0).split(labels, labels))
truth = np.concatenate([labels[test] for _, test in folds])
for classify in [with_vsa, with_torchhd][: 1 + arguments.torchhd]:
    classify(sizes, labels, graphs, folds[:1])  # Loading the library is not timed.
    start = perf_counter()
    right = np.concatenate(classify(sizes, labels, graphs, folds)) == truth
    print(f"{classify.__name__[5:]}: {right.mean():.2%}, in {perf_counter() - start:.2f} s")
