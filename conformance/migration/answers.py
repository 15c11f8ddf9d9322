"""What a user's code returns, reduced to quantities. It takes more kinds of value than our own cases need."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from conformance.migration import dates
from conformance.quantities import Labels, Quantities, Quantity, Unreadable, to_quantities
from pyimpl import Estimate
from pyimpl.formula.functions import level_label
from rbridge import RArray


def read_answer(answer: object) -> Quantities:
    if answer is None:
        raise Unreadable(
            "There is no result. The R script must end in a named list, unless --quantity names what to compare, and "
            "the port's main() must return one."
        )
    return to_quantities(_plain(answer, "The result") if not _is_empty(answer) else {})


def _plain(value: Any, name: str) -> Any:
    """Mappings of Quantities. `name` is for messages."""
    if isinstance(value, Quantity | Estimate | str):
        return value
    if value is None:
        return Quantity(np.array([np.nan]))
    if _is_empty(value):
        return Quantity(np.empty(0))
    if isinstance(value, RArray):
        return _from_r(value)
    if isinstance(value, Mapping | pd.DataFrame):
        items = {(label := _label(key)): _plain(item, label) for key, item in value.items()}
        if len(items) < len(value.keys()):
            raise Unreadable("Two columns or keys of the result have the same name. Rename one.")
        return items
    if isinstance(value, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return _column(pd.Series(value), name)
    if hasattr(value, "to_pandas"):
        return _plain(value.to_pandas(), name)
    if hasattr(value, "to_frame"):
        return _plain(value.to_frame(), name)
    if dataclasses.is_dataclass(value):
        return _plain({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, name)
    if hasattr(value, "_asdict"):
        return _plain(value._asdict(), name)
    if isinstance(value, list | tuple) and not _is_array(value):
        return {str(position): _plain(item, name) for position, item in enumerate(value, 1)}
    return _array(value if isinstance(value, np.ndarray) else np.array(value, dtype=object), name)


def _is_empty(value: object) -> bool:
    return isinstance(value, Mapping) and not value


def _is_array(items: list[Any] | tuple[Any, ...]) -> bool:
    """Whether a list is a vector or a matrix. Any other is like an R list with no names."""
    if all(pd.api.types.is_scalar(item) for item in items):
        return len({(isinstance(item, str), isinstance(item, date)) for item in items if not pd.isna(item)}) < 2
    rows = all(isinstance(item, np.ndarray) or (isinstance(item, list | tuple) and _is_array(item)) for item in items)
    return rows and len({np.shape(item) for item in items}) == 1


def _from_r(array: RArray) -> Quantities | Quantity:
    """A matrix with column names is its columns."""
    traits = {"levels": array.levels} if array.levels is not None else {}
    traits |= {f"names of axis {axis}": names for axis, names in enumerate(array.names[1:], 2) if names}
    if array.calendar:
        values, unit = dates.from_r(array)
        return Quantity(values, array.names[0], unit, 1 if array.row_numbers else None)
    parts = to_quantities(array)
    if array.values.ndim == 2 and array.names[1]:
        return parts
    return dataclasses.replace(parts["result"], first_row=1 if array.row_numbers else None, traits=traits)


def _array(values: Any, name: str) -> Quantity:
    values = np.ma.filled(values.astype(object), None) if np.ma.is_masked(values) else np.asarray(values)
    if timed := dates.from_python(np.atleast_1d(values)):
        return Quantity(timed[0], unit=timed[1])
    return to_quantities({name: values})[name or "result"]


def _column(column: pd.Series[Any], name: str) -> Quantity:
    """A categorical is its labels, as a factor is."""
    traits = {}
    if isinstance(column.dtype, pd.CategoricalDtype):
        traits["levels"] = tuple(map(_label, column.cat.categories))
        column = column.astype(object).map(_label, na_action="ignore")
    labels, first_row = _row_labels(column.index)
    return dataclasses.replace(_array(column.to_numpy(), name), labels=labels, first_row=first_row, traits=traits)


def _row_labels(index: pd.Index[Any]) -> tuple[Labels, int | None]:
    """Only 0, 1, 2, ... without a name is no labels. Other integers without one may be what is left of that."""
    if isinstance(index, pd.MultiIndex):
        return tuple(", ".join(map(_label, key)) for key in index), None
    counts_rows = index.name is None and pd.api.types.is_integer_dtype(index)
    if counts_rows and index.equals(pd.RangeIndex(len(index))):
        return None, None
    return tuple(map(_label, index)), 0 if counts_rows else None


def _label(key: object) -> str:
    if key is pd.NaT or key is pd.NA or key is None or key != key:
        return "<NA>"
    return dates.as_label(key) if isinstance(key, date | np.datetime64) else level_label(key)
