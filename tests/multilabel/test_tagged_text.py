import pickle

import pytest

import vsa
from vsa.multilabel import Dataset, dataset, read, train

TABLE = 'text,tags\n"Red wine, dry","drink, red wine"\nA red CAR,007\nuntagged,\n'
WORDS, TAGS = ["red", "wine", "dry", "a", "car", "untagged"], ["drink", "red wine", "007"]


@pytest.fixture
def file(tmp_path):
    def write(content, name="notes.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def with_tags(cell):
    return TABLE.replace("drink, red wine", cell)


HABITS = {
    "clean": TABLE,
    "excel": "\ufeffsep=,\r\n" + TABLE.replace("\n", "\r\n") + ",\r\n,\r\n",
    "semicolons": 'Text;TAGS\nRed wine, dry;"drink;red wine"\nA red CAR;007\nuntagged\n',
    "unicode text": "text\ttags\nRed wine, dry\tdrink|red wine\nA red CAR\t007\nuntagged\t".encode(
        "utf-16"
    ),
    "a title": "My notes,\n\n" + TABLE,
    "more columns": "Tag,n,Title,Body\ndrink|red wine,1,Red wine,dry\n007,2,A red CAR\n,,,untagged",
    "a line break": TABLE.replace("wine, dry", "wine,\n\ndry"),
    "a repeated header": TABLE.replace("A red", "text,tags\nA red"),
    "spaces": with_tags(" drink ,red\u00a0wine,,drink ").replace("text,tags", " text , tags "),
    "pandas": with_tags("['drink', 'red wine']"),
    "json": with_tags('[""drink"",""red\\u0020wine""]'),
    "stack exchange": with_tags("<drink><red wine>"),
}


@pytest.mark.parametrize("habit", HABITS)
def test_every_way_to_save_a_table_gives_the_same_rows(file, habit):
    data = read(file(HABITS[habit]))
    assert (data.words, data.tags) == (WORDS, TAGS)
    assert data.features.indices.tolist() == [0, 1, 2, 0, 3, 4, 5]
    assert data.labels.toarray().tolist() == [[1, 1, 0], [0, 0, 1], [0, 0, 0]]


def test_options_settle_what_a_table_leaves_open(file):
    path = file("Notiz;Themen\nein Satz;a b\n", "notes.txt")
    named = {"text_column": "notiz", "tags_column": "THEMEN"}
    assert read(path, **named, tag_separator=" ").tags == ["a", "b"]
    assert read(path, **named, tag_separator=",").tags == ["a b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("note,tags\na,b\n", "line 1: cannot find the text among the columns 'note', 'tags'"),
        ("text,tags,category\na,b,c\n", "line 1: .* give --tags-column"),
        ("text,tags\na,b\nwine, dry,drink\n", "line 3: this row has 3 cells"),
        ('text,tags\na,b\n"wine,drink\nc,d\n', 'line 3: a cell that starts with "'),
        ("text,tags\na,red wine\n", "line 2: 'red wine' may be one tag or several"),
        ('text,tags\na,"food, drink|travel"\n', "line 2: the tags have both ',' and"),
        ("text,tags\ncafé,b\n".encode("cp1252"), "is not UTF-8"),
        ("text,tags\n", "has no rows"),
    ],
)
def test_a_fault_in_a_table_is_named(file, text, message):
    with pytest.raises(ValueError, match=message):
        read(file(text))


def test_a_model_of_text_keeps_its_words_and_tags(file):
    lines = "__label__drink __label__red Red wine\n\nA fast car __label__motor\n"
    original = train(read(file(lines, "train.txt")), dim=64)
    vsa.save(original, path := file("", "model"))
    for model in (vsa.load(path), pickle.loads(pickle.dumps(original))):
        assert [set(x) for x in model.tag(["WINE, please"], 2)] == [{"drink", "red"}]
        assert model.tag([]) == []
        test = read(file("text,tags\nmy car,motor\nmy boat,boat\n"), like=model)
        assert test.tags == ["drink", "red", "motor", "boat"]
        assert model.evaluate(test.features, test.labels, 1)["P@1"] == 50
    plain = read(file("2 4\n\ncar, car\n", "new.txt"), like=original, labelled=False)
    assert plain.features.sum(axis=1).tolist() == [0, 0, 2]


def test_text_and_numbers_are_not_mistaken_for_each_other(file):
    numbers, text = file("0 0:1 1:1\n1 1:1 2:1\n", "data.txt"), file(TABLE)
    by_numbers, by_text = (train(read(path), dim=8, epochs=1) for path in (numbers, text))
    with pytest.raises(ValueError, match="holds text, but the model takes numbers"):
        read(text, like=by_numbers)
    with pytest.raises(ValueError, match="holds numbers, but the model takes text"):
        read(numbers, like=by_text)
    with pytest.raises(ValueError, match="cannot take text"):
        by_numbers.predict(["wine"])
    with pytest.raises(TypeError, match="a list of texts"):
        by_text.predict("wine")
    with pytest.raises(TypeError, match="tags are a list of str"):
        Dataset.from_text(["wine"], ["drink"])


def test_words_of_other_scripts():
    words = dataset.split_words("Cafe\u0301 STRASSE Straße 中文abc हिन्दी भाषा")
    assert words == ["café", "strasse", "strasse", "中", "文", "abc", "हिन्दी", "भाषा"]


def test_a_vocabulary_keeps_the_commonest_words(monkeypatch):
    monkeypatch.setattr(dataset, "MAX_WORDS", 2)
    data = Dataset.from_text(["a b c", "c b b", "d"], [["x"], [], []])
    assert (data.words, data.features.toarray().tolist()) == (["b", "c"], [[1, 1], [2, 1], [0, 0]])
