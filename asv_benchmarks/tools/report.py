"""docs/performance.md and its plot, from the recorded results."""

from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.figure import Figure

from asv_benchmarks.benchmarks.common import BACKENDS
from asv_benchmarks.tools.runs import SUITE
from asv_benchmarks.tools.tables import Row, Table, latest_records, tables_of

DOCS = SUITE.parent / "docs"
PLOT = "images/performance.png"

_INTRODUCTION = f"""\
# Performance

`python -m asv_benchmarks report` writes this page from the results of
`python -m asv_benchmarks record`; see [Tracking performance](benchmarks.md). A time is the median
of repeated calls, in the model's default dtype unless stated, without compiling. In brackets is
the speed as a multiple of the row's best peer, from the same run. `copy`, `x * y` and `x / y` are
NumPy's own on one thread (Torch's on a GPU), and show the limit that memory sets. They are not
counted as peers, and nor are search's `q @ x.T` and `bfloat16`, which do less. Peak memory is
the whole process's, with every library loaded.

Each case runs in a process of its own. On a shared virtual machine a time can double between runs,
or grow tenfold where the allocator returns a result's pages to the system. Do not read much into
one cell.

![Speed as a multiple of the best peer's, a dot for each case]({PLOT})
"""


def write() -> None:
    machines = [(record, tables_of(record)) for record in latest_records()]
    sections = [line for record, tables in machines for line in _section(record, tables)]
    (DOCS / "performance.md").write_text("\n".join([_INTRODUCTION, *sections]), "utf-8")
    _plot(machines).savefig(DOCS / PLOT, dpi=110)


def _section(record: Any, tables: Sequence[Table]) -> Iterator[str]:
    machine = record["params"]
    versions = ", ".join(" ".join(pair) for pair in sorted(record["requirements"].items()))
    yield f"## {machine['cpu']}, {machine['num_cpu']} cores\n"
    yield f"Commit {record['commit_hash'][:8]}, {record['env_vars']['VSA_BENCH_PROFILE']} profile."
    yield f"{machine['os']} on {machine['arch']} with {machine['ram']}; Python {record['python']},"
    yield f"{versions}.\n"
    if kernels := record["env_vars"].get("kernels"):
        yield f"The kernels that ran: {kernels}.\n"
    for table in tables:
        yield f"### {table.title}\n"
        if table.about:
            yield f"{table.about}\n"
        yield from markdown(table)
        yield ""


def markdown(table: Table) -> Iterator[str]:
    """The table's lines, without the parameters that say nothing."""
    shown = [
        i for i, column in enumerate(zip(*table.rows, strict=True)) if {*column} != {"default"}
    ]
    yield _line([*(table.parameters[i] for i in shown), *(f"`{n}`" for n in table.libraries)])
    yield _line(["---"] * len(shown) + ["---:"] * len(table.libraries))
    for case, row in table.rows.items():
        cells = {library: quantity(value, table.unit) for library, value in row.items()}
        for library, lead in table.leads(row).items():
            cells[library] += f" ({lead:.{0 if lead >= 10 else 1}f}×)"
        yield _line([*(case[i] for i in shown), *(cells.get(n, "") for n in table.libraries)])


def quantity(value: float, unit: str) -> str:
    if unit == "seconds":
        scale, unit = (1e6, "µs") if value < 1e-3 else (1e3, "ms") if value < 1 else (1, "s")
        value *= scale
    elif unit == "bytes":
        value, unit = value / 1e6, "MB"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _compared(tables: Sequence[Table]) -> dict[str, list[Row]]:
    """The leads of each benchmark in which a backend has a peer."""
    leads = ((table.title, [*map(table.leads, table.rows.values())]) for table in tables)
    return {
        title.partition(".")[0]: rows
        for title, rows in leads
        if any(row.keys() & BACKENDS for row in rows)
    }


def _plot(machines: Sequence[tuple[Any, Sequence[Table]]]) -> Figure:
    heights = [0.6 + 0.2 * len(_compared(tables)) for _, tables in machines]
    figure = Figure(figsize=(8, sum(heights) + 0.6 * len(machines)), layout="constrained")
    grid = figure.add_gridspec(len(machines), height_ratios=heights)
    for number, (record, tables) in enumerate(machines):
        title = f"{record['params']['cpu']}, {record['params']['num_cpu']} cores"
        axes = figure.add_subplot(grid[number], title=title, xscale="log")
        compared = _compared(tables)
        for place, library in enumerate(BACKENDS):
            dots = [
                (row[library], line + 0.18 * (place % 3 - 1))
                for line, rows in enumerate(compared.values())
                for row in rows
                if library in row
            ]
            if dots:
                speeds, lines = zip(*dots, strict=True)
                axes.scatter(speeds, lines, s=18, color=f"C{place}", label=library)
        axes.set_yticks(range(len(compared)), list(compared))
        axes.invert_yaxis()
        axes.axvline(1, color="black", linewidth=0.8)
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.set_xlabel("speed, as a multiple of the best peer's")
        axes.grid(alpha=0.3)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure
