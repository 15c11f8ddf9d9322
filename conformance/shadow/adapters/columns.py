"""What all families of adapters share in reading columns, of a formula or given alone."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pandas as pd

from conformance.shadow.call import Call
from conformance.shadow.recording import Argument
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code


def prepared_for(call: Call, name: str | Argument, value: Any) -> Code:
    """An argument in the form that an adapter gave it, under the script's name for it."""
    return call.sourced(call.prepared(value, call.name_for(name)), call.argument(name))


def factor_codes(column: str) -> Code:
    """From 0, and missing where the factor is."""
    return Code(f"{column}.cat.codes.where({column}.notna())")


def as_floats(call: Call, column: Code) -> Code:
    """A column as floats. A factor gives its codes."""
    found = call.attempt(column)
    if isinstance(found.dtype, pd.CategoricalDtype):
        return factor_codes(column)
    return column if found.dtype == float else Code(f"{column}.astype(float)")


def floats(call: Call, name: str | Argument) -> Code:
    """An argument as a Series of floats. A matrix gives all its values, and a table its only column."""
    argument = call.argument(name, "array", "table")
    if argument.kind == "table":
        if len(argument.columns) != 1:
            raise call.refusal(name)
        return as_floats(call, Code(f"{call.table(name, whole=True)}.iloc[:, 0]"))
    if argument.array is not None and argument.array.values.ndim > 1:
        return as_floats(call, prepared_for(call, name, argument.series))
    return as_floats(call, call.column(name))


def omitting(*columns: pd.Series[Any] | pd.DataFrame) -> str | None:
    """The `nan_policy` by which Python leaves out incomplete rows, as R does."""
    return "omit" if any(column.isna().to_numpy().any() for column in columns) else None


def complete(rows: Rows) -> Rows:
    """Without those that lack a value."""
    if not omitting(*rows.columns.values()):
        return rows
    columns = rows.call.constant(list(rows.columns), "columns")
    return replace(rows, table=Code(f"{rows.table}.dropna(subset={columns})"))


def variables(rows: Rows, *functions: str) -> list[str]:
    """The columns on the right of a formula that stand alone, under "", or in one of these other `functions`."""
    return [column for part in rows.parts[1:] if part.function in functions for column in part.columns]


def labels(rows: Rows, columns: list[str]) -> Code | None:
    if len(columns) < 2:
        return rows.column(columns[0]) if columns else None
    return Code(f"{rows.table}[{rows.call.constant(columns, 'columns')}]")
