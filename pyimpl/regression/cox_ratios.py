"""A Cox fit against a reference: each row against other patients, and all coefficients against given values."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.arrays import reciprocal, row_dots
from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError
from pyimpl.core.resampling import ones
from pyimpl.core.results import HypothesisTest
from pyimpl.core.types import Floats, Ints
from pyimpl.regression.cox_fit import CoxFit, check_cox_fit
from pyimpl.regression.starts import read_start


def log_hazard_ratios(
    fit: CoxFit,
    data: pd.DataFrame | None = None,
    *,
    reference: Literal["sample", "strata", "zero"] | Any = "sample",
    by_term: bool = False,
) -> pd.DataFrame:
    """Each row's linear predictor against a reference, with its standard error, as `predict(fit, se.fit = TRUE)`.

    Parameters:
        fit: From `cox`.
        data: New rows. By default, those that were used.
        reference: "sample" is the fit's `center`, "strata" the weighted means of the row's own stratum, and "zero" a
            patient with all columns at 0. Or give a value for each column.
        by_term: Whether to give each term's part, as `type = "terms"`. Any offset is then left out.

    Returns:
        estimate and se, by row. With `by_term`, each of the two has a column for each term.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> fit = cox("Surv(time, status) ~ age + sex", load_dataset("lung"))
        >>> log_hazard_ratios(fit, pd.DataFrame({"age": [70], "sex": 1}), reference=[60, 1]).round(3).to_dict("list")
        {'estimate': [0.17], 'se': [0.092]}
    """
    check_cox_fit(fit).check_inference()
    check_choice(by_term, (True, False), "by_term")
    frame, coef, covariance = fit.frame, fit.predictor.values, fit.covariance.fillna(0).to_numpy()
    x, _, stratum = (frame.x, None, frame.stratum) if data is None else fit.predictor.columns(data)
    eta, center = fit.linear_predictor(data), _center(fit, reference, stratum)
    x = x - center
    if not by_term:
        estimate = eta + (fit.center.to_numpy() - center) @ coef
        return pd.DataFrame({"estimate": estimate, "se": np.sqrt(row_dots(x @ covariance, x)) + 0 * estimate})
    terms = np.array([column.term for column in frame.design.columns])
    if not len(terms):
        raise InputError("The fit has no terms.", "by_term")
    x[eta.isna().to_numpy() & ~np.isnan(x).any(axis=1)] = np.nan
    own = {str(term): terms == term for term in terms}
    parts = {("estimate", term): x[:, used] @ coef[used] for term, used in own.items()}
    for term, used in own.items():
        parts["se", term] = np.sqrt(row_dots(x[:, used] @ covariance[np.ix_(used, used)], x[:, used]))
    return pd.DataFrame(parts, eta.index)


def global_tests(fit: CoxFit, against: Any = None) -> pd.DataFrame:
    """The tests of all coefficients together that `summary(coxph(...))` prints.

    Only the Wald test and the robust score test allow for clusters and sampling weights.

    Parameters:
        fit: From `cox`.
        against: The coefficients under the null hypothesis, in order or by name. By default 0. R takes its `init`.

    Returns:
        The statistic, df and p_value of the rows likelihood_ratio, wald and score; and of robust_score, if the fit has
        robust errors.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> global_tests(cox("Surv(time, status) ~ age + sex", load_dataset("lung"))).statistic.round(2).to_dict()
        {'likelihood_ratio': 14.12, 'wald': 13.47, 'score': 13.72}
    """
    check_cox_fit(fit).check_inference()
    if fit.penalty is not None or not fit.rank:
        raise InputError("These tests need a fit that has predictors, and no penalty.", "fit")
    values = np.zeros(len(fit.coef)) if against is None else read_start(fit.family, fit.frame, against, "against")
    null = fit.of_frame(type(fit.family), fit.frame, fit.options, robust=False, init=values, max_iterations=0)
    used = fit.coef.notna().to_numpy()
    if fit.ties == "exact":
        predictors = fit.family.predictors(fit.frame.x)
        found = fit.family.derivatives(predictors, null.solution.coef, ones(fit.n), fit.frame.offset)
        scores = found.score @ predictors.loadings[0]
    else:
        scores = null.by_cluster(null.residuals("score").to_numpy() * fit.frame.weights[:, None])[1]
    score, gap = scores.sum(axis=0), (fit.coef - values).to_numpy()
    statistics = {
        "likelihood_ratio": 2 * (fit.loglik - null.loglik),
        "wald": _squared(gap[used], fit.covariance.to_numpy()[np.ix_(used, used)]),
        "score": score @ null.solution.covariance[0] @ score,
    }
    if fit.robust:
        statistics["robust_score"] = _squared(score[used], scores[:, used].T @ scores[:, used])
    tests = [HypothesisTest.chi_squared(name, statistic, fit.rank) for name, statistic in statistics.items()]
    rows = [(test.statistic, test.df, test.p_value) for test in tests]
    return pd.DataFrame(rows, list(statistics), ["statistic", "df", "p_value"])


def _center(fit: CoxFit, reference: Any, stratum: Ints) -> Floats:
    """The columns of the reference, (p,) or for each row (n, p)."""
    frame = fit.frame
    if not isinstance(reference, str):
        return read_start(fit.family, frame, reference, "reference")
    check_choice(reference, ("sample", "strata", "zero"), "reference")
    if reference != "strata":
        return fit.center.to_numpy() * (reference == "sample")
    sums = (
        pd.DataFrame(np.column_stack([frame.x, np.ones(fit.n)]) * frame.weights[:, None]).groupby(frame.stratum).sum()
    )
    own = sums.reindex(stratum).to_numpy()
    means: Floats = own[:, :-1] / own[:, -1:]
    return means


def _squared(vector: Floats, covariance: Floats) -> float:
    """Its length in the units of the covariance, whatever the units of its terms."""
    unit = reciprocal(np.sqrt(np.diag(covariance)))
    return float(vector * unit @ np.linalg.pinv(covariance * np.outer(unit, unit), hermitian=True) @ (vector * unit))
