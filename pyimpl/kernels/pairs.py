"""The comparable pairs of censored follow-up, and Harrell's C for many resamples at once."""

import numpy as np

from pyimpl.core.arrays import group_sums, row_dots
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.orders import JointOrder


class Pairs:
    """An event is comparable with each row of its stratum that ends later, or is censored at the same time.

    Counts are (B, n) or (1, n), and may be any weights. Strata are numbered from 0, and so are `ranked` times.

    >>> pairs = Pairs(np.array([1.0, 2, 3, 4]), np.array([True, True, False, True]))
    >>> pairs.harrell(np.array([[4.0, 3, 2, 1], [4, 1, 2, 1]]), np.ones((1, 4))).tolist()
    [1.0, 0.7]
    """

    def __init__(self, time: Floats | Ints, event: Bools, stratum: Ints | None = None, *, ranked: bool = False) -> None:
        self.event, self.events, self._stratum = event, np.flatnonzero(event), stratum
        rank = time.astype(np.intp) if ranked else np.unique(time, return_inverse=True)[1]
        n_times, step, firsts = int(rank.max()) + 1, rank.max() - rank, np.zeros(1, dtype=np.intp)
        if stratum is not None:
            steps, step = np.unique(n_times * stratum.astype(np.intp) + step, return_inverse=True)
            firsts = np.flatnonzero(np.diff(steps // n_times, prepend=-1))
        # Cells run by stratum and falling time, and each tie of events opens one. Earlier cells outlast an event.
        place, opens = 2 * step + event, np.zeros(2 * step.max() + 2, dtype=bool)
        opens[2 * firsts] = opens[place[event]] = True
        cell = np.cumsum(opens) - 1
        self._cell, self._n_cells, starts = cell[place], int(cell[-1]) + 1, cell[2 * firsts]
        sizes = np.diff(starts, append=self._n_cells)
        self._first, self._end = (np.repeat(edge, sizes)[self._cell] for edge in (starts, starts + sizes))

    def rank(self, score: Floats) -> JointOrder:
        """`below` then sums over the rows that outlast an event, and `above` over the events that a row outlasts."""
        return JointOrder(self._cell - self._first, score, self._stratum)

    def outlasting(self, counts: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """For each event, the counts that it is comparable with, (..., n)."""
        running = self._running_sum(counts.reshape(-1, len(self.event))).reshape(*counts.shape[:-1], -1)
        sums: Floats = running.take(self._cell[rows], axis=-1) - running.take(self._first[rows], axis=-1)
        return sums

    def outlasted(self, events: Floats) -> Floats:
        """For each row, the sum of `events` (B, n), which is 0 where censored, over those that it outlasts."""
        running = self._running_sum(events)
        return running[:, self._end] - running[:, self._cell + 1]

    def harrell(self, score: Floats, counts: Floats) -> Floats:
        """The share of comparable pairs in which the event has the higher score, ties counting a half.

        `score` is (n,), or (B, n) where each replicate has its own. Counts (B, n) give (B,), and a stack of them
        (k, B, n) gives (k, B) in little more time. It is NaN where no pair is comparable.
        """
        score = np.atleast_2d(score)
        counts = np.broadcast_to(counts, np.broadcast_shapes(counts.shape, score.shape))
        lower, tied = (sums.take(self.events, axis=-1) for sums in self.rank(score).below(counts))
        events, outlasting = counts.take(self.events, axis=-1), self.outlasting(counts, self.events)
        with np.errstate(invalid="ignore"):
            return row_dots(events, lower + tied / 2) / row_dots(events, outlasting)

    def _running_sum(self, values: Floats) -> Floats:
        return np.cumsum(group_sums(values, self._cell + 1, self._n_cells + 1), axis=1)


class LatePairs(Pairs):
    """With entry times, an event is comparable only with the rows that had entered before it.

    Each row gets a twin that is censored at its entry, and has minus its count. That takes away the other pairs.
    """

    def __init__(self, time: Floats, event: Bools, entry: Floats, stratum: Ints | None = None) -> None:
        twice = None if stratum is None else np.tile(stratum, 2)
        super().__init__(np.append(time, entry), np.append(event, np.zeros_like(event)), twice)

    def harrell(self, score: Floats, counts: Floats) -> Floats:
        return super().harrell(np.tile(score, 2), np.concatenate([counts, -counts], axis=-1))
