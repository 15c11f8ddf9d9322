"""How much each row moves the estimates of a partial likelihood: their derivatives by its case weight."""

import numpy as np

from pyimpl.core.resampling import ones
from pyimpl.core.types import Floats
from pyimpl.kernels.fine_gray import WithCompeting
from pyimpl.kernels.partial_likelihood import AtEstimate


class Influences(AtEstimate):
    """Where competing events stay at risk, these allow for the estimate of their weights."""

    def on_score(self) -> Floats:
        """(n, p), not multiplied by the case weights."""
        score, slots = self.score(), self._slots
        if isinstance(slots, WithCompeting):
            scores, means = self._scores(), slots.mixed(self._sums, *self._squares[:2])
            score += slots.through_censoring(scores, means)
            score -= slots.through_censoring(scores, self._jumps[0][..., None], self._centred)
        return score

    def on_hazards(self, by_tie: Floats, new: Floats, on_coef: Floats) -> Floats:
        """On m sums over the baseline's jumps, each times `by_tie` (ties, m), and (n, m) with the case weights.

        Each sum is a part of the hazard of a row with the columns `new` (m, p), so `by_tie` holds its relative hazard.
        `on_coef` (n, p) is each row's influence on the coefficients.
        """
        sets, slots, weights = self._likelihood.sets, self._slots, self._likelihood.weighted(ones(len(self._centred)))
        by_place, (c0, c1, _) = np.zeros((slots.n_places, 1, by_tie.shape[1])), self._squares
        by_place[slots.place[:-1, 0], 0] = by_tie
        jumps, at_risk = slots.by_tie(self._jumps[0]), by_place * c0[..., None]
        influence: Floats = slots.spread(at_risk, by_place[slots.shared] * c1[..., None])[0]
        influence *= -self._hazard[:, None]
        influence[sets.event_rows] += (by_tie * (jumps / sets.events(weights)))[sets.tie_of_row[sets.event_rows]]
        if isinstance(slots, WithCompeting):
            influence -= slots.through_censoring(self._scores(), at_risk)
        influence *= weights.T
        means = slots.by_tie(slots.mixed(self._sums, c0, c1))[:, 0]
        influence += on_coef @ ((new - self._center).T * (jumps.T @ by_tie) - means.T @ by_tie)
        return influence

    def _scores(self) -> Floats:
        return self._likelihood.weighted(ones(len(self._centred))) * self._hazard
