"""The indexes of rms::validate, in each replicate's training and test rows (Harrell 2015, chapters 5, 10 and 20).

In the test rows the outcome is regressed on the linear predictor, and most indexes describe that recalibration. In
the training rows it would give an intercept of 0 and a slope of 1, so it is run only beside an offset, or where the
fit has no intercept.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pyimpl.core.arrays import group_sums, row_dots
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.discrimination.area import Tally
from pyimpl.kernels.pairs import LatePairs, Pairs
from pyimpl.kernels.separation import separated
from pyimpl.regression.family import Refits, Target
from pyimpl.regression.fit import Fit
from pyimpl.regression.ridge import Ridge
from pyimpl.validation.curves import log_hazards
from pyimpl.validation.refits import Trained

_EMAX_RISKS = np.arange(1, 2000) * 0.0005
_OF_LEVELS = ("Dxy", "R2", "Intercept", "Slope", "Emax", "D", "U", "Q", "B", "g", "gp")
_OF_FOLLOW_UP = ("Dxy", "R2", "Intercept", "Slope", "D", "U", "Q", "g")
# Where recalibration has no maximum, the other indexes have a limit.
_UNBOUNDED = ("Intercept", "Slope", "Emax", "g")


class _Line(NamedTuple):
    """A recalibration of each replicate (B,). `gain` is what it adds to the log-likelihood."""

    intercept: Floats
    slope: Floats
    loglik: Floats
    gain: Floats
    infinite: Bools


def is_calibrated(fit: Fit) -> bool:
    """Whether a fit has an intercept of 0 and a slope of 1 in its own rows."""
    return not fit.frame.design.offsets and fit.n_intercepts == fit.family.has_intercept


class Indexes:
    """With strata, Dxy ranks the risks by a horizon. Without a `target` it is then left out."""

    def __init__(self, fit: Fit, target: Target | None) -> None:
        self._fit, self._family, self._target = fit, fit.family, target
        self._likelihood, ranking = fit.family.recalibrating(), fit.family.ranking()
        self._pairs = Pairs(*ranking) if fit.entry is None else LatePairs(*ranking, fit.entry)
        self._is_binary = isinstance(fit.outcome, np.ndarray)
        self._as_lrm_penalises = fit.like == "lrm" and isinstance(fit.penalty, Ridge) and not fit.recipes
        lacking = {"Dxy": fit.frame.design.strata and target is None}
        lacking["Intercept"] = fit.family.survival and not fit.family.has_intercept
        names = _OF_FOLLOW_UP if fit.family.survival else _OF_LEVELS
        self.names = [name for name in names if not lacking.get(name)]

    def __call__(self, trained: Trained) -> tuple[Floats, Floats, Bools]:
        with np.errstate(all="ignore"):
            own, new = self._as_fitted(trained), self._recalibrated(trained, trained.test)
            training, test = self._tables(trained, [(trained.counts, own), (trained.test, new)])
        return training, test, np.outer(own.infinite | new.infinite, np.isin(self.names, _UNBOUNDED))

    def apparent(self, whole: Trained) -> Floats:
        with np.errstate(all="ignore"):
            values: Floats = self._tables(whole, [(whole.counts, self._as_fitted(whole))])[0][0]
        if self._as_lrm_penalises:
            # Here alone, rms takes the likelihood ratio of D and Q without the penalty.
            values[np.isin(self.names, ("D", "Q"))] += (
                2 * self._cost(whole)[0] / self._family.weighted(whole.counts).sum()
            )
        return values

    def _as_fitted(self, trained: Trained) -> _Line:
        zero = np.zeros(len(trained.eta))
        line = _Line(zero, zero + 1, trained.solution.loglik, zero, zero > 0)
        # A penalised fit has a slope above 1 in its own rows. rms takes it for 1, with the penalised likelihood.
        if self._as_lrm_penalises:
            line = line._replace(loglik=line.loglik - self._cost(trained))
        elif not is_calibrated(self._fit) or self._fit.shrinks:
            line = self._recalibrated(trained, trained.counts)
        # For follow-up, rms charges the training rows one degree of freedom for unreliability, and the test rows none.
        return line._replace(gain=line.gain - self._family.survival)

    def _cost(self, trained: Trained) -> Floats:
        assert isinstance(self._fit.penalty, Ridge)
        return self._fit.penalty.cost(self._fit.frame, trained.solution.coef)

    def _recalibrated(self, trained: Trained, counts: Floats) -> _Line:
        family, likelihood, eta, first = self._family, self._likelihood, trained.eta, int(self._family.has_intercept)
        x = np.stack([np.ones(eta.shape), eta][1 - first :], axis=1).mT
        refit = likelihood.solve(x, counts, exact_covariance=False)
        exists = ~np.any(list(family.why_unfit(counts).values()), axis=0)
        exists &= refit.converged | ("Intercept" not in self.names)
        has_slope = exists & ~refit.aliased[:, first]
        intercept, slope = np.where(has_slope, [refit.coef[:, :first].sum(axis=1), refit.coef[:, first]], np.nan)
        loglik = np.where(has_slope | (exists & self._empty(trained)), refit.loglik, np.nan)
        if not family.survival:
            # On the scale of the link, where a threshold stands for the intercept.
            before, after = (0 * eta[:, :1], trained.extra), (intercept[:, None], refit.coef[:, first + 1 :])
            intercept = (self._index(*after) - slope[:, None] * self._index(*before))[:, 0]
        # rms takes the likelihood of a logistic model after limiting its linear predictor to 40 either way.
        gain = loglik - likelihood.loglik(np.clip(eta, -40, 40) if family.like == "lrm" else eta, counts, trained.extra)
        return _Line(intercept, slope, loglik, gain, separated(likelihood, refit, x, counts, among=has_slope))

    def _tables(self, trained: Trained, sides: list[tuple[Floats, _Line]]) -> list[Floats]:
        family, empty, order = self._family, self._empty(trained), np.argsort(trained.eta, axis=1)
        cells = order + order.shape[1] * np.arange(len(order))[:, None]
        ordered, tables = trained.eta.take(cells), []
        in_order = [family.weighted(counts).take(cells) for counts, _ in sides]
        areas = self._areas(ordered, order, in_order) if self._is_binary else self._concordance(trained, sides)
        for (counts, line), sorted_weights, dxy in zip(sides, in_order, 2 * areas - 1, strict=True):
            weighted, slope = family.weighted(counts), np.where(empty, 0, line.slope)
            n, alike = weighted.sum(axis=1), counts[:1] if (counts == counts[:1]).all() else counts
            null_loglik = family.null_loglik(alike)
            ratio, null_loglik = (
                np.where(empty, 0, 2 * (line.loglik - null_loglik)),
                null_loglik + family.constant(alike),
            )
            # A density can exceed 1, and then the best possible likelihood is not known.
            null_loglik, gini = np.where(null_loglik < 0, null_loglik, np.nan), self._gini(counts, sorted_weights)
            found = {
                "R2": np.expm1(-ratio / n) / np.expm1(2 * null_loglik / n),
                "Intercept": np.where(empty, np.nan, line.intercept),
                "Slope": np.where(empty, np.nan, line.slope),
                "g": np.abs(slope * row_dots(gini, ordered)),
            }
            if family.survival:
                d, u = np.where(empty, 0, [(ratio - 1) / (-2 * null_loglik), line.gain / -null_loglik])
            else:
                d, u, dxy = (ratio - 1) / n, (2 * line.gain - 2) / n, np.sign(slope) * dxy
                found |= self._of_risks(trained, line, weighted / n[:, None], ordered, gini)
                found["gp"][empty] = 0
            found |= {"Dxy": dxy, "D": d, "U": u, "Q": d - u}
            tables.append(np.column_stack([found[name] for name in self.names]))
        return tables

    def _of_risks(
        self, trained: Trained, line: _Line, shares: Floats, ordered: Floats, gini: Floats
    ) -> dict[str, Floats]:
        """Emax is the largest change that recalibration makes to any risk. A falling line turns a risk of 0 into 1."""
        assert self._target is not None
        link, intercept, slope = self._family.link, line.intercept[:, None], line.slope[:, None]
        emax = np.zeros(len(slope))
        if intercept.any() or (slope != 1).any():
            emax = np.abs(link.risk(intercept + slope * link.link(_EMAX_RISKS)) - _EMAX_RISKS).max(axis=1)
        errors = link.risk(self._index(trained.eta, trained.extra)) - np.asarray(self._target.outcome)
        return {
            "Emax": np.where(line.slope < 0, 1, emax),
            "B": row_dots(shares, errors**2),
            "gp": np.abs(row_dots(gini, link.risk(intercept + slope * self._index(ordered, trained.extra)))),
        }

    def _gini(self, counts: Floats, ordered: Floats) -> Floats:
        """Its product with sorted values is their mean absolute difference over all pairs of rows."""
        weights = self._family.weights
        # Sums of integers run several times faster than those of floats.
        running = np.cumsum(ordered.astype(np.intp) if weights is None else ordered, axis=1).astype(float, copy=False)
        total = running[:, -1:]
        pairs = total**2 - (total if weights is None else (counts @ weights**2)[:, None])
        # A value is added once for each row below it, and subtracted once for each above.
        net: Floats = ordered * (2 * running - ordered - total) * (2 / pairs)
        return net

    def _areas(self, ordered: Floats, order: Ints, sides: list[Floats]) -> Floats:
        """A binary outcome needs no pairs, since its rows are sorted already."""
        is_case, rises = self._family.outcome.take(order), np.diff(ordered, prepend=-np.inf) > 0
        parts = [(cases := weights * is_case, weights - cases) for weights in sides]
        if not rises.all():
            step = np.cumsum(rises, axis=1) - 1
            parts = [(group_sums(a, step, step.shape[1]), group_sums(b, step, step.shape[1])) for a, b in parts]
        return np.array([Tally(*part).area() for part in parts])

    def _concordance(self, trained: Trained, sides: list[tuple[Floats, _Line]]) -> Floats:
        weighted = self._family.weighted(np.array([counts for counts, _ in sides]))
        score = self._family.direction * trained.eta
        if self._fit.frame.design.strata and self._target is not None:
            score = self._stratified_score(trained, self._target.at)
            weighted, score = weighted * ~np.isnan(score), np.nan_to_num(score)
        return self._pairs.harrell(score, weighted)

    def _stratified_score(self, trained: Trained, horizon: float) -> Floats:
        """Something that rises with the risk by the horizon."""
        log_hazard, eta = log_hazards(self._family, trained, horizon), trained.eta
        if self._family.like != "cph":
            return log_hazard
        # rms raises the survival at the mean to a hazard ratio that is not centred, so far rows tie at 0 or 1.
        origin = trained.solution.coef @ self._family.center(self._fit.source.frame.x)
        mean, stratum = np.average(eta, axis=1, weights=trained.counts)[:, None], self._fit.frame.stratum
        _, first, own = np.unique(stratum, return_index=True, return_inverse=True)
        survival: Floats = np.exp(-np.exp((log_hazard - eta)[:, first] + mean))[:, own] ** np.exp(eta + origin[:, None])
        return -survival

    def _index(self, eta: Floats, extra: Floats) -> Floats:
        assert self._target is not None
        return self._family.indexes(Refits(eta, eta, extra), self._target.at)

    def _empty(self, trained: Trained) -> Bools:
        """The models that give everyone the same risk, since selection left them with no term."""
        return np.logical_not(trained.kept.any(axis=1) | bool(self._fit.frame.design.offsets))
