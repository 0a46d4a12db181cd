"""Joint decoding and the structures: their time and their accuracy."""

from functools import partial
from typing import Any

import numpy as np

import vsa
from vsa import encoders

from .common import Prepared, Work, count, finished, only_in_full, peer, space_on

DIM = 1024
#: The bundles, the pairs in each, and the candidates.
BUNDLES = {
    "light": (200, 25, 4000),
    "tapered": (1, 300, 1000),
    "level items": (1, 40, 100),
    "level keys": (1, 40, 1000),
}


class Bundles(Prepared):
    """Decoding at d = 1,024: many light bundles, a tapered one, and correlated ones."""

    params = (list(BUNDLES), ["hlb", "hrr"], ["numpy", "torch"])
    param_names = ("bundles", "model", "library")

    def prepare(self, kind: str, model: str, library: str) -> Work:
        only_in_full(library != "numpy" or model != "hlb")
        space, (m, n, size) = space_on(library, model, DIM), map(count, BUNDLES[kind])
        items = encoders.Level(space, size).vectors if kind == "level items" else space.random(size)
        keys = encoders.Level(space, n).vectors if kind == "level keys" else space.random(n)
        book, values = vsa.Codebook(space, vectors=items), _labels(size, m, n)
        weights = book.taper(n) if kind == "tapered" else None
        bundles = book.encode(values, keys, weights=weights)
        return finished(lambda: book.decode(bundles, keys, weights=weights).indices)

    def time_decode(self, *params: object) -> None:
        self.work()


class Members(Prepared):
    """The members of one set of 10,000 candidates, at d = 1,024."""

    params = ([5, 250], ["numpy"])
    param_names = ("members", "library")

    def prepare(self, size: int, library: str) -> Work:
        book = vsa.Codebook(space_on(library, "hlb", DIM), count(10_000))
        return partial(encoders.members, book, encoders.from_set(book, range(count(size))))

    def time_members(self, *params: object) -> None:
        self.work()


class Tree(Prepared):
    """Storing a binary tree of 64 leaves at d = 10,000, and reading each as one of 1,000 labels."""

    params = (["numpy", "torch", "torchhd"],)
    param_names = ("library",)

    def prepare(self, library: str) -> Work:
        book = vsa.Codebook(space_on(library, "map-b", 10_000), count(1000))
        tree = _labels(len(book), *[2] * 6)
        paths = list(np.ndindex(tree.shape))
        if library != "torchhd":
            return lambda: encoders.lookup(book, encoders.from_tree(book, tree.tolist()), paths)
        torchhd, items = _with_torchhd(book)
        turns = [["lr"[step] for step in path] for path in paths]

        def work() -> Any:
            stored = torchhd.structures.Tree(10_000)
            for label, path in zip(tree.ravel().tolist(), turns, strict=True):
                stored.add_leaf(items[label], path)
            leaves = peer("torch").stack([stored.get_leaf(path) for path in turns])
            return torchhd.dot_similarity(leaves, items).argmax(-1).tolist()

        return work

    def time_tree(self, *params: object) -> None:
        self.work()


class Automaton(Prepared):
    """Storing 16 states × 4 tokens at d = 10,000, and following 1,000 tokens."""

    params = (["numpy", "torch", "torchhd"],)
    param_names = ("library",)

    def prepare(self, library: str) -> Work:
        book = vsa.Codebook(space_on(library, "map-b", 10_000), 16)
        moves = [(*place, int(target)) for place, target in np.ndenumerate(_labels(16, 16, 4))]
        text = _labels(4, count(1000)).tolist()
        if library != "torchhd":
            return lambda: encoders.follow(book, encoders.from_automaton(book, moves), 0, text)  # type: ignore[arg-type]
        torchhd, states = _with_torchhd(book)
        tokens = torchhd.random(4, 10_000)

        def work() -> int:
            stored, state, known = torchhd.structures.FiniteStateAutomata(10_000), 0, {}
            for source, token, target in moves:
                stored.add_transition(tokens[token], states[source], states[target])
            for token in text:  # Each transition is read once, as `follow` does.
                if (state, token) not in known:
                    noisy = stored.transition(states[state], tokens[token])
                    known[state, token] = int(torchhd.dot_similarity(noisy, states).argmax())
                state = known[state, token]
            return state

        return work

    def time_automaton(self, *params: object) -> None:
        self.work()


class Misses:
    """The share of values or members read back wrong. asv takes a rise for a regression."""

    params = (["hlb", "hrr"],)
    param_names = ("model",)
    unit = "%"
    version = "1"

    def track_tapered(self, model: str) -> float:
        """Of 300 tapered pairs, with 1,000 candidates at d = 1,024."""
        space, n = space_on("numpy", model, DIM), count(300)
        book, keys, values = vsa.Codebook(space, 1000), space.random(n), _labels(1000, 2, n)
        bundles = book.encode(values, keys, weights=book.taper(n))
        decoded = book.decode(bundles, keys, weights=book.taper(n))
        return 100 * float(np.mean(decoded.indices != values))

    def track_members(self, model: str) -> float:
        """Of a set of 250, with 10,000 candidates at d = 1,024."""
        book, labels = vsa.Codebook(space_on("numpy", model, DIM), count(10_000)), range(count(250))
        found = encoders.members(book, encoders.from_set(book, labels))
        return 100 * len(set(found) ^ set(labels)) / len(labels)


def _labels(size: int, *shape: int) -> Any:
    return np.random.default_rng(0).integers(size, size=shape)


def _with_torchhd(book: vsa.Codebook) -> tuple[Any, Any]:
    torchhd = peer("torchhd")
    return torchhd, torchhd.ensure_vsa_tensor(book.vectors, "MAP")
