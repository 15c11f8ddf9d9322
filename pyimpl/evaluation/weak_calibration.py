"""Calibration at a horizon in a few numbers: O:E, and the intercept and slope from pseudo-values."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pyimpl.core.columns import check_choice, check_fraction
from pyimpl.core.errors import InfiniteEstimateError, InputError, warn
from pyimpl.core.results import Estimate, EstimateTable, HypothesisTest, Part, RowResult
from pyimpl.core.small_samples import effective_size
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.evaluation.formula_limits import estimate_table, observed_over_expected, ratio_limits
from pyimpl.evaluation.mean_fits import fit_cloglog
from pyimpl.evaluation.patients import Patients, describe_extremes, read_followed
from pyimpl.kernels.links import LINKS
from pyimpl.survival.pseudo import Jackknife


def oe_ratio(
    surv: Surv,
    risk: Column,
    horizon: float,
    *,
    variance: Literal["risk", "poisson"] = "risk",
    weights: Column | None = None,
    level: float = 0.95,
    nan_policy: NanPolicy = "raise",
) -> Estimate:
    """The Kaplan-Meier or Aalen-Johansen risk over the mean predicted risk, with limits on the log scale.

    The mean predicted risk is taken as known. It allows for competing events and weights, but not for entry times.

    Parameters:
        surv: Follow-up, whose `cause` is the event of interest.
        risk: The predicted risks, from 0 to 1.
        horizon: The time by which they are predicted.
        variance: "risk" takes `survfit`'s standard error of the observed risk (van Geloven et al. 2022). "poisson"
            gives the log ratio a variance of 1 / events (McLernon et al. 2023), which is larger for a common event.
        weights: Sampling weights, above 0.
        level: The confidence level.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The ratio, with its limits.

    Examples:
        >>> round(oe_ratio(Surv([1, 2, 3, 4], [1, 0, 1, 0]), [0.8, 0.4, 0.6, 0.2], 3).value, 3)
        1.25
    """
    check_choice(variance, ("risk", "poisson"), "variance")
    (cohort, risks), level = read_followed(surv, risk, horizon, weights, nan_policy), check_fraction(level, "level")
    if not risks.any():
        raise InputError("Every risk is 0, so no event is expected, and there is no ratio.", "risk")
    ratio = observed_over_expected(cohort, risks, level)
    if variance == "risk":
        return ratio
    return ratio_limits(ratio.value, effective_size(cohort.row_weights[cohort.event]) ** -0.5, level)


@dataclass(frozen=True, eq=False, repr=False)
class PseudoCalibration(EstimateTable, RowResult):
    """The result of `pseudo_calibration`.

    Attributes:
        table: The "intercept", which is ideally 0, and the "slope", which is ideally 1.
        joint_test: Wald's test that the line of the slope has the intercept 0 and the slope 1.
        cohort: The outcome of the rows that were used, with the horizon.
        level: The confidence level.
    """

    joint_test: HypothesisTest
    cohort: Patients
    level: float

    def _parts(self) -> Iterable[Part]:
        heading = f"Calibration by pseudo-values, on the scale of log(-log(1 - risk))\n{self.cohort}"
        return f"{heading}\n{100 * self.level:g}% sandwich limits", self.table, repr(self.joint_test)


def pseudo_calibration(
    surv: Surv, risk: Column, horizon: float, *, level: float = 0.95, nan_policy: NanPolicy = "raise"
) -> PseudoCalibration:
    """The calibration intercept and slope at a horizon, and their joint test (van Geloven et al. 2022).

    With x = log(-log(1 - risk)), the mean of the `pseudo_values` is fitted as 1 - exp(-exp(a + b x)), by least squares
    with sandwich errors, as `geepack::geese(mean.link = "cloglog")`. The intercept is that of the fit with b = 1.
    Nothing is assumed of the hazards before the horizon. It allows for competing events, but not for weights or entry
    times.

    Parameters:
        surv: Follow-up, whose `cause` is the event of interest.
        risk: The predicted risks. If one is exactly 0 or 1, the results are NaN.
        horizon: The time by which they are predicted.
        level: The confidence level.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The intercept and the slope, with their limits, and the test.

    Examples:
        >>> surv = Surv([1, 2, 3, 4, 5, 6, 7, 8], [1, 0, 1, 1, 0, 1, 0, 0])
        >>> round(pseudo_calibration(surv, [0.7, 0.4, 0.3, 0.6, 0.5, 0.2, 0.6, 0.3], 4.5)["intercept"].value, 2)
        -0.11
    """
    (cohort, risks), level = read_followed(surv, risk, horizon, None, nan_policy), check_fraction(level, "level")
    if risks.min() == 0 or risks.max() == 1:
        warn(f"No intercept or slope: log(-log(1 - risk)) is infinite for {describe_extremes(risks)}.")
        intercept, variance, coef, covariance = np.nan, np.nan, np.full(2, np.nan), np.full((2, 2), np.nan)
    else:
        x, y = LINKS["cloglog"].link(risks), Jackknife(cohort.follow_up).pseudo_values(cohort.follow_up.horizon)
        line = np.column_stack([np.ones(len(x)), x])
        (intercept,), ((variance,),) = _fit(line[:, :1], y, x)
        coef, covariance = _fit(line, y, x)
    rows = {
        "intercept": Estimate.normal(intercept, np.sqrt(variance), level),
        "slope": Estimate.normal(1 + coef[1], np.sqrt(covariance[1, 1]), level),
    }
    wald = float(coef @ np.linalg.solve(covariance, coef))
    test = HypothesisTest.chi_squared("Joint test of intercept 0 and slope 1", wald, 2)

    return PseudoCalibration(estimate_table(rows), test, cohort, level, n=cohort.n, n_omitted=cohort.n_omitted)


def _fit(x: Floats, y: Floats, offset: Floats) -> tuple[Floats, Floats]:
    fit, covariance = fit_cloglog(x, y, offset)
    if fit.aliased.any():
        raise InputError("All rows have the same risk, so there is no slope. Use oe_ratio.", "risk")
    if fit.diverging[0] or np.linalg.matrix_rank(covariance) < len(covariance):
        raise InfiniteEstimateError(
            "The fit to the pseudo-values has an infinite coefficient: the events are too few, or the risks put them "
            "in perfect order. Use oe_ratio, and a calibration curve by groups.",
            "risk",
        )
    return fit.coef[0], covariance
