"""Connectionist Symbolic Pseudo Secrets: inference on a host that is not trusted with the image.

This is obfuscation, not encryption. Hiding works on every backend; the networks need Torch, which
is imported when one of their names is first used.
"""

from typing import TYPE_CHECKING

from vsa.csps.datasets import read_dataset
from vsa.csps.hiding import Secret, conceal, reveal
from vsa.csps.images import Images
from vsa.csps.picture import draw
from vsa.csps.schemes import Scheme, available_schemes, get_scheme
from vsa.extras import on_first_use

if TYPE_CHECKING:
    from vsa.csps.auditing import audit
    from vsa.csps.evaluation import evaluate, predictor_alone
    from vsa.csps.halves import Client, Host
    from vsa.csps.training import train

__all__ = [
    "Client",
    "Host",
    "Images",
    "Scheme",
    "Secret",
    "audit",
    "available_schemes",
    "conceal",
    "draw",
    "evaluate",
    "get_scheme",
    "predictor_alone",
    "read_dataset",
    "reveal",
    "train",
]

if not TYPE_CHECKING:  # Or a type checker would take any name for one of these.
    __getattr__ = on_first_use(
        __name__,
        {
            "Client": ("halves", "torch"),
            "Host": ("halves", "torch"),
            "audit": ("auditing", "torch", "sklearn"),
            "evaluate": ("evaluation", "torch"),
            "predictor_alone": ("evaluation", "torch"),
            "train": ("training", "torch"),
        },
    )
