"""Measuring without git, in parts that may be cut short, and making records of the parts later."""

import json
import os
import platform
import sys
import tarfile
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby, product
from pathlib import Path
from statistics import median
from typing import Any

from asv import runner, util
from asv.benchmarks import Benchmarks
from asv.config import Config
from asv.environment import ExistingEnvironment
from asv.results import Results

from asv_benchmarks.tools.record import library_versions, this_machine
from asv_benchmarks.tools.runs import RESULTS, SUITE, git, wanted

_CASES = "cases.jsonl"


def measure(folder: Path, commit: str, pattern: str, part: int, parts: int) -> bool:
    """Measure the installed vsa, and say whether all ran. Each case is on disk once it is done."""
    profile = os.environ.setdefault("VSA_BENCH_PROFILE", "quick")
    config = Config.load(SUITE / "asv.conf.json")
    config.benchmark_dir, config.branches = str(SUITE / "benchmarks"), []
    environment = ExistingEnvironment(config, sys.executable, {}, {})
    regex = f"{wanted(profile)}.*(?:{pattern})"
    benchmarks = Benchmarks.discover(config, None, [environment], [None], regex)
    heading = {
        "commit": commit,
        "machine": this_machine(None, os.environ.get("VSA_KERNELS") == "cuda"),
        "python": ".".join(platform.python_version_tuple()[:2]),
        "versions": library_versions(),
        "profile": profile,
        "benchmarks": dict(benchmarks),
    }
    spawner = runner.get_spawner(environment, config.benchmark_dir, config.launch_method)
    has_passed = True
    with closing(spawner), (folder / _CASES).open("w", 1, "utf-8") as file:
        print(json.dumps(heading), file=file)
        spawner.preimport()
        for name, place, case in [x for row in list(_rows(benchmarks))[part::parts] for x in row]:
            benchmark = benchmarks[name] | {"timeout": benchmarks[name].get("timeout") or 60}
            found = runner.run_benchmark(benchmark, spawner, False, [place])
            own = found.result[place], found.samples[place], found.number[place]
            print(json.dumps([name, place, *own]), file=file)
            outcome = f"failed: {found.stderr}" if own[0] is None else median(own[1] or own[:1])
            print(name, *case, outcome, flush=True)
            has_passed &= own[0] is not None
    return has_passed


def _rows(benchmarks: Any) -> Iterator[list[tuple[str, int, tuple[str, ...]]]]:
    """The chosen cases. Those that differ only in the library, which is last, stay together."""
    for name in sorted(benchmarks, reverse=True):  # The transform comes first.
        chosen = benchmarks.benchmark_selection[name] or [0]
        cases = list(product(*benchmarks[name]["params"]))
        for _, row in groupby([(name, i, cases[i]) for i in chosen], lambda x: x[2][:-1]):
            yield list(row)


def collect(folder: Path) -> None:
    """Write a record for each machine and commit in a folder of archives."""
    records: dict[tuple[str, str], Any] = {}
    for heading, *cases in _parts(folder):
        commit, machine, python = heading["commit"], heading["machine"], heading["python"]
        if (key := (commit, machine["machine"])) not in records:
            date = 1000 * int(git("show", "--no-patch", "--format=%ct", commit))
            params, settings = (
                machine | {"python": python},
                {"VSA_BENCH_PROFILE": heading["profile"]},
            )
            records[key] = Results(
                params, heading["versions"], commit, date, python, f"py{python}", settings
            )
            util.write_json(RESULTS / machine["machine"] / "machine.json", machine, 1)
        known = util.load_json(RESULTS / "benchmarks.json", Benchmarks.api_version)
        known |= heading["benchmarks"]
        util.write_json(RESULTS / "benchmarks.json", known, Benchmarks.api_version)
        for name, place, value, samples, number in cases:
            # With no case chosen, this runs nothing and marks all as skipped.
            found = runner.run_benchmark(known[name], None, False, [])
            found.result[place], found.samples[place], found.number[place] = value, samples, number
            records[key].add_result(known[name], found, selected_idx=[place])
    if not records:
        sys.exit(f"no archive in {folder} has benchmarks")
    for (commit, name), record in records.items():
        record.save(RESULTS)
        print(f"Recorded {commit[:8]} on {name}")


def _parts(folder: Path) -> Iterator[list[Any]]:
    for path in sorted(folder.glob("*.tar.gz")):
        with tarfile.open(path) as archive:
            files = (archive.extractfile(x) for x in archive if Path(x.name).name == _CASES)
            # A last line without its end was being written.
            lines = [line for file in files for line in file or () if line.endswith(b"\n")]
        if lines:
            yield [json.loads(line) for line in lines]
