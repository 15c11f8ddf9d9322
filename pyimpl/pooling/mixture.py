"""Limits that allow for the uncertainty of tau^2, which few studies leave large.

Given tau^2, an estimate is normal. At the true tau^2, the weighted sum of squares Q is chi-squared, whatever the
studies' sizes. So each quantile of chi-squared names a value of tau^2, or 0 if Q is below it already, as in the
Q-profile limits of tau^2. The limits here are quantiles of the normal distributions at all those values, mixed.
"""

import math

import numpy as np
from scipy import optimize, special

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Floats
from pyimpl.pooling.heterogeneity import MetaProblem

# The trapezoid rule in the normal score of chi-squared, which gives a limit eight digits or more.
_SCORES = np.linspace(-8, 8, 97)
_NEGLIGIBLE, _CONVERGED, _ITERATIONS = 1e-12, 1e-9, 100


class Mixture:
    """The fits at each plausible `tau2` (nodes,), the first of which is 0, and the `share` of each."""

    def __init__(self, problem: MetaProblem) -> None:
        positive = special.chdtr(problem.df, problem.at(0).q)
        self.tau2, self.share = np.zeros(1), np.ones(1)
        if positive > _NEGLIGIBLE:
            density = np.exp(-(_SCORES**2) / 2)
            targets = 2 * special.gammaincinv(problem.df / 2, positive * special.ndtr(_SCORES))
            self.tau2 = np.append(0, _at_which_q_is(problem, targets))
            self.share = np.append(1 - positive, positive * density / density.sum())
        fits = problem.at(self.tau2)
        self._coef, self._covariance = fits.coef, fits.covariance()

    def limits(self, x: Floats, estimate: Floats, level: float, *, new: bool = False) -> tuple[Floats, Floats]:
        """Equal tails at each line of `x` (m, p), moved out if need be to reach the `estimate` (m,)."""
        normals = list(zip(*self._normals(x, new=new), strict=True))
        lower, upper = ([side * self._lower(side * mean, sd, level) for mean, sd in normals] for side in (1, -1))
        return np.minimum(lower, estimate), np.maximum(upper, estimate)

    def p_value(self, x: Floats) -> Floats:
        """Two-sided, against a mean of 0 at each line of `x`."""
        mean, sd = self._normals(x, new=False)
        tails: Floats = np.minimum(special.ndtr(mean / sd) @ self.share, special.ndtr(-mean / sd) @ self.share)
        return 2 * tails

    def wald_p_value(self, first: int) -> float:
        """The mean p-value of Wald's test that the coefficients from `first` on are 0."""
        coef, covariance = self._coef[:, first:], self._covariance[:, first:, first:]
        wald = row_dots(coef, np.linalg.solve(covariance, coef[..., None])[..., 0])
        return float(special.chdtrc(coef.shape[1], wald) @ self.share)

    def _normals(self, x: Floats, *, new: bool) -> tuple[Floats, Floats]:
        """The means and standard deviations (m, nodes) of the mean at `x`, or of a `new` study's true value there."""
        variance = row_dots(x @ self._covariance, x).T
        return x @ self._coef.T, np.sqrt(variance + self.tau2 if new else variance)

    def _lower(self, mean: Floats, sd: Floats, level: float) -> float:
        if not sd.min() > 0:
            return float(mean[0])

        # The tails can be as heavy as Cauchy's, so the root is sought on a scale that is logarithmic far out.
        def excess(distance: float) -> float:
            return float(special.ndtr(offset + ratio * math.sinh(distance)) @ self.share) - (1 - level) / 2

        offset, ratio = (mean[0] - mean) / sd, sd[0] / sd
        low, high = (-4, 1) if excess(-4) < 0 < excess(1) else (-100, 100)
        return float(mean[0] + sd[0] * math.sinh(optimize.brentq(excess, low, high, xtol=1e-13, maxiter=500)))


def _at_which_q_is(problem: MetaProblem, targets: Floats) -> Floats:
    """1 / Q is concave in tau^2, so Newton's steps from 0 rise to each root without passing it."""
    tau2 = np.zeros(len(targets))
    for _ in range(_ITERATIONS):
        fits = problem.at(tau2)
        excess = (fits.q / targets - 1).clip(0)
        tau2 = tau2 + excess * fits.q / fits.fall_of_q()
        if excess.max() < _CONVERGED:
            break
    return tau2
