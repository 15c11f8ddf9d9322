"""Order statistics of many resamples at once, and the groups between them."""

from collections.abc import Sequence

import numpy as np

from pyimpl.core.types import Floats, Ints

N_POINTS = 101
# A sum of weights that is whole to so many decimals counts as whole.
_DECIMALS = 6


def evenly_ranked(x: Floats, weights: Floats) -> Ints:
    """The positions of the least value, the greatest, and those at each hundredth of the way between, by weight."""
    order = np.argsort(x, kind="stable")
    before = weights[order].cumsum() - weights[order]
    ranks = np.arange(N_POINTS) * before[-1] / (N_POINTS - 1)
    chosen: Ints = order[before.searchsorted(ranks + 10.0**-_DECIMALS, "right") - 1]
    return chosen


def extent(x: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest x, which is (n,) or (B, n), in each resample."""
    drawn = np.where(counts > 0, x, np.nan)
    return np.fmin.reduce(drawn, axis=1), np.fmax.reduce(drawn, axis=1)


def dense_ranks(x: Floats) -> Ints:
    """Each value's place, from 0, among the distinct ones of its line. x is (n,) or (B, n)."""
    order, ranks = np.argsort(x), np.zeros(x.shape, dtype=np.intp)
    ordered = np.take_along_axis(x, order, axis=-1)
    np.put_along_axis(ranks, order[..., 1:], np.cumsum(ordered[..., 1:] > ordered[..., :-1], axis=-1), axis=-1)
    return ranks


def weighted_quantiles(x: Floats, rows: Floats, probabilities: Sequence[float] | Floats) -> Floats:
    """Type 7 quantiles (B, probabilities) of increasing x, (m,) or (B, m), of which each has so many `rows` (B, m).

    With whole rows they have the bits of `arrays.quantiles`. With other weights they are Hmisc's `wtd.quantile`.
    """
    running = rows.cumsum(axis=1)
    size = running[:, -1:].round(_DECIMALS)
    position = 1 + (size - 1) * np.asarray(probabilities)
    ranks = np.minimum(np.hstack([np.floor(position), np.floor(position) + 1]), size) - 10.0**-_DECIMALS
    places = np.array([line.searchsorted(wanted) for line, wanted in zip(running, ranks, strict=True)])
    below, above = np.hsplit(np.take_along_axis(np.atleast_2d(x), places, axis=1), 2)
    share = position - np.floor(position)
    return np.where((below == above) | (share == 0), below, (1 - share) * below + share * above)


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


def group_edges(risk: Floats, rows: Floats, groups: int) -> Ints:
    """(B, groups + 1): where the groups start and end among the distinct risks (K,), which have these rows (B, K).

    The cuts are type 7 quantiles. Groups are closed on the right, and the first on the left as well. Ties leave
    some groups empty.
    """
    # These are the bits of R's seq(0, 1, 1 / groups), on which it can depend which side of a cut a risk falls.
    cuts = weighted_quantiles(risk, rows, np.append(np.arange(groups) * (1 / groups), 1))
    edges = np.where(cuts == cuts[:, :1], 0, risk.searchsorted(cuts, "right"))
    edges[:, -1] = len(risk)
    return edges


def group_starts(risk: Floats, rows: Floats, groups: int) -> Ints:
    """For one sample, whose rows are (K,): where each group that is not empty starts."""
    return np.unique(group_edges(risk, rows[None], groups))[:-1]
