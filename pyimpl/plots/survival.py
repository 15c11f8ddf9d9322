"""Survival and cumulative incidence, as steps over time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyimpl.plots.fonts import legible
from pyimpl.plots.style import as_text, axes, next_series

_MAX_TICKS = 500


def plot_steps(table: pd.DataFrame, start: pd.DataFrame, ax: Axes | None, label: str | None) -> Axes:
    """`start` has the curve and its limits before the first time. A survival curve has a tick at each censoring."""
    ax, column = axes(ax), start.columns[0]
    style, time, censored = next_series(ax), np.append(0, table.index), table[table["censored"] > 0]
    curve, lower, upper = (np.append(start[name], table[name]) for name in (column, "lower", "upper"))
    color, crowded = style["color"], len(time) > 10_000
    ax.fill_between(time, lower, upper, step="post", color=color, alpha=0.15, linewidth=0, rasterized=crowded)
    ax.step(time, curve, where="post", label=None if label is None else as_text(label), **style)
    if label is not None:
        ax.legend(frameon=False)
    if column == "survival":
        if len(censored) <= _MAX_TICKS:
            ax.plot(censored.index, censored[column], "|", color=color, markersize=5, markeredgewidth=0.7)
        ax.set(xlabel="Time", ylabel="Survival", ylim=(0, 1.02))
    else:
        ax.set(xlabel="Time", ylabel="Cumulative incidence")
        ax.set_ylim(0, auto=None)
    ax.set_xlim(0, auto=None)
    return legible(ax)
