"""Search and joint decoding: their time, memory and accuracy."""

from functools import partial
from statistics import fmean

import numpy as np

import vsa
from vsa import studies

from .common import (
    BACKENDS,
    MODELS,
    Prepared,
    Work,
    count,
    finished,
    only_in_full,
    peer,
    skip_if,
    space_on,
)

K, DIM = 5, 1024
KINDS = {
    "Codebook": ("hlb", 50_000),
    "PackedCodebook": ("map-b", 50_000),
    "HadamardCodebook": ("hlb", 102_400),
}


class Search(Prepared):
    """The 5 best of 50,000 items of 1,024 dimensions, or of a HadamardCodebook's 102,400.

    `q @ x.T` is NumPy's bare product, without a ranking. `bfloat16` is Torch's product in that
    type with `topk`, which is not exact.
    """

    params = (list(KINDS), [1, 256], [*BACKENDS, "faiss", "torchhd", "q @ x.T", "bfloat16"])
    param_names = ("codebook", "queries", "library")

    def prepare(self, kind: str, n: int, library: str) -> Work:
        skip_if(library not in (*BACKENDS, "faiss") and kind != "Codebook", "not its work")
        model, size = KINDS[kind]
        space = space_on(library, model, DIM)
        book, queries = getattr(vsa, kind)(space, count(size)), space.random(count(n))
        if kind == "PackedCodebook":
            queries = vsa.packed.pack(queries)
        if library in BACKENDS:
            return finished(lambda: book.search(queries, K).indices)
        items = book[np.arange(len(book))]
        if library == "q @ x.T":
            return partial(
                np.matmul, queries, items.T, out=np.empty((len(queries), len(items)), "f")
            )
        if library == "bfloat16":
            queries, items = (peer("torch").from_numpy(x).bfloat16() for x in (queries, items))
            return lambda: (queries @ items.T).topk(K)
        if library == "torchhd":
            torchhd = peer("torchhd")
            queries, items = (torchhd.ensure_vsa_tensor(x, "MAP") for x in (queries, items))
            return lambda: torchhd.cosine_similarity(queries, items).topk(K)
        faiss = peer("faiss")
        index = faiss.IndexBinaryFlat(DIM) if kind == "PackedCodebook" else faiss.IndexFlatIP(DIM)
        if kind != "PackedCodebook":
            faiss.normalize_L2(items)
        index.add(items)
        return partial(index.search, queries, K)

    def time_search(self, *params: object) -> None:
        self.work()


class Growth(Prepared):
    """3,000 rounds of adding one item and searching once, at d = 1,024."""

    params = (["numpy", "faiss"],)
    param_names = ("library",)
    repeat = (3, 5, 1.0)

    def prepare(self, library: str) -> Work:
        space = space_on(library, "hlb", DIM)
        rows = list(space.random(count(3000))[:, None])

        def ours() -> None:
            book = vsa.Codebook(space)
            for label, row in enumerate(rows):
                book.add(label, row)
                book.search(row)

        def theirs() -> None:
            index = peer("faiss").IndexFlatIP(DIM)
            for row in rows:
                index.add(row)
                index.search(row, 1)

        return theirs if library == "faiss" and peer("faiss") else ours

    def time_rounds(self, *params: object) -> None:
        self.work()


class TenMillionItems(Prepared):
    """One query of a HadamardCodebook at d = 1,024."""

    params = (["numpy"],)
    param_names = ("library",)

    def prepare(self, library: str) -> Work:
        space = space_on(library, "hlb", DIM)
        return partial(vsa.HadamardCodebook(space, count(10**7)).search, space.random(1), K)

    def time_search(self, *params: object) -> None:
        self.work()

    def peakmem_search(self, *params: object) -> None:
        self.work()


class Decode(Prepared):
    """One bundle of 130 pairs, with 1,000 candidates at d = 1,024."""

    params = (MODELS, BACKENDS)
    param_names = ("model", "library")

    def prepare(self, model: str, library: str) -> Work:
        only_in_full(library != "numpy")
        space, pairs = space_on(library, model, DIM), count(130)
        book, keys = vsa.Codebook(space, 1000), space.random(pairs)
        bundle = book.encode(np.random.default_rng(0).integers(1000, size=pairs), keys)
        return finished(lambda: book.decode(bundle, keys).indices)

    def time_decode(self, *params: object) -> None:
        self.work()


class Errors:
    """The share of values that are read back wrong. asv takes a rise for a regression."""

    params = (MODELS,)
    param_names = ("model",)
    unit = "%"
    version = "1"

    def track_retrieval(self, model: str) -> float:
        """Values read wrong one key at a time, over 1 to 25 pairs, at d = 256."""
        (curve,) = studies.retrieval(model, 256, studies.Settings("numpy", trials=count(50)))
        return 100 * (1 - fmean(curve.mean))

    def track_joint_decoding(self, model: str) -> float:
        """Values decoded wrong, of 130 pairs at d = 1,024."""
        space, pairs = space_on("numpy", model, DIM), count(130)
        book, keys = vsa.Codebook(space, 1000), space.random(pairs)
        values = np.random.default_rng(0).integers(1000, size=(count(10), pairs))
        return 100 * float(np.mean(book.decode(book.encode(values, keys), keys).indices != values))
