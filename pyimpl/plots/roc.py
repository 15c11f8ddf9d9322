"""ROC curves, their partial areas and the limits of their points."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyimpl.core.types import Bools, Floats
from pyimpl.plots.fonts import legible
from pyimpl.plots.style import BLUE, GUIDE, as_text, axes, next_series

_STEPS = 2000
_LIMITS = (-0.01, 1.01)
_LEGEND: dict[str, Any] = {"loc": "lower right", "edgecolor": "none", "framealpha": 0.9}


def plot_roc(sensitivity: Floats, specificity: Floats, ax: Axes | None, *, auc: float, label: str | None) -> Axes:
    ax = _frame(ax)
    shown = _visible(sensitivity, specificity)
    name = f"AUC {auc:.3f}" if label is None else f"{as_text(label)} (AUC {auc:.3f})"
    ax.plot(1 - specificity[shown], sensitivity[shown], label=name, **next_series(ax))
    ax.legend(**_LEGEND)
    return legible(ax)


def shade_partial_area(
    ax: Axes, curve: Mapping[str, Floats], focus: str, low: float, high: float, *, area: float
) -> None:
    """Under the curve for a range of specificity, and to its right for a range of sensitivity."""
    shown = _visible(curve["sensitivity"], curve["specificity"])
    x, y = 1 - curve["specificity"][shown], curve["sensitivity"][shown]
    if focus == "specificity":
        x, y = _cut(x[::-1], y[::-1], 1 - high, 1 - low)
        x, y = np.r_[x[0], x, x[-1]], np.r_[0, y, 0]
    else:
        y, x = _cut(y[::-1], x[::-1], low, high)
        x, y = np.r_[1, x, 1], np.r_[y[0], y, y[-1]]
    label = f"Partial AUC {area:.3f}\n({focus} {low:g} to {high:g})"
    ax.fill(x, y, color=_last_colour(ax), alpha=0.2, linewidth=0, label=label)
    ax.legend(**_LEGEND)


def plot_limits(sensitivity: pd.DataFrame, specificity: pd.DataFrame, ax: Axes | None) -> Axes:
    """Each table has estimate, lower and upper. The points take the colour of the last curve drawn."""
    ax = _frame(ax)
    x, y, colour = 1 - specificity["estimate"], sensitivity["estimate"], _last_colour(ax)
    ax.vlines(x, sensitivity["lower"], sensitivity["upper"], color=colour, linewidth=1)
    ax.hlines(y, 1 - specificity["upper"], 1 - specificity["lower"], color=colour, linewidth=1)
    ax.plot(x, y, "o", color=colour, markersize=4, clip_on=False)
    return ax


def _frame(ax: Axes | None) -> Axes:
    ax = axes(ax, square=True)
    if not any(line.get_gid() == "chance" for line in ax.lines):
        ax.plot([0, 1], [0, 1], gid="chance", **GUIDE)
    ax.set(xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity", xlim=_LIMITS, ylim=_LIMITS)
    return ax


def _last_colour(ax: Axes) -> str:
    return next((str(line.get_color()) for line in reversed(ax.lines) if line.get_gid() == "series"), BLUE)


def _visible(sensitivity: Floats, specificity: Floats) -> Bools:
    """The first and last point in each short stretch of the curve, which are all that print can tell apart."""
    stretch = np.floor(_STEPS * (specificity - sensitivity))
    new = np.diff(stretch) != 0
    ends: Bools = np.append(True, new) | np.append(new, True)
    return ends


def _cut(x: Floats, y: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """The part of a line, whose x rises, between two values of x."""
    inside = (x >= low) & (x <= high)
    first, last = np.interp([low, high], x, y)
    return np.r_[low, x[inside], high], np.r_[first, y[inside], last]
