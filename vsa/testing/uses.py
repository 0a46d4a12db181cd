"""Checks that what is built on the algebra gives right answers with a model, or refuses it."""

from collections.abc import Callable
from functools import wraps

import numpy as np

from vsa import encoders
from vsa.backends import to_numpy
from vsa.memory.codebook import Codebook
from vsa.space import Space
from vsa.testing.expect import expect, expect_close
from vsa.testing.laws import Checks, is_sparse_code

_ITEMS, _HELD = 100, [3, 14, 15, 65, 92]


def _unless_refused(check: Callable[[Space], None]) -> Callable[[Space], None]:
    """A refusal is right if it names a law that the model says that it lacks."""

    @wraps(check)
    def checked(space: Space) -> None:
        try:
            check(space)
        except ValueError as error:
            if not any(f"needs the law {law!r}" in str(error) for law in space.model.lacks):
                raise

    return checked


def codebook(space: Space) -> None:
    book, keys = Codebook(space, _ITEMS), space.random(len(_HELD))
    z = book.encode(_HELD, keys)
    expect_close(z, space.bundle(space.bind(book[_HELD], keys)), "encode bundles the pairs")
    unbound = space.unbind(z, keys)
    found = book.search(unbound)
    expect(found.labels == [[label] for label in _HELD], "a search finds each of five values")
    scores = space.similarity(unbound, book[_HELD])
    expect_close(found.scores[:, 0], scores, "a search's scores are the model's similarity")


@_unless_refused
def decoding(space: Space) -> None:
    book, keys = Codebook(space, _ITEMS), space.random(len(_HELD))
    expect(book.decode(book.encode(_HELD, keys), keys).labels == _HELD, "decode reads five pairs")


@_unless_refused
def structures(space: Space) -> None:
    book = Codebook(space, _ITEMS)
    found = encoders.members(book, encoders.from_set(book, _HELD))
    expect(sorted(found) == _HELD, f"a set of five has those members, but {len(found)} are found")
    found = encoders.lookup(book, encoders.from_sequence(book, _HELD[:3]), range(4))
    expect(found == [*_HELD[:3], None], f"a sequence gives its labels and no more, not {found}")


def levels(space: Space) -> None:
    vectors = encoders.Level(space, 5).vectors
    scores = to_numpy(space.similarity(vectors[0, :], vectors))
    expect(np.all(np.diff(scores) < 0), "levels grow less alike with their distance")
    if is_sparse_code(space):
        x, key = space.random(2)[0, :], space.random(1)[0, :]
        keys = [key, vectors[2, :], space.permute(key, 7)]
        own, *made = (float(space.similarity(space.unbind(space.bind(x, k), k), x)) for k in keys)
        claim = "levels and permuted vectors are as good keys as random ones (set part_size)"
        expect(min(made) > 0.9 * own, claim)


def records(space: Space) -> None:
    record = encoders.Record(space, 3, levels=3, high=2)
    pairs = space.bind(record.vectors, record.keys)
    expect_close(record([0, 1, 2]), space.bundle(pairs), "a record is the bundle of its pairs")


def ngrams(space: Space) -> None:
    runs = space.bind(space.permute(space[list("abab")]), space[list("babc")])
    found = encoders.NGram(space, 2)("ababc")
    expect_close(found, space.bundle(runs), "a text is the bundle of its n-grams")


USES: Checks = {
    check.__name__: check for check in (codebook, decoding, structures, levels, records, ngrams)
}
