"""What the batched fitters share. Arrays have one line per replicate: B replicates, n rows, p terms."""

from __future__ import annotations

import copy
from dataclasses import dataclass

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats, Ints

# An information matrix is singular where a pivot is this small beside its largest diagonal element.
_SINGULAR = 1e-12
# Where the likelihood has no maximum, every Newton step moves some linear predictor by 1 or more.
DIVERGING_STEP = 0.5
# Up to this many terms, dot products are faster than the routines for matrices.
_FEW_TERMS = 2


@dataclass(frozen=True, eq=False)
class Solutions:
    """One fit per replicate. An aliased term has coefficient and covariance 0, as it has in R's predictions."""

    coef: Floats
    covariance: Floats
    aliased: Bools
    loglik: Floats
    iterations: Ints
    converged: Bools
    last_step: Floats
    """The largest change of a linear predictor in the Newton step at which the fit stopped."""

    @property
    def diverging(self) -> Bools:
        """Whether a coefficient was still on its way to infinity."""
        return ~self.converged | (self.last_step > DIVERGING_STEP)


class Predictors:
    """Predictors in a well-conditioned basis z, where x = center + z @ inverse(transform).

    Newton's method takes the same path in any basis, so this keeps R's iterations and loses no digits to
    scale or correlation. `x` is (n, p), or (B, n, p) where each replicate has its own. `origin` is "intercept"
    if the first column is one, "free" if adding a constant changes nothing (Cox), otherwise "fixed".
    """

    def __init__(self, x: Floats, origin: str, collinear: float) -> None:
        self.shared = x.ndim == 2
        columns = np.ascontiguousarray((x[None] if self.shared else x).transpose(0, 2, 1))
        self.n_terms = p = columns.shape[1]
        center = columns.mean(axis=2) * (origin != "fixed")
        if origin == "intercept":
            center[:, 0] = 0
        centred = columns - center[..., None]
        self.transform = _orthonormalise(centred, center, collinear)
        self.z: Floats = self.transform * centred if p == 1 else self.transform.transpose(0, 2, 1) @ centred
        if origin == "intercept":
            self.transform[:, :1] -= center[:, None] @ self.transform
        self._upper = np.triu_indices(p)
        self._products: Floats | None = None

    def take(self, lines: Bools) -> Predictors:
        if self.shared:
            return self
        subset = copy.copy(self)
        subset.z, subset.transform = self.z[lines], self.transform[lines]
        return subset

    def combine(self, coef: Floats) -> Floats:
        """z @ coef, (B, n)."""
        if self.n_terms == 1:
            return coef * self.z[:, 0]
        eta: Floats = coef @ self.z[0] if self.shared else (coef[:, None] @ self.z)[:, 0]
        return eta

    def project(self, values: Floats) -> Floats:
        """The sum over rows of values times z, (B, p)."""
        sums: Floats = values @ self.z[0].T if self.shared else (self.z @ values[..., None])[..., 0]
        return sums

    def gram(self, weights: Floats) -> Floats:
        """The sum over rows of weights times z z', (B, p, p)."""
        if not self.shared and self.n_terms <= _FEW_TERMS:
            return row_dots((self.z * weights[:, None])[:, None], self.z[:, :, None])
        if not self.shared or (self._products is None and len(weights) <= self.n_terms):
            direct: Floats = (self.z * weights[:, None]) @ self.z.transpose(0, 2, 1)
            return direct
        rows, columns = self._upper
        if self._products is None:
            self._products = (self.z[0, rows] * self.z[0, columns]).T
        gram = np.empty((len(weights), self.n_terms, self.n_terms))
        gram[:, rows, columns] = gram[:, columns, rows] = weights @ self._products
        return gram


class Progress:
    """Collects each replicate's solution as it stops. `lines` are the replicates that are still iterating."""

    def __init__(self, predictors: Predictors, information: Floats, scale: Floats | None = None) -> None:
        """`information` is that of the first iteration, and decides which terms are aliased."""
        size, p = information.shape[:2]
        inverse, self.aliased = invert(information, scale=scale)
        self.lines = np.arange(size)
        self._transform = np.broadcast_to(predictors.transform, (size, p, p)).copy()
        # A term that only this resample aliases is spread over the basis. Move along the flat directions of the
        # likelihood until its coefficient is 0.
        for line in np.flatnonzero(self.aliased.any(axis=1)):
            transform = self._transform[line]
            terms = self.aliased[line] & transform.any(axis=0)
            flat = transform @ (np.eye(p) - inverse[line] @ information[line])[:, terms]
            transform -= flat @ np.linalg.solve(flat[terms], transform[terms])
            transform[self.aliased[line]] = 0
        self._coef, self._inverse = np.zeros((size, p)), np.zeros((size, p, p))
        self._loglik, self._last_step = np.zeros(size), np.zeros(size)
        self._iterations, self._converged = np.zeros(size, dtype=np.intp), np.zeros(size, dtype=bool)
        self._flat = np.zeros(size, dtype=bool)

    def solve(self, information: Floats, score: Floats) -> tuple[Floats, Floats]:
        """The Newton step and the inverse information of the replicates still iterating."""
        inverse, left_out = invert(information, skip=self.aliased[self.lines])
        self._flat[self.lines] = (left_out != self.aliased[self.lines]).any(axis=1)
        return (inverse @ score[..., None])[..., 0], inverse

    def stop(
        self,
        done: Bools,
        converged: Bools,
        iteration: int,
        coef: Floats,
        inverse: Floats,
        loglik: Floats,
        step: Floats,
    ) -> None:
        """Record the replicates marked `done`. `step` is `last_step` for those alone."""
        lines = self.lines[done]
        self._coef[lines], self._inverse[lines], self._loglik[lines] = coef[done], inverse[done], loglik[done]
        self._iterations[lines], self._converged[lines], self._last_step[lines] = (
            iteration,
            converged[done],
            step,
        )
        self.lines = self.lines[~done]

    def solutions(self) -> Solutions:
        transform = self._transform
        return Solutions(
            coef=(transform @ self._coef[..., None])[..., 0],
            covariance=transform @ self._inverse @ transform.transpose(0, 2, 1),
            aliased=self.aliased,
            loglik=self._loglik,
            iterations=self._iterations,
            converged=self._converged,
            # A step can overshoot to where the likelihood is flat to rounding, and there no next step is taken.
            last_step=np.where(self._flat, np.inf, self._last_step),
        )


def invert(
    matrices: Floats, *, skip: Bools | None = None, scale: Floats | None = None, tolerance: float = _SINGULAR
) -> tuple[Floats, Bools]:
    """Inverses of symmetric matrices (B, p, p) by sweeping in order, and the terms left out as singular (B, p).

    Those terms, and any in `skip`, get rows and columns of 0. Pivots are judged against `scale` (B,).
    """
    size, p = matrices.shape[:2]
    swept = np.ascontiguousarray(matrices.transpose(1, 2, 0)).copy()
    floor = tolerance * (np.diagonal(matrices, axis1=1, axis2=2).max(axis=1, initial=0) if scale is None else scale)
    used = np.ones((p, size), dtype=bool) if skip is None else ~skip.T
    for k in range(p):
        column = swept[k].copy()
        used[k] &= column[k] > floor
        reciprocal = np.divide(1, column[k], out=np.zeros(size), where=used[k])
        scaled = column * reciprocal
        swept -= column[:, None] * scaled
        swept[k] = swept[:, k] = scaled
        swept[k, k] = -reciprocal
    return -swept.transpose(2, 0, 1), ~used.T


def linear_predictor(x: Floats, coef: Floats) -> Floats:
    """x (n, p) times coef (..., p). Equal rows get equal values, which a matrix product does not promise."""
    total = np.zeros((*coef.shape[:-1], len(x)))
    for term, column in enumerate(x.T):
        total += coef[..., term, None] * column
    return total


def _orthonormalise(centred: Floats, center: Floats, collinear: float) -> Floats:
    """The upper-triangular transforms that make the columns (B, p, n) orthonormal, with 0 for each redundant one."""
    size, p, n = centred.shape
    if p > _FEW_TERMS:
        # These have the same inner products, and only p elements each.
        centred = np.swapaxes(np.linalg.qr(centred.transpose(0, 2, 1), mode="r"), 1, 2)
    columns = centred / np.sqrt(n)
    # What centring leaves of a constant column is rounding error in proportion to its mean.
    floor = collinear * np.sqrt(row_dots(columns, columns)) + 1e-13 * np.abs(center)
    transform = np.tile(np.eye(p), (size, 1, 1))
    for k in range(p):
        length = np.sqrt(row_dots(columns[:, k], columns[:, k]))
        unit = np.divide(1, length, out=np.zeros(size), where=length > floor[:, k])[:, None]
        columns[:, k] *= unit
        transform[:, :, k] *= unit
        overlap = row_dots(columns[:, k, None], columns[:, k + 1 :])
        columns[:, k + 1 :] -= overlap[..., None] * columns[:, k, None]
        transform[:, :, k + 1 :] -= transform[:, :, k, None] * overlap[:, None]
    return transform
