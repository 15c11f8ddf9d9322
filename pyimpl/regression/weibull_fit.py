"""Weibull regression."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InfiniteEstimateError, InputError, plural
from pyimpl.core.resampling import ones
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Column, Floats
from pyimpl.formula.design import INTERCEPT, DesignColumn
from pyimpl.formula.frame import model_frame
from pyimpl.formula.terms import parse_formula
from pyimpl.kernels.newton import Solutions
from pyimpl.models.baselines import WeibullBaseline
from pyimpl.models.model import CoxModel, standard_errors
from pyimpl.models.predictor import Predictor
from pyimpl.regression.fit import Fit, check_events, coefficient_table, labelled_solution
from pyimpl.regression.separation import POLICIES, Separation, check_separation, diverged_weibull
from pyimpl.regression.weibull_solver import solve_weibull

LOG_SCALE = "Log(scale)"


@dataclass(frozen=True, eq=False, repr=False)
class WeibullFit(Fit):
    """The result of `weibull`. `coef` are effects on log time; `full_covariance` also has log(scale), as vcov has."""

    scale: float
    full_covariance: pd.DataFrame

    @property
    def outcome(self) -> Surv:
        return cast(Surv, self.frame.response)

    @property
    def aic(self) -> float:
        return super().aic + 2

    @property
    def model(self) -> CoxModel:
        """The same risks as a proportional hazards model, whose coefficients are -coef / scale."""
        design, values = self.frame.design, self.coef.to_numpy()[1:]
        slopes = np.column_stack([np.zeros(len(values)), -np.eye(len(values)), np.nan_to_num(values)]) / self.scale
        covariance = slopes @ self.full_covariance.fillna(0).to_numpy() @ slopes.T + 0 * np.outer(values, values)
        predictor = Predictor.of(replace(design, columns=design.columns[1:]), -values / self.scale, covariance)
        predictor = predictor.limited(self.relations, self.infinite)
        if design.offsets:
            predictor = predictor.offsets_as_terms(-1 / self.scale)
        # Centred, so that the baseline is within the range of floating point wherever the terms have their 0.
        typical = float(self.linear_predictor().mean())
        center = (self.coef.iloc[0] - typical) / self.scale
        return CoxModel(predictor, WeibullBaseline(1 / self.scale, float(np.exp(typical))), center)

    def predict(self, data: pd.DataFrame | None = None, *, horizon: float | None = None) -> pd.Series[float]:
        """The risk by `horizon`, for `data` or for the rows that were used. It can lie past the end of follow-up."""
        at, eta = self.model.check_horizon(horizon), self.linear_predictor(data)
        return pd.Series(weibull_risk(eta.to_numpy(), np.log(self.scale), at), eta.index, name="risk")

    def refit(self, counts: Floats) -> Solutions:
        """The last term of each solution is log(scale)."""
        frame = self.frame
        return solve_weibull(frame.x, self.outcome.raw_time, self.outcome.event, counts * frame.weights, frame.offset)

    def diverged(self, solution: Solutions, counts: Floats) -> Bools:
        terms_only = _terms_only(solution)
        return ~_has_scale(solution) | diverged_weibull(terms_only, self.frame.x, self.outcome.event, counts)

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """R's table of coefficients with Wald limits, and exp() of each: the ratio of times."""
        estimate = pd.Series([*self.coef, np.log(self.scale)], self.full_covariance.index)
        return self._marked(coefficient_table(estimate, standard_errors(self.full_covariance), level))

    def _title(self) -> str:
        return "Weibull regression, like survreg"


def weibull(
    formula: str, data: pd.DataFrame, *, weights: str | Column | None = None, separation: Separation = "raise"
) -> WeibullFit:
    """Fit log T = x'b + offset + scale * W by maximum likelihood, as `survival::survreg(dist = "weibull")`.

    W has the extreme-value distribution, so S(t) = exp(-exp((log t - x'b) / scale)), and a positive coefficient
    means a longer time. Rows that lack a value are dropped with a warning.

    An infinite estimate is an error, unless `separation` is "keep": the fit is then returned where R's
    stops, with a warning, and its `infinite` names those terms. A scale of 0 is always an error.

    >>> from pyimpl import load_dataset
    >>> fit = weibull("Surv(time, status == 2) ~ age + log(bili)", load_dataset("pbc"))
    >>> fit.coef.round(3).to_dict(), round(fit.scale, 3)
    ({'(Intercept)': 10.473, 'age': -0.032, 'log(bili)': -0.734}, 0.742)
    """
    check_choice(separation, POLICIES, "separation")
    frame = model_frame(formula, data, weights=weights, survival=True, intercept=False)
    if frame.design.strata or not parse_formula(formula, data.columns).intercept:
        raise InputError("A Weibull fit has an intercept and one scale. Leave out strata() and any 0 or -1.")
    design = replace(frame.design, columns=(DesignColumn(INTERCEPT, INTERCEPT, ()), *frame.design.columns))
    frame = replace(frame, design=design, x=np.column_stack([np.ones(len(frame.x)), frame.x]))
    surv, counts = cast(Surv, frame.response), ones(len(frame.x)) * frame.weights
    check_events(surv, frame.response_label)
    if zeros := int((surv.raw_time == 0).sum()):
        raise InputError(f"The time is 0 in {plural(zeros, 'row')}, and a Weibull fit needs its log. Drop those rows.")
    solution = solve_weibull(frame.x, surv.raw_time, surv.event, counts, frame.offset)
    infinite = check_weibull(solution, frame.x, surv.event, design.names, separation)
    fields = labelled_solution(solution, [*design.names, LOG_SCALE])
    return WeibullFit(
        **fields | {"coef": fields["coef"].iloc[:-1], "covariance": fields["covariance"].iloc[:-1, :-1]},
        null_loglik=float(solve_weibull(frame.x[:, :1], surv.raw_time, surv.event, counts, frame.offset).loglik[0]),
        like="survreg",
        frame=frame,
        infinite=infinite,
        scale=float(np.exp(solution.coef[0, -1])),
        full_covariance=fields["covariance"],
    )


def weibull_risk(eta: Floats, log_scale: Floats | float, horizon: float) -> Floats:
    with np.errstate(over="ignore"):
        risk: Floats = -np.expm1(-np.exp((np.log(horizon) - eta) / np.exp(log_scale)))
    return risk


def check_weibull(
    solution: Solutions, x: Floats, event: Bools, names: list[str], separation: Separation | None = None
) -> tuple[str, ...]:
    """As `check_logistic`."""
    has_scale = _has_scale(solution)[0]
    if has_scale and not solution.diverging[0]:
        return ()
    # An estimate is infinite if it can lengthen a censored time and move no event: each event counts on both sides.
    sides = np.arange(len(x) + event.sum()) < len(x)
    terms_only = replace(_terms_only(solution), converged=np.array([True]))
    if (infinite := check_separation(terms_only, np.vstack([x, x[event]]), sides, names, separation)) and has_scale:
        return infinite
    raise InfiniteEstimateError(
        f"The estimate for {LOG_SCALE!r} is infinite, or the fit did not converge: the terms give the times of the "
        "events (almost) exactly. Use fewer terms, or more events."
    )


def _has_scale(solution: Solutions) -> Bools:
    return np.logical_and(solution.covariance[:, -1, -1] > 0, solution.coef[:, -1] > -15)


def _terms_only(solution: Solutions) -> Solutions:
    return replace(solution, aliased=solution.aliased[:, :-1])
