"""Two models' risks for the same rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.arrays import reciprocal
from pyimpl.core.inputs import check_risks, outcome_rows, refuse_horizon
from pyimpl.core.results import HypothesisTest
from pyimpl.core.surv import Surv, check_horizon, event_free
from pyimpl.core.types import Bools, Column, Floats, NanPolicy
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.life_table import LifeTable


@dataclass(frozen=True)
class RiskPair:
    """`risks` takes counts (B, n) to the old and new risks, each (1 or B, n), and marks diverging refits (B,).

    Those have failed, unless it `keeps_diverging` as nricens does. `likelihood_ratio` is the test of nested fits.
    """

    outcome: Bools | Surv
    horizon: float | None
    index: pd.Index[Any]
    n_omitted: int
    refitted: bool
    risks: Callable[[Floats], tuple[Floats, Floats, Bools]]
    keeps_diverging: bool = False
    likelihood_ratio: HypothesisTest | None = None

    @cached_property
    def life(self) -> LifeTable:
        assert isinstance(self.outcome, Surv)
        return LifeTable(self.outcome.time, self.horizon or 0)

    @cached_property
    def competing(self) -> FollowUp | None:
        """The follow-up, if it has a competing event by the horizon. One who had that is a non-event."""
        if not (isinstance(self.outcome, Surv) and self.outcome.has_competing_risks):
            return None
        follow_up = FollowUp(self.outcome, self.horizon or 0)
        return follow_up if follow_up.competing.any() else None

    def event_free(self, counts: Floats) -> Floats:
        """The share of non-events (B,): with censoring Kaplan-Meier's, or Aalen-Johansen's if events compete."""
        if self.competing:
            return 1 - self.competing.incidence(counts, self.competing.case)[:, -1]
        if isinstance(self.outcome, Surv):
            return self.life.at(self.life.survival(counts, self.outcome.event), self.horizon or 0)
        share: Floats = counts @ ~self.outcome / counts.sum(axis=1)
        return share

    def known_status(self, counts: Floats | None = None) -> tuple[Bools, Bools]:
        """The events and the non-events, of the data or of each line of counts. The others were censored too early."""
        if not isinstance(self.outcome, Surv):
            return self.outcome, ~self.outcome
        time, horizon = self.outcome.time, self.horizon or 0
        free = event_free(time, self.outcome.status, horizon, counts)
        return self.outcome.event & (time <= horizon), free | self.competing.competing if self.competing else free

    def with_competing(self, counts: Floats) -> tuple[Floats, Floats]:
        """The events and the non-events (B, n), weighted to undo censoring, which some non-events escape early."""
        assert self.competing
        known = counts * reciprocal(self.competing.uncensored(counts))
        return known * self.competing.case, known * (self.competing.competing | self.competing.late)


def given_risks(
    outcome: Column | Surv,
    old: Column,
    new: Column,
    horizon: object,
    positive: Hashable | None,
    nan_policy: NanPolicy,
) -> RiskPair:
    rows = outcome_rows(outcome, {"old": old, "new": new}, horizon=horizon, positive=positive, nan_policy=nan_policy)
    risks = check_risks(rows.columns["old"], "old")[None], check_risks(rows.columns["new"], "new")[None]
    at = read_horizon(rows.outcome, horizon)
    return RiskPair(
        rows.outcome, at, rows.index, rows.n_omitted, False, lambda counts: (*risks, np.zeros(len(counts), bool))
    )


def read_horizon(outcome: Bools | Surv, horizon: object) -> float | None:
    if not isinstance(outcome, Surv):
        refuse_horizon(horizon)
        return None
    return check_horizon(outcome, horizon)
