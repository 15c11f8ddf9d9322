"""The new patients, as the columns of a model and a likelihood. Coefficients are (B, p), and counts (B, n)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.arrays import row_dots
from pyimpl.core.columns import check_choice, common_index
from pyimpl.core.errors import InputError
from pyimpl.core.inputs import Rows, check_magnitude, outcome_rows
from pyimpl.core.surv import Surv, refuse_competing_risks
from pyimpl.core.types import Bools, Column, Floats, NanPolicy
from pyimpl.fitting.cox_fit import estimated_model, uncentred
from pyimpl.fitting.cox_solver import PartialLikelihood, relative_hazard
from pyimpl.fitting.fit import check_events
from pyimpl.fitting.intercept_solver import fit_intercept
from pyimpl.fitting.links import LINKS
from pyimpl.fitting.logistic_solver import solve_like_glm
from pyimpl.fitting.model import CoxModel, LogisticModel
from pyimpl.fitting.newton import Solutions, linear_predictor
from pyimpl.fitting.predictor import Predictor
from pyimpl.fitting.separation import check_cox, check_logistic
from pyimpl.formula.design import check_data
from pyimpl.formula.outcome import named_outcome


class Cohort(ABC):
    """`x` has the columns of `predictor` in the complete rows, `old` is its coefficients and `lp` their product."""

    n_intercepts: int
    outcome: Bools | Surv
    event: Bools

    def __init__(self, predictor: Predictor, rows: Rows[Any], data: pd.DataFrame) -> None:
        self.predictor, self.rows, self.n, self.data = predictor, rows, rows.n, data[rows.kept]
        self.x, _, self.stratum = predictor.columns(self.data)
        check_magnitude(self.x, predictor.design.names)
        self.old = predictor.values
        self.lp = linear_predictor(self.x, self.old)

    @abstractmethod
    def solve(self, x: Floats, counts: Floats, offset: Floats | None = None) -> Solutions:
        """Fit the columns `x`, which start with any intercept."""

    @abstractmethod
    def check(self, solution: Solutions, x: Floats, names: list[str]) -> None:
        """Refuse an infinite estimate."""

    @abstractmethod
    def loglik(self, coef: Floats, counts: Floats) -> Floats: ...

    @abstractmethod
    def predictions(self, coef: Floats, counts: Floats, horizon: float | None) -> Floats:
        """For all rows (B, n): risks, or a Cox model's cumulative hazards. Its baseline is that of the counted rows."""

    @abstractmethod
    def model(self, predictor: Predictor) -> LogisticModel | CoxModel:
        """For coefficients on some or all of the columns. A baseline comes from these rows."""


class LogisticCohort(Cohort):
    n_intercepts = 1

    def __init__(self, predictor: Predictor, rows: Rows[Bools], data: pd.DataFrame, link: str) -> None:
        super().__init__(predictor, rows, data)
        self.outcome = self.event = rows.outcome
        self.link_name, self.link = link, LINKS[link]

    def solve(self, x: Floats, counts: Floats, offset: Floats | None = None) -> Solutions:
        if offset is not None and x.shape[1] == 1 and self.link_name == "logit":
            return fit_intercept(self.event, counts, offset)
        return solve_like_glm(x, self.event, counts, offset=offset, link=self.link)

    def check(self, solution: Solutions, x: Floats, names: list[str]) -> None:
        check_logistic(solution, x, self.event, names)

    def loglik(self, coef: Floats, counts: Floats) -> Floats:
        risk = self.predictions(coef, counts, None)
        return row_dots(counts, np.log(np.where(self.event, risk, 1 - risk)))

    def predictions(self, coef: Floats, counts: Floats, horizon: float | None) -> Floats:
        return self.link.risk(linear_predictor(self.x, coef))

    def model(self, predictor: Predictor) -> LogisticModel:
        return LogisticModel(predictor, link=self.link_name)


class CoxCohort(Cohort):
    n_intercepts = 0

    def __init__(self, predictor: Predictor, rows: Rows[Surv], data: pd.DataFrame, ties: str) -> None:
        super().__init__(predictor, rows, data)
        refuse_competing_risks(rows.outcome, "A Cox model")
        self.outcome: Surv = rows.outcome
        self.time, self.event, self.ties = rows.outcome.time, rows.outcome.event, ties
        check_events(rows.outcome, "The outcome")
        self.likelihood = PartialLikelihood(self.time, self.event, stratum=self.stratum, efron=ties == "efron")
        self.means = self.x.mean(axis=0)

    def solve(self, x: Floats, counts: Floats, offset: Floats | None = None) -> Solutions:
        return self.likelihood.solve(x, counts, offset=offset)

    def check(self, solution: Solutions, x: Floats, names: list[str]) -> None:
        check_cox(solution, x, self.time, self.event, self.stratum, names)

    def loglik(self, coef: Floats, counts: Floats) -> Floats:
        return self.likelihood.loglik(self.centred(coef), counts)

    def predictions(self, coef: Floats, counts: Floats, horizon: float | None) -> Floats:
        assert horizon is not None
        eta = self.centred(coef)
        baseline = self.likelihood.cumulative_hazard(self.likelihood.hazard_jumps(eta, counts), horizon)
        hazard: Floats = baseline[:, self.stratum] * relative_hazard(eta)
        return hazard

    def centred(self, coef: Floats) -> Floats:
        """The linear predictor, less its mean in these rows."""
        return linear_predictor(self.x - self.means, coef)

    def model(self, predictor: Predictor) -> CoxModel:
        x = self.x[:, self.predictor.coef.index.get_indexer(predictor.coef.index)]
        center = pd.Series(x.mean(axis=0) * ~uncentred(x), predictor.coef.index)
        return estimated_model(predictor, center, self.likelihood, x, np.zeros(self.n), self.time, self.stratum)


def read_outcome(outcome: str | Column | Surv, data: pd.DataFrame) -> Column | Surv:
    """An outcome that is given, or that is a column's name, or an expression such as "Surv(time, status == 2)"."""
    check_data(data)
    if isinstance(outcome, str):
        outcome = named_outcome(outcome, data)
        outcome.index = data.index
    if not isinstance(outcome, Surv) and np.ndim(outcome) == 0:
        raise InputError("The outcome must be one value per row, a Surv, or the name of a column.")
    common_index({"outcome": outcome, "data": data})
    return outcome


def read_cohort(
    model: LogisticModel | CoxModel,
    predictor: Predictor,
    outcome: str | Column | Surv,
    data: pd.DataFrame,
    *,
    ties: str = "efron",
    horizon: object = None,
    positive: Hashable | None,
    nan_policy: NanPolicy,
) -> Cohort:
    """The rows that have the outcome and every variable of `predictor`. `model` gives the kind and the link."""
    check_choice(ties, ("efron", "breslow"), "ties")
    outcome = read_outcome(outcome, data)
    if isinstance(model, CoxModel) and not isinstance(outcome, Surv):
        raise InputError("A Cox model needs a Surv(time, event) as its outcome.")
    if isinstance(model, LogisticModel) and (isinstance(outcome, Surv) or ties != "efron"):
        raise InputError("A logistic model needs a binary outcome. A Surv, and ties=, are for a Cox model.")
    # Only whether a value is missing matters here, which lets a factor pass for a column of numbers.
    presence = {
        label: pd.Series(np.where(pd.isna(values), np.nan, 0), data.index)
        for label, values in predictor.design.evaluate(data).items()
    }
    presence["data"] = pd.Series(0.0, data.index)
    rows: Rows[Any] = outcome_rows(outcome, presence, horizon=horizon, positive=positive, nan_policy=nan_policy)
    if isinstance(model, CoxModel):
        return CoxCohort(predictor, rows, data, ties)
    return LogisticCohort(predictor, rows, data, model.link)
