"""The importance of a model's predictors, and the shapes of their effects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyimpl.plots.fonts import legible
from pyimpl.plots.forest import label_rows, plain_ticks, row_axes
from pyimpl.plots.style import BLUE, GREY, GUIDE, as_text, axes, next_series

_MARKERS = "os^Dvp"


class Curves(NamedTuple):
    """One predictor's. Each group has its label, and a table of estimate, lower and upper by the predictor's value."""

    predictor: str
    groups: Sequence[tuple[str | None, pd.DataFrame]]
    is_factor: bool


def plot_importance(tests: pd.DataFrame, ax: Axes | None) -> Axes:
    """`tests` has the importance, statistic, df and p_value of each term, from the top down."""
    ax, rows = row_axes(ax, len(tests)), np.arange(len(tests))
    ax.hlines(rows, 0, tests["importance"], color=GREY, linewidth=0.8, linestyle=":")
    ax.plot(tests["importance"], rows, "o", color=BLUE)
    ax.axvline(0, **GUIDE)
    texts = {-1.0: ("", "χ² (df), p")}
    for row, (name, test) in enumerate(tests.iterrows()):
        p_value = "< 0.0001" if test["p_value"] < 1e-4 else f"{test['p_value']:.4f}"
        figures = f"{test['statistic']:.1f} ({test['df']:.0f}), {p_value}" if test.notna().all() else "no test"
        texts[row] = (as_text(name), figures)
    label_rows(ax, texts)
    ax.set(xlabel="χ² \N{MINUS SIGN} df", ylim=(len(tests) - 0.2, -1.5))
    return legible(ax)


def plot_curves(curves: Curves, ax: Axes | None, label: str, scale: str) -> Axes:
    ax = axes(ax)
    _draw(ax, curves)
    _set_scale(ax, scale)
    ax.set_ylabel(as_text(label))
    if curves.groups[0][0] is not None:
        ax.legend(frameon=False)
    return legible(ax)


def curve_panels(each: Sequence[Curves], label: str, scale: str) -> Figure:
    columns = min(len(each), 2 if len(each) == 4 else 3 if len(each) < 10 else 4)
    rows = -(-len(each) // columns)
    figure = plt.figure(figsize=(0.8 + 2.8 * columns, 0.5 + 2.4 * rows), layout="constrained")
    for position, curves in enumerate(each):
        ax = axes(figure.add_subplot(rows, columns, position + 1, sharey=figure.axes[0] if position else None))
        _draw(ax, curves)
        ax.tick_params(labelleft=position % columns == 0)
        ax.set_ylabel("" if position % columns else as_text(label))
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if labels:
        figure.legend(handles, labels, loc="outside upper center", ncols=min(len(labels), columns + 1), frameon=False)
    for ax in figure.axes:
        _set_scale(ax, scale)
        legible(ax)
    return figure


def _draw(ax: Axes, curves: Curves) -> None:
    for place, (name, table) in enumerate(curves.groups):
        style, label = next_series(ax), None if name is None else as_text(name)
        if curves.is_factor:
            x = np.arange(len(table)) + 0.5 * (place - (len(curves.groups) - 1) / 2) / len(curves.groups)
            ax.vlines(x, table["lower"], table["upper"], color=style["color"], linestyle=[style["linestyle"]])
            style.update(marker=_MARKERS[place % len(_MARKERS)], linestyle="none")
            ax.plot(x, table["estimate"], label=label, **style)
        else:
            table = table.sort_index()
            ax.fill_between(table.index, table["lower"], table["upper"], color=style["color"], alpha=0.15, linewidth=0)
            ax.plot(table.index, table["estimate"], label=label, **style)
    if curves.is_factor:
        levels = list(map(as_text, curves.groups[0][1].index))
        slanted = len(levels) * max(map(len, levels)) > 28
        ax.set_xticks(range(len(levels)), levels, rotation=40 if slanted else 0, ha="right" if slanted else "center")
        ax.set_xlim(-0.6, len(levels) - 0.4)
    ax.set_xlabel(as_text(curves.predictor))


def _set_scale(ax: Axes, scale: str) -> None:
    if scale == "ratio":
        ax.axhline(1, **GUIDE)
        ax.set_yscale("log")
        plain_ticks(ax.yaxis, ax.get_ylim())
    elif scale == "risk":
        ax.set_ylim(0, min(1, ax.get_ylim()[1]))
