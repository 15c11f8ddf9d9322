"""Calibration after each step of an update, and coefficients and calibration over time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyimpl.plots.fonts import legible
from pyimpl.plots.style import GUIDE, as_text, axes, next_series, whole_ticks

_LABELS = {
    "oe_ratio": ("Observed / expected", 1),
    "calibration_intercept": ("Calibration intercept", 0),
    "calibration_slope": ("Calibration slope", 1),
    "auroc": ("AUROC", None),
    "harrell_c": ("Harrell's C", None),
    "brier": ("Brier score", None),
}


def plot_steps(panels: Sequence[Callable[[Axes], object]]) -> Figure:
    """Side by side, with one legend."""
    width = 3 if len(panels) in (5, 6, 9) else min(len(panels), 4)
    height = -(-len(panels) // width)
    figure = plt.figure(figsize=(3.6 * width, 3.8 * height), layout="constrained")
    for position, draw in enumerate(panels):
        draw(panel := figure.add_subplot(height, width, position + 1))
        if position:
            panel.legend().remove()
    return figure


def plot_coefficient(table: pd.DataFrame, ax: Axes | None, across: str, term: str, *, points: bool) -> Axes:
    ax = axes(ax)
    style = next_series(ax)
    x = table.index if not isinstance(table.index, pd.CategoricalIndex) else list(map(as_text, table.index))
    ax.fill_between(x, table["lower"], table["upper"], color=style["color"], alpha=0.15, linewidth=0)
    ax.plot(x, table["estimate"], marker="o" if points else "", markersize=4, label=as_text(term), **style)
    ax.set(xlabel=across, ylabel="Coefficient")
    whole_ticks(ax, table.index)
    ax.legend(frameon=False)
    return legible(ax)


def plot_over_time(table: pd.DataFrame, measure: str, ax: Axes | None) -> Axes:
    ax, (label, ideal) = axes(ax), _LABELS[measure]
    if ideal is not None:
        ax.axhline(ideal, **GUIDE)
    for name, marker in {"original": "s", "updated": "o"}.items():
        rows, style = table.xs(name, level="model"), next_series(ax)
        if measure == "oe_ratio":
            ax.fill_between(rows.index, rows["lower"], rows["upper"], color=style["color"], alpha=0.15, linewidth=0)
        ax.plot(rows.index, rows[measure], marker=marker, markersize=4, label=f"{name.title()} model", **style)
    ax.set(xlabel="Start of the period", ylabel=label)
    whole_ticks(ax, rows.index)
    ax.legend(frameon=False)
    return ax
