"""A formula applied to data: the complete rows, as arrays that a fitter takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats, as_series, common_index
from pyimpl.core.errors import InputError, concerning, plural, suggestion, warn
from pyimpl.core.inputs import check_magnitude, check_weights, complete_rows, describe_missing
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Column, Floats, Ints
from pyimpl.formula.design import INTERCEPT, Design, DesignColumn, Evaluated, check_data, design_columns, worth_keeping
from pyimpl.formula.expressions import Expression, quote
from pyimpl.formula.functions import Factor, Values, as_column, is_missing, is_ordered
from pyimpl.formula.ranges import ranges_of
from pyimpl.formula.terms import Formula, parse_formula
from pyimpl.formula.variables import Variable

Response: TypeAlias = "pd.Series[Any] | pd.DataFrame | Surv"


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The complete rows of some data, as a formula reads them.

    Attributes:
        formula: Its text.
        design: What builds the same columns from new rows.
        response: The outcome. That of `cbind(a, b)` is a table of "successes" and "failures".
        response_label: The left side of the formula.
        x: The design matrix, (rows, columns).
        offset: The sum of the offsets in each row.
        stratum: Each row's position among the design's `stratum_labels()`.
        weights: The case weights, which are 1 if none were given.
        index: The labels of the rows.
        kept: Marks them among the rows of the data.
        through_origin: Whether the formula takes the intercept away.
        groups: The labels that say which rows belong together, under the name of their option.
        sources: For `ranges`, a copy of each column that the terms read, or None if it is in `x`.
    """

    formula: str
    design: Design
    response: Response
    response_label: str
    x: Floats
    offset: Floats
    stratum: Ints
    weights: Floats
    index: pd.Index[Any]
    kept: Bools
    through_origin: bool
    groups: Mapping[str, pd.Series[Any]]
    sources: Mapping[str, Values | None] = field(default_factory=dict)

    def ranges(self) -> pd.DataFrame:
        """A row for each column that the terms read. See `Estimates.ranges`."""
        return ranges_of({name: self._source(name) for name in self.sources})

    def take(self, rows: Bools) -> ModelFrame:
        """Some of its rows, with the same columns."""
        kept = self.kept.copy()
        kept[self.kept] = rows
        by_row = ("response", "x", "offset", "stratum", "weights", "index")
        groups = {name: column[rows] for name, column in self.groups.items()}
        sources = {name: None if column is None else column[rows] for name, column in self.sources.items()}
        taken = {name: getattr(self, name)[rows] for name in by_row}
        return replace(self, **taken, kept=kept, groups=groups, sources=sources)

    def with_terms(self, names: Sequence[str]) -> ModelFrame:
        """Some of its terms, in that order. New rows then need only the variables of those."""
        design = self.design
        places = [k for k, column in enumerate(design.columns) if not column.parts]
        rank = {name: place for place, name in enumerate(names)}
        named = (k for k, column in enumerate(design.columns) if column.parts and column.term in rank)
        places += sorted(named, key=lambda k: rank[design.columns[k].term])
        columns = tuple(design.columns[k] for k in places)
        labels = {*design.strata, *design.offsets, *(label for column in columns for label, _ in column.parts)}
        variables = {label: variable for label, variable in design.variables.items() if label in labels}
        read = {name for label in variables for name in Expression(label).columns}
        sources = {name: self._source(name) for name in self.sources if name in read}
        terms = " + ".join([*names, *design.strata, *design.offsets]) or "1"
        formula = f"{self.response_label} ~ {terms}" + (" - 1" if self.through_origin else "")
        design = replace(design, variables=variables, columns=columns)
        return replace(self, formula=formula, design=design, x=self.x[:, places], sources=sources)

    def with_values(self, data: pd.DataFrame, design: Design) -> ModelFrame:
        """The same patients with the predictors in `data`, under a design that has learnt all that it needs."""
        values, n = design.evaluate(data), len(data)
        x, offset, stratum = design.matrix(values, n), design.offset(values, n), design.stratum(values, n)
        if lacking := int((np.isnan(x).any(axis=1) | np.isnan(offset) | (stratum < 0)).sum()):
            raise InputError(f"Some term has no value in {plural(lacking, 'row')}.")
        return replace(self, design=design, x=x, offset=offset, stratum=stratum, sources=_sources(design, values))

    def predictor_table(self) -> pd.DataFrame:
        """The columns that the terms read."""
        return pd.DataFrame({name: as_column(self._source(name)) for name in self.sources}, range(len(self.index)))

    def _source(self, name: str) -> Values:
        own = self.sources[name]
        return self.x[:, self.design.names.index(quote(name))] if own is None else own


def model_frame(
    text: str,
    data: pd.DataFrame,
    *,
    weights: str | Column | None,
    survival: bool,
    intercept: bool = True,
    groups: Mapping[str, str | Column | None] | None = None,
) -> ModelFrame:
    """A formula on the rows that lack nothing. The others are dropped with a warning.

    Parameters:
        text: R's formula.
        data: The table whose columns it names.
        weights: Case weights: a column's name, or one positive number per row.
        survival: Whether the response is a Surv.
        intercept: False if a baseline or thresholds take the place of one.
        groups: Options such as a cluster, by name. The formula may have a cluster() if "cluster" is among them as None.

    Returns:
        The design matrix, the response, and what builds the same columns again.
    """
    check_data(data)
    with concerning("formula"):
        formula = parse_formula(text, data.columns)
    response = _response(formula.response, data, survival=survival)
    if formula.strata and (intercept or not survival):
        raise InputError(
            f"{formula.strata[0]} is for a Cox model. Use factor() for one intercept per group.", "formula"
        )
    with concerning("weights"):
        weight = np.ones(len(data)) if weights is None else as_floats(column_of(data, weights, "weights"), "weights")
    labels = _groups(formula, data, groups or {})

    missing = {formula.response: _lacking(response)}
    variables, known = {}, {}
    for label in formula.variables:
        variables[label], column = Variable.learn(label, data)
        missing[label] = is_missing(column)
        if worth_keeping(column):
            known[label] = column
    missing |= {f"the {name}": column.isna().to_numpy() for name, column in labels.items()}
    kept = rows_to_keep(missing | {"weights": np.isnan(weight)})

    n = int(kept.sum())
    rows = kept if n < len(kept) else slice(None)
    known = {label: column[rows] for label, column in known.items()}
    for label, column in known.items():
        # glm drops a level that no row has, and coxph gives it a missing coefficient.
        variables[label] = variables[label].seen_in(column, drop_unused=not survival or label in formula.strata)
    design = _design(formula, variables, known, data, intercept=intercept)
    values = Evaluated(design.variables, data, rows, known)
    x = design.matrix(values, n)
    check_magnitude(x, design.names)
    return ModelFrame(
        formula=text,
        design=design,
        response=response[rows],
        response_label=formula.response,
        x=x,
        offset=design.offset(values, n),
        stratum=design.stratum(values, n),
        weights=check_weights(weight[rows]),
        index=data.index[rows],
        kept=kept,
        through_origin=not formula.intercept,
        groups={name: column[kept] for name, column in labels.items()},
        sources=_sources(design, values),
    )


def _design(
    formula: Formula, variables: dict[str, Variable], known: dict[str, Values], data: pd.DataFrame, *, intercept: bool
) -> Design:
    in_terms = {label for term in formula.terms for label in formula.variables_of(term)}
    used = {
        label: variables[label] for label in variables if label in in_terms or label in formula.offsets + formula.strata
    }
    constant = [DesignColumn(INTERCEPT, INTERCEPT, ())] if formula.intercept and intercept else []
    columns = design_columns(
        formula,
        used,
        intercept=formula.intercept or not intercept,
        ordered=[label for label, column in known.items() if is_ordered(column)],
        long=[label for label in formula.strata if label in in_terms and not _is_of_factors(used[label], data)],
    )
    return Design(used, (*constant, *columns), formula.offsets, formula.strata)


def _is_of_factors(strata: Variable, data: pd.DataFrame) -> bool:
    columns = (Expression(node.label).evaluate(data) for node in Expression(strata.label).root.arguments)
    return all(isinstance(column, Factor) and column.kind != "logical" for column in columns)


def _sources(design: Design, values: Evaluated) -> dict[str, Values | None]:
    """Copies, since the user's table may change before they are asked for."""
    in_x = {column.name for column in design.columns if column.parts == ((column.name, 0),)}
    sources: dict[str, Values | None] = {}
    for name in dict.fromkeys(name for label in design.variables for name in Expression(label).columns):
        if (label := quote(name)) in in_x:
            sources[name] = None
        else:
            sources[name] = values[label] if label in values else Variable(label).evaluate(values.data)[values.rows]
    return sources


def _groups(formula: Formula, data: pd.DataFrame, groups: Mapping[str, Any]) -> dict[str, pd.Series[Any]]:
    given = {name: column_of(data, column, name) for name, column in groups.items() if column is not None}
    if formula.cluster is not None:
        if "cluster" not in groups:
            raise InputError("This method has no robust errors, so its formula cannot have cluster().", "formula")
        if "cluster" in given:
            raise InputError("The formula has cluster() already. Give the cluster once.", "cluster")
        given["cluster"] = _as_given(formula.cluster, data)
    return {name: as_series(column, name) for name, column in given.items()}


def _as_given(label: str, data: pd.DataFrame) -> Any:
    """A column as the user has it, so that an option can name one of its values; or else an expression's value."""
    expression = Expression(label)
    if not expression.root.function and expression.columns and expression.columns[0] in data.columns:
        return as_series(data[expression.columns[0]], label).copy()
    return as_column(expression.evaluate(data))


def _lacking(response: Response) -> Bools:
    if isinstance(response, Surv):
        return response.missing
    return np.asarray(pd.isna(response).to_numpy().reshape(len(response), response.ndim).any(axis=1))


def column_of(data: pd.DataFrame, column: str | Column, name: str) -> Column:
    """An option that is the name of a column, or one value for each row of the data."""
    if not isinstance(column, str):
        if np.ndim(column) == 0:
            raise InputError(f"{name} must be a column's name, or one value per row.", name)
        common_index({"data": data, name: column})
        return column
    if column not in data.columns:
        raise InputError(f"{name}={column!r} is not a column of the data. {suggestion(column, data.columns)}", name)
    return data[column]


def _response(label: str, data: pd.DataFrame, *, survival: bool) -> Response:
    response = _as_given(label, data)
    if survival and not isinstance(response, Surv):
        raise InputError(f"The response must be Surv(time, event), not {label}.", "formula")
    if not survival and not isinstance(response, pd.Series | pd.DataFrame):
        raise InputError(f"The response must be one binary value per row, not {label}.", "formula")
    return cast(Response, response)


def rows_to_keep(missing: dict[str, Bools]) -> Bools:
    """Those that lack nothing, with a warning that counts the others."""
    kept = complete_rows(missing, "omit")
    if dropped := int((~kept).sum()):
        warn(f"Dropped {dropped:,} of {plural(len(kept), 'row')} for missing values: {describe_missing(missing)}.")
    return kept
