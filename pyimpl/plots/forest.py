"""Forest plots of any estimates and of several studies, and the bubble plot of a meta-regression."""

from __future__ import annotations

import textwrap
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from pyimpl.plots.fonts import legible
from pyimpl.plots.style import BLUE, GREY, GUIDE, VERMILION, as_text, axes, whole_ticks

_INCHES_PER_ROW, _MAX_LABELS = 0.26, 120


def rows_height(n_studies: int, n_below: int = 0) -> float:
    """In inches. Once the studies are too many to label, the figure stops growing."""
    return _INCHES_PER_ROW * (min(n_studies, _MAX_LABELS) + n_below)


def row_axes(ax: Axes | None, n_rows: int, n_below: int = 0) -> Axes:
    """The caller's axes, or those of a new figure that is as high as its rows need."""
    if ax is None:
        ax = plt.subplots(figsize=(7.5, 1.2 + rows_height(n_rows, n_below)), layout="constrained")[1]
    return axes(ax)


def label_rows(ax: Axes, texts: dict[float, tuple[str, str]]) -> None:
    """Text to the left and to the right of the axes, by height."""
    ax.set_yticks(list(texts), [left for left, _ in texts.values()])
    figures_axis = ax.secondary_yaxis("right")
    figures_axis.set_yticks(list(texts), [right for _, right in texts.values()])
    for side, axis in {"left": ax, "right": figures_axis}.items():
        axis.spines[side].set_visible(False)
        axis.tick_params(axis="y", length=0, labelsize="small")


def plot_estimates(
    table: pd.DataFrame, ax: Axes | None, label: str, level: float, *, log: bool, note: str = ""
) -> Axes:
    """A forest plot of any table of estimate, lower and upper, whose index labels the rows.

    A row with no estimate is left blank, as for a heading. One with no limits is written out, and is drawn only if it
    is a reference, which has no effect. An infinite limit runs to the edge. A `note` goes under the axis.
    """
    ax, null = row_axes(ax, len(table)), 1.0 if log else 0.0
    rows, (estimate, lower, upper) = np.arange(len(table)), table[["estimate", "lower", "upper"]].to_numpy(float).T
    limited = ~np.isnan(lower) & ~np.isnan(upper)
    drawn = limited | (estimate == null)
    values = np.concatenate([estimate[drawn], lower[limited], upper[limited], [null]])
    values = values[np.isfinite(values) & ((values > 0) | (not log))]
    if log:
        ax.set_xscale("log")
    ax.update_datalim(np.column_stack([values, np.zeros(len(values))]))
    ax.autoscale_view()
    edges = ax.get_xlim()
    ax.hlines(rows[limited], lower[limited].clip(*edges), upper[limited].clip(*edges), color=BLUE, linewidth=1.2)
    ax.plot(estimate[drawn], rows[drawn], "s", color=BLUE, markersize=5)
    ax.axvline(null, **GUIDE)

    texts = {-1.0: ("", as_text(f"{label if log else 'Estimate'} ({100 * level:g}% CI)"))}
    for row, name in enumerate(table.index):
        digits = _row_digits(lower[row], upper[row])
        figures = "" if np.isnan(estimate[row]) else f"{estimate[row]:.{digits}f}"
        texts[row] = (as_text(name), f"{figures} {_span(lower[row], upper[row], digits)}" if limited[row] else figures)
    label_rows(ax, texts)
    ax.set(xlabel=as_text("\n".join([label, *textwrap.wrap(note, 60)])), xlim=edges, ylim=(len(table) - 0.2, -1.5))
    if log:
        plain_ticks(ax.xaxis)
    return legible(ax)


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
    whole_ticks(ax, studies.index)
    if log:
        ax.set_yscale("log")
        plain_ticks(ax.yaxis)
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, fontsize="small")
    return legible(ax)


def _forest(
    studies: pd.DataFrame, footer: dict[float, tuple[str, str]], ax: Axes | None, label: str, level: float, log: bool
) -> Axes:
    """`footer` gives the left and right text of the rows below the studies."""
    ax = row_axes(ax, len(studies), len(footer))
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
    label_rows(ax, texts | footer)
    ax.set(xlabel=as_text(label), ylim=(max([len(studies) - 1, *footer]) + 0.8, -1.5))
    if log:
        ax.set_xscale("log")
        plain_ticks(ax.xaxis)
    return legible(ax)


def _digits(studies: pd.DataFrame) -> int:
    """Enough decimals to show two digits of a typical interval's width."""
    return max(2, 1 - int(np.floor(np.log10((studies["upper"] - studies["lower"]).median()))))


def _row_digits(lower: float, upper: float) -> int:
    """Two decimals, or enough to tell the limits apart."""
    return max(2, -int(np.floor(np.log10(upper - lower)))) if 0 < upper - lower < np.inf else 2


def _span(lower: float, upper: float, digits: int) -> str:
    return f"({lower:.{digits}f} to {upper:.{digits}f})"


def plain_ticks(axis: Axis, span: tuple[float, float] | None = None) -> None:
    """Label a logarithmic axis 0.5, 1, 2 and not in powers of ten. `span` is by default that of its data."""
    low, high = span or axis.get_data_interval()
    subs = (1,) if high > 300 * low else (1, 2, 5) if high > 15 * low else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(ticker.LogLocator(subs=subs) if high > 3 * low else ticker.MaxNLocator(6, steps=[1, 2, 5]))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(ticker.NullLocator())
