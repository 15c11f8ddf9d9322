"""From variables to the columns of a design matrix, coded and named as R does with treatment contrasts."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats, check_rows, check_whole
from pyimpl.core.errors import InputError, listing
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.expressions import Expression, quote
from pyimpl.formula.functions import Spline, factor
from pyimpl.formula.splines import default_knots, spline_basis
from pyimpl.formula.terms import Formula

INTERCEPT = "(Intercept)"
MAX_CELLS = 500_000_000

Values = Floats | pd.Categorical
"""A variable on some rows: numbers, or a factor."""


@dataclass(frozen=True)
class Variable:
    """An expression, with what the fitting data fixed about it: a factor's levels, or a spline's knots.

    `unseen` lists the levels that no row had.
    """

    label: str
    levels: tuple[str, ...] | None = None
    knots: tuple[float, ...] | None = None
    unseen: tuple[str, ...] = ()

    def suffixes(self) -> tuple[str, ...]:
        """What R adds to the label, for each column that the variable can give."""
        if self.knots is not None:
            name = Expression(self.label).columns[0]
            return tuple(name + "'" * order for order in range(len(self.knots) - 1))
        return self.levels or ("",)

    def codes(self, values: Values) -> Ints:
        """The position of each row's level, or -1 where it is missing."""
        levels, given = self.levels or (), factor(pd.Series(values))
        known = pd.Index(levels).difference(list(self.unseen), sort=False)
        if len(new := given.cat.categories.difference(known, sort=False)):
            raise InputError(
                f"{self.label} has the unseen level {listing(new)}. The model knows {listing(known, 12)}. "
                "Recode those rows, or drop them."
            )
        return given.cat.set_categories(levels).cat.codes.to_numpy(dtype=np.intp)

    def basis(self, values: Values) -> Floats:
        """One column per suffix, with NaN in the rows that lack the variable."""
        if self.levels is not None:
            codes = self.codes(values)[:, None]
            return np.where(codes < 0, np.nan, codes == np.arange(len(self.levels)))
        if isinstance(values, pd.Categorical):
            if not set(values.categories) <= {"FALSE", "TRUE"}:
                raise InputError(f"{self.label} was a number in the model, but is text or a categorical here.")
            values = np.where(pd.isna(values), np.nan, np.asarray(values) == "TRUE")
        return values[:, None] if self.knots is None else spline_basis(values, np.array(self.knots))


@dataclass(frozen=True)
class DesignColumn:
    """The product of one column from each of a term's variables: (label, position among its suffixes)."""

    name: str
    term: str
    parts: tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Design:
    """All that is needed to build the same columns from new data."""

    variables: Mapping[str, Variable]
    columns: tuple[DesignColumn, ...]
    offsets: tuple[str, ...] = ()
    strata: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def evaluate(self, data: pd.DataFrame) -> dict[str, Values]:
        check_data(data)
        return {label: evaluate_variable(label, data)[0] for label in self.variables}

    def matrix(self, values: Mapping[str, Values], n: int) -> Floats:
        """(n, columns), with NaN in a row that lacks a variable."""
        if n * len(self.columns) > MAX_CELLS:
            raise InputError(
                f"{n:,} rows of {len(self.columns):,} coefficients are past the limit of {MAX_CELLS:,} values. Use "
                "fewer terms, or fewer rows at a time."
            )
        used = {label for column in self.columns for label, _ in column.parts}
        bases = {label: self.variables[label].basis(values[label]) for label in used}
        x = np.ones((n, len(self.columns)), order="F")
        for position, column in enumerate(self.columns):
            for label, part in column.parts:
                x[:, position] *= bases[label][:, part]
        return x

    def offset(self, values: Mapping[str, Values], n: int) -> Floats:
        return sum((np.asarray(values[label]) for label in self.offsets), np.zeros(n))

    def stratum(self, values: Mapping[str, Values], n: int) -> Ints:
        """Each row's position in `stratum_labels`, or -1 where it is missing."""
        stratum, missing = np.zeros(n, dtype=np.intp), np.zeros(n, dtype=bool)
        for label in self.strata:
            codes = self.variables[label].codes(values[label])
            stratum = stratum * len(self.variables[label].suffixes()) + codes
            missing |= codes < 0
        return np.where(missing, -1, stratum)

    def stratum_labels(self) -> list[str]:
        levels = [self.variables[label].suffixes() for label in self.strata]
        return [", ".join(combination) for combination in itertools.product(*levels)]


def check_data(data: object) -> None:
    if not isinstance(data, pd.DataFrame):
        library = type(data).__module__.partition(".")[0]
        found = (
            f"one from {library}. Pass data.to_pandas()" if hasattr(data, "to_pandas") else f"a {type(data).__name__}"
        )
        raise InputError(f"data must be a pandas DataFrame, not {found}.")
    check_rows(len(data), "data")


def evaluate_variable(label: str, data: pd.DataFrame) -> tuple[Values, Spline | None]:
    """A variable on all rows. Text and logicals are factors, as in R."""
    value: Any = data.get(label) if quote(label) == label else None
    if isinstance(value, pd.Series) and value.dtype.kind in "fiu":
        # Most variables are a column of numbers, and evaluating each as an expression would double a small fit's time.
        return as_floats(value, label), None
    value = Expression(label).evaluate(data)
    if isinstance(value, Spline):
        return as_floats(value.x, label), value
    if not isinstance(value, pd.Series) or len(value) != len(data):
        raise InputError(f"{label} does not give one value per row, so it cannot be a term.")
    if isinstance(value.dtype, pd.BooleanDtype):
        value = factor(value, [False, True])
    elif value.dtype == object:
        value = factor(value)
    return (value.array if isinstance(value.dtype, pd.CategoricalDtype) else as_floats(value, label)), None


def learn_variable(label: str, values: Values, spline: Spline | None, kept: Bools, *, drop_unused: bool) -> Variable:
    """R places knots before it drops incomplete rows, and counts levels after."""
    if spline is not None:
        if isinstance(spline.parms, list):
            knots = np.unique(as_floats(spline.parms, f"The knots of {label}"))
            if len(knots) < 3:
                raise InputError(f"{label} needs at least three different knots.")
        else:
            count = int(spline.parms) if spline.parms == round(spline.parms) else spline.parms
            knots = default_knots(
                spline.x, check_whole(count, f"The number of knots in {label}", low=3, high=20), label
            )
        return Variable(label, knots=tuple(knots.tolist()))
    if not isinstance(values, pd.Categorical):
        return Variable(label)
    levels, seen = tuple(values.categories), tuple(values[kept].remove_unused_categories().categories)
    if drop_unused and levels != ("FALSE", "TRUE"):
        levels = seen
    return Variable(label, levels=levels, unseen=tuple(pd.Index(levels).difference(list(seen), sort=False)))


def design_columns(formula: Formula, variables: Mapping[str, Variable], *, intercept: bool) -> Iterator[DesignColumn]:
    """The columns of every term. `intercept` says whether the model has one, or a baseline that stands for it.

    A factor loses its first level in a term if the rest of that term is already in the model.
    """
    earlier: list[set[str]] = [{label} for label in formula.strata]
    constant_covered = intercept
    for term in formula.terms:
        choices = []
        for label in term:
            variable, rest = variables[label], set(term) - {label}
            first = 0
            if variable.levels is not None:
                if len(variable.levels) < 2:
                    raise InputError(f"{label} has the one level {listing(variable.levels)}. Leave it out.")
                first = int(constant_covered and (not rest or any(rest <= other for other in earlier)))
                constant_covered = True
            choices.append([(label, part) for part in range(first, len(variable.suffixes()))])
        earlier.append(set(term))
        # The first variable's columns vary fastest.
        for backwards in itertools.product(*choices[::-1]):
            parts = backwards[::-1]
            name = ":".join(label + variables[label].suffixes()[part] for label, part in parts)
            yield DesignColumn(name, ":".join(term), parts)
