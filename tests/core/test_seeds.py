import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import close, cosine, python

import vsa
from vsa.random.philox import philox


@pytest.mark.parametrize(
    ("inputs", "words"),
    [  # Random123's known answers, with the counter's last two words and the key as uint64.
        ((0, 0, 0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
        (
            (0x243F6A88, 0x85A308D3, 0x03707344_13198A2E, 0x299F31D0_A4093822),
            (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
        ),
    ],
)
def test_philox(inputs, words):
    assert philox(*map(np.uint64, inputs)) == words


def test_same_on_every_backend_in_any_order(eager, model):
    reference, space = vsa.Space(model, 64, seed=0), eager.space(model, 64)
    close(space[["b", "a"]], np.stack([reference["a"], reference["b"]])[::-1], 1e-6)
    close(space.random(3), np.concat([reference.random(1), reference.random(2)]), 1e-6)


def test_same_in_another_process_without_tuned_kernels(tmp_path):
    code = """if True:
        import sys, numpy, vsa
        spaces = [vsa.Space(model, 256, seed=5) for model in vsa.available_models()]
        numpy.save(sys.argv[1], [[s["a"], s[3], *s.random(2)] for s in spaces])
    """
    python("-c", code, tmp_path / "v.npy", VSA_KERNELS="portable", PYTHONHASHSEED=1)
    for model, theirs in zip(vsa.available_models(), np.load(tmp_path / "v.npy"), strict=True):
        space = vsa.Space(model, 256, seed=5)
        close(np.stack([space["a"], space[3], *space.random(2)]), theirs, 1e-6)


def test_names():
    space, other = (vsa.Space("hlb", 1024, seed=seed) for seed in (0, 1))
    close(space[np.int64(1)], space[1], 0)
    assert abs(cosine(space[1], space["1"])) < 0.15
    assert abs(cosine(space[1], other[0])) < 0.15
    assert abs(cosine(space.random(2)[1], other.random(1)[0])) < 0.15
    for name in (1.0, True, None, b"a"):
        with pytest.raises(TypeError, match="string or an integer"):
            space[name]


def test_random_with_a_seed_is_pure(backend):
    space = backend.space("hlb", 64)
    first = backend.call(space.random, 2, seed=9)
    close(space.random(2, seed=9), first, 0)
    close(space.random(1), backend.space("hlb", 64).random(1), 0)


def test_a_drawn_seed_reproduces():
    space = vsa.Space("hlb", 64)
    assert space.seed != vsa.Space("hlb", 64).seed
    close(vsa.Space("hlb", 64, seed=space.seed)["a"], space["a"], 0)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_continue_the_stream(eager, clone):
    space = eager.space("hlb", 64, mu=0.5)
    space.random(3)
    close(clone(space).random(2), space.random(2), 0)


def test_threads_never_share_a_draw():
    space = vsa.Space("map-c", 16, seed=0)
    with ThreadPoolExecutor(8) as pool:
        drawn = np.concat(list(pool.map(space.random, [3] * 200)))
    assert len(np.unique(drawn, axis=0)) == 600
