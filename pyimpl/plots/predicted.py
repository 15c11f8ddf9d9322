"""The survival curves that a model gives some patients."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyimpl.plots.fonts import legible
from pyimpl.plots.style import as_text, axes, next_series


def plot_predicted_curves(curves: Sequence[tuple[object, float, pd.DataFrame]], ax: Axes | None, *, band: bool) -> Axes:
    """Each has its label, the time at which it starts, and its survival and limits by time."""
    ax = axes(ax)
    for label, start, table in curves:
        style, time = next_series(ax), np.append(start, table.index)
        if band:
            lower, upper = (np.append(np.nan, table[side]) for side in ("lower", "upper"))
            ax.fill_between(time, lower, upper, step="post", color=style["color"], alpha=0.15, linewidth=0)
        ax.step(time, np.append(1, table["survival"]), where="post", label=as_text(label), **style)
    ax.set(xlabel="Time", ylabel="Predicted survival", ylim=(0, 1.02))
    ax.set_xlim(min(start for _, start, _ in curves), auto=None)
    ax.legend(frameon=False)
    return legible(ax)
