"""The risk sets of a Cox model, for many resamples at once.

Rows are sorted by stratum and falling time, with the events of a time after its censorings. A running sum down
the rows then holds the risk set at the last tied event, and the risk set without the tied events just before
the first. Efron's l-th denominator is a mixture of the two, with a share of l / d for the second.
"""

from __future__ import annotations

import copy
import itertools
import math
from typing import Any

import numpy as np

from pyimpl.core.arrays import group_sums
from pyimpl.core.types import Bools, Floats, Ints

_CHUNK, _SMALL_STRATUM = 16, 64


class RiskSets:
    """`order` sorts the rows. A tie is the events of one `tie_time` and `tie_stratum`."""

    def __init__(self, time: Floats, event: Bools, stratum: Ints | None = None) -> None:
        self.n = n = len(time)
        stratum = np.zeros(n, dtype=np.intp) if stratum is None else stratum
        self.order = np.lexsort((event, -time, stratum))
        time, self.event, stratum = time[self.order], event[self.order], stratum[self.order]
        starts = np.flatnonzero(np.diff(stratum, prepend=-1))
        # Each large stratum has a running sum of its own. Small ones, such as matched sets, advance side by side.
        sizes = np.diff(starts, append=n)
        small = sizes < min(len(starts), _SMALL_STRATUM)
        self._large = [slice(start, start + size) for start, size in zip(starts[~small], sizes[~small], strict=True)]
        self._places = [starts[small & (sizes > place)] + place for place in range(1, sizes[small].max(initial=0))]

        self.event_rows = rows = np.flatnonzero(self.event)
        opens = (np.diff(time[rows], prepend=-1) != 0) | (np.diff(stratum[rows], prepend=-1) != 0)
        self.tie_of_event = np.cumsum(opens) - 1
        first = rows[opens]
        self.tie_time, self.tie_stratum = time[first], stratum[first]
        # Positions in a running sum. Past the rows it has room for a 0, and for whole chunks.
        self._depth = _CHUNK if len(starts) == 1 else 1
        self._n_chunks = n // self._depth + 1
        self.with_tie = rows[np.roll(opens, -1)]
        self.without_tie = np.where(np.isin(first, starts), n, first - 1)

    def shape(self, size: int) -> tuple[int, int, int]:
        """How running sums are laid out: (place in a chunk of rows, replicate, chunk).

        cumsum waits for each addition. This way all chunks advance side by side, three times as fast.
        """
        return self._depth, size, self._n_chunks

    def locate(self, rows: Ints, size: int) -> Ints:
        """The flat position of sorted rows in that layout, for the first replicate."""
        return rows % self._depth * (size * self._n_chunks) + rows // self._depth

    def lay_out(self, values: Floats, out: Floats) -> Floats:
        """Write `values` (..., B, n) into that layout."""
        whole, lines = self.n - self.n % self._depth, np.moveaxis(out, -3, -1)
        lines[..., :-1, :] = values[..., :whole].reshape(*values.shape[:-1], self._n_chunks - 1, self._depth)
        lines[..., -1, :] = 0
        lines[..., -1, : self.n - whole] = values[..., whole:]
        return out

    def accumulate(self, values: Floats, *, backwards: bool = False) -> Floats:
        """Running sums within each stratum, in place, of values in that layout. Row n is 0 before and after."""
        direction, spare = -1 if backwards else 1, (..., self.n % self._depth, slice(None), -1)
        values[spare] = 0
        if self._depth == 1:
            for later in self._places[::direction]:
                source, target = (later - 1, later)[::direction]
                values[..., target] += values[..., source]
            for rows in self._large:
                part = values[..., rows][..., ::direction]
                np.cumsum(part, axis=-1, out=part)
            return values
        places = np.moveaxis(values, -3, 0)[::direction]
        for previous, place in itertools.pairwise(places):
            place += previous
        earlier = np.zeros(places.shape[1:])
        np.cumsum(places[-1][..., ::direction][..., :-1], axis=-1, out=earlier[..., ::direction][..., 1:])
        places += earlier
        values[spare] = 0
        return values


class Denominators:
    """One slot for each event of each resample, (B, slots), padded with slots of no weight.

    `counts` (B, n) are whole numbers and `weights` (n,) case weights, both in sorted order. A row that is counted
    twice is two tied events; a row of weight 2 is one.
    """

    def __init__(self, sets: RiskSets, counts: Floats, weights: Floats, *, efron: bool) -> None:
        self._sets = sets
        size, n_ties = len(counts), len(sets.tie_time)
        # Test rows are often the same in every replicate.
        events = counts.take(sets.event_rows, axis=1)
        events = events[:1] if (events[1:] == events[:-1]).all() else events
        tied = group_sums(events, sets.tie_of_event, n_ties).ravel().astype(np.intp)
        tied_weight = group_sums(events * weights[sets.event_rows], sets.tie_of_event, n_ties).ravel()
        cell = np.repeat(np.arange(len(tied)), tied)
        rank, n_tied = np.arange(len(cell)) - (np.cumsum(tied) - tied).take(cell), tied.take(cell)
        totals = tied.reshape(len(events), n_ties).sum(axis=1)
        filled = np.arange(totals.max()) < totals[:, None]

        def by_slot(values: Any) -> Any:
            slots = np.zeros(filled.shape, dtype=values.dtype)
            slots[filled] = values
            return np.broadcast_to(slots, (size, filled.shape[1]))

        self.tie: Ints = by_slot(np.tile(np.arange(n_ties), len(events)).take(cell))
        self.weight: Floats = by_slot(tied_weight.take(cell) / n_tied)
        self._share: Floats = by_slot(rank / n_tied * efron)
        self._padding = np.where(self.weight > 0, 0.0, 1.0)
        self._locate()

    def take(self, lines: Bools) -> Denominators:
        subset = copy.copy(self)
        subset.tie, subset.weight = self.tie[lines], self.weight[lines]
        subset._share, subset._padding = self._share[lines], self._padding[lines]
        subset._locate()
        return subset

    def moments(self, score: Floats, z: Floats) -> tuple[Floats, Floats]:
        """Per slot, the risk set's total of `score` (B, n), and its totals of score times z (1 or B, p, n).

        The results are (B, slots) and (p, B, slots).
        """
        sets = self._sets
        running = np.empty((z.shape[1] + 1, *sets.shape(len(score))))
        own = running[1:] if len(z) == len(score) else np.empty((z.shape[1], *sets.shape(1)))
        np.multiply(sets.lay_out(score, running[0]), sets.lay_out(z.transpose(1, 0, 2), own), out=running[1:])
        flat = sets.accumulate(running).reshape(len(running), -1)
        sums = flat.take(self._with, axis=1)
        if self._share.any():
            without = flat.take(self._without, axis=1)
            without -= sums
            without *= self._share
            sums += without
        return sums[0] + self._padding, sums[1:]

    def spread(self, values: Floats) -> Floats:
        """For each row (B, n), the sum of `values` (B, slots) over the risk sets that it is in, by its share."""
        shape, outside = self._sets.shape(len(values)), values * self._share
        places, parts = np.concatenate([self._with, self._without]), np.concatenate([values - outside, outside])
        totals = np.bincount(places.ravel(), parts.ravel(), math.prod(shape)).astype(np.float64, copy=False)
        sums = self._sets.accumulate(totals.reshape(shape), backwards=True)
        return sums.transpose(1, 2, 0).reshape(len(values), -1)[:, : self._sets.n]

    def by_tie(self, values: Floats) -> Floats:
        """The sums of `values` (B, slots) over each tie, (B, ties)."""
        return group_sums(values, self.tie, len(self._sets.tie_time))

    def _locate(self) -> None:
        sets, size = self._sets, len(self.tie)
        line_starts = sets.shape(size)[2] * np.arange(size)[:, None]
        self._with = sets.locate(sets.with_tie, size).take(self.tie) + line_starts
        self._without = sets.locate(sets.without_tie, size).take(self.tie) + line_starts
