"""One model's risks against another's."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from pyimpl.plots.style import BLUE, GREY, GUIDE, VERMILION, axes

_MARKS: dict[str, tuple[str, dict[str, Any]]] = {
    "event": ("Event", {"marker": "^", "color": VERMILION, "markeredgewidth": 0, "zorder": 4}),
    "nonevent": ("No event", {"marker": "o", "color": BLUE, "markerfacecolor": "none", "zorder": 3}),
    "censored": ("Censored", {"marker": "+", "color": GREY, "zorder": 2}),
}
_CROWDED = 5000


def plot_risks(
    rows: pd.DataFrame, ax: Axes | None, *, cuts: Sequence[float] | None = None, min_change: float | None = None
) -> Axes:
    ax = axes(ax, square=True)
    ax.axline((0, 0), slope=1, **GUIDE)
    for cut in cuts or ():
        ax.axvline(cut, linestyle="--", **GUIDE)
        ax.axhline(cut, linestyle="--", **GUIDE)
    for shift in (-min_change, min_change) if min_change else ():
        ax.axline((0, shift), slope=1, linestyle="--", **GUIDE)
    crowded = len(rows) > _CROWDED
    for status, (label, mark) in _MARKS.items():
        if len(group := rows[rows["status"] == status]):
            look: dict[str, Any] = {"markersize": 1.5, "alpha": 0.3} if crowded else {"markersize": 5, "alpha": 0.8}
            name = f"{label} ({len(group):,})"
            ax.plot(group["old"], group["new"], linestyle="none", label=name, rasterized=crowded, **look, **mark)
    ax.set(xlabel="Risk by the old model", ylabel="Risk by the new model", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    legend = ax.legend(loc="upper left", edgecolor="none", framealpha=0.9, markerscale=3 if crowded else 1)
    for handle in filter(None, legend.legend_handles):
        handle.set_alpha(1)
    return ax
