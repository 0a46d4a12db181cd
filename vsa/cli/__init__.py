"""The `vsa` command."""

import re
import signal
import sys
import warnings
from importlib import metadata
from io import TextIOWrapper
from typing import Annotated, cast

import typer

from vsa.cli import csps, multilabel
from vsa.cli.check import check
from vsa.cli.compare import compare
from vsa.cli.info import info
from vsa.cli.output import complain

app = typer.Typer(
    help="Vector Symbolic Architectures on NumPy, Torch, JAX and CuPy.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(compare)
app.command()(info)
app.command()(check)
app.add_typer(multilabel.app, name="multilabel")
app.add_typer(csps.app, name="csps")


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"vsa {metadata.version('vsa')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None: ...


def main() -> None:
    """Run the command. A problem with what it was given is a message, not a traceback."""
    warnings.showwarning = lambda message, *_, **__: complain("warning", message)
    for stream in (sys.stdout, sys.stderr):  # A pipe's encoding may lack some characters.
        cast(TextIOWrapper, stream).reconfigure(errors="backslashreplace")
    # An exception, unlike the default, lets a half-written file be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (ValueError, ImportError, OSError, MemoryError, NotImplementedError) as error:
        complain("error", error)
        sys.exit(1)
    except RuntimeError as error:  # Torch and JAX raise no MemoryError.
        if not re.search("out of memory|can't allocate memory|bad_alloc", str(error), re.I):
            raise
        complain("error", f"out of memory; choose a smaller batch or size ({error})")
        sys.exit(1)
