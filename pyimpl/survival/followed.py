"""The rows behind one curve: who is at risk when, and how much each row moves an estimate."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyimpl.core.arrays import reciprocal
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.follow_up import FollowUp


@dataclass(frozen=True, eq=False)
class Followed:
    """Follow-up on its K distinct times of exit, with any weights and entry times. Time counts from `start`."""

    follow_up: FollowUp
    weights: Floats | None = None
    entry: Floats | None = None
    start: float = 0.0

    def __getitem__(self, rows: Bools | Ints) -> Followed:
        weights, entry = (None if column is None else column[rows] for column in (self.weights, self.entry))
        return Followed(self.follow_up[rows], weights, entry, self.start)

    @property
    def times(self) -> Floats:
        return self.follow_up.life.times

    @cached_property
    def origin(self) -> float:
        """When the first row is at risk. The curve is that of those who are event-free until then."""
        return self.start if self.entry is None else max(self.start, float(self.entry.min()))

    @cached_property
    def first_step(self) -> Ints:
        """The first of the times at which each row is at risk."""
        if self.entry is None:
            return np.zeros(len(self.follow_up.time), np.intp)
        return self.times.searchsorted(self.entry, side="right")

    @cached_property
    def tallies(self) -> dict[str, Any]:
        """The rows, or sums of weights, that are at risk at each time and that leave by each way."""
        tallies = self.follow_up.tallies(self.weights)
        if self.entry is not None:
            tallies["at_risk"] = self._staying + tallies["censored"] + tallies["events"] + tallies["competing"]
        return tallies

    @cached_property
    def outlasting(self) -> Floats:
        """Those at risk at each time who have no event at it. A difference of weights might not come out as 0."""
        staying = np.append(self.tallies["at_risk"][1:], 0.0) if self.entry is None else self._staying
        left: Floats = np.add(staying, self.tallies["censored"], dtype=float)
        return left

    @cached_property
    def gap(self) -> tuple[float, float] | None:
        """The first stretch in which no one is at risk, though some enter later."""
        if self.entry is None or not (empty := np.flatnonzero(self._staying[:-1] == 0)).size:
            return None
        entries = self._entries[0]
        opens, closes = self.times[empty], entries[entries.searchsorted(self.times[empty])]
        lasts = closes > opens
        return (float(opens[lasts][0]), float(closes[lasts][0])) if lasts.any() else None

    def at_risk(self, times: Floats) -> Floats:
        """Those who entered before each time and have not left before it. At the origin, those who enter then."""
        if self.entry is None:
            return np.append(self.tallies["at_risk"], 0)[self.times.searchsorted(times)]
        entries, entered = self._entries
        number = np.where(times == self.origin, entries.searchsorted(times, "right"), entries.searchsorted(times))
        step, exits = self.times.searchsorted(times), self.follow_up.life.step
        rows, weights = (np.append(0, np.bincount(exits, each).cumsum())[step] for each in (None, self.weights))
        counts = np.where(number > rows, entered[number] - weights, 0)
        return counts.astype(self.tallies["at_risk"].dtype)

    def deciding(self, times: Floats, step: Ints) -> Floats:
        """Among how many one more event by each time would have happened: those known to be event-free at it.

        Under delayed entry it may as well have come earlier, among fewer. So this is no more than the harmonic mean,
        over time, of the number at risk so far. `step` counts the times of exit up to each of the `times`.
        """
        # Those censored at a time are known to be event-free at it, but not in the gap that follows.
        in_gap = (step < len(self.times)) & (self.times[step - 1] != times)
        remaining = self.outlasting[step - 1]
        remaining[in_gap] = self.at_risk(times[in_gap])
        if self.entry is None:
            return remaining
        changes, per_row = self._stretches
        exposure = np.append(0, np.cumsum(np.diff(changes) * per_row))
        elapsed, so_far = times.clip(max=changes[-1]) - self.origin, np.interp(times, changes, exposure)
        return np.where(so_far > 0, np.minimum(remaining, elapsed * reciprocal(so_far)), remaining)

    def typical_loss(self, event_free: Floats, horizon: float) -> float:
        """What one more event would take from the mean time to the horizon, at most.

        It is a mean over when the event comes, under a steady hazard, in which each time counts by its loss.
        """
        changes, per_row = self._stretches
        free, spans = (
            np.append(1, event_free)[self.times.searchsorted(changes[:-1], "right")],
            (horizon - changes).clip(0),
        )
        first = -np.diff(spans**2) / 2 @ free
        return float(-np.diff(spans**3) / 3 @ (free**2 * per_row) / first) if first else 0.0

    def per_event(self, event_free: Floats) -> Floats:
        """How far one event at each time moves the risk, from the share that is `event_free` after each time."""
        moves: Floats = np.append(1, event_free[:-1]) / self.tallies["at_risk"]
        return moves

    def variance_of_area(self, event_free: Floats, spans: Floats) -> float:
        """The infinitesimal jackknife's, of the sum of the jumps of the risk times their `spans`."""
        counts, step, case = self.tallies, self.follow_up.life.step, self.follow_up.case
        # An event of any kind takes its share of all later jumps away, and one of interest adds its own.
        own = self.per_event(event_free) * spans
        taken = np.append(np.cumsum((own * counts["events"])[:0:-1])[::-1], 0) * reciprocal(self.outlasting)
        expected = (own * counts["events"] - taken * (counts["events"] + counts["competing"])) / counts["at_risk"]
        so_far = np.append(0, expected.cumsum())
        influence = own[step] * case - taken[step] * (case | self.follow_up.competing)
        influence -= so_far[step + 1] - so_far[self.first_step]
        return float(np.sum((influence if self.weights is None else influence * self.weights) ** 2))

    def variance_of_risk(self, risk: Floats, event_free: Floats) -> Floats:
        """The same of the `risk` F at each time, with entry times.

        While a row is at risk, the derivative by its weight is drift(t) + slope F(t) + base, with a drift that all
        rows share. Once it has left there is no drift, and it has another slope and base.
        """
        counts, step, first = self.tallies, self.follow_up.life.step, self.first_step
        before, inverse, case = self.per_event(event_free), reciprocal(self.outlasting), self.follow_up.case
        a = (counts["events"] + counts["competing"]) / counts["at_risk"] * inverse
        slopes, bases = (
            np.append(0, np.cumsum(x)) for x in (a, before * counts["events"] / counts["at_risk"] + risk * a)
        )
        drift, own = risk * slopes[1:] - bases[1:], inverse[step] * (case | self.follow_up.competing)
        squares = np.ones(len(step)) if self.weights is None else self.weights**2

        def running(values: Floats, place: Ints) -> Floats:
            return np.bincount(place, squares * values, len(risk)).cumsum()

        def at_risk(values: Floats) -> Floats:
            return np.where(self._staying > 0, running(values, first) - running(values, step), 0)

        slope, base = -slopes[first], bases[first]
        variance = drift * (drift * at_risk(np.ones(len(step))) + 2 * risk * at_risk(slope) + 2 * at_risk(base))
        variance += risk * (risk * at_risk(slope**2) + 2 * at_risk(slope * base)) + at_risk(base**2)
        slope, base = slope + slopes[step + 1] - own, base - bases[step + 1] + before[step] * case + risk[step] * own
        variance += risk * (risk * running(slope**2, step) + 2 * running(slope * base, step)) + running(base**2, step)
        return np.where(risk > 0, variance.clip(0), 0)

    @cached_property
    def _stretches(self) -> tuple[Floats, Floats]:
        """The times from the origin at which the number at risk changes, and 1 over it between each two."""
        entries = [self.origin] if self.entry is None else self.entry.clip(self.origin)
        changes = np.unique(np.concatenate([self.times, entries]))
        return changes, reciprocal(self.at_risk(changes[1:]))

    @cached_property
    def _staying(self) -> Floats:
        """Those at risk at each time who do not leave at it."""
        rows, weights = (
            np.cumsum(np.bincount(self.first_step, each, len(self.times)) - np.bincount(self.follow_up.life.step, each))
            for each in (None, self.weights)
        )
        return np.where(rows > 0, weights, 0)

    @cached_property
    def _entries(self) -> tuple[Floats, Floats]:
        """The entry times in order, and how many have entered before the first and after each."""
        assert self.entry is not None
        if self.weights is None:
            return np.sort(self.entry), np.arange(len(self.entry) + 1.0)
        order = self.entry.argsort()
        return self.entry[order], np.append(0, self.weights[order].cumsum())
