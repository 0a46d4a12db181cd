"""`vsa csps`."""

import json
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import vsa
from vsa import csps
from vsa.backends import get_backend
from vsa.cli.output import AsJson, complain, print_json, print_table, progress_bar
from vsa.csps.schemes import DEFAULT, Binding, Plain
from vsa.extras import require
from vsa.figures import check_target
from vsa.files import check_writable

if TYPE_CHECKING:
    from vsa.csps.training import Progress

app = typer.Typer(help="Classify images on a host that gets them hidden.", no_args_is_help=True)

HOST, CLIENT, CHECKPOINT = (f"{name}.safetensors" for name in ("host", "client", "checkpoint"))

Data = Annotated[
    Path,
    typer.Argument(
        help="A folder or file: MNIST's IDX, CIFAR's .bin, SVHN's .mat, .npz, or pictures by class."
    ),
]
Test = Annotated[
    Path | None,
    typer.Option(help="The test images.", show_default="DATA's test split, or a tenth of DATA"),
]
SchemeName = Annotated[
    str | None,
    typer.Option(
        help="rotation, mask, plain, or a model such as hlb for the paper's binding, which leaks.",
        show_default=DEFAULT,
    ),
]
Options = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="Of the scheme, such as mu=0.5. May be repeated."),
]
Resize = Annotated[
    int | None, typer.Option(min=1, help="Crop and scale pictures to squares of this side.")
]
Device = Annotated[str | None, typer.Option(help="Such as cuda.", show_default="cpu")]
Seed = Annotated[
    int | None, typer.Option(min=0, help="Makes this run repeatable, its secrets included.")
]


@app.command()
def train(
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder for the two halves and the checkpoint.")],
    test: Test = None,
    scheme: SchemeName = None,
    option: Options = None,
    size: Annotated[
        str, typer.Option(help="small; medium for photographs; paper for a GPU.")
    ] = "small",
    epochs: Annotated[int | None, typer.Option(min=1, show_default="10; medium: 25")] = None,
    batch: Annotated[int | None, typer.Option(min=2, show_default="128; medium: 256")] = None,
    rate: Annotated[
        float | None,
        typer.Option(help="The highest learning rate.", show_default="0.01; medium: 0.02"),
    ] = None,
    reversal: Annotated[float, typer.Option(help="The adversary's weight on the host.")] = 0.3,
    shift: Annotated[int, typer.Option(min=0, help="Move images by up to so many pixels.")] = 0,
    flip: Annotated[bool, typer.Option("--flip", help="Mirror half of the images.")] = False,
    baseline: Annotated[bool, typer.Option(help="Train the predictor alone too.")] = True,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint.")] = False,
    resize: Resize = None,
    device: Device = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Train the host, the local predictor and the adversary, and test them."""
    require("training", "torch")
    from vsa.csps.descent import Settings

    chosen = _scheme(scheme, option)
    schedule = {"epochs": epochs, "batch": batch, "rate": rate, "reversal": reversal}
    settings = asdict(Settings.of(size, **schedule, shift=shift, flip=flip, seed=seed))
    _check_folder(out, resume)
    images, tests = _read(data, test, resize)
    out.mkdir(parents=True, exist_ok=True)
    for name in (HOST, CLIENT):
        check_writable(out / name)
    if isinstance(chosen, Binding | Plain):
        complain("warning", f"{chosen.name} does not hide images; `vsa csps audit` shows the leak")

    start = time.perf_counter()
    with progress_bar() as bar:
        task = bar.add_task("training")

        def show(now: "Progress") -> None:
            done = (now.epoch - 1) * now.steps + now.step
            bar.update(task, completed=done, total=now.epochs * now.steps)
            if now.step == now.steps:
                print(
                    f"epoch {now.epoch}/{now.epochs}: loss {now.loss:.3f}, training accuracy "
                    f"{now.accuracy:.2f}%, adversary {now.adversary_accuracy:.2f}%",
                    file=sys.stderr,
                )

        host, client = csps.train(
            images, chosen, device=device, checkpoint=out / CHECKPOINT, progress=show, **settings
        )
    seconds = time.perf_counter() - start
    vsa.save(host, out / HOST)
    vsa.save(client, out / CLIENT)

    results = _evaluate(host, client, tests, seed)
    if baseline:
        alone = csps.predictor_alone(images, tests, chosen, device=device, **settings)
        results["predictor_alone"] = alone
    results["training_seconds"] = seconds
    if as_json:
        print_json(_heading(chosen, len(images), len(tests)) | {"settings": settings} | results)
    else:
        _print_results(f"{chosen.name}, on {len(tests):,} test images; saved in {out}", results)


@app.command()
def audit(
    data: Data,
    model: Annotated[
        Path | None, typer.Option(help="The folder of a trained model, to audit its replies too.")
    ] = None,
    test: Test = None,
    scheme: SchemeName = None,
    option: Options = None,
    samples: Annotated[int, typer.Option(min=4, help="Images that attackers learn from.")] = 12_000,
    picture: Annotated[
        Path | None, typer.Option(help="Draw hidden and recovered images: .png, .svg or .pdf.")
    ] = None,
    resize: Resize = None,
    device: Device = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Measure what the host can learn under a scheme, or from a trained model."""
    require("the audit", "torch", "sklearn")
    if picture is not None:
        check_target(picture)
    pair = None if model is None else _load_halves(model, device)
    chosen = _scheme(scheme, option) if pair is None else pair[1].scheme
    if pair is not None and (option or scheme not in (None, chosen.name)):
        raise ValueError(f"{model} has its own scheme, {chosen.name}; omit --scheme and --option")
    images, tests = _read(data, test, resize)
    with progress_bar() as bar:
        bar.add_task("auditing", total=None)
        report = csps.audit(
            images, tests, pair or chosen, samples=samples, device=device, seed=seed
        )
        results = {} if pair is None else _evaluate(*pair, tests, seed)
    if as_json:
        findings = [found._asdict() for found in report.findings]
        heading = _heading(chosen, report.train_images, report.test_images)
        print_json(heading | results | {"findings": findings})
    else:
        rows = [
            [f"{attack} ({unit})", on, *(f"{x:.{1 if unit == '%' else 3}f}" for x in scores)]
            for attack, on, *scores, unit in report.findings
        ]
        title = (
            f"What the host learns under {chosen.name}, from {report.train_images:,} labelled "
            f"images, about {report.test_images:,} others"
        )
        print_table(title, ["attack", "on the host's", "score", "chance"], rows, numbers=True)
        if results:
            _print_results(f"The model, on {len(tests):,} test images", results)
    if picture is not None:
        csps.draw(tests.sample(8).pixels, picture, chosen, seed=seed)


def _read(data: Path, test: Path | None, resize: int | None) -> tuple[csps.Images, csps.Images]:
    with progress_bar() as bar:
        task = bar.add_task("reading", total=None)

        def show(done: int, total: int) -> None:
            if done % 100 == 1:
                bar.update(task, completed=done, total=total)

        return csps.read_dataset(data, test, resize=resize, progress=show)


def _scheme(name: str | None, options: list[str] | None) -> csps.Scheme:
    parsed = {}
    for option in options or []:
        key, _, value = option.partition("=")
        try:
            parsed[key.strip()] = json.loads(value.lower())
        except ValueError:
            if not value:
                raise ValueError(f"an option looks like mu=0.5, not {option!r}") from None
            parsed[key.strip()] = value
    try:
        return csps.get_scheme((name or DEFAULT).lower(), **parsed)
    except TypeError as error:
        raise ValueError(error) from error


def _check_folder(out: Path, resume: bool) -> None:
    if out.exists() and not out.is_dir():
        raise NotADirectoryError(f"--out names a folder, but {out} is a file")
    if resume and not (out / CHECKPOINT).exists():
        raise FileNotFoundError(f"cannot resume: there is no {out / CHECKPOINT}")
    if not resume and any((out / name).exists() for name in (HOST, CLIENT, CHECKPOINT)):
        raise FileExistsError(f"{out} already holds a run; add --resume, or choose another folder")


def _load_halves(folder: Path, device: str | None) -> tuple["csps.Host", "csps.Client"]:
    if not ((folder / HOST).is_file() and (folder / CLIENT).is_file()):
        raise FileNotFoundError(f"{folder} is not a folder with {HOST} and {CLIENT}")
    host, client = vsa.load(folder / HOST, csps.Host), vsa.load(folder / CLIENT, csps.Client)
    host.network.to(get_backend("torch").device(device))
    return host, client


def _heading(scheme: csps.Scheme, train: int, test: int) -> dict[str, Any]:
    counts = {"train_images": train, "test_images": test}
    return {"scheme": scheme.name, "options": scheme.options, **counts}


def _evaluate(
    host: "csps.Host", client: "csps.Client", tests: csps.Images, seed: int | None
) -> dict[str, Any]:
    evaluation = csps.evaluate(host, client, tests, seed=seed)
    return asdict(evaluation) | {"host_share": evaluation.host_share}


def _print_results(title: str, results: dict[str, Any]) -> None:
    names = {
        "accuracy": "accuracy (%)",
        "top5_accuracy": "top-5 accuracy (%)",
        "predictor_alone": "accuracy of the predictor alone (%)",
        "host_share": "the host's share of the arithmetic (%)",
        "training_seconds": "training (seconds)",
    }
    rows = [[name, f"{results[k]:.2f}"] for k, name in names.items() if results.get(k) is not None]
    print_table(title, ["measure", "value"], rows, numbers=True)
