"""Logistic regression with a normal intercept for each source, by adaptive Gauss-Hermite quadrature.

logit P(y = 1) = x'b + offset + sd * u, with one standard normal u per source. One point of quadrature is Laplace's
approximation, the default of lme4::glmer.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from pyimpl.core.arrays import group_sums
from pyimpl.core.errors import InputError
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import Derivatives, Point, Rule, maximise
from pyimpl.kernels.objectives import ByLine, step_below

_DIFFERENCE, _CONVERGED = 1e-5, 1e-9
# The gradient in the sd is 0 at 0, maximum or not, so the first step from 1 must not land there.
_LONGEST_STEP = 0.9


class RandomIntercepts(NamedTuple):
    """`deviations` are each source's most probable sd * u."""

    coef: Floats
    covariance: Floats
    sd: float
    deviations: Floats
    loglik: float


class _Marginal:
    def __init__(self, x: Floats, y: Bools, offset: Floats, source: Ints, n_points: int) -> None:
        self.x, self.y, self.offset, self.source = x, y, offset, source
        self.modes = np.zeros(int(source.max()) + 1)
        self.nodes, weights = special.roots_hermitenorm(n_points)
        self.log_weights = np.log(weights / weights.sum()) + self.nodes**2 / 2

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        """The log-likelihood of (b, sd), and its gradient. The mode and the curvature move with the parameters."""
        sd, fixed = theta[-1], self.x @ theta[:-1] + self.offset
        u = self._find_modes(fixed, sd)
        risk = special.expit(fixed + sd * u[self.source])
        weight = risk * (1 - risk)
        total, residual = self._sums(weight), self._sums(self.y - risk)
        curvature = 1 + sd**2 * total
        mode_slope = np.vstack([-sd * self._sums(self.x.T * weight), residual - sd * total * u]) / curvature
        skew = weight * (1 - 2 * risk)
        total_slope = (
            np.vstack([self._sums(self.x.T * skew), self._sums(skew) * u]) + sd * self._sums(skew) * mode_slope
        )
        curvature_slope = sd**2 * total_slope
        curvature_slope[-1] += 2 * sd * total
        log_spread_slope = -curvature_slope / (2 * curvature)

        shifts = self.nodes[:, None] / np.sqrt(curvature)
        points = u + shifts
        eta = fixed + sd * points[:, self.source]
        terms = self.log_weights[:, None] + self._sums(special.log_expit(np.where(self.y, eta, -eta))) - points**2 / 2
        share, residuals = special.softmax(terms, axis=0), self.y - special.expit(eta)
        totals = self._sums(residuals)
        pull = share * (sd * totals - points)
        direct = np.append((share[:, self.source] * residuals).sum(axis=0) @ self.x, (share * totals * points).sum())
        gradient = direct + mode_slope @ pull.sum(axis=0) + log_spread_slope @ (1 + (pull * shifts).sum(axis=0))
        return float((special.logsumexp(terms, axis=0) - np.log(curvature) / 2).sum()), gradient

    def at(self, theta: Floats, lines: Ints) -> Point:
        loglik, gradient = self.evaluate(theta[0])
        return Point(
            np.array([loglik]), lambda: Derivatives(gradient[None], self._information(theta[0], gradient)[None])
        )

    def _information(self, theta: Floats, gradient: Floats) -> Floats:
        """By differences. Far from the maximum it is changed, so that Newton's step is short and leads uphill."""
        steps = _DIFFERENCE * np.eye(len(theta))
        rows = np.array([self.evaluate(theta - step)[1] - self.evaluate(theta + step)[1] for step in steps])
        # The likelihood is not concave in the sd, so each curvature counts by its size.
        curvatures, directions = np.linalg.eigh((rows + rows.T) / (4 * _DIFFERENCE))
        information: Floats = directions * np.maximum(np.abs(curvatures), 1e-8) @ directions.T
        return information * max(1.0, float(np.abs(np.linalg.solve(information, gradient)).max()) / _LONGEST_STEP)

    def _find_modes(self, fixed: Floats, sd: float) -> Floats:
        """Newton's method, with no step that moves the log odds by more than 1."""
        for _ in range(200):
            risk = special.expit(fixed + sd * self.modes[self.source])
            step = (sd * self._sums(self.y - risk) - self.modes) / (1 + sd**2 * self._sums(risk * (1 - risk)))
            self.modes = self.modes + step / np.maximum(1, np.abs(sd * step))
            if np.abs(step).max() < _CONVERGED:
                break
        return self.modes

    def _sums(self, values: Floats) -> Floats:
        sums = group_sums(np.atleast_2d(values), self.source, len(self.modes))
        return sums.reshape(*values.shape[:-1], -1)


def fit_random_intercepts(
    x: Floats, y: Bools, offset: Floats, source: Ints, start: Floats, n_points: int
) -> RandomIntercepts:
    """x has full rank. Newton's method from the coefficients `start` and an sd of 1, in an orthonormal basis."""
    basis, triangle = np.linalg.qr(x)
    back = np.linalg.inv(triangle) * np.sqrt(len(x))
    marginal = _Marginal(basis * np.sqrt(len(x)), y, offset, source, n_points)
    first = np.append(triangle @ start / np.sqrt(len(x)), 1.0)[None]
    found = maximise(ByLine(marginal.at, np.arange(1)), first, Rule(step_below(_CONVERGED), lags=True))
    if not found.converged[0] or found.aliased.any():
        message = 'The fit of random intercepts did not converge. Use intercepts="fixed", or fewer terms.'
        raise InputError(message, "intercepts")
    # The likelihood is the same at -sd.
    coef, sd = found.coef[0, :-1], abs(float(found.coef[0, -1]))
    loglik, _ = marginal.evaluate(np.append(coef, sd := sd if sd > 1e-7 else 0.0))
    return RandomIntercepts(back @ coef, back @ found.covariance[0, :-1, :-1] @ back.T, sd, sd * marginal.modes, loglik)
