"""Third parties' models that break the usual laws: each tool honours them or names the law."""

import dask.array as da
import numpy as np
import pytest
from support import close

import vsa
from vsa import encoders, studies
from vsa.classifier import HDClassifier
from vsa.multilabel import LabelHead
from vsa_map import MAPB

R = 8


class Modular(vsa.Model):
    """Integers mod R, held as they are."""

    laws = frozenset({"commutative", "associative"})
    lacks = frozenset({"linear", "zero-mean"})

    def sample(self, draws):
        return (draws.uniform(self.dim) + 1) * (R / 2) // 1

    def bind(self, x, key):
        return (x + key) % R

    def unbind(self, z, key):
        return (z - key) % R

    def normalize(self, x):
        return x % R

    def bundle(self, xs):
        xp, angles = vsa.namespace(xs), xs * (2 * np.pi / R)
        x, y = xp.sum(xp.cos(angles), axis=-2), xp.sum(xp.sin(angles), axis=-2)
        return xp.round(xp.atan2(y + 0.003, x + 0.001) * (R / 2 / np.pi)) % R

    def similarity(self, x, y):
        xp = vsa.namespace(x)
        return 1 - xp.mean(xp.minimum((x - y) % R, (y - x) % R), axis=-1) * (4 / R)


class Clipped(MAPB):
    def bundle(self, xs):
        return vsa.kernels.clip(super().bundle(xs), -1, 1)


class Manhattan(MAPB):
    def similarity(self, x, y):
        xp = vsa.namespace(x)
        return 1 - xp.mean(xp.abs(vsa.kernels.clip(x, -1, 1) - vsa.kernels.clip(y, -1, 1)), axis=-1)


class OneHot(vsa.Model):
    """A block code that says nothing of its blocks or its mean."""

    block: int = 16

    laws = frozenset({"commutative", "associative"})

    def sample(self, draws):
        picks = draws.words(self.dim // self.block) % self.block
        return np.eye(self.block)[picks].reshape(-1, self.dim)

    def bind(self, x, key):
        return self._by_block(vsa.kernels.circular_convolve, x, key)

    def adjoint(self, z, key):
        return self._by_block(vsa.kernels.circular_correlate, z, key)

    def _by_block(self, function, *operands):
        shape = self.dim // self.block, self.block
        result = function(*(x.reshape(*x.shape[:-1], *shape) for x in operands))
        return result.reshape(*result.shape[:-2], self.dim)


class DeclaredOneHot(OneHot):
    lacks = frozenset({"zero-mean"})

    @property
    def part_size(self):
        return self.block


class OwnLawsAndDims(vsa.ElementwiseModel):
    power: float = 1.0

    laws = frozenset({"commutative"})

    @classmethod
    def nearest_dims(cls, dim):
        return dim - dim % 2, dim + dim % 2

    def sample(self, draws):
        return draws.signs(self.dim) * self.power


@pytest.mark.parametrize("own", [Modular, Clipped, Manhattan, DeclaredOneHot])
def test_models_that_declare_what_they_lack_pass(own):
    vsa.testing.check_model(own, backends=["numpy"])


def test_a_model_with_its_own_laws_keeps_the_usual_ones():
    vsa.testing.check_model(OwnLawsAndDims, backends=["numpy"], power=2.0)
    checks = {check.name for check in vsa.testing.model_checks(OwnLawsAndDims)}
    assert checks >= {"linear", "zero-mean", "decoding"}


def test_an_undeclared_block_code_fails_by_name():
    with pytest.raises(AssertionError, match=r"(?s)zero-mean on numpy.*levels on numpy.*part_size"):
        vsa.testing.check_model(OneHot, backends=["numpy"])


def test_parts_set_the_dimensions_and_stay_whole():
    class Scrambled(DeclaredOneHot):
        permutation = "scramble"

    with pytest.raises(ValueError, match="95 and 100"):
        vsa.Space(DeclaredOneHot, 96, block=5)
    for own in (DeclaredOneHot, Scrambled):
        space = vsa.Space(own, 100, block=5, seed=0)
        vectors = np.vstack([encoders.Circular(space, 7).vectors, space.permute(space["x"], 3)])
        close(vectors.reshape(8, 20, 5).sum(axis=-1), np.ones((8, 20)), 0)
        close(space.permute(vectors[-1], -3), space["x"], 0)


def test_a_space_bundles_and_compares_as_its_model_does(backend):
    space = vsa.Space(Modular, 2, backend=backend.name, device=backend.device)
    x, key = backend.array([[7, 2], [1, 4]]), backend.array([[1, 1], [1, 1]])
    close(backend.call(space.bundle, x), [0, 3], 0)
    close(backend.call(space.bundle, x[:, None, :], axis=0), [[0, 3]], 0)
    close(backend.call(space.bind_bundle, x, key), [1, 4], 0)
    close(backend.call(space.similarity, x, key), [0.25, 0.25], 0)


def test_an_own_bundle_sees_all_the_chunks():
    space = vsa.Space(Clipped, 64, seed=0)
    x, key = space.random(9), space.random(9)
    lazy = space.bind_bundle(da.from_array(x, chunks=(2, 64)), da.from_array(key, chunks=(2, 64)))
    close(lazy, (x * key).sum(axis=0).clip(-1, 1), 0)


def test_search_ranks_by_the_models_similarity(eager, rng):
    space = vsa.Space(Manhattan, 16, backend=eager.name, device=eager.device)
    items, queries = rng.normal(size=(300, 16)), 5 * rng.normal(size=(4, 16))
    book = vsa.Codebook(space, vectors=eager.array(items))
    book.remove(0)
    scores = 1 - np.abs(queries[:, None].clip(-1, 1) - items.clip(-1, 1)).mean(axis=-1)
    found = book.search(eager.array(queries), 3)
    assert found.labels == (1 + np.argsort(-scores[:, 1:])[:, :3]).tolist()
    close(found.scores, -np.sort(-scores[:, 1:])[:, :3])
    among = book.search(eager.array(queries), among=range(100, 200))
    assert among.labels == (100 + scores[:, 100:200].argmax(axis=1))[:, None].tolist()
    assert book.search(eager.array(queries[0] * np.nan)).labels == [None]


@pytest.mark.parametrize("own", [Modular, Clipped])
def test_encoders_and_structures_bundle_as_the_model_does(own):
    space = vsa.Space(own, 64, seed=0)
    book, text = vsa.Codebook(space, list("abc")), list("abcab" * 200)
    close(encoders.from_set(book, list("abc")), space.bundle(book.vectors), 0)
    runs = space.bind(space.permute(space[text[:-1]]), space[text[1:]])
    close(encoders.NGram(space, 2)([text, text])[1], space.bundle(runs), 0)
    steps = (level := encoders.Level(space, 3, high=2))([0, 1, 2, 2])
    runs = space.bind(space.permute(steps[:-1]), steps[1:])
    close(encoders.Series(level, 2)(np.array([0, 1, 2, 2])), space.bundle(runs), 0)


def test_a_layer_scores_by_the_models_similarity():
    space = vsa.Space(Manhattan, 4, backend="torch")
    layer = vsa.nn.Cleanup(space, space.asarray([[1, 1, 1, 1]]), scale=1)
    close(layer(space.asarray([3, 3, 3, -3])), [0.5], 0)


def pairs(book):
    keys = book.space.random(2)
    return book.encode([0, 1], keys), keys


LINEAR_TOOLS = {
    "decode": lambda book: book.decode(*pairs(book)),
    "factorize": lambda book: vsa.factorize(book[0], [book, book]),
    "cleanup": lambda book: book.cleanup(book[0]),
    "members": lambda book: encoders.members(book, book[0]),
    "count": lambda book: encoders.count(book, book[0], 0),
    "lookup": lambda book: encoders.lookup(book, book[0], 0),
    "update": lambda book: encoders.update(book, book[0], {0: 1}),
    "neighbors": lambda book: encoders.neighbors(book, book[0], 0),
    "LabelHead": lambda book: LabelHead(book.space, book),
}


@pytest.mark.parametrize("tool", LINEAR_TOOLS)
@pytest.mark.parametrize(("own", "law"), [(Clipped, "additive"), (Manhattan, "cosine")])
def test_what_needs_sums_and_cosines_names_the_law(own, law, tool):
    with pytest.raises(ValueError, match=f"needs the law '{law}'.*{own.__name__}"):
        LINEAR_TOOLS[tool](vsa.Codebook(vsa.Space(own, 256, seed=0), 5))


@pytest.mark.parametrize(
    ("own", "law", "use"),
    [
        (Manhattan, "cosine", lambda space: vsa.PackedCodebook(space, 5)),
        (Manhattan, "cosine", lambda space: vsa.HadamardCodebook(space, 5)),
        (Manhattan, "cosine", lambda space: encoders.Projection(space, 5)),
        (DeclaredOneHot, "zero-mean", lambda space: vsa.HadamardCodebook(space, 5)),
        (DeclaredOneHot, "zero-mean", lambda space: space.estimate_rho(space[0])),
        (Modular, "linear", lambda space: encoders.FractionalPower(space)),
        (Clipped, "additive", lambda space: vsa.nn.Attention(space)),
        (Clipped, "additive", lambda space: vsa.SparseMemory(space, 5)),
        (Modular, "linear", lambda space: encoders.Thermometer(space)),
        (Modular, "linear", lambda space: space.adjoint(space[0], space[1])),
        (Clipped, "additive", lambda s: vsa.Codebook(s, 2).encode([[0], [0, 1]], s.random(2))),
    ],
)
def test_other_refusals(own, law, use):
    with pytest.raises(ValueError, match=f"needs the law '{law}'"):
        use(vsa.Space(own, 64))


def test_the_studies_and_the_classifier_with_an_installed_one(monkeypatch):
    for module in (vsa.registry, studies.curves, vsa.classifier.base):
        monkeypatch.setattr(module, "load_model", lambda name: Modular)
    settings = studies.Settings(trials=1)
    (single,) = studies.capacity("modular", 64, settings)
    assert single.mean[0] == 1
    assert studies.retrieval("modular", 144, settings)[0].mean[:3] == [1, 1, 1]
    with pytest.raises(ValueError, match="needs the law 'additive'"):
        HDClassifier(model="modular", encoder="record").fit([[0], [1]], [0, 1])


def test_torch_is_also_checked_on_a_gpu(monkeypatch):
    torch_backend = type(vsa.backends.get_backend("torch"))
    monkeypatch.setattr(torch_backend, "devices", lambda self: ["cpu", "cuda:0", "cuda:1"])
    checks = vsa.testing.model_checks("hlb", backends=["torch"])
    assert {check.device for check in checks} == {None, "cuda:0"}
    assert "unbind on torch cuda:0" in map(str, checks)
