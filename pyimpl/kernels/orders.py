"""Sums over the pairs of rows that a key and a score put in the same order, in O(n log n).

Rows are sorted by score, and then split by each bit of the key in turn, from the highest. The order of scores
survives each split, and two keys part at exactly one bit. So one running sum per bit meets every pair once.
Values move with their rows, so that memory is read in order, and a split keeps little more than a byte for each row.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyimpl.core.types import Bools, Floats, Ints


@dataclass(frozen=True)
class _Split:
    """`order` puts the `n_low` rows with a 0 at one bit first. Each of the others outranks those from start to stop."""

    order: Ints
    n_low: int
    start: Ints
    stop: Ints


class JointOrder:
    """Pairs of rows in one stratum whose whole-number `key` (n,) differs, by whether their scores do likewise.

    `score` is (n,), or (B, n) where each replicate has its own. Values and results are (B, n).
    """

    def __init__(self, key: Ints, score: Floats, stratum: Ints | None = None) -> None:
        score = np.atleast_2d(score)
        self._shared, self._n = len(score) == 1, len(key)
        rows, opens_stratum, opens_tie = _sort(key, score, stratum)
        keys = np.tile(key.astype(np.int32), len(score))[rows]
        self._rows, self._ties = rows, None
        if not opens_tie.all():
            self._ties = _runs(opens_tie), _runs(opens_tie | (np.diff(keys, prepend=-1) != 0))

        self._bits: list[tuple[Bools, Ints, Ints]] = []
        edges = np.append(np.flatnonzero(opens_stratum), len(rows))
        for bit in reversed(range(int(key.max()).bit_length())):
            is_high = (keys & (1 << bit)) != 0
            low, high = np.flatnonzero(~is_high), np.flatnonzero(is_high)
            low_edges = np.searchsorted(low, edges)
            high_edges = edges - low_edges
            order = np.concatenate([low, high])
            rows, keys = rows.take(order), keys.take(order)
            self._bits.append((is_high, low_edges[:-1], np.diff(high_edges)))
            edges = np.concatenate([low_edges, len(low) + high_edges])
            edges = edges[np.diff(edges, prepend=-1) > 0]
        self._rows_at_end = rows

    def below(self, values: Floats) -> tuple[Floats, Floats]:
        """For each row, the sums of `values` over rows of a lower key: with a lower score, and with the same."""
        columns = self._columns(values)
        ordered = moved = columns.take(self._rows, axis=0)
        sums, lower, tied = np.zeros(columns.shape), np.empty(columns.shape), np.zeros(columns.shape)
        for split in self._splits():
            moved, sums = moved.take(split.order, axis=0), sums.take(split.order, axis=0)
            running = _running_sum(moved[: split.n_low])
            sums[split.n_low :] += running.take(split.stop, axis=0) - running.take(split.start, axis=0)
        lower[self._rows_at_end] = sums
        if self._ties is not None:
            (_, end_of_score), (_, end_of_key) = self._ties
            running = _running_sum(ordered)
            tied[self._rows] = running.take(end_of_score, axis=0) - running.take(end_of_key, axis=0)
        return self._lines(lower), self._lines(tied)

    def above(self, values: Floats) -> tuple[Floats, Floats]:
        """For each row, the sums of `values` (n,) over rows of a higher key: with a higher score, and the same."""
        ordered = moved = values.take(self._rows)
        sums, higher, tied = np.zeros(self._n), np.empty(self._n), np.zeros(self._n)
        for split in self._splits():
            moved, sums = moved.take(split.order), sums.take(split.order)
            size, passed = split.n_low + 1, moved[split.n_low :]
            changes = np.bincount(split.start, passed, size) - np.bincount(split.stop, passed, size)
            sums[: split.n_low] += np.cumsum(changes[:-1])
        higher[self._rows_at_end] = sums
        if self._ties is not None:
            (start_of_score, _), (start_of_key, _) = self._ties
            running = _running_sum(ordered)
            tied[self._rows] = running[start_of_key] - running[start_of_score]
        return higher, tied

    def _splits(self) -> Iterator[_Split]:
        for is_high, starts, sizes in self._bits:
            low, high = np.flatnonzero(~is_high), np.flatnonzero(is_high)
            yield _Split(np.concatenate([low, high]), len(low), np.repeat(starts, sizes), high - np.arange(len(high)))

    def _columns(self, values: Floats) -> Floats:
        """Replicates with one score move side by side. Those with their own are strata of one long column."""
        if self._shared:
            return np.ascontiguousarray(values.T) if len(values) > 1 else values[0]
        return np.broadcast_to(values, (len(self._rows) // self._n, self._n)).ravel()

    def _lines(self, columns: Floats) -> Floats:
        return columns.T if columns.ndim == 2 else columns.reshape(-1, self._n)


def _sort(key: Ints, score: Floats, stratum: Ints | None) -> tuple[Ints, Bools, Bools]:
    """Flat positions by replicate, stratum, score and falling key; and where strata and tied scores open."""
    size, n = score.shape
    line_starts = n * np.arange(size)[:, None]
    order = np.argsort(score, axis=1)
    opens_stratum, opens_tie = np.arange(n) == 0, _opens(score.take(order + line_starts))
    if stratum is not None or not opens_tie.all():
        # Sorting whole numbers a second time is several times faster than one stable sort.
        rank, n_keys = np.cumsum(opens_tie, axis=1), int(key.max()) + 1
        if stratum is not None:
            rank += (n + 1) * stratum.astype(np.intp)[order]
            opens_stratum = _opens(np.sort(stratum))
        again = np.argsort(rank * n_keys - key[order], axis=1) + line_starts
        order, opens_tie = order.take(again), _opens(rank.take(again))
    return (order + line_starts).ravel(), np.tile(opens_stratum, size), opens_tie.ravel()


def _opens(ordered: Floats | Ints) -> Bools:
    opens = np.ones(ordered.shape, dtype=bool)
    opens[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    return opens


def _runs(opens: Bools) -> tuple[Ints, Ints]:
    """For each position, where its run starts and where the next one does."""
    edges = np.append(np.flatnonzero(opens), len(opens))
    sizes = np.diff(edges)
    return np.repeat(edges[:-1], sizes), np.repeat(edges[1:], sizes)


def _running_sum(columns: Floats) -> Floats:
    running = np.zeros((len(columns) + 1, *columns.shape[1:]))
    np.cumsum(columns, axis=0, out=running[1:])
    return running
