"""The steps that logistic and Cox models share. Each chooses a regression for every resample of a block."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from pyimpl.core.arrays import row_dots
from pyimpl.core.results import HypothesisTest
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import invert
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.updating.baseline_test import BaselineTest
from pyimpl.updating.regressions import INTERCEPT_ONLY, ORIGINAL, RECALIBRATION, Regression, Regressions, grouped
from pyimpl.updating.terms import Terms

# Two terms that lead to one and the same model differ by rounding alone, and the first of them is then taken.
_TIE = 1e-7


@dataclass(frozen=True)
class Settings:
    """The options of an update, with terms as positions among the cohort's columns.

    A revision tries `candidates`, unless `named` says which terms to change.
    """

    own: tuple[int, ...]
    candidates: Terms
    named: Terms | None
    added: Terms
    base: str
    select: bool
    alpha: float
    shrink: bool
    horizon: float | None
    n_groups: int
    fix_slope: bool
    baseline_test: BaselineTest | None


@dataclass(frozen=True)
class Choice:
    """A regression for each resample. `tests` are those that led to the first one, and whether each was significant."""

    regressions: list[Regression]
    tests: list[tuple[str, HypothesisTest, bool]] = field(default_factory=list)


def intercept(fits: Regressions, settings: Settings) -> Choice:
    return Choice([INTERCEPT_ONLY] * fits.size)


def recalibrate(fits: Regressions, settings: Settings) -> Choice:
    return Choice([RECALIBRATION] * fits.size)


def revise(fits: Regressions, settings: Settings) -> Choice:
    start = recalibrate(fits, settings)
    if settings.named is None:
        return _forward(fits, start, settings.candidates, settings.alpha)
    return _with_all(start, settings.named)


def refit(fits: Regressions, settings: Settings) -> Choice:
    return Choice([Regression("dropped", settings.own)] * fits.size)


def extend(fits: Regressions, settings: Settings) -> Choice:
    start = CHOICES[settings.base](fits, settings)
    if settings.select:
        return _forward(fits, start, settings.added, settings.alpha)
    return _with_all(start, settings.added)


def closed_test(fits: Regressions, settings: Settings) -> Choice:
    """To be kept as it was, a Cox model must pass with its baseline too. If that cannot be tested, it is not kept."""
    baseline = settings.baseline_test
    simpler = {
        "original": ORIGINAL,
        "baseline" if baseline else "intercept": INTERCEPT_ONLY,
        "recalibrate": RECALIBRATION,
    }
    if baseline and not baseline.df:
        del simpler["original"]
    choice = refit(fits, settings)
    full, undecided = fits.fit(choice.regressions), np.ones(fits.size, dtype=bool)
    for name, regression in simpler.items():
        small = fits.fit(regression)
        statistic, df = 2 * (full.loglik - small.loglik), full.rank - small.rank
        if baseline and regression == ORIGINAL:
            statistic, df = statistic + baseline.statistic(fits.counts), df + baseline.df
        rejected = _significant(statistic, df, settings.alpha)
        if undecided[0]:
            choice.tests.append((f"refit against {name}", likelihood_ratio(statistic[0], df[0]), bool(rejected[0])))
        for line in np.flatnonzero(undecided & ~rejected):
            choice.regressions[line] = regression
        undecided &= rejected
    return choice


CHOICES: dict[str, Callable[[Regressions, Settings], Choice]] = {
    "intercept": intercept,
    "baseline": intercept,
    "recalibrate": recalibrate,
    "revise": revise,
    "refit": refit,
    "extend": extend,
    "closed_test": closed_test,
}
SHRINKABLE = ("revise", "refit", "extend")


def likelihood_ratio(statistic: float, df: int) -> HypothesisTest:
    return HypothesisTest.chi_squared("Likelihood ratio test", statistic, int(df))


def shrunk(fits: Regressions, choice: Choice) -> tuple[Floats, Floats]:
    """The coefficients (B, p) and the factor (B,) of a shrinkage toward recalibration (Steyerberg 2004).

    Where the slope is held at 1, the shrinkage is toward that model. An intercept is then fitted anew.
    """
    cohort = fits.cohort
    full = fits.fit(choice.regressions)
    anchor = fits.fit(INTERCEPT_ONLY if choice.regressions[0].slope == "fixed" else RECALIBRATION)
    statistic, df = 2 * (full.loglik - anchor.loglik), full.rank - anchor.rank
    factor = np.where(df > 0, 1 - df / np.maximum(statistic, np.maximum(df, 1)), 1.0)
    coef = anchor.coef + factor[:, None] * (full.coef - anchor.coef)
    if cohort.n_intercepts:
        coef[:, 0] += cohort.solve(cohort.x[:, :1], fits.counts, linear_predictor(cohort.x, coef)).coef[:, 0]
    return coef, factor


def _with_all(start: Choice, terms: Terms) -> Choice:
    columns = list(dict.fromkeys(column for term in terms.values() for column in term))
    return Choice([regression.adding(columns) for regression in start.regressions], start.tests)


def _forward(fits: Regressions, start: Choice, terms: Terms, alpha: float) -> Choice:
    """Add the term with the strongest Wald test, for as long as its likelihood-ratio test is significant."""
    choice, names = Choice(list(start.regressions), list(start.tests)), list(terms)
    active = np.arange(fits.size) if terms else np.arange(0)
    while active.size:
        going_on = []
        for current, members in grouped([choice.regressions[line] for line in active]):
            lines = active[members]
            trials = np.array([_try_term(fits, current, columns, lines) for columns in terms.values()])
            strength = trials[:, 0]
            best = (strength >= strength.max(axis=0) - _TIE).argmax(axis=0)
            _, statistic, df = trials[best, :, np.arange(len(lines))].T
            accepted = _significant(statistic, df, alpha)
            if lines[0] == 0 and df[0] > 0:
                choice.tests.append((names[best[0]], likelihood_ratio(statistic[0], df[0]), bool(accepted[0])))
            for line, term in zip(lines[accepted], best[accepted], strict=True):
                choice.regressions[line] = current.adding(terms[names[term]]).in_order()
                going_on.append(line)
        active = np.array(sorted(going_on), dtype=np.intp)
    return choice


def _try_term(fits: Regressions, current: Regression, columns: tuple[int, ...], lines: Ints) -> Floats:
    """(3, lines): the strength of the Wald test, the likelihood-ratio statistic and its degrees of freedom."""
    before, after = fits.solve(current, lines), fits.solve(current.adding(columns), lines)
    first = before.coef.shape[1]
    df = (~after.aliased[:, first:]).sum(axis=1)
    coef, covariance = after.coef[:, first:], after.covariance[:, first:, first:]
    se = np.sqrt(np.abs(np.diagonal(covariance, axis1=1, axis2=2))) + after.aliased[:, first:]
    with np.errstate(all="ignore"):
        z = coef / se
        wald = row_dots(z, (invert(covariance / se[:, None] / se[..., None])[0] @ z[..., None])[..., 0])
        # Minus the log of the p-value puts terms of any size on one scale. Its leading terms serve where p underflows.
        p_value = special.chdtrc(df, wald)
        tail = wald / 2 - (df / 2 - 1) * np.log(wald / 2) + special.gammaln(df / 2)
        strength = np.nan_to_num(np.where(p_value > 0, -np.log(p_value), tail))
    return np.array([np.where(df > 0, strength, -1), 2 * (after.loglik - before.loglik), df])


def _significant(statistic: Floats, df: Floats | Ints, alpha: float) -> Bools:
    p_value = special.chdtrc(np.maximum(df, 1), np.maximum(statistic, 0))
    significant: Bools = (df > 0) & ((p_value < alpha) | (alpha == 1))
    return significant
