"""Updates that need no patients, only what is published about the new population. Both are approximate."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from pyimpl.core.columns import check_fraction
from pyimpl.core.errors import InputError
from pyimpl.formula.design import INTERCEPT
from pyimpl.kernels.links import LINKS
from pyimpl.models.cox_model import CoxModel
from pyimpl.models.model import LogisticModel
from pyimpl.models.predictor import ByTerm
from pyimpl.regression.fit import Fit
from pyimpl.updating.kinds import as_model


def correct_intercept(model: LogisticModel | Fit, event_rate: float, mean_risk: float) -> LogisticModel:
    """Add logit(event_rate) - logit(mean_risk) to the intercept.

    The wider the spread of the risks, the further this falls short of `update(method="intercept")`.

    Parameters:
        model: A logistic model or fit.
        event_rate: The share of events in the population.
        mean_risk: The model's mean risk there.

    Returns:
        The model with the new intercept.

    Examples:
        >>> correct_intercept(LogisticModel({"(Intercept)": -2, "x": 1}), 0.5, 0.2).coef.round(3).to_dict()
        {'(Intercept)': -0.614, 'x': 1.0}
    """
    original = as_model(model)
    if not isinstance(original, LogisticModel) or INTERCEPT not in original.coef:
        raise InputError(
            "This needs a logistic model with an intercept. For a Cox model, use replace_baseline().", "model"
        )
    rates = np.array([check_fraction(event_rate, "event_rate"), check_fraction(mean_risk, "mean_risk")])
    observed, expected = LINKS[original.link].link(rates)
    coef = original.coef
    coef[INTERCEPT] += observed - expected
    return LogisticModel(replace(original.predictor, coef=coef, covariance=None), link=original.link)


def replace_baseline(
    model: CoxModel | Fit, survival: Any, means: ByTerm | float, *, horizon: float | None = None
) -> CoxModel:
    """Keep the coefficients, and put the population's Kaplan-Meier `survival` at its `means` of the terms.

    Survival at the mean is not the mean survival, so the wider the spread of the risks, the further this is from
    `update(method="baseline")`.

    Parameters:
        model: A Cox model or fit.
        survival: Survival by time, or one number.
        means: Each term's mean: of log(bili), not of bili, and for a level its share. Or the mean linear predictor.
        horizon: The time of that one number.

    Returns:
        The model with the new baseline.

    Examples:
        >>> replace_baseline(CoxModel({"age": 0.05}, {10: 0.9}, {"age": 50}), {10: 0.95}, {"age": 46})
        risk(t) = 1 - S0(t) ^ exp(LP - 2.3)
        LP = 0.05 * age
        S0(10) = 0.95
    """
    original = as_model(model)
    if not isinstance(original, CoxModel):
        raise InputError("This needs a Cox model. For a logistic model, use correct_intercept().", "model")
    if original.competing_risks:
        message = 'Kaplan-Meier survival takes competing events for censoring. Use update(method="baseline").'
        raise InputError(message, "model")
    return CoxModel(original.predictor.offsets_as_terms(), survival, means, horizon=horizon)
