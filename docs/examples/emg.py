"""Hand gestures from muscle activity: python emg.py FILE.npz [--torchhd] [--every STEPS].

The file holds X_train_1, y_train_1, X_test_1 and y_test_1 for the first person, and so on. A row
is a window of time steps, each with 4 channels of values from 0 to 20. The settings are
those of torchhd's example, which takes 6 of a window's 256 steps.
"""

import argparse
from time import perf_counter

import numpy as np

import vsa
from vsa.classifier import HDClassifier
from vsa.encoders import Record, Series


def with_vsa(train, labels, test):
    space = vsa.Space("map-b", 10_000, seed=0)
    series = Series(Record(space, 4, levels=21, high=20), n=4)
    classifier = HDClassifier(encoder="precomputed", readout="centroid")
    classifier.fit(space.normalize(series(train)), labels)
    return classifier.predict(space.normalize(series(test)))


def with_torchhd(train, labels, test):
    import torch
    import torchhd

    torch.manual_seed(0)
    channels, levels = torchhd.random(4, 10_000), torchhd.embeddings.Level(21, 10_000, high=20)

    def encode(windows):
        # It is fastest with about 24 steps at a time.
        batches = torch.tensor(windows).split(max(1, 24 // windows.shape[1]))
        steps = (torchhd.hash_table(channels, levels(batch)) for batch in batches)
        return torch.cat([torchhd.normalize(torchhd.ngrams(x, 4)) for x in steps])

    centroids = torchhd.models.Centroid(10_000, int(labels.max()) + 1)
    centroids.add(encode(train), torch.tensor(labels).long())
    return centroids(encode(test)).argmax(1).numpy()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file")
parser.add_argument("--torchhd", action="store_true", help="do the same with torchhd")
parser.add_argument("--every", type=int, default=51, help="use only every so many steps")
arguments = parser.parse_args()
data = dict(np.load(arguments.file))


def part(split, person):
    rows = data[f"X_{split}_{person}"]
    return rows.reshape(len(rows), -1, 4)[:, :: arguments.every], data[f"y_{split}_{person}"]


people = [(*part("train", i + 1), *part("test", i + 1)) for i in range(len(data) // 4)]
for classify in [with_vsa, with_torchhd][: 1 + arguments.torchhd]:
    classify(*(x[:8] for x in people[0][:3]))  # Loading the library is not timed.
    start = perf_counter()
    right = np.concatenate([classify(*given) == truth for *given, truth in people])
    print(f"{classify.__name__[5:]}: {right.mean():.2%}, in {perf_counter() - start:.2f} s")
