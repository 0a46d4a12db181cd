import copy
import pickle
from functools import partial

import numpy as np
import pytest
import torch
from support import ROOT, TORCH_TARGETS, close, need_lossless
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import vsa
from vsa import csps
from vsa.csps import descent, inference, networks

QUICK = {"epochs": 2, "batch": 32, "seed": 0}


def own_networks():
    with descent.seeded(0):
        host = nn.Sequential(nn.Conv2d(1, 1, 3, padding=1, bias=False), nn.Dropout(0.1))
        heads = [nn.Sequential(nn.Flatten(), nn.Linear(64, 10)) for _ in range(2)]
    return dict(zip(("host", "predictor", "adversary"), (host, *heads), strict=True))


def scores(pair, images):
    return pair[1].scores(images.pixels, pair[0], seed=0)


def test_it_learns_through_the_default_scheme(trained, digits):
    evaluation = csps.evaluate(*trained, digits[1], seed=0)
    assert evaluation.accuracy > 90
    assert evaluation.top5_accuracy is None
    assert np.mean(trained[1].predict(digits[1].pixels, trained[0]) == digits[1].labels) > 0.9
    assert csps.predictor_alone(*digits, **QUICK) > 90


def test_it_learns_through_every_model(model, digits):
    need_lossless(model)
    pair = csps.train(digits[0][:640], model, **QUICK)
    assert csps.evaluate(*pair, digits[1], seed=0).accuracy > 30


def test_the_masked_host_adds_what_the_predictor_cannot_do(rng):
    # Whether two pixels agree in sign is no sum of a function of each.
    pixels = rng.normal(size=(1500, 1, 1, 2))
    images, test = csps.Images(pixels, pixels.prod(axis=(1, 2, 3)) > 0).split(0.3)
    host, client = csps.train(images, "mask", **QUICK)
    assert csps.evaluate(host, client, test, seed=0).accuracy > 90
    assert csps.predictor_alone(images, test, "mask", **QUICK) < 75
    with pytest.raises(ValueError, match="needs a mask_host"):
        client.predict(test.pixels, host)
    with pytest.raises(ValueError, match="can take it off"):
        client.predict(test.pixels, host.__call__, host.__call__)


def test_colour_padding_and_many_classes(rng):
    images = csps.Images(rng.random((24, 3, 5, 7)), np.arange(24) % 12)
    host, client = csps.train(images, "hadamard", shift=1, flip=True, **QUICK)
    assert host.shape == (3, 8, 8)
    best = np.argsort(scores((host, client), images))[:, -5:]
    expected = 100 * np.mean([t in row for t, row in zip(images.targets, best, strict=True)])
    assert csps.evaluate(host, client, images, seed=0).top5_accuracy == pytest.approx(expected)


@pytest.mark.parametrize("size", networks.SIZES)
@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 84, 84), (2, 1, 5)])
def test_the_networks_take_any_shape(size, shape):
    with torch.device("meta"):
        images, scheme = torch.empty(2, *shape), csps.get_scheme()
        assert networks.build_host(scheme, shape, size)(images).shape == images.shape
        assert networks.build_predictor(scheme, shape, 100, size)(images).shape == (2, 100)


@pytest.mark.parametrize(("side", "classes"), [(32, 10), (32, 100), (84, 100)])
def test_the_medium_predictor_does_no_more_than_the_papers(side, classes):
    def operations(size):
        with torch.device("meta"), FlopCounterMode(display=False) as counter:
            predictor = networks.build_predictor(csps.get_scheme(), (3, side, side), classes, size)
            predictor.eval()(torch.empty(1, 3, side, side))
        return counter.get_total_flops()

    assert operations("small") < operations("medium") <= operations("paper")


def test_the_medium_size_learns_and_saves(tmp_path, digits):
    pair = csps.train(digits[0][:640], size="medium", **QUICK)
    assert csps.evaluate(*pair, digits[1], seed=0).accuracy > 90
    for number, half in enumerate(pair):
        vsa.save(half, tmp_path / str(number))
    close(scores([vsa.load(tmp_path / name) for name in "01"], digits[1]), scores(pair, digits[1]))


@pytest.mark.parametrize("gpu", TORCH_TARGETS[1:], ids=str)
@pytest.mark.parametrize(
    ("scheme", "size"),
    [("rotation", "small"), ("hlb", "medium"), ("mask", "paper"), ("hlb", "paper")],
)
def test_it_learns_on_a_gpu(gpu, scheme, size, digits, tmp_path):
    settings = QUICK | {"size": size, "device": gpu.device, "checkpoint": tmp_path / "checkpoint"}
    csps.train(digits[0], scheme, **settings)
    pair = csps.train(digits[0], scheme, **settings | {"epochs": 4})
    assert csps.evaluate(*pair, digits[1], seed=0).accuracy > 85
    assert csps.audit(*digits, pair, samples=200, seed=0).findings


def test_a_size_has_its_own_schedule():
    settings = descent.Settings.of("medium", rate=None, batch=7)
    assert (settings.epochs, settings.rate, settings.batch) == (25, 0.02, 7)


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_muon_evens_out_singular_values(rng, shape):
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    matrix = torch.tensor(left * np.geomspace(50, 3, 8) @ right, dtype=torch.float32)
    core = left.T @ descent._orthogonalized(matrix).float().numpy() @ right.T
    assert np.abs(core - np.eye(8)).max() < 0.4


def test_mixed_precision_sees_each_steps_weights():
    layer, cpu = nn.Linear(1, 1, bias=False), torch.device("cpu")
    with inference.full_precision(cpu):
        for value in (1.0, 2.0):
            nn.init.constant_(layer.weight, value)
            with inference.mixed_precision(cpu):
                assert layer(torch.ones(1)).item() == value


def test_gradient_reversal():
    # The adversary gives the true class 3/4 on the first reply, and 1/4 on the second.
    replies = torch.tensor([[3.0, 1.0], [3.0, 1.0]]).log().requires_grad_()
    guesses = networks.overhear(nn.Identity(), replies, torch.tensor([0, 1]), strength=2)
    (guesses * torch.tensor([3.0, 4.0])).sum().backward()
    assert torch.equal(guesses, replies)
    close(replies.grad, [[-1.5, -2], [0, 0]])


def test_the_host_learns_to_defeat_the_adversary(digits):
    def adversary_accuracy(reversal):
        seen = []
        csps.train(digits[0], "plain", reversal=reversal, progress=seen.append, **QUICK)
        return seen[-1].adversary_accuracy

    assert adversary_accuracy(3) < adversary_accuracy(0) - 15


def test_augmentation_moves_and_mirrors(rng):
    dots = np.zeros((500, 1, 7, 7), np.float32)
    dots[:, 0, 3, 5] = 1
    settings = descent.Settings(shift=1, flip=True)
    moved = descent._augmented(dots[:, :, :, [0, 1, 2, 3, 5, 4, 6]], settings, rng)
    assert (moved.sum(axis=(1, 2, 3)) == 1).all()
    places = {tuple(place) for place in np.argwhere(moved)[:, 2:].tolist()}
    assert places == {(row, column) for row in (2, 3, 4) for column in range(1, 6)}


def test_the_host_gets_only_hidden_images(trained, digits):
    host, client = trained
    sent = []
    twins = digits[1].pixels[[0, 0]]
    for _ in range(2):
        client.predict(twins, lambda hidden: sent.append(hidden) or host(hidden))
    rows = np.concatenate([*sent, twins[:1]]).reshape(5, -1)
    assert np.abs(np.corrcoef(rows) - np.eye(5)).max() < 0.7
    with pytest.raises(ValueError, match="NaN or infinite"):
        client.predict(twins, lambda hidden: hidden * np.nan)
    with pytest.raises(ValueError, match=r"shape \(1, 8, 8\), not \(1, 7, 8\)"):
        client.predict(twins[:, :, 1:], host)
    assert client.predict(twins[:0], host).shape == (0,)


def test_arithmetic_is_counted(digits):
    pair = csps.train(digits[0][:64], "hlb", **own_networks(), **QUICK)
    evaluation = csps.evaluate(*pair, digits[1])
    assert evaluation.host_operations == 2 * 64 * 9
    assert 2 * 64 <= evaluation.client_operations - 2 * 64 * 10 <= 8 * 64
    assert 35 < evaluation.host_share < 46


@pytest.mark.parametrize("size", ["small", "medium", "own"])
def test_resuming_gives_what_an_unbroken_run_does(tmp_path, digits, size):
    def run(**more):
        chosen = own_networks() if size == "own" else {"size": size}
        return csps.train(digits[0][:96], shift=1, **chosen, **QUICK, **more)

    def interrupt(now):
        if (now.epoch, now.step) == (2, 2):
            raise KeyboardInterrupt

    path, seen = tmp_path / "checkpoint", []
    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=path, progress=interrupt)
    resumed = run(checkpoint=path, progress=seen.append)
    assert [(now.epoch, now.step, now.steps) for now in seen] == [(2, 1, 3), (2, 2, 3), (2, 3, 3)]
    close(scores(resumed, digits[1]), scores(run(), digits[1]), 1e-6)


def test_a_checkpoint_is_for_one_run(tmp_path, digits, trained):
    images, path = digits[0][:64], tmp_path / "checkpoint"
    csps.train(images, checkpoint=path, **QUICK)
    for arguments, change, message in [
        ([digits[0][1:65]], {}, "other images"),
        ([images, "hlb"], {}, "scheme='rotation', not 'hlb'"),
        ([images], {"epochs": 1}, "epochs=2, not 1"),
        ([images], own_networks(), "for another network"),
    ]:
        with pytest.raises(ValueError, match=message):
            csps.train(*arguments, checkpoint=path, **QUICK | change)
    csps.train(images, checkpoint=path, **QUICK | {"epochs": 3})
    assert vsa.load(path).epoch == 3
    vsa.save(trained[0], path)
    with pytest.raises(ValueError, match="holds a Host, not a Checkpoint"):
        csps.train(images, checkpoint=path)
    with pytest.raises(FileNotFoundError, match="no folder"):
        csps.train(images, checkpoint=tmp_path / "no" / "file", progress=pytest.fail)


def test_the_halves_save_and_copy(tmp_path, trained, digits):
    def reloaded(half):
        vsa.save(half, tmp_path / "half")
        return vsa.load(tmp_path / "half")

    for duplicate in (reloaded, copy.deepcopy, lambda half: pickle.loads(pickle.dumps(half))):
        close(scores([duplicate(half) for half in trained], digits[1]), scores(trained, digits[1]))
    assert set(trained[0].__vsa_save__()) == {"network", "shape"}


def test_own_networks_come_back_as_weights(tmp_path, digits):
    host, client = csps.train(digits[0][:64], **own_networks(), **QUICK)
    vsa.save(host, tmp_path / "host")
    loaded = vsa.load(tmp_path / "host")
    with pytest.raises(ValueError, match="into"):
        loaded(digits[1].pixels)
    loaded.network = loaded.network.into(own_networks()["host"])
    close(scores((loaded, client), digits[1]), scores((host, client), digits[1]))


def test_files_of_the_first_release_load():
    host, client, checkpoint = (
        vsa.load(ROOT / "tests" / "data" / f"v1-csps-{kind}.safetensors")
        for kind in ("host", "client", "checkpoint")
    )
    assert (client.scheme, checkpoint.epoch) == (csps.get_scheme("hlb", mu=0.5), 30)
    bars = np.zeros((2, 1, 4, 4), np.float32)
    bars[0, 0, 0], bars[1, 0, 3] = 1, 1
    assert client.scores(bars, host, seed=0).argmax(axis=1).tolist() == [1, 0]
    assert client.classes == ("bottom", "top")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"host": nn.Conv2d(1, 1, 3)}, r"must reply in shape \(1, 8, 8\), not \(1, 6, 6\)"),
        ({"host": nn.Conv2d(3, 3, 1)}, "the host does not take shape"),
        ({"predictor": nn.Flatten()}, "a logit for each of the 10 classes"),
        ({"scheme": "mask", "host": nn.ReLU()}, "needs a linear host"),
        ({"size": "huge"}, "size is one of small, medium, paper"),
        ({"rate": float("nan")}, "rate must be a positive"),
        ({"rate": 1e30}, "diverged"),
        ({"shift": 8}, "leaves nothing"),
        ({"device": "cuda:99"}, "no device 'cuda:99'"),
    ],
)
def test_bad_training_arguments(digits, arguments, message):
    with pytest.raises(ValueError, match=message):
        csps.train(digits[0][:128], **QUICK | arguments)


def test_one_class_is_refused():
    with pytest.raises(ValueError, match="two classes or more"):
        csps.train(csps.Images(np.ones((4, 1, 2, 2)), ["a"] * 4))


def test_a_masked_host_runs_at_full_precision(request, rng):
    """What cuDNN does by default, oneDNN does on request, so a CPU can show it."""
    settings = torch.backends.cudnn.conv, torch.backends.mkldnn.conv
    for setting, precision in zip(settings, ("tf32", "bf16"), strict=True):
        request.addfinalizer(partial(setattr, setting, "fp32_precision", setting.fp32_precision))
        setting.fp32_precision = precision
    network, seen = torch.nn.Conv2d(16, 16, 3, bias=False), set()

    def record(*_):
        seen.update(setting.fp32_precision for setting in settings)

    network.register_forward_hook(record)
    network.weight.register_hook(record)
    images = csps.Images(rng.random((8, 16, 8, 8)), [0, 1] * 4)
    host, _ = csps.train(images, "mask", host=network, epochs=1)
    hidden, secret = csps.conceal(images.pixels, "mask")
    with torch.autocast("cpu"):
        revealed = csps.reveal(host(hidden), secret.after(host))
    assert seen == {"ieee"}
    assert [setting.fp32_precision for setting in settings] == ["tf32", "bf16"]
    expected = network.double()(torch.from_numpy(images.pixels).double()).detach()
    assert np.allclose(revealed, expected, atol=0.01)
