"""The estimators that take a Kaplan-Meier curve of the rows in a window of the marker.

Shapes: n rows, K distinct markers, T windows, H horizons, B replicates. Time is O(n T); windows are taken a few at
a time, so memory is O(n).
"""

from collections.abc import Iterator
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from pyimpl.core.plans import block_size
from pyimpl.core.surv import CENSORED, EVENT
from pyimpl.core.types import Floats, Ints
from pyimpl.discrimination.area import Ranking, Tally
from pyimpl.time_dependent.estimator import Estimation, RocProblem, from_tallies
from pyimpl.time_dependent.windows import EDGE, Kernel, choose_window, kth_distance

MAX_ROWS = 50_000
_WINDOWS_AT_ONCE = 48
# Beyond this many rows, the bias of tdROC's fixed span is no longer small beside the standard error.
_MOST_AT_A_TENTH = 3000
_TINY = np.finfo(float).tiny


def kaplan_meier(problem: RocProblem) -> Estimation:
    """Bayes' theorem on the Kaplan-Meier curve S_c of the rows above each cut-off (Heagerty, Lumley, Pepe 2000).

    With p their share, sensitivity is p (1 - S_c) / (1 - S) and 1 - specificity is p S_c / S. Neither need be
    monotone or within [0, 1], and the area is that of the signed trapezoids.
    """
    ranking, follow_up = Ranking(problem.marker), _FollowUp(problem)
    windows = _Windows(ranking.values[None], np.full((1, len(ranking.values)), np.inf))

    def tallies(counts: Floats) -> list[Tally]:
        totals = ranking.totals(counts)
        positive = np.cumsum(totals[:, ::-1], axis=1)[:, ::-1]
        controls = -np.diff(positive * follow_up.survival(counts, windows), axis=2, append=0)
        return [Tally(totals - free, free) for free in controls]

    return from_tallies(problem, ranking, tallies, {})


def nearest_neighbour(
    problem: RocProblem, *, span: float | None = None, bandwidth: float | None = None, kernel: str | None = None
) -> Estimation:
    """Each row is a control by the Kaplan-Meier survival of its neighbours (Heagerty, Lumley, Pepe 2000).

    The neighbours are the rows whose mid-ranks are at most n `span` away. survivalROC goes that many places up, and
    then as far down in the unit of the marker. So its windows shrink to nothing at the top, and take in most of a
    skewed marker's lower values.
    """
    default_span = 0.25 * problem.n ** (-0.2 if problem.like else -1 / 3)
    window = choose_window(problem.marker, span, bandwidth, kernel, default_span=default_span)
    ranking, follow_up = Ranking(problem.marker), _FollowUp(problem)

    def tallies(counts: Floats) -> list[Tally]:
        totals = ranking.totals(counts)
        if isinstance(window, Kernel):
            windows = _Windows.of_kernel(ranking.values, window)
        elif not problem.like:
            windows = _Windows.by_rank(ranking.values, totals, floor(problem.n * window.span + 0.5))
        else:
            below = (np.cumsum(totals, axis=1) - totals).astype(np.intp)
            farthest = np.minimum(below + floor(problem.n * window.span + 0.5), problem.n - 1)
            edge = np.take_along_axis(_sorted_resamples(ranking, totals), farthest, axis=1)
            windows = _Windows.around(ranking.values, edge - ranking.values)
        return [Tally(totals * (1 - free), totals * free) for free in follow_up.survival(counts, windows)]

    return from_tallies(problem, ranking, tallies, window._asdict())


def conditional_probability(
    problem: RocProblem, *, span: float | None = None, bandwidth: float | None = None, kernel: str | None = None
) -> Estimation:
    """A row censored before the horizon is a case by its chance of the event in between (Li, Greene, Hu 2018).

    That chance is the Aalen-Johansen incidence, from the censoring time on, among the n `span` nearest rows.
    """
    default_span = 0.1 if problem.like else 0.1 * min(1, (_MOST_AT_A_TENTH / problem.n) ** (1 / 3))
    window = choose_window(problem.marker, span, bandwidth, kernel, default_span=default_span)
    ranking, follow_up = Ranking(problem.marker), _FollowUp(problem)
    unknown = np.flatnonzero((problem.status == CENSORED) & (problem.time < problem.horizons.max()))
    unknown = unknown[np.argsort(problem.marker[unknown])]
    centres = problem.marker[unknown]

    def tallies(counts: Floats) -> list[Tally]:
        if isinstance(window, Kernel):
            windows = _Windows.of_kernel(centres, window)
        else:
            resamples, k = _sorted_resamples(ranking, ranking.totals(counts)), ceil(problem.n * window.span)
            windows = _Windows.around(centres, np.array([kth_distance(line, centres, k) for line in resamples]))
        found = []
        outlook = follow_up.outlook(counts, windows, problem.time[unknown])
        for horizon, survival, incidence in zip(problem.horizons, *outlook, strict=True):
            cases, event_free = counts * (problem.event & (problem.time <= horizon)), counts.copy()
            event_free[:, (problem.status != CENSORED) & (problem.time <= horizon)] = 0
            cases[:, unknown] = counts[:, unknown] * incidence
            event_free[:, unknown] *= survival
            found.append(ranking.tally(cases, event_free if problem.controls == "event-free" else counts - cases))
        return found

    return from_tallies(problem, ranking, tallies, window._asdict())


class _Windows(NamedTuple):
    """The markers from `low` to `high`, (1 or B, T), in rising order. A kernel weighs them around its centres (T,)."""

    low: Floats
    high: Floats
    kernel: tuple[Kernel, Floats] | None = None

    @classmethod
    def around(cls, centres: Floats, radius: Floats) -> "_Windows":
        reach = radius * (1 + EDGE) + 8 * np.spacing(np.abs(centres))
        return cls(centres - reach, centres + reach)

    @classmethod
    def by_rank(cls, values: Floats, totals: Floats, reach: int) -> "_Windows":
        """Around each of the distinct `values`, which each replicate holds `totals` (B, K) times."""
        ranks = np.cumsum(totals, axis=1) - totals / 2
        low = [line.searchsorted(line - reach) for line in ranks]
        high = [line.searchsorted(line + reach, "right") - 1 for line in ranks]
        return cls(values[np.array(low)], values[np.array(high)])

    @classmethod
    def of_kernel(cls, centres: Floats, kernel: Kernel) -> "_Windows":
        return cls(centres[None] - kernel.reach, centres[None] + kernel.reach, (kernel, centres))

    def weights(self, part: slice, marker: Floats, counts: Floats) -> Floats:
        """The weight of some rows in some windows, (B, windows, rows)."""
        if self.kernel is None:
            return counts[:, None] * ((marker >= self.low[:, part, None]) & (marker <= self.high[:, part, None]))
        kernel, centres = self.kernel
        return counts[:, None] * kernel.weights(marker - centres[part, None])


class _FollowUp:
    """Rows by falling time, with the events of a time after its censorings, so that a running sum is the risk set.

    Tied events are taken one after the other. Their factors telescope to that of the tie.
    """

    def __init__(self, problem: RocProblem) -> None:
        self._order = np.lexsort((problem.status != CENSORED, -problem.time))
        self._time, self._status, self._marker = (
            column[self._order] for column in (problem.time, problem.status, problem.marker)
        )
        self._horizons = problem.horizons
        self._in_time = (self._status != CENSORED) & (self._time <= problem.horizons.max())

    def survival(self, counts: Floats, windows: _Windows) -> Floats:
        """Each window's Kaplan-Meier survival at each horizon, (H, B, T)."""
        survival = np.empty((len(self._horizons), len(counts), windows.low.shape[1]))
        for part, events, hazard in self._hazards(counts, windows):
            survival[..., part] = _products(hazard)[..., self._reached(events)].transpose(2, 0, 1)
        return survival

    def outlook(self, counts: Floats, windows: _Windows, since: Floats) -> tuple[Floats, Floats]:
        """The chances of no event at all and of the event of interest, after `since` (T,): (H, B, T) each."""
        survival, incidence = np.empty((2, len(self._horizons), len(counts), len(since)))
        for part, events, hazard in self._hazards(counts, windows):
            hazard *= self._time[events] > since[part, None]
            curve = _products(hazard)
            survival[..., part] = curve[..., self._reached(events)].transpose(2, 0, 1)
            counted = (self._status[events] == EVENT)[:, None] & (self._time[events, None] <= self._horizons)
            incidence[..., part] = ((curve[..., :-1] * hazard) @ counted).transpose(2, 0, 1)
        return survival, incidence

    def _hazards(self, counts: Floats, windows: _Windows) -> Iterator[tuple[slice, Ints, Floats]]:
        """A few windows, their events in the order of time, and each event's share of its risk set (B, few, events)."""
        counts = counts[:, self._order]
        # A window holds about a fifth of the rows, or fewer, and only those are worked on.
        size = min(_WINDOWS_AT_ONCE, block_size(ceil(counts.size / 5)))
        for start in range(0, windows.low.shape[1], size):
            part = slice(start, start + size)
            inside = (self._marker >= windows.low[:, part].min()) & (self._marker <= windows.high[:, part].max())
            rows = np.flatnonzero(inside)
            events = np.flatnonzero(self._in_time[rows])[::-1]
            weights = windows.weights(part, self._marker[rows], counts[:, rows])
            hazard = weights.take(events, axis=2)
            hazard /= np.maximum(np.cumsum(weights, axis=2, out=weights).take(events, axis=2), _TINY)
            yield part, rows[events], hazard

    def _reached(self, events: Ints) -> Ints:
        return np.searchsorted(self._time[events], self._horizons, side="right")


def _products(hazard: Floats) -> Floats:
    """Survival before each event, and after the last."""
    curve = np.ones((*hazard.shape[:2], hazard.shape[2] + 1))
    np.cumprod(1 - hazard, axis=2, out=curve[..., 1:])
    return curve


def _sorted_resamples(ranking: Ranking, totals: Floats) -> Floats:
    """Each replicate's markers in rising order, (B, n)."""
    return np.repeat(np.tile(ranking.values, len(totals)), totals.astype(np.intp).ravel()).reshape(len(totals), -1)
