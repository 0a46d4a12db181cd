"""How a classifier is built and trained, and the defaults for each objective."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

from vsa.operands import positive, whole_number
from vsa.registry import load_model
from vsa.space import Space

HEADS = ("learned", "fixed", "hadamard", "plain")
MAX_WIDTH, MAX_LAYERS, MAX_WEIGHTS = 1 << 16, 16, 1 << 33

_PAPER: dict[str, Any] = {
    "dim": 400,
    "hidden": (512, 512),
    "dropout": 0.0,
    "batch_size": 64,
    "learning_rate": 1e-3,
    "epochs": 25,
    "validation": 0.0,
    "scale": False,
    "corrected": False,
}
# What the paper sets for its own model alone, which is also our default.
_PAPER_MODEL: dict[str, Any] = {"corrected": True, "options": {"mu": 0.25}}
# The default width halves until the tables of features and labels have no more weights.
_TABLE_WEIGHTS = 1 << 25
# Fewer rows cannot spare enough for a steady measure, so they are trained on for a fixed time.
_FEW_ROWS, _MOST_VALIDATION_ROWS = 1000, 2000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Every setting of a training run. `choose` fills in those that are not given.

    Attributes
    ----------
    objective : {"logistic", "paper"}
        The loss, and with it the network, the optimiser and the other defaults.
    model, options, dim, seed
        As for `vsa.Space`. The seed fixes the whole run.
    head : {"learned", "fixed", "hadamard", "plain"}
        Label vectors that are trained, a `Codebook`, a `HadamardCodebook`, or no VSA at all.
    hidden : tuple of int
        The widths of the layers before the one of width `dim`.
    dropout, batch_size, learning_rate, epochs
        With validation, `epochs` is an upper limit.
    validation : float
        The share of the rows that is held out to stop early; 0 for none.
    scale : bool
        Whether to rescale the features.
    memory : bool
        Whether the classifier keeps the training rows, so that the nearest ones vote.
    absent, corrected : bool
        As for `LabelHead`.

    Examples
    --------
    >>> vsa.multilabel.train(np.eye(3), np.eye(3), dim=16).settings.head
    'learned'
    """

    objective: str = "logistic"
    model: str = "hlb"
    options: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    head: str = "learned"
    dim: int
    hidden: tuple[int, ...]
    dropout: float
    batch_size: int
    learning_rate: float
    epochs: int
    validation: float
    scale: bool
    memory: bool = False
    absent: bool = False
    corrected: bool = True

    def __post_init__(self) -> None:
        if self.head not in HEADS:
            raise ValueError(f"the head is one of {', '.join(HEADS)}, not {self.head!r}")
        if self.objective == "paper" and self.head == "plain":
            raise ValueError("the paper's objective needs label vectors, not the plain head")
        if self.objective != "paper" and (self.absent or not self.corrected):
            raise ValueError("absent and corrected are settings of the paper's objective")
        hidden = self.hidden if isinstance(self.hidden, list | tuple) else [self.hidden]
        object.__setattr__(self, "hidden", tuple(whole_number(n, "a width", 1) for n in hidden))
        for name in ("dim", "batch_size", "epochs", "seed"):
            number = whole_number(getattr(self, name), name, int(name != "seed"))
            object.__setattr__(self, name, number)
        if (widest := max(self.widths)) > MAX_WIDTH:
            raise ValueError(f"dim and each width can be at most {MAX_WIDTH:,}, not {widest:,}")
        if len(self.hidden) > MAX_LAYERS:
            raise ValueError(f"there can be {MAX_LAYERS} hidden layers, not {len(self.hidden)}")
        for name in ("dropout", "validation"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} is at least 0 and below 1, not {getattr(self, name)}")
        positive(self.learning_rate, "the learning rate")
        if self.memory and not (self.objective == "logistic" and self.validation):
            raise ValueError(
                "the memory needs the logistic objective, and a validation share to be weighed on"
            )

    @classmethod
    def choose(cls, rows: int, features: int, labels: int, **given: Any) -> Self:
        """The settings for data of this shape. Only `train` decides on a memory.

        Parameters
        ----------
        rows, features, labels : int
        **given
            Any settings. What is `None` counts as not given.

        Returns
        -------
        Settings

        Examples
        --------
        >>> vsa.multilabel.Settings.choose(5000, 2000, 100, epochs=3).dim
        1024
        """
        given = {name: value for name, value in given.items() if value is not None}
        model = load_model(given.get("model", cls.model))
        options = model.__dataclass_fields__.keys() - {"dim"}
        if unknown := given.get("options", {}).keys() - options:
            raise ValueError(f"{given.get('model', cls.model)} has no option {min(unknown)!r}")
        if given.get("objective") == "paper":
            own = _PAPER_MODEL if given.get("model", cls.model) == cls.model else {}
            defaults: dict[str, Any] = _PAPER | own
            given["options"] = own.get("options", {}) | given.get("options", {})
        else:
            defaults = _defaults(rows, features, labels, given.get("head", cls.head))
        defaults["dim"] = model.nearest_dims(defaults["dim"])[1]
        settings = cls(**defaults | given)
        sizes = (features, *settings.widths, 0 if settings.head == "hadamard" else labels)
        weights = sum(inputs * outputs for inputs, outputs in pairwise(sizes))
        if weights > MAX_WEIGHTS:
            raise ValueError(
                f"this network would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}; "
                "choose narrower layers"
            )
        return settings

    @property
    def widths(self) -> tuple[int, ...]:
        return (*self.hidden, self.dim)

    @property
    def learns_vectors(self) -> bool:
        return self.head in ("learned", "plain")

    def space(self, backend: str, device: Any = None) -> Space:
        place = {"backend": backend, "device": device}
        return Space(self.model, self.dim, seed=self.seed, **place, **self.options)


def _defaults(rows: int, features: int, labels: int, head: str) -> dict[str, Any]:
    width = 1024 if labels <= 256 else 512
    while width > 256 and (features + labels) * width > _TABLE_WEIGHTS:
        width //= 2
    return {
        # Fixed label vectors interfere, so they need more dimensions and a layer that undoes it.
        "dim": {"fixed": 1024, "hadamard": 4096}.get(head, width),
        "hidden": (min(width, 512),) if head in ("fixed", "hadamard") else (),
        "dropout": {1024: 0.625, 512: 0.625 if features > 4096 else 0.5, 256: 0.25}[width],
        "batch_size": min(max(rows // 32, 8), 256),
        "learning_rate": 2e-3,
        "epochs": 40 if rows < 200 else 15 if rows < _FEW_ROWS else 100,
        "validation": 0.0 if rows < _FEW_ROWS else min(0.1, _MOST_VALIDATION_ROWS / rows),
        "scale": True,
    }
