"""Analysis of deviance: what each term adds to those before it, and to all the others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import scipy

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError, listing
from pyimpl.core.types import Floats
from pyimpl.explanation.profile import likelihood_of
from pyimpl.regression.comparison import check_comparable
from pyimpl.regression.fit import Fit
from pyimpl.regression.glm_fit import GlmFit

Test = Literal["chi_squared", "f"]


def sequential_tests(
    fit: Fit | GlmFit, later: Sequence[Fit | GlmFit] = (), *, test: Test | None = None
) -> pd.DataFrame:
    """Test each term given those before it, or each of some fits against the one before, as `anova` of a glm or an lm.

    Parameters:
        fit: Any fit by maximum likelihood, or one from `glm`.
        later: Fits of the same kind, to the same rows. As in R, you must see to it that each pair is nested.
        test: "chi_squared" or "f". By default it is "f" if the largest fit estimates a dispersion.

    Returns:
        A row for each model: its `residual_df` and `deviance`; their falls from the row above, `df` and `change`; and
        the `statistic` with its `p_value`.

    Examples:
        >>> from pyimpl import load_dataset, logistic
        >>> fit = logistic("status == 2 ~ log(bili) + age", load_dataset("pbc"))
        >>> sequential_tests(fit)["deviance"].round(1).to_dict()
        {'none': 557.2, 'log(bili)': 450.4, 'age': 415.6}
    """
    if not isinstance(later, Sequence) or any(type(other) is not type(fit) for other in later):
        raise InputError("later must be a list of fits of the same kind as the first.", "later")
    fits, names = [_checked(one) for one in (fit, *later)], [f"fit {place}" for place in range(1, len(later) + 2)]
    for other in fits[1:]:
        _check_same_rows(fits[0], other)
    if not later:
        terms = list(fits[0].frame.design.term_variables)
        fits, names = [*(_with(fits[0], terms[:size]) for size in range(len(terms))), fits[0]], ["none", *terms]
    table = _table(fits, names)
    table["df"], table["change"] = 0 - table["residual_df"].diff(), 0 - table["deviance"].diff()
    if not later:
        table["change"] = table["change"].clip(lower=0)
    largest = max(fits, key=lambda one: one.rank)
    return _tested(table, largest, test, largest.dispersion if isinstance(largest, GlmFit) else 1)


def drop_terms(
    fit: Fit | GlmFit, terms: str | Sequence[str] | None = None, *, test: Test | None = None
) -> pd.DataFrame:
    """Test each term given all the others, by leaving it out, as `drop1`.

    Parameters:
        fit: Any fit by maximum likelihood, or one from `glm`.
        terms: Those to leave out. By default, each that is in no interaction.
        test: "chi_squared" or "f". By default it is "f" if the fit estimates a dispersion. As in R, F is scaled by the
            mean deviance, and a Gaussian fit's chi-squared is its likelihood ratio.

    Returns:
        A row for the fit, and one for each term: the `residual_df`, `deviance` and `aic` without it; the rises of the
        first two, `df` and `change`; and the `statistic` with its `p_value`.

    Examples:
        >>> from pyimpl import load_dataset, logistic
        >>> drop_terms(logistic("status == 2 ~ log(bili) + age", load_dataset("pbc")))["change"].round(1).tolist()
        [nan, 116.7, 34.8]
    """
    fit = _checked(fit)
    variables = fit.frame.design.term_variables
    free = [name for name, own in variables.items() if not any(own < other for other in variables.values())]
    names = free if terms is None else np.atleast_1d(np.asarray(terms, dtype=object)).tolist()
    if unknown := [name for name in names if name not in variables]:
        raise InputError(f"The fit has no term {listing(unknown)}. It has {listing(variables)}.", "terms")
    fits = [fit, *(_with(fit, [other for other in variables if other != name]) for name in names)]
    table = _table(fits, ["none", *names]).assign(aic=[one.aic for one in fits])
    rises = (table - table.iloc[0]).iloc[1:]
    table["df"], table["change"] = rises["residual_df"], rises["deviance"].clip(lower=0)
    if not isinstance(fit, GlmFit):
        return _tested(table, fit, test, 1)
    if test == "chi_squared" and fit.family == "gaussian":
        return _tested(table, fit, test, 1, fit.n * np.log1p(table["change"].to_numpy() / fit.deviance))
    by_chi_squared = test == "chi_squared" or np.isinf(fit.df)
    return _tested(table, fit, test, fit.dispersion if by_chi_squared else fit.deviance / fit.df)


def _checked(fit: Fit | GlmFit) -> Fit | GlmFit:
    return fit if isinstance(fit, GlmFit) else likelihood_of(fit, "analysis of deviance")


def _check_same_rows(first: Fit | GlmFit, other: Fit | GlmFit) -> None:
    if isinstance(first, Fit) and isinstance(other, Fit):
        check_comparable(first, other)
    elif first.family != other.family or not all(
        np.array_equal(getattr(first.frame, name), getattr(other.frame, name)) for name in ("response", "weights")
    ):
        raise InputError("The fits differ in their family, rows, outcome or weights.", "later")


def _with(fit: Fit | GlmFit, terms: Sequence[str]) -> Fit | GlmFit:
    return fit.on_frame(fit.frame.with_terms(terms))


def _table(fits: Sequence[Fit | GlmFit], names: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame([(one.n - one.rank, one.deviance) for one in fits], list(names), ["residual_df", "deviance"])


def _tested(
    table: pd.DataFrame, fit: Fit | GlmFit, test: Test | None, dispersion: float, scaled: Floats | None = None
) -> pd.DataFrame:
    check_choice(test, (None, "chi_squared", "f"), "test")
    residual_df, df = fit.df if isinstance(fit, GlmFit) else np.inf, table["df"].where(table["df"] != 0)
    if test == "f" and np.isinf(residual_df):
        raise InputError("The F test is for a family that estimates its dispersion.", "test")
    statistic = (table["change"] / dispersion if scaled is None else scaled) * np.sign(df)
    statistic = np.where(statistic >= 0, statistic, np.nan)
    if test == "chi_squared" or np.isinf(residual_df):
        return table.assign(statistic=statistic, p_value=scipy.stats.chi2.sf(statistic, df.abs()))
    ratio = statistic / df.abs()
    return table.assign(statistic=ratio, p_value=scipy.stats.f.sf(ratio, df.abs(), residual_df))
