"""Calibration over the whole range of time: observed against expected events, by Poisson regression."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyimpl.core.arrays import row_dots
from pyimpl.core.columns import as_numbers, check_fraction, check_whole
from pyimpl.core.errors import InfiniteEstimateError, InputError, plural, warn
from pyimpl.core.inputs import survival_rows
from pyimpl.core.results import Estimate, EstimateTable, Part, RowResult, normal_quantile
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.evaluation.formula_limits import estimate_table, ratio_limits
from pyimpl.evaluation.mean_fits import fit_poisson
from pyimpl.formula.bases import NaturalSpline

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID = 200


@dataclass(frozen=True, eq=False, repr=False)
class PoissonCalibration(EstimateTable, RowResult):
    """The result of `poisson_calibration`.

    Attributes:
        table: The "oe_ratio" and the "slope", which are both ideally 1.
        n_events: The number of events in the rows that were used.
        n_expected: The number that the model expects.
        n_unexposed: The number of rows that were left out because it expects none.
        level: The confidence level.
    """

    n_events: int
    n_expected: float
    n_unexposed: int
    level: float
    _event: Floats
    _log_expected: Floats
    _eta: Floats

    def curve(self, at: Column | None = None, *, n_knots: int = 4) -> pd.DataFrame:
        """The ratio of observed to expected events by the linear predictor, from a natural spline of that.

        Parameters:
            at: Values of the linear predictor, by default 200 across its range. The ratio is NaN outside that.
            n_knots: From 3 to 7, at evenly spaced quantiles from 0 to 1, as in `ns(df = n_knots - 1)`.

        Returns:
            By linear predictor, the estimate and its limits.
        """
        eta, count = self._eta, check_whole(n_knots, "n_knots", low=3, high=7)
        grid = np.linspace(eta.min(), eta.max(), _GRID) if at is None else as_numbers(at, "at")
        if len(np.unique(eta)) < count:
            raise InputError(f"The linear predictor has too few distinct values for {count} knots.", "n_knots")
        spline = NaturalSpline.learn(eta, df=count - 1)
        x, new = (np.column_stack([np.ones(len(values)), *spline.basis(values)]) for values in (eta, grid))
        new[(grid < eta.min()) | (grid > eta.max())] = np.nan
        coef, covariance = _fit(x, self._event, self._log_expected)
        middle, margin = new @ coef, normal_quantile(self.level) * np.sqrt(row_dots(new @ covariance, new))
        ratios = np.exp(np.column_stack([middle, middle - margin, middle + margin]))
        return pd.DataFrame(ratios, pd.Index(grid, name="linear_predictor"), ["estimate", "lower", "upper"])

    def plot(self, ax: Axes | None = None, *, n_knots: int = 4, label: str | None = None) -> Axes:
        """The `curve` and its band, on a log scale.

        Parameters:
            ax: The axes to draw on, or None for new ones.
            n_knots: Those of the curve.
            label: Names the model in the legend, for overlays.

        Returns:
            The axes.
        """
        from pyimpl.plots.over_time import plot_event_ratio

        return plot_event_ratio(self.curve(n_knots=n_knots), self._eta, ax, label, self.level)

    def _parts(self) -> Iterable[Part]:
        counts = f"{self._rows()}: {plural(self.n_events, 'event')}, and {self.n_expected:.4g} expected"
        yield f"Calibration over all of follow-up, by Poisson regression\n{counts}\n{100 * self.level:g}% Wald limits"
        yield self.table
        if self.n_unexposed:
            yield f"Left out, as the model expects no event: {plural(self.n_unexposed, 'row')}."


def poisson_calibration(
    surv: Surv, expected: Column, linear_predictor: Column, *, level: float = 0.95, nan_policy: NanPolicy = "raise"
) -> PoissonCalibration:
    """Observed against expected events over all of follow-up (Crowson et al. 2016; McLernon et al. 2023).

    Both rows are from `glm(event ~ ., poisson)` with log(expected) as an offset. O:E is exp of the intercept alone, and
    the slope is 1 plus the coefficient of the linear predictor. Rows in which no event is expected are left out, as
    they have no offset. It takes entry times and competing events, for which `expected` must be the hazard of the one
    cause since entry. It takes no weights.

    Parameters:
        surv: Follow-up, whose `cause` is the event of interest.
        expected: The model's cumulative hazard over each row's own follow-up, as from `fit.expected_events(data)`.
        linear_predictor: The model's, on the scale of the log hazard.
        level: The confidence level.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        O:E and the slope with their limits, and the curve of O:E by the linear predictor.

    Examples:
        >>> surv = Surv([1, 2, 3, 4], [1, 0, 1, 0])
        >>> round(poisson_calibration(surv, [0.3, 0.4, 0.3, 0.6], [1, 0.6, -0.1, 0.3])["oe_ratio"].value, 3)
        1.25
    """
    columns = {"expected": expected, "linear_predictor": linear_predictor}
    rows, level = survival_rows(surv, columns, nan_policy=nan_policy, takes_entry=True), check_fraction(level, "level")
    if negative := int((rows.columns["expected"] < 0).sum()):
        raise InputError(f"expected has {plural(negative, 'negative value')}. Pass cumulative hazards.", "expected")
    used = rows.columns["expected"] > 0
    event, (hazard, eta) = rows.outcome.event[used].astype(float), (rows.columns[name][used] for name in columns)
    if not event.any():
        raise InputError("No row in which an event is expected has one, so there is nothing to fit.")
    if not np.ptp(eta):
        raise InputError("All rows have the same linear predictor, so there is no slope.", "linear_predictor")
    if unexpected := int(rows.outcome.event[~used].sum()):
        warn(f"{plural(unexpected, 'event')} where the model expects none, as before its first event time: left out.")
    x, offset = np.column_stack([np.ones(len(eta)), eta - eta.mean()]), np.log(hazard)
    (log_ratio,), ((variance,),) = _fit(x[:, :1], event, offset)
    coef, covariance = _fit(x, event, offset)
    table = {
        "oe_ratio": ratio_limits(np.exp(log_ratio), np.sqrt(variance), level),
        "slope": Estimate.normal(1 + coef[1], np.sqrt(covariance[1, 1]), level),
    }
    counts = int(event.sum()), float(hazard.sum()), rows.n - len(eta)
    return PoissonCalibration(
        estimate_table(table), *counts, level, event, offset, eta, n=len(eta), n_omitted=rows.n_omitted
    )


def _fit(x: Floats, event: Floats, offset: Floats) -> tuple[Floats, Floats]:
    scale = np.abs(x).max(axis=0)
    fit = fit_poisson(x / scale, event, offset)
    if fit.diverging[0]:
        raise InfiniteEstimateError(
            "The Poisson fit has an infinite coefficient: the events are too few, or all at one end of the linear "
            "predictor."
        )
    return fit.coef[0] / scale, fit.covariance[0] / np.outer(scale, scale)
