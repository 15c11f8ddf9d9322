"""A formula applied to data: the complete rows, as arrays that a fitter takes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats, as_series, common_index
from pyimpl.core.errors import InputError, plural, suggestion, warn
from pyimpl.core.inputs import check_magnitude, check_weights, complete_rows, describe_missing
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Column, Floats, Ints
from pyimpl.formula.design import INTERCEPT, Design, DesignColumn, Evaluated, check_data, design_columns, worth_keeping
from pyimpl.formula.expressions import Expression
from pyimpl.formula.functions import as_column, is_missing
from pyimpl.formula.terms import parse_formula
from pyimpl.formula.variables import Variable


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """`x` is (rows, columns of `design`). `index` labels the rows, and `kept` marks them in the data.

    `groups` has the labels that say which rows belong together, under the name of their option.
    `through_origin` says that the formula takes the intercept away.
    """

    formula: str
    design: Design
    response: pd.Series[Any] | pd.DataFrame | Surv
    response_label: str
    x: Floats
    offset: Floats
    stratum: Ints
    weights: Floats
    index: pd.Index[Any]
    kept: Bools
    through_origin: bool
    groups: Mapping[str, pd.Series[Any]]

    def columns(self, data: pd.DataFrame | None) -> tuple[Floats, Floats, pd.Index[Any]]:
        """The design matrix, offset and index of `data`, or of the rows that were used."""
        if data is None:
            return self.x, self.offset, self.index
        values = self.design.evaluate(data)
        return self.design.matrix(values, len(data)), self.design.offset(values, len(data)), data.index

    def strata(self, data: pd.DataFrame | None) -> Ints:
        if data is None:
            return self.stratum
        return self.design.stratum(self.design.evaluate(data), len(data))

    def take(self, rows: Bools) -> ModelFrame:
        """Some of its rows, with the same columns."""
        kept = self.kept.copy()
        kept[self.kept] = rows
        by_row = ("response", "x", "offset", "stratum", "weights", "index")
        groups = {name: column[rows] for name, column in self.groups.items()}
        return replace(self, **{name: getattr(self, name)[rows] for name in by_row}, kept=kept, groups=groups)


def model_frame(
    text: str,
    data: pd.DataFrame,
    *,
    weights: str | Column | None,
    survival: bool,
    intercept: bool = True,
    groups: Mapping[str, str | Column | None] | None = None,
) -> ModelFrame:
    """With `survival` the response is a Surv. Without `intercept`, a baseline or thresholds take the place of one.

    `groups` are options such as a cluster, by name. A row that lacks one is dropped like any other incomplete row.
    """
    check_data(data)
    formula = parse_formula(text, data.columns)
    response = _response(formula.response, data, survival=survival)
    if formula.strata and (intercept or not survival):
        raise InputError(f"{formula.strata[0]} is for a Cox model. Use factor() for one intercept per group.")
    weight = np.ones(len(data)) if weights is None else as_floats(column_of(data, weights, "weights"), "weights")
    given = {name: column for name, column in (groups or {}).items() if column is not None}
    labels = {name: as_series(column_of(data, column, name), name) for name, column in given.items()}

    missing = {formula.response: response.missing if isinstance(response, Surv) else response.isna().to_numpy()}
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
    used = {label for term in formula.terms for label in term} | {*formula.offsets, *formula.strata}
    variables = {label: variable for label, variable in variables.items() if label in used}
    constant = [DesignColumn(INTERCEPT, INTERCEPT, ())] if formula.intercept and intercept else []
    columns = (*constant, *design_columns(formula, variables, intercept=formula.intercept or not intercept))
    design, values = (
        Design(variables, columns, formula.offsets, formula.strata),
        Evaluated(variables, data, rows, known),
    )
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
    )


def column_of(data: pd.DataFrame, column: str | Column, name: str) -> Column:
    """An option that is the name of a column, or one value for each row of the data."""
    if not isinstance(column, str):
        if np.ndim(column) == 0:
            raise InputError(f"{name} must be a column's name, or one value per row.")
        common_index({"data": data, name: column})
        return column
    if column not in data.columns:
        raise InputError(f"{name}={column!r} is not a column of the data. {suggestion(column, data.columns)}")
    return data[column]


def _response(label: str, data: pd.DataFrame, *, survival: bool) -> pd.Series[Any] | Surv:
    expression = Expression(label)
    if not survival and not expression.root.function and expression.columns and expression.columns[0] in data.columns:
        # As the user has it, so that positive= can name one of its values.
        return as_series(data[expression.columns[0]], label).copy()
    response = as_column(expression.evaluate(data))
    if survival and not isinstance(response, Surv):
        raise InputError(f"The response must be Surv(time, event), not {label}.")
    if not survival and not isinstance(response, pd.Series):
        raise InputError(f"The response must be one binary value per row, not {label}.")
    return cast("pd.Series[Any] | Surv", response)


def rows_to_keep(missing: dict[str, Bools]) -> Bools:
    """Those that lack nothing, with a warning that counts the others."""
    kept = complete_rows(missing, "omit")
    if dropped := int((~kept).sum()):
        warn(f"Dropped {dropped:,} of {plural(len(kept), 'row')} for missing values: {describe_missing(missing)}.")
    return kept
