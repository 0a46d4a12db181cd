"""Work that is large enough to fill a GPU."""

import operator
from collections.abc import Callable
from typing import Any

import vsa

from .common import PROFILE, Prepared, Work, count, finished, peer, skip_if, space_on

LIBRARIES = ["torch cuda", "cupy", "jax cuda"]


def _space(library: str, model: str, dim: int) -> vsa.Space:
    if PROFILE == "smoke":  # The CPU shows that the code runs.
        skip_if(library in LIBRARIES[1:], "Torch stands for all")
        library = "torch"
    return space_on(library, model, dim)


def _as_torchhd(model: str, *arrays: vsa.Array) -> list[Any]:
    return [
        peer("torchhd").ensure_vsa_tensor(x, "HRR" if model == "hrr" else "MAP") for x in arrays
    ]


class GpuPairs(Prepared):
    """Two batches of 2²⁶ elements. `x * y` moves the least that a binding can.

    The peers are torchhd's `bind` for HRR, and Torch's `cosine_similarity`.
    """

    params = (
        ["hadamard bind", "hrr bind", "hlb unbind", "hlb similarity"],
        [1024, 8192],
        [*LIBRARIES, "peer cuda", "x * y cuda"],
    )
    param_names = ("operation", "dim", "library")

    def prepare(self, operation: str, dim: int, library: str) -> Work:
        model, name = operation.split()
        skip_if(library == "peer cuda" and model != "hrr" and name != "similarity", "there is none")
        space = _space(library, model, dim)
        x, y = (space.random(count((1 << 26) // dim)) for _ in range(2))
        if library != "peer cuda":
            return finished(getattr(space, name) if library in LIBRARIES else operator.mul, x, y)
        if model == "hrr":
            return finished(peer("torchhd").bind, *_as_torchhd(model, x, y))
        return finished(peer("torch").cosine_similarity, x, y)

    def time_pairs(self, *params: object) -> None:
        self.work()


class GpuBindBundle(Prepared):
    """HLB values of (512, 64, 4096) with keys of (64, 4096), beside torchhd's `hash_table`."""

    params = (["forward", "forward and backward"], [*LIBRARIES, "torchhd cuda"])
    param_names = ("passes", "library")

    def prepare(self, passes: str, library: str) -> Work:
        skip_if(passes != "forward" and not library.startswith("torch"), "it is Torch's gradient")
        space = _space(library, "hlb", 4096)
        values, keys = space.random(count(512) * 64).reshape(-1, 64, 4096), space.random(64)
        function: Callable[..., Any] = space.bind_bundle
        if library not in LIBRARIES:
            function, (values, keys) = peer("torchhd").hash_table, _as_torchhd("hlb", values, keys)
        if passes == "forward":
            return finished(function, values, keys)
        grad, given = peer("torch").autograd.grad, space.random(len(values))
        both = values.requires_grad_(), keys.requires_grad_()
        return finished(lambda: grad(function(*both), both, given)[0])

    def time_bind_bundle(self, *params: object) -> None:
        self.work()


class GpuRecords(Prepared):
    """256 rows of 784 features, with 256 levels, in MAP-B at d = 10,000."""

    params = ([*LIBRARIES, "torchhd cuda"],)
    param_names = ("library",)

    def prepare(self, library: str) -> Work:
        space, features = _space(library, "map-b", 10_000), count(784)
        rows = abs(_space(library, "map-c", features).random(count(256)))
        if library in LIBRARIES:
            return finished(vsa.encoders.Record(space, features, levels=256), rows)
        torchhd = peer("torchhd")
        keys = torchhd.random(features, space.dim, device=rows.device)
        levels = torchhd.embeddings.Level(256, space.dim, device=rows.device)
        return finished(lambda: torchhd.hash_table(keys, levels(rows)))

    def time_encode(self, *params: object) -> None:
        self.work()


class GpuSearch(Prepared):
    """The 5 best of 250,000 items at d = 1,024, beside Torch's bare product and `topk`."""

    params = (["Codebook", "HadamardCodebook"], [1, 256], [*LIBRARIES, "peer cuda"])
    param_names = ("codebook", "queries", "library")

    def prepare(self, kind: str, n: int, library: str) -> Work:
        space = _space(library, "hlb", 1024)
        queries = space.random(count(n))
        if library in LIBRARIES:
            book = getattr(vsa, kind)(space, count(250_000))
            return finished(lambda: book.search(queries, 5).indices)
        items = vsa.kernels.rescale(space.random(count(250_000)), 1.0)
        return finished(lambda: (queries @ items.T).topk(5).indices)

    def time_search(self, *params: object) -> None:
        self.work()
