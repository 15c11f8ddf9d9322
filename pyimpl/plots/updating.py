"""Calibration after each step of an update, and coefficients and calibration over time."""

from __future__ import annotations

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyimpl.evaluation import CalibrationCurve
from pyimpl.plots.fonts import legible
from pyimpl.plots.style import GUIDE, as_text, axes, next_series
from pyimpl.updating.problem import STEP_TITLES

_LABELS = {
    "oe_ratio": ("Observed / expected", 1),
    "calibration_intercept": ("Calibration intercept", 0),
    "calibration_slope": ("Calibration slope", 1),
    "auroc": ("AUROC", None),
    "harrell_c": ("Harrell's C", None),
    "brier": ("Brier score", None),
}


def plot_steps(curves: Mapping[str, CalibrationCurve], slopes: pd.DataFrame) -> Figure:
    width = 3 if len(curves) in (5, 6, 9) else min(len(curves), 4)
    height = -(-len(curves) // width)
    figure = plt.figure(figsize=(3.6 * width, 3.8 * height), layout="constrained")
    for position, (step, curve) in enumerate(curves.items()):
        panel = figure.add_subplot(height, width, position + 1)
        plot_step(step, curve, slopes, panel)
        if position:
            panel.legend().remove()
    return figure


def plot_step(step: str, curve: CalibrationCurve, slopes: pd.DataFrame, ax: Axes) -> None:
    """The curve is apparent, so the title gives the slope to be expected in new patients."""
    curve.plot(ax)
    apparent, corrected = slopes["apparent"][step], slopes["corrected"][step]
    note = f"slope {apparent:.2f}" * (not np.isnan(apparent))
    note += f", corrected {corrected:.2f}" * (step != "original" and not np.isnan(corrected))
    ax.set_title(f"{STEP_TITLES[step]}\n{note}", loc="left", fontsize=10)


def plot_coefficient(table: pd.DataFrame, ax: Axes | None, across: str, term: str, *, points: bool) -> Axes:
    ax = axes(ax)
    style = next_series(ax)
    x = table.index if not isinstance(table.index, pd.CategoricalIndex) else list(map(as_text, table.index))
    ax.fill_between(x, table["lower"], table["upper"], color=style["color"], alpha=0.15, linewidth=0)
    ax.plot(x, table["estimate"], marker="o" if points else "", markersize=4, label=as_text(term), **style)
    ax.set(xlabel=across, ylabel="Coefficient")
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
    ax.legend(frameon=False)
    return ax
