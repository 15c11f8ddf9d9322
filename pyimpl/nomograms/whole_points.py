"""A nomogram as a table of whole numbers, and what rounding to those costs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import plural, warn
from pyimpl.core.results import Part, Result
from pyimpl.core.types import Bools, Floats
from pyimpl.formula.design import check_data
from pyimpl.nomograms.axes import PointAxis
from pyimpl.nomograms.chart import TOTAL, Chart
from pyimpl.nomograms.steps import changes, interval_texts, middles, shortest, widened

# The share of the narrower of its two intervals by which a cut may move, to become a round number.
_LEEWAY = 0.1
_MOST_PRINTED = 40


@dataclass(frozen=True, eq=False)
class ScoreLine:
    """The whole `points` of each level, or of each interval between `cuts`. They exceed the exact ones by `errors`."""

    texts: list[str]
    points: Floats
    errors: Floats
    cuts: Floats | None = None


@dataclass(frozen=True, eq=False, repr=False)
class WholePoints(Result):
    """A score that needs no interpolation: look up each predictor's whole points, add them, and look up the risk.

    Attributes:
        table: A row for each level or interval: its `predictor`, the values of any that it interacts with (`given`),
            its `value`, and its `points`.
        risks: Those of each possible total.
        accuracy: For each risk, how far the score's lies from the model's. `bound` is the most for any values in the
            table, and is NaN if a number chooses another's line, since the nearest line is then taken. `mean_error`
            and `max_error` are in the patients that were given.
    """

    table: pd.DataFrame
    risks: pd.DataFrame
    accuracy: pd.DataFrame
    _chart: Chart
    _lines: Sequence[Sequence[ScoreLine]]

    def points(self, data: pd.DataFrame) -> pd.DataFrame:
        """The points that a reader of the table gives each patient.

        Parameters:
            data: The patients.

        Returns:
            The columns of `Nomogram.points`. A value that the table lacks has NaN, with a warning.
        """
        return _looked_up(self._chart, self._lines, data)

    def predict(self, data: pd.DataFrame) -> pd.DataFrame:
        """The risks that a reader of the table finds, which can be evaluated like any others.

        Parameters:
            data: The patients.

        Returns:
            A column for each horizon, or level of the outcome.
        """
        return self._chart.risks_of(self.points(data)[TOTAL].to_numpy(), data)

    def _parts(self) -> Iterable[Part]:
        yield from by_line(self.table, self._chart.labels)
        every = next(step for step in (1, 2, 5, 10, 20, 50, 100, 1000) if len(self.risks) <= step * _MOST_PRINTED)
        yield "Risk by total points:" if every == 1 else f"Risk at every {every} points (`risks` has each total):"
        yield self.risks[self.risks.index % every == 0]
        yield "Difference from the model's risk:"
        yield self.accuracy if self.accuracy.notna().any(axis=None) else "Give whole_points() data to measure it."


def by_line(table: pd.DataFrame, labels: Mapping[str, str]) -> Iterator[Part]:
    """A table of points as it is printed."""
    for (name, given), rows in table.groupby(["predictor", "given"], sort=False):
        yield f"{labels[str(name)]} ({given}):" if given else f"{labels[str(name)]}:"
        yield rows.set_index("value")[["points"]].rename_axis(None)


def whole_points(chart: Chart, data: pd.DataFrame | None) -> WholePoints:
    lines = [[_score_line(axis, axis.setting(line)) for line in axis.lines] for axis in chart.axes]
    rows = [
        (axis.span.name, axis.given(line, chart.labels), text, int(points))
        for axis, own in zip(chart.axes, lines, strict=True)
        for line, scored in zip(axis.lines, own, strict=True)
        for text, points in zip(scored.texts, scored.points.tolist(), strict=True)
        if not np.isnan(points)
    ]
    table = pd.DataFrame(rows, columns=["predictor", "given", "value", "points"])
    lowest, highest = table.groupby("predictor")["points"].agg(["min", "max"]).sum()
    totals = np.arange(lowest, highest + 1)
    risks = chart.risks_at(totals)

    errors = [np.concatenate([line.errors for line in own]) for own in lines]
    moved = [chart.risks_at(totals - sum(map(end, errors))).to_numpy() for end in (np.nanmin, np.nanmax)]
    bounds = np.abs(np.array(moved) - risks.to_numpy()).max(axis=(0, 1))
    if any(modifier.continuous for axis in chart.axes for modifier in axis.modifiers):
        bounds[:] = np.nan
    bound = pd.Series(bounds, [reading.label for reading in chart.readings]).groupby(level=0, sort=False).max()
    accuracy = pd.DataFrame({"bound": bound, "mean_error": np.nan, "max_error": np.nan})
    if data is not None:
        whole = chart.risks_of(_looked_up(chart, lines, data)[TOTAL].to_numpy(), data)
        gaps = (whole - chart.risks_of(np.sum([axis.points(data) for axis in chart.axes], axis=0), data)).abs()
        accuracy = accuracy.assign(mean_error=gaps.mean(), max_error=gaps.max())
    return WholePoints(table, risks, accuracy, chart, lines)


def _score_line(axis: PointAxis, setting: list[Any]) -> ScoreLine:
    def exact(x: Any) -> Floats:
        points: Floats = axis.along(x, [setting])[0]
        return points

    span = axis.span
    if not span.continuous:
        points = exact(span.values)
        return ScoreLine(span.texts, points.round(), points.round() - points)
    low, high = span.values[0], span.values[-1]
    cuts = changes(lambda x: exact(x).round(), low, high)
    # Rounding error can cross a half several times. A jump of the model's own stays where it is.
    jumps = ~(np.abs(exact(cuts) - exact(np.nextafter(cuts, -np.inf))) < 1e-6) if len(cuts) else np.zeros(0, bool)
    kept = jumps | (np.diff(cuts, prepend=low) > 1e-9 * (high - low))
    cuts, jumps = cuts[kept], jumps[kept]
    points, widths = exact(middles(cuts, low, high)).round(), np.diff(np.r_[low, cuts, high])
    leeway = np.where(jumps, 0, _LEEWAY * np.minimum(widths[1:], widths[:-1]))
    cuts = np.array([*map(shortest, cuts.tolist(), leeway.tolist())])
    x = np.r_[np.linspace(low, high, 2001), cuts, np.nextafter(cuts, -np.inf)]
    errors = points[np.searchsorted(cuts, x, side="right")] - exact(x)
    return ScoreLine(interval_texts(cuts, low, high), points, errors, cuts)


def _looked_up(chart: Chart, lines: Sequence[Sequence[ScoreLine]], data: pd.DataFrame) -> pd.DataFrame:
    check_data(data)
    found = []
    for axis, own in zip(chart.axes, lines, strict=True):
        span, line, points = axis.span, axis.line_of(data), np.full(len(data), np.nan)
        for place in np.unique(line[line >= 0]):
            cuts = own[place].cuts
            if cuts is None:
                rows = span.positions(data)
                if span.cuts is not None and span.limits:
                    # The model may have further intervals beyond the range.
                    rows[~_within(span.read(data), *widened(*span.limits))] = -1
            else:
                x = span.read(data)
                rows = np.where(_within(x, span.values[0], span.values[-1]), np.searchsorted(cuts, x, "right"), -1)
            points = np.where(line == place, np.append(own[place].points, np.nan)[rows], points)
        if count := int((np.isnan(points) & ~np.isnan(axis.points(data))).sum()):
            warn(f"The table has no points for {span.name} in {plural(count, 'row')}, whose values it does not list.")
        found.append(points + 0)
    return chart.with_total(found, data)


def _within(x: Floats, low: float, high: float) -> Bools:
    return (x >= low) & (x <= high)
