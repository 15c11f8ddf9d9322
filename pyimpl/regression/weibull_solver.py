"""Weibull regression on many resamples at once, from the start and with the stopping rule of R's survreg.

log T = x'b + offset + scale * W, with W of the extreme-value distribution. The parameters are b, then log(scale).
"""

from dataclasses import dataclass, replace

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.newton import Solutions, invert

_RELATIVE_CHANGE, _MAX_ITERATIONS = 1e-9, 100
# The variance of W, as survreg rounds it for its start.
_VARIANCE = 1.64


def solve_weibull(x: Floats, time: Floats, event: Bools, counts: Floats, offset: Floats | float = 0.0) -> Solutions:
    """x is (n, p) with the intercept first, and counts (B, n) may be any weights. The solutions have p + 1 terms."""
    log_time, p = np.log(time), x.shape[1]
    center, spread = x.mean(axis=0), x.std(axis=0)
    center[0], spread[spread <= 1e-13 * np.abs(center)], spread[0] = 0, np.inf, 1
    full = _Likelihood((x - center) / spread, log_time - offset, event, counts)
    mean = counts @ log_time / counts.sum(axis=1)
    variance = row_dots(counts, (log_time - mean[:, None]) ** 2) / counts.sum(axis=1)
    with np.errstate(all="ignore"):
        solution = _maximise(replace(full, x=full.x[:, :1]), np.log(4 * variance / _VARIANCE) / 2)
        if p > 1:
            solution = _maximise(full, solution.coef[:, -1])
    back = np.diag(np.append(1 / spread, 1))
    back[0, 1:p] = -center[1:] / spread[1:]
    # The stopping rule looks at the density of log T, and what is reported is that of T.
    loglik = solution.loglik - counts @ (event * log_time)
    return replace(solution, coef=solution.coef @ back.T, covariance=back @ solution.covariance @ back.T, loglik=loglik)


@dataclass(frozen=True)
class _Likelihood:
    x: Floats
    response: Floats
    event: Bools
    counts: Floats

    def start(self, log_scale: Floats) -> tuple[Floats, Bools]:
        """One Newton step from the model that fits every time exactly; and the terms that are aliased."""
        inverse, aliased = invert(self._gram(self.counts))
        working = self.response + np.exp(log_scale)[:, None] * ~self.event
        coef = (inverse @ ((self.counts * working) @ self.x)[..., None])[..., 0]
        return np.column_stack([coef, log_scale]), np.pad(aliased, ((0, 0), (0, 1)))

    def evaluate(self, theta: Floats, aliased: Bools) -> tuple[Floats, Floats, Floats]:
        """The log-likelihood of the log times, the next step, and the inverse information."""
        log_scale, scale = theta[:, -1:], np.exp(theta[:, -1:])
        z = np.where(self.counts > 0, (self.response - theta[:, :-1] @ self.x.T) / scale, 0)
        hazard = np.exp(z)
        loglik = row_dots(self.counts, self.event * (z - log_scale) - hazard)
        excess = hazard - self.event
        by_eta, by_scale, mixed = excess / scale, z * excess - self.event, excess + z * hazard
        score = np.column_stack([(self.counts * by_eta) @ self.x, row_dots(self.counts, by_scale)])
        inverse, left_out = invert(self._bordered(hazard / scale**2, mixed / scale, z * mixed), skip=aliased)
        direction = inverse
        if (indefinite := (left_out != aliased).any(axis=1)).any():
            # Far from the maximum, the squares of the rows' scores stand in for the information.
            squares = invert(self._bordered(by_eta**2, by_eta * by_scale, by_scale**2), skip=aliased)[0]
            direction = np.where(indefinite[:, None, None], squares, inverse)
        return loglik, (direction @ score[..., None])[..., 0], inverse

    def _gram(self, weights: Floats) -> Floats:
        gram: Floats = (self.x.T * weights[:, None]) @ self.x
        return gram

    def _bordered(self, eta_eta: Floats, eta_scale: Floats, scale_scale: Floats) -> Floats:
        matrix = np.pad(self._gram(self.counts * eta_eta), ((0, 0), (0, 1), (0, 1)))
        matrix[:, -1, :-1] = matrix[:, :-1, -1] = (self.counts * eta_scale) @ self.x
        matrix[:, -1, -1] = row_dots(self.counts, scale_scale)
        return matrix


def _maximise(likelihood: _Likelihood, log_scale: Floats) -> Solutions:
    """Newton's method. A step that does not help is cut to a third, and then may divide the scale by 3 at most."""
    theta, aliased = likelihood.start(log_scale)
    loglik, step, inverse = likelihood.evaluate(theta, aliased)
    size = len(theta)
    iterations, converged, cut = np.zeros(size, dtype=np.intp), np.zeros(size, dtype=bool), np.zeros(size, dtype=bool)
    while (lines := np.flatnonzero(~converged)).size and iterations.max() < _MAX_ITERATIONS:
        iterations[lines] += 1
        active = replace(likelihood, counts=likelihood.counts[lines])
        trial, next_step, next_inverse = active.evaluate(theta[lines] + step[lines], aliased[lines])
        finite, gain = np.isfinite(trial + next_step.sum(axis=1)), trial - loglik[lines]
        converged[lines] = finite & ~cut[lines] & (np.abs(gain) <= _RELATIVE_CHANGE * np.maximum(np.abs(trial), 1))
        better = converged[lines] | (finite & ~(gain < 0))
        taken, refused = lines[better], lines[~better]
        theta[taken] += step[taken]
        loglik[taken], step[taken], inverse[taken] = trial[better], next_step[better], next_inverse[better]
        step[refused] /= 3
        step[refused, -1] = np.maximum(step[refused, -1], -1.1)
        cut[lines] = ~better
    move = np.abs(step[:, :-1] @ likelihood.x.T * (likelihood.counts > 0)).max(axis=1) / np.exp(theta[:, -1])
    return Solutions(theta, inverse, aliased, loglik, iterations, converged, move)
