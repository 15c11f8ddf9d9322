"""Product-limit estimates for many resamples at once. Counts are (B, n), and may be any weights."""

from __future__ import annotations

import copy

import numpy as np

from pyimpl.core.arrays import group_sums
from pyimpl.core.types import Bools, Floats, Ints


class LifeTable:
    """Follow-up on its K distinct `times`; `step` is each row's place among them. Curves are (B, K).

    With a `horizon`, all later times count as one, which is all that a curve up to the horizon needs.
    """

    def __init__(self, time: Floats, horizon: float = np.inf) -> None:
        self.times, self.step = np.unique(np.where(time > horizon, np.inf, time), return_inverse=True)

    def __getitem__(self, rows: Bools | Ints) -> LifeTable:
        """That of the rows at these positions, which need no new sorting."""
        subset, step = copy.copy(self), self.step[rows]
        occurs = np.bincount(step, minlength=len(self.times)) > 0
        subset.times, subset.step = self.times[occurs], (occurs.cumsum() - 1)[step]
        return subset

    def totals(self, counts: Floats) -> Floats:
        """The counts that leave at each time."""
        return group_sums(counts, self.step, len(self.times))

    def at_risk(self, counts: Floats) -> Floats:
        return np.cumsum(self.totals(counts)[:, ::-1], axis=1)[:, ::-1]

    def survival(self, counts: Floats, event: Bools) -> Floats:
        """The Kaplan-Meier curve. It stays level once no one is at risk."""
        return _product_limit(self.totals(counts * event), self.at_risk(counts))

    def censoring_survival(self, counts: Floats, censored: Bools) -> Floats:
        """The Kaplan-Meier curve of censoring, G. At a tied time, events leave its risk set first."""
        return _product_limit(self.totals(counts * censored), self.at_risk(counts) - self.totals(counts * ~censored))

    def at(self, curve: Floats, times: float | Floats, *, before: bool = False) -> Floats:
        """A survival curve at `times`, or just before them: (B,) for one time, otherwise (B, times)."""
        position = np.searchsorted(self.times, times, side="left" if before else "right")
        return np.where(position == 0, 1.0, curve[:, position - 1])


def _product_limit(events: Floats, at_risk: Floats) -> Floats:
    factors: Floats = np.divide(at_risk - events, at_risk, out=np.ones(events.shape), where=events > 0)
    return np.cumprod(factors, axis=1)
