"""What the curves of survival and of cumulative incidence share."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_numbers, check_fraction, is_number
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.results import Estimate, RowResult
from pyimpl.core.surv import ROUNDING
from pyimpl.core.types import Bools, Floats
from pyimpl.survival.curve_limits import covering, limits_of_time_lost
from pyimpl.survival.followed import Followed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pyimpl.plots.survival import Steps
    from pyimpl.plots.time_axis import TimeUnit


@dataclass(frozen=True, eq=False, repr=False)
class StepCurve(RowResult):
    """What the curves of survival and of incidence share. It keeps its columns as arrays."""

    interval: str
    beta_product: bool
    level: float
    weighted: bool
    n_events: int
    n_competing: int
    _followed: Followed
    _values: dict[str, Any]
    _like: str | None

    _NAME: ClassVar[str]
    _LIKES: ClassVar[tuple[str, ...]] = ("survfit",)
    _AT_START: ClassVar[dict[str, int]]

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per time of follow-up. It is built on first use."""
        return pd.DataFrame(self._table_columns, pd.Index(self._followed.times, name="time"))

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
        wanted = as_numbers(times, "times")
        if not extend:
            refuse_late(wanted, self._followed.times, "times")
        return pd.DataFrame(self._points(wanted), pd.Index(wanted, name="time"))

    def summary(self, times: Any = None, *, extend: bool = False) -> pd.DataFrame:
        """The life table that R's `summary(fit, times, extend)` prints.

        Parameters:
            times: One or more, in any order. By default, those of the events.
            extend: Carry the last values past the end of follow-up, where a time otherwise has no row.

        Returns:
            By time, the number at risk, those who left by each way since the time before, and the columns of `at`.
        """
        followed = self._followed
        if times is None:
            wanted = followed.times[followed.tallies["events"] + followed.tallies["competing"] > 0]
        else:
            wanted = as_numbers(times, "times")
            wanted = wanted if extend else wanted[wanted <= followed.times[-1]]
        distinct, place = np.unique(wanted, return_inverse=True)
        period, counts = distinct.searchsorted(followed.times), {"at_risk": followed.at_risk(wanted)}
        for way in filter(self._values.__contains__, ("events", "competing", "censored")):
            counts[way] = np.bincount(period, self._values[way], len(distinct))[place].astype(self._values[way].dtype)
        return pd.DataFrame(counts | self._points(wanted), pd.Index(wanted, name="time"))

    def at_risk(self, times: Any) -> pd.Series[Any]:
        """How many are under observation: those who entered before each time, and did not leave before it.

        Parameters:
            times: One or more, in any order.

        Returns:
            The number of rows at each time, or the sum of their weights.
        """
        wanted = as_numbers(times, "times")
        return pd.Series(self._followed.at_risk(wanted), pd.Index(wanted, name="time"), name="at_risk")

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

    def restricted_mean(self, horizon: float, *, extend: bool = False) -> Estimate:
        """The area under the curve from its start to the horizon, as `print(fit, rmean = horizon)`.

        Under a survival curve it is the mean time alive by then. Under one of incidence, it is the mean time lost to
        that cause.

        Parameters:
            horizon: The time at which to stop.
            extend: Carry the curve past the end of follow-up, as R does. Such a horizon is otherwise an error, unless
                everyone has had an event by then.

        Returns:
            The mean and its standard error. The limits are normal ones, unless `beta_product` and few events decide it.
        """
        followed = self._followed
        if not (is_number(horizon) and horizon > followed.start):
            raise InputError(f"horizon must be one time after {followed.start:g}, not {horizon!r}.", "horizon")
        if not (extend or self._is_complete):
            refuse_late(np.array([horizon]), followed.times, "horizon")
        if horizon > self._known_until:
            return Estimate(np.nan, np.nan, np.nan, np.nan)
        area, variance = self._area(horizon)
        found, longest = Estimate.normal(area, np.sqrt(variance), self.level), float(horizon - followed.start)
        limits = np.array([found.lower, found.upper])
        if self.beta_product:
            limits, alive = limits.clip(0, longest), "survival" in self._values
            lost, free = (longest - area, self._values["survival"]) if alive else (area, self._values["event_free"])
            if (
                few := limits_of_time_lost(lost, variance, np.nan_to_num(free), followed, horizon, self.level)
            ) is not None:
                limits = longest - few[::-1] if alive else few
        return Estimate(found.value, found.se, *limits.tolist())

    def plot(
        self,
        ax: Axes | None = None,
        *,
        label: str | None = None,
        time_unit: TimeUnit | None = None,
        axis_unit: TimeUnit | None = None,
        ticks: Any = None,
        risk_table: bool | None = None,
        bands: bool = True,
        censoring_marks: bool = True,
        medians: bool = False,
        cumulative: bool = False,
    ) -> Axes:
        """The curve with its limits, over the numbers at risk. Pass the same `ax` to compare curves or causes.

        Parameters:
            ax: The axes to draw on. By default, those of a new figure.
            label: The curve's name in the legend.
            time_unit: That of the data: "days", "weeks", "months" or "years".
            axis_unit: Another of those, in which to show time.
            ticks: The times to mark, in the unit of the axis, which then ends at the last of them.
            risk_table: Whether to show the numbers at risk. By default, in a new figure or where `ax` has them.
            bands: Whether to show the limits.
            censoring_marks: Whether to mark the times of censoring, if there are no more than 500.
            medians: Whether to draw lines to the median.
            cumulative: Show the risk, 1 - survival. A curve of incidence always does.

        Returns:
            The axes.
        """
        from pyimpl.plots.survival import plot_steps
        from pyimpl.plots.time_axis import TimeAxis

        return plot_steps(
            [self._steps(label, cumulative)],
            ax,
            TimeAxis.of(time_unit, axis_unit, ticks),
            risk_table=risk_table,
            bands=bands,
            censoring_marks=censoring_marks,
            medians=medians,
        )

    @classmethod
    def _of(cls, followed: Followed, interval: str | None, level: float, like: str | None, n_omitted: int) -> Self:
        columns, follow_up = cls._columns(followed, interval or "log", level, like), followed.follow_up
        return cls(
            interval or "log",
            interval is None and like is None,
            level,
            weighted=followed.weights is not None,
            n_events=int(follow_up.case.sum()),
            n_competing=int(follow_up.competing.sum()),
            _followed=followed,
            _values=columns | cls._unknown(columns, followed.times > _known_until(followed, like)),
            _like=like,
            n=len(follow_up.time),
            n_omitted=n_omitted,
        )

    @classmethod
    @abstractmethod
    def _columns(cls, followed: Followed, interval: str, level: float, like: str | None) -> dict[str, Any]:
        """Those of `table`, with survfit's limits."""

    @abstractmethod
    def _area(self, horizon: float) -> tuple[float, float]:
        """The area under the curve, and its variance."""

    @classmethod
    def _unknown(cls, columns: dict[str, Floats], where: Bools) -> dict[str, Floats]:
        return {name: np.where(where, np.nan, columns[name]) for name in cls._AT_START} if where.any() else {}

    @property
    def _table_columns(self) -> dict[str, Any]:
        return self._values | self._band

    @cached_property
    def _band(self) -> dict[str, Floats]:
        """The limits at every time. Most of the work of a small curve is in those of the beta product."""
        if not self.beta_product:
            return {}
        limits = covering(self._followed.times, self._values, self._followed, self.level)
        return {name: np.where(self._followed.times > self._known_until, np.nan, limits[name]) for name in limits}

    @property
    def _known_until(self) -> float:
        return _known_until(self._followed, self._like)

    @property
    def _is_complete(self) -> bool:
        """Whether all have had an event, so that the curve is known for ever."""
        return bool(self._followed.outlasting[-1] == 0)

    def _points(self, times: Floats) -> dict[str, Floats]:
        step = self._followed.times.searchsorted(times, side="right")
        points = {name: np.append(float(start), self._values[name])[step] for name, start in self._AT_START.items()}
        if self.beta_product:
            points |= covering(times, points, self._followed, self.level)
        return points | self._unknown(points, times > self._known_until)

    def _crossings(self, height: float, *, to_end: bool) -> list[float]:
        """When the share that has not had the event falls to this height, with the limits."""
        times, values, crossings = self._followed.times, self._table_columns, []
        if "survival" in values:
            curves = [values[name] for name in ("survival", "lower", "upper")]
        else:
            curves = [1 - values[name] for name in ("risk", "upper", "lower")]
        last = min(times[-1], self._known_until)
        for curve in curves:
            reached, passed = times[curve < height + ROUNDING], times[curve < height - ROUNDING]
            if not reached.size:
                crossings.append(np.nan)
            else:
                end = passed[0] if passed.size else last if to_end else reached[0]
                crossings.append(float(reached[0] + end) / 2)
        return crossings

    def _steps(self, label: str | None, cumulative: bool) -> Steps:
        from pyimpl.plots.survival import Steps

        followed, of_survival = self._followed, "survival" in self._values
        first = self._points(np.array([followed.origin + followed.times[0]]) / 2)
        names = "survival" if of_survival else "risk", "lower", "upper"
        heights = np.array([np.append(first[name], (self._values | self._band)[name]) for name in names])
        curve, lower, upper = 1 - heights[[0, 2, 1]] if cumulative and of_survival else heights
        return Steps(
            label,
            "Cumulative incidence" if cumulative or not of_survival else "Survival",
            np.append(followed.origin, followed.times),
            curve,
            lower,
            upper,
            censored=np.append(False, self._values["censored"] > 0),
            median=self.median.value,
            at_risk=followed.at_risk,
            weighted=self.weighted,
        )

    def _rows(self) -> str:
        origin = f", event-free until {self._followed.origin:g}" if self._followed.origin else ""
        return f"{super()._rows()}{origin}{', weighted' if self.weighted else ''}, {plural(self.n_events, 'event')}"

    def _limits(self) -> str:
        return f"{100 * self.level:g}% {self.interval}{' and beta product' if self.beta_product else ''}"


def refuse_late(wanted: Floats, observed: Floats, option: str) -> None:
    if (late := wanted[wanted > observed[-1]]).size:
        raise InputError(
            f"No one is followed to {listing(late.tolist())}. Follow-up runs from {observed[0]:g} to "
            f"{observed[-1]:g}. Choose earlier times, or pass extend=True to carry the curve forward.",
            option,
        )


def _known_until(followed: Followed, like: str | None) -> float:
    """The data say nothing of the hazard while no one is at risk. survfit takes it as 0."""
    return np.inf if like or followed.gap is None else followed.gap[0]
