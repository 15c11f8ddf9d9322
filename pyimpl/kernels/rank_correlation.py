"""Somers' Dxy with censoring, in the training and the test rows at once, where each replicate has its own score.

`Pairs` gives every row's part, for any weights. Only totals of whole counts are needed here, which is three times
as fast. Rows in order of score are split by each bit of their place in time (a wavelet matrix). Each event follows
its own bits down, and collects the rows that outlast it and have a lower score.
"""

import numpy as np

from pyimpl.core.arrays import group_sums, row_dots
from pyimpl.core.types import Bools, Floats, Ints


class RankCorrelation:
    """An event is comparable with each row that ends later, or is censored at the same time."""

    def __init__(self, time: Floats, event: Bools) -> None:
        # Time runs backwards, and each tie of events opens a cell. The rows that outlast it are in earlier cells.
        event_times = np.unique(time[event])
        self._cell = len(event_times) - np.where(event, *(event_times.searchsorted(time, s) for s in ("left", "right")))
        self._cell = self._cell.astype(np.min_scalar_type(len(event_times)))
        self._events = np.flatnonzero(event)[np.argsort(self._cell[event])]
        # Every replicate splits the same cells, so where an event's group starts does not depend on the scores.
        self._levels: list[tuple[int, Bools, Ints]] = []
        cells, starts = self._cell, np.zeros(len(self._events), dtype=np.intp)
        for bit in (1 << power for power in reversed(range(len(event_times).bit_length()))):
            is_low, goes_high = cells & bit == 0, self._cell[self._events] & bit != 0
            lows_before = np.append(0, np.cumsum(is_low))[starts]
            self._levels.append((bit, goes_high, lows_before))
            cells = np.concatenate([cells[is_low], cells[~is_low]])
            starts = np.where(goes_high, is_low.sum() + starts - lows_before, lows_before)

    def dxy(self, score: Floats, order: Ints, training: Floats, test: Floats) -> Floats:
        """2 C - 1 in both sets of counts, (2, B). `order` sorts each line of `score` (B, n)."""
        size, n = score.shape
        cells, both = order + n * np.arange(size)[:, None], np.array([training, test])
        # The two counts share one integer, so that one pass moves and sums both.
        packed = (training.astype(np.int64) + (test.astype(np.int64) << 32)).take(cells)
        position = np.empty((size, n), dtype=np.intp)
        position.put(cells, np.arange(n))
        edges = position.take(self._events, axis=1)[:, None]
        ordered = score.take(cells)
        if (ordered[:, 1:] == ordered[:, :-1]).any():
            own = score.take(self._events, axis=1)
            edges = np.array(
                [[a.searchsorted(b, side) for side in ("left", "right")] for a, b in zip(ordered, own, strict=True)]
            )
        below = self._outlasting_before(self._cell.take(order), packed, edges)
        concordant = np.array([below & (2**32 - 1), below >> 32]).mean(axis=2)

        per_cell = group_sums(both.reshape(-1, n), self._cell + np.intp(1), int(self._cell.max()) + 2)
        outlasting = np.cumsum(per_cell, axis=1).take(self._cell[self._events], axis=1).reshape(concordant.shape)
        events = both.take(self._events, axis=2)
        with np.errstate(invalid="ignore"):
            return 2 * row_dots(events, concordant) / row_dots(events, outlasting) - 1

    def _outlasting_before(self, cells: Ints, counts: Ints, edges: Ints) -> Ints:
        """The counts (B, n) that outlast each event, among the first `edges` (B, 1 or 2, events) of each line."""
        size, n = cells.shape
        lines, total = np.arange(size)[:, None, None], np.zeros(edges.shape, dtype=np.int64)
        # Positions run through all lines, one after the other, and so do the running sums.
        edges = edges + n * lines
        lows, running = np.zeros(size * n + 1, dtype=np.intp), np.zeros(size * n + 1, dtype=np.int64)
        for bit, goes_high, starts in self._levels:
            is_low = cells & bit == 0
            low, high = (np.flatnonzero(side).reshape(size, -1) for side in (is_low, ~is_low))
            lows[1:], n_low = is_low.ravel(), low.shape[1]
            lows_before = np.cumsum(lows, out=lows).take(edges)
            moved = np.concatenate([low, high], axis=1)
            cells, counts = cells.take(moved), counts.take(moved)
            np.cumsum(counts[:, :n_low], out=running[1 : size * n_low + 1])
            total += goes_high * (running.take(lows_before) - running.take(starts + n_low * lines))
            edges = np.where(goes_high, edges - lows_before + n_low * (lines + 1), lows_before + (n - n_low) * lines)
        return total
