"""What a nomogram's drawing shows: each of its lines, with ticks in the order of their importance."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, concerning, listing
from pyimpl.core.types import Floats
from pyimpl.formula.functions import Factor, is_missing
from pyimpl.nomograms.axes import PointAxis
from pyimpl.nomograms.chart import Chart
from pyimpl.nomograms.readings import Reading
from pyimpl.nomograms.spans import AxisSpan, value_text
from pyimpl.nomograms.steps import monotone_runs, number_text, pretty
from pyimpl.plots.nomogram import Ruler, Tick, Track

_RISKS = np.array([0.5, 0.1, 0.9, 0.01, 0.99, 0.3, 0.7, 0.05, 0.95, 0.2, 0.8, 0.4, 0.6, 0.001, 0.02, 0.005])
_MAX_RULERS = 200
# As shares of the longest axis: a gap between ticks that gets more of them, and a turn too slight to be seen.
_WIDE, _SLIGHT = 0.16, 0.002


@dataclass(frozen=True, eq=False)
class MarkedPatient:
    row: pd.DataFrame
    points: list[float]
    stratum: int


def one_patient(chart: Chart, patient: Any) -> MarkedPatient:
    row = pd.DataFrame([dict(patient)]) if isinstance(patient, Mapping | pd.Series) else patient
    if not isinstance(row, pd.DataFrame) or len(row) != 1:
        raise InputError("patient must be one row: a dict, a Series, or a table of one row.", "patient")
    with concerning("patient"):
        if lacking := [name for name, span in chart.spans.items() if is_missing(span.read(row))[0]]:
            raise InputError(f"The patient has no value for {listing(lacking)}.")
        if np.isnan(chart.predictor.evaluate(row)[0][0]):
            raise InputError("The model has no prediction for this patient's values.")
        chart.warn_of_outliers(row)
        return MarkedPatient(row, [float(axis.points(row)[0]) for axis in chart.axes], int(chart.strata(row)[0]))


def rulers(
    chart: Chart, patient: MarkedPatient | None, risks: Floats | None, survival: bool, linear_predictor: bool
) -> list[list[Ruler]]:
    """Two blocks, each on the scale of its first ruler: the points and the predictors; the total and the risks."""
    if (count := sum(len(axis.lines) for axis in chart.axes) + len(chart.readings)) > _MAX_RULERS:
        raise InputError(f"A drawing of {count:,} lines cannot be read. Name fewer values with interact=, or horizons.")
    upper = [_scale("Points", pretty(0, chart.max_points), chart.max_points)]
    for place, axis in enumerate(chart.axes):
        upper += _of_axis(chart, axis, patient, place)

    total = None if patient is None else sum(patient.points)
    readings = [reading for reading in chart.readings if not np.isnan(reading.shift)]
    ticks = pretty(min(total or 0, 0), max(_last_total(chart, readings), total or 0))
    lower = [replace(_scale("Total points", ticks, ticks[-1]), mark=total, note=_points_text(total))]
    if linear_predictor or not readings:
        values = pretty(*sorted(chart.origin + chart.step * ticks[[0, -1]]))
        track = _track((values - chart.origin) / chart.step, [*map(number_text, values)], ticks)
        note = "" if total is None else f"{chart.origin + chart.step * total:.2f}"
        lower.append(Ruler("Linear predictor", [track], total, note=note))
    for reading in readings:
        own = total if patient and patient.stratum == reading.stratum else None
        lower.append(_of_reading(reading, ticks, risks, survival, own))
    return [upper, lower]


def _last_total(chart: Chart, readings: list[Reading]) -> float:
    """The highest that there can be; or less, if by then every risk has left its axis."""
    possible = chart.highest_total
    ends = [reading.reaching(np.array([0.005, 0.99])).max() for reading in readings if np.isfinite(reading.shift)]
    return max(chart.max_points, min(possible, max(ends, default=possible)))


def _scale(title: str, ticks: Floats, end: float) -> Ruler:
    labelled = [Tick(at, number_text(at)) for at in ticks.tolist() if at <= end]
    parts = 5 if f"{ticks[1] - ticks[0]:e}"[0] != "2" else 4
    minor = np.linspace(ticks[0], ticks[-1], parts * (len(ticks) - 1) + 1)
    return Ruler(title, [Track(ticks[0], end, labelled, minor[minor <= end].tolist())], is_scale=True)


def _track(totals: Floats, texts: list[str], ticks: Floats) -> Track:
    inside = [Tick(at, text) for at, text in zip(totals.tolist(), texts, strict=True) if ticks[0] <= at <= ticks[-1]]
    places = [tick.at for tick in inside] or ticks.tolist()
    return Track(min(places), max(places), inside)


def _of_reading(reading: Reading, ticks: Floats, asked: Floats | None, survival: bool, total: float | None) -> Ruler:
    def shown(risk: Any) -> Any:
        return 1 - risk if survival else risk

    low, high = np.sort(shown(reading.risk(ticks[[0, -1]])))
    if low == high:
        track = Track(ticks[0], ticks[-1], [Tick(float(ticks.mean()), f"{low:.3g} at any total")])
    else:
        values = np.round(shown(_RISKS), 3) if asked is None else asked
        if asked is None and ((values >= low) & (values <= high)).sum() < 5:
            values = np.array([value for value in dict.fromkeys([*values, *pretty(low, high)]) if 0 < value < 1])
        track = _track(reading.reaching(shown(values)), [*map(number_text, values)], ticks)
    title = reading.title.replace("Risk by", "Survival at", 1) if survival else reading.title
    return Ruler(
        title, [track], total, note="" if total is None else f"{shown(reading.risk(np.array([total]))[0]):.3g}"
    )


def _points_text(points: float | None) -> str:
    return "" if points is None else f"{round(points, 1) + 0:.1f} points"


def _value_of(span: AxisSpan, row: pd.DataFrame) -> Any:
    column = span.read(row)
    if not isinstance(column, Factor):
        return float(column[0])
    return bool(column.codes[0]) if column.kind == "logical" else column.levels[column.codes[0]]


def _of_axis(chart: Chart, axis: PointAxis, patient: MarkedPatient | None, place: int) -> Iterator[Ruler]:
    lines = [(axis.given(line, chart.labels), axis.setting(line)) for line in axis.lines]
    own = None if patient is None else int(axis.line_of(patient.row)[0])
    if patient and own is not None:
        setting = [_value_of(modifier, patient.row) for modifier in axis.modifiers]
        # Between two lines, the patient gets one of their own.
        theirs, nearest = axis.along(axis.span.values, [setting, lines[own][1]])
        if own < 0 or not np.allclose(theirs, nearest, equal_nan=True):
            pairs = zip(axis.modifiers, setting, strict=True)
            lines.append((", ".join(f"{chart.labels[span.name]} = {_brief(value)}" for span, value in pairs), setting))
            own = len(lines) - 1
    for line, (given, setting) in enumerate(lines):
        title = f"{chart.labels[axis.span.name]} ({given})" if given else chart.labels[axis.span.name]
        found = _curve(axis, setting, chart.max_points) if axis.span.continuous else _levels(axis, setting)
        if not found:
            continue
        ruler = Ruler(title, [track for _, track in found], every_label=not axis.span.continuous)
        if patient and line == own:
            value, points = _value_of(axis.span, patient.row), patient.points[place]
            track = sum(value > start for start, _ in found[1:])
            ruler = replace(ruler, mark=points, marked_track=track, note=f"{_brief(value)}: {_points_text(points)}")
        yield ruler


def _brief(value: object) -> str:
    return number_text(float(f"{value:.4g}")) if isinstance(value, float) and abs(value) < 1e4 else value_text(value)


def _levels(axis: PointAxis, setting: list[Any]) -> list[tuple[float, Track]]:
    points = axis.along(axis.span.values, [setting])[0].tolist()
    ticks = [Tick(at, text) for at, text in zip(points, axis.span.texts, strict=True) if not np.isnan(at)]
    return [(0, Track(np.nanmin(points), np.nanmax(points), ticks))] if ticks else []


def _curve(axis: PointAxis, setting: list[Any], max_points: float) -> list[tuple[float, Track]]:
    """A track for each stretch in which the points only rise or only fall, with the value at which it starts."""
    main = list(axis.span.values)
    gaps = np.abs(np.diff(axis.along(main, [setting])[0])) / max_points
    # Where the extremes and the ticks are all whole, the number may be a count, which has no fractions.
    whole = not any(value % 1 for value in [*main, *(axis.span.limits or ())])
    finer = [
        value
        for (low, high), gap in zip(itertools.pairwise(main), gaps, strict=True)
        if gap > _WIDE
        for value in pretty(low, high, 10 if gap > 3 * _WIDE else 5).tolist()
        if low < value < high and not (whole and value % 1)
    ]
    x = np.unique(np.r_[np.linspace(main[0], main[-1], 1001), main, finer])
    points = axis.along(x, [setting])[0]
    x, points = x[~np.isnan(points)], points[~np.isnan(points)]
    if not len(x):
        return []
    runs = monotone_runs(points)
    while len(runs) > 1 and min(lengths := [np.ptp(points[run]) for run in runs]) < _SLIGHT * max_points:
        first = min(int(np.argmin(lengths)), len(runs) - 2)
        runs[first : first + 2] = [slice(runs[first].start, runs[first + 1].stop)]

    # The ends come first, then every second tick, so that those that are left out for room leave the rest even.
    order = list(dict.fromkeys([main[0], main[-1], *main[::4], *main[::2], *main, *finer]))
    tracks = list[tuple[float, Track]]()
    for run in runs:
        own, at = x[run], points[run]
        values = [value for value in order if value in own and (value > own[0] or not tracks)]
        if len(values) < 2 <= len(own) and len(runs) > 1:
            values += [value for value in pretty(own[0], own[-1], 3).tolist() if own[0] < value < own[-1]]
        places = axis.along(values, [setting])[0].tolist()
        ticks = list(dict.fromkeys(_tick(*pair, own, at) for pair in zip(values, places, strict=True)))
        start, end = (at.min(), at.max()) if at[0] <= at[-1] else (at.max(), at.min())
        tracks.append((float(own[0]), Track(start, end, ticks)))
    return tracks


def _tick(value: float, place: float, x: Floats, points: Floats) -> Tick:
    """On a level stretch, one tick stands for all of it."""
    level = np.abs(points - place) < 1e-9
    if level.sum() < 5:
        return Tick(place, number_text(value))
    low, high = x[level][[0, -1]].tolist()
    return Tick(float(points[level][0]), f"{float(f'{low:.3g}'):g} to {float(f'{high:.3g}'):g}")
