"""A model, the new patients and the options, checked once; and what each step makes of them."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, check_whole, is_number
from pyimpl.core.errors import InputError, listing
from pyimpl.core.surv import Surv, check_horizon
from pyimpl.core.types import Column, NanPolicy
from pyimpl.formula.design import check_data
from pyimpl.models.model import CoxModel, LogisticModel
from pyimpl.models.predictor import Predictor
from pyimpl.updating.baseline_test import BaselineTest
from pyimpl.updating.cohort import Cohort, CoxCohort, read_cohort
from pyimpl.updating.steps import SHRINKABLE, Settings
from pyimpl.updating.terms import Terms, changeable, columns_read, terms_of, with_terms

LOGISTIC_STEPS = ("correction", "intercept", "recalibrate", "revise", "refit", "extend", "closed_test")
COX_STEPS = ("means", "baseline", "risk_groups", "recalibrate", "weibull", "revise", "refit", "extend", "closed_test")
STEP_TITLES = {
    "original": "Original model",
    "correction": "Correction factor",
    "intercept": "New intercept",
    "means": "Kaplan-Meier baseline",
    "baseline": "New baseline",
    "risk_groups": "Risk groups",
    "recalibrate": "Recalibration",
    "weibull": "Weibull calibration",
    "revise": "Revision",
    "refit": "Full refit",
    "extend": "New predictors",
    "closed_test": "Closed test",
}
"""How a report or a figure names each step."""


@dataclass(frozen=True)
class Options:
    """Those of `update`, as the user gave them."""

    terms: str | Sequence[str] | None = None
    interactions: str | Sequence[str] | None = None
    add: str | Sequence[str] | None = None
    base: str = "recalibrate"
    select: bool = False
    alpha: float = 0.05
    shrink: bool = False
    horizon: float | None = None
    n_groups: int = 4
    fix_slope: bool = False

    def refuse_unused(self, steps: Collection[str]) -> None:
        """An option that none of the steps would read is a mistake."""
        extends = "extend" in steps
        revises = "revise" in steps or (extends and self.base == "revise")
        used = {
            **dict.fromkeys(("terms", "interactions"), revises),
            **dict.fromkeys(("add", "base", "select"), extends),
            **dict.fromkeys(("n_groups", "fix_slope"), "risk_groups" in steps),
            "alpha": (revises and self.terms is None) or (extends and self.select) or "closed_test" in steps,
            "shrink": any(step in SHRINKABLE for step in steps),
        }
        for name, is_used in used.items():
            value, default = getattr(self, name), getattr(Options, name)
            if not is_used and not np.array_equal(value, default):
                raise InputError(
                    f"{name}= has no effect on {listing(steps, 10)} with these options. Leave it out.", name
                )
        if extends and self.add is None:
            raise InputError('The step "extend" needs the new predictors, as in add="log(bili) + sex".')


@dataclass(frozen=True, eq=False)
class Problem:
    """The cohort's columns are the model's own, and then those of any terms that a step may add."""

    original: LogisticModel | CoxModel
    cohort: Cohort
    settings: Settings


def step_name(model: LogisticModel | CoxModel, step: object, option: str = "method") -> str:
    """A Cox model's baseline is its intercept, so either name serves for both."""
    is_cox = isinstance(model, CoxModel)
    if step in ("intercept", "baseline"):
        step = "baseline" if is_cox else "intercept"
    check_choice(step, COX_STEPS if is_cox else LOGISTIC_STEPS, f"For a {type(model).__name__}, {option}")
    return str(step)


def pose(
    model: LogisticModel | CoxModel,
    outcome: str | Column | Surv,
    data: pd.DataFrame,
    options: Options,
    *,
    ties: str,
    positive: Hashable | None,
    nan_policy: NanPolicy,
    anew: bool = False,
) -> Problem:
    """With `anew`, nothing is kept of the model's coefficients, so rows for which it has no risk can be used."""
    check_data(data)
    check_choice(options.base, ("intercept", "baseline", "recalibrate", "revise", "refit"), "base")
    for flag in ("select", "shrink", "fix_slope"):
        check_choice(getattr(options, flag), (True, False), flag)
    if not (is_number(options.alpha) and 0 <= options.alpha <= 1):
        raise InputError(f"alpha must be a number from 0 to 1, not {options.alpha!r}.")
    if options.terms is not None and options.interactions is not None:
        raise InputError(
            "terms= names all that a revision changes, so interactions= has no place. List them in terms=."
        )
    original = changeable(model, data)
    if anew:
        original = replace(original, relations=())
    own = terms_of(original.design)
    predictor, named = _revised(original, options.terms, data)
    predictor, interactions = _revised(predictor, options.interactions, data)
    added = Terms()
    if options.add is not None:
        predictor, given = with_terms(predictor, options.add, data)
        if not (added := {name: at for name, at in given.items() if min(at) >= len(original.coef)}):
            raise InputError(f'The model has {listing(given)} already. To change its weight, use method="revise".')
    cohort = read_cohort(
        model, predictor, outcome, data, ties=ties, horizon=options.horizon, positive=positive, nan_policy=nan_policy
    )
    settings = Settings(
        own=tuple(range(cohort.n_intercepts, len(original.coef))),
        candidates=own | interactions,
        named=None if options.terms is None else named,
        added=added,
        base=options.base,
        select=options.select,
        alpha=float(options.alpha),
        shrink=options.shrink,
        horizon=None,
        n_groups=check_whole(options.n_groups, "n_groups", low=2 - options.fix_slope, high=100),
        fix_slope=options.fix_slope,
        baseline_test=BaselineTest(cohort, cast(CoxModel, model)) if isinstance(cohort, CoxCohort) else None,
    )
    if isinstance(cohort, CoxCohort) and options.horizon is not None:
        horizon = check_horizon(cohort.outcome, options.horizon)
        cohort.check_follow_up(horizon)
        settings = replace(settings, horizon=horizon)
    return Problem(model, cohort, settings)


def _revised(predictor: Predictor, given: Any, data: pd.DataFrame) -> tuple[Predictor, Terms]:
    if given is None:
        return predictor, {}
    wider, terms = with_terms(predictor, given, data)
    if new := columns_read(wider.design) - columns_read(predictor.design):
        raise InputError(f'The model does not use {listing(sorted(new))}. Add a predictor with method="extend", add=.')
    return wider, terms
