"""From a table, and the names and values that a user typed, to an outcome, its risks and its predictors."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pyimpl.core.columns import as_floats, is_numeric
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.inputs import as_binary, check_both_classes, check_risks
from pyimpl.core.surv import CENSORED, COMPETING, EVENT, Surv
from pyimpl.core.types import Floats
from pyimpl.formula.expressions import Expression, quote
from pyimpl.formula.terms import parse_formula
from pyimpl.io.cells import strays
from pyimpl.io.tables import label_column, number_column, with_names
from pyimpl.models.model import Model


@dataclass(frozen=True)
class Patients:
    """Rows with a missing value are still here, for the method to count. `event` says how the outcome was read."""

    outcome: Floats | Surv
    risks: pd.DataFrame
    by: pd.Series[Any] | None
    event: str
    weights: pd.Series[Any] | None


def read_patients(
    table: pd.DataFrame,
    outcome: str,
    risks: list[str],
    *,
    time: str | None,
    positive: str | None,
    drop_missing: bool,
    by: str | None = None,
    weights: str | None = None,
    causes: tuple[str | None, str | None] | None = None,
) -> Patients:
    """`causes` are --cause and --censored, if the command has them. Errors name the file's own columns."""
    status, predicted = label_column(table, outcome), [number_column(table, name) for name in risks]
    times = None if time is None else number_column(table, time)
    groups = None if by is None else _whole_labels(label_column(table, by))
    weighed = None if weights is None else number_column(table, weights)
    used = pd.concat([column for column in (status, *predicted, times, groups, weighed) if column is not None], axis=1)
    if repeated := used.columns[used.columns.duplicated()].tolist():
        raise InputError(f"Column {repeated[0]!r} is named by more than one option. Give each a column of its own.")
    complete = used.notna().all(axis=1).to_numpy()
    if not (drop_missing or complete.all()):
        found = ", ".join(f"{count:,} in {name!r}" for name, count in used.isna().sum().items() if count)
        raise InputError(
            f"Values are missing: {found}; the first in row {complete.argmin() + 1:,} of the data. "
            f"Add --drop-missing to leave out {plural(int((~complete).sum()), 'row')}."
        )
    if not complete.any():
        raise InputError("Every row has a missing value in one of the columns that are used.")
    for column in predicted:
        check_risks(as_floats(column[complete], _title(column)), _title(column))

    status, names = _whole_labels(status), [column.name for column in predicted]
    typed = zip(("positive", "cause", "censored"), (positive, *(causes or (None, None))), strict=True)
    event_code, cause, censored = (_code(status, text, option) for option, text in typed)
    if times is None:
        if (cause, censored) != (None, None):
            raise InputError("--cause and --censored need --time. Name the event of a binary outcome with --positive.")
        y = as_binary(status, _title(status), event_code)
        check_both_classes(y[complete], _title(status))
        return Patients(y, used[names], groups, _describe(status, y, "its absence"), weighed)
    if positive is not None and (cause, censored) != (None, None):
        raise InputError("--positive is for a status with two values, and --cause for one with more. Give only one.")
    if positive is not None and causes is not None and status.nunique() > 2:
        raise InputError(f"{_title(status)} has more than two values. Name the event with --cause, not --positive.")
    event = status if positive is None else as_binary(status, _title(status), event_code)
    try:
        surv = Surv(times, event, cause, censored=censored)
    except InputError as error:
        if causes is None and error.option == "cause":
            # With no --cause to point to, the status needs two values, and --positive if they are not codes.
            as_binary(status, _title(status), None)
        raise InputError(f"With {times.name!r} as time and {status.name!r} as event: {error}", error.option) from None
    return Patients(surv, used[names], groups, _describe(status, surv.status, "censoring"), weighed)


def read_predictors(table: pd.DataFrame, model: Model, add: list[str]) -> pd.DataFrame:
    """The table with each column that is used under the model's name for it, and no stray text among numbers."""
    texts = [quote(text) if text in table else text for text in add]
    labels = [
        *model.predictor.design.variables,
        *(v for text in texts for v in parse_formula(f"y ~ {text}", ()).variables),
    ]
    names = {name for label in labels for name in Expression(label).columns}
    table = with_names(table, names)
    # What is still missing may be a factor and its level, as sexf is of SEX. If not, the model says so.
    labelled = [name for name, column in table.items() if column.dtype.kind not in "if"]
    table = with_names(table, {name[: len(str(factor))] for name in names - set(table.columns) for factor in labelled})
    design = model.predictor.settled(table).design
    factors = {n for label, v in design.variables.items() if v.levels for n in Expression(label).columns}
    measured = {n for label in design.variables for n in Expression(label).columns}
    for name in dict.fromkeys(n for label in [*design.variables, *labels] for n in Expression(label).columns):
        if name in table:
            numerals = table[name].dropna().astype(str).str.fullmatch(r"[-+<>]?\s*[\d.,]+%?")
            if name in factors or numerals.mean() <= 0.5:
                label_column(table, name)
            elif name in measured:
                table = table.assign(**{name: number_column(table, name)})
            elif not is_numeric(table[name]) and strays(table[name].dropna().astype(str).unique().tolist(), "."):
                # A new predictor with only numerals is text because its file says so.
                number_column(table, name)
    return table


def _title(column: pd.Series[Any]) -> str:
    return f"Column {column.name!r}"


def _whole_labels(column: pd.Series[Any]) -> pd.Series[Any]:
    """Codes stay 1 and 2, not 1.0 and 2.0, where a cell is empty."""
    whole = column.dtype.kind == "f" and (column.dropna() % 1 == 0).all() and column.abs().max() < 2**53
    return column.astype("Int64") if whole else column


def _code(status: pd.Series[Any], text: str | None, option: str) -> Hashable | None:
    """The value of the column that a user typed as text."""
    if text is None:
        return None
    values: list[Hashable] = status.dropna().unique().tolist()
    typed = pd.to_numeric(text, errors="coerce") if is_numeric(status) else text
    for value in values:
        if value == typed or str(value).casefold() == text.strip().casefold():
            return value
    # With no censoring at all, 0 still says that the other codes are events.
    if typed == 0:
        return 0
    raise InputError(f"{text!r} is not among the values of column {status.name!r}: {listing(values)}.", option)


def _describe(status: pd.Series[Any], meanings: Floats, otherwise: str) -> str:
    roles = {EVENT: "the event", COMPETING: "a competing event", CENSORED: otherwise}
    found = {role: status[meanings == code].unique().tolist() for code, role in roles.items()}
    parts = [f"{' or '.join(map(str, sorted(values)))} is {role}" for role, values in found.items() if values]
    return f"In column {status.name}, {' and '.join(filter(None, [', '.join(parts[:-1]), parts[-1]]))}."
