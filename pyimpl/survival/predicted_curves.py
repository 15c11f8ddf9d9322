"""The survival curves that a Cox fit gives new patients."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_complete, as_numbers, check_choice, check_fraction, check_rows, is_number
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.results import Part, Result
from pyimpl.core.surv import ROUNDING
from pyimpl.core.types import Column, Floats, Ints
from pyimpl.kernels.partial_likelihood import relative_hazard
from pyimpl.survival.curve_limits import LIMITS, Interval, like_survfit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pyimpl.regression.cox_fit import CoxFit

_BEFORE_EVENTS = {"survival": 1.0, "se": 0.0, "lower": np.nan, "upper": np.nan, "cumulative_hazard": 0.0}
_MAX_DRAWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class PredictedCurves(Result):
    """The result of `survival_curves`.

    Attributes:
        table: By patient and time, the survival with its se, lower and upper, and the cumulative_hazard. Each curve has
            the times of follow-up in its stratum. Before the first event there are no limits.
        starts: By patient, the time at which the curve is 1.
        interval: The scale of the limits.
        level: Their confidence level.
    """

    table: pd.DataFrame
    starts: pd.Series[float]
    interval: str
    level: float

    def at(self, times: Any) -> pd.DataFrame:
        """The curves at chosen times, as `summary(curves, times)`.

        Parameters:
            times: One or several.

        Returns:
            The columns of `table`, by patient and time. They are NaN outside a curve's own times.
        """
        times, parts = as_numbers(times, "times"), []
        for _, start, curve in self._curves():
            values = np.vstack([list(_BEFORE_EVENTS.values()), curve])[curve.index.searchsorted(times, side="right")]
            values[(times < start) | (times > curve.index[-1] * (1 + ROUNDING))] = np.nan
            parts.append(values)
        index = pd.MultiIndex.from_product([self.starts.index, times], names=self.table.index.names)
        return pd.DataFrame(np.vstack(parts), index, self.table.columns)

    def summary(self, times: Any = None, *, extend: bool = False) -> pd.DataFrame:
        """The rows that R's `summary(curves, times, extend)` prints.

        Parameters:
            times: One or several. By default, those at which a curve falls.
            extend: Carry each curve past the end of its follow-up, where a time otherwise has no row.

        Returns:
            The columns of `table`, by patient and time.
        """
        if times is None:
            hazard = self.table["cumulative_hazard"]
            return self.table[hazard > hazard.groupby(level=0, sort=False).shift(fill_value=0)]
        table, last = self.at(times), self.table.groupby(level=0, sort=False).tail(1)
        last = last.iloc[np.repeat(np.arange(len(last)), len(table) // len(last))]
        late = table.index.get_level_values("time") > last.index.get_level_values("time")
        table[late] = last[late].to_numpy()
        return table if extend else table[~late]

    @property
    def median(self) -> pd.DataFrame:
        """By patient, the first time at which the curve, and each of its limits, is a half or less; or NaN."""
        below = (self.table[["survival", "lower", "upper"]] <= 0.5).rename(columns={"survival": "estimate"})
        times = np.where(below, self.table.index.get_level_values("time").to_numpy()[:, None], np.nan)
        return pd.DataFrame(times, below.index, below.columns).groupby(level=0, sort=False).min()

    def plot(self, ax: Axes | None = None, *, band: bool = True) -> Axes:
        """Each patient's curve, under the label of the row.

        Parameters:
            ax: The axes to draw on. By default those of a new figure.
            band: Whether to draw the limits.

        Returns:
            The axes.
        """
        from pyimpl.plots.predicted import plot_predicted_curves

        if len(self.starts) > _MAX_DRAWN:
            raise InputError(f"{len(self.starts):,} curves cannot be told apart. Choose up to {_MAX_DRAWN} patients.")
        return plot_predicted_curves(list(self._curves()), ax, band=band)

    def _parts(self) -> Iterable[Part]:
        limits = f"{100 * self.level:g}% {self.interval} limits"
        yield f"Predicted survival of {plural(len(self.starts), 'patient')}, {limits}"
        yield from ("Median time:", self.median)

    def _curves(self) -> Iterator[tuple[Any, float, pd.DataFrame]]:
        for (label, curve), start in zip(self.table.groupby(level=0, sort=False), self.starts, strict=True):
            yield label, start, curve.droplevel(0)


class _Batch(NamedTuple):
    """Patients whose curves have the same `times`, with their cumulative hazards and the variances of their logs."""

    patients: Ints
    times: Floats
    hazard: Floats
    variance: Floats


def survival_curves(
    fit: CoxFit,
    data: pd.DataFrame | None = None,
    *,
    each_stratum: bool = False,
    start: float | None = None,
    patient: str | Column | None = None,
    interval: Interval = "log-log",
    level: float = 0.95,
    like: Literal["survfit"] | None = None,
) -> PredictedCurves:
    """Each new patient's whole curve with pointwise limits, as `survfit(fit, newdata, conf.type = "log-log")`.

    Its points are those of `fit.predict_interval`. For a fit with robust errors, the baseline's part in the limits is a
    sandwich too, which in R it is not.

    Parameters:
        fit: From `cox`.
        data: The patients, with a different label for each row. By default, one at the fit's `center` in each stratum.
        each_stratum: Whether each patient gets a curve in every stratum, as in R where `data` lacks their columns.
        start: R's `start.time`: the curves are for those who are event-free up to then. With late entry, that is where
            enough patients are at risk.
        patient: R's `id`, for predictors that change: a column's name, or one label per row. Each patient's rows then
            have the start and stop of the fit's `Surv`, one following on from the other, and any status.
        interval: The scale of the limits. R's default is "log", which covers too seldom after few events.
        level: The confidence level.
        like: "survfit" gives its narrower limits for a fit with robust errors.

    Returns:
        The curves, with their medians and a plot.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> fit = cox("Surv(time, status) ~ age + sex", load_dataset("lung"))
        >>> survival_curves(fit, pd.DataFrame({"age": 60, "sex": [1, 2]})).median.estimate.tolist()
        [286.0, 428.0]
    """
    # Formulas take long to import, which those who draw a Kaplan-Meier curve need not wait for.
    from pyimpl.formula.frame import column_of
    from pyimpl.regression.cox_fit import check_cox_fit

    check_cox_fit(fit).family.check_risks()
    check_choice(interval, LIMITS, "interval")
    check_choice(like, (None, "survfit"), "like")
    check_choice(each_stratum, (True, False), "each_stratum")
    level, source = check_fraction(level, "level"), _Source(fit, data, each_stratum, like)
    if patient is None:
        if not (start is None or (is_number(start) and start >= 0)):
            raise InputError(f"start must be a time of 0 or more, not {start!r}.", "start")
        if source.labels.has_duplicates:
            raise InputError("The rows' labels name the curves, and some are the same. Reset the index.", "data")
        starts, groups = pd.Series(float(start or 0), source.labels.to_flat_index()), list(source.fixed(start or 0))
    else:
        if start is not None:
            raise InputError("With patient=, each curve starts with its first row. Leave out start=.", "start")
        if data is None or each_stratum:
            raise InputError("patient= needs data, in which each row has its own stratum.", "patient")
        starts, groups = source.changing(data, as_complete(column_of(data, patient, "patient"), "patient"))

    who = np.concatenate([np.repeat(group.patients, len(group.times)) for group in groups])
    order = np.argsort(who, kind="stable")
    times = np.concatenate([np.tile(group.times, len(group.patients)) for group in groups])[order]
    hazard, variance = (np.concatenate([group[part].ravel() for group in groups])[order] for part in (2, 3))
    # Where survival rounds to 0, it has no limits.
    survival = np.exp(-hazard)
    log_se = np.where((survival > 0) & (not fit.infinite), hazard, np.nan) * np.sqrt(np.maximum(variance, 0))
    limits = like_survfit(survival, log_se, interval, level)
    limits = {side: np.where(log_se > 0, limit, np.nan) for side, limit in limits.items()}
    starts = starts.rename("start").rename_axis("patient")
    index = pd.MultiIndex.from_arrays([starts.index.take(who[order]), times], names=["patient", "time"])
    table = pd.DataFrame({"survival": survival, "se": survival * log_se, **limits, "cumulative_hazard": hazard}, index)
    return PredictedCurves(table, starts, interval, level)


class _Source:
    """A fit, and the new rows as it reads them."""

    def __init__(self, fit: CoxFit, data: pd.DataFrame | None, each_stratum: bool, like: str | None) -> None:
        self._fit, self._fitted, self._covariance = fit, fit.at_estimate, fit.full_covariance.fillna(0).to_numpy()
        self._clusters, design = fit.by_cluster() if fit.robust and like is None else None, fit.frame.design
        self.labels: pd.Index[Any] = pd.Index(["center"])
        self._x: Floats = fit.center.to_numpy()[None]
        self._eta: Floats = np.zeros(1)
        self._stratum: Ints = np.zeros(1, np.intp)
        if (data is None or each_stratum) and any(
            label in design.strata for c in design.columns for label, _ in c.parts
        ):
            raise InputError("The fit has an effect for each stratum, so pass data that have the strata.", "data")
        if data is not None:
            self._read(data, each_stratum)
        if design.strata and (data is None or each_stratum):
            codes = np.unique(fit.frame.stratum)
            rows, self._stratum = np.repeat(np.arange(len(self._x)), len(codes)), np.tile(codes, len(self._x))
            self._x, self._eta = self._x[rows], self._eta[rows]
            strata = np.array(design.stratum_labels())[self._stratum]
            labels: list[Any] = [self.labels.to_flat_index()[rows], strata]
            self.labels = pd.Index(strata) if data is None else pd.MultiIndex.from_arrays(labels)

    def _read(self, data: pd.DataFrame, each_stratum: bool) -> None:
        fit, predictor = self._fit, self._fit.predictor
        if each_stratum:
            predictor = replace(predictor, design=replace(predictor.design, strata=()))
        eta, self._stratum = predictor.evaluate(data, fit.center.to_numpy())
        self._eta, self._x = eta - np.average(fit.frame.offset, weights=fit.frame.weights), predictor.columns(data)[0]
        self.labels = data.index
        if not len(data):
            raise InputError("There are no rows.", "data")
        if (unknown := np.isnan(self._eta) | (self._stratum < 0)).any():
            raise InputError(
                f"The fit has no prediction for the rows {listing(data.index[unknown])}. Drop them.", "data"
            )

    def fixed(self, start: float) -> Iterator[_Batch]:
        size = 0
        for code in np.unique(self._stratum).tolist():
            rows, (ties, times) = (
                np.flatnonzero(self._stratum == code),
                self._period(code, np.nextafter(start, -1), np.inf),
            )
            check_rows(size := size + len(rows) * len(times), "The table of curves")
            if not len(times):
                raise InputError(f"Follow-up ends before {start:g}. Choose an earlier start.", "start")
            hazard, variance = self._fitted.curves([ties], self._x[rows], self._covariance, clusters=self._clusters)
            yield self._at(rows, times, ties, np.outer(relative_hazard(self._eta[rows]), hazard), variance)

    def changing(self, data: pd.DataFrame, labels: pd.Series[Any]) -> tuple[pd.Series[float], list[_Batch]]:
        surv, (codes, patients) = self._fit.outcome_in(data), pd.factorize(labels)
        if surv.entry is None or np.isnan(surv.entry + surv.time).any():
            raise InputError("patient= needs a fit of Surv(start, stop, event), and both times in each row.", "patient")
        order, groups = np.lexsort((surv.time, codes)), []
        by_patient = np.split(order, np.cumsum(np.bincount(codes))[:-1])
        for code, rows in enumerate(by_patient):
            if (surv.entry[rows[1:]] != surv.time[rows[:-1]]).any():
                raise InputError(f"The rows of patient {listing(patients[[code]])} overlap, or leave a gap.", "data")
            periods = [self._period(self._stratum[row], surv.entry[row], surv.time[row]) for row in rows]
            # A curve ends with the first baseline that does.
            short = [self._end(self._stratum[row]) < surv.time[row] for row in rows]
            runs, parts = zip(*periods[: [*short, True].index(True) + 1], strict=True)
            times = np.concatenate(parts)
            times = times if any(short) else np.union1d(times, surv.time[rows[-1:]])
            if not len(times):
                raise InputError(
                    f"Follow-up ends before the rows of patient {listing(patients[[code]])} start.", "data"
                )
            at_tie = np.repeat(rows[: len(runs)], list(map(len, runs)))
            options: dict[str, Any] = {"path": (self._eta[at_tie], self._x[at_tie]), "clusters": self._clusters}
            hazard, variance = self._fitted.curves(runs, 0 * self._x[:1], self._covariance, **options)
            groups.append(self._at(np.array([code]), times, np.concatenate(runs), hazard[None], variance))
        return pd.Series([surv.entry[rows[0]] for rows in by_patient], patients), groups

    def _period(self, stratum: int, after: float, until: float) -> tuple[Ints, Floats]:
        """The ties of a stratum in a period, forward in time, and all its times of follow-up in it."""
        family, sets = self._fit.family, self._fit.family.sets
        ties = np.flatnonzero((sets.tie_stratum == stratum) & (sets.tie_time > after) & (sets.tie_time <= until))
        return ties[::-1], np.unique(
            family.time[(family.stratum == stratum) & (family.time > after) & (family.time <= until)]
        )

    def _end(self, stratum: int) -> float:
        return float(self._fit.family.time[self._fit.family.stratum == stratum].max(initial=0))

    def _at(self, patients: Ints, times: Floats, ties: Ints, hazard: Floats, variance: Floats) -> _Batch:
        step = self._fit.family.sets.tie_time[ties].searchsorted(times, side="right")
        return _Batch(patients, times, *(np.pad(values, ((0, 0), (1, 0)))[:, step] for values in (hazard, variance)))
