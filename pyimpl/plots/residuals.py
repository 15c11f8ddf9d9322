"""The effect of a term of a Cox model over time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyimpl.core.types import Floats
from pyimpl.plots.fonts import legible
from pyimpl.plots.style import GREY, as_text, axes, next_series


def plot_effect_over_time(
    times: pd.DataFrame,
    residuals: Floats | None,
    curve: pd.DataFrame,
    ax: Axes | None,
    *,
    effect: float,
    label: str,
    p_value: float,
) -> Axes:
    """The axis runs in transformed time, and is marked with the times themselves if the transform keeps their order."""
    ax, x = axes(ax), times["transformed"].to_numpy()
    if residuals is not None:
        alpha = float(np.clip(12 / np.sqrt(len(x)), 0.08, 0.6))
        ax.plot(x, residuals, ".", color=GREY, markersize=6, markeredgewidth=0, alpha=alpha, rasterized=len(x) > 5000)
    style = next_series(ax)
    ax.fill_between(curve.index, curve["lower"], curve["upper"], color=style["color"], alpha=0.2, linewidth=0, zorder=2)
    ax.plot(curve.index, curve["estimate"], label="Smooth", **style)
    ax.axhline(effect, color="black", linewidth=0.8, linestyle="--", label="Constant")
    time, first = np.unique(times["time"], return_index=True)
    in_order = bool((np.diff(x[first]) > 0).all())
    if in_order and not np.array_equal(time, x[first]):
        even = np.interp(np.linspace(x.min(), x.max(), 13)[1::2], x[first], time)
        marks = np.unique([float(f"{value:.2g}") for value in even])
        marks = marks[(time[0] <= marks) & (marks <= time[-1])]
        ax.set_xticks(np.interp(marks, time, x[first]), [f"{mark:g}" for mark in marks])
    ax.set(xlabel="Time" if in_order else "Transformed time", ylabel=as_text(label))
    ax.set_title("p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}", loc="right", fontsize=10)
    ax.legend(frameon=False, ncols=2, loc="best" if len(x) < 5000 else "upper right")
    return legible(ax)
