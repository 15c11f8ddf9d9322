"""Order statistics of many resamples at once."""

import numpy as np

from pyimpl.core.types import Floats, Ints

_POINTS = 101


def evenly_ranked(x: Floats) -> Ints:
    """The positions of the least value, the greatest, and those at each hundredth of the way between their ranks."""
    return np.argsort(x, kind="stable")[np.arange(_POINTS) * (len(x) - 1) // (_POINTS - 1)]


class Ranks:
    """All replicates' sorted samples, end to end, from distinct x (m,) in increasing order and their rows (B, m).

    A rank is a position in that sequence. Replicate b has the `size[b]` ranks from `first[b]`. Each run of ties is a
    `group`, with `repeats` members and a last rank just before its `ends`.
    """

    def __init__(self, x: Floats, rows: Floats) -> None:
        self.repeats = rows.astype(np.intp).ravel()
        self.ends = self.repeats.cumsum()
        self.group = np.repeat(np.arange(rows.size), self.repeats)
        self.size = rows.sum(axis=1).astype(np.intp)
        self.first = self.size.cumsum() - self.size
        self._x = x

    def x(self, rank: Ints) -> Floats:
        return self._x[self.group[rank] % len(self._x)]

    def quantiles(self, probabilities: Floats) -> Floats:
        """Type 7 quantiles (B, probabilities), with the bits that `arrays.quantiles` gives for each replicate."""
        position = 1 + (self.size[:, None] - 1) * probabilities
        below, above = (self.x(self.first[:, None] + f(position).astype(np.intp) - 1) for f in (np.floor, np.ceil))
        share = position - np.floor(position)
        return np.where(below == above, below, (1 - share) * below + share * above)
