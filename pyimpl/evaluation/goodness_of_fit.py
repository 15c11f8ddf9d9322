"""Tests of calibration, and the statistics of rms::val.prob."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from pyimpl.core.arrays import quantiles
from pyimpl.core.columns import check_choice, check_whole
from pyimpl.core.errors import InputError, check_key, plural, warn
from pyimpl.core.inputs import MAX_CUTS
from pyimpl.core.resampling import ones
from pyimpl.core.results import HypothesisTest, Part, RowResult
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.evaluation.binary import BinaryResamples
from pyimpl.evaluation.measures import Measures
from pyimpl.evaluation.patients import Patients, read_binary
from pyimpl.kernels.binomial import solve_like_lrm
from pyimpl.kernels.local_linear import lowess
from pyimpl.kernels.ranks import group_starts


@dataclass(frozen=True, eq=False, repr=False)
class ValProb(RowResult):
    """The result of `val_prob`. `result["Eavg"]` is one statistic, under rms's name.

    Attributes:
        statistics: All 18, under rms's names.
        cohort: The outcome of the rows that were used.
    """

    statistics: pd.Series[float]
    cohort: Patients

    __iter__: ClassVar[None] = None

    def __getitem__(self, name: str) -> float:
        check_key(name, self.statistics.index, "statistic")
        return float(self.statistics[name])

    def to_frame(self) -> pd.DataFrame:
        """The statistics, as the column `estimate`."""
        return self.statistics.to_frame("estimate")

    def _parts(self) -> Iterable[Part]:
        return f"Statistics of rms::val.prob\n{self.cohort}", self.to_frame()


def hosmer_lemeshow(
    outcome: Column,
    risk: Column,
    *,
    n_groups: int = 10,
    external: bool = False,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> HypothesisTest:
    """The sum of (observed - expected)^2 / expected, for events and non-events in groups cut at quantiles of risk.

    With g groups it has g - 2 degrees of freedom, as in `ResourceSelection::hoslem.test`. That is for a model fitted to
    these rows (Hosmer and Lemeshow 1980).

    Parameters:
        outcome: 0 and 1, booleans, or any two values with `positive`.
        risk: The predicted risks, from 0 to 1.
        n_groups: How many groups to cut. Ties can leave fewer.
        external: True for a model from other data, which gives g degrees of freedom.
        positive: The value of a binary outcome that is the event, unless that is 1 or True.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The chi-squared test.

    Examples:
        >>> hosmer_lemeshow([0, 0, 0, 1, 1, 1], [0.2, 0.2, 0.5, 0.5, 0.8, 0.8], n_groups=3)
        Hosmer-Lemeshow test (3 groups, 6 rows): 1 on 1 df, p = 0.3173
    """
    check_choice(external, (False, True), "external")
    cohort, risks = read_binary(outcome, risk, None, positive, nan_policy)
    sample = Measures(cohort, risks).whole
    starts = group_starts(sample.risk, sample.rows[0], check_whole(n_groups, "n_groups", low=2, high=MAX_CUTS))
    if (df := len(starts) - (0 if external else 2)) < 1:
        raise InputError(
            f"The risks fall into {plural(len(starts), 'group')}, which leaves the test no degrees of freedom. Ask "
            "for more groups, or pass external=True if the model was not fitted to these rows.",
            "n_groups",
        )
    observed = np.add.reduceat(np.concatenate([sample.cases, sample.controls]), starts, axis=1)
    expected = np.add.reduceat(sample.rows * [sample.risk, 1 - sample.risk], starts, axis=1)
    if not expected.all():
        warn("The Hosmer-Lemeshow statistic is NaN: all risks in one group are exactly 0, or all exactly 1.")
    statistic = ((observed - expected) ** 2 / np.where(expected > 0, expected, np.nan)).sum()
    return HypothesisTest.chi_squared(f"Hosmer-Lemeshow test ({len(starts)} groups, {cohort.n:,} rows)", statistic, df)


def spiegelhalter(
    outcome: Column, risk: Column, *, positive: Hashable | None = None, nan_policy: NanPolicy = "raise"
) -> HypothesisTest:
    """The test that the Brier score is as the risks expect (Spiegelhalter 1986).

    z = sum (y - p)(1 - 2p) / sqrt(sum (1 - 2p)^2 p (1 - p)).

    Parameters:
        outcome: 0 and 1, booleans, or any two values with `positive`.
        risk: The predicted risks, from 0 to 1.
        positive: The value of a binary outcome that is the event, unless that is 1 or True.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The two-sided z test.

    Examples:
        >>> spiegelhalter([0, 1, 1], [0.25, 0.25, 0.25])
        Spiegelhalter's z test (3 rows): 1.667, p = 0.09558
    """
    return _spiegelhalter(*read_binary(outcome, risk, None, positive, nan_policy))


def val_prob(
    outcome: Column, risk: Column, *, positive: Hashable | None = None, nan_policy: NanPolicy = "raise"
) -> ValProb:
    """The 18 statistics of `rms::val.prob`, under its names (Harrell, Regression Modeling Strategies).

    R2 and the discrimination index D compare the risks with the event rate, and the unreliability U compares them
    with their logistic recalibration, whose coefficients are Intercept and Slope. That intercept is fitted together
    with the slope, so it is not the `calibration_intercept` of `evaluate`. Q is D - U. Emax, E90 and Eavg summarise
    the distance from the lowess curve, and S is Spiegelhalter's test.

    Unlike rms, this keeps rows with a risk of exactly 0 or 1. What needs their logit is then NaN.

    Parameters:
        outcome: 0 and 1, booleans, or any two values with `positive`.
        risk: The predicted risks, from 0 to 1.
        positive: The value of a binary outcome that is the event, unless that is 1 or True.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The statistics, by name.

    Examples:
        >>> val_prob([0, 1, 0, 1], [0.2, 0.4, 0.6, 0.8])["C (ROC)"]
        0.75
    """
    cohort, risks = read_binary(outcome, risk, None, positive, nan_policy)
    measures, n = Measures(cohort, risks), cohort.n
    sample, (area, r2, brier, loglik) = (
        measures.whole,
        measures(ones(n), ["auroc", "r2_nagelkerke", "brier", "loglik"])[0],
    )
    intercept, slope, best, df = _recalibrated(sample)
    gain = HypothesisTest.chi_squared("D", 2 * (loglik - sample.null_loglik[0]), 1)
    misfit = HypothesisTest.chi_squared("U", 2 * (best - loglik), df)
    d, u = (gain.statistic - 1) / n, (misfit.statistic - df) / n
    error, z = np.abs(lowess(risks, 1.0 * cohort.event, ones(n), risks)[0] - risks), _spiegelhalter(cohort, risks)
    statistics = {
        "Dxy": 2 * area - 1,
        "C (ROC)": area,
        "R2": r2,
        "D": d,
        "D:Chi-sq": gain.statistic,
        "D:p": gain.p_value,
        "U": u,
        "U:Chi-sq": misfit.statistic,
        "U:p": misfit.p_value,
        "Q": d - u,
        "Brier": brier,
        "Intercept": intercept,
        "Slope": slope,
        "Emax": error.max(),
        "E90": quantiles(error, [0.9])[0],
        "Eavg": error.mean(),
        "S:z": z.statistic,
        "S:p": z.p_value,
    }
    return ValProb(pd.Series(statistics, dtype=float), cohort, n=cohort.n, n_omitted=cohort.n_omitted)


def _recalibrated(sample: BinaryResamples) -> tuple[float, float, float, int]:
    """The intercept, slope, log-likelihood and degrees of freedom of lrm's fit on logit risk."""
    line = sample.recalibration
    if not line.finite[0] or line.separated[0]:
        cause = "the risks separate events from non-events" if line.finite[0] else "a risk is exactly 0 or 1"
        warn(f"Intercept, Slope and the statistics that need them are NaN: {cause}, so the fit is infinite.")
        return np.nan, np.nan, np.nan, 2
    if len(sample.risk) == 1:
        warn("Slope is NaN: all risks are the same.")
        return np.log(sample.events[0] / sample.nonevents[0]), np.nan, sample.null_loglik[0], 1
    fit = solve_like_lrm(line.design, line.y, line.counts)
    return fit.coef[0, 0], fit.coef[0, 1], fit.loglik[0], 2


def _spiegelhalter(cohort: Patients, risk: Floats) -> HypothesisTest:
    variance = ((1 - 2 * risk) ** 2 * risk * (1 - risk)).sum()
    if not variance:
        warn("Spiegelhalter's z is NaN: every risk is 0, 0.5 or 1, so the Brier score has no variance.")
    name = f"Spiegelhalter's z test ({cohort.n:,} rows)"
    return HypothesisTest.normal(name, float((cohort.event - risk) @ (1 - 2 * risk)), np.sqrt(variance or np.nan))
