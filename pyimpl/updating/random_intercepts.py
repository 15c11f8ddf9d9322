"""Logistic regression with a normal intercept for each source, by adaptive Gauss-Hermite quadrature.

logit P(y = 1) = x'b + offset + sd * u, with one standard normal u per source. One point of quadrature is Laplace's
approximation, the default of lme4::glmer.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pyimpl.core.arrays import group_sums
from pyimpl.core.errors import InputError
from pyimpl.core.types import Bools, Floats, Ints

_DIFFERENCE, _CONVERGED = 1e-5, 1e-9


@dataclass(frozen=True, eq=False)
class RandomIntercepts:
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
        terms = self.log_weights[:, None] + self._sums(self._row_loglik(eta)) - points**2 / 2
        share, residuals = special.softmax(terms, axis=0), self.y - special.expit(eta)
        totals = self._sums(residuals)
        pull = share * (sd * totals - points)
        direct = np.append((share[:, self.source] * residuals).sum(axis=0) @ self.x, (share * totals * points).sum())
        gradient = direct + mode_slope @ pull.sum(axis=0) + log_spread_slope @ (1 + (pull * shifts).sum(axis=0))
        return float((special.logsumexp(terms, axis=0) - np.log(curvature) / 2).sum()), gradient

    def information(self, theta: Floats) -> Floats:
        steps = _DIFFERENCE * np.eye(len(theta))
        rows = np.array([self.evaluate(theta - step)[1] - self.evaluate(theta + step)[1] for step in steps])
        information: Floats = (rows + rows.T) / (4 * _DIFFERENCE)
        return information

    def _find_modes(self, fixed: Floats, sd: float) -> Floats:
        """Newton's method, with no step that moves the log odds by more than 1."""
        for _ in range(200):
            risk = special.expit(fixed + sd * self.modes[self.source])
            step = (sd * self._sums(self.y - risk) - self.modes) / (1 + sd**2 * self._sums(risk * (1 - risk)))
            self.modes = self.modes + step / np.maximum(1, np.abs(sd * step))
            if np.abs(step).max() < _CONVERGED:
                break
        return self.modes

    def _row_loglik(self, eta: Floats) -> Floats:
        loglik: Floats = special.log_expit(np.where(self.y, eta, -eta))
        return loglik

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
    theta = np.append(triangle @ start / np.sqrt(len(x)), 1.0)
    loglik, gradient = marginal.evaluate(theta)
    for _ in range(100):
        information = marginal.information(theta)
        # The likelihood is not concave in the sd, so each curvature counts by its size.
        curvatures, directions = np.linalg.eigh(information)
        step = directions @ (gradient @ directions / np.maximum(np.abs(curvatures), 1e-8))
        if np.abs(step).max() < _CONVERGED:
            break
        # The gradient in the sd is 0 at 0, maximum or not, so no step may land there.
        step /= max(1, np.abs(step).max(), -step[-1] / (0.9 * theta[-1]))
        while (trial := marginal.evaluate(theta + step))[0] < loglik - 1e-12 * abs(loglik):
            step /= 2
        theta, (loglik, gradient) = theta + step, trial
    else:
        raise InputError('The fit of random intercepts did not converge. Use intercepts="fixed", or fewer terms.')
    theta[-1] *= theta[-1] > 1e-7
    marginal.evaluate(theta)
    covariance = back @ np.linalg.inv(information)[:-1, :-1] @ back.T
    return RandomIntercepts(back @ theta[:-1], covariance, float(theta[-1]), theta[-1] * marginal.modes, loglik)
