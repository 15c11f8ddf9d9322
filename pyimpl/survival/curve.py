"""The Kaplan-Meier curve, and what it shares with the curve of cumulative incidence."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_numbers, check_choice, check_fraction
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.inputs import Rows, survival_rows
from pyimpl.core.results import Estimate, Part, RowResult
from pyimpl.core.surv import ROUNDING, Surv, refuse_competing_risks
from pyimpl.core.types import Floats, NanPolicy
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.survival.curve_limits import LIMITS, Interval, covering, like_survfit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class StepCurve(RowResult):
    """What the curves of survival and of incidence share. `table` has one row per time of follow-up.

    With `beta_product`, those limits take the place of the `interval` ones wherever few patients decide the curve.
    """

    _times: Floats
    _values: dict[str, Any]
    interval: str
    beta_product: bool
    level: float

    _AT_START: ClassVar[dict[str, int]]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Built on first use, since on a small cohort that takes as long as the curve."""
        return pd.DataFrame(self._values, pd.Index(self._times, name="time"))

    def to_frame(self) -> pd.DataFrame:
        """The curve at each time of follow-up, as a table of your own."""
        return self.table.copy()

    def at(self, times: Any, *, extend: bool = False) -> pd.DataFrame:
        """The curve, its standard error and its limits at `times`, in the order given.

        A time past the end of follow-up is an error, unless `extend` carries the last values forward.
        """
        wanted, observed = as_numbers(times, "times"), self._times
        if not extend and (late := wanted[wanted > observed[-1]]).size:
            raise InputError(
                f"No one is followed to {listing(late.tolist())}. Follow-up runs from {observed[0]:g} to "
                f"{observed[-1]:g}. Choose earlier times, or pass extend=True to carry the curve forward.",
                "times",
            )
        step = observed.searchsorted(wanted, side="right")
        points = {name: np.append(float(start), self._values[name])[step] for name, start in self._AT_START.items()}
        if self.beta_product:
            points |= covering(wanted, points, observed, self._values, self.level)
        return pd.DataFrame(points, pd.Index(wanted, name="time"))

    def at_risk(self, times: Any) -> pd.Series[int]:
        """How many are still followed at `times`."""
        wanted = as_numbers(times, "times")
        counts = np.append(self._values["at_risk"], 0)[self._times.searchsorted(wanted)]
        return pd.Series(counts, pd.Index(wanted, name="time"), name="at_risk")

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The curve with its limits. Pass the same `ax` to compare groups or causes."""
        from pyimpl.plots.survival import plot_steps

        return plot_steps(self.table, self.at(self._times[0] / 2), ax, label)

    @classmethod
    def _of(cls, rows: Rows[Surv], interval: Interval | None, level: float, like: str | None) -> Self:
        check_choice(interval, (None, *LIMITS), "interval")
        check_choice(like, (None, "survfit"), "like")
        level, follow_up = check_fraction(level, "level"), FollowUp(rows.outcome)
        times, columns = follow_up.life.times, cls._columns(follow_up, interval or "log", level)
        if beta_product := interval is None and like is None:
            columns |= covering(times, columns, times, columns, level)
        return cls(times, columns, interval or "log", beta_product, level, n=rows.n, n_omitted=rows.n_omitted)

    @staticmethod
    @abstractmethod
    def _columns(follow_up: FollowUp, interval: str, level: float) -> dict[str, Any]:
        """Those of `table`, with survfit's limits."""

    def _limits(self) -> str:
        return f"{100 * self.level:g}% {self.interval}{' and beta product' if self.beta_product else ''}"


@dataclass(frozen=True, eq=False, repr=False)
class KaplanMeier(StepCurve):
    """The result of `kaplan_meier`."""

    _AT_START: ClassVar = {"survival": 1, "se": 0, "lower": 1, "upper": 1}

    def quantile(self, probabilities: Any = (0.25, 0.5, 0.75)) -> pd.DataFrame:
        """The times by which those shares have had the event, as R's `quantile`; NaN if never reached.

        Where the curve is level at exactly that share, it is the middle of the level stretch.
        """
        shares = [check_fraction(share, "probabilities") for share in as_numbers(probabilities, "probabilities")]
        rows = [self._crossings(1 - share, to_end=True) for share in shares]
        return pd.DataFrame(rows, pd.Index(shares, name="probability"), ["estimate", "lower", "upper"])

    @property
    def median(self) -> Estimate:
        """The median that R prints. Unlike `quantile`, it takes the start of a stretch that ends the curve."""
        value, lower, upper = self._crossings(0.5, to_end=False)
        return Estimate(value, np.nan, lower, upper)

    @staticmethod
    def _columns(follow_up: FollowUp, interval: str, level: float) -> dict[str, Any]:
        tallies = follow_up.tallies()
        del tallies["competing"]
        at_risk, events = tallies["at_risk"].astype(np.float64), tallies["events"]
        survival = np.cumprod((at_risk - events) / at_risk)
        with np.errstate(all="ignore"):
            log_se = np.where(survival > 0, np.sqrt(np.cumsum(events / (at_risk * (at_risk - events)))), np.nan)
        return (
            tallies | {"survival": survival, "se": survival * log_se} | like_survfit(survival, log_se, interval, level)
        )

    def _parts(self) -> Iterable[Part]:
        value, lower, upper = ("not reached" if np.isnan(t) else f"{t:g}" for t in self._crossings(0.5, to_end=False))
        yield (
            f"Kaplan-Meier curve: {self._rows()}, {plural(self.table['events'].sum(), 'event')}\n"
            f"Median {value} ({self._limits()} interval: {lower} to {upper})"
        )

    def _crossings(self, height: float, *, to_end: bool) -> list[float]:
        times, crossings = self._times, []
        for name in ("survival", "lower", "upper"):
            curve = self._values[name]
            reached, passed = times[curve < height + ROUNDING], times[curve < height - ROUNDING]
            if not reached.size:
                crossings.append(np.nan)
            else:
                end = passed[0] if passed.size else times[-1] if to_end else reached[0]
                crossings.append(float(reached[0] + end) / 2)
        return crossings


def kaplan_meier(
    surv: Surv,
    *,
    interval: Interval | None = None,
    level: float = 0.95,
    like: Literal["survfit"] | None = None,
    nan_policy: NanPolicy = "raise",
) -> KaplanMeier:
    """S(t), the product of 1 - events / at_risk over the times up to t, as `survfit(surv ~ 1)`.

    The standard error is Greenwood's, and there is none where the curve is 0. The limits at `level` are survfit's,
    symmetric in log S, except where those fall short: up to about the third event, and once few remain at risk. There
    they are the beta product limits, which without censoring are the exact binomial ones.

    `like="survfit"` gives survfit's limits throughout. So does naming an `interval`, which is R's `conf.type`.
    `nan_policy="omit"` leaves out the rows that lack a time or an event. The result has the curve and its quantiles.

    >>> kaplan_meier(Surv([1, 2, 2, 4], [1, 0, 1, 0])).at([1, 3]).survival.tolist()
    [0.75, 0.5]
    """
    rows = survival_rows(surv, {}, nan_policy=nan_policy)
    refuse_competing_risks(rows.outcome, "The Kaplan-Meier curve")
    return KaplanMeier._of(rows, interval, level, like)
