"""Performance before and after correction for optimism."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyimpl.core.types import Floats, Ints
from pyimpl.plots.calibration import risk_axes, risk_limit
from pyimpl.plots.fonts import legible
from pyimpl.plots.style import BLUE, GREY, GUIDE, VERMILION, as_text, axes
from pyimpl.plots.utility import plot_decision

_APPARENT: dict[str, Any] = {"label": "Apparent", "color": VERMILION, "markerfacecolor": "none"}
_BAND: dict[str, Any] = {"color": BLUE, "alpha": 0.18, "linewidth": 0}
# The histogram has this share of the axis to itself, below 0.
_STRIP = 0.1


def plot_corrections(table: pd.DataFrame, ax: Axes | None, level: float, better: pd.Series[Any] | None = None) -> Axes:
    """Measures differ in their units, so each line has its own scale, and its values are written beside it."""
    own_figure, ax = ax is None, axes(ax)
    if own_figure:
        ax.figure.set_size_inches(7.5, 1 + 0.4 * len(table))  # type: ignore[union-attr]
    values = table[["apparent", "corrected", "lower", "upper"]].replace([-np.inf, np.inf], np.nan)
    low, span = values.min(axis=1), values.max(axis=1) - values.min(axis=1)
    places, lines = values.sub(low, axis=0).div(span.where(span > 0, 1), axis=0), np.arange(len(table))
    ax.hlines(lines, places["lower"], places["upper"], color=BLUE, linewidth=1.2)
    ax.plot(places["corrected"], lines, "s", color=BLUE, markersize=5, label=_corrected(level, table))
    ax.plot(places["apparent"], lines, "o", markersize=8, **_APPARENT)
    treat_all = table.reindex(columns=["treat_all"]).to_numpy().ravel()
    for line, (apparent, corrected, lower, upper) in enumerate(values.to_numpy()):
        limits = "" if np.isnan(lower + upper) else f" ({lower:.3g} to {upper:.3g})"
        beside = "" if np.isnan(treat_all[line]) else f"\nTreat all: {treat_all[line]:.3g}"
        text = f"{apparent:.3g} \N{RIGHTWARDS ARROW} {corrected:.3g}{limits}{beside}"
        ax.text(1.08, line, text, va="center", size="small")
    ways = {} if better is None else better.dropna().to_dict()
    labels = [as_text(row) + (f" ({ways[row]} is better)" if row in ways else "") for row in table.index]
    ax.set_yticks(lines, labels)
    ax.set(xlim=(-0.05, 2), ylim=(len(table) - 0.5, -0.5), xticks=[])
    ax.set_xlabel("Each measure on its own scale, rising to the right", loc="left", size="small")
    ax.spines[["bottom", "left"]].set_visible(False)
    ax.tick_params(length=0)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize="small")
    return legible(ax)


def plot_corrected_calibration(
    table: pd.DataFrame, histogram: Ints, edges: Floats, ax: Axes | None, level: float, horizon: float | None
) -> Axes:
    ax = axes(ax, square=True)
    ax.plot([0, 1], [0, 1], label="Ideal", **GUIDE)
    predicted, curves = table["predicted"], table[["apparent", "corrected", "lower", "upper"]].clip(0, 1)
    if "rows" in table:
        ax.vlines(predicted, curves["lower"], curves["upper"], color=BLUE, linewidth=1.2)
        apparent, corrected = "o", "s"
    else:
        ax.fill_between(predicted, curves["lower"], curves["upper"], **_BAND)
        apparent, corrected = "--", "-"
    ax.plot(predicted, curves["corrected"], corrected, color=BLUE, markersize=5, label=_corrected(level, table))
    ax.plot(predicted, curves["apparent"], apparent, markersize=8, **_APPARENT)
    top = risk_limit(np.nanmax([edges[-1], curves.max(axis=None)]))
    base = -_STRIP * top
    heights = base + 0.8 * _STRIP * top * histogram / histogram.max()
    ax.stairs(heights, edges, baseline=base, fill=True, color=GREY, alpha=0.6, linewidth=0, label="Patients")
    risk_axes(ax, base, top, horizon)
    return ax


def plot_corrected_decision(curve: pd.DataFrame, ax: Axes | None, level: float) -> Axes:
    models = {_corrected(level, curve): curve["corrected"], "Apparent": curve["apparent"]}
    ax = plot_decision(models, curve[["treat_all"]].assign(treat_none=0), ax, "net_benefit")
    ax.fill_between(curve.index, curve["lower"], curve["upper"], **_BAND)
    ax.set_ylim(top=np.nanmax([ax.get_ylim()[1], min(1.1 * curve["upper"].max(), 1)]))
    return ax


def plot_error_by_df(table: pd.DataFrame, ax: Axes | None) -> Axes:
    ax, table = axes(ax), table.sort_values("df")
    ax.plot(table["df"], table["corrected"], "s-", color=BLUE, markersize=4, label="Corrected")
    ax.plot(table["df"], table["apparent"], "o--", markersize=5, **_APPARENT)
    ax.set(xlabel="Degrees of freedom, the trace of the hat matrix", ylabel="Mean squared error")
    ax.legend(frameon=False, fontsize="small")
    return ax


def _corrected(level: float, table: pd.DataFrame) -> str:
    return f"Corrected, with {100 * level:g}% limits" if table["lower"].notna().any() else "Corrected"
