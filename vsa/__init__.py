"""Vector Symbolic Architectures on NumPy, Torch, JAX and CuPy."""

from importlib import import_module
from typing import TYPE_CHECKING

from vsa import kernels, packed
from vsa.backends import available_backends, namespace, to_numpy
from vsa.backends.base import Array, Backend
from vsa.elementwise import ElementwiseModel
from vsa.kernels.hadamard import fwht, ifwht
from vsa.memory.codebook import Codebook
from vsa.memory.factoring import factorize
from vsa.memory.hadamard import HadamardCodebook
from vsa.memory.packed import PackedCodebook
from vsa.memory.sparse import SparseMemory
from vsa.model import Model
from vsa.random.draws import Draws
from vsa.registry import available_models
from vsa.rotation import Rotation
from vsa.runtime.primitive import primitive
from vsa.runtime.threads import get_num_threads, set_num_threads
from vsa.space import Space
from vsa.storage import FileFormatError, load, save

__all__ = [
    "Array",
    "Backend",
    "Codebook",
    "Draws",
    "ElementwiseModel",
    "FileFormatError",
    "HadamardCodebook",
    "Model",
    "PackedCodebook",
    "Rotation",
    "Space",
    "SparseMemory",
    "available_backends",
    "available_models",
    "factorize",
    "fwht",
    "get_num_threads",
    "ifwht",
    "kernels",
    "load",
    "namespace",
    "packed",
    "primitive",
    "save",
    "set_num_threads",
    "to_numpy",
]

# These load on first use, because most need an optional package.
if TYPE_CHECKING:
    from vsa import classifier as classifier
    from vsa import csps as csps
    from vsa import encoders as encoders
    from vsa import multilabel as multilabel
    from vsa import nn as nn
    from vsa import studies as studies
    from vsa import testing as testing
else:

    def __getattr__(name: str) -> object:
        if name not in ("classifier", "csps", "encoders", "multilabel", "nn", "studies", "testing"):
            raise AttributeError(f"module 'vsa' has no attribute {name!r}")
        return import_module(f"vsa.{name}")
