"""The term that a spline for the log hazard most lacks, by Rao's score test. Shapes are those of `hazard_splines`.

A knot is one of the sample's values. It is found as in polspline, by narrowing a range of their ranks, and so need not
be the best of all. C is a number of candidates.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Floats, Ints
from pyimpl.kernels.hazard_splines import (
    ABSENT,
    LINEAR,
    HazardLikelihood,
    HazardRows,
    HazardSplines,
    exponential_moments,
)
from pyimpl.kernels.newton import invert

# Knots are at least this many ranks apart.
_SPACING = 6
# The largest condition number that a new term may give the cross-products of the terms, at the ends of follow-up.
_COLLINEAR = 1e13


@dataclass(frozen=True, eq=False)
class Ranked:
    """Each sample's `size` values in increasing order, as often as they count, (B, m). Zeros fill the lines.

    A hinge at one of them is 0 beyond the first `reach` (B, m) of the rows, taken in their `order` (B, n).
    """

    values: Floats
    reach: Ints
    size: Ints
    order: Ints

    @classmethod
    def of(cls, values: Floats, counts: Floats, *, rising: bool) -> Ranked:
        """For hinges (value - knot)+ if `rising`, and otherwise (knot - value)+."""
        order = np.argsort(values, axis=1, kind="quicksort" if rising else "stable")
        values, repeats = np.take_along_axis(values, order, 1), np.take_along_axis(counts, order, 1).astype(np.intp)
        size, n = repeats.sum(axis=1), values.shape[1]
        filled = np.arange(size.max() + 1) < size[:, None]
        ranked, before = np.zeros(filled.shape), np.tile((values < 0).sum(axis=1, keepdims=True), filled.shape[1])
        cells = np.repeat(np.arange(values.size), repeats.ravel())
        ranked[filled], before[filled] = values.take(cells), cells % n
        return cls(ranked, n - before, size, order[:, ::-1]) if rising else cls(ranked, before, size, order)

    def take(self, lines: Ints) -> Ranked:
        return Ranked(*(held[lines] for held in vars(self).values()))


class _Candidates(NamedTuple):
    """New terms: their scores (B, C), and what each shares with the old terms and then with itself, (B, C, p + 1)."""

    score: Floats
    information: Floats
    products: Floats


class RaoTests:
    """Of the terms that can be added to fitted splines, which are `alike`."""

    def __init__(self, rows: HazardRows, splines: HazardSplines, likelihood: HazardLikelihood) -> None:
        self._rows, self._splines, self._likelihood = rows, splines, likelihood
        self._moments = likelihood.moments(splines.coef)
        found = likelihood.derivatives(self._moments)
        self._covariance = invert(found.information, tolerance=0)[0]
        self._step = self._covariance @ found.score[..., None]
        # The fit stopped short of its maximum, so the terms that it has add a little to every statistic.
        self._left = row_dots(found.score, self._step[..., 0])[:, None]
        values, units = likelihood.values(rows.time, splines), splines.units[..., None]
        self._counted = values * rows.counts[:, None]
        products = self._counted @ values.mT
        self._inverse = invert(products, tolerance=0)[0] / units / units.mT
        self._norms = np.abs(products * units * units.mT).sum(axis=1)[:, None]

    def best(self, times: Ranked, xs: Ranked) -> tuple[Floats, HazardSplines]:
        """The largest statistic (B,), and the splines with its term. Among equals, the first is taken."""
        likelihood, absent = self._likelihood, np.full(len(times.size), ABSENT)
        statistic, knot = _search(times, likelihood.time_knots, self._in_time(times))
        tried = [(statistic, knot, absent)]
        if likelihood.in_x.shape[1] == 1:
            tried.append((self._of_term(absent, -absent), absent, -absent))
        else:
            # polspline keeps these knots in single precision, and does not sort them.
            statistic, knot = _search(xs, in_single_precision(likelihood.x_knots), self._in_x(xs))
            tried += [(statistic, absent, knot), *self._products()]
        statistics, time_knots, x_knots = np.array(tried).transpose(1, 2, 0)
        best = np.arange(len(absent)), statistics.argmax(axis=1)
        return statistics[best], self._splines.extended(time_knots[best], x_knots[best])

    def _statistics(self, new: _Candidates) -> Floats:
        """(B, C), and minus infinity for a term that is collinear."""
        shared, own = new.information[..., :-1], new.information[..., -1]
        score = new.score - (shared @ self._step)[..., 0]
        statistics = self._left + score**2 / (own - row_dots(shared @ self._covariance, shared))

        shared, own = new.products[..., :-1] * self._splines.units[:, None], new.products[..., -1]
        slopes, sizes = shared @ self._inverse, np.abs(shared)
        residual = own - row_dots(slopes, shared)
        # Near singularity, the trace of the inverse is the reciprocal of the smallest eigenvalue.
        trace = np.trace(self._inverse, axis1=1, axis2=2)[:, None] + (1 + row_dots(slopes, slopes)) / residual
        norm = np.maximum((self._norms + sizes).max(axis=2), sizes.sum(axis=2) + own)
        return np.where((residual > 0) & (norm * trace <= _COLLINEAR) & np.isfinite(statistics), statistics, -np.inf)

    def _of_term(self, time_knot: Floats, x_knot: Floats) -> Floats:
        """For one term (B,) that brings no knot, and so leaves the moments as they are."""
        rows, splines = self._rows, self._splines.extended(time_knot, x_knot)
        likelihood = HazardLikelihood(rows, splines)
        found = likelihood.derivatives(self._moments)
        values, unit = likelihood.values(rows.time, splines), splines.units[:, -1:]
        products = row_dots(values, (values[:, -1] * rows.counts * unit)[:, None])
        products[:, -1:] *= unit
        return self._statistics(_Candidates(found.score[:, -1:], found.information[:, -1:], products[:, None]))[:, 0]

    def _products(self) -> list[tuple[Floats, Floats, Floats]]:
        """A hinge in time may be multiplied by x, and after that by a hinge in x."""
        splines, likelihood, tried = self._splines, self._likelihood, []
        linear = np.full(len(splines.coef), LINEAR)
        for time_knot in likelihood.time_knots.T:
            partners = np.where(splines.time_knot == time_knot[:, None], splines.x_knot, ABSENT)
            for x_knot in (linear, *likelihood.x_knots.T):
                ready = (x_knot == LINEAR) | (partners == LINEAR).any(axis=1)
                if (allowed := ready & (partners != x_knot[:, None]).all(axis=1)).any():
                    tried.append((np.where(allowed, self._of_term(time_knot, x_knot), -np.inf), time_knot, x_knot))
        return tried

    def _in_x(self, ranked: Ranked) -> Callable[[Floats, Ints], Floats]:
        """The statistics of knots (B, C) with that reach. A hinge in x is constant in time, so it is summed by row."""
        rows, likelihood, (size, p) = self._rows, self._likelihood, self._splines.coef.shape
        n = len(rows.time)
        expected = likelihood.in_time.reshape(size, -1, p).mT @ self._moments[:, :, :2].reshape(size, -1, n)
        expected *= likelihood.of_terms(likelihood.in_x)
        columns = [expected, self._counted, (rows.counts * rows.event)[:, None], -rows.x[:, None]]
        ordered = np.take_along_axis(np.concatenate(columns, axis=1), ranked.order[:, None], 2)
        sums = _HingeSums(ordered[:, -1:], ordered[:, :-1], [0, p])

        def statistics(knots: Floats, reach: Ints) -> Floats:
            once, squared = sums.at(-knots, reach)
            information, products = (np.dstack([once[..., k * p : k * p + p], squared[..., k]]) for k in (0, 1))
            return self._statistics(_Candidates(once[..., -1] - once[..., 0], information, products))

        return statistics

    def _in_time(self, ranked: Ranked) -> Callable[[Floats, Ints], Floats]:
        """The statistics of knots (B, C) with that reach. In a piece before it, a hinge is knot - start - u."""
        rows, likelihood = self._rows, self._likelihood
        sums = _HingeSums(rows.time, np.hstack([self._counted, (rows.counts * rows.event)[:, None]]), [0])
        moments_until = self._by_risk_sets() if likelihood.proportional else self._by_rows

        def statistics(knots: Floats, reach: Ints) -> Floats:
            moments, height = moments_until(knots, reach), knots[..., None] - likelihood.starts[:, None]
            hinged = height[:, None, ..., None] * moments[..., :2] - moments[..., 1:]
            shared = np.einsum("bpcsk,bskp->bcp", likelihood.of_terms(hinged), likelihood.in_time)
            own = (height * hinged[:, 0, ..., 0] - hinged[:, 0, ..., 1]).sum(axis=2)
            once, squared = sums.at(knots, reach)
            products = np.dstack([once[..., :-1], squared])
            return self._statistics(_Candidates(once[..., -1] - shared[..., 0], np.dstack([shared, own]), products))

        return statistics

    def _by_rows(self, knots: Floats, reach: Ints) -> Floats:
        """The sums of each function of x times the moments, with follow-up cut off at the knots: (B, q, C, S, 3)."""
        likelihood, n = self._likelihood, len(self._rows.time)
        each = (likelihood.moments(self._splines.coef, knot).reshape(len(knot), -1, n) for knot in knots.T)
        sums = np.stack([likelihood.in_x @ moments.mT for moments in each], axis=2)
        return sums.reshape(*sums.shape[:3], -1, 3)

    def _by_risk_sets(self) -> Callable[[Floats, Ints], Floats]:
        """The same from running sums. Under proportional hazards, all who outlast a knot share one integral."""
        likelihood, splines = self._likelihood, self._splines
        (size, q, n), timeless = likelihood.in_x.shape, splines.time_knot == ABSENT
        ended = _RunningSums((likelihood.in_x[:, :, None] * self._moments.reshape(size, 1, -1, n)).reshape(size, -1, n))
        counts = self._rows.counts[:, None]
        relative = np.exp((splines.coef[timeless].reshape(size, 1, q) @ likelihood.in_x) * (counts > 0)) * counts
        at_risk = _RunningSums((likelihood.in_x * relative)[..., ::-1])
        level, slope = np.moveaxis(likelihood.in_time @ (splines.coef * ~timeless)[:, None, :, None], 2, 0)

        def moments_until(knots: Floats, reach: Ints) -> Floats:
            exposure = np.clip(knots[:, None] - likelihood.starts[..., None], 0, likelihood.widths[..., None])
            levels = np.broadcast_to(level, exposure.shape)
            baseline = exponential_moments(levels, slope[:, :-1], exposure, likelihood.widths)
            later = at_risk.at(n - reach)[..., None, None] * baseline.transpose(0, 3, 1, 2)[:, :, None]
            return (ended.at(reach).reshape(later.shape) + later).swapaxes(1, 2)

        return moments_until


class _RunningSums:
    """Of columns (B, k, n), over their first rows."""

    def __init__(self, columns: Floats) -> None:
        self._sums = np.empty((*columns.shape[:2], columns.shape[2] + 1))
        self._sums[..., 0] = 0
        np.cumsum(columns, axis=2, out=self._sums[..., 1:])

    def at(self, reach: Ints) -> Floats:
        """(B, C, k)."""
        return self._sums[np.arange(len(reach))[:, None], :, reach]


class _HingeSums:
    """Of columns (B, k, n) times (knot - position)+, and of some of them times its square. Positions increase."""

    def __init__(self, position: Floats, columns: Floats, squared: list[int]) -> None:
        self._squared, moved = squared, columns * position
        self._sums = [_RunningSums(powers) for powers in (columns, moved, moved[:, squared] * position)]

    def at(self, knots: Floats, reach: Ints) -> tuple[Floats, Floats]:
        (plain, moved, twice), knot = (sums.at(reach) for sums in self._sums), knots[..., None]
        once = knot * plain - moved
        return once, knot * (once - moved)[..., self._squared] + twice


def in_single_precision(knots: Floats) -> Floats:
    return knots.astype(np.float32).astype(float)


def _search(ranked: Ranked, knots: Floats, statistics: Callable[[Floats, Ints], Floats]) -> tuple[Floats, Floats]:
    """The statistic and the place of a new knot, (B,). It moves halfway to an end of its range while that is better."""
    lines = np.arange(len(knots))

    def value(ranks: Ints) -> Floats:
        return ranked.values[lines, ranks]

    def tested(ranks: Ints) -> Floats:
        return statistics(value(ranks).T, ranked.reach[lines, ranks].T).T

    def beside(rank: Ints, halfway: Ints, end: Ints) -> Ints:
        """Nearer to the end, if ties would leave the knot where it is."""
        further = (halfway + end) // 2
        return np.where(value(halfway) != value(rank), halfway, np.where(value(further) != value(rank), further, end))

    ranges = _ranges(ranked, knots)
    has_room, ranges = ranges[1] >= 0, ranges.clip(0, ranked.size)
    first = np.where(has_room, tested(ranges[1]), -np.inf)
    best, (low, rank, high) = first.max(axis=0), ranges[:, first.argmax(axis=0), lines]
    moving = np.isfinite(best)
    while (moving := moving & (value(high) > value(low))).any():
        sides = np.array([beside(rank, (rank + high + 1) // 2, high), beside(rank, (rank + low - 1) // 2, low)])
        is_open = moving & (value(np.array([high, low])) != value(rank))
        above, below = np.where(is_open, tested(sides), -np.inf)
        down = below > np.maximum(best, above)
        up = ~down & (above > best)
        low, high = np.where(up, rank, low), np.where(down, rank, high)
        rank, best = np.where(up, sides[0], np.where(down, sides[1], rank)), np.max([best, above, below], axis=0)
        moving = up | down
    return best, value(rank)


def _ranges(ranked: Ranked, knots: Floats) -> Ints:
    """The lowest rank, the first to try, and the highest, (3, C, B). That to try is negative where there is no room.

    A first knot starts from the quartiles, and a later one from the middle of each gap that the knots leave.
    """
    size = ranked.size
    if not knots.size:
        marks = np.array([size - 1, 3 * size // 4, size // 2, size // 4, 0 * size])
        return np.array([marks[2:], marks[1:-1], marks[:-2]])
    values = np.where(np.arange(ranked.values.shape[1]) < size[:, None], ranked.values, np.inf)
    first = np.minimum((values < knots.T[..., None]).sum(axis=2), size - 1)
    last = np.maximum((values <= knots.T[..., None]).sum(axis=2) - 1, 0)
    low, high = np.vstack([0 * size, last + _SPACING]), np.vstack([first - _SPACING, size - 1])
    middle = (low + high) // 2
    middle[0], middle[-1] = np.minimum((first[0] - 1) // 2, high[0]), np.maximum((last[-1] + size) // 2, low[-1])
    # polspline also tries a range that is empty by one rank. After the last value, it then tries a knot at 0.
    return np.array([low, np.where(low <= high + 1, middle, -1), high])
