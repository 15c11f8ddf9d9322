"""The columns of a regression, in a basis that costs no digits. There are B replicates, n rows and p terms."""

from __future__ import annotations

import copy
from functools import cache, cached_property
from typing import Literal

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.plans import block_size
from pyimpl.core.types import Bools, Floats, Ints

# Up to this many terms, dot products are faster than the routines for matrices.
FEW_TERMS = 2
# From this many replicates on, a table of the products of all pairs of columns pays, if it has at most so many cells.
_MANY_LINES, _MAX_PRODUCTS = 8, 4_000_000

Origin = Literal["intercept", "free", "fixed"]


class Predictors:
    """x as an orthonormal basis z, (1 or B, p, n), where z = (x - center) @ transform.

    Newton's method takes the same path in any basis, so this keeps R's iterations and loses no digits to scale or
    correlation. `x` is (n, p), or (B, n, p) where each replicate has its own. `origin` is "intercept" if the first
    column is one, "free" if the likelihood can absorb a constant, and otherwise "fixed". Only "free" has a `center`.
    A column is redundant, and 0 in z, if less than the share `collinear` of it is its own.
    """

    def __init__(self, x: Floats, origin: Origin, collinear: float) -> None:
        self.shared, self.n_terms, self.x = x.ndim == 2, x.shape[-1], x
        self._origin, self._collinear, self._mix = origin, collinear, None
        if self.shared and self.n_terms > FEW_TERMS:
            self._means = self._centre(x.T[None])
            self._columns = _triangle(x, self._means[0]).T[None] / np.sqrt(len(x))
            self._basis, rows = _orthonormalise(self._columns, self._means, collinear), np.empty(x.shape)
            for piece in pieces(*x.shape):
                np.matmul(x[piece] - self._means, self._basis[0], out=rows[piece])
            self.z: Floats = rows.T[None]
            return
        columns = np.ascontiguousarray((x[None] if self.shared else x).transpose(0, 2, 1))
        self._means = self._centre(columns)
        centred = columns - self._means[..., None]
        # A triangle has the same inner products as the columns, in only p elements each.
        short = centred if self.n_terms <= FEW_TERMS else np.swapaxes(np.linalg.qr(centred.mT, mode="r"), 1, 2)
        self._columns = short / np.sqrt(x.shape[-2])
        self._basis = _orthonormalise(self._columns, self._means, collinear)
        self.z = self._basis * centred if self.n_terms == 1 else self._basis.mT @ centred

    @property
    def center(self) -> Floats:
        """(1 or B, p)."""
        return self._means if self._origin == "free" else np.zeros(self._means.shape)

    @property
    def transform(self) -> Floats:
        """From coefficients of z to those of x, (1 or B, p, p)."""
        transform = self._basis.copy()
        if self._origin == "intercept":
            transform[:, :1] -= self._means[:, None] @ transform
        return transform

    @property
    def loadings(self) -> Floats:
        """From coefficients of x to those of z, (1 or B, p, p)."""
        loadings: Floats = (self._basis.mT @ self._columns) @ self._columns.mT
        if self._origin == "intercept":
            loadings[:, 0] += self._means
        return loadings

    @cached_property
    def by_row(self) -> Floats:
        """z with each row's terms side by side, and one replicate after the other: (n or B n, p)."""
        return np.ascontiguousarray(self.z.mT).reshape(len(self.z) * self.z.shape[2], self.n_terms)

    def only(self, used: Bools) -> Predictors:
        """Shared predictors, of which each replicate uses its own columns, (B, p). z is not copied."""
        subset = copy.copy(self)
        subset._columns, subset._means = self._columns * used[..., None], self._means * used
        subset._basis = _orthonormalise(subset._columns, subset._means, self._collinear)
        subset._mix = (self._basis.mT @ self._columns) @ self._columns.mT @ subset._basis
        if self._has_products(len(used)):
            subset._products = self._products
        return subset

    def head(self, n: int) -> Predictors:
        """Shared predictors in their first n rows, with the basis that all rows gave."""
        subset = copy.copy(self)
        subset.x, subset.z = self.x[:n], self.z[..., :n]
        return subset

    def take(self, lines: Bools) -> Predictors:
        """For the evaluation of a likelihood in some of the replicates."""
        if self.shared and self._mix is None:
            return self
        subset = copy.copy(self)
        if self._mix is not None:
            subset._mix = self._mix[lines]
        else:
            vars(subset).pop("by_row", None)
            subset.z = self.z[lines]
        return subset

    def combine(self, coef: Floats) -> Floats:
        """z @ coef, (B, n)."""
        coef = coef if self._mix is None else (self._mix @ coef[..., None])[..., 0]
        if self.n_terms == 1:
            return coef * self.z[:, 0]
        eta: Floats = coef @ self.z[0] if self.shared else (coef[:, None] @ self.z)[:, 0]
        return eta

    def project(self, values: Floats) -> Floats:
        """The sum over rows of values times z, (B, p)."""
        sums: Floats = values @ self.z[0].T if self.shared else (self.z @ values[..., None])[..., 0]
        return sums if self._mix is None else (sums[:, None] @ self._mix)[:, 0]

    def gram(self, weights: Floats) -> Floats:
        """The sum over rows of weights times z z', (B, p, p)."""
        if self._has_products(len(weights)):
            gram: Floats = (weights @ self._products.T).take(_pair_numbers(self.n_terms), axis=1)
        elif self.n_terms <= FEW_TERMS:
            gram = row_dots((self.z * weights[:, None])[:, None], self.z[:, :, None])
        elif self.shared:
            gram = np.array([_weighted_squares(self.by_row, line) for line in weights])
        else:
            gram = (self.z * weights[:, None]) @ self.z.mT
        return self.in_use(gram)

    def squares(self, matrices: Floats) -> Floats:
        """z' M z in each row of shared predictors, (B, n), for symmetric matrices (B, p, p)."""
        matrices = matrices if self._mix is None else self._mix @ matrices @ self._mix.mT
        if self._has_products(len(matrices)):
            rows, columns = np.triu_indices(self.n_terms)
            squares: Floats = (matrices[:, rows, columns] * np.where(rows == columns, 1, 2)) @ self._products
            return squares
        return np.array([row_dots(self.by_row @ matrix, self.by_row) for matrix in matrices])

    def in_use(self, squares: Floats) -> Floats:
        """Sums of squares of `by_row`, (B, p, p), as those of the columns that each replicate uses."""
        return squares if self._mix is None else self._mix.mT @ squares @ self._mix

    def _centre(self, columns: Floats) -> Floats:
        means: Floats = np.zeros(columns.shape[:2]) if self._origin == "fixed" else columns.mean(axis=2)
        if self._origin == "intercept":
            means[:, 0] = 0
        return means

    def _has_products(self, n_lines: int) -> bool:
        return self.shared and n_lines >= _MANY_LINES and 0 < self.z.size * (self.n_terms + 1) <= 2 * _MAX_PRODUCTS

    @cached_property
    def _products(self) -> Floats:
        z = np.ascontiguousarray(self.z[0])
        return np.concatenate([z[term] * z[term:] for term in range(self.n_terms)])


def linear_predictor(x: Floats, coef: Floats, center: Floats | None = None) -> Floats:
    """x (n, p), less any center, times coef (..., p). Equal rows get equal values, which BLAS does not promise."""
    center = np.zeros(x.shape[1]) if center is None else center
    if coef.size <= coef.shape[-1]:
        total = np.zeros(len(x))
        for piece in pieces(len(x), 4):
            for column, value, middle in zip(x[piece].T, coef.ravel().tolist(), center.tolist(), strict=True):
                total[piece] += value * (column - middle if middle else column)
        return total.reshape(*coef.shape[:-1], len(x))
    # This loop adds one term after the other in every row, with no kernel that treats the last rows apart.
    sums: Floats = np.einsum("...p,pn->...n", coef, np.subtract(x.T, center[:, None], order="C"))
    return sums


def pieces(n: int, width: int) -> list[slice]:
    """Of the rows, so small that the work on one stays in the processor's cache."""
    size = max(block_size(2 * width + 1), min(2 * width, 4000))
    return [slice(start, start + size) for start in range(0, n, size)]


@cache
def _pair_numbers(p: int) -> Ints:
    """The position of each pair of terms in the upper triangle, row by row."""
    numbers, (rows, columns) = np.empty((p, p), dtype=np.intp), np.triu_indices(p)
    numbers[rows, columns] = numbers[columns, rows] = np.arange(len(rows))
    return numbers


def _triangle(x: Floats, means: Floats) -> Floats:
    """R of the QR decomposition of the centred columns, found without a copy of them."""
    triangle: Floats = np.empty((0, x.shape[1]))
    for piece in pieces(*x.shape):
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, x[piece] - means]), mode="r"))
    return triangle


def _weighted_squares(z: Floats, weights: Floats) -> Floats:
    """Rows of no weight, which are over a third of a resample, are passed over."""
    rows, total = np.flatnonzero(weights), np.zeros((z.shape[1], z.shape[1]))
    positive = not (weights < 0).any()
    for piece in pieces(len(rows), z.shape[1]):
        part, weight = z.take(rows[piece], axis=0), weights.take(rows[piece])[:, None]
        if positive:
            # A matrix times itself takes half the time of any other product.
            part *= np.sqrt(weight)
            total += part.T @ part
        else:
            total += (part * weight).T @ part
    return total


def _orthonormalise(columns: Floats, means: Floats, collinear: float) -> Floats:
    """The upper-triangular transforms that make the columns (B, p, m) orthonormal, with 0 for each redundant one."""
    (size, p, _), columns = columns.shape, columns.copy()
    # What centring leaves of a constant column is rounding error in proportion to its mean.
    floor = collinear * np.sqrt(row_dots(columns, columns)) + 1e-13 * np.abs(means)
    transform = np.tile(np.eye(p), (size, 1, 1))
    for k in range(p):
        length = np.sqrt(row_dots(columns[:, k], columns[:, k]))
        unit = np.divide(1, length, out=np.zeros(size), where=length > floor[:, k])[:, None]
        transform[:, :, k] *= unit
        if k + 1 < p:
            columns[:, k] *= unit
            overlap = row_dots(columns[:, k, None], columns[:, k + 1 :])
            columns[:, k + 1 :] -= overlap[..., None] * columns[:, k, None]
            transform[:, :, k + 1 :] -= transform[:, :, k, None] * overlap[:, None]
    return transform
