"""Hazard regression on one covariate (Kooperberg, Stone and Truong 1995), in many samples at once.

From a constant hazard, terms are added one at a time by Rao's test, and then dropped by Wald's. Of all the models on
the way, that with the least BIC is chosen. The conventions are those of `polspline::hare`.
"""

from dataclasses import replace

import numpy as np

from pyimpl.core.arrays import reciprocal
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.hazard_knots import Ranked, RaoTests, in_single_precision
from pyimpl.kernels.hazard_splines import ABSENT, LINEAR, HazardLikelihood, HazardRows, HazardSplines
from pyimpl.kernels.newton import Rule, Trial, invert, maximise

# polspline stops at a smaller gain in log-likelihood, and takes a step that loses no more.
_TOLERANCE = 0.01
FEWEST_ROWS, USUAL_TERMS = 25, 5
# rms takes survival to lie between 0.0001 and 0.9999.
_LOG_HAZARDS = np.log(-np.log([0.9999, 0.0001]))


def _is_level(trial: Trial) -> Bools:
    return (trial.gain < _TOLERANCE) & _is_tolerable(trial)


def _is_tolerable(trial: Trial) -> Bools:
    return trial.gain >= -_TOLERANCE


# Beyond a knot with no events the hazard falls towards 0, and polspline follows it however little is left.
_ADDING = Rule(_is_level, _is_tolerable, max_refusals=13, singular=0)
_DROPPING = replace(_ADDING, max_refusals=10)


def hazard_regression(time: Floats, event: Bools, x: Floats, counts: Floats, max_terms: int) -> HazardSplines:
    """For follow-up (n,), and each sample's covariate and counts (B, n). Each needs an event, and a time above 0."""
    order = np.argsort(time, kind="stable")
    with np.errstate(all="ignore"):
        path = _Path(HazardRows(time[order], event[order], x[:, order], counts[:, order]), max_terms)
        path.add()
        path.drop()
    # polspline predicts from rounded knots, with the coefficients that it fitted to the exact ones.
    return replace(path.best, x_knot=in_single_precision(path.best.x_knot))


def recalibrated_risks(
    time: Floats, event: Bools, x: Floats, counts: Floats, max_terms: int, horizon: float, at: Floats, like_rms: bool
) -> Floats:
    """The observed risk by the horizon (B, k) at the predicted risks `at`, where x is log(-log(1 - predicted risk))."""
    # Which terms polspline takes to be collinear depends on the unit of time. In seconds, it finds no knot in time.
    unit = 1 if like_rms else horizon
    splines = hazard_regression(time / unit, event, x.clip(*_LOG_HAZARDS), counts, max_terms)
    with np.errstate(divide="ignore", over="ignore"):
        where = horizon / unit, np.log(-np.log1p(-at)).clip(*_LOG_HAZARDS)
        risk = -np.expm1(-splines.cumulative_hazard(*where))
        if like_rms:
            # polspline divides a density by the hazard, and has no risk where that is rounded to 0.
            risk[np.exp(splines.log_hazard(*where)) == 0] = np.nan
    return risk


class _Path:
    """Each sample's `current` model, and the `best` that it has had."""

    def __init__(self, rows: HazardRows, max_terms: int) -> None:
        self.rows, self.max_terms, shape = rows, max_terms, (len(rows.x), max_terms)
        self.lines, self.penalty = np.arange(len(rows.x)), np.log(rows.counts.sum(axis=1))
        events = rows.counts @ rows.event
        self.constant = np.zeros(shape)
        self.constant[:, 0] = np.log(events / (rows.counts @ rows.time))
        self.current = HazardSplines(np.full(shape, ABSENT), np.full(shape, ABSENT), self.constant.copy())
        self.best, self.least_bic = self.current.take(self.lines), self.penalty - 2 * events * (self.constant[:, 0] - 1)

    def add(self) -> None:
        """Until a model is full, has no term left to try, or cannot be fitted."""
        rows, lines, proposed = self.rows, self.lines, self.current.take(self.lines)
        times = Ranked.of(np.broadcast_to(rows.time, rows.x.shape), rows.counts * rows.event, rising=False)
        xs = Ranked.of(rows.x, rows.counts, rising=True)
        for size in range(1, self.max_terms + 1):
            grows = np.zeros(len(self.lines), dtype=bool)
            for batch, splines in proposed.alike(lines):
                likelihood, fitted = HazardLikelihood(own := rows.take(batch), splines), np.ones(len(batch), dtype=bool)
                if size > 1:
                    fits = maximise(likelihood, splines.coef, _ADDING, exact_covariance=False)
                    splines, fitted = replace(splines, coef=fits.coef), fits.converged
                    self.current.put(batch[fitted], splines.take(fitted))
                    self._judge(batch[fitted], splines.take(fitted), fits.loglik[fitted])
                if size < self.max_terms:
                    statistic, larger = RaoTests(own, splines, likelihood).best(times.take(batch), xs.take(batch))
                    proposed.put(batch, larger)
                    grows[batch] = fitted & (statistic > 0)
            lines = np.flatnonzero(grows)

    def drop(self) -> None:
        """While a smaller model could be the best. The constant one has been judged already."""
        lines, is_largest = self.lines[self.current.sizes > 2], True
        while lines.size:
            shrinks = np.zeros(len(self.lines), dtype=bool)
            for batch, splines in self.current.alike(lines):
                likelihood, size = HazardLikelihood(own := self.rows.take(batch), splines), splines.coef.shape[1]
                coef, loglik = self._refit(batch, likelihood, splines.coef)
                splines = replace(splines, coef=coef)
                # polspline takes the largest model a step further for its tests, but does not judge it again.
                hopeful = is_largest or self._judge(batch, splines, loglik) < self.penalty[batch] * (size - 1)
                if size > 2 and np.any(hopeful):
                    self.current.put(batch, _without_weakest(own, splines, likelihood))
                    shrinks[batch] = hopeful
            lines, is_largest = np.flatnonzero(shrinks), False

    def _judge(self, lines: Ints, splines: HazardSplines, loglik: Floats) -> Floats:
        """Keep the models that are the best so far. Returns how far each one's BIC is above the least."""
        bic = self.penalty[lines] * splines.coef.shape[1] - 2 * loglik
        better = bic < self.least_bic[lines]
        self.best.put(lines[better], splines.take(better))
        self.least_bic[lines[better]] = bic[better]
        excess: Floats = bic - self.least_bic[lines]
        return excess

    def _refit(self, lines: Ints, likelihood: HazardLikelihood, start: Floats) -> tuple[Floats, Floats]:
        """The coefficients and log-likelihoods. A fit that fails starts again from a constant hazard."""
        fits = maximise(likelihood, start, _DROPPING, exact_covariance=False)
        coef, loglik = fits.coef, fits.loglik
        if (failed := ~fits.converged).any():
            fits = maximise(likelihood.take(failed), self.constant[lines[failed], : start.shape[1]], _ADDING)
            # polspline gives one that fails again a log-likelihood of 0, and so takes it for the best.
            coef[failed], loglik[failed] = fits.coef, np.where(fits.converged, fits.loglik, -np.inf)
        return coef, loglik


def _without_weakest(rows: HazardRows, splines: HazardSplines, likelihood: HazardLikelihood) -> HazardSplines:
    """By Wald's test. The others take its place by least squares, in the log hazards at the ends of follow-up."""
    size, p = splines.coef.shape
    covariance = invert(likelihood.derivatives(likelihood.moments(splines.coef)).information, tolerance=0)[0]
    wald = splines.coef**2 * reciprocal(np.diagonal(covariance, axis1=1, axis2=2))
    dropped = np.arange(p) == np.where(_is_needed(splines), np.inf, np.nan_to_num(wald)).argmin(axis=1)[:, None]
    values = likelihood.values(rows.time, splines)
    products = (values * rows.counts[:, None]) @ values.mT
    inverse = invert(products, skip=dropped, tolerance=0)[0]
    coef = splines.coef + (inverse @ products @ (splines.coef * dropped)[..., None])[..., 0]
    return HazardSplines(*(held[~dropped].reshape(size, -1) for held in (splines.time_knot, splines.x_knot, coef)))


def _is_needed(splines: HazardSplines) -> Bools:
    """Whether another term builds on each one, (B, p): a product on its factors, and a hinge in x on x itself."""
    time, x = splines.time_knot[..., None], splines.x_knot[..., None]
    in_time = (time == ABSENT) | (time == time.mT)
    in_x = (x == ABSENT) | (x == x.mT) | ((x == LINEAR) & (x.mT != ABSENT))
    needed: Bools = (in_time & in_x).sum(axis=2) > 1
    return needed
