"""Tests of several coefficients at once, after imputation (van Buuren 2018, section 5.3)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError, listing
from pyimpl.core.resampling import ones
from pyimpl.core.results import Part, Result
from pyimpl.core.types import Bools, Floats
from pyimpl.explanation.profile import likelihood_of
from pyimpl.imputation.glm_fits import is_within, mean_logliks
from pyimpl.imputation.pooled_fit import PooledFit
from pyimpl.imputation.rubin import Analyses, Pooling
from pyimpl.imputation.statsmodels_results import is_statsmodels, loglik_at, slopes_of
from pyimpl.kernels.rubin import adjusted_df, mean_of
from pyimpl.regression.comparison import likelihood_ratio_test
from pyimpl.regression.fit import Fit
from pyimpl.regression.glm_fit import GlmFit
from pyimpl.regression.hypotheses import Roles, wald_statistic

_METHODS = {"D1": "the pooled covariance", "D2": "pooled Wald statistics", "D3": "pooled likelihood ratios"}


class _FTest(NamedTuple):
    statistic: float
    df1: int
    df2: float
    riv: float


@dataclass(frozen=True, eq=False, repr=False)
class PooledTests(Result):
    """The result of `pooled_test`. Its last row compares the two fits, or else tests all predictors together.

    Attributes:
        table: For each test, the F statistic, df1, df2, the p_value, and the relative increase in variance, riv.
        method: "D1", "D2" or "D3".
        m: The number of imputations.
    """

    table: pd.DataFrame
    method: str
    m: int

    @property
    def statistic(self) -> float:
        """That of the last row."""
        return float(self.table["statistic"].iloc[-1])

    @property
    def p_value(self) -> float:
        """That of the last row."""
        return float(self.table["p_value"].iloc[-1])

    def _parts(self) -> Iterable[Part]:
        yield f"F tests from {_METHODS[self.method]} ({self.method}) of {self.m:,} imputations:"
        yield self.table
        if self.table["statistic"].isna().any():
            yield "There is no test of collinear terms, of an infinite estimate, or with too few clusters."
        if self.method == "D1" and (self.table["df2"] == 4).any():
            yield "Where df1 (m - 1) is 4, so is df2, however little is missing. More imputations give more power."


def pooled_test(
    larger: Pooling, smaller: Pooling | None = None, *, method: Literal["D1", "D2", "D3"] = "D1"
) -> PooledTests:
    """F tests that several coefficients are all 0, as mice's `D1`, `D2` and `D3`.

    D1 is the Wald test in which every coefficient has the same share of missing information (Li, Raghunathan and Rubin
    1991), with Reiter's (2007) degrees of freedom. D2 pools the imputations' Wald statistics (Li et al. 1991), and has
    the least power. D3 pools likelihood ratios (Meng and Rubin 1992); as in mice, any intercept and scale are fitted
    anew at the pooled coefficients.

    Parameters:
        larger: A result of `pool_fits` or `fit_imputed`.
        smaller: That of a model within it, on the same data sets. Without one, each row of `anova` is tested.
        method: Which test. D1 and D2 need the smaller model's coefficients to be among the larger's, by name.

    Returns:
        The tests.

    Examples:
        >>> from pyimpl import cox, fit_imputed, load_dataset
        >>> datasets = [load_dataset("lung").fillna({"wt.loss": guess}) for guess in (0, 10, 20)]
        >>> fit = fit_imputed(cox, "Surv(time, status) ~ sex + rcs(wt.loss, 3)", datasets)
        >>> pooled_test(fit).to_frame()["df1"].to_dict()
        {'sex': 1, 'wt.loss': 2, 'wt.loss: nonlinear': 1, 'TOTAL': 3}
    """
    check_choice(method, _METHODS, "method")
    _check_pooled(larger, "larger")
    if smaller is None:
        larger = larger.parts[0] if isinstance(larger, PooledFit) else larger
        hypotheses = _of_terms(larger)
    else:
        _check_pooled(smaller, "smaller")
        larger, smaller = sorted((larger, smaller), key=lambda pooled: -int(pooled.df.notna().sum()))
        hypotheses = {"larger against smaller": _beyond(larger, smaller, method)}
    known, infinite = (
        ~np.isnan(larger.analyses.rules.mean),
        np.isin(larger.analyses.names, getattr(larger, "infinite", ())),
    )
    rows = []
    for tested in (columns & known for columns in hypotheses.values()):
        if not tested.any() or (method != "D3" and infinite[tested].any()):
            rows.append(_FTest(np.nan, int(tested.sum()), np.nan, np.nan))
        elif method == "D3":
            rows.append(_d3(larger, smaller, tested))
        else:
            rows.append((_d1 if method == "D1" else _d2)(larger.analyses, tested))
    table = pd.DataFrame(rows, list(hypotheses))
    table.insert(3, "p_value", [_p_value(row) for row in rows])
    return PooledTests(table, method, larger.m)


def _check_pooled(pooled: object, option: str) -> None:
    if not isinstance(pooled, Pooling):
        raise InputError(f"{option} must be a result of pool_fits(), not a {type(pooled).__name__}.", option)
    if isinstance(pooled.fits[0], pd.DataFrame):
        raise InputError("Tables of estimates lack the covariances that these tests need. Pool the fits.", option)
    if any(isinstance(fit, Fit) and fit.recipes for fit in pooled.fits):
        raise InputError("Each imputation chose its own terms or penalty, which these tests ignore.", option)


def _of_terms(pooled: Pooling) -> dict[str, Bools]:
    """The parameters of each hypothesis."""
    first = pooled.fits[0]
    if is_statsmodels(first):
        found = {"TOTAL": slopes_of(first)}
    else:
        design = first.frame.design
        columns = {row.label: np.array(design.names)[row.columns] for row in Roles(design).hypotheses()}
        found = {label: np.isin(pooled.analyses.names, names) for label, names in columns.items()}
    if not found["TOTAL"].any():
        raise InputError("The fit has no predictor to test.", "larger")
    return found


def _beyond(larger: Pooling, smaller: Pooling, method: str) -> Bools:
    """The parameters that only the larger has, once the two are known to be nested on the same data sets."""
    kinds = {(is_statsmodels(one.fits[0]), isinstance(one.fits[0], GlmFit), one.m) for one in (larger, smaller)}
    if len(kinds) > 1:
        raise InputError("The two models must be fitted in the same way to the same imputed data sets.", "smaller")
    extra = ~np.isin(larger.analyses.names, smaller.analyses.names)
    strangers = [name for name in smaller.analyses.names if name not in larger.analyses.names]
    if strangers and (method != "D3" or not isinstance(larger.fits[0], Fit)):
        raise InputError(
            f'The larger model has no coefficient {listing(strangers)}. If the models are nested, use method="D3", or '
            "the rows that pooled_test gives for the larger alone.",
            "smaller",
        )
    for own, other in zip(larger.fits, smaller.fits, strict=True):
        if isinstance(own, Fit):
            # Its checks are wanted here, and they do not depend on the standard errors or on a penalty.
            likelihood_ratio_test(
                *(replace(fit, robust=False, options={**fit.options, "penalty": None}) for fit in (own, other))
            )
        elif not (extra.any() and _shares_columns(own, other)):
            raise InputError("The fits are not nested models of the same kind, on the same data sets.", "smaller")
    return extra


def _shares_columns(larger: Any, smaller: Any) -> bool:
    if isinstance(larger, GlmFit):
        return is_within(smaller, larger)
    larger, smaller = larger.model, smaller.model
    if type(larger) is not type(smaller) or not np.array_equal(larger.endog, smaller.endog):
        return False
    return np.allclose(larger.exog[:, list(map(larger.exog_names.index, smaller.exog_names))], smaller.exog)


def _d1(analyses: Analyses, tested: Bools) -> _FTest:
    block, k, m = np.ix_(tested, tested), int(tested.sum()), analyses.rules.m
    wald, rank = wald_statistic(analyses.rules.mean[tested], analyses.within[block])
    if rank < k or np.isnan(wald):
        return _FTest(np.nan, k, np.nan, np.nan)
    riv = float(np.trace(np.linalg.solve(analyses.within[block], analyses.added[block]))) / k
    return _FTest(wald / (k * (1 + riv)), k, _reiter_df(k, m, riv, analyses.dfcom[tested].min()), riv)


def _d2(analyses: Analyses, tested: Bools) -> _FTest:
    k, m, each = int(tested.sum()), analyses.rules.m, zip(analyses.estimates, analyses.covariances, strict=True)
    found = [wald_statistic(values[tested], covariance[np.ix_(tested, tested)]) for values, covariance in each]
    roots = np.sqrt([statistic if rank == k else np.nan for statistic, rank in found])
    riv = (1 + 1 / m) * float(((roots - mean_of(roots)) ** 2).sum()) / (m - 1)
    statistic = (float(np.mean(roots**2)) / k - riv * (m + 1) / (m - 1)) / (1 + riv)
    return _FTest(statistic, k, (m - 1) / k ** (3 / m) * (1 + 1 / riv) ** 2 if riv else np.inf, riv)


def _d3(larger: Pooling, smaller: Pooling | None, tested: Bools) -> _FTest:
    m, first, k = larger.m, larger.fits[0], int(tested.sum())
    if smaller is not None:
        without, k = _logliks(smaller.fits, None), int(larger.df.notna().sum() - smaller.df.notna().sum())
    elif isinstance(first, GlmFit):
        raise InputError('For the fits of glm(), method="D3" needs the smaller model.', "smaller")
    elif is_statsmodels(first):
        null = np.where(tested, 0, larger.analyses.rules.mean)
        without = np.full(2, np.mean([loglik_at(result, null) for result in larger.fits]))
    else:
        dropped = np.array(larger.analyses.names)[tested | np.isnan(larger.analyses.rules.mean)]
        names = [*first.frame.design.names, *first.family.extra_names]
        without = _logliks(larger.fits, ~np.isin(names[: sum(part.frame.x.shape[1] for part in first.parts)], dropped))
    own, pooled = (2 * (_logliks(larger.fits, None) - without)).tolist()
    riv = (m + 1) / (k * (m - 1)) * (own - pooled)
    return _FTest(pooled / (k * (1 + riv)) if riv > -1 else np.nan, k, _large_sample_df(k, m, riv), riv)


def _logliks(fits: Sequence[Any], used: Bools | None) -> Floats:
    """The mean log-likelihood of the model with the columns `used`: at each fit's own estimates, and at their mean."""
    if isinstance(fits[0], GlmFit):
        return mean_logliks(fits)
    if is_statsmodels(fits[0]):
        mean = mean_of([np.ravel(np.asarray(result.params), order="F") for result in fits])
        return mean_of([[loglik_at(result, values) for values in (None, mean)] for result in fits])
    for fit in fits:
        likelihood_of(fit, "likelihood ratio tests")
    counts = ones(fits[0].n)
    solutions = [fit.solution if used is None else fit.refit(counts, used=used[None]) for fit in fits]
    pooled, at_mean = replace(solutions[0], coef=mean_of([solution.coef for solution in solutions])), []
    for fit in fits:
        each = zip(fit.parts, fit.family.linear_predictors(fit.refitted(pooled, counts)), strict=True)
        at_mean.append(sum(part.family.null_fit(counts, eta[0]).loglik[0] for part, eta in each))
    return np.array([np.mean([solution.loglik[0] for solution in solutions]), np.mean(at_mean)])


def _large_sample_df(k: int, m: int, riv: float) -> float:
    """Li, Raghunathan and Rubin's."""
    t = k * (m - 1)
    if not riv:
        return np.inf
    return 4 + (t - 4) * (1 + (1 - 2 / t) / riv) ** 2 if t > 4 else t * (1 + 1 / k) * (1 + 1 / riv) ** 2 / 2


def _reiter_df(k: int, m: int, riv: float, dfcom: float) -> float:
    """Where his expansion does not exist, those of a large sample stand in, up to what complete data would have."""
    t, most = k * (m - 1), float(adjusted_df(dfcom))
    if t < 4 or not riv or np.isinf(dfcom) or most <= 4 * (1 + (a := riv * t / (t - 2))):
        return min(_large_sample_df(k, m, riv), most)
    two, four = most - 2 * (1 + a), most - 4 * (1 + a)
    ratio = two / four
    terms = ratio / (1 + a) ** 2 + (8 * ratio + 4) / ((1 + a) * four) + 4 / (two * four) + (16 * ratio + 8) / four**2
    return 4 + (t - 4) / ((t - 4) / four + a**2 * terms)


def _p_value(test: _FTest) -> float:
    statistic = np.maximum(test.statistic, 0)
    if np.isinf(test.df2):
        return float(special.chdtrc(test.df1, test.df1 * statistic))
    return float(special.fdtrc(test.df1, test.df2, statistic))
