"""Extreme multi-label classification. `LabelHead` needs no optional package."""

from typing import TYPE_CHECKING

from vsa.extras import on_first_use
from vsa.multilabel.head import LabelHead, Ranking
from vsa.multilabel.settings import Settings

if TYPE_CHECKING:
    from vsa.multilabel.classifier import Classifier
    from vsa.multilabel.dataset import Dataset
    from vsa.multilabel.formats import read
    from vsa.multilabel.metrics import inverse_propensities, ranking_metrics
    from vsa.multilabel.schedule import train
    from vsa.multilabel.synthetic import generate

__all__ = [
    "Classifier",
    "Dataset",
    "LabelHead",
    "Ranking",
    "Settings",
    "generate",
    "inverse_propensities",
    "ranking_metrics",
    "read",
    "train",
]

if not TYPE_CHECKING:  # Or a type checker would take any name for one of these.
    __getattr__ = on_first_use(
        __name__,
        {
            "Classifier": ("classifier", "scipy"),
            "Dataset": ("dataset", "scipy"),
            "generate": ("synthetic", "scipy"),
            "inverse_propensities": ("metrics", "scipy"),
            "ranking_metrics": ("metrics", "scipy"),
            "read": ("formats", "scipy"),
            "train": ("schedule", "scipy"),
        },
    )
