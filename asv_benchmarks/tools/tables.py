"""Recorded results, arranged as a table for each benchmark with a column for each library."""

import inspect
import json
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from asv_benchmarks.benchmarks.common import BACKENDS, on_gpu
from asv_benchmarks.tools.runs import RESULTS, values

OURS = (*BACKENDS, "vsa")
LIMITS = ("copy", "x * y", "x / y", "q @ x.T", "bfloat16")

Row = dict[str, float]


@dataclass
class Table:
    title: str
    about: str
    unit: str
    #: The names of the parameters that tell rows apart.
    parameters: list[str]
    rows: dict[tuple[str, ...], Row] = field(default_factory=dict)

    @property
    def libraries(self) -> list[str]:
        found = dict.fromkeys(library for row in self.rows.values() for library in row)
        return sorted(found, key=lambda library: (library not in OURS, library.startswith(LIMITS)))

    def leads(self, row: Row) -> Row:
        """How many times faster than the best peer on its device each of our libraries is."""
        peers = [name for name in row if name not in OURS and not name.startswith(LIMITS)]
        leads = {}
        for ours in row.keys() & OURS:
            rivals = [row[name] for name in peers if on_gpu(name) == on_gpu(ours)]
            if rivals and self.unit == "seconds":
                leads[ours] = min(rivals) / row[ours]
        return leads


def latest_records() -> list[Any]:
    """Each machine's results for the newest commit that it has recorded."""
    folders = sorted(path.parent for path in RESULTS.glob("*/machine.json"))
    records = ([json.loads(path.read_text()) for path in f.glob("*-*.json")] for f in folders)
    return [max(own, key=lambda record: record["date"]) for own in records if own]


def tables_of(record: Any) -> list[Table]:
    known = json.loads((RESULTS / "benchmarks.json").read_text())
    tables: dict[str, Table] = {}
    for (name, case), value in sorted(values(record).items(), key=lambda item: item[0][0]):
        if value is None or name not in known:
            continue
        settings = dict(zip(known[name]["param_names"], (p.strip("'") for p in case), strict=True))
        library = settings.pop("library", "vsa")
        if name not in tables:
            tables[name] = Table(*_describe(name), known[name]["unit"], list(settings))
        tables[name].rows.setdefault(tuple(settings.values()), {})[library] = value
    return list(tables.values())


def _describe(name: str) -> tuple[str, str]:
    """A benchmark's title, and what its docstring or else its class's says."""
    module, class_name, method = name.split(".")
    cls = getattr(import_module(f"asv_benchmarks.benchmarks.{module}"), class_name)
    about = getattr(cls, method).__doc__ or cls.__doc__ or ""
    return f"{class_name}.{method}", inspect.cleandoc(about)
