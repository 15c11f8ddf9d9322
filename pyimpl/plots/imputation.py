"""Missing values and their imputations. As in mice, what is observed is blue, and what is missing or imputed is red."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pyimpl.core.types import Floats
from pyimpl.plots.fonts import legible
from pyimpl.plots.style import BLUE, VERMILION, as_text, axes, next_series

# Light enough to differ from the red in greyscale.
_PALE_BLUE = "#BBDDF2"


def small_panels(count: int, across: int) -> tuple[Figure, list[Axes]]:
    across = min(count, across)
    down = -(-count // across)
    figure = plt.figure(figsize=(max(3.3 * across, 8 if across > 1 else 5), 2.2 * down + 0.3), layout="constrained")
    return figure, [figure.add_subplot(down, across, 1 + place) for place in range(count)]


def plot_patterns(table: pd.DataFrame, n_missing: pd.Series[int], n_patterns: int, ax: Axes | None) -> Axes:
    down, across = table.shape
    if ax is None:
        ax = plt.subplots(figsize=(max(0.38 * across + 1.6, 4.5), 0.24 * down + 2.2), layout="constrained")[1]
    colours = ListedColormap([VERMILION, _PALE_BLUE])
    ax.pcolormesh(table.to_numpy(), cmap=colours, vmin=0, vmax=1, edgecolors="white", linewidth=1)
    rows, missing = zip(*table.index, strict=True)
    ax.set_xticks(np.arange(across) + 0.5, [f"{count:,}" for count in n_missing], fontsize="small")
    ax.tick_params("x", rotation=90 if n_missing.max() > 999 else 0)
    ax.set_yticks(np.arange(down) + 0.5, [f"{count:,}" for count in rows], fontsize="small")
    some = f"\nThe {down:,} commonest of {n_patterns:,} patterns" if down < n_patterns else ""
    ax.set(xlabel=f"Missing values (dark), {n_missing.sum():,} in all{some}", ylabel="Rows", ylim=(down, 0))
    top, right = ax.secondary_xaxis("top"), ax.secondary_yaxis("right")
    top.set_ticks(np.arange(across) + 0.5, list(map(as_text, table.columns)), rotation=90)
    right.set_ticks(np.arange(down) + 0.5, list(map(str, missing)), fontsize="small")
    right.set_ylabel("Missing columns")
    for each in (ax, top, right):
        each.spines[:].set_visible(False)
        each.tick_params(length=0)
    return legible(ax)


def plot_trace(trace: pd.Series[float], label: str, ax: Axes | None) -> Axes:
    """`trace` is by iteration and imputation."""
    ax = axes(ax)
    for _, chain in trace.unstack().items():
        look: dict[str, Any] = next_series(ax) | {"linewidth": 1.1}
        ax.plot(chain.index, chain, marker="o" if len(chain) == 1 else "", **look)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.set(xlabel="Iteration", ylabel=as_text(label))
    return legible(ax)


def plot_densities(curves: Sequence[tuple[Floats, Floats | None]], name: Hashable, ax: Axes | None) -> Axes:
    """The first is of the observed values. Points without a density are marked on the axis."""
    ax = axes(ax)
    for place, (points, density) in enumerate(curves):
        look: dict[str, Any] = {
            "color": VERMILION if place else BLUE,
            "label": ("Observed", "Imputed", None)[min(place, 2)],
        }
        if density is None:
            ax.plot(points, np.zeros(len(points)), "^", clip_on=False, **look)
        else:
            ax.plot(points, density, linewidth=0.8 if place else 2.2, zorder=2 if place else 3, **look)
    ax.set(xlabel=as_text(name), ylabel="Density", ylim=(0, None))
    ax.legend(frameon=False, fontsize="small")
    return legible(ax)


def plot_shares(levels: Sequence[str], shares: Floats, name: Hashable, ax: Axes | None) -> Axes:
    """`shares` has a line for the observed values, and then one for each imputation."""
    ax, places = axes(ax), np.arange(len(levels))
    ax.bar(places, shares[0], 0.7, color=_PALE_BLUE, edgecolor=BLUE, label="Observed")
    offsets = np.linspace(-0.3, 0.3, len(shares) + 1)[1:-1, None]
    ax.plot((places + offsets).ravel(), shares[1:].ravel(), ".", color=VERMILION, label="Imputed", clip_on=False)
    ax.set_xticks(places, list(map(as_text, levels)), rotation=90 if len("".join(levels)) > 24 else 0)
    ax.set(xlabel=as_text(name), ylabel="Share", ylim=(0, 1.3 * shares.max()))
    ax.legend(frameon=False, fontsize="small", ncols=2, loc="upper center", borderpad=0)
    return legible(ax)
