"""One column, or one option, from what the user gave to what a kernel takes."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.types import Bools, Column, Floats, Ints

MAX_ROWS = 10_000_000
_PLAIN_TYPES = set(map(np.dtype, (np.float64, np.int64, np.int32, np.bool_)))
_NUMERIC_KINDS = ("integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty")


def as_series(values: Column, name: str) -> pd.Series[Any]:
    """One value per row, numbered from 0. A table with a single column counts as that column."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series | pd.Categorical):
        values = np.array(values, dtype=object) if isinstance(values, list | tuple) else np.asanyarray(values)
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 1:
            found = "is a single value" if values.ndim == 0 else f"has shape {values.shape}"
            raise InputError(f"{name} must hold one value per row, but it {found}. Pass one column.", name)
    check_rows(len(values), name)
    column: pd.Series[Any] = pd.Series(values.array if isinstance(values, pd.Series) else values, copy=False)
    return column.infer_objects() if column.dtype == object else column


def check_rows(n: int, name: str) -> None:
    if n > MAX_ROWS:
        raise InputError(f"{name} has more than {MAX_ROWS:,} rows, which is the limit. Take a random sample of them.")


def is_numeric(column: pd.Series[Any]) -> bool:
    """Whether the values are numbers or booleans, whatever their container."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.api.types.infer_dtype(column.cat.categories) in _NUMERIC_KINDS
    return column.dtype.kind in "fiub" or pd.api.types.infer_dtype(column.dropna()) in _NUMERIC_KINDS


def _is_plain(values: Column) -> bool:
    """On a few hundred rows, a detour through pandas takes longer than most statistics."""
    return type(values) in (np.ndarray, pd.Series) and values.ndim == 1 and values.dtype in _PLAIN_TYPES


def plain_codes(values: Column, name: str, highest: int) -> Floats | None:
    """A plain array of whole numbers from 0 to `highest`, as floats. Any other column gives None."""
    if not _is_plain(values):
        return None
    check_rows(len(values), name)
    codes = np.array(values, dtype=np.float64)
    return codes if (codes == np.floor(codes).clip(0, highest)).all() else None


def as_floats(values: Column, name: str) -> Floats:
    """A copy as float64, with NaN where a value is missing. Text, dates and infinities are refused."""
    if _is_plain(values):
        check_rows(len(values), name)
        floats = np.array(values, dtype=np.float64)
    elif is_numeric(column := as_series(values, name)):
        plain = column if column.dtype.kind in "fiub" else column.astype(object)
        floats = plain.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    else:
        present = column.dropna()
        text = present.astype(str)
        # One "<0.01" among numbers stored as text is the value to show.
        unreadable = pd.to_numeric(text, errors="coerce").isna()
        shown = present[~text.duplicated() & (unreadable | (not unreadable.any()))].tolist()
        raise InputError(f"{name} must be numbers, but holds {listing(shown, 3)}. Convert it to numbers first.")
    if (np.abs(floats) >= 2**53).any():
        if infinite := int(np.isinf(floats).sum()):
            raise InputError(f"{name} has {plural(infinite, 'infinite value')}. Remove those rows, or recode them.")
        if as_series(values, name).nunique() > pd.Series(floats).nunique():
            raise InputError(
                f"{name} has whole numbers so long that arithmetic cannot tell them apart. If they are identifiers, "
                "make them text, with .astype(str)."
            )
    return floats


def distinct_values(column: pd.Series[Any]) -> list[Any]:
    """Those that are not missing, as plain Python values, in the order in which they occur."""
    values = column.unique()
    return list(values[~pd.isna(values)].tolist())


def as_complete(values: Column, name: str, rows: Bools | None = None) -> pd.Series[Any]:
    """A column that says how rows belong together, or when they came, which none of `rows` may lack."""
    column = as_series(values, name) if rows is None else as_series(values, name)[rows]
    if missing := int(column.isna().sum()):
        raise InputError(f"{name} is missing in {plural(missing, 'row')}. Fill it in, or drop those rows.")
    return column


def split_rows(labels: Column, name: str) -> list[Ints]:
    """The positions of each label's rows, as R's `split`: by sorted label, or by a categorical's own order."""
    codes = pd.factorize(as_complete(labels, name), sort=True)[0]
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def labelled_like(values: Floats, given: Column) -> Column:
    """Numbers that stand for a column, under its pandas index if it has one."""
    return pd.Series(values, given.index) if isinstance(given, pd.Series | pd.DataFrame) else values


def as_numbers(values: Any, name: str) -> Floats:
    """An option that is one number or several, such as cuts or times."""
    try:
        numbers = as_floats([values] if np.ndim(values) == 0 else values, name)
    except InputError as error:
        raise InputError(str(error), name) from None
    if numbers.size == 0 or np.isnan(numbers).any():
        raise InputError(f"{name} must be one or more numbers, with none missing.", name)
    return numbers


def common_index(columns: Mapping[str, Column]) -> pd.Index[Any] | None:
    """Check that columns describe the same rows, and return their pandas index if any has one."""
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise InputError(f"The inputs have different lengths: {found}. They must describe the same rows.")
    labelled = [
        (name, column.index) for name, column in columns.items() if isinstance(getattr(column, "index", None), pd.Index)
    ]
    for name, index in labelled[1:]:
        if not index.equals(labelled[0][1]):
            raise InputError(
                f"{labelled[0][0]} and {name} have different pandas indexes, so their rows may not be the same "
                "patients. Align them, or pass .to_numpy() to match by position."
            )
    return labelled[0][1] if labelled else None


def is_number(value: object) -> TypeGuard[float]:
    """Whether an option is one finite number. True and False are not."""
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def check_choice(value: object, choices: Collection[object], name: str) -> None:
    value = bool(value) if isinstance(value, np.bool_) else value
    if not any(value is choice or (isinstance(value, str) and value == choice) for choice in choices):
        raise InputError(f"{name} must be one of {listing(choices, 20)}, not {value!r}.", name)


def check_whole(value: object, name: str, *, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.", name)
    return int(value)


def check_fraction(value: object, name: str) -> float:
    """A confidence level, a threshold or the like: strictly between 0 and 1."""
    if not (is_number(value) and 0 < value < 1):
        raise InputError(f"{name} must be a number between 0 and 1 (not a percentage), not {value!r}.", name)
    return float(value)
