"""Follow-up to a horizon, for many resamples at once: the observed risk, and the weights that undo censoring."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from pyimpl.core.arrays import reciprocal
from pyimpl.core.surv import CENSORED, COMPETING, EVENT, Surv, event_free
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.censoring import MarginalCensoring
from pyimpl.kernels.life_table import LifeTable


class FollowUp:
    """`case`, `competing` and `late` mark the rows with the event by the horizon, another event by then, or neither.

    The other rows were censored too early to tell. Counts are (B, n), and may be any weights.
    """

    def __init__(self, surv: Surv, horizon: float = np.inf) -> None:
        self.horizon, self.life = horizon, LifeTable(surv.time, horizon)
        self.time: Floats = self.life.times[self.life.step]
        self._status = np.where(surv.time > horizon, np.nan, surv.status)
        self._mark()

    def _mark(self) -> None:
        self.case, self.competing, self._censored = (np.equal(self._status, k) for k in (EVENT, COMPETING, CENSORED))
        self.late: Bools = np.isnan(self._status) | (self._censored & (self.time == self.horizon))

    def __getitem__(self, rows: Bools | Ints) -> FollowUp:
        """The rows at these positions, with times merged as they are in the whole."""
        subset = copy.copy(self)
        subset.time, subset.life, subset._status = self.time[rows], self.life[rows], self._status[rows]
        subset._mark()
        return subset

    def tallies(self, weights: Floats | None = None) -> dict[str, Any]:
        """How many rows are at risk at each time and how many leave by each way, or the sums of their `weights`."""
        ways = {"events": self.case, "competing": self.competing, "censored": ~(self.case | self.competing)}
        step, size = self.life.step, len(self.life.times)
        left = {
            way: np.bincount(step[rows], minlength=size) if weights is None else np.bincount(step, rows * weights)
            for way, rows in ways.items()
        }
        return {"at_risk": np.cumsum((left["events"] + left["competing"] + left["censored"])[::-1])[::-1], **left}

    def incidence(self, counts: Floats, ending: Bools) -> Floats:
        """The Aalen-Johansen curve (B, K) of the events marked `ending`. Alone, they give 1 - Kaplan-Meier."""
        hazard = self.life.totals(counts * ending) * reciprocal(self.life.at_risk(counts))
        hazard[:, 1:] *= self.life.survival(counts, self.case | self.competing)[:, :-1]
        return np.cumsum(hazard, axis=1).clip(max=1)

    def risk(self, counts: Floats) -> Floats:
        """The observed risk by the horizon, (B,). It is NaN if the last rows are censored before then."""
        reaches = counts @ (self.time >= self.horizon) > 0
        last = np.where(counts > 0, self.life.step, 0).max(axis=1, keepdims=True)
        unknown = ~reaches & ((counts > 0) & self._censored & (self.life.step == last)).any(axis=1)
        return np.where(unknown, np.nan, self.incidence(counts, self.case)[:, -1])

    def uncensored(self, counts: Floats) -> Floats:
        """G(T-) for each row, (B, n): the chance of not being censored before its time. Past the horizon, G(horizon).

        It is 0, which gives no weight, for a row censored at the horizon in a line where later rows stand for it.
        """
        uncensored = MarginalCensoring(self.life, self._censored).fit(counts).before_own
        if (at_horizon := self.late & self._censored).any():
            uncensored[:, at_horizon] *= event_free(self.time, self._status, self.horizon, counts)[:, at_horizon]
        return uncensored


def positive_rates(follow_up: FollowUp, risk: Floats, thresholds: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """True and false positives as shares of all rows, each (B, thresholds), for a risk at or above each threshold.

    They split the share of positive rows by the observed risk among those rows (Vickers et al. 2008), and are NaN
    where that is unknown. At a threshold of 0 everyone is positive.
    """
    true, positive = np.zeros((2, len(counts), len(thresholds)))
    for k, threshold in enumerate(thresholds):
        treated = counts * (risk >= threshold)
        positive[:, k] = treated.sum(axis=1) / counts.sum(axis=1)
        true[:, k] = positive[:, k] * follow_up.risk(treated)
    return true, positive - true
