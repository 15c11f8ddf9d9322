"""A binary outcome and one marker, turned so that higher means riskier, with DeLong's variance of their area."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, labelled_like
from pyimpl.core.errors import InputError, concerning, plural
from pyimpl.core.inputs import binary_rows
from pyimpl.core.resampling import ones
from pyimpl.core.results import describe_rows
from pyimpl.core.small_samples import MANY, barely_overlap, effective_size, score_limits
from pyimpl.core.types import Bools, Column, Floats, Ints, NanPolicy
from pyimpl.discrimination.area import Ranking, Tally

Direction = Literal["higher", "lower", "auto"]
# Sums of weights carry rounding errors, which must not decide whether a point lies on a step or ties with another.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class MarkerSample:
    """`score` is the marker times `sign`. `automatic` says that the data chose the sign.

    Rows without `weights` weigh 1.
    """

    y: Bools
    score: Floats
    sign: int
    automatic: bool
    n_omitted: int
    weights: Floats | None

    @property
    def direction(self) -> str:
        return "higher" if self.sign > 0 else "lower"

    @property
    def n_events(self) -> int:
        return int(np.count_nonzero(self.y))

    @cached_property
    def sizes(self) -> tuple[float, float]:
        """How many events and non-events there are, or how many of equal weight would be as precise."""
        if self.weights is None:
            return self.n_events, len(self.y) - self.n_events
        return effective_size(self.weights[self.y]), effective_size(self.weights[~self.y])

    @property
    def uneven(self) -> bool:
        """Whether weights differ within a class. A small sample may then have none of the few heavy rows that count."""
        return sum(self.sizes) < len(self.y)

    @cached_property
    def units(self) -> Floats:
        """What one of those events, and one of those non-events, weighs."""
        tally = self.observed[1]
        return np.array([tally.cases.sum() / self.sizes[0], tally.controls.sum() / self.sizes[1]])

    @cached_property
    def observed(self) -> tuple[Floats, Tally]:
        """The distinct scores, and the tally of the data as they are.

        Sorting values is several times faster than ranking rows, which only resamples and pairs of markers need.
        """
        if self.weights is not None:
            return self.ranking.values, self.tally(ones(len(self.y)))
        values, totals = np.unique(self.score, return_counts=True)
        steps = np.searchsorted(values, np.sort(self.score[self.y]))
        cases = np.bincount(steps, minlength=len(values)).astype(np.float64)
        return values, Tally(cases[None], (totals - cases)[None])

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.score)

    def __getitem__(self, rows: Ints) -> MarkerSample:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, y=self.y[rows], score=self.score[rows], weights=weights)

    def tally(self, counts: Floats) -> Tally:
        if self.weights is None:
            return self.ranking.tally(counts * self.y, counts * ~self.y)
        cases, controls = (self.ranking.totals(counts * (self.weights * rows)) for rows in (self.y, ~self.y))
        return Tally(cases, controls, 0 if (self.weights == 1).all() else _ROUNDING)

    def points(self, thresholds: Floats) -> Ints:
        """The places on the curve of thresholds of the marker."""
        return np.searchsorted(self.observed[0], self.sign * thresholds)

    def score_limits(self, area: float, level: float) -> Iterable[float]:
        """What the limits of the area must also hold: nothing, unless the rows show too little of its variance."""
        doubtful = barely_overlap(area, *self.sizes) or (self.uneven and min(self.sizes) < MANY)
        return score_limits(area, *self.sizes, level) if doubtful else ()

    def strata(self, stratified: bool) -> list[Ints]:
        """The groups of rows from which pROC draws a resample, in its order."""
        self.check_two_of_each()
        return [np.flatnonzero(~self.y), np.flatnonzero(self.y)] if stratified else [np.arange(len(self.y))]

    def check_two_of_each(self) -> None:
        if not 2 <= self.n_events <= len(self.y) - 2:
            raise InputError(f"With {self.describe_rows()}, no variance can be estimated. Each class needs two rows.")

    def delong(self) -> tuple[float, float]:
        """The area and its variance: the sum over both classes of var(placement) / size. NaN for a class of one.

        Merging the two sorted classes takes half the time of a tally, which counts for a million rows.
        """
        if self.weights is not None:
            return float(self.observed[1].area()[0]), float(np.sum(self.influence() ** 2))
        cases, controls = np.sort(self.score.compress(self.y)), np.sort(self.score.compress(~self.y))
        m, n = len(cases), len(controls)
        ends = np.array([np.searchsorted(controls, cases), np.searchsorted(controls, cases, side="right")])
        # Twice the number of the other class below each row, ties a half.
        of_cases, of_controls = ends.sum(axis=0), np.cumsum(np.bincount(ends.ravel(), minlength=n)[:n])
        area = float(of_cases.sum() / (2 * m * n))
        if min(m, n) < 2:
            return area, np.nan
        return area, float(of_cases.var(ddof=1) / (4 * n**2 * m) + of_controls.var(ddof=1) / (4 * m**2 * n))

    def influence(self) -> Floats:
        """Each row's part in the area's error, whose squares sum to DeLong's variance. NaN for a class of one.

        It is the row's share of its class's weight, times its placement less the area, times sqrt(size / (size - 1)).
        """
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        tally, influence = self.tally(ones(len(self.y))), np.empty(len(self.y))
        for rows, placements, size in zip((self.y, ~self.y), tally.placements(), self.sizes, strict=True):
            placed, share = placements[0, self.ranking.step[rows]], weights[rows] / weights[rows].sum()
            # Measured from one of them, placements that are all the same leave no rounding error.
            placed -= placed[0]
            influence[rows] = share * (placed - share @ placed) * np.sqrt(size / (size - 1) if size > 1 else np.nan)
        return influence

    def describe_rows(self) -> str:
        weighted = "" if self.weights is None else ", weighted"
        return f"{describe_rows(len(self.y), self.n_omitted)}, {plural(self.n_events, 'event')}{weighted}"

    def describe_direction(self) -> str:
        return f"{self.direction} values mean higher risk" + (" (chosen from the medians)" if self.automatic else "")


def read_samples(
    y: Column,
    markers: Mapping[str, Column],
    weights: Column | None,
    direction: Direction,
    positive: Hashable | None,
    nan_policy: NanPolicy,
) -> list[MarkerSample]:
    """One sample for each marker, on the rows that have them all."""
    check_choice(direction, ("higher", "lower", "auto"), "direction")
    columns = {name: grades_as_numbers(marker) for name, marker in markers.items()}
    rows = binary_rows(y, columns, positive=positive, nan_policy=nan_policy, weights=weights)
    events, automatic, samples = rows.outcome, direction == "auto", []
    for marker in rows.columns.values():
        lower = direction == "lower"
        if automatic:
            lower = _median(marker, rows.weights, ~events) > _median(marker, rows.weights, events)
        score, sign = (-marker, -1) if lower else (marker, 1)
        samples.append(MarkerSample(events, score, sign, automatic, rows.n_omitted, rows.weights))
    return samples


def read_two_samples(
    y: Column,
    a: Column,
    b: Column,
    y_b: Column | None,
    weights: Column | None,
    weights_b: Column | None,
    direction: Direction,
    positive: Hashable | None,
    nan_policy: NanPolicy,
) -> tuple[MarkerSample, MarkerSample]:
    """The markers of a test, which are of the same patients unless there is a `y_b`."""
    if y_b is None:
        first, second = read_samples(y, {"a": a, "b": b}, weights, direction, positive, nan_policy)
    else:
        (first,) = read_samples(y, {"a": a}, weights, direction, positive, nan_policy)
        with concerning("y_b", instead_of="outcome"), concerning("weights_b", instead_of="weights"):
            (second,) = read_samples(y_b, {"b": b}, weights_b, direction, positive, nan_policy)
    for sample in (first, second):
        sample.check_two_of_each()
    return first, second


def _median(marker: Floats, weights: Floats | None, rows: Bools) -> float:
    """Of some rows. Where exactly half of the weight is on each side of a gap, it is the middle of the gap."""
    if weights is None:
        return float(np.median(marker[rows]))
    halves = [0.5 - _ROUNDING, 0.5 + _ROUNDING]
    return float(np.quantile(marker[rows], halves, weights=weights[rows], method="inverted_cdf").mean())


def grades_as_numbers(marker: Column) -> Column:
    """An ordered categorical as the numbers that its levels name, if they rise, and otherwise as 1, 2, 3 and so on."""
    dtype = getattr(marker, "dtype", None)
    if not (isinstance(dtype, pd.CategoricalDtype) and dtype.ordered):
        return marker
    grades = pd.to_numeric([str(level) for level in dtype.categories], errors="coerce").astype(np.float64)
    if not (np.isfinite(grades).all() and (np.diff(grades) > 0).all()):
        grades = np.arange(1.0, len(grades) + 1)
    return labelled_like(np.append(grades, np.nan)[pd.Categorical(marker).codes], marker)
