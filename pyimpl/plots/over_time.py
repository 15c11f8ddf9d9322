"""Performance over all of follow-up: the Brier score by horizon, and observed over expected events."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from pyimpl.core.types import Floats
from pyimpl.plots.fonts import legible
from pyimpl.plots.style import GREY, GUIDE, as_text, axes, next_series

_MAX_MARKS, _MAX_RUG = 12, 500
_TITLES = {
    "brier": "Brier score",
    "reference": "Brier score",
    "difference": "Difference in Brier score",
    "scaled_brier": "Scaled Brier score",
}
# The axis of a ratio follows its band only so far, or the ends of a spline would flatten the rest.
_WIDEST = 8.0


def plot_brier(
    table: pd.DataFrame,
    measure: str,
    reference: pd.DataFrame,
    reference_name: str,
    ax: Axes | None,
    label: str | None,
    level: float,
) -> Axes:
    ax = axes(ax)
    if measure == "brier":
        if not any(np.array_equal(line.get_ydata(), reference["estimate"]) for line in ax.lines):
            mark = "_" if len(table) == 1 else "none"
            ax.plot(reference["estimate"], label=reference_name, marker=mark, color=GREY, linewidth=1.2)
        label = label or "Model"
    _with_band(ax, table, label)
    if measure in ("difference", "scaled_brier"):
        ax.axhline(0, **GUIDE)
    ax.update_datalim([(0, 0)])
    ax.autoscale_view()
    ax.set(xlabel="Horizon", ylabel=f"{_TITLES[measure]}, with {100 * level:g}% limits")
    return _finished(ax)


def plot_event_ratio(table: pd.DataFrame, rows: Floats, ax: Axes | None, label: str | None, level: float) -> Axes:
    """`rows` are the patients' linear predictors, which a lone curve has as a rug."""
    ax = axes(ax)
    reach = max(np.abs(np.log(table.clip(1 / _WIDEST, _WIDEST))).max(axis=None), np.log(1.5))
    reach = max(reach, np.abs(np.log(table["estimate"])).max(), np.log(ax.get_ylim()[1]) / 1.05 if ax.lines else 0)
    ax.axhline(1, **GUIDE)
    _with_band(ax, table, label)
    if label is None:
        rug = np.quantile(rows, np.linspace(0, 1, min(len(rows), _MAX_RUG)), method="nearest")
        ax.vlines(rug, 0, 0.025, transform=ax.get_xaxis_transform(), color=GREY, linewidth=0.4)
    ax.set(yscale="log", ylim=np.exp([-1.05 * reach, 1.05 * reach]), xlabel="Linear predictor")
    ax.set_ylabel(f"Observed / expected events, with {100 * level:g}% limits")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7) if reach < np.log(4) else (1, 2, 5)))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.yaxis.set_minor_locator(NullLocator())
    return _finished(ax)


def _with_band(ax: Axes, table: pd.DataFrame, label: str | None) -> None:
    style, mark = next_series(ax), "o" if len(table) <= _MAX_MARKS else "none"
    ax.plot(table["estimate"], marker=mark, markersize=4, label=None if label is None else as_text(label), **style)
    if len(table) == 1:
        ax.vlines(table.index, table["lower"], table["upper"], color=style["color"], linewidth=1)
    else:
        ax.fill_between(table.index, table["lower"], table["upper"], color=style["color"], alpha=0.15, linewidth=0)


def _finished(ax: Axes) -> Axes:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(edgecolor="none", framealpha=0.9)
    return legible(ax)
