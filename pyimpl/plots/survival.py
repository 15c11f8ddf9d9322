"""Survival and cumulative incidence, as steps over time, with their legend and their numbers at risk."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.transforms import Bbox, ScaledTranslation

from pyimpl.core.results import HypothesisTest
from pyimpl.core.types import Bools, Floats
from pyimpl.plots.fonts import legible
from pyimpl.plots.style import GUIDE, as_text, axes, next_series
from pyimpl.plots.time_axis import TimeAxis
from pyimpl.plots.under_axis import (
    axis_depth,
    cell_of,
    draw_table,
    in_points,
    small_size,
    table_of,
    text_width,
    wrapped,
)

_MAX_MARKS, _MAX_TICKS = 500, 9
# In inches, that of a new figure down to its axis of time.
_HEIGHT = 3.7
_CORNERS: dict[Any, Any] = {"lower left": "SW", "upper right": "NE", "upper left": "NW", "lower right": "SE"}
# The seventh and eighth curve, when the shared styles have run out.
_MORE_STYLES: dict[int, dict[str, Any]] = {
    6: {"color": "black", "linestyle": (0, (3, 1)), "linewidth": 1.0},
    7: {"color": "#7F3C0A", "linestyle": (0, (9, 1.5, 3, 1.5)), "linewidth": 2.0},
}


@dataclass(frozen=True, eq=False)
class Steps:
    """One curve, from its start. `at_risk` gives the numbers at any times, in the unit of the data."""

    label: str | None
    quantity: str
    time: Floats
    curve: Floats
    lower: Floats
    upper: Floats
    censored: Bools
    median: float
    at_risk: Callable[[Floats], Floats]
    weighted: bool


# A later call on the same axes adds its curves to one legend and one table.
_DRAWN: WeakKeyDictionary[Line2D, tuple[Steps, TimeAxis]] = WeakKeyDictionary()


def plot_steps(
    curves: Sequence[Steps],
    ax: Axes | None,
    axis: TimeAxis,
    *,
    risk_table: bool | None,
    bands: bool,
    censoring_marks: bool,
    medians: bool,
    test: HypothesisTest | None = None,
) -> Axes:
    is_new, ax = ax is None, axes(ax)
    risk_table = is_new or bool(table_of(ax)) if risk_table is None else risk_table
    if earlier := _drawn(ax):
        axis = _continued(axis, earlier[-1][1])
    for steps in curves:
        _DRAWN[_draw(ax, steps, axis.scale, bands, censoring_marks)] = steps, axis
    if medians:
        _draw_medians(ax, [steps.median / axis.scale for steps in curves if not np.isnan(steps.median)])
    ticks = _set_axes(ax, axis, bands)

    def arrange(legend_under: bool) -> Legend | None:
        for text in table_of(ax):
            text.remove()
        top = axis_depth(ax) + 4
        legend = _legend(ax, test, top if legend_under else None)
        if legend is not None and legend_under:
            top += in_points(ax, legend.get_window_extent().height) + 4
        if risk_table and len(ticks):
            title = "Weighted number at risk" if any(steps.weighted for steps, _ in _drawn(ax)) else "Number at risk"
            draw_table(ax, title, ticks, [(each.label, _numbers(each, on, ticks)) for each, on in _drawn(ax)], top)
        _make_room(legible(ax), grow=is_new)
        return legend

    # Long names wrap and the ticks thin out by the width of the axes, which only a first layout shows.
    arrange(legend_under=False)
    ticks = _set_axes(ax, axis, bands)
    legend = arrange(legend_under=False)
    if legend is not None and not _move_to_free_corner(ax, legend):
        arrange(legend_under=True)
    return ax


def p_value_text(p_value: float) -> str:
    if p_value < 0.001:
        return "p < 0.001"
    # Rounding must not hide on which side of 0.05 it lies.
    digits = 4 if round(p_value, 3) == 0.05 else 3 if p_value < 0.1 else 2
    return f"p = {p_value:.{digits}f}"


def _drawn(ax: Axes) -> list[tuple[Steps, TimeAxis]]:
    return [_DRAWN[line] for line in ax.lines if line in _DRAWN]


def _continued(axis: TimeAxis, earlier: TimeAxis) -> TimeAxis:
    """A curve that is added takes the unit and the ticks of those before it, unless it has its own."""
    chosen = earlier.chosen if axis.chosen is None else axis.chosen
    return replace(earlier if axis.unit is None else axis, chosen=chosen)


def _draw(ax: Axes, steps: Steps, scale: float, bands: bool, censoring_marks: bool) -> Line2D:
    style, time = next_series(ax) | _MORE_STYLES.get(len(_drawn(ax)), {}), steps.time / scale
    color, crowded = style["color"], len(time) > 10_000
    if bands:
        ax.fill_between(
            time, steps.lower, steps.upper, step="post", color=color, alpha=0.15, lw=0, rasterized=crowded, gid="band"
        )
    (line,) = ax.step(
        time, steps.curve, where="post", label=None if steps.label is None else as_text(steps.label), **style
    )
    if censoring_marks and steps.censored.sum() <= _MAX_MARKS:
        ax.plot(time[steps.censored], steps.curve[steps.censored], "|", color=color, markersize=5, markeredgewidth=0.7)
    return line


def _draw_medians(ax: Axes, medians: Sequence[float]) -> None:
    if medians:
        first = min(steps.time[0] / axis.scale for steps, axis in _drawn(ax))
        ax.plot([first, max(medians)], [0.5, 0.5], **GUIDE)
        ax.vlines(medians, 0, 0.5, **GUIDE)


def _set_axes(ax: Axes, axis: TimeAxis, bands: bool) -> Floats:
    """It returns the ticks. Limits that the user has fixed stay."""
    drawn = _drawn(ax)
    first, last = (
        min(each.time[0] / on.scale for each, on in drawn),
        max(each.time[-1] / on.scale for each, on in drawn),
    )
    if axis.chosen is not None:
        ax.set_xlim(axis.chosen[0], axis.chosen[-1], auto=None)
    elif ax.get_autoscalex_on():
        ax.set_xlim(first, first + 1.02 * ((last - first) or 1), auto=None)
    first, last = ax.get_xlim()
    counts = max(float(np.max(each.at_risk(each.time))) for each, _ in drawn)
    widest = max(text_width(ax, f"{counts:,.0f}"), text_width(ax, f"{last:.0f}.") / 0.9)
    ticks = axis.ticks(first, last, min(_MAX_TICKS, int(in_points(ax, ax.bbox.width) / (widest + 16))))
    ax.set_xticks(ticks)
    ax.set(xlabel=axis.label, ylabel=drawn[-1][0].quantity)
    if any(each.quantity == "Survival" for each, _ in drawn):
        ax.set_ylim(0, 1.02)
    elif ax.get_autoscaley_on():
        shown = [(each.upper if bands else each.curve)[each.time <= last * on.scale] for each, on in drawn]
        highest = np.nan_to_num(
            np.concatenate([*shown, *(each.curve[each.time <= last * on.scale] for each, on in drawn)])
        )
        ax.set_ylim(0, min(1.02, 1.25 * highest.max(initial=0)) or 1.02, auto=None)
    return ticks


def _numbers(steps: Steps, axis: TimeAxis, ticks: Floats) -> list[str]:
    """Weights that sum to little would round to nothing."""
    counts = steps.at_risk(axis.in_data(ticks))
    return [f"{count:.2g}" if steps.weighted and counts.max() < 10 else f"{count:,.0f}" for count in counts]


def _legend(ax: Axes, test: HypothesisTest | None, depth: float | None) -> Legend | None:
    """With the p-value as its title. It is inside the axes, or `depth` points under them."""
    lines = [line for line in ax.lines if line in _DRAWN and _DRAWN[line][0].label is not None]
    if not lines:
        return None
    size, width = small_size(), in_points(ax, ax.bbox.width)
    handle, options = 3.2 * size, dict[str, Any]()
    names: dict[object, str] = {line: wrapped(ax, str(_DRAWN[line][0].label), width - 1.6 * handle) for line in lines}
    handles, labels = ax.get_legend_handles_labels()
    labels = [names.get(each, label) for each, label in zip(handles, labels, strict=True)]
    if depth is not None:
        column = max(text_width(ax, label) for label in labels) + handle + 2.5 * size
        under = ax.transAxes + ScaledTranslation(0, -depth / 72, ax.figure.dpi_scale_trans)
        options = {"bbox_to_anchor": (0, 0), "bbox_transform": under, "ncols": max(1, int(width // column))}
        options |= {"borderaxespad": 0, "borderpad": 0, "columnspacing": 1.5}
    title = None if test is None else wrapped(ax, f"{test.method}: {p_value_text(test.p_value)}", width - 2 * size)
    legend = ax.legend(
        handles,
        labels,
        loc="upper left",
        title=title,
        frameon=False,
        alignment="left",
        fontsize=size,
        title_fontsize=size,
        handlelength=handle / size,
        labelspacing=0.35,
        **options,
    )
    # Inside, it must not count as something for which a layout has to make room.
    legend.set_in_layout(depth is not None)
    legible(ax)
    return legend


def _move_to_free_corner(ax: Axes, legend: Legend) -> bool:
    """One with no line in it, and if possible no band."""
    clear_of_lines = []
    # In a grid, the plots that are still to come can make the layout shrink these axes.
    spare = 1.35 if len(ax.figure.figure.axes) > 1 and ax.figure.figure.get_layout_engine() else 1.0
    for corner, anchor in _CORNERS.items():
        legend.set_loc(corner)
        box = legend.get_window_extent().padded(2)
        box = box.expanded(spare, spare).anchored(anchor, box)
        if box.width > ax.bbox.width or box.height > ax.bbox.height:
            return False
        box = box.transformed(ax.transData.inverted())
        paths = [line.get_path() for line in ax.lines if line.get_linestyle() != "None"]
        shapes = [(path, each.get_gid() == "band") for each in ax.collections for path in each.get_paths()]
        if not any(_crosses(path, box) for path in [*paths, *(path for path, is_band in shapes if not is_band)]):
            if not any(_crosses(path, box) for path, _ in shapes):
                return True
            clear_of_lines.append(corner)
    if clear_of_lines:
        legend.set_loc(clear_of_lines[0])
    return bool(clear_of_lines)


def _crosses(path: Path, box: Bbox) -> bool:
    return path.intersects_bbox(box, filled=False)


def _make_room(ax: Axes, *, grow: bool) -> None:
    """Our own figure grows by what stands under the axes. In one with no layout engine, the axes shrink instead."""
    figure, parts = ax.figure.figure, [*table_of(ax), ax.get_legend()]
    boxes = [part.get_window_extent() for part in parts if part is not None and part.get_in_layout()]
    if not isinstance(figure, Figure) or not (boxes or grow):
        return
    reach = Bbox.union([ax.bbox, *boxes])
    under, beside = ax.bbox.y0 - reach.y0, ax.bbox.x0 - reach.x0
    if grow:
        figure.set_figheight(_HEIGHT + max(under / figure.dpi, 0.5))
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    elif spec := ax.get_subplotspec():
        # At the edge of the figure there is a margin for the ticks and the label. Elsewhere another plot needs it.
        cell, margin = cell_of(ax), axis_depth(ax) * figure.dpi / 72
        x0 = cell.x0 + np.clip(beside - margin, 0, 0.4 * cell.width)
        y0 = cell.y0 + np.clip(under - (0.8 * margin if spec.is_last_row() else 0), 0, 0.7 * cell.height)
        ax.set_position(Bbox([[x0, y0], [cell.x1, cell.y1]]).transformed(ax.figure.transSubfigure.inverted()))
        ax.set_in_layout(True)
