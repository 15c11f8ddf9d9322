"""What pooling needs from the results of statsmodels, which is not imported."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import optimize

from pyimpl.core.errors import InputError
from pyimpl.core.types import Bools, Floats
from pyimpl.imputation.rubin import Analyses
from pyimpl.models.conversion import kind_of


def is_statsmodels(result: object) -> bool:
    return type(result).__module__.startswith("statsmodels.") and hasattr(result, "cov_params")


def statsmodels_analyses(results: Sequence[Any], dfcom: float | None) -> Analyses:
    first = results[0]
    for number, result in enumerate(results, 1):
        if _described(result) != _described(first):
            raise InputError(
                f"Fit {number} differs from the first in its kind, outcome, terms or number of rows. Fit the same "
                "model to every imputed data set.",
                "fits",
            )
        if (exog := result.model.exog) is not None and np.linalg.matrix_rank(exog / _sizes(exog)) < exog.shape[1]:
            raise InputError(
                f"Fit {number} has collinear terms, to which statsmodels gives arbitrary estimates. Drop one.", "fits"
            )
    estimates = np.array([np.ravel(np.asarray(result.params), order="F") for result in results])
    try:
        covariances = np.array([np.asarray(result.cov_params()) for result in results])
    except (ValueError, AttributeError) as error:
        raise InputError(f"These fits have no covariance to pool: {error}", "fits") from error
    if dfcom is None:
        events = getattr(first.model, "status", None)
        dfcom = max(first.df_resid if events is None else events.sum() - estimates.shape[1], 1)
    return Analyses(_names(first), estimates, covariances, np.full(estimates.shape[1], dfcom, dtype=float))


def check_same_bases(results: Sequence[Any]) -> None:
    """The first fit's formula must give each other fit's columns from that fit's data."""
    first = results[0]
    for number, result in enumerate(results[1:], 2):
        if (table := getattr(result.model.data, "frame", None)) is None or result.model.exog is None:
            continue
        rows = table if len(table) == len(result.model.exog) else table.loc[result.model.data.row_labels]
        try:
            both = first.predict(rows), first.predict(result.model.exog, transform=False)
            by_first, own = (getattr(each, "predicted_values", each) for each in both)
            same = np.allclose(by_first, own, rtol=1e-9, atol=1e-12)
        # A spline refuses values beyond its knots, with an error of the formula library's own class.
        except Exception:
            same = False
        if not same:
            raise InputError(
                f"Fit {number} learnt other knots or centres than the first, so their coefficients mean different "
                'things. State those in the formula. like="mice" averages them all the same.',
                "fits",
            )


def slopes_of(result: Any) -> Bools:
    """The parameters that multiply a column which is not constant."""
    varies, size = np.ptp(result.model.exog, axis=0) > 0, np.size(result.params)
    repeated = np.tile(varies, np.shape(result.params)[1] if np.ndim(result.params) == 2 else 1)
    return np.pad(repeated, (0, size - len(repeated)))


def loglik_at(result: Any, values: Floats | None) -> float:
    """The greatest log-likelihood with the slopes held at their `values`, or with None that of the fit."""
    if values is None:
        return float(result.llf)
    free = ~slopes_of(result)

    def loss(others: Floats) -> float:
        trial = values.copy()
        trial[free] = others
        return -float(result.model.loglike(trial))

    start = values[free]
    return -float(optimize.minimize(loss, start, method="BFGS", jac="3-point").fun if free.any() else loss(start))


def _names(result: Any) -> list[str]:
    params = result.params
    if np.ndim(params) == 2:
        levels = getattr(params, "columns", range(params.shape[1]))
        return [f"{name} ({level})" for level in levels for name in result.model.exog_names]
    return list(map(str, getattr(params, "index", result.model.exog_names)))


def _described(result: Any) -> tuple[Any, ...]:
    model, family = result.model, getattr(result.model, "family", None)
    kinds = map(kind_of, (model, family, getattr(family, "link", None)))
    return *kinds, model.endog_names, _names(result), np.shape(model.endog)


def _sizes(x: Floats) -> Floats:
    return np.where(x.any(axis=0), np.abs(x).max(axis=0), 1)
