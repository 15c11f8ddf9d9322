"""Levels drawn from a logistic, multinomial or proportional odds regression (van Buuren 2018, section 3.6).

The last two follow the paths of `nnet::multinom` and `MASS::polr`, since those stop early, and one other draw would
change all that come after it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from pyimpl.core.random_stream import RandomStream
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.imputation.alphabet import alphabetical
from pyimpl.imputation.linear_draws import linear_predictor
from pyimpl.imputation.training import Draw, Training
from pyimpl.kernels.binomial import solve_like_glm
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.variable_metric import descend

# What nnet counts for a row whose own level has a chance that is 0 but for rounding, and below which it is.
_IMPOSSIBLE, _UNDERFLOW = 1000.0, 745.13
_FAR = 100.0


class Augmented(NamedTuple):
    """Rows to fit. `x` (1 + p, n) starts with ones, and `y` is each row's position among the column's `levels`."""

    x: Floats
    y: Ints
    weights: Floats
    levels: Floats

    @classmethod
    def of(cls, training: Training, *, keep_empty: bool = False) -> Augmented:
        """With the few, light rows that White, Daniel and Royston (2010) add against separation.

        Each level gets a row half a standard deviation to either side of each predictor's mean. mice adds none if only
        one value is missing. Where it adds them, an unordered factor's levels fall into alphabetical order.
        """
        coding, x, y = training.coding, training.x, training.y
        column, weights, p = training.cells.values[coding.name], np.ones(len(y)), len(x)
        levels = np.unique(y)
        if p and len(column) - len(y) != 1:
            levels = np.unique(column[~np.isnan(column)])
            added = _around_the_means(training.cells.design[training.lines], len(levels))
            x, y = np.hstack([x, added]), np.append(y, np.tile(np.repeat(levels, 2), p))
            weights = np.append(weights, np.full(added.shape[1], (p + 1) / added.shape[1]))
            if coding.kind in ("factor", "text"):
                levels = np.array(sorted(levels, key=lambda code: alphabetical(coding.labels[int(code)])))
        if keep_empty and coding.kind == "ordered":
            levels = np.arange(float(len(coding.labels)))
        order = np.argsort(levels)
        return cls(np.vstack([np.ones(len(y)), x]), order[np.searchsorted(levels[order], y)], weights, levels)

    def logistic(self, lowest: int, counts: Floats | None = None) -> Solutions:
        """glm's fit of whether a row has that position or a later one."""
        weights = None if (self.weights == 1).all() else self.weights
        counts = np.ones(len(self.y)) if counts is None else counts
        return solve_like_glm(self.x.T, self.y >= lowest, counts[None], weights=weights)


def logreg(training: Training, stream: RandomStream) -> Draw:
    """With coefficients drawn from the normal distribution about their estimates."""
    rows = Augmented.of(training)
    fit = rows.logistic(1)
    coef, used = fit.coef[0], ~fit.aliased[0] & (np.diagonal(fit.covariance[0]) > 0)
    coef[used] += np.linalg.cholesky(fit.covariance[0][used][:, used]) @ stream.rnorm(int(used.sum()))
    return _binary(coef, rows.levels)


def logreg_boot(training: Training, stream: RandomStream) -> Draw:
    """With the coefficients of a bootstrap sample."""
    n, (levels, y) = len(training.y), np.unique(training.y, return_inverse=True)
    rows = Augmented(np.vstack([np.ones(n), training.x]), y, np.ones(n), levels)
    counts = np.bincount(stream.indices(n, replace=True), minlength=n).astype(float)
    return _binary(rows.logistic(1, counts).coef[0], levels)


def polyreg(training: Training, stream: RandomStream) -> Draw:
    """As in mice, the coefficients are not drawn."""
    rows = Augmented.of(training)
    coef = _multinomial(rows)

    def cumulative(x: Floats) -> Floats:
        eta = np.vstack([np.zeros(x.shape[1]), coef[:, :1] + coef[:, 1:] @ x])
        chances: Floats = special.softmax(eta, axis=0).cumsum(axis=0)[:-1]
        return chances

    return _by_inversion(cumulative, rows.levels)


def polr(training: Training, stream: RandomStream) -> Draw:
    """As in mice, the coefficients are not drawn, and where the fit cannot start it is a multinomial one."""
    rows = Augmented.of(training, keep_empty=True)
    if len(rows.levels) < 3 or (fit := _proportional_odds(rows)) is None:
        return polyreg(training, stream)
    slopes, thresholds = fit
    return _by_inversion(lambda x: special.expit(thresholds[:, None] - slopes @ x), rows.levels)


def _binary(coef: Floats, levels: Floats) -> Draw:
    def draw(x: Floats, stream: RandomStream) -> Floats:
        later: Bools = stream.runif(x.shape[1]) <= special.expit(linear_predictor(coef, x))
        return np.where(later, float(levels[-1]), float(levels[0]))

    return draw


def _by_inversion(cumulative: Callable[[Floats], Floats], levels: Floats) -> Draw:
    """`cumulative` gives the chances (levels - 1, n) of each level or an earlier one."""
    return lambda x, stream: levels.take(np.count_nonzero(stream.runif(x.shape[1]) > cumulative(x), axis=0))


def _around_the_means(x: Floats, n_levels: int) -> Floats:
    """(p, 2 p levels), within the range of each predictor."""
    mean, sd = x.mean(axis=1), x.std(axis=1, ddof=1)
    if np.isnan(mean).any():
        mean, sd = np.nanmean(x, axis=1), np.nanstd(x, axis=1, ddof=1)
    added = mean[:, None] + np.kron(np.diag(sd), np.tile([0.5, -0.5], n_levels))
    within: Floats = added.clip(np.fmin.reduce(x, axis=1)[:, None], np.fmax.reduce(x, axis=1)[:, None])
    return within


def _multinomial(rows: Augmented) -> Floats:
    """The coefficients (levels - 1, 1 + p) of each level against the first, from a start at 0."""
    x, weights, n = rows.x, rows.weights, len(rows.y)
    shape, own = (len(rows.levels) - 1, len(x)), rows.y * n + np.arange(n)
    observed = (rows.y == np.arange(1, len(rows.levels))[:, None]) * weights

    def loss(coef: Floats) -> tuple[float, Callable[[], Floats]]:
        eta = np.zeros((len(rows.levels), n))
        np.matmul(coef.reshape(shape), x, out=eta[1:])
        eta -= eta.max(axis=0)
        surprise = -eta.take(own)
        # Far enough down to add nothing to a sum, and not so far that exp is slow.
        odds = np.exp(np.maximum(eta, -_FAR, out=eta), out=eta)
        total = odds.sum(axis=0)
        surprise += np.log(total)
        surprise[surprise > _UNDERFLOW] = _IMPOSSIBLE
        return float(weights @ surprise), lambda: ((odds[1:] * (weights / total) - observed) @ x.T).ravel()

    return descend(loss, np.zeros(shape).ravel(), tolerance=1e-8, enough=1e-4).reshape(shape)


def _proportional_odds(rows: Augmented) -> tuple[Floats, Floats] | None:
    """Slopes and thresholds. The search is over the first threshold, and the logarithms of the gaps after it.

    It starts from a logistic fit at the middle threshold, with the others spaced as for equally common levels.
    """
    x, y, weights, size = rows.x[1:], rows.y, rows.weights, len(rows.levels)
    if not (split := rows.logistic(size // 2)).converged[0]:
        return None
    p, spacing = len(x), special.logit(np.arange(1, size) / size)
    first = spacing[0] - spacing[size // 2 - 1] - split.coef[0, 0]
    start = np.concatenate([split.coef[0, 1:], [first], np.log(np.diff(spacing))])
    ends = np.stack([y, y + 1])

    def increments(parameters: Floats) -> Floats:
        return np.append(parameters[p], np.exp(parameters[p + 1 :]))

    def loss(parameters: Floats) -> tuple[float, Callable[[], Floats]]:
        steps = increments(parameters)
        z = parameters[:p] @ x - np.concatenate([[-np.inf], steps.cumsum(), [np.inf]]).take(ends)
        np.minimum(z[0], _FAR, out=z[0])
        np.maximum(z[1], -_FAR, out=z[1])
        odds = np.exp(z, out=z)
        below = 1 / (1 + odds)
        chance = below[1] - below[0]

        def gradient() -> Floats:
            lower, upper = odds * below * below * (weights / chance)
            by_threshold = np.bincount(y, lower, size)[1:] - np.bincount(y, upper, size)[:-1]
            by_step = by_threshold[::-1].cumsum()[::-1] * np.append(1, steps[1:])
            return np.append(x @ (upper - lower), by_step)

        return float(-weights @ np.log(chance)) if chance.min() > 0 else np.inf, gradient

    with np.errstate(all="ignore"):
        if not np.isfinite(loss(start)[0]):
            return None
    found = descend(loss, start, tolerance=float(np.sqrt(np.finfo(float).eps)))
    return found[:p], increments(found).cumsum()
