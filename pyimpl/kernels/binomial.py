"""Binary regression, along the paths of R's glm and of rms::lrm."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from pyimpl.core.arrays import row_dots
from pyimpl.core.errors import InputError
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.likelihood import RowLikelihood, RowTerms
from pyimpl.kernels.links import EXACT_LOGIT, LOGIT, Link
from pyimpl.kernels.newton import Point, Rule, Solutions, Trial
from pyimpl.kernels.predictors import Predictors

# No logit of a float is as large as this.
_BRACKET = 800.0
_RUNAWAY = 1e4


def _deviance_is_steady(trial: Trial) -> Bools:
    steady: Bools = np.abs(trial.gain) / (np.abs(trial.after) + 0.05) < 1e-8
    return steady


def _takes_every_step(trial: Trial) -> Bools:
    return np.isfinite(trial.after)


def _deviance_hardly_rises(trial: Trial) -> Bools:
    return trial.gain >= -0.5e-6


class Binomial(RowLikelihood):
    """`y` is each row's share of events."""

    y: Floats

    def comparisons(self, x: Floats, rows: Bools) -> Floats:
        """An event against 0, and 0 against a non-event."""
        rows = rows if self.weights is None else rows & (self.weights > 0)
        return np.pad(np.vstack([x[rows & (self.y > 0)], -x[rows & (self.y < 1)]]), ((0, 0), (0, self.n_extra)))


class LikeGlm(Binomial):
    """Fisher's scoring from risks of (y + 1/2) / 2, until the deviance is steady to 1e-8.

    `y` marks the events, or is each row's share of them among as many trials as its weight. The log-likelihood is less
    that of a perfect fit, which is 0 for single trials.
    """

    rule = Rule(_deviance_is_steady, _takes_every_step, max_iterations=25, lags=True)

    def __init__(self, y: Bools | Floats, weights: Floats | None = None, link: Link = LOGIT) -> None:
        self.y, self.weights, self.link, self._grouped = y.astype(float), weights, link, y.dtype != bool
        self.bend = 1.0 if link is LOGIT else np.inf

    def terms(self, eta: Floats, extra: Floats) -> RowTerms:
        y, risk = self.y, self.link.risk(eta)
        if self._grouped:
            loglik = -special.rel_entr(y, risk) - special.rel_entr(1 - y, 1 - risk)
        else:
            chance = 1 - y - risk
            loglik = np.log(np.abs(chance, out=chance), out=chance)
        if self.link is LOGIT:
            return RowTerms(loglik, [y - risk], {(0, 0): (1 - risk) * risk})
        slope, variance = self.link.slope(eta), risk * (1 - risk)
        return RowTerms(loglik, [(y - risk) * slope / variance], {(0, 0): slope**2 / variance})

    def start(self, predictors: Predictors, counts: Floats, offset: Floats | None) -> tuple[Floats, Point | None]:
        """No coefficients give the starting risks, so the first step has their whole linear predictor to fit."""
        weights = 1 if self.weights is None else self.weights
        eta = self.link.link((weights * self.y + 0.5) / (weights + 1))
        terms = self.terms(eta, np.empty(0))
        whole = terms.score[0] + terms.curvature[0, 0] * (eta if offset is None else eta - offset)
        first = self.objective(predictors, counts, offset).point(terms._replace(score=[whole]))
        return np.zeros((len(counts), predictors.n_terms)), first

    def solve(self, x: Floats | Predictors, counts: Floats, **options: Any) -> Solutions:
        """Large weights put glm's start so near 0 and 1 that its steps run away. Shorter ones then find the maximum."""
        solution = super().solve(x, counts, **options)
        if self.weights is not None and solution.diverging.any():
            options |= {"start": np.zeros((1, solution.coef.shape[1])), "rule": Rule()}
            again = super().solve(x, counts, **options)
            solution.put(solution.diverging & ~again.diverging, again)
        return solution

    def broke_down(self, solution: Solutions, x: Floats) -> Bools:
        """Once glm has overshot so far that every risk is 0 or 1, its deviance is steady, and it reports success."""
        ran_away = solution.diverging
        ran_away[ran_away] = np.median(np.abs(solution.coef[ran_away] @ x.T), axis=1) > _RUNAWAY
        return ran_away

    def check_maximum(self, solution: Solutions, x: Floats, infinite: bool) -> None:
        super().check_maximum(solution, x, infinite)
        if not infinite and self.broke_down(solution, x)[0]:
            raise InputError(
                "The fit did not converge: glm's steps overshoot the maximum and run away on these data. Use fewer "
                'terms, or like="lrm", which shortens such steps.'
            )


class LikeLrm(Binomial):
    """Newton's method with step halving, from the intercept alone, which must be the first column.

    It stops when the deviance falls by under 5e-4, and the gradient before that step was under 1e-6 per row.
    """

    link, bend = EXACT_LOGIT, 1.0

    def __init__(self, y: Bools, weights: Floats | None = None) -> None:
        self.y, self.weights, self._sign = y.astype(float), weights, np.where(y, 1.0, -1.0)

    def terms(self, eta: Floats, extra: Floats) -> RowTerms:
        eta *= -self._sign
        against = np.exp(np.minimum(eta, 700, out=eta), out=eta)
        own = against + 1
        against *= np.reciprocal(own, out=own)
        precision = against * own
        return RowTerms(np.log(own, out=own), [np.multiply(against, self._sign, out=against)], {(0, 0): precision})

    def start(self, predictors: Predictors, counts: Floats, offset: Floats | None) -> tuple[Floats, Point | None]:
        coef, weighted = np.zeros((len(counts), predictors.n_terms)), self.weighted(counts)
        with np.errstate(divide="ignore"):
            coef[:, 0] = np.nan_to_num(special.logit(weighted @ self.y / weighted.sum(axis=1)), posinf=40, neginf=-40)
        if offset is not None and predictors.n_terms > 1:
            coef[:, 0] = self.solve(np.ones((len(self.y), 1)), counts, offset=offset).coef[:, 0]
        elif offset is not None:
            coef[:, 0] -= row_dots(counts, offset) / counts.sum(axis=1)
        return coef, None

    def rule_for(self, predictors: Predictors, counts: Floats) -> Rule:
        loadings = np.broadcast_to(predictors.loadings, (len(counts), predictors.n_terms, predictors.n_terms))
        # In units so large that rounding error is above its limit, lrm fails. There the limit is raised.
        limit = counts.sum(axis=1)[:, None] * np.maximum(0.5e-6, 1e-14 * np.linalg.norm(loadings, axis=1))

        def settles(trial: Trial) -> Bools:
            gradient = (trial.score[:, None] @ loadings[trial.lines])[:, 0]
            level: Bools = (np.abs(gradient) < limit[trial.lines]).all(axis=1)
            return _deviance_hardly_rises(trial) & (trial.gain < 2.5e-4) & level

        return Rule(settles, _deviance_hardly_rises, max_iterations=50, max_refusals=7)


def solve_like_glm(
    x: Floats,
    y: Bools,
    counts: Floats,
    *,
    offset: Floats | None = None,
    weights: Floats | None = None,
    link: Link = LOGIT,
    start: Floats | None = None,
) -> Solutions:
    return LikeGlm(y, weights, link).solve(x, counts, offset=offset, start=start)


def solve_like_lrm(
    x: Floats, y: Bools, counts: Floats, *, offset: Floats | None = None, weights: Floats | None = None
) -> Solutions:
    return LikeLrm(y, weights).solve(x, counts, offset=offset)


def fit_intercept(y: Bools, counts: Floats, offset: Floats, *, start: Floats | None = None) -> Solutions:
    """A logistic intercept beside an offset: glm's, or where glm's steps run away, the one that they miss.

    With both classes a maximum exists, however steep the offset is. Counts may be any weights.
    """
    solution = solve_like_glm(np.ones((len(y), 1)), y, counts, offset=offset, start=start)
    lost = solution.diverging | solution.aliased[:, 0] | (np.abs(solution.coef[:, 0]) > _BRACKET)
    if not lost.any():
        return solution
    # Bisection, to where the risks add up to the events.
    intercept = np.zeros((len(counts), 1))
    for halving in range(1, 64):
        risk = LOGIT.risk(offset + intercept)
        intercept -= np.sign(row_dots(counts, risk - y))[:, None] * (_BRACKET + np.abs(offset).max()) / 2**halving
    variance = 1 / row_dots(counts, risk * (1 - risk))
    return replace(
        solution,
        coef=np.where(lost[:, None], intercept, solution.coef),
        covariance=np.where(lost[:, None, None], variance[:, None, None], solution.covariance),
        aliased=np.zeros_like(solution.aliased),
        loglik=np.where(lost, row_dots(counts, np.log(np.where(y, risk, 1 - risk))), solution.loglik),
        converged=solution.converged | lost,
        last_step=np.where(lost, 0, solution.last_step),
    )


def intercept_loglik(events: Floats, n: Floats) -> Floats:
    """The log-likelihood of giving each of n rows the event rate."""
    loglik: Floats = special.xlogy(events, events / n) + special.xlog1py(n - events, -events / n)
    return loglik
