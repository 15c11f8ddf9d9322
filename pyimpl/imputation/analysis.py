"""`pool_fits` and `fit_imputed`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, overload

import pandas as pd

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError
from pyimpl.formula.variables import as_learnt
from pyimpl.imputation.glm_fits import check_one_glm, glm_analyses, on_first_design
from pyimpl.imputation.pooled_fit import PooledFit, analyses_of
from pyimpl.imputation.rubin import Analyses, PooledEstimates, check_dfcom, check_imputations
from pyimpl.imputation.shared_design import on_shared_design
from pyimpl.imputation.statsmodels_results import check_same_bases, is_statsmodels, statsmodels_analyses
from pyimpl.regression.fit import Fit
from pyimpl.regression.glm_fit import GlmFit


@overload
def pool_fits(fits: Iterable[Fit], *, dfcom: float | None = None, like: None = None) -> PooledFit: ...
@overload
def pool_fits(
    fits: Iterable[Any], *, dfcom: float | None = None, like: Literal["mice"] | None = None
) -> PooledEstimates: ...
def pool_fits(
    fits: Iterable[Any], *, dfcom: float | None = None, like: Literal["mice"] | None = None
) -> PooledFit | PooledEstimates:
    """Rubin's rules for the fits of one model to m imputed data sets, as `mice::pool` and `Hmisc::fit.mult.impute`.

    The estimates are the means. Their covariance is the mean of the fits' own, robust or not, plus 1 + 1 / m times that
    between the fits. Coefficients can be averaged only if their columns mean the same. So a fit that learnt other knots
    or centres than the first is made again with the first's; one from statsmodels is then refused.

    Parameters:
        fits: Two or more, of any family, or results of statsmodels. If each selected its own terms, as by `stepwise`, a
            term counts as 0 where it was dropped. Those of `elastic_net` give a model with no standard errors.
            Any other model goes in as tables with the columns estimate and se, as in `mice::pool.table`.
        dfcom: The degrees of freedom that complete data would have. By default, as in mice, the rows less the
            parameters; for a Cox fit, the events less the parameters; for tables, infinitely many.
        like: "mice" averages the coefficients as they are, even if their knots differ. That gives no model.

    Returns:
        A `PooledFit`; for `glm`, statsmodels and tables, and under `like`, `PooledEstimates`.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> lung = load_dataset("lung")
        >>> datasets = [lung.fillna({"wt.loss": guess}) for guess in (0, 10, 20)]
        >>> pooled = pool_fits(cox("Surv(time, status) ~ sex + wt.loss", data) for data in datasets)
        >>> pooled.coef.round(3).to_dict()
        {'sex': -0.53, 'wt.loss': 0.001}
    """
    check_choice(like, (None, "mice"), "like")
    dfcom = None if dfcom is None else check_dfcom(dfcom)
    if not isinstance(fits, Iterable) or isinstance(fits, str | Mapping | pd.DataFrame):
        raise InputError(f"fits must be a list with a fit for each imputation, not a {type(fits).__name__}.", "fits")
    check_imputations(len(given := tuple(fits)), "fit", "fits")
    if all(isinstance(fit, pd.DataFrame) for fit in given):
        return PooledEstimates(fits=given, analyses=Analyses.of_tables(given, dfcom))
    if all(isinstance(fit, GlmFit) for fit in given):
        check_one_glm(given)
        given = given if like else on_first_design(given)
        return PooledEstimates(fits=given, analyses=glm_analyses(given, dfcom))
    if all(map(is_statsmodels, given)):
        analyses = statsmodels_analyses(given, dfcom)
        if not like:
            check_same_bases(given)
        return PooledEstimates(fits=given, analyses=analyses)
    _check_one_model(given)
    if not like:
        return PooledFit._of(_check_parameters(on_shared_design(given)), dfcom)
    names = dict.fromkeys(name for fit in _check_parameters(given) for name in fit.full_covariance)
    return PooledEstimates(fits=given, analyses=analyses_of(given, list(names), dfcom))


def fit_imputed(fitter: Callable[..., Fit], formula: Any, imputation: Any, **options: Any) -> PooledFit:
    """Fit a formula to every imputed data set, and pool the fits, as `Hmisc::fit.mult.impute`.

    As there, all fits have the spline knots of the first data set.

    Parameters:
        fitter: Such as `logistic` or `cox`, or any function of a formula and a table that gives a `Fit`.
        formula: R's formula.
        imputation: The result of `impute`, which validation can then repeat; or a list of completed tables.
        **options: Those of the fitter.

    Returns:
        The pooled fit.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> lung = load_dataset("lung")
        >>> datasets = [lung.fillna({"wt.loss": guess}) for guess in (0, 10, 20)]
        >>> fit_imputed(cox, "Surv(time, status) ~ sex + rcs(wt.loss, 3)", datasets).m
        3
    """
    if not callable(fitter):
        raise InputError(f"fitter must be a function such as logistic, not a {type(fitter).__name__}.", "fitter")
    datasets = getattr(imputation, "datasets", imputation)
    if not (isinstance(datasets, list | tuple) and all(isinstance(data, pd.DataFrame) for data in datasets)):
        raise InputError("imputation must be the result of impute(), or a list of completed tables.", "imputation")
    check_imputations(len(datasets), "data set", "imputation")
    fits: list[Fit] = []
    for number, data in enumerate(datasets, 1):
        designs = [part.frame.design for first in fits[:1] for part in first.source.parts]
        try:
            with as_learnt(variable for design in designs for variable in design.variables.values()):
                fits.append(fit := fitter(formula, data, **options))
        except InputError as error:
            raise type(error)(f"In imputation {number}: {error}", error.option) from error
        if not isinstance(fit, Fit):
            raise InputError(
                f"fitter must give one of our fits of risk, not a {type(fit).__name__}. For glm() and statsmodels, use "
                "pool_fits().",
                "fitter",
            )
    return replace(pool_fits(fits), imputation=None if datasets is imputation else imputation)


def _check_one_model(fits: tuple[Any, ...]) -> None:
    for number, fit in enumerate(fits, 1):
        if not isinstance(fit, Fit) or fit.is_pooled:
            raise InputError(
                f"Fit {number} is a {type(fit).__name__}. All must be fits of one data set each, such as those of "
                "logistic() or cox(), or all must be results of glm(), or of statsmodels.",
                "fits",
            )
        fit.check_maximum()
        for aspect, value in _aspects(fit).items():
            if value != _aspects(fits[0])[aspect]:
                raise InputError(
                    f"Fit {number} differs from the first in its {aspect}. Fit one model to every imputed data set.",
                    "fits",
                )


def _aspects(fit: Fit) -> dict[str, Any]:
    designs = [part.frame.design for part in fit.source.parts]
    return {
        "kind": (fit.family.title, fit.robust, type(fit.source.penalty), fit.options.get("product_limit")),
        "outcome": (fit.frame.response_label, fit.options.get("positive")),
        "terms": [({column.term for column in own.columns}, own.strata, own.offsets) for own in designs],
        "selection": [type(recipe) for recipe in fit.recipes],
        "number of rows": fit.n,
    }


def _check_parameters(fits: Any) -> Any:
    """An outcome or a factor may lack a level in some imputation."""
    for number, fit in enumerate(fits, 1):
        if set(fit.source._estimates.index) != set(fits[0].source._estimates.index):
            raise InputError(f"Fit {number} has other levels than the first. Merge the sparse ones.", "fits")
    return fits
