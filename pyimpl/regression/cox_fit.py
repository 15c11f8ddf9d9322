"""Cox regression."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NoReturn, Self, cast

import numpy as np
import pandas as pd

from pyimpl.core.arrays import group_sums
from pyimpl.core.columns import check_choice, is_number, split_rows
from pyimpl.core.errors import InputError, plural, warn
from pyimpl.core.resampling import ones
from pyimpl.core.surv import Surv, check_horizon
from pyimpl.core.types import Bools, Column, Floats, Ints
from pyimpl.formula.design import Design
from pyimpl.formula.frame import ModelFrame
from pyimpl.formula.outcome import named_outcome
from pyimpl.kernels.exact_ties import ExactObjective, exact_pairs, subset_moments
from pyimpl.kernels.newton import Objective
from pyimpl.kernels.over_time import TimeByTime
from pyimpl.kernels.partial_likelihood import (
    STOPPING_RULES,
    AtEstimate,
    PartialLikelihood,
    relative_hazard,
    start_stop_rule,
)
from pyimpl.kernels.predictors import Predictors, linear_predictor
from pyimpl.kernels.risk_sets import RiskSets
from pyimpl.kernels.separation import Separation
from pyimpl.models.baselines import TabulatedBaseline, reaches
from pyimpl.models.cox_model import CoxModel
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
from pyimpl.regression.fit import Fit, check_fit
from pyimpl.regression.ridge import Amount, ridge_option


class Cox(PartialLikelihood, SurvivalOutcome):
    """A risk comes from the baseline of the row's stratum, which the rows that were counted give."""

    takes_entry = True

    def __init__(
        self,
        outcome: Surv,
        weights: Floats | None = None,
        stratum: Ints | None = None,
        ties: str = "efron",
        like: str = "coxph",
    ) -> None:
        time, entry = (outcome.raw_time, outcome.raw_entry) if like == "cph" else (outcome.time, outcome.entry)
        super().__init__(time, outcome.event, stratum=stratum, weights=weights, efron=ties == "efron", entry=entry)
        self.outcome, self.like = outcome, like
        self.rule = STOPPING_RULES[like] if entry is None else start_stop_rule(STOPPING_RULES[like])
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
        """The means, except that coxph leaves at 0 a column that it takes for an indicator.

        With entry times, R takes no account of the weights.
        """
        weights = self.weighted(np.ones(len(x))) if self.entry is None else np.ones(len(x))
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

    def events_in_order(self) -> Ints:
        """The rows with an event, by stratum and time."""
        rows = self.sets.event_rows
        return rows[np.lexsort((-self.sets.tie_of_row[rows], self.stratum[rows]))]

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


class ExactCox(Cox):
    """With the exact likelihood of tied events. As in R, its baseline and martingale residuals are Breslow's."""

    takes_entry = False

    @classmethod
    def of(cls, frame: ModelFrame, **options: Any) -> Self:
        if weights_of(frame) is not None or "cluster" in frame.groups:
            raise InputError('ties="exact" takes no weights and no cluster. Use "efron".', "ties")
        return super().of(frame, **options)

    def objective(self, predictors: Predictors, counts: Floats, offset: Floats | None) -> Objective:
        offset = None if offset is None else np.broadcast_to(offset, counts.shape)
        return ExactObjective(self.sets, predictors, counts, offset)

    def comparisons(self, x: Floats, rows: Bools) -> Floats:
        above, below = exact_pairs(RiskSets(self.time[rows], self.sets.event[rows], self.stratum[rows]))
        differences: Floats = x[rows][above] - x[rows][below]
        return differences

    def null_loglik(self, counts: Floats) -> Floats:
        return -subset_moments(self.sets, counts, np.zeros(counts.shape), np.zeros((*counts.shape, 0)))[0]

    def residuals(self, x: Floats, eta: Floats, extra: Floats) -> dict[str, Any]:
        return super().residuals(x, eta, extra) | dict.fromkeys(("schoenfeld", "score"), refuse_exact_ties)


def refuse_exact_ties() -> NoReturn:
    raise InputError('This needs each row\'s part in the score, which ties="exact" does not give. Use "efron".', "ties")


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

    def residuals(self, kind: str | None = None, *, collapse: bool | Column = False) -> Any:
        if kind == "deviance" and collapse is not False:
            events = self.collapsed(pd.Series(self.outcome.event, self.frame.index, float), collapse)
            expected = self.collapsed(self.expected_events(), collapse).to_numpy()
            return pd.Series(deviance_residuals(events.to_numpy(), expected), events.index, name=kind)
        residuals = super().residuals(kind, collapse=collapse)
        return residuals.iloc[self.family.events_in_order()] if kind in ("schoenfeld", "scaledsch") else residuals

    def expected_events(self, data: pd.DataFrame | None = None, *, extend: bool = False) -> pd.Series[float]:
        """Each row's cumulative hazard over its own follow-up, as `predict(fit, type = "expected")`.

        Parameters:
            data: New rows, with the columns of the outcome. By default those that were used, for which this is the
                event less the martingale residual.
            extend: Carry the baseline past its end, as R does.

        Returns:
            A value for each row. It is NaN where the linear predictor or a time is, and for a row that is followed past
            the end of the baseline.
        """
        if data is None:
            return pd.Series(self.at_estimate.expected(), self.frame.index, name="expected")
        if self.family.competing_risks:
            raise InputError("A Fine-Gray fit has expected events in its own rows only. Use predict().", "data")
        (eta, stratum), surv = self.relative_to_baseline(data), self.outcome_in(data)
        times = np.array([np.zeros(len(surv)) if surv.raw_entry is None else surv.raw_entry, surv.raw_time])
        hazard, labels = np.full(times.shape, np.nan), self.frame.design.stratum_labels()
        known = ~np.isnan(times).any(axis=0) & (stratum >= 0)
        for rows in split_rows(stratum[known], "strata") if known.any() else ():
            own = np.flatnonzero(known)[rows]
            baseline = self._hazards.baseline_of(labels[stratum[own[0]]])
            hazard[:, own] = baseline.at(times[:, own].clip(max=baseline.end if extend else np.inf))
        if late := int(np.isnan(hazard[1, known]).sum()):
            warn(
                f"The expected events are NaN for {plural(late, 'row')} followed past the end of the fit's baseline. "
                "Censor the new rows there."
            )
        at_entry = 0 if surv.raw_entry is None else hazard[0]
        return pd.Series((hazard[1] - at_entry) * relative_hazard(eta), data.index, name="expected")

    @property
    def at_estimate(self) -> TimeByTime:
        """The risk sets at the fit's linear predictor."""
        return TimeByTime(self.family, self.frame.x, self._eta(self.solution)[0])

    def relative_to_baseline(self, data: pd.DataFrame) -> tuple[Floats, Ints]:
        """How new rows stand to the fit's baselines.

        Parameters:
            data: The rows.

        Returns:
            Each one's log hazard ratio, and the number of its stratum, which is -1 if that is missing.
        """
        eta, stratum, _ = self._evaluate(data)
        return eta - self._mean_offset, stratum

    def outcome_in(self, data: pd.DataFrame) -> Surv:
        """The left side of the formula in new rows.

        Parameters:
            data: The rows.

        Returns:
            Their follow-up.
        """
        return cast(Surv, named_outcome(self.frame.response_label, data))

    def _residuals(self) -> dict[str, Any]:
        kinds, solution = super()._residuals(), self.solution

        def scaled() -> Any:
            return solution.coef[0] + self.n_events * kinds["schoenfeld"]() @ solution.covariance[0]

        return kinds | {"scaledsch": scaled}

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
        at = self._at(horizon, positive)
        with np.errstate(divide="ignore"):
            log_hazard = np.log(self.model.hazard(eta - self._mean_offset, stratum, at))
        fitted, clusters = self.at_estimate, self.by_cluster() if self.robust else None
        return log_hazard, fitted.log_hazard_se(self._covariance, x, stratum, at, clusters)


def check_cox_fit(fit: object) -> CoxFit:
    if isinstance(fit, Fit):
        check_fit(fit)
    if not isinstance(fit, CoxFit) or fit.family.competing_risks:
        raise InputError(f"This needs a fit from cox(), not a {type(fit).__name__}.", "fit")
    return fit


def cox(
    formula: str,
    data: pd.DataFrame,
    ties: Literal["efron", "breslow", "exact"] = "efron",
    like: Literal["coxph", "cph"] = "coxph",
    *,
    weights: str | Column | None = None,
    cluster: str | Column | None = None,
    robust: bool | None = None,
    separation: Separation = "raise",
    init: Any = None,
    max_iterations: int | None = None,
    penalty: Amount | None = None,
) -> CoxFit:
    """Fit h(t | x) = h0(t) exp(x'b + offset) by partial likelihood, as `survival::coxph`.

    Parameters:
        formula: R's formula, which may have `strata()`, `cluster()` and `offset()`. With `Surv(start, stop, event)`, a
            row is at risk after its start, so that a patient can enter late, or have several rows.
        data: The patients. Rows that lack a value are dropped with a warning.
        ties: The method for tied events, in the fit and in its baseline. "exact" is the likelihood for discrete times,
            and for matched sets, as `clogit`. It has Breslow's baseline, and no weights, entry times, penalty, robust
            errors, or residuals of the score.
        like: "cph" follows rms::cph, which stops earlier, centres 0/1 columns too, and keeps nearly equal times apart.
        weights: Case weights: a column's name, or one positive number per row.
        cluster: The rows that belong together: a column's name, or one label per row.
        robust: Whether the covariance is a sandwich. As in coxph, by default it is if there is a cluster or any weight
            is not whole.
        separation: With "keep", a fit with an infinite estimate is returned where R's stops, with a warning.
        init: The coefficients to start from, in order or by name. By default 0. The fit's tests stay those against 0.
        max_iterations: R's `iter.max`. With 0, the fit stays at `init`. A fit that this stops cannot be resampled.
        penalty: A ridge penalty on the standardised coefficients, as `logistic` takes it.

    Returns:
        The fit.

    Examples:
        >>> from pyimpl import load_dataset
        >>> fit = cox("Surv(time, status == 2) ~ age + log(bili) + sex", load_dataset("pbc"))
        >>> fit.coef.round(3).to_dict()
        {'age': 0.044, 'log(bili)': 1.015, 'sexf': 0.012}
    """
    check_choice(ties, ("efron", "breslow", "exact"), "ties")
    check_choice(like, STOPPING_RULES, "like")
    shared: dict[str, Any] = {"weights": weights, "cluster": cluster, "robust": robust, "separation": separation}
    shared |= ridge_option(penalty)
    if "penalty" in shared and like == "cph":
        raise InputError('cph has no penalty. Leave out like="cph".', "penalty")
    if ties == "exact" and (robust or "penalty" in shared or like == "cph"):
        raise InputError('ties="exact" takes no robust, penalty or like. Use "efron".', "ties")
    family = ExactCox if ties == "exact" else Cox
    return CoxFit.of(family, formula, data, ties=ties, like=like, init=init, max_iterations=max_iterations, **shared)
