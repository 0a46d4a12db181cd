"""`vsa compare`."""

from collections.abc import Callable
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from statistics import fmean
from typing import Annotated, NamedTuple

import typer

from vsa import studies
from vsa.backends import get_backend
from vsa.cli.output import AsJson, complain, print_json, print_table, progress_bar
from vsa.figures import check_target
from vsa.registry import available_models
from vsa.studies import Curve, Settings, plots

MAX_DIM, MAX_TRIALS = 1 << 16, 10_000

Panels = dict[str, list[Curve]]


class Study(StrEnum):
    retrieval = "retrieval"
    capacity = "capacity"
    factoring = "factoring"
    noise = "noise"
    similarity = "similarity"
    stability = "stability"


class _Plan(NamedTuple):
    run: Callable[[str, int, Settings], list[Curve]]
    dims: tuple[int, ...]
    counted: str = "pairs"


_PLANS = {
    Study.retrieval: _Plan(studies.retrieval, (144, 256, 400, 576, 784, 1024, 1296)),
    Study.capacity: _Plan(studies.capacity, (1024,)),
    Study.factoring: _Plan(studies.factoring, (1024,), "factors of 100 items"),
    Study.noise: _Plan(studies.noise, (1024,)),
    Study.similarity: _Plan(studies.similarity, (1024,)),
    Study.stability: _Plan(studies.stability, (2025,), "bindings"),
}


def compare(
    study: Annotated[
        list[Study] | None,
        typer.Option(help="May be repeated.", show_default="retrieval and capacity"),
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(help="May be repeated.", show_default="all installed")
    ] = None,
    dim: Annotated[
        list[int] | None,
        typer.Option(min=1, max=MAX_DIM, help="May be repeated.", show_default="the paper's"),
    ] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, max=MAX_TRIALS, show_default="the paper's")
    ] = None,
    backend: Annotated[str | None, typer.Option(show_default="VSA_BACKEND, or numpy")] = None,
    device: str | None = None,
    dtype: str | None = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the first study into a .png, .svg or .pdf file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare the installed models on the HLB paper's studies, joint decoding and factoring."""
    settings = Settings(get_backend(backend).name, device, dtype, seed, trials)
    models = _working(list(dict.fromkeys(model or available_models())), settings, bool(model))
    if plot:
        check_target(plot)
    results: dict[Study, Panels] = {kind: {} for kind in study or [Study.retrieval, Study.capacity]}
    jobs = [
        (k, d, m) for k in results for d in dict.fromkeys(dim or _PLANS[k].dims) for m in models
    ]
    with progress_bar() as bar:
        for kind, size, name in bar.track(jobs, description="comparing"):
            for curve in _PLANS[kind].run(name, size, settings):
                results[kind].setdefault(f"{curve.measure}, d = {size}", []).append(curve)
    if empty := [kind for kind, panels in results.items() if not panels]:
        if len(empty) == len(results):
            raise ValueError(f"the {empty[0]} study needs laws that none of these models obeys")
        results = {kind: panels for kind, panels in results.items() if panels}
    if as_json:
        curves = {
            k: [asdict(c) for p in panels.values() for c in p] for k, panels in results.items()
        }
        print_json({"backend": settings.backend, "seed": seed, **curves})
    else:
        for kind, panels in results.items():
            if kind is Study.retrieval:
                _print_retrieval(panels, settings)
            else:
                _print_curves(kind, panels)
    if plot:
        kind, panels = next(iter(results.items()))
        plots.plot(panels, _PLANS[kind].counted, plot)


def _working(models: list[str], settings: Settings, all_needed: bool) -> list[str]:
    """The models that can run with these settings. The others are named, and left out."""
    problems = {}
    for name in models:
        try:
            space = settings.space(name, 16)
            x, key = space.random(2), space.random(2)
            space.unbind(space.bind(x, key), key)
        except Exception as error:
            problems[name] = f"{name} cannot run: {error}"
    if problems and (all_needed or len(problems) == len(models)):
        raise ValueError(next(iter(problems.values())))
    for problem in problems.values():
        complain("warning", problem)
    return [name for name in models if name not in problems]


def _print_retrieval(panels: Panels, settings: Settings) -> None:
    dims = [title.rpartition(" ")[2] for title in panels]
    rows = []
    for curves in zip(*panels.values(), strict=True):
        cells = [
            f"{100 * fmean(curve.mean):.1f}" + ("" if str(curve.dim) == dim else f" ({curve.dim})")
            for curve, dim in zip(curves, dims, strict=True)
        ]
        rows.append([curves[0].model, *cells, f"{sum(c.seconds or 0 for c in curves):.2f}"])
    title = f"Retrieval on {settings.backend}: mean accuracy in % over 1 to 25 pairs"
    print_table(title, ["model", *(f"d={dim}" for dim in dims), "seconds"], rows, numbers=True)


def _print_curves(kind: Study, panels: Panels) -> None:
    percent = kind in (Study.capacity, Study.factoring)
    for title, curves in panels.items():
        # Loads follow each model's own dimension, so the models' counts can differ.
        pairs = sorted({n for c in curves for n in c.pairs if percent or n in (1, 2) or n % 5 == 0})
        timed = curves[0].seconds is not None
        rows = []
        for curve in curves:
            means = zip(curve.pairs, curve.mean, strict=True)
            cells = {n: f"{100 * mean:.1f}" if percent else f"{mean:.3g}" for n, mean in means}
            seconds = [f"{curve.seconds:.2f}"] if timed else []
            rows.append([curve.model, *(cells.get(n, "") for n in pairs), *seconds])
        columns = ["model", *map(str, pairs), *(["seconds"] if timed else [])]
        unit = "accuracy in % " if percent else ""
        heading = f"{kind.capitalize()}: {title}; {unit}by number of {_PLANS[kind].counted}"
        print_table(heading, columns, rows, numbers=True)
