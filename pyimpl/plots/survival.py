"""Survival and cumulative incidence, as steps over time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyimpl.plots.fonts import legible
from pyimpl.plots.style import as_text, axes, next_series

_MAX_TICKS = 500


def plot_survival(table: pd.DataFrame, start: pd.DataFrame, ax: Axes | None, label: str | None) -> Axes:
    ax = axes(ax)
    color = _steps(ax, table, "survival", start, label)
    censored = table[table["censored"] > 0]
    if len(censored) <= _MAX_TICKS:
        ax.plot(censored.index, censored["survival"], "|", color=color, markersize=5, markeredgewidth=0.7)
    ax.set(xlabel="Time", ylabel="Survival", ylim=(0, 1.02))
    ax.set_xlim(0, auto=None)
    return ax


def plot_incidence(table: pd.DataFrame, start: pd.DataFrame, ax: Axes | None, label: str | None) -> Axes:
    ax = axes(ax)
    _steps(ax, table, "risk", start, label)
    ax.set(xlabel="Time", ylabel="Cumulative incidence")
    ax.set_xlim(0, auto=None)
    ax.set_ylim(0, auto=None)
    return ax


def _steps(ax: Axes, table: pd.DataFrame, column: str, start: pd.DataFrame, label: str | None) -> Any:
    """Draw the curve with its limits, and return its colour. `start` has their values before the first time."""
    style, time = next_series(ax), np.append(0, table.index)
    curve, lower, upper = (np.append(start[name], table[name]) for name in (column, "lower", "upper"))
    ax.fill_between(
        time, lower, upper, step="post", color=style["color"], alpha=0.15, linewidth=0, rasterized=len(time) > 10_000
    )
    ax.step(time, curve, where="post", label=None if label is None else as_text(label), **style)
    if label is not None:
        ax.legend(frameon=False)
        legible(ax)
    return style["color"]
