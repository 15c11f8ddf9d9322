"""The risk sets of a Cox model, for many resamples at once.

A tie is the events of one time and stratum. Ties run by stratum and falling time, so a row is at risk at the tie that
it joins and at all that follow in its stratum, as far as its entry. Efron's l-th denominator of d tied events is the
risk set's total, less l / d of theirs. Values by row are (B, n), and those by tie or by place are (ties or places, B),
with any further axis last.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.spans import Spans

_SMALL_STRATUM, _SMALL_SUM = 64, 2000


class RiskSets:
    """`tie_of_row` is the tie that each row joins, or `n_ties` for a row that is at risk at no event."""

    def __init__(self, time: Floats, event: Bools, stratum: Ints | None = None, entry: Floats | None = None) -> None:
        self.n, self.event, self.event_rows = len(time), event, np.flatnonzero(event)
        times = np.unique(time[event])
        # Each stratum has a range of keys, in which a row's is that of the last event time that it reaches.
        last_key = len(times) if stratum is None else stratum.astype(np.intp) * (len(times) + 1) + len(times)
        key = last_key - times.searchsorted(time, side="right")
        keys = np.unique(key[event])
        self.tie_stratum, back = np.divmod(keys, len(times) + 1)
        self.tie_time, self.n_ties = times[::-1][back], len(keys)
        joins = keys.searchsorted(key)
        inside = np.append(self.tie_stratum, -1)[joins] == (0 if stratum is None else stratum)
        self._stratum, self._entry_tie = stratum, None
        if entry is not None:
            self._entry_tie = keys.searchsorted(last_key - times.searchsorted(entry, side="right"))
            inside &= joins < self._entry_tie
        self.tie_of_row: Ints = np.where(inside, joins, self.n_ties)
        self.starts = np.flatnonzero(np.diff(self.tie_stratum, prepend=-1))
        """The first tie of each stratum that has any."""

    @property
    def ends(self) -> Ints:
        """For each row, the tie after the last at which it is at risk."""
        if self._entry_tie is not None:
            return self._entry_tie
        stratum = np.zeros(self.n, dtype=np.intp) if self._stratum is None else self._stratum
        return self.tie_stratum.searchsorted(stratum, side="right")

    @cached_property
    def spans(self) -> Spans | None:
        """With entry times. Without them no row leaves a risk set, and running sums do."""
        return None if self._entry_tie is None else Spans(self.tie_of_row, self.ends, self.n_ties)

    def pairs(self) -> tuple[Ints, Ints]:
        """Few pairs of rows, such that if no first is below its second, no event is below any row at risk for it.

        One event leads each tie. It is below the leaders of the ties that it was at risk for, and so of theirs, as far
        as its `reach`. A row is paired with the first leader in its range, then with the one at that leader's reach.
        """
        ends, leader = self.ends, np.empty(self.n_ties, dtype=np.intp)
        events = self.event_rows[np.argsort(ends[self.event_rows], kind="stable")]
        leader[self.tie_of_row[events]] = events
        reach = ends[leader]
        for tie in range(self.n_ties)[::-1] if self._entry_tie is not None else ():
            further = tie + 1
            while further < reach[tie]:
                further = reach[further]
            reach[tie] = further
        rows, at = np.arange(self.n), self.tie_of_row.copy()
        followers = events[leader[at[events]] != events]
        at[leader] += 1
        above, below = [followers], [leader[at[followers]]]
        while (inside := at < ends[rows]).any():
            rows, at = rows[inside], at[inside]
            above.append(leader[at])
            below.append(rows)
            at = reach[at]
        return np.concatenate(above), np.concatenate(below)

    def events(self, values: Floats) -> Floats:
        """The sum of `values` over the events of each tie."""
        cells = self.tie_of_row[self.event_rows] * len(values) + np.arange(len(values))[:, None]
        return _binned(cells, values.take(self.event_rows, axis=1), (self.n_ties, len(values)))


class RowCells:
    """Sums of rows by cell, (n_cells, B). A row's cell is that of its `key` (n,) in a `table` (keys, B)."""

    def __init__(self, table: Ints, key: Ints, n_cells: int) -> None:
        self._shape = n_cells, table.shape[1]
        self._flat = (table * table.shape[1] + np.arange(table.shape[1])).T.take(key, axis=1)
        self._matrix: coo_array[Any] | None = None

    def sums(self, values: Floats, z: Floats | None = None) -> Floats:
        """Of the values, or of them times z (n or B n, p)."""
        if z is None:
            return _binned(self._flat, values, self._shape)
        if z.shape[1] == 1:
            return self.sums(values * z.reshape(-1, values.shape[1]))[..., None]
        # A sparse product passes over z once, and makes no copy of it.
        if self._matrix is None or self._matrix.shape[1] != len(z):
            places = self._flat.ravel(), np.resize(np.arange(len(z)), values.size)
            self._matrix = coo_array((values.ravel(), places), (math.prod(self._shape), len(z)))
        self._matrix.data = values.ravel()
        sums: Floats = (self._matrix @ z).reshape(*self._shape, z.shape[1])
        return sums

    def by_row(self, by_cell: Floats) -> Floats:
        values: Floats = by_cell.reshape(math.prod(self._shape), *by_cell.shape[2:]).take(self._flat, axis=0)
        return values


class Denominators:
    """The risk sets of resamples with whole `counts`. A row that is counted twice is two tied events.

    A resample lacks many ties, so those that it has move up, each into its `place`. Every stratum ends with an empty
    place. `weight` is that of each of a place's denominators. `shared` indexes the places that have several, (m, B),
    and is filled up with the last place.
    """

    def __init__(self, sets: RiskSets, counts: Floats, weights: Floats | None, *, efron: bool) -> None:
        self.sets, self.size, lines = sets, len(counts), np.arange(len(counts))
        n_tied = sets.events(counts)
        self._present = n_tied > 0
        self._lay_out(sets.starts)
        further = self.by_place(np.maximum(n_tied - 1, 0) * efron).astype(np.intp)
        self.weight = self.by_place(n_tied if weights is None else sets.events(counts * weights)) / (further + 1)

        place, line = np.nonzero(further)
        rank, last = np.cumsum(further > 0, axis=0)[place, line] - 1, self.n_places - 1
        self.shared = np.full((rank.max(initial=-1) + 1, self.size), last), lines
        self.shared[0][rank, line], more = place, further[place, line]
        # Each denominator after a tie's first belongs to one of the shared places, and lacks a share of its events.
        self._owner = np.repeat(rank * self.size + line, more)
        self._share = (np.arange(1, more.sum() + 1) - np.repeat(np.cumsum(more) - more, more)) / np.repeat(
            more + 1, more
        )
        self._shared_weight = self.weight[self.shared]

        # The events of a shared place are summed apart, after all places.
        apart = np.repeat(np.arange(self.n_places)[:, None], self.size, axis=1)
        apart[place, line] = self.n_places + rank
        table = np.concatenate([self.place, apart[self.place[:-1], lines]])
        self._cells = RowCells(
            table, sets.tie_of_row + len(self.place) * sets.event, self.n_places + len(self.shared[0])
        )

    def by_place(self, by_tie: Floats) -> Floats:
        values = np.zeros((self.n_places * self.size, *by_tie.shape[2:]))
        values[self._flat_places] = by_tie[self._present]
        return values.reshape(self.n_places, self.size, *by_tie.shape[2:])

    def by_tie(self, by_place: Floats) -> Floats:
        values = np.zeros((*self._present.shape, *by_place.shape[2:]))
        values[self._present] = by_place.reshape(self.n_places * self.size, *by_place.shape[2:])[self._flat_places]
        return values

    def accumulate(self, values: Floats, *, forward_in_time: bool = False) -> Floats:
        """Running sums of values by place, in place, within each stratum."""
        direction = -1 if forward_in_time else 1
        for later in self._side_by_side[::direction]:
            source, target = (later - 1, later)[::direction]
            values[target] += values[source]
        for places in self._large:
            _running_sums(values[places][::direction])
        return values

    def sums(self, score: Floats, z: Floats | None = None) -> tuple[Floats, Floats]:
        """The sums of `score`, or of it times z (n or B n, p): over each risk set, and each shared place's events."""
        sums = self._cells.sums(score, z)
        at_risk, tied = sums[: self.n_places], sums[self.n_places :]
        if self.sets.spans is not None:
            return self.by_place(self.sets.spans.by_position(_by_row(score, z))), tied
        at_risk[self.shared] += tied
        return self.accumulate(at_risk), tied

    def totals(self, score: Floats) -> Totals:
        at_risk, tied = self.sums(score)
        further = at_risk[self.shared].take(self._owner) - self._share * tied.take(self._owner)
        return Totals(self, np.where(self.weight > 0, at_risk, 1), further)

    def spread(self, at_risk: Floats, tied: Floats) -> Floats:
        """For each row, the sum of `at_risk` over its risk sets, less `tied` if it is an event of a shared place."""
        if self.sets.spans is not None:
            own = self._cells.by_row(np.concatenate([np.zeros(at_risk.shape), tied]))
            return np.subtract(self.sets.spans.by_row(self.by_tie(at_risk)).swapaxes(0, 1), own, out=own)
        by_cell = np.concatenate([at_risk, -tied])
        self.accumulate(by_cell[: self.n_places], forward_in_time=True)
        by_cell[self.n_places :] += by_cell[self.shared]
        return self._cells.by_row(by_cell)

    def mixed(self, sums: tuple[Floats, Floats], of_risk_set: Floats, of_events: Floats) -> Floats:
        """From `sums` of z and two `reciprocals`, the weighted sum of z over each place's denominators."""
        mixed: Floats = of_risk_set[..., None] * sums[0]
        mixed[self.shared] -= of_events[..., None] * sums[1]
        return mixed

    @property
    def tie_of_each(self) -> Ints:
        """For a single resample, the tie of each of its denominators."""
        return (
            self.by_place(np.arange(self.sets.n_ties, dtype=float)[:, None]).astype(np.intp).take(self._place_of_each)
        )

    def each(self, at_risk: Floats, tied: Floats) -> Floats:
        """For a single resample, its `sums` of z in each of those denominators."""
        sums: Floats = at_risk[self._place_of_each, 0]
        sums[len(sums) - len(self._owner) :] -= self._share[:, None] * tied[self._owner, 0]
        return sums

    def by_shared_place(self, values: Floats, power: int) -> Floats:
        """The weighted sum over each one's further denominators of a value times its share to a power."""
        for _ in range(power):
            values = values * self._share
        return _binned(self._owner, values, self.shared[0].shape) * self._shared_weight

    @property
    def _place_of_each(self) -> Ints:
        return np.concatenate([self._flat_places, self.shared[0][self._owner, 0]])

    def _lay_out(self, starts: Ints) -> None:
        """`place` is (ties + 1, B). A tie that a resample lacks has the next place, and "no tie" the last."""
        before = np.zeros((self.sets.n_ties + 1, self.size), dtype=np.intp)
        np.cumsum(self._present, axis=0, out=before[1:])
        edges = np.append(starts, self.sets.n_ties)
        sizes = np.diff(before[edges], axis=0).max(axis=1) + 1
        first, self.n_places = np.cumsum(sizes) - sizes, max(int(sizes.sum()), 1)
        before[:-1] += np.repeat(first[:, None] - before[starts], np.diff(edges), axis=0)
        before[-1], self.place = self.n_places - 1, before
        self._flat_places = (before[:-1] * self.size + np.arange(self.size))[self._present]
        # Each large stratum has a running sum of its own. Small ones, such as matched sets, advance side by side.
        small = sizes < min(len(sizes), _SMALL_STRATUM)
        self._large = [slice(start, start + size) for start, size in zip(first[~small], sizes[~small], strict=True)]
        self._side_by_side = [first[small & (sizes > k)] + k for k in range(1, sizes[small].max(initial=0))]


@dataclass(frozen=True)
class Totals:
    """The denominators under some risk scores: the `first` of each place, and the `further` ones."""

    denominators: Denominators
    first: Floats
    further: Floats

    def log_sum(self) -> Floats:
        """What the denominators take from the log-likelihood, (B,)."""
        further = self.denominators.by_shared_place(np.log(self.further), 0).sum(axis=0)
        total: Floats = row_dots(self.denominators.weight.T, np.log(self.first).T) + further
        return total

    def reciprocals(self, power: int) -> list[Floats]:
        """Each place's weighted sum of 1 / denominator^power; then each shared one's, times the share^(1 to power).

        The first for a power of 1 is the jump of the baseline hazard.
        """
        slots, further = self.denominators, 1 / self.further**power
        by_place = slots.weight / self.first**power
        by_place[slots.shared] += slots.by_shared_place(further, 0)
        return [by_place, *(slots.by_shared_place(further, k) for k in range(1, power + 1))]


def _by_row(values: Floats, z: Floats | None) -> Floats:
    """Values (B, n), or their products with z (n or B n, p), with the rows first: (n, B) or (n, B, p)."""
    if z is None:
        return values.T
    n = values.shape[1]
    return np.multiply(values.T[..., None], z.reshape(len(z) // n, n, z.shape[1]).swapaxes(0, 1), order="C")


def _binned(cells: Ints, values: Floats, shape: tuple[int, ...]) -> Floats:
    return np.bincount(cells.ravel(), values.ravel(), math.prod(shape)).astype(np.float64, copy=False).reshape(shape)


def _running_sums(values: Floats) -> None:
    """In place, down the first axis. cumsum waits for each addition, so sums of pairs are taken first."""
    if values.size < _SMALL_SUM or len(values) < 2:
        np.cumsum(values, axis=0, out=values)
        return
    values[1::2] += values[:-1:2]
    _running_sums(values[1::2])
    values[2::2] += values[1:-1:2]
