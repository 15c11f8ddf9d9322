"""The bootstrap test of two ROC curves, of which one or both are smoothed."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError
from pyimpl.core.results import HypothesisTest, Part, RowResult
from pyimpl.core.types import Floats, Ints, Jobs
from pyimpl.discrimination.comparison import ALTERNATIVES, p_value_of, resampled_covariance, standardized, strata_of_two
from pyimpl.discrimination.curve import ROC, check_curve
from pyimpl.discrimination.intervals import Resampling
from pyimpl.discrimination.partial import Region
from pyimpl.discrimination.sample import MarkerSample
from pyimpl.discrimination.smooth_curve import SmoothROC


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SmoothROCComparison(HypothesisTest, RowResult):
    """The result of `compare_smooth_roc`.

    Attributes:
        statistic: The difference over its standard error.
        p_value: For the alternative that was asked for.
        table: The estimate and standard error of "a", "b" and their "difference", which is a - b.
        covariance: That of the two estimates.
        resampling: How resamples were drawn.
    """

    table: pd.DataFrame
    covariance: pd.DataFrame
    resampling: Resampling

    def _parts(self) -> Iterable[Part]:
        test = HypothesisTest(self.method, self.statistic, self.p_value)
        return f"{test!r}\n{self._rows()}; {self.resampling}", self.table


def compare_smooth_roc(
    a: SmoothROC | ROC,
    b: SmoothROC | ROC,
    *,
    paired: bool,
    sensitivity: float | tuple[float, float] | None = None,
    specificity: float | tuple[float, float] | None = None,
    standardize: bool = False,
    alternative: Literal["two-sided", "greater", "less"] = "two-sided",
    n_boot: int = 2000,
    seed: int | None = None,
    stratified: bool = True,
    n_jobs: Jobs = None,
) -> SmoothROCComparison:
    """Test whether two smoothed curves have the same area, by smoothing each resample anew, as pROC::roc.test.

    Parameters:
        a: A result of `smooth_roc`.
        b: Another. One of the two may be a result of `roc`, which stays as it is.
        paired: Whether both are of the same patients, in the same order. Neither may then have left out a row.
        sensitivity: A range compares partial areas, and a single value compares the specificities there.
        specificity: Or likewise for specificity.
        standardize: Rescale a partial area so that the diagonal has 1/2 and a perfect marker 1.
        alternative: "greater" is that a is the better.
        n_boot: The number of resamples.
        seed: R's `set.seed`. If None, one is drawn and kept in the result.
        stratified: Whether each resample keeps the numbers of events and of non-events.
        n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.

    Returns:
        Both estimates and their difference, with the test.

    Examples:
        >>> from pyimpl import load_dataset, roc, smooth_roc
        >>> patients = load_dataset("aSAH")
        >>> a, b = (smooth_roc(roc(patients.outcome == "Poor", patients[name])) for name in ("s100b", "ndka"))
        >>> compare_smooth_roc(a, b, paired=True, n_boot=50, seed=1).statistic > 0
        True
    """
    check_choice(paired, (True, False), "paired")
    check_choice(alternative, ALTERNATIVES, "alternative")
    if not (isinstance(a, SmoothROC) or isinstance(b, SmoothROC)):
        raise InputError("a or b must be the result of smooth_roc. Other curves are for compare_roc.", "a")
    first, second = (check_curve(curve.curve if isinstance(curve, SmoothROC) else curve).sample for curve in (a, b))
    if paired and (first.n_omitted or second.n_omitted or not np.array_equal(first.y, second.y)):
        raise InputError(
            "Paired curves need the same outcomes in the same order. Drop incomplete rows before building either.",
            "paired",
        )
    region = Region.from_options(sensitivity, specificity, standardize, point=True)
    resampling, n = Resampling.from_options(n_boot, seed, stratified, n_jobs), len(first.y)

    def both(rows: Ints) -> Floats:
        one, other = first[rows[:n]], second[rows if paired else rows[n:] - n]
        with suppress(InputError):
            if all(0 < drawn.n_events < len(drawn.y) for drawn in (one, other)):
                return np.concatenate([_measure(a, one, region), _measure(b, other, region)])
        return np.full(2, np.nan)

    strata, cause = strata_of_two(first, second, stratified=stratified, paired=paired), " or could not be smoothed"
    covariance = resampled_covariance(
        resampling.replicates(lambda block: np.array([*map(both, block.rows)]), strata, cause)
    )
    one, other = (_estimate(curve, region) for curve in (a, b))
    estimate, se, rows = [one, other, one - other], np.sqrt(np.diag(covariance)), ["a", "b", "difference"]
    statistic = standardized(estimate[2], se[2], None)
    name = f"{'Paired' if paired else 'Unpaired'} bootstrap test of the {region}, with smoothing"
    return SmoothROCComparison(
        method=name + ALTERNATIVES[alternative],
        statistic=statistic,
        p_value=p_value_of(statistic, None, alternative),
        table=pd.DataFrame({"estimate": estimate, "se": se}, rows),
        covariance=pd.DataFrame(covariance[:2, :2], rows[:2], rows[:2]),
        resampling=resampling,
        n=n if paired else n + len(second.y),
        n_omitted=first.n_omitted + second.n_omitted,
        seed=resampling.seed,
    )


def _measure(curve: SmoothROC | ROC, drawn: MarkerSample, region: Region) -> Floats:
    return curve.smoother.measure(drawn, region) if isinstance(curve, SmoothROC) else region.measure(drawn.observed[1])


def _estimate(curve: SmoothROC | ROC, region: Region) -> float:
    if isinstance(curve, SmoothROC):
        return curve.smoother.estimate(curve.curve.sample, region)
    return region.estimate(curve.sample.observed[1])
