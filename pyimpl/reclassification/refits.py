"""The risks of two fits that are made anew in every resample."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np

from pyimpl.core.errors import InputError, listing
from pyimpl.core.results import HypothesisTest
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.binomial import solve_like_glm
from pyimpl.kernels.links import LINKS
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.partial_likelihood import PartialLikelihood, relative_hazard
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.reclassification.risks import RiskPair, read_horizon
from pyimpl.regression.cox_fit import CoxFit
from pyimpl.regression.fit import Fit, check_comparable, likelihood_ratio_test
from pyimpl.regression.logistic_fit import LogisticFit
from pyimpl.regression.weibull_fit import WeibullFit, weibull_risk

Like = Literal["nricens"] | None
_Refit = Callable[[Floats], tuple[Floats, Solutions]]


def refitted_risks(old_fit: Fit, new_fit: Fit, horizon: object, like: Like) -> RiskPair:
    check_comparable(old_fit, new_fit)
    if (old_fit.frame.weights != 1).any():
        raise InputError("The fits have case weights, which reclassification does not allow for. Fit without them.")
    at = read_horizon(old_fit.outcome, horizon)
    refit_old, refit_new = (_refit(fit, at, like) for fit in (old_fit, new_fit))
    added = _added_terms(old_fit, new_fit)

    def risks(counts: Floats) -> tuple[Floats, Floats, Bools]:
        (old, old_solution), (new, new_solution) = refit_old(counts), refit_new(counts)
        if added is not None:
            # Where a resample aliases every added term the models are one, and rounding must not move anyone.
            same = new_solution.aliased[:, np.flatnonzero(added)].all(axis=1)
            new[same] = old[same]
        if like:
            return old, new, old_solution.diverging | new_solution.diverging
        return old, new, old_fit.diverged(old_solution, counts) | new_fit.diverged(new_solution, counts)

    test = None if like else _test_if_nested(old_fit, new_fit)
    return RiskPair(old_fit.outcome, at, old_fit.frame.index, old_fit.n_omitted, True, risks, like is not None, test)


def _test_if_nested(old: Fit, new: Fit) -> HypothesisTest | None:
    try:
        return likelihood_ratio_test(old, new)
    except InputError:
        return None


def _added_terms(old: Fit, new: Fit) -> Bools | None:
    """Which of the new model's columns the old one lacks, if that is all that tells them apart."""
    added = ~new.coef.index.isin(old.coef.index)
    same_method = all(getattr(old, option, None) == getattr(new, option, None) for option in ("like", "ties", "link"))
    pairs = [
        (old.frame.x, new.frame.x[:, ~added]),
        (old.frame.offset, new.frame.offset),
        (old.frame.stratum, new.frame.stratum),
    ]
    return added if same_method and all(np.array_equal(a, b) for a, b in pairs) else None


def _refit(fit: Fit, horizon: float | None, like: Like) -> _Refit:
    if isinstance(fit, LogisticFit):
        return _refit_logistic(fit, like)
    assert horizon is not None
    if isinstance(fit, WeibullFit):
        return _refit_weibull(fit, horizon)
    assert isinstance(fit, CoxFit)
    return _refit_cox_like_nricens(fit, horizon) if like else _refit_cox(fit, horizon)


def _refit_logistic(fit: LogisticFit, like: Like) -> _Refit:
    x, link = fit.frame.x, LINKS[fit.link]

    def refit(counts: Floats) -> tuple[Floats, Solutions]:
        if like:
            # nribin refits the columns with glm, and so loses an offset.
            solution = solve_like_glm(x, fit.y, counts, link=link)
            return link.risk(linear_predictor(x, solution.coef)), solution
        solution = fit.refit(counts)
        return fit.risk_of(linear_predictor(x, solution.coef) + fit.frame.offset), solution

    return refit


def _refit_weibull(fit: WeibullFit, horizon: float) -> _Refit:
    """There is no way like nricens here: it exponentiates the times of such a fit, which is plain nonsense."""

    def refit(counts: Floats) -> tuple[Floats, Solutions]:
        solution = fit.refit(counts)
        eta = linear_predictor(fit.frame.x, solution.coef[:, :-1]) + fit.frame.offset
        return weibull_risk(eta, solution.coef[:, -1:], horizon), solution

    return refit


def _refit_cox(fit: CoxFit, horizon: float) -> _Refit:
    if short := fit.short_strata(horizon, fit.frame.stratum):
        raise InputError(
            f"Follow-up ends before {horizon:g} in the stratum {listing(short.values())}, so its rows have no risk by "
            "then. Choose an earlier horizon, or fit without those rows."
        )
    x, offset = fit.frame.x - fit.frame.x.mean(axis=0), fit.frame.offset - fit.frame.offset.mean()

    def refit(counts: Floats) -> tuple[Floats, Solutions]:
        solution = fit.refit(counts)
        eta = linear_predictor(x, solution.coef) + offset
        baseline = fit.likelihood.cumulative_hazard(fit.likelihood.hazard_jumps(eta, counts), horizon)
        return 1 - np.exp(-baseline[:, fit.frame.stratum] * relative_hazard(eta)), solution

    return refit


def _refit_cox_like_nricens(fit: CoxFit, horizon: float) -> _Refit:
    """nricens refits the columns alone, and draws a straight line between the baseline's steps."""
    x, time = fit.frame.x - fit.frame.x.mean(axis=0), fit.outcome.time
    likelihood = PartialLikelihood(time, fit.outcome.event)
    early, late = np.where(time <= horizon, time, -np.inf), np.where(time > horizon, time, np.inf)

    def refit(counts: Floats) -> tuple[Floats, Solutions]:
        solution = likelihood.solve(x, counts)
        eta = linear_predictor(x, solution.coef)
        jumps = likelihood.hazard_jumps(eta, counts)
        before, after = (
            np.where(counts > 0, early, -np.inf).max(axis=1),
            np.where(counts > 0, late, np.inf).min(axis=1),
        )
        known = np.isfinite(after - before) | (before == horizon)
        share = np.where(known, (horizon - before) / (after - before), np.nan)[:, None]
        low, high = likelihood.cumulative_hazard(jumps, before), likelihood.cumulative_hazard(jumps, after)
        return 1 - np.exp(-(low + (high - low) * share) * relative_hazard(eta)), solution

    return refit
