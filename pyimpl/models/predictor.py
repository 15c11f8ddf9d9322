"""A linear predictor apart from any data: named coefficients, and how to build the columns that they multiply."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats
from pyimpl.core.errors import InputError, concerning, listing
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.design import INTERCEPT, Design, DesignColumn, Evaluated, check_data
from pyimpl.formula.expressions import Expression
from pyimpl.formula.term_names import INTERCEPTS, label_of, read_design
from pyimpl.formula.variables import Variable
from pyimpl.models.relations import Relation, gaps_in_prediction

ByTerm: TypeAlias = "Mapping[str, float] | pd.Series[float]"


@dataclass(frozen=True, eq=False)
class Predictor:
    """`coef` is NaN for a collinear term. `declared` are the variables that the data have no say in.

    A row that breaks one of the `relations` has no prediction. An `infinite` term has the value where its fit stopped.
    """

    design: Design
    coef: pd.Series[float]
    covariance: pd.DataFrame | None
    declared: Mapping[str, Variable]
    relations: tuple[Relation, ...] = ()
    infinite: tuple[str, ...] = ()

    @classmethod
    def of(cls, design: Design, coef: Floats | pd.Series[float], covariance: Any = None) -> Predictor:
        """For a design that is settled, such as a fit's."""
        names = design.names
        table = None if covariance is None else pd.DataFrame(np.asarray(covariance), names, names)
        return cls(design, pd.Series(np.asarray(coef), names, dtype=float, name="coef"), table, design.variables)

    @property
    def values(self) -> Floats:
        """The coefficients as predictions use them."""
        coef = self.coef.to_numpy()
        return np.where(np.isnan(coef), 0, coef)

    def limited(self, relations: Sequence[Relation], infinite: Sequence[str] = ()) -> Predictor:
        """With these relations and infinite terms too."""
        marked = tuple(name for name in self.design.names if name in (*self.infinite, *infinite))
        return replace(self, relations=(*self.relations, *relations), infinite=marked)

    def built_on(self, source: Predictor) -> Predictor:
        """For coefficients that were derived from those of `source`, and so know no more than it did."""
        return self.limited(source.relations, source.infinite)

    def settled(self, data: pd.DataFrame) -> Predictor:
        """With the names that could be read in two ways read as these data require."""
        check_data(data)
        design = self.design
        if design.variables.keys() <= self.declared.keys():
            return self
        if data.columns.has_duplicates:
            repeated = data.columns[data.columns.duplicated()].unique()
            raise InputError(f"The data have more than one column named {listing(repeated)}. Rename them.", "data")
        design = read_design(design.names, self.declared, design.offsets, design.strata, data)
        return replace(self, design=design, declared=design.variables)

    def offsets_as_terms(self, coefficient: float = 1.0) -> Predictor:
        """With each offset as a term that has a coefficient, which can then be changed like any other."""
        design = self.design
        added = tuple(DesignColumn(label, label, ((label, 0),)) for label in design.offsets)
        design = replace(design, columns=design.columns + added, offsets=())
        covariance = None if self.covariance is None else self.covariance.reindex(design.names, columns=design.names)
        coef = self.coef.reindex(design.names, fill_value=coefficient)
        return replace(self, design=design, coef=coef, covariance=covariance)

    def columns(self, data: pd.DataFrame) -> tuple[Floats, Floats, Ints]:
        """The design matrix (n, p), the offset and the stratum of each row. What is missing is NaN, or -1."""
        design, n = self.settled(data).design, len(data)
        values = design.evaluate(data)
        return design.matrix(values, n), design.offset(values, n), design.stratum(values, n)

    def evaluate(self, data: pd.DataFrame, center: Floats | float = 0.0) -> tuple[Floats, Ints]:
        """The linear predictor, which is 0 where the columns are at `center`, and the stratum."""
        design, n = self.settled(data).design, len(data)
        values, coef, eta = design.evaluate(data), self.values.tolist(), np.zeros(n)
        centers = np.full(len(coef), center).tolist()
        # Column by column, equal rows get equal values, which a matrix product does not promise.
        for rows, position, piece in design.pieces(values, n):
            eta[rows] += coef[position] * (piece - centers[position] if centers[position] else piece)
        eta += design.offset(values, n)
        if self.relations:
            eta += gaps_in_prediction(self.relations, *self._related(design, values, n))
        return eta, design.stratum(values, n)

    def unknown(self, data: pd.DataFrame) -> Bools:
        """The rows that break a relation."""
        design = self.settled(data).design
        related = self._related(design, design.evaluate(data), len(data))
        unknown: Bools = np.any([np.zeros(len(data), bool), *(item.broken(*related) for item in self.relations)], 0)
        return unknown

    def _related(self, design: Design, values: Evaluated, n: int) -> tuple[Design, Floats, Ints]:
        """The design, the matrix and the strata, with only the columns that some relation needs."""
        names = {name for relation in self.relations for name in (relation.term, *relation.weights)}
        design = replace(design, columns=tuple(column for column in design.columns if column.name in names))
        return design, design.matrix(values, n), design.stratum(values, n)

    def sum_lines(self, digits: int) -> list[str]:
        """The right-hand side of the equation, one term to a line."""
        lines = [
            f"{'-' if value < 0 else '+'} {abs(value):.{digits}g}" + (f" * {column.name}" if column.parts else "")
            for column, value in zip(self.design.columns, self.coef, strict=True)
            if not np.isnan(value)
        ]
        return [*lines, *(f"+ {label}" for label in self.design.offsets)] or ["+ 0"]

    def notes(self, digits: int) -> Iterator[str]:
        """What a reader needs besides the sum, to compute it by hand."""
        design = self.design
        variables = [design.variables[label] for label in dict.fromkeys([*design.in_terms, *design.variables])]
        for variable in variables:
            if variable.levels is not None and variable.label not in design.strata:
                whole = variable.label in self.declared or "TRUE" in variable.levels or variable.fixed_levels
                others = "" if whole else " and a reference"
                yield f"{variable.label} has the levels {listing(variable.levels, 30)}{others}; each term is 1 or 0."
            yield from variable.notes(digits)
        transforms = [transform for variable in variables for transform in variable.transforms.values()]
        yield from dict.fromkeys(line for transform in transforms for line in transform.definition)
        if self.relations:
            terms = listing(dict.fromkeys(relation.term for relation in self.relations), 30)
            yield f"The fit could not estimate {terms}, so values that it never saw together have no risk."
        if self.infinite:
            yield describe_infinite(self.infinite)


def describe_infinite(terms: Sequence[str]) -> str:
    return f"The estimate for {listing(terms, 30)} is infinite, and is shown where the fit stopped."


def published_predictor(
    coef: ByTerm,
    declared: Mapping[str, Variable],
    *,
    offset: str | Sequence[str] | None,
    strata: tuple[str, ...] = (),
    se: ByTerm | None,
    covariance: Any,
) -> Predictor:
    values = by_term(coef, "coef")
    with concerning("offset"):
        offsets = tuple(map(offset_label, [offset] if isinstance(offset, str) else offset or ()))
    # The intercept comes first, whatever the order given.
    names = sorted(values.index, key=lambda name: name != INTERCEPT)
    with concerning("coef"):
        design = read_design(names, declared, offsets, strata)
    if se is not None and covariance is not None:
        raise InputError("Give se= or covariance=, not both.", "se")
    if se is not None:
        errors = by_term(se, "se", names).to_numpy()
        if (errors <= 0).any():
            raise InputError("se must be positive.", "se")
        covariance = pd.DataFrame(np.where(np.eye(len(names)), errors**2, np.nan), names, names)
    elif covariance is not None:
        with concerning("covariance"):
            covariance = _covariance(covariance, list(values.index)).loc[names, names]
    return Predictor(design, values[names], covariance, declared)


def by_term(values: Any, name: str, terms: Sequence[str] | None = None) -> pd.Series[float]:
    """One finite number for each term; in the order of `terms`, if they are known."""
    if not isinstance(values, Mapping | pd.Series):
        raise InputError(f"{name} must be a dict or a Series of numbers by term, not a {type(values).__name__}.", name)
    keys = pd.Index([INTERCEPT if key in INTERCEPTS else key for key, _ in values.items()], dtype=object)
    numbers = pd.Series(as_floats([value for _, value in values.items()], name), keys.tolist(), name=name)
    if keys.has_duplicates:
        raise InputError(
            f"{name} has {listing(keys[keys.duplicated()])} more than once. Give each term one value.", name
        )
    if numbers.isna().any():
        raise InputError(f"{name} is missing for {listing(keys[numbers.isna()])}. Give 0 for a collinear term.", name)
    if terms is not None and set(keys) != set(terms):
        raise InputError(
            f"{name} must have the terms of the model, {listing(terms, 20)}, not {listing(keys, 20)}.", name
        )
    return numbers if terms is None else numbers[list(terms)]


def offset_label(text: str) -> str:
    label = label_of(text)
    return label if Expression(label).function == "offset" else f"offset({label})"


def _covariance(given: Any, names: list[str]) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame):
        aliases = dict.fromkeys(INTERCEPTS, INTERCEPT)
        given = given.rename(index=aliases, columns=aliases)
        if not set(given.index) == set(given.columns) == set(names):
            raise InputError(f"covariance must have the terms {listing(names, 20)} as its rows and columns.")
        given = given.loc[names, names]
    matrix = np.asarray(given, dtype=object)
    if matrix.shape != (len(names), len(names)):
        raise InputError(f"covariance must have a row and a column for each of the {len(names)} terms.")
    matrix = as_floats(matrix.ravel(), "covariance").reshape(matrix.shape)
    if (np.diag(matrix) < 0).any() or not np.allclose(matrix, matrix.T, rtol=1e-6, equal_nan=True):
        raise InputError("covariance must be symmetric, with no negative variance.")
    return pd.DataFrame(matrix, names, names)
