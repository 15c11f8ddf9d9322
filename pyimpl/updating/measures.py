"""Discrimination and calibration as `evaluate` defines them, for resamples that each have risks of their own."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.arrays import reciprocal, row_dots
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.binomial import fit_intercept, solve_like_glm
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.pairs import Pairs
from pyimpl.kernels.partial_likelihood import PartialLikelihood
from pyimpl.models.model import CoxModel, LogisticModel


class Measures(ABC):
    """Called on `predictions` and counts, both (B, n), this gives the values (B, names), NaN where undefined."""

    names: tuple[str, ...]
    cases: Bools
    controls: Bools

    def usable(self, counts: Floats) -> Bools:
        usable: Bools = (counts @ self.cases > 0) & (counts @ self.controls > 0)
        return usable

    def __call__(self, predicted: Floats, counts: Floats) -> Floats:
        values = np.full((len(counts), len(self.names)), np.nan)
        if (lines := self.usable(counts) & ~np.isnan(predicted).any(axis=1)).any():
            with np.errstate(all="ignore"):
                values[lines] = np.column_stack(self._values(predicted[lines], counts[lines]))
        return values

    @abstractmethod
    def _values(self, predicted: Floats, counts: Floats, /) -> list[Floats]: ...


class BinaryMeasures(Measures):
    names = ("auroc", "brier", "oe_ratio", "calibration_intercept", "calibration_slope")

    def __init__(self, y: Bools) -> None:
        self.cases, self.controls = y, ~y
        # The area under the ROC curve is the concordance of follow-up in which every case ends first.
        self._pairs = Pairs(np.where(y, 0.0, 1.0), y)

    def _values(self, risk: Floats, counts: Floats) -> list[Floats]:
        y, (logit, gaps) = self.cases, _finite(special.logit(risk), counts)
        line = solve_like_glm(np.stack([np.ones(logit.shape), logit], axis=-1), y, counts)
        return [
            self._pairs.harrell(risk, counts),
            row_dots(counts, (y - risk) ** 2) / counts.sum(axis=1),
            counts @ y / row_dots(counts, risk),
            fit_intercept(y, counts, logit).coef[:, 0] + gaps,
            _slope(line) + gaps,
        ]


class HorizonMeasures(Measures):
    """Follow-up is cut off at the horizon."""

    names = ("harrell_c", "brier", "oe_ratio", "calibration_slope")

    def __init__(self, surv: Surv, horizon: float) -> None:
        self._follow_up = follow_up = FollowUp(surv, horizon)
        self.cases, self.controls = follow_up.case, follow_up.late
        time = np.minimum(surv.time, horizon)
        self._pairs, self._likelihood = Pairs(time, self.cases), PartialLikelihood(time, self.cases)

    def _values(self, hazard: Floats, counts: Floats) -> list[Floats]:
        weights = counts * reciprocal(self._follow_up.uncensored(counts)) * (self.cases | self.controls)
        risk, (log_hazard, gaps) = -np.expm1(-hazard), _finite(np.log(hazard), counts)
        return [
            self._pairs.harrell(hazard, counts),
            row_dots(weights, (self.cases - risk) ** 2) / counts.sum(axis=1),
            weights @ self.cases / row_dots(counts, risk),
            _slope(self._likelihood.solve(log_hazard[..., None], counts)) + gaps,
        ]


def predictions(model: LogisticModel | CoxModel, data: pd.DataFrame, horizon: float | None) -> Floats:
    """Risks; or a Cox model's cumulative hazards, since a risk that rounds to 1 would leave no calibration slope."""
    predict = model.cumulative_hazard if isinstance(model, CoxModel) else model.predict
    return predict(data, horizon=horizon).to_numpy()


def measures_of(outcome: Bools | Surv, horizon: float | None) -> Measures:
    if not isinstance(outcome, Surv):
        return BinaryMeasures(outcome)
    assert horizon is not None
    return HorizonMeasures(outcome, horizon)


def _finite(values: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The values with 0 for an infinite one; and for each line, NaN if it counts such a row, otherwise 0."""
    infinite = np.isinf(values)
    return np.where(infinite, 0, values), np.where(row_dots(counts, infinite) > 0, np.nan, 0)


def _slope(solution: Solutions) -> Floats:
    return np.where(solution.aliased[:, -1] | solution.diverging, np.nan, solution.coef[:, -1])
