"""`time_roc`: every estimator behind one function."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats, check_choice, common_index, is_number
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.inputs import Rows, survival_rows
from pyimpl.core.resampling import Statistic, ones
from pyimpl.core.surv import Surv, check_horizon, followed_past, refuse_competing_risks
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.time_dependent.catalogue import ESTIMATORS
from pyimpl.time_dependent.estimator import CUMULATIVE, INCIDENT, STATIC, Controls, Definition, Estimator, Like, Problem
from pyimpl.time_dependent.inference import Inference
from pyimpl.time_dependent.inputs import covariates_among, distinct_times, marker_columns
from pyimpl.time_dependent.lddp import Sampler
from pyimpl.time_dependent.over_time import Cohort
from pyimpl.time_dependent.result import TimeROC
from pyimpl.time_dependent.sampling import Sampling


def time_roc(
    surv: Surv,
    marker: Column,
    horizons: Any,
    estimator: str = "ipcw",
    *,
    definition: Definition | None = None,
    controls: Controls = "non-cases",
    cutoff: float | None = None,
    weighting: Literal["marginal", "cox", "aalen"] | None = None,
    covariates: Any = None,
    static_horizon: float | None = None,
    span: float | None = None,
    bandwidth: Any = None,
    kernel: str | None = None,
    model: str | None = None,
    powers: Sequence[float] | None = None,
    coefficient: str | None = None,
    sampler: Sampler | None = None,
    weights: Column | None = None,
    sampling: Sampling | None = None,
    n_boot: int | None = None,
    seed: int | None = None,
    level: float = 0.95,
    like: Like = None,
    nan_policy: NanPolicy = "raise",
) -> TimeROC:
    """The ROC curve of a marker, and the area under it, at each horizon. A higher marker means a higher risk.

    The default estimator weighs an event at Z <= t by 1 / G(Z-) and a row followed past t by 1 / G(t), where G is
    the chance of staying uncensored. The AUC is the weighted share of case-control pairs in the right order, ties
    counting a half (Blanche, Dartigues and Jacqmin-Gadda 2013). Its options:

    - `weighting`: G is the Kaplan-Meier curve ("marginal"), or a "cox" or "aalen" model of censoring on the marker
      and any numeric `covariates`.
    - `cutoff`: adds `.accuracy`, the sensitivity, specificity, PPV and NPV of a marker above that value.
    - `definition="incident/static"`: cases have the event near t, within `bandwidth` or among the nearest `span` of
      the events, and controls are free of it at `static_horizon`.
    - `sampling`: a `CaseCohort`, `NestedCaseControl` or `MissingAtRandom`, where some rows have no marker.

    The other estimators take `span`, `bandwidth`, `kernel`, `model`, `powers`, `coefficient` or `sampler`, and each
    refuses what it does not use. `definition` is by default the estimator's own.

    Under competing risks, `controls` are all "non-cases" (timeROC's AUC_2, and riskRegression's) or only the
    "event-free" (AUC_1). `weights` says how many patients each row stands for. Limits come from the influence
    function where there is one, and otherwise from resampling the rows; `n_boot` asks for that many resamples.
    With under 20 cases or controls, or within four standard errors of 0 or 1, they are score limits (Newcombe 2006),
    and with under three there are none. `level` is their confidence level, and `seed` R's seed for the resamples.

    `like` gives an R package's numbers, with plain limits at any size: "timeROC" or "riskRegression" for the default
    estimator, "survivalROC" for "km" and "nearest_neighbour", "tdROC" for "conditional_probability", and
    "smoothROCtime" for "kernel_density". In timeROC an event at the horizon is no case. survivalROC and smoothROCtime
    have no limits, and get them only with `n_boot`. `nan_policy="omit"` leaves out incomplete rows.

    >>> from pyimpl import load_dataset
    >>> trial = load_dataset("pbc").head(312)
    >>> time_roc(Surv(trial.time, trial.status == 2), trial.bili, [1000, 2000])[2000]
    Estimate(value=0.8771, se=0.02284, lower=0.8323, upper=0.9219)
    """
    check_choice(estimator, ESTIMATORS, "estimator")
    check_choice(controls, ("non-cases", "event-free"), "controls")
    chosen = ESTIMATORS[estimator]
    _check_like(chosen, like)
    inference = Inference.from_options(n_boot, seed, level, like)
    definition = _definition(chosen, definition)
    options = _options(
        chosen,
        cutoff=cutoff,
        weighting=weighting,
        covariates=covariates,
        static_horizon=static_horizon,
        span=span,
        bandwidth=bandwidth,
        kernel=kernel,
        model=model,
        powers=powers,
        coefficient=coefficient,
        sampler=sampler,
        sampling=sampling,
        like=like if "like" in chosen.options else None,
    )

    columns = marker_columns(marker, covariates, weights)
    notes: dict[str, object] = {}
    if sampling is None:
        rows = survival_rows(surv, columns, nan_policy=nan_policy)
    else:
        rows, options["sampling"], n_measured = _sampled_rows(surv, columns, sampling, nan_policy)
        notes["sampling"] = f"{sampling!r} ({n_measured:,} measured)"
    if covariates is not None:
        options["covariates"] = covariates_among(rows.columns)
    _check_fit(chosen, rows)
    outcome, counts = rows.outcome, _counts(chosen, rows)
    if outcome.has_competing_risks:
        notes["controls"] = controls
    if weights is not None:
        notes["weights"] = f"total {counts.sum():g}"

    at = distinct_times(horizons, "horizons", rows.n)
    for horizon in at:
        check_horizon(outcome, horizon)
    outcome = followed_past(outcome, max(at.max(), static_horizon if is_number(static_horizon) else 0))
    # These packages keep apart times that differ by rounding error.
    time = outcome.raw_time if like in ("timeROC", "riskRegression") else outcome.time
    problem = Problem(
        time, outcome.status, rows.columns["marker"], at, definition, controls, counts, inference.stream()
    )
    estimation = chosen.prepare(problem, **options)
    estimation = replace(estimation, settings={**estimation.settings, **notes})
    cohort = Cohort(rows.index, time, outcome.status, rows.n_omitted)
    return inference.result(estimator, chosen.title, definition, estimation, cohort, at, counts)


def _having(wanted: Mapping[str, bool]) -> str:
    return listing([name for name, has in wanted.items() if has], 20)


def _definition(chosen: Estimator, definition: Definition | None) -> Definition:
    check_choice(definition, (None, CUMULATIVE, INCIDENT, STATIC), "definition")
    if definition is None or definition in chosen.definitions:
        return definition or chosen.definitions[0]
    raise InputError(
        f"The {chosen.name!r} estimator has no {definition} form, only {' and '.join(chosen.definitions)}. "
        f"For {definition}, choose from {_having({key: definition in e.definitions for key, e in ESTIMATORS.items()})}."
    )


def _check_like(chosen: Estimator, like: Like) -> None:
    check_choice(like, (None, *dict.fromkeys(name for each in ESTIMATORS.values() for name in each.likes)), "like")
    if like is not None and like not in chosen.likes:
        users = _having({key: like in estimator.likes for key, estimator in ESTIMATORS.items()})
        raise InputError(
            f"The {chosen.name!r} estimator does not use like={like!r}. Leave it out, or choose from {users}."
        )


def _options(chosen: Estimator, **given: Any) -> dict[str, Any]:
    options = {name: value for name, value in given.items() if value is not None}
    for name in options:
        if name not in chosen.options:
            users = _having({key: name in estimator.options for key, estimator in ESTIMATORS.items()})
            raise InputError(
                f"The {chosen.name!r} estimator does not use {name}=. Leave it out, or choose from {users}."
            )
    return options


def _check_fit(chosen: Estimator, rows: Rows[Surv]) -> None:
    if chosen.max_rows is not None and rows.n > chosen.max_rows:
        unlimited = _having({key: estimator.max_rows is None for key, estimator in ESTIMATORS.items()})
        raise InputError(
            f"The {chosen.name!r} estimator takes at most {chosen.max_rows:,} rows, not {rows.n:,}. "
            f"Those with no limit are {unlimited}."
        )
    if not chosen.competing_risks:
        able = _having({key: estimator.competing_risks for key, estimator in ESTIMATORS.items()})
        refuse_competing_risks(rows.outcome, f"Unlike {able}, the {chosen.name!r} estimator")


def _counts(chosen: Estimator, rows: Rows[Surv]) -> Floats:
    if "weights" not in rows.columns:
        return ones(rows.n)
    if not chosen.weighted:
        able = _having({key: estimator.weighted for key, estimator in ESTIMATORS.items()})
        raise InputError(f"The {chosen.name!r} estimator does not use weights=. Leave them out, or choose from {able}.")
    if faulty := int((rows.columns["weights"] <= 0).sum()):
        raise InputError(f"weights must be positive, but has {plural(faulty, 'value')} of 0 or less. Drop those rows.")
    return rows.columns["weights"][None]


def _sampled_rows(
    surv: Surv, columns: dict[str, Column], sampling: Sampling, nan_policy: NanPolicy
) -> tuple[Rows[Surv], Statistic, int]:
    """The whole cohort, its sampling weights, and how many rows were measured."""
    if not isinstance(sampling, Sampling):
        raise InputError(f"sampling must be a CaseCohort, NestedCaseControl or MissingAtRandom, not {sampling!r}.")
    if not isinstance(surv, Surv):
        raise InputError(f"This method needs a Surv(time, event), not a {type(surv).__name__}.")
    if "weights" in columns:
        raise InputError("Give sampling= with the whole cohort, or weights= with the measured rows, but not both.")
    marker, design = as_floats(columns["marker"], "marker"), sampling.columns()
    values = {name: as_floats(column, name) for name, column in design.items()}
    index = common_index({"outcome": surv, **columns, **design})
    measured = sampling.measured(surv.event, ~np.isnan(marker), values)
    if np.isnan(marker[measured]).all():
        raise InputError("No row that was to be measured has a marker.")
    # A row of no weight needs some marker, and one that a measured row has adds no point to the curve.
    filled = np.where(measured, marker, np.nanmin(marker[measured]))
    columns = columns | design | {"marker": filled if index is None else pd.Series(filled, index)}
    rows = survival_rows(surv, columns, nan_policy=nan_policy)
    measured = measured[rows.kept]
    weights = sampling.weights(rows.outcome, measured, {name: rows.columns[name] for name in design})
    return rows, weights, int(measured.sum())
