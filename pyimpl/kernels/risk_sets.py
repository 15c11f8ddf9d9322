"""The risk sets of a Cox model, for many resamples at once.

A tie is the events of one time and stratum. Ties run by stratum and falling time, so a row is at risk at the tie that
it joins and at all that follow in its stratum. Efron's l-th denominator of d tied events is the risk set's total, less
l / d of theirs. Values by row are (B, n), and values by tie are (ties, B), with any further axis last.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats, Ints

_SMALL_STRATUM, _SMALL_SUM = 64, 2000


class RiskSets:
    """`tie_of_row` is the tie that each row joins, or `n_ties` for a row that leaves before any event."""

    def __init__(self, time: Floats, event: Bools, stratum: Ints | None = None) -> None:
        self.n, self.event, self.event_rows = len(time), event, np.flatnonzero(event)
        times = np.unique(time[event])
        # Each stratum has a range of keys, in which a row's is that of the last event time that it reaches.
        key = len(times) - times.searchsorted(time, side="right")
        if stratum is not None:
            key += stratum.astype(np.intp) * (len(times) + 1)
        keys = np.unique(key[event])
        self.tie_stratum, back = np.divmod(keys, len(times) + 1)
        self.tie_time, self.n_ties = times[::-1][back], len(keys)
        joins = keys.searchsorted(key)
        inside = np.append(self.tie_stratum, -1)[joins] == (0 if stratum is None else stratum)
        self.tie_of_row: Ints = np.where(inside, joins, self.n_ties)
        starts = np.flatnonzero(np.diff(self.tie_stratum, prepend=-1))
        # Each large stratum has a running sum of its own. Small ones, such as matched sets, advance side by side.
        sizes = np.diff(starts, append=self.n_ties)
        small = sizes < min(len(starts), _SMALL_STRATUM)
        self._large = [slice(start, start + size) for start, size in zip(starts[~small], sizes[~small], strict=True)]
        self._places = [starts[small & (sizes > place)] + place for place in range(1, sizes[small].max(initial=0))]

    def accumulate(self, values: Floats, *, forward_in_time: bool = False) -> Floats:
        """Running sums of values by tie, in place, within each stratum."""
        direction = -1 if forward_in_time else 1
        for later in self._places[::direction]:
            source, target = (later - 1, later)[::direction]
            values[target] += values[source]
        for ties in self._large:
            _running_sums(values[ties][::direction])
        return values

    def events(self, values: Floats) -> Floats:
        """The sum of `values` over the events of each tie."""
        return Cells(self.tie_of_row[self.event_rows], self.n_ties, len(values)).sums(values.take(self.event_rows, 1))


class Cells:
    """Sums of rows by `cell` (n,), in each of `size` resamples: (n_cells, B)."""

    def __init__(self, cell: Ints, n_cells: int, size: int) -> None:
        self._flat, self._shape = cell * size + np.arange(size)[:, None], (n_cells, size)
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
        return by_cell.reshape(math.prod(self._shape), *by_cell.shape[2:]).take(self._flat, axis=0)


class Denominators:
    """The risk sets of resamples with whole `counts`. A row that is counted twice is two tied events.

    `weight` is that of each of a tie's denominators, and 0 if it has no event. `shared` lists the ties that have more
    than one denominator in some resample.
    """

    def __init__(self, sets: RiskSets, counts: Floats, weights: Floats | None, *, efron: bool) -> None:
        self.sets, self.size = sets, len(counts)
        n_tied = sets.events(counts)
        further = np.maximum(n_tied - 1, 0).astype(np.intp) * efron
        self.shared = np.flatnonzero(further.any(axis=1))
        self.weight = (n_tied if weights is None else sets.events(counts * weights)) / (further + 1)
        # Each denominator after a tie's first has a place among the shared ties, and a share of their events.
        further = further[self.shared].ravel()
        self._place = np.repeat(np.arange(len(further)), further)
        rank = np.arange(1, len(self._place) + 1) - (np.cumsum(further) - further).take(self._place)
        self._share = rank / (further.take(self._place) + 1)
        # The events of a shared tie are summed apart, after all ties and the rows that join none.
        apart = np.arange(sets.n_ties + 1)
        apart[self.shared] = sets.n_ties + 1 + np.arange(len(self.shared))
        cell = np.where(sets.event, apart.take(sets.tie_of_row), sets.tie_of_row)
        self._cells = Cells(cell, sets.n_ties + 1 + len(self.shared), self.size)

    def sums(self, score: Floats, z: Floats | None = None) -> tuple[Floats, Floats]:
        """The sums of `score`, or of it times z (n or B n, p): over each risk set, and each shared tie's events."""
        sums = self._cells.sums(score, z)
        at_risk, tied = sums[: self.sets.n_ties], sums[self.sets.n_ties + 1 :]
        at_risk[self.shared] += tied
        return self.sets.accumulate(at_risk), tied

    def totals(self, score: Floats) -> Totals:
        at_risk, tied = self.sums(score)
        first = np.where(self.weight > 0, at_risk, 1)
        further = first[self.shared].take(self._place) - self._share * tied.take(self._place)
        return Totals(self, first, further)

    def spread(self, at_risk: Floats, tied: Floats) -> Floats:
        """For each row, the sum of `at_risk` over its risk sets, less `tied` if it is an event of a shared tie."""
        by_cell = np.concatenate([at_risk, np.zeros((1, *at_risk.shape[1:])), -tied])
        self.sets.accumulate(by_cell[: len(at_risk)], forward_in_time=True)
        by_cell[len(at_risk) + 1 :] += by_cell[self.shared]
        return self._cells.by_row(by_cell)

    def mixed(self, sums: tuple[Floats, Floats], of_risk_set: Floats, of_events: Floats) -> Floats:
        """From `sums` of z and two `reciprocals`, the weighted sum of z over each tie's denominators."""
        mixed: Floats = of_risk_set[..., None] * sums[0]
        mixed[self.shared] -= of_events[..., None] * sums[1]
        return mixed

    @property
    def tie_of_each(self) -> Ints:
        """For a single resample, the tie of each of its denominators."""
        return np.concatenate([np.flatnonzero(self.weight), self.shared[self._place]])

    def each(self, at_risk: Floats, tied: Floats) -> Floats:
        """For a single resample, its `sums` of z in each of those denominators."""
        sums: Floats = at_risk[self.tie_of_each, 0]
        sums[len(sums) - len(self._place) :] -= self._share[:, None] * tied[self._place, 0]
        return sums

    def by_shared_tie(self, values: Floats, power: int) -> Floats:
        """The weighted sum over each shared tie's further denominators of a value times its share to a power."""
        for _ in range(power):
            values = values * self._share
        return _binned(self._place, values, (len(self.shared), self.size)) * self.weight[self.shared]


@dataclass(frozen=True)
class Totals:
    """The denominators under some risk scores: the `first` of each tie, and the `further` ones."""

    denominators: Denominators
    first: Floats
    further: Floats

    def log_sum(self) -> Floats:
        """What the denominators take from the log-likelihood, (B,)."""
        further = self.denominators.by_shared_tie(np.log(self.further), 0).sum(axis=0)
        total: Floats = row_dots(self.denominators.weight.T, np.log(self.first).T) + further
        return total

    def reciprocals(self, power: int) -> list[Floats]:
        """Each tie's weighted sum of 1 / denominator^power; then each shared tie's, times the share^(1 to power).

        The first for a power of 1 is the jump of the baseline hazard.
        """
        slots, further = self.denominators, 1 / self.further**power
        by_tie = slots.weight / self.first**power
        by_tie[slots.shared] += slots.by_shared_tie(further, 0)
        return [by_tie, *(slots.by_shared_tie(further, k) for k in range(1, power + 1))]


def _binned(cells: Ints, values: Floats, shape: tuple[int, int]) -> Floats:
    return np.bincount(cells.ravel(), values.ravel(), shape[0] * shape[1]).astype(np.float64, copy=False).reshape(shape)


def _running_sums(values: Floats) -> None:
    """In place, down the first axis. cumsum waits for each addition, so sums of pairs are taken first."""
    if values.size < _SMALL_SUM or len(values) < 2:
        np.cumsum(values, axis=0, out=values)
        return
    values[1::2] += values[:-1:2]
    _running_sums(values[1::2])
    values[2::2] += values[1:-1:2]
