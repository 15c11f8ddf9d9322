"""The partial likelihood of the risk by a horizon: Cox's, or with competing events that of Fine and Gray (1999).

A row with a competing event at T stays in the risk set of each later time t, with the weight G(t-) / G(T-) that it
would still be followed. G is the Kaplan-Meier curve of censoring in the same resample. As with survival::finegray
and coxph, tied events are Efron's.
"""

from __future__ import annotations

from typing import cast

import numpy as np

from pyimpl.core.arrays import group_sums, reciprocal
from pyimpl.core.resampling import ones
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.partial_likelihood import PartialLikelihood, relative_hazard
from pyimpl.kernels.risk_sets import Denominators, RiskSets


class FineGray(PartialLikelihood):
    """Follow-up cut off at its horizon. With no competing event this is the Cox model."""

    def __init__(self, follow_up: FollowUp) -> None:
        super().__init__(np.minimum(follow_up.time, follow_up.horizon), follow_up.case)
        self._follow_up = follow_up

    def baseline(self, eta: Floats, counts: Floats) -> Floats:
        """The cumulative hazard by the horizon, (B,), of a row with a linear predictor of 0."""
        hazard: Floats = self.hazard_jumps(eta, counts).sum(axis=1)
        return hazard

    def log_hazard(self, x: Floats, coef: Floats, covariance: Floats, new: Floats) -> tuple[Floats, Floats]:
        """The log cumulative hazard at the rows of `new` (m, p), and its standard error (Tsiatis 1981).

        `coef` (p,) and `covariance` are those of a fit to x (n, p), on the data as they are.
        """
        center = x.mean(axis=0)
        z, slots = (x - center)[self.sets.order].T, self.denominators(ones(len(x)))
        total, sums = slots.moments(relative_hazard(coef @ z)[None], z[None])
        jumps = 1 / total[0]
        baseline = jumps.sum()
        gradient = new - center - sums[:, 0] @ jumps**2 / baseline
        variance = jumps @ jumps / baseline**2 + (gradient @ covariance * gradient).sum(axis=1)
        return np.log(baseline) + (new - center) @ coef, np.sqrt(variance)

    def denominators(self, counts: Floats) -> Denominators:
        if self._follow_up.competing.any():
            return _WithCompeting(self.sets, counts, self._follow_up)
        return super().denominators(counts)


class _WithCompeting(Denominators):
    """Risk sets that also hold the rows whose competing event came earlier. `counts` are in the caller's order."""

    def __init__(self, sets: RiskSets, counts: Floats, follow_up: FollowUp) -> None:
        super().__init__(sets, counts[:, sets.order], np.ones(sets.n), efron=True)
        uncensored = follow_up.uncensored(counts)[:, sets.order]
        # Sorted rows run back in time, so these run forward.
        self._rows = np.flatnonzero(follow_up.competing[sets.order])[::-1]
        self._n_earlier = np.searchsorted(follow_up.time[sets.order[self._rows]], sets.tie_time)[self.tie]
        self._at_exit = reciprocal(uncensored[:, self._rows])
        self._at_slot = np.take_along_axis(uncensored, sets.with_tie[self.tie], axis=1)

    def take(self, lines: Bools) -> _WithCompeting:
        subset = cast(_WithCompeting, super().take(lines))
        subset._n_earlier, subset._at_exit, subset._at_slot = (
            part[lines] for part in (self._n_earlier, self._at_exit, self._at_slot)
        )
        return subset

    def moments(self, score: Floats, z: Floats) -> tuple[Floats, Floats]:
        total, sums = super().moments(score, z)
        weighted = score[:, self._rows] * self._at_exit
        running = np.zeros((len(sums) + 1, len(score), len(self._rows) + 1))
        running[0, :, 1:], running[1:, :, 1:] = weighted, weighted * z[..., self._rows].transpose(1, 0, 2)
        earlier = self._at_slot * np.take_along_axis(np.cumsum(running, axis=2), self._n_earlier[None], axis=2)
        return total + earlier[0], sums + earlier[1:]

    def spread(self, values: Floats) -> Floats:
        totals = super().spread(values)
        by_exit = group_sums(values * self._at_slot, self._n_earlier, len(self._rows) + 1)
        totals[:, self._rows] += self._at_exit * np.cumsum(by_exit[:, :0:-1], axis=1)[:, ::-1]
        return totals
