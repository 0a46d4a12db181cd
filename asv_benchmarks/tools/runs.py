"""Running this checkout's benchmarks on any commit's vsa, in the current environment."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from math import isnan
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

SUITE = Path(__file__).parent.parent
RESULTS = SUITE / "results"

#: A benchmark's name, and its parameters as asv writes them.
Case = tuple[str, tuple[str, ...]]


def git(*arguments: str | Path) -> str:
    command = ["git", "-C", str(SUITE.parent), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def module(*arguments: str | Path, check: bool = True, **environment: str) -> None:
    command = [sys.executable, "-m", *map(str, arguments)]
    subprocess.run(command, check=check, cwd=SUITE, env=os.environ | environment)


class Build:
    """One commit, installed into a folder of its own."""

    def __init__(self, revision: str, folder: Path) -> None:
        self.commit = git("rev-parse", "--verify", f"{revision}^{{commit}}")
        self._site, self.results = folder / "site", folder / "results"
        git("archive", "--output", folder / "source.tar.gz", "--prefix", "vsa/", self.commit)
        offline = "--no-deps", "--no-build-isolation", "--no-index", "--quiet"
        module("pip", "install", *offline, "--target", self._site, folder / "source.tar.gz")
        config = json.loads((SUITE / "asv.conf.json").read_text())
        config |= {"repo": str(SUITE.parent), "benchmark_dir": str(SUITE / "benchmarks")}
        self._config = folder / "asv.conf.json"
        self._config.write_text(json.dumps(config | {"env_dir": "env"}))

    def run(
        self,
        machine: dict[str, str],
        patterns: Sequence[str],
        profile: str = "quick",
        **environment: str,
    ) -> Any:
        """Run the benchmarks that match, or all, and give asv's record of them."""
        module("asv", "machine", *(f"--{field}={value}" for field, value in machine.items()))
        for earlier in self.results.glob("*/*-existing*.json"):
            earlier.unlink()
        module(
            *("asv", "run", "--config", self._config, "--python=same"),
            *("--machine", machine["machine"], "--set-commit-hash", self.commit),
            *(f"--bench={wanted(profile)}.*(?:{pattern})" for pattern in patterns or [""]),
            check=False,  # A benchmark that fails is recorded as that.
            ASV_PYTHONPATH=str(self._site),
            VSA_BENCH_PROFILE=profile,
            **environment,
        )
        records = list(self.results.glob("*/*-existing*.json"))
        if not records:
            sys.exit("asv gave no results")
        return json.loads(records[0].read_text())


def wanted(profile: str) -> str:
    """The start of a regex that leaves cases out. asv would start a process to skip each one."""
    unwanted = ["float64", "float16", "int8"] if profile == "quick" else []
    if not shutil.which("nvidia-smi"):
        unwanted += ["cupy", "cuda"]
    return "^" + "".join(f"(?!.*{ending}')" for ending in unwanted)


@contextmanager
def built(revision: str) -> Iterator[Build]:
    with TemporaryDirectory() as folder:
        yield Build(revision, Path(folder))


def values(record: Any) -> dict[Case, float | None]:
    """The value of each case that was not skipped; `None` where it failed."""
    found: dict[Case, float | None] = {}
    for name, row in record["results"].items():
        results, params = row[0], row[1]
        for place, case in enumerate(product(*params)):
            value = results[place] if results else None
            if value is None or not isnan(value):
                found[name, case] = value
    return found
