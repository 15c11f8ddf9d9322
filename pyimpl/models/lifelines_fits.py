"""Models from the Cox fits of lifelines."""

from __future__ import annotations

import copy
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats
from pyimpl.formula.design import check_data
from pyimpl.formula.expressions import quote
from pyimpl.models.baselines import TabulatedBaseline
from pyimpl.models.conversion import check_risks_agree, check_status, kind_of, trial_horizons
from pyimpl.models.cox_model import CoxModel
from pyimpl.models.foreign_terms import translate


def from_lifelines(fitter: Any, data: pd.DataFrame) -> CoxModel:
    """The model of a fitted `CoxPHFitter`.

    It predicts what lifelines does: from Breslow's baseline, with straight lines between the times of follow-up. A
    stratum's baseline ends with its follow-up. Robust and clustered standard errors are kept; their covariances too,
    if `data` are the rows of the fit, since lifelines does not store those.

    Parameters:
        fitter: The fit, with its default baseline and no entry times.
        data: Rows to try the model on, with every level of each factor.

    Returns:
        The model, if its risks for these rows are those of lifelines.
    """
    check_data(data)
    if kind_of(fitter) != "CoxPHFitter" or fitter.baseline_estimation_method != "breslow":
        raise InputError(f"A CoxPHFitter with its default baseline is needed, not this {kind_of(fitter)}.", "fitter")
    if not hasattr(fitter, "params_"):
        raise InputError("The CoxPHFitter has not been fitted. Call its fit() first.", "fitter")
    if fitter.entry_col is not None:
        raise InputError(
            "The fit has entry times, which lifelines leaves out of its baseline hazard, so its risks are too low. "
            "Build a CoxModel from its coefficients and a baseline that allows for late entry.",
            "fitter",
        )
    if fitter.event_col in data:
        check_status(data[fitter.event_col], "lifelines takes every code but 0 for the event")
    terms, levels = translate(fitter.params_.index, data)
    curves, strata = fitter.baseline_cumulative_hazard_, fitter.strata
    baselines = {
        stratum: TabulatedBaseline(curves.index.to_numpy(float), curve.to_numpy(), curve=True, interpolated=True)
        for stratum, curve in curves.items()
    }
    first = next(iter(baselines.values()))
    build = partial(
        CoxModel,
        pd.Series(fitter.params_.to_numpy(), terms),
        center=pd.Series(fitter._norm_mean[fitter.params_.index].to_numpy(), terms),
        strata=[quote(name) for name in ([strata] if isinstance(strata, str) else strata or [])],
        levels=levels,
        covariance=_covariance(fitter, data),
    )
    model = build(baselines if strata else first)
    rows = data[model.linear_predictor(data).notna()].reset_index(drop=True)
    for horizon in trial_horizons(max(baselines.values(), key=lambda baseline: baseline.hazard[-1])):
        survival = fitter.predict_survival_function(rows, times=[horizon]).iloc[0]
        check_risks_agree(model.predict(rows, horizon=horizon), 1 - survival[rows.index], "lifelines")
    if not strata:
        return model
    # lifelines carries each stratum's baseline on to the end of the longest.
    ends = fitter._predicted_partial_hazards_.groupby(strata, observed=True)["T"].max()
    return build({stratum: _until(baselines[stratum], end) for stratum, end in ends.items()})


def _covariance(fitter: Any, data: pd.DataFrame) -> Floats:
    """`variance_matrix_` is never the sandwich. Only its diagonal is kept, so the rest is computed again, or is NaN."""
    if not (fitter.robust or fitter.cluster_col):
        return np.asarray(fitter.variance_matrix_)
    variances = fitter.standard_errors_.to_numpy() ** 2
    needed = {fitter.duration_col, fitter.event_col, fitter.weights_col, fitter.cluster_col} - {None}
    if needed <= set(data.columns) and len(data) == len(fitter.durations):
        # Reading rows changes the fitter, so a copy does it.
        again = copy.copy(fitter._model)
        with suppress(TypeError, ValueError):
            x, time, event, weights, _, _, again._clusters = again._preprocess_dataframe(data)
            x = (x[fitter.params_.index] - fitter._norm_mean) / fitter._norm_std
            sandwich: Floats = again._compute_sandwich_estimator(x, time, event, weights)
            if np.allclose(np.diag(sandwich), variances, rtol=1e-9, atol=0):
                return sandwich
    return np.where(np.eye(len(variances)), variances, np.nan)


def _until(baseline: TabulatedBaseline, end: float) -> TabulatedBaseline:
    return replace(baseline, time=baseline.time[baseline.time <= end], hazard=baseline.hazard[baseline.time <= end])
