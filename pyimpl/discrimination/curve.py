"""The ROC curve of one marker."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_numbers, check_choice, check_fraction
from pyimpl.core.errors import InputError, warn
from pyimpl.core.results import Estimate, Part, RowResult
from pyimpl.core.types import Column, Floats, Ints, Jobs, NanPolicy
from pyimpl.discrimination import coordinates
from pyimpl.discrimination.area import Tally
from pyimpl.discrimination.bootstraps import AreaInterval, CoordinateIntervals, CurveBootstrap
from pyimpl.discrimination.coordinates import COUNTS, RATIOS, Criterion, Measures, at_points, at_shares, one_of
from pyimpl.discrimination.intervals import Resampling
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

    Attributes:
        sample: The outcomes, markers and weights of the rows used.
        level: The confidence level of every interval.
        like: "pROC" if the limits are pROC's however few the rows.
        n: The number of rows used.
        n_omitted: The number of incomplete rows left out.
    """

    sample: MarkerSample
    level: float
    like: str | None = None

    @cached_property
    def auc(self) -> Estimate:
        """The area under the curve, with DeLong's standard error and normal limits, cut off at 0 and 1.

        Where the classes barely overlap, or uneven weights leave one worth under 20 rows, the limits reach as far
        as the score limits too.
        """
        area, variance = self.sample.delong()
        if np.isnan(variance):
            warn("A class has one row only, so the AUC has no standard error or limits.")
        normal = Estimate.normal(area, np.sqrt(variance), self.level)
        limits = [normal.lower, normal.upper, *(() if self.like else self.sample.score_limits(area, self.level))]
        if variance == 0 and not self.has_score_limits:
            warn("The marker is constant or separates the classes fully, so DeLong's limits have no width.")
        return Estimate(area, normal.se, *np.clip([np.min(limits), np.max(limits)], 0, 1).tolist())

    @property
    def has_score_limits(self) -> bool:
        """Whether the limits of `auc` are extended beyond DeLong's."""
        return not self.like and bool(self.sample.score_limits(self._tally.area()[0], self.level))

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
        """The number of rows with the event, whatever their weights."""
        return self.sample.n_events

    @property
    def thresholds(self) -> Floats:
        """Midway between the marker's distinct values, with an infinity at each end."""
        return self.sample.sign * coordinates.thresholds_between(self.sample.observed[0]) + 0.0

    @property
    def sensitivity(self) -> Floats:
        """At each point, the share of events that are positive."""
        return self._tally.curve()[0].ravel()

    @property
    def specificity(self) -> Floats:
        """At each point, the share of non-events that are negative."""
        return self._tally.curve()[1].ravel()

    def partial_auc(self, *, sensitivity: Range = None, specificity: Range = None, standardize: bool = False) -> float:
        """The area over a range of one measure: pROC's `auc(partial.auc=)`.

        Parameters:
            sensitivity: A range of sensitivity, such as (0.8, 1).
            specificity: Or a range of specificity.
            standardize: Rescale a partial area so that the diagonal has 1/2 and a perfect marker 1 (McClish 1989).

        Returns:
            The area. A standardised one below the diagonal is NaN.
        """
        one_of(sensitivity=sensitivity, specificity=specificity)
        return Region.from_options(sensitivity, specificity, standardize).estimate(self._tally)

    def at(self, threshold: Any = None, *, sensitivity: Any = None, specificity: Any = None) -> pd.DataFrame:
        """The coordinates at given values of one of three measures: pROC's `coords`.

        A sensitivity or specificity between two points is interpolated. No threshold gives it, so that is NaN.

        Parameters:
            threshold: One or more values of the marker.
            sensitivity: Or one or more sensitivities.
            specificity: Or one or more specificities.

        Returns:
            A row for each value, with the columns of `to_frame`.
        """
        name, targets = _targets(threshold, sensitivity, specificity)
        if name == "threshold":
            return _frame(targets, at_points(self._tally, self.sample.points(targets)))
        return self._between(*at_shares(self._tally, name, targets))

    def where(self, measure: str, values: Any) -> pd.DataFrame:
        """The coordinates at given values of any measure: pROC's `coords(input=)`. Only points have thresholds.

        Parameters:
            measure: A column of `to_frame`, such as "fp" or "ppv".
            values: One or more values of it.

        Returns:
            The columns of `to_frame`. A threshold, sensitivity, specificity or count has a row for each value, as in
                `at`. The other measures rise and fall, and have one for each place where the curve has the value.
        """
        check_choice(measure, ("threshold", "sensitivity", "specificity", *RATIOS, *COUNTS), "measure")
        if measure in COUNTS:
            measure, values = coordinates.count_as_share(self._tally, measure, as_numbers(values, "values"))
        if measure not in RATIOS:
            return self.at(**{measure: values})
        found = [coordinates.crossings(self._tally, measure, value) for value in as_numbers(values, "values")]
        return pd.concat([self._between(*each) for each in found], ignore_index=True)

    def within(self, *, sensitivity: Range = None, specificity: Range = None) -> pd.DataFrame:
        """The stretch of the curve over a partial area: pROC's `coords` of a curve with `partial.auc`.

        Parameters:
            sensitivity: A range of sensitivity, such as (0.8, 1).
            specificity: Or a range of specificity.

        Returns:
            The rows of `to_frame` in that range, and one for each end of it that lies between points.
        """
        one_of(sensitivity=sensitivity, specificity=specificity)
        return self._between(*Region.from_options(sensitivity, specificity).stretch(self._tally))

    def local_maxima(self, *, sensitivity: Range = None, specificity: Range = None) -> pd.DataFrame:
        """The upper corners of the curve: pROC's `coords("local maximas")`.

        Parameters:
            sensitivity: A range of sensitivity, such as (0.8, 1), outside which no point counts.
            specificity: Or a range of specificity.

        Returns:
            A row for each corner, with the columns of `to_frame`.
        """
        among = Region.from_options(sensitivity, specificity).points(self._tally)
        points = coordinates.corners(self._tally, among, also_without_cases=self.like is not None)
        return _frame(self.thresholds[points], at_points(self._tally, points))

    def best(
        self,
        method: Literal["youden", "closest"] = "youden",
        *,
        cost: float = 1.0,
        prevalence: float = 0.5,
        sensitivity: Range = None,
        specificity: Range = None,
    ) -> pd.DataFrame:
        """The best point: pROC's `coords("best")`.

        Parameters:
            method: "youden" maximises sensitivity + r specificity, and "closest" minimises (1 - sensitivity)^2 +
                r (1 - specificity)^2, where r = (1 - prevalence) / (cost prevalence).
            cost: That of a false negative over that of a false positive.
            prevalence: The share of events where the marker will be used.
            sensitivity: A range of sensitivity, such as (0.8, 1), outside which no point counts.
            specificity: Or a range of specificity.

        Returns:
            A row for each point that ties for the best, with the columns of `to_frame`.
        """
        among = Region.from_options(sensitivity, specificity).points(self._tally)
        points = Criterion(method, cost, prevalence).best(self._tally, _TIED, among)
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
        """The whole or a partial area with percentile limits: `ci.auc(method = "bootstrap")`.

        The limits of a partial area that few rows decide also allow for markers beyond those seen.

        Parameters:
            sensitivity: A range of sensitivity, such as (0.8, 1).
            specificity: Or a range of specificity.
            standardize: Rescale a partial area so that the diagonal has 1/2 and a perfect marker 1 (McClish 1989).
            n_boot: The number of resamples.
            seed: R's `set.seed`. If None, one is drawn and kept in the result.
            stratified: Whether each resample keeps the numbers of events and of non-events.
            n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.

        Returns:
            The area with its limits, and its value in each resample.
        """
        region = Region.from_options(sensitivity, specificity, standardize)
        return self._bootstrap(n_boot, seed, stratified, n_jobs).area(region)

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
        """`at` with percentile limits: `ci.thresholds`, `ci.sp`, `ci.se` and `ci.coords`.

        At a threshold with a nearly empty cell, the limits also hold Jeffreys's. At a sensitivity or specificity
        that few rows decide, they allow for markers beyond those seen.

        Parameters:
            threshold: One or more values of the marker.
            sensitivity: Or one or more sensitivities.
            specificity: Or one or more specificities.
            n_boot: The number of resamples.
            seed: R's `set.seed`. If None, one is drawn and kept in the result.
            stratified: Whether each resample keeps the numbers of events and of non-events.
            n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.

        Returns:
            Each measure at each value, with its limits.
        """
        return self._bootstrap(n_boot, seed, stratified, n_jobs).at(*_targets(threshold, sensitivity, specificity))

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
        """`best`, chosen anew in each resample, with percentile limits: `ci.coords("best")`.

        The lower limit of Youden's index allows for the optimism of choosing the point.

        Parameters:
            method: "youden" maximises sensitivity + r specificity, and "closest" minimises (1 - sensitivity)^2 +
                r (1 - specificity)^2, where r = (1 - prevalence) / (cost prevalence).
            cost: That of a false negative over that of a false positive.
            prevalence: The share of events where the marker will be used.
            ties: A resample with several best points gives one at "random", or with "omit" is left out.
            n_boot: The number of resamples.
            seed: R's `set.seed`. If None, one is drawn and kept in the result.
            stratified: Whether each resample keeps the numbers of events and of non-events.
            n_jobs: The number of workers, which changes no number. They help only with `ties="omit"`: breaking a tie
                takes the next number of pROC's random stream, so each resample must wait for the one before.

        Returns:
            The threshold and each measure at the best point, with their limits.
        """
        check_choice(ties, ("random", "omit"), "ties")
        best = self.best(method, cost=cost, prevalence=prevalence).drop(columns=list(COUNTS))
        return self._bootstrap(n_boot, seed, stratified, n_jobs).best(Criterion(method, cost, prevalence), ties, best)

    def to_frame(self) -> pd.DataFrame:
        """Every point of the curve, with its threshold, its measures and its two-by-two table of counts or weights."""
        return _frame(self.thresholds, at_points(self._tally, slice(None)))

    def plot(
        self, ax: Axes | None = None, *, label: str | None = None, sensitivity: Range = None, specificity: Range = None
    ) -> Axes:
        """The curve, with any partial area shaded.

        Parameters:
            ax: The axes to draw on. By default, those of a new figure.
            label: The curve's name in the legend.
            sensitivity: A range of sensitivity, such as (0.8, 1).
            specificity: Or a range of specificity.

        Returns:
            The axes.
        """
        from pyimpl.plots.roc import plot_roc, shade_partial_area

        region, tally = Region.from_options(sensitivity, specificity), self._tally
        curve = {"sensitivity": self.sensitivity, "specificity": self.specificity}
        ax = plot_roc(curve["sensitivity"], curve["specificity"], ax, auc=float(tally.area()[0]), label=label)
        if region.focus is not None:
            shade_partial_area(ax, curve, region.focus, region.low, region.high, area=region.estimate(tally))
        return ax

    def _parts(self) -> Iterable[Part]:
        kind = "DeLong and score" if self.has_score_limits else "DeLong"
        yield (
            f"ROC curve of {len(self.sample.observed[0]) + 1:,} points: {self.sample.describe_direction()}\n"
            f"{self.sample.describe_rows()}; {100 * self.level:g}% {kind} limits"
        )
        yield self.auc.to_frame().set_axis(["auc"])

    @property
    def _tally(self) -> Tally:
        return self.sample.observed[1]

    def _between(self, measures: Measures, points: Ints) -> pd.DataFrame:
        return _frame(np.where(points[0] < 0, np.nan, self.thresholds[points[0]]), measures)

    def _bootstrap(self, n_boot: int, seed: int | None, stratified: bool, n_jobs: Jobs) -> CurveBootstrap:
        resampling = Resampling.from_options(n_boot, seed, stratified, n_jobs)
        return CurveBootstrap(self.sample, resampling, self.level, plain=self.like is not None)


def roc(
    y: Column,
    marker: Column,
    *,
    weights: Column | None = None,
    direction: Direction = "higher",
    level: float = 0.95,
    like: Literal["pROC"] | None = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> ROC:
    """The ROC curve, and its area P(marker of an event > marker of a non-event) + P(they tie) / 2, as pROC::roc.

    The limits of `.auc` are those of DeLong, DeLong and Clarke-Pearson (Biometrics 1988), in O(n log n). They are too
    narrow where the classes barely overlap, and have no width at an AUC of 1. There they are extended to score limits.

    Parameters:
        y: The binary outcome.
        marker: Any score: a risk, a measurement or an ordered categorical.
        weights: Sampling weights. A pair counts by the product of its weights, and a resampled row keeps its own.
        direction: Whether "higher" or "lower" values mean higher risk. "auto" is "lower" if the non-events have the
            higher median, which is pROC's default and can make a marker that ranks backwards look good.
        level: The confidence level of every interval of the curve.
        like: "pROC" keeps DeLong's and the percentile limits as they are, however few rows decide them. It also
            gives pROC's local maxima, and its version of Obuchowski's variance.
        positive: The value of the outcome that is the event, unless that is 1 or True.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The curve, with its areas, points and bootstraps.

    Examples:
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
    (sample,) = read_samples(y, {"marker": marker}, weights, direction, positive, nan_policy)
    return ROC(sample, level, like, n=len(sample.y), n_omitted=sample.n_omitted)


def check_curve(curve: object) -> ROC:
    if not isinstance(curve, ROC):
        raise InputError(f"curve must be the result of roc(y, marker), not a {type(curve).__name__}.", "curve")
    return curve


def _targets(threshold: Any, sensitivity: Any, specificity: Any) -> tuple[str, Floats]:
    name, given = one_of(threshold=threshold, sensitivity=sensitivity, specificity=specificity)
    return name, coordinates.check_thresholds(given) if name == "threshold" else coordinates.check_shares(given, name)


def _frame(thresholds: Floats, measures: Measures) -> pd.DataFrame:
    return pd.DataFrame({"threshold": thresholds} | {name: values[0] for name, values in measures.items()})
