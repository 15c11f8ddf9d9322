"""Regression on the hazard of the subdistribution (Fine and Gray 1999)."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice
from pyimpl.core.results import Part
from pyimpl.core.surv import COMPETING, Surv
from pyimpl.core.types import Bools, Column, Floats, Ints
from pyimpl.formula.frame import ModelFrame, model_frame
from pyimpl.kernels.fine_gray import CompetingRows, crr_rule
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.influences import Influences
from pyimpl.kernels.newton import Rule, Solutions
from pyimpl.kernels.predictors import Predictors, linear_predictor
from pyimpl.kernels.risk_sets import Denominators
from pyimpl.kernels.separation import POLICIES, Separation
from pyimpl.models.competing import FineGrayModel
from pyimpl.models.predictor import Predictor
from pyimpl.regression.cox_fit import Cox, CoxFit
from pyimpl.regression.family import check_events, weights_of

_TIES = {"crr": "breslow", "finegray": "efron"}


class Subdistribution(Cox):
    """Cox's likelihood, in which a row with a competing event stays at risk for as long as it would be followed."""

    competing_risks, takes_entry = True, False
    ratio_name, scale_name = "Subdistribution hazard ratio", "Log relative subdistribution hazard"

    def __init__(
        self,
        outcome: Surv,
        weights: Floats | None = None,
        stratum: Ints | None = None,
        ties: str = "breslow",
        like: str = "crr",
        group: Ints | None = None,
    ) -> None:
        super().__init__(outcome, weights, stratum, ties)
        self.like, self.title = like, f"Fine-Gray regression, {ties.title()} ties"
        self._competing = CompetingRows(
            self,
            FollowUp(outcome),
            self.stratum if group is None and self.n_strata > 1 else group,
            # finegray leaves the case weights out of its curve of censoring.
            censoring_weights=weights if like == "crr" else None,
            like_crr=like == "crr",
        )

    @classmethod
    def of(cls, frame: ModelFrame, **options: Any) -> Self:
        labels = frame.groups.get("censoring_group")
        group = None if labels is None else pd.factorize(labels)[0]
        outcome = check_events(frame.response, frame.response_label)
        return cls(outcome, weights_of(frame), frame.stratum, group=group, **options)

    def denominators(self, counts: Floats) -> Denominators:
        return self._competing.denominators(counts)

    def rule_for(self, predictors: Predictors, counts: Floats) -> Rule:
        if self.like == "finegray":
            return self.rule
        # crr has no weights, and where it stops would depend on their unit.
        return crr_rule(predictors, len(counts)) if self.weights is None else Rule(max_iterations=30)

    def center(self, x: Floats) -> Floats:
        return np.where(((x == 0) | (abs(x) == 1)).all(axis=0), 0, super().center(x))

    def informative(self) -> Bools:
        return super().informative() | np.equal(self.outcome.status, COMPETING)

    def comparisons(self, x: Floats, rows: Bools) -> Floats:
        """A row with a competing event is at risk at all events of its stratum, as if it outlasted them."""
        time, event = self.ranking()
        return Cox(Surv(time, event), stratum=self.stratum).comparisons(x, rows)

    def residuals(self, x: Floats, eta: Floats, extra: Floats) -> dict[str, Any]:
        kinds = super().residuals(x, eta, extra)
        return kinds | {"score": lambda: Influences(self, x, eta).on_score()} if self.like == "crr" else kinds

    def covariance_of(self, x: Floats, offset: Floats | None, solution: Solutions) -> Floats:
        eta = linear_predictor(x, solution.coef[0]) + (0 if offset is None else offset)
        influence: Floats = Influences(self, x, eta - eta.mean()).on_score() @ solution.covariance[0]
        return influence.T @ influence

    def model(self, predictor: Predictor, x: Floats, offset: Floats, extra: Floats) -> FineGrayModel:
        plain = super().model(predictor, x, offset, extra)
        return FineGrayModel(plain.predictor, plain.baselines, plain.center)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FineGrayFit(CoxFit):
    """The result of `fine_gray`: a `CoxFit` of the subdistribution hazard, whose covariance is always a sandwich.

    Its likelihood is a pseudo-likelihood, so of its three tests only `wald` has its stated size. As crr's, the "score"
    and "dfbeta" residuals include each row's part in the estimate of censoring.
    """

    family: Subdistribution

    @property
    def r_squared(self) -> float:
        """NaN, since a pseudo-likelihood gives none."""
        return np.nan

    def _parts(self) -> Iterable[Part]:
        *shown, _ = super()._parts()
        return *shown, repr(self.wald)

    @staticmethod
    def _is_robust(family: Any, frame: ModelFrame) -> bool:
        return True

    def _index_with_se(
        self, x: Floats, eta: Floats, stratum: Ints, horizon: object, positive: Hashable | None
    ) -> tuple[Floats, Floats]:
        """From each row's influence on the coefficients and on the baseline at the centre."""
        at, sets, se = self._at(horizon, positive), self.family.sets, np.full(len(x), np.nan)
        influences, on_coef = Influences(self.family, self.frame.x, self._eta(self.solution)[0]), self._influence()
        with np.errstate(divide="ignore", invalid="ignore"):
            log_hazard = np.log(self.model.hazard(eta - self._mean_offset, stratum, at))
            for code in np.unique(stratum[np.isfinite(log_hazard)]):
                counted, rows = (sets.tie_stratum == code) & (sets.tie_time <= at), stratum == code
                by_tie = counted[:, None] / self.model.hazard_at(at, np.array([code]))
                on_baseline = influences.on_hazards(by_tie, self._center[None], on_coef)
                both = self.by_cluster(np.hstack([on_baseline, on_coef]))[1]
                gradient = np.insert(x[rows] - self._center, 0, 1, axis=1)
                se[rows] = np.sqrt(np.vecdot(gradient @ (both.T @ both), gradient))
        return log_hazard, se


def fine_gray(
    formula: str,
    data: pd.DataFrame,
    *,
    like: Literal["crr", "finegray"] = "crr",
    censoring_group: str | Column | None = None,
    weights: str | Column | None = None,
    cluster: str | Column | None = None,
    separation: Separation = "raise",
) -> FineGrayFit:
    """Fit risk(t | x) = 1 - S0(t) ^ exp(x'b + offset) for one of several competing events, as `cmprsk::crr`.

    A row with a competing event stays at risk, weighted by the chance that it would still be followed (Fine and Gray
    1999). Ties are Breslow's, and the standard errors are a sandwich that allows for the estimate of those weights.

    Parameters:
        formula: R's formula, with the outcome `Surv(time, status, cause=1)`. It may have `strata()`, `cluster()` and
            `offset()`.
        data: The patients. Rows that lack a value are dropped with a warning.
        like: "finegray" follows survival::finegray and `coxph(cluster = id)`: Efron's ties, events that leave before
            the censorings of their time, and a sandwich that takes the weights as known.
        censoring_group: Labels of the groups that have their own curve of censoring, crr's `cengroup`: a column's name,
            or one label per row. By default they are any strata.
        weights: Sampling weights: a column's name, or one positive number per row.
        cluster: The rows that belong together: a column's name, or one label per row.
        separation: With "keep", a fit with an infinite estimate is returned where it stopped, with a warning.

    Returns:
        The fit.

    Examples:
        >>> from pyimpl import load_dataset
        >>> fit = fine_gray("Surv(time, status, cause=2) ~ age + log(bili)", load_dataset("pbc"))
        >>> fit.coef.round(3).to_dict()
        {'age': 0.049, 'log(bili)': 0.949}
    """
    check_choice(like, _TIES, "like")
    check_choice(separation, POLICIES, "separation")
    groups = {"cluster": cluster, "censoring_group": censoring_group}
    frame = model_frame(formula, data, weights=weights, survival=True, intercept=False, groups=groups)
    return FineGrayFit.of_frame(Subdistribution, frame, {"ties": _TIES[like], "like": like}, separation=separation)
