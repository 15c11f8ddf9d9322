"""Sums over the pairs of rows that a key and a score put in the same order, in O(n log n).

Rows are sorted by score, and then split by each bit of the key in turn, from the highest. The order of scores
survives each split, and two keys part at exactly one bit. So one running sum per bit meets every pair once.
Values move with their rows, so that memory is read in order.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyimpl.core.types import Bools, Floats, Ints

# Past this many rows, the splits would take too much memory to keep.
_MOST_KEPT = 250_000


class _Split(NamedTuple):
    """`order` puts the `n_low` rows with a 0 at one bit first, and then the high ones, which gives `rows`.

    Rows that agree in the earlier bits are a group, which has edges among the low rows and among the high ones.
    """

    order: Ints
    rows: Ints
    n_low: int
    low_edges: Ints
    high_edges: Ints


class JointOrder:
    """Pairs of rows in one stratum whose whole-number `key` (n,) differs, by whether their scores do likewise.

    `score` is (n,), or (B, n) where each replicate has its own. Replicates are then strata of one long column.
    """

    def __init__(self, key: Ints, score: Floats, stratum: Ints | None = None) -> None:
        self._rows, keys, opens_stratum, opens_tie = _sort(key, np.atleast_2d(score), stratum)
        self._keys, self._edges = keys, np.append(np.flatnonzero(opens_stratum), len(keys))
        self._ties = None if opens_tie.all() else (_runs(opens_tie), _runs(opens_tie | _opens(keys)))
        self._kept = list(self._split()) if score.ndim == 1 and len(key) <= _MOST_KEPT else None
        self._ranks = np.arange(len(keys))

    def below(self, values: Floats) -> tuple[Floats, Floats]:
        """For each row, the sums of `values` over rows of a lower key: with a lower score, and with the same.

        Values and sums are (..., B, n), with any B if there is one score.
        """
        lines = values.reshape(-1, len(self._rows)).astype(np.float64, copy=False)
        ordered = moved = _packed(lines).take(self._rows, axis=0)
        rows, sums, found = self._rows, np.zeros_like(moved), np.zeros((2, *moved.shape), moved.dtype)
        for order, reordered, n_low, low_edges, high_edges in self._splits():
            rows, moved, sums = reordered, moved.take(order, axis=0), sums.take(order, axis=0)
            running = _running_sum(moved[:n_low])
            reached = running.take(order[n_low:] - self._ranks[: len(order) - n_low], axis=0)
            reached -= running.take(low_edges[:-1], axis=0).repeat(high_edges[1:] - high_edges[:-1], axis=0)
            sums[n_low:] += reached
        found[0, rows] = sums
        if self._ties is not None:
            (_, end_of_score), (_, end_of_key), running = *self._ties, _running_sum(ordered)
            found[1, self._rows] = running.take(end_of_score, axis=0) - running.take(end_of_key, axis=0)
        unpacked = found.view(np.int32 if found.dtype == np.int64 else np.float64).swapaxes(1, 2)[:, : len(lines)]
        lower, tied = unpacked.astype(np.float64, order="C").reshape(2, *values.shape)
        return lower, tied

    def above(self, values: Floats) -> tuple[Floats, Floats]:
        """For each row, the sums of `values` (n,) over rows of a higher key: with a higher score, and the same."""
        ordered = moved = values.take(self._rows)
        rows, (sums, higher, tied) = self._rows, np.zeros((3, len(values)))
        for order, reordered, n_low, low_edges, high_edges in self._splits():
            rows, moved, sums = reordered, moved.take(order), sums.take(order)
            running = _running_sum(moved[n_low:])
            passed = running.take(order[:n_low] - self._ranks[:n_low])
            sums[:n_low] += running.take(high_edges[1:]).repeat(low_edges[1:] - low_edges[:-1]) - passed
        higher[rows] = sums
        if self._ties is not None:
            (start_of_score, _), (start_of_key, _), running = *self._ties, _running_sum(ordered)
            tied[self._rows] = running[start_of_key] - running[start_of_score]
        return higher, tied

    def _splits(self) -> Iterable[_Split]:
        return self._kept or self._split()

    def _split(self) -> Iterator[_Split]:
        rows, keys, edges = self._rows, self._keys, self._edges
        for power in reversed(range(int(keys.max()).bit_length())):
            is_low = keys & (1 << power) == 0
            low = is_low.nonzero()[0]
            order, low_edges = np.concatenate([low, (~is_low).nonzero()[0]]), low.searchsorted(edges)
            yield _Split(order, rows := rows.take(order), len(low), low_edges, high_edges := edges - low_edges)
            keys, edges = keys.take(order), np.concatenate([low_edges, len(low) + high_edges])
            edges = edges[_opens(edges)]


def _sort(key: Ints, score: Floats, stratum: Ints | None) -> tuple[Ints, Ints, Bools, Bools]:
    """Flat positions by replicate, stratum, score and falling key; their keys; and where strata and ties open."""
    size, n = score.shape
    order, line_starts = np.argsort(score, axis=1), n * np.arange(size)[:, None]
    opens_stratum, opens_tie = np.arange(n) == 0, _opens(score.take(order + line_starts))
    if stratum is not None or not opens_tie.all():
        # Sorting whole numbers a second time is several times faster than one stable sort.
        rank, n_keys = np.cumsum(opens_tie, axis=1), int(key.max()) + 1
        if stratum is not None:
            rank += (n + 1) * stratum.astype(np.intp)[order]
            opens_stratum = _opens(np.sort(stratum))
        again = np.argsort(rank * n_keys - key[order], axis=1) + line_starts
        order, opens_tie = order.take(again), _opens(rank.take(again))
    keys = key.astype(np.min_scalar_type(key.max())).take(order.ravel())
    return (order + line_starts).ravel(), keys, np.tile(opens_stratum, size), opens_tie.ravel()


def _opens(ordered: Floats | Ints) -> Bools:
    opens = np.ones(ordered.shape, dtype=bool)
    opens[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    return opens


def _runs(opens: Bools) -> tuple[Ints, Ints]:
    """For each position, where its run starts and where the next one does."""
    edges = np.append(np.flatnonzero(opens), len(opens))
    sizes = np.diff(edges)
    return np.repeat(edges[:-1], sizes), np.repeat(edges[1:], sizes)


def _running_sum(columns: NDArray[Any]) -> NDArray[Any]:
    running = np.zeros((len(columns) + 1, *columns.shape[1:]), columns.dtype)
    columns.cumsum(axis=0, out=running[1:])
    return running


def _packed(lines: Floats) -> NDArray[Any]:
    """Lines as columns, two to a number, so that one pass moves and sums both. Whole counts take half the bytes."""
    whole = lines.min() >= 0 and lines.sum() < 2**31 and np.array_equal(np.rint(lines), lines)
    if len(lines) == 1 and not whole:
        return lines.T
    columns = np.zeros((lines.shape[1], len(lines) + len(lines) % 2), np.int32 if whole else np.float64)
    columns[:, : len(lines)] = lines.T
    return columns.view(np.int64 if whole else np.complex128)
