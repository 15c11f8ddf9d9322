"""The search for a penalty."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyimpl.plots.style import GUIDE, axes, next_series


def plot_criteria(
    criteria: pd.DataFrame, best: float, label: str, penalties: Sequence[float] | None, ax: Axes | None
) -> Axes:
    """A column for each criterion, by effective degrees of freedom.

    Where each row has one of `penalties`, the points lie on one path, and a second axis names them.
    """
    ax, joined = axes(ax), penalties is not None
    for name, values in criteria.sort_index().items():
        style: dict[str, Any] = next_series(ax) | ({} if joined else {"linestyle": "none"})
        ax.plot(values.index, values, marker="o", markersize=3, label=name, **style)
    ax.axvline(best, label=label, **GUIDE)
    ax.set(xlabel="Effective degrees of freedom", ylabel="Criterion (more is better)")
    if penalties is not None:
        named = _apart(pd.Series(penalties, criteria.index), best)
        top = ax.secondary_xaxis("top", xlabel="Penalty")
        top.set_xticks(named.index, [f"{penalty:.4g}" for penalty in named], fontsize="small")
    ax.legend(frameon=False)
    return ax


def _apart(penalties: pd.Series[float], best: float) -> pd.Series[float]:
    """Those whose labels have room, from the best one outwards."""
    df = penalties.index.to_numpy()
    room, kept = (np.nanmax(df) - np.nanmin(df)) / 14, list[int]()
    for row in np.argsort(abs(df - best)):
        if np.isfinite(df[row]) and (abs(df[kept] - df[row]) > room).all():
            kept.append(row)
    return penalties.iloc[sorted(kept)]
