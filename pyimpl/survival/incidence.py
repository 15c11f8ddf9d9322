"""The Aalen-Johansen curve of cumulative incidence."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from pyimpl.core.arrays import reciprocal
from pyimpl.core.errors import plural
from pyimpl.core.inputs import survival_rows
from pyimpl.core.results import Part
from pyimpl.core.surv import Surv
from pyimpl.core.types import NanPolicy
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.survival.curve import StepCurve
from pyimpl.survival.curve_limits import Interval, like_survfit


def incidence_table(follow_up: FollowUp, interval: str, level: float) -> dict[str, Any]:
    """The columns of the curve, with survfit's limits."""
    tallies = follow_up.tallies()
    at_risk, events, competing = (tallies[name].astype(np.float64) for name in ("at_risk", "events", "competing"))
    event_free = np.cumprod((at_risk - events - competing) / at_risk)
    before = np.append(1, event_free[:-1]) / at_risk
    risk, competing_risk = (np.cumsum(before * count).clip(max=1) for count in (events, competing))

    # The variance sums a (F(t) - F(u))^2 - 2 b (F(t) - F(u)) + c over u. It is built up from the jumps of F, since
    # expanding the square would cancel.
    jump, a = before * events, (events + competing) * reciprocal(at_risk * (at_risk - events - competing))
    b, c = jump / at_risk, jump * before * (at_risk - events) / at_risk
    earlier_a, earlier_b = np.cumsum(a) - a, np.cumsum(b) - b
    linear = np.cumsum(jump * earlier_a)
    variance = np.cumsum(jump * (2 * linear - jump * earlier_a - 2 * earlier_b) + c)
    se = np.where((event_free == 0) & (competing_risk == 0), 0, np.sqrt(variance.clip(0)))
    limits = like_survfit(risk, se * reciprocal(risk), interval, level)
    return tallies | {"risk": risk, "se": se, **limits, "competing_risk": competing_risk, "event_free": event_free}


@dataclass(frozen=True, eq=False, repr=False)
class AalenJohansen(StepCurve):
    """The result of `aalen_johansen`.

    `risk` is that of the event of interest, `competing_risk` that of any other event, and `event_free` the rest.
    """

    _AT_START: ClassVar = {"risk": 0, "se": 0, "lower": 0, "upper": 0, "competing_risk": 0, "event_free": 1}
    _columns = staticmethod(incidence_table)

    def _parts(self) -> Iterable[Part]:
        events, competing = (int(self.table[name].sum()) for name in ("events", "competing"))
        counts = f"{self._rows()}, {plural(events, 'event')}, {plural(competing, 'competing event')}"
        yield f"Aalen-Johansen curve: {counts}\n{self._limits()} limits"
        yield self.at(np.unique(self.table.index[-1] * np.array([0.25, 0.5, 0.75, 1])))


def aalen_johansen(
    surv: Surv,
    *,
    interval: Interval | None = None,
    level: float = 0.95,
    like: Literal["survfit"] | None = None,
    nan_policy: NanPolicy = "raise",
) -> AalenJohansen:
    """The risk of the event by time t where other events can prevent it, as `survfit` on a factor of causes.

    F(t) is the sum of S(u-) events / at_risk over the times u up to t, with S the Kaplan-Meier curve of any event
    (Aalen and Johansen 1978). With no competing event it is 1 - S. The standard error is the delta method's, which
    is also R's infinitesimal jackknife. The limits at `level` are survfit's, symmetric in log F, except where few
    patients decide the curve. The options are those of `kaplan_meier`, and so are the limits there.

    >>> aalen_johansen(Surv([1, 2, 3, 4], [2, 1, 0, 1], cause=1)).at([2, 4]).risk.tolist()
    [0.25, 0.75]
    """
    return AalenJohansen._of(survival_rows(surv, {}, nan_policy=nan_policy), interval, level, like)
