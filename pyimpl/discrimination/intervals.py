"""Percentile intervals from the resamples that pROC draws, and wider ones where those have too few rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pyimpl.core.arrays import quantiles
from pyimpl.core.columns import check_choice, check_whole
from pyimpl.core.errors import warn
from pyimpl.core.plans import MAX_REPLICATES, Block, Plan, block_size
from pyimpl.core.progress import report
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import Scores, check_jobs, run_replicates
from pyimpl.core.resampling import draw_cells, percentile_table
from pyimpl.core.types import Bools, Floats, Ints, Jobs
from pyimpl.discrimination.area import Tally
from pyimpl.discrimination.coordinates import Criterion, at_points, thresholds_between
from pyimpl.discrimination.sample import MarkerSample

_FEWEST_IN_A_CELL, _FEWEST_ON_A_SIDE = 3, 10


@dataclass(frozen=True)
class Resampling:
    """How resamples are drawn. Stratified ones keep the numbers of events and of non-events."""

    n_boot: int
    seed: int
    stratified: bool
    n_jobs: Jobs

    @classmethod
    def from_options(cls, n_boot: int, seed: int | None, stratified: bool, n_jobs: Jobs) -> Self:
        check_choice(stratified, (True, False), "stratified")
        n_boot = check_whole(n_boot, "n_boot", low=2, high=MAX_REPLICATES)
        return cls(n_boot, RandomStream(seed).seed, stratified, check_jobs(n_jobs))

    def replicates(self, measure: Callable[[Block], Floats], strata: Sequence[Ints], cause: str = "") -> Floats:
        """A line for each resample. One with one class only is NaN throughout, as may be others for some `cause`."""
        plan = Plan(sum(map(len, strata)), self.n_boot, RandomStream(self.seed), groups=strata)
        done = run_replicates(
            lambda block: Scores(measure(block)), plan, n_jobs=self.n_jobs, block_size=block_size(plan.n)
        )
        return self._checked(done.values, cause)

    def best_points(self, sample: MarkerSample, criterion: Criterion, ties: str, measures: Sequence[str]) -> Floats:
        """(n_boot, measures). Breaking a tie takes the next random number, so resamples then come one at a time."""
        stream, strata, lines = RandomStream(self.seed), sample.strata(self.stratified), []

        def best(rows: Ints) -> Floats:
            values, tally = sample[rows].observed
            # Any of the tied points is a right answer. Only pROC's exact comparison keeps to its random stream.
            points = criterion.best(tally, rounding=0)
            if len(points) > 1 and ties == "random":
                points = stream.sample(points, 1)
            found = at_points(tally, points) | {"threshold": sample.sign * thresholds_between(values)[points]}
            return np.array([found[name].item() if len(points) == 1 else np.nan for name in measures])

        if ties == "omit":
            return self.replicates(lambda block: np.array([*map(best, block.rows)]), strata, " or several best points")
        for done in range(self.n_boot):
            report("Resampling", done, self.n_boot)
            lines.append(best(np.concatenate([stream.sample(rows, replace=True) for rows in strata])))
        return self._checked(np.array(lines), "")

    def __str__(self) -> str:
        return f"{self.n_boot:,} {'stratified ' if self.stratified else ''}resamples, seed {self.seed}"

    def _checked(self, replicates: Floats, cause: str) -> Floats:
        if failed := int(np.isnan(replicates).all(axis=1).sum()):
            warn(f"{failed:,} of {self.n_boot:,} resamples had one class only{cause}, and were left out.")
        return replicates


def interval_table(estimate: Floats, replicates: Floats, level: float) -> pd.DataFrame:
    """`percentile_table` with the median of the replicates."""
    table = percentile_table(estimate, replicates, [""] * len(estimate), level=level)
    return table.assign(median=[quantiles(column, [0.5])[0] for column in replicates.T])


def curve_intervals(
    sample: MarkerSample,
    measure: Callable[[Tally], Floats],
    estimate: Floats,
    resampling: Resampling,
    level: float,
    few: Bools,
) -> tuple[pd.DataFrame, Floats]:
    """The `interval_table` of a measure, and its replicates. Values that rest on `few` rows allow for unseen ones.

    A resample has no marker beyond those seen, on which the ends of a curve depend. So it is also measured with a case
    and a control ranked worst, and ranked best. Each weighs as an empty cell does under Jeffreys's prior.
    """
    unseen = draw_cells(np.zeros((2, 1)), resampling.n_boot, resampling.seed) if few.any() else None

    def measured(block: Block) -> Floats:
        drawn = measure(tally := sample.tally(block.training))
        if unseen is None:
            return drawn
        case, control = (unseen[block.first : block.first + len(drawn)] * sample.units[:, None]).swapaxes(0, 1)
        worst = Tally(
            np.hstack([case, tally.cases, 0 * case]), np.hstack([0 * case, tally.controls, control]), tally.rounding
        )
        best = Tally(
            np.hstack([0 * case, tally.cases, case]), np.hstack([control, tally.controls, 0 * case]), tally.rounding
        )
        return np.hstack([drawn, *(np.where(np.isnan(drawn), np.nan, measure(end)) for end in (worst, best))])

    draws = np.hsplit(resampling.replicates(measured, sample.strata(resampling.stratified)), 3 if few.any() else 1)
    tables = [interval_table(estimate, replicates, level) for replicates in draws]
    for end, widest in (("lower", np.min), ("upper", np.max)):
        tables[0][end] = np.where(few, widest([table[end] for table in tables], axis=0), tables[0][end])
    return tables[0], draws[0]


def rest_on_few(sample: MarkerSample, sensitivity: Floats, specificity: Floats) -> Bools:
    """Whether points of the curve have few cases, or few controls, on one side of them."""
    cases, controls = (np.minimum(share, 1 - share) for share in (sensitivity, specificity))
    few: Bools = np.minimum(sample.sizes[0] * cases, sample.sizes[1] * controls) < _FEWEST_ON_A_SIDE
    return few


def beyond_empty_cells(
    table: pd.DataFrame, sample: MarkerSample, points: Ints, resampling: Resampling, level: float
) -> pd.DataFrame:
    """The limits by measure and threshold, moved out to Jeffreys's where a cell has too few rows to resample."""
    found, units = at_points(tally := sample.observed[1], points), sample.units.repeat(2)
    counts = np.array([found[name][0] for name in ("fn", "tp", "tn", "fp")]).T / units
    lower, upper = (table[end].to_numpy(copy=True).reshape(-1, len(points)) for end in ("lower", "upper"))
    divides = (points > 0) & (points < tally.cases.shape[1])
    fewest = _FEWEST_ON_A_SIDE if sample.uneven else _FEWEST_IN_A_CELL
    for point in np.flatnonzero((counts.min(axis=1).round(9) < fewest) & divides):
        cells = draw_cells(counts[point].reshape(2, 2), resampling.n_boot, resampling.seed) * units.reshape(2, 2)
        drawn = at_points(Tally(cells[:, 0], cells[:, 1]), slice(1, 2))
        for row, name in enumerate(table.index.unique("measure")):
            tails = quantiles(drawn[name][:, 0], [(1 - level) / 2, (1 + level) / 2])
            lower[row, point] = np.minimum(lower[row, point], tails[0])
            upper[row, point] = np.maximum(upper[row, point], tails[1])
    return table.assign(lower=lower.ravel(), upper=upper.ravel())
