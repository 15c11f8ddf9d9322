"""The families in which log T = eta + scale W, from the start and with the stopping rule of R's survreg."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.errors import InfiniteEstimateError
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.distributions import DISTRIBUTIONS, Distribution
from pyimpl.kernels.likelihood import RowTerms
from pyimpl.kernels.newton import Point, Rule, Solutions, Trial, invert
from pyimpl.kernels.predictors import Predictors, linear_predictor
from pyimpl.models.baselines import WeibullBaseline
from pyimpl.models.cox_model import CoxModel
from pyimpl.models.predictor import Predictor
from pyimpl.regression.family import SurvivalFamily


def _is_steady(trial: Trial) -> Bools:
    steady: Bools = np.abs(trial.gain) <= 1e-9 * np.maximum(np.abs(trial.after), 1)
    return steady & np.equal(trial.refusals, 0)


def _is_no_worse(trial: Trial) -> Bools:
    return trial.gain >= 0


def _third(step: Floats, refusals: Ints) -> Floats:
    return step / 3


def _shortened(step: Floats, refusals: Ints) -> Floats:
    """A step that does not help is cut to a third, and then may divide the scale by 3 at most."""
    return np.column_stack([step[:, :-1] / 3, np.maximum(step[:, -1] / 3, -1.1)])


def _log_scale(extra: Floats) -> Floats:
    """(B, 1). It is 0 in a family that does not estimate it."""
    return extra if extra.size else np.zeros((len(extra), 1))


class LocationScale(SurvivalFamily):
    """W has the `distribution`, whose `variance` survreg rounds for its start. The likelihood is that of log T."""

    distribution: ClassVar[Distribution]
    variance: ClassVar[float]
    like, direction, concave = "survreg", -1, False
    extra_names: tuple[str, ...] = ("Log(scale)",)
    rule = Rule(_is_steady, _is_no_worse, _shortened, max_refusals=100, counts_refusals=True)

    @staticmethod
    def index(eta: Floats, extra: Floats, at: Any) -> Floats:
        index: Floats = (np.log(at) - eta) / np.exp(_log_scale(extra))
        return index

    def terms(self, eta: Floats, extra: Floats) -> RowTerms:
        if not self.n_extra:
            value, slope, bend = self.distribution.terms(self.log_time - eta, self.event)
            return RowTerms(value, [slope], {(0, 0): bend})
        scale = np.exp(extra)
        value, slope, bend = self.distribution.terms(z := (self.log_time - eta) / scale, self.event)
        mixed = slope + z * bend
        curvature = {(0, 0): bend / scale**2, (0, 1): mixed / scale, (1, 1): z * mixed}
        return RowTerms(value - self.event * extra, [slope / scale, z * slope - self.event], curvature)

    def start(self, predictors: Predictors, counts: Floats, offset: Floats | None) -> tuple[Floats, Point | None]:
        """One Newton step from the model that fits every time exactly, with the scale of the intercept alone."""
        weighted = self.weighted(counts)
        extra: Floats = np.empty((len(counts), 0))
        if self.n_extra and predictors.n_terms > 1:
            extra = self.null_fit(counts, offset).coef[:, -1:]
        elif self.n_extra:
            deviations = self.log_time - (weighted @ self.log_time / weighted.sum(axis=1))[:, None]
            with np.errstate(divide="ignore"):
                extra = (
                    np.log(4 * row_dots(weighted, deviations**2) / weighted.sum(axis=1) / self.variance)[:, None] / 2
                )
        _, slope, bend = self.distribution.terms(np.zeros(len(self.event)), self.event)
        working = self.log_time - (0 if offset is None else offset) + np.exp(_log_scale(extra)) * (slope / bend)
        weighted = weighted * bend
        coef = invert(predictors.gram(weighted))[0] @ predictors.project(weighted * working)[..., None]
        return np.column_stack([coef[..., 0], extra]), None

    @staticmethod
    def scale(extra: Floats) -> float:
        """That of one fit, from its further parameters (k,)."""
        return float(np.exp(extra.sum()))

    def unit(self, extra: Floats) -> Floats:
        return np.exp(_log_scale(extra)[:, 0])

    def constant(self, counts: Floats) -> Floats:
        """From the density of log T to that of T."""
        return -self.weighted(counts) @ (self.event * self.log_time)

    def broke_down(self, solution: Solutions, x: Floats) -> Bools:
        if not self.n_extra:
            return super().broke_down(solution, x)
        return ~np.logical_and(solution.covariance[:, -1, -1] > 0, solution.coef[:, -1] > -15)

    def check_maximum(self, solution: Solutions, x: Floats, infinite: bool) -> None:
        if not self.n_extra:
            super().check_maximum(solution, x, infinite)
        elif not infinite or self.broke_down(solution, x)[0]:
            raise InfiniteEstimateError(
                "The estimate for 'Log(scale)' is infinite, or the fit did not converge: the terms give the times of "
                "the events (almost) exactly. Use fewer terms, or more events."
            )

    def row_residuals(self, eta: Floats, extra: Floats) -> dict[str, Any]:
        z, event = self.index(eta[None], extra[None], self.outcome.raw_time)[0], self.event
        (value, slope, bend), best = self.distribution.terms(z, event), event * self.distribution.log_density(0 * z)[0]
        return {
            "response": lambda: self.outcome.raw_time - np.exp(eta),
            "deviance": lambda: np.sign(slope) * np.sqrt(np.maximum(2 * (best - value), 0)),
            "working": lambda: self.scale(extra) * slope / bend,
            **super().row_residuals(eta, extra),
        }


class Weibull(LocationScale):
    title, distribution, variance = "Weibull regression", DISTRIBUTIONS["weibull"], 1.64

    def model(self, predictor: Predictor, x: Floats, offset: Floats, extra: Floats) -> CoxModel:
        """The same risks as a proportional hazards model, whose coefficients are -coef / scale."""
        scale, design = (
            self.scale(extra),
            replace(predictor.design, columns=predictor.design.columns[1:]),
        )
        hazards = Predictor.of(design, -predictor.coef.to_numpy()[1:] / scale).built_on(predictor)
        # Centred, so that the baseline is within the range of floating point wherever the terms have their 0.
        typical = float((linear_predictor(x, predictor.values) + offset).mean())
        baseline, center = WeibullBaseline(1 / scale, float(np.exp(typical))), (predictor.values[0] - typical) / scale
        return CoxModel(hazards.offsets_as_terms(-1 / scale) if design.offsets else hazards, baseline, center)


class Exponential(Weibull):
    title, extra_names, concave = "Exponential regression", (), True
    rule = replace(Weibull.rule, shortened=_third)


class LogNormal(LocationScale):
    title, kind, distribution, variance = "Log-normal regression", "lognormal", DISTRIBUTIONS["lognormal"], 1.0
    link, equation = distribution.link, "risk(t) = pnorm((log(t) - LP) / exp(Log(scale)))"

    def unit(self, extra: Floats) -> Floats:
        """At z, the normal tail shrinks e-fold in 1 / z, and a fit that runs off into it stops well before z = 20."""
        return super().unit(extra) / 20


class LogLogistic(LocationScale):
    title, kind, distribution, variance = "Log-logistic regression", "loglogistic", DISTRIBUTIONS["loglogistic"], 3.2
    link, equation = distribution.link, "risk(t) = plogis((log(t) - LP) / exp(Log(scale)))"
