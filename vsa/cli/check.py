"""`vsa check`."""

from dataclasses import asdict
from typing import Annotated

import typer

from vsa.cli.output import AsJson, complain, print_json, print_table, progress_bar
from vsa.testing import model_checks


def check(
    model: Annotated[str, typer.Argument(help="The name of an installed model.")],
    backend: Annotated[
        list[str] | None, typer.Option(help="Only this backend. May be repeated.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Test a model's laws on every installed backend, and the tools that are built on them."""
    with progress_bar() as bar:
        checks = model_checks(model, backends=backend)
        outcomes = [each.run() for each in bar.track(checks, description="checking")]
    failures = [outcome for outcome in outcomes if outcome.problem]
    if as_json:
        print_json({"model": model, "passed": not failures, "checks": list(map(asdict, outcomes))})
    else:
        verdicts: dict[str, dict[str, str]] = {}
        for outcome in outcomes:
            verdict = "FAILED" if outcome.problem else "ok"
            verdicts.setdefault(outcome.name, {})[outcome.backend] = verdict
        backends = dict.fromkeys(outcome.backend for outcome in outcomes)
        rows = [[name, *(row.get(each, "") for each in backends)] for name, row in verdicts.items()]
        title = f"{model}: {len(outcomes) - len(failures)} of {len(outcomes)} checks passed"
        print_table(title, ["check", *backends], rows)
        if len(backends) == 1 and not backend:
            complain("warning", "only NumPy is installed; add array-api-strict to test portability")
        if failures:
            rows = [[failure.name, failure.backend, str(failure.problem)] for failure in failures]
            print_table("Failures", ["check", "backend", "problem"], rows)
    raise typer.Exit(1 if failures else 0)
