"""Each predictor by itself."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import check_fraction
from pyimpl.core.errors import InputError
from pyimpl.core.resampling import ones
from pyimpl.core.results import Part, RowResult
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import Solutions
from pyimpl.regression.estimates import coefficient_table
from pyimpl.regression.fit import Fit
from pyimpl.selection.terms import Selection, Terms, check_coding, check_selectable, refit_each, widened


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Screening(RowResult):
    """The result of `screen`.

    Attributes:
        table: For each term, its likelihood ratio `statistic`, `df` and `p_value`, and whether it is `kept`. A term of
            one column also has its estimate, se and Wald limits, and any ratio. An infinite estimate is NaN.
        candidates: The fit of all terms.
        rule: The screening, which prints as what it does.
    """

    table: pd.DataFrame
    candidates: Fit
    rule: _Screen

    @cached_property
    def fit(self) -> Fit:
        """The terms that are kept, fitted together. It remembers the screening, which validation repeats."""
        return self.rule.selected(self.candidates, self.table.index[self.table["kept"]].tolist())

    def _parts(self) -> Iterable[Part]:
        shown = self.table.drop(columns=["se", "lower", "upper"] if "ratio" in self.table else [])
        yield from (f"{self.rule}, in {self._rows()}:", shown)


@dataclass(frozen=True)
class _Screen(Selection):
    alpha: float
    force: tuple[str, ...]

    def __str__(self) -> str:
        beside = f", each beside {', '.join(self.force)}," if self.force else ""
        return f"Screening of single terms{beside} at p < {self.alpha:g}"

    def apply(self, fit: Fit) -> Fit:
        return self.result(fit, 0.95).fit

    def choose(self, source: Fit, terms: Terms, counts: Floats, allowed: Bools) -> Bools:
        _, statistic, df = self._tests(source, terms, counts)
        return self._kept(terms, _p_values(statistic, df), allowed)

    def result(self, fit: Fit, level: float) -> Screening:
        terms = Terms(fit)
        fits, (statistic,), (df,) = self._tests(fit, terms, ones(fit.n))
        each, column = np.arange(len(df)), terms.columns.argmax(axis=1)
        known = (terms.columns.sum(axis=1) == 1) & (df == 1) & ~fit.diverged(fits, np.ones((len(df), fit.n)))
        estimate, se = (
            pd.Series(np.where(known, values, np.nan), pd.Index(terms.names, name="term"))
            for values in (fits.coef[each, column], np.sqrt(fits.covariance[each, column, column]))
        )
        table = coefficient_table(estimate, se, level).drop(columns=["z", "p_value"])
        table, p_value = table if fit.family.has_ratios else table.loc[:, :"upper"], _p_values(statistic, df)
        kept = self._kept(terms, p_value, np.ones(len(df), dtype=bool))
        table = table.assign(statistic=statistic, df=df, p_value=p_value, kept=kept)
        return Screening(table=table, candidates=fit, rule=self, n=fit.n, n_omitted=fit.n_omitted)

    def _tests(self, fit: Fit, terms: Terms, counts: Floats) -> tuple[Solutions, Floats, Ints]:
        """Each term's fits, one resample after the other, and its statistics and their df, (B, terms)."""
        own = np.eye(len(terms.names), dtype=bool)
        larger = terms.with_margins(own | terms.marked(self.force))
        models, place = np.unique(terms.used(np.vstack([larger, larger & ~own])), axis=0, return_inverse=True)
        lines = np.arange(len(counts))
        fits = refit_each(fit, counts, lines.repeat(len(models)), np.tile(models, (len(counts), 1)))
        with_term, without = np.hsplit(len(models) * lines[:, None] + place, 2)
        aliased = fits.aliased.sum(axis=1)
        statistic = 2 * np.maximum(fits.loglik[with_term] - fits.loglik[without], 0)
        return fits.take(with_term.ravel()), statistic, aliased[without] - aliased[with_term]

    def _kept(self, terms: Terms, p_value: Floats, allowed: Bools) -> Bools:
        return terms.with_margins(allowed & ((p_value < self.alpha) | terms.marked(self.force)))


def _p_values(statistic: Floats, df: Ints) -> Floats:
    return np.where(df > 0, special.chdtrc(df, statistic), np.nan)


def screen(
    fit: Fit,
    alpha: float = 0.05,
    *,
    force: str | Sequence[str] = (),
    scope: str | None = None,
    data: pd.DataFrame | None = None,
    level: float = 0.95,
) -> Screening:
    """Test each term in a model of its own, as `add1(null, scope, test = "LRT")`.

    An interaction is tested beside its parts, and brings them along if it is kept. Strata and offsets are in every
    model, and all models are fitted to the rows of `fit`.

    Parameters:
        fit: One with the terms to screen, and no robust standard errors.
        alpha: A term is kept if its p-value is below this.
        force: The terms that are in every model, and are always kept.
        scope: Further terms to screen, such as "age + sex". There may be more of them than one model could hold.
        data: With a scope, the table that the fit was made from.
        level: The confidence level.

    Returns:
        The table, and the fit of the terms that are kept.

    Examples:
        >>> from pyimpl import load_dataset, logistic
        >>> fit = logistic("outcome ~ s100b + age + ndka", load_dataset("aSAH"), positive="Poor")
        >>> screen(fit).to_frame()["kept"].tolist()
        [True, True, False]
    """
    if check_selectable(fit, "screen").robust:
        raise InputError("A fit with robust standard errors has no likelihood ratio tests. Use fastbw.", "fit")
    largest = widened(fit, scope, data)
    check_coding(largest, terms := Terms(largest))
    if not terms.names:
        raise InputError("The fit has no term to screen. Give a scope.", "fit")
    return _Screen(check_fraction(alpha, "alpha"), terms.named(force, "force")).result(largest, level)
