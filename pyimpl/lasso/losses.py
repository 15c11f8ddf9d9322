"""What the solver asks of a family, at the linear predictors (B, n) of B sets of row counts."""

from __future__ import annotations

import numpy as np
from scipy import special

from pyimpl.core.arrays import reciprocal, row_dots
from pyimpl.core.types import Floats
from pyimpl.kernels.likelihood import RowLikelihood
from pyimpl.kernels.partial_likelihood import PartialLikelihood, relative_hazard
from pyimpl.kernels.predictors import Predictors
from pyimpl.regression.family import Family


class Columns(Predictors):
    """Columns z (1 or B, m, n) as they are, since the penalty would not be the same in another basis."""

    def __init__(self, z: Floats) -> None:
        self.z, self.shared, self.n_terms, self._mix = z, len(z) == 1, z.shape[1], None


class Loss:
    """The log-likelihood for each unit of weight. `saturated` (B,) is the most that it could be."""

    def __init__(self, family: Family, counts: Floats) -> None:
        weighted = family.weighted(counts)
        self.family, self.counts, self.total = family, counts, weighted.sum(axis=1)
        self.shares, self.saturated = weighted / self.total[:, None], np.zeros(len(counts))
        if isinstance(family, PartialLikelihood):
            self._slots, self._events = family.denominators(counts), self.shares * family.sets.event
            self.saturated = _saturated(family, counts) / self.total + np.log(self.total) * self._events.sum(axis=1)

    def at(self, eta: Floats) -> tuple[Floats, Floats]:
        """Its value (B,), and its derivative by each row's linear predictor (B, n)."""
        if isinstance(self.family, RowLikelihood):
            terms = self.family.terms(eta, eta[:, :0])
            return row_dots(self.shares, terms.loglik), self.shares * terms.score[0]
        score = relative_hazard(eta)
        score *= self.shares
        totals = self._slots.totals(score)
        score *= self._slots.spread(*totals.reciprocals(1))
        score /= self.total[:, None]
        return row_dots(self._events, eta) - totals.log_sum() / self.total, np.subtract(self._events, score, out=score)

    def information(self, columns: Columns, eta: Floats) -> Floats:
        """Minus its second derivatives by the coefficients of some columns, (B, m, m)."""
        point = self.family.objective(columns, self.counts, eta).at(np.zeros((len(eta), columns.n_terms)))
        information: Floats = point.derivatives().information / self.total[:, None, None]
        return information


class CoxDeviance:
    """Twice what a partial likelihood falls short of a perfect ordering's, in one set of counts (n,)."""

    def __init__(self, family: PartialLikelihood, counts: Floats) -> None:
        self._slots, self._weighted = family.denominators(counts[None]), family.weighted(counts[None])
        self._events, self._saturated = self._weighted[0] * family.sets.event, _saturated(family, counts[None])
        self._weights = self._slots.by_tie(self._slots.weight)[self._slots.tie_of_each, 0]

    def __call__(self, eta: Floats, hazard: Floats) -> Floats:
        """For each column of linear predictors (n, k), and of their relative hazards."""
        denominators = self._slots.each(*self._slots.sums(self._weighted, hazard))
        deviance: Floats = 2 * (self._saturated - self._events @ eta + self._weights @ np.log(denominators))
        return deviance


def _saturated(family: PartialLikelihood, counts: Floats) -> Floats:
    """The partial likelihood if each tie's events had equal hazards, far above those of all who outlast them."""
    weight, size = family.sets.events(family.weighted(counts)), family.sets.events(counts)
    logs = special.xlogy(weight, weight)
    if family.efron:
        logs += weight * reciprocal(size) * (special.gammaln(size + 1) - special.xlogy(size, size))
    saturated: Floats = -logs.sum(axis=0)
    return saturated
