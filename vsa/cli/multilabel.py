"""`vsa multilabel`."""

import json
import re
import sys
from dataclasses import asdict
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated

import typer

from vsa import multilabel
from vsa.backends import HOST
from vsa.cli.output import AsJson, print_json, print_table, printable, progress_bar
from vsa.extras import require
from vsa.files import check_writable
from vsa.storage import load, save

if TYPE_CHECKING:
    from vsa.multilabel import Classifier

app = typer.Typer(help="Extreme multi-label classification.", no_args_is_help=True)

_BY_DATA = "chosen for the data"

_FORMATS = "CSV, TSV, fastText, LIBSVM, Extreme Classification Repository, ARFF or .npz"

Data = Annotated[Path, typer.Argument(help=f"{_FORMATS}; - for standard input.")]
Labels = Annotated[
    Path | None, typer.Option(help="A second file with the labels, or ARFF's XML file.")
]
TextColumn = Annotated[
    list[str] | None, typer.Option(help="A table's column of text. May be repeated.")
]
TagsColumn = Annotated[str | None, typer.Option(help="A table's column of tags.")]
TagSeparator = Annotated[str | None, typer.Option(help="The characters between a cell's tags.")]
Trained = Annotated[Path, typer.Argument(help="A file that `train` wrote.")]
Split = Annotated[
    Path | None, typer.Option(help="Use only the rows that this split-index file lists.")
]
Fold = Annotated[int, typer.Option(min=1, help="The column of the split-index file.")]
AllowUnseen = Annotated[
    bool,
    typer.Option("--allow-unseen", help="Accept LIBSVM indices beyond the training file's."),
]


@app.command()
def train(
    data: Data,
    out: Annotated[Path, typer.Option(help="Where to save the classifier.")],
    labels: Labels = None,
    text_column: TextColumn = None,
    tags_column: TagsColumn = None,
    tag_separator: TagSeparator = None,
    split: Split = None,
    fold: Fold = 1,
    objective: Annotated[str, typer.Option(help="logistic, or paper.")] = "logistic",
    model: Annotated[str, typer.Option(help="Any installed VSA model.")] = "hlb",
    head: Annotated[
        str, typer.Option(help="The label vectors: learned, fixed, hadamard, or plain for none.")
    ] = "learned",
    dim: Annotated[int | None, typer.Option(show_default=_BY_DATA)] = None,
    hidden: Annotated[
        list[int] | None,
        typer.Option(help="A hidden layer's width. May be repeated.", show_default=_BY_DATA),
    ] = None,
    dropout: Annotated[float | None, typer.Option(show_default=_BY_DATA)] = None,
    batch_size: Annotated[int | None, typer.Option(show_default=_BY_DATA)] = None,
    learning_rate: float | None = None,
    epochs: Annotated[int | None, typer.Option(help="With validation, an upper limit.")] = None,
    validation: Annotated[
        float | None,
        typer.Option(help="The share of rows held out to stop early.", show_default=_BY_DATA),
    ] = None,
    memory: Annotated[
        bool | None,
        typer.Option(
            "--memory/--no-memory",
            help="Keep the training rows in the classifier, so that the nearest ones vote.",
            show_default=_BY_DATA,
        ),
    ] = None,
    mu: Annotated[float | None, typer.Option(help="HLB's μ.")] = None,
    absent: Annotated[
        bool, typer.Option("--absent", help='Add the paper\'s "absent" term.')
    ] = False,
    seed: int = 0,
    device: Annotated[str, typer.Option(help="Torch's device, such as cuda.")] = "cpu",
    as_json: AsJson = False,
) -> None:
    """Train a classifier. After an interruption, the same command resumes."""
    require("training", "scipy", *["torch"] * (objective == "paper" or device != "cpu"))
    start, checkpoint = perf_counter(), Path(f"{out}.checkpoint")
    if check_writable(out).exists():
        _refuse_unless_classifier(out)
    dataset = multilabel.read(
        str(data),
        labels=labels,
        split=split,
        fold=fold,
        text_column=text_column,
        tags_column=tags_column,
        tag_separator=tag_separator,
    )
    if checkpoint.exists():
        _say(f"resuming from {checkpoint}")
    with progress_bar() as bar:
        task = bar.add_task("preparing", total=1)

        def show(description: str, done: float) -> None:
            bar.update(task, description=description, completed=done)
            if bar.disable and done == 1:
                _say(description)

        classifier = multilabel.train(
            dataset,
            checkpoint=checkpoint,
            progress=show,
            device=device,
            objective=objective,
            model=model,
            options=None if mu is None else {"mu": mu},
            head=head,
            dim=dim,
            hidden=hidden,
            dropout=dropout,
            batch_size=batch_size,
            learning_rate=learning_rate,
            epochs=epochs,
            validation=validation,
            memory=memory,
            absent=absent,
            seed=seed,
        )
    save(classifier, out)
    checkpoint.unlink(missing_ok=True)
    _report_training(classifier, out, perf_counter() - start, as_json)


@app.command()
def evaluate(
    classifier: Trained,
    data: Data,
    k: Annotated[
        list[int] | None,
        typer.Option("--k", "-k", min=1, help="May be repeated.", show_default="1, 3 and 5"),
    ] = None,
    labels: Labels = None,
    text_column: TextColumn = None,
    tags_column: TagsColumn = None,
    tag_separator: TagSeparator = None,
    split: Split = None,
    fold: Fold = 1,
    a: Annotated[float, typer.Option("--propensity-a")] = 0.55,
    b: Annotated[float, typer.Option("--propensity-b")] = 1.5,
    allow_unseen: AllowUnseen = False,
    as_json: AsJson = False,
) -> None:
    """Measure P@k, nDCG@k, PSP@k and PSnDCG@k, in percent."""
    trained, ks = _load(classifier), sorted(set(k or (1, 3, 5)))
    dataset = multilabel.read(
        str(data),
        labels=labels,
        split=split,
        fold=fold,
        like=trained,
        allow_unseen=allow_unseen,
        text_column=text_column,
        tags_column=tags_column,
        tag_separator=tag_separator,
    )
    if not dataset.labels.nnz:
        raise ValueError(f"no row of {data} has a label to evaluate against; use predict for it")
    metrics = trained.evaluate(dataset.features, dataset.labels, ks, a=a, b=b)
    if as_json:
        print_json(metrics)
        return
    names = ("P", "nDCG", "PSP", "PSnDCG")
    rows = [[name, *(f"{metrics[f'{name}@{size}']:.2f}" for size in ks)] for name in names]
    title = f"{data}: {dataset.labels.shape[0]:,} rows, in %"
    print_table(title, ["metric", *(f"@{size}" for size in ks)], rows, numbers=True)


@app.command()
def predict(
    classifier: Trained,
    data: Annotated[
        Path, typer.Argument(help=f"Lines of text, {_FORMATS}.", show_default="standard input")
    ] = Path("-"),
    k: Annotated[int, typer.Option("--k", "-k", min=1, help="How many labels a row.")] = 5,
    text_column: TextColumn = None,
    split: Split = None,
    fold: Fold = 1,
    allow_unseen: AllowUnseen = False,
    as_json: AsJson = False,
) -> None:
    """Print a line for each row: its best labels, as label:score."""
    trained = _load(classifier)
    dataset = multilabel.read(
        str(data),
        split=split,
        fold=fold,
        like=trained,
        allow_unseen=allow_unseen,
        labelled=False,
        text_column=text_column,
    )
    indices, scores = trained.predict(dataset.features, k)
    labels, tags = indices.tolist(), trained.tags
    if tags is not None:
        names = tags if as_json else [_quoted(tag) for tag in tags]
        labels = [[names[index] for index in row] for row in labels]
    if as_json:
        print(json.dumps({"labels": labels, "scores": scores.astype(float).round(8).tolist()}))
        return
    for row, row_scores in zip(labels, scores.tolist(), strict=True):
        print(" ".join(map("{}:{:.4g}".format, row, row_scores)))


def _quoted(tag: str) -> str:
    """A tag as it is if it is a plain word, and otherwise as a JSON string."""
    if re.fullmatch(r"\w[\w.+#/-]*|[+-]1", tag):
        return tag
    return json.dumps(tag, ensure_ascii=not tag.isprintable()).replace("\x7f", "\\u007f")


def _load(path: Path) -> "Classifier":
    require("classifying a file", "scipy")
    loaded = load(path, backend=HOST.name)
    if not isinstance(loaded, multilabel.Classifier):
        raise ValueError(f"{path} holds a {type(loaded).__name__}, not a multi-label classifier")
    return loaded


def _refuse_unless_classifier(path: Path) -> None:
    """A slip in `--out` must not cost the user their data."""
    with path.open("rb") as file:
        start = file.read(1 << 16)
    if start and b"multilabel-classifier" not in start:
        raise FileExistsError(f"{path} is not a classifier, so it is kept; choose another --out")


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def _report_training(classifier: "Classifier", out: Path, seconds: float, as_json: bool) -> None:
    columns, history, epochs = classifier.columns, classifier.history, classifier.epochs
    shape = {"rows": columns.rows, "features": columns.n_features, "labels": columns.n_labels}
    if as_json:
        run = {"epochs": epochs, "seconds": seconds, "history": history}
        print_json({"out": str(out), **shape, **run, "settings": asdict(classifier.settings)})
        return
    held_out = f"; nDCG@5 {history[-1]['nDCG@5']:.2f} on held-out rows" if history else ""
    sizes = ", ".join(f"{size:,} {name}" for name, size in shape.items())
    print(printable(f"Saved {out}: {sizes}; {epochs} epochs, {seconds:.1f} s in all{held_out}"))
    if classifier.memory:
        print("It holds the training rows. To leave them out, train with --no-memory.")
