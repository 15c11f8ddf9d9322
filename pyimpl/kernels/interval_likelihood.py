"""Accelerated failure time models for times known to lie in (left, right], on many resamples at once.

With e of a standard distribution, log T = (e - a - b x) / c. The log-likelihood is concave in (a, b, c), so Newton's
method with step halving finds its maximum from anywhere. Counts are (B, n), and may be any weights.
"""

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.distributions import Distribution
from pyimpl.kernels.newton import Derivatives, Point, Rule, maximise
from pyimpl.kernels.objectives import ByLine, step_below

_RULE = Rule(step_below(1e-7), max_iterations=60)


class IntervalLikelihood:
    """`left` is 0 where the time is left-censored, `right` infinite where right-censored, and they are equal where
    it is exact. x is (n,). Coefficients (B, 3) belong to x and log time standardised, so that units do not matter.
    """

    def __init__(self, left: Floats, right: Floats, x: Floats, distribution: Distribution) -> None:
        self._distribution, self._exact = distribution, left == right
        self._has_left, self._has_right = left > 0, np.isfinite(right)
        logs = np.log(np.concatenate([left[self._has_left], right[self._has_right]]))
        self._centre, self._spread = logs.mean(), logs.std() or 1.0
        self._x = (x - x.mean()) / x.std() if np.ptp(x) else np.zeros(len(x))
        self._left = self._design(np.where(self._has_left, left, np.exp(self._centre)))
        self._right = self._design(np.where(self._has_right, right, np.exp(self._centre)))

    def solve(self, counts: Floats, start: Floats | None = None) -> tuple[Floats, Bools]:
        """The coefficients (B, 3), and whether each fit reached a maximum (B,)."""
        objective = ByLine(lambda coef, lines: self._at(coef, counts[lines]), np.arange(len(counts)))
        first = np.tile([0.0, 0.0, 0.5] if start is None else start, (len(counts), 1))
        fits = maximise(objective, first, _RULE, exact_covariance=False)
        # A constant x has no coefficient to find.
        return fits.coef, ~fits.diverging & ~(fits.aliased & [True, self._x.any(), True]).any(axis=1)

    def chance_by(self, coef: Floats, horizon: float) -> Floats:
        """Each row's chance (B, n) of having had the event by a horizon inside its interval."""
        with np.errstate(all="ignore"):
            first, last = self._log_survivals(coef @ self._left, coef @ self._right)
            middle = self._distribution.log_survival(coef @ self._design(np.full(len(self._x), horizon)))
            chance: Floats = np.clip(np.expm1(middle - first) / np.expm1(last - first), 0, 1)
        return chance

    def _design(self, time: Floats) -> Floats:
        return np.array([np.ones(len(time)), self._x, (np.log(time) - self._centre) / self._spread])

    def _log_survivals(self, at_left: Floats, at_right: Floats) -> tuple[Floats, Floats]:
        log_survival = self._distribution.log_survival
        first = np.where(self._has_left, log_survival(at_left), 0)
        return first, np.where(self._has_right, log_survival(at_right), -np.inf)

    def _at(self, coef: Floats, counts: Floats) -> Point:
        exact, slope, present, n_exact = self._exact, coef[:, 2], counts > 0, counts @ self._exact
        at_left, at_right = coef @ self._left, coef @ self._right
        first, last = self._log_survivals(at_left, at_right)
        log_chance = first + np.log(-np.expm1(last - first))
        log_left, tilt_left, bend = self._distribution.log_density(at_left)

        def derivatives() -> Derivatives:
            log_right, tilt_right, _ = self._distribution.log_density(at_right)
            # The derivatives of each row's log-likelihood with respect to e at its two ends.
            left = np.where(present & self._has_left & ~exact, -np.exp(log_left - log_chance), 0)
            right = np.where(present & self._has_right & ~exact, np.exp(log_right - log_chance), 0)
            curvature_left = np.where(exact & present, bend, np.where(left == 0, 0, left * (left + tilt_left)))
            curvature_right, mixed = np.where(right == 0, 0, right * (right + tilt_right)), left * right
            left = np.where(exact & present, -tilt_left, left)
            score = (counts * left) @ self._left.T + (counts * right) @ self._right.T
            score[:, 2] += n_exact / slope
            by_left = (counts * curvature_left)[:, None] * self._left + (counts * mixed)[:, None] * self._right
            by_right = (counts * curvature_right)[:, None] * self._right + (counts * mixed)[:, None] * self._left
            information = by_left @ self._left.T + by_right @ self._right.T
            information[:, 2, 2] += n_exact / slope**2
            return Derivatives(score, information)

        by_row = np.where(present, np.where(exact, log_left, log_chance), 0)
        return Point(row_dots(counts, by_row) + n_exact * np.log(slope), derivatives)
