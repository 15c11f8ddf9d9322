"""The limits of measures at a horizon that have a formula, and so need no resampling."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.results import Estimate
from pyimpl.core.types import Bools, Floats
from pyimpl.evaluation.measures import Measures
from pyimpl.evaluation.patients import Patients
from pyimpl.evaluation.squared_errors import SquaredErrors
from pyimpl.survival.followed import Followed
from pyimpl.survival.incidence import incidence_table


def estimate_table(rows: Mapping[Any, Estimate]) -> pd.DataFrame:
    values = np.array([[row.value, row.se, row.lower, row.upper] for row in rows.values()])
    return pd.DataFrame(values, pd.Index(list(rows)), ["estimate", "se", "lower", "upper"])


def ratio_limits(ratio: float, log_se: float, level: float) -> Estimate:
    """Limits that are symmetric on the log scale. The standard error is the ratio's own."""
    log = Estimate.normal(np.log(ratio), log_se, level)
    return Estimate(float(ratio), float(ratio * log_se), float(np.exp(log.lower)), float(np.exp(log.upper)))


def observed_risk(cohort: Patients, level: float, rows: Bools | None = None) -> Estimate:
    """Of all rows or some, with log-log limits unless no one or everyone has the event.

    It is NaN if the last rows are censored too early.
    """
    follow_up, weights = cohort.follow_up, cohort.row_weights
    if rows is not None:
        follow_up, weights = follow_up[rows], weights[rows]
    observed = follow_up.risk(weights[None])[0]
    curve = incidence_table(Followed(follow_up, None if cohort.uneven is None else weights), "log-log", level)
    known = curve["se"][-1] > 0 and not np.isnan(observed)
    return Estimate(observed, *(curve[column][-1] if known else np.nan for column in ("se", "lower", "upper")))


def observed_over_expected(cohort: Patients, risk: Floats, level: float) -> Estimate:
    observed = observed_risk(cohort, level)
    expected = float(np.average(risk, weights=cohort.uneven))
    return ratio_limits(observed.value / expected, observed.se / observed.value, level)


def formula_table(measures: Measures, table: pd.DataFrame, level: float) -> pd.DataFrame:
    """A table of estimates, with the limits of those rows that have a formula."""
    values = table.to_numpy(copy=True)
    for name, found in _by_formula(measures, set(table.index[np.isfinite(values[:, 0])]), level).items():
        values[table.index.get_loc(name), 1:] = found.se, found.lower, found.upper
    return pd.DataFrame(values, table.index, table.columns)


def _by_formula(measures: Measures, names: Collection[str], level: float) -> dict[str, Estimate]:
    cohort, found = measures.cohort, {}
    if "oe_ratio" in names:
        found["oe_ratio"] = observed_over_expected(cohort, measures.risk, level)
    if "brier" in names or "scaled_brier" in names:
        errors = SquaredErrors(cohort.follow_up, cohort.row_weights)
        brier, null = errors.scores(cohort.follow_up.horizon, measures.risk, cohort.event_rate)
        found |= {"brier": brier.estimate(level, 0, 1), "scaled_brier": brier.scaled_by(null).estimate(level, high=1)}
    if "calibration_slope" in names:
        slope = measures.whole.slope
        se = slope.se[0] if cohort.uneven is None else measures.whole.robust_slope_se()
        found["calibration_slope"] = Estimate.normal(slope.estimate[0], se, level)
    return {name: estimate for name, estimate in found.items() if name in names}
