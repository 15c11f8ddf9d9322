"""The steps that are no regression on the model's own likelihood: they map its risks onto the observed ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from pyimpl.core.arrays import group_sums, quantiles, row_dots
from pyimpl.core.errors import InputError
from pyimpl.core.resampling import ones
from pyimpl.core.results import HypothesisTest
from pyimpl.core.surv import Surv
from pyimpl.core.types import Floats, Ints
from pyimpl.formula.design import INTERCEPT
from pyimpl.kernels.life_table import LifeTable
from pyimpl.kernels.partial_likelihood import relative_hazard
from pyimpl.kernels.separation import check_estimates
from pyimpl.models.baselines import Baseline, TabulatedBaseline, reaches
from pyimpl.models.cox_model import CoxModel
from pyimpl.models.model import Model
from pyimpl.regression.location_scale import Weibull
from pyimpl.updating.forward import likelihood_ratio
from pyimpl.updating.problem import Problem


class Correction(NamedTuple):
    """Of the data as they are, with each estimate's standard error or NaN; and the `predictions` under any counts.

    Those are as a Cohort's, and NaN in a resample that has no such correction.
    """

    model: Model
    estimates: dict[str, tuple[float, float]]
    predictions: Callable[[Floats], Floats]
    test: HypothesisTest | None = None
    details: pd.DataFrame | None = None


def correction_factor(problem: Problem) -> Correction:
    """logit(mean outcome) - logit(mean risk), added to the intercept."""
    cohort, link = problem.cohort, problem.cohort.family.link

    def factor(counts: Floats) -> Floats:
        shares = counts / counts.sum(axis=1, keepdims=True)
        return (link.link(shares @ cohort.outcome) - link.link(shares @ link.risk(cohort.lp)))[:, None]

    found, coef = factor(ones(cohort.n)).item(), cohort.old.copy()
    coef[0] += found
    model = cohort.model(problem.on_own_terms(coef), cohort.extra)
    return Correction(model, {"intercept": (found, np.nan)}, lambda counts: link.risk(cohort.lp + factor(counts)))


def means(problem: Problem) -> Correction:
    """The cohort's Kaplan-Meier curve as the baseline, at the cohort's means."""
    cohort, event, life = problem.cohort, problem.cohort.outcome.event, LifeTable(problem.cohort.outcome.time)
    if cohort.predictor.design.strata:
        raise InputError('One Kaplan-Meier curve cannot replace baselines by stratum. Use method="baseline".', "method")
    survival = life.survival(ones(cohort.n), event)[0]
    if not (alive := survival > 0).any():
        raise InputError("Everyone has the event at the same time, so there is no curve of survival.", "outcome")
    time, hazard = life.times[alive], 0 - np.log(survival[alive])
    kept, predictor = (np.diff(hazard, prepend=0) > 0) | (time == time[-1]), problem.on_own_terms(cohort.old)
    center = pd.Series(cohort.x.mean(axis=0)[list(problem.own)], predictor.coef.index)

    def predictions(counts: Floats) -> Floats:
        baseline: Floats = -np.log(life.at(life.survival(counts, event), cast(float, problem.horizon)))
        return baseline[:, None] * relative_hazard(cohort.lp - (counts @ cohort.lp / counts.sum(axis=1))[:, None])

    return Correction(CoxModel(predictor, TabulatedBaseline(time[kept], hazard[kept], True), center), {}, predictions)


def risk_groups(problem: Problem) -> Correction:
    """Least squares of log(-log S), Kaplan-Meier's on the mean prediction's, over groups (van Houwelingen 2000)."""
    cohort, original = problem.cohort, cast(CoxModel, problem.cohort.original)
    cohort.check_risks(original, problem.horizon)
    at, n_groups, fix_slope = (
        original.check_horizon(problem.horizon),
        problem.options.n_groups,
        problem.options.fix_slope,
    )
    hazard = original.hazard_at(at, cohort.stratum) * relative_hazard(cohort.lp - original.origin)
    life, shares = LifeTable(cohort.outcome.time, at), np.arange(1, n_groups) / n_groups

    def groups(counts: Floats) -> tuple[Floats, Floats, Floats]:
        """Each group's size, mean predicted survival and Kaplan-Meier survival: (B, groups)."""
        cuts = (quantiles(np.repeat(hazard, line), shares) for line in counts.astype(np.intp))
        group: Ints = np.array([np.searchsorted(line, hazard, side="right") for line in cuts])
        size = group_sums(counts, group, n_groups)
        curves = (life.survival(counts * (group == k), cohort.outcome.event) for k in range(n_groups))
        observed = np.column_stack([life.at(curve, at) for curve in curves])
        followed = group_sums(counts * (cohort.outcome.time >= at), group, n_groups) > 0
        predicted = group_sums(counts * np.exp(-hazard), group, n_groups) / np.where(size, size, np.nan)
        return size, predicted, np.where(followed, observed, np.nan)

    def line(counts: Floats) -> Floats:
        with np.errstate(all="ignore"):
            x, y = (np.log(-np.log(survival)) for survival in groups(counts)[1:])
            centred = x - x.mean(axis=1, keepdims=True)
            slope = np.ones(len(x)) if fix_slope else row_dots(centred, y) / row_dots(centred, centred)
            found = np.array([y.mean(axis=1) - slope * x.mean(axis=1), slope, slope])
        return np.where(np.isfinite(found).all(axis=0), found, np.nan)

    size, predicted, observed = (values[0] for values in groups(ones(cohort.n)))
    if not size.all():
        raise InputError(
            f"The risks are too tied to form {n_groups} groups. Ask for fewer, with n_groups=.", "n_groups"
        )
    if (unusable := np.flatnonzero(~((observed > 0) & (observed < 1) & (predicted > 0)))).size:
        raise InputError(
            f"Risk group {unusable[0] + 1} of {n_groups} has no event by {at:g}, or no one who is followed that long. "
            "Ask for fewer groups, or another horizon.",
            "n_groups",
        )
    columns = {"n": size.astype(int), "predicted": 1 - predicted, "observed": 1 - observed}
    times, (shift, _, slope) = np.array([at]), line(ones(cohort.n))[:, 0]
    known = {
        k: TabulatedBaseline(times, h.at(times), False) for k, h in original.baselines.items() if reaches(h.end, at)
    }
    estimates = {"intercept": (shift, np.nan)} | ({} if fix_slope else {"slope": (slope, np.nan)})
    details = pd.DataFrame(columns, pd.RangeIndex(1, n_groups + 1, name="group"))
    return _along(line, problem, known, estimates)._replace(details=details)


def weibull_calibration(problem: Problem) -> Correction:
    """log H0(T) = a + b LP + g W, as `survreg`. A calibrated model has a = 0, b = -1 and g = 1."""
    cohort, original = problem.cohort, cast(CoxModel, problem.cohort.original)
    if original.horizons:
        message = "Weibull calibration needs the model's whole baseline curve, and it has single horizons."
        raise InputError(message, "method")
    exposure, time, event = np.zeros(cohort.n), cohort.outcome.time, cohort.outcome.event.copy()
    labels, lp = cohort.predictor.design.stratum_labels(), cohort.lp - original.origin
    for code in np.unique(cohort.stratum):
        baseline, rows = original.baseline_of(labels[code]), cohort.stratum == code
        exposure[rows] = _exposure(baseline, time[rows])
        event[rows] &= time[rows] <= baseline.end
    if (event & (exposure == 0)).any() or not event.any():
        raise InputError(
            "Weibull calibration needs events, all after time 0 and some within the model's baseline. Check the "
            "unit of time.",
            "outcome",
        )
    used = exposure > 0
    x, family = np.column_stack([np.ones(cohort.n), lp])[used], Weibull(Surv(exposure[used], event[used]))

    def line(counts: Floats) -> Floats:
        solution = family.solve(x, counts[:, used], exact_covariance=False)
        a, b, log_scale = np.where(solution.converged, solution.coef.T, np.nan)
        found: Floats = np.array([-a, np.ones(len(a)), -b]) / np.exp(log_scale)
        return found

    solution = family.solve(x, ones(len(x)))
    check_estimates(family, solution, x, [INTERCEPT, "slope", *family.extra_names])
    (a, b, log_scale), se = solution.coef[0], np.sqrt(np.diag(solution.covariance[0]))
    estimates = {"intercept": (a, se[0]), "slope": (b, se[1]), "scale": (np.exp(log_scale), np.exp(log_scale) * se[2])}
    calibrated = event @ lp - exposure @ relative_hazard(lp)
    test = likelihood_ratio(2 * (solution.loglik[0] + family.constant(ones(len(x)))[0] - calibrated), 3)
    return _along(line, problem, original.baselines, estimates)._replace(test=test)


def _along(
    line: Callable[[Floats], Floats],
    problem: Problem,
    baselines: Mapping[str, Baseline],
    estimates: dict[str, tuple[float, float]],
) -> Correction:
    """The new log cumulative hazard is shift + power log H0(t) + slope LP, and `line` gives those three: (3, B)."""
    cohort, original = problem.cohort, cast(CoxModel, problem.cohort.original)

    def predictions(counts: Floats) -> Floats:
        shift, power, slope = line(counts)[..., None]
        old = original.hazard_at(original.check_horizon(problem.horizon), cohort.stratum)
        hazard: Floats = np.exp(shift + power * np.log(old) + slope * (cohort.lp - original.origin))
        return hazard

    shift, power, slope = line(ones(cohort.n))[:, 0].tolist()
    if not power > 0:
        raise InputError("Those with higher risks have fewer events here, so the model cannot be calibrated so.")
    new = {stratum: baseline.transformed(shift, power) for stratum, baseline in baselines.items()}
    return Correction(
        CoxModel(problem.on_own_terms(slope * cohort.old), new, slope * original.origin), estimates, predictions
    )


def _exposure(baseline: Baseline, time: Floats) -> Floats:
    """H0 at each time, or at its end. Up to a curve's first step it rises in a line, so that it has a log."""
    hazard = baseline.at(np.minimum(time, baseline.end))
    if isinstance(baseline, TabulatedBaseline) and baseline.hazard[-1] > 0:
        first = int((baseline.hazard > 0).argmax())
        early = hazard == 0
        hazard[early] = baseline.hazard[first] * time[early] / baseline.time[first]
    return hazard


CORRECTIONS = {
    "correction": correction_factor,
    "means": means,
    "risk_groups": risk_groups,
    "weibull": weibull_calibration,
}
