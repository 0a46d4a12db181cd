"""Curves as a figure: a panel for each measure and dimension, and a line for each model."""

import os
from collections.abc import Mapping, Sequence

import numpy as np

from vsa.arrays import ceil_div
from vsa.figures import check_target, save_figure
from vsa.studies.curves import Curve

_MARKERS = "osD^v<>P"


def plot(panels: Mapping[str, Sequence[Curve]], xlabel: str, path: str | os.PathLike[str]) -> None:
    """Draw each panel's curves, with their 95% intervals, into a file."""
    check_target(path)
    from matplotlib.figure import Figure

    columns = len(panels) if len(panels) <= 3 else 2 if len(panels) == 4 else 4
    rows = ceil_div(len(panels), columns)
    figure = Figure(figsize=(3.6 * columns + 1.6, 3.0 * rows), layout="constrained")
    models = list(dict.fromkeys(curve.model for curves in panels.values() for curve in curves))
    lines = {}
    for number, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, number, title=title, xlabel=xlabel)
        for curve in curves:
            place, mean = models.index(curve.model), np.array(curve.mean)
            color, marker = f"C{place}", _MARKERS[place % len(_MARKERS)]
            (lines[curve.model],) = axes.plot(curve.pairs, mean, color=color, marker=marker, ms=3)
            low, high = mean - curve.interval, mean + curve.interval
            axes.fill_between(curve.pairs, low, high, color=color, alpha=0.15, linewidth=0)
            if not title.endswith(f"= {curve.dim}"):
                lines[curve.model].set_label(f"{curve.model} has d = {curve.dim}")
                axes.legend(fontsize="small", frameon=False)
        means = [mean for curve in curves for mean in curve.mean]
        if max(means) > 20:
            axes.set_yscale("symlog", linthresh=1, linscale=0.5)
            axes.set_ylim(bottom=-0.1)
        elif min(means) >= 0 and max(means) <= 1.05:
            axes.set_ylim(-0.05, 1.1)
        axes.grid(alpha=0.3)
    figure.legend(lines.values(), lines.keys(), loc="outside right upper", frameon=False)
    save_figure(figure, path)
