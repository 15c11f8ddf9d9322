"""Sums over rows that each span a range of positions, as a row with an entry time spans the ties of a Cox model.

A running sum would add a row where its range starts and subtract it where that ends, and after a large row has left,
its rounding error would be all that remains. Here nothing is subtracted. The positions are the leaves of a binary tree,
each range is the union of a few of its nodes, and a position's sum is that of the nodes above it.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse import coo_array

from pyimpl.core.types import Floats, Ints


class Spans:
    """Row i spans the positions from `first[i]` up to, but not including, `end[i]`, of `size` in all."""

    def __init__(self, first: Ints, end: Ints, size: int) -> None:
        self._size, self._n = size, len(first)
        # The leaves are the nodes from `size` on, and the children of node k are 2k and 2k + 1.
        rows, low, high = np.arange(self._n, dtype=np.int32), first.astype(np.int32) + size, end.astype(np.int32) + size
        members, nodes = [rows[:0]], [rows[:0]]
        while len(left := np.flatnonzero(low < high)):
            if len(left) < len(rows):
                rows, low, high = rows[left], low[left], high[left]
            for edge, inward in ((low, 0), (high, -1)):
                odd = np.flatnonzero(edge & 1 == 1)
                members.append(rows[odd])
                nodes.append(edge[odd] + inward)
            low, high = (low + 1) >> 1, high >> 1
        cells = np.concatenate(members), np.concatenate(nodes)
        self._cover = coo_array((np.ones(len(cells[0])), cells), (self._n, 2 * size)).tocsr()
        self._levels = [(1 << k, min(2 << k, size)) for k in range(max(size - 1, 0).bit_length())]

    def by_position(self, by_row: Floats) -> Floats:
        """From values (n, ...), the sum over the rows that span each position, (size, ...)."""
        tree: Floats = self._cover.T @ by_row.reshape(self._n, -1)
        for start, stop in self._levels:
            tree[2 * start : 2 * stop : 2] += tree[start:stop]
            tree[2 * start + 1 : 2 * stop : 2] += tree[start:stop]
        return tree[self._size :].reshape(self._size, *by_row.shape[1:])

    def by_row(self, by_position: Floats) -> Floats:
        """From values (size, ...), the sum over the positions that each row spans, (n, ...)."""
        tree = np.concatenate([np.zeros(by_position.shape), by_position])
        for start, stop in self._levels[::-1]:
            np.add(tree[2 * start : 2 * stop : 2], tree[2 * start + 1 : 2 * stop : 2], out=tree[start:stop])
        sums: Floats = self._cover @ tree.reshape(len(tree), int(np.prod(tree.shape[1:])))
        return sums.reshape(self._n, *tree.shape[1:])
