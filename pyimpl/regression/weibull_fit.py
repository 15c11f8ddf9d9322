"""Weibull regression, from the start and with the stopping rule of R's survreg."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.arrays import row_dots
from pyimpl.core.errors import InfiniteEstimateError
from pyimpl.core.types import Bools, Column, Floats, Ints
from pyimpl.kernels.likelihood import RowTerms
from pyimpl.kernels.newton import Point, Rule, Solutions, Trial, invert
from pyimpl.kernels.predictors import Predictors, linear_predictor
from pyimpl.kernels.separation import Separation
from pyimpl.models.baselines import WeibullBaseline
from pyimpl.models.model import CoxModel
from pyimpl.models.predictor import Predictor
from pyimpl.regression.family import SurvivalFamily, deviance_residuals
from pyimpl.regression.fit import Fit

# The variance of the extreme-value distribution, as survreg rounds it for its start.
_VARIANCE = 1.64


def _is_steady(trial: Trial) -> Bools:
    steady: Bools = np.abs(trial.gain) <= 1e-9 * np.maximum(np.abs(trial.after), 1)
    return steady & np.equal(trial.refusals, 0)


def _is_no_worse(trial: Trial) -> Bools:
    return trial.gain >= 0


def _shortened(step: Floats, refusals: Ints) -> Floats:
    """A step that does not help is cut to a third, and then may divide the scale by 3 at most."""
    return np.column_stack([step[:, :-1] / 3, np.maximum(step[:, -1] / 3, -1.1)])


class Weibull(SurvivalFamily):
    """log T = eta + scale W, where W has the extreme-value distribution. The likelihood is that of log T."""

    title, like, extra_names = "Weibull regression", "survreg", ("Log(scale)",)
    direction, concave = -1, False
    rule = Rule(_is_steady, _is_no_worse, _shortened, max_refusals=100, counts_refusals=True)

    @staticmethod
    def index(eta: Floats, extra: Floats, at: Any) -> Floats:
        index: Floats = (np.log(at) - eta) / np.exp(extra)
        return index

    def terms(self, eta: Floats, extra: Floats) -> RowTerms:
        scale = np.exp(extra)
        hazard = np.exp(z := (self.log_time - eta) / scale)
        excess = hazard - self.event
        mixed = excess + z * hazard
        curvature = {(0, 0): hazard / scale**2, (0, 1): mixed / scale, (1, 1): z * mixed}
        return RowTerms(self.event * (z - extra) - hazard, [excess / scale, z * excess - self.event], curvature)

    def start(self, predictors: Predictors, counts: Floats, offset: Floats | None) -> tuple[Floats, Point | None]:
        """One Newton step from the model that fits every time exactly, with the scale of the intercept alone."""
        weighted = self.weighted(counts)
        if predictors.n_terms > 1:
            log_scale = self.null_fit(counts, offset).coef[:, -1]
        else:
            deviations = self.log_time - (weighted @ self.log_time / weighted.sum(axis=1))[:, None]
            with np.errstate(divide="ignore"):
                log_scale = np.log(4 * row_dots(weighted, deviations**2) / weighted.sum(axis=1) / _VARIANCE) / 2
        working = self.log_time - (0 if offset is None else offset) + np.exp(log_scale)[:, None] * ~self.event
        coef = invert(predictors.gram(weighted))[0] @ predictors.project(weighted * working)[..., None]
        return np.column_stack([coef[..., 0], log_scale]), None

    def unit(self, extra: Floats) -> Floats:
        return np.exp(extra[:, 0])

    def constant(self, counts: Floats) -> Floats:
        """From the density of log T to that of T."""
        return -self.weighted(counts) @ (self.event * self.log_time)

    def broke_down(self, solution: Solutions, x: Floats) -> Bools:
        return ~np.logical_and(solution.covariance[:, -1, -1] > 0, solution.coef[:, -1] > -15)

    def check_maximum(self, solution: Solutions, x: Floats, infinite: bool) -> None:
        if not infinite or self.broke_down(solution, x)[0]:
            raise InfiniteEstimateError(
                "The estimate for 'Log(scale)' is infinite, or the fit did not converge: the terms give the times of "
                "the events (almost) exactly. Use fewer terms, or more events."
            )

    def row_residuals(self, eta: Floats, extra: Floats) -> dict[str, Any]:
        martingale = super().row_residuals(eta, extra)["martingale"]
        return {
            "response": lambda: self.outcome.raw_time - np.exp(eta),
            "deviance": lambda: -deviance_residuals(self.event, np.exp((self.log_time - eta) / np.exp(extra))),
            "martingale": martingale,
        }

    def model(self, predictor: Predictor, x: Floats, offset: Floats, extra: Floats) -> CoxModel:
        """The same risks as a proportional hazards model, whose coefficients are -coef / scale."""
        scale, design = float(np.exp(extra[0])), replace(predictor.design, columns=predictor.design.columns[1:])
        hazards = Predictor.of(design, -predictor.coef.to_numpy()[1:] / scale).built_on(predictor)
        # Centred, so that the baseline is within the range of floating point wherever the terms have their 0.
        typical = float((linear_predictor(x, predictor.values) + offset).mean())
        baseline, center = WeibullBaseline(1 / scale, float(np.exp(typical))), (predictor.values[0] - typical) / scale
        return CoxModel(hazards.offsets_as_terms(-1 / scale) if design.offsets else hazards, baseline, center)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WeibullFit(Fit):
    """The result of `weibull`: a `Fit` whose `coef` are effects on log time. It predicts past follow-up too."""

    @property
    def scale(self) -> float:
        """That of log time."""
        return float(np.exp(self._extra[0]))

    @cached_property
    def model(self) -> CoxModel:
        """The same risks as a proportional hazards model, with the covariance of its coefficients."""
        model, values = self.model_with(self.coef), self.coef.to_numpy()[1:]
        assert isinstance(model, CoxModel)
        slopes = np.column_stack([np.zeros(len(values)), -np.eye(len(values)), np.nan_to_num(values)]) / self.scale
        names, terms = self.coef.index[1:], model.coef.index
        covariance = pd.DataFrame(slopes @ self._covariance @ slopes.T + 0 * np.outer(values, values), names, names)
        model.predictor = replace(model.predictor, covariance=covariance.reindex(terms, columns=terms))
        return model


def weibull(
    formula: str,
    data: pd.DataFrame,
    *,
    weights: str | Column | None = None,
    cluster: str | Column | None = None,
    robust: bool | None = None,
    separation: Separation = "raise",
) -> WeibullFit:
    """Fit log T = x'b + offset + scale * W by maximum likelihood, as `survival::survreg(dist = "weibull")`.

    W has the extreme-value distribution, so S(t) = exp(-exp((log t - x'b) / scale)), and a positive coefficient
    means a longer time.

    Parameters:
        formula: R's formula, with a `Surv` as its outcome.
        data: The patients. Rows that lack a value are dropped with a warning.
        weights: Case weights: a column's name, or one positive number per row. Sampling weights need `robust`.
        cluster: The rows that belong together: a column's name, or one label per row.
        robust: Whether the covariance is a sandwich. By default it is if there is a cluster.
        separation: With "keep", a fit with an infinite coefficient is returned where R's stops, with a warning. A scale
            of 0 is always an error.

    Returns:
        The fit.

    Examples:
        >>> from pyimpl import load_dataset
        >>> fit = weibull("Surv(time, status == 2) ~ age + log(bili)", load_dataset("pbc"))
        >>> fit.coef.round(3).to_dict(), round(fit.scale, 3)
        ({'(Intercept)': 10.473, 'age': -0.032, 'log(bili)': -0.734}, 0.742)
    """
    return WeibullFit.of(Weibull, formula, data, weights=weights, cluster=cluster, robust=robust, separation=separation)
