"""The partial likelihood of the risk by a horizon: Cox's, or with competing events that of Fine and Gray (1999).

A row with a competing event at T stays in the risk set of each later time t, with the weight G(t-) / G(T-) that it
would still be followed. G is the Kaplan-Meier curve of censoring in the same resample. As with survival::finegray
and coxph, tied events are Efron's.
"""

from __future__ import annotations

import numpy as np

from pyimpl.core.arrays import reciprocal
from pyimpl.core.types import Floats
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.partial_likelihood import AtEstimate, PartialLikelihood
from pyimpl.kernels.risk_sets import Denominators, RowCells


class FineGray(PartialLikelihood):
    """Follow-up cut off at its horizon. With no competing event this is the Cox model."""

    def __init__(self, follow_up: FollowUp, weights: Floats | None = None) -> None:
        super().__init__(np.minimum(follow_up.time, follow_up.horizon), follow_up.case, weights=weights)
        self.follow_up = follow_up

    def baseline(self, eta: Floats, counts: Floats) -> Floats:
        """The cumulative hazard by the horizon, (B,), of a row with a linear predictor of 0."""
        hazard: Floats = self.hazard_jumps(eta, counts).sum(axis=1)
        return hazard

    def log_hazard(self, x: Floats, coef: Floats, covariance: Floats, new: Floats) -> tuple[Floats, Floats]:
        """The log cumulative hazard at the rows of `new` (m, p), and its standard error.

        `coef` (p,) and `covariance` are those of a fit to x (n, p), on the data as they are.
        """
        center, stratum = x.mean(axis=0), np.zeros(len(new), dtype=np.intp)
        eta = (x - center) @ coef
        se = AtEstimate(self, x, eta).log_hazard_se(covariance, new, stratum, np.inf)
        return np.log(self.baseline(eta[None], np.ones((1, len(x))))) + (new - center) @ coef, se

    def denominators(self, counts: Floats) -> Denominators:
        return _WithCompeting(self, counts) if self.follow_up.competing.any() else super().denominators(counts)


class _WithCompeting(Denominators):
    """Risk sets that also hold the rows whose competing event came earlier."""

    def __init__(self, likelihood: FineGray, counts: Floats) -> None:
        sets, follow_up = likelihood.sets, likelihood.follow_up
        super().__init__(sets, counts, likelihood.weights, efron=True)
        uncensored = follow_up.uncensored(likelihood.weighted(counts))
        # A competing event is at risk again at the ties before the one that it joins. Cell 0 has the other rows.
        self._exits = RowCells(self.place, sets.tie_of_row * follow_up.competing, self.n_places + 1)
        self._at_exit = reciprocal(uncensored) * follow_up.competing
        an_event = np.empty(sets.n_ties, dtype=np.intp)
        an_event[sets.tie_of_row[sets.event_rows]] = sets.event_rows
        self._at_tie = self.by_place(uncensored.take(an_event, axis=1).T)

    def sums(self, score: Floats, z: Floats | None = None) -> tuple[Floats, Floats]:
        at_risk, tied = super().sums(score, z)
        earlier = self.accumulate(self._exits.sums(score * self._at_exit, z)[1:], forward_in_time=True)
        at_risk += earlier * (self._at_tie if z is None else self._at_tie[..., None])
        return at_risk, tied

    def spread(self, at_risk: Floats, tied: Floats) -> Floats:
        at_tie, at_exit = (
            values.reshape(values.shape + (1,) * (tied.ndim - 2)) for values in (self._at_tie, self._at_exit)
        )
        later = np.concatenate([np.zeros((1, *at_risk.shape[1:])), self.accumulate(at_risk * at_tie)])
        return super().spread(at_risk, tied) + at_exit * self._exits.by_row(later)
