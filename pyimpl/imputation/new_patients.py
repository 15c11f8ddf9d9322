"""The imputation of new patients from models of the development data, which know nothing of the outcome.

The development data are best imputed with the outcome, or the model's coefficients would be biased. But a new patient's
outcome is unknown when a risk is given, and imputing from it would flatter the model. So each column's model is fitted
again to each completed data set, without the outcome. The new patients' chains then run with those models held fixed.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyimpl.core.columns import is_numeric
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.types import Bools, Floats
from pyimpl.imputation.chains import Equation
from pyimpl.imputation.codings import Cells, Coding, completed
from pyimpl.imputation.methods import is_derived
from pyimpl.imputation.screening import Setup, used_as_predictors
from pyimpl.imputation.specification import Specification, sources_of

# Fixed models cost little to draw from, so these chains are given time to forget their start.
_FEWEST_ITERATIONS = 10


@dataclass(frozen=True, eq=False)
class Learnt:
    """What an imputation was asked for, what it made of that, and the rows that it learnt from."""

    asked: Specification
    setup: Setup
    rows: Bools

    def impute(
        self,
        data: pd.DataFrame,
        datasets: Sequence[pd.DataFrame],
        new: pd.DataFrame,
        outcome: Sequence[Hashable] | None,
        stream: RandomStream,
    ) -> list[pd.DataFrame]:
        data, datasets = data[self.rows], [dataset[self.rows] for dataset in datasets]
        equations = self._equations(data, new, self._withheld(data, new, outcome))
        predictors = used_as_predictors({each.name: each.predictors for each in equations}, data.columns)
        read = {*predictors, *(name for each in equations for name in (each.name, *sources_of(each.method)))}
        codings = {name: self._coding(data, name) for name in self.asked.methods if name in read}
        missing = {each.name: np.flatnonzero(new[each.name].isna()) for each in equations}
        table, results = Cells(new, codings, predictors), []
        for dataset in datasets:
            cells = Cells(dataset, codings, predictors)
            fillers = {each.name: each.learn(cells, stream)[0] for each in equations}
            for each in equations:
                table.put(each.name, missing[each.name], each.start(cells, len(missing[each.name]), stream))
            for _ in range(max(self.asked.maxit, _FEWEST_ITERATIONS)):
                for name, fill in fillers.items():
                    table.put(name, missing[name], fill(table, missing[name], stream))
            results.append(completed(new, codings, {name: table.values[name][rows] for name, rows in missing.items()}))
        return results

    def _coding(self, data: pd.DataFrame, name: Hashable) -> Coding:
        return self.setup.codings.get(name) or Coding.of(data[name])

    def _equations(self, data: pd.DataFrame, new: pd.DataFrame, withheld: set[Hashable]) -> list[Equation]:
        asked, setup = self.asked, self.setup
        known = [name for name in data.columns if name in new.columns and name not in withheld]
        left_incomplete = [name for name in known if data[name].hasnans and name not in setup.methods]
        wanted = [
            name for name in known if new[name].hasnans and name not in left_incomplete and asked.methods[name] != ""
        ]
        usable = [
            name
            for name in used_as_predictors(setup.predictors, known)
            if name not in left_incomplete and (name in wanted or not new[name].hasnans)
        ]
        equations = []
        for name in sorted(wanted, key=lambda name: is_derived(asked.methods[name] or "")):
            method = asked.method_for(self._coding(data, name), data[name])
            if lacking := [source for source in sources_of(method) if source not in known]:
                raise InputError(f"{name} is derived from {listing(lacking)}, which the new data lack.", "new_data")
            # A matrix such as quickpred's gives a complete column no predictors, as it needed none.
            chosen = setup.predictors.get(name) or ([] if name in setup.methods else usable)
            predictors = [own for own in chosen if own in usable and own != name]
            equations.append(Equation(name, method, predictors, np.flatnonzero(data[name].notna()), asked.donors))
        return equations

    def _withheld(self, data: pd.DataFrame, new: pd.DataFrame, outcome: Sequence[Hashable] | None) -> set[Hashable]:
        """The outcome and what is computed from it. Unless it was named, it is what the new data lack."""
        absent = [name for name in self.setup.codings if name not in new.columns]
        named = set(absent if outcome is None else outcome)
        read = [name for name in self.asked.methods if name in self.setup.codings or is_numeric(data[name])]
        values = {name: self._coding(data, name).encode(data[name]) for name in read}
        withheld = named | {
            name
            for name in values
            for own in named & values.keys()
            if _rises_with(values[name], values[own]) or _rises_with(values[own], values[name])
        }
        for _ in self.asked.methods:
            withheld |= {name for name, method in self.asked.methods.items() if withheld & {*sources_of(method or "")}}
        if outcome is None and (not absent or withheld & {*new.columns}):
            raise InputError(
                "A new patient's outcome must not help to impute the predictors. Name its columns, as in "
                "outcome=['time', 'status'], or pass outcome=[] if the data have none.",
                "outcome",
            )
        if outcome is None:
            warn(
                f"The outcome is taken to be {listing(absent)}, which the new data lack. All their own columns help "
                "to impute, so name the outcome with outcome= if any of it is among them."
            )
        return withheld


def _rises_with(values: Floats, outcome: Floats) -> bool:
    """Whether they are a monotone function of it, as a logarithm or a cumulative hazard is of the time."""
    both = ~np.isnan(values + outcome)
    order = np.argsort(outcome[both])
    steps, tied = np.diff(values[both][order]), np.diff(outcome[both][order]) == 0
    return bool(steps.any() and not steps[tied].any() and ((steps >= 0).all() or (steps <= 0).all()))
