"""The new patients, as the columns of a model and a likelihood. Coefficients are (B, p), and counts (B, n)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.arrays import group_sums, row_dots
from pyimpl.core.columns import check_choice, common_index
from pyimpl.core.errors import InputError, listing
from pyimpl.core.inputs import Rows, check_magnitude, outcome_rows
from pyimpl.core.surv import Surv, refuse_competing_risks
from pyimpl.core.types import Bools, Column, Floats, NanPolicy
from pyimpl.formula.design import Design, check_data
from pyimpl.formula.functions import is_missing
from pyimpl.formula.outcome import named_outcome
from pyimpl.kernels.binomial import fit_intercept, solve_like_glm
from pyimpl.kernels.links import LINKS
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.partial_likelihood import relative_hazard
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.kernels.separation import check_estimates, diverged
from pyimpl.models.baselines import reaches
from pyimpl.models.model import CoxModel, LogisticModel
from pyimpl.models.predictor import Predictor
from pyimpl.models.relations import Relation
from pyimpl.regression.cox_fit import Cox
from pyimpl.regression.family import Family, check_events
from pyimpl.regression.logistic_fit import Glm


class Cohort(ABC):
    """`x` has the columns of `predictor` in the complete rows, `old` is its coefficients and `lp` their product."""

    n_intercepts: int
    likelihood: Family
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

    def check(self, solution: Solutions, x: Floats, names: list[str]) -> None:
        """Refuse an infinite estimate."""
        check_estimates(self.likelihood, solution, x, names)

    def diverged(self, solution: Solutions, x: Floats, counts: Floats) -> Bools:
        """The resamples with an infinite estimate."""
        return diverged(self.likelihood, solution, x, counts)

    def relations(self, design: Design, collinear: Collection[str]) -> tuple[Relation, ...]:
        """How some of the design's columns depend on its others in these rows."""
        return self.likelihood.relations(design, self._columns(design), collinear)

    @abstractmethod
    def loglik(self, coef: Floats, counts: Floats) -> Floats: ...

    @abstractmethod
    def predictions(self, coef: Floats, counts: Floats, horizon: float | None) -> Floats:
        """For all rows (B, n): risks, or a Cox model's cumulative hazards. Its baseline is that of the counted rows."""

    @abstractmethod
    def model(self, predictor: Predictor) -> LogisticModel | CoxModel:
        """For coefficients on some or all of the columns. A baseline comes from these rows."""

    def check_risks(self, model: LogisticModel | CoxModel, horizon: float | None) -> None:
        """Refuse a model that cannot be scored in all of these rows."""
        if unknown := int(model.predictor.unknown(self.data).sum()):
            raise InputError(f"The model has no risk for {unknown:,} rows, whose values its fit never saw together.")
        if not isinstance(model, CoxModel):
            return
        at = model.check_horizon(horizon)
        if short := model.short_strata(at, self.stratum):
            raise InputError(
                f"The model's baseline ends before {at:g} in the stratum {listing(short)}, so it has no risk there. "
                "Choose an earlier horizon, or drop those rows."
            )
        if not model.has_event_by(at):
            raise InputError(f"The model has no event by {at:g}, and runs to {model.end:g}. Check the unit of time.")

    def _columns(self, design: Design) -> Floats:
        return self.x[:, self.predictor.coef.index.get_indexer(pd.Index(design.names))]


class LogisticCohort(Cohort):
    n_intercepts = 1

    def __init__(self, predictor: Predictor, rows: Rows[Bools], data: pd.DataFrame, link: str) -> None:
        super().__init__(predictor, rows, data)
        self.outcome = self.event = rows.outcome
        self.link_name, self.link = link, LINKS[link]
        self.likelihood = Glm(rows.outcome, link=link)

    def solve(self, x: Floats, counts: Floats, offset: Floats | None = None) -> Solutions:
        if offset is not None and x.shape[1] == 1 and self.link_name == "logit":
            return fit_intercept(self.event, counts, offset)
        return solve_like_glm(x, self.event, counts, offset=offset, link=self.link)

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
        self.likelihood: Cox = Cox(rows.outcome, stratum=self.stratum, ties=ties)
        self.means = self.x.mean(axis=0)

    def solve(self, x: Floats, counts: Floats, offset: Floats | None = None) -> Solutions:
        return self.likelihood.solve(x, counts, offset=offset)

    def check_follow_up(self, horizon: float) -> None:
        labels = self.predictor.design.stratum_labels()
        if len(short := np.setdiff1d(self.stratum, self.stratum[reaches(self.time, horizon)])):
            raise InputError(
                f"Follow-up ends before {horizon:g} in the stratum {listing(labels[code] for code in short)}, so its "
                "risks by then cannot be estimated. Choose an earlier horizon, or drop those rows."
            )

    def loglik(self, coef: Floats, counts: Floats) -> Floats:
        return self.likelihood.loglik(self.centred(coef), counts)

    def predictions(self, coef: Floats, counts: Floats, horizon: float | None) -> Floats:
        assert horizon is not None
        eta = self.centred(coef)
        baseline = self.likelihood.cumulative_hazard(self.likelihood.hazard_jumps(eta, counts), horizon)
        followed = group_sums(counts * reaches(self.time, horizon), self.stratum, baseline.shape[1]) > 0
        hazard: Floats = np.where(followed, baseline, np.nan)[:, self.stratum] * relative_hazard(eta)
        return hazard

    def centred(self, coef: Floats) -> Floats:
        """The linear predictor, less its mean in these rows."""
        return linear_predictor(self.x - self.means, coef)

    def model(self, predictor: Predictor) -> CoxModel:
        return self.likelihood.model(predictor, self._columns(predictor.design), np.zeros(self.n), np.empty(0))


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
    """The rows that have the outcome and a value of `predictor`. `model` gives the kind and the link."""
    check_choice(ties, ("efron", "breslow"), "ties")
    outcome = read_outcome(outcome, data)
    if isinstance(model, CoxModel) and not isinstance(outcome, Surv):
        raise InputError("A Cox model needs a Surv(time, event) as its outcome.")
    if isinstance(model, LogisticModel) and (isinstance(outcome, Surv) or ties != "efron"):
        raise InputError("A logistic model needs a binary outcome. A Surv, and ties=, are for a Cox model.")
    # Only whether a value is missing matters here, which lets a factor pass for a column of numbers.
    presence = {
        label: pd.Series(np.where(is_missing(values), np.nan, 0), data.index)
        for label, values in predictor.design.evaluate(data).items()
    }
    unknown = np.where(predictor.unknown(data), np.nan, 0)
    presence["the model's risk (for values that its fit never saw together)"] = pd.Series(unknown, data.index)
    presence["data"] = pd.Series(0.0, data.index)
    rows: Rows[Any] = outcome_rows(outcome, presence, horizon=horizon, positive=positive, nan_policy=nan_policy)
    if isinstance(model, CoxModel):
        return CoxCohort(predictor, rows, data, ties)
    return LogisticCohort(predictor, rows, data, model.link)
