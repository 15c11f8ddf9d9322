"""Cox regression."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, cast

import numpy as np
import pandas as pd

from pyimpl.core.arrays import group_sums
from pyimpl.core.columns import check_choice, is_number
from pyimpl.core.resampling import ones
from pyimpl.core.surv import Surv, check_horizon
from pyimpl.core.types import Bools, Column, Floats, Ints
from pyimpl.formula.design import Design
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.partial_likelihood import STOPPING_RULES, AtEstimate, PartialLikelihood
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.kernels.separation import Separation
from pyimpl.models.baselines import TabulatedBaseline, reaches
from pyimpl.models.model import CoxModel
from pyimpl.models.predictor import Predictor
from pyimpl.models.relations import Relation, learn_relations
from pyimpl.regression.family import (
    Refits,
    SurvivalOutcome,
    check_events,
    deviance_residuals,
    refuse_positive,
    weights_of,
)
from pyimpl.regression.fit import Fit


class Cox(PartialLikelihood, SurvivalOutcome):
    """A risk comes from the baseline of the row's stratum, which the rows that were counted give."""

    def __init__(
        self,
        outcome: Surv,
        weights: Floats | None = None,
        stratum: Ints | None = None,
        ties: str = "efron",
        like: str = "coxph",
    ) -> None:
        time = outcome.raw_time if like == "cph" else outcome.time
        super().__init__(time, outcome.event, stratum=stratum, weights=weights, efron=ties == "efron")
        self.outcome, self.like, self.rule = outcome, like, STOPPING_RULES[like]
        self.title = f"Cox regression, {ties.title()} ties"

    @classmethod
    def of(cls, frame: ModelFrame, **options: Any) -> Self:
        return cls(check_events(frame.response, frame.response_label), weights_of(frame), frame.stratum, **options)

    def indexes(self, refits: Refits, at: Any) -> Floats:
        baseline = self.cumulative_hazard(self.hazard_jumps(refits.eta, refits.counts), at)
        with np.errstate(divide="ignore"):
            log_hazard: Floats = np.log(baseline)[:, self.stratum] + refits.eta
        return log_hazard

    def reaches(self, counts: Floats, at: Any) -> Bools:
        followed = group_sums(counts * reaches(self.time, at), self.stratum, self.n_strata)
        return np.greater(followed, 0)[:, self.stratum]

    def short_strata(self, at: Any) -> Ints:
        return np.setdiff1d(self.stratum, self.stratum[reaches(self.time, at)])

    def center(self, x: Floats) -> Floats:
        """The means, except that coxph leaves at 0 a column that it takes for an indicator."""
        weights = self.weighted(np.ones(len(x)))
        is_indicator = [self.like == "coxph" and bool(((column == 0) | (abs(column) == 1)).all()) for column in x.T]
        return np.where(is_indicator, 0, weights @ x / weights.sum())

    def null_loglik(self, counts: Floats) -> Floats:
        return -self.denominators(counts).totals(self.weighted(counts)).log_sum()

    def relations(self, design: Design, x: Floats, collinear: Collection[str]) -> tuple[Relation, ...]:
        if not len(collinear):
            return ()
        at_risk = self.informative()
        return learn_relations(design, x[at_risk], collinear, self.stratum[at_risk])

    def informative(self) -> Bools:
        """A row that left before the first event of its stratum is in no risk set, and tells the fit nothing."""
        return self.sets.tie_of_row < self.sets.n_ties

    def residuals(self, x: Floats, eta: Floats, extra: Floats) -> dict[str, Any]:
        fitted, event = AtEstimate(self, x, eta), self.outcome.event
        return {
            "martingale": lambda: event - fitted.expected(),
            "deviance": lambda: deviance_residuals(event, fitted.expected()),
            "schoenfeld": fitted.schoenfeld,
            "score": fitted.score,
        }

    def model(self, predictor: Predictor, x: Floats, offset: Floats, extra: Floats) -> CoxModel:
        center, mean_offset = self.center(x), float(np.average(offset, weights=self.weights))
        eta = linear_predictor(x, predictor.values, center) + offset - mean_offset
        jumps, sets = self.hazard_jumps(eta[None], ones(len(x)))[0], self.sets
        labels, baselines, ends = predictor.design.stratum_labels(), {}, np.full(self.n_strata, -np.inf)
        np.maximum.at(ends, self.stratum, self.time)
        for code in np.flatnonzero(ends > -np.inf).tolist():
            # Ties come by stratum, in order of falling time.
            ties = np.arange(*sets.tie_stratum.searchsorted([code, code + 1]))[::-1]
            steps, hazard = sets.tie_time[ties], np.cumsum(jumps[ties])
            if ends[code] not in steps[-1:]:
                steps, hazard = np.append(steps, ends[code]), np.append(hazard, hazard.max(initial=0))
            baselines[labels[code]] = TabulatedBaseline(steps, hazard, curve=True)
        if predictor.design.offsets:
            return CoxModel(predictor, baselines, float(center @ predictor.values + mean_offset))
        return CoxModel(predictor, baselines, pd.Series(center, predictor.coef.index))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CoxFit(Fit):
    """The result of `cox`: a `Fit` whose baseline is a step function, with one for each stratum."""

    family: Cox

    @cached_property
    def model(self) -> CoxModel:
        """The fit without its data: a model that predicts the same risks."""
        self.family.check_risks()
        return self._hazards

    @cached_property
    def _hazards(self) -> CoxModel:
        return self.family.model(self.predictor, self.frame.x, self.frame.offset, self._extra)

    @property
    def ties(self) -> str:
        """The method for tied events."""
        return str(self.options["ties"])

    @property
    def center(self) -> pd.Series[float]:
        """The values of the columns at which the linear predictor is 0."""
        return pd.Series(self._center, self.frame.design.names, name="center", copy=True)

    def baseline_hazard(self, *, centered: bool = True) -> pd.DataFrame:
        """The cumulative hazard at each time of follow-up, as `basehaz`, with any offset at its mean.

        Parameters:
            centered: Whether it is at `center`, or with all columns at 0.

        Returns:
            Any stratum, the time, and the cumulative_hazard.
        """
        labels, scale = (
            self.frame.design.stratum_labels(),
            1 if centered else np.exp(-self._center @ self.predictor.values),
        )
        table = pd.DataFrame({"stratum": self.frame.stratum, "time": self.family.time}).drop_duplicates()
        table = table.sort_values(["stratum", "time"], ignore_index=True)
        by_stratum = table.groupby("stratum")["time"]
        curves = [self._hazards.baselines[labels[cast(int, code)]].at(times.to_numpy()) for code, times in by_stratum]
        table["cumulative_hazard"] = scale * np.concatenate(curves)
        if not self.frame.design.strata:
            return table.drop(columns="stratum")
        return table.assign(stratum=pd.Categorical.from_codes(table["stratum"], pd.Index(labels)))

    def residuals(self, kind: str | None = None) -> Any:
        residuals = super().residuals(kind)
        order = np.lexsort((self.family.time, self.frame.stratum))
        return residuals.iloc[order[self.outcome.event[order]]] if kind == "schoenfeld" else residuals

    @staticmethod
    def _is_robust(family: Any, frame: ModelFrame) -> bool:
        return "cluster" in frame.groups or (family.like == "coxph" and bool((frame.weights % 1).any()))

    @cached_property
    def _mean_offset(self) -> float:
        return float(np.average(self.frame.offset, weights=self.frame.weights))

    def _risk(self, eta: Floats, stratum: Ints, horizon: object) -> Floats:
        return -np.expm1(-self.model.hazard(eta - self._mean_offset, stratum, self._at(horizon, None)))

    def _at(self, horizon: object, positive: Hashable | None) -> float:
        refuse_positive(positive)
        if is_number(horizon) and 0 < horizon <= self.model.end:
            return float(horizon)
        return check_horizon(self.outcome, horizon, needs_controls=False)

    def _index_with_se(
        self, x: Floats, eta: Floats, stratum: Ints, horizon: object, positive: Hashable | None
    ) -> tuple[Floats, Floats]:
        at, own = self._at(horizon, positive), self._eta(self.solution)[0]
        with np.errstate(divide="ignore"):
            log_hazard = np.log(self.model.hazard(eta - self._mean_offset, stratum, at))
        fitted, clusters = AtEstimate(self.family, self.frame.x, own), self._by_cluster() if self.robust else None
        return log_hazard, fitted.log_hazard_se(self._covariance, x, stratum, at, clusters)


def cox(
    formula: str,
    data: pd.DataFrame,
    ties: Literal["efron", "breslow"] = "efron",
    like: Literal["coxph", "cph"] = "coxph",
    *,
    weights: str | Column | None = None,
    cluster: str | Column | None = None,
    robust: bool | None = None,
    separation: Separation = "raise",
) -> CoxFit:
    """Fit h(t | x) = h0(t) exp(x'b + offset) by partial likelihood, as `survival::coxph`.

    Parameters:
        formula: R's formula, which may have `strata()`, `cluster()` and `offset()`.
        data: The patients. Rows that lack a value are dropped with a warning.
        ties: The method for tied events, in the fit and in its baseline.
        like: "cph" follows rms::cph, which stops earlier, centres 0/1 columns too, and keeps nearly equal times apart.
        weights: Case weights: a column's name, or one positive number per row.
        cluster: The rows that belong together: a column's name, or one label per row.
        robust: Whether the covariance is a sandwich. As in coxph, by default it is if there is a cluster or any weight
            is not whole.
        separation: With "keep", a fit with an infinite estimate is returned where R's stops, with a warning.

    Returns:
        The fit.

    Examples:
        >>> from pyimpl import load_dataset
        >>> fit = cox("Surv(time, status == 2) ~ age + log(bili) + sex", load_dataset("pbc"))
        >>> fit.coef.round(3).to_dict()
        {'age': 0.044, 'log(bili)': 1.015, 'sexf': 0.012}
    """
    check_choice(ties, ("efron", "breslow"), "ties")
    check_choice(like, STOPPING_RULES, "like")
    shared: dict[str, Any] = {"weights": weights, "cluster": cluster, "robust": robust, "separation": separation}
    return CoxFit.of(Cox, formula, data, ties=ties, like=like, **shared)
