"""The smoothed ROC curve of one marker."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, check_whole, is_number
from pyimpl.core.errors import InputError, warn
from pyimpl.core.inputs import MAX_POINTS
from pyimpl.core.results import Part, RowResult
from pyimpl.core.types import Floats, Ints, Jobs
from pyimpl.discrimination import smoothers
from pyimpl.discrimination.area import Tally
from pyimpl.discrimination.bootstraps import AreaInterval, CoordinateIntervals
from pyimpl.discrimination.coordinates import RATIOS, Criterion, Measures, at_points, at_shares, check_shares, one_of
from pyimpl.discrimination.curve import ROC, Range, check_curve
from pyimpl.discrimination.intervals import Resampling, interval_table
from pyimpl.discrimination.partial import Region
from pyimpl.discrimination.sample import MarkerSample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Pairs that share a point of the grid count as ties, which pulls the area towards 1/2.
_MOST_TIED = 0.1


@dataclass(frozen=True)
class CurveSmoother:
    method: str
    n_points: int
    bandwidth: float | None

    def area(self, sample: MarkerSample) -> float:
        return smoothers.binormal_area(sample) if self.method == "binormal" else float(self.tally(sample).area()[0])

    def estimate(self, sample: MarkerSample, region: Region) -> float:
        return region.estimate(self.tally(sample)) if region.focus else self.area(sample)

    def measure(self, sample: MarkerSample, region: Region) -> Floats:
        return region.measure(self.tally(sample)) if region.focus else np.array([self.area(sample)])

    def tally(self, sample: MarkerSample) -> Tally:
        """Each class keeps its total, so that counts and predictive values are those expected of the sample."""
        if self.method == "binormal":
            cases, controls = smoothers.binormal(sample, self.n_points)
        elif self.method == "density":
            cases, controls = smoothers.kernel_densities(sample, self.n_points, self.bandwidth)
        else:
            cases, controls = smoothers.fitted_densities(sample, self.n_points, self.method)
        if not (cases.any() and controls.any()):
            raise InputError("A class lies between the points of the grid. Raise n_points or bandwidth.", "n_points")
        seen = sample.observed[1]
        return Tally(
            cases[None] / cases.sum() * seen.cases.sum(), controls[None] / controls.sum() * seen.controls.sum()
        )


@dataclass(frozen=True, eq=False, repr=False)
class SmoothROC(RowResult):
    """The result of `smooth_roc`. Its points have no thresholds.

    Attributes:
        curve: The curve that was smoothed.
        smoother: The method, with its options.
    """

    curve: ROC
    smoother: CurveSmoother

    @property
    def auc(self) -> float:
        """The exact area of a binormal curve, and otherwise that under the straight lines between the points."""
        return self.smoother.area(self.curve.sample)

    @property
    def sensitivity(self) -> Floats:
        """At each point, falling from 1."""
        return self._tally.curve()[0].ravel()

    @property
    def specificity(self) -> Floats:
        """At each point, rising from 0."""
        return self._tally.curve()[1].ravel()

    def partial_auc(self, *, sensitivity: Range = None, specificity: Range = None, standardize: bool = False) -> float:
        """The area over a range of one measure, as for the curve itself.

        Parameters:
            sensitivity: A range of sensitivity, such as (0.8, 1).
            specificity: Or a range of specificity.
            standardize: Rescale the area so that the diagonal has 1/2 and a perfect marker 1.

        Returns:
            The area.
        """
        one_of(sensitivity=sensitivity, specificity=specificity)
        return Region.from_options(sensitivity, specificity, standardize).estimate(self._tally)

    def at(self, *, sensitivity: Any = None, specificity: Any = None) -> pd.DataFrame:
        """The coordinates at given values of one measure: pROC's `coords`.

        Parameters:
            sensitivity: One or more sensitivities.
            specificity: Or one or more specificities.

        Returns:
            A row for each value, with the columns of `to_frame`.
        """
        name, given = one_of(sensitivity=sensitivity, specificity=specificity)
        return _frame(at_shares(self._tally, name, check_shares(given, name))[0])

    def within(self, *, sensitivity: Range = None, specificity: Range = None) -> pd.DataFrame:
        """The stretch of the curve over a partial area: pROC's `coords` of a curve with `partial.auc`.

        Parameters:
            sensitivity: A range of sensitivity, such as (0.8, 1).
            specificity: Or a range of specificity.

        Returns:
            The rows of `to_frame` in that range, and one for each end of it that lies between points.
        """
        one_of(sensitivity=sensitivity, specificity=specificity)
        return _frame(Region.from_options(sensitivity, specificity).stretch(self._tally)[0])

    def best(
        self,
        method: Literal["youden", "closest"] = "youden",
        *,
        cost: float = 1.0,
        prevalence: float = 0.5,
        sensitivity: Range = None,
        specificity: Range = None,
    ) -> pd.DataFrame:
        """The best of the points, by the criteria of `ROC.best`.

        Parameters:
            method: "youden" or "closest".
            cost: That of a false negative over that of a false positive.
            prevalence: The share of events where the marker will be used.
            sensitivity: A range of sensitivity, such as (0.8, 1), outside which no point counts.
            specificity: Or a range of specificity.

        Returns:
            A row for each point that ties for the best, with the columns of `to_frame`.
        """
        among = Region.from_options(sensitivity, specificity).points(self._tally)
        return _frame(at_points(self._tally, Criterion(method, cost, prevalence).best(self._tally, 0, among)))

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
        """The whole or a partial area with percentile limits, from smoothing each resample anew: pROC's `ci.auc`.

        Parameters:
            sensitivity: A range of sensitivity, such as (0.8, 1).
            specificity: Or a range of specificity.
            standardize: Rescale a partial area so that the diagonal has 1/2 and a perfect marker 1.
            n_boot: The number of resamples.
            seed: R's `set.seed`. If None, one is drawn and kept in the result.
            stratified: Whether each resample keeps the numbers of events and of non-events.
            n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.

        Returns:
            The area with its limits, and its value in each resample.
        """
        region = Region.from_options(sensitivity, specificity, standardize)
        resampling = Resampling.from_options(n_boot, seed, stratified, n_jobs)
        estimate = np.array([self.smoother.estimate(self.curve.sample, region)])
        areas = self._replicates(lambda drawn: self.smoother.measure(drawn, region), 1, resampling)
        value, se, lower, upper, median = interval_table(estimate, areas, self.curve.level).iloc[0]
        return AreaInterval(value, se, lower, upper, median, areas[:, 0], **self._fields(f"The {region}", resampling))

    def bootstrap_at(
        self,
        *,
        sensitivity: Any = None,
        specificity: Any = None,
        n_boot: int = 2000,
        seed: int | None = None,
        stratified: bool = True,
        n_jobs: Jobs = None,
    ) -> CoordinateIntervals:
        """`at` with percentile limits, from smoothing each resample anew: pROC's `ci.se`, `ci.sp` and `ci.coords`.

        Parameters:
            sensitivity: One or more sensitivities.
            specificity: Or one or more specificities.
            n_boot: The number of resamples.
            seed: R's `set.seed`. If None, one is drawn and kept in the result.
            stratified: Whether each resample keeps the numbers of events and of non-events.
            n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.

        Returns:
            Each measure at each value, with its limits.
        """
        name, given = one_of(sensitivity=sensitivity, specificity=specificity)
        targets, resampling = check_shares(given, name), Resampling.from_options(n_boot, seed, stratified, n_jobs)
        names = ("sensitivity", "specificity", *RATIOS)

        def measures(sample: MarkerSample) -> Floats:
            found = at_shares(self.smoother.tally(sample), name, targets)[0]
            return np.concatenate([found[key][0] for key in names])

        estimate = measures(self.curve.sample)
        table = interval_table(estimate, self._replicates(measures, len(estimate), resampling), self.curve.level)
        table.index = pd.MultiIndex.from_product([names, targets.tolist()], names=["measure", f"at {name}"])
        return CoordinateIntervals(table, name, **self._fields("Points", resampling))

    def to_frame(self) -> pd.DataFrame:
        """Every point, with its measures and its expected counts."""
        return _frame(at_points(self._tally, slice(None)))

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The curve.

        Parameters:
            ax: The axes to draw on. By default, those of a new figure.
            label: The curve's name in the legend, by default that of the method.

        Returns:
            The axes.
        """
        from pyimpl.plots.roc import plot_roc

        name = self.smoother.method.capitalize() if label is None else label
        return plot_roc(self.sensitivity, self.specificity, ax, auc=self.auc, label=name)

    def _parts(self) -> Iterable[Part]:
        return self._heading, pd.DataFrame({"auc": [self.auc, self.curve._tally.area()[0]]}, ["smoothed", "empirical"])

    def _replicates(self, measure: Callable[[MarkerSample], Floats], size: int, resampling: Resampling) -> Floats:
        sample = self.curve.sample

        def line(rows: Ints) -> Floats:
            drawn = sample[rows]
            with suppress(InputError):
                if 0 < drawn.n_events < len(rows):
                    return measure(drawn)
            return np.full(size, np.nan)

        strata, cause = sample.strata(resampling.stratified), " or could not be smoothed"
        return resampling.replicates(lambda block: np.array([*map(line, block.rows)]), strata, cause)

    def _fields(self, what: str, resampling: Resampling) -> dict[str, Any]:
        heading = f"{self._heading}\n{what}, with {100 * self.curve.level:g}% percentile limits from {resampling}"
        return {"heading": heading, "n": self.n, "n_omitted": self.n_omitted, "seed": resampling.seed}

    @property
    def _heading(self) -> str:
        sample = self.curve.sample
        return f"Smoothed ROC curve ({self.smoother.method}): {sample.describe_direction()}\n{sample.describe_rows()}"

    @cached_property
    def _tally(self) -> Tally:
        return self.smoother.tally(self.curve.sample)


def smooth_roc(
    curve: ROC,
    method: Literal["binormal", "density", "normal", "lognormal", "exponential"] = "binormal",
    *,
    n_points: int = 512,
    bandwidth: float | None = None,
) -> SmoothROC:
    """A smooth version of a ROC curve, as pROC::smooth.

    Parameters:
        curve: The result of `roc`.
        method: "binormal" is a straight line through the normal quantiles of the points. "density" is from a kernel
            density in each class. The others fit that distribution in each class, cut off at the markers' range.
        n_points: The size of the grid.
        bandwidth: For "density", the standard deviation of its normal kernel. By default, R's `bw.nrd0` of all markers.

    Returns:
        The curve, with its areas and points.

    Examples:
        >>> from pyimpl import load_dataset, roc
        >>> patients = load_dataset("aSAH")
        >>> round(smooth_roc(roc(patients.outcome, patients.s100b, positive="Poor")).auc, 2)
        0.74
    """
    check_choice(method, ("binormal", "density", *smoothers.LOG_DENSITIES), "method")
    if bandwidth is not None and not (method == "density" and is_number(bandwidth) and bandwidth > 0):
        raise InputError(
            f'bandwidth is a positive number, and for method="density" only. It is {bandwidth!r}.', "bandwidth"
        )
    if check_curve(curve).sample.weights is not None and method != "binormal":
        raise InputError('A curve with weights can be smoothed only with method="binormal".', "method")
    smoother = CurveSmoother(method, check_whole(n_points, "n_points", low=3, high=MAX_POINTS), bandwidth)
    smooth = SmoothROC(curve, smoother, n=curve.n, n_omitted=curve.n_omitted)
    if (tied := np.diff(-smooth.sensitivity) @ np.diff(smooth.specificity)) > _MOST_TIED:
        warn(
            f"The grid is so coarse that {tied:.0%} of pairs tie on it, which moves the area towards 1/2. "
            "Raise n_points, or take the logarithm of a marker with extreme values."
        )
    return smooth


def _frame(measures: Measures) -> pd.DataFrame:
    return pd.DataFrame({name: values[0] for name, values in measures.items()})
