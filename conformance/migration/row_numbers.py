"""Labels that are only the numbers of a table's rows, which R counts from 1 and pandas from 0.

IDs, doses and days are numbers too. So labels count as row numbers only where the data bear that out.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from conformance.inputs import Inputs
from conformance.quantities import Quantity
from pyimpl.core.types import Ints
from pyimpl.formula.functions import level_label

# R does not mark the names of fitted() and the like as row numbers. Fewer than this many are more likely groups.
_MANY = 10


def rows_of(quantity: Quantity, inputs: Inputs, *, from_r: bool) -> Ints | None:
    """The rows, from 0, that its labels stand for; or None if they are other labels."""
    if not (quantity.labels and all(label.isdecimal() and len(label) < 10 for label in quantity.labels)):
        return None
    numbers, lengths = np.array(quantity.labels, dtype=np.int64), [len(table) for table in inputs.tables]
    if quantity.first_row is None:
        plausible = from_r and (len(numbers) >= _MANY or len(numbers) in lengths)
        if not plausible or any(_are_groups(numbers, column) for column in _columns(inputs)):
            return None
    rows: Ints = numbers - (1 if quantity.first_row is None else quantity.first_row)
    return rows if rows.min() >= 0 and rows.max() < max(lengths, default=np.inf) else None


def is_default(rows: Ints) -> bool:
    return bool(np.array_equal(rows, np.arange(len(rows))))


def name_these_rows(labels: tuple[str, ...], rows: Ints, inputs: Inputs) -> bool:
    """Whether the labels are what some column of the data, such as an ID, has in these rows."""
    columns = (column for column in _columns(inputs) if rows.max() < len(column))
    likely = (column for column in columns if level_label(column.iloc[rows[0]]) == labels[0])
    return any(tuple(map(level_label, column.iloc[rows].tolist())) == labels for column in likely)


def _are_groups(numbers: Ints, column: pd.Series[Any]) -> bool:
    """Whether they are values of the column, and it is no mere count of the rows."""
    if not pd.api.types.is_numeric_dtype(column) and not isinstance(column.dtype, pd.CategoricalDtype):
        return False
    values = np.unique(pd.to_numeric(column.astype(object), errors="coerce").dropna().astype(float))
    if np.array_equal(values, np.arange(1, len(column) + 1)):
        return False
    return bool(np.array_equal(values, numbers) if is_default(numbers - 1) else np.isin(numbers, values).all())


def _columns(inputs: Inputs) -> Iterator[pd.Series[Any]]:
    return (column for table in inputs.tables for _, column in table.items())
