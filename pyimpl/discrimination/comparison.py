"""Tests of two ROC curves, from the same patients or from different ones."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import check_choice, check_fraction
from pyimpl.core.errors import InputError, warn
from pyimpl.core.plans import Block
from pyimpl.core.results import Estimate, EstimateTable, HypothesisTest, Part, normal_quantile
from pyimpl.core.types import Column, Floats, Ints, Jobs, NanPolicy
from pyimpl.discrimination.area import Tally
from pyimpl.discrimination.curve import ROC
from pyimpl.discrimination.intervals import Resampling, curve_intervals, rest_on_few
from pyimpl.discrimination.partial import Region
from pyimpl.discrimination.sample import Direction, MarkerSample, read_two_samples

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS = ["a", "b", "difference"]
ALTERNATIVES = {"two-sided": "", "greater": " (one-sided, a > b)", "less": " (one-sided, a < b)"}
_ROUNDING = 1e-15
# With fewer rows than this beyond a point or the middle of a range, resamples miss most of a difference's variance.
_FEWEST_BEYOND = 1.5


@dataclass(frozen=True, eq=False, repr=False)
class ROCComparison(EstimateTable):
    """The result of `compare_roc`.

    Attributes:
        table: The rows "a", "b" and "difference", which is a - b.
        method: The name of the test.
        statistic: The difference over its standard error.
        p_value: For the alternative that was asked for.
        df: Welch's degrees of freedom, or None where the statistic is normal.
        covariance: That of the two estimates.
        curves: Those of a and of b.
        resampling: How resamples were drawn, or None for DeLong's test.
        paired: Whether both markers are of the same patients.
        region: The area or point that was compared.
    """

    method: str
    statistic: float
    p_value: float
    df: float | None
    covariance: pd.DataFrame
    curves: tuple[ROC, ROC]
    resampling: Resampling | None
    paired: bool
    region: Region

    @property
    def difference(self) -> Estimate:
        """The estimate of a less that of b, with its limits."""
        return self["difference"]

    @property
    def seed(self) -> int | None:
        """That of the resamples, or None for DeLong's test."""
        return self.resampling.seed if self.resampling else None

    def plot(self, ax: Axes | None = None, *, labels: tuple[str, str] = ("a", "b")) -> Axes:
        """Both curves.

        Parameters:
            ax: The axes to draw on. By default, those of a new figure.
            labels: Their names in the legend.

        Returns:
            The axes.
        """
        return self.curves[1].plot(self.curves[0].plot(ax, label=labels[0]), label=labels[1])

    def _parts(self) -> Iterable[Part]:
        samples = "\n".join(
            f"{name}: {curve.sample.describe_rows()}; {curve.sample.describe_direction()}"
            for name, curve in zip("ab", self.curves, strict=True)
        )
        limits = f"{100 * self.curves[0].level:g}% limits from " + (
            f"the standard errors of {self.resampling}" if self.resampling else "DeLong's standard errors"
        )
        test = HypothesisTest(self.method, self.statistic, self.p_value, self.df)
        return f"{test!r}\n{samples}\n{limits}", self.table


def compare_roc(
    y: Column,
    a: Column,
    b: Column,
    *,
    y_b: Column | None = None,
    weights: Column | None = None,
    weights_b: Column | None = None,
    method: Literal["delong", "bootstrap"] | None = None,
    sensitivity: float | tuple[float, float] | None = None,
    specificity: float | tuple[float, float] | None = None,
    standardize: bool = False,
    alternative: Literal["two-sided", "greater", "less"] = "two-sided",
    n_boot: int = 2000,
    seed: int | None = None,
    stratified: bool = True,
    direction: Direction = "higher",
    level: float = 0.95,
    like: Literal["pROC"] | None = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: Jobs = None,
) -> ROCComparison:
    """Test whether markers `a` and `b` have the same AUC, by (AUC of a - AUC of b) / se, as pROC::roc.test.

    Where few rows decide, each marker's limits reach as far as those of `roc` and its methods, and a difference at a
    point with only one row beyond it has none. A difference with a standard error of 0 has no test and no limits.

    Parameters:
        y: The binary outcome.
        a: One marker.
        b: The other, of the same patients unless there is a `y_b`.
        y_b: The outcomes that go with `b`, if it is from other patients. DeLong's statistic is then referred to t,
            with Welch's degrees of freedom.
        weights: Sampling weights of the patients in `y`.
        weights_b: Those of the patients in `y_b`.
        method: Where the standard error comes from. By default "delong" for whole areas, and otherwise "bootstrap".
        sensitivity: A range compares partial areas, and a single value compares the specificities there.
        specificity: Or likewise for specificity.
        standardize: Rescale a partial area so that the diagonal has 1/2 and a perfect marker 1 (McClish 1989).
        alternative: "greater" is that a is the better. The limits are two-sided in any case.
        n_boot: The number of resamples.
        seed: R's `set.seed`. If None, one is drawn and kept in the result.
        stratified: Whether each resample keeps the numbers of events and of non-events.
        direction: Whether "higher" or "lower" values mean higher risk. "auto" is "lower" if the non-events have the
            higher median, which is pROC's default and can make a marker that ranks backwards look good.
        level: The confidence level.
        like: "pROC" keeps the plain limits and the test, however few rows decide them.
        positive: The value of the outcome that is the event, unless that is 1 or True.
        nan_policy: "omit" leaves out the incomplete rows. A paired test then uses those that have both markers.
        n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.

    Returns:
        Both estimates and their difference, with the test.

    Examples:
        >>> from pyimpl import load_dataset
        >>> patients = load_dataset("aSAH")
        >>> test = compare_roc(patients.outcome, patients.s100b, patients.wfns, positive="Poor")
        >>> round(test.statistic, 3), round(test.p_value, 4)
        (-2.209, 0.0272)
    """
    check_choice(method, (None, "delong", "bootstrap"), "method")
    check_choice(alternative, ALTERNATIVES, "alternative")
    check_choice(like, (None, "pROC"), "like")
    level, target = (
        check_fraction(level, "level"),
        Region.from_options(sensitivity, specificity, standardize, point=True),
    )
    if method == "delong" and target.focus is not None:
        raise InputError(f'DeLong\'s test is for the whole AUC. For the {target}, use method="bootstrap".', "method")
    resampled = method == "bootstrap" or target.focus is not None
    resampling = Resampling.from_options(n_boot, seed, stratified, n_jobs) if resampled else None
    paired = y_b is None
    if (weights_b is None) != (paired or weights is None):
        raise InputError(
            "weights_b= has the weights of the patients in y_b=, and is needed exactly when both y_b= and weights= "
            "are given. For a cohort without weights, pass ones.",
            "weights_b",
        )
    first, second = read_two_samples(y, a, b, y_b, weights, weights_b, direction, positive, nan_policy)

    df = None
    if resampling:
        covariance = _bootstrap(first, second, target.measure, resampling, paired=paired)
    elif paired:
        covariance = _paired_delong(first, second)
    else:
        covariance, df = _unpaired_delong(first, second)
    one, other = (target.estimate(sample.observed[1]) for sample in (first, second))
    estimate, se = np.array([one, other, one - other]), np.sqrt(np.diag(covariance))
    statistic = standardized(estimate[2], se[2], like)
    normal = normal_quantile(level)
    multiple = normal if df is None else special.stdtrit(df, (1 + level) / 2)
    margin = se * [normal, normal, np.nan if np.isnan(statistic) else multiple]
    lower, upper = np.maximum(estimate - margin, [0, 0, -np.inf]), np.minimum(estimate + margin, [1, 1, np.inf])
    curves = [ROC(sample, level, like, n=len(sample.y), n_omitted=sample.n_omitted) for sample in (first, second)]
    for row, curve in enumerate(curves):
        limits = [lower[row], upper[row]]
        if target.focus is None and curve.has_score_limits:
            limits += [curve.auc.lower, curve.auc.upper]
        elif resampling and target.focus and not like:
            limits += _few_row_limits(curve, target, estimate[row], resampling)
            if _lies_beyond_the_rows(curve.sample, target):
                lower[2] = upper[2] = np.nan
        lower[row], upper[row] = min(limits), max(limits)
    name = f"{'Paired' if paired else 'Unpaired'} {'bootstrap' if resampled else 'DeLong'} test of the {target}"
    return ROCComparison(
        pd.DataFrame({"estimate": estimate, "se": se, "lower": lower, "upper": upper}, _ROWS),
        method=name + ALTERNATIVES[alternative],
        statistic=statistic,
        p_value=p_value_of(statistic, df, alternative),
        df=df,
        covariance=pd.DataFrame(covariance[:2, :2], _ROWS[:2], _ROWS[:2]),
        curves=(curves[0], curves[1]),
        resampling=resampling,
        paired=paired,
        region=target,
    )


def _few_row_limits(curve: ROC, target: Region, estimate: float, resampling: Resampling) -> list[float]:
    """What one marker's limits must also hold. Where there are rows enough, that is nothing."""
    tally = curve.sample.observed[1]
    if not (few := rest_on_few(curve.sample, *target.middle(tally))).any():
        return []
    table, _ = curve_intervals(
        curve.sample, lambda drawn: target.measure(drawn)[:, None], np.array([estimate]), resampling, curve.level, few
    )
    return [table["lower"].item(), table["upper"].item()]


def _lies_beyond_the_rows(sample: MarkerSample, target: Region) -> bool:
    sensitivity, specificity = target.middle(sample.observed[1])
    n, share = (sample.sizes[0], sensitivity) if target.focus == "sensitivity" else (sample.sizes[1], specificity)
    return bool(n * np.minimum(share, 1 - share).item() < _FEWEST_BEYOND)


def _paired_delong(first: MarkerSample, second: MarkerSample) -> Floats:
    """(3, 3), of both areas and of their difference, whose variance would lose its digits if found by subtraction."""
    one, other = first.influence(), second.influence()
    influences = np.array([one, other, one - other])
    return influences @ influences.T


def _unpaired_delong(first: MarkerSample, second: MarkerSample) -> tuple[Floats, float | None]:
    one, other = first.delong()[1], second.delong()[1]
    spread = one**2 / (sum(first.sizes) - 1) + other**2 / (sum(second.sizes) - 1)
    covariance = np.array([[one, 0, one], [0, other, -other], [one, -other, one + other]])
    return covariance, (one + other) ** 2 / spread if spread else None


def _bootstrap(
    first: MarkerSample,
    second: MarkerSample,
    statistic: Callable[[Tally], Floats],
    resampling: Resampling,
    *,
    paired: bool,
) -> Floats:
    def both(block: Block) -> Floats:
        tallies = first.tally(block.training[:, : len(first.y)]), second.tally(block.training[:, -len(second.y) :])
        values = np.column_stack([statistic(tally) for tally in tallies])
        return np.where(np.isnan(values).any(axis=1, keepdims=True), np.nan, values)

    strata = strata_of_two(first, second, stratified=resampling.stratified, paired=paired)
    return resampled_covariance(resampling.replicates(both, strata))


def strata_of_two(first: MarkerSample, second: MarkerSample, *, stratified: bool, paired: bool) -> list[Ints]:
    """The rows of other patients are numbered after those of the first."""
    others = [] if paired else [len(first.y) + rows for rows in second.strata(stratified)]
    return first.strata(stratified) + others


def resampled_covariance(replicates: Floats) -> Floats:
    """(3, 3), of both columns and of their difference."""
    usable = replicates[~np.isnan(replicates[:, 0])]
    if len(usable) < 2:
        raise InputError(
            "Fewer than two resamples gave both estimates. Use stratified=True, or a larger n_boot.", "n_boot"
        )
    return np.cov([*usable.T, usable[:, 0] - usable[:, 1]])


def standardized(difference: float, se: float, like: str | None) -> float:
    if se > _ROUNDING or np.isnan(difference):
        return float(difference / se) if se else np.nan
    if abs(difference) <= _ROUNDING:
        return 0.0
    outcome = "pROC's test overstates the evidence" if like else "there is no test"
    warn(f"The difference has a standard error of 0, so {outcome}.")
    return float(np.copysign(np.inf, difference)) if like else np.nan


def p_value_of(statistic: float, df: float | None, alternative: str) -> float:
    quantile = {"two-sided": -abs(statistic), "greater": -statistic, "less": statistic}[alternative]
    tail = special.ndtr(quantile) if df is None else special.stdtr(df, quantile)
    return float(2 * tail if alternative == "two-sided" else tail)
