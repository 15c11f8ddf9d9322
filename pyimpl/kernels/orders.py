"""Sums over the pairs of rows that a key and a score put in the same order, in O(n log n).

Rows are sorted by score, and then split by each bit of the key in turn, from the highest (a wavelet matrix). The order
of scores survives each split, and two keys part at exactly one bit. So a row that follows its own bits down meets
every row with a lower key once, in one running sum per bit.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyimpl.core.types import Bools, Floats, Ints

# Past this many rows, splitting them again costs less than the memory that keeps the splits.
_MOST_KEPT = 250_000


class _Split(NamedTuple):
    """`order` puts the `n_low` rows with a 0 at one bit first. An asker with a 1 outranks those within its `edges`."""

    order: Ints
    n_low: int
    is_high: Bools
    edges: Ints


class JointOrder:
    """Pairs of rows in one stratum whose whole-number `key` (n,) differs, by whether their scores do likewise.

    `score` is (n,), or (B, n) where each replicate has its own. The higher key of a pair is in one of the m rows
    `asking`, which by default are all.
    """

    def __init__(self, key: Ints, score: Floats, stratum: Ints | None = None, asking: Ints | None = None) -> None:
        self._size, n = np.atleast_2d(score).shape
        asking, line_starts = np.arange(n) if asking is None else asking, n * np.arange(self._size)[:, None]
        order, opens, first = np.argsort(np.atleast_2d(score)), np.ones((self._size, n), dtype=bool), 0 * asking
        if stratum is not None:
            small = stratum.astype(np.min_scalar_type(stratum.max()))
            order = order.take(np.argsort(small.take(order), kind="stable") + line_starts)
            first = np.searchsorted(small.take(order[0]), small[asking])
        # Positions run through all replicates, one after the other.
        self._rows = (order + line_starts).ravel()
        ordered, position = score.take(self._rows).reshape(-1, n), np.empty(self._size * n, dtype=np.intp)
        position[self._rows], opens[:, 1:] = np.arange(self._size * n), ordered[:, 1:] != ordered[:, :-1]
        opens[:, first] = True
        # For each asker: where its stratum starts, where its own score does and, if any are tied, where that ends.
        self._edges = np.array([first + line_starts, *_ends_of_ties(opens, position.take(asking + line_starts))])
        key = key.astype(np.min_scalar_type(key.max()))
        self._keys, self._asked = key.take(order.ravel()), key[asking]
        self._kept = list(self._split()) if score.ndim == 1 and n <= _MOST_KEPT else None

    def below(self, values: Floats) -> tuple[Floats, Floats]:
        """For each asker, the sums of `values` over rows of a lower key: with a lower score, and with the same.

        Values are (..., B, n), with any B if there is one score, and the sums are (..., B, m).
        """
        lines = values.reshape(-1, len(self._rows)).astype(np.float64, copy=False)
        moved = _packed(lines).take(self._rows, axis=0)
        running = np.zeros((len(moved) + 1, moved.shape[1]), moved.dtype)
        sums = np.zeros((len(self._edges) - 1, *self._edges.shape[1:], moved.shape[1]), moved.dtype)
        for split in self._splits():
            moved = moved.take(split.order, axis=0)
            np.cumsum(moved[: split.n_low], axis=0, out=running[1 : split.n_low + 1])
            reached = running.take(split.edges, axis=0)
            sums += (reached[1:] - reached[0]) * split.is_high[:, None]
        found = np.moveaxis(sums.view(np.int32 if sums.dtype == np.int64 else np.float64), -1, 1)[:, : len(lines)]
        found = found.astype(np.float64, order="C").reshape(len(sums), *values.shape[:-1], len(self._asked))
        return found[0], found[-1] - found[0]

    def above(self, values: Floats) -> tuple[Floats, Floats]:
        """For each row, the sums of `values` (m,) over askers of a higher key: with a higher score, and the same."""
        rows, sums = self._rows, np.zeros((len(self._edges) - 1, len(self._rows)))
        for split in self._splits():
            rows, sums, passed = rows.take(split.order), sums.take(split.order, axis=1), values * split.is_high
            changes = np.array([np.bincount(edge[0], passed, split.n_low + 1) for edge in split.edges])
            sums[:, : split.n_low] += np.cumsum(changes[0, :-1] - changes[1:, :-1], axis=1)
        sums[:, rows] = sums.copy()
        return sums[0], sums[-1] - sums[0]

    def _splits(self) -> Iterable[_Split]:
        return self._kept or self._split()

    def _split(self) -> Iterator[_Split]:
        keys, edges, lows = self._keys, self._edges, np.zeros(len(self._keys) + 1, dtype=np.intp)
        for power in reversed(range(int(keys.max()).bit_length())):
            is_low, is_high = keys & (1 << power) == 0, self._asked & (1 << power) != 0
            order, lows[1:] = np.concatenate([np.flatnonzero(is_low), np.flatnonzero(~is_low)]), is_low
            before, n_low = np.cumsum(lows, out=lows).take(edges), int(lows[-1])
            yield _Split(order, n_low, is_high, before)
            keys, edges = keys.take(order), before + is_high * (edges + n_low - 2 * before)


def _ends_of_ties(opens: Bools, positions: Ints) -> list[Ints]:
    if opens.all():
        return [positions]
    starts, tie = np.append(np.flatnonzero(opens), opens.size), np.cumsum(opens).take(positions)
    return [starts.take(tie - 1), starts.take(tie)]


def _packed(lines: Floats) -> NDArray[Any]:
    """Lines as columns, two to a number, so that one pass moves and sums both. Whole counts take half the bytes."""
    whole = lines.min() >= 0 and lines.sum() < 2**31 and np.array_equal(np.rint(lines), lines)
    if len(lines) == 1 and not whole:
        return lines.T
    columns = np.zeros((lines.shape[1], len(lines) + len(lines) % 2), np.int32 if whole else np.float64)
    columns[:, : len(lines)] = lines.T
    return columns.view(np.int64 if whole else np.complex128)
