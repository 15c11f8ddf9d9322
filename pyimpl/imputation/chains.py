"""Chained equations: in each iteration, in each imputation, one column after the other is drawn given the rest."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, concerning
from pyimpl.core.progress import report
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import keep_freed_memory
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.expressions import Expression
from pyimpl.formula.variables import Variable
from pyimpl.imputation.codings import Cells
from pyimpl.imputation.linear_draws import sampled
from pyimpl.imputation.methods import METHODS, is_derived
from pyimpl.imputation.screening import Event, Setup, used_as_predictors
from pyimpl.imputation.specification import sources_of
from pyimpl.imputation.training import Training

Filler: TypeAlias = Callable[[Cells, Ints, RandomStream], Floats]
"""A learnt model of one column. It gives values for some rows of a table, or NaN where they lack a predictor."""


@dataclass(frozen=True, eq=False)
class Equation:
    """One column's part. It learns from the rows that are `observed`."""

    name: Hashable
    method: str
    predictors: Sequence[Hashable]
    observed: Ints
    donors: int

    def learn(self, cells: Cells, stream: RandomStream) -> tuple[Filler, list[str]]:
        """Also what is to be logged."""
        if is_derived(self.method):
            return self._derived(cells), []
        lines = cells.lines_of(self.predictors)
        rows = self.observed[cells.has(self.predictors, self.observed)]
        if not len(rows):
            raise InputError(
                f"No row has both {self.name} and all its predictors, since some of those are not imputed. Impute "
                "them, or take them from its predictors."
            )
        training = Training.of(cells, self.name, lines, rows, self.donors)
        try:
            draw, kept = METHODS[self.method].learn(training, stream), training.lines
        except np.linalg.LinAlgError:
            raise InputError(
                f"The {self.method} model of {self.name} cannot be fitted to its {len(rows):,} rows. Give it fewer "
                "predictors, or look for extreme values among them."
            ) from None

        def fill(table: Cells, rows: Ints, stream: RandomStream) -> Floats:
            values, able = np.full(len(rows), np.nan), table.has(self.predictors, rows)
            values[able] = draw(table.design.take(rows[able], axis=1)[kept], stream)
            return values

        return fill, training.notes

    def start(self, cells: Cells, size: int, stream: RandomStream) -> Floats:
        """Observed values at random. A derived column may have none, and starts from noise."""
        if len(self.observed):
            return sampled(cells.values[self.name][self.observed], size, stream)
        if not is_derived(self.method):
            raise InputError(f"No row that is learnt from has a value of {self.name}.")
        coding = cells.codings[self.name]
        return (
            stream.indices(len(coding.labels), size, replace=True).astype(float)
            if coding.labels
            else stream.rnorm(size)
        )

    def _derived(self, cells: Cells) -> Filler:
        sources = sources_of(self.method)
        with concerning("method"):
            variable = Variable.learn(Expression(self.method[1:]).label, cells.readable(sources))[0]
        if variable.expansion:
            raise InputError(f"{self.method} gives several columns, where {self.name} is one.", "method")
        coding = cells.codings[self.name]
        return lambda table, rows, _: coding.numbered(variable.evaluate(table.readable(sources)))[rows]


@dataclass(frozen=True, eq=False)
class Chains:
    """`imputed` has each column's last values (m, missing). `trace` has their mean and variance at each iteration."""

    imputed: dict[Hashable, Floats]
    trace: dict[Hashable, Floats]
    events: list[Event]


def run_chains(
    data: pd.DataFrame, setup: Setup, learnt_from: Bools, *, m: int, maxit: int, donors: int, stream: RandomStream
) -> Chains:
    """The chains share one stream and take turns, as in mice, so they cannot run side by side."""
    keep_freed_memory()
    predictors = {name: setup.predictors[name] for name in setup.methods}
    cells = Cells(data, setup.codings, used_as_predictors(predictors, setup.codings))
    lacking = {name: np.isnan(cells.values[name]) for name in setup.methods}
    missing = {name: np.flatnonzero(mask) for name, mask in lacking.items()}
    equations = [
        Equation(name, setup.methods[name], predictors[name], np.flatnonzero(learnt_from & ~lacking[name]), donors)
        for name in setup.order
    ]
    imputed = {
        each.name: np.array([each.start(cells, len(missing[each.name]), stream) for _ in range(m)])
        for each in equations
    }
    trace: dict[Hashable, Floats] = {name: np.empty((maxit, m, 2)) for name in imputed}
    events = setup.events
    for iteration in range(maxit):
        report("Imputing", iteration, maxit)
        for chain in range(m):
            for name, values in imputed.items():
                cells.put(name, missing[name], values[chain])
            for equation in equations:
                name = equation.name
                fill, notes = equation.learn(cells, stream)
                imputed[name][chain] = fill(cells, missing[name], stream)
                cells.put(name, missing[name], imputed[name][chain])
                events += [Event(iteration + 1, chain + 1, name, equation.method, note) for note in notes]
        for name, values in imputed.items():
            trace[name][iteration] = _mean_and_variance(values + cells.codings[name].is_factor)
    report("Imputing", maxit, maxit)
    return Chains(imputed, trace, events)


def _mean_and_variance(values: Floats) -> Floats:
    count = (~np.isnan(values)).sum(axis=1)
    mean = np.nansum(values, axis=1) / np.where(count > 0, count, np.nan)
    variance = np.nansum((values - mean[:, None]) ** 2, axis=1) / np.where(count > 1, count - 1, np.nan)
    return np.column_stack([mean, variance])
