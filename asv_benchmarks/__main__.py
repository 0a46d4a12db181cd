"""`python -m asv_benchmarks`."""

from pathlib import Path
from typing import Annotated

import typer

from asv_benchmarks.tools import compare, record, runs, smoke

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.command("record")
def record_command(
    commit: Annotated[str, typer.Argument()] = "HEAD",
    machine: Annotated[str | None, typer.Option(show_default="named after the hardware")] = None,
    full: Annotated[bool, typer.Option("--full", help="Every dtype and size.")] = False,
    cuda_kernels: Annotated[
        bool, typer.Option("--cuda-kernels", help="With VSA_KERNELS=cuda, as a machine of its own.")
    ] = False,
    avx2: Annotated[
        bool,
        typer.Option("--avx2", help="With every library held to AVX2, as a machine of its own."),
    ] = False,
    bench: Annotated[list[str] | None, typer.Option(help="Only what matches this regex.")] = None,
) -> None:
    """Record a commit's results on this machine. The tree must be clean."""
    record.record(commit, machine, "full" if full else "quick", bench or [], cuda_kernels, avx2)


@app.command("compare")
def compare_command(
    base: str,
    head: Annotated[str, typer.Argument()] = "HEAD",
    bench: Annotated[list[str] | None, typer.Option(help="Only what matches this regex.")] = None,
    factor: Annotated[float, typer.Option(min=1, help="How much worse counts.")] = 1.3,
) -> None:
    """Measure two commits, and fail if the second is worse."""
    raise typer.Exit(0 if compare.compare(base, head, bench or [], factor) else 1)


@app.command()
def measure(
    folder: Path,
    commit: str,
    bench: Annotated[str, typer.Option(help="Only what matches this regex.")] = "",
    part: Annotated[int, typer.Option(min=1)] = 1,
    parts: Annotated[int, typer.Option(min=1)] = 1,
) -> None:
    """Measure the installed vsa case by case, without git. `.ci/offline` does this."""
    from asv_benchmarks.tools import offline

    raise typer.Exit(0 if offline.measure(folder, commit, bench, part - 1, parts) else 1)


@app.command()
def collect(folder: Path) -> None:
    """Record the results in a folder of archives from `.ci/offline`."""
    from asv_benchmarks.tools import offline

    offline.collect(folder)


@app.command()
def site(serve: Annotated[bool, typer.Option(help="Serve it on this machine.")] = False) -> None:
    """Build asv's site from the recorded results, in .asv/html."""
    runs.module("asv", "publish", "--no-pull")
    if serve:
        runs.module("asv", "preview", "--browser")


@app.command("report")
def report_command() -> None:
    """Write docs/performance.md and its plot from the recorded results."""
    from asv_benchmarks.tools import report  # It loads the benchmarks, which read their profile.

    report.write()


@app.command("smoke")
def smoke_command() -> None:
    """Check that every benchmark runs."""
    smoke.smoke()


app()
