"""Decision curves and expected cost, beside treating all and treating none."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyimpl.plots.fonts import legible
from pyimpl.plots.style import GREY, as_text, axes, next_series

_TITLES = {
    "net_benefit": "Net benefit",
    "standardized_net_benefit": "Standardised net benefit",
    "interventions_avoided": "Net interventions avoided per patient",
}
_DEFAULTS: dict[str, tuple[str, dict[str, Any]]] = {
    "treat_all": ("Treat all", {"color": GREY, "alpha": 0.6, "linewidth": 1.6}),
    "treat_none": ("Treat none", {"color": "black", "linewidth": 0.8}),
}


def plot_decision(models: Mapping[str, pd.Series[float]], defaults: pd.DataFrame, ax: Axes | None, kind: str) -> Axes:
    ax = axes(ax)
    top = _draw(ax, models, defaults)
    # The curves fall without bound, and what lies far below the better default is of no interest.
    ax.set(xlabel="Threshold risk", ylabel=_TITLES[kind], ylim=(-0.12 * top, 1.05 * top))
    ax.legend(loc="upper left" if kind == "interventions_avoided" else "upper right", frameon=False)
    return legible(ax)


def plot_cost(table: pd.DataFrame, ax: Axes | None, label: str | None) -> Axes:
    ax = axes(ax)
    _draw(ax, {label or "Model": table["expected_cost"]}, table)
    top = max(table["expected_cost"].max(), table[["treat_all", "treat_none"]].min(axis=1).max()) or 1
    ax.set(xlabel="Normalised cost of a false negative", ylabel="Expected cost", ylim=(0, 1.6 * top))
    ax.legend(loc="upper center", edgecolor="none", framealpha=0.9)
    return legible(ax)


def _draw(ax: Axes, models: Mapping[str, pd.Series[float]], defaults: pd.DataFrame) -> float:
    """Draw the models, and any default that is not on the axes yet. Returns the highest value."""
    for column, (title, look) in _DEFAULTS.items():
        drawn = [np.asarray(line.get_ydata()) for line in ax.lines if line.get_gid() == column]
        if not any(np.array_equal(values, defaults[column], equal_nan=True) for values in drawn):
            ax.plot(defaults[column], label=None if drawn else title, gid=column, **look)
    for name, values in models.items():
        ax.plot(values, label=as_text(name), marker="o" if len(values) == 1 else None, **next_series(ax))
    ax.margins(x=0)
    heights = np.concatenate([np.asarray(line.get_ydata(), dtype=float) for line in ax.lines])
    return float(heights[np.isfinite(heights)].max(initial=0)) or 1.0
