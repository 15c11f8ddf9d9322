"""The Aalen-Johansen curve of cumulative incidence."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.arrays import reciprocal
from pyimpl.core.columns import check_fraction
from pyimpl.core.errors import plural
from pyimpl.core.inputs import survival_rows
from pyimpl.core.resampling import ones
from pyimpl.core.results import describe_rows, normal_quantile, show
from pyimpl.core.surv import Surv
from pyimpl.core.types import NanPolicy
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.survival.curve import read_interval, read_steps, with_beta_product
from pyimpl.survival.curve_limits import LIMITS, Interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AT_START = {"risk": 0, "se": 0, "lower": 0, "upper": 0, "competing_risk": 0, "event_free": 1}


@dataclass(frozen=True, eq=False)
class AalenJohansen:
    """The result of `aalen_johansen`. `table` has one row per time of follow-up.

    `risk` is that of the event of interest, `competing_risk` that of any other event, and `event_free` the rest.
    With `beta_product`, those limits take the place of the `interval` ones wherever few patients decide the curve.
    """

    table: pd.DataFrame
    interval: str
    beta_product: bool
    level: float
    n: int
    n_omitted: int

    def at(self, times: Any, *, extend: bool = False) -> pd.DataFrame:
        """The risk, its standard error and its limits at `times`, in the order given, with the two other shares.

        A time past the end of follow-up is an error, unless `extend` carries the last values forward.
        """
        steps = read_steps(self.table, _AT_START, times, extend=extend)
        return with_beta_product(steps, self.table, self.level) if self.beta_product else steps

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The risk over time, with its limits. Pass the same `ax` to compare groups or causes."""
        from pyimpl.plots.survival import plot_incidence

        return plot_incidence(self.table, self.at(self.table.index[0] / 2), ax, label)

    def __repr__(self) -> str:
        events, competing = (int(self.table[name].sum()) for name in ("events", "competing"))
        quarters = np.unique(self.table.index[-1] * np.array([0.25, 0.5, 0.75, 1]))
        kind = f"{self.interval} and beta product" if self.beta_product else self.interval
        return (
            f"Aalen-Johansen curve: {describe_rows(self.n, self.n_omitted)}, {plural(events, 'event')}, "
            f"{plural(competing, 'competing event')}\n{100 * self.level:g}% {kind} limits\n\n"
            f"{show(self.at(quarters))}"
        )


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
    interval, beta_product = read_interval(interval, like)
    level = check_fraction(level, "level")
    rows = survival_rows(surv, {}, nan_policy=nan_policy)
    table = incidence_table(FollowUp(rows.outcome), interval, level)
    table = with_beta_product(table, table, level) if beta_product else table
    return AalenJohansen(table, interval, beta_product, level, rows.n, rows.n_omitted)


def incidence_table(follow_up: FollowUp, interval: str, level: float) -> pd.DataFrame:
    """The curve at each time, with survfit's limits."""
    life, counts, ended = follow_up.life, ones(len(follow_up.time)), follow_up.case | follow_up.competing
    at_risk, event_free = life.at_risk(counts)[0], life.survival(counts, ended)[0]
    events, competing, censored = (
        life.totals(counts * rows)[0] for rows in (follow_up.case, follow_up.competing, ~ended)
    )
    risk, competing_risk = (follow_up.incidence(counts, rows)[0] for rows in (follow_up.case, follow_up.competing))

    # The variance sums a (F(t) - F(u))^2 - 2 b (F(t) - F(u)) + c over u. It is built up from the jumps of F, since
    # expanding the square would cancel.
    jump = np.diff(risk, prepend=0)
    a = (events + competing) * reciprocal(at_risk * (at_risk - events - competing))
    b, c = jump / at_risk, jump**2 * (at_risk - events) * reciprocal(at_risk * events)
    earlier_a, earlier_b = np.cumsum(a) - a, np.cumsum(b) - b
    linear = np.cumsum(jump * earlier_a)
    variance = np.cumsum(jump * (2 * linear - jump * earlier_a - 2 * earlier_b) + c)
    se = np.where((event_free == 0) & (competing_risk == 0), 0, np.sqrt(variance.clip(0)))
    with np.errstate(all="ignore"):
        margin = normal_quantile(level) * se / risk
        lower, upper = (np.where(se == 0, risk, LIMITS[interval](risk, side * margin)).clip(0, 1) for side in (-1, 1))
    tallies = {"at_risk": at_risk, "events": events, "competing": competing, "censored": censored}
    curves = dict(zip(_AT_START, (risk, se, lower, upper, competing_risk, event_free), strict=True))
    return pd.DataFrame(
        {name: tally.astype(int) for name, tally in tallies.items()} | curves, pd.Index(life.times, name="time")
    )
