"""A model, the new patients and the options, checked once."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, check_whole, is_number
from pyimpl.core.errors import InputError, listing
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.models.model import Model
from pyimpl.models.predictor import Predictor
from pyimpl.updating.baseline_test import BaselineTest
from pyimpl.updating.cohort import Cohort
from pyimpl.updating.terms import Terms, changeable, columns_read, restricted, terms_of, with_terms

SHRINKABLE = ("revise", "refit", "extend")


@dataclass(frozen=True)
class Options:
    """Those of `update`."""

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
    ties: str = "efron"
    positive: Hashable | None = None
    nan_policy: NanPolicy = "raise"

    def check(self, steps: Collection[str]) -> None:
        """An option that none of the steps would read is a mistake too."""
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
            if not is_used and not np.array_equal(getattr(self, name), getattr(Options, name)):
                raise InputError(
                    f"{name}= has no effect on {listing(steps, 10)} with these options. Leave it out.", name
                )
        if extends and self.add is None:
            raise InputError('The step "extend" needs the new predictors, as in add="log(bili) + sex".', "add")
        check_choice(self.base, ("intercept", "baseline", "recalibrate", "revise", "refit"), "base")
        for flag in ("select", "shrink", "fix_slope"):
            check_choice(getattr(self, flag), (True, False), flag)
        check_whole(self.n_groups, "n_groups", low=1 if self.fix_slope else 2, high=100)
        if not (is_number(self.alpha) and 0 <= self.alpha <= 1):
            raise InputError(f"alpha must be a number from 0 to 1, not {self.alpha!r}.", "alpha")
        if self.terms is not None and self.interactions is not None:
            message = "terms= names all that a revision changes, so interactions= has no place. List them in terms=."
            raise InputError(message, "interactions")


class Problem:
    """The cohort's columns are any intercept, the model's `own`, and then those of the terms that a step may add.

    A revision tries `candidates`, unless terms are `named`. With `anew`, nothing is kept of the model's coefficients,
    so rows for which it has no risk can be used. Unless its risks are `judged`, it needs no event by the horizon.
    """

    def __init__(
        self,
        model: Model,
        outcome: str | Column | Surv,
        data: pd.DataFrame,
        options: Options,
        *,
        anew: bool = False,
        judged: bool = True,
    ) -> None:
        original = replace(changeable(model, data), relations=()) if anew else changeable(model, data)
        predictor, self.named = _revised(original, options.terms, data, "terms")
        predictor, interactions = _revised(predictor, options.interactions, data, "interactions")
        self.options, self.candidates, self.added = options, terms_of(original.design) | interactions, Terms()
        if options.add is not None:
            predictor, given = with_terms(predictor, options.add, data, "add")
            self.added = {name: at for name, at in given.items() if min(at) >= len(original.coef)}
            if not self.added:
                message = f'The model has {listing(given)} already. To change its weight, use method="revise".'
                raise InputError(message, "add")
        self.cohort = Cohort(model, predictor, outcome, data, options.ties, options.positive, options.nan_policy)
        self.own = tuple(range(self.cohort.n_intercepts, len(original.coef)))
        self.horizon, self.baseline_test = (
            self.cohort.check_follow_up(options.horizon, judged=judged),
            BaselineTest(self.cohort),
        )

    def on_own_terms(self, coef: Floats) -> Predictor:
        """Without the columns that the cohort has for the sake of other steps."""
        own, predictor = [*range(self.cohort.n_intercepts), *self.own], self.cohort.predictor
        return Predictor.of(restricted(predictor.design, own), coef[own]).built_on(predictor)


def _revised(predictor: Predictor, given: Any, data: pd.DataFrame, option: str) -> tuple[Predictor, Terms]:
    if given is None:
        return predictor, {}
    wider, terms = with_terms(predictor, given, data, option)
    if new := columns_read(wider.design) - columns_read(predictor.design):
        message = f'The model does not use {listing(sorted(new))}. Add a predictor with method="extend", add=.'
        raise InputError(message, option)
    return wider, terms
