"""Values drawn from a linear regression, or from the donors that it finds (van Buuren 2018, sections 3.2 and 3.4).

Each method takes its random numbers in mice's order.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from pyimpl.core.random_stream import RandomStream
from pyimpl.core.types import Floats, Ints
from pyimpl.imputation.training import Draw, Moments, Training
from pyimpl.kernels.newton import invert

_RIDGE = 1e-5


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """`coef` and `inverse`, which is that of X'X, have the intercept first."""

    coef: Floats
    inverse: Floats
    fitted: Floats
    squares: float
    moments: Moments

    @classmethod
    def of(cls, x: Floats, y: Floats, moments: Moments | None = None) -> LeastSquares:
        moments = moments or Moments.of(x, y)
        mean, products = moments.mean[:-1], moments.products[:-1, :-1]
        spread = np.sqrt(np.diagonal(products))
        scale = np.outer(*[np.where(spread > 0, spread, 1)] * 2)
        centred = invert((products / scale)[None])[0][0] / scale
        slopes, shift = centred @ moments.products[-1, :-1], -centred @ mean
        coef = np.append(moments.mean[-1] - mean @ slopes, slopes)
        inverse = _bordered(1 / len(y) - mean @ shift, shift, centred)
        fitted = linear_predictor(coef, x)
        return cls(coef, inverse, fitted, float((y - fitted) @ (y - fitted)), moments)

    @property
    def sigma(self) -> float:
        """mice's, with one degree of freedom fewer than is usual."""
        return float(np.sqrt(self.squares / max(len(self.fitted) - len(self.coef) - 1, 1)))

    def posterior(self, stream: RandomStream, notes: list[str]) -> tuple[Floats, float]:
        """Coefficients and a residual standard deviation, drawn under a flat prior."""
        n, mean, inverse = len(self.fitted), self.moments.mean[:-1], self.inverse
        gram = _bordered(n, n * mean, self.moments.products[:-1, :-1] + n * np.outer(mean, mean))
        # Where R declines to invert X'X, as for a predictor that is far from 0 beside its spread, mice adds a ridge.
        if np.linalg.norm(gram, 1) * np.linalg.norm(inverse, 1) * np.finfo(float).eps > 1:
            scale = np.sqrt(np.outer(np.diagonal(gram), np.diagonal(gram)))
            inverse = np.linalg.inv(gram / scale + _RIDGE * np.eye(len(gram))) / scale
            notes.append("(a ridge was added)")
        sigma = float(np.sqrt(self.squares / stream.rchisq(1, max(n - len(self.coef), 1))[0]))
        return self.coef + np.linalg.cholesky(inverse) @ stream.rnorm(len(self.coef)) * sigma, sigma


def linear_predictor(coef: Floats, x: Floats) -> Floats:
    """Equal rows get equal bits, which BLAS does not promise, and which decides the order of tied donors."""
    predictor: Floats = coef[0] + (coef[1:, None] * x).sum(axis=0)
    return predictor


def pmm(training: Training, stream: RandomStream) -> Draw:
    """The value of one of the donors whose fitted means are nearest to the row's mean under drawn coefficients."""
    x, y = training.x, training.y
    if training.coding.is_factor:
        fit = LeastSquares.of(x, _quantified(x, y))
    else:
        fit = LeastSquares.of(x, y, training.moments)
    coef = fit.posterior(stream, training.notes)[0]
    # Donors with the same mean stand in a random order. Without any, the quicker sort will do.
    shuffled = stream.indices(len(y))
    order: Ints = np.argsort(fit.fitted)
    if not np.diff(fit.fitted[order]).all():
        order = shuffled[np.argsort(fit.fitted[shuffled], kind="stable")]
    means, values, donors = fit.fitted[order], y[order], min(training.donors, len(y))

    def draw(x: Floats, stream: RandomStream) -> Floats:
        return values[_neighbours(means, linear_predictor(coef, x), stream.indices(donors, x.shape[1], replace=True))]

    return draw


def norm(training: Training, stream: RandomStream) -> Draw:
    return _normal(*LeastSquares.of(training.x, training.y, training.moments).posterior(stream, training.notes))


def norm_nob(training: Training, stream: RandomStream) -> Draw:
    fit = LeastSquares.of(training.x, training.y, training.moments)
    return _normal(fit.coef, fit.sigma)


def norm_boot(training: Training, stream: RandomStream) -> Draw:
    rows = stream.indices(len(training.y), replace=True)
    fit = LeastSquares.of(training.x.take(rows, axis=1), training.y[rows])
    return _normal(fit.coef, fit.sigma)


def norm_predict(training: Training, stream: RandomStream) -> Draw:
    coef = LeastSquares.of(training.x, training.y, training.moments).coef
    return lambda x, _: linear_predictor(coef, x)


def mean(training: Training, stream: RandomStream) -> Draw:
    value = training.y.mean()
    return lambda x, _: np.full(x.shape[1], value)


def sample(training: Training, stream: RandomStream) -> Draw:
    values = training.y
    return lambda x, stream: sampled(values, x.shape[1], stream)


def sampled(values: Floats, size: int, stream: RandomStream) -> Floats:
    """With replacement. mice draws a single value from two copies of it."""
    return values[stream.indices(max(len(values), 2), size, replace=True) % len(values)]


def _normal(coef: Floats, sigma: float) -> Draw:
    return lambda x, stream: linear_predictor(coef, x) + stream.rnorm(x.shape[1]) * sigma


def _neighbours(ordered: Floats, targets: Floats, ranks: Ints) -> Ints:
    """The position of each target's nearest value, or for rank 1 its second nearest, and so on. A tie goes upwards."""
    padded = np.concatenate([[-np.inf], ordered, [np.inf]])
    above = np.searchsorted(padded, targets)
    below, found = above - 1, above
    for rank in range(ranks.max(initial=0) + 1):
        downwards = targets - padded[below] < padded[above] - targets
        found = np.where(ranks == rank, np.where(downwards, below, above), found)
        below, above = below - downwards, above + ~downwards
    return found - 1


def _quantified(x: Floats, y: Floats) -> Floats:
    """Standardised scores for the levels: those that the predictors explain best, by canonical correlation.

    The constant is the first canonical variate, and this the second. Its sign changes the draws, and is R's only along
    R's path: Householder's QR of both sides, and the singular vectors of their product.
    """
    levels, codes = np.unique(y, return_inverse=True)
    if len(levels) == 1:
        return y
    sides = (codes == np.arange(len(levels))[:, None]).astype(float), np.vstack([np.ones(len(y)), x])
    own, theirs = (np.linalg.qr(side.T, mode="r") for side in sides)
    product = linalg.solve_triangular(theirs, sides[1] @ sides[0].T, trans="T").T / np.diagonal(own)[:, None]
    scores: Floats = (np.linalg.svd(product)[0][:, 1] / np.diagonal(own))[codes]
    return (scores - float(scores.mean())) / float(scores.std(ddof=1))


def _bordered(corner: float, edge: Floats, inner: Floats) -> Floats:
    matrix = np.empty((len(edge) + 1, len(edge) + 1))
    matrix[0, 0], matrix[0, 1:], matrix[1:, 0], matrix[1:, 1:] = corner, edge, edge, inner
    return matrix
