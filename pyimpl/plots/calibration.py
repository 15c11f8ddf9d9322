"""Observed against predicted risk."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyimpl.plots.fonts import legible
from pyimpl.plots.style import GREY, GUIDE, VERMILION, as_text, axes, next_series

# The histogram has this share of the axis to itself, below 0.
_STRIP = 0.16
_MARKERS = "os^Dv<"
_SEVERAL = "Observed risk"


def plot_calibration(
    table: pd.DataFrame,
    histogram: pd.DataFrame,
    ax: Axes | None,
    level: float,
    horizon: float | None,
    label: str | None,
) -> Axes:
    ax = axes(ax, square=True)
    earlier = sum(line.get_gid() == "series" for line in ax.lines)
    style, grouped = next_series(ax), "n" in table
    if not earlier:
        ax.plot([0, 1], [0, 1], label="Ideal", **GUIDE)
    name = as_text(label or ("Groups" if grouped else "Smoothed"))
    several = horizon is not None and bool(earlier) and ax.get_ylabel() != _observed(horizon)
    if several:
        _name_by_horizon(ax)
        name = f"By {horizon:g}" if label is None else f"{name}, by {horizon:g}"
    elif label is None and table["lower"].notna().any():
        name += f", with {100 * level:g}% limits"
    predicted, (observed, lower, upper) = (
        table["predicted"],
        (table[c].clip(0, 1) for c in ("observed", "lower", "upper")),
    )
    if grouped:
        ax.vlines(predicted, lower, upper, color=style["color"], linewidth=1)
        style |= {"linestyle": "none", "marker": _MARKERS[earlier % len(_MARKERS)], "markersize": 5}
    else:
        ax.fill_between(predicted, lower, upper, color=style["color"], alpha=0.1 if several else 0.18, linewidth=0)
    ax.plot(predicted, observed, label=name, **style)

    top = risk_limit(np.nanmax([histogram["to"].max(), observed.max(), upper.max() if grouped else 0]))
    top = max(top, ax.get_xlim()[1] / 1.02) if earlier else top
    with_strip = bool(earlier) and not several and ax.get_ylim()[0] < -0.03 * ax.get_ylim()[1]
    if label is None and not earlier:
        _strip(ax, histogram, top, "No event" if horizon is None else "Others")
        with_strip = True
    risk_axes(ax, -(_STRIP + 0.02 if with_strip else 0.02) * top, top, horizon)
    if several:
        ax.set_ylabel(_SEVERAL)
    ax.spines["left"].set_bounds(0, 1.02 * top)
    ax.set(aspect="auto", box_aspect=1)
    return legible(ax)


def risk_limit(reach: float) -> float:
    """A rare event gets axes that stop where its risks do."""
    return 1.0 if reach > 0.7 else 1.05 * reach


def risk_axes(ax: Axes, bottom: float, top: float, horizon: float | None) -> None:
    """Observed against predicted risk, with room below 0 for a histogram."""
    ax.set(xlim=(-0.02 * top, 1.02 * top), ylim=(bottom, 1.02 * top), xlabel="Predicted risk")
    ax.set_ylabel(_observed(horizon))
    ax.set_yticks([tick for tick in ax.get_xticks() if 0 <= tick <= 1.02 * top])
    ax.legend(loc="upper left", frameon=False, fontsize="small")


def _observed(horizon: float | None) -> str:
    return "Observed proportion" if horizon is None else f"{_SEVERAL} by {horizon:g}"


def _name_by_horizon(ax: Axes) -> None:
    """Move the horizon of the curves so far from the axis to their names. Their histogram holds for no other."""
    if not ax.get_ylabel().startswith(f"{_SEVERAL} by "):
        return
    by = ax.get_ylabel().removeprefix(f"{_SEVERAL} ")
    for line in ax.lines:
        if line.get_gid() == "series":
            name = str(line.get_label())
            line.set_label(by.capitalize() if name.split(", with ")[0] in ("Groups", "Smoothed") else f"{name}, {by}")
    for band in ax.collections:
        band.set_alpha(0.1 if band.get_alpha() == 0.18 else band.get_alpha())
    for strip in [patch for patch in ax.patches if patch.get_gid() == "histogram"]:
        strip.remove()


def _strip(ax: Axes, histogram: pd.DataFrame, top: float, others: str) -> None:
    """Events point up and the other rows down, each scaled to its own peak."""
    base, edges = -0.55 * _STRIP * top, np.append(histogram["from"], histogram["to"].iloc[-1])
    looks: dict[str, dict[str, Any]] = {
        "events": {"label": "Events (up)", "color": VERMILION},
        "others": {"label": f"{others} (down)", "color": GREY, "alpha": 0.5},
    }
    for sign, (column, look) in zip((1, -1), looks.items(), strict=True):
        heights = 0.42 * _STRIP * top * histogram[column] / histogram[column].max()
        ax.stairs(base + sign * heights, edges, baseline=base, fill=True, linewidth=0, gid="histogram", **look)
