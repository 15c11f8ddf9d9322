"""Fisher's exact test of a table of any size, by the network algorithm (Mehta and Patel 1983).

Given its margins, a table's chance falls as its cost rises, which is the sum of log(count!) over its cells. The tables
are built column by column. Those that leave the same row totals share a node, and one is followed no further once it is
sure to cost as much as the observed table.
"""

from collections import defaultdict

import numpy as np
from scipy import special

from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats, Ints

# Chances that differ by a smaller share are tied, as in R.
_TIED = 1e-7
# The most values that may be computed, which takes a few seconds; and what a pass of Python's loops counts as.
_MAX_WORK, _PASS = 40_000_000, 60

Paths = tuple[Floats, Floats]
"""The costs so far of the unfinished tables at a node, and their chances."""


def fisher_p_value(table: Ints) -> float:
    """The chance of a table with these margins that is no likelier than this one. No margin may be 0."""
    table = table.T if table.shape[0] > table.shape[1] else table
    sizes, costs = np.sort(table.sum(axis=0)), special.gammaln(np.arange(table.sum() + 1) + 1)
    observed, p_value, work = costs[table].sum() - _TIED, 0.0, 0
    nodes: dict[tuple[int, ...], list[Paths]] = {tuple(table.sum(axis=1)): [(np.zeros(1), np.ones(1))]}
    for done, size in enumerate(sizes[:-1], 1):
        later, following = sizes[done:], defaultdict(list)
        for node, paths in nodes.items():
            totals, (cost, chance) = np.array(node), _merged(paths)
            columns = _columns(size, totals, _MAX_WORK - work)
            own, left = costs[columns].sum(axis=1), totals - columns
            ways = costs[totals].sum() - own - costs[left].sum(axis=1)
            step = np.exp(ways - costs[totals.sum()] + costs[size] + costs[later.sum()])
            n_open = np.searchsorted(cost, observed - own - _least_cost(left, later, costs))
            p_value += step @ np.append(chance[::-1].cumsum()[::-1], 0)[n_open]
            followed = np.flatnonzero(n_open * (len(later) > 1))
            work += columns.size + n_open[followed].sum() + _PASS * (len(followed) + 30)
            _check_work(work, _MAX_WORK)
            for k, rest in zip(followed, np.sort(left[followed]).tolist(), strict=True):
                following[tuple(rest)].append((cost[: n_open[k]] + own[k], chance[: n_open[k]] * step[k]))
        nodes = following
    return min(float(p_value), 1.0)


def _merged(paths: list[Paths]) -> Paths:
    """By rising cost, with those of the same cost as one."""
    cost, chance = map(np.concatenate, zip(*paths, strict=True))
    distinct, place = np.unique(cost.round(10), return_inverse=True)
    return distinct, np.asarray(np.bincount(place, chance), dtype=float)


def _columns(size: int, totals: Ints, allowed: int) -> Ints:
    """Every way (m, rows) to take so many from the rows' totals."""
    columns, needed = np.empty((1, 0), dtype=np.intp), np.array([size])
    for row, total in enumerate(totals):
        least = np.maximum(needed - totals[row + 1 :].sum(), 0)
        ways = np.minimum(needed, total) - least + 1
        _check_work(ways.sum() * len(totals), allowed)
        taken = np.arange(ways.sum()) + (least + ways - ways.cumsum()).repeat(ways)
        columns, needed = np.column_stack([columns.repeat(ways, axis=0), taken]), needed.repeat(ways) - taken
    return columns


def _least_cost(totals: Ints, sizes: Ints, costs: Floats) -> Floats:
    """A lower bound on the cost of the tables with these row totals (m, rows) and column totals; exact for one column.

    The sum of count * log(expected) is the same for all of them, and log(count!) less that term is least at the whole
    part of the expected count.
    """
    bound = np.zeros(len(totals))
    for size in sizes:
        whole, remainder = np.divmod(totals * size, sizes.sum())
        fraction = remainder / sizes.sum()
        bound += (costs[whole] + special.xlogy(fraction, whole + fraction)).sum(axis=1)
    return bound


def _check_work(work: int, allowed: int) -> None:
    if work > allowed:
        raise InputError("There are too many tables with these margins for an exact test.")
