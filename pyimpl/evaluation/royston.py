"""Royston and Sauerbrei's measure of prognostic separation."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from pyimpl.core.columns import check_choice, check_fraction
from pyimpl.core.errors import InputError
from pyimpl.core.inputs import survival_rows
from pyimpl.core.resampling import ones
from pyimpl.core.results import Estimate, EstimateTable, Part, RowResult
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.evaluation.formula_limits import estimate_table
from pyimpl.kernels.partial_likelihood import PartialLikelihood
from pyimpl.kernels.ranks import dense_ranks
from pyimpl.kernels.separation import check_estimates
from pyimpl.regression.fine_gray_fit import fine_gray

# The distance between the means of the two halves of a normal distribution.
_KAPPA = float(np.sqrt(8 / np.pi))
# The D at which the score explains as much variance as it leaves, which is pi^2 / 6.
_HALF = _KAPPA * np.pi / np.sqrt(6)


@dataclass(frozen=True, eq=False, repr=False)
class RoystonD(EstimateTable, RowResult):
    """The result of `royston_d`.

    Attributes:
        table: The rows "d" and "r2". The limits of the second follow from those of the first.
        model: "Cox", or with competing events "Fine-Gray".
        level: The confidence level.
    """

    model: str
    level: float

    def _parts(self) -> Iterable[Part]:
        return f"Royston's D, by a {self.model} fit: {self._rows()}\n{100 * self.level:g}% limits", self.table


def royston_d(
    surv: Surv,
    score: Column,
    *,
    tied_scores: Literal["average", "first"] = "average",
    level: float = 0.95,
    nan_policy: NanPolicy = "raise",
) -> RoystonD:
    """The log hazard ratio between the upper and the lower half of a score, and its R-squared, as `survival::royston`.

    D is the Cox coefficient of the score's normal quantiles over k = sqrt(8 / pi), and R-squared is
    (D / k)^2 / (pi^2 / 6 + (D / k)^2) (Royston and Sauerbrei 2004). With competing events the fit is `cmprsk::crr`'s,
    as in van Geloven et al. (2022). All of follow-up counts. It takes neither weights nor entry times.

    Parameters:
        surv: Follow-up, whose `cause` is the event of interest.
        score: A risk, a linear predictor, or anything else that rises with risk. Only its order matters.
        tied_scores: They share the mean of their quantiles. "first" takes them in the order of the rows, as the code
            of van Geloven et al. does, so that D then changes with that order.
        level: The confidence level.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        D and its R-squared, with their limits.

    Examples:
        >>> surv = Surv([1, 2, 3, 4, 5, 6, 7, 8], [1, 0, 1, 1, 0, 1, 0, 0])
        >>> round(royston_d(surv, [7, 4, 3, 6, 5, 2, 8, 1])["d"].value, 2)
        0.17
    """
    check_choice(tied_scores, ("average", "first"), "tied_scores")
    rows, level = survival_rows(surv, {"score": score}, nan_policy=nan_policy), check_fraction(level, "level")
    outcome, values, z = rows.outcome, rows.columns["score"], np.empty(rows.n)
    if not outcome.event.any():
        raise InputError("No row has the event, so there is nothing for the score to separate.")
    if not np.ptp(values):
        raise InputError("All rows have the same score, so it separates no one.", "score")
    z[np.argsort(values, kind="stable")] = special.ndtri((np.arange(rows.n) + 5 / 8) / (rows.n + 1 / 4))
    if tied_scores == "average":
        ranks = dense_ranks(values)
        z = (np.bincount(ranks, z) / np.bincount(ranks))[ranks]
    competing = outcome.has_competing_risks
    d = Estimate.normal(*(_by_fine_gray if competing else _by_cox)(outcome, z / _KAPPA), level)
    # R-squared has no sign, so it is least at the D nearest to 0.
    sizes = np.array([d.value, np.clip(0, d.lower, d.upper), max(-d.lower, d.upper)]) ** 2
    r2, lower, upper = (sizes / (_HALF**2 + sizes)).tolist()
    se = float(2 * abs(d.value) * _HALF**2 / (_HALF**2 + sizes[0]) ** 2 * d.se)
    table = estimate_table({"d": d, "r2": Estimate(r2, se, lower, upper)})
    return RoystonD(table, "Fine-Gray" if competing else "Cox", level, n=rows.n, n_omitted=rows.n_omitted)


def _by_cox(outcome: Surv, z: Floats) -> tuple[float, float]:
    likelihood = PartialLikelihood(outcome.time, outcome.event)
    fit = likelihood.solve(z[:, None], ones(len(z)))
    if fit.aliased[0, 0]:
        raise InputError("At every event, all who are at risk have the same score, so it separates no one.", "score")
    check_estimates(likelihood, fit, z[:, None], ["score"])
    return fit.coef[0, 0], np.sqrt(fit.covariance[0, 0, 0])


def _by_fine_gray(outcome: Surv, z: Floats) -> tuple[float, float]:
    fit = fine_gray("Surv(time, status, cause=1, censored=0) ~ score", outcome.to_frame().assign(score=z))
    return fit.coef["score"], fit.se["score"]
