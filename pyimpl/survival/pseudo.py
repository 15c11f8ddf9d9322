"""Pseudo-values: what each patient adds to the observed risk, by the jackknife."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyimpl.core.arrays import reciprocal
from pyimpl.core.inputs import survival_rows
from pyimpl.core.surv import Surv, check_horizon
from pyimpl.core.types import Floats, NanPolicy
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.models.model import by_horizon


class Jackknife:
    """The Aalen-Johansen risk without each row in turn, in O(n) for each horizon.

    Before the row's own time the curve is that with one fewer at risk, which all such rows share. After it the hazards
    are those of the whole, so the rest of the curve is the whole's, scaled to those who are still free of any event.
    """

    def __init__(self, follow_up: FollowUp) -> None:
        tallies, self._times, self._step = follow_up.tallies(), follow_up.life.times, follow_up.life.step
        at_risk, events, failures = tallies["at_risk"], tallies["events"], tallies["events"] + tallies["competing"]
        self._risk, free = _curves(events / at_risk, failures / at_risk)
        others, step = reciprocal(at_risk - 1.0), self._step
        self._one_fewer, one_fewer_free = _curves(events * others, failures * others)
        own_events, own_failures = events[step] - follow_up.case, failures[step] - follow_up.case - follow_up.competing
        self._at_exit = self._one_fewer[step] + one_fewer_free[step] * own_events * others[step]
        self._scale = one_fewer_free[step] * (1 - own_failures * others[step]) * reciprocal(free)[step + 1]

    def pseudo_values(self, horizon: float) -> Floats:
        reached, step = self._times.searchsorted(horizon, "right"), self._step
        risk = self._risk[reached]
        of_early = self._at_exit + self._scale * (risk - self._risk[step + 1])
        values: Floats = risk + (len(step) - 1) * (risk - np.where(step < reached, of_early, self._one_fewer[reached]))
        return values


def _curves(of_event: Floats, of_any: Floats) -> tuple[Floats, Floats]:
    """From hazards (K,), the risk and the share that is free of any event, at the start and after each time."""
    free = np.append(1, np.cumprod(1 - of_any))
    return np.append(0, np.cumsum(free[:-1] * of_event)), free


def pseudo_values(surv: Surv, horizon: Any, *, nan_policy: NanPolicy = "raise") -> Any:
    """n F - (n - 1) F(-i) for each row i, with F the observed risk by the horizon, as `prodlim::jackknife`.

    F is the Aalen-Johansen risk, or without competing events 1 less Kaplan-Meier, and F(-i) is the same without the
    row. A pseudo-value stands in for a 0/1 outcome that censoring may hide, and can lie outside 0 to 1 (Andersen, Klein
    and Rosthoj 2003). The values are exact, and take O(n log n) time. They allow for competing events, but not for
    weights or entry times.

    Parameters:
        surv: Follow-up, whose `cause` is the event of interest.
        horizon: The time by which the event occurs, or several.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        A Series by row, or a table with a column for each of several horizons.

    Examples:
        >>> pseudo_values(Surv([1, 2, 3, 4], [1, 0, 1, 0]), 3).round(3).tolist()
        [1.0, 0.5, 1.5, -0.5]
    """
    rows = survival_rows(surv, {}, nan_policy=nan_policy)
    jackknife = Jackknife(FollowUp(rows.outcome))

    def values_at(at: object) -> Floats:
        return jackknife.pseudo_values(check_horizon(rows.outcome, at, needs_controls=False))

    return by_horizon(values_at, horizon, rows.index, "pseudo_value")
