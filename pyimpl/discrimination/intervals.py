"""Percentile intervals from the resamples that pROC draws, and wider ones where those have too few rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from pyimpl.core.arrays import quantiles
from pyimpl.core.columns import check_whole
from pyimpl.core.errors import check_key, warn
from pyimpl.core.plans import MAX_REPLICATES, Plan, block_size
from pyimpl.core.progress import report
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import Scores, check_resampled_values, run_replicates
from pyimpl.core.resampling import (
    Statistic,
    draw_cells,
    percentile_table,
)
from pyimpl.core.results import Estimate, show
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.discrimination.area import Tally
from pyimpl.discrimination.coordinates import Criterion, Measures, at_points, thresholds_between
from pyimpl.discrimination.sample import Sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEWEST_IN_A_CELL, _FEWEST_ON_A_SIDE = 3, 10


@dataclass(frozen=True)
class Resampling:
    """How resamples are drawn. Stratified ones keep the numbers of events and of non-events."""

    n_boot: int
    seed: int
    stratified: bool

    @classmethod
    def from_options(cls, n_boot: int, seed: int | None, stratified: bool) -> Self:
        return cls(check_whole(n_boot, "n_boot", low=2, high=MAX_REPLICATES), RandomStream(seed).seed, stratified)

    def replicates(self, statistic: Statistic, strata: Sequence[Ints], n_values: int) -> Floats:
        """(n_boot, n_values). A resample with one class only gives NaN throughout."""
        check_resampled_values(self.n_boot, n_values)
        plan = Plan(sum(map(len, strata)), self.n_boot, RandomStream(self.seed), groups=strata)
        done = run_replicates(lambda block: Scores(statistic(block.training)), plan, block_size=block_size(plan.n))
        return self._checked(done.values, "had one class only")

    def with_extremes(self, sample: Sample, measure: Callable[[Tally], Floats], n_values: int) -> Floats:
        """(3, n_boot, n_values): the resamples as drawn, with a case and a control ranked worst, and ranked best.

        A resample has no marker beyond those seen, on which the ends of a curve depend. Each added row stands for
        that unseen share, and weighs as an empty cell does under Jeffreys's prior.
        """
        unseen = iter(draw_cells(np.zeros(2), self.n_boot, self.seed))

        def statistic(counts: Floats) -> Floats:
            tally, (case, control) = sample.tally(counts), np.hsplit(np.array([*islice(unseen, len(counts))]), 2)
            none, drawn = np.zeros(case.shape), measure(tally)
            worst = Tally(np.hstack([case, tally.cases, none]), np.hstack([none, tally.controls, control]))
            best = Tally(np.hstack([none, tally.cases, case]), np.hstack([control, tally.controls, none]))
            return np.hstack([drawn, *(np.where(np.isnan(drawn), np.nan, measure(end)) for end in (worst, best))])

        return np.array(np.hsplit(self.replicates(statistic, sample.strata(self.stratified), 3 * n_values), 3))

    def best_points(self, sample: Sample, criterion: Criterion, ties: str, measures: Sequence[str]) -> Floats:
        """(n_boot, measures). Breaking a tie takes a random number, so resamples come one at a time."""
        stream, replicates = RandomStream(self.seed), np.full((self.n_boot, len(measures)), np.nan)
        for line, (values, tally) in enumerate(self._curves(sample, stream)):
            # Any of the tied points is a right answer. Only pROC's exact comparison keeps to its random stream.
            points = criterion.best(tally, rounding=0)
            if len(points) > 1 and ties == "random":
                points = stream.sample(points, 1)
            if len(points) == 1:
                found: Measures = at_points(tally, points)
                found["threshold"] = sample.sign * thresholds_between(values)[points]
                replicates[line] = [found[name].item() for name in measures]
        return self._checked(replicates, "had one class only" + " or several best points" * (ties == "omit"))

    def __str__(self) -> str:
        return f"{self.n_boot:,} {'stratified ' * self.stratified}resamples, seed {self.seed}"

    def _curves(self, sample: Sample, stream: RandomStream) -> Iterator[tuple[Floats, Tally]]:
        """Each resample's own distinct scores, and its tally."""
        strata = sample.strata(self.stratified)
        for done in range(self.n_boot):
            report("Resampling", done, self.n_boot)
            drawn = np.concatenate([stream.sample(rows, replace=True) for rows in strata])
            yield Sample(sample.y[drawn], sample.score[drawn], sample.sign, sample.automatic, 0).observed

    def _checked(self, replicates: Floats, cause: str) -> Floats:
        if failed := int(np.isnan(replicates).all(axis=1).sum()):
            warn(f"{failed:,} of {self.n_boot:,} resamples {cause}, and were left out.")
        return replicates


@dataclass(frozen=True, eq=False, repr=False)
class AreaInterval(Estimate):
    """The result of `ROC.bootstrap_auc`. `median` is that of the `replicates`, which pROC prints between the limits."""

    median: float
    replicates: Floats
    resampling: Resampling
    heading: str

    @property
    def seed(self) -> int:
        return self.resampling.seed

    def __repr__(self) -> str:
        return f"{self.heading}\n\n{show(self.to_frame().set_axis(['area']))}"


@dataclass(frozen=True, eq=False)
class CoordinateIntervals:
    """The result of `ROC.bootstrap_at` and `ROC.bootstrap_best`. `result["sensitivity"]` has a row for each point."""

    table: pd.DataFrame
    resampling: Resampling
    heading: str
    given: str | None = None

    @property
    def seed(self) -> int:
        return self.resampling.seed

    def __getitem__(self, measure: str) -> pd.DataFrame:
        check_key(measure, self.table.index.unique("measure"), "measure")
        return pd.DataFrame(self.table.loc[measure])

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def plot(self, ax: Axes | None = None) -> Axes:
        """The points with their limits, to draw over the curve."""
        from pyimpl.plots.roc import plot_limits

        return plot_limits(self["sensitivity"], self["specificity"], ax)

    def __repr__(self) -> str:
        varying = self.table[self.table.index.get_level_values("measure") != self.given]
        return f"{self.heading}\n\n{show(varying)}"


def interval_table(estimate: Floats, replicates: Floats, level: float) -> pd.DataFrame:
    """`percentile_table` with the median of the replicates."""
    table = percentile_table(estimate, replicates, [""] * len(estimate), level=level)
    return table.assign(median=[quantiles(column, [0.5])[0] for column in replicates.T])


def curve_intervals(
    sample: Sample,
    measure: Callable[[Tally], Floats],
    estimate: Floats,
    resampling: Resampling,
    level: float,
    few: Bools,
) -> tuple[pd.DataFrame, Floats]:
    """The `interval_table` of a measure, and its replicates. Values that rest on `few` rows allow for unseen ones."""
    if not few.any():
        strata = sample.strata(resampling.stratified)
        replicates = resampling.replicates(lambda counts: measure(sample.tally(counts)), strata, len(estimate))
        return interval_table(estimate, replicates, level), replicates
    draws = resampling.with_extremes(sample, measure, len(estimate))
    table = interval_table(estimate, draws[0], level)
    limits = np.array([interval_table(estimate, replicates, level)[["lower", "upper"]] for replicates in draws])
    widest = {"lower": limits[..., 0].min(axis=0), "upper": limits[..., 1].max(axis=0)}
    return table.assign(**{end: np.where(few, values, table[end]) for end, values in widest.items()}), draws[0]


def rest_on_few(tally: Tally, sensitivity: Floats, specificity: Floats) -> Bools:
    """Whether points of the curve have few cases, or few controls, on one side of them."""
    sides = [
        weights.sum() * np.minimum(share, 1 - share)
        for weights, share in ((tally.cases, sensitivity), (tally.controls, specificity))
    ]
    few: Bools = np.minimum(*sides) < _FEWEST_ON_A_SIDE
    return few


def beyond_empty_cells(
    table: pd.DataFrame, tally: Tally, points: Ints, resampling: Resampling, level: float
) -> pd.DataFrame:
    """The limits by measure and threshold, moved out to Jeffreys's where a cell has too few rows to resample."""
    found = at_points(tally, points)
    counts = np.array([found[name][0] for name in ("fn", "tp", "tn", "fp")]).T
    lower, upper = (table[end].to_numpy(copy=True).reshape(-1, len(points)) for end in ("lower", "upper"))
    divides = (points > 0) & (points < tally.cases.shape[1])
    for point in np.flatnonzero((counts.min(axis=1) < _FEWEST_IN_A_CELL) & divides):
        cells = draw_cells(counts[point].reshape(2, 2), resampling.n_boot, resampling.seed)
        drawn = at_points(Tally(cells[:, 0], cells[:, 1]), slice(1, 2))
        for row, name in enumerate(table.index.unique("measure")):
            low, high = quantiles(drawn[name][:, 0], [(1 - level) / 2, (1 + level) / 2])
            lower[row, point], upper[row, point] = (
                np.minimum(lower[row, point], low),
                np.maximum(upper[row, point], high),
            )
    return table.assign(lower=lower.ravel(), upper=upper.ravel())
