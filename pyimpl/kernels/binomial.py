"""Binary regression on many resamples at once, along the paths of R's glm and of rms::lrm.

Both stop short of the maximum, each in its own way, so their digits need their start and their stopping rule.
x is (n, p), or (B, n, p) where each replicate has its own; counts are (B, n); an offset is (n,) or (B, n).
"""

import numpy as np
from scipy import special

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.links import LOGIT, Link
from pyimpl.kernels.newton import Predictors, Progress, Solutions

_COLLINEAR = 1e-11


def solve_like_glm(
    x: Floats,
    y: Bools,
    counts: Floats,
    *,
    offset: Floats | None = None,
    weights: Floats | None = None,
    link: Link = LOGIT,
) -> Solutions:
    """Iteratively reweighted least squares from risks of (y + 1/2) / 2, until the deviance is steady to 1e-8."""
    predictors = _predictors(x)
    weights = np.ones(len(y)) if weights is None else weights
    counts, offset = counts * weights, offset if offset is not None and offset.any() else None
    outcome = y.astype(float)

    def loglik_of(risk: Floats) -> Floats:
        chance = 1 - outcome - risk
        return row_dots(counts, np.log(np.abs(chance, out=chance), out=chance))

    def working(eta: Floats, risk: Floats) -> tuple[Floats, Floats]:
        """Each row's share of the information and of the score."""
        if link is LOGIT:
            return (1 - risk) * risk * counts, (outcome - risk) * counts
        slope, variance = link.slope(eta), risk * (1 - risk)
        return counts * slope**2 / variance, counts * (outcome - risk) * slope / variance

    eta = link.link((weights * outcome + 0.5) / (weights + 1))
    risk = link.risk(eta)
    loglik = loglik_of(risk)
    precision, residual = working(eta, risk)
    # No coefficients give the starting risks, so the first step has their whole linear predictor to fit.
    residual = residual + precision * (eta if offset is None else eta - offset)
    information = predictors.gram(precision)
    progress = Progress(predictors, information)
    coef: Floats = np.zeros(information.shape[:2])
    for iteration in range(1, 26):
        step, inverse = progress.solve(information, predictors.project(residual))
        coef += step
        eta = predictors.combine(coef)
        if offset is not None:
            eta += offset if offset.ndim == 1 else offset[progress.lines]
        risk = link.risk(eta)
        previous, loglik = loglik, loglik_of(risk)
        converged = np.abs(loglik - previous) / (np.abs(loglik) + 0.05) < 1e-8
        if (done := converged | (iteration == 25)).any():
            # R takes the covariance from the weights before the last step.
            moved = _largest_move(predictors.take(done), step[done], counts[done])
            progress.stop(done, converged, iteration, coef, inverse, loglik, moved)
            if done.all():
                break
            predictors = predictors.take(~done)
            coef, eta, risk, loglik, counts = (a[~done] for a in (coef, eta, risk, loglik, counts))
        precision, residual = working(eta, risk)
        information = predictors.gram(precision)
    return progress.solutions()


def solve_like_lrm(
    x: Floats, y: Bools, counts: Floats, *, offset: Floats | None = None, weights: Floats | None = None
) -> Solutions:
    """Newton's method with step halving, from the intercept alone. The first column of x must be the intercept.

    It stops when the deviance falls by under 5e-4, and the gradient before that step was under 1e-6 per row.
    """
    predictors = _predictors(x)
    weighted = counts if weights is None else counts * weights
    coef: Floats = np.zeros((len(counts), x.shape[-1]))
    with np.errstate(divide="ignore"):
        intercept = np.nan_to_num(special.logit(weighted @ y / weighted.sum(axis=1)), posinf=40, neginf=-40)
    if offset is None or not offset.any():
        offset = None
    else:
        intercept -= row_dots(counts, offset) / counts.sum(axis=1)
        if x.shape[-1] > 1:
            intercept = solve_like_lrm(x[..., :1], y, counts, offset=offset, weights=weights).coef[:, 0]
    coef[:, 0] = intercept / predictors.transform[:, 0, 0]
    # In units so large that rounding error is above that limit, lrm fails. There the limit is raised.
    largest = np.abs(x).max(axis=-2).reshape(-1, x.shape[-1]).max(axis=0)
    gradient_limit: Floats = np.outer(counts.sum(axis=1), np.maximum(0.5e-6, 1e-14 * largest))
    sign, shift = np.where(y, 1.0, -1.0), None if offset is None else np.broadcast_to(offset, counts.shape)

    def evaluate(trial: Floats) -> tuple[Floats, Floats]:
        """Each row's chance of the other outcome than its own, and the log-likelihood."""
        eta = predictors.combine(trial)
        if shift is not None:
            eta += shift
        eta *= -sign
        odds = np.exp(np.minimum(eta, 700, out=eta), out=eta)
        total = odds + 1
        odds /= total
        return odds, -row_dots(weighted, np.log(total, out=total))

    def derivatives(against: Floats) -> tuple[Floats, Floats]:
        """Each row's score, and the information."""
        residual, precision = weighted * against, 1 - against
        precision *= residual
        residual *= sign
        return residual, predictors.gram(precision)

    against, loglik = evaluate(coef)
    residual, information = derivatives(against)
    progress = Progress(predictors, information)
    step, inverse = progress.solve(information, predictors.project(residual))
    for iteration in range(1, 51):
        previous = loglik
        for _ in range(7):
            against, loglik = evaluate(coef + step)
            worse = ~(loglik >= previous - 0.5e-6)
            if not worse.any():
                break
            step[worse] /= 2
        coef += step
        if (converged := ~worse & (loglik - previous < 2.5e-4)).any():
            gradient = residual @ x if x.ndim == 2 else (residual[:, None] @ x)[:, 0]
            converged &= (np.abs(gradient) < gradient_limit).all(axis=1)
        residual, information = derivatives(against)
        step, inverse = progress.solve(information, predictors.project(residual))
        if (done := converged | worse | (iteration == 50)).any():
            moved = _largest_move(predictors.take(done), step[done], weighted[done])
            progress.stop(done, converged, iteration, coef, inverse, loglik, moved)
            if done.all():
                break
            predictors, x = predictors.take(~done), x if x.ndim == 2 else x[~done]
            shift = None if shift is None else shift[~done]
            coef, step, loglik, residual, weighted, gradient_limit = (
                a[~done] for a in (coef, step, loglik, residual, weighted, gradient_limit)
            )
    return progress.solutions()


def intercept_loglik(events: Floats, n: Floats) -> Floats:
    """The log-likelihood of giving each of n rows the event rate."""
    loglik: Floats = special.xlogy(events, events / n) + special.xlog1py(n - events, -events / n)
    return loglik


def _predictors(x: Floats) -> Predictors:
    return Predictors(x, "intercept" if x.shape[-1] and (x[..., 0] == 1).all() else "fixed", _COLLINEAR)


def _largest_move(predictors: Predictors, step: Floats, counts: Floats) -> Floats:
    move: Floats = np.abs(predictors.combine(step) * (counts > 0)).max(axis=1)
    return move
