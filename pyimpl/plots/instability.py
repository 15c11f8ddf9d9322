"""The estimates of refitted models, against those of the model itself."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyimpl.plots.style import BLUE, GREY, VERMILION, axes

_MAX_POINTS, _MAX_GROUPS, _FEWEST_IN_GROUP = 40_000, 25, 8


def plot_instability(
    table: pd.DataFrame, refits: pd.DataFrame, subject: str, share: float, index: float, is_risk: bool, ax: Axes | None
) -> Axes:
    """`table` has each patient's estimate, lower and upper. Of very many points, an even selection is drawn."""
    ax, known = axes(ax, square=True), table.dropna().sort_values("estimate")
    x, y = np.repeat(table["estimate"].to_numpy(), refits.shape[1]), refits.to_numpy().ravel()
    shown = np.linspace(0, len(x) - 1, min(len(x), _MAX_POINTS)).astype(np.intp)
    alpha = float(np.clip(2500 / len(shown), 0.08, 0.5))
    ax.scatter(x[shown], y[shown], s=3, color=BLUE, alpha=alpha, linewidths=0, rasterized=True)
    size = int(np.clip(len(known) // _FEWEST_IN_GROUP, 1, _MAX_GROUPS))
    ends = known.groupby(np.arange(len(known)) * size // max(len(known), 1)).mean()
    for side, label in (("lower", f"Middle {100 * share:g}% of the refits"), ("upper", None)):
        ax.plot(ends["estimate"], ends[side], color=VERMILION, linestyle="--", linewidth=1.4, label=label)
    low, high = np.nanmin([x, y]), np.nanmax([x, y])
    limits = (0, min(1, 1.05 * high)) if is_risk else (low - 0.03 * (high - low), high + 0.03 * (high - low))
    ax.plot(limits, limits, color=GREY, linewidth=1, label="No change")
    ax.set(xlim=limits, ylim=limits, xlabel=f"{subject}, from the model", ylabel=f"{subject}, from each refit")
    title = f"Mean absolute difference {index:.3g}"
    ax.legend(title=title, loc="upper left", alignment="left", fontsize=9, title_fontsize=9, edgecolor="none")
    return ax
