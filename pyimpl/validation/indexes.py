"""The indexes of rms::validate, in each replicate's training and test rows (Harrell 2015, chapters 5, 10 and 20).

In the test rows the outcome is regressed on the linear predictor, and most indexes describe that recalibration. In
the training rows it would give an intercept of 0 and a slope of 1, so it is not run.
"""

from __future__ import annotations

import numpy as np
from scipy import special

from pyimpl.core.arrays import group_sums, row_dots
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.discrimination.area import Tally
from pyimpl.kernels.binomial import intercept_loglik, solve_like_lrm
from pyimpl.kernels.pairs import Pairs
from pyimpl.kernels.partial_likelihood import STOPPING_RULES
from pyimpl.regression.cox_fit import CoxFit
from pyimpl.validation.hazards import baseline_hazards
from pyimpl.validation.refits import Refits

_EMAX_RISKS = np.arange(1, 2000) * 0.0005
# Where recalibration has no maximum, the other indexes have a limit.
_UNBOUNDED = ("Intercept", "Slope", "Emax", "g")


class LogisticIndexes:
    names = ("Dxy", "R2", "Intercept", "Slope", "Emax", "D", "U", "Q", "B", "g", "gp")

    def __init__(self, y: Bools) -> None:
        self._y = y

    def __call__(self, refits: Refits) -> tuple[Floats, Floats, Bools]:
        eta, empty, sorting = refits.eta, refits.empty, _Sorting(refits.eta)
        risk = _expit(eta)
        squared_error = (self._y - risk) ** 2

        def indexes(
            counts: Floats, loglik: Floats, null_loglik: Floats, line: list[Floats], gain: Floats, fitted: Floats
        ) -> Floats:
            """`line` is intercept, slope and Emax; `gain` is what recalibration adds to the log-likelihood."""
            n = counts.sum(axis=1)
            ratio, slope = np.where(empty, 0, 2 * (loglik - null_loglik)), np.where(empty, 0, line[1])
            ordered = sorting.apply(counts)
            dxy = np.sign(slope) * (2 * sorting.area(ordered, self._y) - 1)
            d, u, brier = (ratio - 1) / n, (2 * gain - 2) / n, row_dots(counts, squared_error) / n
            g, gp = _gini(ordered, [sorting.values * slope[:, None], fitted])
            return np.column_stack([dxy, _r2(ratio, null_loglik, n), *line, d, u, d - u, brier, g, gp])

        zero = np.where(empty, np.nan, 0)
        line = [zero, zero + 1, np.zeros(len(eta))]
        training = indexes(refits.training, refits.loglik, refits.null_loglik, line, line[2], sorting.apply(risk))

        refit = solve_like_lrm(np.stack([np.ones(eta.shape), eta], axis=1).transpose(0, 2, 1), self._y, refits.test)
        events = row_dots(refits.test, self._y)
        exists = refit.converged & (events > 0) & (events < refits.test.sum(axis=1))
        intercept, slope = np.where(exists & ~refit.aliased[:, 1], refit.coef.T, np.nan)
        loglik = np.where(exists & (empty | ~refit.aliased[:, 1]), refit.loglik, np.nan)
        # rms takes the likelihood of the linear predictor after limiting it to 40 either way.
        limited = np.clip(eta, -40, 40)
        gain = loglik - row_dots(refits.test, self._y * limited - np.log1p(np.exp(limited)))
        fitted = np.where(empty[:, None], 0, _expit(intercept[:, None] + slope[:, None] * sorting.values))
        with np.errstate(invalid="ignore", divide="ignore"):
            test = indexes(
                refits.test,
                loglik,
                intercept_loglik(events, refits.test.sum(axis=1)),
                [intercept, slope, _emax(intercept, slope)],
                gain,
                fitted,
            )
        infinite = refit.diverging & exists
        infinite[infinite] = _apart(eta[infinite], self._y, refits.test[infinite])
        return training, test, np.outer(infinite, np.isin(self.names, _UNBOUNDED))


class CoxIndexes:
    """With strata, Dxy ranks predicted survival at a horizon. Without a horizon it is then left out."""

    def __init__(self, fit: CoxFit, horizon: float | None) -> None:
        self._fit, self._horizon = fit, horizon if fit.frame.design.strata else None
        has_dxy = horizon is not None or not fit.frame.design.strata
        self._pairs = Pairs(fit.outcome.time, fit.outcome.event) if has_dxy else None
        self.names = ("Dxy", "R2", "Slope", "D", "U", "Q", "g")[not has_dxy :]

    def __call__(self, refits: Refits) -> tuple[Floats, Floats, Bools]:
        likelihood, eta, empty, sorting = self._fit.likelihood, refits.eta, refits.empty, _Sorting(refits.eta)

        def indexes(counts: Floats, loglik: Floats, null_loglik: Floats, slope: Floats, gain: Floats) -> Floats:
            ratio = 2 * (loglik - null_loglik)
            d, u = (ratio - 1) / (-2 * null_loglik), gain / -null_loglik
            (g,) = _gini(sorting.apply(counts), [sorting.values * slope[:, None]])
            table = np.column_stack([_r2(ratio, null_loglik, counts.sum(axis=1)), slope, d, u, d - u, g])
            table[empty] = [0, np.nan, 0, 0, 0, 0]
            return table

        rule = STOPPING_RULES[self._fit.like]
        refit = likelihood.solve(eta[..., None], refits.test, rule=rule, exact_covariance=False)
        exists = ~refit.aliased[:, 0]
        slope, loglik = np.where(exists, [refit.coef[:, 0], refit.loglik], np.nan)
        with np.errstate(invalid="ignore", divide="ignore"):
            # rms charges the training rows one degree of freedom for unreliability, and the test rows none.
            training = indexes(
                refits.training, refits.loglik, refits.null_loglik, np.ones(len(eta)), -np.ones(len(eta))
            )
            test = indexes(
                refits.test,
                loglik,
                likelihood.loglik(0 * eta, refits.test),
                slope,
                loglik - likelihood.loglik(eta, refits.test),
            )
        if self._pairs is not None:
            dxy = self._dxy(self._pairs, refits)
            training, test = np.column_stack([dxy[0], training]), np.column_stack([dxy[1], test])
        # cph can stop far from a finite maximum, so coxph decides whether there is none.
        if (infinite := refit.diverging & exists).any():
            infinite[infinite] = likelihood.solve(eta[infinite, :, None], refits.test[infinite]).diverging
        return training, test, np.outer(infinite, np.isin(self.names, _UNBOUNDED))

    def _dxy(self, pairs: Pairs, refits: Refits) -> Floats:
        counts = np.array([refits.training, refits.test])
        if self._horizon is None:
            return 2 * pairs.harrell(refits.eta, counts) - 1
        score = self._stratified_score(refits, self._horizon)
        return 2 * pairs.harrell(np.nan_to_num(score), counts * ~np.isnan(score)) - 1

    def _stratified_score(self, refits: Refits, horizon: float) -> Floats:
        """Something that rises with the risk by the horizon."""
        hazard = baseline_hazards(self._fit, self._fit.likelihood, refits, horizon)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            if self._fit.like != "cph":
                log_hazard: Floats = np.log(hazard) + refits.eta
                return log_hazard
            # rms raises the survival at the mean to a hazard ratio that is not centred, so far rows tie at 0 or 1.
            mean = np.average(refits.eta, axis=1, weights=refits.training)[:, None]
            survival: Floats = np.exp(-hazard * np.exp(mean)) ** np.exp(refits.eta + refits.origin[:, None])
        return -survival


class _Sorting:
    """Each replicate's linear predictor (B, n), sorted once into `values`."""

    def __init__(self, eta: Floats) -> None:
        self.order = np.argsort(eta, axis=1)
        self._cells: Ints = self.order + eta.shape[1] * np.arange(len(eta))[:, None]
        self.values = self.apply(eta)

    def apply(self, values: Floats) -> Floats:
        return values.take(self._cells)

    def area(self, ordered_counts: Floats, y: Bools) -> Floats:
        cases: Floats = ordered_counts * y[self.order]
        controls: Floats = ordered_counts - cases
        rises = np.diff(self.values, prepend=-np.inf) > 0
        if not rises.all():
            step = np.cumsum(rises, axis=1) - 1
            cases, controls = (group_sums(part, step, len(y)) for part in (cases, controls))
        return Tally(cases, controls).area()


def _apart(eta: Floats, y: Bools, counts: Floats) -> Bools:
    """Whether no event lies below a non-event, or none above one. An outlier alone can make a last step long."""
    low, high = (
        [extreme(np.where((counts > 0) & side, eta, np.nan), axis=1) for side in (y, ~y)]
        for extreme in (np.nanmin, np.nanmax)
    )
    apart: Bools = (low[0] >= high[1]) | (low[1] >= high[0])
    return apart


def _gini(counts: Floats, series: list[Floats]) -> list[Floats]:
    """The mean absolute difference over all pairs of rows, for each series of values that rises or falls, (B, n)."""
    # Sums of integers run several times faster than those of floats.
    running = np.cumsum(counts.astype(np.intp), axis=1).astype(float)
    n = running[:, -1]
    # A value is added once for each row below it, and subtracted once for each above.
    net = counts * (2 * running - counts - n[:, None])
    return [2 * np.abs(row_dots(net, values)) / (n * (n - 1)) for values in series]


def _r2(ratio: Floats, null_loglik: Floats, n: Floats) -> Floats:
    """Nagelkerke's, from the likelihood ratio statistic."""
    r2: Floats = np.expm1(-ratio / n) / np.expm1(2 * null_loglik / n)
    return r2


def _emax(intercept: Floats, slope: Floats) -> Floats:
    """The largest change that recalibration makes to any risk. A falling line turns a risk of 0 into 1."""
    change = _expit(intercept[:, None] + slope[:, None] * special.logit(_EMAX_RISKS)) - _EMAX_RISKS
    return np.where(slope < 0, 1, np.abs(change).max(axis=1))


def _expit(eta: Floats) -> Floats:
    """Several times faster than SciPy's."""
    with np.errstate(over="ignore"):
        risk: Floats = 1 / (1 + np.exp(-eta))
    return risk
