"""The risks of two fits that are made anew in every resample."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Literal

import numpy as np

from pyimpl.core.errors import InputError, listing
from pyimpl.core.results import HypothesisTest
from pyimpl.core.surv import refuse_entry
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.binomial import LikeGlm
from pyimpl.kernels.links import LINKS
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.partial_likelihood import PartialLikelihood, relative_hazard
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.reclassification.risks import RiskPair, read_horizon
from pyimpl.regression.comparison import check_comparable, likelihood_ratio_test
from pyimpl.regression.fit import Fit, check_fit

Like = Literal["nricens"] | None
_Refit = Callable[[Floats], tuple[Floats, Solutions]]


def refitted_risks(
    old_fit: Fit, new_fit: Fit, horizon: object, like: Like, positive: Hashable | None = None
) -> RiskPair:
    check_comparable(check_fit(old_fit, "old_fit"), check_fit(new_fit, "new_fit"))
    if old_fit.family.weights is not None:
        raise InputError("The fits have case weights, which reclassification does not allow for. Fit without them.")
    for fit in (old_fit, new_fit):
        fit.family.check_risks()
    if old_fit.family.survival:
        refuse_entry(old_fit.outcome, "Reclassification")
    horizon = read_horizon(old_fit.outcome, horizon)
    outcome, at = old_fit.family.target(horizon, positive)
    plain = not any(fit.recipes or fit.penalty for fit in (old_fit, new_fit))
    if like and not plain:
        raise InputError("R would refit without the selection or the penalty. Leave out like=.", "like")
    refit_old, refit_new = (_refit(fit, at, like) for fit in (old_fit, new_fit))
    added = _added_terms(old_fit, new_fit) if plain else None

    def risks(counts: Floats) -> tuple[Floats, Floats, Bools]:
        (old, old_solution), (new, new_solution) = refit_old(counts), refit_new(counts)
        if added is not None:
            # Where a resample aliases every added term the models are one, and rounding must not move anyone.
            same = new_solution.aliased[:, np.flatnonzero(added)].all(axis=1)
            new[same] = old[same]
        if like:
            return old, new, old_solution.diverging | new_solution.diverging
        return old, new, old_fit.source.diverged(old_solution, counts) | new_fit.source.diverged(new_solution, counts)

    test = None if like or not plain else _test_if_nested(old_fit, new_fit)
    return RiskPair(outcome, horizon, old_fit.frame.index, old_fit.n_omitted, True, risks, like is not None, test)


def _test_if_nested(old: Fit, new: Fit) -> HypothesisTest | None:
    try:
        return likelihood_ratio_test(old, new)
    except InputError:
        return None


def _added_terms(old: Fit, new: Fit) -> Bools | None:
    """Which of the new model's columns the old one lacks, if that is all that tells them apart."""
    added = ~np.isin(new.frame.design.names, old.frame.design.names)
    same_method = (old.family.title, old.like) == (new.family.title, new.like) and len(new.parts) == 1
    pairs = [
        (old.frame.x, new.frame.x[:, ~added]),
        (old.frame.offset, new.frame.offset),
        (old.frame.stratum, new.frame.stratum),
    ]
    return added if same_method and all(np.array_equal(a, b) for a, b in pairs) else None


def _refit(fit: Fit, at: float, like: Like) -> _Refit:
    """nricens has ways of its own for what R fits by glm and coxph. Of a Weibull fit it makes plain nonsense."""
    if like and fit.like in _LIKE_NRICENS:
        return _LIKE_NRICENS[fit.like](fit, at)
    if short := fit.short_strata(at):
        raise InputError(
            f"Follow-up ends before {at:g} in the stratum {listing(short)}, so its rows have "
            "no risk by then. Choose an earlier horizon, or fit without those rows.",
            "horizon",
        )

    def refit(counts: Floats) -> tuple[Floats, Solutions]:
        solution = fit.repeat(counts).solution
        with np.errstate(all="ignore"):
            return fit.family.link.risk(fit.family.indexes(fit.source.refitted(solution, counts), at)), solution

    return refit


def _refit_like_nribin(fit: Fit, at: float) -> _Refit:
    """nribin refits the columns with glm, and so loses an offset."""
    likelihood = LikeGlm(fit.outcome, link=LINKS[fit.options["link"]])
    predictors = likelihood.predictors(fit.frame.x)

    def refit(counts: Floats) -> tuple[Floats, Solutions]:
        solution = likelihood.solve(predictors, counts)
        return likelihood.link.risk(linear_predictor(fit.frame.x, solution.coef)), solution

    return refit


def _refit_like_nricens(fit: Fit, horizon: float) -> _Refit:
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


_LIKE_NRICENS = dict.fromkeys(("glm", "lrm"), _refit_like_nribin) | dict.fromkeys(("coxph", "cph"), _refit_like_nricens)
