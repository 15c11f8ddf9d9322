"""Variance inflation factors."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError
from pyimpl.models.predictor import describe_infinite
from pyimpl.regression.fit import Fit, check_fit_with_errors
from pyimpl.regression.glm_fit import GlmFit


def vif(fit: Fit | GlmFit, *, by_term: bool = False) -> pd.Series[float]:
    """How many times each coefficient's variance is what it would be alone, as `rms::vif`.

    Parameters:
        fit: Any fit.
        by_term: Whether to give one factor for all the columns of a spline or of a factor, as `car::vif`'s GVIF (Fox
            and Monette 1992). Unlike those of its columns, it does not depend on how the term is coded.

    Returns:
        A factor for each coefficient or term, which is 1 if it is uncorrelated with the others. It is infinite for a
        collinear one, and the others are those of the model without it.

    Examples:
        >>> from pyimpl import load_dataset, logistic
        >>> vif(logistic("status == 2 ~ bili + log(bili) + age", load_dataset("pbc"))).round(2).to_dict()
        {'bili': 3.96, 'log(bili)': 4.12, 'age': 1.09}
    """
    check_choice(by_term, (True, False), "by_term")
    predictor = (fit if isinstance(fit, GlmFit) else check_fit_with_errors(fit, pooled=True)).predictor
    if predictor.infinite:
        raise InputError(f"{describe_infinite(predictor.infinite)} It has no variance to inflate.", "fit")
    columns = predictor.design.columns
    labels = np.array([column.term if by_term else column.name for column in columns], dtype=object)
    slopes, known = np.array([bool(column.parts) for column in columns], dtype=bool), predictor.coef.notna().to_numpy()
    covariance = np.asarray(predictor.covariance)[np.ix_(slopes & known, slopes & known)]
    se = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(se, se)
    if len(se) and np.linalg.matrix_rank(correlation, hermitian=True, rtol=1e-12) < len(se):
        raise InputError("The covariance is singular, as it is with fewer clusters than coefficients.", "fit")
    precision, factors = np.linalg.inv(correlation), {}
    for label in dict.fromkeys(labels[slopes]):
        own = np.ix_(*[labels[slopes & known] == label] * 2)
        factors[label] = np.linalg.det(correlation[own] @ precision[own]) if known[labels == label].all() else np.inf
    return pd.Series(factors, name="vif", dtype=float)
