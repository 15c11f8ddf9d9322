"""Estimates from several studies: forest plots, and the bubble plot of a meta-regression."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from pyimpl.plots.fonts import legible
from pyimpl.plots.style import BLUE, GREY, GUIDE, VERMILION, as_text, axes

_INCHES_PER_ROW, _MAX_LABELS = 0.26, 120


def rows_height(n_studies: int, n_below: int = 0) -> float:
    """In inches. Once the studies are too many to label, the figure stops growing."""
    return _INCHES_PER_ROW * (min(n_studies, _MAX_LABELS) + n_below)


def plot_forest(
    studies: pd.DataFrame,
    summary: pd.Series[Any],
    ax: Axes | None,
    label: str,
    level: float,
    log: bool,
    reference: float | None,
) -> Axes:
    """`studies` has estimate, lower, upper and weight, and `summary` is the row of `Pooled.to_frame()`."""
    below, digits = len(studies) + 0.5, _digits(studies)
    estimate, lower, upper = summary[["estimate", "lower", "upper"]]
    new = summary[["prediction_lower", "prediction_upper"]]
    footer = {
        below: (f"Summary (I² = {summary['i_squared']:.0%})", f"{estimate:.{digits}f} {_span(lower, upper, digits)}")
    }
    if new.notna().all():
        footer[below + 1] = ("Prediction interval", _span(new.iloc[0], new.iloc[1], digits))
    ax = _forest(studies, footer, ax, label, level, log)
    ax.fill([lower, estimate, upper, estimate], below + np.array([0, 0.35, 0, -0.35]), color=VERMILION, linewidth=0)
    ax.plot(new, [below + 1] * 2, color=VERMILION, linewidth=2, marker="|", markersize=7, markeredgewidth=1.5)
    ax.vlines(estimate, -0.7, below, linestyle=":", **GUIDE)
    if reference is not None:
        ax.axvline(reference, **GUIDE)
    return ax


def plot_fitted_forest(
    studies: pd.DataFrame, fitted: pd.DataFrame, ax: Axes | None, label: str, level: float, log: bool
) -> Axes:
    """A forest plot with a grey diamond for each study's fitted value."""
    ax = _forest(studies, {}, ax, label, level, log)
    for row, (estimate, lower, upper) in enumerate(fitted[["estimate", "lower", "upper"]].to_numpy()):
        corners = [lower, estimate, upper, estimate], row + np.array([0, 0.4, 0, -0.4])
        ax.fill(*corners, color=GREY, alpha=0.3, linewidth=0, label=None if row else "Fitted by the moderators")
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), borderaxespad=0)
    return ax


def plot_bubbles(
    studies: pd.DataFrame, line: pd.DataFrame, ax: Axes | None, label: str, level: float, log: bool
) -> Axes:
    """Both tables are indexed by the moderator. A bubble's area is in proportion to its study's weight."""
    ax = axes(ax)
    percent = f"{100 * level:g}%"
    ax.plot(line.index, line["estimate"], color=VERMILION, linewidth=1.6, label="Fitted")
    band: dict[str, Any] = {"color": VERMILION, "alpha": 0.15, "linewidth": 0}
    ax.fill_between(line.index, line["lower"], line["upper"], label=f"{percent} confidence band", **band)
    if line["prediction_lower"].notna().all():
        ax.plot(line.index, line["prediction_lower"], linestyle="--", label=f"{percent} prediction band", **GUIDE)
        ax.plot(line.index, line["prediction_upper"], linestyle="--", **GUIDE)
    area = 200 * studies["weight"] / studies["weight"].max()
    ax.scatter(studies.index, studies["estimate"], area, facecolor="none", edgecolor=BLUE, linewidth=1.2, zorder=3)
    ax.set(xlabel=as_text(line.index.name), ylabel=as_text(label))
    if log:
        ax.set_yscale("log")
        _plain_ticks(ax.yaxis)
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, fontsize="small")
    return legible(ax)


def _forest(
    studies: pd.DataFrame, footer: dict[float, tuple[str, str]], ax: Axes | None, label: str, level: float, log: bool
) -> Axes:
    """`footer` gives the left and right text of the rows below the studies."""
    if ax is None:
        height = 1.2 + rows_height(len(studies), len(footer))
        ax = plt.subplots(figsize=(7.5, height), layout="constrained")[1]
    ax = axes(ax)
    rows, digits = np.arange(len(studies)), _digits(studies)
    ax.hlines(rows, studies["lower"], studies["upper"], color=BLUE, linewidth=1.2, zorder=2)
    area = 8 + 62 * studies["weight"] / studies["weight"].max()
    ax.scatter(studies["estimate"], rows, area, marker="s", color=BLUE, linewidth=0, zorder=3)

    texts = {-1.0: ("", f"Estimate ({100 * level:g}% CI), weight")}
    if len(studies) <= _MAX_LABELS:
        for row, (name, study) in enumerate(studies.iterrows()):
            figures = f"{study['estimate']:.{digits}f} {_span(study['lower'], study['upper'], digits)}"
            texts[row] = (as_text(name), f"{figures}, {study['weight']:.1%}")
    else:
        texts = {len(studies) / 2: (f"{len(studies):,} studies", "")}
    texts |= footer
    ax.set_yticks(list(texts), [left for left, _ in texts.values()])
    figures_axis = ax.secondary_yaxis("right")
    figures_axis.set_yticks(list(texts), [right for _, right in texts.values()])
    for side, axis in {"left": ax, "right": figures_axis}.items():
        axis.spines[side].set_visible(False)
        axis.tick_params(axis="y", length=0, labelsize="small")
    ax.set(xlabel=as_text(label), ylim=(max([len(studies) - 1, *footer]) + 0.8, -1.5))
    if log:
        ax.set_xscale("log")
        _plain_ticks(ax.xaxis)
    return legible(ax)


def _digits(studies: pd.DataFrame) -> int:
    """Enough decimals to show two digits of a typical interval's width."""
    return max(2, 1 - int(np.floor(np.log10((studies["upper"] - studies["lower"]).median()))))


def _span(lower: float, upper: float, digits: int) -> str:
    return f"({lower:.{digits}f} to {upper:.{digits}f})"


def _plain_ticks(axis: Axis) -> None:
    """Label a logarithmic axis 0.5, 1, 2 and not in powers of ten."""
    low, high = axis.get_data_interval()
    subs = (1,) if high > 300 * low else (1, 2, 5) if high > 15 * low else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(ticker.LogLocator(subs=subs) if high > 3 * low else ticker.MaxNLocator(6, steps=[1, 2, 5]))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(ticker.NullLocator())
