"""A model as a whole, whose linear predictors are updated side by side. A cause-specific one has several."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, listing
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Column, Floats
from pyimpl.models.competing import CauseSpecificModel, of_cause
from pyimpl.models.cox_model import CoxModel
from pyimpl.models.model import Model
from pyimpl.regression.cause_specific import log_hazard_of, log_hazards_of_risk
from pyimpl.regression.cox_fit import Cox
from pyimpl.updating.cohort import check_competing, read_outcome
from pyimpl.updating.problem import Options, Problem
from pyimpl.updating.submodels import Folded, Submodels


class Problems:
    """The `Problem` of each of the model's parts, in the same rows. Predictions are as a Cohort's."""

    def __init__(
        self, model: Model, outcome: str | Column | Surv, data: pd.DataFrame, options: Options, *, anew: bool = False
    ) -> None:
        self.original, self._several = model, model if isinstance(model, CauseSpecificModel) else None
        self._causes: list[Hashable] = [None] if self._several is None else list(self._several.causes)
        if self._several is None:
            self.parts = [Problem(model, outcome, data, options, anew=anew)]
        else:
            given = check_competing(read_outcome(outcome, data), "a cause-specific model")
            events = _events_by_cause(given, self._causes)
            self.parts = self._by_cause(given, events, data, options, anew)
            kept = np.all([part.cohort.kept for part in self.parts], axis=0)
            if any(part.cohort.n > kept.sum() for part in self.parts):
                self.parts = self._by_cause(given, np.where(kept, events, np.nan), data, options, anew)
        self.cohorts = [part.cohort for part in self.parts]
        self.first, self.horizon = self.cohorts[0], self.parts[0].horizon
        self.outcome = self.first.outcome if self._several is None else given[self.first.kept]

    @contextmanager
    def naming(self, part: int) -> Iterator[None]:
        """Say which cause an error is about."""
        try:
            yield
        except InputError as error:
            if self._several is None:
                raise
            raise type(error)(f"For cause {self._causes[part]}: {error}", error.option) from None

    def labelled(self, tables: Sequence[pd.DataFrame | None]) -> pd.DataFrame | None:
        """The parts' tables as one, with their rows named as the model's coefficients are."""
        named = [
            table.set_axis([of_cause(name, cause) for name in table.index]) if part else table
            for part, (cause, table) in enumerate(zip(self._causes, tables, strict=True))
            if table is not None
        ]
        return pd.concat(named) if named else None

    def model(self, parts: Sequence[Model]) -> Model:
        if all(new is old for new, old in zip(parts, self.original.parts, strict=True)):
            return self.original
        if self._several is None:
            return parts[0]
        causes = dict(zip(self._causes, cast(Sequence[CoxModel], parts), strict=True))
        return CauseSpecificModel(causes, product_limit=self._several.product_limit)

    def fits(self, counts: Floats) -> list[Submodels]:
        return [Submodels(cohort, counts) for cohort in self.cohorts]

    def target(self) -> Bools | Surv:
        return self.first.target(self.horizon).outcome if self._several is None else self.outcome

    def why_unfit(self, counts: Floats) -> dict[str, Bools]:
        each = [cohort.family.why_unfit(counts) for cohort in self.cohorts]
        return {reason: np.any([found[reason] for found in each], axis=0) for reason in each[0]}

    def deviance(self, model: Model) -> float:
        return sum(cohort.deviance(part) for cohort, part in zip(self.cohorts, model.parts, strict=True))

    def check_risks(self, model: Model) -> None:
        for position, (cohort, part) in enumerate(zip(self.cohorts, model.parts, strict=True)):
            with self.naming(position):
                cohort.check_risks(part, self.horizon, needs_event=not position)

    def predictions(self, fitted: Sequence[Folded], counts: Floats) -> Floats:
        if self._several is None:
            return self.first.predictions(fitted[0].coef, fitted[0].extra, counts, self.horizon)
        hazards, at = [cast(Cox, cohort.family) for cohort in self.cohorts], cast(float, self.horizon)
        etas = [cohort.linear_predictor(own.coef) for cohort, own in zip(self.cohorts, fitted, strict=True)]
        found = log_hazards_of_risk(hazards, etas, counts, at, product_limit=self._several.product_limit)
        return np.where(np.all([hazard.reaches(counts, at) for hazard in hazards], axis=0), np.exp(found), np.nan)

    def predictions_of(self, model: Model, rows: Any = slice(None)) -> Floats:
        if self._several is None:
            return self.first.predictions_of(model, self.horizon, rows)
        return np.exp(log_hazard_of(model.predict(self.first.data[rows], horizon=self.horizon).to_numpy()))

    def _by_cause(self, given: Surv, events: Floats, data: pd.DataFrame, options: Options, anew: bool) -> list[Problem]:
        """To the hazard of one cause, the other events are censoring."""
        parts = []
        for position, (part, event) in enumerate(zip(self.original.parts, events, strict=True)):
            with self.naming(position):
                # A competing cause needs no event by the horizon.
                problem = Problem(part, Surv(given.raw_time, event), data, options, anew=anew, judged=not position)
            parts.append(problem)
        return parts


def _events_by_cause(outcome: Surv, causes: Sequence[Hashable]) -> Floats:
    """(causes, n), which is NaN where the status is missing. Codes are matched as text."""
    codes, labels = {str(code): code for code in outcome.causes}, list(map(str, causes))
    if next(iter(codes)) != labels[0] or codes.keys() != set(labels):
        raise InputError(
            f"The model has the causes {listing(causes, 12)}, and the outcome {listing(outcome.causes, 12)}. It must "
            "have events of the same causes, with the first as its cause=.",
            "outcome",
        )
    return np.where(np.isnan(outcome.status), np.nan, [outcome.of_cause(codes[label]).event for label in labels])
