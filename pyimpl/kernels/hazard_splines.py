"""A log hazard that is a linear spline in time and one covariate x, and its likelihood.

Arrays have one line for each of B samples, with n rows, p terms, and S pieces of time between the knots.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import Derivatives, Objective, Point

# In place of a knot: a term that does not depend on the variable, and one that is linear in x.
ABSENT, LINEAR = np.inf, -np.inf
# Where a log hazard changes by less than this over a piece, differences of hazards lose digits, and a series does not.
_NEARLY_FLAT = 0.03
_SERIES = [1 / 960, 1 / 168, 1 / 36, 1 / 10, 1 / 4, 1 / 3]


@dataclass(frozen=True, eq=False)
class HazardRows:
    """Follow-up (n,) in order of time, with each sample's covariate and counts (B, n)."""

    time: Floats
    event: Bools
    x: Floats
    counts: Floats

    def take(self, lines: Bools | Ints) -> HazardRows:
        return HazardRows(self.time, self.event, self.x[lines], self.counts[lines])


@dataclass(frozen=True, eq=False)
class HazardSplines:
    """The log hazard is the sum over terms (B, p) of coef (1 - t / time_knot)+ (x - x_knot)+.

    The constant is the first term, and a term comes after those that it needs. Further constants only fill a line.
    """

    time_knot: Floats
    x_knot: Floats
    coef: Floats

    @property
    def sizes(self) -> Ints:
        sizes: Ints = 1 + ((self.time_knot != ABSENT) | (self.x_knot != ABSENT)).sum(axis=1)
        return sizes

    @property
    def units(self) -> Floats:
        """What a term is multiplied by to have (time_knot - t)+ as its factor in time, as in polspline."""
        return np.where(self.time_knot == ABSENT, 1, self.time_knot)

    def take(self, lines: Bools | Ints, size: int | None = None) -> HazardSplines:
        return HazardSplines(self.time_knot[lines, :size], self.x_knot[lines, :size], self.coef[lines, :size])

    def put(self, lines: Ints, splines: HazardSplines) -> None:
        size = splines.coef.shape[1]
        for name, filling in (("time_knot", ABSENT), ("x_knot", ABSENT), ("coef", 0)):
            values = getattr(self, name)
            values[lines, :size], values[lines, size:] = getattr(splines, name), filling

    def extended(self, time_knot: Floats, x_knot: Floats) -> HazardSplines:
        """The same hazards, with one more term."""
        added = zip(vars(self).values(), (time_knot, x_knot, np.zeros(len(x_knot))), strict=True)
        return HazardSplines(*(np.column_stack(pair) for pair in added))

    def alike(self, lines: Ints) -> Iterator[tuple[Ints, HazardSplines]]:
        """These lines, in batches that have the same numbers of terms in time, in x, and in both."""
        in_time, in_x, base = self.time_knot[lines] != ABSENT, self.x_knot[lines] != ABSENT, self.coef.shape[1]
        shapes = (in_time + base * in_x + base**2 * (in_time & in_x)).sum(axis=1)
        for shape in np.unique(shapes):
            batch = lines[shapes == shape]
            yield batch, self.take(batch, self.take(batch[:1]).sizes[0])

    def log_hazard(self, time: float, x: Floats) -> Floats:
        """At that time, and m values of the covariate: (B, m)."""
        knots = self.x_knot[..., None]
        in_x = np.select([knots == ABSENT, knots == LINEAR], [1, x], np.maximum(x - knots, 0))
        return row_dots(in_x.mT, (self.coef * np.maximum(1 - time / self.time_knot, 0))[:, None])

    def cumulative_hazard(self, time: float, x: Floats) -> Floats:
        """By that time, at m values of the covariate: (B, m)."""
        hazard, times = np.empty((len(self.coef), len(x))), np.full(len(x), time)
        for lines, splines in self.alike(np.arange(len(self.coef))):
            shape = len(lines), len(x)
            rows = HazardRows(times, np.zeros(len(x), dtype=bool), np.broadcast_to(x, shape), np.ones(shape))
            with np.errstate(all="ignore"):
                hazard[lines] = HazardLikelihood(rows, splines).moments(splines.coef)[:, :, 0].sum(axis=1)
        # A difference of hazards is NaN where both have overflowed.
        return np.where(np.isnan(hazard), np.inf, hazard)


class HazardLikelihood(Objective):
    """The sum of the log hazards of the events, less that of all cumulative hazards, for splines that are `alike`.

    Within a piece of time a term is (a + b u) f(x), where u is the time since the piece began. So every integral is
    made of a row's three `moments` there: the integrals of the hazard times 1, u and u^2.

    Attributes:
        time_knots, x_knots: The distinct ones. Those in time are sorted, and those in x in the order of their terms.
        starts: Where the pieces begin, (B, S). In the last, the hazard is constant.
        in_time: Each term's a and b, (B, S, 2, p).
        in_x: The q distinct functions f in each row, (B, q, n), of which `which` (B, p) gives each term's.
        proportional: Whether no term is in both time and x.
    """

    def __init__(self, rows: HazardRows, splines: HazardSplines) -> None:
        size, p = splines.coef.shape
        timeless = splines.time_knot == ABSENT
        self.time_knots = np.sort(splines.time_knot[~timeless & (splines.x_knot == ABSENT)].reshape(size, -1))
        functions = splines.x_knot[timeless].reshape(size, -1)
        self.x_knots, q = functions[:, 2:], functions.shape[1]
        self.which = (splines.x_knot[..., None] == functions[:, None]).argmax(axis=2)
        self.proportional = p == q + self.time_knots.shape[1]
        self.in_x = np.ones((size, q, len(rows.time)))
        self.in_x[:, 1:2], self.in_x[:, 2:] = rows.x[:, None], np.maximum(rows.x[:, None] - self.x_knots[..., None], 0)

        self.starts = np.column_stack([np.zeros(size), self.time_knots])
        self.widths = np.diff(self.starts, append=np.inf)
        height = np.maximum(1 - self.starts[..., None] / splines.time_knot[:, None], 0)
        self.in_time = np.stack([height, (height > 0) / -splines.time_knot[:, None]], axis=2)
        # As one expression, this takes a user's mypy many minutes with NumPy 2.6's overloads.
        since: Floats = rows.time - self.starts[..., None]
        self._exposure: Floats = np.clip(since, 0, self.widths[..., None])
        # As a log, the count of a row that is not there keeps its hazard from overflowing.
        self._log_counts = np.where(self._exposure > 0, np.log(rows.counts)[:, None], -np.inf)

        events = np.flatnonzero(rows.event)
        at_events = self.values(rows.time[events], splines, events)
        self._observed = row_dots(at_events, rows.counts[:, None, events])

    def take(self, lines: Bools) -> Self:
        taken = copy.copy(self)
        vars(taken).update({name: held[lines] for name, held in vars(self).items() if isinstance(held, np.ndarray)})
        return taken

    def values(self, time: Floats, splines: HazardSplines, rows: Ints | slice = slice(None)) -> Floats:
        """Every term at the end of each row's follow-up, (B, p, n)."""
        return np.maximum(1 - time / splines.time_knot[..., None], 0) * self.of_terms(self.in_x[..., rows])

    def of_terms(self, by_function: Floats) -> Floats:
        """From (B, q, ...) to (B, p, ...)."""
        by_term: Floats = by_function[np.arange(len(self.which))[:, None], self.which]
        return by_term

    def moments(self, coef: Floats, until: Floats | None = None) -> Floats:
        """Times the counts, (B, S, 3, n). Follow-up is cut off at `until` (B,)."""
        exposure = self._exposure
        if until is not None:
            exposure = np.minimum(exposure, np.maximum(until[:, None] - self.starts, 0)[..., None])
        by_function = coef[..., None] * (self.which[..., None] == np.arange(self.in_x.shape[1]))
        lines = self.in_time @ by_function[:, None]
        slope = lines[:, :-1, 1, :1] if self.proportional else lines[:, :-1, 1] @ self.in_x
        return exponential_moments(lines[:, :, 0] @ self.in_x + self._log_counts, slope, exposure, self.widths)

    def at(self, coef: Floats) -> Point:
        moments = self.moments(coef)
        loglik = row_dots(self._observed, coef) - moments[:, :, 0].sum(axis=(1, 2))
        return Point(loglik, lambda: self.derivatives(moments))

    def derivatives(self, moments: Floats) -> Derivatives:
        size = len(moments)
        sums = moments.reshape(size, -1, moments.shape[3]) @ self._x_products.mT
        information = row_dots(self._time_products, sums.mT[np.arange(size)[:, None, None], self._pairs])
        # The first term is 1, so its line of the information is what is expected of each term.
        return Derivatives(self._observed - information[:, 0], information)

    @cached_property
    def _x_products(self) -> Floats:
        """Of each function with itself and those before it."""
        q = self.in_x.shape[1]
        return np.concatenate([self.in_x[:, k : k + 1] * self.in_x[:, : k + 1] for k in range(q)], axis=1)

    @cached_property
    def _pairs(self) -> Ints:
        """Where the product of two terms is among those, (B, p, p)."""
        later, earlier = (pick(self.which[:, None], self.which[..., None]) for pick in (np.maximum, np.minimum))
        pairs: Ints = later * (later + 1) // 2 + earlier
        return pairs

    @cached_property
    def _time_products(self) -> Floats:
        """What each moment is multiplied by in the product of two terms, (B, p, p, 3 S)."""
        a, b = self.in_time.transpose(2, 0, 3, 1)[:, :, :, None]
        mixed = a * b.swapaxes(1, 2)
        products = np.stack([a * a.swapaxes(1, 2), mixed + mixed.swapaxes(1, 2), b * b.swapaxes(1, 2)], axis=4)
        return products.reshape(*products.shape[:3], -1)


def exponential_moments(level: Floats, slope: Floats, exposure: Floats, widths: Floats) -> Floats:
    """The integrals of u^k exp(level + slope u) from 0 to the exposure, for k = 0, 1, 2: (B, S, 3, n).

    The others are (B, S, n), and `widths` (B, S). The last piece is flat, so `slope` is (B, S - 1, n or 1).
    """
    moments = np.empty((*exposure.shape[:2], 3, exposure.shape[2]))
    first = np.exp(level)
    length, (flat, once, twice) = exposure[:, -1], moments[:, -1].swapaxes(0, 1)
    np.multiply(first[:, -1], length, out=flat)
    np.multiply(flat, length / 2, out=once)
    np.multiply(once, length / 1.5, out=twice)
    if not slope.size:
        return moments

    length, sloped, run = exposure[:, :-1], moments[:, :-1].transpose(2, 0, 1, 3), 1 / slope
    rise = slope * length
    last = np.exp(level[:, :-1] + rise)
    # Integration by parts gives each moment from the one before.
    np.multiply(last - first[:, :-1], run, out=sloped[0])
    np.multiply((end := last * length) - sloped[0], run, out=sloped[1])
    np.multiply(end * length - 2 * sloped[1], run, out=sloped[2])
    if (close := np.abs(slope) * widths[:, :-1, None] < _NEARLY_FLAT).any():
        cells = np.nonzero(close[..., 0] if slope.shape[2] == 1 else close)
        # Backwards, from the series of the last moment, the same steps lose nothing.
        rise, length, last = rise[cells], length[cells], last[cells]
        second = first[:, :-1][cells] * np.polyval(_SERIES, rise)
        middle = (last - rise * second) / 2
        sloped[0][cells], sloped[1][cells] = (last - rise * middle) * length, middle * length**2
        sloped[2][cells] = second * length**2 * length
    return moments
