"""The bootstrap limits of a ROC curve's areas and points. `plain` limits are pROC's, however few the rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyimpl.core.arrays import quantiles
from pyimpl.core.errors import check_key
from pyimpl.core.results import Estimate, Part, RowResult
from pyimpl.core.types import Floats
from pyimpl.discrimination.area import Tally
from pyimpl.discrimination.coordinates import COUNTS, Criterion, Measures, at_points, at_shares
from pyimpl.discrimination.intervals import Resampling, beyond_empty_cells, curve_intervals, interval_table, rest_on_few
from pyimpl.discrimination.partial import Region
from pyimpl.discrimination.sample import MarkerSample

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class AreaInterval(Estimate, RowResult):
    """The result of `ROC.bootstrap_auc`: an `Estimate` of the area.

    Attributes:
        median: That of the replicates, which pROC prints between the limits.
        replicates: The area in each resample.
        heading: What was measured, and how.
        seed: That of the resamples.
    """

    median: float
    replicates: Floats
    heading: str

    def _parts(self) -> Iterable[Part]:
        return self.heading, self.to_frame().set_axis(["area"])


@dataclass(frozen=True, eq=False, repr=False)
class CoordinateIntervals(RowResult):
    """The result of `ROC.bootstrap_at` and `ROC.bootstrap_best`. `result["sensitivity"]` has a row for each point.

    Attributes:
        table: The estimate, se, lower, upper and median, by measure and point.
        given: The measure whose values were given, if any.
        heading: What was measured, and how.
        seed: That of the resamples.
    """

    table: pd.DataFrame
    given: str | None
    heading: str

    def __getitem__(self, measure: str) -> pd.DataFrame:
        check_key(measure, self.table.index.unique("measure"), "measure")
        return pd.DataFrame(self.table.loc[measure])

    def plot(self, ax: Axes | None = None) -> Axes:
        """The points with their limits, to draw over the curve.

        Parameters:
            ax: The axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        from pyimpl.plots.roc import plot_limits

        return plot_limits(self["sensitivity"], self["specificity"], ax)

    def _parts(self) -> Iterable[Part]:
        return self.heading, self.table[self.table.index.get_level_values("measure") != self.given]


@dataclass(frozen=True, eq=False)
class CurveBootstrap:
    sample: MarkerSample
    resampling: Resampling
    level: float
    plain: bool

    def area(self, region: Region) -> AreaInterval:
        sample, tally = self.sample, self.sample.observed[1]
        few = np.array([False]) if self.plain or not region.focus else rest_on_few(sample, *region.middle(tally))
        estimate = np.array([region.estimate(tally)])
        table, areas = curve_intervals(
            sample, lambda drawn: region.measure(drawn)[:, None], estimate, self.resampling, self.level, few
        )
        value, se, lower, upper, median = table.iloc[0]
        limits = [lower, upper, *(() if self.plain or region.focus else sample.score_limits(value, self.level))]
        return AreaInterval(value, se, min(limits), max(limits), median, areas[:, 0], **self._fields(f"The {region}"))

    def at(self, name: str, targets: Floats) -> CoordinateIntervals:
        """`name` says whether the `targets` are of the threshold, of sensitivity or of specificity."""
        sample, points = self.sample, self.sample.points(targets)

        def measures(tally: Tally) -> Measures:
            found = at_points(tally, points) if name == "threshold" else at_shares(tally, name, targets)[0]
            both = ~np.isnan(found["youden"])
            return {key: np.where(both, values, np.nan) for key, values in found.items() if key not in COUNTS}

        observed = measures(sample.observed[1])
        estimate = np.hstack(list(observed.values()))[0]
        few = rest_on_few(sample, observed["sensitivity"][0], observed["specificity"][0])
        few = np.tile(few & (name != "threshold" and not self.plain), len(observed))
        table, _ = curve_intervals(
            sample, lambda drawn: np.hstack(list(measures(drawn).values())), estimate, self.resampling, self.level, few
        )
        table.index = pd.MultiIndex.from_product([list(observed), targets.tolist()], names=["measure", f"at {name}"])
        if name == "threshold" and not self.plain:
            table = beyond_empty_cells(table, sample, points, self.resampling, self.level)
        return CoordinateIntervals(table, name, **self._fields("Points of the ROC curve"))

    def best(self, criterion: Criterion, ties: str, best: pd.DataFrame) -> CoordinateIntervals:
        """`best` has the measures at the best points of the data as they are."""
        sample, replicates = self.sample, self.resampling.best_points(self.sample, criterion, ties, list(best.columns))
        limits = interval_table(best.to_numpy()[0], replicates, self.level)
        if not self.plain:
            # The point was chosen for its merit, so Youden's index there is too high, by as much as in the resamples.
            row = list(best).index("youden")
            usable = replicates[~np.isnan(replicates[:, row])]
            optimism = usable[:, row] - at_points(sample.observed[1], sample.points(usable[:, 0]))["youden"][0]
            least = best["youden"].min() - quantiles(optimism, [(1 + self.level) / 2])[0]
            limits["lower"] = limits["lower"].mask(np.arange(len(limits)) == row, limits["lower"].clip(upper=least))
        table = limits.iloc[np.repeat(np.arange(len(limits)), len(best))].assign(estimate=best.to_numpy().T.ravel())
        table.index = pd.MultiIndex.from_product([list(best), range(1, len(best) + 1)], names=["measure", "point"])
        return CoordinateIntervals(table, None, **self._fields(f"The best point of the ROC curve ({criterion})"))

    def _fields(self, what: str) -> dict[str, Any]:
        sample, limits = self.sample, f"{100 * self.level:g}% percentile limits from {self.resampling}"
        heading = f"{what}: {sample.describe_direction()}\n{sample.describe_rows()}; {limits}"
        return {"heading": heading, "n": len(sample.y), "n_omitted": sample.n_omitted, "seed": self.resampling.seed}
