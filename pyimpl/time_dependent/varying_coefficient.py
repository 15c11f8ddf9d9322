"""A Cox coefficient that varies with time, at each of the S event times up to the last horizon.

Both smoothers fit a line in a window around each time, and cost O(S D) for D event times. The windows are those of
the data; a resample only reweighs the rows in them.
"""

from collections.abc import Callable

import numpy as np

from pyimpl.core.errors import InfiniteEstimateError
from pyimpl.core.plans import block_size
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import Derivatives, Point, Rule, Solutions, maximise
from pyimpl.kernels.objectives import ByLine
from pyimpl.time_dependent.estimator import RocProblem
from pyimpl.time_dependent.event_times import EventTimes
from pyimpl.time_dependent.hazard_models import MarkerCox
from pyimpl.time_dependent.windows import epanechnikov, kth_distance

Smoother = Callable[[Floats, Solutions], tuple[Floats, Bools]]
"""From counts (B, n) and their constant fits to coefficients (B, S), and whether any is infinite (B,)."""

TIMES_AT_ONCE, _NODES_AT_ONCE = 48, 12
_TINY = 1e-100
# risksetROC's weight outside the window. It also keeps the fit finite where the window alone would not.
_OUTSIDE = 1e-7
_RULE = Rule(max_iterations=60, counts_refusals=True)
# The remainder of exp(d) after this many terms is below 1e-13 for |d| <= 1.
_TERMS = 16
# exp(2 * 300) is still a number.
_LARGEST_TILT = 300


def schoenfeld(problem: RocProblem, events: EventTimes, cox: MarkerCox, span: float) -> Smoother:
    """A local line through the scaled Schoenfeld residuals of the constant fit (Grambsch, Therneau 1994)."""
    targets = events.times[: events.n_reached]
    ordered = np.sort(problem.time[problem.event])
    widths = np.maximum(kth_distance(ordered, targets, max(1, round(span * len(ordered)))), _TINY * problem.time.max())

    def smooth(counts: Floats, fits: Solutions) -> tuple[Floats, Bools]:
        slots = cox.likelihood.denominators(counts)
        score = counts * np.exp(np.minimum(fits.coef * cox.x, 2 * _LARGEST_TILT))
        means = slots.mixed(slots.sums(score, cox.x[:, None]), *slots.totals(score).reciprocals(1))
        tied, expected = events.sums(counts), slots.by_tie(means)[::-1, :, 0].T
        scaled = (events.sums(counts * cox.x) - expected) * tied.sum(axis=1, keepdims=True) * fits.covariance[:, 0]
        parts = []
        for start in range(0, len(targets), TIMES_AT_ONCE):
            part = slice(start, start + TIMES_AT_ONCE)
            u = (events.times[:, None] - targets[part]) / widths[part]
            weights = epanechnikov(u)
            s0, s1, s2 = tied @ weights, tied @ (weights * u), tied @ (weights * u * u)
            y0, y1, spread = scaled @ weights, scaled @ (weights * u), s0 * s2 - s1 * s1
            # A window with one time in it has a mean, but no slope.
            parts.append(np.where(spread > 1e-10 * s0 * s2, (s2 * y0 - s1 * y1) / spread, y0 / s0))
        return fits.coef + np.hstack(parts), fits.diverging

    return smooth


def local_cox(problem: RocProblem, events: EventTimes, cox: MarkerCox, span: float) -> Smoother:
    """The maximum of a partial likelihood whose event times have Epanechnikov weights (Cai, Sun 2003).

    Each side of the window holds half the span, or as many event times as there are on that side.
    """
    times, index = events.times, np.arange(events.n_reached)
    side, least = max(1, round(span * len(times) / 2)) - 1, _TINY * problem.time.max()
    before = np.maximum(times[index] - times[np.maximum(index - side, 0)], least)
    after = np.maximum(times[np.minimum(index + side, len(times) - 1)] - times[index], least)
    half_range = np.ptp(problem.marker) / 2 or 1.0
    x = (problem.marker - problem.marker.min()) / half_range - 1
    size = min(TIMES_AT_ONCE, block_size(int(problem.event.sum())))

    def fit_one(counts: Floats, start: float) -> tuple[Floats, Bools]:
        tied = events.sums(counts)[0]
        # The concordance needs the times that this resample has, and the AUC the last one before each horizon.
        needed = tied[index] > 0
        needed[np.searchsorted(times, problem.horizons, side="right") - 1] = True
        coefficients, diverging = np.full(len(index), np.nan), np.zeros(len(index), dtype=bool)
        if not tied.any():
            return coefficients, diverging
        tilted = _TiltedRiskSets(cox, x, counts)
        slot_time = len(times) - 1 - tilted.tie
        observed = events.sums(counts * x)[0, slot_time] / tied[slot_time]
        for part in np.array_split(index[needed], np.arange(size, needed.sum(), size)):
            distance = times[slot_time] - times[part, None]
            weights = 0.75 * epanechnikov(distance / np.where(distance > 0, after[part, None], before[part, None]))
            line, weights = distance / (np.ptp(times) or 1), np.where(weights > 0, weights, _OUTSIDE)
            fits = _fit_lines(tilted, observed, line, weights, start)
            coefficients[part], diverging[part] = fits.coef[:, 0], fits.diverging
        return coefficients, diverging

    def smooth(counts: Floats, fits: Solutions) -> tuple[Floats, Bools]:
        if np.ptp(problem.marker) == 0:
            return np.zeros((len(counts), len(index))), fits.diverging
        starts = np.where(fits.diverging, 0, fits.coef[:, 0] * half_range)
        local = [fit_one(line[None], start) for line, start in zip(counts, starts, strict=True)]
        coefficients, diverging = (np.array(part) for part in zip(*local, strict=True))
        if np.array_equal(counts, problem.counts) and diverging.any():
            raise InfiniteEstimateError(
                f"The marker's local Cox coefficient is infinite at time {times[diverging.argmax()]:g}. "
                'Widen the span, take logarithms of a skewed marker, or pass coefficient="schoenfeld".',
                "span",
            )
        return coefficients / half_range, diverging.any(axis=1) | fits.diverging

    return smooth


SMOOTHERS = {"schoenfeld": schoenfeld, "local_cox": local_cox}


class _TiltedRiskSets:
    """One resample's risk sets, one slot for each event, under weights exp(g x) with x in [-1, 1].

    Every pair of window and event has its own g. A power series around the nearest even g gives its sums without
    a pass over the rows.
    """

    def __init__(self, cox: MarkerCox, x: Floats, counts: Floats) -> None:
        self._slots = cox.likelihood.denominators(counts)
        self.tie = self._slots.tie_of_each
        self._x, self._counts, self._powers = x, counts, np.vander(x, _TERMS + 2, increasing=True).T[:, None]
        # The table has a row for each power. Its columns hold the slots of each even g that has been asked for.
        self._table, self._start = np.empty((_TERMS + 2, 0)), np.full(_LARGEST_TILT + 1, -1)

    def moments(self, g: Floats) -> tuple[Floats, Floats, Floats]:
        """The log of the total weight, and the mean and variance of x, each with the shape of g (windows, slots)."""
        node = np.rint((g + _LARGEST_TILT) / 2).astype(np.intp)
        if len(new := np.unique(node[self._start[node] < 0])):
            self._start[new] = self._table.shape[1] + g.shape[1] * np.arange(len(new))
            batches = np.split(2 * new - _LARGEST_TILT, range(_NODES_AT_ONCE, len(new), _NODES_AT_ONCE))
            self._table = np.hstack([self._table, *map(self._sums_of_powers, batches)])
        terms = self._table.take(self._start[node] + np.arange(g.shape[1]), axis=1)
        rest = g - (2 * node - _LARGEST_TILT)
        sums = terms[-3:].copy()
        for power in reversed(range(_TERMS - 1)):
            sums *= rest / (power + 1)
            sums += terms[power : power + 3]
        mean = sums[1] / sums[0]
        return np.log(sums[0]), mean, sums[2] / sums[0] - mean * mean

    def _sums_of_powers(self, g: Ints) -> Floats:
        terms = self._powers * np.exp(g[:, None] * self._x)
        sums = self._slots.each(*self._slots.sums(self._counts, terms.reshape(-1, len(self._x)).T))
        return sums.T.reshape(len(terms), -1)


def _fit_lines(tilted: _TiltedRiskSets, observed: Floats, line: Floats, weights: Floats, start: float) -> Solutions:
    """g = a + b line in each window."""

    def at(coef: Floats, windows: Ints) -> Point:
        u, w = line[windows], weights[windows]
        g = coef[:, :1] + coef[:, 1:] * u
        log_total, mean, variance = tilted.moments(within := np.clip(g, -_LARGEST_TILT, _LARGEST_TILT))
        # Beyond the largest tilt the mean no longer moves, so the log of the total is a straight line.
        loglik = np.vecdot(w, g * observed - log_total - (g - within) * mean)
        residual, spread = w * (observed - mean), w * variance
        score = np.column_stack([residual.sum(axis=1), np.vecdot(residual, u)])
        sums = np.column_stack([spread.sum(axis=1), np.vecdot(spread, u), np.vecdot(spread, u * u)])
        return Point(loglik, lambda: Derivatives(score, sums[:, [[0, 1], [1, 2]]]))

    return maximise(
        ByLine(at, np.arange(len(line))), np.tile([start, 0], (len(line), 1)), _RULE, exact_covariance=False
    )
