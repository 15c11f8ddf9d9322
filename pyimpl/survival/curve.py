"""The Kaplan-Meier curve, and what it shares with the curve of cumulative incidence."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping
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
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.survival.curve_limits import LIMITS, Interval, covering, event_weight, like_survfit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class StepCurve(RowResult):
    """What the curves of survival and of incidence share. It keeps its columns as arrays."""

    interval: str
    beta_product: bool
    level: float
    weighted: bool
    n_events: int
    n_competing: int
    _times: Floats
    _values: dict[str, Any]
    _unit: float

    _AT_START: ClassVar[dict[str, int]]

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per time of follow-up. It is built on first use."""
        return pd.DataFrame(self._values, pd.Index(self._times, name="time"))

    def to_frame(self) -> pd.DataFrame:
        """The curve at each time of follow-up, as a table of your own."""
        return self.table.copy()

    def at(self, times: Any, *, extend: bool = False) -> pd.DataFrame:
        """The curve at given times, as `summary(fit, times, extend)`.

        Parameters:
            times: One or more, in any order.
            extend: Carry the last values past the end of follow-up, where a time is otherwise an error.

        Returns:
            A row for each time, with the curve, its standard error and its limits.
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
            points |= covering(wanted, points, observed, self._values, self.level, self._unit)
        return pd.DataFrame(points, pd.Index(wanted, name="time"))

    def at_risk(self, times: Any) -> pd.Series[Any]:
        """How many are still followed.

        Parameters:
            times: One or more, in any order.

        Returns:
            The number of rows at each time, or the sum of their weights.
        """
        wanted = as_numbers(times, "times")
        counts = np.append(self._values["at_risk"], 0)[self._times.searchsorted(wanted)]
        return pd.Series(counts, pd.Index(wanted, name="time"), name="at_risk")

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The curve with its limits. Pass the same `ax` to compare groups or causes.

        Parameters:
            ax: The axes to draw on. By default, those of a new figure.
            label: The curve's name in the legend.

        Returns:
            The axes.
        """
        from pyimpl.plots.survival import plot_steps

        return plot_steps(self.table, self.at(self._times[0] / 2), ax, label)

    @classmethod
    def _of(cls, rows: Rows[Surv], interval: Interval | None, level: float, like: str | None) -> Self:
        check_choice(interval, (None, *LIMITS), "interval")
        check_choice(like, (None, "survfit"), "like")
        level, follow_up, weights = check_fraction(level, "level"), FollowUp(rows.outcome), rows.weights
        times, columns = follow_up.life.times, cls._columns(follow_up, interval or "log", level, weights, like)
        unit = 1.0 if weights is None else event_weight(weights, follow_up.case)
        if beta_product := interval is None and like is None:
            columns |= covering(times, columns, times, columns, level, unit)
        return cls(
            interval or "log",
            beta_product,
            level,
            weighted=weights is not None,
            n_events=int(follow_up.case.sum()),
            n_competing=int(follow_up.competing.sum()),
            _times=times,
            _values=columns,
            _unit=unit,
            n=rows.n,
            n_omitted=rows.n_omitted,
        )

    @staticmethod
    @abstractmethod
    def _columns(
        follow_up: FollowUp, interval: str, level: float, weights: Floats | None, like: str | None
    ) -> dict[str, Any]:
        """Those of `table`, with survfit's limits."""

    def _rows(self) -> str:
        return f"{super()._rows()}{', weighted' if self.weighted else ''}, {plural(self.n_events, 'event')}"

    def _limits(self) -> str:
        return f"{100 * self.level:g}% {self.interval}{' and beta product' if self.beta_product else ''}"


@dataclass(frozen=True, eq=False, repr=False)
class KaplanMeier(StepCurve):
    """The result of `kaplan_meier`. Its `table` has at_risk, events, censored, survival, se, lower and upper.

    Attributes:
        interval: The scale of survfit's limits.
        beta_product: Whether those limits take the place of survfit's wherever few patients decide the curve.
        level: The confidence level.
        weighted: Whether rows have weights. The counts in `table` are then sums of weights.
        n_events: The number of rows with the event.
        n: The number of rows used.
        n_omitted: The number of incomplete rows left out.
    """

    _AT_START: ClassVar = {"survival": 1, "se": 0, "lower": 1, "upper": 1}

    def quantile(self, probabilities: Any = (0.25, 0.5, 0.75)) -> pd.DataFrame:
        """The times by which given shares have had the event, as R's `quantile`.

        Where the curve is level at exactly that share, it is the middle of the level stretch.

        Parameters:
            probabilities: One or more shares, between 0 and 1.

        Returns:
            A row for each, with the estimate and its limits. A time that is never reached is NaN.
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
    def _columns(
        follow_up: FollowUp, interval: str, level: float, weights: Floats | None, like: str | None
    ) -> dict[str, Any]:
        tallies = follow_up.tallies(weights)
        del tallies["competing"]
        at_risk, events, left = tallies["at_risk"], tallies["events"], outlasting(tallies)
        survival = np.cumprod(left / at_risk)
        with np.errstate(all="ignore"):
            variance = greenwood = np.cumsum(events / at_risk / left)
            # survfit takes whole weights for numbers of patients.
            if weights is not None and not (like and (weights % 1 == 0).all()):
                # By a row's weight, log S has Greenwood's sum so far as its derivative, less 1 / left at an event.
                squares = follow_up.tallies(weights**2)
                leaving = squares["censored"] * greenwood**2 + squares["events"] * (greenwood - 1 / left) ** 2
                variance = np.cumsum(leaving) + np.append(squares["at_risk"][1:], 0) * greenwood**2
            log_se = np.where(survival > 0, np.sqrt(variance), np.nan)
        limits = like_survfit(survival, log_se, interval, level)
        return tallies | {"survival": survival, "se": survival * log_se, **limits}

    def _parts(self) -> Iterable[Part]:
        value, lower, upper = ("not reached" if np.isnan(t) else f"{t:g}" for t in self._crossings(0.5, to_end=False))
        yield (f"Kaplan-Meier curve: {self._rows()}\nMedian {value} ({self._limits()} interval: {lower} to {upper})")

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
    weights: Column | None = None,
    interval: Interval | None = None,
    level: float = 0.95,
    like: Literal["survfit"] | None = None,
    nan_policy: NanPolicy = "raise",
) -> KaplanMeier:
    """S(t), the product of 1 - events / at_risk over the times up to t, as `survfit(surv ~ 1)`.

    The standard error is Greenwood's, and there is none where the curve is 0. The limits are survfit's, symmetric in
    log S, except where those fall short: up to about the third event, and once few remain at risk. There they are the
    beta product limits, which without censoring are the exact binomial ones.

    Parameters:
        surv: Follow-up, without competing events.
        weights: Sampling weights. The standard error is then the infinitesimal jackknife's, R's `robust = TRUE`.
        interval: R's `conf.type`. Naming one gives limits of that kind throughout.
        level: The confidence level.
        like: "survfit" gives its limits throughout. It also takes `weights` that are all whole for numbers of
            patients, with Greenwood's error.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The curve, with its limits and quantiles.

    Examples:
        >>> kaplan_meier(Surv([1, 2, 2, 4], [1, 0, 1, 0])).at([1, 3]).survival.tolist()
        [0.75, 0.5]
    """
    rows = survival_rows(surv, {}, nan_policy=nan_policy, weights=weights)
    refuse_competing_risks(rows.outcome, "The Kaplan-Meier curve")
    return KaplanMeier._of(rows, interval, level, like)


def outlasting(tallies: Mapping[str, Any]) -> Floats:
    """Those at risk at each time who have no event at it. A difference of weights might not come out as 0."""
    left: Floats = np.append(tallies["at_risk"][1:], 0.0) + tallies["censored"]
    return left
