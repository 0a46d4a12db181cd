import gzip
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from vsa import csps
from vsa.csps import formats
from vsa.csps.images import as_floats

LABELS = np.array([2, 0, 1, 1, 0, 2], np.uint8)
COLOUR = np.random.default_rng(0).integers(256, size=(6, 3, 32, 32), dtype=np.uint8)
GREY = COLOUR[:, :1, :7, :5]


def same(images, pixels, labels):
    np.testing.assert_array_equal(images.pixels, pixels)
    assert images.labels.tolist() == list(labels)


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_mnist(folder, names="{}-{}-idx{}-ubyte", pack=bytes):
    folder.mkdir(parents=True, exist_ok=True)
    for split, count in (("train", 6), ("t10k", 2)):
        (folder / names.format(split, "images", 3)).write_bytes(pack(idx(GREY[:count, 0])))
        (folder / names.format(split, "labels", 1)).write_bytes(pack(idx(LABELS[:count])))


def cifar(rows, *columns):
    return np.column_stack([*columns, COLOUR.reshape(6, -1)])[rows].astype(np.uint8).tobytes()


def write_pictures(folder, pixels, labels, suffix=".png"):
    for number, (image, label) in enumerate(zip(pixels, labels, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        planes = image.transpose(1, 2, 0) if len(image) == 3 else image[0]
        Image.fromarray(planes).save(folder / str(label) / f"{number}{suffix}")


@pytest.mark.parametrize(
    ("inside", "names", "pack"),
    [
        ("", "{}-{}-idx{}-ubyte", bytes),
        ("", "{}-{}-idx{}-ubyte.gz", gzip.compress),
        ("", "{}-{}.idx{}-ubyte", bytes),
        ("", "emnist-digits-{}-{}-idx{}-ubyte", bytes),
        ("MNIST/raw", "{}-{}-idx{}-ubyte", bytes),
    ],
)
def test_mnist(tmp_path, inside, names, pack):
    write_mnist(tmp_path / inside, names, pack)
    train, test = csps.read_dataset(tmp_path)
    same(train, GREY, LABELS)
    same(test, GREY[:2], LABELS[:2])
    assert test.classes == train.classes == (0, 1, 2)


def test_files_by_name_and_beside_their_compressed_copies(tmp_path):
    write_mnist(tmp_path)
    write_mnist(tmp_path, "{}-{}-idx{}-ubyte.gz", gzip.compress)
    files = tmp_path / "train-images-idx3-ubyte", tmp_path / "t10k-images-idx3-ubyte.gz"
    for paths in (files, [tmp_path], [files[0], tmp_path]):
        assert [len(part) for part in csps.read_dataset(*paths)] == [6, 2]
    with pytest.raises(ValueError, match="give the file of images"):
        csps.read_dataset(tmp_path / "train-labels-idx1-ubyte")


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("train-images-idx3-ubyte", idx(GREY[:, 0])[:-1], "210 bytes, but 209 follow"),
        ("train-images-idx3-ubyte", idx(GREY[:, 0]) + b"\0", "210 bytes, but 211 follow"),
        ("train-images-idx3-ubyte", b"\0\0\x08\x03" + b"\xff" * 12, "truncated or damaged"),
        ("train-images-idx3-ubyte", b"", "does not start as an IDX file"),
        ("train-images-idx3-ubyte", b"<html>Not found", "does not start as an IDX file"),
        ("train-labels-idx1-ubyte", idx(LABELS[:5]), "6 images but 5 labels"),
        ("train-labels-idx1-ubyte", None, "no file of labels beside it"),
        ("t10k-images-idx3-ubyte", idx(COLOUR[:2, 0]), r"\(1, 32, 32\), but the training"),
        ("t10k-labels-idx1-ubyte", idx(LABELS[:2] + 5), "class 5 is not among"),
    ],
)
def test_damaged_mnist(tmp_path, name, contents, message):
    write_mnist(tmp_path)
    (tmp_path / name).unlink()
    if contents is not None:
        (tmp_path / name).write_bytes(contents)
    with pytest.raises((ValueError, FileNotFoundError), match=message) as caught:
        csps.read_dataset(tmp_path)
    assert str(tmp_path) in str(caught.value)


def test_cifar_10(tmp_path):
    (tmp_path / "data_batch_1.bin").write_bytes(cifar(slice(4), LABELS))
    (tmp_path / "data_batch_2.bin.gz").write_bytes(gzip.compress(cifar(slice(4, 6), LABELS)))
    (tmp_path / "test_batch.bin").write_bytes(cifar(slice(1), LABELS))
    (tmp_path / "batches.meta.txt").write_text("airplane\n")
    train, test = csps.read_dataset(tmp_path)
    same(train, COLOUR, LABELS)
    same(test, COLOUR[:1], LABELS[:1])


def test_cifar_100_gives_the_fine_labels(tmp_path):
    for name in ("train.bin", "test.bin"):
        (tmp_path / name).write_bytes(cifar(slice(6), LABELS + 17, LABELS + 97))
    same(csps.read_dataset(tmp_path)[0], COLOUR, LABELS + 97)


def test_svhn_calls_zero_ten(tmp_path):
    for name, count in (("train", 6), ("test", 1), ("extra", 3)):
        labels = np.where(LABELS, LABELS, 10)[:count, None]
        pixels = COLOUR[:count].transpose(2, 3, 1, 0).squeeze()
        savemat(
            tmp_path / f"{name}_32x32.mat",
            {"note": "text", "X": pixels, "y": labels},
            do_compression=count == 6,
        )
    train, test = csps.read_dataset(tmp_path)
    same(train, COLOUR, LABELS)
    same(test, COLOUR[:1], LABELS[:1])
    savemat(other := tmp_path / "other.mat", {"X": GREY.transpose(2, 3, 1, 0), "y": LABELS + 8})
    same(csps.read_dataset(other, other)[0], GREY, LABELS + 8)


@pytest.mark.parametrize(
    ("x", "y", "stored", "pixels"),
    [
        ("X_{}", "y_{}", COLOUR, COLOUR),
        ("x_{}", "y_{}", GREY[:, 0].astype(np.int64), GREY),
        ("{}_images", "{}_labels", COLOUR.transpose(0, 2, 3, 1), COLOUR),
        ("X_{}", "y_{}", GREY / 256, GREY / 256),
    ],
)
def test_npz(tmp_path, x, y, stored, pixels):
    arrays = {x.format("train"): stored, y.format("train"): LABELS[:, None]}
    arrays |= {x.format("test"): stored[:2], y.format("test"): LABELS[:2] * 1.0}
    np.savez(tmp_path / "set.npz", **arrays)
    for path in (tmp_path, tmp_path / "set.npz"):
        train, test = csps.read_dataset(path)
        same(train, pixels, LABELS)
        same(test, pixels[:2], LABELS[:2])


def test_an_npz_for_each_split(tmp_path):
    np.savez(tmp_path / "train.npz", X=GREY, y=list("abcabc"))
    np.savez(tmp_path / "test.npz", images=GREY[:2], labels=list("cb"))
    for paths in ([tmp_path], [tmp_path / "train.npz", tmp_path / "test.npz"]):
        same(csps.read_dataset(*paths)[1], GREY[:2], "cb")


def test_a_tenth_is_held_out_the_same_every_time(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.arange(50).reshape(50, 1, 1), y=np.arange(50) // 25)
    train, test = csps.read_dataset(tmp_path / "a.npz")
    assert len(test) == 5
    assert sorted([*train.pixels.ravel(), *test.pixels.ravel()]) == list(range(50))
    same(csps.read_dataset(tmp_path)[1], test.pixels, test.labels)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": GREY, "y": LABELS[:4]}, "6 images but 4 labels"),
        ({"X": GREY}, "has X, but no labels"),
        ({"a": GREY, "b": LABELS}, "Name its arrays X and y"),
        ({"X": GREY.reshape(6, -1), "y": LABELS}, r"has shape \(6, 35\)"),
        ({"X": GREY * np.nan, "y": LABELS}, "image 0 has a pixel that is NaN"),
        ({"X": GREY * np.int32(9), "y": LABELS}, "integer pixels run from 0 to 255"),
        ({"X": GREY, "y": LABELS / 4}, "whole numbers or strings"),
        ({"X": GREY, "y": np.eye(6)}, "one-hot"),
        ({"X": GREY, "y": LABELS.astype(object)}, "Object arrays cannot be loaded"),
        ({"X": GREY, "y": LABELS, "X_test": GREY * 1.0, "y_test": LABELS}, "store both alike"),
        ({"X": GREY[:0], "y": LABELS[:0]}, "no images"),
    ],
)
def test_bad_arrays(tmp_path, arrays, message):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        csps.read_dataset(tmp_path / "set.npz")


@pytest.mark.parametrize("name", ["a.bin", "a.bin.gz", "a.mat", "a.npz"])
def test_truncated_and_oversized_files(tmp_path, name, monkeypatch):
    (tmp_path / "a.bin").write_bytes(cifar(slice(6), LABELS))
    (tmp_path / "a.bin.gz").write_bytes(gzip.compress(cifar(slice(6), LABELS)))
    savemat(tmp_path / "a.mat", {"X": COLOUR.T, "y": LABELS})
    np.savez(tmp_path / "a.npz", X=COLOUR, y=LABELS)
    path = tmp_path / name
    with monkeypatch.context() as patch:
        patch.setattr(formats, "MAX_BYTES", 1000)
        with pytest.raises(ValueError, match="the limit is 1,000"):
            csps.read_dataset(path)
    for length in (5000, 3, 0):
        path.write_bytes(path.read_bytes()[:length])
        with pytest.raises(ValueError, match=f"{name} is .*damaged"):
            csps.read_dataset(path)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["data_batch_1", "test_batch"], "use its binary version"),
        (["cifar-10-binary.tar.gz"], "Unpack the archive"),
        (["a-train.npz", "b-train.npz"], "both .* look like the train split"),
        (["cat.png", "dog.png"], "a folder of pictures for each class"),
        ([], "found no training images"),
    ],
)
def test_folders_that_are_no_data_set(tmp_path, names, message):
    for name in names:
        (tmp_path / name).touch()
    with pytest.raises(ValueError, match=message):
        csps.read_dataset(tmp_path)


@pytest.mark.parametrize("pixels", [COLOUR, GREY])
@pytest.mark.parametrize("test", ["test", "Val"])
def test_pictures_by_class(tmp_path, pixels, test):
    labels = ["cat", "cat", "dog", "dog", "é", "é"]
    write_pictures(tmp_path / "train", pixels, [*labels[:4], "e\u0301", "e\u0301"], ".PNG")
    write_pictures(tmp_path / test, pixels[4:], labels[4:], ".bmp")
    for litter in (".DS_Store", "cat/._0.png", "dog/Thumbs.db"):
        (tmp_path / "train" / litter).write_text("?")
    train, tests = csps.read_dataset(tmp_path)
    same(train, pixels, labels)
    same(tests, pixels[4:], labels[4:])
    assert tests.targets.tolist() == [2, 2]


def test_pictures_with_the_class_in_their_names(tmp_path):
    labels, seen = ["cat", "pickup_truck"] * 3, []
    for split, count in (("train", 6), ("test", 2), ("docs", 1)):
        (tmp_path / split).mkdir()
        for number in range(count):
            Image.fromarray(GREY[number, 0]).save(
                tmp_path / split / f"{number}_{labels[number]}.png"
            )
    for paths in ([tmp_path], [tmp_path / "train", tmp_path / "test"]):
        train, test = csps.read_dataset(*paths, progress=lambda *counts: seen.append(counts))
        same(train, GREY, labels)
        same(test, GREY[:2], labels[:2])
    assert seen[4:8] == [(5, 6), (6, 6), (1, 2), (2, 2)]
    (tmp_path / "train" / "0_cat.png").rename(tmp_path / "train" / "photo.png")
    with pytest.raises(ValueError, match="found no training images"):
        csps.read_dataset(tmp_path)


def test_a_class_may_be_called_train(tmp_path):
    write_pictures(tmp_path, GREY, ["bus", "train"] * 3)
    assert csps.read_dataset(tmp_path)[0].classes == ("bus", "train")


def test_pictures_as_people_save_them(tmp_path):
    grey = GREY[0, 0]
    turned = Image.Exif()
    turned[0x0112] = 6  # The camera was on its side.
    pictures = [
        *(Image.fromarray(grey).convert(mode) for mode in ("RGB", "RGBA", "LA", "P")),
        Image.fromarray(grey.astype(np.uint16) * 257),
    ]
    (tmp_path / "a").mkdir()
    for number, picture in enumerate(pictures):
        picture.save(tmp_path / "a" / f"{number}.png")
    (tmp_path / "b" / "images").mkdir(parents=True)
    Image.fromarray(np.rot90(grey)).save(tmp_path / "b" / "images" / "0.png", exif=turned)
    same(csps.read_dataset(tmp_path, tmp_path)[0], [GREY[0]] * 6, "aaaaab")


def test_pictures_of_other_sizes_and_colours(tmp_path):
    red = np.zeros((3, 20, 30), np.uint8)
    red[0] = 200
    write_pictures(tmp_path, [red, np.full((1, 9, 9), 70, np.uint8)], "ab")
    with pytest.raises(ValueError, match=r"1.png is 9×9 but .*0.png is 30×20.*--resize"):
        csps.read_dataset(tmp_path)
    images, _ = csps.read_dataset(tmp_path, tmp_path, resize=4)
    assert images.shape == (3, 4, 4)
    assert images.pixels.mean(axis=(2, 3)).tolist() == [[200, 0, 0], [70, 70, 70]]


def test_what_is_no_picture(tmp_path):
    write_pictures(tmp_path, COLOUR, "aaabbb")
    (notes := tmp_path / "a" / "notes.txt").touch()
    with pytest.warns(UserWarning, match="skipped 1 files .*notes.txt"):
        csps.read_dataset(tmp_path)
    notes.unlink()
    damaged = tmp_path / "b" / "4.png"
    damaged.write_bytes(damaged.read_bytes()[:200])
    with pytest.raises(ValueError, match=r"cannot read the picture .*4\.png"):
        csps.read_dataset(tmp_path)
    (tmp_path / "c").mkdir()
    with pytest.raises(ValueError, match="c should hold the pictures of a class"):
        csps.read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("data/Training Data", "data/Validation Data"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("trainset", "val2017"),
    ],
)
def test_splits_under_other_names(tmp_path, train, test):
    write_pictures(tmp_path / train, GREY, labels := ["cat"] * 3 + ["dog"] * 3)
    write_pictures(tmp_path / test, GREY[2:4], labels[2:4])
    images, tests = csps.read_dataset(tmp_path)
    same(images, GREY, labels)
    same(tests, GREY[2:4], labels[2:4])


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["fold1", "fold2"], "fold1 and .*fold2 both hold the folders a, b"),
        (["train_1", "train_2", "test"], "train_1 and .*train_2 look like the train split"),
    ],
)
def test_layouts_that_could_mean_two_things(tmp_path, folders, message):
    for name in folders:
        write_pictures(tmp_path / name, GREY, "aaabbb")
    with pytest.raises(ValueError, match=message):
        csps.read_dataset(tmp_path)


@pytest.mark.parametrize("white", [255, 4095, 65535])
@pytest.mark.parametrize(("suffix", "dtype"), [(".png", "u2"), (".tif", "u2"), (".tif", "i4")])
def test_deep_pictures_lose_nothing(tmp_path, suffix, dtype, white):
    pixels = np.linspace(0, white, GREY.size).astype(dtype).reshape(GREY.shape)
    write_pictures(tmp_path / "train", pixels, "aaabbb", suffix)
    write_pictures(tmp_path / "test", pixels[:1], "a", suffix)  # Dark, and to stay so.
    for images in csps.read_dataset(tmp_path):
        assert as_floats(images.pixels) * white == pytest.approx(pixels[: len(images)], abs=0.01)
    small = as_floats(csps.read_dataset(tmp_path, resize=2)[0].pixels)
    assert small.mean(axis=(1, 2, 3)) == pytest.approx(
        pixels.mean(axis=(1, 2, 3)) / white, abs=0.01
    )


def test_deep_colours_that_pillow_would_blacken(tmp_path):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    def write(value):
        header = b"IHDR" + struct.pack(">2I5B", 1, 1, 16, 2, 0, 0, 0)
        row = b"IDAT" + zlib.compress(struct.pack(">B3H", 0, value, 0, 0))
        (tmp_path / "a").mkdir(exist_ok=True)
        contents = b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [header, row, b"IEND"]))
        (tmp_path / "a" / "0.png").write_bytes(contents)

    write(65535)
    assert csps.read_dataset(tmp_path, tmp_path)[0].pixels.ravel().tolist() == [255, 0, 0]
    write(4095)
    with pytest.raises(ValueError, match=r"0\.png has 16 bits a colour"):
        csps.read_dataset(tmp_path, tmp_path)


def test_no_changed_byte_of_a_mat_file_crashes(tmp_path):
    savemat(path := tmp_path / "a.mat", {"X": GREY[:2, 0, :2, :2].T, "y": LABELS[:2]})
    whole, refusals = path.read_bytes(), []
    for place in range(124, len(whole)):
        path.write_bytes(whole[:place] + b"\x7f" + whole[place + 1 :])
        try:
            csps.read_dataset(path)
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) > 60
    assert all(message.startswith(str(path)) for message in refusals)


def test_a_header_that_promises_too_many_pixels(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "0.pgm").write_bytes(b"P5 9000 9000 255 \0")
    with pytest.raises(ValueError, match=r"0\.pgm.*too small for 9000×9000"):
        csps.read_dataset(tmp_path)
