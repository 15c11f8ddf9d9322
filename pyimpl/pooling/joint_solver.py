"""The likelihood of y_i ~ Normal(mean, within_i + between), for k studies of p terms, and its maximum."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from pyimpl.core.errors import InputError
from pyimpl.core.types import Bools, Floats

# Sizes of the between-study standard deviations to start from, beside a typical study's standard errors.
_STARTS = (0.3, 1.0, 3.0, 10.0)
_CONVERGED = 1e-4


class Vectors(NamedTuple):
    """`y` is (k, p) and `within` (k, p, p). Both are 0 where `present` (k, p) is false."""

    y: Floats
    within: Floats
    present: Bools


class Generalised:
    """Generalised least squares at one between-study covariance (p, p)."""

    def __init__(self, vectors: Vectors, between: Floats) -> None:
        pairs = vectors.present[:, :, None] & vectors.present[:, None, :]
        self._total = np.where(pairs, vectors.within + between, np.eye(len(between)))
        self.weight: Floats = np.linalg.inv(self._total) * pairs
        self.covariance: Floats = np.linalg.inv(self.weight.sum(axis=0))
        self.mean: Floats = self.covariance @ np.einsum("kij,kj->i", self.weight, vectors.y)
        residual = vectors.y - self.mean
        self._weighted = np.einsum("kij,kj->ki", self.weight, residual)
        self.q = float((self._weighted * residual).sum())

    def deviance(self, *, restricted: bool) -> float:
        """Minus twice the log-likelihood, up to a constant."""
        log_determinants = np.linalg.slogdet(self._total)[1].sum()
        return float(log_determinants + self.q - restricted * np.linalg.slogdet(self.covariance)[1])

    def gradient(self, *, restricted: bool) -> Floats:
        """Of `deviance` in the between-study covariance."""
        expected = self.weight - restricted * (self.weight @ self.covariance @ self.weight)
        gradient: Floats = expected.sum(axis=0) - self._weighted.T @ self._weighted
        return gradient


def between_covariance(vectors: Vectors, *, diagonal: bool, restricted: bool) -> Floats:
    """The maximum is sought over a Cholesky factor, which can reach the singular matrices at which it often lies."""
    k, p = vectors.y.shape
    typical = k * Generalised(vectors, np.zeros((p, p))).covariance
    # Measured against a typical study's errors, the parameters are alike in size and little correlated.
    unit = np.diag(np.sqrt(np.diag(typical))) if diagonal else np.linalg.cholesky(typical)
    free = np.eye(p, dtype=bool) if diagonal else np.tri(p, dtype=bool)

    def factor(parameters: Floats) -> Floats:
        triangle = np.zeros((p, p))
        triangle[free] = parameters
        return unit @ triangle

    def objective(parameters: Floats) -> tuple[float, Floats]:
        root = factor(parameters)
        fit = Generalised(vectors, root @ root.T)
        return fit.deviance(restricted=restricted), (2 * unit.T @ fit.gradient(restricted=restricted) @ root)[free]

    def gradient(parameters: Floats) -> Floats:
        return objective(parameters)[1]

    runs = [optimize.minimize(objective, size * np.eye(p)[free], jac=True, method="BFGS") for size in _STARTS]
    parameters = min(runs, key=lambda run: run.fun).x
    if not diagonal:
        # Near a singular matrix a triangle has long, curved valleys. Along the matrix's own axes it has none.
        axes, sizes, _ = np.linalg.svd(np.linalg.solve(unit, factor(parameters)))
        unit = unit @ axes
        start = np.diag(np.maximum(sizes, 0.01))[free]
        parameters = optimize.minimize(objective, start, jac=True, method="BFGS", tol=1e-9).x
    # A line search cannot see gains below the rounding error of the deviance, but the gradient still has a root.
    polished = optimize.least_squares(gradient, parameters, "3-point", ftol=1e-14, xtol=1e-14, gtol=None, max_nfev=20)
    if np.abs(polished.fun).max() > _CONVERGED:
        raise InputError(
            'The between-study covariance did not converge. Try between="diagonal", or fewer terms.', "between"
        )
    root = factor(polished.x)
    return root @ root.T
