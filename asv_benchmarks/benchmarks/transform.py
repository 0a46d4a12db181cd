"""The Hadamard transform, into a new array."""

from functools import partial

import numpy as np

import vsa

from .common import BACKENDS, Prepared, Work, count, finished, on_gpu, peer, skip_if, space_on

SHAPES = [(1, 1024), (64, 1024), (4096, 256), (4096, 1024), (1024, 16384), (4, 1 << 20)]
SHAPES += [(16, 512), (200, 2048), (300, 32768)]
GPU_SHAPES = [(65536, 1024), (8192, 8192), (2048, 32768)]
#: Each width, and the order of the Paley matrix in it.
WIDTHS = {768: 12, 3072: 12, 5120: 20, 11008: 344, 14336: 28}
DTYPES = ["float32", "float64", "float16", "bfloat16"]


class Transform(Prepared):
    """`vsa.fwht(x)`, beside `fht_cpu.fht(x, inplace=False)`."""

    params = (SHAPES + GPU_SHAPES, DTYPES, [*BACKENDS, "fht-cpu", "copy", "copy cuda"])
    param_names = ("shape", "dtype", "library")

    def prepare(self, shape: tuple[int, int], dtype: str, library: str) -> Work:
        skip_if(shape in GPU_SHAPES and not on_gpu(library), "it is there to fill a GPU")
        x = space_on(library, "map-c", shape[1], dtype).random(count(shape[0]))
        if library == "fht-cpu":
            skip_if(dtype == "float16", "fht-cpu has no half type")
            return partial(peer("fht_cpu").fht, x, inplace=False)
        if library in BACKENDS:
            return finished(vsa.fwht, x)
        return finished(x.clone if on_gpu(library) else x.copy)

    def time_fwht(self, *params: object) -> None:
        self.work()


class Halves(Prepared):
    """`vsa.fwht` of Torch's tensors, by dtype."""

    params = (
        [(64, 1024), (4096, 1024), (1024, 16384)],
        ["32 bits", "IEEE 16 bits", "brain 16 bits"],
    )
    param_names = ("shape", "library")

    def prepare(self, shape: tuple[int, int], library: str) -> Work:
        dtype = {"32 bits": "float32", "IEEE 16 bits": "float16"}.get(library, "bfloat16")
        return partial(
            vsa.fwht, space_on("torch", "map-c", shape[1], dtype).random(count(shape[0]))
        )

    def time_fwht(self, *params: object) -> None:
        self.work()


class Widths(Prepared):
    """512 rows of a language model's width. The peer is fht-cpu and then a small matrix product.

    `Rotation` also multiplies by its signs, and scales.
    """

    params = (list(WIDTHS), ["fwht", "Rotation"], ["numpy", "fht-cpu"])
    param_names = ("width", "operation", "library")

    def prepare(self, width: int, operation: str, library: str) -> Work:
        x, order = space_on(library, "map-c", width).random(count(512)), WIDTHS[width]
        if library == "numpy":
            return partial(vsa.fwht if operation == "fwht" else vsa.Rotation(width), x)
        fht, matrix = peer("fht_cpu").fht, vsa.fwht(np.eye(order, dtype="float32"), axis=0)
        signs, rows = np.sign(x[0]) / np.float32(width**0.5), x.reshape(-1, width // order)

        def usual() -> vsa.Array:
            is_fresh = operation == "Rotation"
            inner = fht((x * signs).reshape(rows.shape) if is_fresh else rows, inplace=is_fresh)
            return matrix @ inner.reshape(len(x), order, -1)

        return usual

    def time_transform(self, *params: object) -> None:
        self.work()
