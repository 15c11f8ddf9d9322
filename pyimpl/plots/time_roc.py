"""Time-dependent ROC curves, and their areas over time."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from pyimpl.plots.fonts import legible
from pyimpl.plots.style import GUIDE, as_text, axes, next_series

_MAX_MARKS = 12


def plot_curves(curves: Mapping[float, pd.DataFrame], table: pd.DataFrame, ax: Axes | None, label: str | None) -> Axes:
    ax = axes(ax, square=True)
    ax.plot([0, 1], [0, 1], **GUIDE)
    name = "t = " if label is None else f"{as_text(label)}, t = "
    for horizon, curve in curves.items():
        text = f"{name}{horizon:g}: AUC {table['estimate'].loc[horizon]:.3f}"
        ax.plot(1 - curve["specificity"], curve["sensitivity"], label=text, **next_series(ax))
    # Some estimators' curves leave the unit square, and the limits follow them.
    ax.margins(0.02)
    ax.set(xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity")
    ax.legend(loc="lower right", frameon=False)
    return legible(ax)


def plot_landmarks(table: pd.DataFrame, ax: Axes | None, label: str | None, level: float) -> Axes:
    ax, name = axes(ax), "Horizon" if label is None else f"{label}, horizon"
    for horizon, rows in table.groupby(level="horizon"):
        plot_over_time(rows.droplevel("horizon"), None, ax, f"{name} {horizon:g}", level)
    ax.set(xlabel="Landmark")
    return ax


def plot_over_time(
    table: pd.DataFrame, band: Any, ax: Axes | None, label: str | None, level: float, *, difference: bool = False
) -> Axes:
    """An AUC, or the `difference` of two, by horizon. `band` is a table of simultaneous limits, or None."""
    quantity, null = ("Difference in AUC", 0) if difference else ("AUC", 0.5)
    ax, table = axes(ax), table.sort_index()
    style, mark = next_series(ax), "o" if len(table) <= _MAX_MARKS else "none"
    colour, name = style["color"], None if label is None else as_text(label)
    ax.plot(table.index, table["estimate"], marker=mark, markersize=4, label=name, **style)
    ax.axhline(null, **GUIDE)
    ax.update_datalim([(table.index[0], null)])
    if table["lower"].notna().any():
        quantity += f", with {100 * level:g}% limits"
        if len(table) == 1:
            ax.vlines(table.index, table["lower"], table["upper"], color=colour, linewidth=1)
        else:
            ax.fill_between(table.index, table["lower"], table["upper"], color=colour, alpha=0.15, linewidth=0)
    if band is not None and len(table) > 1:
        quantity += "\n(shaded: pointwise; dotted: simultaneous)"
        ax.plot(band[["lower", "upper"]].sort_index(), color=colour, linewidth=0.8, linestyle=(0, (1, 2)))
    ax.set(xlabel="Horizon", ylabel=quantity)
    if not difference:
        ax.set_ylim(ax.dataLim.y0 - 0.02, max(1, ax.dataLim.y1) + 0.01)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(edgecolor="none", framealpha=0.9)
    return legible(ax)
