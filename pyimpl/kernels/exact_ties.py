"""The exact partial likelihood of tied events, which is also that of conditional logistic regression.

Of all the subsets of a risk set that are as large as the tie, one is drawn, with a chance in proportion to the
product of its relative hazards. Rows join one by one and never leave, and a subset either has the new row or lacks it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import Derivatives, Objective, Point
from pyimpl.kernels.predictors import Predictors
from pyimpl.kernels.risk_sets import RiskSets


class _Subsets:
    """By replicate and size: the log of the subsets' total weight, and the mean and covariance of their sums of z."""

    def __init__(self, lines: int, largest: int, p: int) -> None:
        self.log_total = np.full((lines, largest + 1), -np.inf)
        self.log_total[:, 0] = 0
        self.mean, self.covariance = np.zeros((lines, largest + 1, p)), np.zeros((lines, largest + 1, p, p))

    def add(self, eta: Floats, z: Floats) -> None:
        """One more row, (B,) and (B, p). Each size becomes a mixture, so nothing overflows and nothing cancels."""
        with_row = self.log_total[:, :-1] + eta[:, None]
        self.log_total[:, 1:] = total = np.logaddexp(self.log_total[:, 1:], with_row)
        share = np.exp(with_row - np.where(np.isneginf(total), 0, total))[..., None]
        gap = self.mean[:, :-1] + z[:, None] - self.mean[:, 1:]
        between = ((1 - share) * gap)[..., None] * gap[..., None, :]
        self.covariance[:, 1:] += share[..., None] * (self.covariance[:, :-1] - self.covariance[:, 1:] + between)
        self.mean[:, 1:] += share * gap


def _by_tie(sets: RiskSets) -> list[Ints]:
    """The rows that join each tie."""
    order = np.argsort(sets.tie_of_row, kind="stable")
    return [*np.split(order, sets.tie_of_row[order].searchsorted(np.arange(sets.n_ties) + 1))[:-1]]


def subset_moments(sets: RiskSets, counts: Floats, eta: Floats, z: Floats) -> tuple[Floats, Floats, Floats]:
    """The log of the denominator and its two derivatives, for counts and eta (B, n) and z (B, n, p)."""
    (size, _, p), sizes, joining = z.shape, np.rint(sets.events(counts)).astype(np.intp), _by_tie(sets)
    lines, copies = np.arange(size), counts.max(axis=0).astype(np.intp)
    log_total, mean, covariance = np.zeros(size), np.zeros((size, p)), np.zeros((size, p, p))
    for first, end in zip(sets.starts, [*sets.starts[1:], sets.n_ties], strict=True):
        subsets = _Subsets(size, int(sizes[first:end].max()), p)
        for tie in range(first, end):
            for row in joining[tie]:
                for copy in range(copies[row]):
                    subsets.add(np.where(counts[:, row] > copy, eta[:, row], -np.inf), z[:, row])
            log_total += subsets.log_total[lines, sizes[tie]]
            mean += subsets.mean[lines, sizes[tie]]
            covariance += subsets.covariance[lines, sizes[tie]]
    return log_total, mean, covariance


def exact_pairs(sets: RiskSets) -> tuple[Ints, Ints]:
    """As `RiskSets.pairs`, except that the events of a tie are not compared with each other."""
    later: Ints = np.empty(0, dtype=np.intp)
    above, below = [later], [later]
    starts = set(sets.starts.tolist())
    for tie, rows in enumerate(_by_tie(sets)):
        events, censored = rows[sets.event[rows]], rows[~sets.event[rows]]
        others = censored if tie in starts else np.append(censored, later)
        above.append(np.repeat(events, len(others)))
        below.append(np.tile(others, len(events)))
        later = events
    return np.concatenate(above), np.concatenate(below)


@dataclass
class ExactObjective(Objective):
    sets: RiskSets
    predictors: Predictors
    counts: Floats
    offset: Floats | None

    def at(self, coef: Floats) -> Point:
        eta = self.predictors.combine(coef) + (0 if self.offset is None else self.offset)
        z = np.empty((*self.counts.shape, coef.shape[1]))
        for term, unit in enumerate(np.eye(coef.shape[1])):
            z[..., term] = self.predictors.combine(np.tile(unit, (len(coef), 1)))
        log_total, mean, covariance = subset_moments(self.sets, self.counts, eta, z)
        events = self.counts * self.sets.event
        found = Derivatives(self.predictors.project(events) - mean, covariance, events.sum(axis=1))
        return Point(row_dots(events, eta) - log_total, lambda: found)

    def take(self, lines: Bools) -> ExactObjective:
        offset = None if self.offset is None else self.offset[lines]
        return replace(self, predictors=self.predictors.take(lines), counts=self.counts[lines], offset=offset)

    def move(self, coef: Floats, step: Floats) -> Floats:
        """How far a step moves any two linear predictors apart."""
        move: Floats = np.ptp(self.predictors.combine(step) * (self.counts > 0), axis=1)
        return move
