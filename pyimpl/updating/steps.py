"""The steps that every family takes. Each chooses a submodel for every resample of a block."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from pyimpl.core.arrays import row_dots
from pyimpl.core.results import HypothesisTest
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import invert
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.updating.problem import SHRINKABLE, Problem
from pyimpl.updating.submodels import INTERCEPT_ONLY, ORIGINAL, RECALIBRATION, Folded, Submodel, Submodels, grouped
from pyimpl.updating.terms import Terms

# Two terms that lead to one and the same model differ by rounding alone, and the first of them is then taken.
_TIE = 1e-7


class Choice(NamedTuple):
    """A submodel for each resample. `tests` are those that led to the first one, and whether each was significant."""

    submodels: list[Submodel]
    tests: list[tuple[str, HypothesisTest, bool]]


def choose(step: str, fits: Submodels, problem: Problem) -> Choice:
    options = problem.options
    if step == "closed_test":
        return _closed_test(fits, problem)
    if step not in ("revise", "extend"):
        return Choice([fixed_submodels(problem)[step]] * fits.size, [])
    if step == "revise":
        start, selects = choose("recalibrate", fits, problem), options.terms is None
        terms = problem.candidates if selects else problem.named
    else:
        start, selects, terms = (
            choose(problem.cohort.kind.step(options.base), fits, problem),
            options.select,
            problem.added,
        )
    if selects:
        return _forward(fits, start, terms, options.alpha)
    columns = [column for term in terms.values() for column in term]
    return Choice([submodel.adding(columns) for submodel in start.submodels], start.tests)


def fixed_submodels(problem: Problem) -> dict[str, Submodel]:
    """Of the steps that select nothing, from the simplest."""
    lowest, refit = problem.cohort.kind.lowest, Submodel("dropped", problem.own)
    return {"original": ORIGINAL, lowest: INTERCEPT_ONLY, "recalibrate": RECALIBRATION, "refit": refit}


def estimate(step: str, fits: Submodels, choice: Choice, problem: Problem) -> tuple[Folded, Floats | None]:
    """The fits, and the factor (B,) of any shrinkage toward recalibration (Steyerberg 2004).

    Where the slope is held at 1, the shrinkage is toward that model. The level of the risks is then fitted anew.
    """
    cohort, full = fits.cohort, fits.fit(choice.submodels)
    if not (problem.options.shrink and step in SHRINKABLE):
        return full, None
    anchor, first = (
        fits.fit(INTERCEPT_ONLY if choice.submodels[0].slope == "fixed" else RECALIBRATION),
        cohort.n_intercepts,
    )
    statistic, df = 2 * (full.loglik - anchor.loglik), full.rank - anchor.rank
    factor = np.where(df > 0, 1 - df / np.maximum(statistic, np.maximum(df, 1)), 1.0)
    coef = anchor.coef + factor[:, None] * (full.coef - anchor.coef)
    level = cohort.family.null_fit(fits.counts, linear_predictor(cohort.x, coef)).coef
    coef[:, :first] += level[:, :first]
    return full._replace(coef=coef, extra=level[:, first:]), factor


def likelihood_ratio(statistic: float, df: int) -> HypothesisTest:
    return HypothesisTest.chi_squared("Likelihood ratio test", statistic, int(df))


def _closed_test(fits: Submodels, problem: Problem) -> Choice:
    """To be kept as it was, a model must pass with any baseline too. If that cannot be tested, it is not kept."""
    simpler, baseline, choice = fixed_submodels(problem), problem.baseline_test, choose("refit", fits, problem)
    if problem.cohort.kind.has_baseline and not baseline.df:
        del simpler["original"]
    full, undecided = fits.fit(simpler.pop("refit")), np.ones(fits.size, dtype=bool)
    for name, submodel in simpler.items():
        small = fits.fit(submodel)
        statistic, df = 2 * (full.loglik - small.loglik), full.rank - small.rank
        if submodel == ORIGINAL and baseline.df:
            statistic, df = statistic + baseline.statistic(fits.counts), df + baseline.df
        rejected = _significant(statistic, df, problem.options.alpha)
        if undecided[0]:
            choice.tests.append((f"refit against {name}", likelihood_ratio(statistic[0], df[0]), bool(rejected[0])))
        for line in np.flatnonzero(undecided & ~rejected):
            choice.submodels[line] = submodel
        undecided &= rejected
    return choice


def _forward(fits: Submodels, choice: Choice, terms: Terms, alpha: float) -> Choice:
    """Add the term with the strongest Wald test, for as long as its likelihood-ratio test is significant."""
    names, active = list(terms), np.arange(fits.size if terms else 0)
    while active.size:
        going_on = []
        for current, members in grouped([choice.submodels[line] for line in active]):
            lines = active[members]
            trials = np.array([_try_term(fits, current, columns, lines) for columns in terms.values()])
            strength = trials[:, 0]
            best = (strength >= strength.max(axis=0) - _TIE).argmax(axis=0)
            _, statistic, df = trials[best, :, np.arange(len(lines))].T
            accepted = _significant(statistic, df, alpha)
            if lines[0] == 0 and df[0] > 0:
                choice.tests.append((names[best[0]], likelihood_ratio(statistic[0], df[0]), bool(accepted[0])))
            for line, term in zip(lines[accepted], best[accepted], strict=True):
                choice.submodels[line] = current.adding(terms[names[term]]).in_order()
                going_on.append(line)
        active = np.array(sorted(going_on), dtype=np.intp)
    return choice


def _try_term(fits: Submodels, current: Submodel, columns: tuple[int, ...], lines: Ints) -> Floats:
    """(3, lines): the strength of the Wald test, the likelihood-ratio statistic and its degrees of freedom."""
    before, after = fits.solve(current, lines), fits.solve(current.adding(columns), lines)
    new = slice(before.coef.shape[1] - len(fits.cohort.extra), after.coef.shape[1] - len(fits.cohort.extra))
    df, covariance = (~after.aliased[:, new]).sum(axis=1), after.covariance[:, new, new]
    se = np.sqrt(np.abs(np.diagonal(covariance, axis1=1, axis2=2))) + after.aliased[:, new]
    with np.errstate(all="ignore"):
        z = after.coef[:, new] / se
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
