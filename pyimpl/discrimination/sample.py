"""A binary outcome and one marker, turned so that higher means riskier, with DeLong's variance of their area."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, labelled_like
from pyimpl.core.errors import InputError, plural
from pyimpl.core.inputs import binary_rows
from pyimpl.core.results import describe_rows
from pyimpl.core.types import Bools, Column, Floats, Ints, NanPolicy
from pyimpl.discrimination.area import Ranking, Tally

Direction = Literal["higher", "lower", "auto"]


@dataclass(frozen=True, eq=False)
class MarkerSample:
    """`score` is the marker times `sign`. `automatic` says that the data chose the sign."""

    y: Bools
    score: Floats
    sign: int
    automatic: bool
    n_omitted: int

    @property
    def direction(self) -> str:
        return "higher" if self.sign > 0 else "lower"

    @property
    def n_events(self) -> int:
        return int(np.count_nonzero(self.y))

    @cached_property
    def sizes(self) -> tuple[float, float]:
        """How many events and non-events there are."""
        return self.n_events, len(self.y) - self.n_events

    @cached_property
    def observed(self) -> tuple[Floats, Tally]:
        """The distinct scores, and the tally of the data as they are.

        Sorting values is several times faster than ranking rows, which only resamples and pairs of markers need.
        """
        values, totals = np.unique(self.score, return_counts=True)
        steps = np.searchsorted(values, np.sort(self.score[self.y]))
        cases = np.bincount(steps, minlength=len(values)).astype(np.float64)
        return values, Tally(cases[None], (totals - cases)[None])

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.score)

    def __getitem__(self, rows: Ints) -> MarkerSample:
        return replace(self, y=self.y[rows], score=self.score[rows])

    def tally(self, counts: Floats) -> Tally:
        return self.ranking.tally(counts * self.y, counts * ~self.y)

    def strata(self, stratified: bool) -> list[Ints]:
        """The groups of rows from which pROC draws a resample, in its order."""
        self.check_two_of_each()
        return [np.flatnonzero(~self.y), np.flatnonzero(self.y)] if stratified else [np.arange(len(self.y))]

    def check_two_of_each(self) -> None:
        if min(self.sizes) < 2:
            raise InputError(f"With {self.describe_rows()}, no variance can be estimated. Each class needs two rows.")

    def delong(self) -> tuple[float, float]:
        """The area and its variance: the sum over both classes of var(placement) / size. NaN for a class of one.

        Merging the two sorted classes takes half the time of a tally, which counts for a million rows.
        """
        cases, controls = np.sort(self.score.compress(self.y)), np.sort(self.score.compress(~self.y))
        m, n = len(cases), len(controls)
        ends = np.array([np.searchsorted(controls, cases), np.searchsorted(controls, cases, side="right")])
        # Twice the number of the other class below each row, ties a half.
        of_cases, of_controls = ends.sum(axis=0), np.cumsum(np.bincount(ends.ravel(), minlength=n)[:n])
        area = float(of_cases.sum() / (2 * m * n))
        if min(m, n) < 2:
            return area, np.nan
        return area, float(of_cases.var(ddof=1) / (4 * n**2 * m) + of_controls.var(ddof=1) / (4 * m**2 * n))

    def placements(self) -> Floats:
        """Each row's share of the other class that it is in the right order with."""
        return np.where(self.y, *self.ranking.placements(1.0 * self.y[None], 1.0 * ~self.y[None])).ravel()

    def describe_rows(self) -> str:
        return f"{describe_rows(len(self.y), self.n_omitted)}, {plural(self.n_events, 'event')}"

    def describe_direction(self) -> str:
        return f"{self.direction} values mean higher risk" + (" (chosen from the medians)" if self.automatic else "")


def read_samples(
    y: Column, markers: Mapping[str, Column], direction: Direction, positive: Hashable | None, nan_policy: NanPolicy
) -> list[MarkerSample]:
    """One sample for each marker, on the rows that have them all."""
    check_choice(direction, ("higher", "lower", "auto"), "direction")
    columns = {name: _grades_as_numbers(marker) for name, marker in markers.items()}
    rows = binary_rows(y, columns, positive=positive, nan_policy=nan_policy)
    events, samples = rows.outcome, []
    for marker in rows.columns.values():
        automatic = direction == "auto"
        lower = np.median(marker[~events]) > np.median(marker[events]) if automatic else direction == "lower"
        samples.append(
            MarkerSample(events, -marker if lower else marker, -1 if lower else 1, automatic, rows.n_omitted)
        )
    return samples


def _grades_as_numbers(marker: Column) -> Column:
    """An ordered categorical as the numbers that its levels name, if they rise, and otherwise as 1, 2, 3 and so on."""
    dtype = getattr(marker, "dtype", None)
    if not (isinstance(dtype, pd.CategoricalDtype) and dtype.ordered):
        return marker
    grades = pd.to_numeric([str(level) for level in dtype.categories], errors="coerce").astype(np.float64)
    if not (np.isfinite(grades).all() and (np.diff(grades) > 0).all()):
        grades = np.arange(1.0, len(grades) + 1)
    return labelled_like(np.append(grades, np.nan)[pd.Categorical(marker).codes], marker)
