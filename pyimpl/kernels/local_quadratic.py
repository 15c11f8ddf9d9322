"""R's default `loess(y ~ x)` (Cleveland, Grosse and Shyu 1992), with standard errors in O(n).

R does not fit at every x. It halves the data into cells, fits a tricube-weighted quadratic (or with a degree of
1, a line) at each cell's ends, the vertices, and joins their values and slopes by cubics.

Data come as m distinct values of x in increasing order, with the rows at each and the sum of their y, both (B, m).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from pyimpl.core.types import Floats, Ints
from pyimpl.kernels.ranks import Ranks

SPAN = 0.75
# A cell is split while it holds more than this share of a window's rows.
_CELL = 0.2
# The outer vertices lie this share of the range beyond the data.
_MARGIN = 0.005
# Normal equations with a scaled determinant below this would lose more than five digits.
_WELL_POSED = 1e-5
_RANK_TOLERANCE = 100 * float(np.finfo(float).eps)
# scikit-misc ends the process on a single row, and takes time in proportion to the square of the rows.
_FEWEST_ROWS, _MAX_ROWS = 5, 10_000


@dataclass(frozen=True, eq=False)
class Loess:
    """One curve per replicate. All arrays are (B, vertices), and short lines repeat their last vertex.

    A radius of 0 means that one value of x fills a window. R's fit is then meaningless, and ours is NaN.
    """

    vertices: Floats
    radius: Floats
    value: Floats
    slope: Floats
    degree: int

    @classmethod
    def fit(
        cls, x: Floats, rows: Floats, sums: Floats, span: float = SPAN, sizes: Floats | None = None, degree: int = 2
    ) -> Self:
        """With case weights, `rows` and `sums` are weighted. As in R, the windows go by the `sizes` in rows."""
        ranks = Ranks(x, rows if sizes is None else sizes)
        vertices = _vertices(ranks, span)
        radius = _radius(ranks, vertices, span)
        return cls(vertices, radius, *_local_fits(x, rows, sums, vertices, radius, degree), degree)

    def at(self, x: Floats) -> Floats:
        """The curves (B, m) at increasing x. They mean nothing outside a replicate's own range."""
        width = np.diff(self.vertices)
        width[width == 0] = np.inf
        secant, left, right = np.diff(self.value) / width, self.slope[:, :-1], self.slope[:, 1:]
        cubic = [(left + right - 2 * secant) / width, 3 * secant - 2 * left - right, left, self.value[:, :-1]]
        lengths = np.diff(x.searchsorted(self.vertices[:, 1:-1], "right"), prepend=0, append=len(x)).ravel()

        def spread(per_cell: Floats) -> Floats:
            return np.repeat(per_cell, lengths).reshape(len(width), len(x))

        step = x - spread(self.vertices[:, :-1])
        curve = spread(cubic[0] / width)
        for coefficient in (cubic[1] / width, *cubic[2:]):
            curve *= step
            curve += spread(coefficient)
        return curve

    def sampling(self, x: Floats, rows: Floats, at: Floats) -> tuple[Floats, float]:
        """For a fit to one sample, whose `rows` are (m,): the variance at `at` per unit of noise, and residual df.

        With L the matrix that takes y to the fit, those are the diagonal of L L' and the trace of (I - L)(I - L)'.
        """
        residual_df, cell_of_x = float(rows.sum()), self.vertices[0, 1:-1].searchsorted(x)
        for cell, ends, operator in self._cells(x, rows):
            inside = cell_of_x == cell
            basis, covariance = _hermite(x[inside], *ends), (operator * rows) @ operator.T
            residual_df += (basis * (covariance @ basis - 2 * operator[:, inside])).sum(axis=0) @ rows[inside]
        return self.variance(x, rows, at, 1), residual_df

    def variance(self, x: Floats, rows: Floats, at: Floats, noise: Floats | float) -> Floats:
        """Of a fit to one sample at `at`, if a row at each x has the variance `noise`."""
        variance, cell_of_at = np.empty(len(at)), self.vertices[0, 1:-1].searchsorted(at)
        for cell, ends, operator in self._cells(x, rows):
            basis, covariance = _hermite(at[cell_of_at == cell], *ends), (operator * (rows * noise)) @ operator.T
            variance[cell_of_at == cell] = (basis * (covariance @ basis)).sum(axis=0)
        return variance

    def _cells(self, x: Floats, rows: Floats) -> Iterator[tuple[int, Floats, Floats]]:
        """Each cell's number, its ends, and the operator (4, m) that gives the value and slope at both."""
        windows = zip(self.vertices[0], self.radius[0], strict=True)
        operators = (_operator(x, rows, *window, self.degree) for window in windows)
        for cell, pair in enumerate(pairwise(operators)):
            yield cell, self.vertices[0, cell : cell + 2], np.concatenate(pair)


def approximate_residual_df(x: Floats, span: float) -> float | None:
    """R's `one.delta`, which it interpolates from a table that only the original loess code has.

    None where that code would be slow, or declines the data. The exact value then serves, and past 10,000 rows it
    moves a standard error by about one part in 100,000.
    """
    if not (span * len(x) >= _FEWEST_ROWS and len(x) <= _MAX_ROWS):
        return None
    from skmisc.loess import loess

    model = loess(np.ascontiguousarray(x, dtype=float), np.zeros(len(x)), span=span, trace_hat="exact")
    try:
        model.fit()
    except ValueError:
        return None
    return float(model.outputs.one_delta)


def _vertices(ranks: Ranks, span: float) -> Floats:
    line, low, high = np.arange(len(ranks.size)), ranks.first, ranks.first + ranks.size - 1
    least, most = ranks.x(low), ranks.x(high)
    margin = _MARGIN * np.maximum(most - least, 1e-10 * np.maximum(np.abs(least), np.abs(most)) + 1e-30)
    left, right = least - margin, most + margin
    capacity, found = np.floor(ranks.size * (span * _CELL)), [left, right]
    while (crowded := high - low + 1 > capacity[line]).any():
        line, low, high, left, right = (a[crowded] for a in (line, low, high, left, right))
        split = _split(ranks, low, high)
        cut = ranks.x(split)
        inside = (cut != left) & (cut != right)
        line, low, high, left, right, split, cut = (a[inside] for a in (line, low, high, left, right, split, cut))
        slot = np.arange(len(line)) - line.searchsorted(line)
        level = np.tile(found[1], (slot.max(initial=-1) + 1, 1))
        level[slot, line] = cut
        found.extend(level)
        halves = (line, line), (low, split + 1), (split, high), (left, cut), (cut, right)
        line, low, high, left, right = (np.column_stack(pair).ravel() for pair in halves)
    vertices = np.sort(np.column_stack(found))
    return vertices[:, : (vertices < vertices[:, -1:]).sum(axis=1).max() + 1]


def _split(ranks: Ranks, low: Ints, high: Ints) -> Ints:
    """The last rank of each lower half: the median, or the nearer end of its ties if that is well inside the cell."""
    middle = (low + high) // 2
    group = ranks.group[middle]
    above, below = ranks.ends[group] - 1, ranks.ends[group] - ranks.repeats[group] - 1
    upward = above - middle <= middle - below
    nearer = np.where(upward, above, below)
    return np.where((nearer >= low) & (middle + np.abs(nearer - middle) < high), nearer, middle)


def _radius(ranks: Ranks, vertices: Floats, span: float) -> Floats:
    """The distance from each vertex to the farthest of its nearest rows, by bisection on where they start."""
    width = np.clip(np.floor(ranks.size * span + 1e-5).astype(np.intp), 1, ranks.size)[:, None]
    low = np.broadcast_to(ranks.first[:, None], vertices.shape)
    high = low + ranks.size[:, None] - width
    while (searching := low < high).any():
        middle = (low + high) // 2
        later = searching & (vertices - ranks.x(middle) > ranks.x(middle + width * searching) - vertices)
        low, high = np.where(later, middle + 1, low), np.where(later, high, middle)
    radius: Floats = np.maximum(vertices - ranks.x(low), ranks.x(low + width - 1) - vertices)
    return radius


def _local_fits(
    x: Floats, rows: Floats, sums: Floats, vertices: Floats, radius: Floats, degree: int
) -> tuple[Floats, Floats]:
    """The value and slope at each vertex, by normal equations in a basis that all share wherever that is safe."""
    origin, size = x[len(x) // 2], degree + 1
    powers = np.ones((2 * degree + 1, len(x)))
    for power in range(1, len(powers)):
        np.multiply(powers[power - 1], x - origin, out=powers[power])
    moments, targets = np.empty((*vertices.shape, len(powers))), np.empty((*vertices.shape, size))
    for slot in range(vertices.shape[1]):
        weights = _tricube(x, vertices[:, slot, None], radius[:, slot, None])
        moments[:, slot], targets[:, slot] = (weights * rows) @ powers.T, (weights * sums) @ powers[:size].T
    with np.errstate(all="ignore"):
        unit = moments[..., ::2] ** -0.5
        gram = moments[..., np.add.outer(range(size), range(size))] * unit[..., None] * unit[..., None, :]
        delicate = ~(np.linalg.det(gram) > _WELL_POSED)
        gram[delicate] = np.eye(size)
        constant, linear, *higher = (np.linalg.solve(gram, (targets * unit)[..., None])[..., 0] * unit).T
        step, square = (vertices - origin).T, higher[0] if higher else 0
        value, slope = (constant + step * (linear + step * square)).T, (linear + 2 * step * square).T
    for line, slot in np.argwhere(delicate):
        operator = _operator(x, rows[line], vertices[line, slot], radius[line, slot], degree)
        value[line, slot], slope[line, slot] = operator @ sums[line]
    return value, slope


def _operator(x: Floats, rows: Floats, vertex: float, radius: float, degree: int) -> Floats:
    """(2, m): what a unit of y at each x adds to the value and the slope at a vertex.

    With too few distinct x in the window, R takes the shortest solution after scaling the columns.
    """
    weights = _tricube(x, np.array([vertex]), np.array([radius])) * rows
    if not (used := weights > 0).any():
        return np.full((2, len(x)), np.nan)
    root = np.sqrt(weights[used])
    design = np.vander((x[used] - vertex) / radius, degree + 1, increasing=True) * root[:, None]
    lengths = np.linalg.norm(design, axis=0)
    lengths[lengths == 0] = 1
    inverse = np.linalg.pinv(design / lengths, _RANK_TOLERANCE)[:2] / (lengths[:2] * [1, radius])[:, None]
    operator = np.zeros((2, len(x)))
    operator[:, used] = inverse * root / rows[used]
    return operator


def _tricube(x: Floats, vertex: Floats, radius: Floats) -> Floats:
    distance = np.abs(x - vertex)
    with np.errstate(all="ignore"):
        distance /= radius
    np.fmin(distance, 1, out=distance)
    complement = distance * distance
    complement *= distance
    np.subtract(1, complement, out=complement)
    weights: Floats = np.multiply(complement, complement, out=distance)
    weights *= complement
    return weights


def _hermite(x: Floats, left: float, right: float) -> Floats:
    """(4, m): the shares of the left value, left slope, right value and right slope in the cubic between them."""
    u, width = (x - left) / (right - left), right - left
    return np.stack([(1 - u) ** 2 * (1 + 2 * u), u * (1 - u) ** 2 * width, u**2 * (3 - 2 * u), u**2 * (u - 1) * width])
