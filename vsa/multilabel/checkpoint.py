"""`Checkpoint`: everything that a training run has done so far."""

from dataclasses import dataclass, field
from typing import Any, Self

from vsa.multilabel.network import Weights


@dataclass(eq=False)
class Checkpoint:
    """The state between two epochs. Random draws follow from the seed and the epoch."""

    #: A checksum of the data and the settings.
    fingerprint: str
    weights: Weights = field(default_factory=dict)
    #: The running average of the weights, which is what predicts.
    average: Weights = field(default_factory=dict)
    optimizer: Weights = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)
    epoch: int = 0
    best_epoch: int = 0
    steps: int = 0
    #: Only files of version 1 set these, for a run that started again on all rows.
    best: Weights = field(default_factory=dict)
    refitting: bool = False

    @property
    def result(self) -> Weights:
        """The weights to predict with."""
        return self.average or self.weights

    def __vsa_save__(self) -> dict[str, Any]:
        return vars(self) | {"history": tuple(self.history)}

    @classmethod
    def __vsa_load__(cls, state: dict[str, Any]) -> Self:
        return cls(**state)
