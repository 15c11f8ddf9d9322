"""`time_roc`: every estimator behind one function."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import pandas as pd

from pyimpl.core.columns import check_choice, is_number
from pyimpl.core.errors import InputError, listing
from pyimpl.core.inputs import Rows, survival_rows
from pyimpl.core.resampling import ones
from pyimpl.core.surv import Surv, check_horizon, followed_past, refuse_competing_risks
from pyimpl.core.types import Column, Jobs, NanPolicy
from pyimpl.time_dependent.catalogue import ESTIMATORS, Estimator
from pyimpl.time_dependent.estimator import CUMULATIVE, INCIDENT, STATIC, Controls, Definition, Like, RocProblem
from pyimpl.time_dependent.inference import Inference
from pyimpl.time_dependent.inputs import covariates_among, distinct_times, marker_columns
from pyimpl.time_dependent.lddp import Sampler
from pyimpl.time_dependent.result import TimeROC
from pyimpl.time_dependent.sampling import Sampling, sampled_rows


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
    n_jobs: Jobs = None,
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
    check_choice(definition, (None, CUMULATIVE, INCIDENT, STATIC), "definition")
    check_choice(like, (None, *dict.fromkeys(name for each in ESTIMATORS.values() for name in each.likes)), "like")
    chosen, inference = ESTIMATORS[estimator], Inference(n_boot, seed, level, like, n_jobs)
    if (definition := definition or chosen.definitions[0]) not in chosen.definitions:
        raise InputError(
            f"The {estimator!r} estimator has no {definition} form, only {' and '.join(chosen.definitions)}. "
            f"For {definition}, choose from {_those_that(lambda each: definition in each.definitions)}.",
            "definition",
        )
    given = {"cutoff": cutoff, "weighting": weighting, "covariates": covariates, "static_horizon": static_horizon}
    given |= {"span": span, "bandwidth": bandwidth, "kernel": kernel, "model": model, "powers": powers}
    given |= {"coefficient": coefficient, "sampler": sampler, "sampling": sampling}
    options = {name: value for name, value in given.items() if value is not None}
    for name, value in (options | {"weights": weights, "like": like}).items():
        if value is not None:
            _check_used(chosen, name, value)

    columns = marker_columns(marker, covariates)
    notes: dict[str, object] = {}
    if sampling is None:
        rows = survival_rows(surv, columns, nan_policy=nan_policy, weights=weights)
    elif weights is None:
        rows, options["sampling"], notes["sampling"] = sampled_rows(surv, columns, sampling, nan_policy)
    else:
        raise InputError("Give sampling= with the whole cohort, or weights= with the measured rows, but not both.")
    if covariates is not None:
        options["covariates"] = covariates_among(rows.columns)
    _check_rows(chosen, rows)
    outcome, counts = rows.outcome, ones(rows.n) if rows.weights is None else rows.weights[None]
    if outcome.has_competing_risks:
        notes["controls"] = controls
    if weights is not None:
        notes["weights"] = f"total {counts.sum():g}"

    marker, at = rows.columns["marker"], distinct_times(horizons, "horizons", rows.n)
    for horizon in at:
        check_horizon(outcome, horizon)
    outcome = followed_past(outcome, max(at.max(), static_horizon if is_number(static_horizon) else 0))
    # These packages keep apart times that differ by rounding error.
    time = outcome.raw_time if like in ("timeROC", "riskRegression") else outcome.time
    problem = RocProblem(time, outcome.status, marker, at, definition, controls, counts, inference.seed, like)
    estimation = chosen.prepare(problem, **options)
    estimation = replace(estimation, settings={**estimation.settings, **notes})
    follow_up = pd.DataFrame({"time": time, "status": outcome.status}, rows.index)
    return inference.result(estimation, rows, follow_up, at, (estimator, chosen.title, definition))


def _those_that(can: Callable[[Estimator], bool]) -> str:
    return listing([name for name, estimator in ESTIMATORS.items() if can(estimator)], 20)


def _check_used(chosen: Estimator, option: str, value: object) -> None:
    if not chosen.uses(option, value):
        given = f"like={value!r}" if option == "like" else f"{option}="
        remedy = f"Leave it out, or choose from {_those_that(lambda each: each.uses(option, value))}."
        raise InputError(f"The {chosen.name!r} estimator does not use {given}. {remedy}", option)


def _check_rows(chosen: Estimator, rows: Rows[Surv]) -> None:
    if chosen.max_rows is not None and rows.n > chosen.max_rows:
        raise InputError(
            f"The {chosen.name!r} estimator takes at most {chosen.max_rows:,} rows, not {rows.n:,}. "
            f"Those with no limit are {_those_that(lambda each: each.max_rows is None)}."
        )
    if not chosen.competing_risks:
        able = _those_that(lambda each: each.competing_risks)
        refuse_competing_risks(rows.outcome, f"Unlike {able}, the {chosen.name!r} estimator")
