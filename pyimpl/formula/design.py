"""From variables to the columns of a design matrix, coded and named as R does with treatment contrasts."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_rows
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.plans import block_size
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.functions import LOGICAL, Factor, Values
from pyimpl.formula.terms import MAX_COLUMNS, RESTRICTED, Formula
from pyimpl.formula.variables import Variable

INTERCEPT = "(Intercept)"
MAX_CELLS = 500_000_000
"""Such a matrix takes 4 GB, and a fit to it 12 GB."""
_STEP = block_size(8)

Parts = tuple[tuple[str, int], ...]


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

    def __contains__(self, label: object) -> bool:
        return label in self.variables

    def __iter__(self) -> Iterator[str]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)


@dataclass(frozen=True)
class DesignColumn:
    """The product of one column from each of a term's variables: (label, position among its suffixes)."""

    name: str
    term: str
    parts: Parts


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

    @property
    def in_terms(self) -> list[str]:
        """The labels of the variables that some column is made from, in the order of the columns."""
        return list(dict.fromkeys(label for column in self.columns for label, _ in column.parts))

    @property
    def term_variables(self) -> dict[str, set[str]]:
        """For each term but the intercept, the labels of what it multiplies."""
        return {column.term: {label for label, _ in column.parts} for column in self.columns if column.parts}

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
        if hasattr(data, "datasets"):
            found = "an imputation. Pass each of its .datasets, or fit them all with fit_imputed()"
        raise InputError(f"data must be a pandas DataFrame, not {found}.", "data")
    check_rows(len(data), "data")


def design_columns(
    formula: Formula,
    variables: Mapping[str, Variable],
    *,
    intercept: bool,
    ordered: Collection[str] = (),
    long: Collection[str] = (),
) -> Iterator[DesignColumn]:
    """The columns of every term. `intercept` says whether the model has one, or a baseline that stands for it.

    A factor loses its first level in a term if the rest of that term is already in the model. `ordered` are the
    ordered factors, and `long` the strata whose levels R writes with their columns' names.
    """
    for label, variable in variables.items():
        if (
            variable.levels
            and len(variable.levels) < 2
            and any(label in formula.variables_of(term) for term in formula.terms)
        ):
            raise InputError(f"{label} has the one level {listing(variable.suffixes())}. Leave it out.")
    factors = {label for label, variable in variables.items() if variable.levels is not None}
    earlier: list[set[str]] = [{label} for label in formula.own_strata]
    constant_covered, count = intercept, 0
    for term in formula.terms:
        choices, name = list[list[tuple[str, Parts]]](), ":".join(term)
        for label in term:
            if label in formula.restricted:
                left, right = (variables[side] for side in formula.restricted[label])
                choices.append(restricted_columns(left, right, formula.written))
                continue
            variable, rest, first = variables[label], set(term) - {label}, 0
            if label in factors:
                margins = [other for other in [set(), *earlier] if rest <= other]
                first, constant_covered = int(constant_covered and bool(margins)), True
                if first and label in ordered and not any(other - rest <= factors for other in margins):
                    warn(
                        f"{name} has the ordered factor {label} without the term {':'.join(sorted(rest))}, so its "
                        "risks are not those of R's polynomial contrasts. Add that term."
                    )
            stem, suffixes = (
                formula.written.get(label, label),
                variable.long_suffixes() if label in long else variable.suffixes(),
            )
            choices.append([(stem + suffixes[part], ((label, part),)) for part in range(first, len(suffixes))])
        earlier.append(set(term))
        if (count := count + math.prod(map(len, choices))) > MAX_COLUMNS:
            raise InputError(
                f"{name} takes the model past {MAX_COLUMNS:,} coefficients. Is it an identifier, or a number stored as "
                "text?"
            )
        # The first variable's columns vary fastest.
        for backwards in itertools.product(*choices[::-1]):
            names, parts = zip(*backwards[::-1], strict=True)
            yield DesignColumn(":".join(names), name, sum(parts, ()))


def restricted_columns(left: Variable, right: Variable, written: Mapping[str, str]) -> list[tuple[str, Parts]]:
    """The names and parts of rms's `left %ia% right`: every product but those of two nonlinear columns."""
    stems = [written.get(side.label, side.label) for side in (left, right)]
    products = [
        (f"{first} * {second}", ((left.label, i), (right.label, j)))
        for i, first in _rms_names(left, stems[0].strip("`")).items()
        for j, second in _rms_names(right, stems[1].strip("`")).items()
        if not (left.nonlinear()[i] and right.nonlinear()[j])
    ]
    return [(RESTRICTED.join(stems) + (name if len(products) > 1 else ""), parts) for name, parts in products]


def _rms_names(variable: Variable, stem: str) -> dict[int, str]:
    """By position. rms always leaves out a factor's first level, and takes a logical for a number."""
    if variable.levels is None:
        return dict(enumerate(variable.suffixes() if variable.expansion else [stem]))
    if variable.levels == LOGICAL:
        return {1: stem}
    return {part: f"{stem}={level}" for part, level in enumerate(variable.levels) if part}
