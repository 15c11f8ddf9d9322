"""Models of the chance G of staying uncensored. Every cause of failure ends follow-up without censoring it."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from pyimpl.core.resampling import ones
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.additive_hazards import AdditiveHazards
from pyimpl.kernels.life_table import LifeTable
from pyimpl.kernels.partial_likelihood import PartialLikelihood, coxph_rule, relative_hazard
from pyimpl.kernels.predictors import linear_predictor

# Where timeROC stops its model of censoring.
_COX_RULE = coxph_rule(1e-6, 20)


class Uncensored(NamedTuple):
    """G just before each row's own time (B, n), and G at any one time (B, n or 1).

    `diverging` (B,) marks the replicates whose model has an infinite coefficient.
    """

    before_own: Floats
    at: Callable[[float], Floats]
    diverging: Bools | bool = False


class MarginalCensoring:
    """The Kaplan-Meier curve of censoring."""

    def __init__(self, life: LifeTable, censored: Bools) -> None:
        self.life, self.censored = life, censored

    def fit(self, counts: Floats) -> Uncensored:
        curve = self.life.censoring_survival(counts, self.censored)
        before = np.hstack([np.ones((len(counts), 1)), curve]).take(self.life.step, axis=1)
        return Uncensored(before, lambda horizon: self.life.at(curve, horizon)[:, None])


class CoxCensoring:
    """A Cox model of censoring, with Efron's ties. Counts are whole numbers times `weights`.

    `solution` is that of the data as they are, for the centred columns `x`. Its coefficients may be infinite.
    """

    def __init__(self, time: Floats, censored: Bools, x: Floats, weights: Floats, *, like_timeroc: bool) -> None:
        self.x, self._weights = x - x.mean(axis=0), weights
        self.likelihood = PartialLikelihood(time, censored, weights=weights)
        self._times, self._end = self.likelihood.sets.tie_time[::-1], time.max()
        self._before_own = np.searchsorted(self._times, time)
        self._halved, self._slack = np.zeros(len(time), dtype=bool), 0.0
        if like_timeroc:
            # It steps back by half of the smallest gap between times, which is no step if one of them is 0.
            lag = np.diff(np.unique(time), prepend=0).min() / 2
            self._before_own = np.searchsorted(self._times, time - lag, side="right")
            # It reads a step of the baseline survival at 0 as half a step, and looks a little past each horizon.
            self._halved, self._slack = (self._before_own == 1) & (self._times[0] == 0), 1e-6
        self.solution = self.likelihood.solve(self.x, ones(len(time)), rule=_COX_RULE)

    def fit(self, counts: Floats) -> Uncensored:
        counts, solution = np.rint(counts / self._weights), self.solution
        if (counts != 1).any():
            solution = self.likelihood.solve(self.x, counts, rule=_COX_RULE)
        eta = linear_predictor(self.x, solution.coef)
        baseline, hazard = np.zeros((len(counts), len(self._times) + 1)), relative_hazard(eta)
        np.cumsum(self.likelihood.hazard_jumps(eta, counts)[:, ::-1], axis=1, out=baseline[:, 1:])
        own = baseline[:, self._before_own]
        own[:, self._halved] = -np.log((1 + np.exp(-own[:, self._halved])) / 2)

        def at(horizon: float) -> Floats:
            reach = horizon + self._slack if horizon + self._slack < self._end else horizon
            return np.exp(-baseline[:, np.searchsorted(self._times, [reach], side="right")] * hazard)

        return Uncensored(np.exp(-own * hazard), at, solution.diverging)


class AalenCensoring:
    """Aalen's model of censoring, up to `last`."""

    def __init__(self, time: Floats, censored: Bools, x: Floats, last: float) -> None:
        self._time = time
        self._model = AdditiveHazards(time, censored, x, last)

    def fit(self, counts: Floats) -> Uncensored:
        cumulative = self._model.solve(counts)
        return Uncensored(
            self._model.survival(cumulative, self._time, before=True),
            lambda horizon: self._model.survival(cumulative, horizon),
        )


CensoringModel: TypeAlias = MarginalCensoring | CoxCensoring | AalenCensoring
