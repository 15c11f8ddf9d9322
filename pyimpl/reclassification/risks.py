"""Two models' risks for the same rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.inputs import check_risks, outcome_rows, refuse_horizon
from pyimpl.core.results import HypothesisTest
from pyimpl.core.surv import Surv, check_horizon, event_free, refuse_competing_risks
from pyimpl.core.types import Bools, Column, Floats, NanPolicy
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

    def event_free(self, counts: Floats) -> Floats:
        """The share of non-events (B,): Kaplan-Meier's, if there is censoring."""
        if isinstance(self.outcome, Surv):
            return self.life.at(self.life.survival(counts, self.outcome.event), self.horizon or 0)
        share: Floats = counts @ ~self.outcome / counts.sum(axis=1)
        return share

    def known_status(self, counts: Floats | None = None) -> tuple[Bools, Bools]:
        """The events and the non-events, of the data or of each line of counts. The others were censored too early."""
        if not isinstance(self.outcome, Surv):
            return self.outcome, ~self.outcome
        time, horizon = self.outcome.time, self.horizon or 0
        return self.outcome.event & (time <= horizon), event_free(time, self.outcome.status, horizon, counts)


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
    refuse_competing_risks(outcome, "Reclassification")
    return check_horizon(outcome, horizon)
