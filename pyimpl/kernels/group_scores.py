"""Observed and expected events by group, with their covariance: the log-rank family, and that of Gray."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pyimpl.core.arrays import group_sums, reciprocal
from pyimpl.core.surv import CENSORED, COMPETING, EVENT, Surv
from pyimpl.core.types import Floats, Ints
from pyimpl.kernels.life_table import LifeTable

# Directions in which a matrix of correlations is this small hold only rounding error.
_SINGULAR = 1e-11


@dataclass(frozen=True, eq=False)
class GroupCounts:
    """Counts (groups, K) at the K times at which a stratum has an event of any kind, by `stratum` (K,) and time."""

    at_risk: Floats
    events: Floats
    competing: Floats
    stratum: Ints

    @classmethod
    def of(cls, surv: Surv, group: Ints, strata: Ints | None) -> GroupCounts:
        life, n_groups = LifeTable(surv.time), int(group.max()) + 1
        # The strata are laid end to end on one clock, so that a row is at risk over one stretch of it.
        width = len(life.times)
        offset = np.zeros(len(group), np.int64) if strata is None else strata * width
        ticks, tick = (
            (np.arange(width), life.step) if strata is None else np.unique(offset + life.step, return_inverse=True)
        )
        has_event = np.bincount(tick, surv.status != CENSORED) > 0
        passed = np.append(0, has_event.cumsum())
        if surv.entry is not None:
            first = passed[ticks.searchsorted(offset + life.times.searchsorted(surv.entry, side="right"))]
        else:
            first = (
                offset if strata is None else passed[ticks.searchsorted(np.arange(strata.max() + 1) * width)][strata]
            )
        last, size = passed[tick + 1], int(passed[-1]) + 1

        def tally(place: Ints, counted: Floats) -> Floats:
            return group_sums(counted[None], group * size + place, n_groups * size).reshape(n_groups, size)

        everyone = np.ones(len(group))
        at_risk = (tally(first, everyone) - tally(last, everyone)).cumsum(axis=1)[:, :-1]
        events, competing = (tally(last, everyone * (surv.status == kind))[:, 1:] for kind in (EVENT, COMPETING))
        return cls(at_risk, events, competing, ticks[has_event] // width)

    def among(self, groups: Sequence[int]) -> GroupCounts:
        """As if there were no other groups."""
        at_risk, events, competing = (each[list(groups)] for each in (self.at_risk, self.events, self.competing))
        kept = np.flatnonzero((events + competing).sum(axis=0))
        return GroupCounts(at_risk[:, kept], events[:, kept], competing[:, kept], self.stratum[kept])

    def before(self, values: Floats) -> Floats:
        """The sum of values (..., K) over the earlier times of the same stratum."""
        earlier: Floats = values.cumsum(axis=-1) - values
        if len(self.stratum) and self.stratum[0] != self.stratum[-1]:
            earlier -= earlier.take(self.stratum.searchsorted(self.stratum), axis=-1)
        return earlier

    def after(self, values: Floats) -> Floats:
        """The same over the later times."""
        later: Floats = values[..., ::-1].cumsum(axis=-1)[..., ::-1] - values
        if len(self.stratum) and self.stratum[0] != self.stratum[-1]:
            later -= later.take(self.stratum.searchsorted(self.stratum, side="right") - 1, axis=-1)
        return later

    def survival_before(self, hazard: Floats) -> Floats:
        """The product limit just before each time. Without entry times, no one is left after a hazard of 1."""
        return np.exp(self.before(np.log1p(-np.where(hazard < 1, hazard, 0))))


@dataclass(frozen=True, eq=False)
class GroupScores:
    """Weighted events (groups,), and the covariance of observed less expected."""

    observed: Floats
    expected: Floats
    covariance: Floats

    def chi_squared(self) -> tuple[float, int]:
        """The quadratic form, and the rank of the covariance. Without one, they are NaN and 0."""
        scale = reciprocal(np.sqrt(self.covariance.diagonal().clip(0)))
        values, vectors = np.linalg.eigh(self.covariance * np.outer(scale, scale))
        kept, along = values > _SINGULAR, (self.observed - self.expected) * scale @ vectors
        if not kept.any() or values[0] < -np.sqrt(_SINGULAR):
            return np.nan, 0
        return float(along[kept] ** 2 @ (1 / values[kept])), int(kept.sum())


Scorer: TypeAlias = Callable[[GroupCounts, float], GroupScores]


def log_rank_scores(counts: GroupCounts, rho: float) -> GroupScores:
    at_risk, events = counts.at_risk.sum(axis=0), counts.events.sum(axis=0)
    weight = counts.survival_before(events / at_risk) ** rho if rho else np.ones(len(events))
    share, spread = counts.at_risk / at_risk, weight**2 * events * _untied(events, at_risk)
    # Each variance is the sum of its group's covariances, which leaves exactly 0 for a group that is always alone.
    together = (share * spread) @ share.T
    np.fill_diagonal(together, 0)
    return GroupScores(counts.events @ weight, share @ (weight * events), np.diag(together.sum(axis=1)) - together)


def gray_scores(counts: GroupCounts, rho: float) -> GroupScores:
    """Section 2 of Gray (1988). `size` is his h: the rows that a group would have if none had ever had an event."""
    per_row, events = reciprocal(counts.at_risk), counts.events.sum(axis=0)
    ended = counts.events + counts.competing
    free_before = counts.survival_before(ended * per_row)
    free, size = free_before * (counts.at_risk - ended) * per_row, counts.at_risk / free_before
    per_size, total = reciprocal(size), size.sum(axis=0)
    remaining = size * (1 - counts.before(counts.events * per_size))
    # The pooled incidence jumps by `jump`. It can pass 1 in the tail, where few are at risk.
    jump = events / total
    spared = 1 - counts.before(jump)
    weight = np.power(spared, rho, out=np.full(len(jump), float(rho == 0)), where=spared > 0)
    hazard = np.divide(jump, spared, out=np.zeros(len(jump)), where=spared != 0)

    covariance, share = np.zeros((len(size), len(size))), size / total
    for k in range(len(size)):
        # An event in group k moves the scores at once, and again through its share of those who remain later on.
        at_once = -weight * size[k] * share
        at_once[k] += weight * size[k]
        later, ratio = counts.after(at_once * hazard), (spared - jump) * reciprocal(free[k])
        by_event, by_competing = at_once + np.where(free[k] > 0, 1 - ratio, 1) * later, ratio * later
        of_event = jump * per_size[k] * _untied(events, total * free_before[k])
        of_competing = counts.competing[k] * per_size[k] ** 2 * _untied(counts.competing[k], counts.at_risk[k])
        covariance += (by_event * of_event) @ by_event.T + (by_competing * of_competing) @ by_competing.T
    return GroupScores(counts.events @ weight, remaining @ (weight * events / remaining.sum(axis=0)), covariance)


def _untied(events: Floats, at_risk: Floats) -> Floats:
    """The share of the variance that is left when several events are drawn from one risk set."""
    left: Floats = 1 - (events - 1).clip(0) * reciprocal(at_risk - 1)
    return left
