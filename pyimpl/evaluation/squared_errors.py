"""The Brier score under censoring, with each row's influence on it (Gerds and Schumacher 2006), in O(n) a horizon.

Row i has the chance G_i = exp(-e_i L(t_i)) of being seen, with L the cumulative hazard of censoring and e_i its own
relative hazard, so its term of the score rises with L. Each row moves L by its censoring martingale, and in a Cox model
also through the coefficients. Kaplan and Meier's curve is the model with no columns. Arrays are (n,).
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pyimpl.core.errors import InfiniteEstimateError, InputError
from pyimpl.core.inputs import check_magnitude
from pyimpl.core.resampling import ones
from pyimpl.core.results import Estimate
from pyimpl.core.surv import event_free
from pyimpl.core.types import Floats, Ints
from pyimpl.kernels.censoring import CoxCensoring
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.partial_likelihood import relative_hazard
from pyimpl.kernels.separation import check_estimates


class Linearised(NamedTuple):
    """An estimate, and each row's influence on it, whose standard deviation is sqrt(n) standard errors."""

    value: float
    influence: Floats

    def estimate(self, level: float, low: float = -np.inf, high: float = np.inf) -> Estimate:
        """With normal limits, kept from `low` to `high`."""
        found = Estimate.normal(self.value, np.std(self.influence, ddof=1) / np.sqrt(len(self.influence)), level)
        return Estimate(found.value, found.se, max(found.lower, low), min(found.upper, max(high, found.value)))

    def plus(self, other: Linearised, times: float) -> Linearised:
        return Linearised(self.value + times * other.value, self.influence + times * other.influence)

    def scaled_by(self, other: Linearised) -> Linearised:
        """1 less the ratio, which is NaN if the other is 0."""
        divisor = other.value or np.nan
        ratio = self.value / divisor
        return Linearised(1 - ratio, (ratio * other.influence - self.influence) / divisor)


class SquaredErrors:
    """`weights` have a mean of 1. With `covariates` the model of censoring is Cox's, as in riskRegression."""

    def __init__(
        self,
        follow_up: FollowUp,
        weights: Floats,
        covariates: Mapping[str, Floats] | None = None,
        like: str | None = None,
    ) -> None:
        self._follow_up, self._life, self._weights = follow_up, follow_up.life, weights
        life, self._censored = follow_up.life, ~(follow_up.case | follow_up.competing)
        self._x: Floats = np.empty((len(weights), 0))
        self._hazard: Floats = np.ones(len(weights))
        self._incidence = np.append(0, follow_up.incidence(weights[None], follow_up.case))
        if covariates and self._censored.any():
            self._fit_cox(covariates, like)
            return
        self._at_risk = life.at_risk(weights[None])[0]
        self._jumps = life.totals((weights * self._censored)[None])[0] / self._at_risk
        with np.errstate(divide="ignore"):
            self._cumulative = -np.log(np.append(1, life.censoring_survival(weights[None], self._censored)))

    def _fit_cox(self, covariates: Mapping[str, Floats], like: str | None) -> None:
        life, step, weights = self._life, self._life.step, self._weights
        check_magnitude(x := np.column_stack(list(covariates.values())), list(covariates))
        model = CoxCensoring(self._follow_up.time, self._censored, x, weights, like_timeroc=False)
        try:
            check_estimates(model.likelihood, model.solution, model.x, list(covariates))
        except InfiniteEstimateError as error:
            raise InfiniteEstimateError(f"The Cox model of censoring cannot be fitted. {error}", "covariates") from None
        self._x, eta, self._jumps = model.x, model.x @ model.solution.coef[0], np.zeros(len(life.times))
        ties = life.times.searchsorted(model.likelihood.sets.tie_time)
        self._jumps[ties] = model.likelihood.hazard_jumps(eta[None], ones(len(x)))[0]
        self._hazard, self._cumulative = relative_hazard(eta), np.append(0, np.cumsum(self._jumps))
        self._at_risk = life.at_risk((weights * self._hazard)[None])[0]
        means = (life.at_risk(self._x.T * weights * self._hazard) / self._at_risk).T
        self._drift = np.insert(np.cumsum(means * self._jumps[:, None], axis=0), 0, 0, axis=0)
        # In each row's part in the score, riskRegression expects one censoring at a time, however many are tied.
        jumps = ((self._jumps > 0) / self._at_risk if like else self._jumps)[:, None]
        expected = self._hazard[:, None] * (self._x * jumps.cumsum(axis=0)[step] - (means * jumps).cumsum(axis=0)[step])
        self._on_coef = (self._censored[:, None] * (self._x - means[step]) - expected) @ model.solution.covariance[0]

    def observed_risk(self, horizon: float) -> float:
        return float(self._incidence[self._life.times.searchsorted(horizon, "right")])

    def scores(self, horizon: float, *risks: Floats | float) -> list[Linearised]:
        """The Brier score of each of some risks by the horizon."""
        follow_up, n_steps = self._follow_up, int(self._life.times.searchsorted(horizon, "right"))
        ended = ~self._censored & (self._life.step < n_steps)
        known = ended | event_free(follow_up.time, 1.0 - self._censored, horizon)
        # A row's chance has a factor from each time before its own, up to the horizon.
        reach = np.minimum(self._life.step, n_steps)
        with np.errstate(over="ignore"):
            inverse = self._weights * np.exp(np.where(known, self._hazard * self._cumulative[reach], -np.inf))
        if not np.isfinite(inverse.sum()):
            raise InputError(
                f"The model of censoring gives a row no chance of being observed by {horizon:g}. Transform extreme "
                "values of the covariates.",
                "covariates",
            )
        return [self._mean(inverse * ((ended & follow_up.case) - risk) ** 2, reach) for risk in risks]

    def _mean(self, terms: Floats, reach: Ints) -> Linearised:
        step, by_hazard = self._life.step, terms * self._hazard
        ending = np.bincount(reach, by_hazard, len(self._jumps) + 1)
        at_stake = np.cumsum(ending[:0:-1])[::-1] / self._at_risk
        through_weights = self._censored * at_stake[step] - self._hazard * np.cumsum(at_stake * self._jumps)[step]
        if self._x.size:
            through_weights += self._on_coef @ (by_hazard * self._cumulative[reach] @ self._x - ending @ self._drift)
        return Linearised(value := float(terms.mean()), terms + self._weights * (through_weights - value))
