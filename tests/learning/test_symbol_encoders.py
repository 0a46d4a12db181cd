import numpy as np
import pandas as pd
import pytest
from support import Target, close, cosine

import vsa
from vsa import encoders
from vsa.encoders import NGram, chains, ngram

NUMPY = Target("numpy")
SPACE = vsa.Space("hlb", 1024, seed=0)
LABELS = ["a", "b", "c", "d", 0, 1, "1"]
BOOK = vsa.Codebook(SPACE, LABELS)


def by_definition(space, text, n, vectors=None):
    x = (space if vectors is None else vectors)[list(text)]
    places = [space.permute(x[i : len(x) - (n - 1) + i], n - 1 - i) for i in range(n)]
    return space.bundle(space.bind_all(places))


def test_ngrams_against_their_definition(eager, model):
    space, plain = eager.space(model, 64), NUMPY.space(model, 64)
    for n, texts in [(3, ["the cat", "cat", "a😀b😀c"]), (1, [["to", 1, "1"], "to"])]:
        vectors = NGram(space, n)(texts)
        assert vectors.dtype == space.dtype
        close(vectors, [by_definition(plain, text, n) for text in texts])


@pytest.mark.parametrize("n", [2, 5, 70])
def test_long_texts_are_counted(model, n, rng):
    space, text = NUMPY.space(model, 16, seed=1), "".join(rng.choice(list("abc"), 600))
    close(NGram(space, n)(text), by_definition(space, text, n), 1e-3)


def test_an_alphabet_too_large_to_hold(model, monkeypatch, rng):
    space = NUMPY.space(model, 64)
    texts = [rng.integers(50, size=size).tolist() for size in (3, 40, 0, 7)]
    expected = NGram(space)(texts)
    monkeypatch.setattr(ngram, "_ALPHABET_ELEMENTS", 0)
    monkeypatch.setattr(chains, "_BLOCK_ELEMENTS", 64 * 3 * 3)
    close(NGram(space)(texts), expected)


def test_earlier_calls_change_nothing(monkeypatch):
    monkeypatch.setattr(ngram, "_ALPHABET_ELEMENTS", 1024 * 3 * 8)
    encoder = NGram(SPACE)
    for text in ["cab", "abd", "bca", "uvwxyz", "cab", "abcdefghijk"]:
        close(encoder(text), by_definition(SPACE, text, 3))


def test_a_new_token_costs_only_itself(eager, monkeypatch):
    encoder, plain = NGram(eager.space("hrr", 64), 2), NUMPY.space("hrr", 64)
    placed, tables, place = [], [], ngram.placed
    monkeypatch.setattr(ngram, "placed", lambda x, **how: placed.append(x) or place(x, **how))
    for token in range(40):
        close(encoder([0, token]), by_definition(plain, [0, token], 2))
        tables.append(encoder._alphabet.tables[0])
    assert sum(vectors.shape[0] for vectors in placed) == 2 * 41  # With the padding.
    assert len(set(map(id, tables))) <= 6


def test_bigrams_keep_order(model):
    x, y = NGram(NUMPY.space(model, 10_000), 2)(["abcda", "acbda"])
    assert cosine(x, y) == pytest.approx(0.25, abs=0.05)


def test_short_texts_are_padded_and_distinct(model):
    vectors = NGram(NUMPY.space(model, 4096))(["", "a", "b", "ab", "ba", "abc"])
    assert cosine(vectors[:, None], vectors) == pytest.approx(np.eye(6), abs=0.2)


def test_the_forms_of_text():
    encoder = NGram(SPACE)
    expected = encoder(["café", "tea"])
    for same in (["cafe\u0301", "tea"], [list("café"), iter("tea")]):
        close(encoder(same), expected)
    for container in (np.array, pd.Series, tuple, iter):
        close(encoder(container(["café", "tea"])), expected)
    close(encoder(np.array([[1, 2, 3], [4, 5, 6]]))[1], encoder([4, 5, 6]))
    assert encoder([]).shape == (0, 1024)


def test_ngrams_follow_a_codebook(rng):
    book = vsa.Codebook(SPACE, ["a", "b"], rng.normal(size=(2, 1024)).astype(np.float32))
    encoder = NGram(SPACE, 2, symbols=book)
    close(encoder(["abba", "a"])[0], by_definition(SPACE, "abba", 2, book))
    with pytest.raises(KeyError, match="'c'"):
        encoder("abc")
    book.remove("a")
    book.add("a")
    close(encoder("abba"), by_definition(SPACE, "abba", 2, book))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (["a", None], "text 1 is None"),
        (pd.Series(["a", np.nan]), "text 1 is nan"),
        (pd.DataFrame({"text": ["a"]}), "DataFrame"),
        ({"a", "b"}, "set"),
        (np.array([["one text"], ["another"]]), "ravel"),
        ([[0.5]], "0.5"),
    ],
)
def test_what_is_not_text(data, message):
    with pytest.raises(TypeError, match=message):
        NGram(SPACE)(data)


@pytest.mark.parametrize(
    ("name", "dtype"), [("hrr", "bfloat16"), ("hlb", "float16"), ("map-b", "int8")]
)
def test_narrow_types(backend, name, dtype):
    def encode(space):
        sequence = encoders.from_sequence(vsa.Codebook(space, LABELS), ["a"] * 300)
        return sequence, NGram(space)("a" * 300), encoders.Record(space, 9)(np.zeros(9))

    found = backend.call(encode, backend.space(name, 64, dtype=dtype))
    for x, expected in zip(found, encode(NUMPY.space(name, 64)), strict=True):
        assert str(x.dtype).endswith("int32" if dtype == "int8" else dtype)
        close(x, expected, 0.03)


def test_bad_ngrams():
    with pytest.raises(ValueError, match="at least 1"):
        NGram(SPACE, 0)
    with pytest.raises(ValueError, match="belong"):
        NGram(vsa.Space("hrr", 1024), symbols=BOOK)
