"""A curve for each group, and what compares them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, TypedDict, TypeVar

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_numbers, check_choice, check_fraction, is_number
from pyimpl.core.errors import InputError, check_key, listing, warn
from pyimpl.core.inputs import Rows, survival_rows
from pyimpl.core.results import Estimate, HypothesisTest, Part, RowResult, normal_p_value, normal_quantile
from pyimpl.core.surv import Surv, refuse_entry
from pyimpl.core.types import Column, NanPolicy
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.survival.curve_limits import LIMITS, Interval
from pyimpl.survival.followed import Followed
from pyimpl.survival.group_tests import GroupTest, gray, log_rank
from pyimpl.survival.grouping import Groups, grouped_rows
from pyimpl.survival.step_curve import StepCurve, refuse_late

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pyimpl.plots.time_axis import TimeUnit

Curve = TypeVar("Curve", bound=StepCurve)

# More bands than this hide each other.
_MAX_BANDS = 4


class CurveOptions(TypedDict, total=False):
    start: float
    interval: Interval | None
    level: float
    nan_policy: NanPolicy


@dataclass(frozen=True, eq=False, repr=False)
class CurvesByGroup(RowResult, Generic[Curve]):
    """The result of `kaplan_meier` or `aalen_johansen` with `by`. `result[label]` is one group's curve.

    Attributes:
        curves: Each group's curve under its label, which is a tuple if `by` has several columns. They are sorted, or in
            a categorical's own order.
        n: The number of rows used.
        n_omitted: The number of incomplete rows left out.
    """

    curves: dict[Any, Curve]
    _groups: Groups
    _used: Rows[Surv]

    def __getitem__(self, label: Hashable) -> Curve:
        check_key(label, self.curves, "group")
        return self.curves[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.curves)

    def __len__(self) -> int:
        return len(self.curves)

    @property
    def table(self) -> pd.DataFrame:
        """The groups' tables, by group and time."""
        # A table for each group, and joining those, would take longer than the curves.
        parts, groups = [curve._table_columns for curve in self.curves.values()], self._groups.index()
        own_times = [curve._followed.times for curve in self.curves.values()]
        times, step = np.unique(np.concatenate(own_times), return_inverse=True)
        levels: Any = groups.levels if isinstance(groups, pd.MultiIndex) else [groups]
        codes: Any = groups.codes if isinstance(groups, pd.MultiIndex) else [np.arange(len(groups))]
        levels, codes = [*levels, times], [*(np.repeat(code, list(map(len, own_times))) for code in codes), step]
        index = pd.MultiIndex(levels, codes, names=[*groups.names, "time"], verify_integrity=False)
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return pd.DataFrame(columns, index, copy=False)

    def to_frame(self) -> pd.DataFrame:
        """Each group's curve at each of its times of follow-up, as a table of your own."""
        return self.table

    def at(self, times: Any, *, extend: bool = False) -> pd.DataFrame:
        """The curves at given times, as `summary(fit, times, extend)`.

        Parameters:
            times: One or more, in any order.
            extend: Carry each curve past the end of its follow-up. It is otherwise NaN there, unless all of the group
                have had an event; and a time past the end of every group is an error.

        Returns:
            A row for each group and time, with the curve, its standard error and its limits.
        """
        wanted, tables = as_numbers(times, "times"), []
        if not extend:
            refuse_late(wanted, np.unique(self._used.outcome.time), "times")
        for curve in self.curves.values():
            tables.append(curve.at(wanted, extend=True))
            if not (extend or curve._is_complete):
                tables[-1].loc[wanted > curve._followed.times[-1]] = np.nan
        return self._stacked(tables)

    def summary(self, times: Any = None, *, extend: bool = False) -> pd.DataFrame:
        """The life tables that R's `summary(fit, times, extend)` prints.

        Parameters:
            times: One or more, in any order. By default, those of each group's events.
            extend: Carry each curve past the end of its follow-up, where a time otherwise has no row.

        Returns:
            By group and time, the number at risk, those who left since the time before, and the columns of `at`.
        """
        return self._stacked(curve.summary(times, extend=extend) for curve in self.curves.values())

    def at_risk(self, times: Any) -> pd.DataFrame:
        """How many are under observation.

        Parameters:
            times: One or more, in any order.

        Returns:
            A row for each group and a column for each time: the number of rows, or the sum of their weights.
        """
        return pd.DataFrame([curve.at_risk(times) for curve in self.curves.values()], self._groups.index())

    def quantile(self, probabilities: Any = (0.25, 0.5, 0.75)) -> pd.DataFrame:
        """The times by which given shares of each group have had the event, as R's `quantile`.

        Parameters:
            probabilities: One or more shares, between 0 and 1.

        Returns:
            A row for each group and share, with the estimate and its limits. A time that is never reached is NaN.
        """
        return self._stacked(curve.quantile(probabilities) for curve in self.curves.values())

    @property
    def median(self) -> pd.DataFrame:
        """Each group's median with its limits, as R prints them."""
        return self._estimates(curve.median for curve in self.curves.values()).drop(columns="se")

    def restricted_mean(self, horizon: float, *, extend: bool = False) -> pd.DataFrame:
        """The area under each curve up to the horizon: the mean time alive, or the mean time lost to the cause.

        Parameters:
            horizon: The time at which to stop.
            extend: Carry a curve past the end of its follow-up, as R does, which is otherwise an error.

        Returns:
            A row for each group, with the estimate, its standard error and its limits.
        """
        means = []
        for label, curve in self.curves.items():
            try:
                means.append(curve.restricted_mean(horizon, extend=extend))
            except InputError as error:
                raise InputError(f"Group {label!r}: {error}", error.option) from None
        return self._estimates(means)

    def restricted_mean_difference(
        self, horizon: float, *, reference: Hashable | None = None, extend: bool = False
    ) -> pd.DataFrame:
        """Each group's restricted mean less that of the reference. The groups are taken as independent.

        Parameters:
            horizon: The time at which to stop.
            reference: The label of a group, by default the first.
            extend: Carry a curve past the end of its follow-up, which is otherwise an error.

        Returns:
            A row for each other group, with the estimate, its standard error, limits and p-value.
        """
        labels = self._groups.labels
        if len(labels) < 2 or (reference is not None and reference not in labels):
            raise InputError(
                f"reference must be one of two or more groups, and they are {listing(labels)}.", "reference"
            )
        means, base = self.restricted_mean(horizon, extend=extend), 0 if reference is None else labels.index(reference)
        value, se, lower, upper = means.to_numpy().T
        difference = value - value[base]
        # Each margin joins those of the two means (Zou and Donner 2008), which for normal limits gives normal ones.
        below, above = (
            np.hypot(value - lower, upper[base] - value[base]),
            np.hypot(upper - value, value[base] - lower[base]),
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            z = normal_quantile(self._first.level) * difference / np.where(difference > 0, below, above)
        columns = {"estimate": difference, "se": np.hypot(se, se[base]), "lower": difference - below}
        columns |= {"upper": difference + above, "p_value": np.array(list(map(normal_p_value, z)))}
        return pd.DataFrame(columns, means.index).drop(index=means.index[[base]])

    def test(self) -> GroupTest:
        """The log-rank test of Kaplan-Meier curves, or Gray's test of curves of incidence."""
        if self._first.weighted:
            raise InputError(
                "The log-rank test and Gray's do not allow for weights. Compare these curves with "
                "restricted_mean_difference.",
                "weights",
            )
        if "survival" in self._first._AT_START:
            return log_rank(self._used, self._groups, None, 0)
        refuse_entry(self._used.outcome, "Gray's test")
        return gray(self._used, self._groups, None, 0)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        labels: Mapping[Any, str] | None = None,
        time_unit: TimeUnit | None = None,
        axis_unit: TimeUnit | None = None,
        ticks: Any = None,
        risk_table: bool = True,
        bands: bool | None = None,
        censoring_marks: bool = True,
        medians: bool = False,
        cumulative: bool = False,
        p_value: bool | HypothesisTest | None = None,
    ) -> Axes:
        """The curves with their limits and p-value, over the numbers at risk, as `survminer::ggsurvplot`.

        Parameters:
            ax: The axes to draw on. By default, those of a new figure.
            labels: Names to show, under the labels of the groups.
            time_unit: That of the data: "days", "weeks", "months" or "years".
            axis_unit: Another of those, in which to show time.
            ticks: The times to mark, in the unit of the axis, which then ends at the last of them.
            risk_table: Whether to show the numbers at risk under the ticks.
            bands: Whether to show the limits. By default, for up to four groups.
            censoring_marks: Whether to mark the times of censoring, on curves that have no more than 500.
            medians: Whether to draw lines to the medians.
            cumulative: Show the risk, 1 - survival. Curves of incidence always do.
            p_value: Whether to show that of `test()`, by default if there is one; or a test of your own, such as a
                stratified one.

        Returns:
            The axes.
        """
        from pyimpl.plots.survival import plot_steps
        from pyimpl.plots.time_axis import TimeAxis

        if labels is not None and not (isinstance(labels, Mapping) and set(labels) <= set(self.curves)):
            raise InputError(f"labels must map groups to names, and the groups are {listing(self.curves)}.", "labels")
        names = dict(zip(self.curves, self._groups.titles(), strict=True)) | dict(labels or {})
        return plot_steps(
            [curve._steps(names[label], cumulative) for label, curve in self.curves.items()],
            ax,
            TimeAxis.of(time_unit, axis_unit, ticks),
            risk_table=risk_table,
            bands=len(self) <= _MAX_BANDS if bands is None else bands,
            censoring_marks=censoring_marks,
            medians=medians,
            test=p_value if isinstance(p_value, HypothesisTest) else self._shown_test(p_value),
        )

    @property
    def _first(self) -> Curve:
        return next(iter(self.curves.values()))

    def _shown_test(self, wanted: bool | None) -> GroupTest | None:
        check_choice(wanted, (None, True, False), "p_value")
        if wanted is not None:
            return self.test() if wanted else None
        try:
            return self.test()
        except InputError:
            return None

    def _stacked(self, tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
        index = self._groups.index()
        return pd.concat(list(tables), keys=index, names=index.names)

    def _estimates(self, estimates: Iterable[Estimate]) -> pd.DataFrame:
        return pd.DataFrame(list(map(astuple, estimates)), self._groups.index(), ["estimate", "se", "lower", "upper"])

    def _parts(self) -> Iterable[Part]:
        first, curves = self._first, self.curves.values()
        start = f", event-free until {first._followed.start:g}" if first._followed.start else ""
        yield f"{first._NAME} curves: {self._rows()}{start}{', weighted' if first.weighted else ''}"
        counts = pd.DataFrame([(c.n, c.n_events, c.n_competing) for c in curves], columns=["n", "events", "competing"])
        counts.index = self._groups.index()
        if "survival" in first._AT_START:
            yield f"Medians, with {first._limits()} limits. NaN is not reached:"
            yield counts.drop(columns="competing").join(self.median.rename(columns={"estimate": "median"}))
        else:
            shortest = min(curve._followed.times[-1] for curve in curves)
            risks = self.at(shortest)[["risk", "lower", "upper"]].set_axis(counts.index)
            yield f"Risks by {shortest:g}, to which all groups are followed, with {first._limits()} limits:"
            yield counts.join(risks)
        if test := self._shown_test(None):
            yield from HypothesisTest._parts(test)


def fit_curves(
    kind: type[Curve],
    surv: Surv,
    by: Column | None,
    weights: Column | None,
    start: float,
    interval: Interval | None,
    level: float,
    like: str | None,
    nan_policy: NanPolicy,
) -> Curve | CurvesByGroup[Curve]:
    """The checks and the steps that `kaplan_meier` and `aalen_johansen` share."""
    if by is None:
        rows, groups = survival_rows(surv, {}, nan_policy=nan_policy, weights=weights, takes_entry=True), None
    else:
        rows, groups, _ = grouped_rows(surv, by, nan_policy=nan_policy, weights=weights, takes_entry=True)
    check_choice(interval, (None, *LIMITS), "interval")
    check_choice(like, (None, *kind._LIKES), "like")
    level = check_fraction(level, "level")
    if not (is_number(start) and start >= 0):
        raise InputError(f"start must be one time, of 0 or more, not {start!r}.", "start")
    if start:
        rows, groups = _from_start(rows, groups, start)
    # Times that differ by rounding error are merged over all rows, before the groups are taken apart.
    everyone = Followed(FollowUp(rows.outcome), rows.weights, rows.outcome.entry, float(start))

    def curve(followed: Followed, whose: str, n_omitted: int) -> Curve:
        if followed.gap is not None and like is None:
            warn(
                f"No one{whose} is at risk from {followed.gap[0]:g} to {followed.gap[1]:g}, so the curve is unknown "
                "(NaN) from then on. Pass a later start= for the curve of those who are event-free until then."
            )
        return kind._of(followed, interval, level, like, n_omitted)

    if groups is None:
        return curve(everyone, "", rows.n_omitted)
    curves = {
        label: curve(everyone[np.flatnonzero(groups.codes == code)], f" in the group {label!r}", 0)
        for code, label in enumerate(groups.labels)
    }
    return CurvesByGroup(curves, groups, rows, n=rows.n, n_omitted=rows.n_omitted)


def _from_start(rows: Rows[Surv], groups: Groups | None, start: float) -> tuple[Rows[Surv], Groups | None]:
    """As in survfit, those who leave exactly at the start still count."""
    kept = rows.outcome.time >= start
    if not kept.any():
        raise InputError(f"No one is followed to start={start:g}. Choose an earlier one.", "start")
    if groups is not None:
        if (lost := np.setdiff1d(groups.codes, groups.codes[kept])).size:
            names = listing(groups.labels[code] for code in lost)
            raise InputError(f"No one in {names} is followed to start={start:g}. Choose an earlier one.", "start")
        groups = replace(groups, codes=groups.codes[kept])
    # The rows that left earlier are not incomplete, so they do not count as omitted.
    marks = np.delete(rows.kept, np.flatnonzero(rows.kept)[~kept])
    weights = None if rows.weights is None else rows.weights[kept]
    return Rows(rows.outcome[kept], {}, marks, rows.index[kept], weights), groups
