"""The search for a penalty."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from pyimpl.plots.style import GUIDE, axes, next_series


def plot_criteria(criteria: pd.DataFrame, best: float, label: str, joined: bool, ax: Axes | None) -> Axes:
    """A column for each criterion, by effective degrees of freedom. Points are `joined` if they lie on one path."""
    ax = axes(ax)
    for name, values in criteria.sort_index().items():
        style: dict[str, Any] = next_series(ax) | ({} if joined else {"linestyle": "none"})
        ax.plot(values.index, values, marker="o", markersize=3, label=name, **style)
    ax.axvline(best, label=label, **GUIDE)
    ax.set(xlabel="Effective degrees of freedom", ylabel="Criterion (more is better)")
    ax.legend(frameon=False)
    return ax
