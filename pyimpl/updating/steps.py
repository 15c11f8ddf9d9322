"""The steps that every family takes. Each chooses a submodel for every resample of a block."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyimpl.core.types import Floats
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.updating.forward import Choice, forward, likelihood_ratio, significant
from pyimpl.updating.problem import SHRINKABLE, Problem
from pyimpl.updating.submodels import INTERCEPT_ONLY, ORIGINAL, RECALIBRATION, Folded, Submodel, Submodels


def choose_all(step: str, fits: Sequence[Submodels], problems: Sequence[Problem]) -> list[Choice]:
    """For each linear predictor of a model."""
    if step == "closed_test":
        return _closed_test(fits, problems)
    return [choose(step, own, problem) for own, problem in zip(fits, problems, strict=True)]


def choose(step: str, fits: Submodels, problem: Problem) -> Choice:
    options = problem.options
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
        return forward(fits, start, terms, options.alpha)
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


def _closed_test(fits: Sequence[Submodels], problems: Sequence[Problem]) -> list[Choice]:
    """To be kept as it was, a model must pass with any baseline too. If that cannot be tested, it is not kept.

    The causes' likelihoods are factors of one, so they are tested together, and all take the same step.
    """
    steps, baselines = [fixed_submodels(own) for own in problems], [own.baseline_test for own in problems]
    choices = choose_all("refit", fits, problems)
    untested = problems[0].cohort.kind.has_baseline and not all(baseline.df for baseline in baselines)
    simpler = [name for name in steps[0] if name != "refit" and not (name == "original" and untested)]
    full, undecided = (
        [own.fit(step["refit"]) for own, step in zip(fits, steps, strict=True)],
        np.ones(fits[0].size, bool),
    )
    for name in simpler:
        statistic, df = np.zeros(len(undecided)), np.zeros(len(undecided), dtype=np.intp)
        for own, step, large, baseline in zip(fits, steps, full, baselines, strict=True):
            small = own.fit(step[name])
            statistic, df = statistic + 2 * (large.loglik - small.loglik), df + large.rank - small.rank
            if name == "original" and baseline.df:
                statistic, df = statistic + baseline.statistic(own.counts), df + baseline.df
        rejected = significant(statistic, df, problems[0].options.alpha)
        for choice, step in zip(choices, steps, strict=True):
            if undecided[0]:
                test = likelihood_ratio(statistic[0], df[0])
                choice.tests.append((f"refit against {name}", test, bool(rejected[0])))
            for line in np.flatnonzero(undecided & ~rejected):
                choice.submodels[line] = step[name]
        undecided &= rejected
    return choices
