"""`time_roc`: every estimator behind one function."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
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
    """The ROC curve of a marker, and the area under it, at each horizon.

    The default estimator weighs an event at Z <= t by 1 / G(Z-) and a row followed past t by 1 / G(t), where G is the
    chance of staying uncensored. The AUC is the weighted share of case-control pairs in the right order, ties counting
    a half (Blanche, Dartigues and Jacqmin-Gadda 2013). Each estimator refuses the options that it does not use.

    Limits come from the influence function where there is one, and otherwise from resampling the rows. With under 20
    cases or controls, or within four standard errors of 0 or 1, they are score limits (Newcombe 2006), and with under
    three there are none.

    Parameters:
        surv: Follow-up. Only "ipcw" and "conditional_probability" take competing events.
        marker: One number for each row. A higher one means a higher risk.
        horizons: One time or several, in the unit of follow-up.
        estimator: "ipcw", "km", "nearest_neighbour", "chambless_diao", "conditional_probability", "mean_rank",
            "kernel_density", "heagerty_zheng", "cox_average", "absolute_risk", "fractional_polynomial" or "lddp".
        definition: Who the cases and the controls are, by default the estimator's own. With "incident/static", cases
            have the event near the horizon, and controls are free of it at `static_horizon`.
        controls: Under competing risks, all "non-cases" (timeROC's AUC_2, and riskRegression's) or only the
            "event-free" (AUC_1).
        cutoff: Adds `.accuracy`: the sensitivity, specificity, PPV and NPV of a marker above this value.
        weighting: G is the Kaplan-Meier curve ("marginal", the default), or a "cox" or "aalen" model of censoring on
            the marker and any `covariates`.
        covariates: Further numeric columns for the model of censoring.
        static_horizon: The time up to which static controls stay free of the event.
        span: The share of the data in a smoothing window.
        bandwidth: The half-width of a window, in place of `span`, in the unit of the marker or of time.
            "kernel_density" takes two, for the marker and for time.
        kernel: The weights within a bandwidth: "uniform", "epanechnikov" or "gaussian".
        model: The model of the hazard for "absolute_risk": "cox" or "aalen".
        powers: The powers of time for "fractional_polynomial", where 0 means the logarithm.
        coefficient: The Cox coefficient for "heagerty_zheng": "constant", or smoothed over time by "schoenfeld" or
            "local_cox".
        sampler: The chains of "lddp".
        weights: How many patients each row stands for.
        sampling: A `CaseCohort`, `NestedCaseControl` or `MissingAtRandom`, where some rows have no marker.
        n_boot: The number of resamples, even where there is an influence function. By default 1,000 where there is
            none.
        seed: As in R's `set.seed`. By default one is drawn, and kept in the result.
        level: The confidence level.
        like: An R package whose numbers are wanted, with plain limits at any size: "timeROC" or "riskRegression" for
            "ipcw", "survivalROC" for "km" and "nearest_neighbour", "tdROC" for "conditional_probability", and
            "smoothROCtime" for "kernel_density". In timeROC an event at the horizon is no case. survivalROC and
            smoothROCtime have no limits, and get them only with `n_boot`.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.
        n_jobs: The number of workers, -1 for one per processor, or "auto" for that if the run proves long. It changes
            no number.

    Returns:
        The AUC at each horizon with its limits, and the curves.

    Examples:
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
        raise InputError(
            "Give sampling= with the whole cohort, or weights= with the measured rows, but not both.", "weights"
        )
    if covariates is not None:
        options["covariates"] = covariates_among(rows.columns)
    _check_rows(chosen, rows)
    if rows.outcome.has_competing_risks:
        notes["controls"] = controls
    if rows.weights is not None:
        notes["weights"] = f"total {rows.weights.sum():g}"
        # Only the ratios of the weights matter, so equal ones are none.
        rows = rows if np.ptp(rows.weights) else replace(rows, weights=None)
    outcome, counts = rows.outcome, ones(rows.n) if rows.weights is None else rows.weights[None]

    marker, at = rows.columns["marker"], distinct_times(horizons, "horizons", rows.n)
    for horizon in at:
        check_horizon(outcome, horizon, option="horizons")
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
            f"Those with no limit are {_those_that(lambda each: each.max_rows is None)}.",
            "estimator",
        )
    if not chosen.competing_risks:
        able = _those_that(lambda each: each.competing_risks)
        refuse_competing_risks(rows.outcome, f"Unlike {able}, the {chosen.name!r} estimator")
