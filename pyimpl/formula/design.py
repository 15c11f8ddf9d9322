"""From variables to the columns of a design matrix, coded and named as R does with treatment contrasts."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_rows
from pyimpl.core.errors import InputError, listing
from pyimpl.core.plans import block_size
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.functions import Factor, Values
from pyimpl.formula.terms import MAX_COLUMNS, Formula
from pyimpl.formula.variables import Variable

INTERCEPT = "(Intercept)"
MAX_CELLS = 500_000_000
"""Such a matrix takes 4 GB, and a fit to it 12 GB."""
_STEP = block_size(8)


@dataclass(frozen=True, eq=False)
class Evaluated(Mapping[str, Values]):
    """Variables on some `rows` of a table, each computed when it is asked for."""

    variables: Mapping[str, Variable]
    data: pd.DataFrame
    rows: Bools | slice
    known: dict[str, Values] = field(default_factory=dict)

    def __getitem__(self, label: str) -> Values:
        values = self.known[label] if label in self.known else self.variables[label].evaluate(self.data)[self.rows]
        if worth_keeping(values):
            self.known[label] = values
        return values

    def __iter__(self) -> Iterator[str]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)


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

    def evaluate(self, data: pd.DataFrame) -> Evaluated:
        check_data(data)
        return Evaluated(self.variables, data, slice(None))

    def pieces(self, values: Mapping[str, Values], n: int) -> Iterator[tuple[slice, int, Floats | float]]:
        """The matrix in pieces that stay in the cache: (rows, column, values). Each row's columns come in order."""
        for _, group in itertools.groupby(enumerate(self.columns), lambda item: item[1].term):
            columns = list(group)
            labels = dict.fromkeys(label for _, column in columns for label, _ in column.parts)
            coded = {label: self.variables[label].coded(values[label]) for label in labels}
            for rows in (slice(start, start + _STEP) for start in range(0, n, _STEP)):
                bases = {label: self.variables[label].basis(coded[label][rows]) for label in labels}
                for position, column in columns:
                    factors = [bases[label](part) for label, part in column.parts]
                    yield rows, position, reduce(np.multiply, factors) if factors else 1.0

    def matrix(self, values: Mapping[str, Values], n: int) -> Floats:
        """(n, columns), with NaN in a row that lacks a variable."""
        if n * len(self.columns) > MAX_CELLS:
            raise InputError(
                f"{n:,} rows of {len(self.columns):,} coefficients are past the limit of {MAX_CELLS:,} values. Use "
                "fewer terms, or fewer rows at a time."
            )
        x = np.empty((n, len(self.columns)), order="F")
        for rows, position, piece in self.pieces(values, n):
            x[rows, position] = piece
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


def worth_keeping(values: Values) -> bool:
    """Long columns of numbers are computed again instead, since they could fill a second matrix."""
    return isinstance(values, Factor) or len(values) <= _STEP


def check_data(data: object) -> None:
    if not isinstance(data, pd.DataFrame):
        library = type(data).__module__.partition(".")[0]
        found = (
            f"one from {library}. Pass data.to_pandas()" if hasattr(data, "to_pandas") else f"a {type(data).__name__}"
        )
        raise InputError(f"data must be a pandas DataFrame, not {found}.")
    check_rows(len(data), "data")


def design_columns(formula: Formula, variables: Mapping[str, Variable], *, intercept: bool) -> Iterator[DesignColumn]:
    """The columns of every term. `intercept` says whether the model has one, or a baseline that stands for it.

    A factor loses its first level in a term if the rest of that term is already in the model.
    """
    earlier: list[set[str]] = [{label} for label in formula.strata]
    suffixes = {label: variable.suffixes() for label, variable in variables.items()}
    constant_covered, count = intercept, 0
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
            choices.append([(label, part) for part in range(first, len(suffixes[label]))])
        earlier.append(set(term))
        if (count := count + math.prod(map(len, choices))) > MAX_COLUMNS:
            raise InputError(
                f"{':'.join(term)} takes the model past {MAX_COLUMNS:,} coefficients. Is it an identifier, or a number "
                "stored as text?"
            )
        # The first variable's columns vary fastest.
        for backwards in itertools.product(*choices[::-1]):
            parts = backwards[::-1]
            name = ":".join(label + suffixes[label][part] for label, part in parts)
            yield DesignColumn(name, ":".join(term), parts)
