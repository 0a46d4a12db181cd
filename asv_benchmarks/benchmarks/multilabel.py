"""Multi-label classification: reading, training, predicting, and the label head alone."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import vsa

from .common import Prepared, Work, count, finished, only_in_full, peer, space_on

HEADS = ["learned", "hadamard"]


class Read(Prepared):
    """2,000 rows of 80 features, in LIBSVM's format."""

    params = (["vsa", "scikit-learn"],)
    param_names = ("library",)

    def prepare(self, library: str) -> Work:
        from sklearn.datasets import dump_svmlight_file

        self.folder = TemporaryDirectory()
        path = str(Path(self.folder.name, "data.txt"))
        data = vsa.multilabel.generate(count(2000), 5000, 500, features_per_row=80)
        dump_svmlight_file(*data, path, multilabel=True)
        if library == "vsa":
            return partial(vsa.multilabel.read, path)
        return partial(peer("sklearn.datasets").load_svmlight_file, path, multilabel=True)

    def time_read(self, *params: object) -> None:
        self.work()


class Train(Prepared):
    """One epoch of 1,024 rows, with all the preparation."""

    params = ([500, 20_000], HEADS)
    param_names = ("labels", "head")
    repeat = (3, 5, 0.5)

    def prepare(self, labels: int, head: str) -> Work:
        only_in_full(labels > 500 and head == "learned")
        data = vsa.multilabel.generate(count(1024), 5000, labels, labels_per_row=labels // 100)
        return partial(
            vsa.multilabel.train, *data, head=head, epochs=1, validation=0, batch_size=128
        )

    def time_train(self, *params: object) -> None:
        self.work()


def _omikuji(folder: str, features: Any, labels: Any) -> Work:
    """Its training, which reads a file. It wants rows of unit length."""
    from sklearn.datasets import dump_svmlight_file
    from sklearn.feature_extraction.text import TfidfTransformer

    model, path = peer("omikuji").Model, Path(folder, "omikuji.txt")
    with path.open("wb") as file:
        file.write(b"%d %d %d\n" % (*features.shape, labels.shape[1]))
        rows = TfidfTransformer().fit_transform(features)
        dump_svmlight_file(rows, labels, file, multilabel=True)
    return partial(model.train_on_data, str(path), n_threads=vsa.get_num_threads())


class Fit(Prepared):
    """From a file of 4,000 rows, 5,000 features and 5,000 labels to a model, by default."""

    params = (["vsa", "omikuji"],)
    param_names = ("library",)
    repeat = (1, 3, 1.0)

    def prepare(self, library: str) -> Work:
        from sklearn.datasets import dump_svmlight_file

        self.folder = TemporaryDirectory()
        data = vsa.multilabel.generate(count(4000), 5000, 5000, labels_per_row=10)
        if library == "omikuji":
            return _omikuji(self.folder.name, *data)
        dump_svmlight_file(*data, path := str(Path(self.folder.name, "data.txt")), multilabel=True)
        return lambda: vsa.multilabel.train(vsa.multilabel.read(path))

    def time_fit(self, *params: object) -> None:
        self.work()


class Predict(Prepared):
    """With 5,000 features and 1,000 labels, and a memory of 2,000 rows."""

    params = ([1, 2000], ["vsa", "omikuji"])
    param_names = ("rows", "library")
    version = "2"

    def prepare(self, rows: int, library: str) -> Work:
        features, labels = vsa.multilabel.generate(count(2000), 5000, 1000)
        if library == "vsa":
            return partial(vsa.multilabel.train(features, labels).predict, features[:rows])
        with TemporaryDirectory() as folder:
            model = _omikuji(folder, features, labels)()
        queries = [[(i, 0.2) for i in row] for row in features[:rows].tolil().rows]
        return lambda: [model.predict(query, top_k=5) for query in queries]

    def time_predict(self, *params: object) -> None:
        self.work()


class RankLabels(Prepared):
    """The best 5 of 100,000 labels for 64 outputs, at d = 512."""

    params = (["Codebook", "HadamardCodebook"], ["numpy", "torch", "jax", "torch cuda"])
    param_names = ("codebook", "library")

    def prepare(self, codebook: str, library: str) -> Work:
        only_in_full(library != "numpy")
        space = space_on(library, "hlb", 512)
        head = vsa.multilabel.LabelHead(space, getattr(vsa, codebook)(space, count(100_000)))
        return finished(lambda outputs: head.rank(outputs).indices, space.random(64))

    def time_rank(self, *params: object) -> None:
        self.work()


class RankingError:
    params = (HEADS,)
    param_names = ("head",)
    unit = "%"
    version = "1"

    def track_missed_gain(self, head: str) -> float:
        """100 − nDCG@5 on generated data, after three epochs."""
        rows = count(2000)
        features, labels = vsa.multilabel.generate(2 * rows, 2000, 300)
        classifier = vsa.multilabel.train(
            features[:rows], labels[:rows], head=head, epochs=3, validation=0
        )
        return 100 - classifier.evaluate(features[rows:], labels[rows:])["nDCG@5"]
