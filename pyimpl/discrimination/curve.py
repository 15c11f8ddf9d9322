"""The ROC curve of one marker."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.arrays import quantiles
from pyimpl.core.columns import check_choice, check_fraction
from pyimpl.core.errors import warn
from pyimpl.core.results import Estimate, Part, RowResult
from pyimpl.core.small_samples import barely_overlap, score_limits
from pyimpl.core.types import Column, Floats, Ints, Jobs, NanPolicy
from pyimpl.discrimination import coordinates, intervals
from pyimpl.discrimination.area import Tally
from pyimpl.discrimination.coordinates import COUNTS, Criterion, Measures, at_points, at_shares, one_of
from pyimpl.discrimination.intervals import AreaInterval, CoordinateIntervals, Resampling, curve_intervals, rest_on_few
from pyimpl.discrimination.partial import Region
from pyimpl.discrimination.sample import Direction, MarkerSample, read_samples

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Range = tuple[float, float] | None
_TIED = 1e-14


@dataclass(frozen=True, eq=False, repr=False)
class ROC(RowResult):
    """The result of `roc`. Its points run from calling every row positive to calling none.

    A row is positive if its marker is at or above the threshold, or at or below it where `direction` is "lower".
    """

    sample: MarkerSample
    level: float
    like: str | None = None

    @cached_property
    def auc(self) -> Estimate:
        """The area under the curve, with DeLong's standard error and normal limits, cut off at 0 and 1.

        Where the classes barely overlap, the limits reach as far as the score limits too.
        """
        area, variance = self.sample.delong()
        if np.isnan(variance):
            warn("A class has one row only, so the AUC has no standard error or limits.")
        normal = Estimate.normal(area, np.sqrt(variance), self.level)
        limits = [normal.lower, normal.upper, *self._score_limits(area)]
        if variance == 0 and not self.has_score_limits:
            warn("The marker is constant or separates the classes fully, so DeLong's limits have no width.")
        return Estimate(area, normal.se, *np.clip([np.min(limits), np.max(limits)], 0, 1).tolist())

    @property
    def has_score_limits(self) -> bool:
        """Whether the limits of `auc` are extended beyond DeLong's."""
        return not self.like and barely_overlap(self._tally.area()[0], *self.sample.sizes)

    @property
    def variance(self) -> float:
        """Of the AUC, by DeLong's method."""
        return self.auc.se**2

    @property
    def direction(self) -> str:
        """Which values of the marker were taken to mean higher risk: "higher" or "lower"."""
        return self.sample.direction

    @property
    def n_events(self) -> int:
        return self.sample.n_events

    @property
    def thresholds(self) -> Floats:
        """Midway between the marker's distinct values, with an infinity at each end."""
        return self.sample.sign * coordinates.thresholds_between(self.sample.observed[0]) + 0.0

    @property
    def sensitivity(self) -> Floats:
        return self._tally.curve()[0].ravel()

    @property
    def specificity(self) -> Floats:
        return self._tally.curve()[1].ravel()

    def partial_auc(self, *, sensitivity: Range = None, specificity: Range = None, standardize: bool = False) -> float:
        """The area over a range of one measure, such as `sensitivity=(0.8, 1)`: pROC's `auc(partial.auc=)`.

        `standardize` rescales it so that the diagonal has 1/2 and a perfect marker 1 (McClish, Med Decis Making 1989).
        """
        one_of(sensitivity=sensitivity, specificity=specificity)
        return Region.from_options(sensitivity, specificity, standardize).estimate(self._tally)

    def at(self, threshold: Any = None, *, sensitivity: Any = None, specificity: Any = None) -> pd.DataFrame:
        """The coordinates at one value or several of one of the three: pROC's `coords`.

        A sensitivity or specificity between two points is interpolated. No threshold gives it, so that is NaN.
        """
        name, targets = _targets(threshold, sensitivity, specificity)
        if name == "threshold":
            return _frame(targets, at_points(self._tally, self._points(targets)))
        measures, points = at_shares(self._tally, name, targets)
        return _frame(np.where(points[0] < 0, np.nan, self.thresholds[points[0]]), measures)

    def best(
        self, method: Literal["youden", "closest"] = "youden", *, cost: float = 1.0, prevalence: float = 0.5
    ) -> pd.DataFrame:
        """The best point, or all that tie: pROC's `coords("best")`.

        "youden" maximises sensitivity + r specificity, and "closest" minimises (1 - sensitivity)^2 +
        r (1 - specificity)^2. Here r = (1 - prevalence) / (cost prevalence), and `cost` is that of a false
        negative over that of a false positive.
        """
        points = Criterion(method, cost, prevalence).best(self._tally, _TIED)
        return _frame(self.thresholds[points], at_points(self._tally, points))

    def bootstrap_auc(
        self,
        *,
        sensitivity: Range = None,
        specificity: Range = None,
        standardize: bool = False,
        n_boot: int = 2000,
        seed: int | None = None,
        stratified: bool = True,
        n_jobs: Jobs = None,
    ) -> AreaInterval:
        """The whole or a partial area with percentile limits: `ci.auc(method = "bootstrap")` after `set.seed(seed)`.

        The limits of a partial area that few rows decide also allow for markers beyond those seen.
        """
        region, sample = Region.from_options(sensitivity, specificity, standardize), self.sample
        resampling = Resampling.from_options(n_boot, seed, stratified, n_jobs)
        estimate, as_proc = np.array([region.estimate(self._tally)]), self.like or region.focus is None
        few = np.array([False]) if as_proc else rest_on_few(self._tally, *region.middle(self._tally))
        table, areas = curve_intervals(
            sample, lambda tally: region.measure(tally)[:, None], estimate, resampling, self.level, few
        )
        value, se, lower, upper, median = table.iloc[0]
        limits = [lower, upper, *(() if region.focus else self._score_limits(value))]
        fields = self._fields(f"The {region}", resampling)
        return AreaInterval(value, se, min(limits), max(limits), median, areas[:, 0], **fields)

    def bootstrap_at(
        self,
        threshold: Any = None,
        *,
        sensitivity: Any = None,
        specificity: Any = None,
        n_boot: int = 2000,
        seed: int | None = None,
        stratified: bool = True,
        n_jobs: Jobs = None,
    ) -> CoordinateIntervals:
        """`at` with percentile limits: `ci.thresholds`, `ci.sp`, `ci.se` and `ci.coords` after `set.seed(seed)`.

        At a threshold with a nearly empty cell, the limits also hold Jeffreys's. At a sensitivity or specificity
        that few rows decide, they allow for markers beyond those seen.
        """
        name, targets = _targets(threshold, sensitivity, specificity)
        resampling, sample = Resampling.from_options(n_boot, seed, stratified, n_jobs), self.sample

        def measures(tally: Tally) -> Measures:
            found = (
                at_points(tally, self._points(targets)) if name == "threshold" else at_shares(tally, name, targets)[0]
            )
            both = ~np.isnan(found["youden"])
            return {key: np.where(both, values, np.nan) for key, values in found.items() if key not in COUNTS}

        observed = measures(self._tally)
        estimate = np.hstack(list(observed.values()))[0]
        few = rest_on_few(self._tally, observed["sensitivity"][0], observed["specificity"][0])
        few = np.tile(few & (name != "threshold" and not self.like), len(observed))
        table, _ = curve_intervals(
            sample, lambda tally: np.hstack(list(measures(tally).values())), estimate, resampling, self.level, few
        )
        index = pd.MultiIndex.from_product([list(observed), targets.tolist()], names=["measure", f"at {name}"])
        table = table.set_axis(index)
        if name == "threshold" and not self.like:
            table = intervals.beyond_empty_cells(table, self._tally, self._points(targets), resampling, self.level)
        return CoordinateIntervals(table, name, **self._fields("Points of the ROC curve", resampling))

    def bootstrap_best(
        self,
        method: Literal["youden", "closest"] = "youden",
        *,
        cost: float = 1.0,
        prevalence: float = 0.5,
        ties: Literal["random", "omit"] = "random",
        n_boot: int = 2000,
        seed: int | None = None,
        stratified: bool = True,
        n_jobs: Jobs = None,
    ) -> CoordinateIntervals:
        """`best`, chosen anew in each resample, with percentile limits: `ci.coords("best")` after `set.seed(seed)`.

        A resample with several best points gives one at random, or with `ties="omit"` is left out. The lower
        limit of Youden's index allows for the optimism of choosing the point.
        """
        check_choice(ties, ("random", "omit"), "ties")
        criterion, resampling = (
            Criterion(method, cost, prevalence),
            Resampling.from_options(n_boot, seed, stratified, n_jobs),
        )
        best = self.best(method, cost=cost, prevalence=prevalence).drop(columns=list(COUNTS))
        replicates = resampling.best_points(self.sample, criterion, ties, list(best.columns))
        limits = intervals.interval_table(best.to_numpy()[0], replicates, self.level)
        if not self.like:
            # The point was chosen for its merit, so Youden's index there is too high, by as much as in the resamples.
            row = list(best).index("youden")
            usable = replicates[~np.isnan(replicates[:, row])]
            optimism = usable[:, row] - at_points(self._tally, self._points(usable[:, 0]))["youden"][0]
            least = best["youden"].min() - quantiles(optimism, [(1 + self.level) / 2])[0]
            limits["lower"] = limits["lower"].mask(np.arange(len(limits)) == row, limits["lower"].clip(upper=least))
        index = pd.MultiIndex.from_product([list(best), range(1, len(best) + 1)], names=["measure", "point"])
        table = limits.iloc[np.repeat(np.arange(len(limits)), len(best))].assign(estimate=best.to_numpy().T.ravel())
        fields = self._fields(f"The best point of the ROC curve ({criterion})", resampling)
        return CoordinateIntervals(table.set_axis(index), None, **fields)

    def to_frame(self) -> pd.DataFrame:
        """Every point of the curve, with its threshold and its two-by-two table."""
        return _frame(self.thresholds, at_points(self._tally, slice(None)))

    def plot(
        self, ax: Axes | None = None, *, label: str | None = None, sensitivity: Range = None, specificity: Range = None
    ) -> Axes:
        """The curve. With a range of sensitivity or of specificity, that partial area is shaded."""
        from pyimpl.plots.roc import plot_roc, shade_partial_area

        region, tally = Region.from_options(sensitivity, specificity), self._tally
        curve = {"sensitivity": self.sensitivity, "specificity": self.specificity}
        ax = plot_roc(curve["sensitivity"], curve["specificity"], ax, auc=float(tally.area()[0]), label=label)
        if region.focus is not None:
            shade_partial_area(ax, curve, region.focus, region.low, region.high, area=region.estimate(tally))
        return ax

    def _parts(self) -> Iterable[Part]:
        kind = "DeLong and score" if self.has_score_limits else "DeLong"
        yield self._heading(f"ROC curve of {len(self.sample.observed[0]) + 1:,} points", f"{kind} limits")
        yield self.auc.to_frame().set_axis(["auc"])

    def _score_limits(self, area: float) -> Iterable[float]:
        needed = not self.like and barely_overlap(area, *self.sample.sizes)
        return score_limits(area, *self.sample.sizes, self.level) if needed else ()

    @property
    def _tally(self) -> Tally:
        return self.sample.observed[1]

    def _points(self, thresholds: Floats) -> Ints:
        return np.searchsorted(self.sample.observed[0], self.sample.sign * thresholds)

    def _heading(self, what: str, limits: str) -> str:
        return (
            f"{what}: {self.sample.describe_direction()}\n{self.sample.describe_rows()}; {100 * self.level:g}% {limits}"
        )

    def _fields(self, what: str, resampling: Resampling) -> dict[str, Any]:
        heading = self._heading(what, f"percentile limits from {resampling}")
        return {"heading": heading, "n": self.n, "n_omitted": self.n_omitted, "seed": resampling.seed}


def roc(
    y: Column,
    marker: Column,
    *,
    direction: Direction = "higher",
    level: float = 0.95,
    like: Literal["pROC"] | None = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> ROC:
    """The ROC curve, and its area P(marker of an event > marker of a non-event) + P(they tie) / 2, as pROC::roc.

    `marker` is any score: a risk, a measurement or an ordered categorical. Higher values mean higher risk unless
    `direction` is "lower". With "auto" it is "lower" if the non-events have the higher median, which is pROC's
    default and can make a marker that ranks backwards look good. The limits of `.auc` are those of DeLong, DeLong
    and Clarke-Pearson (Biometrics 1988), in O(n log n). `level` holds for every interval of the curve.

    DeLong's limits are too narrow where the classes barely overlap, and have no width at an AUC of 1. They are then
    extended to score limits. `like="pROC"` keeps pROC's limits there, and in the curve's bootstrap methods.

    >>> from pyimpl import load_dataset
    >>> patients = load_dataset("aSAH")
    >>> curve = roc(patients.outcome, patients.s100b, positive="Poor")
    >>> curve.auc
    Estimate(value=0.7314, se=0.05166, lower=0.6301, upper=0.8326)
    >>> curve.best().threshold.round(3).tolist()
    [0.205]
    """
    level = check_fraction(level, "level")
    check_choice(like, (None, "pROC"), "like")
    (sample,) = read_samples(y, {"marker": marker}, direction, positive, nan_policy)
    return ROC(sample, level, like, n=len(sample.y), n_omitted=sample.n_omitted)


def _targets(threshold: Any, sensitivity: Any, specificity: Any) -> tuple[str, Floats]:
    name, given = one_of(threshold=threshold, sensitivity=sensitivity, specificity=specificity)
    return name, coordinates.check_thresholds(given) if name == "threshold" else coordinates.check_shares(given, name)


def _frame(thresholds: Floats, measures: Measures) -> pd.DataFrame:
    return pd.DataFrame({"threshold": thresholds} | {name: values[0] for name, values in measures.items()})
